"""Group effects, and fitted values that include them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import cast

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike
from scipy.sparse import csr_array, hstack

from svybayes.adjust import Quantities
from svybayes.answers.population import Cells, from_draws
from svybayes.engine import one_blas_thread
from svybayes.estimators.mixed import Multilevel, MultilevelModel
from svybayes.estimators.mixed.likelihood.draws import JointDraws, draw_jointly
from svybayes.estimators.mixed.likelihood.layout import spread
from svybayes.frames.distinct import distinct_rows
from svybayes.inference.posterior import Posterior
from svybayes.models.links import IDENTITY, ONTO, Link
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey.columns import as_text

type Effects = dict[int, Floats]
"""For some of a model's groupings, draws of effects with shape (groups × width, draws)."""

type OfEffects = Callable[[Floats, Effects], Floats]
"""Maps draws of θ and of the effects to some quantities, with a column each."""

_MAX_VALUES = 40_000_000  # of all effects' draws, in single precision
_LEAST_DRAWS = 400
_LEAST_MEAN = 1e-12


@dataclass(frozen=True, eq=False)
class GroupEffects:
    """The effects of a multilevel posterior that has its rows. Groupings are known by position."""

    posterior: Posterior

    @property
    def model(self) -> MultilevelModel:
        """The posterior's model."""
        return cast(MultilevelModel, self.posterior.model)

    @cached_property
    def target(self) -> Multilevel:
        """Its mode."""
        return self.model.solved(self.posterior.sample)

    @cached_property
    def n_draws(self) -> int:
        """How many draws to make: fewer than the fit's, if the effects are very many."""
        count = sum(term.count * term.covariance.width for term in self.model.groupings)
        return min(self.posterior.n_draws, max(_MAX_VALUES // count, _LEAST_DRAWS))

    def row_codes(self, k: int) -> Ints:
        """Give the group of each row in the fit."""
        return self.target.solution.rows.terms[self.target.order.index(k)].codes

    def labels(self, k: int) -> pd.DataFrame:
        """Name each group."""
        first = np.unique(self.row_codes(k), return_index=True)[1]
        columns = list(self.model.groupings[k].groups)
        return self.posterior.sample.columns[columns].iloc[first].reset_index(drop=True)

    def codes_of(self, k: int, frame: pd.DataFrame) -> Ints:
        """Find each row's group, giving −1 for one with no row in the fit."""
        return self._by_text[k].get_indexer(keys_of(frame, self.model.groupings[k].groups))

    def of_groups(self, k: int, labels: pd.DataFrame) -> Quantities:
        """Give some groups' effects, each group's side by side."""
        term = self.model.groupings[k]

        def function(theta: Floats, effects: Effects) -> Floats:
            own = effects[k].reshape(-1, term.covariance.width, len(theta))[rows[k]]
            return np.asarray(np.einsum("ab,gbs->gas", term.basis, own).reshape(-1, len(theta)).T)

        rows, quantities = self._prepared(labels, [k])
        return quantities(function, IDENTITY, None)

    def paired_with(self, coefficients: Floats, k: int, labels: pd.DataFrame) -> Floats:
        """Draw some groups' effects to go with given draws of the coefficients, row by row.

        The effects were drawn with coefficients of their own. Each is moved by its regression on
        those, so that a group's intercept is the sum of the two in every draw.
        """
        drawn, known = self.of_groups(k, labels).drawn, ~np.isnan(coefficients).any(axis=0)
        assert drawn is not None
        # They were drawn in batches, which in their own order would look like chains that stick.
        order = np.random.default_rng([self.posterior.seed, 4]).permutation(len(self._theta))
        used = np.resize(order, len(coefficients))
        own = self.model.report(self._theta)[:, : len(known)][:, known]
        own, given = (x - x.mean(axis=0) for x in (own, coefficients[:, known]))
        scales = own.std(axis=0)
        slopes = np.linalg.lstsq(own / scales, drawn.plain)[0]
        return np.asarray(drawn.plain[used] + (given - own[used]) / scales @ slopes)

    def averages(self, cells: Cells, within: Sequence[int], linear: bool = False) -> Quantities:
        """Average fitted values by area, in the cells' own groups of the groupings `within`.

        The other groupings' effects are averaged over. With `linear`, it is η that is averaged.
        """
        model, shares = self.model, cells.shares
        fixed, Z = model.predictors.matrix(cells.rows), self._columns(cells.rows)
        codes, quantities = self._prepared(cells.rows, within)
        X, offset = fixed.values, fixed.offset
        loadings = [spread(codes[k], Z[k], int(codes[k].max()) + 1) for k in within]
        own, X = hstack([csr_array((len(X), 0)), *loadings], format="csr"), np.c_[X, offset]
        if linear := linear or model.family.link == IDENTITY:
            X, own = shares.T @ X, csr_array(shares.T @ own)
        link = IDENTITY if linear else ONTO[model.family.link.support]
        # Orthonormal columns have no large terms that cancel, and so lose no precision.
        basis, triangle = np.linalg.qr(X)

        def function(theta: Floats, effects: Effects, precision: DTypeLike = np.float64) -> Floats:
            beta = triangle @ np.c_[theta[:, : model.n_coefficients], np.ones(len(theta))].T
            stacked = np.vstack([beta[:0], *(effects[k] for k in within)], dtype=precision)
            of_groups = csr_array(own.astype(precision))
            of_rows, beta = basis.astype(precision), beta.astype(precision)

            def eta(run: slice) -> Floats:
                total = of_groups[run] @ stacked
                total += of_rows[run] @ beta
                return np.asarray(total.T)

            def fitted(run: slice) -> Floats:
                others = {k: each[run] for k, each in enumerate(Z) if k not in within}
                return model.averaged(theta, eta(run)[..., None], others)

            if linear:
                return eta(slice(None))
            # Cells with negative counts can take an average out of the outcome's range.
            greatest = 1 - _LEAST_MEAN if link.support == "probability" else None
            return link(np.clip(cells.average(fitted, len(theta)), _LEAST_MEAN, greatest))

        # Every cell is evaluated at every draw, where single precision does in half the time.
        return quantities(
            function, link, None if linear else partial(function, precision=np.float32)
        )

    def typical_predictor(self, frame: pd.DataFrame, within: Sequence[int]) -> Floats:
        """Give each row's η at the posterior's centre, with no effect for a group that is new."""
        centre = self.posterior.sandwich.centre[None]
        eta, Z = self.model.eta(centre, self.model.matrices(frame))[0], self._columns(frame)
        for k in within:
            codes, means = self.codes_of(k, frame), self._draws.means[self.target.order.index(k)]
            eta[:, 0] += self._unit * np.vecdot(Z[k], means[codes, :, 0]) * (codes >= 0)
        return eta

    def clustering(self, units: Floats) -> Floats:
        """Give the design effect of the mean of all of an area's units, if PSUs cluster them."""
        solution = self.target.solution
        sizes = np.bincount(solution.rows.psus)
        size = np.minimum(sizes @ sizes / sizes.sum(), units)
        return np.asarray(1 + solution.weights.correlations[0] * np.maximum(size - 1, 0))

    def _columns(self, frame: pd.DataFrame) -> list[Floats]:
        return [term.matrix(frame) for term in self.model.groupings]

    def _prepared(
        self, frame: pd.DataFrame, within: Sequence[int]
    ) -> tuple[dict[int, Ints], Callable[[OfEffects, Link, OfEffects | None], Quantities]]:
        """Code the groups in `frame`, and give a way to evaluate a function of their effects.

        That way may be given a rougher function too, which serves the draws but not the gradient.
        """
        draws, count = self._draws, self.model.n_coefficients
        codes, drawn, lines = {}, {}, {}
        for k in within:
            term, place = self.model.groupings[k], self.target.order.index(k)
            keys = keys_of(frame, term.groups)
            first, codes[k] = distinct_rows(map(pd.Series, keys.codes), len(keys))
            keys = keys[first]
            known = self._by_text[k].get_indexer(keys)
            effects = np.multiply(draws.effects[place][known], self._unit, dtype=np.float64)
            if (new := known < 0).any():
                roots = term.root(self._theta[:, self.model.places[k]])
                noise = np.array([self._noise(k, key, roots.shape[:2]) for key in keys[new]])
                effects[new] = np.einsum("sab,gsb->gas", roots, noise)
            drawn[k] = effects.reshape(-1, len(self._theta))
            line = np.concatenate([draws.means[place], draws.responses[place]], axis=2)[known]
            lines[k] = self._unit * (line * ~new[:, None, None]).reshape(len(drawn[k]), -1)

        def quantities(function: OfEffects, link: Link, rough: OfEffects | None) -> Quantities:
            sandwich = self.posterior.sandwich

            def through_theta(theta: Floats) -> Floats:
                moves = np.linalg.solve(self.target.slope, (theta - sandwich.centre).T)[:count]
                return function(theta, {k: v[:, :1] + v[:, 1:] @ moves for k, v in lines.items()})

            values = (rough or function)(self._theta, drawn)
            given = Quantities.of(values[0], sandwich.gradients(through_theta), sandwich, link)
            return from_draws(given, values, self._is_adjusted)

        return codes, quantities

    def _noise(self, k: int, key: tuple[str, ...], shape: tuple[int, ...]) -> Floats:
        """Give a new group the same standard normal draws in every table, with a mean of zero."""
        rng = np.random.default_rng([self.posterior.seed, 3, k, *"\0".join(key).encode()])
        noise = rng.standard_normal(shape)
        return (noise - noise.mean(axis=0)) / noise.std(axis=0)

    @property
    def _is_adjusted(self) -> bool:
        return self.posterior.adjustment != "none"

    @property
    def _unit(self) -> float:
        return self.target.flat.scale.unit

    @cached_property
    def _by_text(self) -> list[pd.MultiIndex]:
        return [keys_of(self.labels(k), term.groups) for k, term in enumerate(self.model.groupings)]

    @cached_property
    def _draws(self) -> JointDraws:
        target, count = self.target, self.model.n_coefficients
        theta = np.linalg.solve(target.slope, (self.posterior.adjusted.plain - target.shift).T).T
        gap = theta.mean(axis=0) - target.centre
        shift = gap[:count] - target.solution.mode.slope[:, : len(gap) - count] @ gap[count:]
        covariance = target.coefficient_covariance(self._is_adjusted)
        rng = np.random.default_rng([self.posterior.seed, 3])
        with one_blas_thread():
            return draw_jointly(
                target.solution, shift, covariance, theta[:, count:], self.n_draws, rng
            )

    @cached_property
    def _theta(self) -> Floats:
        """The draws of θ that go with those of the effects."""
        standard = np.hstack([self._draws.coefficients, self._draws.hyperparameters])
        return np.asarray(self.target.shift + standard @ self.target.slope.T)


def keys_of(frame: pd.DataFrame, columns: Sequence[str]) -> pd.MultiIndex:
    """Give each row's values of some columns as text, so that their types do not matter."""
    levels, codes = [], []
    for name in columns:  # only the distinct values are written out
        places, values = frame[name].factorize()
        texts, level = as_text(pd.Series(values)).factorize()
        levels.append(level.tolist())
        codes.append(texts[places])
    return pd.MultiIndex(levels, codes)

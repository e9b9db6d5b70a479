"""A regression's pseudo-posterior in NumPy: the density that Stan samples, and its derivatives."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain, pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.linalg import block_diag

from svybayes.adjust import Expansion, Information
from svybayes.engine.transport import Transport
from svybayes.models.families import Family
from svybayes.models.penalties import typical_precisions
from svybayes.models.priors import Prior
from svybayes.numerics.arrays import Floats, Ints
from svybayes.numerics.blocks import row_blocks
from svybayes.numerics.matrices import quadratic, weighted_product
from svybayes.numerics.newton import Mode, find_mode
from svybayes.numerics.scaled_rows import ScaledRows

_PILOT_ROWS = 300  # for each parameter, in the subsample that finds a start
_MAX_ROUNDS = 50
_SUSPECTS = 2000
_THETAS_AT_ONCE = 96  # at the least, so that matrices are multiplied at full speed
_GLANCE = 1000  # rows that show whether identical ones are common


@dataclass(frozen=True, eq=False)
class PseudoPosterior:
    """The prior times Π p(yᵢ | θ)^wᵢ, on the standardised, unconstrained scale.

    Attributes
    ----------
    X, offset
        Each linear predictor's matrix, and a column of offsets for each.
    weights
        The rows' weights. They sum to the number of rows in the fit.
    """

    family: Family
    prior: Prior
    X: tuple[Floats, ...]
    y: Floats
    offset: Floats
    weights: Floats

    @property
    def n_coefficients(self) -> int:
        """The number of coefficients in θ."""
        return len(self.prior.location)

    def with_prior(self, **changes: Any) -> Self:
        """Return the density with some fields of its prior changed."""
        return replace(self, prior=replace(self.prior, **changes))

    def of_rows(self, rows: Ints | slice, weights: Floats) -> Self:
        """Return the density of some rows, under other weights."""
        taken = {key: X[rows] for key, X in {id(X): X for X in self.X}.items()}
        matrices = tuple(taken[id(X)] for X in self.X)
        return replace(self, X=matrices, y=self.y[rows], offset=self.offset[rows], weights=weights)

    def merged(self) -> Self:
        """Merge identical rows by adding their weights, which leaves the density unchanged."""
        row_of = np.zeros(len(self.y), dtype=np.intp)
        matrices = (*{id(X): X for X in self.X}.values(), self.offset)
        for column in chain(map(_row_keys, matrices), self.y.reshape(len(row_of), -1).T):
            codes, values = pd.factorize(column)
            if len(values) == len(row_of):  # nothing to merge, and so nothing to copy
                return self
            row_of, distinct = pd.factorize(row_of * len(values) + codes)
        if len(distinct) == len(row_of):
            return self
        one = np.empty(len(distinct), dtype=np.intp)
        one[row_of] = np.arange(len(row_of))
        return self.of_rows(one, np.bincount(row_of, self.weights))

    def condensed(self) -> Self:
        """Merge identical rows if they are common, as they are when every predictor is a factor."""
        if len(self.y) < 2 * _GLANCE:  # looking would take longer than it saved
            return self
        rows = slice(None, None, 1 + len(self.y) // _GLANCE)
        some = self.of_rows(rows, self.weights[rows])
        return self.merged() if 2 * len(some.merged().y) < len(some.y) else self

    def split(self, theta: Floats) -> tuple[list[Floats], Floats]:
        """Cut θ's first axis into each predictor's coefficients and the positive parameters."""
        ends = [0, *accumulate(X.shape[1] for X in self.X)]
        return [theta[a:b] for a, b in pairwise(ends)], np.exp(theta[ends[-1] :])

    def eta(self, theta: Floats, rows: slice = slice(None)) -> Floats:
        """Compute the linear predictors, a column each; for a matrix θ, with its last axis."""
        products = [X[rows] @ beta for X, beta in zip(self.X, self.split(theta)[0], strict=True)]
        eta = products[0][:, None] if len(products) == 1 else np.stack(products, axis=1)
        eta += self.offset[rows] if theta.ndim == 1 else self.offset[rows, :, None]
        return eta

    def log_likelihoods(self, thetas: Floats) -> Floats:
        """Give the weighted log-likelihood at each row of `thetas`."""
        total, width = np.zeros(len(thetas)), len(self.X)
        # A few θ meet many rows at once, since a family may have work to do for each θ alone.
        for some in row_blocks(len(thetas), width * len(self.y), least=_THETAS_AT_ONCE):
            by_column = np.ascontiguousarray(thetas[some].T)
            with np.errstate(all="ignore"):  # a draw that overflows shows in its density
                aux = self.split(by_column)[1]
                for rows in row_blocks(len(self.y), width * by_column.shape[1]):
                    y, eta = self.y[rows, ..., None], self.eta(by_column, rows)
                    total[some] += self.weights[rows] @ self.family.log_likelihood(y, eta, aux)
        return total

    def log_priors(self, thetas: Floats) -> Floats:
        """Give the log prior at each row, with the penalties' precisions integrated out."""
        beta, log_aux = np.hsplit(thetas, [self.n_coefficients])
        return self.prior.log_marginal(beta) + self.prior.scale.log_density(log_aux).sum(axis=1)

    def log_densities(self, thetas: Floats) -> Floats:
        """Give the log density that Stan samples, at each row."""
        return self.log_likelihoods(thetas) + self.log_priors(thetas)

    def expansion(self, theta: Floats) -> tuple[float, Floats, Floats]:
        """Give the log density at the prior's current precisions, its gradient, and H."""
        height, gradient, H = self.likelihood_expansion(theta)
        height += self.prior_height(theta)
        return height, gradient + self.prior_gradient(theta), H + self.prior_curvature(theta)

    def likelihood_expansion(self, theta: Floats) -> tuple[float, Floats, Floats]:
        """Give the same for the weighted log-likelihood alone."""
        (betas, aux), height = self.split(theta), 0.0
        gradient, H = np.zeros(len(theta)), np.zeros((len(theta), len(theta)))
        runs = [slice(*ends) for ends in pairwise([0, *accumulate(map(len, betas))])]
        scales = slice(runs[-1].stop, None)
        for rows in row_blocks(len(self.y), len(theta), least=4096):
            y, eta, weights = self.y[rows], self.eta(theta, rows), self.weights[rows]
            family, matrices = self.family_of(rows), [X[rows] for X in self.X]
            height += float(weights @ family.log_likelihood(y, eta, aux))
            first, second = family.derivatives(y, eta, aux), family.curvatures(y, eta, aux)
            # Only the upper triangle of H is filled.
            for a, (X, run) in enumerate(zip(matrices, runs, strict=True)):
                gradient[run] += (weights * first[:, a]) @ X
                for b in range(a, len(runs)):
                    H[run, runs[b]] += weighted_product(X, matrices[b], weights * second[:, a, b])
                if len(aux):
                    H[run, scales] += (weights * second[:, a, len(runs) :].T @ X).T
            if len(aux):
                gradient[scales] += weights @ first[:, len(runs) :]
                H[scales, scales] += (second[:, len(runs) :, len(runs) :].T @ weights).T
        return height, gradient, np.where(np.tri(len(H), dtype=bool), H.T, H)

    def likelihood_gradients(self, thetas: Floats) -> Floats:
        """Give the gradient of the weighted log-likelihood at each row of `thetas`."""
        count, gradients = self.n_coefficients, np.empty(thetas.shape)
        # The rows are stacked once for each θ, and those θ that share their scales go together.
        by_scales = defaultdict(list)
        for position, logs in enumerate(thetas[:, count:].tolist()):
            by_scales[tuple(logs)].append(position)
        for logs, alike in by_scales.items():
            for block in (alike[each] for each in row_blocks(len(alike), len(self.y))):
                eta = self.eta(thetas[block].T).transpose(2, 0, 1).reshape(-1, len(self.X))
                y = np.concatenate([self.y] * len(block))
                with np.errstate(all="ignore"):
                    first = self.family.derivatives(y, eta, np.exp(logs))
                first = first.T.reshape(-1, len(block), len(self.y)) * self.weights
                pairs = zip(first, self._blocks(slice(None)), strict=True)
                gradients[block] = np.hstack([each @ X for each, X in pairs])
        return gradients

    def family_of(self, rows: slice) -> Family:
        """Give the family of some rows. A stand-in density may have one that differs by row."""
        return self.family

    def prior_height(self, theta: Floats) -> float:
        """Give the part of the log density that is due to the priors and penalties."""
        beta, log_aux = theta[: self.n_coefficients], theta[self.n_coefficients :]
        of_scales = float(self.prior.scale.log_density(log_aux).sum()) if len(log_aux) else 0
        return self.prior.log_density(beta) + of_scales

    def prior_gradient(self, theta: Floats) -> Floats:
        """Give the part of the gradient that is due to the priors and penalties."""
        beta, log_aux = theta[: self.n_coefficients], theta[self.n_coefficients :]
        if not len(log_aux):
            return self.prior.gradient(beta)
        return np.append(self.prior.gradient(beta), self.prior.scale.derivatives(log_aux)[0])

    def prior_curvature(self, theta: Floats) -> Floats:
        """Give H₀, the part of the curvature that is due to them."""
        if len(theta) == self.n_coefficients:
            return self.prior.curvature()
        count, H = self.n_coefficients, np.zeros((len(theta), len(theta)))
        H[:count, :count] = self.prior.curvature()
        H[count:, count:] = np.diag(self.prior.scale.derivatives(theta[count:])[1])
        return H

    def information(self, theta: Floats) -> Information:
        """Give what each row says about θ."""
        per_row = self.family.information(self.y, self.eta(theta), self.split(theta)[1])
        blocks, is_linear = self._blocks(slice(None)), self.family.is_linear
        return Information(blocks, per_row, self.weights, len(self.X), is_linear=is_linear)

    def derivatives(self, theta: Floats) -> Floats:
        """Differentiate each row's log-likelihood by its linear predictors and log ``aux``."""
        return self.family.derivatives(self.y, self.eta(theta), self.split(theta)[1])

    def scores(self, theta: Floats) -> Floats:
        """Give the gradient of each row's log-likelihood."""
        return self.unstored_scores(theta)[:]

    def unstored_scores(self, theta: Floats) -> Floats | ScaledRows:
        """Give them in a form that takes little memory, if they have one."""
        return ScaledRows(self.derivatives(theta), self.X)

    def refuse_uninformed(self, names: Sequence[str], slope: Floats) -> None:
        """Refuse a coefficient that the likelihood cannot see, though its column varies."""

    def climb(self, start: Floats, tolerance: float = 1e-8) -> tuple[Self, Mode]:
        """Find the mode, and the density whose penalties have their typical precisions there."""
        density, start = self, self._nearer(start)
        for _ in range(_MAX_ROUNDS):
            mode = find_mode(density, start, tolerance)
            start, precisions = mode.theta, density.next_precisions(mode)
            if not len(precisions) or np.allclose(precisions, density.prior.precisions, rtol=0.02):
                break
            density = density.with_prior(precisions=precisions)
        return density, mode

    def _nearer(self, start: Floats) -> Floats:
        """Move a large sample's start to the modes of subsamples, which save most passes."""
        widest = len(self.y) // (_PILOT_ROWS * len(start) + 5000)
        for stride in (each for each in (widest, widest // 8) if each > 3):
            weights = self.weights[::stride]
            pilot = self.of_rows(np.arange(0, len(self.y), stride), weights / weights.mean())
            if (events := self.family.events(pilot.y)) is not None and not events.any():
                continue
            # A prior of unit information keeps a level that the subsample hardly has in bounds.
            firm = pilot.prior.tightened(np.eye(self.n_coefficients) / 4, self.prior.location)
            start = find_mode(replace(pilot, prior=firm), start, 0.1).theta
        return start

    def next_precisions(self, mode: Mode) -> Floats:
        """Give the penalties' typical precisions, under the normal approximation at a mode."""
        prior = self.prior
        if not prior.penalties:
            return prior.precisions
        rest = mode.curvature - np.diag(np.pad(prior.penalty, (0, self.family.n_auxiliary)))
        pull = mode.curvature @ mode.theta + mode.gradient
        return typical_precisions(prior.penalties, rest, pull, prior.precisions)

    def likelihood_at(self, mode: Mode) -> Mode:
        """Take the priors and penalties out of the derivatives at a mode."""
        theta, gradient, curvature = mode
        return Mode(
            theta, gradient - self.prior_gradient(theta), curvature - self.prior_curvature(theta)
        )

    def with_likelihood(self, theta: Floats, gradient: Floats, curvature: Floats) -> Expansion:
        """Set this density's priors beside the likelihood's derivatives at a point."""
        prior, plain = self.prior, self.with_prior(precisions=0 * self.prior.precisions)
        derivatives = plain.prior_gradient(theta), plain.prior_curvature(theta)
        return Expansion(
            theta, gradient, curvature, *derivatives, prior.penalties, prior.precisions
        )

    def transport(self, mode: Floats, covariance: Floats) -> Transport:
        """Fit the sampler's map, with axes for the scales and the least certain fitted values."""
        information, suspects = self.information(mode), []
        for a, (X, own) in enumerate(zip(self.X, information.runs, strict=False)):
            # A row bends the density as its curvature times the fourth power of its fit's sd.
            bends = np.abs(self.weights * information.per_row[:, a, a])
            stride = 1 + len(X) // _SUSPECTS
            counts = stride * (np.arange(len(X)) % stride == 0)
            if stride > 1:  # a small cell must not be missed
                worst = np.argsort(bends * quadratic(X, covariance[own, own]) ** 2)[-_SUSPECTS:]
                counts[worst] = 1
            suspects.append(X[counts > 0] * (counts * bends)[counts > 0, None] ** 0.25)
        first = np.diag(2 / np.sqrt(np.diag(covariance)[self.n_coefficients :]))
        prior, functions = self.prior, block_diag(*suspects, first)
        return Transport.fitted(
            self.log_densities, mode, covariance, prior.penalties, prior.precisions, functions
        )

    def stan_data(self) -> dict[str, Any]:
        """Give the data block of the family's Stan program. Further matrices are X2, X3, ..."""
        data: dict[str, Any] = {"N": len(self.y), "weights": self.weights}
        for number, X in enumerate({id(X): X for X in self.X}.values(), start=1):
            mark = str(number) * (number > 1)
            data |= {f"K{mark}": X.shape[1], f"X{mark}": X}
            if not self.family.in_outcome_units:
                data[f"log_exposure{mark}"] = self.offset[:, number - 1]
        return data | self.family.stan_data(self.y) | self.prior.stan_data()

    def _blocks(self, rows: slice) -> list[Floats]:
        """Give the derivative of each of a row's ``eta`` and log ``aux`` by its own parameters."""
        ones = np.ones((len(self.y[rows]), min(self.family.n_auxiliary, 1)))
        return [X[rows] for X in self.X] + [ones] * self.family.n_auxiliary


def _row_keys(matrix: Floats) -> NDArray[np.complex128]:
    """Give two projections of each row, as one number. Rows that share both differ by rounding."""
    # The sines of whole numbers have no linear relation whose coefficients are whole.
    directions = np.sin(1 + np.arange(2 * matrix.shape[1])).reshape(-1, 2)
    return (matrix @ directions).view(np.complex128)[:, 0]

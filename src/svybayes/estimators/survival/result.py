"""``SurvivalFit``: survival curves from a fit, and a test of proportional hazards."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from svybayes.adjust import Quantities, score_variance
from svybayes.answers import summaries
from svybayes.answers.contrasts import wald_test
from svybayes.answers.fit import Fit
from svybayes.answers.predictions import combinations, predictor_names, with_values
from svybayes.errors import InputError
from svybayes.frames.conversion import as_pandas
from svybayes.inference.posterior import Posterior
from svybayes.models.columns import read_columns
from svybayes.models.links import CLOGLOG
from svybayes.models.risk_sets import BEYOND, NO_EVENT, choose_times
from svybayes.numerics.arrays import Floats, Ints

_NOTES = ("", NO_EVENT, BEYOND)
_CURVE_TIMES = 100

type _Linear = Callable[..., Floats]


@dataclass(frozen=True, eq=False, repr=False)
class SurvivalFit(Fit):
    """A fit of ``Surv(time, event)``, in the cox or weibull family."""

    kind = "survival"

    def survival(
        self,
        times: ArrayLike | None = None,
        by: str | Sequence[str] | None = None,
        level: float = 0.95,
        *,
        frame: pd.DataFrame | None = None,
    ) -> pd.DataFrame:
        """Tabulate the probability of surviving beyond each time: adjusted survival curves.

        Parameters
        ----------
        times
            By default, up to 100 of the times of events.
        by
            Predictors or strata. The whole population is put in each of their groups in turn, so
            that the curves share one distribution of the other predictors.
        level
            The intervals' probability. They are pointwise, on the log(−log) scale.
        frame
            In place of the population's average, a curve for each of these rows.
        """
        summaries.check_level(level)
        first, model = self.components[0], self.model
        columns, known = first.sample.columns, [*model.variables, *model.formula.strata]
        times = choose_times(times, model.outcome(columns), _CURVE_TIMES)
        if frame is None:
            labels = combinations(columns, predictor_names(known, by))
        elif by is not None or not len(labels := as_pandas(frame, "predictors' values")):
            raise InputError("Give either by, or a frame with at least one row of predictors.")
        curves = [_Curves(each, times) for each in self.components]
        parts = []
        for i in range(len(labels)):
            row = labels.iloc[[i]]
            found = [each.average(row) if frame is None else each.of(row) for each in curves]
            risks, notes = zip(*found, strict=True)
            table = summaries.tabulate(self._pool(risks), level)
            parts.append(_as_survival(table, np.max(notes, axis=0)))
        table = pd.concat(parts, ignore_index=True)
        table.insert(0, "time", np.tile(times, len(labels)))
        repeated = labels.iloc[np.repeat(np.arange(len(labels)), len(times))]
        return summaries.labelled(repeated, table, ()).reset_index(drop=True)

    def proportional_hazards(self) -> pd.DataFrame:
        """Test whether each term's hazard ratio changes with time, and then all terms together.

        This is Grambsch and Therneau's score test, as in R's ``cox.zph``, with the design's
        variance. Time is measured by the share of the population's events that have happened.

        Returns
        -------
        DataFrame
            For each ``term``, the F ``statistic``, its degrees of freedom and ``p_value``. For a
            term with one coefficient, ``trend`` is about how far that coefficient moves from the
            first event to the last.
        """
        model = self.model
        if not model.family.is_partial:
            raise InputError("The test rests on Cox's residuals. Fit the cox family to make it.")
        trends = [_trend_scores(each) for each in self.components]
        terms = {term: np.isin(model.columns, own) for term, own in model.term_columns.items()}
        if len(terms) > 1:
            terms["All terms"] = np.ones(len(model.columns), dtype=bool)
        withheld = self.summary()["design_se"].isna().to_numpy()
        rows: list[dict[str, Any]] = []
        for term, own in terms.items():
            block = np.ix_(own, own)
            breads = np.array([np.linalg.pinv(curvature[block]) for _, curvature, _ in trends])
            estimates = np.matvec(breads, [score[own] for score, _, _ in trends])
            covariances = breads @ [variance[block] for _, _, variance in trends] @ breads
            row = {"term": term, "trend": estimates.mean() if own.sum() == 1 else np.nan}
            if (withheld & own).any() or np.linalg.matrix_rank(covariances[0]) < own.sum():
                note = "not estimable: too few events or PSUs inform it"
                rows.append({"term": term, "note": note})
                continue
            try:
                rows.append(row | asdict(wald_test(estimates, covariances, self.df)) | {"note": ""})
            except InputError as error:
                rows.append({"term": term, "note": str(error)})
        names = ["term", "trend", "statistic", "df_numerator", "df_denominator", "p_value", "note"]
        return pd.DataFrame(rows, columns=names)


class _Curves:
    """One posterior's chances of an event by each time, with the design's variance of each.

    A row's chance is 1 − exp(−r Λ(t)). It is uncertain through θ; through Cox's baseline Λ; and,
    in an average, because the rows are a sample. All three are counted, with their covariances.
    """

    def __init__(self, posterior: Posterior, times: Floats) -> None:
        self.posterior, self.times, self.model = posterior, times, posterior.regression
        self.sample, self.theta = posterior.sample, posterior.sandwich.centre
        self.weights = self.sample.weights / self.sample.weights.mean()
        self.moves, self.y = posterior.moves(), self.model.outcome(self.sample.columns)
        self.partial = None
        if self.model.family.is_partial:
            self.partial = self.model.partial_likelihood(self.theta, self.sample)

    def average(self, setting: pd.DataFrame) -> tuple[Quantities, Ints]:
        """Average over the population, with some columns set to a row's values."""
        columns = self.sample.columns
        values = {str(name): setting[name].iloc[0] for name in setting}
        return self._risks(with_values(columns, values, columns), self.weights / len(columns))

    def of(self, row: pd.DataFrame) -> tuple[Quantities, Ints]:
        """Give one row's own chances."""
        return self._risks(row, np.ones(1))

    def _risks(self, rows: pd.DataFrame, shares: Floats) -> tuple[Quantities, Ints]:
        sandwich, sample = self.posterior.sandwich, self.sample
        risks, gradients, variances = [], [], []
        for hazards, gradient_of, own_of in self._hazards(rows):
            chances = -np.expm1(-hazards)
            rates = shares * np.exp(-hazards) * hazards  # by each row's log cumulative hazard
            risks.append(shares @ chances)
            gradients.append(gradient_of(rates) @ sandwich.root)
            influence = self.moves @ gradients[-1] + own_of(rates)
            if len(shares) > 1:
                influence += (chances - risks[-1]) / len(shares)
            variances.append(score_variance(influence[:, None], sample.design, sample.rows)[0, 0])
        linked = CLOGLOG(np.array(risks))
        slopes = np.exp(CLOGLOG.log_slope(linked))
        gradient = np.array(gradients) / slopes[:, None]
        with np.errstate(divide="ignore", invalid="ignore"):
            given = self.posterior.quantities(
                lambda theta: linked + sandwich.whiten(theta) @ gradient.T, CLOGLOG
            )
        found = replace(given, sampling_variance=np.array(variances) / slopes**2, plug_in=True)
        if self.partial is None:
            return found, (np.array(risks) == 0).astype(int)
        # The correction for few PSUs, and θ's draws, know only of the part that comes through θ.
        with np.errstate(divide="ignore", invalid="ignore"):
            share = np.nan_to_num(given.sampling_variance / found.sampling_variance).clip(0, 1)
            shortfall = 1 + np.nan_to_num(share * (given.shortfall - 1))
            noise = np.nan_to_num(share**2 / given.sampling_df) + (1 - share**2) / given.df
        found = replace(found, shortfall=shortfall, sampling_df=1 / noise, drawn=None)
        found = replace(found, from_draws=False, unadjusted=None)
        followed = pd.Series(self.y[:, 1]).groupby(self.y[:, 3].astype(int)).max().to_numpy()
        beyond = self.times > followed[self._strata(rows)].min()
        return found, np.where(beyond, 2, np.array(risks) == 0)

    def _hazards(self, rows: pd.DataFrame) -> Iterator[tuple[Floats, _Linear, _Linear]]:
        """For each time, give the rows' cumulative hazards and two functions of rates for them.

        The first gives the gradient by θ of the sum of the log hazards times those rates, and the
        second how each sampled row moves that sum through the baseline.
        """
        matrices, aux = self.model.matrices(rows), self.model.aux(self.theta)
        X, eta = matrices[0].values, self.model.eta(self.theta[None], matrices)[0, :, 0]
        if (partial := self.partial) is None:
            for time in self.times:
                z = (np.log(max(time, np.finfo(float).tiny)) - eta) / aux
                yield (
                    np.exp(np.minimum(z, 700)) * (time > 0),
                    lambda rates, z=z: -np.append(rates @ X / aux, rates @ z),
                    lambda _: np.zeros(len(self.y)),
                )
            return
        sets, strata = partial.sets, self._strata(rows)
        of_event, count = sets.strata[sets.slots], int(self.y[:, 3].max()) + 1
        risks = np.exp(eta - partial.origin)
        for time in self.times:
            steps = partial.hazards * (sets.times[sets.slots] <= time)
            baseline = np.bincount(of_event, steps, count)

            def by_event(rates: Floats, steps: Floats = steps, total: Floats = baseline) -> Floats:
                own = np.bincount(strata, rates, count) / np.where(total > 0, total, 1)
                return own[of_event] * steps

            yield (
                risks * baseline[strata],
                lambda rates, f=by_event: rates @ X - f(rates) @ partial.means,
                lambda rates, f=by_event: partial.baseline_influence(f(rates)),
            )

    def _strata(self, rows: pd.DataFrame) -> Ints:
        """Give the stratum of the fit that each row is in."""
        if not (names := list(self.model.formula.strata)):
            return np.zeros(len(rows), dtype=int)
        codes, first = np.unique(self.y[:, 3].astype(int), return_index=True)
        known = pd.MultiIndex.from_frame(self.sample.columns[names].iloc[first].astype(object))
        wanted = pd.MultiIndex.from_frame(read_columns(rows, names).astype(object))
        if (unknown := (found := known.get_indexer(wanted)) < 0).any():
            values = dict(zip(names, wanted[int(unknown.argmax())], strict=True))
            raise InputError(f"No row of the fit is in the stratum {values}, so it has no curve.")
        return codes[found]


def _as_survival(risks: pd.DataFrame, notes: Ints) -> pd.DataFrame:
    """Turn a table of chances of an event into one of survival. `notes` index `_NOTES`."""
    table = risks[["mean", "sd", "lower", "upper", "design_se", "df", "note"]].assign(
        mean=1 - risks["mean"], lower=1 - risks["upper"], upper=1 - risks["lower"]
    )
    table.loc[notes > 0, ["sd", "lower", "upper", "design_se"]] = np.nan
    table.loc[notes == 1, ["mean", "note"]] = 1.0, _NOTES[1]
    table.loc[notes == 2, ["mean", "note"]] = np.nan, _NOTES[2]
    return table


def _trend_scores(posterior: Posterior) -> tuple[Floats, Floats, Floats]:
    """Give the efficient score for each column times time, its curvature, and its variance."""
    sample, sandwich = posterior.sample, posterior.sandwich
    partial = posterior.regression.partial_likelihood(sandwich.anchor, sample)
    sets = partial.sets
    _, position = np.unique(sets.times[sets.slots], return_inverse=True)
    shares = np.bincount(position, partial.event_weights) / partial.event_weights.sum()
    clock = (np.cumsum(shares) - shares / 2 - 0.5)[position]
    cross = partial.information(clock)
    through = np.linalg.pinv(partial.information(), hermitian=True) @ cross
    scores = partial.scores(clock) - partial.scores() @ through
    curvature = partial.information(clock**2) - cross @ through
    return partial.weights @ scores, curvature, score_variance(scores, sample.design, sample.rows)

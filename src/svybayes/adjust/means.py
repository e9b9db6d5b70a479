"""Means and ratios by cell: the simplest working model for the correction for few PSUs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from svybayes.adjust.domains import Domains
from svybayes.adjust.influence import Expansion, Influence, Information
from svybayes.adjust.sandwich import Sandwich, Unsupported
from svybayes.adjust.skewness import Contributions, followed
from svybayes.adjust.units import MAX_GROUPS
from svybayes.adjust.variance import design_sandwich, score_variance
from svybayes.adjust.working import fit_working_variance
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey import Design

_PLAINLY_SKEWED = 2.5  # standard errors, short of which a proportion keeps its published interval
_NUMBERS_AT_ONCE = 120_000  # in a batch's largest arrays, which then stay in cache


@dataclass(frozen=True, eq=False)
class CellMeans:
    """Each cell's ratio Σ wy / Σ wx, seen as a regression of y on the cells' indicators.

    Attributes
    ----------
    rows, cells
        The rows' positions in the design, and their cells, numbered from 0.
    residuals
        Each row's y less x times its cell's ratio.
    denominators
        Each row's x, which is 1 in a mean. Its size is the row's leverage.
    """

    rows: Ints
    cells: Ints
    residuals: Floats
    denominators: Floats

    @classmethod
    def stacked(cls, groups: Sequence["CellMeans"]) -> "CellMeans":
        """Join the cells of groups that share no row, numbering them on from group to group."""
        if len(groups) == 1:
            return groups[0]
        starts = np.cumsum([0, *(group.cells.max() + 1 for group in groups)])
        rows = np.concatenate([group.rows for group in groups])
        order = np.argsort(rows, kind="stable")
        cells = np.concatenate([g.cells + start for g, start in zip(groups, starts, strict=False)])
        residuals = np.concatenate([group.residuals for group in groups])
        denominators = np.concatenate([group.denominators for group in groups])
        return cls(rows[order], cells[order], residuals[order], denominators[order])

    def sandwich(self, design: Design, df: int) -> tuple[Sandwich, Floats]:
        """Give their sandwich, and the gradient by its z of each cell's total of residuals.

        `df` is that of all the domain's rows. A group in three PSUs of three strata has two
        degrees of freedom, though PSUs less strata would give it none.
        """
        influence, (units,) = _as_regressions([self], design, df)
        sandwich = design_sandwich(influence, design, self.rows)
        return sandwich, units[:, None] * (influence.expansion.curvature @ sandwich.root)


class FewPsus(NamedTuple):
    """One estimate's correction for few PSUs, and why it has no interval if it has none."""

    factor: float
    df: float
    skewness: float
    reason: Unsupported | None


def correct_each(
    models: Sequence[CellMeans], slopes: Sequence[Floats], design: Design, df: int
) -> list[FewPsus]:
    """Correct many estimates, each a sum of one model's cells, as its own `sandwich` would.

    `slopes` has each estimate's derivative by its cells' totals. All have as many cells.
    """
    found = {}
    for batch in _batches([len(model.rows) for model in models], len(slopes[0])):
        domains = Domains([models[k].rows for k in batch])
        influence, units = _as_regressions([models[k] for k in batch], design, df)
        spans = zip(domains.spans, domains.rows, strict=True)
        J = np.array([score_variance(influence.scores[own], design, rows) for own, rows in spans])
        working = fit_working_variance(influence, 0 * J[0], J, design, domains, df)
        gradients = (units * [slopes[k] for k in batch])[:, None]
        (factors, dfs), skews = working.few_psus(gradients), working.skewness(gradients)
        is_doubtful = working.single_psu.any(axis=(1, 2))
        for d, k in enumerate(batch):
            reason = None
            if is_doubtful[d]:
                sandwich, by_cell = models[k].sandwich(design, df)
                (reason,) = sandwich.reasons(slopes[k][None] @ by_cell)
            found[k] = FewPsus(factors[d].item(), dfs[d].item(), skews[d].item(), reason)
    return [found[k] for k in range(len(models))]


def skewness_of_psus(
    models: Sequence[CellMeans], slopes: Sequence[Floats], variances: Floats, design: Design
) -> Floats:
    """Give the skewness that clustering adds to proportions, beyond their binomial one.

    `variances` has the design's variance of each.
    """
    found = np.zeros(len(models))
    for batch in _batches([len(model.rows) for model in models], 1):
        domains = Domains([models[k].rows for k in batch])
        units, owners, labels = domains.units(design)
        if len(owners) == len(units):
            continue
        weights = design.weights[domains.joined(domains.rows)] * (labels >= 0)[units]
        weights *= domains.joined([slopes[k][models[k].cells] for k in batch])
        values = weights * domains.joined([models[k].residuals for k in batch])
        spreads = np.abs(weights * domains.joined([models[k].denominators for k in batch]))
        sizes = np.bincount(units, spreads)
        parts = Contributions(
            domains, variances[batch], values, spreads, units, owners, sizes, _PLAINLY_SKEWED
        )
        found[batch] = followed(parts.skewness_of_psus(is_linear=False))
    return found


def _batches(sizes: Sequence[int], cells: int) -> Iterator[list[int]]:
    """Gather domains of like size, since each is given as many groups as the largest."""
    batch: list[int] = []
    for k in np.argsort(sizes, kind="stable").tolist():
        groups = min(sizes[k], MAX_GROUPS) + 1
        numbers = groups * max(groups, cells**2) + sizes[k] * cells
        if batch and numbers * len(batch) > _NUMBERS_AT_ONCE:
            yield batch
            batch = []
        batch.append(k)
    yield batch


def _as_regressions(
    models: Sequence[CellMeans], design: Design, df: int
) -> tuple[Influence, Floats]:
    """Give the influence of each model's rows in turn, and each cell's total per unit score."""
    domains = Domains([model.rows for model in models])
    cells, residuals, denominators = (
        domains.joined([getattr(model, name) for model in models])
        for name in ("cells", "residuals", "denominators")
    )
    weights, leverages = design.weights[domains.joined(domains.rows)], np.abs(denominators)
    mean_weights, count = domains.means(weights), int(cells.max()) + 1
    weights = weights / domains.by_row(mean_weights)
    leverages = leverages / domains.by_row(domains.means(leverages))
    # A fit's columns are orthonormal under the weights, and the working model hangs on that.
    places = domains.by_row(np.arange(len(domains)) * count) + cells
    lengths = np.bincount(places, weights * leverages, len(domains) * count).reshape(-1, count)
    lengths = np.sqrt(lengths / domains.sizes[:, None])
    X = np.eye(count)[cells] / lengths.take(places)[:, None]
    spreads = np.sqrt(domains.means(weights * residuals**2))
    origin = np.zeros(count)
    influence = Influence(
        expansion=Expansion(origin, origin, domains.sizes.mean() * np.eye(count)),
        scores=X * (residuals / domains.by_row(spreads))[:, None],
        information=Information([X], leverages[:, None, None], weights, n_linear=1, is_linear=True),
        df=df,
    )
    return influence, (mean_weights * spreads)[:, None] * lengths

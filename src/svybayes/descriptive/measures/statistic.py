"""``statistic``: a design-based error for any function of rows and weights."""

from dataclasses import dataclass, field, replace
from typing import NoReturn

import numpy as np
import pandas as pd

from svybayes.descriptive.blocks import Block
from svybayes.descriptive.estimates import Estimates
from svybayes.descriptive.groups import Designs, Domain, Groups, Names
from svybayes.descriptive.measures.functions import CheckedFunction, Function, FunctionFailedError
from svybayes.descriptive.measures.replication import (
    replicate_weights,
    replicated,
    with_replicates,
)
from svybayes.descriptive.statistics import NO_ROWS, Statistic, unknown_statistic
from svybayes.engine import Sampler
from svybayes.engine.progress import watching
from svybayes.errors import InputError
from svybayes.errors.arguments import as_names, check_flag
from svybayes.errors.messages import listed
from svybayes.inference.sample import PlausibleValues, as_designs, as_plausible_values
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey import Design

UNMOVED = "no interval: it is the same in every replicate, as if it ignored its weights argument"
UNDEFINED = "not estimable: the function gave no finite number"


def statistic(
    function: Function,
    design: Designs,
    *,
    by: Names | None = None,
    domain: Domain = None,
    complete: Names | None = None,
    plausible_values: PlausibleValues | None = None,
    progress: bool = True,
) -> Estimates:
    """Give any statistic a design-based standard error, as R's ``withReplicates`` does.

    The function is called with the sampling weights, and again with each replicate weight. A design
    that has none gets Fay's replicates or a bootstrap, with its calibration repeated in each. The
    other arguments are those of `mean`.

    Parameters
    ----------
    function
        Takes a group's rows, as a DataFrame, and an array of their weights. It gives a number, or a
        mapping or Series of named numbers. Whatever it estimates must use those weights, which can
        be 0 in a replicate. The design's column of weights holds them too.
    complete
        The columns that a row must have. The others are left out, and counted. If the function
        reads a column with missing values, you must give this; an empty list keeps every row.
    progress
        Whether to report long work on standard error.

    Examples
    --------
    >>> def geometric_mean(rows, weights):
    ...     return np.exp(np.average(np.log(rows["zinc"]), weights=weights))
    >>> sb.statistic(geometric_mean, design, by="sex", complete="zinc").summary()
    """
    check_flag(progress, "progress")
    weights_column = as_designs(design)[0].settings()["weights"]
    checked = CheckedFunction(function, weights_column)
    designs, notes = with_replicates(design)
    groups = Groups.of(
        list(as_plausible_values(plausible_values)), designs, by, domain, plausible_values
    )
    for text in as_names(complete, "complete"):
        variable = groups.variable(text)
        groups.leave_out(variable, [values.notna().to_numpy() for values in variable.values])
    first, rows = groups.designs[0], np.flatnonzero(groups.eligible[0])
    checked.refuse_randomness(_rows_of(first, rows), first.weights[rows])
    if complete is None:
        checked.refuse_unnoticed_gaps(_rows_of(first, rows), first.weights[rows])

    runs = _Runs(checked)
    calls = len(groups.levels) * sum(len(np.asarray(x.multipliers)) for x in groups.designs)
    announce = Sampler(progress=progress).announce
    with watching(lambda: f"{runs.calls:,} of {calls:,} calls", announce, "Replicating"):
        by_group = [
            [runs.run(groups, i, rows[groups.eligible[i][rows]]) for i, rows in enumerate(group)]
            for group in zip(*groups.members, strict=True)
        ]
    every = [run for copies in by_group for run in copies]
    if not any(run.estimate is not None and np.isfinite(run.estimate).any() for run in every):
        _refuse_failure(every)

    groups.notes += [*notes, *runs.failure_notes()]
    own_name = getattr(function, "__name__", "")
    lone_name = own_name if own_name.isidentifier() else "statistic"
    names = [lone_name if name is None else name for name in checked.names]
    statistics = [[run.as_statistic(len(names)) for run in copies] for copies in by_group]
    blocks = [
        Block(name, name, group, copies, {j: None})
        for j, name in enumerate(names)
        for group, copies in enumerate(statistics)
    ]
    return Estimates("Estimate", groups, blocks)


@dataclass(frozen=True, eq=False)
class _Run:
    """What the function gave for one group in one imputation, or how it failed there."""

    design: Design
    rows: Ints
    scale: float
    estimate: Floats | None = None
    repeats: Floats | None = None
    error: FunctionFailedError | None = None

    def as_statistic(self, size: int) -> Statistic:
        found = self._unscaled(size)
        return replace(found, population=self.scale * found.population)

    def _unscaled(self, size: int) -> Statistic:
        if self.estimate is None or self.repeats is None:
            reason = f"not estimable: the function raised {self.error}" if self.error else NO_ROWS
            return unknown_statistic(self.design, self.rows, size, reason)
        known = np.isfinite(self.estimate)
        found = replicated(
            self.design, self.rows, np.where(known, self.estimate, np.nan), self.repeats
        )
        unmoved = dict.fromkeys(np.flatnonzero(found.variance == 0).tolist(), UNMOVED)
        undefined = dict.fromkeys(np.flatnonzero(~known).tolist(), UNDEFINED)
        return replace(found, own_reasons=unmoved | found.own_reasons | undefined)


@dataclass
class _Runs:
    """Calls the function under every weight, and keeps account of the replicates that fail."""

    function: CheckedFunction
    calls: int = 0
    failures: dict[int, str] = field(default_factory=dict)

    def run(self, groups: Groups, imputation: int, rows: Ints) -> _Run:
        design = groups.designs[imputation]
        if not len(rows):
            return _Run(design, rows, 1)
        scale = groups.scale(imputation, rows)  # so that a sum of weights is the group's size
        frame = _rows_of(design, rows)
        try:
            estimate = self.function(frame, scale * design.weights[rows])
        except FunctionFailedError as error:
            return _Run(design, rows, scale, error=error)
        repeats = np.full((len(np.asarray(design.multipliers)), len(estimate)), np.nan)
        if np.isfinite(estimate).any():
            for replicate in range(len(repeats)):
                weights = scale * replicate_weights(design, rows, replicate)
                repeats[replicate] = self._repeat(frame, weights, replicate, estimate)
        return _Run(design, rows, scale, estimate, repeats)

    def _repeat(
        self, frame: pd.DataFrame, weights: Floats, replicate: int, estimate: Floats
    ) -> Floats:
        self.calls += 1
        try:
            found = self.function(frame, weights)
        except FunctionFailedError as error:
            self.failures.setdefault(replicate + 1, f"raised {error}")
            return np.nan * estimate
        if (np.isfinite(estimate) & ~np.isfinite(found)).any():
            self.failures.setdefault(replicate + 1, "gave no finite number")
        return found

    def failure_notes(self) -> list[str]:
        if not self.failures:
            return []
        numbers = sorted(self.failures)
        return [
            f"The function failed in replicate{'s' * (len(numbers) > 1)} {listed(numbers, 20)}, "
            f"counting from 1. In replicate {numbers[0]} it {self.failures[numbers[0]]}. Where it "
            "failed, the standard error is from the other replicates, and may be too small."
        ]


def _rows_of(design: Design, rows: Ints) -> pd.DataFrame:
    """Give the rows numbered from 0, so that pandas lines them up with a Series of the weights."""
    return design.frame.iloc[rows].reset_index(drop=True)


def _refuse_failure(runs: list[_Run]) -> NoReturn:
    """Explain why the function gave nothing for any group."""
    if error := next((run.error for run in runs if run.error), None):
        raise InputError(
            f"With the sampling weights, the function raised {error}. It gets a DataFrame of the "
            "rows, and then an array of their weights."
        ) from error.__cause__
    raise InputError(
        "With the sampling weights, the function gave no finite number. Look for a division by 0, "
        "the log of 0, or a missing value in a column that complete= does not list."
    )

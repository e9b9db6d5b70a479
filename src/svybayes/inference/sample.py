"""Which rows enter a fit, and why the others do not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.types import is_list_like

from svybayes.errors import InputError
from svybayes.errors.messages import listed
from svybayes.expressions.gaps import lacking, merged
from svybayes.models import Formula
from svybayes.models.columns import read_columns, refuse_numbers_as_text
from svybayes.models.formula import Columns
from svybayes.models.predictors import columns_by_name
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey import Design
from svybayes.survey.undecided import Undecided

type PlausibleValues = Mapping[str, Sequence[str]]

PLAUSIBLE_VALUES = "sets of plausible values"
"""What a note calls them, where it would otherwise count imputations."""


@dataclass(frozen=True)
class RowCounts:
    """An account of every row. Rows that are left out of the fit stay in the design.

    Attributes
    ----------
    used
        Rows in the fit.
    outside_domain, zero_weight, incomplete
        Rows left out, each counted under the first of these that applies.
    missing
        How many of the incomplete rows lack each column, counting only those that need it.
    undecided
        Those outside the domain that only a missing value keeps out, as `Design.undecided` gives.
    """

    used: int
    outside_domain: int
    zero_weight: int
    incomplete: int
    missing: dict[str, int]
    undecided: Undecided

    def __str__(self) -> str:
        missing = ", ".join(f"{name}: {count:,}" for name, count in self.missing.items())
        unknown = self.undecided
        of_which = f" ({unknown.rows:,} only for {unknown.cause})" if unknown.rows else ""
        left_out = {
            f"outside the domain{of_which}": self.outside_domain,
            "with zero weight": self.zero_weight,
            f"with missing values ({missing})": self.incomplete,
        }
        text = f"{self.used:,} of {self.used + sum(left_out.values()):,} rows used"
        reasons = ", ".join(f"{count:,} {why}" for why, count in left_out.items() if count)
        return f"{text}; {reasons}" if reasons else text


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows in a fit.

    Attributes
    ----------
    design
        The whole design.
    rows
        The positions in it of the rows that are in the domain, complete and of positive weight.
    columns
        The formula's columns in those rows, which have gaps where no value is needed.
    counts
        An account of the other rows.
    """

    design: Design
    rows: Ints
    columns: pd.DataFrame
    counts: RowCounts

    @cached_property
    def weights(self) -> Floats:
        """The rows' weights, on the design's scale."""
        return self.design.weights[self.rows]

    def read(self, names: Sequence[str]) -> pd.DataFrame:
        """Give any of the design's columns in these rows, or the formula's version of them."""
        others = read_columns(self.design.frame, [n for n in names if n not in self.columns])
        both = [self.columns, others.iloc[self.rows].reset_index(drop=True)]
        return pd.concat(both, axis=1)[list(names)]

    @cached_property
    def df(self) -> int:
        """The design's degrees of freedom in these rows."""
        return self.design.degrees_of_freedom(self.rows)


def as_designs(
    design: Design | Sequence[Design], domain: str | ArrayLike | None = None
) -> list[Design]:
    """Return a list with a design for each imputation, narrowed to any domain."""
    designs: list[Any] = list(design) if isinstance(design, list | tuple) else [design]
    if not designs or not all(isinstance(each, Design) for each in designs):
        raise InputError(
            f"design must be a Design, or a list with one for each imputation, not this "
            f"{type(design).__name__}. Make one with Design(frame, weights, strata, psu)."
        )
    if len({len(each.weights) for each in designs}) > 1:
        raise InputError(
            "Imputations are copies of one sample, but these differ in their number of rows. "
            "To combine survey cycles, use pool_cycles."
        )
    return [each if domain is None else each.subset(domain) for each in designs]


def as_plausible_values(values: PlausibleValues | None) -> dict[str, list[str]]:
    """Check the form of the plausible values, and return them as plain lists."""
    if values is None:
        return {}
    if isinstance(values, Mapping) and all(map(is_list_like, values.values())):
        plain = {name: [str(column) for column in columns] for name, columns in values.items()}
        lengths = {len(columns) for columns in plain.values()}
        if len(lengths) <= 1 and min(lengths, default=2) >= 2:
            return plain
    raise InputError(
        "List two or more columns of plausible values, as many for each variable, as in "
        f"{{'maths': ['PV1MATH', 'PV2MATH']}}; not {values!r}."
    )


def select_samples(
    formulas: Sequence[Formula], designs: list[Design], plausible_values: PlausibleValues
) -> list[Sample]:
    """Select the rows of each imputation that have every value that these formulas need."""
    if plausible_values and len(designs) > 1:
        raise InputError("Give either plausible values or a design per imputation, not both.")
    frames = [design.frame for design in designs]
    if plausible_values:
        frames = _completed(formulas, frames[0], plausible_values)
        designs = designs * len(frames)
    samples = []
    for design, frame in zip(designs, frames, strict=True):
        columns = {k: v for each in formulas for k, v in columns_by_name(each, frame).items()}
        samples.append(select_rows(design, columns, formulas))
    return samples


def _completed(
    formulas: Sequence[Formula], frame: pd.DataFrame, values: PlausibleValues
) -> list[pd.DataFrame]:
    """Make a copy of the frame for each set of plausible values, under the formula's names."""
    if unused := [name for name in values if all(name not in f.columns for f in formulas)]:
        raise InputError(f"The formula does not use {listed(unused)}, which has plausible values.")
    frames = []
    for chosen in zip(*values.values(), strict=True):
        columns = read_columns(frame, chosen)
        for name in chosen:
            refuse_numbers_as_text(columns[name])
        frames.append(frame.assign(**{k: columns[v] for k, v in zip(values, chosen, strict=True)}))
    return frames


def select_rows(design: Design, columns: Columns, formulas: Sequence[Formula] = ()) -> Sample:
    """Keep the domain's rows of positive weight that have every value that the formulas need."""
    eligible = design.in_domain & (design.weights > 0)
    gaps = merged(formula.gaps(columns, eligible) for formula in formulas)
    rows = np.flatnonzero(eligible & ~lacking(gaps) if gaps else eligible)
    in_domain, n_eligible = np.count_nonzero(design.in_domain), np.count_nonzero(eligible)
    counts = RowCounts(
        used=len(rows),
        outside_domain=len(eligible) - int(in_domain),
        zero_weight=int(in_domain - n_eligible),
        incomplete=int(n_eligible) - len(rows),
        missing={name: int(gap.sum()) for name, gap in gaps.items()},
        undecided=design.undecided(),
    )
    if not counts.used:
        raise InputError(f"No row can enter the fit: {counts}. Change the formula or the domain.")
    kept = pd.DataFrame(columns, index=pd.RangeIndex(len(eligible)), copy=False)
    if len(rows) < len(kept):
        kept = kept.take(rows).reset_index(drop=True)
    return Sample(design, rows, kept, counts)

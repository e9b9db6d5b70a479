"""A survey sample with its design."""

from collections.abc import Mapping, Sequence
from copy import copy, deepcopy
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from svybayes.errors import InputError
from svybayes.errors.messages import suggestion
from svybayes.expressions import evaluate
from svybayes.expressions.expression import COMPUTED, true_and_unknown
from svybayes.expressions.gaps import lacking
from svybayes.frames.conversion import as_pandas, by_position, column_labels, with_labels
from svybayes.numerics.arrays import Bools
from svybayes.survey.columns import names
from svybayes.survey.conditions import Condition, is_mask
from svybayes.survey.declaration import declare
from svybayes.survey.masks import new_column, rows_marked
from svybayes.survey.steps import Step, count_exclusions, derived_columns, replay
from svybayes.survey.undecided import Undecided, after_subset
from svybayes.survey.weighting.calls import WeightedDesign
from svybayes.survey.weighting.format3 import with_fixed_factors
from svybayes.survey.wording import outline


class Design(WeightedDesign):
    """Sampled rows with their weights, and the strata, PSUs or replicates that give variances.

    A design never changes: `subset`, `calibrate` and the like return new ones, and later edits to
    `frame` do not reach it. Rows are known by position. An index that has a name becomes a column.

    Parameters
    ----------
    frame
        The whole sample. Study a subgroup with `subset`, not by deleting rows.
    weights
        The column of sampling weights. A row with weight zero stays in the design. Give ``None``
        for a sample that has none, such as a poll: its rows then weigh 1 each, or with `fpc`, the
        inverse of their sampling fraction.
    strata
        The column of first-stage strata.
    psu
        The column of primary sampling units, or a column per stage. Ids may be reused across
        strata. Without it, each row is a PSU.
    fpc
        The column of population sizes or sampling fractions, or a column per stage. Without it,
        PSUs count as drawn with replacement.
    lonely_psu : {"fail", "adjust", "average", "remove", "certainty"}
        What to do about a stratum with one PSU, as in R's `survey`.
    replicates
        The columns of replicate weights: a list, or a regular expression that their names match.
    replicate_type : {"brr", "fay", "jk1", "jk2", "jkn", "sdr", "bootstrap", "other"}
        How the replicates were made.
    fay_rho
        Fay's coefficient: each replicate multiplies a weight by ρ or 2 − ρ.
    multiplier
        The variance is the sum over replicates of this times the squared deviation from the
        full-sample estimate. One number, or one per replicate; it replaces the type's own.

    Examples
    --------
    >>> design = Design(frame, weights="WTMEC2YR", strata="SDMVSTRA", psu="SDMVPSU")
    >>> adults = design.subset("RIDAGEYR >= 20")
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        weights: str | None = "",
        strata: str | None = None,
        psu: str | Sequence[str] | None = None,
        *,
        fpc: str | Sequence[str] | None = None,
        lonely_psu: str = "fail",
        replicates: str | Sequence[str] | None = None,
        replicate_type: str | None = None,
        fay_rho: float | None = None,
        multiplier: float | Sequence[float] | None = None,
    ) -> None:
        frame = as_pandas(frame)
        if isinstance(weights, str) and not weights:
            raise InputError(
                "Name the column of sampling weights with --weights (in Python, weights=). If the "
                "sample has none, as in a poll, give --no-weights (weights=None)."
            )
        if len(frame) == 0:
            raise InputError("The data have no rows. Check the file, and any join or filter.")
        # pandas copies on write, so this shares memory with the user's frame but not its edits.
        rows = by_position(frame)
        settings, declared = declare(
            rows,
            weights,
            strata,
            psu,
            fpc=fpc,
            lonely_psu=lonely_psu,
            replicates=replicates,
            replicate_type=replicate_type,
            fay_rho=fay_rho,
            multiplier=multiplier,
        )
        super().__init__(rows, frame.index, settings, declared)

    def assign(self, /, **columns: str | ArrayLike) -> "Design":
        """Add or replace columns. Each may use those before it.

        Parameters
        ----------
        **columns
            For each name, an expression or a value for each row.

        Examples
        --------
        >>> design.assign(obese="BMXBMI >= 30", band="cut(age, [20, 40, 60, Inf], right=False)")
        """
        declared = ("weights", "strata", "psu", "fpc", "replicates")
        reserved = {name for key in declared for name in names(self._settings[key])}
        design = self
        for name, given in columns.items():
            if name in reserved:
                raise InputError(
                    f"The design was made from the column {name!r}, so it cannot be replaced. "
                    "Choose another name, or change the frame and make a new Design."
                )
            frame, weights = design.frame, self.weights * self.in_domain
            if isinstance(given, str):
                expression, frame[name] = given, evaluate(given, frame, weights)
            else:
                expression, frame[name] = "<values>", new_column(name, given, self._index)
            if name in column_labels(frame):  # the label was the old column's
                del frame.attrs["labels"][name]
            step = Step("assign", {"name": name, "expression": expression}, weights)
            design = design._after(step)
            design._frame = frame
        return design

    def with_labels(self, mapping: Mapping[str, str] | None = None, /, **labels: str) -> "Design":
        """Give columns the labels under which tables and figures show them.

        Parameters
        ----------
        mapping, **labels
            Each column's label, in a dict or as a keyword. A name with a space needs the dict.

        Examples
        --------
        >>> design.with_labels(RIDAGEYR="Age, years", obese="Obesity")
        >>> design.with_labels({"family income": "Income, $"})
        """
        if mapping is not None and not isinstance(mapping, Mapping):
            raise InputError(
                "Give the labels in a dict, as in with_labels({'age': 'Age, years'}), or as "
                f"keywords; not as this {type(mapping).__name__}."
            )
        labels = {**(mapping or {}), **labels}
        for name in labels:
            if name not in self._frame:
                hint = suggestion(name, self._frame.columns, "columns")
                raise InputError(f"There is no column {name!r} to label. {hint}")
        labelled, given = copy(self), {name: str(label) for name, label in labels.items()}
        labelled._frame = with_labels(self._frame, column_labels(self._frame) | given)
        return labelled

    def subset(self, expr_or_mask: str | ArrayLike, label: str | None = None) -> "Design":
        """Narrow the domain, keeping every row in the design.

        Parameters
        ----------
        expr_or_mask
            A condition such as ``"age >= 20 and sex == 'F'"``, or a boolean for each row. A row
            for which it is unknown, because a value is missing, is outside the domain. Results
            count such rows, and ``(is.na(x) or x != 1)`` keeps them.
        label
            What `exclusions` calls this step. By default, the condition.
        """
        if isinstance(expr_or_mask, str):
            condition = expr_or_mask
            chosen, unknown = true_and_unknown(self._frame, condition)
        else:
            chosen, blank = rows_marked(expr_or_mask, self._index)
            unknown = {COMPUTED: blank} if blank.any() else {}
            condition = f"<a mask of {chosen.sum():,} rows>"
        narrowed = self._narrowed(condition, chosen, None if label is None else str(label))
        inside = self._in_domain & (self.weights > 0)
        narrowed._undecided = after_subset(self._undecided, inside, chosen, unknown)
        return narrowed

    def undecided(self) -> Undecided:
        """Count the rows that are outside the domain only for a missing value.

        Returns
        -------
        Undecided
            Its `rows` counts those of positive weight for which some condition is unknown and
            none is false. Its `columns` names what they lack.
        """
        return Undecided(int(np.count_nonzero(lacking(self._undecided))), tuple(self._undecided))

    def domain_labels(self) -> list[str]:
        """Name each `subset` in turn, by its label or else its condition."""
        subsets = [step.arguments for step in self._steps if step.name == "subset"]
        return [each["label"] or each["condition"] for each in subsets]

    def domain_requirements(self) -> list[str]:
        """Give each test that every row of the domain has passed, apart from masks."""
        derived = derived_columns(self._steps)
        conditions = (Condition.of(text, self._frame, derived) for text in self._conditions())
        return [text for each in conditions for text in each.requirements() if not is_mask(text)]

    def exclusions(self) -> pd.DataFrame:
        """Account for the rows that each step left out, as a flow diagram does.

        Returns
        -------
        DataFrame
            A row for each `subset`, and for nonresponse or a second phase: the rows `excluded`,
            the `n` that remain, and the `population` that they stand for. Rows with weight zero
            are excluded first.
        """
        return count_exclusions(self._steps, self._declared.weights)

    def describe(self) -> str:
        """Summarise the whole design in one line."""
        steps = outline([step.record() for step in self._steps])
        parts = [f"{len(self._frame):,} rows", self._variance.describe(), *steps]
        if self._settings["weights"] is None:
            parts.insert(2, "weights from the fpc" if self._settings["fpc"] else "no weights given")
        return ", ".join(parts)

    def settings(self) -> dict[str, Any]:
        """Return the constructor's arguments, `domain` and `equal_weights`, ready for JSON.

        `domain` lists the conditions applied, in order; a mask is recorded by its size. A design
        that was prepared in any other way also has `steps`, which lists every call in order.
        """
        called = {step.name for step in self._steps}
        settings = self._settings | {
            "domain": self._conditions(),
            "equal_weights": "with_equal_weights" in called,
        }
        if called - {"subset", "with_equal_weights"}:
            settings["steps"] = [step.record() for step in self._steps]
        return deepcopy(settings)

    def prepared_as(self, settings: Mapping[str, Any]) -> "Design":
        """Take the steps that another design's `settings` record, and that this one lacks.

        Masks and assigned arrays are not recorded, so apply those first.
        """
        design = replay(self, self._steps, settings)
        if settings.get("fixed_factors"):
            design = copy(design)
            design._chain = with_fixed_factors(design._chain)
        return design

    def __repr__(self) -> str:
        parts = [self.describe()]
        if self.settings()["equal_weights"]:
            parts.append("equal weights")
        elif self._settings["weights"] is not None:
            parts.append(f"weights {self._settings['weights']!r}")
        if self._conditions():
            parts.append(f"domain {self._domain()} ({self._in_domain.sum():,} rows)")
        if (undecided := self.undecided()).rows:
            parts.append(f"{undecided.rows:,} left out of it only for {undecided.cause}")
        return f"<Design: {'; '.join(parts)}>"

    def _narrowed(self, condition: str, chosen: Bools, label: str | None) -> "Design":
        in_domain, derived = self._in_domain & chosen, derived_columns(self._steps)
        if not (in_domain & (self.weights > 0)).any():
            found = "only rows of weight zero" if in_domain.any() else "no rows"
            domain = " and ".join(f"({each})" for each in [*self._conditions(), condition])
            raise InputError(
                f"The domain {domain} has {found}. Check it against the values and codes in the "
                "data."
            )
        parts = tuple(p.narrowed(condition, chosen, self._frame, derived) for p in self._parts)
        step = Step("subset", {"condition": condition, "label": label}, in_domain)
        narrowed = self._after(step, parts)
        narrowed._in_domain = in_domain
        return narrowed

    def _conditions(self) -> list[str]:
        return [step.arguments["condition"] for step in self._steps if step.name == "subset"]

    def _domain(self) -> str:
        return " and ".join(f"({condition})" for condition in self._conditions())

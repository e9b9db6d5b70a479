"""Turn rows into a model matrix, the same way for the fit and for every prediction."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import listed
from svybayes.expressions import Expression
from svybayes.expressions.gaps import merged
from svybayes.expressions.order import no_order
from svybayes.expressions.values import (
    ISO_DATE,
    as_dates,
    find_column,
    is_factor,
    read_dates,
    without_blanks,
)
from svybayes.frames.codes import refuse_codes
from svybayes.models.coding import Encoded, Numeric, Products, Qualitative, multiply_out
from svybayes.models.columns import (
    Level,
    as_factor,
    level_codes,
    levels_of,
    numbers,
    plain,
    refuse_numbers_as_text,
    refuse_other_spellings,
    refuse_too_many,
    refuse_two_spellings,
    unboxed,
)
from svybayes.models.factors import Coded, default_contrasts
from svybayes.models.formula import Columns, Formula, expression_gaps
from svybayes.models.splines import Spline, SplineRequest
from svybayes.numerics.arrays import Bools, Floats

_OTHER_DATE = re.compile(
    r"(\d\d?[-/.]\d\d?[-/.](\d\d){1,2}|\d{4}[-/.]\d\d?[-/.]\d\d?"
    r"|\d\d?[- ]?[^\W\d]{3,9}\.?[- ]?(\d\d){1,2}|\w{3,9} \d\d?, \d{4})([ T]\d\d?:.*)?"
)


@dataclass(frozen=True)
class ModelMatrix:
    """The right side of a formula, evaluated on some rows.

    Attributes
    ----------
    columns, names
        The matrix, which gives any slice of its rows as an array, and a name for each column.
    terms
        The names of the columns that each term of the formula makes.
    offset
        The sum of the offsets in each row.
    penalised
        A row for each spline curve, marking its penalised columns.
    """

    columns: Products | Floats
    names: list[str]
    terms: dict[str, list[str]]
    offset: Floats
    penalised: Bools

    @cached_property
    def values(self) -> Floats:
        """The whole matrix, stored column by column."""
        return self.columns[:]


@dataclass(frozen=True)
class Predictors:
    """The right side of a formula, with what it learnt from the rows in the fit.

    Attributes
    ----------
    formula
        The whole formula.
    levels
        The levels of each factor, by its expression.
    splines
        Each spline, by its expression.
    transforms
        What transforms such as ``center`` and ``poly`` learnt, by expression.
    centre
        For a model with no intercept to estimate, the means from which the columns are measured.
    ranks
        For each factor whose levels were given an order, their places in it. A level with no row
        in the fit keeps its place, and so leaves a step of two.
    """

    formula: Formula
    levels: dict[str, list[Level]]
    splines: dict[str, Spline]
    transforms: dict[str, dict[str, Any]]
    centre: Floats | None = None
    ranks: dict[str, list[int]] = field(default_factory=dict)

    @classmethod
    def learn(cls, formula: Formula, rows: pd.DataFrame) -> "Predictors":
        """Learn levels, ranges and centres from rows that have every value needed."""
        learnt = cls(formula, {}, {}, {})
        widths = {}
        for expression in (*formula.factors, *formula.offsets):
            name = expression.text
            value = evaluate(expression, rows, learnt.transforms.setdefault(name, {}))
            if isinstance(value, SplineRequest):
                learnt.splines[name] = Spline.learn(name, value)
                widths[name] = learnt.splines[name].penalised().shape[1]
            elif isinstance(value, Coded):
                learnt.levels[name] = _factor_levels(value, name)
                widths[name] = len(learnt.levels[name]) - 1
                if (ranks := value.ranks(learnt.levels[name])) is not None:
                    learnt.ranks[name] = ranks
                elif value.contrasts and value.contrasts.needs_order and widths[name] > 1:
                    raise no_order(expression.first_argument, learnt.levels[name], name)
            else:
                widths[name] = len(value) if isinstance(value, dict) else math.prod(value.shape[1:])
            if expression in formula.offsets and (name in learnt.levels or widths[name] > 1):
                raise InputError(f"{name} must be a single numeric column. Convert it to numbers.")
        # Counted before the matrix is built, which for a mistaken interaction could fill memory.
        refuse_too_many(sum(math.prod(widths[f.text] for f in term) for term in formula.terms))
        for term in formula.terms:  # without its main effects, an interaction fills every cell
            refuse_too_many(math.prod(widths[f.text] + (f.text in learnt.levels) for f in term))
        learnt._refuse_groups_as_numbers(rows)
        return learnt

    def centred(self, rows: pd.DataFrame) -> "Predictors":
        """Drop the intercept, and measure the other columns from their means in these rows."""
        values = self.matrix(rows).values[:, 1:]
        return replace(
            self, centre=np.where(np.ptp(values, axis=0), values.mean(axis=0), values[0])
        )

    def matrix(self, frame: pd.DataFrame) -> ModelMatrix:
        """Evaluate the right side on rows that have every value needed."""
        formula, transforms = self.formula, deepcopy(self.transforms)
        used = (*formula.factors, *formula.offsets)
        rows = {name: find_column(frame, name) for each in used for name in each.columns}
        self._refuse_other_spellings(rows)
        offset = np.zeros(len(frame))
        try:
            # A factor's own blanks and gaps show when it is coded, without a search beforehand.
            computed = [each for each in used if each.text not in rows]
            for name in {name for each in computed for name in each.columns}:
                rows[name] = without_blanks(rows[name])
            self._refuse_gaps(computed, rows, len(frame))
            values = {each.text: evaluate(each, rows, transforms[each.text]) for each in used}
            for expression in formula.offsets:
                offset += numbers(values[expression.text], expression.text)
            encoded = {x.text: self._encoded(x.text, values[x.text]) for x in formula.factors}
        except InputError:
            known = {name: without_blanks(column) for name, column in rows.items()}
            self._refuse_gaps(used, known, len(frame))
            raise
        terms = [[factor.text for factor in term] for term in formula.terms]
        matrix, names, spans = multiply_out(terms, formula.intercept, encoded, len(frame))

        if self.centre is not None:
            matrix, names = matrix.centred(self.centre), names[1:]
            spans = {term: slice(span.start - 1, span.stop - 1) for term, span in spans.items()}

        penalised = np.zeros((0, len(names)), dtype=bool)
        for name, spline in self.splines.items():
            block = np.zeros((len(spline.penalised()), len(names)), dtype=bool)
            block[:, spans[name]] = spline.penalised()
            penalised = np.vstack([penalised, block])
        by_term = {term: names[span] for term, span in spans.items()}
        return ModelMatrix(matrix, names, by_term, offset, penalised)

    def _refuse_gaps(
        self, expressions: Sequence[Expression], rows: Mapping[str, pd.Series], count: int
    ) -> None:
        every = np.ones(count, dtype=bool)
        gaps = merged(expression_gaps(x, rows, every, self.transforms[x.text]) for x in expressions)
        if gaps:
            raise InputError(
                f"{listed(gaps)} is missing in some rows that need it. Fill or drop them. To "
                "change an answer that skips a question, say what its answer would be: write "
                "where(is.na(x), 0, x) for x in the formula."
            )

    def _refuse_other_spellings(self, rows: Mapping[str, pd.Series]) -> None:
        """Refuse 'male' in a prediction, which I(sex == 'Male') would take for another level."""
        compared = defaultdict(list)
        for expression in (*self.formula.factors, *self.formula.offsets):
            for name, constant in expression.compared:
                if isinstance(constant, str):
                    compared[name].append(constant)
        for name, levels in compared.items():
            refuse_other_spellings(rows[name], levels)

    def _refuse_groups_as_numbers(self, rows: pd.DataFrame) -> None:
        """Refuse s(x, by=g) + g for a numeric g, which would tie the curves' heights to a line."""
        bare = {factor.text for factor in self.formula.factors} - set(self.levels)
        for factor in self.formula.factors:
            by = factor.keywords.get("by", "").strip("`")
            if factor.text in self.splines and by in bare and rows[by].nunique() > 2:
                raise InputError(
                    f"{by} is a number in the formula but a factor in {factor.text}. "
                    f"Write C({by}), or leave it out: the spline adds it."
                )

    def _encoded(self, name: str, value: Any) -> Encoded:
        if name in self.levels:
            levels = self.levels[name]
            coded = value if isinstance(value, Coded) else Coded(value)
            contrasts = coded.contrasts.columns if coded.contrasts else default_contrasts
            return Qualitative(level_codes(coded.values, levels, name), levels, *contrasts(levels))
        if name in self.splines:
            value = self.splines[name].columns(value)
        elif isinstance(value, np.ndarray):
            value = dict(enumerate(value.T, start=1))
        if isinstance(value, dict):
            return Numeric({f"[{key}]": numbers(column, name) for key, column in value.items()})
        return Numeric({"": numbers(value.values if isinstance(value, Coded) else value, name)})


def formula_columns(formula: Formula, frame: pd.DataFrame) -> pd.DataFrame:
    """Select and check the columns that a formula reads."""
    return pd.DataFrame(columns_by_name(formula, frame), index=frame.index, copy=False)


def columns_by_name(formula: Formula, frame: pd.DataFrame) -> dict[str, pd.Series]:
    """Do the same, and leave them apart."""
    columns = {name: find_column(frame, name) for name in formula.columns}
    # The checks need only the distinct values, of all rows: a domain may well lack a level.
    distinct = {}
    for name, values in columns.items():
        if is_factor(values):
            seen = pd.Series(values.unique(), name=name)
            columns[name], distinct[name] = without_blanks(values, seen), without_blanks(seen)
    for name in distinct.keys() & set(formula.strata):
        refuse_two_spellings(distinct[name], "make it categorical")
    for expression in (formula.outcome, *formula.expressions):
        expression.refuse_unknown_levels(columns | distinct)
        as_text = [name for name, constant in expression.compared if isinstance(constant, str)]
        if expression.function not in ("C", "factor", "s"):
            for name in [name for name in expression.columns if name in distinct]:
                refuse_two_spellings(distinct[name])
                if name not in as_text:
                    columns[name] = _not_a_silent_factor(columns[name], distinct[name].dropna())
    return columns


def read_outcome(formula: Formula, rows: pd.DataFrame) -> pd.Series | pd.DataFrame:
    """Evaluate the outcome on complete rows. ``Surv`` gives `entry` if any, `time` and `event`."""
    name, value = formula.outcome.text, evaluate(formula.outcome, rows, {})
    if isinstance(value, Coded):
        if value.levels is None:
            return value.values
        return as_factor(value.values, value.levels, name).cat.as_ordered()
    if not isinstance(value, pd.Series | pd.DataFrame):
        raise InputError(f"The outcome {name} must be a single column.")
    if np.any(pd.isna(value.array if isinstance(value, pd.Series) else value.to_numpy())):
        raise InputError(
            f"The outcome {name} is undefined in some rows, as after the log of a negative "
            "number. Change the transform, or leave those rows out with a domain."
        )
    return plain(value) if isinstance(value, pd.Series) else value


def evaluate(expression: Expression, rows: Columns, state: dict[str, Any]) -> Any:
    """Evaluate an expression on complete rows; anything to be coded as a factor is `Coded`."""
    columns = {name: unboxed(rows[name]) for name in expression.columns}
    try:
        value = expression.evaluate(columns, state)
    except InputError as error:
        raise InputError(f"Cannot compute {expression.text} in the formula. {error}") from None
    if isinstance(value, pd.Series):
        declared = isinstance(value.dtype, pd.CategoricalDtype)
        return Coded(value) if declared or (is_factor(value) and as_dates(value) is None) else value
    if not isinstance(value, Coded | SplineRequest | dict | pd.DataFrame | np.ndarray):
        raise InputError(f"{expression.text} must give a value for each row. Check its brackets.")
    return value


def _not_a_silent_factor(values: pd.Series, distinct: pd.Series) -> pd.Series:
    """Read text that is mostly dates as dates, and refuse text that is mostly numbers."""
    refuse_codes(values)
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values
    texts = [str(value) for value in distinct]
    if 2 * sum(ISO_DATE.fullmatch(text) is not None for text in texts) > len(texts):
        return read_dates(values)
    if 2 * sum(_OTHER_DATE.fullmatch(text) is not None for text in texts) > len(texts):
        raise InputError(
            f"The column {values.name!r} holds dates as text, such as {listed(texts, 2)}, that "
            "cannot all be read in one way. Write them as 2021-01-15 (in Python, pd.to_datetime "
            f"with a format) and declare any word missing, or write C({values.name}) for a factor."
        )
    if not np.isnan(pd.to_numeric(np.array(texts, dtype=object), errors="coerce")).all():
        refuse_numbers_as_text(values)
    return values


def _factor_levels(coded: Coded, name: str) -> list[Level]:
    present = levels_of(coded.values, name)
    levels = present if coded.levels is None else [x for x in coded.levels if x in present]
    if len(present) == 1:
        raise InputError(
            f"{name} is {listed(present)} in every row of the fit. Remove it from the formula."
        )
    return levels

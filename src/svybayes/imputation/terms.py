"""The terms of the outcome's model, evaluated quickly for any choice of donors."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd
from scipy.linalg import qr

from svybayes.expressions import Expression
from svybayes.imputation.variables import Sources, Variable, has_value, values_from
from svybayes.models import Formula
from svybayes.models.predictors import Predictors
from svybayes.numerics.arrays import Bools, Floats, Ints

_COLLINEAR = 1e-11  # the share of a column's variance that the others leave


@dataclass(frozen=True, eq=False)
class Tabulated:
    """A factor that reads one column. A copied value brings its donor's row of the table."""

    columns: list[str]
    table: Floats

    def values(self, sources: Mapping[str, Ints], rows: Ints) -> Floats:
        """Evaluate it in some rows, given the donors of each column there."""
        return self.table.take(sources.get(self.columns[0], rows), axis=0)


class Computed:
    """A factor that is computed from its columns, such as ``I(weight / height**2)``.

    It has a column for every level, and is zero where a value is missing, as after a skip.
    """

    def __init__(
        self, expression: Expression, formula: Formula, frame: pd.DataFrame, sources: Sources
    ) -> None:
        self.columns, self._expression, self._frame = expression.columns, expression, frame
        alone = Formula(expression.text, formula.outcome, False, ((expression,),), ())
        rows = values_from(frame, self.columns, sources, np.arange(len(frame)))
        rows = rows[has_value(expression, rows)]
        self._predictors = Predictors.learn(alone, rows)
        self._width = len(self._predictors.matrix(rows[:1]).names)

    def values(self, sources: Mapping[str, Ints], rows: Ints) -> Floats:
        """Evaluate it in some rows, given the donors of each column there."""
        columns = values_from(self._frame, self.columns, sources, rows)
        known = has_value(self._expression, columns)
        values = np.zeros((len(rows), self._width))
        if known.any():
            values[known] = self._predictors.matrix(columns[known]).values
        return values


type Factor = Tabulated | Computed


class Terms:
    """A linear term for each variable, and the formulas' own, less any that repeat others.

    Parameters
    ----------
    frame
        The recorded values.
    sources
        Any completion of them, from which to learn ranges, knots and what is repeated.
    """

    def __init__(
        self,
        variables: Sequence[Variable],
        formulas: Sequence[Formula],
        frame: pd.DataFrame,
        sources: Sources,
    ) -> None:
        self._rows = np.arange(len(frame))
        terms: list[tuple[Factor, ...]] = [(Tabulated([x.name], x.coded),) for x in variables]
        linear = {x.name for x in variables if x.skip is None}
        factors: dict[str, Factor] = {}
        squares = {x.name: Tabulated([x.name], x.coded[:, -1:]) for x in variables if x.has_curve}
        for formula, term in _distinct_terms(formulas):
            if len(term) == 1 and term[0].text in linear:
                continue
            for expression in term:
                if expression.text not in factors:
                    factors[expression.text] = self._factor(expression, formula, frame, sources)
            terms.append(tuple(factors[expression.text] for expression in term))
            # A slope that changes with age seldom does so in a line. Held to one, the imputed rows
            # would carry the line of the rows that answered into the ages that did not.
            for bent in (x for x in term if len(term) > 1 and x.text in squares):
                terms.append(tuple(squares[x.text] if x is bent else factors[x.text] for x in term))

        blocks = [np.empty((len(frame), 0)), *(_product(x, sources, self._rows) for x in terms)]
        ends = np.cumsum([block.shape[1] for block in blocks])
        kept = np.split(_independent(np.hstack(blocks)), ends[:-1])[1:]
        self._terms, self.width = [], 0
        for product, own in zip(terms, map(np.flatnonzero, kept), strict=True):
            if len(own):
                self._terms.append((product, own, slice(self.width, self.width + len(own))))
                self.width += len(own)

    def matrix(self, sources: Sources) -> Floats:
        """Evaluate every term in every row."""
        matrix = np.empty((len(self._rows), self.width), order="F")
        for term, kept, span in self._terms:
            matrix[:, span] = _product(term, sources, self._rows)[:, kept]
        return matrix

    def read_with(self, names: Sequence[str]) -> set[str]:
        """Give some columns, and those that share a term with any of them."""
        read = ({name for factor in term for name in factor.columns} for term, *_ in self._terms)
        return set(names).union(*(columns for columns in read if not columns.isdisjoint(names)))

    def effect(
        self, changed: Sequence[str], beta: Floats, sources: Mapping[str, Ints], rows: Ints
    ) -> Floats:
        """Give the part of the linear predictors that is due to the terms in some columns."""
        total = np.zeros((len(rows), beta.shape[1]))
        for term, kept, span in self._terms:
            if any(name in changed for factor in term for name in factor.columns):
                values = _product(term, sources, rows)
                slopes = np.zeros((values.shape[1], beta.shape[1]))
                slopes[kept] = beta[span]
                total += np.dot(values, slopes)
        return total

    def _factor(
        self, expression: Expression, formula: Formula, frame: pd.DataFrame, sources: Sources
    ) -> Factor:
        computed = Computed(expression, formula, frame, sources)
        if len(expression.columns) > 1 and sources.keys() & expression.columns:
            return computed
        return Tabulated(expression.columns, computed.values({}, self._rows))


def _distinct_terms(formulas: Sequence[Formula]) -> Iterator[tuple[Formula, Sequence[Expression]]]:
    """List the terms of all the formulas. An offset is given a coefficient like any other."""
    seen = set()
    for formula in formulas:
        for term in (*formula.terms, *((offset,) for offset in formula.offsets)):
            if (key := frozenset(expression.text for expression in term)) not in seen:
                seen.add(key)
                yield formula, term


def _product(term: Sequence[Factor], sources: Mapping[str, Ints], rows: Ints) -> Floats:
    def crossed(left: Floats, right: Floats) -> Floats:
        return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)

    return reduce(crossed, (factor.values(sources, rows) for factor in term))


def _independent(matrix: Floats) -> Bools:
    """Mark columns that, with a constant, span all the others."""
    kept = np.zeros(matrix.shape[1], dtype=bool)
    varying = np.flatnonzero(np.ptp(matrix, axis=0) > 0)
    if len(varying):
        correlations = np.atleast_2d(np.corrcoef(matrix[:, varying], rowvar=False))
        triangle, order = qr(correlations, mode="r", pivoting=True)
        kept[varying[order[np.abs(np.diag(triangle)) > _COLLINEAR]]] = True
    return kept

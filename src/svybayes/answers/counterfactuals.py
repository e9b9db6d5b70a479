"""Every row's fitted value when some of its predictors are changed, and how averages move with θ.

Only the terms that hold those predictors are evaluated again, and only on their distinct rows.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from svybayes.answers.predictions import with_values
from svybayes.expressions.values import like_column
from svybayes.frames.distinct import distinct_rows
from svybayes.models import Model, ModelMatrix
from svybayes.numerics.arrays import Floats, Ints

type Fitted = tuple[Floats, Floats]
"""Fitted values by row and category; and their averages' gradients by group, category and θ."""

_STEP = 1e-5
_MANY_GROUPS = 16  # from which their shares are quicker to multiply as a sparse matrix


class Counterfactuals:
    """The fitted values of a sample at one θ, given each row's share of each group."""

    def __init__(
        self, model: Model, columns: pd.DataFrame, theta: Floats, shares: csr_array
    ) -> None:
        self._model, self._columns, self._theta, self._shares = model, columns, theta, shares
        self._matrices = model.matrices(columns)
        self._eta = model.eta(theta[None], self._matrices)[0]
        self._betas = np.split(theta, np.cumsum([len(each.names) for each in self._matrices]))[:-1]
        self._layouts: dict[tuple[str, ...], tuple[Ints, Ints, list[Ints], Floats]] = {}
        self._last: dict[tuple[Any, ...], Fitted] = {}

    def with_values(self, values: Mapping[str, Any]) -> Fitted:
        """Set some predictors to one value each in every row."""
        key = tuple(values.items())
        if (found := self._last.pop(key, None)) is None:
            first, row_of, changed, rest = self._layout(tuple(values))
            frame = with_values(self._columns.iloc[first], values, self._columns)
            found = self._fitted(self._model.matrices(frame), row_of, changed, rest, 1)
        # The last two are kept, since each level of a factor is compared with the first.
        self._last = dict([*self._last.items(), (key, found)][-2:])
        return found

    def with_column(self, name: str, values: Floats | pd.Series, factors: Floats) -> Fitted:
        """Give one predictor other values, and multiply each row's fitted value by a factor."""
        column = (
            values if isinstance(values, pd.Series) else like_column(values, self._columns[name])
        )
        matrices = self._model.matrices(self._columns.assign(**{name: column}))
        changed = [np.arange(len(matrix.names)) for matrix in matrices]
        return self._fitted(
            matrices, np.arange(len(values)), changed, 0 * self._eta, factors[:, None]
        )

    def _layout(self, names: tuple[str, ...]) -> tuple[Ints, Ints, list[Ints], Floats]:
        """Give the distinct rows, each row's own, the changed columns, and the rest of ``eta``."""
        if names not in self._layouts:
            changed, involved, rest = [], set[str](), self._eta.copy()
            parts = zip(self._model.parts, self._matrices, self._betas, rest.T, strict=True)
            for part, matrix, beta, eta in parts:
                formula = part.predictors.formula
                terms = [t for t in formula.terms if any(set(names) & set(f.columns) for f in t)]
                own = [c for t in terms for c in part.term_columns[":".join(f.text for f in t)]]
                changed.append(np.flatnonzero(np.isin(matrix.names, own)))
                involved |= {c for t in (*terms, formula.offsets) for f in t for c in f.columns}
                eta -= matrix.values @ (beta * np.isin(matrix.names, own)) + matrix.offset
            slopes = (f for term in self._model.formula.varying for f in term.effects.factors)
            involved |= {name for factor in slopes for name in factor.columns}
            others = (self._columns[name] for name in sorted(involved - set(names)))
            self._layouts[names] = *distinct_rows(others, len(rest)), changed, rest
        return self._layouts[names]

    def _fitted(
        self,
        matrices: list[ModelMatrix],
        row_of: Ints,
        changed: list[Ints],
        rest: Floats,
        factors: Floats | float,
    ) -> Fitted:
        count = self._model.n_coefficients
        others = len(self._theta) - count
        parts = zip(matrices, self._betas, changed, strict=True)
        moved = [matrix.values[:, own] @ beta[own] + matrix.offset for matrix, beta, own in parts]
        eta = rest + np.column_stack(moved)[row_of]

        def response(step: Floats) -> Floats:
            theta = self._theta + np.pad(step[len(moved) :], (count, 0))
            shifted = eta + step[: len(moved)]
            return factors * self._model.response(theta[None], shifted[None], matrices, row_of)[0]

        values, shares = response(np.zeros(len(moved) + others)), self._shares
        gradient, start = np.zeros((shares.shape[0], values.shape[1], len(self._theta))), 0
        for a, step in enumerate(_STEP * np.eye(len(moved) + others)):
            slopes = (response(step) - response(-step)) / (2 * _STEP)
            if a >= len(moved):
                gradient[:, :, start], start = shares @ slopes, start + 1
                continue
            whole, small, own = self._matrices[a].values, matrices[a].values, changed[a]
            for category, slope in enumerate(slopes.T):
                rates = shares.data * slope[shares.indices]
                by_row = csr_array((rates, shares.indices, shares.indptr), shares.shape)
                merged = csr_array(
                    (rates, row_of[shares.indices], shares.indptr), (len(gradient), len(small))
                )
                run = gradient[:, category, start : start + whole.shape[1]]
                if len(gradient) < _MANY_GROUPS:
                    run[:] = by_row.toarray() @ whole
                else:  # SciPy would copy the whole matrix, which is stored column by column
                    run[:] = np.column_stack([by_row @ column for column in whole.T])
                run[:, own] = merged @ small[:, own]
            start += whole.shape[1]
        return values, gradient

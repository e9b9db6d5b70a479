"""Where each row's effects are: the sparse structure of a mixed model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from svybayes.estimators.mixed.likelihood.covariance import Covariance
from svybayes.numerics.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Grouping:
    """A term with a vector of effects for each group.

    Attributes
    ----------
    codes
        Each row's group, numbered from 0 without gaps.
    Z
        The columns that the effects multiply.
    covariance
        The form of the effects' covariance matrix.
    weights
        The weight of each group's own density, on the scale of the rows' weights.
    """

    codes: Ints
    Z: Floats
    covariance: Covariance
    weights: Floats

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def width(self) -> int:
        """The number of effects in a group."""
        return int(self.Z.shape[1])

    @cached_property
    def typical_weight(self) -> float:
        """The factor by which the weights overstate what the groups say about their covariance."""
        return float(self.weights @ self.weights / self.weights.sum())

    def times(self, effects: Floats) -> Floats:
        """Give each row's part of the linear predictor, for effects of shape (groups, width, k)."""
        return np.asarray(self.matrix @ effects.reshape(-1, effects.shape[-1]))

    def total(self, values: Floats) -> Floats:
        """Add up rows by group."""
        return np.asarray(self._members @ values)

    @cached_property
    def matrix(self) -> csr_array:
        """The term's model matrix, with the effects of one group side by side."""
        return spread(self.codes, self.Z, len(self))

    @cached_property
    def _members(self) -> csr_array:
        return members(self.codes, len(self))


class Links:
    """The pairs of a nested group and a crossed effect that share a row, in the order of groups.

    Only these entries of the precision matrix between the two are not zero.

    Attributes
    ----------
    groups, effects
        Each link's group, and its effect's place in the border.
    of_rows
        Each row's link to each of its crossed effects.
    """

    def __init__(self, term: Grouping, places: Ints, n_crossed: int) -> None:
        keys, of_rows = np.unique(term.codes[:, None] * n_crossed + places, return_inverse=True)
        self.groups, self.effects = np.divmod(keys, n_crossed)
        self.of_rows = of_rows.reshape(places.shape)
        self.starts = np.searchsorted(self.groups, np.arange(len(term) + 1))
        self._shape = (len(term), n_crossed)

    def __len__(self) -> int:
        return len(self.groups)

    def matrix(self, values: Floats) -> csr_array:
        """Put a value for each link in a matrix of groups by crossed effects."""
        return csr_array((values, self.effects, self.starts), shape=self._shape)

    def total(self, values: Floats) -> Floats:
        """Add up links by group."""
        return np.add.reduceat(values, self.starts[:-1])


class Layout:
    """Fixed columns `X` and grouping terms, arranged for elimination.

    The first `n_nested` terms are each nested in the next, so their effects are eliminated one
    group at a time, in time linear in the groups. The other terms' effects, and then the
    coefficients, form the *border*, which is treated as dense. Each nested term has `links` to the
    crossed effects, if there are any, and `parent_links` says which of the next term's they are.
    """

    def __init__(self, X: Floats, terms: Sequence[Grouping], n_nested: int) -> None:
        self.X, self.terms = X, tuple(terms)
        self.nested, self.crossed = self.terms[:n_nested], self.terms[n_nested:]
        inner = self.terms[0]
        self.Z = np.hstack([term.Z for term in self.nested])
        self.dense = np.hstack([self.Z, X])
        # Every nested column is indexed by the innermost group, which determines the others.
        self.by_inner = spread(inner.codes, self.Z, len(inner))
        self.inner_totals = self.by_inner.T
        self.parents, self.children = [], []
        for child, parent in zip(self.nested, self.nested[1:], strict=False):
            codes = np.empty(len(child), np.intp)
            codes[child.codes] = parent.codes
            self.parents.append(codes)
            self.children.append(members(codes, len(parent)))

        self.starts = np.cumsum([0, *(len(term) * term.width for term in self.crossed)])
        self.n_crossed = int(self.starts[-1])
        places = [
            start + term.codes[:, None] * term.width + np.arange(term.width)
            for start, term in zip(self.starts, self.crossed, strict=False)
        ]
        self.places = np.hstack([np.empty((len(X), 0), np.intp), *places])
        self.values = np.hstack([X[:, :0], *(term.Z for term in self.crossed)])
        self.border = _from_places(self.places, self.values, self.n_crossed)
        self.border_totals = self.border.T
        self.links = [Links(t, self.places, self.n_crossed) for t in self.nested if self.crossed]
        self.parent_links = []
        for lower, upper in pairwise(self.links):
            codes = np.empty(len(lower), np.intp)
            codes[lower.of_rows] = upper.of_rows
            self.parent_links.append(codes)

    def predictor(self, effects: Sequence[Floats], coefficients: Floats) -> Floats:
        """Give the linear predictor for k sets of effects and coefficients, in the last axis."""
        parts = (term.times(u) for term, u in zip(self.terms, effects, strict=True))
        return np.asarray(sum(parts, self.X @ coefficients))

    def split(self, border: Floats) -> tuple[list[Floats], Floats]:
        """Divide the rows of `border` into each crossed term's effects, and the coefficients."""
        effects = [
            border[start : start + len(term) * term.width].reshape(len(term), term.width, -1)
            for term, start in zip(self.crossed, self.starts, strict=False)
        ]
        return effects, border[self.n_crossed :]


def members(codes: Ints, count: int) -> csr_array:
    """Give the matrix that adds up rows by their codes."""
    return _from_places(codes[:, None], np.ones((len(codes), 1)), count).T.tocsr()


def spread(codes: Ints, values: Floats, count: int) -> csr_array:
    """Put each row of `values` in the columns of its group, of which there are `count`."""
    width = values.shape[1]
    return _from_places(codes[:, None] * width + np.arange(width), values, count * width)


def is_nested(inner: Ints, outer: Ints) -> bool:
    """Tell whether each inner group lies in one outer group."""
    parent = np.empty(inner.max() + 1, outer.dtype)
    parent[inner] = outer
    return bool(np.array_equal(parent[inner], outer))


def _from_places(places: Ints, values: Floats, columns: int) -> csr_array:
    rows, width = places.shape
    starts = np.arange(rows + 1) * width
    return csr_array((values.ravel(), places.ravel(), starts), shape=(rows, columns))

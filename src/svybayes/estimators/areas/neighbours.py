"""Read which areas are adjacent. Every form is matched to the areas by label."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like, is_numeric_dtype
from scipy.sparse import issparse

from svybayes.answers.matching import respelled
from svybayes.errors import InputError
from svybayes.errors.messages import listed
from svybayes.files.boundaries import Boundaries, is_boundaries
from svybayes.frames.conversion import as_pandas
from svybayes.frames.spelling import bare_id
from svybayes.numerics.arrays import Ints
from svybayes.survey.columns import as_text

type Neighbours = Mapping[Any, Any] | Sequence[Sequence[Any]] | pd.DataFrame | pd.Series | Path

_USAGE = (
    "Give the neighbours as a file of boundaries, as pairs of areas, as a mapping from each area "
    "to a list, or as a square adjacency matrix whose rows and columns are named by area."
)
_UNLABELLED = (
    "An adjacency matrix is matched to the areas by name, never by position. Label it, as in "
    "pd.DataFrame(matrix, index=names, columns=names)."
)


def read_neighbours(neighbours: Neighbours | None, labels: pd.DataFrame) -> Ints:
    """Give the positions of each distinct pair of adjacent areas."""
    if neighbours is None:
        return np.zeros((0, 2), dtype=np.intp)
    if labels.shape[1] != 1:
        raise InputError("To give neighbours, name the one column of the areas in area.")
    known = labels.iloc[:, 0]
    if is_boundaries(neighbours):
        neighbours = Boundaries.read(neighbours).adjacent(known)
    pairs = _as_pairs(neighbours)
    if pairs.shape[1] != 2 or pairs.empty or pairs.isna().any(axis=None):
        raise InputError(_USAGE)
    sides = (respelled(pairs.iloc[:, side].rename(str(known.name)), known) for side in (0, 1))
    names = pd.concat([side.astype(object) for side in sides], ignore_index=True)
    places = pd.Index(as_text(known)).get_indexer(pd.Index(as_text(names)))
    if (places < 0).any():
        raise InputError(
            f"The neighbours include {listed(names[places < 0].unique().tolist())}, which is not "
            "among the areas. Give an area with no sample a row too, with its covariates."
        )
    ends = np.sort(places.reshape(2, -1).T, axis=1)
    distinct = np.unique(ends[ends[:, 0] < ends[:, 1]], axis=0)
    if len(distinct) == len(known) * (len(known) - 1) // 2:
        raise InputError(
            "Every area is a neighbour of every other, which says nothing of the map. If these are "
            "distances, give the pairs that are near, as in distances < 50."
        )
    return distinct


def _as_pairs(neighbours: Any) -> pd.DataFrame:
    """Turn any form into a frame with a row for each pair of labels."""
    if issparse(neighbours):
        raise InputError(_UNLABELLED)
    if isinstance(neighbours, pd.Series) and neighbours.index.nlevels == 2:
        return _pairs_in_matrix(neighbours.unstack(fill_value=0))
    if isinstance(neighbours, Mapping | pd.Series):
        return _pairs_in_mapping(neighbours)
    if isinstance(neighbours, list | tuple | set | np.ndarray):
        if not all(is_list_like(pair) for pair in neighbours):
            raise InputError(_USAGE)
        pairs = pd.DataFrame(list(neighbours))
        if len(pairs) == pairs.shape[1] > 2:
            raise InputError(_UNLABELLED)
        return pairs
    frame = as_pandas(neighbours, "neighbours")
    return frame if frame.shape[1] == 2 else _pairs_in_matrix(_labelled_matrix(frame))


def _pairs_in_mapping(neighbours: Any) -> pd.DataFrame:
    """Read each area's list of neighbours, or its mapping from other areas to their weights."""
    pairs = []
    for area, others in neighbours.items():
        if isinstance(others, Mapping):
            weights = _weights(pd.DataFrame([dict(others)]))
            others = weights.columns[weights.iloc[0] > 0]
        elif not is_list_like(others):
            raise InputError(_USAGE)
        elif len(others) >= len(neighbours) and set(others) <= {0, 1}:  # a row of a matrix
            raise InputError(_UNLABELLED)
        pairs += [(area, other) for other in others]
    return pd.DataFrame(pairs)


def _labelled_matrix(frame: pd.DataFrame) -> pd.DataFrame:
    """Put the rows' labels in the index. A file has them in its first column, or has none."""
    if frame.shape[1] == len(frame) + 1:
        frame = frame.set_index(frame.columns[0])
    if frame.shape[1] != len(frame):
        raise InputError(_USAGE)
    rows, columns = (set(map(bare_id, as_text(pd.Series(axis)))) for axis in frame.axes)
    if rows == columns:
        return frame
    # Only symmetry shows that rows without names are in the order of the columns.
    adjacent = _weights(frame).to_numpy() > 0
    if isinstance(frame.index, pd.RangeIndex) and np.array_equal(adjacent, adjacent.T):
        return frame.set_axis(frame.columns)
    raise InputError(
        f"The adjacency matrix has a column, but no row, for {listed(sorted(columns - rows))}. "
        "Name its rows and its columns by the same areas."
    )


def _pairs_in_matrix(matrix: pd.DataFrame) -> pd.DataFrame:
    rows, columns = np.nonzero(_weights(matrix).to_numpy())
    return pd.DataFrame({"row": matrix.index[rows], "column": matrix.columns[columns]})


def _weights(matrix: pd.DataFrame) -> pd.DataFrame:
    """Read a matrix's entries. Any that is positive marks neighbours, and a blank does not."""
    matrix = matrix.infer_objects()
    if not all(map(is_numeric_dtype, matrix.dtypes)) or (matrix.astype(float) < 0).any(axis=None):
        raise InputError(
            "An adjacency matrix has 1 for areas that are neighbours, and 0 elsewhere."
        )
    return matrix.astype(float).fillna(0)

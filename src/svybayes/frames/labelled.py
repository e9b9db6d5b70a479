"""Labelled columns, whose answers each have a code and a label.

Both are kept in the column itself, so they follow it through any selection, merge or renaming. A
column of 0 and 1 is an `Indicator`: numbers that carry their labels. Any other is a categorical of
its labels in the codes' order, whose categories' name records its `Codebook`. The functions here
read either, so that no analysis depends on which of the two a file's answers happened to give.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from svybayes.frames.indicator import Indicator

type Code = int | float | str

_PREFIX = "codebook: "


@dataclass(frozen=True)
class Codebook:
    """What a factor knows of its levels.

    Attributes
    ----------
    codes
        Each level's code. It is empty if pooled cycles code the levels differently.
    strays
        The levels that could not be steps on a scale, such as 8 "Can't choose", by their codes as
        text. Those that the user has declared valid are left out.
    conflict
        If the column cannot be used, as when pooled cycles disagree on it, the refusal's wording
        after its name. It stops only an analysis that reads the column.
    """

    codes: Mapping[str, Code] = field(default_factory=dict)
    strays: Mapping[str, str] = field(default_factory=dict)
    conflict: str = ""

    def categories(self, levels: Iterable[Any]) -> pd.Index:
        """Make a factor's categories, which pandas carries with their name wherever it goes."""
        return pd.Index(list(levels), name=_PREFIX + json.dumps(vars(self), ensure_ascii=False))


def codebook_in(dtype: object) -> Codebook | None:
    """Return the codebook that a factor's type records, if it has one."""
    name = dtype.categories.name if isinstance(dtype, pd.CategoricalDtype) else None
    return read_codebook(name) if isinstance(name, str) else None


@lru_cache(maxsize=256)
def read_codebook(name: str) -> Codebook | None:
    """Read the name that `Codebook.categories` gives, or return None for any other."""
    return Codebook(**json.loads(name.removeprefix(_PREFIX))) if name.startswith(_PREFIX) else None


def with_codebook(values: pd.Series, codebook: Codebook, levels: Iterable[Any]) -> pd.Series:
    """Give a factor a codebook, and these names for its levels."""
    codes, categories = values.cat.codes.to_numpy(), codebook.categories(levels)
    factor = pd.Categorical.from_codes(codes, categories, values.cat.ordered)
    return pd.Series(factor, values.index, name=values.name)


def unusable(texts: pd.Series, conflict: str) -> pd.Series:
    """Make a column that shows these texts, and that any analysis refuses for this reason."""
    codes, levels = pd.factorize(texts)
    factor = pd.Categorical.from_codes(codes, Codebook(conflict=conflict).categories(levels))
    return pd.Series(factor, texts.index)


def is_indicator(values: pd.Series) -> bool:
    """Tell whether a column is numbers, 0 and 1, with labels."""
    return isinstance(values.array, Indicator) and bool(values.array.labels)


def value_labels(values: pd.Series) -> dict[Code, str]:
    """Give the label of each code of a labelled column, in the codes' order. Others have none."""
    if isinstance(values.array, Indicator):
        return dict(sorted(values.array.labels.items()))
    codebook = codebook_in(values.dtype)
    # A level that the user has added since has no code, and so the codes no longer describe it.
    if codebook is None or not set(values.cat.categories) <= set(codebook.codes):
        return {}
    return dict(sorted((code, level) for level, code in codebook.codes.items()))


def has_coded_order(values: pd.Series) -> bool:
    """Tell whether a column's labels have numbers for codes, which put them in an order."""
    labels = value_labels(values)
    return bool(labels) and not any(isinstance(code, str) for code in labels)


def codes_of(values: pd.Series) -> pd.Series:
    """Give each row's code in a labelled column."""
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return pd.Series(values.to_numpy(np.float64), values.index, name=values.name)
    by_level = {level: code for code, level in value_labels(values).items()}
    codes = pd.array([by_level[level] for level in values.cat.categories])
    found = pd.Series(codes.take(values.cat.codes.to_numpy(), allow_fill=True), values.index)
    if found.dtype.kind in "if" and not found.abs().gt(2**53).any():
        found = found.astype(np.float64)
    return pd.Series(found, name=values.name)


def with_levels(values: pd.Series) -> pd.Series:
    """Give a labelled column of 0 and 1 as a factor of its labels, and any other as it is."""
    if not is_indicator(values):
        return values
    labels, numbers = value_labels(values), values.to_numpy(np.float64)
    codes = sorted({0, 1, *pd.unique(numbers[~np.isnan(numbers)]).tolist()})
    levels = [labels.get(code, code_text(code)) for code in codes]
    codebook = Codebook(
        {level: code for code, level in labels.items()} | dict(zip(levels, codes, strict=True))
    )
    positions = pd.Index(codes, dtype=np.float64).get_indexer(pd.Index(numbers))
    factor = pd.Categorical.from_codes(positions, codebook.categories(levels))
    return pd.Series(factor, values.index, name=values.name)


def with_answers(frame: pd.DataFrame) -> pd.DataFrame:
    """Show the labels in each of a table's labelled columns of 0 and 1."""
    return frame.assign(**{str(k): with_levels(x) for k, x in frame.items() if is_indicator(x)})


def as_stored(values: pd.Series, answer: Any) -> Any:
    """Turn an answer's code or label into whichever of them the column holds.

    A code may be text, as on the command line. Anything that is neither is returned as it is.
    """
    labels = value_labels(values)
    meant = [code for code, label in labels.items() if label == answer]
    meant += [code for code in labels if answer in (code, code_text(code))]
    if not meant:
        return answer
    return meant[0] if is_indicator(values) else labels[meant[0]]


def code_text(code: Any) -> str:
    """Write a code as a codebook does: 9, and not 9.0."""
    return code if isinstance(code, str) else str(code).removesuffix(".0")

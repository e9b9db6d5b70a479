"""Stack the frames of several cycles, so that each answer and each id stays one thing."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from svybayes.errors.messages import listed, shown
from svybayes.frames.exact import in_double_precision, safe_for_gaps, whole_numbers
from svybayes.frames.indicator import Indicator
from svybayes.frames.labelled import (
    Codebook,
    code_text,
    codebook_in,
    is_indicator,
    unusable,
    value_labels,
    with_codebook,
    with_levels,
)
from svybayes.frames.nonresponse import is_nonresponse
from svybayes.frames.spelling import NUMBER, bare_spelling

type _Cycles = dict[Any, pd.Series]
"""One column, in each cycle in which it has any value."""


def stack(frames: Mapping[Any, pd.DataFrame]) -> pd.DataFrame:
    """Concatenate frames, given by their cycles' names, matching labelled answers by their labels.

    A column that cannot be reconciled is marked, and stops only an analysis that uses it.
    """
    stacked = pd.concat(frames.values(), ignore_index=True)
    starts = dict(zip(frames, np.cumsum([0, *map(len, frames.values())]), strict=False))
    types = [dict(frame.dtypes.items()) for frame in frames.values()]
    repeated = set(stacked.columns[stacked.columns.duplicated()])
    mended = {}
    for name in stacked.columns:
        first, *others = (each.get(name) for each in types)
        is_plain = isinstance(first, np.dtype) and all(x is not None and x == first for x in others)
        if is_plain or name in repeated:
            continue
        cycles = {
            cycle: frame[name].set_axis(pd.RangeIndex(starts[cycle], starts[cycle] + len(frame)))
            for cycle, frame in frames.items()
            if name in frame and frame[name].notna().any()
        }
        if cycles:
            mended[name] = safe_for_gaps(_one_column(cycles)).reindex(stacked.index)
    kept = stacked.loc[:, ~stacked.columns.isin(list(mended))]
    joined = pd.concat([kept, pd.DataFrame(mended, stacked.index)], axis=1)
    return joined if repeated else joined[stacked.columns]


def _one_column(cycles: _Cycles) -> pd.Series:
    columns = list(cycles.values())
    if all(column.dtype.kind == "O" and column.dtype != "category" for column in columns):
        return pd.concat(columns)
    if all(column.dtype.kind in "biuf" for column in columns):
        labels = [value_labels(column) for column in columns if is_indicator(column)]
        if len({(each.get(0), each.get(1)) for each in labels}) < 2:
            return _numbers(columns)
    cycles = {cycle: with_levels(column) for cycle, column in cycles.items()}
    if conflict := _words_and_numbers(cycles) or _relabelled(cycles):
        return unusable(pd.concat(map(_as_text, cycles.values())), conflict)
    if all(isinstance(column.dtype, pd.CategoricalDtype) for column in cycles.values()):
        factor_column = _factor(cycles)
        are_indicators = all(map(is_indicator, columns))
        return _as_indicator(factor_column) if are_indicators else factor_column
    # Numbers in one cycle may be text in another, beside a stray word or as long ids.
    if any(column.dtype.kind in "iuf" for column in columns):
        plain = [_uncategorised(column) for column in cycles.values()]
        if all(column.dtype.kind in "biuf" for column in plain):
            return _numbers(plain)
        return pd.concat(map(_as_text, cycles.values()))
    return pd.concat(cycles.values())


def _numbers(columns: list[pd.Series]) -> pd.Series:
    if len({column.dtype for column in columns}) == 1:
        return pd.concat(columns)
    columns = [safe_for_gaps(in_double_precision(column)) for column in columns]
    has_long_ids = any(str(column.dtype) in ("Int64", "UInt64") for column in columns)
    if has_long_ids and all((column.dropna().astype(float) % 1 == 0).all() for column in columns):
        whole = [None if pd.isna(x) else int(x) for column in columns for x in column.tolist()]
        return whole_numbers(pd.Series(whole, pd.concat(columns).index, dtype=object))
    return pd.concat(x.astype(np.float64) if x.dtype.kind == "b" else x for x in columns)


def _uncategorised(column: pd.Series) -> pd.Series:
    return column.astype(object).convert_dtypes() if column.dtype == "category" else column


def _as_text(column: pd.Series) -> pd.Series:
    codes, values = pd.factorize(in_double_precision(column))
    words = pd.array([code_text(value) for value in values.tolist()], dtype="str")
    return pd.Series(words.take(codes, allow_fill=True), column.index)


def _answers(column: pd.Series) -> list[Any]:
    return list(column.dropna().unique().tolist())


def _words_and_numbers(cycles: _Cycles) -> str:
    """Describe a column that is bare codes in one cycle and words in another, if it is."""
    numeric = [cycle for cycle, column in cycles.items() if column.dtype.kind in "biuf"]
    for cycle, column in cycles.items() if numeric else ():
        if column.dtype.kind != "O":
            continue
        answers = _answers(column)
        if value_labels(column) or not any(NUMBER.match(str(answer)) for answer in answers):
            name = column.name
            remedy = "Recode it in one of them before pooling."
            if value_labels(column):
                remedy = (
                    f"If the codes mean the same, give each cycle .assign({name}='code({name})') "
                    "before pooling, or read the files with --no-labels."
                )
            return (
                f"is numbers in cycle {shown(numeric[0])}, but {listed(answers, 3)} in cycle "
                f"{shown(cycle)}. {remedy}"
            )
    return ""


def _relabelled(cycles: _Cycles) -> str:
    """Describe a code whose label in each of two cycles is unknown to the other, if there is one.

    It may be one answer that was reworded, or two answers, as are the regions of two countries.
    """
    labels = {cycle: value_labels(column) for cycle, column in cycles.items()}
    for first, second in combinations(cycles, 2):
        if labels[first] == labels[second]:
            continue
        known = [set(map(bare_spelling, labels[cycle].values())) for cycle in (first, second)]
        given = [set(_answers(cycles[cycle])) for cycle in (first, second)]
        for code, one in labels[first].items():
            other = labels[second].get(code)
            if other is None or one not in given[0] or other not in given[1]:
                continue
            is_known = bare_spelling(one) in known[1] or bare_spelling(other) in known[0]
            is_unlabelled = code_text(code) in (one, other)
            if not (is_known or is_unlabelled or (is_nonresponse(one) and is_nonresponse(other))):
                name = cycles[first].name
                return (
                    f"labels the code {shown(code)} {one!r} in cycle {shown(first)}, but {other!r} "
                    f"in cycle {shown(second)}. Before pooling, give each cycle "
                    f".assign({name}='code({name})') if they are one answer (or read the files "
                    f"with --no-labels), and .assign({name}='label({name})') if they are two."
                )
    return ""


def _factor(cycles: _Cycles) -> pd.Series:
    """Stack factors, keeping their levels' order even if some cycle lacks a level."""
    columns = _spelt_alike(list(cycles.values()))
    dtypes = sorted((column.cat for column in columns), key=lambda each: -len(each.categories))
    levels = list(dict.fromkeys(level for each in dtypes for level in each.categories))
    # An order holds only if every cycle gives it.
    ordered = len(levels) == len(dtypes[0].categories) and all(
        each.ordered and list(each.categories) == [x for x in levels if x in each.categories]
        for each in dtypes
    )
    categories = pd.Index(levels, tupleize_cols=False)
    if codebooks := [book for column in columns if (book := codebook_in(column.dtype))]:
        pairs = {pair for book in codebooks for pair in book.codes.items()}
        codes = dict(pairs)
        kinds = {isinstance(code, str) for code in codes.values()}
        is_one_coding = len(codes) == len(pairs) == len(set(codes.values())) and len(kinds) == 1
        if is_one_coding and set(levels) <= set(codes):
            levels.sort(key=codes.__getitem__)
        else:
            codes = {}
        strays = {code: level for book in codebooks for code, level in book.strays.items()}
        conflict = max(book.conflict for book in codebooks)
        in_order = dict(sorted(codes.items(), key=lambda pair: pair[1]))
        categories = Codebook(in_order, strays, conflict).categories(levels)
    places = [
        np.append(categories.get_indexer(column.cat.categories), -1)[column.cat.codes]
        for column in columns
    ]
    factor = pd.Categorical.from_codes(np.concatenate(places), categories, ordered)
    return pd.Series(factor, np.concatenate([column.index for column in columns]))


def _spelt_alike(columns: list[pd.Series]) -> list[pd.Series]:
    """Give one label to an answer that cycles spell differently, or that only some label."""
    spellings: dict[str, str] = {}
    named: dict[Any, str] = {}
    for column in columns:
        for code, label in value_labels(column).items():
            if label != code_text(code):
                first = spellings.setdefault(bare_spelling(label), label)
                named.setdefault(code, first)
                if is_nonresponse(first) and is_nonresponse(named[code]):
                    spellings[bare_spelling(label)] = named[code]

    def respelt(column: pd.Series) -> pd.Series:
        labels = value_labels(column)
        new = {
            old: named.get(code, old) if old == code_text(code) else spellings[bare_spelling(old)]
            for code, old in labels.items()
        }
        codebook = codebook_in(column.dtype)
        if codebook is None or list(new) == list(new.values()) or len(set(new.values())) < len(new):
            return column
        codes = {new[old]: code for code, old in labels.items()}
        strays = {code: new.get(old, old) for code, old in codebook.strays.items()}
        levels = [new[old] for old in column.cat.categories]
        return with_codebook(column, replace(codebook, codes=codes, strays=strays), levels)

    return [respelt(column) for column in columns]


def _as_indicator(factor: pd.Series) -> pd.Series:
    """Give back their numbers to columns of 0 and 1 whose labels differed only in spelling."""
    if not (labels := value_labels(factor)):
        return factor
    by_level = {level: code for code, level in labels.items()}
    numbers = np.array(factor.map(by_level), dtype=np.float64)
    return pd.Series(Indicator(numbers, labels), factor.index)

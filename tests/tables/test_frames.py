"""A DataFrame keeps all its labels and numbers when it is laid out."""

import pandas as pd
import polars as pl

from svybayes.tables.frames import as_table


def laid_out(frame):
    table = as_table(frame, "")
    return [list(table.header), *map(list, table.rows)]


def test_a_row_on_a_smaller_scale_is_not_rounded_to_zero():
    numbers = {"estimate": [35e3, 27e3, 0.331], "lower": [33e3, 26e3, 0.312]}
    rows = laid_out(pd.DataFrame(numbers | {"upper": [37e3, 28e3, 0.349]}))
    assert (rows[1], rows[3]) == (["35,000", "33,000", "37,000"], ["0.331", "0.312", "0.349"])


def test_a_named_index_stays_even_if_it_is_a_range():
    frame = pd.DataFrame({"x": [3, 4]}, pd.RangeIndex(2001, 2003, name="year"))
    assert laid_out(frame) == [["year", "x"], ["2001", "3"], ["2002", "4"]]


def test_a_users_own_columns_are_not_taken_for_the_librarys():
    columns = {"team": ["a"], "draws": [3], "note": [12], "population": [0.35], "id": [10**17 + 1]}
    expected = [list(columns), ["a", "3", "12", "0.350", "100000000000000001"]]
    assert laid_out(pd.DataFrame(columns)) == laid_out(pl.DataFrame(columns)) == expected


def test_headings_on_two_levels():
    frame = pd.DataFrame({"g": ["a", "a"], "x": [1, 3]}).groupby("g").agg({"x": ["min", "max"]})
    assert laid_out(frame) == [["g", "x min", "x max"], ["a", "1", "3"]]

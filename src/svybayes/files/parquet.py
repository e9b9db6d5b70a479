"""Parquet files, through pyarrow."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from svybayes.files.columns import Column, check_distinct
from svybayes.files.options import Options
from svybayes.frames.arrow import from_arrow
from svybayes.frames.labelled import read_codebook, with_codebook


def read(path: Path, options: Options) -> list[Column]:
    """Read the columns with any labels that pandas saved, and its index if that has a name."""
    with pq.ParquetFile(path) as file:
        schema = file.schema_arrow
        pandas = schema.pandas_metadata or {}
        indexes = _evenly_spaced_indexes(pandas, file.metadata.num_rows)
        indexes = {name: ids for name, ids in indexes.items() if name not in schema.names}
        names = [name for name in schema.names if not name.startswith("__index_level_")]
        check_distinct(names)
        chosen = options.choose_columns([*names, *indexes])
        table = file.read([name for name in chosen if name not in indexes])
    attrs = json.loads((schema.metadata or {}).get(b"PANDAS_ATTRS", "{}"))
    labels, codebooks = (_mapping(attrs.get(key)) for key in ("labels", "codebooks"))
    factors = {
        each["field_name"]: bool(_mapping(each.get("metadata")).get("ordered"))
        for each in pandas.get("columns", ())
        if each["pandas_type"] == "categorical"
    }

    def values(name: str) -> pd.Series:
        if name in indexes:
            return indexes[name]
        column = from_arrow(table[name], schema.field(name).metadata)
        if name in factors and not isinstance(column.dtype, pd.CategoricalDtype):
            # Parquet keeps only categories that are text, so others are found from the rows.
            column = column.astype(pd.CategoricalDtype(ordered=factors[name]))
        return _with_saved_codes(column, str(codebooks.get(name, "")))

    return [Column(name, values(name), description=str(labels.get(name, ""))) for name in chosen]


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _evenly_spaced_indexes(pandas: dict[str, Any], rows: int) -> dict[str, pd.Series]:
    """Write out a named index such as 5, 6, 7, of which pandas saves only the ends and the step."""
    return {
        str(index["name"]): pd.Series(np.arange(index["start"], index["stop"], index["step"]))
        for index in pandas.get("index_columns", ())
        if isinstance(index, dict) and index["name"] is not None
        # Another program may have dropped rows, and kept this record.
        if len(range(index["start"], index["stop"], index["step"])) == rows
    }


def _with_saved_codes(values: pd.Series, saved: str) -> pd.Series:
    """Give a factor back its codes, unless it was recoded after they were recorded."""
    codebook = read_codebook(saved)
    if codebook is None or not isinstance(values.dtype, pd.CategoricalDtype):
        return values
    levels = values.cat.categories
    if codebook.codes and not set(levels) <= set(codebook.codes):
        return values
    return with_codebook(values, codebook, levels)

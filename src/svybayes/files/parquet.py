"""Parquet files, through pyarrow."""

import json
from pathlib import Path

import pyarrow.parquet as pq

from svybayes.files.columns import Column, check_distinct
from svybayes.files.options import Options
from svybayes.frames.conversion import from_arrow


def read(path: Path, options: Options) -> list[Column]:
    """Read the columns with any labels that pandas saved, but not its row numbers."""
    with pq.ParquetFile(path) as file:
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        check_distinct(names)
        table = file.read(options.choose_columns(names))
        attrs = json.loads((file.schema_arrow.metadata or {}).get(b"PANDAS_ATTRS", "{}"))
    labels = attrs["labels"] if isinstance(attrs.get("labels"), dict) else {}
    return [
        Column(name, from_arrow(array), description=str(labels.get(name, "")))
        for name, array in zip(table.column_names, table.columns, strict=True)
    ]

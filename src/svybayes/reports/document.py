"""``save_tables``: several tables and figures in one file."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from svybayes.errors import InputError
from svybayes.files.atomic import refuse_existing
from svybayes.tables import Table, saving
from svybayes.tables.frames import as_table
from svybayes.tables.saving import Picture

_DOTS_PER_INCH = 300  # what journals ask for


def save_tables(
    tables: Sequence[Any] | Mapping[str, Any], path: str | Path, *, overwrite: bool = False
) -> None:
    """Write tables and figures to one Word file, workbook or HTML page.

    Parameters
    ----------
    tables
        A list, or a mapping from titles. Each is a `Table`; estimates such as `mean` gives; any
        DataFrame of results; or a figure by `plots`, plotnine or Matplotlib.
    path
        A name ending in ``.docx``, ``.xlsx`` or ``.html``; or ``.tex``, which takes no figure.
    overwrite
        Whether to replace a file of that name. If the save fails, that file stays as it was.

    Examples
    --------
    >>> sb.save_tables({"Table 1. The sample": table1, "Figure 1. Risk": figure}, "paper.docx")
    """
    refuse_existing(saving.check_path(path), overwrite=overwrite)  # before any figure is drawn
    if isinstance(tables, Mapping):
        titled = [(str(title), each) for title, each in tables.items()]
    else:
        titled = [("", each) for each in (tables if isinstance(tables, list | tuple) else [tables])]
    if not titled:
        raise InputError("Give save_tables at least one table or figure.")
    saving.save([_exhibit(title, each) for title, each in titled], path, overwrite)


def _exhibit(title: str, item: Any) -> Table | Picture:
    is_plot = not isinstance(item, pd.DataFrame) and hasattr(item, "draw")
    if not is_plot:
        table = as_table(item, "save_tables takes tables, estimates, DataFrames and figures")
        return replace(table, title=title or table.title)
    from PIL import Image  # which Matplotlib brings

    png = io.BytesIO()
    if hasattr(item, "savefig"):
        item.savefig(png, format="png", dpi=_DOTS_PER_INCH)
    else:
        item.save(png, format="png", dpi=_DOTS_PER_INCH, verbose=False, limitsize=False)
    width, height = Image.open(png).size
    return Picture(title, png.getvalue(), width / _DOTS_PER_INCH, height / _DOTS_PER_INCH)

"""A table as text, CSV or JSON."""

import json
import math
import re

import numpy as np
import pandas as pd

from svybayes.answers.summaries import for_reading
from svybayes.errors.messages import printable

_IN_ITS_UNITS = [
    *("ratio", "mean", "estimate", "sd", "lower", "upper", "design_se", "unadjusted_sd", "moe"),
    *("elpd", "optimism", "difference"),
]
_FORMATS = {"deff": "{:.2f}", "ess_bulk": "{:.0f}", "r_hat": "{:.3f}", "p_value": "{:.3g}"}
_FORMATS |= {"cv": "{:.3f}", "population": "{:.0f}", "probability": "{:.4f}", "shift": "{:z.2f}"}
_STARTS_A_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def rounded(table: pd.DataFrame) -> pd.DataFrame:
    """Write every cell as text, with each estimate to the precision that its interval warrants."""
    if "note" in table and (table["note"] == "").all():
        table = table.drop(columns="note")
    table = for_reading(table)
    text = table.map(_plainly)
    # A user's own column of labels may be called "shift" or "ratio" too.
    floats = table.infer_objects().select_dtypes(float)
    for name, form in _FORMATS.items():
        if name in floats:
            text[name] = floats[name].map(form.format)
    if "design_se" in floats or "shift" in floats:
        centre = floats[next(name for name in ("mean", "estimate", "elpd") if name in floats)]
        if "estimate" in floats and "sd" not in floats:
            centre = floats["estimate"]
        error = (
            floats["design_se"]
            if "design_se" in floats
            else (floats["upper"] - floats["lower"]) / 4
        )
        scale = error.where(error > 0, error.max() if "elpd" in floats else centre.abs() / 10)
        if scale.max() < 30 * scale.min():  # near enough for the rows to line up
            scale = pd.Series(scale.median(), scale.index)
        for name in floats.columns.intersection(_IN_ITS_UNITS):
            text[name] = list(map(_to_three_figures_of, floats[name], scale))
    return text.mask(table.isna().to_numpy(), "-")


def as_text(table: pd.DataFrame) -> str:
    """Lay a table out for a terminal."""
    columns = []
    for name, cells in rounded(table).items():
        texts = [printable(text) for text in (str(name), *cells)]
        width = max(map(len, texts))
        pad = str.rjust if pd.api.types.is_numeric_dtype(table[name]) else str.ljust
        columns.append([pad(text, width) for text in texts])
    return "".join("  ".join(row).rstrip() + "\n" for row in zip(*columns, strict=True))


def as_csv(table: pd.DataFrame) -> str:
    """Write a table as CSV, at full precision.

    A label that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    labels = table.select_dtypes(exclude="number").astype(object).map(_inert)
    safe = table.assign(**{str(name): cells for name, cells in labels.items()})
    return safe.rename(columns=_inert).to_csv(index=False, lineterminator="\n")


def as_json(table: pd.DataFrame) -> str:
    """Write a table as a JSON list of rows, with null for what is missing or infinite."""
    finite = table.replace([np.inf, -np.inf], np.nan)
    rows = finite.astype(object).where(finite.notna(), None).to_dict("records")
    return json.dumps(rows, indent=1, default=str, allow_nan=False) + "\n"


def _plainly(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    return f"{cell:.15g}" if cell.is_integer() else f"{cell:.6g}"  # a whole number may be an id


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _STARTS_A_FORMULA.match(cell) else cell


def _to_three_figures_of(value: float, scale: float) -> str:
    if not 0 < scale < math.inf:
        return f"{value:.4g}"
    decimals = 2 - math.floor(math.log10(scale))
    if decimals > 9 or abs(value) > 1e12:
        return f"{value:.4g}"
    return f"{value:z.{max(decimals, 0)}f}"

"""Stata, SPSS and SAS files, through pyreadstat."""

import codecs
import mmap
import re
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyreadstat

from svybayes.errors import InputError
from svybayes.files.columns import Column, check_distinct
from svybayes.files.dates import DAY, SECOND, Clock
from svybayes.files.options import Options

# SPSS's missing codes are kept at first, so that their labels can be dropped along with them.
READERS: dict[str, Callable[..., Any]] = {
    ".dta": pyreadstat.read_dta,
    ".sav": partial(pyreadstat.read_sav, user_missing=True),
    ".zsav": partial(pyreadstat.read_sav, user_missing=True),
    ".xpt": pyreadstat.read_xport,
    ".sas7bdat": pyreadstat.read_sas7bdat,
}
XPT_RECORD = 80  # bytes

# The display formats that make a number a date, and how each package counts them.
_STATA = [(r"%-?t?d.*", Clock("1960-01-01", DAY)), (r"%-?t[cC].*", Clock("1960-01-01", 1))]
_SPSS = [(r"([AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR)[\d.]*", Clock("1582-10-14", SECOND))]
_SAS = [
    (r"(DATETIME|DATEAMPM|MDYAMPM|NLDATM|([BE]|IS)8601D[NTZ])[\d.]*", Clock("1960-01-01", SECOND)),
    (
        r"((NL|WEEK|WORD)?DAT[EX]|(DDMMYY|MMDDYY|YYMMDD)[BCDNPS]?|MONYY|([BE]|IS)8601DA)[\d.]*",
        Clock("1960-01-01", DAY),
    ),
]
CLOCKS = {".dta": _STATA, ".sav": _SPSS, ".zsav": _SPSS, ".xpt": _SAS, ".sas7bdat": _SAS}


def read(path: Path, options: Options, suffix: str) -> list[Column]:
    """Read the columns with their labels and missing codes, in the format of this `suffix`."""
    if suffix == ".xpt":
        _refuse_cport(path)
    # A transport file records no encoding, and SAS writes it in Windows's Western one. The reader
    # does not know Python's aliases, such as latin-1.
    encoding = options.encoding or ("cp1252" if suffix == ".xpt" else None)
    reader = partial(READERS[suffix], path, encoding=encoding and codecs.lookup(encoding).name)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "column .* is duplicated")
        try:
            _, whole = reader(metadataonly=True)
            names = whole.column_names
            check_distinct([re.sub(r"_duplicated\d+$", "", name) for name in names])
            # The reader's own conversion of dates stops at the first odd one.
            frame, meta = reader(
                usecols=options.choose_columns(names) if options.columns else None,
                disable_datetime_conversion=True,
            )
        except pyreadstat.ReadstatError as error:
            if "encoding" in str(error):
                raise UnicodeError from error
            raise
    if suffix == ".xpt":
        _check_transport(path, sum(whole.variable_storage_width.values()))

    def column(name: str, values: pd.Series) -> Column:
        form = meta.original_variable_types.get(name) or ""
        clocks = (clock for pattern, clock in CLOCKS[suffix] if re.fullmatch(pattern, form))
        is_single = meta.readstat_variable_types[name] == "float"
        return Column(
            name,
            values.astype(np.float32) if is_single else values,
            meta.variable_value_labels.get(name, {}),
            [(span["lo"], span["hi"]) for span in meta.missing_ranges.get(name, ())],
            meta.column_names_to_labels.get(name) or "",
            next(clocks, None),
        )

    return [column(name, values) for name, values in frame.items()]


def _refuse_cport(path: Path) -> None:
    with path.open("rb") as file:
        if file.read(14) == b"**COMPRESSED**":
            raise InputError(
                "it was written by SAS's PROC CPORT, which only SAS can read. Import it with "
                "PROC CIMPORT, and read the .sas7bdat file that this gives."
            )


def _check_transport(path: Path, row_bytes: int) -> None:
    """Check that one table ends where the file does: the reader has no row count to go by."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = data.find(b"HEADER RECORD*******OBS") + XPT_RECORD
        if data.find(b"HEADER RECORD*******MEMB", start) >= 0:
            raise InputError("it holds several tables. Export the one you need to its own file.")
        padding = data[len(data) - (len(data) - start) % row_bytes :]
        if len(data) % XPT_RECORD or padding.strip(b" \0"):
            raise EOFError("its last row is incomplete")

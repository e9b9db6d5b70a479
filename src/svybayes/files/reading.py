"""Read a table from any of the formats that surveys are published in."""

import gzip
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from svybayes.errors import InputError
from svybayes.files.columns import Column, assemble
from svybayes.files.layout import EXAMPLE, Layout, read_layout
from svybayes.files.options import Options, spell

# Each extension's format, and the module that reads it. A module is imported when it is needed,
# since the libraries behind them are slow to load.
FORMATS = {
    ".csv": ("CSV", "delimited"),
    ".tsv": ("TSV", "delimited"),
    ".tab": ("TSV", "delimited"),
    ".txt": ("delimited text", "delimited"),
    ".parquet": ("Parquet", "parquet"),
    ".xlsx": ("Excel", "excel"),
    ".xlsm": ("Excel", "excel"),
    ".dta": ("Stata", "readstat"),
    ".sav": ("SPSS", "readstat"),
    ".zsav": ("SPSS", "readstat"),
    ".xpt": ("SAS transport", "readstat"),
    ".ssp": ("SAS transport", "readstat"),
    ".sas7bdat": ("SAS", "readstat"),
    ".rda": ("R data", "r"),
    ".rdata": ("R data", "r"),
    ".rds": ("R data", "r"),
}
FIXED_WIDTH = (".dat", ".asc", ".txt")  # the extensions to which a layout applies

type Reader = Callable[[Path, Options], list[Column]]


def read_table(
    path: str | os.PathLike[str],
    table: str | None = None,
    *,
    columns: str | Iterable[str] = (),
    layout: Layout | None = None,
    positions: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    missing: str | float | Iterable[str | float] = (),
    valid: str | float | Iterable[str | float] = (),
    labels: bool = True,
) -> pd.DataFrame:
    """Read a CSV, fixed-width, IPUMS, Parquet, Excel, Stata, SPSS, SAS or R file, gzipped or not.

    Parameters
    ----------
    path
        The file. Its extension gives the format.
    table
        The data frame in an R file or the sheet in a workbook, if there are several.
    columns
        The only columns to read: names, or patterns such as ``"W_FSTURWT*"``.
    layout
        For a fixed-width file, each column's position or its first and last, counted from 1:
        ``{"SEQN": (1, 6), "MORTSTAT": 16}``. A third number gives implied decimal places.
    positions : {"bytes", "characters"}, optional
        What a layout's positions count, if a file has accents and its lines do not settle it.
    decimal
        The decimal mark, ``"."`` or ``","``, if the file's own numbers do not settle it.
    encoding
        The encoding of text, if it is neither the format's usual one nor recorded in the file.
    missing
        Further numbers, words or value labels that mean "missing": ``"Refused"`` in every
        column, ``"age=99"`` in one, or ``"DPQ*=7,9"`` in those that match a pattern.
    valid
        Labelled codes that are true values, written in the same way: ``"age=90"``.
    labels
        Whether value labels make factors. If false, labelled columns keep their codes.

    Returns
    -------
    pandas.DataFrame
        Numbers as ``int64`` or ``float64``, text as ``str``, dates as ``datetime64``, and factors
        as categoricals with their levels in the declared order. Missing values are NaN. A
        labelled column keeps both its codes and its labels. The variable labels are in
        ``attrs["labels"]``.

    Raises
    ------
    InputError
        If the file cannot be read, or could be read in more than one way.
    """
    options = Options(
        table=table,
        columns=_texts(columns),
        layout=read_layout(layout),
        positions=positions,
        decimal=decimal,
        encoding=encoding,
        missing=_texts(missing),
        valid=_texts(valid),
        labels=labels,
    )
    check_layout([path], options)
    frame = read_file(path, options)
    options.check_names(frame.columns)
    return frame


def _texts(given: str | float | Iterable[str | float]) -> tuple[str, ...]:
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    return (str(given),) if is_one else tuple(map(str, given))  # type: ignore[arg-type]


def check_layout(paths: Iterable[str | os.PathLike[str]], options: Options) -> None:
    """Refuse a layout that applies to none of these files."""
    if options.layout and not any(_suffix(Path(path)) in FIXED_WIDTH for path in paths):
        raise InputError(
            f"A layout is for a fixed-width file, whose name ends in {', '.join(FIXED_WIDTH)}. "
            "Leave it out, or if the file is one, give it such an ending."
        )


def read_file(path: str | os.PathLike[str], options: Options) -> pd.DataFrame:
    """Read a file, allowing the options to name columns that only other files have."""
    file = Path(path).expanduser()
    try:
        return _read(file, options)
    except InputError as error:
        raise InputError(f"Cannot read {file}: {error}") from error.__cause__


def _read(file: Path, options: Options) -> pd.DataFrame:
    if not os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises where access is denied)
        raise InputError("there is no such file. Check its name and folder.")
    if file.stat().st_size == 0:
        raise InputError("it is empty. Save or download it again.")
    kind, reader = _choose_reader(file, options)
    try:
        with _unpacked(file) as plain:
            columns = reader(plain, options)
    except (InputError, MemoryError):
        raise
    except PermissionError as error:
        raise InputError("permission is denied. Close it in other programs or copy it.") from error
    except UnicodeError as error:
        raise InputError(
            f"its text is not in {options.encoding or 'the usual encoding'}. Check that it is a "
            f"{kind} file, then name its encoding: {spell('encoding', 'cp1252')} for most Western "
            'European files, "utf-16" for Excel\'s Unicode text, or "utf-8".'
        ) from error
    except Exception as error:  # on a damaged file, the libraries raise errors of every class
        raise InputError(
            f"the reader stopped ({str(error)[:200] or type(error).__name__}). Check that it is "
            f"the {kind} file that its extension says, and was not cut short. If another program "
            "opens it, save it from there as CSV."
        ) from error
    return assemble(columns, options)


def _suffix(file: Path) -> str:
    return Path(file.name.lower().rstrip().removesuffix(".gz").rstrip()).suffix


def _choose_reader(file: Path, options: Options) -> tuple[str, Reader]:
    """Return the name of the file's format, and the function that reads it."""
    suffix = _suffix(file)
    extra: dict[str, object] = {}
    if options.layout and suffix in FIXED_WIDTH:
        kind, module = "fixed-width", "fixed"
    elif suffix in (".dat", ".csv") and (codebook := _codebook(file)):
        kind, module, extra = "IPUMS", "ipums", {"codebook": codebook}
    elif suffix in FORMATS:
        kind, module = FORMATS[suffix]
    elif suffix in FIXED_WIDTH:
        raise InputError(
            f"a fixed-width file needs its layout: {EXAMPLE}. For an IPUMS extract, save its DDI "
            f"codebook beside it as {_codebook_name(file)}. If it has a row of names and "
            "separators, end its name in .txt."
        )
    else:
        raise InputError(
            f"its extension is not one of {', '.join(FORMATS | dict.fromkeys(FIXED_WIDTH))}. "
            "If it is in one of those formats under another name, renaming it is enough. "
            "Otherwise unpack it, or save it in one of them."
        )
    if module == "readstat":
        extra = {"suffix": ".xpt" if suffix == ".ssp" else suffix}
    if options.table is not None and module not in ("excel", "r"):
        raise InputError(f"it holds one table, so leave out {spell('table', options.table)}.")
    return kind, partial(import_module(f"svybayes.files.{module}").read, **extra)


def _codebook_name(file: Path) -> str:
    return Path(file.stem if file.suffix.lower() == ".gz" else file.name).stem + ".xml"


def _codebook(file: Path) -> Path | None:
    """Find an IPUMS extract's DDI codebook, which has the same name but ends in .xml."""
    codebook = file.with_name(_codebook_name(file))
    with suppress(OSError), codebook.open("rb") as xml:
        if b"<codeBook" in xml.read(4096):
            return codebook
    return None


@contextmanager
def _unpacked(file: Path) -> Iterator[Path]:
    """Yield the file, or a temporary unzipped copy, since most readers need to seek."""
    if file.suffix.lower().rstrip() != ".gz":
        yield file
        return
    with TemporaryDirectory() as folder:
        copy = Path(folder) / file.stem
        with gzip.open(file) as source, copy.open("wb") as target:
            shutil.copyfileobj(source, target)
        yield copy

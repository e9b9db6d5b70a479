"""R's .rda, .RData and .rds files, through rdata.

Only the columns that are wanted are converted, so whatever else a workspace holds does no harm.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
import rdata
from rdata.parser import DEFAULT_ALTREP_MAP, CharFlags, RObject, RObjectInfo, RObjectType

from svybayes.errors import InputError
from svybayes.files.columns import Column, check_distinct
from svybayes.files.dates import DAY, SECOND, Clock
from svybayes.files.options import Options
from svybayes.files.r_parser import parse

_VECTORS = (RObjectType.LGL, RObjectType.INT, RObjectType.REAL, RObjectType.STR)
_UNICODE = CharFlags.ASCII.value | CharFlags.UTF8.value


@dataclass(frozen=True)
class _Object:
    """A parsed R object, whose parts are converted when they are asked for."""

    parsed: RObject
    encoding: str

    def values(self) -> Any:
        """Convert a vector, without its names, dimensions or class."""
        if self.parsed.info.type is RObjectType.STR and (items := self.parsed.value):
            distinct = {id(item): item for item in items}  # equal strings are one object
            texts = {key: self._text(item) for key, item in distinct.items()}
            return np.array([texts[id(item)] for item in items])
        bare = replace(self.parsed, attributes=None, info=replace(self.parsed.info, object=False))
        return rdata.conversion.convert(bare, default_encoding=self.encoding)

    def _text(self, item: RObject) -> str | bytes | None:
        if item.info.gp & _UNICODE and item.value is not None:  # nearly always, and much quicker
            return item.value.decode()
        return rdata.conversion.convert_char(item, default_encoding=self.encoding)

    def pairs(self) -> Iterator[tuple[str, "_Object"]]:
        """Yield the names and items of a pairlist, such as a workspace."""
        cell = self.parsed
        while cell.info.type is RObjectType.LIST and cell.tag is not None:
            item, rest = cell.value
            name = rdata.conversion.convert(cell.tag, default_encoding=self.encoding)
            yield str(name), replace(self, parsed=item)
            cell = rest

    def attribute(self, name: str) -> "_Object | None":
        """Return an attribute, if the object has it."""
        if self.parsed.attributes is None:
            return None
        return dict(replace(self, parsed=self.parsed.attributes).pairs()).get(name)

    def get(self, name: str) -> list[Any]:
        """Return the values of an attribute that is a vector, or none."""
        found = self.attribute(name)
        is_vector = found is not None and found.parsed.info.type in _VECTORS
        return np.asarray(found.values()).tolist() if found and is_vector else []

    def items(self) -> list["_Object"]:
        """Return the items of a list, such as a data frame's columns."""
        is_list = self.parsed.info.type is RObjectType.VEC
        return [replace(self, parsed=item) for item in self.parsed.value] if is_list else []

    def is_frame(self) -> bool:
        """Say whether this is a data frame, a tibble or a data table."""
        return self.parsed.info.type is RObjectType.VEC and "data.frame" in self.get("class")


def read(path: Path, options: Options) -> list[Column]:
    """Read a data frame, leaving out any column that is itself a list or a matrix."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", "Exception while decoding")
        try:
            frame = _choose_frame(_objects(path, options), options)
            names = [str(name) for name in frame.get("names")]
            check_distinct(names)
            wanted = set(options.choose_columns(names))
            # The package foreign keeps the variable labels on the frame, and haven on each column.
            labels = frame.get("variable.labels") or frame.get("var.labels")
            described = dict(zip(names, labels, strict=True)) if len(labels) == len(names) else {}
            return [
                _column(name, vector, described.get(name))
                for name, vector in zip(names, frame.items(), strict=True)
                if name in wanted
                and vector.parsed.info.type in _VECTORS
                and np.prod(vector.get("dim")[1:]) == 1
            ]
        except UserWarning as error:
            raise UnicodeError from error


def _objects(path: Path, options: Options) -> dict[str, _Object]:
    """Parse the file into its objects, by name."""
    expanders = {**DEFAULT_ALTREP_MAP, b"deferred_string": _deferred_text}
    try:
        parsed = parse(path, expanders)
    except (ValueError, NotImplementedError, KeyError, RecursionError) as error:
        if "RObjectType" not in str(error) and not isinstance(error, KeyError | RecursionError):
            raise
        raise InputError(
            "it holds R objects that only R can read, such as a function or a fitted model. "
            'In R, load it and save the data frame alone: saveRDS(people, "people.rds").'
        ) from error
    content = _Object(parsed.object, options.encoding or parsed.extra.encoding or "utf-8")
    return dict(content.pairs()) or {path.stem: content}


def _choose_frame(objects: dict[str, _Object], options: Options) -> _Object:
    """Pick a data frame, or else one in a list, as imputations are kept: ``pisa[[1]]``."""
    frames = {name: item for name, item in objects.items() if item.is_frame()}
    if not frames or options.table not in (None, *frames):
        for name, holder in objects.items():
            for i, item in enumerate(holder.items(), 1):
                if item.is_frame():
                    frames[f"{name}[[{i}]]"] = item
    return frames[options.choose_table(frames)]


def _column(name: str, vector: _Object, description: str | None) -> Column:
    """Convert a column by its class, with the labels and missing codes that haven gives it."""
    description = next(iter(vector.get("label")), description)
    column = Column(name, _series(vector.values()), description=str(description or ""))
    classes = vector.get("class")
    if "factor" in classes:
        return replace(column, values=_factor(column.values, vector))
    if "integer64" in classes:  # bit64 stores its integers in the bits of doubles
        integers = np.array(vector.values(), dtype=np.float64).view(np.int64)
        exact = pd.arrays.IntegerArray(integers, integers == np.iinfo(np.int64).min)
        return replace(column, values=pd.Series(exact))
    if "Date" in classes:
        return replace(column, clock=Clock("1970-01-01", DAY))
    if "POSIXct" in classes:
        times = Clock("1970-01-01", SECOND).dates(column.values)
        if (zone := next(iter(vector.get("tzone")), "")) and zone in available_timezones():
            times = times.dt.tz_localize("UTC").dt.tz_convert(zone).dt.tz_localize(None)
        return replace(column, values=times)

    missing = [(code, code) for code in vector.get("na_values")]
    if span := vector.get("na_range"):
        missing.append((span[0], span[1]))
    codes = vector.attribute("labels")
    labels = dict(zip(vector.get("labels"), codes.get("names"), strict=False)) if codes else {}
    return replace(column, labels=labels, missing=missing)


def _series(vector: Any) -> pd.Series:
    array = np.asanyarray(vector)
    if np.ma.is_masked(array):
        array = np.ma.filled(array.astype(np.float64), np.nan)
    elif array.dtype.kind == "f":
        array = np.where(np.isnan(array), np.nan, array)  # R's NA is a NaN that makes NumPy warn
    return pd.Series(np.asarray(array))


def _factor(codes: pd.Series, vector: _Object) -> pd.Series:
    # A level may itself be NA, or appear twice. R's codes start at one.
    positions, distinct = pd.factorize(pd.Series(vector.get("levels"), dtype="str"))
    positions = np.append(-1, positions)[codes.fillna(0).to_numpy(np.intp)]
    ordered = "ordered" in vector.get("class")
    return pd.Series(pd.Categorical.from_codes(positions, distinct, ordered=ordered))


def _deferred_text(state: RObject) -> tuple[RObjectInfo, list[RObject]]:
    """Write out ``as.character(numbers)``, which R puts off and saves as the numbers.

    rdata's own version writes NA as "nan", and the integer 100000 as "1e+05".
    """
    numbers, penalty = state.value[0].value, int(state.value[1].value[0])
    is_integer = state.value[0].info.type is RObjectType.INT

    def info(kind: RObjectType, flags: int) -> RObjectInfo:
        return RObjectInfo(kind, object=False, attributes=False, tag=False, gp=flags, reference=0)

    def text(number: float | None) -> RObject:
        written = None
        if number is not None:
            written = (str(int(number)) if is_integer else _as_r_writes(number, penalty)).encode()
        return RObject(info(RObjectType.CHAR, CharFlags.ASCII), written, attributes=None)

    positions, distinct = pd.factorize(_series(numbers))
    texts = [*map(text, distinct), text(None)]
    return info(RObjectType.STR, 0), [texts[position] for position in positions]


def _as_r_writes(number: float, penalty: int) -> str:
    """Write 15 significant digits, in fixed notation unless that is longer by over `penalty`."""
    if np.isinf(number):
        return "Inf" if number > 0 else "-Inf"
    rounded = float(f"{number:.15g}")
    scientific = np.format_float_scientific(rounded, trim="-", exp_digits=2)
    positional = np.format_float_positional(number if number % 1 == 0 else rounded, trim="-")
    return positional if len(positional) <= len(scientific) + penalty else scientific

"""What a user can say about a file that the file does not say itself."""

import codecs
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

from svybayes.errors import InputError
from svybayes.errors.messages import suggestion
from svybayes.files.layout import Field

_NUMBERS = re.compile(r"-?[\d.]+( *[,; ] *-?[\d.]+)+")


def spell(option: str, value: str) -> str:
    """Write an option as the command and as Python take it."""
    return f'--{option} "{value}" (in Python, {option}="{value}")'


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of `read_table`, checked."""

    table: str | None = None
    columns: tuple[str, ...] = ()
    layout: tuple[Field, ...] = ()
    positions: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    missing: tuple[str, ...] = ()
    valid: tuple[str, ...] = ()
    labels: bool = True

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(
                f"{self.decimal!r} is not a decimal mark. "
                f"Give {spell('decimal', '.')} or {spell('decimal', ',')}."
            )
        if self.positions not in (None, "bytes", "characters"):
            raise InputError(
                f"Positions cannot count {self.positions!r}. "
                f"Give {spell('positions', 'bytes')} or {spell('positions', 'characters')}."
            )
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise InputError(
                f"{self.encoding!r} is not an encoding. "
                f"Give one such as {spell('encoding', 'cp1252')}."
            ) from None

    def choose_table(self, names: Collection[str]) -> str:
        """Return the table that was named, or the only one."""
        if not names:
            raise InputError("it holds no table of data.")
        first = next(iter(names))
        if self.table is None and len(names) == 1:
            return first
        if self.table is not None and self.table in names:
            return self.table
        problem = "several tables" if self.table is None else f"no table {self.table!r}"
        raise InputError(
            f"it holds {problem}. Choose from {', '.join(map(repr, names))}, "
            f"as with {spell('table', first)}."
        )

    def wants(self, column: str) -> bool:
        """Say whether this column is to be read."""
        return not self.columns or any(_matches(column, each) for each in self.columns)

    def choose_columns(self, names: Collection[str]) -> list[str]:
        """Return those of a file's columns that are to be read."""
        chosen = [name for name in names if self.wants(name)]
        if names and not chosen:
            hint = suggestion(self.columns[0], names, "columns")
            raise InputError(f"it has none of the columns asked for. {hint}")
        return chosen

    def missing_in(self, column: str) -> list[str]:
        """Return the values that the user has declared missing in this column."""
        return _each(_declared(self.missing, column))

    def valid_in(self, column: str) -> list[str]:
        """Return the labelled codes that the user has declared to be true values in this column."""
        return _each(_declared(self.valid, column))

    def lists_in(self, column: str) -> list[str]:
        """Return the lists of missing codes, such as "7,9", as the user wrote them."""
        return list(filter(_NUMBERS.fullmatch, _declared(self.missing, column)))

    def check_names(self, columns: Collection[str]) -> None:
        """Refuse an option that names a column which no file has."""
        for pattern in self.columns:
            if not any(_matches(name, pattern) for name in columns):
                raise InputError(
                    f"The data have no column {pattern!r}, which --columns (in Python, columns=) "
                    "asks for. Check its spelling and case."
                )
        for option, codes in (("missing", self.missing), ("valid", self.valid)):
            for code in codes:
                if "=" in code and not any(any(_declared([code], name)) for name in columns):
                    pattern = code.partition("=")[0]
                    raise InputError(
                        f"The data have no column {pattern!r}, which the {option} code {code!r} "
                        f"names. {suggestion(pattern, columns, 'columns')} "
                        f"Write it as {spell(option, 'COLUMN=VALUE')}."
                    )


def _matches(column: str, pattern: str) -> bool:
    return column == pattern or fnmatchcase(column, pattern.strip())


def _declared(entries: Iterable[str], column: str) -> Iterator[str]:
    """Yield the values of each ``VALUE`` or ``COLUMNS=VALUE`` that applies to this column."""
    for entry in entries:
        pattern, scoped, value = entry.partition("=")
        if not scoped or entry.startswith(f"{column}="):  # a name may itself hold "="
            yield entry.removeprefix(f"{column}=").strip()
        elif _matches(column, pattern):
            yield value.strip()


def _each(values: Iterable[str]) -> list[str]:
    """Split lists of numbers. A label stays whole, since it may hold a comma."""
    lists = (re.split("[,; ]+", text) if _NUMBERS.fullmatch(text) else [text] for text in values)
    return [value for each in lists for value in each]

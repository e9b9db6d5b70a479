"""A table of results, which keeps its numbers in view in a narrow terminal."""

import shutil
import textwrap

import pandas as pd

# The columns that may go unprinted, in the order in which they give way.
SECONDARY = (
    *("mcse", "effective_df", "ess_bulk", "r_hat", "unadjusted_sd", "population"),
    *("df", "deff", "sd", "design_se"),
)


class ResultFrame(pd.DataFrame):
    """A DataFrame that differs only in how a terminal prints it.

    pandas fits a wide frame to a terminal by cutting out its middle columns, which here hold the
    estimate and its interval. This one leaves out the least needed, and names them.
    """

    @property
    def _constructor(self) -> type["ResultFrame"]:
        return ResultFrame

    def __repr__(self) -> str:
        # Zero means "fit the terminal". Any other value is a notebook's, or the user's own choice.
        fits_terminal = pd.get_option("display.max_columns") == 0
        simple = self.columns.is_unique and self.columns.nlevels == 1
        if self.empty or not (fits_terminal and simple):
            return super().__repr__()
        return _fitted(pd.DataFrame(self), shutil.get_terminal_size().columns)


def _fitted(table: pd.DataFrame, width: int) -> str:
    """Print a table within a width, with its notes and what was left out below it."""
    if _width(whole := _printed(table)) < width:
        return whole
    below = []
    if "note" in table:
        below = _footnotes(table["note"])
        table = table.drop(columns="note")
    left_out: list[str] = []
    for name in _least_needed(table):
        if _width(_printed(table.drop(columns=left_out))) < width:
            break
        left_out.append(name)
    if left_out:
        names = ", ".join(name for name in table.columns if name in left_out)
        below.append(f"Not shown: {names}. Print .to_string() to see all.")
    lines = [textwrap.fill(line, width - 1, subsequent_indent="  ") for line in below]
    # What is still too wide goes on in a second block.
    return "\n".join([_printed(table.drop(columns=left_out), line_width=width - 1), *lines])


def _least_needed(table: pd.DataFrame) -> list[str]:
    """List the columns that may be left out. Those that repeat the estimate go first."""
    estimates = [name for name in ("ratio", "estimate", "mean") if name in table]
    return [*estimates[1:], *(name for name in SECONDARY if name in table)]


def _footnotes(notes: pd.Series) -> list[str]:
    """Give each note once, with the rows that have it."""
    most = 5
    rows_by_note: dict[str, list[str]] = {}
    for row, note in notes.dropna().items():
        if note:
            rows_by_note.setdefault(str(note), []).append(str(row))
    lines = []
    for note, rows in list(rows_by_note.items())[:most]:
        others = f" and {len(rows) - most:,} more" if len(rows) > most else ""
        lines.append(f"Note on row{'s' * (len(rows) > 1)} {', '.join(rows[:most])}{others}: {note}")
    if len(rows_by_note) > most:
        lines.append("The column note has further notes.")
    return lines


def _printed(table: pd.DataFrame, line_width: int | None = None) -> str:
    """Print every column, and as many rows as pandas's options allow."""
    most, fewest = pd.get_option("display.max_rows"), pd.get_option("display.min_rows")
    is_cut = most is not None and len(table) > most
    return table.to_string(
        max_rows=most, min_rows=fewest, show_dimensions=is_cut, line_width=line_width
    )


def _width(text: str) -> int:
    return max(map(len, text.splitlines()))

"""The headers of several rows with which survey platforms begin an export."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from svybayes.files.grid import tidy_name

type Row = Sequence[str]

TOP_ROWS = 10
"""It is looked for in this many rows, as a title may have been put above it or within it."""

_IMPORT_ID = re.compile(r"""\{['"]ImportId['"]""")
_RESPONDENT_ID = re.compile(r"respondent[ _]?id", re.IGNORECASE)
_WHOLE_QUESTION = ("", "Response", "Open-Ended Response")


@dataclass(frozen=True)
class Header:
    """The columns' names, the questions by name, and the number of the header's last row."""

    names: list[str]
    descriptions: dict[str, str]
    rows: int


def platform_header(rows: Sequence[Row]) -> Header | None:
    """Recognise Qualtrics's or SurveyMonkey's header among a file's first rows."""
    cells = [[cell.strip() for cell in row if cell.strip()] for row in rows[:TOP_ROWS]]
    filled = [i for i, row in enumerate(cells) if row]
    titles = [i for i in filled if len(cells[i]) == 1 and cells[i][0] not in _WHOLE_QUESTION]
    if len(titles) < len(filled):  # or else the file has one column
        filled = [i for i in filled if i not in titles]
    for start in range(len(filled) - 1):
        places = filled[start : start + 3]
        three = [*(rows[i] for i in places), []][:3]
        if header := _qualtrics(*three) or _surveymonkey(*three[:2]):
            return replace(header, rows=places[header.rows - 1] + 1)
    return None


def _qualtrics(names: Row, questions: Row, third: Row) -> Header | None:
    """Read a row of names and one of questions. A text file, but no sheet, adds one of ids."""
    has_ids = any(_IMPORT_ID.match(cell.strip()) for cell in third)
    wording = dict(zip(map(tidy_name, names), map(tidy_name, questions), strict=False))
    if not has_ids and wording.get("ResponseId") != "Response ID":
        return None
    return Header(list(names), wording, 3 if has_ids else 2)


def _surveymonkey(questions: Row, parts: Row) -> Header | None:
    """Read a row of questions, each written once over its columns, and one that names the parts."""
    pairs = [tuple(map(tidy_name, pair)) for pair in zip_longest(questions, parts, fillvalue="")]
    lacks_id = any(_RESPONDENT_ID.fullmatch(name) and not part for name, part in pairs)
    # A respondent may lack an id too, but has none of the platform's words, nor a nameless column.
    has_parts = any(part and (part in _WHOLE_QUESTION or not name) for name, part in pairs)
    # The ids are often deleted before a file is shared.
    is_open_ended = any(name and part == _WHOLE_QUESTION[-1] for name, part in pairs)
    if not (is_open_ended or (lacks_id and has_parts)):
        return None
    names, question = [], ""
    for name, part in pairs:
        question = name or question
        names.append(name if part in _WHOLE_QUESTION else f"{question} - {part}")
    return Header(names, {}, 2)

"""IPUMS extracts, fixed-width or CSV, with the DDI codebook that is downloaded beside them."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from svybayes.errors import InputError
from svybayes.files import delimited, fixed
from svybayes.files.columns import Column
from svybayes.files.layout import Field
from svybayes.files.options import Options
from svybayes.frames.codes import FAVOURITE_CODE

# A continuous variable's special codes are given only in prose: "999999999 = N.I.U.", or with a
# colon, a dash or a blank for the equals sign.
_SPECIAL_CODE = re.compile(
    r"^[ \t]*(?:Codes)?[ \t]*(-?\d(?:[\d,]*\d)?(?:\.\d+)?)"
    r"([ \t]*[=:–—][ \t]*|[ \t]*-[ \t]*(?![\d$])|\.?[ \t]+)(\S.*?)\s*$",
    re.MULTILINE,
)


@dataclass(frozen=True)
class _Variable:
    field: Field
    is_text: bool
    description: str
    labels: dict[Any, str]


def read(path: Path, options: Options, codebook: Path) -> list[Column]:
    """Read an extract with its variable labels, value labels and implied decimals."""
    try:
        root = ElementTree.parse(codebook).getroot()
    except ElementTree.ParseError as error:
        raise InputError(
            f"its codebook {codebook.name} is not whole ({error}). Download it again, saving the "
            "link itself and not the page that a browser shows."
        ) from error
    if root.find(".//{*}fileStrc[@type='hierarchical']") is not None:
        raise InputError(
            "it is a hierarchical extract, with households and people on lines of their own. "
            "Ask IPUMS for a rectangular one."
        )
    variables = {each.field.name: each for each in map(_variable, root.iterfind(".//{*}var"))}
    file_type = root.find(".//{*}fileType[@charset]")
    charset = None if file_type is None else file_type.get("charset")
    if path.suffix.lower() == ".csv":
        columns = delimited.read(path, options)  # its decimals are written out
    else:
        columns = fixed.read_fields(
            path,
            [each.field for each in variables.values()],
            replace(options, encoding=options.encoding or charset),
            text={name for name, each in variables.items() if each.is_text},
            is_padded=True,
        )
    return [
        replace(column, labels=each.labels, description=each.description)
        if (each := variables.get(column.name))
        else column
        for column in columns
    ]


def _variable(element: ElementTree.Element) -> _Variable:
    location = element.find("{*}location")
    place = {} if location is None else location.attrib
    first, last = int(place.get("StartPos", 0)), int(place.get("EndPos", 0))
    field = Field(element.attrib["name"], first, last, int(element.get("dcml", 0)))
    is_text = element.find("{*}varFormat[@type='character']") is not None

    def value(code: str) -> Any:
        if is_text:
            return code
        number = float(code.replace(",", ""))
        return number if "." in code else number / 10**field.decimals

    # A sentence may begin with a number too, as in "1990 and later", so one with no = is a code
    # only if it fills the field or is of the kind that agencies choose.
    written = [
        (code, label)
        for code, mark, label in _SPECIAL_CODE.findall(element.findtext("{*}codInstr", ""))
        if "=" in mark
        or len(digits := re.sub("[.,]", "", code)) == last - first + 1
        or FAVOURITE_CODE.fullmatch(digits.lstrip("0") or "0")
    ]
    written += [
        (category.findtext("{*}catValu", "").strip(), category.findtext("{*}labl", ""))
        for category in element.iterfind("{*}catgry")
    ]
    labels = {value(code): label for code, label in written if code}
    return _Variable(field, is_text, element.findtext("{*}labl", ""), labels)

"""rdata's parser, with a quicker way through the text in R's usual format.

rdata takes each string for a general object, which is nearly all the time that a large file needs.
"""

import bz2
import gzip
import lzma
import re
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from struct import Struct
from typing import Any, override

from rdata.parser import RData, RObject, RObjectInfo, RObjectType, parse_data
from rdata.parser._parser import parse_r_object_info
from rdata.parser._xdr import ParserXDR

_UNPACKERS: dict[bytes, Callable[[bytes], bytes]] = {
    b"\x1f\x8b": gzip.decompress,
    b"BZh": bz2.decompress,
    b"\xfd7zXZ": lzma.decompress,
}
_XDR = re.compile(rb"(RDX[23]\n)?X\n")
_HEADER = Struct(">ii")  # of a string: its flags, and its length or −1 for NA
_KIND = 0x7FF  # the flags that give an object's type, and whether it has attributes or a tag


def parse(path: Path, expanders: Mapping[bytes, Any]) -> RData:
    """Parse a file, with these functions to expand the vectors that R saves in compact forms."""
    data = path.read_bytes()
    for magic, unpack in _UNPACKERS.items():
        data = unpack(data) if data.startswith(magic) else data
    if not (header := _XDR.match(data)):
        return parse_data(data, altrep_constructor_dict=expanders, extension=path.suffix)
    rest = memoryview(data)[header.end() :]
    parser = _Parser(rest, expand_altrep=True, altrep_constructor_dict=expanders)
    parsed = parser.parse_all()
    parser.check_complete()
    return parsed


class _Parser(ParserXDR):
    @override
    def _parse_vector_value(self, *arguments: Any, **options: Any) -> list[RObject]:
        """Read a vector of strings in one loop, and leave any other to rdata."""
        start, count = self.file.tell(), self.parse_int()
        data, position = self.file.getvalue(), self.file.tell()
        items, seen, string = [], dict[bytes, RObject](), RObjectType.CHAR.value
        last = len(data) - _HEADER.size  # a list's last item may be shorter than this header
        for _ in range(count):
            flags, length = _HEADER.unpack_from(data, position) if position <= last else (0, 0)
            if flags & _KIND != string or length < -1:
                self.file.seek(start)
                return super()._parse_vector_value(*arguments, **options)
            end = position + _HEADER.size + max(length, 0)
            if (item := seen.get(record := data[position:end])) is None:
                text = None if length < 0 else record[_HEADER.size :]
                item = seen[record] = RObject(_info(flags), text, None)
            items.append(item)
            position = end
        self.file.seek(position)
        return items


@cache
def _info(flags: int) -> RObjectInfo:
    return parse_r_object_info(flags)

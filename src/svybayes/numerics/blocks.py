"""Take a tall matrix a block of rows at a time, so that no whole copy of it is made."""

_BLOCK = 2**16  # numbers in a temporary array that stays in a processor's cache


def row_blocks(rows: int, width: int, least: int = 1) -> list[slice]:
    """Cut the rows of an array that is `width` wide into blocks of at least `least`."""
    size = max(_BLOCK // max(width, 1), least)
    return [slice(start, start + size) for start in range(0, rows, size)]

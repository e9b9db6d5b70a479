"""Tables for publication, and the way that numbers are written in them."""

from svybayes.tables.cells import Cell, footnoted
from svybayes.tables.numbers import (
    bracketed,
    check_digits,
    decimals_for,
    fixed,
    p_value,
    with_interval,
)
from svybayes.tables.table import Table

__all__ = [
    "Cell",
    "Table",
    "bracketed",
    "check_digits",
    "decimals_for",
    "fixed",
    "footnoted",
    "p_value",
    "with_interval",
]

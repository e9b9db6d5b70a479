"""Checks on the arguments of ``fit`` and of a fit's methods."""

from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from pandas.api.types import is_list_like

from svybayes.errors import InputError


def check_count(value: object, name: str, least: int = 1) -> None:
    """Refuse anything but a whole number."""
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number from {least} up, not {value!r}.")


def check_flag(value: object, name: str) -> None:
    """Refuse anything but True or False, which Python would otherwise take for one of them."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")


def as_names(names: Any, what: str) -> list[str]:
    """Return text, a collection of texts or None as a list."""
    found = list(names) if is_list_like(names) else [] if names is None else [names]
    if not all(isinstance(name, str) for name in found):
        raise InputError(f"{what} must be given as text or a list of texts, not {names!r}.")
    return found


def as_path(path: object) -> Path:
    """Return a file's name as a path."""
    if not isinstance(path, str | PathLike):
        kind = type(path).__name__
        raise InputError(f"The path must be a file's name, such as 'fit.zip'; not this {kind}.")
    return Path(path).expanduser()

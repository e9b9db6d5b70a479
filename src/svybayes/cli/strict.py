"""Refuse options that would otherwise be passed over in silence."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, override

from typer.core import TyperCommand

from svybayes.errors import InputError


class StrictCommand(TyperCommand):
    """A command that takes no empty value, and no second value for an option that has one."""

    @override
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        values, _, typed = self.make_parser(ctx).parse_args(args=list(args))
        for option, count in Counter(typed).items():
            flag, value = option.opts[0], values.get(str(option.name))
            if count > 1 and not option.multiple:
                raise InputError(f"{flag} is given {count} times, and takes one value. Keep one.")
            # An unset variable in a script leaves such a value.
            if "" in (value if isinstance(value, list) else [value]):
                raise InputError(f"{flag} is empty. Give it a value, or leave it out.")
        return super().parse_args(ctx, args)


def once_each[T](pairs: Iterable[tuple[str, T]], flag: str) -> dict[str, T]:
    """Gather the ``NAME=VALUE`` pairs of a repeated option, none of which may undo another."""
    found: dict[str, T] = {}
    for name, value in pairs:
        if name in found:
            raise InputError(f"{flag} is given twice for {name}. Keep one.")
        found[name] = value
    return found

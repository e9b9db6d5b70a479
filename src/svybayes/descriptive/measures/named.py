"""Measures that are asked for by name, such as ``"gini"`` or ``"atkinson(0.5)"``."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from svybayes.descriptive.blocks import Block
from svybayes.descriptive.groups import Names
from svybayes.descriptive.statistics import Statistic
from svybayes.descriptive.variables import Variable
from svybayes.errors import InputError
from svybayes.errors.arguments import as_names
from svybayes.errors.messages import listed

_TYPED = re.compile(r"\s*(?P<name>\w+)\s*(?:\((?P<arguments>.*)\))?\s*")


@dataclass(frozen=True)
class Kind:
    """A family of measures.

    Attributes
    ----------
    title
        Its name in a table, with a field for each argument.
    interval
        The scale of its interval.
    example
        Arguments such as it takes.
    """

    title: str
    interval: str
    example: tuple[float, ...] = ()


@dataclass(frozen=True)
class Measure:
    """A kind of measure with its arguments."""

    name: str
    arguments: tuple[float, ...] = ()

    def __str__(self) -> str:
        numbers = ", ".join(f"{argument:g}" for argument in self.arguments)
        return f"{self.name}({numbers})" if self.arguments else self.name


def read_measures(typed: Names, kinds: Mapping[str, Kind]) -> list[Measure]:
    """Read one name or several, with any numbers in brackets."""
    usage = listed([str(Measure(name, kind.example)) for name, kind in kinds.items()], len(kinds))
    measures = []
    for text in as_names(typed, "The measures"):
        match = _TYPED.fullmatch(text.lower())
        if match is None or match["name"] not in kinds:
            raise InputError(f"There is no measure {text!r}. The measures are {usage}.")
        example = Measure(match["name"], kinds[match["name"]].example)
        try:
            arguments = tuple(map(float, re.findall(r"[^,\s]+", match["arguments"] or "")))
        except ValueError:
            arguments = None
        if arguments is None or len(arguments) != len(example.arguments):
            raise InputError(f"Write the measure {text!r} in the form {str(example)!r}.")
        measures.append(Measure(example.name, arguments))
    if not measures:
        raise InputError(f"Name at least one measure: {usage}.")
    return list(dict.fromkeys(measures))


def blocks_of(
    variable: Variable,
    by_group: Iterable[list[Statistic]],
    measures: Sequence[Measure],
    kinds: Mapping[str, Kind],
) -> list[Block]:
    """List a variable's estimates measure by measure, under names such as ``gini(income)``."""
    statistics, blocks = list(by_group), []
    for j, measure in enumerate(measures):
        kind, arguments = kinds[measure.name], [f"{x:g}" for x in measure.arguments]
        name = f"{measure.name}({', '.join([variable.name, *arguments])})"
        label = f"{kind.title.format(*measure.arguments)}: {variable.label}"
        blocks += [
            Block(name, label, group, copies, {j: None}, interval=kind.interval)
            for group, copies in enumerate(statistics)
        ]
    return blocks

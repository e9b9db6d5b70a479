"""The tables of spread, inequality and poverty that ``svybayes describe`` can make."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from svybayes import descriptive
from svybayes.cli.inputs import parse_numbers, split_variables
from svybayes.descriptive.measures.poverty import MEASURES as POVERTY_MEASURES
from svybayes.errors import InputError
from svybayes.survey import Design

_GOES_WITH = {
    "rank_by": "inequality",
    "line": "poverty",
    "relative": "poverty",
    "median_of": "poverty",
}


@dataclass(frozen=True, kw_only=True)
class Measures:
    """The options for those tables, as they were typed."""

    sd: list[str]
    correlation: list[str]
    inequality: list[str]
    poverty: list[str]
    measure: list[str]
    rank_by: str | None
    line: str | None
    relative: float | None
    median_of: str | None

    def __post_init__(self) -> None:
        for detail, table in _GOES_WITH.items():
            if getattr(self, detail) is not None and not getattr(self, table):
                raise InputError(f"--{detail.replace('_', '-')} goes with --{table}.")
        for table, names in self._named.items():
            if names and not getattr(self, table):
                raise InputError(f"--measure {names[0]} goes with --{table}.")
        if self.rank_by is not None and "concentration" not in self._named["inequality"]:
            raise InputError("--rank-by goes with --measure concentration.")

    @property
    def are_asked(self) -> bool:
        """Whether any table is asked for."""
        return bool(self.sd or self.correlation or self.inequality or self.poverty)

    @property
    def has_lorenz(self) -> bool:
        """Whether a Lorenz curve is asked for."""
        return "lorenz" in self._named["inequality"]

    @property
    def _named(self) -> dict[str, list[str]]:
        names = [name.lower() for name in split_variables(self.measure, pd.DataFrame())]
        of_poverty = [name for name in names if name in POVERTY_MEASURES]
        others = [name for name in names if name not in of_poverty]
        if self.poverty and not self.inequality:  # so that a misspelt one gets poverty's list
            return {"inequality": [], "poverty": names}
        return {"inequality": others, "poverty": of_poverty}

    def estimates(
        self, designs: list[Design], shared: dict[str, Any], probabilities: str | None
    ) -> Iterator[tuple[str, descriptive.Estimates]]:
        """Give each measure a table of its own, so that one contrast of groups suits them all."""
        frame = designs[0].frame
        if names := split_variables(self.sd, frame):
            yield "sd", descriptive.sd(names, designs, **shared)
        if names := split_variables(self.correlation, frame):
            yield "correlation", descriptive.correlation(names, designs, **shared)
        if names := split_variables(self.inequality, frame):
            for measure in dict.fromkeys(self._named["inequality"] or ["gini"]):
                own: dict[str, Any] = {}
                if measure == "concentration":
                    own["rank_by"] = self.rank_by
                if measure == "lorenz" and probabilities is not None:
                    own["probabilities"] = parse_numbers(probabilities, "--probabilities")
                found = descriptive.inequality(names, designs, measure, **own, **shared)
                yield _table_name(measure), found
        if names := split_variables(self.poverty, frame):
            own = {
                "line": self._line(frame),
                "relative": self.relative,
                "median_of": self.median_of,
            }
            for measure in dict.fromkeys(self._named["poverty"] or ["rate"]):
                found = descriptive.poverty(names, designs, measure, **own, **shared)
                yield f"poverty_{measure}", found

    def _line(self, frame: pd.DataFrame) -> float | str | None:
        if self.line is None or self.line in frame:
            return self.line
        try:
            return float(self.line)
        except ValueError:
            return self.line


def _table_name(measure: str) -> str:
    """Make a name that can be a file's: ``share(0.9, 1)`` becomes ``share_0.9_1``."""
    return "_".join(measure.translate(str.maketrans("(,)", "   ")).split())

"""The rules by which a release suppresses estimates."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.arguments import check_count, check_flag
from svybayes.numerics.arrays import Bools, Floats

SUPPRESSED = "suppressed: "
"""How the note of every suppressed estimate begins."""

_NCHS = f"{SUPPRESSED}it does not meet NCHS's standard of reliability"


@dataclass(frozen=True)
class Rules:
    """The rules that an estimate must meet to be published; see `Estimates.suppress`."""

    nchs: bool = False
    min_n: int | None = None
    min_count: int | None = None
    max_cv: float | None = None

    def __post_init__(self) -> None:
        check_flag(self.nchs, "nchs")
        for name in ("min_n", "min_count"):
            if getattr(self, name) is not None:
                check_count(getattr(self, name), name)
        cv = self.max_cv
        if cv is not None and not (isinstance(cv, Real) and 0 < cv <= 1):
            raise InputError(f"max_cv is a fraction up to 1, such as 0.3 for 30%; not {cv!r}.")

    def __or__(self, other: "Rules") -> "Rules":
        """Add further rules, keeping the stricter of two of a kind."""
        return Rules(
            self.nchs or other.nchs,
            max(self.min_n or 0, other.min_n or 0) or None,
            max(self.min_count or 0, other.min_count or 0) or None,
            min(filter(None, (self.max_cv, other.max_cv)), default=None),
        )

    def reasons(self, table: pd.DataFrame, counts: Floats | None = None) -> list[str]:
        """Say which rule each row of a table fails, if any.

        The table has an estimate, its standard error and limits, ``n`` and any verdicts of NCHS's
        standard. `counts` holds the sampled rows that each estimate counts.
        """
        failures = {"": np.zeros(len(table), dtype=bool)}
        if self.min_n:
            reason = f"{SUPPRESSED}it rests on fewer than {self.min_n:,} rows of the sample"
            failures[reason] = table["n"].to_numpy() < self.min_n
        if self.min_count and counts is not None:
            reason = f"{SUPPRESSED}a count of the sample behind it is below {self.min_count:,}"
            failures[reason] = counts < self.min_count
        if self.nchs:
            failures[_NCHS] = (table["nchs"] == "suppress").to_numpy()
        if self.max_cv:
            reason = f"its coefficient of variation is above {100 * self.max_cv:g}%, or unknown"
            is_exact = table["lower"] == table["upper"]
            varies = table["design_se"] > 0  # a variance of 0 may be chance, as with no cases
            passes = table["design_se"] <= self.max_cv * table["estimate"].abs()
            failures[SUPPRESSED + reason] = ~(passes & (varies | is_exact)).to_numpy()
        estimated = table["estimate"].notna().to_numpy()
        reasons = np.select([each & estimated for each in failures.values()], list(failures), "")
        return reasons.tolist()


def is_suppressed(summary: pd.DataFrame) -> Bools:
    """Mark the rows of a table whose estimates have been taken out."""
    return np.strings.startswith(summary["note"].to_numpy(dtype=str), SUPPRESSED)

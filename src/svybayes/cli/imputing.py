"""Turn ``--impute`` into calls of ``impute``, with the command's own models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from svybayes.cli.inputs import split_variables
from svybayes.cli.strict import once_each
from svybayes.errors import InputError
from svybayes.imputation import impute
from svybayes.models import parse_formula
from svybayes.survey import Design


@dataclass(frozen=True)
class Imputing:
    """The options that say what to impute, and how."""

    columns: list[str]
    asked: list[str]
    m: int | None
    sweeps: int | None
    seed: int

    def __post_init__(self) -> None:
        details = {"asked": self.asked or None, "imputations": self.m, "sweeps": self.sweeps}
        for name, value in details.items():
            if value is not None and not self.columns:
                raise InputError(f"--{name} goes with --impute.")

    def designs(
        self,
        given: list[Design],
        formulas: Sequence[str | None],
        family: str,
        link: str | None,
        further: Sequence[str] = (),
    ) -> dict[str | None, list[Design]]:
        """Give the designs for each formula. Models of one outcome share their imputations.

        `further` holds right sides that the command will fit too, such as a hurdle's.
        """
        if not self.columns:
            return dict.fromkeys(formulas, given)
        if len(given) > 1:
            raise InputError("The files are imputations already. Remove --impute.")
        columns = split_variables(self.columns, given[0].frame)
        outcomes = {text: text and parse_formula(text).outcome.text for text in formulas}
        sizes: dict[str, Any] = {"m": self.m, "sweeps": self.sweeps}
        sizes = {name: value for name, value in sizes.items() if value is not None}
        completed = {}
        for outcome in dict.fromkeys(outcomes.values()):
            own = [text for text, its in outcomes.items() if text and its == outcome]
            own += [f"{own[0].partition('~')[0]}~ {x.strip(' ~')}" for x in further if own]
            completed[outcome] = impute(
                given[0],
                columns,
                formula=own,
                family=family,
                link=link,
                asked=self._conditions(),
                seed=self.seed,
                **sizes,
            )
        return {text: completed[outcome] for text, outcome in outcomes.items()}

    def _conditions(self) -> dict[str, str]:
        conditions = []
        for text in self.asked:
            name, _, condition = (part.strip() for part in text.partition("="))
            if not (name and condition) or condition.startswith("="):
                raise InputError(
                    f"Cannot read --asked {text!r}. Write it as in 'cigarettes=smoker == 1'."
                )
            conditions.append((name.strip("`"), condition))
        return once_each(conditions, "--asked")


def subgroup_products(
    formulas: Sequence[str | None], exposures: Sequence[str], groups: Sequence[str]
) -> list[str]:
    """Give the products that ``--subgroups`` will test, as right sides."""
    factors = [factor for text in formulas if text for factor in parse_formula(text).factors]
    # The exposure may be named by its column, its term or one of its coefficients.
    named = {name.partition("[")[0] for name in exposures}
    terms = {
        f"`{factor.text}`" if factor.columns == [factor.text] else factor.text: None
        for factor in factors
        if named & {factor.text, *factor.columns}
    }
    return [f"{term} * C(`{group}`)" for term in terms for group in groups]

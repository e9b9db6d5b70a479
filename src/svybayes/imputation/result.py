"""The completed designs that ``impute`` returns."""

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from svybayes.inference.imputations import describe_imputation, imputation_notes
from svybayes.survey import Design


class Imputations(list[Design]):
    """A list with a completed design for each imputation, which can all be changed in one call.

    Every estimate and fit takes it in place of a design. Each method does to each design what the
    method of `Design` with that name does.

    Examples
    --------
    >>> completed = impute(adults, ["bmi", "age", "diabetes"])
    >>> mean("diabetes", completed.assign(obese="bmi >= 30").subset("obese"))
    """

    @property
    def notes(self) -> list[str]:
        """Whatever a user of the imputations should be told, such as that they have not settled."""
        return imputation_notes(self[0].settings()) if self else []

    def assign(self, /, **columns: str | ArrayLike) -> "Imputations":
        """Add or replace columns. An expression is computed from each imputation's own values."""
        return Imputations(design.assign(**columns) for design in self)

    def subset(self, expr_or_mask: str | ArrayLike, label: str | None = None) -> "Imputations":
        """Narrow the domain. Under a condition on an imputed column, each has its own rows."""
        return Imputations(design.subset(expr_or_mask, label) for design in self)

    def with_labels(
        self, mapping: Mapping[str, str] | None = None, /, **labels: str
    ) -> "Imputations":
        """Give columns the labels under which tables and figures show them."""
        return Imputations(design.with_labels(mapping, **labels) for design in self)

    def calibrate(
        self, totals: Any, method: str = "raking", *, bounds: Sequence[float] | None = None
    ) -> "Imputations":
        """Adjust the weights to known totals, which may be of imputed columns."""
        return Imputations(design.calibrate(totals, method, bounds=bounds) for design in self)

    def balance(
        self, formula: str, estimand: str = "ate", *, least_probability: float | None = None
    ) -> "Imputations":
        """Weight by a propensity score, which each imputation estimates for itself."""
        return Imputations(
            design.balance(formula, estimand, least_probability=least_probability)
            for design in self
        )

    def __repr__(self) -> str:
        if not self:
            return "<0 imputations>"
        head = f"<{len(self)} imputations of {repr(self[0]).strip('<>')}>"
        return "\n".join([head, *describe_imputation(self[0].settings()), *self.notes])

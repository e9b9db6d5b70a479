"""A formula and a family, bound to the columns of one sample."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any, Self, override

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import listed
from svybayes.expressions import resolve_name
from svybayes.models.columns import Level, refuse_too_many
from svybayes.models.families import Family
from svybayes.models.formula import Formula
from svybayes.models.links import LOG
from svybayes.models.predictors import ModelMatrix, Predictors, read_outcome
from svybayes.numerics.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    from svybayes.adjust import Sandwich
    from svybayes.inference.sample import Sample


class Parameters(ABC):
    """How to read a vector θ as named parameters. Arrays of θ have a row per draw."""

    @property
    @abstractmethod
    def terms(self) -> list[str]:
        """The names of the reported parameters."""

    @property
    def dimension(self) -> int:
        """The length of θ."""
        return len(self.terms)

    @property
    def effects(self) -> list[str]:
        """The terms that a figure shows unless asked for others."""
        return self.terms

    @property
    def spline_terms(self) -> list[str]:
        """The names of the splines' coefficients, which mean little one at a time."""
        return []

    @property
    def is_scale(self) -> Bools:
        """Which parameters are positive, and so get their intervals as logarithms."""
        return np.zeros(len(self.terms), dtype=bool)

    @property
    def bounds(self) -> Floats | None:
        """The least and greatest value of each parameter, if θ itself does not keep to them."""
        return None

    def report_logs(self, theta: Floats) -> Floats:
        """Compute the reported parameters, leaving the positive ones as logarithms."""
        return theta

    def report(self, theta: Floats) -> Floats:
        """Compute the reported parameters."""
        logs = self.report_logs(theta)
        return np.where(self.is_scale, LOG.inverse(logs), logs)

    def members(self, name: str) -> list[str]:
        """List the parameters that a term stands for; none, if it is not one."""
        return []

    def notes(self, df: int) -> list[str]:
        """Say whatever a reader of the summary should know of the model."""
        return []

    def draws_to_adjust(self, theta: Floats, sandwich: "Sandwich") -> Floats:
        """Give the pseudo-posterior's draws as an adjustment needs them, with covariance H⁻¹."""
        return theta

    def log_densities(self, theta: Floats, sample: "Sample") -> Floats:
        """Give each row's whole log-likelihood, by which models are compared."""
        raise InputError("Only models with a formula, from fit(), can be compared.")

    def weighting_sentence(self, design: Mapping[str, Any]) -> str:
        """Say for a methods paragraph how the weights entered, given the design's settings."""
        if design["equal_weights"]:
            return "The survey weights were not used."
        if design["weights"] is None:
            start = "the inverses of their sampling fractions" if design["fpc"] else "equal ones"
            return (
                f"The sample came with no weights, so its rows started with {start} in the "
                "pseudo-posterior (Savitsky and Toth, 2016)."
            )
        return (
            f"The likelihood was weighted by the survey weights ({design['weights']}), to give a "
            "pseudo-posterior (Savitsky and Toth, 2016)."
        )

    def check_half_samples(self) -> None:  # noqa: B027
        """Refuse the published adjustment, if it would be wrong for this model."""

    def is_near(self, sandwich: "Sandwich", sample: "Sample") -> bool | None:
        """Tell whether these look like the fit's rows, if its scores cannot be repeated exactly."""
        return None

    def scores(self, theta: Floats, sample: "Sample") -> Floats:
        """Give each row's score, such that their total under the design's weights is the gradient.

        Those weights are scaled to average 1.
        """
        raise InputError("This needs the model's rows, which a saved fit does not hold.")


@dataclass(frozen=True)
class Part:
    """The right side of one formula, with the names of its matrix's columns: all, and by term."""

    predictors: Predictors
    columns: list[str]
    term_columns: dict[str, list[str]]

    @classmethod
    def learn(cls, formula: Formula, rows: pd.DataFrame, centred: bool = False) -> "Part":
        """Bind a formula to complete rows."""
        predictors = Predictors.learn(formula, rows)
        predictors = predictors.centred(rows) if centred else predictors
        matrix = predictors.matrix(rows.iloc[:1])
        return cls(predictors, matrix.names, matrix.terms)

    def level_columns(self, term: str) -> dict[Level, str | None]:
        """Give the column of each of a factor's levels, and None for its reference level.

        It is empty for any other term, and for a factor with a coding such as ``Sum``.
        """
        columns = self.term_columns[term]
        found = {
            level: next(
                (c for c in columns if c in (f"{term}[T.{level}]", f"{term}[{level}]")), None
            )
            for level in self.predictors.levels.get(term, [])
        }
        return found if set(columns) <= set(found.values()) else {}


@dataclass(frozen=True)
class Model(Part, Parameters):
    """All that is needed to read parameters and to predict. It holds no rows of data.

    θ lists the coefficients of each linear predictor in turn, then the logarithms of the family's
    positive parameters.

    Attributes
    ----------
    family
        The likelihood.
    own_parts
        The linear predictors that have a formula of their own, by the family's label for them.
    """

    family: Family
    own_parts: Mapping[Level | None, Part] = field(default_factory=dict, kw_only=True)

    @classmethod
    def of(cls, model: "Model", **others: Any) -> Self:
        """Make a model of this class from a plain one."""
        return cls(**{each.name: getattr(model, each.name) for each in fields(Model)} | others)

    @property
    def formula(self) -> Formula:
        """The parsed formula."""
        return self.predictors.formula

    @property
    def parts(self) -> list[Part]:
        """The right side of each linear predictor."""
        return [self.own_parts.get(label, self) for label in self.family.labels]

    @property
    def formulas(self) -> list[Formula]:
        """The formula, and any that linear predictors have of their own."""
        return [part.predictors.formula for part in (self, *self.own_parts.values())]

    @property
    def variables(self) -> list[str]:
        """The columns that a prediction needs."""
        return list(dict.fromkeys(name for each in self.formulas for name in each.predictors))

    @cached_property
    def coefficients(self) -> list[str]:
        """The names of the coefficients in θ."""
        return self._named(part.columns for part in self.parts)

    @property
    def n_coefficients(self) -> int:
        """The number of coefficients in θ."""
        return len(self.coefficients)

    @property
    @override
    def dimension(self) -> int:
        return self.n_coefficients + self.family.n_auxiliary

    @property
    @override
    def terms(self) -> list[str]:
        return self.family.terms(self.coefficients)

    @property
    @override
    def effects(self) -> list[str]:
        every = self._named(_of_terms(part, part.term_columns) for part in self.parts)
        return [name for name in every if name not in self.spline_terms]

    @property
    @override
    def spline_terms(self) -> list[str]:
        return self._named(_of_terms(part, part.predictors.splines) for part in self.parts)

    @property
    def penalised_terms(self) -> list[str]:
        """The names of those that have a penalty, and so take no other prior."""
        return self._named(
            [
                name
                for term, spline in part.predictors.splines.items()
                for name in compress(part.term_columns[term], spline.penalised().any(axis=0))
            ]
            for part in self.parts
        )

    @property
    @override
    def is_scale(self) -> Bools:
        return np.arange(len(self.terms), 0, -1) <= len(self.family.scales)

    @property
    @override
    def bounds(self) -> Floats | None:
        # With factors alone, the intercept is a fitted value, and so is each level without one.
        formula, limits = self.formula, self.family.limits
        factors = all(each.text in self.predictors.levels for each in formula.factors)
        if limits is None or formula.offsets or not factors:
            return None
        fitted = ["Intercept"] if formula.intercept else next(iter(self.term_columns.values()))
        return np.where(np.isin(self.terms, fitted), np.c_[list(limits)], [[-np.inf], [np.inf]])

    @override
    def report_logs(self, theta: Floats) -> Floats:
        return self.family.report(*np.hsplit(theta, [self.n_coefficients]))

    @override
    def members(self, name: str) -> list[str]:
        found = ((part, resolve_name(name, part.term_columns)) for part in self.parts)
        return self._named(_of_terms(part, [term] if term else []) for part, term in found)

    @override
    def notes(self, df: int) -> list[str]:
        found = self.family.notes(self.formula.outcome.text)
        if self.n_coefficients <= df or self.spline_terms:
            return found
        return [
            f"The model has more coefficients ({self.n_coefficients}) than the design has degrees "
            f"of freedom ({df}). Each interval stands; a joint test can cover at most {df}.",
            *found,
        ]

    @override
    def draws_to_adjust(self, theta: Floats, sandwich: "Sandwich") -> Floats:
        return self.family.draws_to_adjust(theta, sandwich)

    @override
    def scores(self, theta: Floats, sample: "Sample") -> Floats:
        return self.family.row_scores(*self.evaluated(theta, sample))

    @override
    def log_densities(self, theta: Floats, sample: "Sample") -> Floats:
        return self.family.row_log_densities(*self.evaluated(theta, sample))

    def evaluated(
        self, theta: Floats, sample: "Sample"
    ) -> tuple[Floats, list[Floats], Floats, Floats, Floats]:
        """Give a sample's outcome, matrices, ``eta`` and ``aux``, and weights that average 1."""
        matrices, y = self.matrices(sample.columns), self.outcome(sample.columns)
        eta, weights = self.eta(theta[None], matrices)[0], sample.weights / sample.weights.mean()
        return y, [matrix.values for matrix in matrices], eta, self.aux(theta), weights

    def matrices(self, frame: pd.DataFrame) -> list[ModelMatrix]:
        """Evaluate each linear predictor's right side. Those that share one share its matrix."""
        built = {
            id(part): part.predictors.matrix(frame) for part in (self, *self.own_parts.values())
        }
        return [built[id(part)] for part in self.parts]

    def eta(self, theta: Floats, matrices: Sequence[ModelMatrix]) -> Floats:
        """Compute the linear predictors, with shape (draws, rows, predictors)."""
        betas = np.hsplit(theta, np.cumsum([len(matrix.names) for matrix in matrices]))
        pairs = zip(betas, matrices, strict=False)
        return np.stack([beta @ each.values.T + each.offset for beta, each in pairs], axis=-1)

    def aux(self, theta: Floats) -> Floats:
        """Give the family's positive parameters, in the last axis."""
        return LOG.inverse(theta[..., self.n_coefficients :][..., : self.family.n_auxiliary])

    def linked(self, theta: Floats, matrices: Sequence[ModelMatrix]) -> Floats:
        """Compute the fitted values on the link's scale, with shape (draws, rows, outcomes)."""
        return self.family.linked(self.eta(theta, matrices), self.aux(theta)[:, None])

    def response(
        self, theta: Floats, eta: Floats, matrices: Sequence[ModelMatrix], rows: Ints | None = None
    ) -> Floats:
        """Compute the fitted values from the linear predictors of some `rows` of the matrices."""
        return self.family.response(eta, self.aux(theta)[:, None])

    def simulate(
        self, theta: Floats, matrices: Sequence[ModelMatrix], rng: np.random.Generator
    ) -> Floats:
        """Draw an outcome for each row, at one θ."""
        return self.family.simulate(self.eta(theta[None], matrices)[0], self.aux(theta), rng)

    def outcome(self, rows: pd.DataFrame) -> Floats:
        """Read the outcome from complete rows."""
        return self.family.read(
            outcome_values(self.formula, self.family, rows), self.formula.outcome.text
        )

    def refuse_repeated_names(self) -> None:
        """Refuse a column whose name a parameter has already."""
        if repeated := [name for name, count in Counter(self.terms).items() if count > 1]:
            raise InputError(
                f"Two parameters would be called {listed(repeated)}. "
                "Rename that column, or wrap it in I()."
            )

    @staticmethod
    def named(label: Level | None, columns: Iterable[str]) -> list[str]:
        """Name the coefficients that some columns have in the linear predictor with this label."""
        return [name if label is None else f"{label}: {name}" for name in columns]

    def _named(self, columns: Iterable[list[str]]) -> list[str]:
        pairs = zip(self.family.labels, columns, strict=True)
        return [name for pair in pairs for name in self.named(*pair)]


def build_model(
    formula: Formula,
    family: Family,
    rows: pd.DataFrame,
    own_formulas: Mapping[Level | None, Formula] | None = None,
) -> Model:
    """Bind a formula, and any that linear predictors have of their own, to complete rows."""
    family.check_formula(formula)
    name, values = formula.outcome.text, outcome_values(formula, family, rows)
    family = family.learn(values, name)
    y = family.read(values, name)
    if y.ndim == 1 and not np.ptp(y) and not formula.offsets:
        raise InputError(
            f"The outcome {name} is {listed(values.unique().tolist())} in all {len(y):,} rows of "
            "the fit, so the model is not estimable. Check its codes, or widen the domain."
        )
    own = {label: Part.learn(each, rows) for label, each in (own_formulas or {}).items()}
    part = Part.learn(formula, rows, centred=not family.has_intercept)
    model = Model(**vars(part), family=family, own_parts=own)
    refuse_too_many(model.n_coefficients)
    model.refuse_repeated_names()
    return model


def _of_terms(part: Part, terms: Iterable[str]) -> list[str]:
    return [name for term in terms for name in part.term_columns[term]]


def outcome_values(formula: Formula, family: Family, rows: pd.DataFrame) -> Any:
    """Evaluate the outcome in the form that the family reads."""
    values, needed = read_outcome(formula, rows), family.outcome_columns
    if isinstance(values, pd.DataFrame) != bool(needed):
        wanted = "Surv(time, event)" if needed else "a single column"
        hint = "" if needed else " For a time to an event, set the family to cox or weibull."
        raise InputError(
            f"The {family.name} family needs {wanted}, not {formula.outcome.text}.{hint}"
        )
    return family.completed_outcome(values, formula, rows)

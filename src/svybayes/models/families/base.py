"""What a family declares."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self, override

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import listed
from svybayes.models.columns import Level
from svybayes.models.links import IDENTITY, Link
from svybayes.numerics.arrays import Bools, Floats
from svybayes.numerics.scaled_rows import ScaledRows

if TYPE_CHECKING:
    from svybayes.adjust import Sandwich
    from svybayes.models.formula import Formula

_STEP = 1e-5  # central differences then err by about 1e-10, from rounding and truncation alike


@dataclass(frozen=True)
class Family(ABC):
    """A likelihood: the NumPy twin of a program in ``stan/``.

    Throughout, ``eta`` holds the linear predictors, with a column each, and ``aux`` the family's
    positive parameters, such as a standard deviation. Each has an Exponential(1) prior by default,
    and is sampled and adjusted as a logarithm. A saved fit keeps a subclass's own fields.
    """

    link_name: str | None = field(default=None, kw_only=True)

    name: ClassVar[str]
    links: ClassVar[dict[Link, str | None]] = {IDENTITY: None}
    """Its links, the default first, and what the exponential of a coefficient is under each."""
    titles: ClassVar[dict[Link, str]] = {}
    """The model's usual name under any link that gives it one."""
    auxiliary: ClassVar[str | None] = None
    """Stan's name for ``aux``."""
    outcome_columns: ClassVar[tuple[str, ...]] = ()
    """The columns that its outcome needs, if more than one; ``y`` then has a column each."""
    in_outcome_units: ClassVar[bool] = False
    """Whether ``eta`` and ``aux`` are in the outcome's units, so that it can be standardised."""
    smoothing_rate: ClassVar[float] = 2.0
    """The rate of the Gamma prior on a spline's precision, which bounds how hard it is smoothed.

    A sample can show a real peak too faintly to tell from noise, and a band that then closed in on
    a parabola would miss it. This rate suits a row whose information about ``eta`` is near 0.1.
    """
    is_linear: ClassVar[bool] = False
    """Whether the outcome is ``eta`` plus a symmetric error, and is fitted by least squares."""
    measure: ClassVar[str | None] = None
    """What its likelihood is, such as a "density". Families with the same one can be compared."""
    own_label: ClassVar[str | None] = None
    """The linear predictor, if any, whose formula is `fit`'s ``hurdle``."""
    has_intercept: ClassVar[bool] = True
    """Whether the likelihood feels a shift of every row's ``eta``. If not, columns are centred."""
    can_separate: ClassVar[bool] = False
    """Whether the likelihood can keep rising as a coefficient goes to infinity."""
    hides_intercept: ClassVar[bool] = False
    """Whether the formula must keep its intercept, which is reported in another form."""

    @cached_property
    def link(self) -> Link:
        """The link in use."""
        for link in self.links:
            if self.link_name in (None, link.name):
                return link
        names = listed(link.name for link in self.links)
        raise InputError(f"The {self.name} family takes the link {names}, not {self.link_name!r}.")

    @property
    def ratio(self) -> str | None:
        """What the exponential of a coefficient is called, if it means anything."""
        return self.links[self.link]

    @property
    def title(self) -> str:
        """What a paper calls the model."""
        link = f" with the {self.link.name} link" * (len(self.links) > 1)
        name = self.name.replace("_", " ").replace("poisson", "Poisson")
        return self.titles.get(self.link, f"{name} regression{link}")

    @property
    def program(self) -> str:
        """The name of its Stan program."""
        return self.name

    @property
    def simulates(self) -> bool:
        """Whether `simulate` can give outcomes like those that were read."""
        return True

    @property
    def labels(self) -> tuple[Level | None, ...]:
        """What marks the coefficients of each linear predictor; None for nothing."""
        return (None,)

    @property
    def takes_group_effects(self) -> bool:
        """Whether a normal effect can be added to ``eta``, and integrated out row by row."""
        return len(self.labels) == 1

    @property
    def n_auxiliary(self) -> int:
        """The length of ``aux``."""
        return int(self.auxiliary is not None)

    @property
    def scales(self) -> list[str]:
        """The names of the reported parameters that are positive. They come last."""
        return [self.auxiliary] if self.auxiliary else []

    @property
    def outcomes(self) -> tuple[Level, ...]:
        """The categories that each have a fitted probability, if the outcome has any."""
        return ()

    @property
    def limits(self) -> tuple[float, float] | None:
        """The range that fitted values are held to, if the link does not see to it."""
        return None

    @abstractmethod
    def read(self, values: Any, name: str) -> Floats:
        """Check the outcome, a Series or a frame of `outcome_columns`, and return it as numbers."""

    @abstractmethod
    def log_likelihood(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        """Give each row's log-likelihood, up to a term free of the parameters.

        It also serves many draws at once: `eta` and `aux` then have a last axis over the draws,
        and `y` has a last axis of length 1.
        """

    @abstractmethod
    def derivatives(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        """Differentiate each row's log-likelihood: by ``eta``, then by the log of ``aux``."""

    @abstractmethod
    def baseline(self, y: Floats, offset: Floats, weights: Floats) -> Floats:
        """Give each linear predictor's value when no term matters, given the first's offset."""

    @abstractmethod
    def simulate(self, eta: Floats, aux: Floats, rng: np.random.Generator) -> Floats:
        """Draw an outcome for each row."""

    def check_formula(self, formula: "Formula") -> None:
        """Refuse a formula that this family cannot take."""
        if formula.strata:
            raise InputError(
                "strata() in a formula gives each group a baseline hazard, in the cox family. The "
                "sample's own strata go in the design."
            )
        if self.hides_intercept and not formula.intercept:
            raise InputError(f"The {self.name} family needs its intercept. Remove the 0 or -1.")

    def completed_outcome(self, values: Any, formula: "Formula", rows: pd.DataFrame) -> Any:
        """Add to the outcome whatever else `read` needs from the rows."""
        return values

    def row_scores(
        self, y: Floats, X: Sequence[Floats], eta: Floats, aux: Floats, weights: Floats
    ) -> Floats:
        """Give the gradient of each row's log-likelihood by θ, without its weight.

        The `weights`, which average 1, matter only if rows are compared with one another.
        """
        return chain_rule(self.derivatives(y, eta, aux), X)

    def row_log_densities(
        self, y: Floats, X: Sequence[Floats], eta: Floats, aux: Floats, weights: Floats
    ) -> Floats:
        """Give each row's whole log-likelihood, constants included."""
        return self.log_likelihood(y, eta, aux) + self.log_constant(y)

    def draws_to_adjust(self, theta: Floats, sandwich: "Sandwich") -> Floats:
        """Give the pseudo-posterior's draws as an adjustment needs them, with covariance H⁻¹."""
        return theta

    def check_averages(self) -> None:  # noqa: B027
        """Refuse to average fitted values over a population, if that would describe nothing."""

    def log_constant(self, y: Floats) -> Floats | float:
        """Give the term that `log_likelihood` leaves out, if the family has a `measure`."""
        return 0.0

    def events(self, y: Floats) -> Floats | None:
        """Give each row's number of events, if a paper would report their total."""
        return None

    def curvatures(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        """Give the negative derivatives of `derivatives`, a square matrix for each row.

        They are found by differencing, unless a family has them in closed form.
        """
        count, columns = eta.shape[1], []
        for step in _STEP * np.eye(count + len(aux)):
            up = self.derivatives(y, eta + step[:count], aux * np.exp(step[count:]))
            down = self.derivatives(y, eta - step[:count], aux / np.exp(step[count:]))
            columns.append((down - up) / (2 * _STEP))
        return np.array([column.T for column in columns]).transpose(2, 0, 1)

    def information(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        """Give the variance of each row's `derivatives` under the model.

        `curvatures` serves, unless a large outcome would there pass for a large leverage.
        """
        return self.curvatures(y, eta, aux)

    def linked(self, eta: Floats, aux: Floats) -> Floats:
        """Give the fitted values on the link's scale.

        The shapes are (draws, rows, predictors) and (draws, 1, aux), and (draws, rows, outcomes).
        """
        return eta

    def response(self, eta: Floats, aux: Floats) -> Floats:
        """Give the fitted values themselves."""
        return self.link.inverse(self.linked(eta, aux))

    def latent_variance(self, aux: Floats) -> Floats | None:
        """Give the variance about ``eta`` of any latent outcome, for each row of `aux`."""
        variance = self.link.latent_variance
        return None if variance is None else np.full(len(aux), variance)

    def observed(self, y: Floats) -> Floats:
        """Give the outcome as `response` predicts it, with a column for each of `outcomes`."""
        return y[:, None]

    def check_simulates(self) -> None:
        """Refuse to simulate an outcome whose distribution is not wholly modelled."""
        if not self.simulates:
            raise InputError(
                "The outcome cannot be simulated, as the model does not give its whole "
                "distribution: it is censored, or only its mean is modelled."
            )

    def learn(self, values: Any, name: str) -> Self:
        """Return the family with what it needs to know of this outcome, such as its levels."""
        return self

    def nearby_heaps(self, fitted: Floats) -> Floats:
        """Give the recorded value that each fitted value may stand for, or else itself."""
        return fitted

    def unit(self, deviations: Floats, shares: Floats) -> float:
        """Give the size of a standardised unit, for a family that is `in_outcome_units`."""
        return float(np.sqrt(shares @ deviations**2))

    def in_units_of(self, unit: float) -> Self:
        """Return the family for an outcome that has been divided by `unit`."""
        return self

    def notes(self, name: str) -> list[str]:
        """Say whatever a reader should know of how the outcome was read."""
        return []

    def stan_data(self, y: Floats) -> dict[str, Any]:
        """Give the outcome as the Stan program reads it."""
        return {"y": y}

    def stan_parameters(self, betas: list[Floats], aux: Floats) -> dict[str, Any]:
        """Name the parameters as the Stan program does, given each predictor's coefficients."""
        return {"beta": betas[0]} | ({self.auxiliary: aux[0]} if self.auxiliary else {})

    def terms(self, coefficients: list[str]) -> list[str]:
        """Name the parameters that a summary reports."""
        return [*coefficients, *self.scales]

    def report(self, beta: Floats, log_aux: Floats) -> Floats:
        """Compute those parameters, with a row per draw, leaving `scales` as logarithms."""
        return np.hstack([beta, log_aux])


@dataclass(frozen=True)
class LogLinear(Family):
    """A family whose mean is exp(``eta``), so that an offset is the log of an exposure."""

    @override
    def baseline(self, y: Floats, offset: Floats, weights: Floats) -> Floats:
        if not y.any():
            raise InputError("The outcome is 0 in every row, so the model is not estimable.")
        top = offset.max()  # taken out, so that no exponential overflows
        return np.array([np.log(weights @ y) - top - np.log(weights @ np.exp(offset - top))])


def chain_rule(derivatives: Floats, matrices: Sequence[Floats]) -> Floats:
    """Turn each row's derivatives by its linear predictors and log ``aux`` into those by θ."""
    return ScaledRows(derivatives, matrices)[:]


def side_by_side(*columns: Floats) -> Floats:
    """Make a matrix of some columns. Each stays contiguous, so that sums over rows are quick."""
    return np.array(columns).T


def two_by_two(first: Floats, cross: Floats, second: Floats) -> Floats:
    """Make a symmetric matrix for each row, with each entry's values contiguous."""
    return np.array([[first, cross], [cross, second]]).T


def has_fractions(y: Floats) -> bool:
    """Tell whether any number is not whole."""
    return bool((y != np.floor(y)).any())


def diagonal(*entries: Floats | float) -> Floats:
    """Make a diagonal matrix for each row, from its entries in turn."""
    return np.column_stack(np.broadcast_arrays(*entries))[:, :, None] * np.eye(len(entries))


def refuse_outcome(bad: Bools, values: pd.Series, name: str, need: str, remedy: str) -> None:
    """Refuse an outcome that has values outside its family's support."""
    if bad.any():
        found = listed(values[bad].unique().tolist())
        raise InputError(f"The outcome {name} must be {need}, but holds {found}. {remedy}")

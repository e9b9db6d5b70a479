"""Regression for a yes or no, or for a share."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self, override

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import shown
from svybayes.frames.labelled import is_indicator, value_labels
from svybayes.frames.nonresponse import is_nonresponse
from svybayes.models.columns import Level, is_factor, level_codes, levels_of
from svybayes.models.families.base import Family, has_fractions, refuse_outcome
from svybayes.models.links import CLOGLOG, IDENTITY, LOG, LOGIT, PROBIT, Link
from svybayes.numerics.arrays import Floats

MARGINS: dict[Link, float] = {LOG: 0.1, IDENTITY: 0.01}
"""Within this of a bound that its link can cross, a fitted value's variance is held constant.

Under the log link, a row with a risk of 0.99 would outweigh 500 rows with a risk of 0.15.
"""

_YES = ("yes", "y", "true")

# For each such link: the range of η that is clear of the margins, and the integral of its inverse.
_UNBOUNDED: dict[Link, tuple[float, float, Callable[[Floats], Floats]]] = {
    LOG: (-np.inf, np.log1p(-MARGINS[LOG]), np.exp),
    IDENTITY: (MARGINS[IDENTITY], 1 - MARGINS[IDENTITY], lambda eta: eta**2 / 2),
}


@dataclass(frozen=True)
class Bernoulli(Family):
    """An outcome of 0 or 1, or a share, whose mean μ is the inverse link of ``eta``.

    The log and identity links can take μ past 0 or 1, where the likelihood ends in a wall. In the
    margins it is therefore continued as a quasi-likelihood. Its score is still a multiple of
    y − μ, so the estimate stays consistent, and it always has a maximum.

    Attributes
    ----------
    levels
        If the outcome is text or labelled, the two that stand for 0 and 1.
    fractional
        Whether the outcome is a share, as R's ``quasibinomial`` allows.
    """

    _: KW_ONLY
    levels: tuple[Level, ...] = ()
    fractional: bool = False

    name = "bernoulli"
    measure = "probability"
    titles: ClassVar[dict[Link, str]] = {
        LOGIT: "logistic regression",
        PROBIT: "probit regression",
        CLOGLOG: "complementary log-log regression",
        LOG: "log-binomial regression",
        IDENTITY: "binomial regression with an identity link",
    }
    can_separate = True
    links: ClassVar[dict[Link, str | None]] = {
        LOGIT: "odds ratio",
        PROBIT: None,
        CLOGLOG: "hazard ratio",
        LOG: "risk ratio",
        IDENTITY: None,
    }

    @property
    @override
    def program(self) -> str:
        return self.name if self.link == LOGIT and not self.fractional else "bernoulli_links"

    @property
    @override
    def simulates(self) -> bool:
        return not self.fractional

    @property
    @override
    def takes_group_effects(self) -> bool:
        return self.link not in _UNBOUNDED  # a normal effect would take some risks past 1

    @override
    def learn(self, values: pd.Series, name: str) -> Self:
        if is_indicator(values):  # it stays 0 and 1, and the notes say which answer 1 is
            labels = value_labels(values)
            return replace(self, levels=(labels[0], labels[1]))
        if is_factor(values) and values.nunique() == 2:
            levels = levels_of(values, name)
            if not any(map(is_nonresponse, levels)) and _as_numbers(pd.Series(levels)).isna().all():
                event = _stated_event(values, levels, name)
                return replace(self, levels=(*(x for x in levels if x != event), event))
        return replace(self, fractional=has_fractions(self.read(values, name)))

    @override
    def read(self, values: pd.Series, name: str) -> Floats:
        if self.levels and is_factor(values):
            return level_codes(values, self.levels, name).astype(np.float64)
        y = _as_numbers(values).to_numpy(dtype=np.float64)
        refuse_outcome(
            ~((y >= 0) & (y <= 1)),
            values,
            name,
            "0 or 1, a share between them, or two levels of text in the bernoulli family",
            f"Say which value is the event, as in I({name} == {shown(_likely_event(values))}) ~ x, "
            "and leave out codes for a missing answer with a domain.",
        )
        return y

    @override
    def notes(self, name: str) -> list[str]:
        if self.levels:
            other, event = map(shown, self.levels)
            return [f"The model is for the probability that {name} is {event} rather than {other}."]
        return [f"{name} is a share, so only its mean is modelled."] * self.fractional

    @override
    def events(self, y: Floats) -> Floats | None:
        return None if has_fractions(y) else y

    @override
    def log_likelihood(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        link, eta, held = self.link, eta[:, 0], self._held(eta[:, 0])
        if link == LOGIT:
            return y * eta + link.log_complement(eta)
        inside = y * link.log_inverse(held) + (1 - y) * link.log_complement(held)
        if link not in _UNBOUNDED:
            return inside
        integral = _UNBOUNDED[link][2]
        beyond = y * (eta - held) - (integral(eta) - integral(held))
        return inside + np.add(*link.hazards(held)) * beyond

    @override
    def derivatives(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        event, other = self.link.hazards(self._held(eta[:, 0]))
        if self.link in _UNBOUNDED:
            return ((y - self.link.inverse(eta[:, 0])) * (event + other))[:, None]
        return (y * event - (1 - y) * other)[:, None]

    @override
    def curvatures(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        if self.link == LOGIT:  # under the canonical link, the outcome does not matter
            return self.information(y, eta, aux)
        held = self._held(eta[:, 0])
        (event, other), bend = self.link.hazards(held), self.link.bend(held)
        inside = (y * event * (event - bend) + (1 - y) * other * (other + bend))[:, None, None]
        if self.link not in _UNBOUNDED:
            return inside
        return np.where((held == eta[:, 0])[:, None, None], inside, self.information(y, eta, aux))

    @override
    def information(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        event, other = self.link.hazards(self._held(eta))
        if self.link in _UNBOUNDED:
            return ((event + other) * np.exp(self.link.log_slope(eta)))[:, None]
        return (event * other)[:, None]

    @override
    def baseline(self, y: Floats, offset: Floats, weights: Floats) -> Floats:
        share, shift = np.array([[weights @ y], [weights @ offset]]) / weights.sum()
        if not (y.any() and (y < 1).any()):
            raise InputError("The outcome is the same in every row, so the model is not estimable.")
        return np.asarray(self.link(share) - shift)

    @override
    def simulate(self, eta: Floats, aux: Floats, rng: np.random.Generator) -> Floats:
        return rng.binomial(1, self.link.inverse(eta[:, 0]).clip(0, 1)).astype(np.float64)

    @override
    def stan_data(self, y: Floats) -> dict[str, Any]:
        link = list(self.links).index(self.link) + 1
        return {"y": y, "link": link, "margin": MARGINS.get(self.link, 0)}

    def _held(self, eta: Floats) -> Floats:
        return np.clip(eta, *_UNBOUNDED[self.link][:2]) if self.link in _UNBOUNDED else eta


def _as_numbers(values: pd.Series) -> pd.Series:
    """Read labels such as '0' and '1', with which R keeps many an outcome as a factor."""
    return pd.to_numeric(values.astype(str), errors="coerce") if is_factor(values) else values


def _stated_event(values: pd.Series, levels: list[Level], name: str) -> Level:
    """Give the higher of two ordered levels, a yes, or the label of 1 against 0."""
    if isinstance(values.dtype, pd.CategoricalDtype) and values.cat.ordered:
        return levels[1]
    if len(yes := [level for level in levels if str(level).strip().lower() in _YES]) == 1:
        return yes[0]
    labels = value_labels(values)
    if {labels.get(0), labels.get(1)} == set(levels):  # as if no other answer had been given
        return labels[1]
    first, second = map(shown, levels)
    raise InputError(
        f"The outcome {name} is {first} or {second}, and nothing says which is the event. Write "
        f"I({name} == {first}) ~ x, or I({name} == {second}) ~ x."
    )


def _likely_event(values: pd.Series) -> Any:
    """Pick a value for a message's example: a yes, or else the last that is an answer."""
    if not is_factor(values):
        return 1
    factor = values.astype("category").cat.remove_unused_categories().cat
    answers = [x for x in factor.categories if not is_nonresponse(x)] or [factor.categories[0]]
    yes = [x for x in answers if str(x).lower() in _YES]
    return yes[0] if yes else answers[-1]

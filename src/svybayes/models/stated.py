"""The priors that a user can state, and which parameters each one is for."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from numbers import Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from svybayes.errors import InputError
from svybayes.errors.messages import listed, suggestion
from svybayes.expressions import resolve_name
from svybayes.models.model import Model

SLOPES = "slopes"
"""The key that stands for every coefficient but the intercept's and the splines'."""

JOINT = "those coefficients"
"""The key of a `JointNormal` that is given alone. Any key will do, since it names its own terms."""

_CENTRES = ("mean", "location")


@dataclass(frozen=True)
class _Distribution:
    _WIDTH: ClassVar[str] = "scale"
    _NEEDS: ClassVar[str]

    def __post_init__(self) -> None:
        for each in fields(self):
            value, least = getattr(self, each.name), -math.inf if each.name in _CENTRES else 0
            if not (isinstance(value, Real) and least < float(value) < math.inf):
                raise InputError(f"{self} needs {self._NEEDS}.")

    def widened(self, factor: float) -> Self:
        """Return the prior with its spread multiplied by a factor."""
        return replace(self, **{self._WIDTH: getattr(self, self._WIDTH) * factor})


@dataclass(frozen=True)
class Normal(_Distribution):
    """A normal prior, in the units of the summary. On a scale parameter it is cut off at zero.

    Parameters
    ----------
    mean, sd
        Its mean and standard deviation.
    """

    mean: float
    sd: float

    _WIDTH, _NEEDS = "sd", "a finite mean and a positive, finite sd"


@dataclass(frozen=True)
class StudentT(_Distribution):
    """Student's t prior, whose heavy tails give way when the data disagree with it.

    It is in the units of the summary. On a scale parameter it is cut off at zero.

    Parameters
    ----------
    df, location, scale
        Its degrees of freedom (1 for a Cauchy prior), its centre and its scale.
    """

    df: float
    location: float
    scale: float

    _NEEDS = "a positive df, a finite location and a positive, finite scale"


@dataclass(frozen=True)
class Shrinkage(_Distribution):
    """A prior that pulls some coefficients towards zero by as much as the data support.

    They are normal about zero, with a shared standard deviation that is estimated. An indicator
    counts by its whole effect, and any other predictor by that of two standard deviations.

    Parameters
    ----------
    scale
        Together the coefficients have a multivariate Cauchy prior of this scale, in units of the
        linear predictor, or of the outcome's standard deviation if it has those units.
    """

    scale: float = 0.1

    _NEEDS = "a positive, finite scale"


@dataclass(frozen=True, init=False)
class JointNormal:
    """A multivariate normal prior for some coefficients, in the units of the summary.

    A fit's ``as_prior`` makes one from its posterior.

    Parameters
    ----------
    mean
        The mean of each coefficient, by its name in the summary: a mapping or a Series.
    covariance
        Their covariance matrix: in the order of `mean`, or a DataFrame labelled by their names.
    """

    mean: dict[str, float]
    covariance: tuple[tuple[float, ...], ...]
    _meanings: dict[str, list[str]] = field(repr=False, compare=False)

    def __init__(
        self, mean: "Mapping[str, float] | pd.Series[float]", covariance: ArrayLike
    ) -> None:
        try:
            means = {str(name): float(value) for name, value in mean.items()}
            if isinstance(covariance, pd.DataFrame):
                covariance = covariance.loc[list(means), list(means)]
            matrix = np.array(covariance, dtype=float).reshape(len(means), len(means))
            scales = np.sqrt(np.abs(np.outer(np.diag(matrix), np.diag(matrix))))
            np.linalg.cholesky(matrix)
            is_valid = (np.abs(matrix - matrix.T) <= 1e-6 * scales).all()
        except (AttributeError, KeyError, TypeError, ValueError):
            is_valid = False
        if not (is_valid and means and np.isfinite([*means.values(), *matrix.ravel()]).all()):
            raise InputError(
                "JointNormal needs a finite mean for each of some coefficients, by name, and their "
                "symmetric, positive definite covariance matrix, as in "
                "JointNormal({'a': 0, 'b': 1}, [[1, 0.5], [0.5, 2]])."
            )
        object.__setattr__(self, "mean", means)
        object.__setattr__(self, "covariance", tuple(map(tuple, matrix.tolist())))
        object.__setattr__(self, "_meanings", {})

    def _meaning(self, meanings: dict[str, list[str]]) -> Self:
        """Note what its coefficients mean in the model that it came from, as in `meanings_in`."""
        object.__setattr__(self, "_meanings", meanings)
        return self

    def widened(self, factor: float) -> "JointNormal":
        """Return the prior with its standard deviations multiplied by a factor."""
        return JointNormal(self.mean, factor**2 * np.array(self.covariance))._meaning(
            self._meanings
        )

    def __str__(self) -> str:
        sds = np.sqrt(np.diag(self.covariance))
        each = (
            f"{x} {m:.3g} (sd {s:.2g})" for (x, m), s in zip(self.mean.items(), sds, strict=True)
        )
        return f"a joint normal with means {', '.join(each)}"


type Distribution = Normal | StudentT | Shrinkage | JointNormal
type PriorChoice = Literal["default", "flat"] | Distribution | Mapping[str, Distribution]

DISTRIBUTIONS: dict[str, type[Normal | StudentT | Shrinkage]] = {
    "normal": Normal,
    "student_t": StudentT,
    "shrinkage": Shrinkage,
}


def by_key(choice: PriorChoice) -> dict[str, Distribution]:
    """Give the stated priors under the names that they were given for."""
    if isinstance(choice, _Distribution):
        return {SLOPES: choice}
    if isinstance(choice, JointNormal):
        return {JOINT: choice}
    if hasattr(choice, "as_prior"):
        raise InputError("To take an earlier fit for the prior, give earlier.as_prior().")
    if not isinstance(choice, Mapping) and choice not in ("default", "flat"):
        raise InputError(
            f"The prior must be 'default', 'flat' or a Normal for each of some terms, "
            f"such as {{'age': Normal(0, 0.1)}}; not {choice!r}."
        )
    stated = dict(choice) if isinstance(choice, Mapping) else {}
    for name, prior in stated.items():
        if not isinstance(prior, _Distribution | JointNormal):
            raise InputError(
                f"The prior for {name!r} must be Normal(mean, sd), StudentT(df, location, scale) "
                f"or Shrinkage(), not {prior!r}."
            )
    return stated


def assigned(choice: PriorChoice, model: Model) -> list[tuple[list[str], Distribution]]:
    """List each stated prior with its parameters. One's own prior overrides its term's."""
    if not by_key(choice):
        return []
    smooth = set(model.penalised_terms)
    single = [name for name in model.coefficients if name in model.terms and name not in smooth]
    single += [name for name, is_scale in zip(model.terms, model.is_scale, strict=True) if is_scale]
    found: list[tuple[int, list[str], Distribution]] = []
    for key, prior in by_key(choice).items():
        if isinstance(prior, JointNormal):
            found.append((0, _coefficients_of(prior, single, model), prior))
        elif name := resolve_name(key, single):
            found.append((0, [name], prior))
        elif members := [
            x for x in model.members(key) or model.members(f"C({key})") if x in single
        ]:
            found.append((1, members, prior))
        elif key == SLOPES and model.effects:
            found.append((2, model.effects, prior))
        else:
            hint = suggestion(key, single, "coefficients that take a prior")
            raise InputError(f"Cannot set a prior for {key!r}. {hint}")
    ranks = [(rank, name) for rank, names, _ in found for name in names]
    if len(set(ranks)) < len(ranks):
        raise InputError("Two of the priors are for one coefficient. Remove one.")
    first = {name: rank for rank, name in sorted(ranks, reverse=True)}
    kept = (([x for x in names if first[x] == rank], prior) for rank, names, prior in found)
    return [(names, prior) for names, prior in kept if names]


def _coefficients_of(prior: JointNormal, single: list[str], model: Model) -> list[str]:
    allowed = [name for name in single if name in model.coefficients]
    names = {key: resolve_name(key, allowed) for key in prior.mean}
    for key in (key for key, name in names.items() if not name):
        hint = suggestion(key, allowed, "coefficients that take a prior")
        raise InputError(f"The joint prior is for {key!r}, which this model lacks. {hint}")
    here = meanings_in(model)
    for key, name in names.items():
        for was, now in zip(prior._meanings.get(key, ()), here[name or key], strict=False):
            if was != now:
                raise InputError(
                    f"{key!r} means something else here than in the fit that gave its prior: that "
                    f"had {was}, and this has {now}. Make the models agree, or leave the term out "
                    "of as_prior."
                )
    return [name for name in names.values() if name]


def meanings_in(model: Model) -> dict[str, list[str]]:
    """Say what each coefficient's meaning depends on, though its name does not show it."""
    scale = f"the {model.family.name} family with the {model.family.link.name} link"
    found = {name: [scale] for name in model.coefficients}
    for predictors in (part.predictors for part in model.parts):
        for term in predictors.formula.terms:
            columns, meanings = model.members(":".join(factor.text for factor in term)), [scale]
            for factor in term:
                text, levels = factor.text, predictors.levels.get(factor.text, [])
                if references := [x for x in levels if not _is_named(text, x, columns)]:
                    meanings.append(f"{text} measured against {listed(references)}")
                # A centre moves the intercept, but no slope of its own.
                if predictors.transforms.get(text) and factor.function != "center":
                    meanings.append(f"{text} with {predictors.transforms[text]}")
            found |= dict.fromkeys(columns, meanings)
    return found


def _is_named(factor: str, level: object, columns: list[str]) -> bool:
    return any(f"{factor}[T.{level}]" in x or f"{factor}[{level}]" in x for x in columns)


def plain_prior(choice: PriorChoice) -> str | dict[str, Any]:
    """Write a choice of prior as plain values. Each distribution is known by its fields."""
    if isinstance(choice, str):
        return choice
    return {key: _plain(each) for key, each in by_key(choice).items()}


def _plain(prior: Distribution) -> dict[str, Any]:
    if isinstance(prior, JointNormal):
        covariance = list(map(list, prior.covariance))
        return {
            "terms": list(prior.mean),
            "mean": list(prior.mean.values()),
            "covariance": covariance,
        }
    return {name: float(value) for name, value in asdict(prior).items()}


def prior_from_plain(plain: Any) -> PriorChoice:
    """Invert `plain_prior`."""
    if isinstance(plain, str):
        return plain  # type: ignore[return-value]
    return {key: _from_plain(values) for key, values in plain.items()}


def _from_plain(values: dict[str, Any]) -> Distribution:
    if "covariance" in values:
        means = dict(zip(values["terms"], values["mean"], strict=True))
        return JointNormal(means, values["covariance"])
    kinds = {frozenset(x.name for x in fields(kind)): kind for kind in DISTRIBUTIONS.values()}
    return kinds[frozenset(values)](**values)

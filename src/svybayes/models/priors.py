"""The prior of a regression, on the standardised scale."""

from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.linalg import null_space
from scipy.special import stdtr, stdtrit

from svybayes.errors import InputError
from svybayes.models import penalties
from svybayes.models.model import Model
from svybayes.models.penalties import Penalty, penalty_diagonal
from svybayes.models.stated import (
    Distribution,
    JointNormal,
    Normal,
    PriorChoice,
    Shrinkage,
    StudentT,
    assigned,
)
from svybayes.numerics.arrays import Bools, Floats
from svybayes.numerics.blocks import block_diagonal

if TYPE_CHECKING:
    from svybayes.estimators.glm.scaling import Standardised

DEFAULT_SD = 2.5
"""The default prior standard deviation of each standardised coefficient, at its narrowest."""

_NORMAL_DF = 1e12


@dataclass(frozen=True)
class ScalePrior:
    """The prior of a positive parameter: an exponential density times Student's t.

    The default is Exponential(1) alone, and a stated prior is the t alone. Its methods take the
    parameter's logarithm, and give that logarithm's density.
    """

    rate: float = 1.0
    df: float = 1.0
    location: float = 0.0
    inverse_scale: float = 0.0

    def log_density(self, logs: Floats) -> Floats:
        """Give the log density, up to a constant."""
        with np.errstate(over="ignore", invalid="ignore"):
            x = np.exp(logs)
            z = (x - self.location) * self.inverse_scale if self.inverse_scale else 0
            return logs - self.rate * x - (self.df + 1) / 2 * np.log1p(z**2 / self.df)

    def derivatives(self, logs: Floats) -> tuple[Floats, Floats]:
        """Give its gradient, and its curvature less any part that could make that negative."""
        x = np.exp(logs)
        z, slope = (x - self.location) * self.inverse_scale, x * self.inverse_scale
        weight = (self.df + 1) / (self.df + z**2)
        curvature = self.rate * x + weight * slope * (slope + np.maximum(z, 0))
        return 1 - self.rate * x - weight * z * slope, curvature

    def draw(self, size: tuple[int, int], rng: np.random.Generator) -> Floats:
        """Draw logarithms."""
        if not self.inverse_scale:
            return np.log(rng.exponential(1 / self.rate, size))
        positive = stdtr(self.df, self.location * self.inverse_scale)
        z = -stdtrit(self.df, positive * (1 - rng.random(size)))
        return np.log(self.location + z / self.inverse_scale)


@dataclass(frozen=True)
class Prior:
    """The prior of the standardised coefficients, and of the family's positive parameters.

    Attributes
    ----------
    location, precision
        Its normal part, which is flat where the precision is zero.
    penalties, precisions
        The penalised terms, and the λ of each at which the mode and the curvature are taken.
    stated
        A row for each direction in which the user set a normal or a t prior.
    scale
        The prior of each positive parameter.
    mixed_normal
        The coefficients that have a t or a shrinkage prior.
    default
        Columns that span the directions which keep the default prior, if any do.
    """

    location: Floats
    precision: Floats
    penalties: tuple[Penalty, ...]
    precisions: Floats
    stated: Floats
    scale: ScalePrior = field(default_factory=ScalePrior)
    mixed_normal: tuple[int, ...] = ()
    default: Floats | None = None

    @cached_property
    def penalty(self) -> Floats:
        """The precision that the penalties give each coefficient."""
        return penalty_diagonal(self.penalties, self.precisions, len(self.location))

    @property
    def free(self) -> Bools:
        """Which coefficients have no penalty."""
        return self.penalty == 0

    @property
    def heavy_tailed(self) -> Bools:
        """Which coefficients have a t prior to themselves."""
        alone = [each for each in self.penalties if each.is_t_prior]
        return penalty_diagonal(alone, np.ones(len(alone)), len(self.location)) > 0

    def log_marginal(self, beta: Floats) -> Floats:
        """Give the log density of each row with every λ integrated out, up to a constant."""
        gaps = beta - self.location
        normal = -np.vecdot(gaps @ self.precision, gaps) / 2
        return sum((penalty.log_marginal(beta) for penalty in self.penalties), normal)

    def log_density(self, beta: Floats) -> float:
        """Give the log density at the current precisions, up to a constant."""
        gap = beta - self.location
        return float(-(gap @ self.precision @ gap + self.penalty @ beta**2) / 2)

    def gradient(self, beta: Floats) -> Floats:
        """Differentiate `log_density`."""
        return self.precision @ (self.location - beta) - self.penalty * beta

    def curvature(self) -> Floats:
        """Give the negative Hessian of `log_density`."""
        return self.precision + np.diag(self.penalty)

    def flattened(self) -> "Prior":
        """Return the prior with the penalties alone."""
        return replace(self, precision=np.zeros_like(self.precision))

    def tightened(self, precision: Floats, location: Floats) -> "Prior":
        """Multiply the prior by another normal density."""
        total = self.precision + precision
        pull = self.precision @ self.location + precision @ location
        return replace(self, precision=total, location=np.linalg.lstsq(total, pull)[0])

    def stan_data(self) -> dict[str, Any]:
        """Give the prior as the Stan programs read it."""
        return {
            "prior_location": self.location,
            "prior_precision": (self.precision + self.precision.T) / 2,
            "scale_parameter_prior": list(astuple(self.scale)),
            **penalties.stan_data(self.penalties, len(self.location)),
        }

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Draw the coefficients."""
        free, beta = self.free, np.zeros((count, len(self.location)))
        if not self.precision.any():
            raise InputError("A flat prior is improper, so nothing can be drawn from it.")
        for each in self.penalties:
            sds = rng.gamma(each.shape, 1 / each.rate, (count, 1)) ** -0.5
            beta[:, each.members] = sds * rng.standard_normal((count, each.members.sum()))
        own = self.precision[np.ix_(free, free)]
        noise = np.linalg.solve(np.linalg.cholesky(own).T, rng.standard_normal((len(own), count)))
        beta[:, free] = (noise - np.linalg.solve(own, self.precision[free] @ beta.T)).T
        return self.location + beta


def build_prior(
    choice: PriorChoice,
    model: Model,
    penalised: Bools,
    scale: "Standardised",
    sd: float,
    *,
    weak: bool = False,
) -> Prior:
    """Express the user's choice of prior on the standardised scale; `sd` is the default's.

    If `weak`, the default stands in for all but the splines' penalties and shrinkage.
    """
    names, of_scale = model.coefficients, ScalePrior()
    slope = scale.slope[: len(names), : len(names)]
    held = [Penalty(curve, rate=model.family.smoothing_rate) for curve in penalised]
    normals: dict[str, float] = {}  # their means
    roots: list[Floats] = []  # of their precisions, a block for each prior
    heavy_tailed: dict[int, StudentT] = {}
    for members, prior in assigned(choice, model):
        if members[0] not in names:
            of_scale = scale_prior(prior, members[0], scale.unit)
        elif isinstance(prior, Normal):
            normals |= dict.fromkeys(members, prior.mean)
            roots.append(np.eye(len(members)) / prior.sd)
        elif isinstance(prior, JointNormal):
            normals |= dict(zip(members, prior.mean.values(), strict=True))
            roots.append(np.linalg.inv(np.linalg.cholesky(prior.covariance)))
        elif isinstance(prior, Shrinkage) and len(members) == 1:  # which is Cauchy's prior
            j = names.index(members[0])
            heavy_tailed[j] = StudentT(1, 0, prior.scale * abs(slope[j, j]))
        elif isinstance(prior, Shrinkage):
            held.append(Penalty(np.isin(names, members), 0.5, prior.scale**2 / 2))
        else:
            heavy_tailed |= dict.fromkeys(map(names.index, members), prior)
    if weak:
        choice, normals, roots, heavy_tailed, of_scale = "default", {}, [], {}, ScalePrior()
    for j, t in heavy_tailed.items():  # a t is a normal whose precision is Gamma
        rate = t.df / 2 * (t.scale / slope[j, j]) ** 2
        held.append(Penalty(np.arange(len(names)) == j, t.df / 2, rate, is_t_prior=True))

    free = penalty_diagonal(held, np.ones(len(held)), len(names)) == 0
    chosen = [names.index(name) for name in normals]
    # The other coefficients keep their marginal distribution under the default prior.
    others = np.linalg.qr((slope * free)[free & [name not in normals for name in names]].T)[0]
    precision = others @ others.T * (0 if choice == "flat" else sd**-2)
    root = block_diagonal(*roots) @ slope[chosen]

    location = slope @ scale.baseline
    location[chosen] = list(normals.values()) - scale.shift[chosen]
    stated = slope[[*chosen, *heavy_tailed]]
    unit_rows = stated / np.linalg.norm(stated, axis=1, keepdims=True)
    not_default = np.vstack([unit_rows, np.eye(len(names))[~free]])
    default = null_space(not_default) if len(not_default) else np.eye(len(names))
    return Prior(
        location=np.linalg.solve(slope, location),
        precision=precision + root.T @ root,
        penalties=tuple(held),
        precisions=np.ones(len(held)),
        stated=unit_rows,
        scale=of_scale,
        mixed_normal=tuple(np.flatnonzero(~free & ~penalised.any(axis=0))),
        default=None if choice == "flat" or not default.size else default,
    )


def mixed_normal_centres(choice: PriorChoice, model: Model) -> Floats:
    """Give the centre of each coefficient with a t or shrinkage prior; NaN for the others."""
    centres = {
        name: prior.location if isinstance(prior, StudentT) else 0.0
        for names, prior in assigned(choice, model)
        for name in names
        if isinstance(prior, StudentT | Shrinkage)
    }
    return np.array([centres.get(name, np.nan) for name in model.coefficients])


def scale_prior(prior: Distribution, name: str, unit: float) -> ScalePrior:
    """Express the stated prior of the positive parameter `name` in multiples of `unit`."""
    if isinstance(prior, Shrinkage):
        raise InputError(f"Shrinkage is for coefficients. Give {name} a Normal or a StudentT.")
    df, location, scale = (_NORMAL_DF, *astuple(prior))[-3:]
    return ScalePrior(0, df, location / unit, unit / scale)

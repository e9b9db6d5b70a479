"""Every family by name, and the target that fits each."""

from collections.abc import Sequence
from dataclasses import replace

from svybayes.errors import InputError
from svybayes.errors.messages import suggestion
from svybayes.estimators.glm.linear import LinearRegression
from svybayes.estimators.glm.negative_binomial import (
    NegativeBinomialRegression,
    TruncatedNegativeBinomialRegression,
)
from svybayes.estimators.glm.ordinal import OrdinalRegression
from svybayes.estimators.glm.target import Regression
from svybayes.estimators.quantile.family import Quantile
from svybayes.estimators.quantile.target import QuantileRegression
from svybayes.estimators.survival.cox import CoxRegression
from svybayes.estimators.survival.families import Cox, Weibull
from svybayes.estimators.survival.weibull import WeibullRegression
from svybayes.inference.sample import Sample
from svybayes.models import Model, ModelMatrix, PriorChoice
from svybayes.models.families.base import Family
from svybayes.models.families.bernoulli import Bernoulli
from svybayes.models.families.categories import Categorical, Ordinal
from svybayes.models.families.counts import NegativeBinomial, Poisson
from svybayes.models.families.gamma import Gamma
from svybayes.models.families.gaussian import Gaussian
from svybayes.models.families.hurdle import HurdleGamma, HurdleNegativeBinomial, HurdlePoisson
from svybayes.numerics.arrays import Floats

FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (
        Gaussian,
        Bernoulli,
        Poisson,
        NegativeBinomial,
        Gamma,
        Ordinal,
        Categorical,
        Quantile,
        HurdlePoisson,
        HurdleNegativeBinomial,
        HurdleGamma,
        Cox,
        Weibull,
    )
}
_OWN_TARGETS: dict[type[Family], type[Regression]] = {
    Gaussian: LinearRegression,
    NegativeBinomial: NegativeBinomialRegression,
    HurdleNegativeBinomial: TruncatedNegativeBinomialRegression,
    Ordinal: OrdinalRegression,
    Quantile: QuantileRegression,
    Cox: CoxRegression,
    Weibull: WeibullRegression,
}
_OTHER_NAMES = {"binomial": "bernoulli", "quasibinomial": "bernoulli", "coxph": "cox"}


def family_named(name: str, quantile: float | None = None, link: str | None = None) -> Family:
    """Return the family with this name and link; `quantile` is for the quantile family alone."""
    if name not in FAMILIES:
        hint = suggestion(_OTHER_NAMES.get(name, name), FAMILIES, "families")
        raise InputError(f"There is no family {name!r}. {hint}")
    if quantile is not None and name != Quantile.name:
        raise InputError(f"A quantile was given for the {name} family. Set the family to quantile.")
    family = (
        FAMILIES[name](link_name=link) if quantile is None else Quantile(quantile, link_name=link)
    )
    return replace(family, link_name=family.link.name)


def regression(model: Model, sample: Sample, choice: PriorChoice) -> Regression:
    """Build the pseudo-posterior of a sample, as the target that suits its family."""
    columns, target = sample.columns, _OWN_TARGETS.get(type(model.family), Regression)
    rows = model.matrices(columns), model.outcome(columns), sample.weights
    return target.prepare(model, *rows, choice, takes_scale_prior=True)


def prepare(
    model: Model, matrices: Sequence[ModelMatrix], y: Floats, weights: Floats, choice: PriorChoice
) -> Regression:
    """Build the regression that a mixed or joint model starts from, given weights on any scale."""
    target = _OWN_TARGETS.get(type(model.family), Regression)
    return target.prepare(model, matrices, y, weights, choice, takes_scale_prior=False)

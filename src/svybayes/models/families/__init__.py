"""The likelihoods. A family is a declaration here and a program in ``stan/``."""

from dataclasses import replace

from svybayes.errors import InputError
from svybayes.errors.messages import suggestion
from svybayes.models.families.base import Family
from svybayes.models.families.bernoulli import Bernoulli
from svybayes.models.families.categories import Categorical, Ordinal
from svybayes.models.families.counts import NegativeBinomial, Poisson
from svybayes.models.families.gamma import Gamma
from svybayes.models.families.gaussian import Gaussian
from svybayes.models.families.hurdle import HurdleGamma, HurdleNegativeBinomial, HurdlePoisson
from svybayes.models.families.quantile import Quantile
from svybayes.models.families.survival import Cox, Weibull

__all__ = ["FAMILIES", "Family", "Quantile", "family_named"]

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

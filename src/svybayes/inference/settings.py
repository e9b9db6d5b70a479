"""The record of how a fit was made."""

import platform
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from typing import Any, Literal, get_args

from svybayes.engine import Sampler, cmdstan_version
from svybayes.errors import InputError
from svybayes.errors.arguments import check_count
from svybayes.errors.messages import listed
from svybayes.inference.sample import PLAUSIBLE_VALUES
from svybayes.models.stated import plain_prior
from svybayes.survey import Design

type Adjustment = Literal["sandwich", "half_sample", "none"]

_PACKAGES = ("svybayes", "cmdstanpy", "formulaic", "numpy", "pandas", "scipy")


@dataclass(frozen=True)
class Settings:
    """How a fit was made, as plain values that can be written as JSON.

    Attributes
    ----------
    formula, family, quantile, prior, plausible_values, adjustment, seed, chains, draws
        As given to `fit`.
    design, design_summary
        The design's arguments and domain, and a line that describes it.
    versions
        The versions of the software.
    options
        The arguments that only some kinds of fit take.
    """

    formula: str
    family: str
    quantile: float | None
    prior: str | dict[str, Any]
    plausible_values: dict[str, list[str]]
    adjustment: Adjustment
    seed: int
    chains: int
    draws: int
    design: dict[str, Any]
    design_summary: str
    versions: dict[str, str]
    options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.adjustment not in (options := get_args(Adjustment.__value__)):
            raise InputError(
                f"The adjustment must be one of {listed(options)}, not {self.adjustment!r}."
            )

    @property
    def copies(self) -> str:
        """What a fit pools, if it has several components."""
        return PLAUSIBLE_VALUES if self.plausible_values else "imputations"

    @classmethod
    def record(
        cls,
        design: Design,
        sampler: Sampler,
        *,
        formula: str,
        family: str,
        prior: Any,
        adjustment: Adjustment,
        seed: int,
        quantile: float | None = None,
        plausible_values: dict[str, list[str]] | None = None,
        **options: Any,
    ) -> "Settings":
        """Check the arguments that every kind of fit takes, and write them down with its own."""
        check_count(seed, "The seed", least=0)
        return cls(
            formula=formula,
            family=family,
            quantile=quantile,
            prior=plain_prior(prior),
            plausible_values=plausible_values or {},
            adjustment=adjustment,
            seed=int(seed),
            chains=int(sampler.chains),
            draws=int(sampler.draws),
            design=design.settings(),
            design_summary=design.describe(),
            versions=dict(software_versions()),
            options=options
            | ({} if sampler.algorithm == "auto" else {"algorithm": sampler.algorithm}),
        )

    def record_cmdstan(self) -> None:
        """Add CmdStan to the versions. It is not looked for until a fit has run it."""
        self.versions["cmdstan"] = cmdstan_version()


@cache
def software_versions() -> dict[str, str]:
    """List the versions of the software that a result depends on."""
    return {name: version(name) for name in _PACKAGES} | {"python": platform.python_version()}

"""Sample from the mode outwards, and return draws only when they pass their checks."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from svybayes.engine.cache import compile_program
from svybayes.engine.diagnostics import convergence_fault, r_hat
from svybayes.engine.importance import resample, smoothed_weights
from svybayes.engine.metropolis import KEPT, run_metropolis
from svybayes.engine.processes import available_cores, one_blas_thread
from svybayes.engine.progress import watching
from svybayes.errors import ConvergenceError, InputError
from svybayes.errors.messages import listed
from svybayes.numerics.arrays import Floats

type Algorithm = Literal["auto", "nuts"]

MIN_DRAWS = 1000
"""The fewest draws, over all chains, on which the convergence checks can be passed reliably."""

_USUAL_DRAWS = 4000  # over all chains
_BATCH = 100  # proposals evaluated together
_PILOT = 100
# The standard deviation of the log ratios bounds how far weights move any mean, in its own.
_NEGLIGIBLE = 0.04
_ENOUGH = 0.85  # effective draws for each one asked for
_EVEN = 0.5  # the least share of the proposals that must be effective
_LEAST_CHAINS = 200  # the spread of their means then gives the effective size to within a tenth
_MAX_THINNING = 64  # a small sample can leave a curve moving slowly between smooth and rough
_MAX_LEAPFROGS = 512  # for each draw kept; a chain that needs more has the wrong metric
_HOPELESS_R_HAT = 1.5  # longer chains would not mend this, but a smaller step may
_ADAPTIVE_ATTEMPTS: list[dict[str, Any]] = [
    {"adapt_engaged": True, "iter_warmup": 1000},
    {"adapt_engaged": True, "iter_warmup": 1000, "adapt_delta": 0.99},
]


@dataclass(frozen=True)
class Sampler:
    """How much to sample.

    Parameters
    ----------
    chains, draws
        The number of chains, and of draws kept from each.
    cores
        The most chains to run at once; by default, as many as the process has cores.
    progress
        Whether to report long work on standard error.
    algorithm : {"auto", "nuts"}
        Whether a fit may try `approximate` before it turns to `runs`.
    """

    chains: int = 4
    draws: int = 1000
    cores: int | None = None
    progress: bool = True
    algorithm: Algorithm = "auto"

    def __post_init__(self) -> None:
        cores = 1 if self.cores is None else self.cores
        counts = {"chains": self.chains, "draws": self.draws, "cores": cores}
        for name, count in counts.items():
            if not isinstance(count, Integral):
                raise InputError(f"{name} is {count!r}; it must be a whole number.")
        if self.chains < 2 or self.chains * self.draws < MIN_DRAWS:
            raise InputError(
                f"{self.chains} chains of {self.draws} draws are too few to check convergence. "
                f"Ask for at least 2 chains and {MIN_DRAWS:,} draws in all."
            )
        if self.cores is not None and self.cores < 1:
            raise InputError(f"cores is {self.cores}; it must be at least 1.")
        if self.algorithm not in (options := get_args(Algorithm.__value__)):
            raise InputError(
                f"The algorithm must be one of {listed(options)}, not {self.algorithm!r}."
            )

    @property
    def is_quick(self) -> bool:
        """Whether fewer draws than usual were asked for, so that no more should be taken."""
        return self.chains * self.draws < _USUAL_DRAWS

    def announce(self, message: str) -> None:
        """Tell the user what is taking time."""
        if self.progress:
            print(message, file=sys.stderr)

    def runs(
        self,
        program: str | Path,
        data: Mapping[str, Any],
        *,
        mode: Mapping[str, Any] | list[Mapping[str, Any]],
        covariance: Floats,
        monitor: Callable[[Floats], Floats],
        names: Sequence[str],
        rng: np.random.Generator,
        adaptive: bool = False,
    ) -> Iterator[Floats]:
        """Sample from a Stan program, and run its chains on for as long as more is asked for.

        Chains that merely mix slowly are run on, and thinned back to the length asked for.
        Those that diverge or stick start again with smaller steps.

        Parameters
        ----------
        program, data
            The program's name in ``stan/`` or the path of an executable, and its data.
        mode
            The value of each parameter at the mode, where the chains start; or a list with a
            starting point for each chain.
        covariance
            The inverse of the curvature there, on the unconstrained scale. A vector stands for
            a diagonal metric.
        monitor, names
            Map draws to the quantities whose convergence is checked, and name those.
        rng
            The source of Stan's seed.
        adaptive
            Whether to learn the metric and step size from the first, for a target far from normal.

        Yields
        ------
        ndarray
            A run of the parameters' values, with shape (chains, draws, parameters), in Stan's
            order: as declared, with the first index of each running fastest.

        Raises
        ------
        ConvergenceError
            If the most careful attempt still fails a check.
        """
        executable = (
            program if isinstance(program, Path) else compile_program(program, self.announce)
        )
        from svybayes.engine.cmdstan import Run, run_chains  # which imports cmdstanpy

        parameters = list(mode[0] if isinstance(mode, list) else mode)
        common = {
            "chains": self.chains,
            "parallel_chains": min(self.chains, self.cores or available_cores()),
            "metric": "diag_e" if covariance.ndim == 1 else "dense_e",
        }
        # Drawn once, so that the caller's later numbers do not depend on how many runs it takes.
        seeds = np.random.default_rng(int(rng.integers(2**31)))

        def sample(**options: Any) -> Run:
            options |= common | {"seed": int(seeds.integers(2**31))}
            return run_chains(executable, data, parameters, options, self.announce)

        fault = None
        for attempt in _ADAPTIVE_ATTEMPTS if adaptive else _attempts(covariance):
            if fault:
                self.announce(f"Sampling again with smaller steps, because {fault}.")
            run = sample(inits=mode, inv_metric=covariance, iter_sampling=self.draws, **attempt)
            kept, thin = run.values, 1
            while True:
                monitored = monitor(kept)
                fault = convergence_fault(monitored, names, run.divergences)
                while fault is None:
                    yield kept
                    run = sample(iter_sampling=self.draws * thin, **run.continuation)
                    kept = run.values[:, thin - 1 :: thin]
                    if run.divergences:  # these chains are known to mix, so nothing else is checked
                        fault = convergence_fault(monitored, names, run.divergences)
                slow = not run.divergences and r_hat(monitored).max() < _HOPELESS_R_HAT
                if not slow or thin == _MAX_THINNING or thin * run.leapfrogs > _MAX_LEAPFROGS:
                    break
                self.announce(f"Running the chains for twice as long, because {fault}.")
                run = sample(iter_sampling=self.draws * thin, **run.continuation)
                kept = np.concatenate([kept, run.values[:, thin - 1 :: thin]], axis=1)[:, 1::2]
                thin *= 2
        raise ConvergenceError(
            f"The sampler did not converge, even with a long warm-up: {fault}. "
            "The data may say too little about some term: simplify the model, merge rare "
            "levels, set an informative prior, or ask for more draws."
        )

    def approximate(
        self, log_ratios: Callable[[Floats], Floats], dimension: int, rng: np.random.Generator
    ) -> tuple[Floats, str] | None:
        """Sample, without Stan, a target that has been transformed to be roughly standard normal.

        It evaluates the target only as often as its distance from the normal demands. Normal
        draws stand as they are if a few evaluations show that weights would change nothing. Next
        come importance resampling, and then Metropolis chains.

        Parameters
        ----------
        log_ratios
            Gives the target's log density less the standard normal's, up to a constant, at each
            row of an array.

        Returns
        -------
        tuple or None
            The draws, a row each, and the method's name; None if every method fails its check.
        """
        count, evaluated = self.chains * self.draws, 0
        with (
            one_blas_thread(),
            watching(lambda: f"{evaluated:,} evaluations", self.announce),
            ThreadPoolExecutor(self.cores or available_cores()) as pool,
        ):

            def evaluate(z: Floats) -> Floats:
                nonlocal evaluated
                # The batches are the same on any number of cores, and so are their sums.
                batches, ratios = np.split(z, range(_BATCH, len(z), _BATCH)), []
                for batch in pool.map(log_ratios, batches):
                    ratios.append(np.where(np.isfinite(batch), batch, -np.inf))
                    evaluated += len(batch)
                return np.concatenate(ratios)

            z = rng.standard_normal((count, dimension))
            ratios = evaluate(z[:_PILOT])
            if np.isfinite(ratios).all() and ratios.std() < _NEGLIGIBLE:
                return z, "laplace"
            ratios = np.append(ratios, evaluate(z[_PILOT:]))
            while (weights := smoothed_weights(ratios)) is not None:
                effective = 1 / (weights @ weights)
                if effective >= _ENOUGH * count:
                    return z[resample(weights, count, rng)], "importance"
                if effective < _EVEN * len(z):
                    break
                more = rng.standard_normal((int(len(z) * (count / effective - 1)), dimension))
                z, ratios = np.vstack([z, more]), np.append(ratios, evaluate(more))
            if not np.isfinite(ratios.max()):
                return None
            # Capped weights start the chains near the target, yet from many different points.
            cap = np.sort(ratios[np.isfinite(ratios)])[-_LEAST_CHAINS:][0]
            chains = max(-(-count // KEPT), _LEAST_CHAINS)
            starts = z[resample(np.exp(np.minimum(ratios - cap, 0)), chains, rng)]
            draws = run_metropolis(evaluate, starts, rng)
        return None if draws is None else (draws.reshape(-1, dimension)[:count], "metropolis")


def _attempts(covariance: Floats) -> list[dict[str, Any]]:
    """List the ways to tune the sampler, cheapest first.

    In the curvature's metric a near-normal target is a standard normal, whose best step size is
    known, so only the last attempt spends time on learning a metric and a step size.
    """
    # The energy error of a leapfrog step grows as dimension × step⁴.
    dimension = len(covariance)
    step = min(0.9 if dimension <= 4 else 0.75, 1.8 * dimension**-0.25)
    return [
        {"step_size": step, "adapt_engaged": False, "iter_warmup": 50},
        {"step_size": step / 3, "adapt_engaged": False, "iter_warmup": 50},
        {"step_size": step / 3, "adapt_engaged": True, "iter_warmup": 1000, "adapt_delta": 0.99},
    ]

"""Short runs of a Stan program, for a simulation that fits it to thousands of small samples.

`Sampler` gives an analyst draws that are good to the last digit printed. A simulation averages
over its replications, so each may be rougher, and then cmdstanpy's own work outweighs Stan's.
These functions call the executable directly.
"""

import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import stanio

from svybayes.engine.cache import compile_program
from svybayes.engine.diagnostics import ess_bulk, r_hat
from svybayes.engine.evaluator import evaluating
from svybayes.engine.programs import program_files
from svybayes.errors import ConvergenceError, StanError
from svybayes.errors.signals import exiting_cleanly
from svybayes.numerics.arrays import Floats

CHAINS = 2
MAX_R_HAT = 1.05
MIN_ESS = 50
"""With this many effective draws, Monte Carlo error adds 2% to the variance of a posterior mean."""


def sample(
    program: str,
    data: Mapping[str, Any],
    variable: str,
    *,
    start: Mapping[str, Any],
    covariance: Floats,
    step: float,
    draws: int,
    seed: int,
) -> Floats:
    """Run NUTS, and return a vector's draws, a row each, once they pass their checks.

    The first try trusts the guesses that it is given. The later ones warm up as Stan usually does,
    so the draws are the program's even if it has been edited and the guesses are far off.

    Parameters
    ----------
    program, data, variable
        The program's name in ``stan/``, its data, and the vector to return. A program in
        ``stan/examples/`` has just ``theta``, its unconstrained parameters: see `constrained`.
    start, covariance, step
        A guess at each parameter, one at their covariance on the unconstrained scale, and the step
        size that suits that metric.
    draws, seed
        The draws to keep from each chain, and Stan's seed.

    Raises
    ------
    ConvergenceError
        If the most careful try still diverges, or fails `MAX_R_HAT` or `MIN_ESS`.
    """
    nuts = "algorithm=hmc engine=nuts metric=dense_e"
    tries = [
        (1, f"num_warmup=20 adapt engaged=0 {nuts} metric_file=metric.json stepsize={step}"),
        (2, f"num_warmup=20 adapt engaged=0 {nuts} metric_file=metric.json stepsize={step / 2}"),
        (2, f"num_warmup=400 adapt delta=0.9 {nuts}"),
        (10, f"num_warmup=1000 adapt delta=0.99 {nuts}"),
    ]
    with _folder(data=data, start=start, metric={"inv_metric": covariance}) as folder:
        for thin, tuning in tries:
            length = f"num_chains={CHAINS} num_samples={draws * thin} thin={thin}"
            try:
                _call(
                    program, folder, f"sample {length} {tuning} init=start.json random seed={seed}"
                )
            except StanError:
                if "metric_file" in tuning:
                    continue  # an edited program may have other parameters than the metric has
                raise
            chains = [_read(folder / f"output_{chain + 1}.csv") for chain in range(CHAINS)]
            values = np.stack([_columns(*chain, f"{variable}.") for chain in chains])
            diverged = any(_columns(*chain, "divergent__").any() for chain in chains)
            if not diverged and _mixed(values):
                return values.reshape(-1, values.shape[-1])
    cause = "diverged" if diverged else "did not mix"
    raise ConvergenceError(f"The chains of {program}.stan {cause}, even after a long warm-up.")


def gradients(program: str, data: Mapping[str, Any], points: Floats) -> Floats:
    """Return the gradient of the program's log density at each row of unconstrained `points`."""
    return _columns(*_log_prob(program, data, points), "g_")


def log_densities(program: str, data: Mapping[str, Any], points: Floats) -> Floats:
    """Return that log density itself, up to a constant."""
    return _columns(*_log_prob(program, data, points), "lp__")[:, 0]


def constrained(
    program: str, data: Mapping[str, Any], points: Floats, variables: Sequence[str]
) -> Floats:
    """Return some variables of a program in ``stan/examples/``, at each row of its `points`."""
    with evaluating(_executable(program), data) as running:
        return running.outputs(points, running.columns(*variables))


def _log_prob(program: str, data: Mapping[str, Any], points: Floats) -> tuple[list[str], Floats]:
    with _folder(data=data, points={"params_r": points}) as folder:
        _call(program, folder, "log_prob unconstrained_params=points.json", figures=17)
        return _read(folder / "output.csv")


def _mixed(chains: Floats) -> bool:
    return bool(r_hat(chains).max() <= MAX_R_HAT and ess_bulk(chains).min() >= MIN_ESS)


@contextmanager
def _folder(**files: Mapping[str, Any]) -> Iterator[Path]:
    with exiting_cleanly(), tempfile.TemporaryDirectory(prefix="svybayes-") as name:
        for stem, values in files.items():
            Path(name, f"{stem}.json").write_text(stanio.dump_stan_json(values))
        yield Path(name)


def _call(program: str, folder: Path, arguments: str, figures: int = 8) -> None:
    files = f"data file=data.json output file=output.csv refresh=0 sig_figs={figures}"
    command = [str(_executable(program)), *arguments.split(), *files.split()]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise StanError(f"{program}.stan stopped. {done.stderr.strip()}")


def _executable(program: str) -> Path:
    return _compiled(program, tuple(file.read_bytes() for file in program_files(program)))


@cache
def _compiled(program: str, sources: tuple[bytes, ...]) -> Path:
    """Compile a program, or check the cached executable, once for each version of its sources."""
    return compile_program(program)


def _read(file: Path) -> tuple[list[str], Floats]:
    header, *rows = (line for line in file.read_text().splitlines() if not line.startswith("#"))
    return header.split(","), np.loadtxt(rows, delimiter=",", ndmin=2)


def _columns(names: list[str], table: Floats, prefix: str) -> Floats:
    return table[:, [name.startswith(prefix) for name in names]]

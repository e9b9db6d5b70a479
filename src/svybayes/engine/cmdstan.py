"""One run of a compiled program's chains, through cmdstanpy."""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, override

import cmdstanpy
import stanio

from svybayes.engine.processes import stoppable
from svybayes.engine.progress import draws_written, watching
from svybayes.engine.toolchain import NO_ROOM
from svybayes.errors import StanError
from svybayes.errors.signals import exiting_cleanly
from svybayes.numerics.arrays import Floats


@dataclass(frozen=True)
class Run:
    """What the chains gave.

    Attributes
    ----------
    values
        The parameters' draws, with shape (chains, draws, parameters).
    divergences, leapfrogs
        The number of divergent transitions, and the mean number of steps in a transition.
    continuation
        The options that take each chain on from where it stopped.
    """

    values: Floats
    divergences: int
    leapfrogs: float
    continuation: dict[str, Any]


def run_chains(
    executable: Path,
    data: Mapping[str, Any],
    parameters: list[str],
    options: Mapping[str, Any],
    announce: Callable[[str], None],
) -> Run:
    """Run NUTS with cmdstanpy's `options`. However it ends, no process or file is left."""
    text = stanio.dump_stan_json(data)  # cmdstanpy would stream it through Python's slow encoder
    # Chains that take turns may as well share a process, with the same draws, if they share a step.
    shared = options["parallel_chains"] == 1 and isinstance(options.get("step_size"), float)
    try:
        with (
            exiting_cleanly(),
            cmdstanpy.disable_logging(),
            tempfile.TemporaryDirectory(prefix="svybayes-") as name,
        ):
            folder = Path(name)
            (folder / "data.json").write_text(text)
            sample = partial(
                _Model(exe_file=executable).sample,
                folder / "data.json",
                sig_figs=12,  # with huge counts, draws differ only from the eighth figure on
                output_dir=folder,
                show_progress=False,
                force_one_process_per_chain=not shared,
                **options,
            )
            draws = options["chains"] * options["iter_sampling"]
            with watching(lambda: f"{draws_written(folder):,} of {draws:,} draws", announce):
                result = stoppable(sample, folder)
            return _read(result, parameters, options)
    except OSError as error:
        raise StanError(f"Could not write Stan's temporary files ({error}). {NO_ROOM}") from error
    except ValueError as error:  # Stan does not notice when its own writes fail
        raise StanError(f"Could not read Stan's draws ({error}). {NO_ROOM}") from error
    except RuntimeError as error:
        # cmdstanpy wraps Stan's own words in a list of files that no longer exist.
        said = str(error).removeprefix("Error during sampling:").split("Command and output")[0]
        cause = said.strip() or "It may have run out of memory or disk space."
        raise StanError(f"Stan stopped while sampling. {cause}") from error


def _read(result: cmdstanpy.CmdStanMCMC, parameters: list[str], options: Mapping[str, Any]) -> Run:
    table = result.draws().swapaxes(0, 1)
    column, variables = result.column_names.index, result.metadata.stan_vars
    parameters = [name for name in parameters if name in variables]  # Stan omits an empty one
    learnt = result.inv_metric if options["adapt_engaged"] else None
    continuation = {
        "inits": [
            {name: variables[name].extract_reshape(chain[-1]) for name in parameters}
            for chain in table
        ],
        "inv_metric": options["inv_metric"] if learnt is None else list(learnt),
        "step_size": table[:, -1, column("stepsize__")].tolist(),
        "adapt_engaged": False,
        "iter_warmup": 0,
    }
    own = sorted(index for name in parameters for index in variables[name].columns())
    divergences = int(table[..., column("divergent__")].sum())
    leapfrogs = float(table[..., column("n_leapfrog__")].mean())
    return Run(table[..., own], divergences, leapfrogs, continuation)


class _Model(cmdstanpy.CmdStanModel):
    """A model that asks its executable how it was built only once, and not twice in every run."""

    @override
    def exe_info(self) -> dict[str, str]:
        return _exe_info(self.exe_file)


@cache
def _exe_info(executable: str) -> dict[str, str]:
    return cmdstanpy.CmdStanModel(exe_file=executable).exe_info()

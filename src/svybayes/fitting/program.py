"""``fit_stan``: from a weighted Stan program and a design to adjusted draws."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from svybayes.engine import Sampler
from svybayes.engine.source import Source, read_source
from svybayes.errors import InputError
from svybayes.errors.arguments import as_names
from svybayes.errors.messages import suggestion
from svybayes.estimators.program import contract
from svybayes.estimators.program.contract import Data, Program
from svybayes.estimators.program.posterior import ProgramPosterior
from svybayes.estimators.program.result import StanFit
from svybayes.estimators.program.target import ProgramTarget
from svybayes.inference.pipeline import check_df, run
from svybayes.inference.sample import Sample, as_designs, select_rows
from svybayes.inference.settings import Adjustment, Settings
from svybayes.numerics.arrays import Ints
from svybayes.survey import Design


def fit_stan(
    program: str | Path,
    data: Data,
    design: Design | Sequence[Design],
    *,
    domain: str | ArrayLike | None = None,
    report: str | Sequence[str] | None = None,
    adjustment: Adjustment = "sandwich",
    seed: int = 1,
    chains: int = 4,
    draws: int = 1000,
    cores: int | None = None,
    progress: bool = True,
) -> StanFit:
    """Sample a weighted Stan program of your own, and adjust the draws for the design.

    The adjustment is made on the unconstrained scale, and the program's variables are then
    recomputed, so every constraint holds.

    Parameters
    ----------
    program
        The program's path, or its text. It must read a vector ``weights``, write a vector
        ``log_lik`` of the rows' unweighted log-likelihoods, and add their dot product to its
        target. All three are checked.
    data
        The rest of its data. Either a function that makes them from a frame of the rows in the
        fit; or a mapping that covers every row of the design, in order, in which case the rows
        outside the fit get a weight of zero. The weights are filled in, scaled to sum to the
        number of rows in the fit.
    design
        The sample and its design; or, if `data` is a function, a design for each imputation.
    report
        The variables to summarise. By default, all that are functions of the adjusted parameters,
        less those with a value for each row.
    domain, adjustment, seed, chains, draws, cores, progress
        As in `fit`.

    Returns
    -------
    StanFit

    Raises
    ------
    InputError
        If the program does not parse, breaks the terms above, or refuses its data.
    ConvergenceError
        If the chains fail a convergence check. No fit is returned in that case.
    StanError
        If CmdStan is missing or fails.

    Examples
    --------
    >>> fit_stan("shares.stan", lambda rows: {"N": len(rows), "K": 3, "y": rows["code"]}, design)
    """
    sampler = Sampler(chains, draws, cores, progress)
    source = read_source(program)
    contract.check_declarations(source)
    wanted = None if report is None else _known(as_names(report, "report"), source)
    designs = as_designs(design, domain)
    if len(designs) > 1 and not callable(data):
        raise InputError("With a design for each imputation, give the data as a function of rows.")
    settings = Settings.record(
        designs[0],
        sampler,
        formula=source.name,
        family="Stan program",
        prior="the program's own",
        adjustment=adjustment,
        seed=seed,
        code=source.code,
        report=wanted,
    )
    samples = [select_rows(each, each.frame[[]]) for each in designs]
    check_df(settings, samples)
    laid_out = [contract.lay_out(source, data, sample) for sample in samples]
    executable = source.compile(sampler.announce)
    targets = [
        ProgramTarget(Program(executable, *fields), _units(sample))
        for fields, sample in zip(laid_out, samples, strict=True)
    ]
    found = zip(targets, run(settings, sampler, samples, lambda i, _: targets[i]), strict=True)
    components = tuple(ProgramPosterior.of(*pair, wanted) for pair in found)
    if any(each.model.terms != components[0].model.terms for each in components):
        raise InputError("The program reports different variables in different imputations.")
    return StanFit(settings, components)


def _units(sample: Sample) -> Ints:
    return np.unique(sample.design.variance_units(sample.rows), return_inverse=True)[1]


def _known(names: list[str], source: Source) -> list[str]:
    for name in names:
        if name not in source.outputs:
            hint = suggestion(name, list(source.outputs), "variables")
            raise InputError(f"{source.name} has no variable {name!r} to report. {hint}")
    return list(dict.fromkeys(names))

"""Read the arguments that declare a design: its weights, and its stages or its replicates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import argument_and_flag
from svybayes.numerics.arrays import Floats
from svybayes.survey.columns import choice, names, read_ids, read_weights
from svybayes.survey.linearisation import Linearisation
from svybayes.survey.replicates.methods import METHODS, multipliers, read_type
from svybayes.survey.replicates.variance import Replication
from svybayes.survey.replicates.weights import find_columns, read_replicates
from svybayes.survey.stages import LONELY_RULES, Stage, read_stages


def declare(
    frame: pd.DataFrame,
    weights: str | None,
    strata: str | None,
    psu: str | Sequence[str] | None,
    *,
    fpc: str | Sequence[str] | None,
    lonely_psu: str,
    replicates: str | Sequence[str] | None,
    replicate_type: str | None,
    fay_rho: float | None,
    multiplier: float | Sequence[float] | None,
) -> tuple[dict[str, Any], Linearisation | Replication]:
    """Give the arguments of `Design` as JSON can hold them, and the variance that they imply."""
    _refuse_stacked_imputations(frame)
    main = None if weights is None else read_weights(frame, weights)
    psu, fpc = names(psu), names(fpc)
    lonely_psu = choice(lonely_psu, LONELY_RULES, "lonely_psu")
    settings: dict[str, Any] = {
        "weights": weights,
        "strata": strata,
        "psu": psu or None,
        "fpc": fpc or None,
        "lonely_psu": lonely_psu,
        "replicates": None,
        "replicate_type": None,
        "fay_rho": None,
        "multiplier": None,
    }
    if replicates is None:
        _refuse_unused(
            {"replicate_type": replicate_type, "fay_rho": fay_rho, "multiplier": multiplier},
            f"needs replicate weights. Name them with {argument_and_flag('replicates')}",
        )
        stages = read_stages(frame, strata, psu, fpc, lonely_psu)
        main = _implied_weights(stages[-1], has_fpc=bool(fpc)) if main is None else main
        return settings, Linearisation(stages, main, lonely_psu)

    if weights is None or main is None:
        raise InputError(
            "Replicate weights need the main weight too. Name it with "
            f"{argument_and_flag('weights')}."
        )
    name = read_type(replicate_type, fay_rho, has_multiplier=multiplier is not None)
    unused = ["fpc"] if name == "jkn" else ["strata", "psu", "fpc"]
    _refuse_unused(
        {key: settings[key] for key in unused},
        "cannot be combined with replicate weights, which stand for the whole design. "
        "Give one or the other",
    )
    columns = find_columns(frame, replicates, weights)
    matrix = read_replicates(frame, columns, main, weights)
    ids = None if strata is None else read_ids(frame, strata, "stratum")
    method = METHODS[name](matrix, main, ids, fay_rho)
    variance = Replication(matrix, main, multipliers(method, multiplier), method.describe())
    settings |= {"replicates": columns, "replicate_type": name}
    if fay_rho is not None:
        settings["fay_rho"] = float(fay_rho)
    if multiplier is not None:
        settings["multiplier"] = np.asarray(multiplier, dtype=np.float64).tolist()
    return settings, variance


def _implied_weights(last: Stage, *, has_fpc: bool) -> Floats:
    """Weight rows that came with no weights: equally, or by their sampling fractions if known."""
    if not has_fpc:
        return np.ones(len(last.unit))
    chance = (last.reach * last.fraction)[last.stratum[last.unit]]
    if not chance.all():
        raise InputError(
            f"With no weights, {argument_and_flag('fpc')} must give every stage's population size "
            "or sampling fraction, from which the weights follow."
        )
    return np.asarray(1 / chance)


def _refuse_stacked_imputations(frame: pd.DataFrame) -> None:
    """Refuse Stata's long imputations, in which each person would count several times."""
    if list(frame.columns).count("_mi_m") == 1 and frame["_mi_m"].nunique() > 1:
        raise InputError(
            "The data are imputations that Stata has stacked, so they repeat people. Give "
            "--imputation _mi_m (in Python, make a Design of each frame that "
            "split_imputations(frame, '_mi_m') gives)."
        )


def _refuse_unused(options: dict[str, Any], reason: str) -> None:
    for argument, value in options.items():
        if value is not None:
            raise InputError(f"{argument_and_flag(argument)} {reason}.")

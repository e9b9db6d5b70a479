"""Fit a model again with something changed: its formula, its rows or its prior."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from inspect import signature
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from svybayes.answers.fit import Fit
from svybayes.errors import InputError
from svybayes.estimators.glm.formula_fit import FormulaFit
from svybayes.estimators.joint.result import JointFit
from svybayes.fitting.joint import fit_joint
from svybayes.fitting.regression import fit as fit_regression
from svybayes.models.stated import prior_from_plain
from svybayes.survey import Design

_OWN_CALLS: dict[type[Fit], Callable[..., Fit]] = {JointFit: fit_joint}


def designs_of(fit: Fit) -> list[Design]:
    """Give a fit's design, or that of each imputation, with its domain."""
    if not isinstance(fit, Fit):
        raise InputError(f"This needs a fit, not this {type(fit).__name__}.")
    designs = [posterior.sample.design for posterior in fit.components]
    return designs[:1] if fit.settings.plausible_values else designs


def check_refittable(fit: Fit) -> None:
    """Refuse anything but the fit of a formula, with its rows."""
    designs_of(fit)
    if not isinstance(fit, FormulaFit):
        raise InputError("This fits the model again, which needs a formula, not a Stan program.")


def refit(fit: Fit, designs: Sequence[Design] | None = None, **changes: Any) -> Fit:
    """Repeat the call that made a fit, on other designs or with other arguments."""
    check_refittable(fit)
    designs, settings = designs or designs_of(fit), fit.settings
    call = _OWN_CALLS.get(type(fit), fit_regression)
    given = vars(settings) | settings.options | {"prior": prior_from_plain(settings.prior)}
    given |= {"design": designs[0] if len(designs) == 1 else designs} | changes
    return call(**{name: given[name] for name in signature(call).parameters if name in given})


def on_common_rows(fits: Mapping[str, Fit]) -> dict[str, Fit]:
    """Fit models again, where need be, on the rows that they all use."""
    samples = [each.sample for fit in fits.values() for each in fit.components]
    if not all(np.array_equal(s.design.index, samples[0].design.index) for s in samples):
        raise InputError("These models were fitted to different data, so they share no rows.")
    frames = [fit.components[0].sample.design.frame for fit in fits.values()]
    used = {name for sample in samples for name in sample.columns.columns}
    used |= {fit.settings.design["weights"] for fit in fits.values()}
    if any(_reordered(a, b, used) for a, b in combinations(frames, 2)):
        raise InputError(
            "These models' data have their rows in different orders, so the rows cannot be "
            "matched. Fit them all to one Design."
        )
    rows = reduce(np.intersect1d, (sample.rows for sample in samples))
    kept = np.isin(np.arange(len(samples[0].design.weights)), rows)
    return {
        name: fit
        if all(len(each.sample.rows) == len(rows) for each in fit.components)
        else refit(fit, [design.subset(kept) for design in designs_of(fit)])
        for name, fit in fits.items()
    }


def _reordered(one: pd.DataFrame, other: pd.DataFrame, names: set[str]) -> bool:
    """Tell whether two frames have the same rows, as far as some columns show, in two orders."""
    if not (shared := list(names.intersection(one.columns, other.columns))):
        return False
    a, b = (pd.util.hash_pandas_object(x[shared], index=False) for x in (one, other))
    return not a.equals(b) and np.array_equal(np.sort(a), np.sort(b))

"""Functions that learn from the rows they first see, such as a centre or a spline's knots."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import listed
from svybayes.expressions.values import number
from svybayes.numerics.arrays import Floats


def _from_formulaic(name: str, x: Any, /, *args: Any, state: Any, **options: Any) -> Any:
    from formulaic.transforms import TRANSFORMS

    apply = partial(TRANSFORMS[name], _state=state, **options)
    if not isinstance(x, pd.Series):  # the columns of another transform
        return apply(x, *args)
    values = number(x).to_numpy()
    present = ~np.isnan(values)
    result = apply(values[present], *args)
    if isinstance(result, dict) or np.ndim(result) != 1:
        return result if present.all() else apply(values, *args)
    filled = np.full(len(x), np.nan)
    filled[present] = result
    return pd.Series(filled, x.index, copy=False)


def _natural_spline(
    x: pd.Series, df: Any = None, knots: Any = None, Boundary_knots: Any = None, *, state: Any
) -> Floats:
    """Give R's ``ns``: cubic B-splines, constrained to be straight beyond the boundary knots."""
    from scipy.interpolate import BSpline

    values = number(x).to_numpy()
    if "knots" not in state:
        if (df is None) == (knots is None) or (knots is None and df not in range(1, 501)):
            raise InputError("Give ns() either df, a whole number, or a list of inner knots.")
        low, high = Boundary_knots or (np.nanmin(values), np.nanmax(values))
        if knots is None:
            inside = values[(values >= low) & (values <= high)]
            knots = np.quantile(inside, np.arange(1, df) / df)
        state["knots"] = _increasing([low, *np.sort(np.atleast_1d(knots)), high])
    ends = state["knots"][0], state["knots"][-1]
    padded = np.pad(state["knots"], 3, mode="edge")
    all_but_first = np.eye(len(padded) - 4)[:, 1:]
    curvature = BSpline(padded, all_but_first, 3)(ends, nu=2)
    basis = BSpline(padded, all_but_first @ np.linalg.qr(curvature.T, "complete")[0][:, 2:], 3)
    nearest = np.clip(values, *ends)
    columns: Floats = basis(nearest)
    beyond = np.flatnonzero(nearest != values)
    columns[beyond] += (values - nearest)[beyond, None] * basis(nearest[beyond], nu=1)
    return columns


def _restricted_spline(x: pd.Series, knots: Any = 5, *, state: Any) -> Floats:
    """Give Harrell's ``rcs``: x itself, then a truncated cubic for each knot but the last two."""
    values = number(x).to_numpy()
    if "knots" not in state:
        if np.size(knots) < 3 if isinstance(knots, list) else knots not in range(3, 501):
            raise InputError("Give rcs() three knots or more: rcs(x, 4) or rcs(x, [20, 45, 70]).")
        if not isinstance(knots, list):
            outer = 0.1 if knots == 3 else 0.05 if knots < 7 else 0.025
            knots = np.nanquantile(values, np.linspace(outer, 1 - outer, knots))
        state["knots"] = _increasing(np.sort(knots))
    t = np.array(state["knots"])
    cubes = np.maximum(values[:, None] - t, 0) ** 3 / (t[-1] - t[0]) ** 2
    share = (t[-1] - t[:-2]) / (t[-1] - t[-2])
    bends = cubes[:, :-2] - share * cubes[:, [-2]] + (share - 1) * cubes[:, [-1]]
    return np.column_stack([values, bends])


def _increasing(knots: Any) -> list[float]:
    if not (np.diff(knots) > 0).all():
        raise InputError(
            f"Its knots would be {listed(map(float, knots))}, which must all differ and lie within "
            "the boundary. Ask for fewer, or list them yourself."
        )
    return [float(knot) for knot in knots]


TRANSFORMS: dict[str, Callable[..., Any]] = {
    **{name: partial(_from_formulaic, name) for name in ("bs", "center", "poly", "scale")},
    "ns": _natural_spline,
    "rcs": _restricted_spline,
}

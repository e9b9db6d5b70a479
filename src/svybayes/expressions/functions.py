"""The table of the functions that an expression may call."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from svybayes.expressions import labelled, operations, recoding

_UFUNCS = (
    *("abs", "ceil", "cos", "exp", "floor", "log", "log10", "log1p", "log2"),
    *("maximum", "minimum", "power", "sin", "sqrt", "square"),
)
UNNAMED_ARGUMENTS = {name: (getattr(np, name).nin,) for name in _UFUNCS} | {
    **{"clip": (3,), "round": (1, 2), "where": (3,), "ifelse": (3,)},
    **{"I": (1,), "isin": (2,), "is.na": (1,), "code": (1,), "label": (1,)},
}
"""How many arguments some functions take. One more would be NumPy's `out`."""

# None is a lambda, since a model is pickled to be fitted in other processes.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "where": recoding.where,
    "ifelse": recoding.where,
    "case_when": recoding.case_when,
    "cut": recoding.cut,
    "quantile_groups": recoding.quantile_groups,
    "factor": recoding.factor,
    "row_sum": recoding.row_sum,
    "row_mean": recoding.row_mean,
    "code": labelled.code,
    "label": labelled.label,
    "is.na": operations.is_missing,
    "isin": operations.isin,
    "I": operations.as_is,
    "round": operations.rounded,
    **{name: partial(operations.calculate, getattr(np, name)) for name in (*_UFUNCS, "clip")},
}

ELSEWHERE = {
    "as.factor": "Write C(x) for R's as.factor(x).",
    "relevel": "Write C(x, Treatment(level)).",
    "C": "Outside a formula, write factor(x).",
    "ordered": "Write factor(x, levels=[...]), with the levels from low to high.",
    **dict.fromkeys(["if_else", "iif", "cond"], "Write where(test, a, b)."),
    **dict.fromkeys(["recode", "select"], "Write case_when(test, a, test, b, default=c)."),
    **dict.fromkeys(["ntile", "xtile", "qcut"], "Write quantile_groups(x, 5)."),
    **dict.fromkeys(["sum", "rowSums", "rowtotal"], "To add across a row, write row_sum(a, b)."),
    **dict.fromkeys(["mean", "rowMeans"], "To average across a row, write row_mean(a, b)."),
    **dict.fromkeys(["max", "pmax"], "For the greater of two, write maximum(a, b)."),
    **dict.fromkeys(["min", "pmin"], "For the lesser of two, write minimum(a, b)."),
    **dict.fromkeys(["isna", "isnan", "isnull", "missing"], "Write is.na(x)."),
    "ln": "Write log(x).",
}
"""What to write for a function of R, Stata or pandas."""

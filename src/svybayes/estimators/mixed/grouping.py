"""Read a sample's groups, and refuse those that cannot support the model."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.estimators.mixed.likelihood.layout import is_nested
from svybayes.estimators.mixed.weights.clustering import of_groups
from svybayes.estimators.mixed.weights.scaling import Varying
from svybayes.inference.sample import Sample
from svybayes.models import Formula
from svybayes.models.columns import refuse_two_spellings
from svybayes.models.families import Family
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey.columns import read_ids

MIN_GROUPS, MIN_DOMAINS = 5, 3
"""The fewest sampled groups, or domains, of two or more rows from which a variance is estimated."""

MAX_WIDTH = 8
"""The most effects that one group may have."""


def refuse_unsupported(formula: Formula, family: Family) -> None:
    """Refuse varying terms that cannot be fitted, before any row is read."""
    if not family.takes_group_effects:
        link = f" with the {family.link.name} link" * (len(family.links) > 1)
        raise InputError(
            f"The {family.name} family takes no term such as {formula.varying[0].text}{link}. "
            "Remove it: the design's PSUs already allow for clustering in the intervals."
        )


def read_codes(sample: Sample, columns: Sequence[str]) -> Ints:
    """Code the combinations of some columns, in the order of their values."""
    codes = np.zeros(len(sample.rows), dtype=np.intp)
    for name in columns:
        refuse_two_spellings(sample.columns[name], "rename one")
        own = read_ids(sample.columns, name, "group")
        codes = (
            np.unique(codes * (own.max() + 1) + own, return_inverse=True)[1] if codes.any() else own
        )
    _refuse_reused_ids(sample, columns, codes)
    return codes


def read_psus(sample: Sample) -> Ints:
    """Code the design's independent units, with one of its own for a row that is in none."""
    units = sample.design.variance_units(sample.rows)
    alone = units.max() + 1 + np.arange(len(units))
    return np.asarray(pd.factorize(np.where(units < 0, alone, units))[0])


def refuse_inestimable(terms: Sequence[Varying], X: Floats, y: Floats, outcome: str) -> None:
    """Refuse terms whose variance the rows cannot tell. `X` has orthonormal columns."""
    for term in terms:
        name, codes, sizes = term.name, term.codes, np.bincount(term.codes)
        if (count := np.sum(sizes > 1)) < (least := MIN_GROUPS if term.sampled else MIN_DOMAINS):
            raise InputError(
                f"{name} has {count} groups with two or more rows in the fit, and their variance "
                f"needs at least {least}. For so few, write C({name}); if each row is a group, "
                "remove the term."
            )
        if np.array_equal(of_groups(y, codes)[codes], y):
            raise InputError(
                f"The outcome {outcome} never varies within a group of {name}. Remove that term, "
                "or fit one row for each group."
            )
        if X.shape[1] >= len(sizes) and np.ptp(term.Z[:, 0]) == 0:
            means = np.column_stack([np.bincount(codes, x) for x in X.T]) / sizes[:, None]
            within = np.linalg.matrix_rank(X - means[codes], tol=1e-7 * np.sqrt(len(X)))
            if X.shape[1] - within >= len(sizes):
                raise InputError(
                    f"The predictors already give each of the {len(sizes):,} groups an effect, "
                    f"which leaves nothing for (1 | {name}). Remove that term, or predictors "
                    "that are constant within groups."
                )
    for a, b in combinations(terms, 2):
        alike = a.n_groups == b.n_groups and is_nested(a.codes, b.codes)
        if alike and np.linalg.matrix_rank(np.hstack([a.Z, b.Z])) < a.Z.shape[1] + b.Z.shape[1]:
            raise InputError(
                f"{a.name} and {b.name} divide the rows into the same groups, so their variances "
                "cannot be told apart. Remove one."
            )


def _refuse_reused_ids(sample: Sample, columns: Sequence[str], codes: Ints) -> None:
    """Refuse ids that the design reads as several clusters, which would be merged here."""
    settings = sample.design.settings()
    stages = [name for name in (settings["strata"], *(settings["psu"] or [])) if name]
    for name in set(columns) & set(stages[1:]):
        for outer in stages[: stages.index(name)]:
            values = pd.factorize(sample.design.frame[outer].iloc[sample.rows])[0]
            if not is_nested(codes, values):
                raise InputError(
                    f"The ids in {name} recur across {outer!r}, and the design counts them as "
                    f"different clusters. Write {outer}:{name} for the groups."
                )

"""Signs that the wrong rows were imputed, which only the analyst can judge."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from svybayes.expressions import evaluate
from svybayes.expressions.expression import columns_of
from svybayes.imputation.derived import Derivation, with_sources
from svybayes.imputation.skips import possible_skips
from svybayes.imputation.variables import Variable
from svybayes.models.columns import read_columns
from svybayes.numerics.arrays import Ints
from svybayes.survey import Design
from svybayes.survey.columns import names
from svybayes.survey.conditions import is_mask


def doubts(
    design: Design,
    rows: Ints,
    variables: Sequence[Variable],
    asked: Mapping[str, str],
    derived: Mapping[str, Derivation],
) -> list[str]:
    """Give a note for each, which every later fit and estimate repeats."""
    listed = {each.name for each in variables}
    settings = design.settings()
    declared = ("weights", "strata", "psu", "fpc", "replicates")
    passed_over = listed | {name for key in declared for name in names(settings[key])}
    passed_over |= {name for name, each in derived.items() if not each.sources.isdisjoint(listed)}
    others = design.frame.loc[:, ~design.frame.columns.isin(passed_over)].iloc[rows]
    gaps = {each.name: each.gaps for each in variables if each.name not in asked}
    return [*possible_skips(gaps, others), *_excluded_for_gaps(design, listed, derived)]


def _excluded_for_gaps(
    design: Design, listed: set[str], derived: Mapping[str, Derivation]
) -> Iterator[str]:
    """Note rows that are outside the domain only for want of a value that could be imputed."""
    frame, conditions = design.frame, design.settings()["domain"]
    conditions = [text for text in conditions if not is_mask(text)]
    read = with_sources([name for text in conditions for name in columns_of(text, frame)], derived)
    if not (shared := sorted(read & listed)):
        return
    lost = (design.weights > 0) & ~design.in_domain
    gaps = read_columns(frame, shared).isna()
    lost &= gaps.any(axis=1).to_numpy()
    unknown = np.zeros(len(frame), dtype=bool)
    for text in conditions:
        holds = evaluate(text, frame)
        lost &= holds.to_numpy(dtype=bool, na_value=True)
        unknown |= holds.isna().to_numpy()
    if count := int(np.sum(lost & unknown)):
        lacking = gaps.columns[gaps[lost & unknown].any()]
        yield (
            f"For a missing {' or '.join(lacking)}, {count:,} rows were left out of the domain, "
            "and were not imputed. To keep those that belong in it, impute first and take that "
            "subset afterwards."
        )

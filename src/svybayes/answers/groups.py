"""Divide the rows of a fit into groups, by any of the design's columns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.frames.labelled import with_answers
from svybayes.inference.sample import Sample
from svybayes.models.columns import level_codes, levels_of, plain, refuse_two_spellings
from svybayes.numerics.arrays import Ints


def groups_of(samples: Sequence[Sample], names: list[str]) -> tuple[pd.DataFrame, list[Ints]]:
    """List the combinations of levels that occur, and code each imputation's rows by them.

    A row that lacks one of the columns is in no group, and has the code −1.
    """
    if not names:
        return pd.DataFrame(index=[0]), [np.zeros(len(s.rows), dtype=np.intp) for s in samples]
    stacked = pd.concat([sample.read(names) for sample in samples], ignore_index=True)
    complete = stacked.dropna().apply(plain)
    if complete.empty:
        raise InputError(f"No row of the fit has a value of {' and '.join(names)}.")
    keys = np.zeros(len(complete), dtype=np.intp)
    for name in names:
        refuse_two_spellings(complete[name], "rename one")
        levels = levels_of(complete[name], name)
        keys = keys * len(levels) + level_codes(complete[name], levels, name)
    _, first, codes = np.unique(keys, return_index=True, return_inverse=True)
    every = np.full(len(stacked), -1)
    every[complete.index] = codes
    labels = with_answers(complete.iloc[first].reset_index(drop=True))
    by_sample = np.split(every, np.cumsum([len(sample.rows) for sample in samples])[:-1])
    for each in by_sample:
        if len(empty := np.setdiff1d(np.arange(len(labels)), each)):
            group = labels.iloc[empty[0]].to_dict()
            raise InputError(f"The group {group} is empty in some imputations. Merge levels.")
    return labels, by_sample

import numpy as np
import pandas as pd
import pytest

from svybayes import Design, InputError, split_imputations

ORIGINAL = pd.DataFrame(
    {"_mi_id": [1, 2, 3, 4], "y": [1, np.nan, 3, np.nan], "_mi_miss": [0, 1, 0, 1]}
)
COMPLETED = [[1, 10 + m, 3, 20 + m] for m in (1, 2, 3)]


def stacked(rows):
    # Stata leaves _mi_miss missing in the imputations, which so have the more gaps.
    copies = [ORIGINAL.assign(y=y, _mi_miss=np.nan).iloc[rows] for y in COMPLETED]
    return pd.concat(each.assign(_mi_m=m) for m, each in enumerate([ORIGINAL, *copies]))


@pytest.mark.parametrize("rows", [[0, 1, 2, 3], [3, 1]], ids=["flong", "mlong"])
@pytest.mark.parametrize("name", ["_mi_m", "imputation"])
def test_each_imputation_has_the_whole_sample(rows, name):
    frames = split_imputations(stacked(rows).rename(columns={"_mi_m": name}), name)
    assert [frame["y"].tolist() for frame in frames] == COMPLETED
    assert [set(frame[name]) for frame in frames] == [{1}, {2}, {3}]


def test_imputations_may_be_counted_from_zero():
    frame = stacked([0, 1, 2, 3]).query("_mi_m > 0")
    assert len(split_imputations(frame.assign(m=frame["_mi_m"] - 1), "m")) == 3


def test_statas_stack_is_no_sample():
    with pytest.raises(InputError, match="--imputation _mi_m"):
        Design(stacked([1, 3]), None)


def test_rows_that_cannot_be_placed_are_refused():
    with pytest.raises(InputError, match=r"2 rows, but imputation 0 has 4.*mi convert flong"):
        split_imputations(stacked([1, 3]).drop(columns="_mi_id"), "_mi_m")
    with pytest.raises(InputError, match="Imputation 1 has 3 rows, but 2 has 4"):
        split_imputations(stacked([0, 1, 2, 3]).iloc[5:], "_mi_m")

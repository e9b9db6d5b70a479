"""To pandas, a labelled column of 0 and 1 is numbers whose labels last as long as they are true."""

import pickle

import numpy as np
import pandas as pd
import pytest

from svybayes.frames.labelled import value_labels

LABELS = {0: "Yes", 1: "No"}
PLAIN = pd.DataFrame({"x": [0, 1, 1, np.nan, 0, 1], "g": [1.0, 2, 1, 2, 1, 2], "w": 1.0})


def overwritten(frame):
    frame = frame.copy()
    frame.loc[frame["g"] == 1, "x"] = 1
    return frame["x"]


KEEPING = {
    "filter": lambda d: d[d["g"] == 1].reset_index(drop=True)["x"],
    "sort": lambda d: d.sort_values("x")["x"],
    "merge": lambda d: d.merge(pd.DataFrame({"g": [1.0, 3.0]}), how="outer")["x"],
    "concat": lambda d: pd.concat([d, d, d[["g"]]])["x"],
    "rename": lambda d: d.rename(columns={"x": "z"})["z"],
    "fill": lambda d: d["x"].fillna(0),
    "mask": lambda d: d["x"].where(d["g"] == 1),
    "pickle": lambda d: pickle.loads(pickle.dumps(d))["x"],
}
DROPPING = {
    "subtract": lambda d: 1 - d["x"],
    "multiply": lambda d: d["g"] * d["x"],
    "map": lambda d: d["x"].map({0: 1, 1: 0}),
    "replace": lambda d: d["x"].replace({0: 1, 1: 0}),
    "overwrite": overwritten,
    "fill with a mean": lambda d: d["x"].fillna(0.6),
    "compare": lambda d: d["x"] == 1,
    "convert": lambda d: d["x"].astype(float),
    "stack on unlabelled": lambda d: pd.concat([d, PLAIN])["x"],
    "stack under unlabelled": lambda d: pd.concat([PLAIN, d])["x"],
    "key of a merge": lambda d: PLAIN.merge(d, on="x")["g_y"],
    "interpolate": lambda d: d.interpolate()["x"],
    "mean": lambda d: d.mean(),
    "row sums": lambda d: d[["x", "g"]].sum(axis=1),
    "describe": lambda d: d["x"].describe(),
    "group means": lambda d: d.groupby("g")["x"].mean(),
    "group maxima": lambda d: d.groupby("g")["x"].transform("max"),
    "groups": lambda d: d.groupby("x")["g"].sum(),
    "counts": lambda d: d["x"].value_counts(),
    "cumulate": lambda d: d["x"].cumsum(),
}


@pytest.mark.parametrize("name", KEEPING | DROPPING)
def test_pandas_gives_the_numbers_results_and_no_stale_label(labelled, name):
    operation = (KEEPING | DROPPING)[name]
    found = operation(labelled(PLAIN, {"x": LABELS}))
    np.testing.assert_array_equal(found, operation(PLAIN))
    assert value_labels(found) == (LABELS if name in KEEPING else {})


def test_numpy_knows_it_for_a_number(labelled):
    assert np.issubdtype(labelled(PLAIN, {"x": LABELS})["x"].dtype, np.floating)  # as patsy asks


@pytest.mark.parametrize("kind", ["stata", "parquet"])
def test_other_programs_read_the_numbers(labelled, tmp_path, kind):
    getattr(labelled(PLAIN, {"x": LABELS}), f"to_{kind}")(tmp_path / "saved")
    saved = getattr(pd, f"read_{kind}")(tmp_path / "saved")["x"]
    pd.testing.assert_series_equal(saved, PLAIN["x"], check_index=False)

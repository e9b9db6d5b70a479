"""A population's table need not type its groups and levels as the survey's does."""

import numpy as np
import pandas as pd
import pytest

import svybayes as sb
from svybayes.answers.matching import respelled


def match(given, known):
    return respelled(pd.Series(given, name="area"), pd.Series(known, name="area")).tolist()


@pytest.mark.parametrize(
    ("given", "known", "expected"),
    [
        ([10, 1, 100], ["001", "010"], ["010", "001", 100]),
        (["001", "2.0", " 0 ", "new"], [0, 1, 2], [1, 2, 0, "new"]),
        ([1.5, 1.0, 1.05], ["01.50", "1"], ["01.50", "1", 1.05]),
        (["NEW  york ", "Cordoba\u0301"], ["New York", "Cordobá"], ["New York", "Cordobá"]),
        (["01", "1"], ["1", "01"], ["01", "1"]),
        ([f"0{2**60 + 1}"], [2**60, 2**60 + 1], [2**60 + 1]),
        ([7, 8], pd.Categorical(["Kent", "7"], ["Kent", "7", "8"]), ["7", 8]),
    ],
)
def test_values_take_the_fits_spelling(given, known, expected):
    assert match(given, known) == expected


@pytest.mark.parametrize(
    ("given", "known", "message"),
    [
        ([1], ["1", "01"], "could be any"),
        (["01", "1"], [1, 2], "look like one"),
        (["Fife", "FIFE"], ["Kent"], "look like one"),
        ([1, 2, 7], pd.Categorical(["Kent", "Fife", "7"]), "--no-labels"),
        (pd.Categorical(["Kent", "Fife", "7"]), [1, 2, 7], "--no-labels"),
    ],
)
def test_doubtful_matches_are_refused(given, known, message):
    with pytest.raises(sb.InputError, match=message):
        match(given, known)


def test_small_area_estimates_do_not_depend_on_the_typing(fit, schools):
    frame = schools.assign(
        school=schools["school"].map("{:03}".format),
        kind=np.where(schools["z"] > 0, "Town", "Rural"),
    )
    result = fit("y ~ kind + (1 | school)", sb.Design(frame, "w", "stratum", "district"))
    cells = pd.DataFrame({"school": ["000", "011", "999"], "kind": ["Town", "Rural", "Town"]})
    retyped = pd.DataFrame({"school": [0, 11, 999], "kind": ["TOWN", "rural ", "TOWN"]})
    table = result.group_means(retyped)
    assert table[["school", "n"]].to_numpy().tolist() == [[0, 1], [11, 12], [999, 0]]
    assert table["mean"].equals(result.group_means(cells)["mean"])
    assert result.predict(retyped)["mean"].equals(result.predict(cells)["mean"])
    assert "lacks the sampled '001'" in table["note"][2]
    with pytest.raises(sb.InputError, match="No school of the population"):
        result.group_means(cells.assign(school="S" + cells["school"]))

import numpy as np
import pandas as pd
import pytest

import svybayes as sb
from svybayes.frames.labelled import value_labels

WATER = {0: "No", 1: "Yes", 9: "Unsure"}
SEVEN_IN_TEN = [1] * 7 + [0] * 3
LONG = 2**60


def pooled(*frames):
    return sb.pool_cycles([sb.Design(frame.assign(w=1.0), "w") for frame in frames])


def share_of_yes(design):
    table = sb.proportion("C(x)", design, by="cycle").summary()
    return table.loc[table["level"] == "Yes", "estimate"].tolist()


@pytest.mark.parametrize(
    ("codes", "labels"),
    [
        ([*SEVEN_IN_TEN[:-1], 9], WATER),  # a factor, because somebody was unsure
        (SEVEN_IN_TEN, {0: "NO", 1: "yes"}),
        ([1 - x for x in SEVEN_IN_TEN], {0: "Yes", 1: "No"}),
        ([2 - x for x in SEVEN_IN_TEN], {1: "Yes", 2: "No"}),
    ],
)
def test_rounds_agree_however_each_codes_an_answer(labelled, codes, labels):
    first, second = (
        labelled({"x": SEVEN_IN_TEN}, {"x": WATER}),
        labelled({"x": codes}, {"x": labels}),
    )
    assert share_of_yes(pooled(first, second)) == pytest.approx([0.7, 0.7])


def test_codes_are_kept_only_if_the_rounds_share_them(labelled):
    first = labelled({"x": [1, 3]}, {"x": {1: "Low", 3: "High"}})
    second = labelled({"x": [2, 3]}, {"x": {2: "Middle", 3: "High"}})
    column = pooled(first, second, pd.DataFrame({"other": [1, 2]})).frame["x"]
    assert value_labels(column) == {1: "Low", 2: "Middle", 3: "High"}
    assert list(column.cat.categories) == ["Low", "Middle", "High"]
    swapped = labelled({"x": [1, 3]}, {"x": {1: "High", 3: "Low"}})
    column = pooled(first, swapped).frame["x"]
    assert (column.tolist(), value_labels(column)) == (["Low", "High", "High", "Low"], {})


@pytest.mark.parametrize(
    ("labels", "cause"),
    [({}, "is numbers in cycle 2, but 'Yes', 'No'"), ({1: "Oui", 2: "Non"}, "'Oui' in cycle 2")],
)
def test_a_column_that_rounds_hold_differently_stops_only_its_own_analysis(labelled, labels, cause):
    columns = {"x": [1, 1, 1, 2], "y": [1, 2, 3, 4]}
    frames = labelled(columns, {"x": {1: "Yes", 2: "No"}}), labelled(columns, {"x": labels})
    assert sb.mean("y", pooled(*frames)).summary()["estimate"].item() == pytest.approx(2.5)
    with pytest.raises(sb.InputError, match=cause):
        sb.proportion("x == 'Yes'", pooled(*frames))
    advised = sb.pool_cycles([sb.Design(frame, "w").assign(x="code(x)") for frame in frames])
    assert sb.proportion("x == 1", advised).summary()["estimate"].item() == pytest.approx(0.75)


def test_rounds_that_pandas_stacked_as_numbers_and_words_are_refused(labelled):
    rounds = [labelled({"x": codes}, {"x": WATER}) for codes in ([0, 1], [0, 1, 9])]
    with pytest.raises(sb.InputError, match="Stack them with pool_cycles"):
        sb.proportion("x == 'Yes'", sb.Design(pd.concat(rounds), "w"))


def test_ids_and_measurements_are_not_changed_by_another_rounds_type():
    first = pd.DataFrame({"id": [LONG, LONG + 1], "x": np.float32([5.7, 1]), "psu": [1, 2]})
    first = first.assign(only=[LONG, LONG + 1])
    second = pd.DataFrame({"id": [3, np.nan], "x": [5.7, 2], "psu": ["1", "A"]})
    frame = pooled(first, second).frame
    assert frame["id"].dropna().tolist() == [LONG, LONG + 1, 3]
    assert frame["only"].dropna().tolist() == [LONG, LONG + 1]
    assert frame["x"].tolist() == [5.7, 1, 5.7, 2]
    assert frame["psu"].tolist() == ["1", "2", "1", "A"]


def test_rounds_that_order_levels_differently_give_no_order():
    def frame(levels):
        return pd.DataFrame({"x": pd.Categorical(["a", "b"], levels, ordered=True)})

    assert pooled(frame(["a", "b"]), frame(["a", "c", "b"])).frame["x"].cat.ordered
    assert not pooled(frame(["a", "b"]), frame(["b", "a"])).frame["x"].cat.ordered

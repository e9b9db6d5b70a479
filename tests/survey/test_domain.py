import numpy as np
import pandas as pd
import pytest

from svybayes.errors import InputError
from svybayes.survey import Design

FRAME = pd.DataFrame(
    {
        "w": [1.0, 1, 1, 1, 0],
        "age": [10, 20, 30, np.nan, 50],
        "sex": ["F", "M", "F", "F", None],
        "my col": [1, 2, 3, 1, 2],
        "sch.wide": ["a & b", "x=y", "it's", "a & b", "x=y"],
        "class": pd.Categorical(["low", "high", None, "mid", "low"], ["low", "mid", "high"], True),
        "code": pd.Categorical([1, 2, None, 1, 3]),
        "smokes": [True, False, None, True, False],
        "small": np.array([100, 1, 1, 1, 1], dtype=np.int8),
        "day": pd.to_datetime(["2014-01-01", "2015-01-01", None, "2013-01-01", "2013-01-01"]),
    }
)
STORAGE = {
    "numpy": FRAME,
    "nullable": FRAME.convert_dtypes(),
    "arrow": FRAME.convert_dtypes(dtype_backend="pyarrow"),
    "factor": FRAME.astype({"sex": "category", "my col": "category", "smokes": "category"}),
    "object": FRAME.astype({"age": object, "sex": object}),
}
CONDITIONS = {
    "age > 10": [1, 2, 4],
    " age >= 20 and\n sex == 'F'": [2],
    'age>10 & sex=="F"': [2],
    "age < 20 | age > 20 && `my col` == 2": [0, 4],
    "10 < age <= 30": [1, 2],
    "`my col` in [1, 2]": [0, 1, 3, 4],
    "`my col` %in% c(1L, 03)": [0, 2, 3],
    "`my col` in(1, 3)": [0, 2, 3],
    "age != 20": [0, 2, 4],
    "not age == 20": [0, 2, 4],
    "not(age == 20)": [0, 2, 4],
    "!(sex == 'M')": [0, 2, 3],
    "~(age > 10) | sex == 'M'": [0, 1],
    "age not in (10, 20)": [2, 4],
    "age > 10 or sex == 'F'": [0, 1, 2, 3, 4],
    "not (age > 10 and sex == 'M')": [0, 2, 3],
    "is.na(age)": [3],
    "!is.na(sex) & age > -1e1": [0, 1, 2],
    "age / 10 == `my col`": [0, 1, 2],
    "age^2 != 400": [0, 2, 4],
    "small * 2 > 150": [0],
    "sch.wide in ['a & b', \"it's\"]": [0, 2, 3],
    "sch.wide == 'x=y'": [1, 4],
    "class >= 'mid'": [1, 3],
    "'mid' > class": [0, 4],
    "class != 'low'": [1, 3],
    "code != 1": [1, 4],
    "code > 1.5": [1, 4],
    "smokes": [0, 3],
    "!smokes": [1, 4],
    "smokes == TRUE": [0, 3],
    "smokes != 1": [1, 4],
    "day >= '2014-01-01'": [0, 1],
    "day - '2013-01-01' > 365": [1],
    "day + 365 == '2015-01-01'": [0],
    "isin(age, [10, 30]) | log(age) > 3.5": [0, 2, 4],
    "age %% 20 == 0": [1],
    "2 * age %% 20 == 0": [1],
    "20 * age %/% 20 == age": [1],
    "~age > 10": [0],
    "where(smokes, age, 20) >= 20": [1, 4],
    "scale(age) > 0": [2, 4],
}


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("condition", CONDITIONS)
def test_conditions(storage, condition):
    design = Design(STORAGE[storage].set_axis([3, 3, 1, 0, 1]), "w").subset(condition)
    assert np.flatnonzero(design.in_domain).tolist() == CONDITIONS[condition]


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("age", "numeric column 'age' where it needs a test"),
        ("age + 1", "a calculation where it needs a test"),
        ("age == 10 or 20", "number 20 where it needs a test"),
        ("age = 20", "Write == "),
        ("agee > 1", "Did you mean 'age'"),
        ("sex == F", "put it in quotes: 'F'"),
        ("age != NA", r"is\.na"),
        ("sex == 1", r"text column 'sex' \(levels 'F', 'M'\) with the number 1"),
        ("class > 1", "text column 'class'"),
        ("age == '20'", "numeric column 'age' with the text '20'"),
        ("sex != 'f'", "no level 'f'. Did you mean 'F'"),
        ("class in ['low', 'top']", "no level 'top'"),
        ("code == 7", "no level 7"),
        ("sex > 'F'", "no order"),
        ("sex + 1 > 0", "must be numeric"),
        ("'age' > 20", "neither is a column"),
        ("day > '1/2/14'", "not a date"),
        ("age in []", "is empty"),
        ("age %in% 10:20", "':' is not understood"),
        ("my col > 1", "backticks"),
        ("age >", "not complete"),
        ("", "not complete"),
        ("age > 99", "has no rows"),
        ("age == 50", "only rows of weight zero"),
        ("print('hello')", "no function 'print'"),
        ("age.mean() > 1", "no function 'age.mean'"),
        ("age[0] > 1", "not understood"),
        ("day > 2014", "not a date"),
        ("C(sex) == 'F'", "no function 'C'"),
        ("(" * 2000 + "age > 1" + ")" * 2000, "nested too deeply"),
    ],
)
def test_refused_conditions(condition, message):
    with pytest.raises(InputError, match=message):
        Design(FRAME, "w").subset(condition)


def test_masks_go_by_position_and_missing_entries_are_outside():
    frame = STORAGE["nullable"].set_axis([7, 7, 1, 0, 1])
    design = Design(frame, "w")
    masks = [frame["age"] > 10, design.frame["age"] > 10, [False, True, True, None, True]]
    for mask in masks:
        assert np.flatnonzero(design.subset(mask).in_domain).tolist() == [1, 2, 4]


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        ([True, False], "each of the 5 rows"),
        (np.array([0, 1, 1, 0, 1]), "True and False"),
        (FRAME["age"] > 10, "another order"),
    ],
)
def test_refused_masks(mask, message):
    with pytest.raises(InputError, match=message):
        Design(FRAME[::-1], "w").subset(mask)


def test_labels_come_in_a_mapping_or_as_keywords():
    design = Design(FRAME, "w")
    labelled = design.with_labels({"my col": "Mine"}, age="Age")
    assert labelled.frame.attrs["labels"] == {"my col": "Mine", "age": "Age"}
    with pytest.raises(InputError, match="in a dict"):
        design.with_labels(["age"])

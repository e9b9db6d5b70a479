import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from svybayes import Design, InputError
from svybayes.cli.survey import SurveyOptions


@pytest.fixture
def prepared(people, tmp_path):
    people.to_csv(tmp_path / "people.csv", index=False)
    return lambda **given: SurveyOptions(files=[tmp_path / "people.csv"], weights="w", **given)


def test_the_options_prepare_the_design_as_python_does(prepared, people, tmp_path):
    cells = {("a", 0): 5, ("a", 1): 8, ("b", 0): 6, ("b", 1): 7, ("c", 0): 4, ("c", 1): 6}
    cells = pd.Series(cells, name="count").rename_axis(["group", "odd"]) * 1000
    cells.to_csv(tmp_path / "cells.csv")
    [design] = prepared(
        assign=["odd = id % 2", "band=cut(age, [0, 50, 99])"],
        trim="60,180",
        calibrate=[
            str(tmp_path / "cells.csv"),
            "band=(0, 50]:19000, (50, 99]:1.7e4",
            "psu=0:12000,1:12000,2:12000",
            "age=1.8e6",
        ],
        calibration="logit",
        bounds="0.2,3",
        domain=["odd == 1"],
    ).designs()
    totals = {
        ("group", "odd"): cells,
        "band": {pd.Interval(0, 50): 19000, pd.Interval(50, 99): 17000},
        "psu": dict.fromkeys(range(3), 12000),
        "age": 1.8e6,
    }
    frame = people.assign(odd=people["id"] % 2, band=pd.cut(people["age"], [0, 50, 99]))
    expected = (
        Design(frame, "w").trim(lower=60, upper=180).calibrate(totals, "logit", bounds=(0.2, 3))
    )
    assert_array_equal(design.weights, expected.weights)
    assert design.in_domain.sum() == 150


def test_a_file_of_margins_is_decoded_as_the_survey_is(tmp_path):
    files = {"people": "côté;w\nà;1,5\né;2,5\n", "cells": "côté;count\nà;10,500\né;99\n"}
    for name, text in files.items():
        (tmp_path / f"{name}.csv").write_text(text, "cp850")
    given = {"calibrate": [str(tmp_path / "cells.csv")], "encoding": "cp850", "decimal": ","}
    [design] = SurveyOptions(files=[tmp_path / "people.csv"], weights="w", **given).designs()
    assert design.weights.tolist() == pytest.approx([10.5, 99])


def test_a_subsample_has_no_replicate_weights_either(tmp_path):
    (tmp_path / "people.csv").write_text("id,w,r1,r2\n1,1,2,0\n2,,,\n3,1,0,2\n")
    given = {"replicates": "r[12]", "replicate_type": "brr", "subsample": True}
    [design] = SurveyOptions(files=[tmp_path / "people.csv"], weights="w", **given).designs()
    assert design.replicate_weights.tolist() == [[2, 0], [0, 0], [0, 2]]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"assign": ["age >= 50"]}, "Cannot read --assign"),
        ({"trim": "1,2,3"}, "--trim takes"),
        ({"bounds": "0.5,2"}, "goes with --calibrate"),
        ({"calibrate": ["age=1,800,000"]}, "without commas"),
        ({"calibrate": ["group=a:1,b:2,c:3,000"]}, "no commas inside a number"),
        ({"calibrate": ["group=a:1", "group=b:2"]}, "a margin twice"),
    ],
)
def test_refusals(prepared, given, message):
    with pytest.raises(InputError, match=message):
        prepared(**given).designs()

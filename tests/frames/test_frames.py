import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import svybayes as sb
from svybayes.frames.conversion import as_pandas, column_label, with_labels
from svybayes.sampling import SimpleRandom

PLAIN = pd.DataFrame(
    {
        "w": [1.0, 2.0, 3.0, 4.0],
        "y": [0.5, np.nan, 2.0, 1.0],
        "id": pd.array([2**60, 2**60 + 1, None, 4], "Int64"),
        "sex": ["M", "F", None, "F"],
        "health": pd.Categorical(["poor", "good", "poor", None], ["poor", "good"], ordered=True),
        "seen": pd.to_datetime(["2021-01-15", None, "2021-02-01", "2021-03-01"]),
    }
)


def polars(frame):
    return pl.from_pandas(frame).cast({"health": pl.Enum(["poor", "good"]), "sex": pl.Categorical})


KINDS = {
    "Polars": polars,
    "lazy Polars": lambda frame: polars(frame).lazy(),
    "Arrow": pa.Table.from_pandas,
    "Arrow-backed": lambda f: pa.Table.from_pandas(f).to_pandas(types_mapper=pd.ArrowDtype),
}


@pytest.mark.parametrize("convert", KINDS.values(), ids=KINDS)
def test_every_kind_of_frame_gives_the_same_design_and_join(convert):
    assert_frame_equal(sb.Design(convert(PLAIN), "w").frame, PLAIN)
    joined = sb.join_tables(PLAIN[["w"]], convert(PLAIN), on="w")
    assert_frame_equal(joined, PLAIN)


def test_arrows_dates_and_decimals_are_dates_and_numbers():
    frame = as_pandas(pa.table({"day": [datetime.date(2021, 1, 15)], "a1c": [Decimal("5.7")]}))
    assert frame["day"].dtype.kind == "M"
    assert frame.iloc[0].tolist() == [pd.Timestamp("2021-01-15"), 5.7]


def test_an_arrow_backed_frame_keeps_its_index_and_is_not_changed():
    given = pd.DataFrame({"sex": ["M", "F"]}, [7, 3]).convert_dtypes(dtype_backend="pyarrow")
    assert as_pandas(given)["sex"].to_dict() == {7: "M", 3: "F"}
    assert isinstance(given["sex"].dtype, pd.ArrowDtype)


def test_what_is_no_frame_is_refused():
    with pytest.raises(sb.InputError, match=r"not a str.*read_table"):
        sb.Design("survey.csv", "w")


def test_variable_labels_survive_joins_designs_and_pooling():
    people = with_labels(pd.DataFrame({"id": [1, 2], "w": 1.0, "age": [30, 40]}), {"age": "Age"})
    exam = with_labels(pd.DataFrame({"id": [1, 2], "bmi": [20, 25]}), {"bmi": "BMI (kg/m²)"})
    cycles = [sb.Design(people, "w"), sb.Design(sb.join_tables(people, exam, on="id"), "w")]
    frame = sb.pool_cycles(cycles).subset("age > 30").frame
    assert [column_label(frame, c) for c in ("age", "bmi", "w")] == ["Age", "BMI (kg/m²)", "w"]


def test_a_label_set_on_a_copy_leaves_the_original():
    frame = with_labels(pd.DataFrame({"age": [30]}), {"age": "Age"})
    copy = frame.copy()
    copy.attrs["labels"]["age"] = "Alter"
    assert (column_label(frame, "age"), column_label(copy, "age")) == ("Age", "Alter")


def test_a_plan_draws_the_same_sample_from_any_kind_of_frame():
    from_pandas, from_polars = (
        SimpleRandom(2).sample(frame, np.random.default_rng(1)) for frame in (PLAIN, polars(PLAIN))
    )
    assert_frame_equal(from_polars, from_pandas)


def test_a_fit_predicts_for_any_kind_of_frame():
    frame = pd.DataFrame({"w": 1.0, "sex": ["F", "M"] * 10, "y": np.arange(20.0)})
    fit = sb.fit("y ~ sex", sb.Design(pl.from_pandas(frame), "w"))
    assert_frame_equal(
        fit.predict(pa.table({"sex": ["M"]})), fit.predict(pd.DataFrame({"sex": ["M"]}))
    )

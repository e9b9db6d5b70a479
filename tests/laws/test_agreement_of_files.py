"""Agreement: a frame and its file give one answer, and so do Python and the command."""

import sys
from decimal import Decimal
from io import StringIO

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest

import svybayes as sb
from svybayes.cli import main

SEEDS = range(3)
ROWS = 120
LONG = 2**60  # floating point holds only every 256th integer here


def arrow(kind, make):
    return lambda codes: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(map(make, codes), kind)))


# Each stores small whole numbers in some type, keeping them distinct and in order.
STORAGE = {
    "int8": lambda codes: pd.Series(codes, dtype="int8"),
    "long": lambda codes: pd.Series([LONG + x for x in codes]),
    "unsigned": lambda codes: pd.Series([2**63 - 3 + x for x in codes], dtype="uint64"),
    "nullable": lambda codes: pd.Series([LONG + x for x in codes], dtype="Int64"),
    "python": lambda codes: pd.Series([LONG + x for x in codes], dtype=object),
    "float32": lambda codes: pd.Series([5 + x / 10 for x in codes], dtype="float32"),
    "decimal": lambda codes: pd.Series([Decimal(10**18 - 3 + x) for x in codes]),
    "decimal fraction": lambda codes: pd.Series([Decimal(97 + x) / 10 for x in codes]),
    "arrow decimal": arrow(pa.decimal128(38, 0), lambda x: Decimal(LONG + x)),
    "arrow money": arrow(pa.decimal128(38, 2), lambda x: Decimal(LONG + x)),
    "categories": lambda codes: pd.Series([LONG + x for x in codes], dtype="category"),
    "zeros": lambda codes: pd.Series(["0" * (20 - x) + "1" for x in codes]),
    "short categories": lambda codes: pd.Series([x + 5 for x in codes], dtype="category"),
    "levels": lambda codes: pd.Series(
        pd.Categorical.from_codes(codes, list("tsrqponmlkjihgfedcba"))
    ),
}


def survey(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"stratum": np.repeat([0, 1, 2], 40), "psu": np.repeat(range(12), 10)})
    frame = frame.assign(w=rng.uniform(1, 9, ROWS).round(3), group=rng.integers(0, 5, ROWS))
    frame = frame.assign(smokes=rng.integers(0, 2, ROWS), rating=rng.integers(1, 4, ROWS))
    frame["y"] = rng.normal(frame["group"] + frame["smokes"] + frame["psu"] % 3).round(4)
    return frame.sample(frac=1, random_state=seed).reset_index(drop=True)


def numbers(table):
    return table[["estimate", "design_se", "lower", "upper"]].to_numpy()


def group_means(frame):
    design = sb.Design(frame, "w", "stratum", "psu")
    # A bootstrap's draws fall on the PSUs in their order, so they show any change in it.
    designs = design, design.with_replicates("bootstrap", count=20)
    return np.vstack([numbers(sb.mean("y", each, by="group").summary()) for each in designs])


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("storage", STORAGE)
def test_no_storage_type_merges_or_reorders_ids_in_a_frame_or_its_file(tmp_path, storage, seed):
    plain = survey(seed)
    frame = plain.assign(**{x: STORAGE[storage](plain[x].tolist()) for x in ("psu", "group")})
    if storage == "levels":  # PSUs that are text are taken in the alphabet's order, factor or not
        frame["psu"] = plain["psu"]
    gaps = np.random.default_rng(seed).random(ROWS) < 0.1 * seed
    if gaps.any() and storage not in ("long", "unsigned"):  # which pandas itself would round
        plain, frame = (each.assign(group=each["group"].mask(gaps)) for each in (plain, frame))
    frame.to_parquet(tmp_path / "saved.parquet")
    expected = group_means(plain)
    for each in (frame, sb.read_table(tmp_path / "saved.parquet")):
        np.testing.assert_allclose(group_means(each), expected)


# An unmatched key that differs from another only by its zeros is refused as a slip.
@pytest.mark.parametrize("storage", [name for name in STORAGE if name != "zeros"])
def test_no_storage_type_joins_a_row_to_anothers(storage):
    ids = STORAGE[storage](list(range(10)))
    people = pd.DataFrame({"id": ids, "x": range(10)})
    extra = pd.DataFrame({"id": ids, "y": range(10), "other": ids}).iloc[[7, 2, 5, 4]]
    joined = sb.join_tables(people, extra.set_index("id"), on="id").dropna()
    assert joined["x"].tolist() == joined["y"].tolist() == [2, 4, 5, 7]
    assert joined["other"].tolist() == joined["id"].tolist()


@pytest.mark.parametrize("storage", ["long", "nullable", "arrow decimal", "categories", "unsigned"])
def test_a_long_id_matches_only_itself(storage):
    ids = STORAGE[storage]([0, 1, 2, 3])
    design = sb.Design(pd.DataFrame({"id": ids, "w": 1.0}), "w")
    assert design.subset(f"id == {int(ids[1])}").in_domain.tolist() == [False, True, False, False]


@pytest.mark.parametrize("ids", [[5, 6, 7], [5, 9, 7], ["05", "5", "7"]])
def test_a_named_index_is_a_column_of_the_design_and_of_the_file(tmp_path, ids):
    frame = pd.DataFrame({"id": ids, "w": 1.0}).set_index("id")
    frame.to_parquet(tmp_path / "saved.parquet")
    for each in (frame, sb.read_table(tmp_path / "saved.parquet")):
        assert sb.Design(each, "w", psu="id").frame["id"].tolist() == ids


@pytest.mark.parametrize(
    "unused",
    [
        pl.Series([1, 2, 2**100], dtype=pl.Int128),
        pl.Series([1, 2, 3]).cast(pl.Time),
        pl.Series([1, 2, 2**62]).cast(pl.Duration("ms")),
        pl.Series([1, 2, 2**31 - 1], dtype=pl.Int32).cast(pl.Date),
        pl.Series([[1], [2, 3], None]),
        pl.Series([{"a": 1}, {"a": None}, None]),
        pl.Series([b"\xff", b"", None]),
        pl.Series([None] * 3),
        pl.Series([object()] * 3, dtype=pl.Object),
        pl.Series([[1], [2], [3]], dtype=pl.List(pl.Int128)),
        pa.array(["a", None, "b"]).dictionary_encode(null_encoding="encode"),
        pa.DictionaryArray.from_arrays([0, 1, 2], ["a", "b", "a"]),
        pa.array([[1], [2], [3]], pa.list_(pa.time64("ns"))),
        pa.array([1, 2, 3], pa.timestamp("s", "Mars/Olympus")),
    ],
    ids=lambda values: str(values.dtype if isinstance(values, pl.Series) else values.type)[:20],
)
def test_a_column_that_nothing_uses_never_stops_an_analysis(unused):
    kind = pl.DataFrame if isinstance(unused, pl.Series) else pa.table
    design = sb.Design(kind({"w": [1.0, 1, 2], "y": [2, 4, 7], "unused": unused}), "w")
    for each in (design, sb.pool_cycles([design, design])):
        assert sb.mean("y", each).summary()["estimate"].item() == pytest.approx(5)


def test_a_column_that_pandas_cannot_hold_is_named_where_it_is_used():
    frame = pl.DataFrame({"w": [1.0, 2.0], "at": pl.Series([1, 2]).cast(pl.Time)})
    with pytest.raises(sb.InputError, match="column 'at' has the type time64"):
        sb.proportion("at", sb.Design(frame, "w"))


LABELS = {"smokes": {0: "Yes", 1: "No"}, "rating": {1: "Poor", 2: "Fair", 3: "Good"}}


def save(frame, path):
    """Save a survey in the format of its extension, with value labels if that has them."""
    labelled = path.with_name("labelled.sav")
    pyreadstat.write_sav(frame, labelled, variable_value_labels=LABELS)
    match path.suffix:
        case ".sav":
            labelled.rename(path)
        case ".dta":
            frame.to_stata(path, write_index=False, value_labels=LABELS)
        case ".parquet":
            sb.read_table(labelled).to_parquet(path)
        case ".xpt":
            pyreadstat.write_xport(frame, path)
        case ".xlsx":
            frame.to_excel(path, index=False)
        case _:
            frame.to_csv(path, index=False, sep=";", decimal=",")


@pytest.fixture
def command(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["svybayes", *map(str, arguments), "--format", "csv"])
        with pytest.raises(SystemExit) as stop:
            main()
        assert not stop.value.code
        return pd.read_csv(StringIO(capsys.readouterr().out))

    return run


DESIGN = ["--weights", "w", "--strata", "stratum", "--psu", "psu"]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("suffix", [".sav", ".dta", ".parquet", ".xpt", ".xlsx", ".csv"])
def test_the_command_on_a_file_agrees_with_python_on_its_codes(command, tmp_path, suffix, seed):
    frame, path = survey(seed), tmp_path / f"survey{suffix}"
    save(frame, path)
    design = sb.Design(frame, "w", "stratum", "psu").assign(z="rating * y")
    design = design.calibrate({"smokes": {0: 300, 1: 400}}).subset("rating >= 2")
    steps = ["--assign", "z = code(rating) * y", "--calibrate", "smokes=0:300,1:400"]
    options = [path, *DESIGN, *steps, "--domain", "rating >= 2"]

    printed = command("describe", *options, "--mean", "z", "--by", "smokes")
    expected = sb.mean("z", design, by="smokes").summary()
    np.testing.assert_allclose(numbers(printed), numbers(expected), rtol=1e-6)
    if suffix in (".sav", ".dta", ".parquet"):
        assert printed["smokes"].tolist() == ["Yes", "No"]

    formula = "smokes ~ y + I(rating == 3)"
    printed = command("fit", *options, "--formula", formula, "--family", "bernoulli")
    expected = sb.fit(formula, design, family="bernoulli").summary()
    np.testing.assert_allclose(printed["design_se"], expected["design_se"], rtol=1e-6)


@pytest.mark.parametrize("change", ["smokes=0,1", "smokes=Yes,No"])
def test_the_command_takes_a_value_by_its_code_or_its_label(command, tmp_path, change):
    save(frame := survey(0), path := tmp_path / "survey.sav")
    printed = command("fit", path, *DESIGN, "--formula", "y ~ smokes", "--effect", change)
    expected = sb.fit("y ~ smokes", sb.Design(frame, "w", "stratum", "psu")).contrast("smokes")
    np.testing.assert_allclose(printed["estimate"], expected["estimate"], rtol=1e-6)
    assert printed["change"].item() == "No vs Yes"


@pytest.mark.parametrize("seed", SEEDS)
def test_a_poll_agrees_with_weights_of_one(command, tmp_path, seed):
    frame = survey(seed).assign(w=1)
    save(frame.drop(columns="w"), tmp_path / "poll.csv")
    options = ["--no-weights", "--calibrate", "smokes=0:300,1:400", "--mean", "y"]
    printed = command("describe", tmp_path / "poll.csv", *options)
    for weights in (None, "w"):
        design = sb.Design(frame, weights).calibrate({"smokes": {0: 300, 1: 400}})
        np.testing.assert_allclose(
            numbers(printed), numbers(sb.mean("y", design).summary()), rtol=1e-6
        )


@pytest.mark.parametrize("seed", SEEDS)
def test_statas_long_imputations_agree_with_the_completed_frames(command, tmp_path, seed):
    rng = np.random.default_rng(seed)
    frame = survey(seed).assign(_mi_id=range(ROWS))
    gaps = rng.random(ROWS) < 0.3
    completed = [frame.assign(y=frame["y"] + gaps * rng.normal(size=ROWS)) for _ in range(3)]
    parts = [frame.assign(y=frame["y"].mask(gaps)), *(each[gaps] for each in completed)]
    stacked = pd.concat(part.assign(_mi_m=m) for m, part in enumerate(parts))
    stacked.to_stata(tmp_path / "mlong.dta", write_index=False, value_labels=LABELS)
    options = ["--imputation", "_mi_m", "--mean", "y", "--by", "smokes"]
    printed = command("describe", tmp_path / "mlong.dta", *DESIGN, *options)
    designs = [sb.Design(each, "w", "stratum", "psu") for each in completed]
    expected = sb.mean("y", designs, by="smokes").summary()
    np.testing.assert_allclose(numbers(printed), numbers(expected), rtol=1e-6)

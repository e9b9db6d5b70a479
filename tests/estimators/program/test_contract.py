"""What is asked of a user's program and data, and what is said when they fall short."""

import tempfile
from functools import partial

import numpy as np
import pandas as pd
import psutil
import pytest

import svybayes as sb
from svybayes.engine.source import read_source


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (1, "does not depend on `weights`"),
        (2, "do not scale them again"),
        (3, "log_lik has 599 elements, and there are 600 weights"),
        (4, "log_lik must be unweighted"),
        (5, "not the weighted sum of its log_lik"),
        (6, "not finite at any starting point.*no such luck"),
    ],
)
def test_program_that_breaks_the_contract(logistic, mistake, message, tmp_path, monkeypatch):
    read_source(logistic.path).compile()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(sb.InputError, match=message):
        logistic.fit(partial(logistic.data, mistake=mistake))
    assert not any(tmp_path.iterdir())
    assert not [p for p in psutil.Process().children() if "logistic" in p.name()]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("weights", "wt", r"must declare `vector\[N\] weights;`"),
        ("log_lik", "ll", r"must define `vector\[N\] log_lik`"),
        ("int K;", "int K", r"(?s)Stan cannot read program\.stan.*line 4"),
    ],
)
def test_refused_before_compiling(logistic, old, new, message, tmp_path, monkeypatch):
    monkeypatch.setenv("SVYBAYES_CACHE", str(tmp_path))
    with pytest.raises(sb.InputError, match=message):
        sb.fit_stan(logistic.path.read_text().replace(old, new), logistic.data, logistic.design)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: {k: v for k, v in d.items() if k != "X"}, "reads X, which the data lack"),
        (lambda d: d | {"K": 3}, r"(?s)refused its data.*variable name=X"),
        (lambda d: d | {"y": d["y"].where(d["y"] > 0)}, "y has missing values"),
        (lambda d: d | {"y": d["y"].map({0: "no", 1: "yes"})}, "y is not numbers"),
        (lambda d: d | {"X": [[1, 2], [3]]}, "X is not numbers"),
        (lambda d: d | {"X": pd.Series([[1, 2], [3]])}, "X is not numbers"),
        (lambda d: d | {"y": pd.to_timedelta(d["y"], "D")}, "y is not numbers"),
        (lambda d: d | {"y": np.ma.masked_equal(d["y"], 0)}, "y has missing values"),
        (lambda d: d | {"weights": np.ones(600)}, "not the design's"),
        (lambda d: list(d), "must be a mapping"),
    ],
)
def test_unusable_data(logistic, change, message):
    with pytest.raises(sb.InputError, match=message):
        logistic.fit(change(logistic.data(logistic.frame)))


@pytest.mark.parametrize(
    "change",
    [
        lambda d, frame: d | {"weights": frame["w"] / 7},
        lambda d, frame: d | {"y": d["y"].astype(float), "unused": "text"},
        lambda d, frame: d | {"y": d["y"].astype("boolean"), "X": d["X"].tolist()},
    ],
    ids=["own weights", "floats", "nullable"],
)
def test_data_as_users_hold_them(logistic, fitted, change):
    again = logistic.fit(change(logistic.data(logistic.frame), logistic.frame))
    assert again.draws.equals(fitted.draws)


def test_imputations_of_different_sizes_are_refused(logistic):
    with pytest.raises(sb.InputError, match="differ in their number of rows"):
        logistic.fit(design=[logistic.design, logistic.design_of(logistic.frame[:480])])


def test_file_as_windows_saves_it_is_the_same_program(logistic, tmp_path):
    copy = tmp_path / "my model (2).stan"
    copy.write_text(logistic.path.read_text(), "utf-8-sig", newline="\r\n")
    assert read_source(copy).code == read_source(logistic.path).code


def test_included_file_is_part_of_the_program(tmp_path):
    folder = tmp_path / "my, models"
    (folder / "parts").mkdir(parents=True)
    (folder / "parts" / "prior.stan").write_text("a ~ normal(0, 17);")
    (folder / "m.stan").write_text("parameters { real a; }\nmodel {\n#include parts/prior.stan\n}")
    assert "normal(0, 17)" in read_source(folder / "m.stan").code


def test_missing_file(logistic):
    with pytest.raises(sb.InputError, match=r"Cannot open the Stan program absent\.stan"):
        sb.fit_stan("absent.stan", logistic.data, logistic.design)


@pytest.mark.parametrize(
    ("report", "message"), [("bta", "no variable 'bta'.*beta"), ("y_new", r"y_new \(random\)")]
)
def test_unusable_report(logistic, report, message):
    with pytest.raises(sb.InputError, match=message):
        logistic.fit(report=report)

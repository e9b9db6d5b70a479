"""Rows that only a missing value keeps out of a domain are counted wherever it is reported."""

import pickle

import numpy as np
import pandas as pd
import pytest

import svybayes as sb

DOMAIN = "age >= 20 and pregnant != 1"


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    age, is_woman = rng.integers(0, 80, 400).astype(float), rng.random(400) < 0.5
    pregnant = np.where(is_woman & (age < 45), rng.choice([1, 2], 400, p=[0.1, 0.9]), np.nan)
    columns = {"age": age, "pregnant": pregnant, "y": rng.normal(size=400)}
    frame = pd.DataFrame(columns).assign(w=np.arange(400) % 10 * 1.0, psu=np.arange(400) // 10)
    return frame.assign(x=rng.normal(size=400)).assign(x=lambda f: f["x"].mask(f["x"] > 2))


@pytest.fixture(scope="module")
def design(frame):
    return sb.Design(frame, "w", psu="psu")


@pytest.fixture(scope="module")
def lost(frame):
    return int(((frame["age"] >= 20) & frame["pregnant"].isna() & (frame["w"] > 0)).sum())


def test_the_count_is_what_the_remedy_brings_back(design, lost):
    narrow = design.subset(DOMAIN)
    kept = design.subset("age >= 20 and (is.na(pregnant) or pregnant != 1)")
    assert (narrow.undecided().rows, narrow.undecided().columns) == (lost, ("pregnant",))
    assert kept.exclusions()["n"].iloc[-1] - narrow.exclusions()["n"].iloc[-1] == lost
    assert not kept.undecided().rows
    assert not design.subset("not is.na(pregnant) and pregnant != 1").undecided().rows


def test_every_route_to_a_domain_gives_one_count(design, frame, lost):
    pregnant = frame["pregnant"].astype("Float64")
    routes = [
        design.subset("age >= 20").subset("pregnant != 1"),
        design.subset("pregnant != 1").subset("age >= 20"),
        design.subset(pregnant != 1).subset(frame["age"] >= 20),
        design.assign(wanted=DOMAIN).subset("wanted"),
        design.subset("age >= 20 and not (pregnant in [1])"),
        design.subset(DOMAIN).adjust_nonresponse("y < 1"),
    ]
    assert [each.undecided().rows for each in routes] == [lost] * len(routes)
    pooled = sb.pool_cycles([routes[0], design, routes[1]], strata="distinct")
    assert pooled.undecided().rows == 2 * lost


def test_only_the_columns_to_blame_are_named(design):
    blamed = {
        "(x > 0 or age >= 0) and pregnant != 1": ("pregnant",),
        "x > 0 and pregnant != 1": ("x", "pregnant"),
        "where(age > 9, age, None) > 20": ("computed value",),
    }
    assert {text: design.subset(text).undecided().columns for text in blamed} == blamed


def test_tables_give_the_count_and_only_the_screen_the_advice(design, lost, tmp_path):
    fits = {text: sb.fit(text, design, domain=DOMAIN) for text in ("y ~ x", "y ~ x + age")}
    mean = sb.mean("y", design, domain=DOMAIN)
    tables = [
        mean.table(),
        sb.stack([mean, mean]),
        sb.table_one(["y"], design, domain=DOMAIN),
        sb.model_table(fits),
        sb.model_table({"crude": sb.fit("y ~ 1", design, domain=DOMAIN)} | fits, common_rows=True),
    ]
    for table in tables:
        assert f"Left out of the domain only for a missing pregnant: {lost} rows." in table.notes
        assert "(is.na(pregnant) or ...)" in repr(table)
        assert "(is.na(pregnant) or ...)" in table._repr_html_()
    sb.save_tables(tables, tmp_path / "paper.html")
    assert "is.na" not in (tmp_path / "paper.html").read_text("utf-8")
    assert pickle.loads(pickle.dumps(mean.notes))[0].advice == mean.notes[0].advice


def test_a_fit_gives_the_count_even_once_saved(design, lost, tmp_path):
    sb.fit("y ~ age", design, domain=DOMAIN).save(tmp_path / "fit.zip")
    fit = sb.load(tmp_path / "fit.zip")
    assert f"outside the domain ({lost} only for a missing pregnant)" in repr(fit)
    assert "(is.na(pregnant) or ...)" in repr(fit)
    assert f"leaves out {lost} for whom a missing pregnant" in sb.methods(fit)

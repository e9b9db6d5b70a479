import json
import re
import shutil

import pandas as pd
import pytest


def test_the_run_ends_by_saying_where_the_book_is(built):
    assert (built.root / "results/book/index.html").as_uri() in built.first_run


@pytest.mark.parametrize(
    ("study", "methods"),
    [("three_stage", {"equal", "weighted"}), ("partitions", {"high", "low", "stratified"})],
)
def test_a_simulation_ends_in_a_summary_and_a_page(built, study, methods):
    summary = pd.read_csv(built.root / "results" / study / "summary.csv")
    methods = methods | {f"{method}_fast" for method in methods}
    assert set(summary["method"]) == methods
    assert set(summary["target"]) == {"Intercept", "x1", "curve"}
    assert set(summary["measure"]) == {"bias", "mse", "failed"}
    assert len(summary) == 5 * len(methods) * 3 * 3
    assert summary.notna().all(axis=None)
    assert "2 replications" in built.page(study)
    assert "Stan fitted every replication" in built.page(study)
    assert not list((built.root / "results" / study).glob("populations/*"))


def test_only_the_plain_partition_fails_condition_a51(built):
    quantities = pd.read_csv(built.root / "results/conditions/tables/quantities.csv")
    pairs = quantities.pivot(
        index="population_size", columns="plan", values="dependent_pairs_per_unit"
    )
    assert pairs["partition"].tolist() == [(size - 1) / 2 for size in pairs.index]
    assert (pairs["stratified"] == 49 / 2).all()
    assert (pairs["three_stage"] == 29 / 2).all()
    assert (pairs["srs"] == 0).all()


def test_missing_data_is_named_in_the_terminal_and_on_the_page(built):
    for text in (built.first_run, built.page("nsduh")):
        assert "dat14.rda is not available" in text
        assert "SVYBAYES_DATA" in text
    assert "Smoking and depression" in built.page("nsduh")


def test_a_tutorial_without_its_data_shows_its_code_unexecuted(built):
    assert "This chapter has no results" in built.page("dhs")
    assert "save_tables" in built.page("dhs")
    download = built.root / "results/book/_sources/tutorials/dhs.ipynb"
    code = [x for x in json.loads(download.read_bytes())["cells"] if x["cell_type"] == "code"]
    assert "read_table" in "".join(code[0]["source"])
    assert not any(cell["outputs"] or cell["execution_count"] for cell in code)


@pytest.fixture(scope="module")
def supplied(built, data_file, tmp_path_factory):
    """A later run with the data. A bad link is added too, so that one build serves two tests."""
    checkout = built.copy(tmp_path_factory.mktemp("supplied"))
    shutil.copy(data_file("dat14.rda"), checkout.data)
    plan = checkout.plan()
    with checkout.edited("book/index.md", lambda text: text + "\nSee {doc}`nowhere`.\n"):
        return checkout, plan, checkout.snakemake(succeeds=False)


def test_supplying_the_data_later_reruns_that_chapter(supplied):
    checkout, plan, _ = supplied
    # The comparison with csSampling still lacks another file, and its notice now names only that.
    notebooks = {("notebook", "nsduh"), ("notebook", "cs_sampling")}
    assert set(plan) == {("analyse", "nsduh"), *notebooks, ("book", "")}
    assert "not available" not in checkout.path("results/notebooks/nsduh.ipynb").read_text("utf-8")
    effects = pd.read_csv(checkout.root / "results/nsduh/tables/design_effects.csv")
    # The published figures carry the noise of 100 half-samples, about 14%.
    assert effects["sandwich"].tolist() == pytest.approx(effects["paper"].tolist(), rel=0.14)
    assert set(checkout.plan()) == {("book", "")}


def test_a_warning_stops_the_build(supplied):
    [warning] = set(re.findall(r"(?:WARNING|ERROR): (.*)", supplied[2]))
    assert warning.startswith("unknown document: 'nowhere'")


def test_the_home_page_says_which_scale_was_built(built):
    assert "built at <strong>tiny</strong> scale" in built.page("index")


def test_the_install_commands_take_the_repositorys_address(built):
    assert "git+https://example.org/survey.git" in built.page("install")
    assert "git+https://example.org/survey.git" in built.page("nhanes2")

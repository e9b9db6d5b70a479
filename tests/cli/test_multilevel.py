import pandas as pd
import pytest

import svybayes as sb
from svybayes.reports import as_text

FORMULA = "y ~ age + (1 | area)"
SMALL = ["--chains", 2, "--cores", 1]


@pytest.fixture
def areas(people):
    return people.assign(area="=" + (people["id"] // 10).astype(str), area_weight=3)


def test_the_folder_has_the_group_effects(fit_files, areas, tmp_path):
    options = ["--group-weights", "area_weight", "--weighting", "pairwise", *SMALL]
    outcome = fit_files(areas, *options, "--out", tmp_path / "out", formula=FORMULA)
    assert outcome.table["term"].tolist() == ["Intercept", "age", "sigma", "sd(area)"]
    assert (
        "30 sampled values of area, each in one PSU, with group weights from area_w" in outcome.err
    )
    effects = pd.read_csv(tmp_path / "out" / "group_effects.csv")
    assert effects["area"].str.startswith("'=").all()
    expected = sb.load(tmp_path / "out", sb.Design(areas, "w", "stratum", "psu")).group_effects()
    assert effects["mean"].tolist() == pytest.approx(expected["mean"].tolist())
    assert "The group effects in order" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_small_area_estimates(fit_files, areas, tmp_path):
    census = pd.DataFrame({"area": ["=0", "=0", "new"], "age": [30, 60, 45], "N": [10, 30, 5]})
    census.to_csv(path := tmp_path / "census.csv", index=False)
    options = ["--group-means", path, "--counts", "N", "--finite", *SMALL]
    table = fit_files(areas, *options, formula=FORMULA).table
    assert table[["units", "n"]].to_numpy().tolist() == [[40, 10], [5, 0]]


@pytest.mark.parametrize(
    ("options", "message"), [(["--group-effects"], "needs a term"), (["--finite"], "--group-means")]
)
def test_options_that_need_groups(fit_files, areas, options, message):
    outcome = fit_files(areas, *options)
    assert outcome.status == 1
    assert message in outcome.err


def test_the_reading_options_apply_to_the_population(fit_files, areas, tmp_path):
    path = tmp_path / "census.csv"
    path.write_text("area;age;N\n=0;30;1.500\nCórdoba;45;2.000\n", "cp1252")
    reading = ["--encoding", "cp1252", "--decimal", "."]
    options = ["--group-means", path, "--counts", "N", *reading, *SMALL]
    table = fit_files(areas, *options, formula=FORMULA).table
    assert table[["area", "units"]].to_numpy().tolist() == [["'=0", 1.5], ["Córdoba", 2]]


def test_long_ids_stored_as_floats_are_printed_whole():
    tracts = pd.DataFrame({"tract": [36061000100.0, 36061000201.0]})
    assert as_text(tracts).split() == ["tract", "36061000100", "36061000201"]


def test_nested_groups_with_weights_at_each_level(fit_files, areas):
    frame = areas.assign(block=areas["id"] // 5, block_weight=6)
    weights = ["--group-weights", "area=area_weight", "--group-weights", "block=block_weight"]
    outcome = fit_files(frame, *weights, "--icc", formula=f"{FORMULA} + (1 | block)")
    assert outcome.table["group"].tolist() == ["area", "block"]
    assert "from area_weight" in outcome.err
    assert "from block_weight" in outcome.err


def test_the_command_is_told_what_the_groups_are(fit_files, areas):
    assert "area, as domains" in fit_files(areas, "--groups-are", "domains", formula=FORMULA).err
    frame, kinds = areas.assign(band=areas["id"] % 6), ["--groups-are", "band=sampled"]
    assert "6 sampled values" in fit_files(frame, *kinds, formula=f"{FORMULA} + (1 | band)").err


def test_poststratifying_by_a_column_that_only_the_cells_have(fit_files, areas, tmp_path):
    cells = pd.DataFrame({"age": [30, 60, 45], "N": [10, 30, 5], "side": ["e", "e", "w"]})
    cells.to_csv(path := tmp_path / "cells.csv", index=False)
    options = ["--poststratify", path, "--counts", "N", "--by", "side"]
    table = fit_files(areas, *options, formula="y ~ age").table
    result = sb.fit("y ~ age", sb.Design(areas, "w", "stratum", "psu"))
    expected = result.predict(pd.DataFrame({"age": [52.5, 45]}))
    assert table["lower"].tolist() == pytest.approx(expected["lower"].tolist())


def test_the_areas_command_takes_what_describe_writes(run, areas, tmp_path):
    areas = areas.assign(area=areas["id"] % 12)
    areas.to_csv(path := tmp_path / "rows.csv", index=False)
    design = ["--weights", "w", "--strata", "stratum", "--psu", "psu", "--format", "csv"]
    direct = run("describe", path, "--mean", "y", "--by", "area", *design).out
    (tmp_path / "direct.csv").write_text(direct)
    covariates = pd.DataFrame({"area": range(13), "x": [i % 5 for i in range(13)]})
    covariates.to_csv(tmp_path / "x.csv", index=False)
    options = ["--formula", "estimate ~ x", "--covariates", tmp_path / "x.csv", "--format", "csv"]
    table = run("areas", tmp_path / "direct.csv", *options).table
    means = sb.mean("y", sb.Design(areas, "w", "stratum", "psu"), by="area")
    expected = sb.fit_areas("estimate ~ x", means, covariates=covariates).estimates()
    assert table["mean"].tolist() == pytest.approx(expected["mean"].tolist(), abs=0.01)

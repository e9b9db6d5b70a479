import csv
import json
from html.parser import HTMLParser
from io import StringIO

import numpy as np
import pandas as pd
import pytest

import svybayes as sb
from svybayes.reports import as_csv, as_json, as_text

SCRIPT, FORMULA, DOLLARS = "<script>alert(1)</script>", "=1+1", r"$\frac{ to $50k"


@pytest.fixture(scope="module")
def fit():
    rng = np.random.default_rng(11)
    frame = pd.DataFrame(
        {
            "w": rng.uniform(1, 3, 240),
            "psu": np.repeat(range(24), 10),
            "x": rng.uniform(size=240),
            "g": rng.choice([SCRIPT, FORMULA, DOLLARS], 240),
            "@z": rng.normal(size=240),
            "lone": np.where(np.arange(240) < 5, "rare", "common"),
        }
    )
    frame["y"] = np.sin(4 * frame["x"]) + rng.normal(size=240)
    return sb.fit("y ~ `@z` + lone + s(x, by=g)", sb.Design(frame, "w", psu="psu"), cores=1)


@pytest.fixture(scope="module")
def folder(fit, tmp_path_factory):
    path = tmp_path_factory.mktemp("reports") / "results"
    sb.write_results(fit, path, 0.9, {"means": fit.means("g", 0.9)})
    return path


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def test_the_folder_holds_the_table_draws_settings_and_fit(fit, folder):
    summary = pd.read_csv(folder / "summary.csv")
    np.testing.assert_allclose(summary["upper"], fit.summary(0.9)["upper"])
    np.testing.assert_allclose(pd.read_csv(folder / "draws.csv"), fit.draws)
    np.testing.assert_allclose(pd.read_csv(folder / "unadjusted_draws.csv"), fit.unadjusted_draws)
    settings = json.loads((folder / "settings.json").read_text())
    assert (settings["level"], settings["rows"]["used"]) == (0.9, 240)
    assert settings["versions"]["numpy"] == np.__version__
    pd.testing.assert_frame_equal(sb.load(folder).summary(), fit.summary())


def test_the_report_is_self_contained_and_labels_stay_text(folder):
    page = Page((folder / "report.html").read_text())
    assert not {"script", "link", "iframe"} & {tag for tag, _ in page.tags}
    sources = [attributes["src"] for tag, attributes in page.tags if tag == "img"]
    assert len(sources) == 5
    assert all(source.startswith("data:image/png;base64,") for source in sources)
    assert SCRIPT in page.text
    assert "rests on a single PSU" in page.text


def test_no_csv_cell_is_a_spreadsheet_formula(folder):
    assert "'=1+1" in pd.read_csv(folder / "means.csv")["g"].tolist()
    assert "'@z" in pd.read_csv(folder / "draws.csv").columns
    assert "'@z" in pd.read_csv(folder / "summary.csv")["term"].tolist()


def test_a_loaded_fit_is_reported_without_its_rows(folder, tmp_path):
    sb.write_results(sb.load(folder), tmp_path / "again")
    page = Page((tmp_path / "again" / "report.html").read_text())
    assert [tag for tag, _ in page.tags].count("img") == 3


@pytest.mark.parametrize("name", ["../outside", "Summary", ""])
def test_a_table_cannot_take_a_path_or_another_tables_name(fit, tmp_path, name):
    with pytest.raises(sb.InputError, match="Cannot name a table"):
        sb.write_results(fit, tmp_path / "new", answers={name: fit.summary()})
    assert list(tmp_path.iterdir()) == []


def test_csv_leaves_numbers_alone():
    table = pd.DataFrame({"label": pd.Categorical(["-1|0", "a,b"]), "mean": [-1.5, np.nan]})
    rows = list(csv.reader(StringIO(as_csv(table))))
    assert rows == [["label", "mean"], ["'-1|0", "-1.5"], ["a,b", ""]]


def test_json_is_strict():
    table = pd.DataFrame({"term": ["a", "b"], "sd": [np.inf, np.nan], "df": [1, 2]})
    rows = [{"term": "a", "sd": None, "df": 1}, {"term": "b", "sd": None, "df": 2}]
    assert json.loads(as_json(table)) == rows


def test_text_shows_the_digits_that_the_standard_error_supports():
    table = pd.DataFrame(
        {
            "term": ["year", "income", "\x1b[2J"],
            "mean": [2015.34567, 51234.567, np.nan],
            "design_se": [0.0123, 987.6, np.nan],
        }
    )
    assert [line.split() for line in as_text(table).splitlines()[1:]] == [
        ["year", "2015.3457", "0.0123"],
        ["income", "51235", "988"],
        [r"\x1b[2J", "-", "-"],
    ]


@pytest.mark.parametrize("name", ["shift", "ratio", "probability", "cv", "sd"])
@pytest.mark.parametrize("levels", [["day", "night"], [1, 2]])
def test_a_group_may_share_its_name_with_another_tables_numbers(name, levels):
    frame = pd.DataFrame({"w": 1, "y": np.arange(20) ** 2, "g": levels * 10, name: levels * 10})
    design = sb.Design(frame, "w")
    own, plain = (as_text(sb.mean("y", design, by=by).summary()).split() for by in (name, "g"))
    assert own == [name if word == "g" else word for word in plain]

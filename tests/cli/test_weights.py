import json

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

from svybayes import Design, InputError
from svybayes.cli import app


@pytest.fixture
def run(people, tmp_path):
    people.to_csv(tmp_path / "people.csv", index=False)

    def invoke(*options):
        arguments = ["weights", str(tmp_path / "people.csv"), "--weights", "w", *options]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    return invoke


def test_the_command_writes_the_weights_that_python_makes(run, people, tmp_path):
    printed = run(
        *("--assign", "odd = id % 2", "--eligible", "age > 22"),
        *("--second-phase", "id % 7 > 0", "--phase-strata", "group"),
        *("--nonresponse", "id % 5 > 0", "--classes", "group,odd"),
        *("--calibrate", "group=a:9000,b:8000,c:7000", "--domain", "age < 78"),
        *("--balance", "odd ~ age + group", "--estimand", "att", "--trim-balanced", "200"),
        *("--make-replicates", "bootstrap", "--replicate-count", "6"),
        *("--id", "id", "--out", str(tmp_path / "out")),
    )
    expected = (
        Design(people.assign(odd=people["id"] % 2), "w")
        .subset("age > 22")
        .second_phase("id % 7 > 0", strata="group")
        .adjust_nonresponse("id % 5 > 0", classes=["group", "odd"])
        .calibrate({"group": {"a": 9000, "b": 8000, "c": 7000}})
        .subset("age < 78")
        .balance("odd ~ age + group", "att")
        .trim(upper=200)
        .with_replicates("bootstrap", count=6)
    )

    def read(name):
        return pd.read_csv(tmp_path / "out" / f"{name}.csv")

    pd.testing.assert_frame_equal(read("weights"), expected.export_weights("id"))
    assert_allclose(read("multipliers")["multiplier"], expected.multipliers)
    assert_allclose(read("balance")["smd_after"], expected.balance_table()["smd_after"])
    assert_allclose(read("steps")["kish_deff"], expected.weight_report()["kish_deff"])
    assert len(json.loads((tmp_path / "out" / "design.json").read_text())["steps"]) == 9
    assert all(words in printed for words in ("kish_deff", "In the second phase", "smd_after"))


@pytest.mark.parametrize(
    "stray",
    ["--classes group", "--household id", "--estimand att", "--least-probability 0.1", "--id id"],
)
def test_an_option_that_would_do_nothing_is_refused(run, stray):
    with pytest.raises(InputError, match=f"{stray.split()[0]} goes with"):
        run(*stray.split())

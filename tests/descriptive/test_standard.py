import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import svybayes as sb


@pytest.fixture(scope="module")
def frame():
    age, rng = np.tile(np.arange(20, 85), 6), np.random.default_rng(1)
    rows = pd.DataFrame({"age": age, "old": (age > 50) * 1, "sex": np.arange(age.size) % 2})
    return rows.assign(y=age + 20 * rows["sex"] + rng.normal(size=age.size), w=1.0)


def test_tables_of_shares_are_matched_by_their_labels(frame):
    shares = pd.Series({(0, 0): 0.1, (0, 1): 0.2, (1, 0): 0.3, (1, 1): 0.4})
    shares = shares.rename_axis(["old", "sex"])
    means, design = frame.groupby(["old", "sex"])["y"].mean(), sb.Design(frame, "w")

    def estimate(standard):
        return sb.mean("y", design, standardise=standard).summary()["estimate"].item()

    turned = shares.swaplevel().iloc[::-1]
    for table in (turned, turned.unstack(), turned.reset_index(name="share")):
        assert_allclose(estimate({("old", "sex"): table}), means @ shares)
    one = pd.DataFrame({"sex": [1, 0], "share": [0.9, 0.1]})
    assert_allclose(estimate({"sex": one}), frame.groupby("sex")["y"].mean() @ [0.1, 0.9])
    with pytest.raises(sb.InputError, match="lists 1 twice"):
        estimate({"sex": pd.Series([0.2, 0.3, 0.5], [1, 0, 1])})
    with pytest.raises(sb.InputError, match="every combination"):
        estimate({("old", "sex"): shares.iloc[1:]})


def test_a_band_that_the_domain_only_partly_covers(frame):
    design = sb.Design(frame, "w").assign(working="age < 65 and sex == 1")
    open_ended = {"age": sb.us_standard_2000([20, 40, 60])}
    for domain in ("age < 65", "sex == 1 and age <= 64", "working", "age >= 25"):
        with pytest.raises(sb.InputError, match=r"leaves out age = (65|20).*below=65"):
            sb.mean("y", design, domain=domain, standardise=open_ended)
    ended = {"age": sb.us_standard_2000([20, 40, 60], below=65)}
    assert len(sb.mean("y", design, domain="working", standardise=ended).notes) == 1
    # Where no condition shows it, the rows still do.
    young = sb.Design(frame[frame["age"] < 65], "w")
    assert "runs only from 60 to 64" in sb.mean("y", young, standardise=open_ended).notes[0]
    coded = sb.Design(frame.assign(age=frame["age"].replace(84, 999)), "w")
    assert len(sb.mean("y", coded, domain="age < 999", standardise=open_ended).notes) == 1


def test_a_table_says_that_it_is_standardised_and_to_what():
    design = sb.Design(sb.example_survey(), "weight", "stratum", "psu").subset("age >= 20")
    design = design.with_labels(age="Age", highbp="Hypertension")
    standard = sb.us_standard_2000([20, 40, 60])
    table = sb.proportion("highbp", design, standardise={"age": standard}).table()
    assert table.title == "Hypertension, age-adjusted"
    note = "to the 2000 US standard population by Age (20–39, 40–59, 60 and over)."
    assert f"Directly standardised {note}" in table.notes
    own = dict(zip(standard, [2, 1, 1], strict=True))
    table = sb.mean(["highbp", "bmi"], design, standardise={"age": own}).table()
    assert table.title == "Estimates, standardised by Age"
    note = "by Age ([20, 40): 50.0%; [40, 60): 25.0%; [60, inf): 25.0%)."
    assert f"Directly standardised {note}" in [x.replace(".0,", ",") for x in table.notes]

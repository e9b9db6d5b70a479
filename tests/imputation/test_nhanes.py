"""On real data, imputing a masked examination recovers what the full data say."""

import numpy as np
import pytest
from scipy.special import expit

import svybayes as sb

EXAMINATION = ["BMXBMI", "BMXWT", "BMXHT", "BMXWAIST"]
OTHERS = ["BPXSY1", "RIDAGEYR", "RIAGENDR", "RIDRETH1"]


@pytest.fixture(scope="module")
def frame(data_file):
    files = [sb.read_table(data_file(f"{name}_H.xpt.gz")) for name in ("DEMO", "BMX", "BPX")]
    return sb.join_tables(*files, on="SEQN")


@pytest.mark.parametrize(
    ("terms", "is_given", "tilt"),
    [
        ("BMXBMI + RIDAGEYR", False, 1),
        ("BMXBMI + RIDAGEYR", True, 1),
        ("BMXBMI * RIDAGEYR + I(BMXBMI**2)", True, 0),
        ("BMXBMI * RIDAGEYR + I(BMXBMI**2)", True, 1),
    ],
)
def test_masking_the_examination_together(frame, terms, is_given, tilt):
    def adults(data):
        return sb.Design(data, "WTMEC2YR", "SDMVSTRA", "SDMVPSU").subset(complete)

    complete = (frame["RIDAGEYR"] >= 20) & frame[EXAMINATION + OTHERS].notna().all(axis=1)
    formula = f"BPXSY1 ~ {terms} + RIAGENDR + C(RIDRETH1)"
    full = sb.fit(formula, adults(frame)).summary()
    columns, distances = [*EXAMINATION, *OTHERS[:3], "C(RIDRETH1)"], []
    for rng in np.random.default_rng(0).spawn(4):
        # A third are masked, and with a tilt, more of those whose blood pressure is high.
        lost = rng.random(len(frame)) < expit(-0.8 + tilt * (frame["BPXSY1"] - 122) / 30)
        masked = frame.assign(**{name: frame[name].mask(lost) for name in EXAMINATION})
        completed = sb.impute(adults(masked), columns, 4, formula=formula if is_given else None)
        found = sb.fit(formula, completed).summary()
        distances.append((found["mean"] - full["mean"]) / found["design_se"])
    # By chance one masking moves an estimate about 0.7 standard errors, and four half as far.
    np.testing.assert_array_less(np.abs(np.mean(distances, axis=0)), 1)

import numpy as np
import pytest
from scipy.special import expit


@pytest.fixture(scope="session")
def people(clustered):
    """Ten PSUs of twelve rows, with a factor, nonresponse, a treatment and a second phase."""
    frame, rng = clustered((3, 3, 4), rows_per_psu=12), np.random.default_rng(3)
    row = np.arange(len(frame))
    return frame.assign(
        y=frame["y"] + 3 * frame["x"],
        a=np.array(list("pqr"))[row % 3],
        answered=rng.random(len(frame)) < expit(0.3 + 0.7 * frame["x"]),
        treated=(rng.random(len(frame)) < expit(0.6 * frame["x"] - 0.5)).astype(int),
        drawn=rng.random(len(frame)) < 0.7,
        chance=0.7,
        household=row // 2,
    )

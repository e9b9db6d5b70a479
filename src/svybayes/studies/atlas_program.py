"""The atlas's row for a Stan program, which `fit_stan` fits as it would a user's."""

from typing import override

import numpy as np
import pandas as pd

from svybayes.engine.programs import example_program
from svybayes.fitting import fit_stan
from svybayes.numerics.arrays import Floats
from svybayes.simulation.performance import LEVEL
from svybayes.studies.atlas_models import Row
from svybayes.survey import Design

SHARES = np.array([0.55, 0.3, 0.11, 0.04])
DOMAIN = "z < 0.25"  # which leaves about 9 people in the rarest category


class SparseShares(Row):
    """A domain's shares of four categories under a Dirichlet prior, by ``shares.stan``.

    The rarest share is skewed on Stan's scale, and the diversity is a generated quantity.
    """

    @override
    def estimands(self, beta: pd.Series) -> pd.DataFrame:
        truths = {"p[1]": SHARES[0], "p[4]": SHARES[3], "diversity": 1 - SHARES @ SHARES}
        return pd.DataFrame({"target": list(truths), "truth": list(truths.values())})

    @override
    def answer(self, design: Design, truth: pd.DataFrame) -> pd.DataFrame:
        fitted = fit_stan(
            example_program("shares"),
            lambda rows: {"N": len(rows), "K": len(SHARES), "y": rows["y"]},
            design,
            domain=DOMAIN,
            chains=2,
            draws=500,
            cores=1,
            progress=False,
        )
        return fitted.summary(LEVEL).set_index("term").loc[truth["target"]].reset_index()


def _category(eta: Floats, rank: Floats) -> Floats:
    """Give codes from 1, whatever the predictors."""
    return (1 + np.digitize(rank, np.cumsum(SHARES[:-1]))).astype(np.float64)


PROGRAMS: dict[str, Row] = {"program": SparseShares("A Stan program: sparse shares", _category)}
"""Rows of the atlas, by their names in a scenario."""

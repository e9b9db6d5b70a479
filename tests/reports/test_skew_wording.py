"""A table and a methods paragraph say when an interval was lengthened on one side."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import svybayes as sb


@pytest.mark.parametrize("is_skewed", [True, False])
def test_lengthening_is_mentioned_just_when_it_happens(is_skewed):
    normal = stats.norm.ppf((np.arange(60) + 0.5) / 60)
    design = sb.Design(pd.DataFrame({"y": np.exp(normal) if is_skewed else normal, "w": 1.0}), "w")
    mean = sb.mean("y", design)
    row = mean.summary().iloc[0]
    assert (row["upper"] - row["estimate"] > 1.01 * (row["estimate"] - row["lower"])) == is_skewed
    assert ("lengthened" in repr(mean)) == is_skewed
    fit = sb.fit("y ~ 1", design)
    assert ("lengthened" in sb.methods(fit)) == is_skewed
    assert "lengthened" not in sb.methods(fit.readjust("none"))

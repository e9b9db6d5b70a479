"""A posterior that could not be sampled says so."""

import numpy as np
import pandas as pd

import svybayes as sb
from svybayes.answers.description import ROUGH


def test_a_normal_that_stands_in_for_a_skewed_posterior_has_a_note(monkeypatch, tmp_path):
    design = sb.Design(pd.DataFrame({"y": np.arange(40) < 2}), None)
    assert ROUGH not in sb.fit("y ~ 1", design, family="bernoulli").notes
    monkeypatch.setattr("svybayes.estimators.glm.exact._USABLE", np.inf)  # no points will do
    fit = sb.fit("y ~ 1", design, family="bernoulli")
    assert ROUGH in fit.notes
    fit.save(tmp_path / "fit.zip")
    assert ROUGH in sb.load(tmp_path / "fit.zip").notes

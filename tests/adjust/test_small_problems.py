import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import svybayes as sb


def test_summing_every_group_at_once_changes_no_answer(monkeypatch):
    rng, psu = np.random.default_rng(0), np.arange(300) ** 2 // 6000
    frame = pd.DataFrame({"w": rng.uniform(1, 5, 300), "x": rng.normal(size=300), "psu": psu})
    design = sb.Design(frame.assign(y=rng.gamma(2, np.exp(psu % 3))), "w", psu="psu")
    at_once = sb.fit("y ~ x", design, family="gamma").summary()
    monkeypatch.setattr("svybayes.adjust.units._FEW_NUMBERS", 0)
    in_turn = sb.fit("y ~ x", design, family="gamma").summary()
    columns = ["lower", "upper", "effective_df"]
    assert_allclose(at_once[columns], in_turn[columns], rtol=1e-8)

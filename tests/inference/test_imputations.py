import numpy as np
import pandas as pd
import pytest

import svybayes as sb

M = 3


@pytest.fixture(scope="module")
def frames(make_frame):
    """Completed copies of the sample, in which a third of y and of x were imputed."""
    rng, frame = np.random.default_rng(1), make_frame()
    gaps = rng.random(len(frame)) < 1 / 3
    return [
        frame.assign(
            y=frame["y"] + gaps * rng.normal(shift, 0.5, len(frame)),
            x=frame["x"] + gaps * rng.normal(-shift, 0.5, len(frame)),
        )
        for shift in np.linspace(-0.3, 0.3, M)
    ]


def test_every_answer_follows_rubins_rules(frames, design_of, fit_to):
    pooled = fit_to("y ~ x + g", [design_of(frame) for frame in frames])
    separate = [fit_to("y ~ x + g", frame) for frame in frames]
    for answer in (
        lambda fit: fit.summary()[:4],
        lambda fit: fit.means("g"),
        lambda fit: fit.predict(pd.DataFrame({"x": [2.0], "g": "b"})),
    ):
        table, parts = answer(pooled), [answer(fit) for fit in separate]
        means = np.array([part["mean"] for part in parts])
        between = (1 + 1 / M) * means.var(axis=0, ddof=1)
        total = np.mean([part["design_se"] ** 2 for part in parts], axis=0) + between
        share = between / total
        df = 1 / (share**2 / (M - 1) + (1 - share) ** 2 / 20)
        np.testing.assert_array_less(abs(table["mean"] - means.mean(axis=0)), 0.1 * np.sqrt(total))
        # The separate means carry Monte Carlo error, which the pooled fit's modes do not.
        np.testing.assert_allclose(table["design_se"], np.sqrt(total), rtol=0.03)
        np.testing.assert_allclose(table["df"], df, rtol=0.1)
    slope = pooled.summary().iloc[2]
    test = pooled.joint_test("g[T.b]")
    assert test.df_denominator == slope["effective_df"]
    assert np.sqrt(test.statistic) == pytest.approx(slope["mean"] / slope["design_se"], abs=0.1)


def test_plausible_values_are_imputations(frames, frame, design_of, fit_to):
    wide = frame.assign(**{f"pv{i}": each["y"] for i, each in enumerate(frames)})
    names = [f"pv{i}" for i in range(M)]
    plausible = fit_to("score ~ g", wide, plausible_values={"score": names})
    assert plausible.draws.equals(fit_to("y ~ g", [design_of(each) for each in frames]).draws)


@pytest.mark.parametrize("formula", ["y ~ poly(x, 2)", "y ~ s(x)"])
def test_identical_imputations_are_one_fit(frame, design_of, fit_to, formula):
    one, pooled = (
        fit_to(formula, frame).summary(),
        fit_to(formula, [design_of(frame)] * 2).summary(),
    )
    np.testing.assert_allclose(pooled["design_se"], one["design_se"], rtol=1e-6)
    np.testing.assert_array_less(abs(pooled["mean"] - one["mean"]), 0.2 * one["sd"])
    assert (pooled["df"] == 20).all()


@pytest.mark.parametrize("term", ["center(x)", "scale(x)", "poly(x, 2)", "bs(x, df=4)", "s(x)"])
def test_imputations_share_one_basis(frame, design_of, fit_to, term):
    """Both copies lie on one line, so pooling must add nothing, however x differs between them."""
    copies = [
        frame.assign(x=x, y=frame["y"] - frame["x"] + x)
        for x in (frame["x"], 1.2 * frame["x"] + 0.3)
    ]
    fit = fit_to(f"y ~ {term}", [design_of(copy) for copy in copies])
    both = pd.concat(copies)
    first, second = (part.model.predictors.matrix(both).values for part in fit.components)
    np.testing.assert_array_equal(first, second)
    if term == "center(x)":
        intercept = fit.summary().iloc[0]
        at_centre = fit.predict(pd.DataFrame({"x": [both["x"].mean()]})).iloc[0]
        assert intercept["design_se"] == pytest.approx(at_centre["design_se"])
        assert intercept["design_se"] < 0.1  # the copies' own centres differ by 0.3


def test_sigma_stays_positive_when_imputations_disagree(frame, design_of, fit_to):
    fit = fit_to("y ~ x", [design_of(frame), design_of(frame.assign(y=3 * frame["y"]))])
    assert fit.summary()["lower"].iloc[-1] > 0


def test_imputations_that_cannot_be_pooled_are_refused(frame, design_of, fit_to):
    with pytest.raises(sb.InputError, match="different levels"):
        fit_to("y ~ g", [design_of(frame), design_of(frame.replace({"g": {"c": "b"}}))])
    with pytest.raises(sb.InputError, match="number of rows"):
        fit_to("y ~ g", [design_of(frame), design_of(frame[1:])])

"""No method rests on an order that nobody gave, and each refusal's remedy works."""

import numpy as np
import pandas as pd
import pytest

import svybayes as sb

LEVELS = ["Low", "Middle", "High"]


@pytest.fixture(scope="module")
def design():
    rng = np.random.default_rng(5)
    rank = rng.integers(0, 3, 300)
    text = np.array(LEVELS)[rank]
    frame = pd.DataFrame(
        {
            "rank": rank,
            "text": text,
            "alphabetical": pd.Categorical(text),
            "as_they_came": pd.Categorical(text, ["Middle", "Low", "High"]),
            "digits": pd.Categorical(np.array(["5-9", "10-19", "20-49"])[rank]),
            "ordered": pd.Categorical(text, LEVELS, ordered=True),
            "gappy": pd.Categorical.from_codes(rank + (rank > 0), list("dcba"), ordered=True),
            "code": np.array([2, 3, 1])[rank],
            "status": np.where(rng.random(300) < 0.2 + 0.2 * rank, "Case", "Control"),
            "y": rng.normal(-rank),
            "w": rng.uniform(1, 2, 300),
        }
    )
    return sb.Design(frame, "w")


def slope(fit, name):
    return fit.contrast(f"trend({name})")["mean"].iloc[0]


@pytest.mark.parametrize("name", ["text", "alphabetical", "as_they_came", "digits"])
def test_levels_in_no_stated_order_have_no_trend_helmert_coding_or_ordinal_model(name, design):
    fit = sb.fit(f"y ~ {name}", design)
    for ask in (
        lambda: fit.contrast(f"trend({name})"),
        lambda: fit.joint_test(f"trend({name})"),
        lambda: sb.model_table(fit, trend=name),
        lambda: sb.fit(f"y ~ C({name}, Helmert)", design),
        lambda: sb.fit(f"{name} ~ y", design, family="ordinal"),
        lambda: design.assign(x=f"factor({name}, ordered=True)"),
    ):
        with pytest.raises(sb.InputError, match=rf"as in factor\({name}, levels="):
            ask()


@pytest.mark.parametrize(
    ("term", "name"),
    [
        (f"factor(text, levels={LEVELS})", "text"),
        (f"C(as_they_came, Treatment('High'), levels={LEVELS})", "as_they_came"),
        (f"factor(code, levels=[2, 3, 1], labels={LEVELS})", "code"),
        ("ordered", "ordered"),
        ("where(w > 0, ordered, None)", "where(w > 0, ordered, None)"),
        ("derived", "derived"),
    ],
)
def test_a_stated_order_gives_the_slope_on_the_ranks(term, name, design, tmp_path):
    design = design.assign(derived=f"factor(text, levels={LEVELS})")
    expected = sb.fit("y ~ rank", design, prior="flat").summary()["mean"].iloc[1]
    fit = sb.fit(f"y ~ {term}", design, prior="flat")
    assert slope(fit, name) == pytest.approx(expected, rel=1e-3)
    fit.save(tmp_path / "fit.zip")
    assert slope(sb.load(tmp_path / "fit.zip"), name) == pytest.approx(slope(fit, name))


def test_a_level_with_no_rows_keeps_its_place_in_a_trend(design):
    expected = sb.fit("y ~ I(rank + (rank > 0))", design, prior="flat").summary()["mean"].iloc[1]
    found = slope(sb.fit("y ~ gappy", design, prior="flat"), "gappy")
    assert found == pytest.approx(expected, rel=1e-3)


def test_numbers_listed_out_of_order_have_two_orders_and_so_no_trend(design):
    with pytest.raises(sb.InputError, match="numbers give one order and the list another"):
        slope(sb.fit("y ~ C(code, levels=[2, 3, 1])", design), "code")


def test_the_remedy_works_for_helmert_coding_and_an_ordinal_outcome(design):
    stated = f"factor(text, levels={LEVELS})"
    for formulas, family in [
        ((f"y ~ C({stated}, Helmert)", "y ~ C(rank, Helmert)"), "gaussian"),
        ((f"{stated} ~ y", "rank ~ y"), "ordinal"),
    ]:
        found, expected = (sb.fit(x, design, family=family).summary()["mean"] for x in formulas)
        np.testing.assert_allclose(found, expected, atol=1e-3)


def test_the_event_is_not_whichever_word_sorts_last(design):
    with pytest.raises(sb.InputError, match=r"I\(status == 'Case'\)"):
        sb.fit("status ~ rank", design, family="bernoulli")
    for outcome in ("I(status == 'Case')", "C(status, levels=['Control', 'Case'])"):
        assert sb.fit(f"{outcome} ~ rank", design, family="bernoulli").summary()["lower"][1] > 0


@pytest.mark.parametrize(
    "text", ["text >= 'Middle'", "alphabetical > 'Low'", "maximum(text, text)", "cut(text, [0, 1])"]
)
def test_text_is_not_compared_by_its_spelling(text, design):
    with pytest.raises(sb.InputError, match=r"no order|must be numeric"):
        design.assign(x=text)


def test_labelled_codes_give_an_order_but_do_not_say_which_is_the_event(design, tmp_path):
    labels = {"rank": dict(enumerate(LEVELS)), "status": {1: "Case", 2: "Control"}}
    frame = design.frame[["rank", "y", "w"]].assign(status=1 + (design.frame["status"] != "Case"))
    frame.to_stata(tmp_path / "coded.dta", value_labels=labels, write_index=False)
    labelled = sb.Design(sb.read_table(tmp_path / "coded.dta"), "w")
    found, expected = (slope(sb.fit("y ~ C(rank)", each), "rank") for each in (labelled, design))
    assert found == pytest.approx(expected)
    found, expected = (sb.fit("rank ~ y", each, family="ordinal") for each in (labelled, design))
    assert found.terms == ["y", "Low|Middle", "Middle|High"]
    np.testing.assert_allclose(found.summary()["mean"], expected.summary()["mean"])
    with pytest.raises(sb.InputError, match="nothing says which is the event"):
        sb.fit("status ~ y", labelled, family="bernoulli")


def test_groups_are_listed_in_a_stated_order(design):
    for function in ("C", "factor"):
        table = sb.mean("y", design, by=f"{function}(text, levels={LEVELS})").summary()
        assert table.iloc[:, 1].tolist() == LEVELS

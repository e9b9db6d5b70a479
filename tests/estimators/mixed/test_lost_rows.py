"""Groups that lose rows: attrition from a panel, and nonresponse that follows a group's effect."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import svybayes as sb
from svybayes.estimators.mixed.weights.waves import read_waves

FORMULA = "y ~ wave + (1 | person)"
TRUTH = [0, 0.2, 1, 1]


def complete_panel(rng, people, waves):
    """Draw people in proportion to exp(0.3 u), and see them at every wave."""
    person, wave = np.divmod(np.arange(people * waves), waves)
    effect = rng.normal(0.3, 1, people)[person]
    return pd.DataFrame(
        {
            "person": person,
            "wave": wave,
            "age": rng.integers(20, 60, people)[person] + 2 * wave,
            "effect": effect,
            "y": effect + 0.2 * wave + rng.normal(size=len(wave)),
            "first": np.exp(-0.3 * effect),
        }
    )


def with_attrition(seed, people=8000, waves=4, follows="y"):
    """People leave for their last outcome, or for their effect, and the weights undo it."""
    rng = np.random.default_rng(seed)
    rows = complete_panel(rng, people, waves)
    stays = expit(1.5 + 0.6 * rows[follows].shift()).where(rows["wave"] > 0, 1)
    steps = pd.DataFrame({"chance": stays, "seen": rng.random(len(rows)) < stays})
    so_far = steps.groupby(rows["person"]).cumprod()
    return rows.assign(weight=rows["first"] / so_far["chance"])[so_far["seen"] > 0]


def with_nonresponse(seed, people=3000, sizes_differ=False):
    """Each row answers by itself, with a chance that its group's effect sets."""
    rng = np.random.default_rng(seed)
    rows = complete_panel(rng, people, 4)
    if sizes_differ:
        rows = rows[rng.random(len(rows)) < rng.uniform(0.3, 1, people)[rows["person"]]]
    chance = expit(0.5 + 0.8 * rows["effect"])
    return rows.assign(weight=rows["first"] / chance)[rng.random(len(rows)) < chance]


def fitted(rows, formula=FORMULA, **options):
    return sb.fit(formula, sb.Design(rows, "weight", psu="person"), **options)


def worst_error(fit, truth=TRUTH):
    table = fit.summary()
    return ((table["mean"] - truth) / table["sd"]).abs().max()


@pytest.mark.parametrize("given", [None, "first"])
@pytest.mark.parametrize(("waves", "follows"), [(2, "y"), (4, "y"), (4, "effect")])
def test_attrition_weights_that_differ_by_wave_leave_no_bias(waves, follows, given):
    rows = with_attrition(0, waves=waves, follows=follows)
    assert worst_error(fitted(rows, group_weights=given)) < 3.5
    if waves > 2 and given is None:
        assert worst_error(fitted(rows, weighting="double")) > 3.5


def test_they_may_be_rescaled_by_wave_and_some_answers_may_be_missing():
    rows = with_attrition(1).sample(frac=0.95, random_state=1)
    rows["weight"] /= rows.groupby("wave")["weight"].transform("mean")
    assert worst_error(fitted(rows)) < 3.5


def test_the_output_and_a_saved_fit_say_that_attrition_was_allowed_for(tmp_path):
    design = sb.Design(with_attrition(11, 1000), "weight", psu="person")
    fit = sb.fit(FORMULA, design)
    fit.save(tmp_path / "fit.zip")
    loaded = sb.load(tmp_path / "fit.zip", design)
    assert loaded.describe()["Groups"].endswith("weighted for attrition over wave")
    assert "To allow for attrition over wave" in sb.methods(loaded)
    pd.testing.assert_frame_equal(loaded.group_effects(), fit.group_effects())


def test_age_stands_for_the_wave():
    rows = with_attrition(2)
    rows["y"] += 0.05 * rows["age"] - 0.2 * rows["wave"]
    assert worst_error(fitted(rows, "y ~ age + (1 | person)"), [0, 0.05, 1, 1]) < 3.5


def test_two_waves_that_only_age_tells_apart_are_refused_until_the_wave_is_given():
    rows = with_attrition(3, 2000, waves=2)
    with pytest.raises(sb.InputError, match="Add the wave's number to the formula"):
        fitted(rows, "y ~ age + (1 | person)")
    assert worst_error(fitted(rows, "y ~ wave + age + (1 | person)"), [0, 0.2, 0, 1, 1]) < 3.5


def test_the_first_weight_leaves_attrition_to_the_likelihood():
    rows = with_attrition(4)
    fit = fitted(rows.assign(weight=rows["first"]))
    assert fit.model.pair_share == 0
    assert worst_error(fit) < 3.5


def test_the_waves_are_found_whatever_they_are_called_and_in_any_order():
    rows = with_attrition(5, 500).sample(frac=1, random_state=5)
    names = rows["wave"].map({0: "start", 1: "one", 2: "two", 3: "end"})
    for values in (names, -rows["wave"], rows["age"]):
        waves = read_waves(values.to_frame("time"), rows["person"].to_numpy())
        assert waves.attrition == 1
        np.testing.assert_array_equal(waves.numbers, rows["wave"])


@pytest.mark.parametrize("waves", [2, 3, 6])
@pytest.mark.parametrize("chance", [0.6, 0.9, 1])
def test_waves_that_are_missed_independently_are_not_attrition(waves, chance):
    rng = np.random.default_rng(6)
    rows = complete_panel(rng, 2000, waves)
    rows = rows[rng.random(len(rows)) < chance].assign(noise=lambda d: rng.normal(size=len(d)))
    assert read_waves(rows[["wave", "age", "noise"]], pd.factorize(rows["person"])[0]) is None


@pytest.mark.parametrize("sizes_differ", [False, True])
def test_group_weights_show_nonresponse_that_follows_the_effect(sizes_differ):
    rows = with_nonresponse(7, sizes_differ=sizes_differ)
    assert worst_error(fitted(rows, group_weights="first")) < 3.5
    assert worst_error(fitted(rows, group_weights="first", weighting="double")) > 3.5


def test_without_them_it_is_refused_with_a_remedy_that_works():
    rows = with_nonresponse(8)
    with pytest.raises(sb.InputError, match=r"group_weights=.*'pairwise' if the weights make up"):
        fitted(rows)
    assert worst_error(fitted(rows, weighting="pairwise")) < 3.5


@pytest.mark.parametrize("spread", [0, 0.5])
def test_sizes_that_the_weights_do_not_offset_keep_the_whole_groups(spread):
    rows = with_nonresponse(9)
    unrelated = np.random.default_rng(9).lognormal(0, spread, 3000)[rows["person"]]
    assert fitted(rows.assign(weight=unrelated)).model.pair_share == 0


def test_a_weight_that_is_said_to_be_the_groups_own_keeps_the_whole_groups():
    assert fitted(with_nonresponse(10), group_weights="weight").model.pair_share == 0

"""The official release, followed from its page."""

import pandas as pd
import pytest

import svybayes as sb


@pytest.fixture(scope="module")
def reader(tutorial):
    return tutorial("release")


def test_weighting_brings_the_rate_nearer_to_that_of_full_response(reader):
    naive, weighted, full = reader.compared["estimate"]
    assert abs(weighted - full) < abs(naive - full)


def test_the_released_replicate_weights_give_the_offices_own_error(reader):
    assert {"release.xlsx", "weights.parquet"} <= reader.written
    microdata = pd.merge(reader.sample, reader.weights, on="rb030")
    multiplier = reader.replicated.multipliers[0]
    theirs = sb.Design(microdata, "final_weight", replicates="replicate_.*", multiplier=multiplier)
    found, own = sb.poverty("income", theirs, relative=0.6).summary(), reader.national.summary()
    assert found["estimate"][0] == pytest.approx(own["estimate"][0])
    assert found["design_se"][0] == pytest.approx(own["design_se"][0], rel=3 / (2 * 200) ** 0.5)


def test_the_command_gives_the_regions_of_the_whole_file(reader):
    tables = dict(iter(reader.printed.groupby("table")))
    rates = sb.poverty("income", reader.whole, relative=0.6, by="region").summary()
    assert tables["poverty_rate"]["upper"].tolist() == pytest.approx(rates["upper"].tolist())
    assert len(tables["gini"]) == 9

"""Maps, neighbours and releases, on a grid of squares whose answers are known."""

import geopandas
import numpy as np
import pandas as pd
import pytest
from shapely import box

import svybayes as sb
from svybayes.files.boundaries import Boundaries

PLACES = [(x, y) for x in range(4) for y in range(3)]
NAMES = [f"Area {x}{y}" for x, y in PLACES]


def squares(west=10.0, gap=0.0):
    shapes = [box(west + x, 50 + y, west + x + 1 - gap, 51 + y - gap) for x, y in PLACES]
    columns = {"id": range(12), "code": [f"{i:03}" for i in range(12)], "name": NAMES}
    return geopandas.GeoDataFrame(columns, geometry=shapes, crs="EPSG:4326")


@pytest.fixture(scope="module")
def design():
    rng, area = np.random.default_rng(0), np.repeat(range(11), [2] + [20] * 10)
    frame = pd.DataFrame({"number": area, "area": np.array(NAMES)[area], "w": 1.0})
    return sb.Design(frame.assign(y=area + rng.normal(size=202), year=np.arange(202) % 2), "w")


@pytest.mark.parametrize("ending", ["geojson", "shp"])
def test_each_area_gets_its_own_estimate_whatever_the_order(design, tmp_path, ending):
    shuffled = squares().sample(frac=1, random_state=1)
    shuffled.assign(name=shuffled["name"].str.upper()).to_file(path := tmp_path / f"a.{ending}")
    means = sb.mean("y", design, by="area").suppress(min_n=3)
    plot = sb.plots.map(means, path)
    centres = plot.data.geometry.centroid.to_crs("EPSG:4326")
    names = [f"Area {int(p.x - 10)}{int(p.y - 50)}" for p in centres]
    assert (
        plot.data["value"].tolist() == means.summary().set_index("area")["estimate"][names].tolist()
    )
    assert sorted(plot.layers[1].geom.data["reason"]) == ["No estimate", "Suppressed"]


def test_panels_for_limits_and_years(design):
    means = sb.mean("y", design, by=["year", "area"], domain="number > 0")
    plot = sb.plots.map(means, squares(), beside="interval", level=0.9)
    drawn = plot.data.loc[plot.data["panel"] == "1: Upper limit (90%)", "value"]
    assert drawn.tolist() == means.summary(0.9).query("year == 1")["upper"].tolist()
    assert len(plot.draw().axes) == 6


def test_codes_are_matched_only_where_the_column_is_named(design):
    means = sb.mean("y", design, by="number")
    with pytest.raises(sb.InputError, match="Say which columns"):
        sb.plots.map(means, squares())
    assert len(sb.plots.map(means, squares(), on="code").data) == 11


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Area 00", "Nought", "is 'Area 00'. The boundaries .* 'Nought'"),
        ("Area 32", "Area 00", "several rows"),
    ],
)
def test_a_name_with_no_boundary_or_two_is_refused(design, old, new, message):
    shapes = squares().replace({"name": {old: new}})
    with pytest.raises(sb.InputError, match=message):
        sb.plots.map(sb.mean("y", design, by="area"), shapes, on="name")


@pytest.mark.parametrize("shapes", [squares(), squares(gap=1e-4), squares(west=178)])
def test_neighbours_touch_at_a_side_or_a_corner(shapes):
    pairs = Boundaries.read(shapes).adjacent(pd.Series(NAMES, name="area"))
    expected = {
        (NAMES[i], NAMES[j])
        for j in range(12)
        for i in range(j)
        if np.abs(np.subtract(PLACES[i], PLACES[j])).max() == 1
    }
    assert set(map(tuple, pairs.to_numpy())) == expected


def test_a_release_has_what_is_suppressed_nowhere(design):
    direct = sb.mean("y", design, by="area")
    pairs = Boundaries.read(squares()).adjacent(pd.Series(NAMES[:11], name="area"))
    whole, same = (sb.fit_areas("estimate ~ 1", direct, neighbours=x) for x in (squares(), pairs))
    pd.testing.assert_frame_equal(whole.estimates(), same.estimates())

    kept = whole.suppress(min_n=3)
    table = kept.table(digits=2)
    assert table.rows[0][1].startswith(f"{whole.estimates()['mean'][0]:.2f} (")
    assert table.rows[0][3:] == ["– [1]", "–", "2"]
    assert not np.isclose(table.data.select_dtypes("number"), whole.direct["direct"][0]).any()
    blank = sb.plots.map(kept, squares(), beside="direct").layers[1].geom.data
    assert blank.query("reason == 'Suppressed'")["panel"].tolist() == ["Direct estimate"]

    precise, before = kept.suppress(max_cv=0.1), whole.estimates()
    noisy = (before["sd"] > 0.1 * before["mean"].abs()).tolist()
    assert np.isnan(precise.area_draws).all(axis=0).tolist() == noisy != [False] * 11
    assert "fewer than 3" in precise.estimates()["note"][0]


def test_a_users_own_table_gets_a_panel_for_each_year_in_order():
    frame = pd.DataFrame({"state": list("ab") * 12, "name": NAMES * 2, "year": [1] * 12 + [0] * 12})
    frame = frame.assign(rate=np.arange(24) / 7, se=np.arange(24) / 70)
    drawn = sb.plots.map(frame, squares().set_index("name", drop=False), "name", value="rate").data
    assert list(drawn["panel"].cat.categories) == ["0", "1"]
    assert drawn.loc[drawn["panel"] == "1", "value"].tolist() == frame["rate"][:12].tolist()


def test_an_area_with_no_name_matches_no_boundary():
    names = [None, *NAMES[1:]]
    with pytest.raises(sb.InputError, match="have no name"):
        sb.plots.map(pd.DataFrame({"name": names, "estimate": 1.0}), squares().assign(name=names))

"""A choropleth map of any table of areas."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotnine as p9

from svybayes.errors import InputError
from svybayes.errors.arguments import as_names
from svybayes.errors.messages import listed
from svybayes.files.boundaries import Boundaries
from svybayes.frames.conversion import as_pandas
from svybayes.plots.style import require_columns, theme_svybayes
from svybayes.tables import Table
from svybayes.tables.rules import SUPPRESSED

_ESTIMATES = ("estimate", "ratio", "mean")  # the first that a table has is the one to quote
_FIRST_NUMBERS = ("units", "n", "direct", *_ESTIMATES)  # a table's labels come before these
_SHADES = {"No estimate": 0.12, "Suppressed": 0.6}  # of grey
_HIDDEN = ["axis_text", "axis_title", "axis_ticks", "panel_border", "panel_grid_major"]
_MOST_PANELS = 24
_LEGEND = 1.3  # inches


def map(
    estimates: Any,
    boundaries: Any,
    on: str | None = None,
    *,
    area: str | None = None,
    value: str | None = None,
    beside: str | Sequence[str] | None = None,
    level: float = 0.95,
) -> p9.ggplot:
    """Draw a map on which each area is coloured by its estimate.

    An area with no estimate, or a suppressed one, is grey. One that matches no boundary is refused
    by name. Further groupings, such as years, get a panel each. It needs the extra ``maps``.

    Parameters
    ----------
    estimates
        What `fit_areas`, `mean` or the like returned; a mixed model's `group_means`; or any
        DataFrame with a row for each area.
    boundaries
        A GeoJSON file, a shapefile or a GeoDataFrame.
    on, area
        The column that names the areas in the boundaries, and that in the table. Either may be left
        out if the two have one heading, or if it is the only one that holds the other's names.
    value
        The column to draw, such as ``"sd"``; by default, the estimate.
    beside : {"interval", "direct"}
        Further panels on the same scale: the interval's limits, the direct estimates, or both.
    level
        The intervals' probability. A DataFrame keeps the intervals that it has.

    Examples
    --------
    >>> sb.plots.map(areas, "counties.geojson", on="name", beside="direct")
    """
    table, has_level = _table_of(estimates, level)
    shapes = Boundaries.read(boundaries)
    labels = list(table.columns[: _count_labels(table)])
    area, on = _matched_columns(table, labels, shapes, area, on)
    names = _panels(table, value, beside, f" ({100 * level:g}%)" * has_level)
    groups = _panel_groups(table, area, [x for x in labels if x != area and x not in names])
    places = shapes.positions(table[area], on)
    if (repeated := pd.MultiIndex.from_arrays([groups, places]).duplicated()).any():
        raise InputError(
            f"The table has several rows for {listed(table[area][repeated].unique().tolist())}. "
            "Keep one for each area."
        )
    if (count := groups.nunique() * len(names)) > _MOST_PANELS:
        raise InputError(f"That is {count} maps, and a figure can show {_MOST_PANELS}. Keep fewer.")

    panels = []
    for group in groups.cat.categories:
        rows = table.set_axis(places)[(groups == group).to_numpy()].reindex(shapes.frame.index)
        for column, name in names.items():
            title = ": ".join(filter(None, [group, name * (len(names) > 1)]))
            panels.append(_panel(shapes, rows, column).assign(panel=title))
    data = pd.concat(panels, ignore_index=True)
    data["panel"] = pd.Categorical(data["panel"], data["panel"].unique())
    if data["value"].isna().all():
        raise InputError("No area has an estimate to draw.")
    is_share = getattr(
        estimates, "is_proportion", getattr(estimates, "measure", "") == "Proportion"
    )
    is_share = is_share and value in (None, "lower", "upper", "direct", *_ESTIMATES)
    legend = names[next(iter(names))] if value else "Estimate"
    return _drawn(data, legend, is_share, len(names) if len(names) > 1 else min(count, 3))


def _table_of(estimates: Any, level: float) -> tuple[pd.DataFrame, bool]:
    """Give the numbers, and tell whether their intervals were made here, at `level`."""
    if isinstance(estimates, Table):
        estimates = estimates.data
    if not isinstance(estimates, pd.DataFrame):
        for name in ("estimates", "group_means", "summary"):
            if method := getattr(estimates, name, None):
                return method(level=level), True
    table = as_pandas(estimates, "estimates")
    is_said = all(name is None or name in table for name in table.index.names)
    return table.reset_index(drop=is_said), False


def _count_labels(table: pd.DataFrame) -> int:
    places = [i for i, name in enumerate(table.columns) if name in _FIRST_NUMBERS]
    return min(places, default=table.shape[1]) or table.shape[1]


def _panel_groups(table: pd.DataFrame, area: str, labels: list[str]) -> pd.Series:
    """Name each row's panel, by as many of the labels as tell an area's rows apart."""
    used: list[str] = []
    for name in labels:
        repeats = [table.duplicated([area, *each]).sum() for each in (used, [*used, name])]
        if repeats[1] < repeats[0] and table[name].nunique() <= _MOST_PANELS:
            used.append(name)
    if not used:
        return pd.Series("", table.index, dtype="category")
    names = table[used].astype(object).map(str).agg(", ".join, axis=1)
    # Numbers and categories have an order of their own. Text keeps the table's.
    codes = [table[x].factorize(sort=table[x].dtype not in ("str", object))[0] for x in used]
    return names.astype(pd.CategoricalDtype(names.iloc[np.lexsort(codes[::-1])].unique()))


def _matched_columns(
    table: pd.DataFrame, labels: list[str], shapes: Boundaries, area: str | None, on: str | None
) -> tuple[str, str]:
    """Settle which column names the areas in the table, and which in the boundaries."""
    if area is None and on in table.columns:
        area = on
    if area is not None:
        require_columns(table, area)
    candidates = [area] if area else [x for x in labels if table[x].nunique() > 1]
    found = {name: shapes.column_for(table[name]) for name in candidates}
    if len(found) > 1:
        found = {name: column for name, column in found.items() if column and on in (None, column)}
    if len(found) == 1 and (column := on or next(iter(found.values()))):
        return next(iter(found)), column
    raise InputError(
        f"Say which columns name the areas: on=, among the boundaries' {listed(shapes.columns)}, "
        f"and area=, among the table's {listed(labels)}."
    )


def _panels(
    table: pd.DataFrame, value: str | None, beside: str | Sequence[str] | None, level: str
) -> dict[str, str]:
    """Name the panel of each column that is to be drawn, the main one first."""
    main = value or next((name for name in _ESTIMATES if name in table), None)
    if main is None:
        raise InputError(f"Say which column to draw with value=: {listed(table.columns)}.")
    extras = as_names(beside, "beside")
    if not set(extras) <= {"interval", "direct"} or (extras and main not in _ESTIMATES):
        raise InputError("beside takes 'interval', 'direct' or both, and goes with the estimate.")
    names = {main: value or ("Model's estimate" if "direct" in extras else "Estimate")}
    if "interval" in extras:
        names |= {"lower": f"Lower limit{level}", "upper": f"Upper limit{level}"}
    if "direct" in extras:
        names["direct"] = "Direct estimate"
    require_columns(table, *names)
    if texts := [name for name in names if not pd.api.types.is_numeric_dtype(table[name])]:
        raise InputError(f"A map draws numbers, and {listed(texts)} holds something else.")
    return names


def _panel(shapes: Boundaries, rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """Give every boundary its value, or the reason that it has none."""
    values = rows[column].astype(float).replace([np.inf, -np.inf], np.nan)
    notes = rows["note"].fillna("").astype(str) if "note" in rows else pd.Series("", rows.index)
    is_hidden = notes.str.contains(SUPPRESSED, regex=False)
    if column == "direct" and "n" in rows:
        is_hidden &= rows["n"] != 0
    reasons = pd.Categorical(np.where(is_hidden, "Suppressed", "No estimate"), list(_SHADES))
    geometry = shapes.frame.geometry.rename("geometry")
    return geometry.to_frame().assign(value=values, reason=reasons)


def _drawn(data: pd.DataFrame, legend: str, is_share: bool, columns: int) -> p9.ggplot:
    west, south, east, north = data.total_bounds
    count, shape = data["panel"].nunique(), (north - south) / (east - west)
    columns = 2 if count == 4 else columns
    width = min(6.2 / columns, 5.5 / shape)
    height = -(-count // columns) * (width * shape + 0.3) + 0.1
    blank = data[data["value"].isna()]
    outline: dict[str, Any] = {"colour": "white", "size": 0.2}

    def written(breaks: Sequence[Any]) -> list[str]:
        return [f"{100 * x:.10g}%" if is_share else f"{x:,.10g}" for x in breaks]

    plot = (
        p9.ggplot(data[data["value"].notna()])
        + p9.geom_map(p9.aes(fill="value"), **outline)
        + p9.scale_fill_cmap("viridis", labels=written)
        + p9.labs(fill=legend)
        + p9.coord_fixed()
        + theme_svybayes()
        + p9.theme(
            **dict.fromkeys(_HIDDEN, p9.element_blank()),
            figure_size=(columns * width + _LEGEND, max(height, 2.8)),
            legend_position="right",
            strip_background=p9.element_blank(),
            strip_text=p9.element_text(size=10),
        )
    )
    if len(blank):
        blank = blank.assign(reason=blank["reason"].cat.remove_unused_categories())
        plot += p9.geom_map(p9.aes(alpha="reason"), blank, fill="#555555", **outline)
        plot += p9.scale_alpha_manual(_SHADES, name=" ")
    return plot + p9.facet_wrap("panel", ncol=columns) if count > 1 else plot

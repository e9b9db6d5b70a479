"""Read the boundaries of areas, match them to a table's areas by name, and find neighbours."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import listed, suggestion
from svybayes.frames.spelling import NUMBER, bare_id
from svybayes.numerics.arrays import Ints

# Boundaries that were simplified one by one leave slivers between them. Areas touch if they come
# within this share of the side of a typical area.
_SLIVER = 1e-3


def is_boundaries(source: object) -> bool:
    """Tell whether an argument is a file's name or a GeoDataFrame, without importing GeoPandas."""
    return isinstance(source, str | PathLike) or hasattr(type(source), "to_crs")


@dataclass(frozen=True, eq=False)
class Boundaries:
    """A GeoDataFrame of areas, in a projection that keeps their sizes."""

    frame: Any

    @classmethod
    def read(cls, source: Any) -> "Boundaries":
        """Read a GeoJSON file, a shapefile or any other that GeoPandas can; or a GeoDataFrame."""
        try:
            import geopandas
            from shapely.errors import ShapelyError
        except ImportError:
            raise InputError(
                "Boundaries are read by GeoPandas. Install it, with pip install 'svybayes[maps]'."
            ) from None
        frame = source
        if isinstance(source, str | PathLike):
            if not (path := Path(source).expanduser()).exists():
                raise InputError(f"There is no file of boundaries {path}.")
            try:
                frame = geopandas.read_file(path)
            except (RuntimeError, ShapelyError, ValueError) as error:
                raise InputError(f"Could not read boundaries from {path}: {error}") from error
        if not isinstance(frame, geopandas.GeoDataFrame):
            raise InputError(
                "Give the boundaries as a GeoJSON file, a shapefile or a GeoDataFrame."
            )
        frame = frame.reset_index(drop=all(x is None or x in frame for x in frame.index.names))
        frame = frame[~(frame.geometry.is_empty | frame.geometry.isna())].reset_index(drop=True)
        if frame.empty or not frame.geom_type.isin(["Polygon", "MultiPolygon"]).all():
            raise InputError("The boundaries must all be polygons, and not points or lines.")
        return cls(_projected(frame))

    @property
    def columns(self) -> list[str]:
        """The columns that could name the areas."""
        return [name for name in self.frame.columns if name != self.frame.geometry.name]

    def column_for(self, areas: pd.Series) -> str | None:
        """Find the column with the areas' own heading, or else the one with most of their names.

        Numbers are matched by the heading alone, since any column of ids could hold them by chance.
        """
        if areas.name in self.columns:
            return str(areas.name)
        names = {key for key in _keys(areas) if key and not NUMBER.fullmatch(key)}
        counts = {x: len(names.intersection(_keys(self.frame[x]))) for x in self.columns}
        best = [x for x, count in counts.items() if count == max(counts.values()) > 0]
        readings = {tuple(k if k in names else "" for k in _keys(self.frame[x])) for x in best}
        return best[0] if len(readings) == 1 else None

    def positions(self, areas: pd.Series, on: str) -> Ints:
        """Find each area's row, whatever its case or padding. Refuse one that has none, or two."""
        if on not in self.columns:
            hint = suggestion(on, self.columns, "columns")
            raise InputError(f"The boundaries have no column {on!r}. {hint}")
        if areas.hasnans:
            raise InputError(f"Some rows of the table have no {areas.name}. Name or delete them.")
        own, wanted = pd.Index(_keys(self.frame[on])), pd.Index(_keys(areas))
        if (repeated := own.duplicated() & own.isin(wanted)).any():
            raise InputError(
                "The boundaries have several rows for "
                f"{listed(self.frame[on][repeated].unique())}. If these are different areas, match "
                "by a column of codes. If they are parts of one, join them with the "
                f"GeoDataFrame's dissolve({on!r})."
            )
        if (unmatched := ~wanted.isin(own)).any():
            spare = self.frame[on][~own.isin(wanted)].tolist()
            raise InputError(
                f"No boundary's {on} is {listed(areas[unmatched].unique().tolist(), 20)}. "
                + f"The boundaries that match nothing are {listed(spare, 20)}. " * bool(spare)
                + "Spell each area alike in both, or leave it out of the table. A boundary with no "
                "shape counts as absent."
            )
        rows = pd.Series(np.arange(len(own)), own)[~own.duplicated()]
        return rows[wanted].to_numpy()

    def adjacent(self, areas: pd.Series) -> pd.DataFrame:
        """List the pairs of some areas that share a border or a corner, by their names."""
        if (on := self.column_for(areas)) is None:
            raise InputError(
                f"It is not clear which of the boundaries' columns, {listed(self.columns)}, names "
                f"the areas. Give that column and {areas.name!r} the same name."
            )
        shapes = self.frame.geometry.iloc[self.positions(areas, on)]
        gap = _SLIVER * np.sqrt(shapes.area.median())
        first, second = shapes.sindex.query(shapes, predicate="dwithin", distance=gap)
        if not (distinct := first < second).any():
            raise InputError("No two of the areas share a border, so none has a neighbour.")
        names = areas.to_numpy()
        return pd.DataFrame({"one": names[first[distinct]], "other": names[second[distinct]]})


def _keys(names: pd.Series) -> list[str]:
    pairs = zip(names, names.isna(), strict=True)
    return ["" if is_missing else bare_id(str(name)) for name, is_missing in pairs]


def _projected(frame: Any) -> Any:
    """Give longitudes and latitudes Lambert's equal-area projection, about their own centre."""
    if frame.crs is None or not frame.crs.is_geographic:
        return frame
    corners = frame.bounds
    # Averaged as directions, so that a country may lie across the 180th meridian.
    longitude = np.angle(np.exp(1j * np.radians(corners[["minx", "maxx"]].to_numpy())).sum(), True)
    latitude = corners[["miny", "maxy"]].to_numpy().mean()
    is_worldwide = np.ptp((corners["minx"] - longitude + 180) % 360) > 180
    if is_worldwide:
        return frame.to_crs("+proj=eqearth +datum=WGS84")
    return frame.to_crs(f"+proj=laea +lat_0={latitude} +lon_0={longitude} +datum=WGS84")

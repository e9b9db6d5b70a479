"""Real survey data for a first try."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import platformdirs

from svybayes.files.catalogue import Catalogue, Source
from svybayes.files.reading import read_table
from svybayes.frames.conversion import with_labels

NHANES2 = Source(
    url="https://raw.githubusercontent.com/skolenik/stata-ipfraking/"
    "226b69155716710160f2d67987641a86dc090f63/nhanes2.dta",
    sha256="67a1344192a5432f3c00638dbea6cb93c2cb5ada0da88907a2782759dff01282",
    credit="NHANES II (NCHS) in Stata format, from skolenik/stata-ipfraking",
)
LABELS = {
    "region": "Region",
    "race": "Race",
    "diabetes": "Diabetes",
    "zinc": "Serum zinc (µg/dL)",
    "highbp": "High blood pressure",
    "highlead": "High blood lead",
}


def read_nhanes2() -> pd.DataFrame:
    """Read an extract of NHANES II (NCHS): 10,337 adults, examined from 1976 to 1980.

    The file, of 1 MB, is downloaded once to ``SVYBAYES_CACHE`` or else the user's cache folder. If
    ``SVYBAYES_DATA`` names a folder, ``nhanes2.dta`` is read from there instead.

    Returns
    -------
    pandas.DataFrame
        The design in ``finalwgt``, ``stratid`` and ``psuid``; ``region`` (1 Northeast, 2 Midwest,
        3 South, 4 West); ``race`` (1 White, 2 Black, 3 Other); serum ``zinc``; and ``diabetes``,
        ``highbp`` (140/90 or above) and ``highlead``, each 0 or 1.
    """
    cache = Path(os.environ.get("SVYBAYES_CACHE") or platformdirs.user_cache_dir("svybayes"))
    catalogue = Catalogue({"nhanes2.dta": NHANES2}, cache, place=f"the folder {cache}")
    source = read_table(catalogue.fetch("nhanes2.dta"), labels=False)
    # The extract leaves out the 14 people whose health status was left blank.
    frame = source[source["hlthstat"] != 8].reset_index(drop=True)
    frame = frame.assign(
        stratid=frame["strata"],
        psuid=frame["psu"],
        highbp=(frame["bpsystol"] >= 140) | (frame["bpdiast"] >= 90),
    )
    whole = ["stratid", "psuid", "region", "race", "finalwgt", "highbp"]
    order = [*whole[:4], "diabetes", "finalwgt", "zinc", "highbp", "highlead"]
    frame = frame[order].astype(dict.fromkeys(whole, np.int64))
    return with_labels(frame, LABELS)

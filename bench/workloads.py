"""The data sets. ``python -m bench.workloads PATH`` writes the one that the path is named for.

A folder gets a file of doubles for each column, which Python and R both read with no second copy.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from svybayes.files import load_catalogue, read_table

_CATALOGUE = Path(__file__).parents[1] / "data" / "catalogue.toml"


def outside(name: str) -> Path:
    """Give the path of one of the book's outside data files."""
    return load_catalogue(_CATALOGUE).fetch(name)


def nhanes() -> pd.DataFrame:
    """Read adults' very high systolic pressure, a rare outcome, with 14 predictors.

    ``level`` marks 20 rows, of which 2 have the outcome.
    """

    def cycle(letter: str) -> pd.DataFrame:
        names = (f"{name}_{letter}.xpt.gz" for name in ("DEMO", "BMX", "BPX"))
        return pd.concat([read_table(outside(name)).set_index("SEQN") for name in names], axis=1)

    numbers = ["RIDAGEYR", "BMXBMI", "INDFMPIR", "BMXHT", "DMDHHSIZ"]
    people = pd.concat(map(cycle, "HI")).dropna(subset=["BPXSY1", *numbers])
    people = people[people["DMDEDUC2"] <= 5]  # asked from the age of 20
    factors = people[["RIAGENDR", "RIDRETH1", "DMDEDUC2"]].astype(int).astype(str)
    predictors = people[numbers].join(pd.get_dummies(factors, drop_first=True))
    y = people["BPXSY1"] >= 170
    level = [*y[y].sample(2, random_state=1).index, *y[~y].sample(18, random_state=1).index]
    return predictors.set_axis([f"x{j}" for j in range(14)], axis=1).assign(
        y=y,
        level=people.index.isin(level),
        weight=people["WTMEC2YR"] / 2,
        stratum=people["SDMVSTRA"],
        psu=people["SDMVPSU"],
    )


def logistic(rows: int, columns: int = 20, psus: int = 200, replicates: int = 0) -> pd.DataFrame:
    """Generate normal predictors, lognormal weights, and an effect for each PSU."""
    rng = np.random.default_rng(1)
    X, psu = rng.normal(size=(rows, columns)), rng.permutation(rows) % psus
    eta = X @ np.linspace(-0.3, 0.3, columns) + rng.normal(-0.5, 0.3, psus)[psu]
    weight = rng.lognormal(0, 0.5, rows)
    # The Rao-Wu bootstrap, for two PSUs in each stratum: one of them doubles, the other drops out.
    chosen = rng.integers(2, size=(replicates, psus // 2))
    return pd.DataFrame(
        {"y": rng.random(rows) < expit(eta), "weight": weight, "stratum": psu // 2, "psu": psu}
        | {f"x{j}": column for j, column in enumerate(X.T)}
        | {f"rep{r + 1}": 2 * weight * (c[psu // 2] == psu % 2) for r, c in enumerate(chosen)},
        copy=False,
    )


def skewed() -> pd.DataFrame:
    """Generate 600,000 rows in 120 PSUs, with 14 lognormal predictors."""
    rng, frame = np.random.default_rng(3), logistic(600_000, 14, psus=120)
    X = frame.filter(regex="^x").apply(np.exp)
    eta = X @ np.linspace(-0.1, 0.1, 14) + rng.normal(-1.5, 0.3, 120)[frame["psu"]]
    return frame.assign(**X, y=rng.random(len(frame)) < expit(eta))


def grouped(groups: int) -> pd.DataFrame:
    """Generate 40,000 rows in groups that cut across the PSUs."""
    return logistic(40_000, 1).assign(group=np.random.default_rng(4).integers(groups, size=40_000))


def cycles(count: int) -> pd.DataFrame:
    """Generate cycles of 25,000 rows, one after another, with 80 replicate weights."""
    return logistic(25_000 * count, 1, replicates=80)


def wide(rows: int) -> pd.DataFrame:
    """Generate ten predictors, 50 states of unequal size, and an outcome for every family."""
    rng, frame = np.random.default_rng(2), logistic(rows, 10, psus=min(200, rows // 6 * 2))
    eta = 0.4 * frame["x0"] - 0.2 * frame["x1"] + rng.normal(0, 0.3, 200)[frame["psu"]]
    sizes, u = 1 / np.arange(8, 58), rng.random(rows)
    life, censoring = rng.exponential(np.exp(-eta)), rng.exponential(size=rows)
    return frame.assign(
        state=rng.choice(50, rows, p=sizes / sizes.sum()),
        sex=rng.integers(2, size=rows),
        u=u,
        rare=rng.random(rows) < expit(eta - 4),
        normal=eta + rng.normal(size=rows),
        count=rng.poisson(rng.gamma(2, np.exp(eta))),
        cost=rng.gamma(2, np.exp(eta)),
        grade=np.digitize(eta + rng.logistic(size=rows), [-1, 0, 1.5]),
        wave=np.sin(5 * u) + rng.normal(0, 0.5, rows),
        waving=rng.random(rows) < expit(np.sin(5 * u)),
        time=np.minimum(life, censoring),
        dead=life < censoring,
    )


def gaps(rows: int) -> pd.DataFrame:
    """Generate seven numbers and factors of 2, 4 and 5 levels, which each lack 15% of the rows."""
    rng = np.random.default_rng(5)
    X = rng.normal(size=(10, rows)) + rng.normal(0, 0.7, rows)
    for j, cuts in ((7, [0]), (8, [-1, 0, 1]), (9, [-1, 0, 0.5, 1.5])):
        X[j] = np.digitize(X[j], cuts)
    X[rng.random(X.shape) < 0.15] = np.nan
    return logistic(rows, 1).drop(columns="y").assign(**{f"x{j}": x for j, x in enumerate(X)})


def slopes() -> pd.DataFrame:
    """Generate 4,000 rows with 199 weak predictors, and about 200 events."""
    rng, frame = np.random.default_rng(5), logistic(4000, 199)
    eta = frame.filter(regex="^x") @ rng.normal(0, 0.1, 199) - 3.8
    return frame.assign(y=rng.random(len(frame)) < expit(eta))


def counties() -> pd.DataFrame:
    """Generate 20,000 people of 60 kinds, in 3,000 counties of 50 states."""
    rng, frame = np.random.default_rng(6), logistic(20_000, 1)
    county, kind = (rng.integers(count, size=len(frame)) for count in (3000, 60))
    eta = rng.normal(-1, 0.4, 3000)[county] + rng.normal(0, 0.3, 50)[county // 60] + kind / 60
    y = rng.random(len(frame)) < expit(eta)
    return frame.assign(county=county, state=county // 60, kind=kind, y=y)


def crossed(people: int) -> pd.DataFrame:
    """Generate ten rows for each person, from almost as many raters, assigned at random."""
    rng, frame, raters = np.random.default_rng(3), logistic(10 * people, 1), people * 97 // 100
    person = frame["psu"].argsort().argsort().to_numpy() // 10  # so that each keeps to one PSU
    rater = rng.permutation(len(frame)) % raters
    effects = rng.normal(0, 0.7, people)[person] + rng.normal(0, 0.5, raters)[rater]
    return frame.assign(person=person, rater=rater, normal=frame["x0"] + rng.normal(effects))


SIZES = (1000, 10_000, 100_000)

WORKLOADS: dict[str, Callable[[], pd.DataFrame]] = {
    "nhanes": nhanes,
    "crossed_1000": partial(crossed, 1000),
    **{f"wide_{rows}": partial(wide, rows) for rows in (15, 30_000, 50_000, *SIZES)},
    **{f"rows_{rows}": partial(logistic, rows) for rows in (100_000, 1_000_000)},
    **{f"psus_{psus}": partial(logistic, 100_000, psus=psus) for psus in (2000, 20_000)},
    **{f"replicates_{n}": partial(logistic, 20_000, 10, replicates=n) for n in (80, 800)},
    "skewed": skewed,
    "slopes": slopes,
    "counties": counties,
    **{f"gaps_{rows}": partial(gaps, rows) for rows in (5000, 50_000)},
    "replicated_1000000": partial(logistic, 1_000_000, 1, replicates=80),
    **{f"groups_{count}": partial(grouped, count) for count in (300, 3000)},
    **{f"cycles_{count}": partial(cycles, count) for count in (2, 20)},
}


def write(frame: pd.DataFrame, folder: Path) -> None:
    """Save a workload in a new folder."""
    folder.mkdir()
    for name in frame.columns:
        frame[name].to_numpy(float).tofile(folder / f"{name}.f64")


if __name__ == "__main__":
    target = Path(sys.argv[1])
    if target.suffix == ".csv":
        WORKLOADS[target.stem]().astype(float).to_csv(target, index=False, float_format="%.6g")
    elif target.suffix:
        target.symlink_to(outside(target.name).resolve())
    else:
        write(WORKLOADS[target.name](), target)

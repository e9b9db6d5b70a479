"""``fit_areas``: from direct estimates to small-area estimates."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import expit

from svybayes.engine import one_blas_thread
from svybayes.errors import InputError
from svybayes.errors.arguments import as_names, check_count, check_flag
from svybayes.errors.messages import listed
from svybayes.estimators.areas import inputs
from svybayes.estimators.areas.draws import benchmarked, draw_areas, draw_proportions
from svybayes.estimators.areas.neighbours import Neighbours, read_neighbours
from svybayes.estimators.areas.result import AreaFit
from svybayes.estimators.glm.scaling import orthonormaliser
from svybayes.frames.conversion import as_pandas
from svybayes.inference.settings import Settings, software_versions
from svybayes.models import Formula, formula_columns, parse_formula
from svybayes.models.columns import numbers, read_columns
from svybayes.models.predictors import Predictors, read_outcome
from svybayes.numerics.arrays import Bools, Floats
from svybayes.numerics.seeds import generator

MAX_AREAS = 20_000
_SPARE_AREAS = 3  # beyond one for each coefficient
_EXACT = 1e7  # a standardised precision that stands for infinity, and loses few digits


def fit_areas(
    formula: str,
    direct: Any,
    *,
    covariates: pd.DataFrame | None = None,
    area: str | Sequence[str] | None = None,
    se: str = "design_se",
    scale: Literal["auto", "identity", "logit"] = "auto",
    smooth: bool | None = None,
    census: str | Literal[False] | None = None,
    neighbours: Neighbours | None = None,
    benchmark: bool | str = False,
    draws: int = 4000,
    seed: int = 1,
) -> AreaFit:
    """Fit the area-level model of Fay and Herriot, which pools each area's direct estimate.

    Parameters
    ----------
    formula
        The direct estimate and the areas' covariates, such as ``"estimate ~ poverty"``.
    direct
        What `mean` or `proportion` gives with ``by=``, or its summary; or any frame with a row
        per area. A row with no estimate is an area with no sample.
    covariates
        A frame with a row for every area, sampled or not, if `direct` lacks the covariates.
    area
        The column or columns that name the areas; by default, those of ``by=``.
    se
        The column of the direct estimates' standard errors.
    scale : {"auto", "identity", "logit"}
        ``"logit"`` models proportions by their log odds, with a binomial likelihood at the
        effective sample size. ``"auto"`` chooses it for estimates by `proportion`, and by `mean`
        of a variable that is 0 or 1.
    smooth
        Whether to shrink the sampling variances towards a function of the areas' rows ``n`` and
        degrees of freedom ``df``. By default this is done for estimates by `mean` or `proportion`.
    census
        A column or a condition that marks the areas counted in full, which keep their direct
        estimates with no error; or False if there are none. A table by `mean` or `proportion` marks
        its own. Any other needs this if a standard error is 0.
    neighbours
        The adjacent areas, whose effects may then be alike: pairs, a mapping from each area to its
        neighbours, or an adjacency matrix with the areas' names on its rows and columns. Or their
        boundaries, as `plots.map` takes them, in which areas that touch are neighbours.
    benchmark
        Whether to make the estimates average to the direct estimate for the whole population. With
        True, the sampled areas count by their ``population``. With the name of a column of known
        sizes, all areas count by that.
    draws, seed
        The number of independent draws, and their seed.

    Examples
    --------
    >>> direct = mean("api00", design, by="cname")
    >>> fit_areas("estimate ~ meals", direct, covariates=counties).estimates()
    """
    parsed = _parse(formula, scale)
    check_count(draws, "draws", least=100)
    check_count(seed, "The seed", least=0)
    table = direct.summary() if hasattr(direct, "summary") else as_pandas(direct, "estimates")
    frame, is_table = table.reset_index(drop=True), inputs.is_table_of_estimates(table)
    inputs.refuse_suppressed(frame)
    by = inputs.area_columns(frame)
    names = as_names(area, "area") or by
    if covariates is not None:
        frame = inputs.with_covariates(frame, covariates, names)
    elif names:
        inputs.keys_of(frame, names)
    if len(frame) > MAX_AREAS:
        raise InputError(f"There are {len(frame):,} areas, and the limit is {MAX_AREAS:,}.")
    labels = (
        read_columns(frame, names)
        if names
        else table.index.to_frame(index=False).rename(columns={0: "area"})
    )
    X, terms, y = _read_model(parsed, frame)
    seen = ~np.isnan(y)
    errors, known = inputs.read_errors(frame, se, census, seen, labels)
    exact = known & (errors == 0)
    within = bool(((y[seen] >= 0) & (y[seen] <= 1)).all())
    logit = scale == "logit" or (scale == "auto" and within and inputs.holds_proportions(table))
    if logit and not within:
        raise InputError("The logit scale is for proportions between 0 and 1, not percentages.")
    check_flag(smooth := is_table if smooth is None else smooth, "smooth")
    with np.errstate(divide="ignore", invalid="ignore"):
        variances = errors**2 / (y * (1 - y) if logit else 1)
    if smooth and (noisy := seen & ~known).any():
        variances = np.where(known, variances, inputs.smoothed(frame, variances, noisy, logit))
    if (bad := seen & ~exact & ~((variances > 0) & np.isfinite(variances) & ~(errors < 0))).any():
        raise InputError(
            f"The standard error {se!r} must be positive{', and p not 0 or 1,' * logit} wherever "
            f"there is an estimate, but is not for {listed(labels.iloc[bad, -1].tolist())}. Give "
            "each area's rows in a column n, and ask for smooth."
        )

    pairs, rng = read_neighbours(neighbours, labels), generator(seed, [y])
    variances[exact] = 0
    precisions = np.divide(1, variances, out=np.zeros(len(y)), where=seen & ~exact)
    share = np.full(seen.sum(), 1 / seen.sum())
    basis = orthonormaliser(X[seen], terms, share)
    Q, constant = X @ basis, basis @ (share @ X[seen] @ basis)
    with one_blas_thread():
        if logit:
            # A share of 0 or 1 has no log odds, so it informs the model as its rows would.
            rows = inputs.numbers_in(frame, "n") if "n" in frame else np.ones(len(y))
            precisions[exact] = np.where((y == 0) | (y == 1), np.fmax(rows, 1), _EXACT)[exact]
            found, centre = draw_proportions(Q, np.nan_to_num(y), precisions, pairs, draws, rng)
            unit = 1.0
        else:
            centre, unit = y[seen].mean(), y[seen].std()
            standard = np.where(seen, y - centre, 0) / unit
            precisions = np.where(exact, _EXACT, precisions * unit**2)
            found = draw_areas(Q, standard, precisions, pairs, draws, rng)
    values = centre + unit * found.areas
    if benchmark is not False:
        sizes, target = _benchmark(frame, benchmark, y, seen)
        if (free := np.where(exact, 0, sizes)).any():
            values = benchmarked(values, free, target - sizes[exact] @ y[exact], logit)
    values = expit(values) if logit else values
    values[:, exact] = y[exact]

    parameters = pd.DataFrame(
        unit * found.coefficients @ basis.T + centre * constant, columns=terms
    )
    parameters["sd(area)"] = unit * found.sd
    if neighbours is not None:
        parameters["spatial_share"] = found.spatial_share
    shown = pd.DataFrame({"direct": y, "direct_se": np.where(seen, errors, np.nan)})
    if smooth:
        fitted = values.mean(axis=0)
        shown["smoothed_se"] = np.sqrt(variances * (fitted * (1 - fitted) if logit else 1))
        shown.insert(0, "n", np.where(seen, inputs.numbers_in(frame, "n"), 0).round().astype(int))
    lines = {
        "Model": f"{formula} (area-level, {'logit' if logit else 'identity'} scale)",
        "Areas": f"{len(y):,}, of which {seen.sum():,} have a direct estimate"
        + f" ({exact.sum():,} exact)" * bool(exact.any())
        + f"; {len(pairs):,} pairs of neighbours" * (neighbours is not None),
        "Variances": "smoothed" if smooth else "taken as known",
        "Draws": f"{draws:,}{', benchmarked' * bool(benchmark)}; seed {seed}",
    }
    settings = Settings(
        formula=formula,
        family="area-level",
        quantile=None,
        prior="default",
        plausible_values={},
        adjustment="none",
        seed=int(seed),
        chains=1,
        draws=int(draws),
        design={},
        design_summary=lines["Areas"],
        versions=dict(software_versions()),
    )
    return AreaFit(settings, parameters, values, labels, shown, lines, is_proportion=logit)


def _parse(formula: str, scale: str) -> Formula:
    if scale not in ("auto", "identity", "logit"):
        raise InputError(f"The scale must be 'auto', 'identity' or 'logit', not {scale!r}.")
    parsed = parse_formula(formula)
    splines = [factor.text for factor in parsed.factors if factor.function == "s"]
    if others := [*(t.text for t in parsed.varying), *(t.text for t in parsed.offsets), *splines]:
        raise InputError(
            f"An area-level model takes no term such as {others[0]}. Each area has an effect "
            "already; for a curve, write ns(x, df=3)."
        )
    return parsed


def _read_model(formula: Formula, frame: pd.DataFrame) -> tuple[Floats, list[str], Floats]:
    """Give every area's covariates, their names, and the direct estimates, with NaN for none."""
    columns = formula_columns(formula, frame)
    seen = columns[formula.outcome.columns].notna().all(axis=1).to_numpy()
    y, name = np.full(len(frame), np.nan), formula.outcome.text
    if formula.outcome.columns != [name.strip("`")]:
        raise InputError(f"The outcome must be the column of direct estimates itself, not {name}.")
    if seen.sum() <= _SPARE_AREAS:
        raise InputError(f"{name} has an estimate for only {seen.sum()} areas, which is too few.")
    y[seen] = numbers(read_outcome(formula, columns[seen]), name)
    if not np.ptp(y[seen]):
        raise InputError(f"{name} is the same in every area, so there is nothing to pool.")
    if gaps := formula.predictor_gaps(columns, np.ones(len(frame), dtype=bool)):
        raise InputError(f"{listed(gaps)} is missing for some areas. Fill it in, or drop them.")
    matrix = Predictors.learn(formula, columns[seen]).matrix(columns)
    if seen.sum() < len(matrix.names) + _SPARE_AREAS:
        raise InputError(
            f"The model has {len(matrix.names)} coefficients and only {seen.sum()} areas with an "
            "estimate. Simplify it."
        )
    ones = np.linalg.lstsq(matrix.values, np.ones(len(y)))[0]
    if not np.allclose(matrix.values @ ones, 1):
        raise InputError("An area-level model needs its intercept. Remove the 0 or -1.")
    return matrix.values, matrix.names, y


def _benchmark(frame: pd.DataFrame, sizes: Any, y: Floats, seen: Bools) -> tuple[Floats, float]:
    """Give the areas' shares of the population, and the direct estimate for all of it."""
    if not isinstance(sizes, str):
        check_flag(sizes, "benchmark")
    if sizes is True and "population" not in frame:
        raise InputError("Give benchmark the name of the column of the areas' sizes.")
    estimated = inputs.numbers_in(frame, "population" if "population" in frame else sizes)
    known = np.where(seen, estimated, 0) if sizes is True else inputs.numbers_in(frame, sizes)
    if not ((known >= 0).all() and (estimated[seen] >= 0).all() and known.any()):
        raise InputError("To benchmark, every area needs a size that is not missing or negative.")
    return known / known.sum(), float(np.average(y[seen], weights=estimated[seen]))

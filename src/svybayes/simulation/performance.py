"""Performance measures of a simulation study, each with its Monte Carlo standard error."""

import numpy as np
import pandas as pd

from svybayes.numerics.arrays import Floats
from svybayes.simulation.engines import FAST

LEVEL = 0.9
"""The probability of the intervals in every study."""

CELL = ["scenario", "size", "method"]
GROUPS = [*CELL, "target"]
SCORES = ["mse", "coverage", "width", "deff"]  # each a mean of one score per replication
ESTIMATES = ["target", "x", "truth", "estimate", "covered", "width", "deff"]


def tabulate_draws(draws: Floats, level: float = LEVEL) -> pd.DataFrame:
    """Return the mean, standard deviation and central interval of each column of the draws."""
    lower, upper = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
    moments = {"mean": draws.mean(axis=0), "sd": draws.std(axis=0, ddof=1)}
    return pd.DataFrame(moments | {"lower": lower, "upper": upper})


def score_intervals(estimands: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """Set a fit's table beside the estimands, row for row. A withheld interval has no estimate."""
    mean, lower, upper = (table[name].to_numpy(float) for name in ("mean", "lower", "upper"))
    truth = estimands["truth"].to_numpy(float)
    scores = {
        "estimate": np.where(np.isnan(lower), np.nan, mean),
        "covered": ((lower <= truth) & (truth <= upper)).astype(float),
        "width": upper - lower,
    }
    # Made at once: adding columns to a frame takes a quarter as long as a small fit.
    given = {name: column.array for name, column in estimands.items()}
    return pd.DataFrame(given | scores, estimands.index, copy=False)


def summarise(estimates: pd.DataFrame) -> pd.DataFrame:
    """Return each measure that the estimates allow, by scenario, size, method and target.

    A curve's measures are averaged over its grid, its bias in absolute value. ``failed`` is the
    proportion of all replications whose fit was refused; the other measures rest on the rest.

    Parameters
    ----------
    estimates
        From `stages.fit_samples`, with its index as columns.

    Returns
    -------
    pandas.DataFrame
        Columns scenario, size, method, target, measure, value, mcse and replications.
    """
    fitted = _fitted(estimates)
    scores = (
        fitted.assign(coverage=fitted["covered"].astype(float))
        .groupby([*GROUPS, "replication"], as_index=False)[SCORES]
        .mean()
    )
    means = (
        scores.melt(GROUPS, SCORES, var_name="measure", value_name="score")
        .dropna(subset="score")
        .groupby([*GROUPS, "measure"])
        .agg(value=("score", "mean"), mcse=("score", "sem"), replications=("score", "size"))
    )
    means = pd.concat([means, _failed(estimates, fitted)])
    # A proportion of 0 or 1 is not known exactly. It gets the error that one exception would give.
    unanimous = means.index.isin(["coverage", "failed"], "measure") & means["value"].isin([0, 1])
    means["mcse"] = means["mcse"].mask(unanimous, 1 / means["replications"])
    return pd.concat([_bias(fitted), means]).sort_index().reset_index()


def summarise_curves(estimates: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each point of each curve, by scenario, size and method.

    ``truth`` and ``mean`` are averages over replications, ``lower`` and ``upper`` hold the middle
    90% of the estimates, and ``bias`` and ``mse`` come with their Monte Carlo standard errors.
    ``coverage`` is that of the pointwise band, if the study has one.
    """
    points = _fitted(estimates).groupby([*CELL, "x"])
    summary = points.agg(
        truth=("truth", "mean"),
        mean=("estimate", "mean"),
        bias=("error", "mean"),
        bias_mcse=("error", "sem"),
        mse=("mse", "mean"),
        mse_mcse=("mse", "sem"),
        coverage=("covered", "mean"),
        replications=("error", "size"),
    )
    estimate = points["estimate"]
    return summary.assign(
        lower=estimate.quantile(0.05), upper=estimate.quantile(0.95)
    ).reset_index()


def summarise_agreement(estimates: pd.DataFrame) -> pd.DataFrame:
    """Compare each of Stan's methods with its fast twin, in the samples that both fitted.

    ``gap`` is the root mean square difference between their estimates, each in units of the twin's
    root mean squared error over all replications. ``width`` is the mean ratio of the intervals'
    widths, the twin's over Stan's. ``fits`` counts the pairs of fits.
    """
    rows = _fitted(estimates)
    twins = rows[rows["method"].str.endswith(FAST)]
    twins = twins.assign(
        method=twins["method"].str.removesuffix(FAST),
        scale=twins.groupby([*GROUPS, "x"], dropna=False)["mse"].transform("mean"),
    )
    pairs = rows.merge(twins, on=[*GROUPS, "x", "replication"], suffixes=("", FAST))
    pairs = pairs.assign(
        gap=(pairs["estimate" + FAST] - pairs["estimate"]) ** 2 / pairs["scale"],
        ratio=pairs["width" + FAST] / pairs["width"],
    )
    fits = pairs.drop_duplicates([*CELL, "replication"]).groupby("method")
    table = {
        "replications": fits["replication"].max(),
        "fits": fits.size(),
        "gap": pairs.groupby("method")["gap"].mean() ** 0.5,
        "width": pairs.groupby("method")["ratio"].mean(),
    }
    return pd.DataFrame(table).rename_axis("method").reset_index()


def list_failures(estimates: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each refused fit, with the reason given."""
    failed = estimates.loc[estimates["failure"].notna(), [*CELL, "replication", "failure"]]
    return failed.sort_values([*CELL, "replication"], ignore_index=True)


def with_error(value: float, mcse: float) -> str:
    """Write "value (Monte Carlo error)", to the error's second significant figure."""
    if not mcse > 0:
        return f"{value:.3g} ({mcse:g})"
    digits = max(0, 1 - int(np.floor(np.log10(mcse))))
    return f"{value:z.{digits}f} ({mcse:.{digits}f})"


def _failed(estimates: pd.DataFrame, fitted: pd.DataFrame) -> pd.DataFrame:
    """Give the share of each cell's fits that were refused, once for each of its targets."""
    attempts = estimates.drop_duplicates([*CELL, "replication"]).sort_values("replication")
    shares = (
        attempts.assign(failed=attempts["failure"].notna().astype(float))
        .groupby(CELL, as_index=False)
        .agg(value=("failed", "mean"), mcse=("failed", "sem"), replications=("failed", "size"))
    )
    targets = fitted[["scenario", "target"]].drop_duplicates()
    # Nothing is known of the targets of a scenario that never gave an estimate.
    unfitted = shares[~shares["scenario"].isin(targets["scenario"])]
    rows = [
        shares.merge(targets),
        unfitted.merge(targets[["target"]].drop_duplicates(), how="cross"),
    ]
    return pd.concat(rows).assign(measure="failed").set_index([*GROUPS, "measure"])


def _bias(fitted: pd.DataFrame) -> pd.DataFrame:
    points = (
        fitted.dropna(subset="error")
        .groupby([*GROUPS, "x"], dropna=False, as_index=False)
        .agg(value=("error", "mean"), mcse=("error", "sem"), replications=("error", "size"))
    )
    # The mean of the pointwise errors bounds the error of a mean absolute bias, by Minkowski's
    # inequality. The delta method would understate it where the bias is near zero.
    return (
        points.assign(value=points["value"].mask(points["x"].notna(), abs), measure="bias")
        .groupby([*GROUPS, "measure"])
        .agg({"value": "mean", "mcse": "mean", "replications": "min"})
    )


def _fitted(estimates: pd.DataFrame) -> pd.DataFrame:
    # One order of summation, so that batching cannot change even the last digit.
    fitted = (
        estimates[estimates["failure"].isna()]
        .reindex(columns=[*CELL, "replication", *ESTIMATES])
        .sort_values([*CELL, "target", "replication", "x"], ignore_index=True)
    )
    error = fitted["estimate"] - fitted["truth"]
    return fitted.assign(error=error, mse=error**2)

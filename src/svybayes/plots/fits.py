"""Figures of a fit."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import plotnine as p9

from svybayes.errors import InputError
from svybayes.errors.arguments import as_names
from svybayes.errors.messages import suggestion
from svybayes.frames.conversion import column_label
from svybayes.plots.curves import lines
from svybayes.plots.points import intervals, scatter
from svybayes.plots.style import BLUE, coloured_plot, ratio_breaks, theme_svybayes
from svybayes.tables.numbers import p_relation

if TYPE_CHECKING:  # so that the book's notebooks do not depend on the fitting code
    from svybayes.answers.check import Statistics
    from svybayes.estimators.glm.formula_fit import FormulaFit
    from svybayes.fitting import Fit, RegressionFit

_SCATTER_POINTS = 1000
_CURVE_POINTS = 101
_BINS = 40
_FEW_VALUES = 12  # few enough to label each one


def coefficients(
    fit: "Fit", terms: Sequence[str] | None = None, level: float = 0.95, *, ratios: bool = False
) -> p9.ggplot:
    """Draw coefficients with their intervals, before and after the adjustment.

    Parameters
    ----------
    fit
        The fitted model.
    terms
        Which to draw; by default, all but the intercept and the splines. Those that are not
        estimable are labelled so.
    level
        The intervals' probability.
    ratios
        Whether to draw odds or rate ratios, on a log scale.
    """
    names = _checked(fit, terms or fit.parameters.effects or fit.terms[:1])
    if ratios and fit.model.family.ratio is None:
        raise InputError(f"The {fit.model.family.name} family has no ratios.")
    tables = {
        method: each.contrast(names, level, exponentiate=ratios)
        for method, each in _before_and_after(fit).items()
    }
    data = pd.concat(tables, names=["method"]).reset_index(level="method")
    withheld = data.loc[data["lower"].isna(), "term"]
    data = data[~data["term"].isin(withheld)]
    axis = str(fit.model.family.ratio).capitalize() if ratios else "Coefficient"
    plot = (
        coloured_plot(
            data, "method", x="term", y="ratio" if ratios else "mean", ymin="lower", ymax="upper"
        )
        + p9.geom_hline(yintercept=int(ratios), colour="#777777", linetype="dashed")
        + p9.geom_pointrange(position=p9.position_dodge(0.5), size=0.8, fatten=2.5)
        + p9.labs(y=f"{axis}, with {100 * level:g}% interval")
    )
    if ratios:
        plot += p9.scale_y_log10(breaks=ratio_breaks, labels=_plainly)
    return _terms_down_the_side(plot, names, set(withheld))


def design_effects(fit: "Fit", terms: Sequence[str] | None = None) -> p9.ggplot:
    """Draw each parameter's design effect: its variance over the pseudo-posterior's own.

    Parameters
    ----------
    fit
        The fitted model.
    terms
        Which to draw; by default, all but the splines' coefficients.
    """
    names = _checked(fit, terms or _plain_terms(fit))
    data = fit.summary().set_index("term").loc[names].reset_index()
    plot = (
        p9.ggplot(data.dropna(subset="deff"), p9.aes("term", "deff"))
        + p9.geom_hline(yintercept=1, colour="#777777", linetype="dashed")
        + p9.geom_segment(p9.aes(xend="term"), yend=1, colour=BLUE, size=0.8)
        + p9.geom_point(colour=BLUE, size=2.5)
        + p9.expand_limits(y=0)
        + p9.labs(y="Design effect")
        + theme_svybayes()
    )
    return _terms_down_the_side(plot, names, set(data.loc[data["deff"].isna(), "term"]))


def draws(fit: "Fit", x: str, y: str, level: float = 0.9) -> p9.ggplot:
    """Draw two parameters' draws before and after the adjustment, with an ellipse round each.

    Parameters
    ----------
    fit
        The fitted model.
    x, y
        The terms on the axes.
    level
        The probability within each ellipse.
    """
    _checked(fit, [x, y])
    frames = {method: each.draws[[x, y]] for method, each in _before_and_after(fit).items()}
    if x == y or any(frame.isna().any(axis=None) for frame in frames.values()):
        raise InputError("Choose two different terms that are both estimable.")
    step = max(len(fit.draws) // _SCATTER_POINTS, 1)
    thinned = {
        method: frame[::step].set_axis(["x", "y"], axis=1) for method, frame in frames.items()
    }
    data = pd.concat(thinned, names=["method"]).reset_index(level="method")
    return scatter(data, "x", "y", level=level) + p9.labs(x=x, y=y)


def curve(
    fit: "FormulaFit",
    x: str,
    by: str | None = None,
    level: float = 0.95,
    *,
    at: Mapping[str, Any] | None = None,
    reference: Any = None,
) -> p9.ggplot:
    """Draw the fitted value along one predictor, with its pointwise band.

    The arguments are those of `FormulaFit.curve`. A categorical outcome gets a panel per category.
    With a `reference` it is a dose-response curve, from the 1st to the 99th percentile of `x`,
    over a histogram of the sample's rows, and under the p-values of the whole curve and of its
    non-linearity.
    """
    table = fit.curve(x, by, level, at=at, points=_CURVE_POINTS, reference=reference)

    def predictor(name: str) -> pd.Series:
        return table[f"{name}_data" if f"{name}_data" in table else name]  # one called "mean", say

    is_smooth = predictor(x).nunique() == _CURVE_POINTS and predictor(x).dtype.kind == "f"
    if is_smooth and reference is not None:
        points = _central_values(fit, x, reference)
        table = fit.curve(x, by, level, at=at, points=points, reference=reference)
    is_ratio = reference is not None and fit.model.family.ratio is not None
    table["mean"] = table["ratio" if is_ratio else "mean"]
    data = table[["mean", "lower", "upper"]].assign(
        x=predictor(x), group=predictor(by) if by else "", category=table.get("category")
    )
    data["mean"] = data["mean"].where(data["lower"].notna())  # no line without a band
    if is_smooth:
        plot = lines(data, "x", colour="group", ribbon=("lower", "upper"))
    else:
        data["x"] = pd.Categorical(data["x"].astype(str), data["x"].astype(str).unique())
        plot = intervals(data, "x", colour="group")
    if data["category"].notna().any():
        plot += p9.facet_wrap("category")
    legend = (
        p9.theme(legend_title=p9.element_text(margin={"r": 8}))
        if by
        else p9.theme(legend_position="none")
    )
    frame = fit.components[0].sample.design.frame
    group = column_label(frame, by) if by else ""
    plot += p9.labs(x=column_label(frame, x), y=_fitted_value(fit), colour=group, fill=group)
    if reference is None:
        return plot + legend
    axis = str(fit.model.family.ratio).capitalize() if is_ratio else "Difference"
    plot += p9.geom_hline(yintercept=int(is_ratio), colour="#777777", linetype="dashed")
    against = f"against {_rounded(reference)} ({100 * level:g}% CI)"
    plot += p9.labs(y=f"{axis} {against}", subtitle=_tests(fit, x))
    if is_smooth and data["lower"].notna().any():
        corners = p9.aes(xmin="left", xmax="right", ymin="floor", ymax="top")
        bars = _histogram(fit.components[0].sample.columns[x], data, is_ratio)
        plot += p9.geom_rect(corners, bars, inherit_aes=False, fill="#BBBBBB", colour="white")
        plot += p9.labs(caption="The bars show where the sample's rows lie.")
    return (
        plot + p9.scale_y_log10(breaks=ratio_breaks, labels=_plainly) if is_ratio else plot
    ) + legend


def _central_values(fit: "Fit", x: str, reference: float) -> list[float]:
    """Leave out the extremes, whose bands would dwarf the rest, but pass through the reference."""
    sample = fit.components[0].sample
    values = sample.columns[x].to_numpy(dtype=float)
    known = ~np.isnan(values)
    weights = sample.weights[known]
    ends = np.quantile(values[known], [0.01, 0.99], weights=weights, method="inverted_cdf")
    grid = np.linspace(min(ends[0], reference), max(ends[1], reference), _CURVE_POINTS)
    return np.union1d(grid, [reference]).tolist()


def _rounded(reference: Any) -> str:
    """Write a reference as it was typed, or to four figures if it was computed, as a median is."""
    if not isinstance(reference, float | np.floating):
        return str(reference)
    figures = 7 if float(f"{reference:.7g}") == reference else 4
    return f"{float(f'{reference:.{figures}g}'):.15g}"


def _histogram(values: pd.Series, curve: pd.DataFrame, is_ratio: bool) -> pd.DataFrame:
    """Count the rows along a curve, as bars that stand below its band."""
    low, high = curve["x"].min(), curve["x"].max()
    shown = values[values.between(low, high)].to_numpy(dtype=float)
    edges = np.linspace(low, high, _BINS + 1)
    if not (shown % 1).any():  # each bar then holds equally many of the whole numbers
        step = np.ceil((high - low + 1) / _BINS)
        edges = np.arange(np.ceil(low) - 0.5, high + step, step)
    counts = np.histogram(shown, edges)[0]
    band = curve[["lower", "upper"]].to_numpy(dtype=float)
    band = np.log(band) if is_ratio else band
    bottom, height = band[np.isfinite(band)].min(), np.ptp(band[np.isfinite(band)])
    floor = bottom - 0.2 * height
    tops = floor + 0.17 * height * counts / max(counts.max(), 1)
    ends = (
        {"floor": np.exp(floor), "top": np.exp(tops)} if is_ratio else {"floor": floor, "top": tops}
    )
    return pd.DataFrame({"left": edges[:-1], "right": edges[1:], **ends})[counts > 0]


def _tests(fit: "Fit", x: str) -> str:
    """Quote whichever tests of a curve can be made, unless other predictors change its shape."""
    terms = [t for t in fit.model.formula.terms if any(x in factor.columns for factor in t)]
    if any(factor.columns != [x] for term in terms for factor in term):
        return ""
    found, whole = [], [":".join(factor.text for factor in term) for term in terms]
    for name, hypotheses in {"overall": whole, "for non-linearity": [f"nonlinear(`{x}`)"]}.items():
        with suppress(InputError):
            found.append(f"P {name} {p_relation(fit.joint_test(hypotheses).p_value)}")
    return "; ".join(found)


def _plainly(values: Sequence[Any]) -> list[str]:
    return [f"{value:g}" for value in values]


def predictive_check(
    fit: "RegressionFit",
    level: float = 0.95,
    *,
    prior: bool = False,
    by: str | Sequence[str] | None = None,
    statistic: "Statistics | None" = None,
) -> p9.ggplot:
    """Draw the outcome's weighted distribution, or a statistic, against simulations from the fit.

    The arguments are those of `RegressionFit.predictive_check`.
    """
    table = fit.predictive_check(level, prior=prior, by=by, statistic=statistic)
    count = len(as_names(by, "by"))
    data = table.iloc[:, count:].copy()
    groups = table.iloc[:, :count].astype(object).map(str)
    names = groups.agg(", ".join, axis=1) if count else pd.Series("All", table.index)
    data["group"] = pd.Categorical(names, names.unique())
    simulated = f"Simulated from the {'prior' if prior else 'fit'}, with {100 * level:g}% interval"
    data = data.assign(bars="Observed, weighted", points=simulated)
    outcome, interval = (
        fit.model.formula.outcome.text,
        p9.aes(y="mean", ymin="lower", ymax="upper", colour="points"),
    )
    if statistic is None:
        if data["value"].nunique() <= _FEW_VALUES and not fit.model.family.outcomes:
            labels = pd.Index([f"{value:g}" for value in data["value"]])
            data["value"] = pd.Categorical(labels, labels.unique())
        plot = (
            p9.ggplot(data, p9.aes("value"))
            + p9.geom_col(p9.aes(y="observed", fill="bars"))
            + p9.geom_pointrange(interval, size=0.7, fatten=2)
            + p9.scale_fill_manual(["#BBBBBB"])
            + p9.labs(x=outcome, y="Share of the population")
        )
        plot = plot + p9.facet_wrap("group") if count else plot
    else:
        data["statistic"] = pd.Categorical(data["statistic"], data["statistic"].unique())
        plot = (
            p9.ggplot(data, p9.aes("group"))
            + p9.geom_pointrange(interval, size=0.7, fatten=2)
            + p9.geom_point(p9.aes(y="observed", shape="bars"), size=3.5)
            + p9.scale_shape_manual(["x"])
            + p9.facet_wrap("statistic", scales="free_y")
            + p9.labs(x=", ".join(groups.columns), y=outcome)
        )
    return (
        plot
        + p9.scale_colour_manual([BLUE])
        + theme_svybayes()
        + p9.theme(legend_title=p9.element_blank(), legend_box="horizontal")
    )


def _before_and_after(fit: "Fit") -> dict[str, "Fit"]:
    before, default = fit._method_names
    if fit.settings.adjustment == "none":
        return {before: fit}
    after = "published" if fit.settings.adjustment == "half_sample" else default
    if any(each.pseudo.failure for each in fit.components):
        return {after: fit}
    return {before: fit.readjust("none"), after: fit}


def _plain_terms(fit: "Fit") -> list[str]:
    return [term for term in fit.terms if term not in fit.parameters.spline_terms]


def _checked(fit: "Fit", terms: Sequence[str]) -> list[str]:
    names = [terms] if isinstance(terms, str) else list(terms)
    for name in names:
        if name not in fit.terms:
            hint = suggestion(name, fit.terms, "terms")
            raise InputError(f"The fit has no term {name!r}. {hint}")
    return names


def _terms_down_the_side(plot: p9.ggplot, names: list[str], withheld: set[str]) -> p9.ggplot:
    labels = [f"{name} (not estimable)" if name in withheld else name for name in names]
    return (
        plot
        + p9.scale_x_discrete(limits=names[::-1], labels=labels[::-1])
        + p9.coord_flip()
        + p9.theme(
            figure_size=(7.5, min(1.3 + 0.35 * len(names), 24)), axis_title_y=p9.element_blank()
        )
    )


def _fitted_value(fit: "Fit") -> str:
    outcome, quantile = fit.model.formula.outcome.text, fit.settings.quantile
    if quantile is not None:
        return f"Median {outcome}" if quantile == 0.5 else f"{quantile:g} quantile of {outcome}"
    is_probability = fit.model.family.link.support == "probability"
    return f"{'Probability of' if is_probability else 'Mean'} {outcome}"

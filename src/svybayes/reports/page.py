"""The HTML report: one file, with its figures inside it."""

import base64
import io
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from html import escape
from typing import Any

import pandas as pd

from svybayes import plots
from svybayes.errors import InputError
from svybayes.estimators.glm.formula_fit import FormulaFit
from svybayes.estimators.glm.result import RegressionFit
from svybayes.estimators.mixed.result import MultilevelFit
from svybayes.estimators.survival.result import CoxFit, SurvivalFit
from svybayes.fitting import Fit
from svybayes.models import Model
from svybayes.plots.groups import group_effects
from svybayes.reports.formats import rounded
from svybayes.reports.models import model_table
from svybayes.reports.prose import methods
from svybayes.tables import Table

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; max-width: 62rem; margin: 2rem auto;
       padding: 0 1rem; }
h1 { font-size: 1.5rem; overflow-wrap: anywhere; }
h2 { font-size: 1.15rem; margin-top: 2.2rem; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .2rem 1rem; }
dt { font-weight: 600; }
dd { margin: 0; overflow-wrap: anywhere; }
.scroll, pre { overflow-x: auto; }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .6rem; text-align: right; border-bottom: 1px solid #ddd;
         white-space: nowrap; }
th { border-bottom: 2px solid #888; }
tr > :first-child { text-align: left; }
figure { margin: 2rem 0; }
img { width: 46rem; max-width: 100%; }
figcaption, .key { color: #555; font-size: .9rem; }
"""
_MOST_TERMS = 60  # in one figure


def report(fit: Fit, level: float, answers: Mapping[str, pd.DataFrame | Table]) -> str:
    """Write the page: the results to quote, the methods, and then the details."""
    title = escape(fit.settings.formula)
    head = "".join(f"<dt>{k}</dt><dd>{escape(v)}</dd>" for k, v in fit.describe().items())
    source = "unadjusted" if fit.settings.adjustment == "none" else "adjusted"
    summary = fit.summary(level)
    in_spline = summary["term"].isin(fit.parameters.spline_terms)
    failures = {str(each.pseudo.failure) for each in fit.components if each.pseudo.failure}
    notes = [*fit.notes, *(f"The unadjusted draws are left out. {why}" for why in failures)]
    paragraph, *references = escape(methods(fit, level)).split("\n\n")
    quoted = _quoted(fit, level)
    body = [
        f"<h1>{title}</h1>",
        *(
            f"<p><strong>Note.</strong> {escape(note)}</p>"
            for note in notes
            if note not in quoted.notes
        ),
        _table(quoted),
        *(
            f"<h2>{escape(name.replace('_', ' ').capitalize())}</h2>{_table(table)}"
            for name, table in answers.items()
        ),
        f"<h2>Methods</h2><p>{paragraph}</p>",
        *(f'<p class="key">{reference}</p>' for reference in references),
        f"<h2>What was fitted</h2><dl>{head}</dl>",
        "<h2>Summary</h2>",
        _table(summary[~in_spline]),
        f'<p class="key">mean, sd and the {100 * level:g}% interval from lower to upper come from '
        f"the {source} draws. design_se is the sandwich standard error; unadjusted_sd ignores the "
        "design; deff is the design effect; df is the degrees of freedom.</p>",
        _folded("The splines' coefficients", summary[in_spline]),
        "<h2>Figures</h2>",
        *(
            _figure(plots.forest(table), "The effect in each subgroup.")
            for table in answers.values()
            if isinstance(table, Table) and _has_forest(table)
        ),
        *(_figure(plot, caption) for plot, caption in _figures(fit, level)),
        "<h2>Settings and versions</h2>",
        f"<pre>{escape(json.dumps(asdict(fit.settings), indent=2, ensure_ascii=False))}</pre>",
    ]
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{title}</title><style>{_STYLE}</style></head>\n<body>\n"
        + "\n".join(body)
        + "\n</body></html>\n"
    )


def _quoted(fit: Fit, level: float) -> Table:
    """Lay out the estimates as a paper would: as ratios, if the model has any."""
    return model_table(fit, level=level, ratios=bool(fit.parameters.effects))


def _has_forest(table: Table) -> bool:
    data = table.data
    return "p_interaction" in data and bool(data["lower"].notna().any())


def _table(table: pd.DataFrame | Table) -> str:
    if isinstance(table, Table):
        return replace(table, advice=())._repr_html_()  # the page's own notes give that
    return f'<div class="scroll">{rounded(table).to_html(index=False, border=0)}</div>'


def _folded(title: str, table: pd.DataFrame) -> str:
    return f"<details><summary>{title}</summary>{_table(table)}</details>" if len(table) else ""


def _figures(fit: Fit, level: float) -> Iterator[tuple[Any, str]]:
    """Choose the figures that suit this fit."""
    model, summary = fit.parameters, fit.summary().dropna(subset="design_se")
    estimable = [term for term in summary["term"] if term not in model.spline_terms]
    regression = isinstance(model, Model)  # a user's Stan program has no formula or family
    has_rows = regression and fit.components[0].attached is not None
    if set(model.effects[:_MOST_TERMS]) & set(estimable):
        ratios = regression and fit.model.family.ratio is not None
        plot = plots.coefficients(fit, model.effects[:_MOST_TERMS], level, ratios=ratios)
        yield plot, "Each term's effect and interval, before and after adjusting for the design."
    for factor in fit.model.formula.factors if regression else ():
        if factor.function == "s" and has_rows and isinstance(fit, FormulaFit):
            x, by = factor.columns[0], factor.columns[-1] if "by" in factor.keywords else None
            caption = f"The curve {factor.text}, with any other predictors at typical values."
            with suppress(InputError):  # there is no one curve if another predictor is made from x
                yield plots.curve(fit, x, None if by == x else by, level), caption
    if isinstance(fit, SurvivalFit) and has_rows:
        caption = "The population's survival under the model, with a pointwise band."
        yield plots.survival(fit.survival(level=level), steps=isinstance(fit, CoxFit)), caption
    if isinstance(fit, MultilevelFit) and has_rows:
        caption = "The group effects in order of size, each with its interval."
        yield group_effects(fit, level), caption
    if estimable:
        caption = "Design effects. Above 1, ignoring the design would make an interval too narrow."
        yield plots.design_effects(fit, estimable[:_MOST_TERMS]), caption
    steady = summary[summary["term"].isin(estimable) & (summary["df"] > 2)]["term"].tolist()
    if len(steady) > 1 and fit.settings.adjustment != "none":
        caption = "Draws of two parameters before and after the adjustment, with 90% ellipses."
        yield plots.draws(fit, steady[0], steady[1]), caption
    simulates = has_rows and fit.settings.quantile is None and fit.model.family.simulates
    if simulates and isinstance(fit, RegressionFit):
        caption = "The outcome's weighted distribution beside outcomes simulated from the fit."
        yield plots.predictive_check(fit, level), caption


def _figure(plot: Any, caption: str) -> str:
    image = io.BytesIO()
    plot.save(image, format="png", dpi=150, verbose=False)
    source = f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
    text = escape(caption)
    return f'<figure><img src="{source}" alt="{text}"><figcaption>{text}</figcaption></figure>'

"""Say in words what was fitted, and what a reader of its table should know."""

from collections.abc import Sequence

import pandas as pd

from svybayes.errors.messages import Advised, listed
from svybayes.inference.posterior import Posterior
from svybayes.inference.settings import Settings

_ADJUSTMENTS = {
    "sandwich": "adjusted for the design",
    "half_sample": "adjusted for the design by half samples, as published",
    "none": "NOT adjusted for the design",
}


METHODS = {
    "closed": "a Laplace approximation in closed form",
    "inversion": "inverting a normal approximation to the score",
    "nuts": "NUTS",
    "laplace": "a Laplace approximation checked against the exact density",
    "importance": "a Laplace approximation corrected by importance sampling",
    "metropolis": "Metropolis chains round a Laplace approximation",
    "quadrature": "a Laplace approximation with quadrature for the variances",
    "barycenter": "the barycenter of NUTS fits to subsets",
}

ROUGH = Advised(
    "The posterior is far from normal and could not be sampled, so these intervals are only a "
    "rough normal approximation.",
    "Use fewer terms or other priors, or algorithm='nuts'.",
)
STRETCHED = Advised(
    "Stan's chains failed with the weights divided by the design effect, so the draws of the "
    "pseudo-posterior were stretched, and skewed intervals are rough.",
    "Use firmer priors, or write any group effects in non-centred form.",
)


def describe(settings: Settings, posteriors: Sequence[Posterior]) -> dict[str, str]:
    """Give the lines that head a table, by label."""
    quantile = "" if settings.quantile is None else f" {settings.quantile:g}"
    link = f", {settings.options['link']} link" if "link" in settings.options else ""
    df = min(posterior.sandwich.df for posterior in posteriors)
    counts = list(dict.fromkeys(str(posterior.counts) for posterior in posteriors))
    count = settings.chains * settings.draws
    methods = dict.fromkeys(posterior.made_by for posterior in posteriors)
    has_chains = "nuts" in methods or "barycenter" in methods
    chains = f"{settings.chains} chains of {settings.draws:,}" if has_chains else f"{count:,}"
    by = "from" if list(methods) == ["closed"] else "by"
    draws = f"{chains} {by} {' or '.join(METHODS[method] for method in methods)}"
    if (taken := draws_taken(posteriors)) > count:
        draws += f" (run on to {taken:,} in all)"
    if len(posteriors) > 1:
        draws += f" for each of {len(posteriors)} {settings.copies}"
    one_copy = "set" if settings.plausible_values else "imputation"
    lines = {
        "Model": f"{settings.formula} ({settings.family}{quantile}{link})",
        "Design": f"{settings.design_summary}; {df:,} degrees of freedom",
        "Domain": " and ".join(f"({condition})" for condition in settings.design["domain"]),
        "Rows": counts[0] + (f" (in the first {one_copy})" if len(counts) > 1 else ""),
        "Draws": f"{draws}, {_ADJUSTMENTS[settings.adjustment]}; seed {settings.seed}",
    }
    return {label: text for label, text in lines.items() if text}


def draws_taken(posteriors: Sequence[Posterior]) -> int:
    """Give the most draws that any posterior's tables rest on. Stan may run on for precision."""
    counts = [each.n_draws for each in posteriors]
    for each in posteriors:
        if each.has_points and (points := each.sandwich.points) and points.method == "nuts":
            counts.append(len(points.plain))
    return max(counts)


def method_notes(posteriors: Sequence[Posterior]) -> list[str]:
    """Warn of an answer that its method could not make as well as it measured to be needed."""
    rough = [each for each in posteriors if each.sandwich.is_rough]
    is_closed = any(each.made_by == "closed" for each in rough)
    is_stretched = any(each.has_points for each in rough)
    return [*[ROUGH] * is_closed, *[STRETCHED] * is_stretched]


def row_notes(summary: pd.DataFrame) -> list[str]:
    """Gather a table's notes, each with the terms that it applies to."""
    return [
        f"{listed(rows['term'])}: {note!s}."
        for note, rows in summary.groupby("note", sort=False)
        if note
    ]

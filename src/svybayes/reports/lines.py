"""A model's terms as a paper lists them: by variable and level, under their labels."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from svybayes.answers.description import row_notes
from svybayes.answers.fit import Fit
from svybayes.errors import InputError
from svybayes.expressions import Expression, resolve_name
from svybayes.frames.conversion import column_labels
from svybayes.frames.labelled import is_indicator, value_labels
from svybayes.models import Model
from svybayes.models.columns import Level
from svybayes.models.model import Part
from svybayes.tables import decimals_for

# These leave a variable recognisably itself, so that its label still serves.
_KEEPS_LABEL = (None, "C", "factor", "cut", "center", "s", "ns", "rcs", "bs", "poly")


@dataclass(frozen=True)
class Line:
    """One line of a table of coefficients.

    Attributes
    ----------
    variable, level
        Its labels. A term with one coefficient has no level.
    term, columns
        The formula's term, and the data's columns that it reads.
    names
        Its coefficient; none for a reference level; or all those of a curve.
    """

    variable: str
    level: str
    term: str
    columns: tuple[str, ...]
    names: tuple[str, ...]
    kind: Literal["coefficient", "reference", "curve"] = "coefficient"

    def answers_to(self, typed: str) -> bool:
        """Tell whether a user's name for a term, a variable or a coefficient means this line."""
        return self.columns == (typed,) or bool(resolve_name(typed, {self.term, *self.names}))


def labels_of(fit: Fit, given: Mapping[str, str] | None = None) -> dict[str, str]:
    """Give the labels of a fit's variables: those given, and else its design's."""
    if not isinstance(given, Mapping | None):
        raise InputError("labels must map names to labels, as in {'age': 'Age, years'}.")
    sample = fit.components[0].attached
    own = {} if sample is None else column_labels(sample.design.frame)
    return own | {name: str(label) for name, label in (given or {}).items()}


def label_of(factor: Expression, labels: Mapping[str, str]) -> str:
    """Label one factor of a formula, by its variable wherever that is not misleading."""
    if typed := resolve_name(factor.text, labels):
        return labels[typed]
    inner = re.fullmatch(r"[\w.]+\(`?([^`(),]+)`?(,.*)?\)", factor.text)
    if inner and factor.function in _KEEPS_LABEL and factor.columns == [inner[1]]:
        return labels.get(inner[1], inner[1])
    return factor.text


def lines_of(fit: Fit, labels: Mapping[str, str], others: bool) -> dict[Level | None, list[Line]]:
    """List the lines of each linear predictor; with `others`, its intercept and scales too."""
    model = fit.parameters
    found: dict[Level | None, list[Line]] = {None: []}
    if isinstance(model, Model):
        pairs = zip(model.family.labels, model.parts, strict=True)
        found = {label: _of_part(model, label, part, labels, others) for label, part in pairs}
    found = {label: [_with_answers(x, fit) for x in lines] for label, lines in found.items()}
    if others:
        listed = {name for lines in found.values() for line in lines for name in line.names}
        rest = [name for name in fit.terms if name not in listed.union(model.spline_terms)]
        next(iter(found.values())).extend(Line(labels.get(x, x), "", x, (), (x,)) for x in rest)
    return found


def estimates(fit: Fit, names: list[str], level: float, is_ratio: bool) -> pd.DataFrame:
    """Give some coefficients, or their ratios, with the evidence that each is above no effect."""
    columns = ["estimate", "ratio" if is_ratio else "mean", "lower", "upper"]
    columns += ["probability", "p_value", "note"]
    if not names:
        return pd.DataFrame(columns=columns)
    table = fit.contrast(names, level, exponentiate=is_ratio, against=int(is_ratio))
    table = table.set_index("term")[columns]
    table.loc[table.index.isin(_never_zero(fit)), ["probability", "p_value"]] = np.nan
    return table


def _never_zero(fit: Fit) -> list[str]:
    """List the terms that a test of zero must reject, such as a scale or a program's odds ratio."""
    parameters = fit.parameters
    lowest, highest = (-np.inf, np.inf) if parameters.bounds is None else parameters.bounds
    is_one_sided = parameters.is_scale | (lowest >= 0) | (highest <= 0)
    return [term for term, marked in zip(fit.terms, is_one_sided, strict=True) if marked]


def decimals_of(rows: pd.DataFrame, digits: int | None) -> int:
    """Give `digits`, or what the shortest of some intervals needs: at least two, for ratios."""
    if digits is not None:
        return digits
    decimals = decimals_for((rows["upper"] - rows["lower"]).astype(float).min())
    return max(decimals, 2) if "ratio" in rows and rows["ratio"].notna().any() else decimals


def heading(fit: Fit, level: float, is_ratio: bool) -> str:
    """Head a column of estimates."""
    name = "Coefficient" if isinstance(fit.parameters, Model) else "Estimate"
    name = str(fit.model.family.ratio).capitalize() if is_ratio else name
    return f"{name}\n({100 * level:g}% CI)"


def has_ratios(fit: Fit) -> bool:
    """Tell whether the exponentials of a fit's coefficients are what a paper would quote."""
    return isinstance(fit.parameters, Model) and fit.model.family.ratio is not None


def count_events(fit: Fit, marked: list[np.ndarray] | None = None) -> float:
    """Count the events in a fit, or in its marked rows, averaging over imputations; else NaN."""
    counts = []
    for number, each in enumerate(fit.components):
        if each.attached is None or not isinstance(each.model, Model):
            return np.nan
        events = each.model.family.events(each.model.outcome(each.sample.columns))
        if events is None:
            return np.nan
        counts.append(np.sum(events if marked is None else events[marked[number]]))
    return float(np.mean(counts))


def interval_note(fits: list[Fit]) -> str:
    """Say what the table's intervals are."""
    adjusted = {fit.settings.adjustment != "none" for fit in fits}
    how = {True: "adjusted for the survey's design", False: "NOT adjusted for the survey's design"}
    note = f"CI, credible interval, {' or '.join(how[each] for each in sorted(adjusted))}."
    pooled = {(len(fit.components), fit.settings.copies) for fit in fits}
    if counts := [f"{m} {copies}" for m, copies in sorted(pooled) if m > 1]:
        note += f" Estimates pool {' or '.join(counts)}."
    return note


def model_notes(fit: Fit) -> list[str]:
    """Give the fit's notes on how to read it at all, such as which level is the event."""
    on_rows, many_df = row_notes(fit.summary()), np.iinfo(np.int32).max
    on_df = set(fit.parameters.notes(fit.df)) - set(fit.parameters.notes(many_df))
    return [note for note in fit.notes if note not in on_df.union(on_rows)]


def answer_labels(fit: Fit, name: str) -> dict[str, str]:
    """Give the labels of "0" and "1" in a labelled column of those numbers; else nothing."""
    sample = fit.components[0].attached
    if (
        sample is None
        or name not in (frame := sample.design.frame)
        or not is_indicator(frame[name])
    ):
        return {}
    return {f"{code:g}": label for code, label in value_labels(frame[name]).items()}


def _with_answers(line: Line, fit: Fit) -> Line:
    """Say which answer a labelled column's 0 or 1 stands for, as in "Residence: Rural"."""
    if len(line.columns) != 1 or not (answers := answer_labels(fit, line.columns[0])):
        return line
    if line.term == line.columns[0] and not line.level and "1" in answers:
        return replace(line, variable=f"{line.variable}: {answers['1']}")
    return replace(line, level=answers.get(line.level, line.level))


def _of_part(
    model: Model, label: Level | None, part: Part, labels: Mapping[str, str], others: bool
) -> list[Line]:
    lines, (constant,) = [], model.named(label, ["Intercept"])
    if others and constant in model.terms:
        lines.append(Line(labels.get("Intercept", "Intercept"), "", "Intercept", (), (constant,)))
    for factors in part.predictors.formula.terms:
        term = ":".join(factor.text for factor in factors)
        if not (own := part.term_columns.get(term)):
            continue
        variable = labels.get(term) or " × ".join(label_of(factor, labels) for factor in factors)
        columns = tuple(dict.fromkeys(name for factor in factors for name in factor.columns))
        named = dict(zip(own, model.named(label, own), strict=True))
        if levels := part.level_columns(term):
            lines += [
                Line(variable, str(level), term, columns, (named[column],))
                if column
                else Line(variable, str(level), term, columns, (), "reference")
                for level, column in levels.items()
            ]
        elif (cells := _cells(factors, own, part)) is None:
            lines.append(Line(variable, "", term, columns, tuple(named.values()), "curve"))
        else:
            lines += [Line(variable, x, term, columns, (named[c],)) for c, x in cells.items()]
    # Two terms under one label would share a row, and one would be lost.
    uses = Counter({line.term: line.variable for line in lines}.values())
    return [
        replace(x, variable=f"{x.variable} ({x.term})")
        if uses[x.variable] > 1 and x.variable != x.term
        else x
        for x in lines
    ]


def _cells(factors: tuple[Expression, ...], own: list[str], part: Part) -> dict[str, str] | None:
    """Name the levels that each of a term's columns stands for; None if they make a curve."""
    pattern = ":".join(rf"{re.escape(factor.text)}(?:\[(?:T\.)?(.*)\])?" for factor in factors)
    cells = {}
    for column in own:
        match = re.fullmatch(pattern, column, re.DOTALL)
        marks = list(zip(factors, match.groups(), strict=True)) if match else []
        if not marks or any(x and f.text not in part.predictors.levels for f, x in marks):
            return None
        cells[column] = " × ".join(x for _, x in marks if x)
    return cells

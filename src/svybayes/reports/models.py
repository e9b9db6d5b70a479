"""``model_table``: several models side by side."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from svybayes.answers.comparison import check_fits
from svybayes.answers.fit import Fit
from svybayes.answers.summaries import check_level
from svybayes.errors import InputError
from svybayes.errors.arguments import as_names, check_flag
from svybayes.errors.messages import suggestion
from svybayes.fitting.again import on_common_rows
from svybayes.reports.lines import (
    Line,
    count_events,
    decimals_of,
    estimates,
    has_ratios,
    heading,
    interval_note,
    labels_of,
    lines_of,
    model_notes,
)
from svybayes.reports.variances import group_counts, restated_terms, variance_note, variance_records
from svybayes.tables import Table, check_digits, fixed, p_value, with_interval

type Evidence = Literal["p_value", "probability"] | None

_TREND = "P for trend"
_LABELS = ("variable", "level", "kind", "term")


def model_table(
    fits: Fit | Mapping[str, Fit],
    terms: str | Sequence[str] | None = None,
    level: float = 0.95,
    *,
    labels: Mapping[str, str] | None = None,
    ratios: bool = True,
    evidence: Evidence = "p_value",
    trend: str | Sequence[str] | Mapping[str, str] | None = None,
    common_rows: bool = False,
    digits: int | None = None,
) -> Table:
    """Lay out models side by side, with reference levels and counts, as a paper's table.

    A mixed model also has its variance components, intraclass correlations and numbers of groups.

    Parameters
    ----------
    fits
        A fit, or several by the names that are to head their columns.
    terms
        The terms or variables to show; by default, all. A note names those that are left out.
    level
        The intervals' probability.
    labels
        Labels for variables or terms, in place of the design's own.
    ratios
        Whether to show odds, rate or hazard ratios where a model has them, and not coefficients.
    evidence : {"p_value", "probability", None}
        What stands beside each interval: the two-sided p-value, the posterior probability that
        the effect is positive, or nothing.
    trend
        Factors that are to have a test for a linear trend over their levels. A mapping, such as
        ``{"quartile": "bmi"}``, scores each level by its median of that column.
    common_rows
        Whether to fit the models again on the rows that they all use, so that they differ only in
        their terms.
    digits
        The number of decimals. By default it suits the intervals' widths.

    Examples
    --------
    >>> model_table({"Crude": a, "Adjusted": b}, "obese").save("table2.docx")
    """
    named = {"": fits} if isinstance(fits, Fit) else fits
    check_fits(named, "model_table")
    check_level(level)
    check_digits(digits)
    check_flag(ratios, "ratios")
    check_flag(common_rows, "common_rows")
    if evidence not in ("p_value", "probability", None):
        raise InputError(f"evidence must be 'p_value', 'probability' or None, not {evidence!r}.")
    # Common rows are chosen by a mask, which would hide why the domain had left some out.
    of_domains = [note for fit in named.values() for note in fit.rows.undecided.notes()]
    named = on_common_rows(named) if common_rows else named
    wanted, trends = as_names(terms, "terms"), dict.fromkeys(as_names(trend, "trend"), "")
    if isinstance(trend, Mapping):
        trends = dict(zip(trend, as_names(trend.values(), "trend"), strict=True))
    columns = []
    for name, fit in named.items():
        is_ratio = ratios and has_ratios(fit)
        parts = lines_of(fit, labels_of(fit, labels), others=not is_ratio)
        variances = variance_records(fit, labels_of(fit, labels), level)
        for part, lines in parts.items():
            title = ": ".join(str(each) for each in (name, part) if each not in ("", None))
            if wanted:
                shown = [line for line in lines if any(map(line.answers_to, wanted))]
            else:
                shown = [line for line in lines if line.term not in restated_terms(fit)]
            records = [*_records(fit, shown, trends, level, is_ratio), *variances]
            variances = []  # they belong to the whole model, so its first column has them
            results = pd.DataFrame(
                records, columns=[*_LABELS, *estimates(fit, [], level, is_ratio)]
            )
            columns.append(_Column(title, fit, heading(fit, level, is_ratio), lines, results))
    every = [line for column in columns for line in column.lines]
    for typed in (*wanted, *trends):
        if not any(line.answers_to(typed) for line in every):
            hint = suggestion(typed, dict.fromkeys(line.term for line in every), "terms")
            raise InputError(f"No model has the term {typed!r}. {hint}")
    if all(column.results.empty for column in columns):
        raise InputError("No model has a term with a ratio. Pass ratios=False for the intercept.")
    medians = [labels_of(columns[0].fit, labels).get(x, x) for x in trends.values() if x]
    notes = _notes(columns, evidence, common_rows, medians)
    return _laid_out(columns, evidence, digits, labels, list(dict.fromkeys([*notes, *of_domains])))


@dataclass(frozen=True, eq=False)
class _Column:
    """One linear predictor of one model: all its lines, and the numbers of those shown."""

    title: str
    fit: Fit
    heading: str
    lines: list[Line]
    results: pd.DataFrame


def _records(
    fit: Fit, lines: list[Line], trends: Mapping[str, str], level: float, is_ratio: bool
) -> list[dict[str, Any]]:
    names = [line.names[0] for line in lines if line.kind == "coefficient"]
    table, records = estimates(fit, names, level, is_ratio), []
    for line, following in zip(lines, [*lines[1:], None], strict=False):
        record: dict[Any, Any] = {
            "variable": line.variable,
            "level": line.level,
            "kind": line.kind,
            "note": "",
        }
        if line.kind == "coefficient":
            record |= {"term": line.names[0], **table.loc[line.names[0]].to_dict()}
        elif line.kind == "curve":
            with suppress(InputError):  # as for a penalised spline with many coefficients
                record["p_value"] = fit.joint_test(line.names).p_value
        records.append(record)
        is_last = following is None or following.term != line.term
        if is_last and (typed := next(filter(line.answers_to, trends), None)):
            scored_by = f", `{trends[typed]}`" if trends[typed] else ""
            test = fit.contrast(f"trend({line.term}{scored_by})", against=0).iloc[0]
            records.append({"variable": line.variable, "level": _TREND, "kind": "trend"})
            records[-1] |= {"p_value": test["p_value"], "note": test["note"]}
    return records


def _laid_out(
    columns: list[_Column],
    evidence: Evidence,
    digits: int | None,
    labels: Mapping[str, str] | None,
    notes: list[str],
) -> Table:
    data = pd.concat([each.results for each in columns], keys=range(len(columns)), names=["model"])
    data = data.reset_index(level="model").reset_index(drop=True)
    width = 2 if evidence else 1
    rows: list[list[str]] = []
    indented, positions = [], pd.Series(0, data.index)
    in_order = data.sort_values("kind", key=lambda kind: kind == "variance", kind="stable")
    for variable, own in in_order.groupby("variable", sort=False):
        if has_levels := bool((own["level"] != "").any()):
            rows.append([str(variable), *[""] * width * len(columns)])
        decimals = decimals_of(own, digits)
        ordered = own.sort_values("kind", key=lambda kind: kind == "trend", kind="stable")
        for level, cells in ordered.groupby("level", sort=False):
            row = [str(level or variable), *[""] * width * len(columns)]
            for _, cell in cells.iterrows():
                start, is_ratio = (
                    1 + width * cell["model"],
                    "ratio" in columns[cell["model"]].results,
                )
                row[start : start + width] = _cells(cell, is_ratio, decimals, evidence)[:width]
            positions[cells.index] = len(rows)
            indented += [len(rows)] * has_levels
            rows.append(row)
    footer = _counts([each.fit for each in columns], labels)
    for label, values in footer.items():
        counts = ["" if value is None else fixed(value, 0) for value in values]
        rows.append([label, *(text for count in counts for text in (count, "")[:width])])

    header, spanners = [""], [""]
    for column in columns:
        positive = f"Pr(> {int('ratio' in column.results)})"
        header += [column.heading, "P" if evidence == "p_value" else positive][:width]
        spanners += [column.title] * width
    data = data.assign(row=positions, column=1 + width * data["model"])
    data["model"] = [columns[i].title for i in data["model"]]
    above = spanners if any(spanners) else []
    return Table(header, rows, indented, above, "", notes, data, footer=len(footer))


def _counts(fits: list[Fit], labels: Mapping[str, str] | None) -> dict[str, list[float | None]]:
    """Count each model's rows, and its events and groups if any model has them."""
    own = [
        {"Observations": fit.n, "Events": count_events(fit)}
        | group_counts(fit, labels_of(fit, labels))
        for fit in fits
    ]
    names = dict.fromkeys(name for each in own for name, x in each.items() if not np.isnan(x))
    return {name: [each.get(name) for each in own] for name in names}


def _cells(cell: pd.Series, is_ratio: bool, decimals: int, evidence: Evidence) -> list[str]:
    match cell["kind"]:
        case "reference":
            return [f"{int(is_ratio)} (reference)", ""]
        case "trend":
            p = p_value(cell["p_value"])
            return ["", p] if evidence == "p_value" else [p, ""]
        case "curve":
            return ["Curve", p_value(cell["p_value"]) if evidence == "p_value" else ""]
    numbers = cell["estimate"], cell["lower"], cell["upper"]
    interval = with_interval(*numbers, decimals, is_ratio and cell["kind"] != "variance")
    is_untested = bool(interval.numbers) and np.isnan(cell["p_value"])
    return [interval, "" if is_untested else p_value(cell[evidence or "p_value"])]


def _notes(
    columns: list[_Column], evidence: Evidence, common_rows: bool, medians: list[str]
) -> list[str]:
    notes = [interval_note([column.fit for column in columns]) + " Counts are unweighted."]
    kinds = {kind for column in columns for kind in column.results["kind"]}
    if "curve" in kinds:
        notes.append("Curve: a spline or polynomial. Its P tests all of its coefficients together.")
    if "trend" in kinds:
        scores = f"scored by their medians of {' or '.join(dict.fromkeys(medians))}"
        how = scores if medians else "taken in order"
        notes.append(f"{_TREND} tests the slope over the levels, {how}.")
    estimated = (
        each.results.query("kind == 'coefficient'").dropna(subset="lower") for each in columns
    )
    if evidence and any(rows["p_value"].hasnans for rows in estimated):
        notes.append("A quantity that cannot be zero, such as a scale or a ratio, is not tested.")
    notes += dict.fromkeys(filter(None, (variance_note(column.fit) for column in columns)))
    if common_rows:
        notes.append("Every model is fitted to the rows that they all can use.")
    notes += [note for column in columns for note in _own_notes(column)]
    return [*notes, *dict.fromkeys(note for column in columns for note in model_notes(column.fit))]


def _own_notes(column: _Column) -> Iterator[str]:
    shown, start = set(column.results["variable"]), f"{column.title}: " * bool(column.title)
    hidden = {x.variable: None for x in column.lines if x.columns and x.variable not in shown}
    if hidden:
        yield f"{start}{'a' if start else 'A'}lso adjusted for {'; '.join(hidden)}."
    for note, rows in column.results.groupby("note", sort=False):
        if note:
            names = (" ".join(pair).strip() for pair in rows[["variable", "level"]].to_numpy())
            yield f"{start}{'; '.join(names)}: {note!s}."

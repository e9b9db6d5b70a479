"""Write descriptive estimates as the cells of a table, long or wide."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd

from svybayes.descriptive.blocks import Rows
from svybayes.errors import InputError
from svybayes.errors.arguments import as_names
from svybayes.errors.messages import suggestion
from svybayes.numerics.arrays import Ints
from svybayes.survey import Design
from svybayes.tables import (
    Table,
    bracketed,
    check_digits,
    decimals_for,
    fixed,
    footnoted,
    with_interval,
)
from svybayes.tables.stacking import in_one_order

_VERDICTS = {
    "review": "NCHS's standard asks for a review: it is 0 or 100%, or has fewer than 8 df.",
    "complement unreliable": "Its complement does not meet NCHS's standard of reliability.",
}
_HEADINGS = {
    "estimate": "{measure}",
    "estimate (ci)": "{measure} ({percent:g}% CI)",
    "estimate (se)": "{measure} (SE)",
    "se": "SE",
    "moe": "Margin of error ({percent:g}%)",
    "cv": "CV (%)",
    "count": "Count",
    "n": "n",
    "population": "Weighted n",
}
_OF_THE_GROUP = ("n", "population")
USUAL_COLUMNS = ("n", "estimate (ci)", "se")


def group_labels(groups: pd.DataFrame, labels: Mapping[str, str]) -> pd.DataFrame:
    """Name each group's levels. A code, such as 1 or True, needs its variable's label."""
    worded = {
        name: [
            f"{labels[str(name)]}: {x}" if isinstance(x, Real) else str(x)
            for x in levels.astype(object)
        ]
        for name, levels in groups.items()
    }
    return pd.DataFrame(worded, index=groups.index)


def joined(parts: pd.DataFrame) -> list[str]:
    """Join each row's words with commas."""
    return [", ".join(words) for words in parts.to_numpy()]


def row_labels(
    rows: Rows, groups: pd.DataFrame, labels: Mapping[str, str], *, quantiles: bool
) -> pd.DataFrame:
    """Give each row's variable, its level of each grouping, and last its own level, as text."""
    named, found = group_labels(groups, labels).to_numpy(), []
    uses = Counter({block.name: block.label for block in rows.blocks}.values())
    for block, j in rows.entries:
        # Two variables under one label could not be told apart.
        label = block.label if uses[block.label] < 2 else f"{block.label} ({block.name})"
        level = block.shown[j]
        if quantiles:
            level = "Median" if level == 0.5 else f"Percentile {100 * level:g}"
        found.append([label, *named[block.group], "" if level is None else str(level)])
    return pd.DataFrame(found, columns=["variable", *groups.columns, "level"])


def domain_note(design: Design) -> list[str]:
    """Say which subpopulation a table is of."""
    labels = design.domain_labels()
    return [f"Domain: {'; '.join(labels)}."] if labels else []


@dataclass(frozen=True, eq=False)
class Layout:
    """Estimates, and the words that a table needs for them.

    Attributes
    ----------
    summary
        Their numbers, after a column for the variable and one for each grouping.
    labels
        What `row_labels` gives.
    by
        Each grouping's name and label.
    measure, level
        What they are, such as "Mean", and their intervals' probability.
    """

    summary: pd.DataFrame
    labels: pd.DataFrame
    by: Mapping[str, str]
    measure: str
    level: float

    def table(
        self,
        across: str | None,
        columns: str | Sequence[str] | None,
        digits: int | None,
        notes: Sequence[str],
    ) -> Table:
        """Lay them out; see `Estimates.table`."""
        check_digits(digits)
        top = None if across is None else self._position(across)
        words, keys = self.labels.to_numpy(copy=True), self._keys(top)
        wanted = self._wanted(columns, is_wide=top is not None)
        measure, title = "Per cent" if self._scale == 100 else self.measure, ""
        if self.measure == "Quantile" and len(set(words[:, -1])) == 1:
            measure, words[:, -1] = words[0, -1], ""
        if not keys[:, 0].any() and top != 0:  # one variable, which names the whole table
            title, words[:, 0] = words[0, 0], ""
        headings = {
            name: _HEADINGS[name].format(measure=measure, percent=100 * self.level)
            for name in wanted
        }
        cells = self._cells(wanted, digits)

        # Each column of the table takes one statistic from the estimates at one place.
        places = np.zeros(len(keys), dtype=int) if top is None else keys[:, top].copy()
        shared = [x for x in wanted if x in _OF_THE_GROUP and top == keys.shape[1] - 1]
        slots: list[tuple[int | None, str]] = [
            (place, name) for place in np.unique(places) for name in wanted if name not in shared
        ]
        slots += [(None, name) for name in shared]
        header, spanners = [headings[name] for _, name in slots], []
        if top is not None:
            label, names = self._names_across(top, places)
            if label and len(wanted) == 1:
                header = [f"{names[place]}\n{headings[name]}" for place, name in slots]
                spanners = [label] * len(slots)
            else:
                start = f"{label}: " if label else ""
                spanners = ["" if place is None else start + names[place] for place, _ in slots]
            words[:, top], keys[:, top] = "", 0

        beside = [i for i in range(1, len(self.by) + 1) if i != top]
        if len(beside) == 1 and title:  # the column's heading names it, so a code needs no more
            words[:, beside[0]] = self.summary.iloc[:, beside[0]].astype(object).map(str)
        lines: dict[tuple[int, ...], dict[int | None, int]] = {}
        for i in np.lexsort(keys.T[::-1]):
            lines.setdefault(tuple(keys[i]), {None: i})[places[i]] = i
        rows: list[list[str]] = []
        indented, current = [], ""
        for line in lines.values():
            variable, *groups, level = words[line[None]]
            parts = [variable, ", ".join(filter(None, groups)), level]
            *above, label = list(filter(None, parts)) or ["Overall"]
            heading = "; ".join(above)
            if heading and heading != current:
                rows.append([heading, *[""] * len(slots)])
            if current := heading:
                indented.append(len(rows))
            own = (cells[name][line[at]] if at in line else fixed(np.nan) for at, name in slots)
            rows.append([label, *own])
        stub = ", ".join(list(self.by.values())[i - 1] for i in beside)
        spanners = ["", *spanners] if spanners else []
        table = Table([stub, *header], rows, indented, spanners, title, notes, self.summary)
        return table.with_footnotes()

    @property
    def _scale(self) -> int:
        return 100 if self.measure in ("Proportion", "Survival") else 1

    def _keys(self, top: int | None) -> Ints:
        """Give each estimate's place among the variables, each grouping's levels, and its own."""
        groups = [self.summary.iloc[:, i + 1].cat.codes for i in range(len(self.by))]
        variables, levels = self.summary.iloc[:, 0], self.labels.iloc[:, -1]
        if top in (0, len(self.by) + 1):  # the variables share their levels' rows or columns
            order = in_one_order(
                list(own.unique()) for _, own in levels.groupby(variables, sort=False)
            )
            places = pd.Index(order).get_indexer(pd.Index(levels))
        else:
            places = (
                levels.groupby(variables).transform(lambda own: own.factorize()[0]).to_numpy(int)
            )
        return np.column_stack([variables.factorize()[0], *groups, places])

    def _position(self, across: str) -> int:
        """Find what goes across the top among the columns of the labels."""
        has_levels = (self.labels.iloc[:, -1] != "").all()
        known = {"variable": 0} | ({"level": len(self.by) + 1} if has_levels else {})
        known |= {name: i for i, name in enumerate(self.by, start=1)}
        if not isinstance(across, str) or across not in known:
            hint = suggestion(across, known, "choices")
            raise InputError(f"The estimates have no {across!r} to put across the top. {hint}")
        return known[across]

    def _names_across(self, top: int, places: Ints) -> tuple[str, dict[int | None, str]]:
        """Give the label of a grouping that goes across the top, and the name of each place."""
        if is_grouping := 0 < top <= len(self.by):
            names = self.summary.iloc[:, top].astype(object).map(str)
        else:
            names = self.labels.iloc[:, top]
        label = list(self.by.values())[top - 1] if is_grouping else ""
        return label, dict(zip(places.tolist(), names, strict=True))

    def _wanted(self, columns: str | Sequence[str] | None, is_wide: bool) -> list[str]:
        wanted = [name.lower() for name in as_names(columns, "columns")]
        known = [name for name in _HEADINGS if name != "count" or "count" in self.summary]
        for name in wanted:
            if name not in known:
                choices = ", ".join(map(repr, known))
                raise InputError(f"The table has no column {name!r}. Choose among {choices}.")
        return list(dict.fromkeys(wanted or (["estimate (ci)"] if is_wide else USUAL_COLUMNS)))

    def _cells(self, wanted: list[str], digits: int | None) -> dict[str, list[str]]:
        """Write each of the wanted statistics for every estimate."""
        numbers = self.summary[["estimate", "lower", "upper", "design_se"]] * self._scale
        widths = (numbers["upper"] - numbers["lower"]).replace([0, np.inf], np.nan)
        widths = widths.fillna(numbers["estimate"].abs() / 10)
        widths = widths.groupby(self.summary.iloc[:, 0]).transform("median")
        counts = {x: self.summary[x].to_numpy() for x in ("count", *_OF_THE_GROUP) if x in wanted}
        cells: dict[str, list[str]] = {name: [] for name in wanted}
        for i, ((estimate, lower, upper, se), width) in enumerate(
            zip(numbers.to_numpy().tolist(), widths, strict=True)
        ):
            usual = decimals_for(width, 1) if self._scale == 100 else decimals_for(width / 10, 0)
            decimals = usual if digits is None else digits
            point = fixed(estimate, decimals)
            error = fixed(se, decimals + (digits is None and width < 100))
            interval = with_interval(estimate, lower, upper, decimals)
            written = {
                "estimate": point,
                "estimate (ci)": point if np.isnan(lower) else interval,
                "estimate (se)": bracketed(point, error),
                "se": error,
                "moe": fixed((upper - lower) / 2, decimals),
                "cv": fixed(100 * se / abs(estimate) if estimate else np.nan, 1),
            }
            for name in wanted:
                cells[name].append(fixed(counts[name][i], 0) if name in counts else written[name])
        marked = next((name for name in wanted if name.startswith("estimate")), wanted[0])
        cells[marked] = list(map(footnoted, cells[marked], footnotes(self.summary)))
        return cells


def footnotes(summary: pd.DataFrame) -> list[str]:
    """Give each row's footnote, or nothing."""
    verdicts = summary["nchs"] if "nchs" in summary else [""] * len(summary)
    return [
        " ".join(filter(None, [note and f"{note[0].upper()}{note[1:]}.", _VERDICTS.get(verdict)]))
        for verdict, note in zip(verdicts, summary["note"], strict=True)
    ]

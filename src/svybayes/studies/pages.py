"""What the book's notebooks share: reading results, and handing them to the prose by name.

Prose quotes a number with ``{glue:text}``, places a figure with ``{glue:figure}``, and a table or
a paragraph with ``{glue:md}``.
"""

from collections.abc import Callable, Iterable, Mapping
from numbers import Number
from pathlib import Path

import numpy as np
import pandas as pd
from IPython.display import Markdown, display
from myst_nb import glue  # type: ignore[import-untyped]

from svybayes.simulation.engines import FAST
from svybayes.simulation.performance import with_error

ENOUGH = 30  # replications by Stan, for a chapter to show them and not the fast path's
FAILURES = {
    "ConvergenceError": "The sampler did not converge",
    "Crash": "The code stopped with an error that it should not have",
    "InputError": "The sample could not support the model",
    "NotEstimable": "The fit withheld an estimate",
    "StanError": "Stan stopped with an error",
}
_NUMBERS = r"−?\d(?:[^A-Za-z]| to | of )*"  # as "0.9 to 1.1" is, and "30 PSUs" is not


def read_tables(results: str | Path, analysis: str) -> dict[str, pd.DataFrame]:
    """Return an analysis's tables by name."""
    return {
        path.stem: pd.read_csv(path) for path in Path(results, analysis, "tables").glob("*.csv")
    }


class SimulationResults:
    """A simulation's ``summary``, pointwise ``curves`` and ``failures``, as DataFrames.

    Where a method has a fast twin, these hold just one of the two, under the method's plain name.
    It is Stan's if Stan fitted every replication, or at least `ENOUGH`.

    Attributes
    ----------
    shows_stan
        Whether it is Stan's.
    fast
        The summary of the fast twins alone, whichever is shown.
    """

    def __init__(self, results: str | Path, study: str) -> None:
        self._folder = Path(results, study)
        self._both, curves, failures = (
            pd.read_csv(self._folder / f"{name}.csv", dtype={"method": "str"})
            for name in ("summary", "curves", "failures")
        )
        tried = self._both.query("measure == 'failed'").groupby("method")["replications"].max()
        self._twinned = [name.removesuffix(FAST) for name in tried.index if name.endswith(FAST)]
        self._replications = int(tried.max())
        self._by_stan = max((int(tried.get(name, 0)) for name in self._twinned), default=0)
        self.shows_stan = self._by_stan >= min(ENOUGH, self._replications)
        self.summary, self.curves, self.failures = map(
            self._of_one_engine, (self._both, curves, failures)
        )
        twins = self._both[self._both["method"].str.endswith(FAST)]
        self.fast = twins.assign(method=twins["method"].str.removesuffix(FAST))

    def _of_one_engine(self, table: pd.DataFrame) -> pd.DataFrame:
        hidden = [name + FAST if self.shows_stan else name for name in self._twinned]
        shown = table[~table["method"].isin(hidden)]
        return shown.assign(method=shown["method"].str.removesuffix(FAST))

    def value(self, measure: str, method: str, **only: object) -> float:
        """Return a value, by default at the largest size; NaN if the settings left it out.

        `only` gives the values of the summary's other columns. What they leave open is averaged.
        """
        only = {"measure": measure, "method": method, "size": self.summary["size"].max()} | only
        return float(_matching(self.summary, only)["value"].mean())

    def arrange(self, **levels: Iterable[str]) -> None:
        """Sort the summary, and so its tables and figures, by these columns' levels in turn."""
        ranks = {name: {level: i for i, level in enumerate(each)} for name, each in levels.items()}
        self.summary = self.summary.sort_values(
            list(ranks), key=lambda column: column.map(ranks[str(column.name)]), kind="stable"
        )

    def curve_report(self, label: Callable[[str], str], size_name: str) -> dict[str, object]:
        """Return what a chapter on one scenario's curves quotes, ready for `publish`.

        That is the ``account``, a table of ``errors``, the ``smallest`` and ``largest`` sizes, and
        each method's bias and MSE at those sizes, named like ``equal_mse_first``.
        """
        rows = self.summary.query("target == 'curve' and measure != 'failed'")
        ends = {"first": rows["size"].min(), "last": rows["size"].max()}
        values = rows.pivot(index=["method", "measure"], columns="size", values="value")
        quoted = {
            f"{method}_{measure}_{end}": value
            for end, size in ends.items()
            for (method, measure), value in zip(values.index, values[size], strict=True)
        }
        errors = (
            rows.assign(text=with_errors(rows, "measure"))
            .pivot(index=["method", "size"], columns="measure", values="text")
            .reset_index()
        )
        headings = {"method": "Method", "size": size_name, "bias": "Absolute bias", "mse": "MSE"}
        errors["size"] = errors["size"].map("{:,}".format)
        errors["method"] = errors["method"].map(label).mask(errors["method"].duplicated(), "")
        return quoted | {
            "account": self.account(),
            "errors": errors[list(headings)].rename(columns=headings),
            "smallest": ends["first"],
            "largest": ends["last"],
        }

    def table(
        self,
        rows: Mapping[str, tuple[str, Callable[[str], str]]],
        columns: Mapping[str, str],
        *,
        across: str = "measure",
        **only: str,
    ) -> pd.DataFrame:
        """Tabulate values at the largest size, with their Monte Carlo errors. Coverage is in %.

        Parameters
        ----------
        rows
            The summary's columns that name a row, each with its heading and a way to word it.
        columns, across
            A heading for each value of the summary's column `across`.
        **only
            The values that other columns of the summary must have.
        """
        return _tabulate(_matching(self.summary, only), rows, columns, across)

    def beside(
        self,
        rows: Mapping[str, tuple[str, Callable[[str], str]]],
        columns: Mapping[str, str],
        **only: str,
    ) -> pd.DataFrame:
        """Tabulate as `table` does, with Stan's measures and the fast path's side by side."""
        both = _matching(self._both, only)
        engine = np.where(both["method"].str.endswith(FAST), "fast path", "Stan")
        both = both.assign(
            method=both["method"].str.removesuffix(FAST), column=both["measure"] + ", " + engine
        )
        # In the summary's order, which `arrange` may have set.
        order = self.summary[list(rows)].drop_duplicates()
        both = order.merge(both[both["method"].isin(self._twinned)])
        headings = {
            f"{measure}, {name}": f"{heading}, {name}"
            for measure, heading in columns.items()
            for name in ("Stan", "fast path")
        }
        return _tabulate(both, rows, headings, "column")

    def account(self) -> str:
        """Say in Markdown how many samples and analyses there were, and which of those failed."""
        cells = self.summary.query("measure == 'failed'").drop_duplicates(
            ["scenario", "size", "method"]
        )
        each = " at each size" if cells["size"].nunique() > 1 else ""
        samples = cells.groupby(["scenario", "size"])["replications"].max().sum()
        text = (
            f"These results rest on **{cells['replications'].max():,} replications**{each}: "
            f"{samples:,} samples and {cells['replications'].sum():,} analyses of them, of which "
            f"**{len(self.failures) or 'none'} failed**."
        )
        if self.failures.empty:
            return text
        # The whole message can hold paths of the build machine, so it stays in the file.
        reasons = self.failures["failure"].str.partition(":")[0].replace(FAILURES)
        items = [
            f"- {reason}: {_where(failures, cells)}."
            for reason, failures in self.failures.groupby(reasons)
        ]
        return (
            f"{text} The other measures leave them out, and the study's `failures.csv` has each "
            "one's message.\n\n" + "\n".join(items)
        )

    def agreement(self) -> str:
        """Say in Markdown whose results are shown, and how closely the two engines agree."""
        count = self._by_stan
        some = f"the first {count:,} replications" if count > 1 else "the first replication"
        if not count:
            return (
                "**Stan fitted none of these replications**, so the results are the fast path's. "
                "The setting `with_stan: all` sends them to Stan."
            )
        if self.shows_stan:
            fitted = "every replication" if count == self._replications else some
            text = f"**Stan fitted {fitted}**, and the results of the authors' method are its own."
        else:
            text = (
                f"**The results are the fast path's**, because Stan fitted only {some}. The "
                "setting `with_stan: all` sends it the rest."
            )
        if count < self._replications:
            text += (
                f" Each result that is not Stan's rests on all {self._replications:,} "
                "replications, so a table that has both compares different sets of samples."
            )
        rows = pd.read_csv(self._folder / "agreement.csv")
        if rows.empty:
            return text
        text += (
            f" In the {rows['fits'].sum():,} fits that both engines made, their estimates differ "
            f"by {rows['gap'].max():.0%} of the estimator's own error (both as root mean squares, "
            "for the method that differs most)."
        )
        if len(widths := rows["width"].dropna()):
            text += f" Mean interval widths differ by at most {(widths - 1).abs().max():.1%}."
        return text


def _matching(summary: pd.DataFrame, only: Mapping[str, object]) -> pd.DataFrame:
    for name, value in only.items():
        summary = summary[summary[name] == value]
    return summary


def _tabulate(
    summary: pd.DataFrame,
    rows: Mapping[str, tuple[str, Callable[[str], str]]],
    columns: Mapping[str, str],
    across: str,
) -> pd.DataFrame:
    chosen = summary[summary["size"] == summary["size"].max()]
    chosen = chosen[chosen[across].isin(list(columns))]
    scale = np.where(chosen["measure"] == "coverage", 100, 1)
    chosen = chosen.assign(value=scale * chosen["value"], mcse=scale * chosen["mcse"])
    wide = chosen.assign(cell=with_errors(chosen, across)).pivot_table(
        "cell", list(rows), across, aggfunc="first", fill_value="", sort=False
    )
    labels = pd.DataFrame(
        {head: wide.index.get_level_values(name).map(word) for name, (head, word) in rows.items()}
    )
    first = labels.columns[0]
    labels[first] = labels[first].mask(labels[first].duplicated(), "")
    shown = {head: wide[name].to_numpy() for name, head in columns.items() if name in wide}
    return labels.assign(**shown)


def _where(failures: pd.DataFrame, cells: pd.DataFrame) -> str:
    """Count failed fits by scenario and size, naming the methods unless all of them failed."""
    places = []
    for (scenario, size), fits in failures.groupby(["scenario", "size"]):
        place = f"{len(fits):,}"
        if cells["scenario"].nunique() > 1:
            place += f" in `{scenario}`"
        if cells["size"].nunique() > 1:
            place += f" at size {size:,}"
        if fits["method"].nunique() < cells["method"].nunique():
            place += f" ({', '.join(f'`{method}`' for method in fits['method'].unique())})"
        places.append(place)
    return "; ".join(places)


def with_errors(rows: pd.DataFrame, by: str) -> list[str]:
    """Write each row's ``value`` and ``mcse``, with decimal points that line up within `by`.

    A group's largest error gets at least two significant figures, and its smallest at least one.
    """
    errors = rows["mcse"].where(rows["mcse"] > 0).groupby(rows[by].to_numpy())
    cells = []
    for value, mcse, least, most in zip(
        rows["value"], rows["mcse"], errors.transform("min"), errors.transform("max"), strict=True
    ):
        if most > 0:
            digits = max(_decimals(least, 1), _decimals(most, 2))
            cell = f"{value:z.{digits}f} ({mcse:.{digits}f})"
        else:
            cell = with_error(value, mcse)
        cells.append(cell.removesuffix(" (nan)"))  # one replication has no error to give
    return cells


def _decimals(error: float, figures: int) -> int:
    return max(0, figures - 1 - int(np.floor(np.log10(error))))


class _Shelf:
    """The figures and tables that a notebook has published, and whether it shows them itself."""

    def __init__(self) -> None:
        self.values: dict[str, object] = {}
        self.shown_in_place = False


_SHELF = _Shelf()


def publish(**values: object) -> None:
    """Make numbers, figures, tables and Markdown text available to the prose, under these names.

    Figures and tables are also the cell's visible output. A paragraph that quotes a NaN is left
    out of the book, as when the settings do not run the scenario that it is about.
    """
    for name, value in values.items():
        is_quoted = isinstance(value, str | Number | np.generic)
        if isinstance(value, pd.DataFrame):
            value = _markdown(value)
        if isinstance(value, str):
            value = Markdown(value)  # type: ignore[no-untyped-call]
        if _SHELF.shown_in_place:
            _SHELF.values[name] = value
        else:
            glue(name, value.item() if isinstance(value, np.generic) else value, not is_quoted)


def show_in_place() -> Callable[[str], None]:
    """Have `publish` keep its values, and return a function that shows one by name.

    A chapter's notebook for Jupyter calls that function where the page has a figure or a table.
    """
    _SHELF.shown_in_place = True
    return lambda name: display(_SHELF.values[name])  # type: ignore[no-untyped-call]


def _markdown(table: pd.DataFrame) -> str:
    """Write a table, with its columns of numbers aligned on the right."""
    cells = table.astype(str).replace(r"(?<![^\s(])-(?=\d)", "−", regex=True)
    numeric = cells.apply(lambda column: column.str.fullmatch(_NUMBERS).any())
    alignment = ["right" if is_numeric else "left" for is_numeric in numeric]
    return cells.to_markdown(index=False, disable_numparse=True, colalign=alignment)

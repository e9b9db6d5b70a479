"""What the book's notebooks share: reading results, and handing them to the prose by name.

Prose quotes a number with ``{glue:text}``, places a figure with ``{glue:figure}``, and a table or
a paragraph with ``{glue:md}``.
"""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from IPython.display import Markdown
from myst_nb import glue  # type: ignore[import-untyped]

from svybayes.simulation.performance import with_error

FAILURES = {
    "ConvergenceError": "The sampler did not converge",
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
    """A simulation's ``summary``, pointwise ``curves`` and ``failures``, as DataFrames."""

    def __init__(self, results: str | Path, study: str) -> None:
        folder = Path(results, study)
        self.summary = pd.read_csv(folder / "summary.csv")
        self.curves = pd.read_csv(folder / "curves.csv")
        self.failures = pd.read_csv(folder / "failures.csv")
        self._agreement = folder / "agreement.csv"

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
        chosen = self.summary[self.summary["size"] == self.summary["size"].max()]
        for name, value in only.items():
            chosen = chosen[chosen[name] == value]
        chosen = chosen[chosen[across].isin(list(columns))]
        scale = np.where(chosen["measure"] == "coverage", 100, 1)
        chosen = chosen.assign(value=scale * chosen["value"], mcse=scale * chosen["mcse"])
        wide = chosen.assign(cell=with_errors(chosen, across)).pivot_table(
            "cell", list(rows), across, aggfunc="first", fill_value="", sort=False
        )
        labels = pd.DataFrame(
            {
                head: wide.index.get_level_values(name).map(word)
                for name, (head, word) in rows.items()
            }
        )
        first = labels.columns[0]
        labels[first] = labels[first].mask(labels[first].duplicated(), "")
        shown = {head: wide[name].to_numpy() for name, head in columns.items() if name in wide}
        return labels.assign(**shown)

    def account(self) -> str:
        """Say in Markdown how many samples and analyses there were, and which of those failed."""
        cells = self.summary.query("measure == 'failed'").drop_duplicates(
            ["scenario", "size", "method"]
        )
        each = " at each size" if cells["size"].nunique() > 1 else ""
        samples = cells.drop_duplicates(["scenario", "size"])["replications"].sum()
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
        """Say in Markdown which replications Stan fitted, and how closely the faster fits agree."""
        tried = pd.read_csv(self._agreement)
        rows = tried[tried["gap"] > 0]  # the others use no sampler
        if rows.empty:
            return "Stan fitted none of these replications. The setting `with_stan` asks it to."
        count, widths = rows["replications"].max(), rows["width"].dropna()
        text = (
            f"Stan fitted the first {f'{count:,} replications' if count > 1 else 'replication'}, "
            "and a faster method fitted the rest. It fitted Stan's samples too, "
            f"so the two can be compared on {(rows['fits'] - rows['unfinished']).sum():,} fits. "
            f"The estimates differ by **{rows['gap'].max():.0%} of the estimator's own error** "
            "(both as root mean squares, for the method that differs most)."
        )
        if len(widths):
            text += f" Mean interval widths differ by at most **{(widths - 1).abs().max():.1%}**."
        if "adjusted" in set(tried["method"]) - set(rows["method"]):
            text += " The default adjustment is in closed form, so no sampler changes it."
        if unfinished := rows["unfinished"].sum():
            text += f" Stan could not finish {unfinished:,} more, for which the faster fit is used."
        return text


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


def publish(**values: object) -> None:
    """Make numbers, figures, tables and Markdown text available to the prose, under these names."""
    for name, value in values.items():
        if isinstance(value, pd.DataFrame):
            value = _markdown(value)
        if isinstance(value, str):
            value = Markdown(value)  # type: ignore[no-untyped-call]
        glue(name, value.item() if isinstance(value, np.generic) else value)


def _markdown(table: pd.DataFrame) -> str:
    """Write a table, with its columns of numbers aligned on the right."""
    cells = table.astype(str).replace(r"(?<![^\s(])-(?=\d)", "−", regex=True)
    numeric = cells.apply(lambda column: column.str.fullmatch(_NUMBERS).any())
    alignment = ["right" if is_numeric else "left" for is_numeric in numeric]
    return cells.to_markdown(index=False, disable_numparse=True, colalign=alignment)

"""Make, print and write the tables that ``svybayes describe`` asks for."""

import json
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from svybayes import descriptive
from svybayes.answers.summaries import DETAILS, check_level
from svybayes.cli.inputs import parse_numbers, split_variables
from svybayes.cli.measuring import Measures
from svybayes.cli.preparing import parse_counts
from svybayes.cli.strict import once_each
from svybayes.cli.suppressing import suppressed_together
from svybayes.descriptive.layout import USUAL_COLUMNS
from svybayes.errors import InputError
from svybayes.errors.messages import printable
from svybayes.estimators.survival.kaplan_meier import kaplan_meier
from svybayes.files.atomic import written_whole
from svybayes.reports.document import save_tables
from svybayes.reports.formats import as_csv, as_json, as_text
from svybayes.survey import Design
from svybayes.tables import Table, check_digits
from svybayes.tables.rules import Rules, is_suppressed


@dataclass(frozen=True, eq=False)
class Section:
    """One table of the output.

    Attributes
    ----------
    laid_out
        Its form for a paper, if it has one.
    wide
        Whether that form, rather than the numbers, is what a terminal shows.
    """

    name: str
    numbers: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    laid_out: Table | None = None
    wide: bool = False


@dataclass(frozen=True, kw_only=True)
class Request:
    """The command's own options, as they were typed."""

    mean: list[str]
    proportion: list[str]
    total: list[str]
    ratio: list[str]
    median: list[str]
    quantile: list[str]
    probabilities: str | None
    crosstab: list[str]
    table_one: list[str]
    survival: str | None
    times: str | None
    measures: Measures
    by: list[str]
    standardise: list[str]
    contrast: list[str]
    joint_test: list[str]
    level: float
    interval: str | None
    moe: bool
    cv: bool
    across: str | None
    digits: int | None
    labels: dict[str, str]
    rules: Rules

    def __post_init__(self) -> None:
        check_level(self.level)
        check_digits(self.digits)
        averages = self.mean or self.proportion or self.ratio
        listed = self.total or self.median or self.quantile or self.crosstab or self.table_one
        others = listed or self.survival or self.measures.are_asked
        self._refuse_unused_details()
        if not (averages or others):
            raise InputError("Ask for a table, as with --mean, --proportion or --table-one.")
        if self.standardise and others:
            raise InputError(
                "--standardise is for --mean, --proportion and --ratio. Ask for the other tables "
                "in a command of their own."
            )
        if self.rules.nchs and not (self.proportion or self.crosstab or self.measures.poverty):
            raise InputError("--nchs goes with --proportion, --crosstab or --poverty.")
        if self.table_one and replace(self.rules, nchs=False) != Rules():
            raise InputError(
                "--min-n, --min-count and --max-cv cannot suppress the cells of --table-one. Ask "
                "for its variables with --mean and --proportion."
            )

    def _refuse_unused_details(self) -> None:
        if self.times is not None and not self.survival:
            raise InputError("--times goes with --survival.")
        if self.probabilities is not None and not (self.quantile or self.measures.has_lorenz):
            raise InputError("--probabilities goes with --quantile, or with --measure lorenz.")
        if self.interval == "replicated" and not (self.median or self.quantile):
            raise InputError("--interval replicated goes with --median or --quantile.")
        if self.interval not in (None, "replicated") and not self.proportion:
            raise InputError("--interval goes with --proportion.")

    def answer(self, designs: list[Design], plausible: dict[str, list[str]]) -> list[Section]:
        """Make every table, so that a refusal comes before any is printed."""
        designs = [design.with_labels(self.labels) for design in designs]
        frame, least = designs[0].frame, self.rules.min_count
        if least and designs[0].exclusions()["n"].iloc[-1] < least:
            raise InputError(
                f"The domain has fewer than {least:,} rows, so --min-count leaves nothing to show."
            )
        shared: dict[str, Any] = {
            "by": split_variables(self.by, frame),
            "plausible_values": plausible,
        }
        listed, medians = (
            split_variables(self.table_one, frame),
            split_variables(self.median, frame),
        )
        sections = []
        if listed:
            median = [name for name in medians if name in listed]
            table = descriptive.table_one(
                listed, designs, median=median, digits=self.digits, **shared
            )
            sections.append(Section("table_one", table.data, laid_out=table, wide=True))
        estimated = dict(self._estimates(designs, shared, [x for x in medians if x not in listed]))
        self._refuse_unused_by(estimated)
        if plausible and not listed and list(estimated) == ["survival"]:
            raise InputError("--plausible-values does not go with --survival.")
        if self.rules != Rules():
            estimated = suppressed_together(estimated, self.rules, listed, frame)
        # A group's weighted size is the total that another table may have suppressed.
        with_sizes = self.rules == Rules() or not any(
            is_suppressed(each.summary()).any() for each in estimated.values()
        )
        for name, estimates in estimated.items():
            sections += self._sections(name, estimates, with_sizes)
        return sections

    def refuse_unused_layout(self, form: str, *, is_written: bool) -> None:
        """Refuse to lay out tables that would be neither written nor shown."""
        if is_written:
            return
        shows_table_one = self.table_one and form == "table"
        if self.across or (self.digits is not None and not shows_table_one):
            raise InputError("--across and --digits lay out the tables of --save or --out.")
        if self.labels and not shows_table_one:
            raise InputError("--label is for --table-one, and the tables of --save or --out.")

    def _refuse_unused_by(self, estimated: dict[str, descriptive.Estimates]) -> None:
        """Refuse the options that none of the tables of estimates, if there are any, heeds."""
        if not estimated and (self.contrast or self.joint_test):
            raise InputError("--contrast and --joint-test compare estimates, such as --mean's.")
        details = {
            "level": self.level != 0.95,
            "moe": self.moe,
            "cv": self.cv,
            "across": self.across,
        }
        if not estimated and (unused := [name for name, given in details.items() if given]):
            raise InputError(
                f"--{unused[0]} goes with estimates such as --mean's, not --table-one."
            )
        if self.interval == "replicated" and not estimated.keys() & {"median", "quantile"}:
            raise InputError("--interval replicated is not for the medians in --table-one.")
        if self.rules.nchs and not any(x.measure == "Proportion" for x in estimated.values()):
            raise InputError("--nchs judges proportions, and none of these tables has any.")

    def _estimates(
        self, designs: list[Design], shared: dict[str, Any], medians: list[str]
    ) -> Iterator[tuple[str, descriptive.Estimates]]:
        frame = designs[0].frame
        averaged: dict[str, Any] = shared | {
            "standardise": once_each(map(_standard, self.standardise), "--standardise") or None
        }
        replicated = self.interval == "replicated"
        ranked: dict[str, Any] = shared | {"interval": "replicated" if replicated else "woodruff"}
        if names := split_variables(self.mean, frame):
            yield "mean", descriptive.mean(names, designs, **averaged)
        if names := split_variables(self.proportion, frame):
            interval = "adjusted" if replicated or self.interval is None else self.interval
            yield (
                "proportion",
                descriptive.proportion(names, designs, interval=interval, **averaged),
            )
        if names := split_variables(self.total, frame):
            yield "total", descriptive.total(names, designs, **shared)
        for name, a, b in _pairs("ratio", self.ratio, frame):
            yield name, descriptive.ratio(a, b, designs, **averaged)
        if medians:
            yield "median", descriptive.quantile(medians, designs, **ranked)
        if names := split_variables(self.quantile, frame):
            typed = "0.25,0.5,0.75" if self.probabilities is None else self.probabilities
            probabilities = parse_numbers(typed, "--probabilities")
            yield "quantile", descriptive.quantile(names, designs, probabilities, **ranked)
        yield from self.measures.estimates(designs, shared, self.probabilities)
        for name, a, b in _pairs("crosstab", self.crosstab, frame):
            yield name, descriptive.crosstab(a, b, designs, **shared)
        if self.survival:
            times = None if self.times is None else parse_numbers(self.times, "--times")
            yield "survival", kaplan_meier(self.survival, designs, times, by=shared["by"])

    def _sections(
        self, name: str, estimates: descriptive.Estimates, with_sizes: bool
    ) -> Iterator[Section]:
        summary = estimates.summary(self.level, moe=self.moe, cv=self.cv)
        summary = summary if with_sizes else summary.drop(columns="population")
        is_wide = self.across or isinstance(estimates, descriptive.Crosstab)
        columns = ["estimate (ci)"] if is_wide else list(USUAL_COLUMNS)
        columns += ["moe"] * self.moe + ["cv"] * self.cv
        table = estimates.table(self.level, across=self.across, columns=columns, digits=self.digits)
        yield Section(name, summary, estimates.notes, replace(table, data=summary))
        if isinstance(estimates, descriptive.Crosstab):
            yield Section(f"{name}_test", estimates.test())
        if self.contrast:
            yield Section(f"{name}_contrasts", estimates.contrast(self.contrast, self.level))
        if self.joint_test:
            test = asdict(estimates.joint_test(self.joint_test))
            yield Section(f"{name}_joint_test", pd.DataFrame([test]))


def show(sections: list[Section], design: Design, level: float, form: str) -> None:
    """Print the tables; as CSV or JSON they are stacked, and a column `table` tells them apart."""
    beside = sys.stdout if form == "table" else sys.stderr
    lines = {"Design": design.describe(), "Level": f"{100 * level:g}% intervals"}
    if conditions := design.settings()["domain"]:
        lines["Domain"] = f"{'; '.join(conditions)} ({design.exclusions()['n'].iloc[-1]:,} rows)"
    for label, text in lines.items():
        print(f"{label + ':':<8}{printable(text)}", file=beside)
    of_domain = design.undecided().notes()
    for note in of_domain:
        print(f"Note: {printable(note)}", file=beside)
    for section in sections:
        if form == "table":
            plain = section.numbers.drop(columns=list(DETAILS), errors="ignore")
            body = f"{section.laid_out!r}\n" if section.wide else as_text(plain)
            print(f"\n{section.name.replace('_', ' ').capitalize()}\n{body}", end="")
        for note in section.notes:
            if note not in of_domain:
                print(f"Note: {printable(note)}", file=beside)
    if form != "table":
        # As objects, whole numbers stay whole beside another table's gaps.
        parts = {
            each.name: each.numbers.rename(columns={"table": "table_data"}) for each in sections
        }
        stacked = pd.concat({k: v.astype(object) for k, v in parts.items()}, names=["table"])
        print((as_csv if form == "csv" else as_json)(stacked.reset_index("table")), end="")


def write(sections: list[Section], design: Design, folder: Path, document: str) -> None:
    """Write the tables, the exclusions and the design's settings into a new folder."""
    texts = {f"{section.name}.csv": as_csv(section.numbers) for section in sections}
    exclusions = design.exclusions().reset_index()
    if any("note" in each.numbers and is_suppressed(each.numbers).any() for each in sections):
        exclusions = exclusions.drop(columns="population")  # as it is from the tables
    texts["exclusions.csv"] = as_csv(exclusions)
    texts["design.json"] = json.dumps(design.settings(), indent=2, ensure_ascii=False) + "\n"
    with written_whole(folder) as temporary:
        temporary.mkdir()
        for name, text in texts.items():
            (temporary / name).write_text(text, encoding="utf-8")
        for section in sections:
            if section.laid_out is not None:
                section.laid_out.save(temporary / f"{section.name}.{document}")
    print(f"Wrote {folder}.", file=sys.stderr)


def save(sections: list[Section], path: Path) -> None:
    """Write every table to one document, with the tests and contrasts among them."""
    titled: dict[str, Table | pd.DataFrame] = {}
    for number, each in enumerate(sections, start=1):
        words = each.name.replace("table_one", "characteristics").replace("_", " ").capitalize()
        words = "Standard deviation" if each.name == "sd" else words
        own = f": {each.laid_out.title}" if each.laid_out and each.laid_out.title else ""
        titled[f"Table {number}. {words}{own}"] = each.laid_out or each.numbers
    save_tables(titled, path)
    print(f"Wrote {path}.", file=sys.stderr)


def _pairs(option: str, texts: list[str], frame: pd.DataFrame) -> Iterator[tuple[str, str, str]]:
    for number, text in enumerate(texts, start=1):
        if len(pair := split_variables([text], frame)) != 2:
            raise InputError(f"--{option} takes two variables with a comma between, not {text!r}.")
        yield f"{option}_{number}" if len(texts) > 1 else option, pair[0], pair[1]


def _standard(text: str) -> tuple[str, Any]:
    name, _, value = (part.strip() for part in text.partition("="))
    if value.lower().startswith("us2000"):
        ages, _, below = value[7:].partition("<")
        starts = [round(age) for age in parse_numbers(ages, "--standardise NAME=us2000:")]
        end = round(parse_numbers(below, "--standardise")[0]) if below else None
        return name, descriptive.us_standard_2000(starts, end)
    return name, parse_counts(value, "--standardise")

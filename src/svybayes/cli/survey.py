"""The options that read a survey and prepare its design, which the commands share."""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import partial, wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from svybayes.errors import InputError

if TYPE_CHECKING:
    from svybayes.files.options import Options
    from svybayes.survey import Design

Survey = partial(Option, rich_help_panel="Design")
Files = partial(Option, rich_help_panel="Reading files")
Several = partial(Option, rich_help_panel="Several files, cycles and imputations")
Prepare = partial(Option, rich_help_panel="Preparing the design")
Estimated = partial(Option, rich_help_panel="Nonresponse, a second phase and propensity weights")


@dataclass(frozen=True, kw_only=True)
class SurveyOptions:
    """The files, how to read them, and their design."""

    files: Annotated[
        list[Path], Argument(metavar="FILE", help="CSV, Excel, Stata, SPSS, SAS, R and others.")
    ]
    weights: Annotated[
        str | None, Survey(metavar="COLUMN", help="The column of sampling weights.")
    ] = None
    no_weights: Annotated[
        bool, Survey("--no-weights", help="The sample has no weights, as in a poll.")
    ] = False
    subsample: Annotated[
        bool, Survey("--subsample", help="Rows with no weight were not in the subsample: weight 0.")
    ] = False
    strata: Annotated[str | None, Survey(metavar="COLUMN", help="The column of strata.")] = None
    psu: Annotated[
        list[str] | None, Survey(metavar="COLUMN", help="The column of PSUs; or one per stage.")
    ] = None
    fpc: Annotated[
        list[str] | None,
        Survey(metavar="COLUMN", help="Population sizes or sampling fractions, per stage."),
    ] = None
    lonely_psu: Annotated[
        str,
        Survey(
            metavar="RULE",
            help="For a stratum with one PSU: fail, adjust, average, remove or certainty.",
        ),
    ] = "fail"
    replicates: Annotated[
        str | None, Survey(metavar="REGEX", help="The columns of replicate weights.")
    ] = None
    replicate_type: Annotated[
        str | None, Survey(metavar="TYPE", help="brr, fay, jk1, jk2, jkn, sdr, bootstrap or other.")
    ] = None
    fay_rho: Annotated[float | None, Survey(metavar="RHO", help="Fay's coefficient.")] = None
    multiplier: Annotated[
        str | None,
        Survey(
            metavar="NUMBERS", help="The replicates' variance multiplier; or one each, with commas."
        ),
    ] = None
    domain: Annotated[
        list[str] | None,
        Prepare(metavar="CONDITION", help="The subpopulation, such as 'age >= 20'."),
    ] = None
    assign: Annotated[
        list[str] | None,
        Prepare(metavar="NAME=EXPRESSION", help="A derived column, such as 'obese = bmi >= 30'."),
    ] = None
    eligible: Annotated[
        list[str] | None,
        Prepare(metavar="CONDITION", help="The rows to weight: a domain before the steps below."),
    ] = None
    trim: Annotated[
        str | None, Prepare(metavar="NUMBERS", help="The largest weight allowed; or LEAST,LARGEST.")
    ] = None
    calibrate: Annotated[
        list[str] | None,
        Prepare(
            metavar="MARGIN",
            help="Population totals: 'sex=F:5100,M:4900', 'income=3.2e8', or a FILE of counts.",
        ),
    ] = None
    calibration: Annotated[
        Literal["raking", "linear", "logit"], Prepare(help="The method of --calibrate.")
    ] = "raking"
    bounds: Annotated[
        str | None, Prepare(metavar="NUMBERS", help="Limits on its factors, such as 0.5,2.")
    ] = None
    rescale: Annotated[
        bool | None, Prepare(help="Whether --bounds apply after scaling to the population's size.")
    ] = None
    household: Annotated[
        list[str] | None,
        Prepare(
            metavar="COLUMN", help="In --calibrate, keep one weight for each value of this id."
        ),
    ] = None
    make_replicates: Annotated[
        str | None, Prepare(metavar="TYPE", help="Make jkn, jk1, brr, fay or bootstrap replicates.")
    ] = None
    replicate_count: Annotated[
        int | None, Prepare(metavar="N", help="The bootstrap replicates to make; else 500.")
    ] = None
    second_phase: Annotated[
        str | None, Estimated(metavar="CONDITION", help="The rows of a second-phase sample.")
    ] = None
    phase_strata: Annotated[
        list[str] | None, Estimated(metavar="COLUMN", help="The strata of --second-phase.")
    ] = None
    phase_chance: Annotated[
        str | None, Estimated(metavar="COLUMN", help="Instead, its known probabilities.")
    ] = None
    nonresponse: Annotated[
        str | None,
        Estimated(metavar="MODEL", help="'answered ~ age + sex', or 'answered' with --classes."),
    ] = None
    classes: Annotated[
        list[str] | None, Estimated(metavar="COLUMN", help="The classes of --nonresponse.")
    ] = None
    balance: Annotated[
        str | None, Estimated(metavar="MODEL", help="Propensity weights: 'treated ~ age + sex'.")
    ] = None
    estimand: Annotated[
        Literal["ate", "att", "atc", "ato"] | None,
        Estimated(help="The population that --balance compares in; else ate, everyone."),
    ] = None
    trim_balanced: Annotated[
        str | None, Estimated(metavar="NUMBERS", help="As --trim, for the weights of --balance.")
    ] = None
    least_probability: Annotated[
        float | None, Estimated(metavar="P", help="Refuse a fitted probability below this.")
    ] = None
    table: Annotated[str | None, Files(metavar="NAME", help="The R data frame or Excel sheet.")] = (
        None
    )
    columns: Annotated[
        list[str] | None,
        Files(metavar="NAMES", help="Read only these columns, such as 'CNT,W_*,PV*MATH'."),
    ] = None
    layout: Annotated[
        list[str] | None,
        Files(metavar="PLACES", help="For a fixed-width file, such as 'SEQN=1-6,MORTSTAT=16'."),
    ] = None
    positions: Annotated[
        Literal["bytes", "characters"] | None,
        Files(help="What --layout counts, if a file has accents and it is ambiguous."),
    ] = None
    missing: Annotated[
        list[str] | None,
        Files(metavar="CODE", help="What means missing: 'Refused', 'age=99' or 'DPQ*=7,9'."),
    ] = None
    valid: Annotated[
        list[str] | None,
        Files(metavar="CODE", help="A labelled code that is a true value, such as 'age=90'."),
    ] = None
    labels: Annotated[bool, Files(help="Turn value labels into factor levels.")] = True
    decimal: Annotated[
        str | None, Files(metavar="MARK", help="The decimal mark, if it is ambiguous.")
    ] = None
    encoding: Annotated[
        str | None, Files(metavar="NAME", help="The text encoding, if not the usual one.")
    ] = None
    join: Annotated[
        list[Path] | None,
        Several(
            metavar="FILE",
            help="Add this file's columns. With several FILEs, give one for each, in turn.",
        ),
    ] = None
    on: Annotated[list[str] | None, Several(metavar="COLUMN", help="The key to join on.")] = None
    files_are: Annotated[
        Literal["cycles", "imputations"] | None, Several(help="What several FILEs are.")
    ] = None
    cycle_strata: Annotated[
        Literal["shared", "distinct"] | None,
        Several(help="Whether an id that recurs in two cycles means the same stratum."),
    ] = None
    cycle_shares: Annotated[
        str | None,
        Several(metavar="NUMBERS", help="The years that each cycle covers, such as 4,2."),
    ] = None
    imputation: Annotated[
        str | None,
        Several(metavar="COLUMN", help="The column that numbers the imputations stacked in FILE."),
    ] = None
    plausible_values: Annotated[
        list[str] | None,
        Several(metavar="NAME=REGEX", help="The columns that stand in turn for NAME."),
    ] = None

    def reading(self) -> "Options":
        """Return the options by which every file is read."""
        from svybayes.files.layout import read_layout
        from svybayes.files.options import Options

        return Options(
            table=self.table,
            columns=tuple(
                name.strip() for names in self.columns or () for name in names.split(",")
            ),
            layout=read_layout(",".join(self.layout or ())),
            positions=self.positions,
            decimal=self.decimal,
            encoding=self.encoding,
            missing=tuple(self.missing or ()),
            valid=tuple(self.valid or ()),
            labels=self.labels,
        )

    def designs(self) -> "list[Design]":
        """Read the files, and return the prepared design of each imputation."""
        from svybayes.cli import inputs, preparing
        from svybayes.survey import Design

        if (self.weights is None) != self.no_weights:
            raise InputError(
                "Give either --weights, with the column of sampling weights, or --no-weights if "
                "the sample has none, as in a poll."
            )
        if self.subsample and self.weights is None:
            raise InputError("--subsample marks the rows that have no weight, so needs --weights.")
        preparing.refuse_strays(self)
        frames = inputs.read_joined(self.files, self.join or [], self.on or [], self.reading())
        files_are = self.files_are
        if self.subsample and self.weights is not None:
            frames = [inputs.as_subsample(each, self.weights, self.replicates) for each in frames]
        if self.imputation is not None:
            frames, files_are = inputs.stacked_imputations(frames, self.imputation), "imputations"
        designs = [
            Design(
                frame,
                self.weights,
                self.strata,
                inputs.column_list(self.psu, frame),
                fpc=inputs.column_list(self.fpc, frame),
                lonely_psu=self.lonely_psu,
                replicates=self.replicates,
                replicate_type=self.replicate_type,
                fay_rho=self.fay_rho,
                multiplier=inputs.parse_multiplier(self.multiplier),
            )
            for frame in frames
        ]
        designs = inputs.combine(designs, files_are, self.cycle_strata, self.cycle_shares)
        return [preparing.prepared(design, self) for design in designs]

    def plausible_columns(self, design: "Design") -> dict[str, list[str]]:
        """Find the columns of plausible values that stand for each name."""
        from svybayes.cli.inputs import match_plausible_values

        return match_plausible_values(self.plausible_values or [], design.frame)


def reads_a_survey(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `SurveyOptions`, and of any other dataclass that it takes."""
    parameters = signature(command).parameters
    groups: dict[str, Any] = {
        name: p.annotation for name, p in parameters.items() if is_dataclass(p.annotation)
    }

    @wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    every = [each for name, each in parameters.items() if name not in groups]
    for group in reversed(groups.values()):
        every += signature(group).parameters.values()
    named = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in every]
    # Typer reads a command's options from these two.
    run.__signature__ = signature(command).replace(parameters=named)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in every}
    return run

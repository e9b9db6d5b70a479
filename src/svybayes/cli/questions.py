"""The options of ``svybayes fit`` that ask for a table."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

Answer = partial(Option, rich_help_panel="Answers (each replaces the summary; choose one)")
Detail = partial(Option, rich_help_panel="Details of an answer")
Paper = partial(Option, rich_help_panel="Tables for a paper (each replaces the summary)")


@dataclass(frozen=True, kw_only=True)
class Questions:
    """What to ask of the fit, or of several."""

    ratios: Annotated[
        bool,
        Answer("--ratios", help="Odds, rate or hazard ratios; or effects as ratios of means."),
    ] = False
    contrast: Annotated[
        list[str] | None,
        Answer(metavar="SUM", help="Such as '10 * age'. With --ratios, its exponential."),
    ] = None
    joint_test: Annotated[
        list[str] | None,
        Answer(metavar="TERM", help="Test that these are zero; or 'trend(x)' or 'nonlinear(x)'."),
    ] = None
    means: Annotated[bool, Answer("--means", help="Prevalences or means.")] = False
    standardised_means: Annotated[
        bool, Answer("--standardised-means", help="Predictive margins for the groups of --by.")
    ] = False
    effects: Annotated[bool, Answer("--effects", help="Average marginal effects.")] = False
    effect: Annotated[
        list[str] | None,
        Answer(metavar="NAME", help="The marginal effect of NAME, or of NAME=FROM,TO."),
    ] = None
    curve: Annotated[
        str | None, Answer(metavar="NAME", help="Fitted values along this predictor.")
    ] = None
    predict: Annotated[
        Path | None, Answer(metavar="FILE", help="Fitted values for this file's rows.")
    ] = None
    survival: Annotated[
        bool, Answer("--survival", help="Adjusted survival curves, for the groups of --by.")
    ] = False
    times: Annotated[
        str | None, Detail(metavar="NUMBERS", help="For --survival or a fraction, such as 12,60.")
    ] = None
    proportional_hazards: Annotated[
        bool, Answer("--proportional-hazards", help="Test that each hazard ratio is constant.")
    ] = False
    attributable_fraction: Annotated[
        list[str] | None,
        Answer(metavar="NAME=VALUE", help="The share of the outcome that this value would remove."),
    ] = None
    mediation: Annotated[
        str | None,
        Answer(metavar="NAME", help="The direct and indirect effects of NAME, or NAME=FROM,TO."),
    ] = None
    mediator: Annotated[
        str | None, Detail(metavar="FORMULA", help="For --mediation: the mediator's model.")
    ] = None
    mediator_family: Annotated[
        Literal["gaussian", "bernoulli"], Detail(help="For --mediation: that model's family.")
    ] = "gaussian"
    performance: Annotated[
        bool, Answer("--performance", help="R², the AUC, or the concordance.")
    ] = False
    vif: Annotated[bool, Answer("--vif", help="Variance inflation factors.")] = False
    group_effects: Annotated[
        bool, Answer("--group-effects", help="The effect of each group in (1 | group).")
    ] = False
    group_means: Annotated[
        Path | None,
        Answer(metavar="FILE", help="Small-area estimates, from this file of the population."),
    ] = None
    poststratify: Annotated[
        Path | None,
        Answer(metavar="FILE", help="Mean fitted values over this table of population cells."),
    ] = None
    variance_components: Annotated[
        bool, Answer("--variance-components", help="The variance between each kind of group.")
    ] = False
    icc: Annotated[bool, Answer("--icc", help="Intraclass correlations.")] = False
    counts: Annotated[
        str | None,
        Detail(metavar="COLUMN", help="The units that each row of the population stands for."),
    ] = None
    finite: Annotated[
        bool | None,
        Detail(
            "--finite/--no-finite",
            help="Intervals for the population's actual means; the default for --group-means.",
        ),
    ] = None
    by: Annotated[
        list[str] | None, Detail(metavar="NAME", help="Groups for means, effects or a curve.")
    ] = None
    fitted: Annotated[
        bool,
        Answer("--fitted", help="The fit's own rows' fitted values; with --means, their average."),
    ] = False
    probability: Annotated[
        list[str] | None, Answer(metavar="STATEMENT", help="The probability that, say, 'age > 0'.")
    ] = None
    check: Annotated[
        Literal["posterior", "prior"] | None, Answer(help="A predictive check of the outcome.")
    ] = None
    sensitivity: Annotated[
        bool, Answer("--sensitivity", help="Which conclusions lean on the prior.")
    ] = False
    compare: Annotated[
        bool, Answer("--compare", help="Rank several --formula by their predictive accuracy.")
    ] = False
    against: Annotated[
        float | None, Detail(metavar="VALUE", help="Add probabilities and p-values against this.")
    ] = None
    reference: Annotated[
        str | None, Detail(metavar="VALUE", help="For --curve: ratios against this value.")
    ] = None
    interval: Annotated[
        Literal["mean", "prediction"],
        Detail(help="For --predict and --fitted: of the fitted value, or of a new outcome."),
    ] = "mean"
    model_table: Annotated[
        bool, Paper("--model-table", help="The models side by side; the default for several.")
    ] = False
    subgroups: Annotated[
        list[str] | None, Paper(metavar="COLUMN", help="The effect of --term at each level.")
    ] = None
    term: Annotated[
        list[str] | None, Paper(metavar="NAME", help="The exposure, or the terms to show.")
    ] = None
    trend: Annotated[
        list[str] | None, Paper(metavar="NAME", help="A factor to test for trend in the table.")
    ] = None
    common_rows: Annotated[
        bool, Paper("--common-rows", help="Fit every --formula to the rows that they all use.")
    ] = False
    label: Annotated[
        list[str] | None, Paper(metavar="NAME=TEXT", help="A label, such as 'age=Age, years'.")
    ] = None
    save: Annotated[
        Path | None, Paper(metavar="FILE", help="Write the table as .docx, .tex, .html or .xlsx.")
    ] = None

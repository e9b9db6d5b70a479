"""``svybayes describe``: its options."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from svybayes.cli.survey import SurveyOptions, reads_a_survey
from svybayes.errors import InputError

Ask = partial(Option, rich_help_panel="Tables (ask for as many as you like)", metavar="VARIABLES")
Income = partial(Option, rich_help_panel="Inequality and poverty")
Detail = partial(Option, rich_help_panel="Groups and comparisons")
Hide = partial(Option, rich_help_panel="Suppression (from every table and file)")
Output = partial(Option, rich_help_panel="Output")


@reads_a_survey
def describe(
    survey: SurveyOptions,
    *,
    mean: Annotated[
        list[str] | None, Ask(help="Means of columns or expressions, such as 'age,log(income)'.")
    ] = None,
    proportion: Annotated[
        list[str] | None, Ask(help="Proportions at a factor's levels, or that meet 'bmi >= 30'.")
    ] = None,
    total: Annotated[list[str] | None, Ask(help="Totals; that of 1 is the population.")] = None,
    ratio: Annotated[list[str] | None, Ask(metavar="A,B", help="A's total over B's.")] = None,
    median: Annotated[
        list[str] | None, Ask(help="Medians; in --table-one, for the variables that it lists.")
    ] = None,
    quantile: Annotated[list[str] | None, Ask(help="Quantiles at --probabilities.")] = None,
    probabilities: Annotated[
        str | None,
        Ask(metavar="NUMBERS", help="For --quantile, else 0.25,0.5,0.75; or a Lorenz curve."),
    ] = None,
    crosstab: Annotated[
        list[str] | None,
        Ask(metavar="A,B", help="A's proportions within each level of B, with a Rao-Scott test."),
    ] = None,
    table_one: Annotated[
        list[str] | None, Ask(help="A paper's Table 1, such as 'age,sex,C(race)'.")
    ] = None,
    survival: Annotated[
        str | None, Ask(metavar="OUTCOME", help="Kaplan-Meier curves of 'Surv(time, event)'.")
    ] = None,
    times: Annotated[
        str | None, Ask(metavar="NUMBERS", help="For --survival, as in 12,60.")
    ] = None,
    sd: Annotated[list[str] | None, Ask(help="Standard deviations.")] = None,
    correlation: Annotated[list[str] | None, Ask(help="The correlation of each pair.")] = None,
    inequality: Annotated[list[str] | None, Ask(help="Gini's index, or each --measure.")] = None,
    poverty: Annotated[list[str] | None, Ask(help="The poverty rate, or each --measure.")] = None,
    measure: Annotated[
        list[str] | None,
        Income(
            metavar="NAMES",
            help="Of inequality: gini, quintile_share, palma, 'share(0.9,1)', theil, "
            "mean_log_deviation, 'atkinson(1)', concentration, lorenz. Of poverty: rate, gap, "
            "severity, line.",
        ),
    ] = None,
    rank_by: Annotated[
        str | None, Income(metavar="VARIABLE", help="What the concentration index ranks by.")
    ] = None,
    line: Annotated[
        str | None, Income(metavar="AMOUNT", help="A fixed poverty line, or a column of them.")
    ] = None,
    relative: Annotated[
        float | None, Income(metavar="SHARE", help="The line as a share of the median, as in 0.6.")
    ] = None,
    median_of: Annotated[
        Literal["sample", "domain", "group"] | None,
        Income(help="Whose median that is; needed with --domain."),
    ] = None,
    by: Annotated[
        list[str] | None, Detail(metavar="VARIABLES", help="The groups of every table.")
    ] = None,
    standardise: Annotated[
        list[str] | None,
        Detail(
            metavar="STANDARD",
            help="For means, proportions and ratios: 'age=us2000:20,40,60' or 'sex=F:51,M:49'.",
        ),
    ] = None,
    contrast: Annotated[
        list[str] | None, Detail(metavar="SUM", help="Such as 'sex[M] - sex[F]', in every table.")
    ] = None,
    joint_test: Annotated[
        list[str] | None, Detail(metavar="NAME", help="Test that its groups are alike.")
    ] = None,
    level: Annotated[float, Output(help="The intervals' probability.")] = 0.95,
    interval: Annotated[
        Literal["adjusted", "korn_graubard", "logit", "wald", "replicated"] | None,
        Output(help="For --proportion, else adjusted; 'replicated' is for quantiles."),
    ] = None,
    moe: Annotated[bool, Output("--moe", help="Add margins of error.")] = False,
    cv: Annotated[bool, Output("--cv", help="Add coefficients of variation.")] = False,
    nchs: Annotated[
        bool, Hide("--nchs", help="Suppress the proportions that fail NCHS's standard.")
    ] = False,
    min_n: Annotated[
        int | None, Hide(metavar="N", help="Suppress the groups with fewer sampled rows.")
    ] = None,
    min_count: Annotated[
        int | None, Hide(metavar="N", help="Suppress the estimates that count fewer rows.")
    ] = None,
    max_cv: Annotated[
        float | None, Hide(metavar="CV", help="Suppress those less precise than this, as in 0.3.")
    ] = None,
    across: Annotated[
        str | None, Output(metavar="VARIABLE", help="The --by that heads laid-out tables' columns.")
    ] = None,
    digits: Annotated[int | None, Output(help="The decimals in laid-out tables.")] = None,
    label: Annotated[
        list[str] | None,
        Output(metavar="NAME=TEXT", help="A column's label there, such as 'age=Age, years'."),
    ] = None,
    form: Annotated[
        Literal["table", "csv", "json"], Output("--format", help="How to print the tables.")
    ] = "table",
    save: Annotated[
        Path | None,
        Output(metavar="FILE", help="Also write every table to one .docx, .xlsx, .html or .tex."),
    ] = None,
    out: Annotated[
        Path | None,
        Output(metavar="FOLDER", help="Also write each table here, as CSV and laid out."),
    ] = None,
    document: Annotated[
        Literal["html", "docx", "tex", "xlsx"] | None,
        Output(help="The laid-out tables' format in --out; else html."),
    ] = None,
) -> None:
    """Estimate means, proportions, totals, ratios, quantiles, inequality, poverty and tables."""
    from svybayes.cli import describing
    from svybayes.cli.inputs import parse_labels
    from svybayes.cli.measuring import Measures
    from svybayes.files.atomic import refuse_existing
    from svybayes.tables.rules import Rules
    from svybayes.tables.saving import check_path

    # Whatever can be refused without the data is refused before any time is spent.
    if save is not None:
        refuse_existing(check_path(save))
    if out is not None:
        refuse_existing(out)
    elif document is not None:
        raise InputError("--document goes with --out, the folder to write the tables in.")
    request = describing.Request(
        mean=mean or [],
        proportion=proportion or [],
        total=total or [],
        ratio=ratio or [],
        median=median or [],
        quantile=quantile or [],
        probabilities=probabilities,
        crosstab=crosstab or [],
        table_one=table_one or [],
        survival=survival,
        times=times,
        measures=Measures(
            sd=sd or [],
            correlation=correlation or [],
            inequality=inequality or [],
            poverty=poverty or [],
            measure=measure or [],
            rank_by=rank_by,
            line=line,
            relative=relative,
            median_of=median_of,
        ),
        by=by or [],
        standardise=standardise or [],
        contrast=contrast or [],
        joint_test=joint_test or [],
        level=level,
        interval=interval,
        moe=moe,
        cv=cv,
        across=across,
        digits=digits,
        labels=parse_labels(label),
        rules=Rules(nchs, min_n, min_count, max_cv),
    )
    request.refuse_unused_layout(form, is_written=out is not None or save is not None)
    designs = survey.designs()
    sections = request.answer(designs, survey.plausible_columns(designs[0]))
    describing.show(sections, designs[0], level, form)
    if out is not None:
        describing.write(sections, designs[0], out, document or "html")
    if save is not None:
        describing.save(sections, save)

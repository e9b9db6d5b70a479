"""``svybayes fit``: its options."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from svybayes.cli.questions import Questions
from svybayes.cli.survey import SurveyOptions, reads_a_survey
from svybayes.errors import InputError
from svybayes.errors.messages import printable

Model = partial(Option, rich_help_panel="Model")
Groups = partial(Option, rich_help_panel="With (1 | group) in the formula")
Missing = partial(Option, rich_help_panel="Missing values")
Other = partial(Option, rich_help_panel="The joint model, and Stan programs")
Output = partial(Option, rich_help_panel="Output")
Sampling = partial(Option, rich_help_panel="Sampling")


@reads_a_survey
def fit(
    survey: SurveyOptions,
    asked: Questions,
    *,
    formula: Annotated[
        list[str] | None,
        Model(
            metavar="FORMULA",
            help="Such as 'y ~ C(race) * sex + s(bmi)' or 'y ~ age + (1 | school)'.",
        ),
    ] = None,
    name: Annotated[
        list[str] | None, Model(metavar="TEXT", help="The name of each of several --formula.")
    ] = None,
    family: Annotated[
        str,
        Model(
            metavar="NAME",
            help="gaussian, bernoulli, poisson, negative_binomial, gamma, ordinal, categorical, "
            "quantile, hurdle_poisson, hurdle_negative_binomial or hurdle_gamma; or, for "
            "'Surv(time, event) ~ ...', cox or weibull.",
        ),
    ] = "gaussian",
    link: Annotated[
        str | None,
        Model(metavar="NAME", help="For bernoulli: logit, probit, cloglog, log or identity."),
    ] = None,
    hurdle: Annotated[
        str | None,
        Model(metavar="TERMS", help="The predictors of being above zero; else the formula's."),
    ] = None,
    quantile: Annotated[
        list[float] | None,
        Model(metavar="Q", help="For the quantile family, one or several; else 0.5."),
    ] = None,
    prior: Annotated[
        list[str] | None,
        Model(
            metavar="PRIOR",
            help="'flat'; or for some terms, 'TERM=normal(MEAN, SD)', "
            "'TERM=student_t(DF, LOCATION, SCALE)' or 'slopes=shrinkage()'.",
        ),
    ] = None,
    groups_are: Annotated[
        list[str] | None,
        Groups(metavar="KIND", help="'sampled' or 'domains', or GROUP=KIND for each grouping."),
    ] = None,
    group_weights: Annotated[
        list[str] | None,
        Groups(metavar="COLUMN", help="The groups' own weights, or GROUP=COLUMN for each level."),
    ] = None,
    weighting: Annotated[
        Literal["auto", "double", "pairwise", "unit"],
        Groups(help="Weights at every level, on pairs of rows, or on rows only; auto picks."),
    ] = "auto",
    impute: Annotated[
        list[str] | None,
        Missing(metavar="COLUMNS", help="Impute these to suit the model, as in 'y,age,C(race)'."),
    ] = None,
    asked_if: Annotated[
        list[str] | None,
        Missing(
            "--asked", metavar="COLUMN=CONDITION", help="Who was asked a question with a skip."
        ),
    ] = None,
    imputations: Annotated[
        int | None, Missing(metavar="M", help="How many --impute makes; else 20.")
    ] = None,
    sweeps: Annotated[
        int | None, Missing(metavar="N", help="The most sweeps of its chains; else 40.")
    ] = None,
    joint: Annotated[
        bool, Other("--joint", help="Model the inclusion probabilities in place of weighting.")
    ] = False,
    selection: Annotated[
        str | None, Other(metavar="TERMS", help="For --joint: what else selection depends on.")
    ] = None,
    stan: Annotated[
        Path | None, Other(metavar="FILE", help="A weighted Stan program, in place of --formula.")
    ] = None,
    data: Annotated[
        list[str] | None,
        Other(metavar="NAME=VALUE", help="Its data: 'y=income > 0', 'X=~age + sex', 'K=ncol(X)'."),
    ] = None,
    report: Annotated[
        list[str] | None, Other(metavar="NAME", help="Its variables to summarise.")
    ] = None,
    level: Annotated[float, Output(help="The intervals' probability.")] = 0.95,
    form: Annotated[
        Literal["table", "csv", "json"], Output("--format", help="How to print the table.")
    ] = "table",
    out: Annotated[
        Path | None, Output(metavar="FOLDER", help="Also write tables, draws and a report here.")
    ] = None,
    adjustment: Annotated[
        Literal["sandwich", "half_sample", "none"], Sampling(help="How to adjust for the design.")
    ] = "sandwich",
    algorithm: Annotated[
        Literal["auto", "nuts"],
        Sampling(help="nuts always runs Stan; auto first tries a checked Laplace approximation."),
    ] = "auto",
    seed: Annotated[int, Sampling(help="The same seed gives the same draws.")] = 1,
    chains: Annotated[int, Sampling(help="Markov chains.")] = 4,
    draws: Annotated[int, Sampling(help="Draws from each chain.")] = 1000,
    cores: Annotated[int | None, Sampling(help="The most cores to use.")] = None,
) -> None:
    """Fit a survey-weighted model, with intervals that respect the design."""
    from svybayes import reports
    from svybayes.answers.summaries import check_level
    from svybayes.cli import answers, comparing, imputing, inputs, models
    from svybayes.engine.processes import at_most_cores
    from svybayes.files.atomic import refuse_existing
    from svybayes.fitting.again import on_common_rows
    from svybayes.tables import Table

    # Whatever can be refused without the data is refused before any time is spent.
    check_level(level)
    if out is not None:
        refuse_existing(out)
    formulas = models.by_name(formula or [], name or [], has_program=stan is not None)
    wanted = models.at_quantiles(formulas, quantile or [])
    choose = partial(
        models.choose,
        joint=joint,
        stan=stan,
        family=family,
        link=link,
        hurdle=hurdle,
        prior=inputs.parse_priors(prior or []),
        groups_are=inputs.parse_by_grouping(groups_are or [], "--groups-are", "KIND"),
        group_weights=inputs.parse_by_grouping(group_weights or [], "--group-weights", "COLUMN"),
        weighting=weighting,
        selection=selection,
        data=data,
        report=report,
        adjustment=adjustment,
        algorithm=algorithm,
        seed=seed,
        chains=chains,
        draws=draws,
        cores=cores,
    )
    fitters = {key: choose(quantile=p) for key, (_, p) in wanted.items()}
    texts = [text for text, _ in wanted.values()]
    comparing.check_names(asked, wanted)
    models.check_weighting(weighting, texts)
    question = answers.choose(asked, texts, hurdle, level, survey.reading())
    if level != 0.95 and out is None and question.keys() & answers.WITHOUT_INTERVALS:
        raise InputError("--level sets intervals, and this table has none. Leave it out.")
    plan = imputing.Imputing(impute or [], asked_if or [], imputations, sweeps, seed)

    designs = survey.designs()
    of_population = asked.poststratify or asked.group_means
    groups = [] if of_population else [*(asked.by or []), *(asked.subgroups or [])]
    answers.require_columns(designs[0].frame, groups, "the command")
    plausible = survey.plausible_columns(designs[0])
    if impute and plausible:
        raise InputError("Give either --plausible-values or --impute, not both.")
    further = imputing.subgroup_products(texts, asked.term or [], asked.subgroups or [])
    further += [hurdle] if hurdle else []
    with at_most_cores(cores):  # an answer may fit further models
        completed = plan.designs(designs, texts, family, link, further)
        fits = {
            key: fitters[key](text, completed[text], plausible) for key, (text, _) in wanted.items()
        }
        fits = on_common_rows(fits) if asked.common_rows else fits
        answers.check_labels(asked, fits)
        tables = {key: ask(fits) for key, ask in question.items()}

    *_, result = fits.values()
    shown = next(iter(tables.values())) if tables else result.summary(level, against=asked.against)
    # Only a table for people has room for its heading and notes; CSV and JSON must stay parseable.
    beside = sys.stdout if form == "table" else sys.stderr
    for key, each in fits.items():
        print(f"{printable(key)}\n" * bool(key) + reports.heading(each, level), file=beside)
    write = {"table": reports.as_text, "csv": reports.as_csv, "json": reports.as_json}[form]
    if isinstance(shown, Table):
        print(f"{shown}\n" if form == "table" else write(shown.data), end="", flush=True)
    else:
        print(write(shown), end="", flush=True)
    print("".join(map(reports.footnotes, fits.values())), end="", file=beside)
    if asked.save is not None and isinstance(shown, Table):
        shown.save(asked.save)
        print(f"Wrote {asked.save}.", file=sys.stderr)
    if out is not None:
        reports.write_results(result, out, level, tables)
        print(f"Wrote {out}; open report.html there.", file=sys.stderr)

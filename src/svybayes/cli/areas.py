"""``svybayes areas``: small-area estimates from a file of direct estimates."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

_BOUNDARIES = (".geojson", ".shp", ".gpkg")


def areas(
    file: Annotated[
        Path, Argument(help="A row per area, such as 'svybayes describe --by' writes as CSV.")
    ],
    formula: Annotated[
        str, Option("--formula", metavar="FORMULA", help="Such as 'estimate ~ poverty'.")
    ],
    covariates: Annotated[
        Path | None, Option(metavar="FILE", help="A row for every area, sampled or not.")
    ] = None,
    area: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="The areas' names; else those of --by.")
    ] = None,
    se: Annotated[str, Option(metavar="COLUMN", help="The standard errors.")] = "design_se",
    scale: Annotated[
        Literal["auto", "identity", "logit"], Option(help="logit is for proportions.")
    ] = "auto",
    smooth: Annotated[
        bool | None, Option(help="Smooth the variances; by default, if describe made the file.")
    ] = None,
    census: Annotated[
        str | None, Option(metavar="CONDITION", help="Marks the areas that were counted in full.")
    ] = None,
    no_census: Annotated[
        bool, Option("--no-census", help="Take every standard error of 0 for chance.")
    ] = False,
    neighbours: Annotated[
        Path | None, Option(metavar="FILE", help="Pairs of adjacent areas, or their boundaries.")
    ] = None,
    benchmark: Annotated[
        bool, Option("--benchmark", help="Make the areas average to the direct estimate.")
    ] = False,
    sizes: Annotated[
        str | None, Option(metavar="COLUMN", help="Benchmark by these known sizes of the areas.")
    ] = None,
    parameters: Annotated[
        bool, Option("--parameters", help="Print the model's parameters, not the areas.")
    ] = False,
    level: Annotated[float, Option(help="The intervals' probability.")] = 0.95,
    form: Annotated[
        Literal["table", "csv", "json"], Option("--format", help="How to print the table.")
    ] = "table",
    seed: Annotated[int, Option(help="The same seed gives the same draws.")] = 1,
    draws: Annotated[int, Option(help="Independent draws.")] = 4000,
) -> None:
    """Pool direct estimates with an area-level (Fay-Herriot) model."""
    import svybayes as sb
    from svybayes import reports
    from svybayes.answers.summaries import check_level
    from svybayes.errors.messages import printable

    check_level(level)
    if census and no_census:
        raise sb.InputError("Give --census or --no-census, not both.")
    if parameters and (benchmark or sizes):
        raise sb.InputError("--benchmark and --sizes move the areas, and not the --parameters.")
    has_shapes = neighbours is not None and neighbours.suffix.lower() in _BOUNDARIES
    result = sb.fit_areas(
        formula,
        sb.read_table(file),
        covariates=None if covariates is None else sb.read_table(covariates),
        area=area,
        se=se,
        scale=scale,
        smooth=smooth,
        census=False if no_census else census,
        neighbours=sb.read_table(neighbours) if neighbours and not has_shapes else neighbours,
        benchmark=sizes or benchmark,
        draws=draws,
        seed=seed,
    )
    lines = "".join(
        printable(f"{label}: {text}") + "\n" for label, text in result.describe().items()
    )
    print(lines, file=sys.stdout if form == "table" else sys.stderr)
    write = {"table": reports.as_text, "csv": reports.as_csv, "json": reports.as_json}[form]
    print(write(result.summary(level) if parameters else result.estimates(level)), end="")

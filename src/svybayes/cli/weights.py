"""``svybayes weights``: report on a design's weights, and write them out."""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from svybayes.cli.survey import SurveyOptions, reads_a_survey
from svybayes.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from svybayes.survey import Design

Output = partial(Option, rich_help_panel="Output")


@reads_a_survey
def weights(
    survey: SurveyOptions,
    *,
    ids: Annotated[
        list[str] | None,
        Output("--id", metavar="COLUMN", help="Copy this column beside the weights in --out."),
    ] = None,
    out: Annotated[
        Path | None,
        Output(metavar="FOLDER", help="Write the final and replicate weights here, as CSV."),
    ] = None,
) -> None:
    """Report on the weights and each step that changed them, and write them out."""
    from svybayes.cli.inputs import column_list
    from svybayes.errors.messages import printable
    from svybayes.files.atomic import refuse_existing
    from svybayes.reports.formats import as_text

    if out is not None:
        refuse_existing(out)
    elif ids:
        raise InputError("--id goes with --out, the folder to write the weights in.")
    if survey.plausible_values:
        raise InputError("--plausible-values changes no weight. It goes with fit or describe.")
    design, *others = survey.designs()
    if any((each.weights != design.weights).any() for each in others):
        raise InputError("The imputations have different weights. Give one at a time.")
    tables = {"steps": design.weight_report(), "exclusions": design.exclusions()}
    tables = {name: table.reset_index() for name, table in tables.items()}
    if survey.balance is not None:
        tables["balance"] = design.balance_table()
    if out is not None:
        _write(design, tables, column_list(ids, design.frame), out)
    print(f"Design: {printable(design.describe())}")
    for name, table in tables.items():
        print(f"\n{name.capitalize()}\n{as_text(table)}", end="")
    for note in design.undecided().notes():
        print(f"\nNote: {printable(note)}")


def _write(
    design: "Design", tables: "dict[str, pd.DataFrame]", ids: list[str] | None, folder: Path
) -> None:
    import pandas as pd

    from svybayes.files.atomic import written_whole
    from svybayes.reports.formats import as_csv

    exported = design.export_weights(ids)
    tables = tables | {"weights": exported}
    if (multipliers := design.multipliers) is not None:
        names = exported.columns[-len(multipliers) :]
        tables["multipliers"] = pd.DataFrame({"replicate": names, "multiplier": multipliers})
    texts = {f"{name}.csv": as_csv(table) for name, table in tables.items()}
    texts["design.json"] = json.dumps(design.settings(), indent=2, ensure_ascii=False) + "\n"
    with written_whole(folder) as temporary:
        temporary.mkdir()
        for name, text in texts.items():
            (temporary / name).write_text(text, encoding="utf-8")

"""The folder of results that ``svybayes fit --out`` writes."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from svybayes.answers.storage import NAME_IN_FOLDER
from svybayes.errors import InputError
from svybayes.estimators.mixed.result import MultilevelFit
from svybayes.files.atomic import written_whole
from svybayes.fitting import Fit
from svybayes.reports.formats import as_csv
from svybayes.tables import Table


def write_results(
    fit: Fit,
    folder: str | Path,
    level: float = 0.95,
    answers: Mapping[str, pd.DataFrame | Table] | None = None,
) -> None:
    """Write a fit's table, draws, settings and HTML report into a new folder, all or nothing.

    The folder also holds the fit itself, which `load` reads. It holds no row of the sample. A
    multilevel fit adds its table of group effects, which names the groups.

    Parameters
    ----------
    fit
        The fitted model.
    folder
        It must be new or empty.
    level
        The intervals' probability.
    answers
        Further tables by name, such as ``{"effects": fit.marginal_effects()}``. Each goes in the
        report and in a CSV file of that name.
    """
    from svybayes.reports.page import report  # plotnine is slow to import

    tables = {"summary": fit.summary(level), "draws": fit.draws}
    if not any(each.pseudo.failure for each in fit.components):
        tables["unadjusted_draws"] = fit.unadjusted_draws
    for name, table in (answers or {}).items():
        if not re.fullmatch(r"\w[\w -]*", name) or name.lower() in map(str.lower, tables):
            raise InputError(f"Cannot name a table {name!r}. Choose another plain word.")
        tables[name] = table.data if isinstance(table, Table) else table
    unasked = "group_effects" not in map(str.lower, tables)
    if unasked and isinstance(fit, MultilevelFit) and fit.components[0].attached is not None:
        tables["group_effects"] = fit.group_effects(level)
    record = asdict(fit.settings) | {"level": level, "rows": asdict(fit.rows), "notes": fit.notes}
    texts = {f"{name}.csv": as_csv(table) for name, table in tables.items()}
    texts["settings.json"] = json.dumps(record, indent=2, ensure_ascii=False) + "\n"
    texts["report.html"] = report(fit, level, answers or {})
    with written_whole(Path(folder)) as temporary:
        temporary.mkdir()
        for name, text in texts.items():
            (temporary / name).write_text(text, encoding="utf-8")
        fit.save(temporary / NAME_IN_FOLDER)

"""A notebook's parameters, and the studies' settings that they give.

A parameter that has the name of a setting of one of its chapter's studies supplies that setting,
unless the configuration gives it in the study's own block.
"""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from snakemake.exceptions import WorkflowError

from svybayes.studies.rerun import plain

CELL = re.compile(r"^# %%[^\n]*\"parameters\"[^\n]*\n(.*?)(?=^# %%|\Z)", re.M | re.S)
UNKNOWN = object()  # the value of a parameter that needs the rest of its notebook


@dataclass(frozen=True)
class Parameter:
    """One assignment in a notebook's parameters cell."""

    value: Any
    source: str
    comment: str


def notebook_file(chapter: str) -> Path:
    """Return a chapter's notebook, in book/ or one of its folders."""
    files = [*Path("book").glob(f"{chapter}.py"), *Path("book").glob(f"*/{chapter}.py")]
    found = [file for file in files if file.parent.name.isidentifier()]  # or grimp skips it
    if len(found) != 1:
        raise WorkflowError(
            f"There are {len(found)} notebooks called {chapter}.py. Keep one, in book/ or in a "
            "folder of it whose name has only letters, digits and underscores."
        )
    return found[0]


@cache
def notebook_parameters(chapter: str) -> dict[str, Parameter]:
    """Run a chapter's parameters cell by itself, and return what it assigns."""
    # Snakemake starts twice for each job on a cluster, and jupytext would add a second to each.
    file = notebook_file(chapter)
    source = "".join(CELL.findall(file.read_text("utf-8")))
    statements = ast.parse(source, f"the parameters cell of {file}").body
    names: dict[str, Any] = {}
    parameters = {}
    for statement in statements:
        match statement:
            case ast.Import() | ast.ImportFrom():
                with suppress(ImportError):
                    exec(ast.unparse(statement), names)
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                comment = source.splitlines()[statement.lineno - 1].partition("  # ")[2]
                if value:
                    text = ast.unparse(value)
                    parameters[name] = Parameter(_evaluate(name, text, names), text, comment)
    return parameters


def _evaluate(name: str, expression: str, names: dict[str, Any]) -> Any:
    # A fault here concerns one notebook, which reports it when it runs. Other targets go on.
    try:
        names[name] = eval(expression, names)
        return json.loads(json.dumps(names[name], default=plain))
    except Exception:
        return UNKNOWN


def supply_settings(
    config: dict[str, Any], chapter: str, keys: Mapping[tuple[str, str], list[str]]
) -> dict[tuple[str, str, str], Any]:
    """Return the settings that a chapter's parameters give, by section, study and key.

    `keys` lists the settings of each study that the chapter reads, by section and name.
    """
    parameters, overrides = notebook_parameters(chapter), config["notebooks"].get(chapter, {})
    supplied = {}
    for (section, study), names in keys.items():
        for name in (name for name in names if name in parameters):
            value = parameters[name].value
            if name in overrides:
                value = merged(value, overrides[name])
            if value is UNKNOWN:
                raise WorkflowError(
                    f"{notebook_file(chapter)} sets {name} = {parameters[name].source}, which "
                    f"cannot be worked out from its parameters cell alone. The study {study} needs "
                    "it before the notebook runs."
                )
            supplied[section, study, name] = value
    return supplied


def merged(value: Any, override: Any) -> Any:
    """Override a value, key by key if both are mappings, as Snakemake does its configuration."""
    return value | override if isinstance(value, dict) and isinstance(override, dict) else override

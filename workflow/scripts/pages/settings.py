"""The tables of the configuration's reference page, from the schema that checks it."""

from collections.abc import Callable, Mapping
from typing import Any

from tabulate import tabulate

type Schema = Mapping[str, Any]

KINDS = {"integer": "whole number", "number": "number", "string": "text", "boolean": "truth value"}
LIMITS = {
    "multipleOf": "a multiple of",
    "minimum": "at least",
    "exclusiveMinimum": "above",
    "maximum": "at most",
    "exclusiveMaximum": "below",
}
# The page explains these in prose.
EXPLAINED = {"simulations": {"replications", "batch_size", "with_stan"}, "notebooks": {"results"}}


def describe_settings(schema: Schema) -> dict[str, str]:
    """Return a table in Markdown for each section of the configuration."""
    return {
        "simulations": _table(schema, "simulations", ["Simulation", "Key", "Values"], _values),
        "analyses": _table(schema, "analyses", ["Analysis", "Key", "Values"], _values),
        "notebooks": _table(schema, "notebooks", ["Notebook", "Parameter", "Default"], _default),
    }


def _table(
    schema: Schema, section: str, headings: list[str], describe: Callable[[Schema], str]
) -> str:
    rows = []
    for name, block in schema["properties"][section]["properties"].items():
        keys = [key for key in block["properties"] if key not in EXPLAINED.get(section, ())]
        for key in keys:
            text = describe(block["properties"][key]).replace("|", r"\|")  # as in (1 | psu)
            rows.append([f"`{name}`" if key == keys[0] else "", f"`{key}`", text])
    return tabulate(rows, headings, "pipe")


def _values(schema: Schema) -> str:
    if "description" in schema:
        return schema["description"]
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    if "items" in schema:
        return f"list; each: {_values(schema['items'])}"
    limits = [f"{words} {schema[key]:,}" for key, words in LIMITS.items() if key in schema]
    return ", ".join([KINDS.get(str(schema.get("type")), "see its rule file"), *limits])


def _default(schema: Schema) -> str:
    return f"`{schema['default']}`" + (f": {schema['description']}" * bool(schema["description"]))

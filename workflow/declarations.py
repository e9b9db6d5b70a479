"""What the studies' rule files declare, and the configuration that follows from it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jsonschema
import yaml

from workflow.parameters import merged, notebook_file, notebook_parameters, supply_settings

type Schema = Mapping[str, Any]
type Requirements = Mapping[str, Callable[[Mapping[str, Any]], bool]]
"""What no schema can say of a study's settings: each rule in words, with its test."""

SCHEMA = Path(__file__).with_name("config.schema.yaml")
JSON_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array"}

# Schemas of the usual kinds of setting, for rule files.
COUNT = {"type": "integer", "minimum": 1}
COUNTS = {"type": "array", "items": COUNT, "minItems": 1, "uniqueItems": True}
POSITIVE = {"type": "number", "exclusiveMinimum": 0}
DRAWS = COUNT | {"minimum": 100}  # from each of Stan's two chains
HALF_SAMPLES = COUNT | {"minimum": 10}
QUANTILE = {"type": "number", "minimum": 0.05, "maximum": 0.95}
SLOPE = {"type": "number", "minimum": 0, "maximum": 1}  # of x2, which the plans select on
TALKS_PRIOR = {
    "anyOf": [{"const": "flat"}, POSITIVE],
    "description": "flat, or the standard deviation of a normal prior",
}
PRIOR = {
    "anyOf": [{"enum": ["flat", "default"]}, POSITIVE],
    "description": "flat, default, or the standard deviation of a normal prior",
}
SPLINE = {
    "knots": COUNT | {"maximum": 20},
    "gamma_prior": {
        "type": "array",
        "items": POSITIVE,
        "minItems": 2,
        "maxItems": 2,
        "description": "a list of a shape and a rate, both above 0",
    },
}
_BY_STAN = {
    "anyOf": [{"const": "all"}, {"type": "integer", "minimum": 0}],
    "description": "all, or a number of replications",
}
# How many replications Stan fits, for a study that heeds `case.algorithm`.
WITH_STAN = {
    "if": {"type": "object"},
    "else": _BY_STAN,
    "properties": dict.fromkeys(("tiny", "quick", "full"), _BY_STAN),
    "additionalProperties": False,
}


@dataclass(frozen=True)
class Simulation:
    """A study that is run over scenarios, sizes and replications."""

    scenarios: Sequence[str]
    programs: Sequence[str]  # the Stan programs that it fits
    settings: Mapping[str, Schema] = field(default_factory=dict)  # its own configuration keys
    fitting: Sequence[str] = ()  # those that only `estimators` reads, so the samples are kept
    requires: Requirements = field(default_factory=dict)


@dataclass(frozen=True)
class Analysis:
    """A study whose ``analyse`` runs once, and returns tables."""

    programs: Sequence[str] = ()
    data: Sequence[str] = ()  # names in data/catalogue.toml
    settings: Mapping[str, Schema] = field(default_factory=dict)
    requires: Requirements = field(default_factory=dict)


@dataclass(frozen=True)
class Chapter:
    """A notebook in book/, and the studies whose results it reads."""

    simulations: Sequence[str] = ()
    analyses: Sequence[str] = ()
    programs: Sequence[str] = ()  # for the rare notebook that fits by itself


@dataclass(frozen=True)
class Tutorial(Chapter):
    """A notebook that shows its code, and runs in a folder that holds only its data."""

    data: Sequence[str] = ()  # names in data/catalogue.toml, which the reader must save
    fetched: Sequence[str] = ()  # those that its code downloads by itself


def complete_config(
    config: dict[str, Any],
    simulations: Mapping[str, Simulation],
    analyses: Mapping[str, Analysis],
    chapters: Mapping[str, Chapter],
) -> list[str]:
    """Add the settings that the notebooks give, and return a line for each fault in the whole."""
    schema = config_schema(simulations, analyses, chapters)
    config.update(typed(config, schema))
    origins: dict[tuple[str, ...], Path] = {}
    if _has_blocks(config):
        supplied: dict[tuple[str, str, str], Any] = {}
        for name, chapter in chapters.items():
            for place, value in supply_settings(config, name, _keys(schema, chapter)).items():
                if supplied.setdefault(place, value) != value:
                    files = f"{origins[place]} and {notebook_file(name)}"
                    return [f"{'.'.join(place)}: {files} set it differently. Set it in one."]
                origins[place] = notebook_file(name)
        for (section, study, key), value in supplied.items():
            block = config[section].setdefault(study, {})
            if key in block and not isinstance(block[key], dict):
                del origins[section, study, key]
            block[key] = merged(value, block.get(key, value))

    errors = jsonschema.Draft202012Validator(schema).iter_errors(config)
    return [_describe(error, origins) for error in errors] or [
        f"{section}.{name}: {rule}."
        for section, studies in {"simulations": simulations, "analyses": analyses}.items()
        for name, study in studies.items()
        for rule, holds in study.requires.items()
        if not holds(config[section][name])
    ]


def chapter_settings(config: Mapping[str, Any], name: str, chapter: Chapter) -> dict[str, Any]:
    """Return the value in force of each of a chapter's parameters that is a study's setting."""
    blocks = [config["simulations"][study] for study in chapter.simulations]
    blocks += [config["analyses"].get(study, {}) for study in chapter.analyses]
    found: dict[str, Any] = {}
    for key in notebook_parameters(name):
        if values := [block[key] for block in blocks if key in block]:
            found[key] = values[0]
    return found


def config_schema(
    simulations: Mapping[str, Simulation],
    analyses: Mapping[str, Analysis],
    chapters: Mapping[str, Chapter],
) -> Schema:
    """Return the JSON Schema of the whole configuration."""
    schema = yaml.safe_load(SCHEMA.read_bytes())
    common = schema["$defs"]["simulation"]
    blocks = {
        name: _exactly({"scenarios": _some_of(study.scenarios), **common, **study.settings})
        for name, study in simulations.items()
    }
    schema["properties"] |= {
        "simulations": _exactly(blocks),
        "analyses": _exactly(
            {name: _exactly(study.settings) for name, study in analyses.items() if study.settings}
        ),
    }
    schema["properties"]["notebooks"] = _at_most(
        {name: _parameters(name, _keys(schema, chapter)) for name, chapter in chapters.items()}
    )
    return schema


def typed(value: Any, schema: Schema) -> Any:
    """Give their types back to nested ``--config`` values, which Snakemake leaves as text."""
    match value:
        case dict():
            known = schema.get("properties", {})
            return {key: typed(item, known.get(key, {})) for key, item in value.items()}
        case list():
            return [typed(item, schema.get("items", {})) for item in value]
        case str() if schema.get("type") != "string" and value not in schema.get("enum", []):
            with suppress(yaml.YAMLError):  # the schema will say what is wrong with it
                return yaml.safe_load(value)
    return value


def _has_blocks(config: Mapping[str, Any]) -> bool:
    sections = [config.get(name) for name in ("simulations", "analyses", "notebooks")]
    return all(
        isinstance(section, dict) and all(isinstance(block, dict) for block in section.values())
        for section in sections
    )


def _keys(schema: Schema, chapter: Chapter) -> dict[tuple[str, str], list[str]]:
    """List the settings of each study that a chapter reads, by section and name."""
    studies = {"simulations": chapter.simulations, "analyses": chapter.analyses}
    return {
        (section, name): list(block["properties"])
        for section, names in studies.items()
        for name, block in schema["properties"][section]["properties"].items()
        if name in names
    }


def _parameters(chapter: str, keys: Mapping[tuple[str, str], list[str]]) -> Schema:
    """Return the schema of a notebook's parameters: each has the type of its default.

    One that is a study's setting is left to that study's schema.
    """
    settings = {key for names in keys.values() for key in names}
    properties: dict[str, Schema] = {}
    for name, parameter in notebook_parameters(chapter).items():
        kind = None if name in settings else JSON_TYPES.get(type(parameter.value))
        described = {"default": parameter.source, "description": parameter.comment}
        properties[name] = described | ({"type": kind} if kind else {})
    return _at_most(properties)


def _at_most(properties: Mapping[str, Schema]) -> Schema:
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _exactly(properties: Mapping[str, Schema]) -> Schema:
    return {**_at_most(properties), "required": list(properties)}


def _some_of(names: Sequence[str]) -> Schema:
    return {**COUNTS, "items": {"enum": list(names)}}


def _describe(error: jsonschema.ValidationError, origins: Mapping[tuple[str, ...], Path]) -> str:
    path = tuple(map(str, error.absolute_path))
    place = ".".join(path) or "top level"
    if path[:3] in origins:
        place += f" (a parameter of {origins[path[:3]]})"
    if error.validator == "additionalProperties":
        known = error.schema["properties"]
        unknown = ", ".join(repr(key) for key in error.instance if key not in known)
        return f"{place}: unknown key {unknown}. The keys are {', '.join(known)}."
    if error.validator == "anyOf" and "description" in error.schema:
        return f"{place}: {error.instance!r} is not {error.schema['description']}."
    return f"{place}: {error.message}."

"""A saved fit: a ZIP archive of one JSON document and NumPy arrays, with no pickle.

Every later release must read every format, so each stored name is spelt out here. If a class's
field is renamed, translate it here and leave the file alone. `migrations` reads the older formats.
"""

import zipfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from svybayes.adjust import AdjustedDraws, Sandwich, Unsupported
from svybayes.answers.archive import read_document, read_version, write_document
from svybayes.answers.migrations import migrated
from svybayes.errors import InputError
from svybayes.estimators.joint import JointModel, selection_formula
from svybayes.estimators.mixed import GroupTerm, MultilevelModel, Scheme, by_grouping
from svybayes.estimators.mixed.likelihood.covariance import Covariance
from svybayes.estimators.program.outputs import ProgramModel
from svybayes.estimators.program.posterior import ProgramPosterior
from svybayes.expressions import Expression
from svybayes.files.atomic import written_whole
from svybayes.inference.posterior import Posterior, PseudoDraws
from svybayes.inference.sample import RowCounts, as_designs, select_samples
from svybayes.inference.settings import Settings
from svybayes.models import FAMILIES, Formula, Model, Parameters, parse_formula
from svybayes.models.model import Part
from svybayes.models.predictors import Predictors
from svybayes.models.splines import Spline
from svybayes.models.stated import prior_from_plain
from svybayes.survey import Design

FORMAT_VERSION = 3

NAME_IN_FOLDER = "fit.zip"
"""What a saved fit is called in the folder that the command writes."""

SUBSET = "subset"
"""The kind of file that holds one subset of a division, and so is no whole fit."""

_SETTINGS = (
    *("formula", "family", "quantile", "prior", "plausible_values", "adjustment", "seed"),
    *("chains", "draws", "design", "design_summary", "versions", "options"),
)
_SPLINE = ("knots", "degree", "lower", "upper", "groups")
_ROWS = ("used", "outside_domain", "zero_weight", "incomplete", "missing")
_SANDWICH = (
    *("centre", "mode", "root", "anchor", "gain", "sampling_variance", "other_variance"),
    *("expected", "retained", "unevenness", "skewed", "shapes", "df", "carried"),
)
_UNSUPPORTED = {
    "separation": Unsupported.SEPARATION,
    "single_psu": Unsupported.SINGLE_PSU,
    "no_variation": Unsupported.NO_VARIATION,
}
_ADJUSTED = ("plain", "tailed", "tails")
_POSTERIOR = ("seed", "keeps_shape", "sampled")
_JOINT = ("selection_columns", "selection_splines", "products", "kappa_columns", "comparison")
_GROUPING = ("basis", "count", "crossing", "sampled", "weights")
_MULTILEVEL = ("pairwise", "exactly_repeatable")
_NO_DRAWS = (
    "This fit was saved without its unadjusted draws, which could not be sampled. "
    "Fit it again with adjustment='none' to see why."
)
_PROGRAM = ("left_out", "bounds", "unshared")
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError),
    *(AttributeError, LookupError, TypeError, ValueError),
)


type Stored = dict[str, Any]
"""A posterior, or a piece of one, as it is stored."""


def save(
    path: Path, kind: str, settings: Settings, posteriors: Sequence[Posterior], overwrite: bool
) -> None:
    """Write a fit of any kind."""
    parts = [_KINDS[kind][0](each.model) | _describe_posterior(each) for each in posteriors]
    write(path, kind, settings, parts, overwrite)


def load(path: Path) -> tuple[str, Settings, tuple[Posterior, ...]]:
    """Read a fit of any kind, and name that kind."""

    def rebuild(kind: str, settings: Settings, parts: list[Stored]) -> Any:
        models = (_KINDS[kind][1](settings, part) for part in parts)
        return kind, settings, tuple(map(partial(_rebuild_posterior, settings), parts, models))

    return read(path, {kind: partial(rebuild, kind) for kind in _KINDS})


def write(path: Path, kind: str, settings: Settings, parts: list[Stored], overwrite: bool) -> None:
    """Write a fit, so that the file appears whole or not at all."""
    document = {
        "format_version": FORMAT_VERSION,
        "kind": kind,
        "settings": _values(settings, _SETTINGS),
        "components": parts,
    }
    with (
        written_whole(path, overwrite=overwrite) as temporary,
        zipfile.ZipFile(temporary, "w") as archive,
    ):
        write_document(archive, document)


def read[T](path: Path, kinds: Mapping[str, Callable[[Settings, list[Stored]], T]]) -> T:
    """Read a fit, with the function that rebuilds its kind."""
    try:
        with zipfile.ZipFile(path) as archive:
            if (version := read_version(archive)) <= FORMAT_VERSION:
                document = migrated(read_document(archive))
                settings = Settings(**_entries(document["settings"], _SETTINGS))
                first, *others = document["components"]
                if (kind := document["kind"]) in kinds:
                    return kinds[kind](settings, [first, *others])
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror or error}.") from error
    except _DAMAGE as error:
        raise InputError(f"{path} is not a saved fit, or is damaged ({error}).") from error
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} is in format {version}, and this svybayes reads up to format "
            f"{FORMAT_VERSION}. Upgrade svybayes."
        )
    if kind == SUBSET:
        raise InputError(
            f"{path} holds one subset's draws, which estimate nothing alone. Give every subset's "
            "file to the division's combine."
        )
    if SUBSET in kinds:
        raise InputError(f"{path} holds a whole fit, not one subset's draws. Read it with load.")
    raise InputError(f"{path} holds a fit of the unknown kind {kind!r}. Upgrade svybayes.")


def attach(
    settings: Settings, components: Sequence[Posterior], design: Design | Sequence[Design]
) -> tuple[Posterior, ...]:
    """Give loaded components their rows again, checking that they are the same rows."""
    if not isinstance(model := components[0].model, Model):
        raise InputError("The fit of a Stan program has no use for its design. Load it without.")
    designs = [each.prepared_as(settings.design) for each in as_designs(design)]
    samples = select_samples(model.formulas, designs, settings.plausible_values)
    attached = tuple(replace(c, attached=s) for c, s in zip(components, samples, strict=False))
    if len(samples) != len(components) or not all(c.matches_its_rows() for c in attached):
        raise InputError(
            "This design does not reproduce the saved fit: its rows, weights, domain or values "
            f"differ. The fit had {settings.design_summary}, with {components[0].counts}."
        )
    return attached


def _describe_posterior(posterior: Posterior) -> Stored:
    spans = {name: posterior.sandwich.unsupported[why] for name, why in _UNSUPPORTED.items()}
    # The default answer does not rest on the unadjusted draws, so it is saved even without them.
    theta, method = (None, None) if posterior.pseudo.failure else posterior.pseudo.get()
    return {
        **_values(posterior, _POSTERIOR),
        "theta": theta,
        "method": method,
        "rows": _values(posterior.counts, _ROWS),
        "sandwich": _values(posterior.sandwich, _SANDWICH) | {"unsupported": spans},
        "adjusted": _values(posterior.adjusted, _ADJUSTED),
    }


def _rebuild_posterior(settings: Settings, part: Stored, model: Parameters) -> Posterior:
    spans = {why: part["sandwich"]["unsupported"][name] for name, why in _UNSUPPORTED.items()}
    sandwich = Sandwich(**_entries(part["sandwich"], _SANDWICH), unsupported=spans)
    adjusted = AdjustedDraws(**_entries(part["adjusted"], _ADJUSTED))
    shape = (settings.chains * settings.draws, model.dimension)
    theta = part["theta"]
    draws = {each.shape for each in (theta, adjusted.plain, adjusted.tailed) if each is not None}
    if draws != {shape} or sandwich.root.shape != (shape[1], len(sandwich.expected)):
        raise ValueError("its arrays do not fit its model")
    return (ProgramPosterior if isinstance(model, ProgramModel) else Posterior)(
        model=model,
        counts=RowCounts(**_entries(part["rows"], _ROWS)),
        sandwich=sandwich,
        pseudo=PseudoDraws(InputError(_NO_DRAWS) if theta is None else (theta, part["method"])),
        n_draws=shape[0],
        attached=None,
        adjustment=settings.adjustment,
        stored=adjusted,
        **_entries(part, _POSTERIOR),
    )


def _describe_part(part: Part) -> Stored:
    """Lay out what a formula learnt from its rows."""
    predictors = part.predictors
    return {
        **_values(part, ("columns", "term_columns")),
        "levels": predictors.levels,
        "centre": predictors.centre,
        "splines": {name: _values(each, _SPLINE) for name, each in predictors.splines.items()},
        "transforms": {
            name: list(calls.values()) for name, calls in predictors.transforms.items() if calls
        },
    }


def _rebuild_part(formula: Formula, part: Stored) -> Part:
    levels = {name: _levels(stored) for name, stored in part["levels"].items()}
    splines = {
        name: replace(
            Spline(name, **_entries(s, _SPLINE)), groups=s["groups"] and _levels(s["groups"])
        )
        for name, s in part["splines"].items()
    }
    transforms = {
        expression.text: _by_call(expression, part["transforms"].get(expression.text, []))
        for expression in (*formula.factors, *formula.offsets)
    }
    predictors = Predictors(formula, levels, splines, transforms, part.get("centre"))
    return Part(predictors, part["columns"], part["term_columns"])


def _describe_regression(model: Model) -> Stored:
    own = {
        label: _describe_part(part) | {"formula": part.predictors.formula.text}
        for label, part in model.own_parts.items()
    }
    names = [field.name for field in fields(FAMILIES[model.family.name])]
    return _describe_part(model) | {"family": _values(model.family, names), "own_parts": own}


def _rebuild_regression(settings: Settings, part: Stored) -> Model:
    formula = parse_formula(settings.formula)
    options: Stored = {
        k: tuple(_levels(v)) if isinstance(v, list) else v for k, v in part["family"].items()
    }
    own = {
        label: _rebuild_part(_own_formula(formula, each["formula"]), each)
        for label, each in part["own_parts"].items()
    }
    family = FAMILIES[settings.family](**options)
    return Model(**vars(_rebuild_part(formula, part)), family=family, own_parts=own)


def _own_formula(formula: Formula, text: str) -> Formula:
    return formula if text == formula.text else parse_formula(text, formula.outcome)


def _rebuild_joint(settings: Settings, part: Stored) -> JointModel:
    outcome = _rebuild_regression(settings, part)
    selection = selection_formula(outcome.formula, settings.options["selection"])
    return JointModel.of(outcome, selection=selection, **_entries(part, _JOINT))


def _describe_multilevel(model: MultilevelModel) -> Stored:
    groupings = [
        _values(term, _GROUPING)
        | {"parts": list(map(_describe_part, term.parts)), "sizes": term.covariance.sizes}
        for term in model.groupings
    ]
    return _describe_regression(model) | _values(model, _MULTILEVEL) | {"groupings": groupings}


def _rebuild_multilevel(settings: Settings, part: Stored) -> MultilevelModel:
    flat, options = _rebuild_regression(settings, part), settings.options
    terms = zip(by_grouping(flat.formula).items(), part["groupings"], strict=True)
    groupings = tuple(
        GroupTerm(
            groups,
            tuple(_rebuild_part(f, p) for (f, _), p in zip(effects, each["parts"], strict=True)),
            covariance=Covariance(tuple(each["sizes"])),
            **_entries(each, _GROUPING),
        )
        for (groups, effects), each in terms
    )
    return MultilevelModel.of(
        flat,
        groupings=groupings,
        scheme=Scheme(options["group_weights"], options["weighting"]),
        prior=prior_from_plain(settings.prior),
        **_entries(part, _MULTILEVEL),
    )


_KINDS: dict[str, tuple[Callable[[Any], Stored], Callable[[Settings, Stored], Parameters]]] = {
    "regression": (_describe_regression, _rebuild_regression),
    "survival": (_describe_regression, _rebuild_regression),
    "joint": (lambda model: _describe_regression(model) | _values(model, _JOINT), _rebuild_joint),
    "multilevel": (_describe_multilevel, _rebuild_multilevel),
    "program": (
        lambda model: {"variables": model.term_columns, **_values(model, _PROGRAM)},
        lambda _, part: ProgramModel(part["variables"], *_entries(part, _PROGRAM).values()),
    ),
}
"""For each kind of fit, how its model is laid out and how it is rebuilt."""


def _levels(stored: list[Any]) -> list[Any]:
    """Restore levels that are tuples, such as those of crossed factors, which JSON makes lists."""
    return [tuple(_levels(level)) if isinstance(level, list) else level for level in stored]


def _by_call(expression: Expression, states: list[dict[str, Any]]) -> dict[str, Any]:
    """File the states of an expression's transforms under the keys that this release uses."""
    return dict(zip(expression.calls, map(_Learnt, states), strict=True))


class _Learnt(dict[str, Any]):
    """A transform's saved state, to which nothing can be added.

    If formulaic came to look for a centre or knots under another name, it would otherwise learn
    them again from the rows to be predicted, and the predictions would be silently wrong.
    """

    def __setitem__(self, key: str, value: Any) -> None:
        if key not in self:
            raise InputError(
                f"The saved fit lacks {key!r}, which this version of formulaic needs in order to "
                "predict. Use the versions in the fit's settings, or fit the model again."
            )
        super().__setitem__(key, value)

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Learnt":
        return _Learnt({key: deepcopy(value, memo) for key, value in self.items()})


def _values(instance: object, names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(instance, name) for name in names}


def _entries(stored: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: stored[name] for name in names}

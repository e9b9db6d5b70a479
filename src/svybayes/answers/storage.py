"""A saved fit: a ZIP archive of one JSON document and NumPy arrays, with no pickle.

Every later release must read every format, so each stored name is spelt out: here, and in each
estimator's ``saved.py``. If a class's field is renamed, translate it there and leave the file
alone. `migrations` reads the older formats.
"""

import zipfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf, isfinite
from pathlib import Path
from typing import Any

from svybayes.adjust import AdjustedDraws, Sandwich, Unsupported
from svybayes.adjust.points import Points
from svybayes.answers.archive import read_document, read_version, write_document
from svybayes.answers.migrations import migrated, rows_as_saved
from svybayes.errors import InputError
from svybayes.files.atomic import written_whole
from svybayes.inference.posterior import Posterior, PseudoDraws
from svybayes.inference.sample import RowCounts, as_designs, select_samples
from svybayes.inference.settings import Settings
from svybayes.models import Model, Parameters
from svybayes.survey import Design
from svybayes.survey.undecided import Undecided

FORMAT_VERSION = 4

NAME_IN_FOLDER = "fit.zip"
"""What a saved fit is called in the folder that the command writes."""

SUBSET = "subset"
"""The kind of file that holds one subset of a division, and so is no whole fit."""

_SETTINGS = (
    *("formula", "family", "quantile", "prior", "plausible_values", "adjustment", "seed"),
    *("chains", "draws", "design", "design_summary", "versions", "options"),
)
_ROWS = ("used", "outside_domain", "zero_weight", "incomplete", "missing")
_SANDWICH = (
    *("centre", "peak", "mode", "root", "anchor", "gain", "sampling_variance", "other_variance"),
    *("expected", "retained", "observed_forms", "observed_total", "skew_basis", "skew_forms"),
    *("df", "is_rough"),
)
_POINTS = (
    *("plain", "tailed", "covariance", "method", "departures", "share", "stepped"),
    *("linear", "masses", "linear_masses", "escapes"),
)
_COUNTS = ("df", "size")  # which may be infinite, as JSON has no way to say
_UNSUPPORTED = {
    "separation": Unsupported.SEPARATION,
    "single_psu": Unsupported.SINGLE_PSU,
    "no_variation": Unsupported.NO_VARIATION,
}
_ADJUSTED = ("plain", "tailed", "tails")
_POSTERIOR = ("seed", "sampled")
_NO_DRAWS = (
    "This fit was saved without its unadjusted draws, which could not be sampled. "
    "Fit it again with adjustment='none' to see why."
)
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError),
    *(AttributeError, LookupError, TypeError, ValueError),
)


type Stored = dict[str, Any]
"""A posterior, or a piece of one, as it is stored."""


@dataclass(frozen=True)
class SavedForm[M: Parameters]:
    """How one kind of model is laid out in a file, and how it is rebuilt.

    Attributes
    ----------
    kind
        Its name in the file.
    posterior
        The class of its posteriors.
    """

    kind: str
    describe: Callable[[M], Stored]
    rebuild: Callable[[Settings, Stored], M]
    posterior: type[Posterior] = Posterior


def save(
    path: Path,
    form: SavedForm[Any],
    settings: Settings,
    posteriors: Sequence[Posterior],
    overwrite: bool,
) -> None:
    """Write a fit of any kind."""
    parts = [form.describe(each.model) | _describe_posterior(each) for each in posteriors]
    write(path, form.kind, settings, parts, overwrite)


def posteriors_of(
    form: SavedForm[Any], settings: Settings, parts: list[Stored]
) -> tuple[Posterior, ...]:
    """Undo `save`, given what `read` found."""
    return tuple(_rebuild_posterior(form, settings, part) for part in parts)


def write(path: Path, kind: str, settings: Settings, parts: list[Stored], overwrite: bool) -> None:
    """Write a fit, so that the file appears whole or not at all."""
    document = {
        "format_version": FORMAT_VERSION,
        "kind": kind,
        "settings": attributes(settings, _SETTINGS),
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
                settings = Settings(**entries(document["settings"], _SETTINGS))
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
    attached = tuple(
        replace(each, attached=rows_as_saved(sample, each.counts, model.formulas))
        for each, sample in zip(components, samples, strict=False)
    )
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
    undecided = posterior.counts.undecided
    return {
        **attributes(posterior, _POSTERIOR),
        "theta": theta,
        "method": method,
        "rows": attributes(posterior.counts, _ROWS)
        | {"undecided": undecided.rows, "undecided_columns": list(undecided.columns)},
        "sandwich": attributes(posterior.sandwich, _SANDWICH)
        | {"unsupported": spans, "unevenness": posterior.sandwich.satterthwaite_forms},
        "points": _describe_points(posterior.sandwich.points),
        "adjusted": attributes(posterior.adjusted, _ADJUSTED),
    }


def _rebuild_posterior(form: SavedForm[Any], settings: Settings, part: Stored) -> Posterior:
    model = form.rebuild(settings, part)
    spans = {why: part["sandwich"]["unsupported"][name] for name, why in _UNSUPPORTED.items()}
    sandwich = Sandwich(
        **entries(part["sandwich"], _SANDWICH),
        unsupported=spans,
        points=_rebuild_points(part["points"]),
        satterthwaite_forms=part["sandwich"]["unevenness"],
    )
    adjusted = AdjustedDraws(**entries(part["adjusted"], _ADJUSTED))
    shape = (settings.chains * settings.draws, model.dimension)
    theta = part["theta"]
    draws = {each.shape for each in (theta, adjusted.plain, adjusted.tailed) if each is not None}
    if draws != {shape} or sandwich.root.shape != (shape[1], len(sandwich.expected)):
        raise ValueError("its arrays do not fit its model")
    undecided = Undecided(part["rows"]["undecided"], tuple(part["rows"]["undecided_columns"]))
    return form.posterior(
        model=model,
        counts=RowCounts(**entries(part["rows"], _ROWS), undecided=undecided),
        sandwich=sandwich,
        pseudo=PseudoDraws(InputError(_NO_DRAWS) if theta is None else (theta, part["method"])),
        n_draws=shape[0],
        attached=None,
        adjustment=settings.adjustment,
        stored=adjusted,
        **entries(part, _POSTERIOR),
    )


def _describe_points(points: Points | None) -> Stored | None:
    if points is None:
        return None
    counts = {name: x if isfinite(x) else None for name, x in attributes(points, _COUNTS).items()}
    return attributes(points, _POINTS) | counts


def _rebuild_points(part: Stored | None) -> Points | None:
    if part is None:
        return None
    counts: Stored = {name: inf if part[name] is None else part[name] for name in _COUNTS}
    return Points(**entries(part, _POINTS), **counts)


def attributes(instance: object, names: Sequence[str]) -> dict[str, Any]:
    """Lay out some of an object's attributes under their own names."""
    return {name: getattr(instance, name) for name in names}


def entries(stored: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """Pick some stored values, as keyword arguments."""
    return {name: stored[name] for name in names}

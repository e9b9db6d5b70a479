"""``load``: a saved fit of any kind."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from svybayes.answers import storage
from svybayes.answers.fit import Fit
from svybayes.answers.storage import SavedForm, Stored
from svybayes.errors.arguments import as_path
from svybayes.estimators.areas import saved as saved_areas
from svybayes.estimators.areas.result import AreaFit
from svybayes.estimators.results import SAVED_FORMS, as_fit
from svybayes.inference.settings import Settings
from svybayes.survey import Design


def load(path: str | Path, design: Design | Sequence[Design] | None = None) -> Fit | AreaFit:
    """Read a fit that `Fit.save`, `AreaFit.save` or ``svybayes fit --out`` wrote.

    Parameters
    ----------
    path
        The file, or the folder that the command made.
    design
        The design that was fitted. A saved fit holds no rows, so the answers that use them, such
        as ``curve``, ``means`` and a mixed model's group effects, need it again. An area-level
        fit has no use for it.
    """
    file = as_path(path)
    file = file / storage.NAME_IN_FOLDER if file.is_dir() else file

    def of_rows(form: SavedForm[Any], settings: Settings, parts: list[Stored]) -> Fit:
        return as_fit(settings, storage.posteriors_of(form, settings, parts))

    def of_areas(settings: Settings, parts: list[Stored]) -> AreaFit:
        return AreaFit(settings, **saved_areas.rebuild(parts[0]))

    kinds: dict[str, Callable[[Settings, list[Stored]], Fit | AreaFit]] = {
        form.kind: partial(of_rows, form) for form in SAVED_FORMS
    }
    fit = storage.read(file, kinds | {saved_areas.KIND: of_areas})
    if design is None or isinstance(fit, AreaFit):
        return fit
    return as_fit(fit.settings, storage.attach(fit.settings, fit.components, design))

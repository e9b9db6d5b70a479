"""``load``: a saved fit of any kind."""

from collections.abc import Sequence
from pathlib import Path

from svybayes.answers import storage
from svybayes.answers.fit import Fit
from svybayes.errors.arguments import as_path
from svybayes.estimators.results import SAVED_FORMS, as_fit
from svybayes.survey import Design


def load(path: str | Path, design: Design | Sequence[Design] | None = None) -> Fit:
    """Read a fit that `Fit.save` or ``svybayes fit --out`` wrote.

    Parameters
    ----------
    path
        The file, or the folder that the command made.
    design
        The design that was fitted. A saved fit holds no rows, so the answers that use them, such
        as ``curve``, ``means`` and a mixed model's group effects, need it again.
    """
    file = as_path(path)
    file = file / storage.NAME_IN_FOLDER if file.is_dir() else file
    settings, posteriors = storage.load(file, SAVED_FORMS)
    if design is not None:
        posteriors = storage.attach(settings, posteriors, design)
    return as_fit(settings, posteriors)

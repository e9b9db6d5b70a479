"""The saved form of a program's fit: the numbers that it reports, without its data."""

from svybayes.answers.storage import SavedForm, Stored, attributes, entries
from svybayes.estimators.program.outputs import ProgramModel
from svybayes.estimators.program.posterior import ProgramPosterior
from svybayes.inference.settings import Settings

_PROGRAM = ("left_out", "bounds", "unshared", "at_points")


def _describe(model: ProgramModel) -> Stored:
    return {"variables": model.term_columns, **attributes(model, _PROGRAM)}


def _rebuild(settings: Settings, part: Stored) -> ProgramModel:
    return ProgramModel(part["variables"], *entries(part, _PROGRAM).values())


SAVED_PROGRAM = SavedForm("program", _describe, _rebuild, ProgramPosterior)

"""Predictors that were derived from others, and so cannot stay as they are while those change."""

from collections.abc import Collection

from svybayes.errors import InputError
from svybayes.expressions import columns_of
from svybayes.inference.posterior import Posterior
from svybayes.survey import Design


def refuse_dependents(posterior: Posterior, changed: Collection[str]) -> None:
    """Refuse to change some predictors while one that was assigned from them stays behind.

    The model takes ``age2 = age^2`` for a column like any other. An effect of age would then be
    that of the linear term alone.
    """
    sources = _sources(posterior.sample.design) if changed else {}
    for name in posterior.regression.variables:
        if name not in changed and (stale := sorted(sources.get(name, set()) & set(changed))):
            source = stale[0]
            raise InputError(
                f"{name} was derived from {source}, but would stay as it is while {source} "
                f"changes. Write it out in the formula, as in I({source}^2) or {source}:sex, so "
                f"that it follows. If you do mean to hold it fixed, compute it in the frame "
                "before making the Design."
            )


def _sources(design: Design) -> dict[str, set[str]]:
    """Give every column that each assigned column was made from, however indirectly."""
    sources: dict[str, set[str]] = {}
    frame = design.frame
    for step in design.settings().get("steps", []):
        # An assigned array is recorded by a phrase in angle brackets.
        if step["step"] != "assign" or step["expression"].startswith("<"):
            continue
        name, read = step["name"], columns_of(step["expression"], frame)
        own = set(read).union(*(sources.get(column, ()) for column in read))
        if name not in own:  # it has nothing to do with any earlier column of that name
            sources = {other: columns - {name} for other, columns in sources.items()}
        sources[name] = own
    return sources

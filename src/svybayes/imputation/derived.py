"""Columns that `assign` derived before imputing, from columns that are then imputed.

Such a column has their gaps. Left so, it would drop the imputed rows from whatever reads it.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from svybayes.expressions import Expression, evaluate
from svybayes.expressions.expression import columns_of
from svybayes.models.columns import read_columns
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey import Design
from svybayes.survey.conditions import is_mask

# Quoted text, or else a name that is neither a function's nor a keyword argument's.
_TEXT_OR_NAME = re.compile(r"""'[^']*'|"[^"]*"|`([^`]*)`|([\w.]++)(?!\s*(?:\(|=[^=]))""")


@dataclass(frozen=True, eq=False)
class Derivation:
    """How a column was made.

    Attributes
    ----------
    expression, weights
        As `assign` evaluated it.
    sources
        The columns that it reads, itself or through other derived columns.
    term
        The same for a formula, in terms of columns that were not derived. It is None if a row's
        value depends on other rows, or on what is missing.
    """

    expression: str
    weights: Floats
    sources: frozenset[str]
    term: str | None


def derivations(design: Design, imputed: Collection[str] = ()) -> dict[str, Derivation]:
    """List, in the order of their making, the columns that are still functions of others.

    One that is `imputed` while its sources are not is a function of them no longer.
    """
    made: dict[str, Derivation] = {}
    for step in design._steps:
        if step.name != "assign":
            continue
        name, text = step.arguments["name"], step.arguments["expression"]
        made = {key: x for key, x in made.items() if name not in {key, *x.sources}}
        if is_mask(text):
            continue
        read = columns_of(text, design.frame)
        earlier = {key: made[key] for key in read if key in made}
        sources = frozenset(read).union(*(each.sources for each in earlier.values()))
        if name in sources:  # it was cleaned in place, and what it was made from is gone
            continue
        if name in imputed and sources.isdisjoint(imputed):
            continue
        spelt = f"`{text}`" if text in design.frame else text
        by_row = not (Expression(spelt).calls or "quantile_groups(" in text or "is.na(" in text)
        term = None
        if by_row and all(each.term for each in earlier.values()):
            term = f"I({with_terms(spelt, earlier)})"
        made[name] = Derivation(text, step.result, sources, term)
    return made


def with_terms(text: str, derived: Mapping[str, Derivation]) -> str:
    """Write out some derived columns, in a formula or an expression."""

    def written_out(match: re.Match[str]) -> str:
        found = derived.get(match[1] or match[2])
        return found.term if found and found.term else match[0]

    return _TEXT_OR_NAME.sub(written_out, text)


def with_sources(names: Collection[str], derived: Mapping[str, Derivation]) -> set[str]:
    """Give some columns, and all that they were derived from."""
    return set(names).union(*(derived[name].sources for name in names if name in derived))


def derive_again(
    frame: pd.DataFrame, rows: Ints, imputed: Sequence[str], derived: Mapping[str, Derivation]
) -> None:
    """Fill the gaps that derived columns have in `rows`, from the `imputed` columns of `frame`."""
    for name, each in derived.items():
        if each.sources.isdisjoint(imputed):
            continue
        old = read_columns(frame, [name])[name]
        if old.iloc[rows].hasnans:
            new = evaluate(each.expression, frame, each.weights)
            # Where is.na() gave a missing value a meaning, that stands.
            frame[name] = new.mask(old.notna(), old) if "is.na(" in each.expression else new

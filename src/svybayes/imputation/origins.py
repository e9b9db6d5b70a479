"""What to impute for a formula's assigned columns, when no columns are listed.

A score that lacks one item is missing, but its other items say much of it. So an assigned column
stands for those that it was made from, wherever completing them would complete it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.expressions import Expression, columns_of, rows_where
from svybayes.expressions.gaps import lacking
from svybayes.imputation.derived import Derivation, with_sources
from svybayes.imputation.formulas import modelled_columns
from svybayes.imputation.skips import largest_unanswered
from svybayes.imputation.variables import Variable
from svybayes.models import Formula
from svybayes.models.columns import is_factor, read_columns

_MOST_CODES = 12  # distinct numbers, for those that a recoding reads to be taken as levels
_MOST_LEVELS = 50  # of text, beyond which it is an id or a date, and no factor


@dataclass(frozen=True)
class Origins:
    """The columns that take the place of some assigned ones.

    Attributes
    ----------
    asked
        Who was asked each question, with each assigned column's condition passed to its sources.
    columns
        Those sources, and whether each is a factor that is coded as numbers.
    doubts
        A note for each assigned column that is imputed without regard to its recorded sources.
    """

    asked: dict[str, str]
    columns: dict[str, bool] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)


def origins_of(
    formulas: Sequence[Formula],
    derived: Mapping[str, Derivation],
    recorded: pd.DataFrame,
    asked: Mapping[str, str],
) -> Origins:
    """Trace the formulas' assigned columns that have gaps back to what can be imputed."""
    used = modelled_columns(formulas)
    reached = with_sources(used, derived)
    gappy = [name for name in derived if name in reached and recorded[name].hasnans]
    reads = {name: columns_of(derived[name].expression, recorded) for name in gappy}
    opened = {
        name: own
        for name, own in reads.items()
        if _follows_its_sources(name, derived[name], recorded)
        and all(_can_take_part(recorded[x], fewest=2 * len(reached)) for x in own)
    }

    def paths(name: str) -> Iterator[list[str]]:
        """Give each way down from a column to one that is imputed as it stands."""
        if name not in opened:
            yield [name]
        for source in opened.get(name, ()):
            yield from ([name, *path] for path in paths(source))

    leading_to: dict[str, list[list[str]]] = {}
    for path in (path for name in used for path in paths(name)):
        leading_to.setdefault(path[-1], []).append(path)
    sources = {name: own for name, own in leading_to.items() if max(map(len, own)) > 1}
    passed = {name for own in sources.values() for path in own for name in path[:-1]}

    conditions = {name: text for name, text in asked.items() if name not in passed}
    for name, own in sources.items():
        if name not in asked and recorded[name].hasnans:
            inherited = _inherited(own, asked, derived, recorded)
            parts = [*inherited, *_unneeded(own, list(sources), recorded)]
            if parts:
                conditions[name] = _joined(parts, "and")
    columns = {name: _is_recoded(own, recorded) for name, own in sources.items()}
    doubts = [x for name in leading_to if name in reads for x in _doubt(name, reads, recorded)]
    return Origins(conditions, columns, doubts)


def _follows_its_sources(name: str, made: Derivation, recorded: pd.DataFrame) -> bool:
    """Tell whether a column is made row by row, and is missing only where a source is.

    One that turns a code such as 9 into a missing value is not: its source has no gap to fill.
    """
    if made.term is None:
        return False
    if made.expression in recorded:
        return True
    expression = Expression(made.expression)
    read = read_columns(recorded, expression.columns).reset_index(drop=True)
    columns = {source: read[source] for source in expression.columns}
    gaps = expression.gaps(columns, np.ones(len(recorded), dtype=bool))
    explained = lacking({source: rows for source, rows in gaps.items() if source in columns})
    return bool((explained | recorded[name].notna().to_numpy()).all())


def _can_take_part(values: pd.Series, fewest: int) -> bool:
    """Tell whether a column can be a variable of the chains, as dates and ids cannot."""
    if values.dtype.kind in "Mm" or values.count() < fewest:
        return False
    if is_factor(values) and values.nunique() > _MOST_LEVELS:
        return False
    try:
        Variable.read(values, as_levels=False, fill=True)
    except InputError:
        return False
    return True


def _inherited(
    paths: list[list[str]],
    asked: Mapping[str, str],
    derived: Mapping[str, Derivation],
    recorded: pd.DataFrame,
) -> list[str]:
    """Give the condition under which any column that is made from a source was asked, if any."""

    def is_its_own(text: str) -> bool:
        return paths[0][-1] in with_sources(columns_of(text, recorded), derived)

    each = [[asked[x] for x in path if x in asked and not is_its_own(asked[x])] for path in paths]
    return [_joined([_joined(own, "and") for own in each], "or")] if all(each) else []


def _unneeded(paths: list[list[str]], sources: list[str], recorded: pd.DataFrame) -> list[str]:
    """Give the condition of a skip that the expressions allow for, as never-smokers' "now?" is."""
    name = paths[0][-1]
    others = recorded[[each for each in sources if each != name]]
    if not (found := largest_unanswered({name: recorded[name].isna().to_numpy()}, others)):
        return []
    where = found[name][0]
    made = recorded.loc[rows_where(recorded, where), [path[0] for path in paths]]
    return [f"not ({where})"] if made.notna().all(axis=None) else []


def _joined(conditions: list[str], word: str) -> str:
    first, *others = dict.fromkeys(conditions)
    return f" {word} ".join(f"({each})" for each in (first, *others)) if others else first


def _is_recoded(paths: list[list[str]], recorded: pd.DataFrame) -> bool:
    """Tell a few codes that are only ever turned into levels, and so need have no order."""
    if min(map(len, paths)) < 2 or recorded[paths[0][-1]].nunique() > _MOST_CODES:
        return False
    made = (recorded[path[-2]] for path in paths)
    return all(is_factor(values) or values.dtype.kind == "b" for values in made)


def _doubt(name: str, reads: Mapping[str, list[str]], recorded: pd.DataFrame) -> Iterator[str]:
    """Note a column that is imputed as it stands, though some rows have a part of its sources."""
    sources = [name]
    while any(each in reads for each in sources) and len(sources) == 1:
        sources = reads[sources[0]]
    known = recorded.loc[recorded[name].isna(), sources].notna()
    if count := int((known.any(axis=1) & ~known.all(axis=1)).sum()):
        yield (
            f"{name} could not be derived again from imputed sources, so it was imputed as it "
            f"stands, and ignores what {count:,} rows have of {', '.join(sources)}. To use those, "
            "list them in columns, with their codes for no answer made missing."
        )

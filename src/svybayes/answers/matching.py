"""Recognise a fit's groups and factor levels in another table, which may type them differently."""

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import listed
from svybayes.expressions.values import find_column, is_factor
from svybayes.frames.labelled import as_stored, is_indicator, value_labels
from svybayes.frames.spelling import NUMBER, bare_id
from svybayes.inference.posterior import Posterior
from svybayes.numerics.arrays import Ints
from svybayes.survey.columns import as_text

LABELS_OR_CODES = (
    "Write them the same way in both. If one has value labels and the other their codes, "
    "--no-labels (read_table's labels=False) keeps the codes."
)


def respelled(given: pd.Series, known: pd.Series) -> pd.Series:
    """Write values as they are in `known`, so that 1 finds '001', and 'KENT ' finds 'Kent'.

    Any others stay as they are, and a value that could be matched in two ways is refused.
    """
    known = known.dropna().drop_duplicates()
    rows, distinct = pd.factorize(given)
    values = pd.Series(distinct, name=given.name)
    if value_labels(known):
        values = _by_code_or_label(values, given, known)
    found = _find(values, known)
    _refuse_codes_for_labels(values[found < 0], known[~np.isin(np.arange(len(known)), found)])
    places = np.append(found, -1)[rows]
    if (places >= 0).all():
        return known.iloc[places].set_axis(given.index)
    return given.astype(object).mask(places >= 0, known.to_numpy(object)[places])


def answers_as_fitted(frame: pd.DataFrame, posterior: Posterior) -> pd.DataFrame:
    """Write a frame's answers to the fit's labelled questions as the fit holds them."""
    if posterior.attached is None:  # the labels are in the design
        return frame
    answers, model = {}, posterior.regression
    for name in (*model.variables, *model.formula.strata):
        known = posterior.sample.columns[name]
        if name in frame and value_labels(known):
            given = find_column(frame, name)
            if is_indicator(given) or is_factor(given) != is_factor(known):
                answers[name] = respelled(given, known)
    return frame.assign(**answers)


def _by_code_or_label(values: pd.Series, given: pd.Series, known: pd.Series) -> pd.Series:
    """Write the answers to a labelled question as the fit holds them. Labels prevail over codes."""
    theirs = {label.casefold(): label for label in value_labels(known).values()}
    own = value_labels(given) if is_indicator(given) else {}
    shared = {code: theirs[x.casefold()] for code, x in own.items() if x.casefold() in theirs}
    stored = [as_stored(known, shared.get(value, value)) for value in values.tolist()]
    return values if stored == values.tolist() else pd.Series(stored, name=values.name)


def _find(values: pd.Series, known: pd.Series) -> Ints:
    """Give the place of each distinct value among the known ones, or −1."""
    theirs: dict[str, dict[str, int]] = {}
    for place, text in enumerate(as_text(known)):
        theirs.setdefault(bare_id(text), {}).setdefault(text, place)
    first: dict[str, str] = {}
    places = []
    for text in as_text(values):
        spellings = theirs.get(key := bare_id(text), {})
        # A number has lost the zeros that would tell '01' from '1'.
        if len(spellings) > 1 and (text not in spellings or pd.api.types.is_numeric_dtype(values)):
            raise InputError(
                f"{values.name} {text} could be any of {listed(list(spellings))} in the fit. "
                "Give the column as text, spelt as it is there."
            )
        if len(spellings) < 2 and first.setdefault(key, text) != text:
            raise InputError(
                f"The column {values.name!r} holds {listed([first[key], text])}, which look like "
                "one value. Spell it one way, or if they differ, rename one."
            )
        places.append(spellings.get(text, next(iter(spellings.values()), -1)))
    return np.array(places, dtype=np.intp)


def _refuse_codes_for_labels(new: pd.Series, absent: pd.Series) -> None:
    """Refuse leftovers that are a factor's labels on one side, and numbers on the other."""

    def numeric(values: pd.Series) -> set[bool]:
        return {bool(NUMBER.fullmatch(text)) for text in as_text(values)}

    for labels, codes in ((new, absent), (absent, new)):
        if not isinstance(labels.dtype, pd.CategoricalDtype):
            continue
        # A code with no label is a level of its own, as an unsampled group's may be.
        unlabelled = as_text(codes).isin(labels.cat.categories).all()
        if not unlabelled and False in numeric(labels) and numeric(codes) == {True}:
            raise InputError(
                f"{new.name} is {listed(new.tolist())} here, but {listed(absent.tolist())} in the "
                f"fit. {LABELS_OR_CODES}"
            )

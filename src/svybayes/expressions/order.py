"""Whether anybody gave a column's values an order.

Levels are always listed in some sequence: alphabetical, or that of their first appearance. A method
whose answer depends on the sequence must ask here first.
"""

from collections.abc import Iterable

import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import listed
from svybayes.expressions.values import is_factor, is_text, levels
from svybayes.frames.labelled import has_coded_order, value_labels


def has_order(values: pd.Series) -> bool:
    """Tell whether a column holds numbers or dates, ordered categories, or labelled codes."""
    if not is_factor(values):
        return True
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return False
    categories = values.cat.categories
    if values.cat.ordered:
        return True
    if has_coded_order(values):  # unless they were rearranged since, as for another reference
        return list(categories) == [x for x in value_labels(values).values() if x in categories]
    return not is_text(values) and categories.is_monotonic_increasing


def refuse_no_order(values: pd.Series, name: str, use: str) -> None:
    """Refuse a column that has no order, for a `use` such as "An ordinal model"."""
    if not has_order(values):
        raise no_order(name, levels(values), use)


def no_order(name: str, known: Iterable[object], use: str) -> InputError:
    """Make the refusal for a column or expression whose levels have no order."""
    return InputError(
        f"{use} needs levels that run from low to high, and nothing says that those of {name} do: "
        f"{listed(known)}. List them in order, as in factor({name}, levels=['low', 'mid', 'high'])."
    )

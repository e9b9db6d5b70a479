"""One small language for domains, derived columns, formulas and contrasts.

Text may come from a saved fit that someone else made, so none of it is run as Python: it is
parsed here, and only the listed operators and functions are ever applied.
"""

from svybayes.expressions.expression import Expression, columns_of, evaluate, rows_where
from svybayes.expressions.names import linear_contrast, resolve_name

__all__ = ["Expression", "columns_of", "evaluate", "linear_contrast", "resolve_name", "rows_where"]

"""``QuantileFits``: one model fitted at several quantiles."""

from collections.abc import Callable

import pandas as pd

from svybayes.answers.fit import Fit


class QuantileFits(dict[float, Fit]):
    """The fit at each quantile, such as ``fits[0.5]``. `fit` makes one from a list of quantiles."""

    def summary(
        self, level: float = 0.95, *, against: float | None = None, adjusted: bool = True
    ) -> pd.DataFrame:
        """Tabulate the parameters of every fit, with a first column ``quantile``."""
        return self.stacked(lambda fit: fit.summary(level, against=against, adjusted=adjusted))

    def stacked(self, question: Callable[[Fit], pd.DataFrame]) -> pd.DataFrame:
        """Ask each fit for a table, as with ``lambda fit: fit.curve("age")``, and stack them."""
        tables = {
            p: question(fit).rename(columns={"quantile": "quantile_data"})
            for p, fit in self.items()
        }
        return pd.concat(tables, names=["quantile"]).reset_index(0).reset_index(drop=True)

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, self.values()))

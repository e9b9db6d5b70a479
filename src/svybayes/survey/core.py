"""What estimates and fits ask of a design: its rows, its weights and the variance of a total."""

from copy import copy
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse

from svybayes.errors import InputError
from svybayes.expressions.gaps import Gaps
from svybayes.numerics.arrays import Bools, Floats, Ints
from svybayes.numerics.scaled_rows import ScaledRows
from svybayes.survey.columns import names
from svybayes.survey.grouping import Matrix, Values, dense
from svybayes.survey.known_totals import KnownTotals, certainty_strata, totals_known
from svybayes.survey.linearisation import Linearisation
from svybayes.survey.parts import Parts, Populations
from svybayes.survey.replicates.variance import Replicates
from svybayes.survey.sameness import same_rows, same_units
from svybayes.survey.stages import Stage
from svybayes.survey.steps import Step, derived_columns
from svybayes.survey.weighting.chain import Chain, Variance


class DesignCore:
    """The state of a `Design`, and the questions that leave it as it is."""

    def __init__(
        self, frame: pd.DataFrame, index: pd.Index, settings: dict[str, Any], declared: Variance
    ) -> None:
        self._frame, self._index, self._settings = frame, index, settings
        self._given = frame  # before any column is assigned or imputed
        self._in_domain = np.ones(len(frame), dtype=bool)
        self._undecided: Gaps = {}  # the rows that only a missing value keeps out of the domain
        self._declared, self._chain = declared, Chain.of(declared)
        self._steps: tuple[Step, ...] = ()
        self._parts: tuple[Parts, ...] = ()

    @property
    def frame(self) -> pd.DataFrame:
        """Every row of the sample, in the domain or not, indexed by position."""
        return self._frame.copy(deep=False)

    @property
    def index(self) -> pd.Index:
        """The index that the frame was given with."""
        return self._index

    @property
    def weights(self) -> Floats:
        """Every row's weight, on the scale given."""
        return _read_only(self._variance.weights)

    @property
    def in_domain(self) -> Bools:
        """Whether each row is in the domain, whatever its weight."""
        return _read_only(self._in_domain)

    @property
    def multipliers(self) -> Floats | None:
        """Each replicate's multiplier, whether given or derived; None without replicates."""
        if isinstance(self._variance, Replicates):
            return _read_only(self._variance.multipliers)
        return None

    @property
    def replicate_weights(self) -> Floats | None:
        """The replicate weights as they now stand, a column each; None without replicates."""
        if isinstance(self._variance, Replicates):
            return _read_only(self._variance.replicates)
        return None

    def total_variance(self, values: Values, rows: Ints) -> Floats:
        """Estimate the design variance of the weighted total Σ wᵢ valuesᵢ.

        Parameters
        ----------
        values
            Unweighted values, of shape (m, k): an array, or a SciPy sparse matrix.
        rows
            The m row positions that they belong to. Every other row counts as zero.

        Returns
        -------
        ndarray of shape (k, k)
        """
        if isinstance(values, ScaledRows):  # a fit's own scores, which need no checking
            return self._variance.total_variance(values, rows)
        return self._variance.total_variance(*self._checked(values, rows))

    def variance_root(self, values: Matrix, rows: Ints) -> Floats:
        """Give a matrix D for which D′D is `total_variance`, whose arguments it takes.

        It has a row for each replicate, or for each unit of each stage and then any that
        nonresponse or a second phase adds. For two designs with the `same_sample`, the rows
        correspond, so that the product of their matrices is the covariance of their totals.
        """
        checked, rows = self._checked(values, rows)
        return self._variance.variance_root(dense(checked), rows)

    def same_sample(self, other: "DesignCore", *, exactly: bool = False) -> bool:
        """Tell whether two designs have the same rows, and the same PSUs or the same replicates.

        Their weights, weighting steps and domains may differ. So may a few of the columns that
        they were made with, unless `exactly`.
        """
        return same_rows(self._given, other._given, exactly=exactly) and same_units(
            self._chain.start, other._chain.start
        )

    def sampling_fractions(self, rows: Ints) -> Floats:
        """Give each row's overall sampling fraction, as `fpc` shows it; without one, 0."""
        rows, variance = self._positions(rows), self._variance
        if isinstance(variance, Linearisation) and variance.equations is not None:
            return variance.equations.unseen[rows]  # nonresponse and second phases lower it
        declared = self._declared
        return declared.unseen[rows] if isinstance(declared, Linearisation) else np.zeros(len(rows))

    def replicate_deviations(self, values: Matrix, rows: Ints) -> Floats:
        """Give each replicate's weighted totals less the main weight's, with a row per replicate.

        The arguments are those of `total_variance`.
        """
        if not isinstance(self._variance, Replicates):
            raise InputError(
                "This design has no replicate weights. Make them with with_replicates."
            )
        return self._variance.deviations(*self._checked(values, rows))

    def half_sample_variance(
        self, values: Floats, rows: Ints, rng: np.random.Generator, replicates: int = 100
    ) -> Floats:
        """Estimate `total_variance` from replicates that each hold half of every stratum's PSUs.

        This is the estimator of Williams and Savitsky (2021). Its expectation over the random
        halves is `total_variance`. A design with replicate weights uses those instead.
        """
        if replicates < 1:
            raise InputError(f"The number of half samples must be at least 1, not {replicates}.")
        checked, rows = self._checked(values, rows)
        return self._variance.half_sample_variance(dense(checked), rows, rng, replicates)

    def degrees_of_freedom(self, rows: Ints) -> int:
        """Count PSUs less strata among `rows`, or the rank of their replicate weights less 1."""
        rows = self._positions(rows)
        weighted = self.weights[rows] > 0
        return self._variance.degrees_of_freedom(rows if weighted.all() else rows[weighted])

    def variance_units(self, rows: Ints) -> Ints:
        """Label each of `rows` by the independent unit from which its variance is estimated.

        A coefficient whose rows all share one label has a falsely zero design variance. The
        unit is the PSU; inside a PSU taken with certainty, the next stage's unit; and with
        replicate weights, a group of rows whose weights move together. Rows that add no
        variance of their own have the label −1.
        """
        return self._variance.variance_units(self._positions(rows))

    def only_stage(self) -> Stage | None:
        """Give the stage whose strata and units make all of a variance, if nothing else has a part.

        Its units are then the `variance_units`. Replicates, later stages, weighting steps and rules
        that find a variance for lonely PSUs all have one.
        """
        variance = self._variance
        if not isinstance(variance, Linearisation) or variance.equations is not None:
            return None
        first, *later = variance.stages
        is_imputed = variance.lonely_psu in ("adjust", "average") and first.lonely.any()
        return None if later or is_imputed else first

    def certainty_strata(self) -> Ints | None:
        """Label each row that `fpc` shows was certain at every stage, by its last stage's stratum.

        The other rows have the label −1. If there is no such row, the result is None. A weight that
        is not 1 shows nonresponse or a stage that was not declared, and rules its stratum out.
        """
        if self._settings["fpc"] is None or not isinstance(self._declared, Linearisation):
            return None
        return certainty_strata(self._declared, self._chain)

    def known_totals(self) -> KnownTotals | None:
        """Give the variables whose weighted totals are the same in every sample, if there are any.

        They are the margins of the last calibration; or the strata, if those have no clusters and
        each has one weight. There are none in a domain that other columns define.
        """
        strata = names(self._settings["strata"])
        return totals_known(self._declared, self.weights, self._steps, self._frame, strata)

    def populations(self) -> Populations:
        """Give what turns a group's sum of weights into a total of the population that it names.

        The two differ after `pool_cycles`, whose weights stand for the period's average, and after
        `balance`, whose groups each stand for the whole population.
        """
        return Populations(self._parts, self._frame, derived_columns(self._steps))

    @property
    def _variance(self) -> Variance:
        return self._chain.variance

    def _after(self, step: Step, parts: tuple[Parts, ...] | None = None) -> Self:
        """Copy the design, and record one more step."""
        design = copy(self)
        design._parts = self._parts if parts is None else parts
        scale = float(np.prod([each.scale for each in design._parts]))
        design._steps = (*self._steps, replace(step, scale=scale))
        return design

    def _positions(self, rows: Ints) -> Ints:
        rows, count = np.asarray(rows), len(self._frame)
        whole = rows.ndim == 1 and rows.dtype.kind in "iu"
        if not whole or rows.min(initial=0) < 0 or rows.max(initial=0) >= count:
            raise InputError(
                f"rows must be positions from 0 to {count - 1}; np.flatnonzero gives a mask's."
            )
        return rows.astype(np.intp, copy=False)

    def _checked(self, values: Matrix, rows: Ints) -> tuple[Matrix, Ints]:
        rows, form = self._positions(rows), csr_array if issparse(values) else np.asarray
        values = cast(Any, form)(values, dtype=np.float64)
        if values.ndim != 2 or values.shape[0] != len(rows):
            raise InputError(f"values must have shape ({len(rows)}, k), not {values.shape}.")
        return values, rows


def _read_only[T: np.generic](array: NDArray[T]) -> NDArray[T]:
    view = array.view()
    view.flags.writeable = False
    return view

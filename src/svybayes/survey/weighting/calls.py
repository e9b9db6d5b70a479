"""The calls that change a design's weights, and those that report on them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.arguments import check_flag
from svybayes.errors.messages import argument_and_flag
from svybayes.frames.results import ResultFrame
from svybayes.numerics.arrays import Ints
from svybayes.survey.columns import choice, names
from svybayes.survey.core import DesignCore
from svybayes.survey.linearisation import Linearisation
from svybayes.survey.parts import Parts
from svybayes.survey.replicates.making import UNCORRECTED, make_replicates
from svybayes.survey.steps import Step
from svybayes.survey.weighting import inputs, reports
from svybayes.survey.weighting.calibration import METHODS, Calibration, read_bounds
from svybayes.survey.weighting.chain import Chain
from svybayes.survey.weighting.classes import NONRESPONSE, SECOND_PHASE, Classes, KnownChances
from svybayes.survey.weighting.margins import Totals, read_margins
from svybayes.survey.weighting.propensity import (
    ESTIMANDS,
    Balancing,
    PropensityModel,
    ResponseModel,
)
from svybayes.survey.weighting.step import EqualWeights, Weighting
from svybayes.survey.weighting.trimming import Trimming

# Standard JSON has no infinity.
_LARGEST = float(np.finfo(np.float64).max)


class WeightedDesign(DesignCore):
    """The weighting steps of a `Design`. Each counts in every later variance, in its order."""

    def calibrate(
        self,
        totals: Totals,
        method: str = "raking",
        *,
        bounds: Sequence[float] | None = None,
        rescale: bool | None = None,
        household: str | Sequence[str] | None = None,
    ) -> Self:
        """Adjust the domain's weights so that they reproduce known population totals.

        Every later estimate and fit has the calibrated design's variance. Replicate weights are
        each calibrated too. With one factor, every method is poststratification. Rows outside the
        domain get the weight zero.

        Parameters
        ----------
        totals
            For each factor, the population count or share of every level, in a dict, Series or
            frame; for each numeric column, its population total. A tuple of factors is crossed.
        method : {"raking", "linear", "logit"}
            How the factor that multiplies a weight depends on the columns. ``"linear"`` gives
            the regression (GREG) estimator, and is refused if a weight would be negative.
        bounds
            The least and the most by which a weight may be multiplied. ``"logit"`` needs them.
        rescale
            Whether `bounds` apply after the weights are scaled to the population's size. By
            default they do if the margins are shares, or if that scaling alone would break them.
        household
            The column, or columns, of a household's id. Its members then keep one weight.

        Examples
        --------
        >>> design.calibrate({"stype": {"E": 4421, "H": 755, "M": 1018}, "api99": 3914069})
        """
        method = choice(method, list(METHODS), "method")
        margins, limits, rows = read_margins(totals), read_bounds(bounds, method), self._weighted()
        if rescale is not None:
            check_flag(rescale, "rescale")
        arguments: dict[str, Any] = {
            "margins": [margin.record() for margin in margins],
            "method": method,
            "bounds": None if bounds is None else [limits[0], min(limits[1], _LARGEST)],
        }
        households = None
        if household is not None:
            arguments["household"], outer = names(household), self._outer_ids()
            households = inputs.read_households(
                self._frame, names(household), outer, rows, self.weights
            )
        step = Calibration(
            self.weights, rows, self._frame, margins, method, limits, rescale, households
        )
        if step.rescaled:
            arguments["rescale"] = True
        counted = [each for each in margins if each.levels and not each.whole]
        factors = [self._frame[name] for each in counted for name in each.columns]
        parts = tuple(each.calibrated(factors) for each in self._parts)
        return self._then("calibrate", arguments, step, parts)

    def trim(self, *, upper: float | None = None, lower: float | None = None) -> Self:
        """Limit the domain's weights, scaling the others so that their sum is unchanged.

        Trimming undoes part of an earlier calibration, and later variances allow for that. To
        keep the totals, calibrate last or give it bounds.

        Parameters
        ----------
        upper, lower
            The largest and smallest weights allowed, on the weights' own scale.
        """
        step = Trimming(self.weights, self._weighted(), lower, upper)
        given = {"upper": upper, "lower": lower}
        limits = {k: min(float(v), _LARGEST) for k, v in given.items() if v is not None}
        return self._then("trim", limits, step)

    def adjust_nonresponse(
        self,
        responded: str,
        *,
        classes: str | Sequence[str] | None = None,
        least_probability: float | None = None,
    ) -> Self:
        """Let the domain's respondents stand for its nonrespondents, whose weights become zero.

        Each respondent's weight is divided by the estimated probability of responding. Every
        later variance allows for that estimate.

        Parameters
        ----------
        responded
            A logistic model such as ``"answered ~ age + C(race)"``; or, for weighting classes,
            only its left side: a condition, or a column of 0 and 1.
        classes
            The columns whose combinations make the classes. Each has its weighted response rate.
        least_probability
            A model that gives any row a smaller probability is refused. By default it is a
            hundredth of the overall response rate.

        Examples
        --------
        >>> design.adjust_nonresponse("not is.na(income) ~ age + C(race)")
        >>> design.adjust_nonresponse("answered", classes=["region", "sex"])
        """
        condition, terms = inputs.split_formula(responded, self._frame, "'answered ~ age + sex'")
        if terms is not None and classes is not None:
            raise InputError("Give a response model after ~, or classes, but not both.")
        if terms is None and least_probability is not None:
            option = argument_and_flag("least_probability")
            raise InputError(f"{option} goes with a response model, as in 'answered ~ age'.")
        rows = self._weighted()
        marks = inputs.read_marks(self._frame, condition, rows, "the respondents")
        step: Weighting
        if terms is None:
            step = Classes(self.weights, rows, marks, self._frame, names(classes), NONRESPONSE)
        else:
            model = PropensityModel(terms, marks, self._frame, rows)
            step = ResponseModel(self.weights, rows, model, least_probability)
        arguments = {
            "responded": responded,
            "classes": names(classes) or None,
            "least_probability": least_probability,
        }
        return self._then("adjust_nonresponse", arguments, step)

    def second_phase(
        self, selected: str, *, strata: str | Sequence[str] | None = None, chance: str | None = None
    ) -> Self:
        """Narrow the sample to a subsample of the domain, as in a two-phase or case-cohort study.

        The selected rows' weights are divided by their chance of selection, and the others become
        zero. Every later variance counts both phases.

        Parameters
        ----------
        selected
            A condition, or a column of 0 and 1, that marks the second phase's rows.
        strata
            The columns within whose combinations a simple random sample of rows was drawn.
        chance
            Instead, the column of known probabilities with which rows were drawn independently.

        Examples
        --------
        >>> cohort.second_phase("in_subcohort or relapsed == 1", strata="relapsed")
        """
        if inputs.split_formula(selected, self._frame, "'in_subsample == 1'")[1] is not None:
            raise InputError(
                "second_phase takes a condition, and its strata apart. To estimate the chance of "
                "selection by a model, use adjust_nonresponse."
            )
        if strata is not None and chance is not None:
            raise InputError("Give the second phase's strata or each row's chance, but not both.")
        rows = self._weighted()
        marks = inputs.read_marks(self._frame, selected, rows, "the second phase's rows")
        step: Weighting
        if chance is None:
            step = Classes(self.weights, rows, marks, self._frame, names(strata), SECOND_PHASE)
        else:
            chances = inputs.read_chances(self._frame, chance, rows[marks])
            step = KnownChances(self.weights, rows, marks, chances)
        arguments = {"selected": selected, "strata": names(strata) or None, "chance": chance}
        return self._then("second_phase", arguments, step)

    def balance(
        self, formula: str, estimand: str = "ate", *, least_probability: float | None = None
    ) -> Self:
        """Weight the domain's treated and untreated rows so that each stand for one population.

        The propensity score comes from a logistic model with the survey's weights. Every later
        variance allows for its estimation. `balance_table` shows how alike the groups become.

        Parameters
        ----------
        formula
            The treatment, which is a condition or a column of 0 and 1, and the confounders.
        estimand : {"ate", "att", "atc", "ato"}
            The population: everyone, the treated, the untreated, or the two groups' overlap.
        least_probability
            Where a group must stand for the other, a smaller probability of being in it is
            refused. By default it is a hundredth of that group's share.

        Examples
        --------
        >>> balanced = design.balance("smokes ~ age + sex + C(race)")
        >>> sb.mean("bmi", balanced, by="smokes").contrast("smokes[1] - smokes[0]")
        """
        estimand, example = choice(estimand, list(ESTIMANDS), "estimand"), "'treated ~ age + sex'"
        condition, terms = inputs.split_formula(formula, self._frame, example)
        if terms is None:
            raise InputError(f"balance needs the confounders after a ~, as in {example}.")
        rows = self._weighted()
        marks = inputs.read_marks(self._frame, condition, rows, "the treated")
        model = PropensityModel(terms, marks, self._frame, rows)
        step = Balancing(self.weights, rows, model, estimand, least_probability)
        codes = np.full(len(self.weights), -1, dtype=np.intp)
        codes[rows] = marks
        parts = [each.balanced(marks, rows) for each in self._parts]
        parts.append(Parts("balanced groups", codes, np.ones(2), np.ones(2, dtype=bool)))
        arguments = {
            "formula": formula,
            "estimand": estimand,
            "least_probability": least_probability,
        }
        return self._then("balance", arguments, step, tuple(parts))

    def with_replicates(
        self,
        replicate_type: str = "jkn",
        *,
        count: int | None = None,
        fay_rho: float | None = None,
        seed: int = 0,
    ) -> Self:
        """Make replicate weights from the strata and PSUs, and take variances from them.

        Every weighting step, earlier or later, is repeated in each replicate. After nonresponse
        or a second phase they leave out the last stage's `fpc`, which is conservative.

        Parameters
        ----------
        replicate_type : {"jkn", "jk1", "brr", "fay", "bootstrap"}
            The method. ``"brr"`` and ``"fay"`` need two PSUs in every stratum.
        count, seed
            The bootstrap's number of replicates, by default 500, and its seed.
        fay_rho
            Fay's coefficient, by default 0.5. Given to the bootstrap, it moves each factor that
            share of the way back to 1, so that no weight becomes zero.
        """
        if not isinstance(start := self._chain.start, Linearisation):
            raise InputError("This design has replicate weights already.")
        # Replicates show the variance of nonresponse only as part of the spread between units.
        is_conservative = start.unseen.any() and any(step.kept for step in self._chain.steps)
        units = start.with_replacement() if is_conservative else start
        replicates = make_replicates(units, replicate_type, count, fay_rho, seed)
        if is_conservative:
            replicates = replace(replicates, label=f"{replicates.label} {UNCORRECTED}")
        arguments = {
            "replicate_type": replicate_type.lower(),
            "count": count and int(count),
            "fay_rho": fay_rho and float(fay_rho),
            "seed": int(seed),
        }
        design = self._after(Step("with_replicates", arguments))
        design._chain = Chain.of(replicates, self._chain.steps)
        return design

    def with_equal_weights(self) -> Self:
        """Return the same design and domain with every positive weight set to 1.

        Zero weights stay zero, so that both designs fit the same rows.
        """
        return self._then("with_equal_weights", {}, EqualWeights(self.weights), parts=())

    def balance_table(self) -> pd.DataFrame:
        """Compare the treated with the untreated, before the last `balance` and as they now stand.

        Returns
        -------
        DataFrame
            A row for each confounder, or level of one: each group's mean or proportion, and the
            standardised mean difference (``smd``), before and after.
        """
        steps = [step for step in self._chain.steps if isinstance(step, Balancing)]
        if not steps:
            raise InputError("The design has no propensity weights. Call balance first.")
        table = reports.balance_table(steps[-1], self.weights, self._in_domain, self._frame)
        return ResultFrame(table)

    def weight_report(self) -> pd.DataFrame:
        """Show how the weights are spread, at the start and after each step that changed them.

        Returns
        -------
        DataFrame
            For each step, the `n` rows of its domain with a positive weight; their weights' `sum`,
            `min`, `median`, `max` and `cv`; Kish's design effect and effective sample size; and the
            least and greatest factor by which the step multiplied a weight.
        """
        return ResultFrame(reports.weight_report(self._steps, self._declared.weights))

    def export_weights(self, ids: str | Sequence[str] | None = None) -> pd.DataFrame:
        """Give the final weights, and any replicate weights, under the index that the data had.

        Only replicate weights carry the weighting steps' variance to another program, so call
        `with_replicates` first. Their `multipliers` go with them.

        Parameters
        ----------
        ids
            Columns to copy, by which the weights can be joined to the data.

        Returns
        -------
        DataFrame
            The ids, ``final_weight``, and ``replicate_1`` onwards, for every row of the sample.
        """
        table = reports.exported(self._frame, names(ids), self.weights, self.replicate_weights)
        return table.set_axis(self._index)

    def _then(
        self,
        name: str,
        arguments: dict[str, Any],
        weighting: Weighting,
        parts: tuple[Parts, ...] | None = None,
    ) -> Self:
        if weighting.kept:
            parts = tuple(each.selected(np.flatnonzero(weighting.after)) for each in self._parts)
        design = self._after(Step(name, arguments, weighting), parts)
        design._chain = self._chain.then(weighting)
        return design

    def _weighted(self) -> Ints:
        return np.flatnonzero(self._in_domain & (self.weights > 0))

    def _outer_ids(self) -> list[str]:
        """Name the columns within whose values a household's id is read."""
        pooled = any(step.name == "pool_cycles" for step in self._steps)
        psu = names(self._settings["psu"])[:1]
        return ["cycle"] * pooled + (names(self._settings["strata"]) + psu if psu else [])

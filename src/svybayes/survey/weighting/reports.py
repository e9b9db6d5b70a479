"""Tables about the weights: what each step did, the balance of two groups, and their export."""

from collections.abc import Iterator, Sequence
from copy import deepcopy

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import listed
from svybayes.frames.conversion import column_label
from svybayes.frames.labelled import with_levels
from svybayes.models.columns import level_codes
from svybayes.models.factors import Coded
from svybayes.models.predictors import evaluate
from svybayes.numerics.arrays import Bools, Floats
from svybayes.survey.columns import column
from svybayes.survey.steps import Step
from svybayes.survey.weighting.propensity import Balancing, PropensityModel
from svybayes.survey.weighting.step import Weighting
from svybayes.survey.wording import outline


def weight_report(steps: Sequence[Step], sampling: Floats) -> pd.DataFrame:
    """Summarise the weights that went into the first step, and those that came out of each."""
    changes = [step for step in steps if isinstance(step.result, Weighting)]
    domains = [step.result for step in steps if step.name == "subset"]
    first = changes[0].result.rows if changes else domains[-1] if domains else slice(None)
    labels, lines = ["sampling weights"], [_spread(sampling[first])]
    for step in changes:
        before, after = step.result.before[step.result.rows], step.result.after[step.result.rows]
        factors = after[after > 0] / before[after > 0]
        labels += outline([step.record()]) or ["equal weights"]
        lines.append(_spread(after) | {"min_factor": factors.min(), "max_factor": factors.max()})
    return pd.DataFrame(lines, pd.Index(labels, name="step"))


def _spread(weights: Floats) -> dict[str, float]:
    weights = weights[weights > 0]
    cv = float(weights.std() / weights.mean())
    return {
        "n": len(weights),
        "sum": weights.sum(),
        "min": weights.min(),
        "median": float(np.median(weights)),
        "max": weights.max(),
        "cv": cv,
        "kish_deff": 1 + cv**2,
        "effective_n": len(weights) / (1 + cv**2),
        "min_factor": np.nan,
        "max_factor": np.nan,
    }


def balance_table(
    step: Balancing, weights: Floats, in_domain: Bools, frame: pd.DataFrame
) -> pd.DataFrame:
    """Give each confounder's means in the two groups, before balancing and under `weights`.

    Both differences are divided by the groups' average spread before balancing, so that only a
    change in the means can improve them.
    """
    inside, treated = in_domain[step.rows], step.model.marks
    groups = {"treated": treated & inside, "untreated": ~treated & inside}
    stages = {"before": step.before[step.rows], "after": weights[step.rows]}
    if not all(stages["after"][rows].any() for rows in groups.values()):
        raise InputError("The domain has only one of the two groups. Ask before narrowing it.")
    lines = []
    for name, level, values in _confounders(step.model):
        variances = []
        for rows in groups.values():
            own, held = values[rows], stages["before"][rows]
            variances.append(np.average((own - np.average(own, weights=held)) ** 2, weights=held))
        spread = np.sqrt(np.mean(variances)) or np.nan
        line: dict[str, object] = {"variable": column_label(frame, name), "level": level}
        for when, held in stages.items():
            means = {g: np.average(values[rows], weights=held[rows]) for g, rows in groups.items()}
            line |= {f"{group}_{when}": mean for group, mean in means.items()}
            line[f"smd_{when}"] = (means["treated"] - means["untreated"]) / spread
        lines.append(line)
    if not lines:
        raise InputError("The propensity model has no confounder to compare the groups on.")
    return pd.DataFrame(lines)


def _confounders(model: PropensityModel) -> Iterator[tuple[str, str, Floats]]:
    """Give each number in the formula, and each level of each factor, the reference included."""
    predictors, seen = model.predictors, set()
    transforms = deepcopy(predictors.transforms)
    for factor in predictors.formula.factors:
        value = evaluate(factor, model.columns, transforms[factor.text])
        if factor.text in predictors.levels:
            levels = predictors.levels[factor.text]
            codes = level_codes(value.values if isinstance(value, Coded) else value, levels, "")
            wrapped = factor.function in ("C", "factor") and len(factor.columns) == 1
            name = factor.columns[0] if wrapped else factor.text
            for code, level in enumerate(levels):
                yield name, str(level), (codes == code).astype(np.float64)
            continue
        # A spline or a polynomial is shown by the column that it bends.
        single = isinstance(value, pd.Series)
        shown = {factor.text: value} if single else {x: model.columns[x] for x in factor.columns}
        for name, values in shown.items():
            if name not in seen and pd.api.types.is_numeric_dtype(values):
                seen.add(name)
                labelled = with_levels(values)
                level = "" if labelled is values else str(labelled.cat.categories[1])
                yield name, level, values.to_numpy(dtype=np.float64)


def exported(
    frame: pd.DataFrame, ids: list[str], weights: Floats, replicates: Floats | None
) -> pd.DataFrame:
    """Lay out the ids, the final weights and the replicate weights."""
    matrix = weights[:, None] if replicates is None else np.column_stack([weights, replicates])
    names = ["final_weight", *(f"replicate_{r}" for r in range(1, matrix.shape[1]))]
    if taken := [name for name in ids if name in names]:
        raise InputError(f"The weights are written as {listed(taken)}. Rename that id.")
    copied = pd.DataFrame({name: column(frame, name, "id") for name in ids}, frame.index)
    return pd.concat([copied, pd.DataFrame(matrix, columns=names)], axis=1)

"""Make each total, and each group's size, that of the population which it names."""

from dataclasses import replace

import numpy as np

from svybayes.descriptive.statistics import Statistic
from svybayes.numerics.arrays import Floats
from svybayes.survey.parts import Populations


def scaled_totals(totals: Statistic, scales: Floats) -> Statistic:
    """Multiply each total by its scale, which is a constant of the design."""
    if (scales == 1).all():
        return totals
    return replace(
        totals,
        estimate=totals.estimate * scales,
        jacobian=totals.jacobian * scales[:, None],
        covariance=totals.covariance * np.outer(scales, scales),
        replicates=None if totals.replicates is None else totals.replicates * scales,
        simple_variance=totals.simple_variance * scales**2,
    )


def totals_notes(populations: Populations) -> list[str]:
    """Say what a total is of, where the sample's parts each stand for a population."""
    return [
        f"A total is an average over the {noun}, or over those that its group or domain names. "
        "One that merely has no such rows counts as zero."
        for noun in populations.nouns
    ]

"""Recover the variance units behind replicate weights: rows whose factors move together.

Rows of one PSU have the same factors until calibration and rounding scatter them, so rows are
grouped by the direction of their deviations from 1 rather than by equality.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csc_array

from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey.grouping import blocks

# Single precision is ample for a direction, and halves the memory.
type Singles = NDArray[np.float32]

# Halfway between one unit (cosine 1) and the closest distinct ones: neighbours in
# successive-difference replication (cosine ½).
_SAME_UNIT = 0.75
_LEADERS_PER_ROUND = 256
_BLOCK = 2_048


def moving_together(factors: Singles, multipliers: Floats) -> Ints:
    """Label the rows of `factors`, none of them constant at 1, by their variance unit."""
    directions, roots = np.empty_like(factors), np.sqrt(multipliers, dtype=np.float32)
    for block in blocks(len(factors), _BLOCK):
        directions[block] = _normalised((factors[block] - 1) * roots)
    labels = merged = _alike(factors, directions)
    # The second pass compares group means, and so mends a unit that a noisy leader split.
    for _ in range(2):
        ones = np.ones(len(merged), dtype=np.float32)
        adder = csc_array((ones, merged, np.arange(len(merged) + 1)))
        directions = _normalised(adder @ directions)
        merged = _follow_leaders(directions, np.bincount(labels))
        labels = merged[labels]
        if merged.max() + 1 == len(merged):
            break
    return labels


def _normalised(vectors: Singles) -> Singles:
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return vectors


def _alike(factors: Singles, directions: Singles) -> Ints:
    """Group, in linear time, rows that are deleted together or have the same rounded direction."""
    count = factors.shape[1]
    keys: list[bytes] = []
    for block in blocks(len(factors), _BLOCK):
        codes = np.rint(directions[block] * count**0.5).clip(-100, 100).astype(np.int8)
        # Calibration leaves zeros alone, so many zeros (BRR, the bootstrap) spell out the PSU.
        if (deleted := factors[block] == 0).any():
            spelt = deleted.sum(axis=1) >= max(count / 5, 5)
            codes[spelt] = np.where(deleted[spelt], np.int8(127), np.int8(0))
        keys += codes.view(f"V{count}").ravel().tolist()
    return pd.factorize(np.array(keys, dtype=object), sort=True)[0]


def _follow_leaders(centres: Singles, sizes: Ints) -> Ints:
    """Merge each group into a larger one that points the same way.

    Followers attract nobody, so distinct units cannot be chained into one. The rounds are
    bounded, which keeps the time linear when nearly every row is a unit of its own.
    """
    leader_of = np.arange(len(centres))
    # Groups arrive sorted by direction. A fixed shuffle spreads each round's leaders over them all.
    waiting = np.random.default_rng(0).permutation(len(centres))
    waiting = waiting[np.argsort(-sizes[waiting], kind="stable")]
    for _ in range(8 + 2 * centres.shape[1] // _LEADERS_PER_ROUND):
        candidates = waiting[:_LEADERS_PER_ROUND]
        close = centres[candidates] @ centres[candidates].T > _SAME_UNIT
        leads = np.zeros(len(candidates), dtype=bool)
        for i, neighbours in enumerate(close):
            leads[i] = not (neighbours & leads).any()
        leaders = candidates[leads]
        remaining = []
        for block in blocks(len(waiting)):
            groups = waiting[block]
            cosines = centres[groups] @ centres[leaders].T
            joins = cosines.max(axis=1) > _SAME_UNIT
            leader_of[groups[joins]] = leaders[cosines[joins].argmax(axis=1)]
            remaining.append(groups[~joins])
        before, waiting = len(waiting), np.concatenate(remaining)
        nobody_followed = before - len(waiting) == len(leaders)
        if len(waiting) == 0 or nobody_followed:
            break
    return np.unique(leader_of, return_inverse=True)[1]

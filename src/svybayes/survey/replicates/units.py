"""Recover the variance units behind replicate weights: rows whose factors move together.

Rows of one PSU have the same factors until calibration and rounding scatter them, so rows are
grouped by the direction of their deviations from 1 rather than by equality.
"""

from collections.abc import Iterable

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


def moving_together(blocks_of_factors: Iterable[Singles], multipliers: Floats) -> Ints:
    """Label some rows, none of them with factors that are all 1, by their variance unit.

    The factors come a block of rows at a time, with a line for each replicate. Only the sums of
    rows that are alike are kept, so a file's replicates are never copied whole.
    """
    roots = np.sqrt(multipliers, dtype=np.float32)[:, None]
    in_blocks, keys, sums, count = [], [], [], 0
    for factors in blocks_of_factors:
        directions = _normalised(((factors - 1) * roots).T)
        own, distinct = pd.factorize(_keys(factors, directions.T))
        in_blocks.append(own + count)
        keys.append(distinct)
        sums.append(_summed(directions, own))
        count += len(distinct)
    if not count:
        return np.zeros(0, dtype=np.intp)
    merged = pd.factorize(np.concatenate(keys), sort=True)[0]
    labels, directions = merged[np.concatenate(in_blocks)], np.concatenate(sums)
    sums.clear()
    # The second pass compares group means, and so mends a unit that a noisy leader split.
    for _ in range(2):
        directions = _normalised(_summed(directions, merged))
        merged = _follow_leaders(directions, np.bincount(labels))
        labels = merged[labels]
        if merged.max() + 1 == len(merged):
            break
    return labels


def _summed(vectors: Singles, groups: Ints) -> Singles:
    ones = np.ones(len(groups), dtype=np.float32)
    return csc_array((ones, groups, np.arange(len(groups) + 1))) @ vectors


def _normalised(vectors: Singles) -> Singles:
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return vectors


def _keys(factors: Singles, directions: Singles) -> NDArray[np.object_]:
    """Give one key to rows that are deleted together, or have the same rounded direction."""
    count = len(factors)
    codes = np.rint(directions * count**0.5).clip(-100, 100).astype(np.int8)
    # Calibration leaves zeros alone, so many zeros (BRR, the bootstrap) spell out the PSU.
    if (deleted := factors == 0).any():
        spelt = deleted.sum(axis=0, dtype=np.int16) >= max(count / 5, 5)
        codes = codes * ~spelt + (deleted & spelt) * np.int8(127)
    return np.array(np.ascontiguousarray(codes.T).view(f"V{count}").ravel().tolist(), dtype=object)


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

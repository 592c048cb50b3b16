"""Judging each row by choices that were made without it.

The best of many models flatters itself. So the records are parted into panels, and each panel is
scored with the choice that the errors of the other panels make. That takes no refit.
"""

from dataclasses import replace
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from plskit._engine.splits import Splits
from plskit._folds.folds import Folds
from plskit._linalg.algebra import Array, Index, Mask

_MOST = 10


def panels_of(folds: Folds) -> Index:
    """Return each record's panel. All the turns of one sample are in the same."""
    splits = folds.splits
    by_row = splits.partitions[0] if splits.partitions else folds.units
    return np.asarray(by_row[splits.record_rows] % _MOST)


def weights_without(panels: Index, weights: Array) -> Array:
    """Return the weights (panels, k) of the records, with each panel left out in turn."""
    return np.asarray(weights * (panels != np.arange(panels.max() + 1)[:, None]))


class Nested(NamedTuple):
    """Inner folds, and those of their records (panels, k′) whose models never saw each panel."""

    folds: Folds
    panels: Mask


def nested(folds: Folds, inner: Index | None = None) -> Nested | None:
    """Return folds that leave out each panel with each other one, or with each `inner` label (n,).

    With few rows, other panels' errors still know of a panel, since their models trained on it.
    These do not. There are none if some would have no rows to train on.
    """
    n = folds.splits.n
    by_row = panels_of(folds)[:n]
    panels = np.arange(by_row.max() + 1)
    if inner is None:  # one fit serves both panels of a pair
        pairs = np.array(list(combinations(panels, 2)))
        tests = omitted = (by_row == pairs[:, :1]) | (by_row == pairs[:, 1:])
    else:
        pairs = np.array(list(product(panels, np.unique(inner))))
        omitted = (by_row == pairs[:, :1]) | (inner == pairs[:, 1:])
        tests = omitted & (by_row != pairs[:, :1])
        pairs, omitted, tests = (M[tests.any(axis=1)] for M in (pairs, omitted, tests))
    if not len(pairs) or omitted.all(axis=1).any():
        return None
    trains = 1 - omitted.astype(np.intp)
    splits = Splits.of_folds(n, zip(trains, map(np.flatnonzero, tests), strict=True))
    unseen = pairs[splits.record_folds, 0]
    if inner is None:
        unseen = pairs[splits.record_folds].sum(axis=1) - by_row[splits.record_rows]
    return Nested(replace(folds, splits=splits), unseen == panels[:, None])

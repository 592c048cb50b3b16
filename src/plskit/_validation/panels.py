"""Judging each row by choices that were made without it.

The best of many models flatters itself. So the records are parted into panels, and each panel is
scored with the choice that the errors of the other panels make. That takes no refit.
"""

from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from plskit._engine.splits import Splits
from plskit._folds.assign import Folds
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


def nested(folds: Folds) -> Nested:
    """Return the folds that leave out each pair of panels.

    With few rows, other panels' errors still know of a panel, since their models trained on it.
    These do not.
    """
    splits = folds.splits
    by_row = panels_of(folds)[: splits.n]
    pairs = np.array(list(combinations(range(by_row.max() + 1), 2)))
    held = (by_row == pairs[:, :1]) | (by_row == pairs[:, 1:])
    inner = Splits.of_folds(
        splits.n, ((1 - out, np.flatnonzero(out)) for out in held.astype(np.intp))
    )
    partner = pairs[inner.record_folds].sum(axis=1) - by_row[inner.record_rows]
    return Nested(replace(folds, splits=inner), partner == np.arange(by_row.max() + 1)[:, None])

"""Judging each row by choices that were made without it.

The best of many models flatters itself. So the records are parted into panels, and each panel is
scored with the choice that the errors of the other panels make. That takes no refit.
"""

from dataclasses import replace
from itertools import combinations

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


def nested(folds: Folds) -> tuple[Folds, Mask]:
    """Return the folds that leave out each pair of panels, and each panel's records (panels, k′).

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
    return replace(folds, splits=inner), partner == np.arange(by_row.max() + 1)[:, None]

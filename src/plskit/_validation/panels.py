"""Judging each row by choices that were made without it.

The best of many models flatters itself. So the records are parted into panels, and each panel is
scored with the choice that the errors of the other panels make. That takes no refit.
"""

import numpy as np

from plskit._folds.assign import Folds
from plskit._linalg.algebra import Array, Index

_MOST = 10


def panels_of(folds: Folds) -> Index:
    """Return each record's panel. All the turns of one sample are in the same."""
    splits = folds.splits
    by_row = splits.partitions[0] if splits.partitions else folds.units
    return np.asarray(by_row[splits.record_rows] % _MOST)


def weights_without(panels: Index, weights: Array) -> Array:
    """Return the weights (panels, k) of the records, with each panel left out in turn."""
    return np.asarray(weights * (panels != np.arange(panels.max() + 1)[:, None]))

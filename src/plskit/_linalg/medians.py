"""Medians with gaps and weights, by one sort."""

import numpy as np

from plskit._linalg.algebra import Array


def medians(rows: Array, weights: Array | None = None) -> Array:
    """Return the median (k,) of each row (k, n), NaN aside. Whole weights (n,) count as repeats."""
    if weights is None:
        ordered = np.array(rows, dtype=np.float64, order="C")
        ordered.sort(axis=1)
        counts = np.count_nonzero(~np.isnan(ordered), axis=1)
        lower, upper = (counts - 1) // 2, counts // 2
    else:
        order = np.argsort(rows, axis=1)
        ordered = np.take_along_axis(rows, order, axis=1)
        below = np.cumsum(weights[order] * ~np.isnan(ordered), axis=1)
        half = below[:, -1:] / 2
        lower = np.argmax(below >= half * (1 - 1e-12), axis=1)
        upper = np.argmax(below > half * (1 + 1e-12), axis=1)
        ordered = np.where(half > 0, ordered, np.nan)
    each = np.arange(len(ordered))
    return np.asarray(ordered[each, lower] / 2 + ordered[each, upper] / 2)

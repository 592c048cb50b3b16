"""Rows that are so far out that they are more likely a mistake than a sample."""

import numpy as np

from plskit._data.labels import as_names, listing
from plskit._data.render import row_labels
from plskit._engine.training import TrainingSet
from plskit._linalg.algebra import Array, Index, Mask
from plskit._model.out_of_fold import HeldOutRows

# Times the size that nine rows in ten stay under. Clean real spectra seldom pass half of these.
_ERROR = 6
_DISTANCE = 10
_LEAST_ERROR = 0.1  # in deviations of y: a nearly exact model must not make much of little


def far_in_x(held: HeldOutRows) -> Index:
    """Return the rows whose held-out T² or SPE is gross."""
    return held.rows[_exceed(held.t2, _DISTANCE**2) | _exceed(held.spe, _DISTANCE**2)]


def far_in_y(errors: Array, rows: Index) -> Index:
    """Return the rows with a gross error, given errors (k, m) in deviations of y."""
    sizes = np.abs(errors.T)
    gross = [_exceed(size, _ERROR) & (size > _LEAST_ERROR) for size in sizes]
    return np.asarray(rows[np.any(gross, axis=0)])


def _exceed(sizes: Array, factor: float) -> Mask:
    place = 9 * (np.count_nonzero(~np.isnan(sizes)) - 1) // 10
    usual = np.partition(sizes, place)[place]
    return np.asarray((sizes > factor * usual) & (usual > 0))


def describe_gross(training: TrainingSet, in_x: Index, in_y: Index) -> str:
    """Name the rows, or return nothing if there are none."""
    in_y = np.setdiff1d(in_y, in_x) if len(in_y) else in_y
    parts = []
    for rows, fault in (in_x, "X is far from all others"), (in_y, "y is far from its prediction"):
        if len(rows):
            labels = as_names(row_labels(training.X.rows, len(training.Y))[np.unique(rows)])
            noun = "rows" if len(labels) > 1 else "row"
            parts.append(f"{fault} in {noun} {listing(labels, 10)}")
    remedy = "Check for a mistake. Nothing was dropped; without(rows) refits on the others."
    return f"Gross outliers: {', and '.join(parts)}. {remedy}" if parts else ""

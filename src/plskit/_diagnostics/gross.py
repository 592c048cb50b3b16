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
_APART = 3  # times the range of the other values: blanks among real standards lie nearer
_LEAST_VALUES = 8  # fewer distinct ones are the levels of a design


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


def describe_codes(training: TrainingSet) -> str:
    """Name a value of y that is repeated far from all others, as a code for no value would be."""
    for y in training.Y[training.row_weights > 0].T:
        y = np.sort(y[~np.isnan(y)])
        for code in y[:1].tolist() + y[-1:].tolist():
            rest = y[y != code]
            count = len(y) - len(rest)
            if not 1 < count < len(rest) or len(np.unique(rest)) < _LEAST_VALUES:
                continue
            if min(abs(rest[0] - code), abs(rest[-1] - code)) > _APART * (rest[-1] - rest[0]):
                return (
                    f"Y is {code:g} in {count:,} rows, and from {rest[0]:.4g} to {rest[-1]:.4g} in "
                    "the others. If that is a code for no value, make it NaN and pass "
                    'missing="skip". Nothing was dropped.'
                )
    return ""

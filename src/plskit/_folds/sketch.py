"""A few columns of X that keep the distances between its rows, roughly."""

import numpy as np

from plskit._linalg.algebra import Array, Index, ratio
from plskit._linalg.matrix import Raw, dense, is_sparse
from plskit._linalg.sampling import scattered

_COLUMNS = 64  # a distance on so many is within about 10% of the whole one
_ROWS = 16  # enough to tell the columns that vary much from those that vary little
_LEADERS = 8  # fewer columns than this, such as a time and a row number, cannot drown the others
_KEPT_WHOLE = 4000  # rows


class Sketch:
    """The rows of X, centred, on columns that are drawn in proportion to their variance.

    With `scaled`, all columns count alike. A sparse X has its columns added up in random bins.
    """

    def __init__(self, X: Raw, rows: Index, scaled: bool, has_gaps: bool) -> None:
        self._X = X
        self._has_gaps = has_gaps
        if is_sparse(X):
            self._X = _binned(X)
        sample = dense(self._X[rows[scattered(len(rows), _ROWS)]])
        if has_gaps:
            first_present = np.isnan(sample).argmin(axis=0)
            usual = np.nan_to_num(sample[first_present, np.arange(sample.shape[1])])
            sample = np.where(np.isnan(sample), usual, sample)
        evenly = np.full(len(sample), 1 / len(sample))
        middle = evenly @ sample
        spread = evenly @ np.abs(sample - middle)
        varies = spread > 1e-13 * np.abs(middle)
        self._columns, sizes = _drawn(varies * (1.0 if scaled else spread))
        self._middle = middle[self._columns]
        self._gain = ratio(sizes, spread[self._columns])
        self._whole = self._drawn_from(slice(None)) if X.shape[0] <= _KEPT_WHOLE else None

    def take(self, rows: Index) -> Array:
        """Return some rows, of shape (k, 64) or narrower."""
        return self._drawn_from(rows) if self._whole is None else self._whole.take(rows, axis=0)

    def _drawn_from(self, rows: slice | Index) -> Array:
        X = self._X
        if is_sparse(X):
            values = dense(X[rows])[:, self._columns]
        elif isinstance(rows, slice):
            values = X.take(self._columns, axis=1) if X.flags.c_contiguous else X[:, self._columns]
        else:
            values = X[rows[:, None], self._columns]
        Z: Array = np.subtract(values, self._middle, order="C")
        Z *= self._gain
        return np.nan_to_num(Z, copy=False) if self._has_gaps else Z


def _drawn(spread: Array) -> tuple[Index, Array]:
    """Return the columns to keep, and the spread that each must have to stand for the others."""
    p = len(spread)
    leader = p - min(_LEADERS, (p + 1) // 2)
    cap = np.partition(spread, leader)[leader] or spread.max() or 1.0
    sizes = np.minimum(spread / cap, 1)
    if p <= _COLUMNS:
        return np.arange(p), sizes
    variance = np.cumsum(sizes * sizes)
    marks = (np.arange(_COLUMNS) + 0.5) * (variance[-1] / _COLUMNS)
    return np.searchsorted(variance, marks), np.ones(_COLUMNS)


def _binned(X: Raw) -> Raw:
    p = X.shape[1]
    if p <= _COLUMNS:
        return X
    random = np.random.default_rng(0)
    bins = (random.normal(size=p), random.integers(_COLUMNS, size=p), np.arange(p + 1))
    return X @ type(X)(bins, shape=(p, _COLUMNS))

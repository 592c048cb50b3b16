"""A few columns of X that keep the distances between its rows, as any model might see them."""

from functools import cached_property, lru_cache

import numpy as np

from plskit._engine.training import GLIMPSE, TrainingSet
from plskit._linalg.algebra import Array, Index, dot, length, ratio
from plskit._linalg.matrix import Raw, dense, is_sparse
from plskit._linalg.sampling import evenly_spaced, scattered, upper_median

_ROWS = 16  # enough to tell the columns that vary much from those that vary little
_LEADERS = 8  # fewer columns than this, such as a time and a row number, cannot drown the others
_KEPT_WHOLE = 10_000  # rows, of which each view takes 10 MB
_CONSTANT = 1e-13  # of its size: a column that varies less holds only rounding
_BASELINE = 5  # the degree of a polynomial that takes out what derivatives and baselines do
_SKEWED = 0.4  # a mean deviation over the mean that intensities pass, and spectra do not
_DETECTED = 0.02  # of the usual value: it keeps a zero from an endless logarithm
_LEAST_FOR_A_SHAPE = 24  # columns: with fewer, that polynomial would take too much


class View:
    """Some columns of a table, centred and brought to the given sizes. Gaps become zeros."""

    def __init__(self, X: Raw, columns: Index, sample: Index, sizes: Array | float = 1.0) -> None:
        self._n = X.shape[0]
        self._X = X
        self._columns = columns
        self._sample = sample
        self._sizes = sizes
        if X.shape[0] <= _KEPT_WHOLE:  # a copy, which the caller cannot change
            self._X = np.ascontiguousarray(dense(_gathered(X, columns)))
            self._columns = np.arange(len(columns))

    def take(self, rows: Index) -> Array:
        """Return some rows, on about 64 columns at most."""
        if self._n > _KEPT_WHOLE:
            return self._scaled(self.values(rows), self.values(self._sample))
        return self._whole.take(rows, axis=0)

    def values(self, rows: Index) -> Array:
        """Return a new array of these rows, before centring and scaling."""
        X = self._X
        if is_sparse(X):
            return dense(X[rows])[:, self._columns]
        if len(X) <= _KEPT_WHOLE:
            return np.asarray(X.take(rows, axis=0))
        return dense(X[rows[:, None], self._columns])

    @cached_property
    def _whole(self) -> Array:
        Z = self.values(np.arange(self._n))
        return self._scaled(Z, Z[self._sample])

    def _scaled(self, Z: Array, sample: Array) -> Array:
        middle, spread = _middle_and_spread(sample)
        Z -= middle
        Z *= ratio(np.asarray(self._sizes), spread)
        Z[np.isnan(Z)] = 0
        return Z


class Shapes(View):
    """The same columns, once each row has lost its baseline and its size, as under scatter."""

    def __init__(self, view: View, n: int, sample: Index) -> None:
        self._n = n
        self._view = view
        self._sample = sample
        self._sizes = 1.0

    def values(self, rows: Index) -> Array:
        """Return the corrected rows."""
        Z = self._view.values(rows)
        if np.isnan(Z).any():
            Z = _filled(Z, _middle_and_spread(self._view.values(self._sample))[0])
        Z /= max(Z.max(initial=0), -Z.min(initial=0))  # so that no square leaves the range
        sizes = length(Z)
        basis = _polynomials(Z.shape[1])
        Z -= Z @ basis @ basis.T
        left = length(Z)
        Z *= ratio(1.0 * (left > _CONSTANT * sizes), left)[:, None]
        return Z


class Logs(Shapes):
    """The logarithms of intensities or counts, less each row's mean, which is its dilution."""

    def values(self, rows: Index) -> Array:
        """Return the corrected rows."""
        usual, _ = _middle_and_spread(self._view.values(self._sample))
        Z = self._view.values(rows)
        Z = np.log(np.maximum(ratio(np.where(np.isnan(Z), usual, Z), usual), 0) + _DETECTED)
        return Z - Z.mean(axis=1, keepdims=True)


class Sketch:
    """Views of the rows. A model may learn a sample by heart in any of them.

    `loud` draws the columns of the processed X in proportion to their variance. `even` gives raw
    columns the same say. A sparse X has its columns added up in random bins.
    """

    def __init__(self, training: TrainingSet, rows: Index) -> None:
        X = training.X.values
        X = _binned(X) if is_sparse(X) else X
        raw = X if training.glimpse is None else training.glimpse
        self._sample = rows[scattered(len(rows), _ROWS)]
        self._n = X.shape[0]
        self.is_copy = X.shape[0] <= _KEPT_WHOLE
        _, spread = _middle_and_spread(dense(X[self._sample]))
        columns, sizes = _drawn(spread)
        self.loud = View(X, columns, self._sample, sizes)
        self.even = View(raw, evenly_spaced(raw.shape[1], GLIMPSE), self._sample)
        self._has_shapes = raw.shape[1] >= _LEAST_FOR_A_SHAPE

    @cached_property
    def views(self) -> list[View]:
        """All the views."""
        if not self._has_shapes:
            return [self.loud, self.even]
        sample = self.even.values(self._sample)
        middle, spread = _middle_and_spread(sample)
        is_skewed = not np.any(sample < 0) and upper_median(ratio(spread, middle)) > _SKEWED
        corrections = (Shapes, Logs) if is_skewed else (Shapes,)
        return [
            self.loud,
            self.even,
            *(kind(self.even, self._n, self._sample) for kind in corrections),
        ]


def _filled(Z: Array, usual: Array) -> Array:
    """Fill each row's gaps from its own regression on the usual row, which follows its scatter."""
    present = ~np.isnan(Z)
    counts = 1.0 * present.sum(axis=1, keepdims=True)
    known = np.where(present, Z, 0)
    shape = usual - ratio(present @ usual[:, None], counts)
    slopes = ratio(dot(known, shape), dot(present * shape, shape))[:, None]
    return np.where(present, Z, ratio(known.sum(axis=1, keepdims=True), counts) + slopes * shape)


def _gathered(X: Raw, columns: Index) -> Raw:
    return X.take(columns, axis=1) if not is_sparse(X) and X.flags.c_contiguous else X[:, columns]


def _middle_and_spread(sample: Array) -> tuple[Array, Array]:
    """Return each column's mean and mean deviation, which is 0 for a constant one."""
    if (gaps := np.isnan(sample)).any():
        usual = np.nan_to_num(sample[gaps.argmin(axis=0), np.arange(sample.shape[1])])
        sample = np.where(gaps, usual, sample)
    evenly = np.full(len(sample), 1 / len(sample))
    middle = evenly @ sample
    spread = evenly @ np.abs(sample - middle)
    return middle, spread * (spread > _CONSTANT * np.abs(middle))


def _drawn(spread: Array) -> tuple[Index, Array]:
    """Return the columns to keep, and the spread that each must have to stand for the others."""
    p = len(spread)
    leader = p - min(_LEADERS, (p + 1) // 2)
    cap = np.partition(spread, leader)[leader] or spread.max() or 1.0
    sizes = np.minimum(spread / cap, 1)
    if p <= GLIMPSE:
        return np.arange(p), sizes
    variance = np.cumsum(sizes * sizes)
    marks = (np.arange(GLIMPSE) + 0.5) * (variance[-1] / GLIMPSE)
    return np.searchsorted(variance, marks), np.ones(GLIMPSE)


@lru_cache(maxsize=32)
def _polynomials(p: int) -> Array:
    return np.asarray(np.linalg.qr(np.vander(np.linspace(-1, 1, p), _BASELINE + 1))[0])


def _binned(X: Raw) -> Raw:
    p = X.shape[1]
    if p <= GLIMPSE:
        return X
    random = np.random.default_rng(0)
    bins = (random.normal(size=p), random.integers(GLIMPSE, size=p), np.arange(p + 1))
    return X @ type(X)(bins, shape=(p, GLIMPSE))

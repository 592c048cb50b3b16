"""Finding rows from which their subject's mean has been taken. The others give each one away."""

import numpy as np

from plskit._folds.neighbours import close_sets
from plskit._folds.sketch import View
from plskit._linalg.algebra import TINY, Array, Index, dot, length, safe_length
from plskit._linalg.matrix import Raw, dense, is_sparse
from plskit._linalg.sampling import evenly_spaced

_ZERO = 1e-4  # of a row's size: a sum under this is zero, but for digits that a file has dropped
_LEAST_SUBJECTS = 4  # fewer are batches that were centred, and could not be held out
_MOST_SIZE = 20  # among more rows, each says next to nothing of another
_MOST_ROWS = 10_000  # a model learns next to nothing of one among more
_MOST_SOLVED = 600  # rows, for which the solution below takes some 20 ms
_RIDGE = 1e-9  # of a row's squares: between the weakest real direction and those dropped digits
_PROBES = 8  # random vectors, on all of which two subjects never agree


def look_centred(view: View, rows: Index) -> bool:
    """Tell whether the columns add up to zero, as they do if each subject's rows do."""
    if len(rows) > _MOST_ROWS:
        return False
    if not np.any(view.values(rows[:_MOST_SIZE]) < 0):  # spectra and counts, at little cost
        return False
    Z = view.values(rows)
    return bool(safe_length(Z.sum(axis=0)) < _ZERO * safe_length(Z.ravel()))


def subjects(view: View, rows: Index, X: Raw) -> Index | None:
    """Return for each of the rows the place of the first of its subject, if all have one."""
    Z = view.values(rows)
    Z /= safe_length(Z.ravel()) / np.sqrt(len(Z))
    for find in _adjacent, _mirrored, lambda _: _dependent(X, rows):
        sets = find(Z)
        if sets is not None and _are_subjects(sets, Z):
            return sets
    return None


def _are_subjects(sets: Index, Z: Array) -> bool:
    """Tell whether small sets add up to zero, and not as the rows of a factorial design do."""
    sizes = np.bincount(sets)
    sums = np.zeros((len(sizes), Z.shape[1]))
    np.add.at(sums, sets, Z)
    is_plausible = np.count_nonzero(sizes > 1) >= _LEAST_SUBJECTS and sizes.max() <= _MOST_SIZE
    is_measured = len(np.unique(Z)) > Z.size / 4
    return bool(is_plausible and is_measured and length(sums).max() < _ZERO)


def _adjacent(Z: Array) -> Index:
    """Cut where the running sum is back at zero."""
    starts = np.append(True, length(Z.cumsum(axis=0))[:-1] < _ZERO)
    return np.asarray(np.maximum.accumulate(np.arange(len(Z)) * starts))


def _mirrored(Z: Array) -> Index:
    """Pair the rows that differ by their sign alone."""
    signs = np.sign(Z @ np.sqrt(np.arange(2, Z.shape[1] + 2)))
    return close_sets(Z * signs[:, None], _ZERO)


def _dependent(X: Raw, rows: Index) -> Index | None:
    """Join the rows that count alike in every vanishing combination, which needs many columns."""
    n = len(rows)
    if is_sparse(X) or not n <= min(_MOST_SOLVED, 2 * X.shape[1]):
        return None
    Z = dense(X[rows[:, None], evenly_spaced(X.shape[1], 2 * n)])
    Z /= safe_length(Z.T) + TINY
    kernel = Z @ Z.T / np.mean(dot(Z, Z))
    probes = np.random.default_rng(0).normal(size=(n, _PROBES))
    vanishing = np.linalg.solve(kernel + _RIDGE * np.eye(n), _RIDGE * probes)
    return close_sets(np.asarray(vanishing), np.sqrt(_ZERO))

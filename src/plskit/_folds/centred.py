"""Finding rows from which their subject's mean has been taken. The others give each one away."""

import numpy as np

from plskit._folds.neighbours import close_sets, joined
from plskit._folds.sketch import View
from plskit._linalg.algebra import TINY, Array, Index, dot, length, safe_length
from plskit._linalg.matrix import Raw, dense, is_sparse
from plskit._linalg.sampling import evenly_spaced, scattered, upper_median

_ZERO = 1e-2  # of a row's size: a sum under this is zero, but for digits that a file has dropped
_LEAST_SUBJECTS = 4  # fewer are batches that were centred, and could not be held out
_MOST_SIZE = 20  # among more rows, each says next to nothing of another
_MOST_ROWS = 10_000  # a model learns next to nothing of one among more
_MOST_SOLVED = 600  # rows, for which the solution below takes some 20 ms
_RIDGE = 1e-9  # of a row's squares: between the weakest real direction and those dropped digits
_PROBES = 9  # rows or random vectors, which never all mislead
_MIRRORED = 0.2  # of the distance to the next row; a dropped row moves the mean by less
_LEAST_COLUMNS = 4  # in fewer, some row lies so near by chance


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
    if _are_subjects(adjacent := _adjacent(Z), Z):
        return adjacent
    dependent = _dependent(X, rows)
    return dependent if dependent is not None and _are_subjects(dependent, Z) else None


def pairs(view: View, rows: Index) -> Index | None:
    """Return the same for pairs that mirror each other about the mean, wherever that lies."""
    if not 2 * _LEAST_SUBJECTS <= len(rows) <= _MOST_ROWS:
        return None
    Z = view.take(rows)
    Z -= Z.mean(axis=0)
    probes = Z[scattered(len(Z), _PROBES)]
    to_mirror_images = 2 * probes @ Z.T + dot(Z, Z) + dot(probes, probes)[:, None]
    nearest, second = upper_median(np.top_k(to_mirror_images, 2, mode="smallest")[0].T)
    if not abs(nearest) < _MIRRORED**2 * second or Z.shape[1] < _LEAST_COLUMNS or _is_design(Z):
        return None
    both = close_sets(np.vstack([Z, -Z]), np.sqrt(second) / 2) % len(Z)
    return joined(np.arange(len(Z)), both[: len(Z)], both[len(Z) :])


def _is_design(Z: Array) -> bool:
    """Tell whether the entries are a few levels. The rows of a factorial design mirror too."""
    return len(np.unique(Z)) < Z.size / 4


def _are_subjects(sets: Index, Z: Array) -> bool:
    """Tell whether small sets add up to zero."""
    sizes = np.bincount(sets)
    sums = np.zeros((len(sizes), Z.shape[1]))
    np.add.at(sums, sets, Z)
    is_plausible = np.count_nonzero(sizes > 1) >= _LEAST_SUBJECTS and sizes.max() <= _MOST_SIZE
    return bool(is_plausible and length(sums).max() < _ZERO and not _is_design(Z))


def _adjacent(Z: Array) -> Index:
    """Cut where the running sum is back at zero."""
    starts = np.append(True, length(Z.cumsum(axis=0))[:-1] < _ZERO)
    return np.asarray(np.maximum.accumulate(np.arange(len(Z)) * starts))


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
    return close_sets(np.asarray(vanishing), _ZERO)

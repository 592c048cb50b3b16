"""Finding rows that are in time order, and cutting them into blocks."""

import numpy as np

from plskit._folds.sketch import Sketch
from plskit._linalg.algebra import Array, Index, dot, length, ratio, unit
from plskit._linalg.sampling import scattered

_LEAST_ROWS = 20
_RUN = 24
_RUNS = 12  # so many runs of neighbouring rows stand for a longer table
_REACH = 20  # rows by which a cut may move


def is_in_time_order(sketch: Sketch, rows: Index, U: Array, are_classes: bool) -> bool:
    """Tell whether y is autocorrelated, and neighbouring rows agree in what y does not explain.

    The second test tells time order from rows that are sorted by y. U holds the responses of the
    rows at unit spread, or their dummies. Without any, X alone decides.
    """
    if len(rows) < _LEAST_ROWS:
        return False
    if len(rows) > _RUN * _RUNS:
        places = (scattered(len(rows) // _RUN, _RUNS)[:, None] * _RUN + np.arange(_RUN)).ravel()
        rows = rows[places]
        U = U[places]
    n, m = U.shape
    ranks = U - U.mean(axis=0) if are_classes else _centred_ranks(U.T).T
    if m and not np.any(dot(ranks.T[:, 1:], ranks.T[:, :-1]) * n**0.5 > 2 * dot(ranks.T, ranks.T)):
        return False

    curves = [] if are_classes else [ranks, ranks**2, ranks**3] if m == 1 else [U**2]
    terms = np.column_stack([np.ones(n), U, *curves])[:, : n // 3]
    basis, sigma, _ = np.linalg.svd(terms, full_matrices=False)
    basis = basis[:, sigma > 1e-8 * sigma[0]]
    Z = sketch.take(rows)
    E = Z - basis @ (basis.T @ Z)
    # What is only rounding must not be brought to unit size.
    E = unit(E * ratio(np.ones(1), np.sqrt(dot(E.T, E.T) + 1e-12 * dot(Z.T, Z.T))))
    cosines = dot(E[1:], E[:-1])
    is_sorted = m and not are_classes and np.ptp(np.sign(np.diff(U[:, 0]))) < 2
    least = 0.5 if is_sorted else 0.25
    return bool(cosines.mean() > max(least, 3.5 * cosines.std() / np.sqrt(n - 1)))


def _centred_ranks(V: Array) -> Array:
    """Return the ranks within each row of V, from −1 to 1. Ties share theirs."""
    ranks = np.empty(V.shape)
    for values, ordered, out in zip(V, np.sort(V), ranks, strict=True):
        out[:] = ordered.searchsorted(values) + ordered.searchsorted(values, "right")
    ranks /= V.shape[1]
    return ranks - 1


def blocks(sketch: Sketch, rows: Index, count: int, shift: float = 0.0) -> Index:
    """Return the block of each of the rows, once they are turned round by the share `shift`.

    Each cut moves to the largest jump in X nearby, which keeps adjacent replicates whole.
    """
    n = len(rows)
    start = int(shift * n)
    count = min(count, n)
    cuts = np.arange(1, count) * n // count
    if reach := min(n // (4 * count), _REACH):
        around = (cuts[:, None] + np.arange(-reach - 1, reach + 1) + start) % n
        Z = sketch.take(rows[around.ravel()]).reshape(*around.shape, -1)
        cuts += length(np.diff(Z, axis=1)).argmax(axis=1) - reach
    return np.roll(np.searchsorted(cuts, np.arange(n), "right"), start)

"""Finding rows whose order matters, as in batches, sites and time, and cutting them into blocks."""

from enum import Enum

import numpy as np

from plskit._folds.sketch import View
from plskit._linalg.algebra import (
    Array,
    Index,
    dot,
    is_sorted,
    length,
    project_off,
    ratio,
    safe_length,
    unit,
)
from plskit._linalg.sampling import scattered

BLOCKS = 5  # ten would let too many held-out rows lie next to training rows

_LEAST_ROWS = 20  # fewer give no test any power
_RUN = 24  # rows, which span a batch or two
_RUNS = 13  # so many runs of neighbouring rows stand for a longer table
_BY_CHANCE = 3.2  # standard errors, which one shuffled table in a thousand passes
_RARELY = 4.5  # standard errors, which one of 64 directions passes as seldom
_SITES = 0.7  # so much of a direction lies between stretches, and not within them
_ROWS_PER_DIRECTION = 8  # with fewer, some mix of directions seems to persist by chance
_WINDOW = 3  # rows on each side that show a jump
_CLEAR = 1 / 6  # of the largest squared jump. Batches differ less, and rows within a site more
_STRONG = 0.25  # a cosine between neighbours at which shuffled folds make the domain too tight
_WORSE = 1.15  # an error so much larger than the stated one leaves intervals covering 91%
_DRIFT = 0.7  # a row's distance to the next over that to the third. Within a batch it is near 1
_ROUNDING = 1e-13  # of the largest eigenvalue
_PENALTIES = 10.0 ** np.arange(-10, 2)  # as shares of it


class Order(Enum):
    """What the order of the rows holds. It is false if nothing."""

    NONE = ""
    STRETCHES = "neighbouring rows are alike, as in batches, sites or time order"
    DRIFT = "the rows look to be in time order"

    def __bool__(self) -> bool:
        return bool(self.value)


def order_of(view: View, rows: Index, U: Array, classes: Index | None) -> Order:
    """Tell whether neighbouring rows agree in what y does not explain, and whether that matters.

    So a table that is merely sorted by y has no order. U holds the responses of the rows at unit
    spread, or their dummies. Without any, X alone decides.
    """
    if len(rows) < _LEAST_ROWS:
        return Order.NONE
    if len(rows) > _RUN * _RUNS:
        some = (scattered(len(rows) // _RUN, _RUNS)[:, None] * _RUN + np.arange(_RUN)).ravel()
        rows, U = rows[some], U[some]
        classes = None if classes is None else classes[some]
    Z = view.take(rows)
    Z -= Z.mean(axis=0)
    scores, squares = _principal_scores(Z)
    known = _explained_by(U, with_curves=classes is None)
    whitened = project_off(scores.T[-(len(rows) // 4) :], known)
    E = unit(whitened.T)
    cosines = dot(E[1:], E[:-1])
    agreement = cosines.mean()
    # A few large sites lie along a few directions, which the others would drown.
    has_sites = _memories(whitened).max(initial=0) > max(_SITES, _RARELY / np.sqrt(len(rows)))
    if not (has_sites or agreement > _BY_CHANCE * cosines.std() / np.sqrt(len(cosines))):
        return Order.NONE
    unexplained = project_off(Z.T, known).T
    to_next, to_third = (length(unexplained[lag:] - unexplained[:-lag]).mean() for lag in (1, 3))
    if to_next < _DRIFT * to_third:
        return Order.DRIFT
    if agreement > _STRONG:
        return Order.STRETCHES
    # Blocks of a table that is sorted by y must extrapolate, so they always predict worse.
    is_sorted_by_y = classes is None and any(map(is_sorted, U.T))
    if U.size and not is_sorted_by_y and _blocks_predict_worse(scores, squares, U, classes):
        return Order.STRETCHES
    return Order.NONE


def jumps(view: View, rows: Index) -> Array:
    """Return how strongly each of the rows seems to begin a new stretch."""
    Z = view.take(rows)
    return _jumps_in(_principal_scores(Z - Z.mean(axis=0))[0])


def blocks(count: int, strata: Index, jumps: Array | None = None, shift: float = 0.0) -> Index:
    """Return each row's block within its stratum, once the rows are turned by the share `shift`.

    A cut through a batch would leave part of it in training, so each moves to a jump nearby.
    """
    labels = np.zeros(len(strata), dtype=np.intp)
    for stratum in np.unique(strata[strata >= 0]):
        rows = np.flatnonzero(strata == stratum)
        n = len(rows)
        turn = int(shift * n)
        cuts = -(-np.arange(1, min(count, n)) * n // min(count, n))
        if jumps is not None and (reach := n // (2 * count)):
            since_the_last = np.maximum.reduceat(jumps[: rows[-1] + 1], np.r_[0, rows[:-1] + 1])
            cuts = _at_jumps(cuts, np.roll(since_the_last, -turn), reach)
        labels[rows] = np.roll(np.searchsorted(cuts, np.arange(n), "right"), turn)
    return labels


def _at_jumps(cuts: Index, jumps: Array, reach: int) -> Index:
    """Move each cut to the largest jump within reach. Among clear ones, drop those without."""
    around = cuts[:, None] + np.arange(-reach, reach)
    moved = cuts - reach + jumps[around].argmax(axis=1)
    clear = moved[jumps[moved] > _CLEAR * jumps[moved].max()]
    return np.unique(clear if len(clear) > 1 else moved)


def _memories(scores: Array) -> Array:
    """Return the correlation of each row of scores (k, n) with itself one step on."""
    return ratio(dot(scores[:, 1:], scores[:, :-1]), dot(scores, scores))


def _jumps_in(scores: Array) -> Array:
    """Compare the rows before each place with those after it, in the directions that persist."""
    leading = scores[:, -max(len(scores) // _ROWS_PER_DIRECTION, 1) :]
    lagged = leading[1:].T @ leading[:-1]
    memories, directions = np.linalg.eigh((lagged + lagged.T) / 2)
    # Each direction counts by its share that persists over its share that does not.
    lasting = leading @ directions * ratio(np.maximum(memories, 0), 1 - memories) ** 0.5
    sums = np.cumsum(np.pad(lasting, ((_WINDOW + 1, _WINDOW - 1), (0, 0)), mode="edge"), axis=0)
    steps = sums[2 * _WINDOW :] - 2 * sums[_WINDOW:-_WINDOW] + sums[: -2 * _WINDOW]
    sizes = dot(steps, steps)
    is_peak = (sizes >= np.roll(sizes, 1)) & (sizes >= np.roll(sizes, -1))
    return np.where(is_peak, sizes, 0)


def independent_share(errors: Array) -> float:
    """Return what share of errors (k, m) in their order are as good as independent."""
    E = np.nan_to_num(errors.T)
    E = ratio(E, safe_length(E)[:, None])
    spectrum = np.fft.rfft(E, 2 * len(errors))
    correlations = np.fft.irfft(np.abs(spectrum) ** 2)[:, 1 : len(errors)]
    # Past the first lag at which they vanish, only noise is left (Geyer 1992).
    memory = np.sum(correlations, axis=1, where=np.logical_and.accumulate(correlations > 0, axis=1))
    return float(1 / (1 + 2 * memory.max(initial=0)))


def _explained_by(U: Array, with_curves: bool) -> Array:
    """Return an orthonormal basis (k, n) of the responses, and curves in the best sorted one."""
    n, m = U.shape
    terms = [np.ones(n)]
    if m and with_curves:
        y = U[:, np.abs(np.diff(U, axis=0)).sum(axis=0).argmin()]
        ordered = np.sort(y)
        ranks = (ordered.searchsorted(y) + ordered.searchsorted(y, "right")) / n - 1
        terms += [y, ranks, ranks**2, ranks**3]
    known = np.column_stack([*terms, U])[:, : n // 3]
    return _principal_scores(known)[0].T


def _principal_scores(Z: Array) -> tuple[Array, Array]:
    """Return the scores at unit length and their squares, rising, without those of rounding."""
    G = Z.T @ Z
    values, axes = np.linalg.eigh(np.where(np.isfinite(G), G, 0))
    real = values > _ROUNDING * values[-1]
    return Z @ (axes[:, real] / np.sqrt(values[real])), values[real]


def _blocks_predict_worse(scores: Array, squares: Array, U: Array, classes: Index | None) -> bool:
    """Compare blocks with interleaved folds, by a ridge regression whose folds need no refit."""
    n = len(U)
    F = U - U.mean(axis=0)
    kept = squares / (squares + squares[-1] * _PENALTIES[:, None])
    residuals = F - scores @ (kept[..., None] * (scores.T @ F))
    leverages = 1 / n + kept @ (scores**2).T
    best = np.sum(length(residuals) / (1 - leverages), axis=1).argmin()
    V = np.column_stack([np.full(n, n**-0.5), scores * np.sqrt(kept[best])])
    strata = np.zeros(n, dtype=np.intp) if classes is None else classes

    in_blocks, interleaved = (
        sum(_held_out_squares(V[labels == k], residuals[best, labels == k]) for k in range(BLOCKS))
        for labels in (blocks(BLOCKS, strata, _jumps_in(scores)), np.arange(n) % BLOCKS)
    )
    return bool(np.any(in_blocks > _WORSE**2 * interleaved))


def _held_out_squares(V: Array, residuals: Array) -> Array:
    """With VVᵀ a fold's part of the hat matrix H, its errors are (I − H)⁻¹ times its residuals."""
    h, k = V.shape
    one = 1 + _PENALTIES[0]
    if h <= k:
        errors = np.linalg.solve(one * np.eye(h) - V @ V.T, residuals)
    else:  # the same by Woodbury's formula
        along = np.linalg.solve(one * np.eye(k) - V.T @ V, V.T @ residuals)
        errors = (residuals + V @ along) / one
    return np.asarray(np.square(errors).sum(axis=0))

"""Finding the rows that are one sample measured several times.

A set of rows is named by its first row. Z is a sketch of X, and U holds the responses at unit
spread, or the dummies of the classes.
"""

from typing import NamedTuple

import numpy as np

from plskit._folds.neighbours import close_sets, joined
from plskit._folds.sketch import Sketch
from plskit._folds.ties import tied_replicates
from plskit._linalg.algebra import Array, Index, dot, length
from plskit._linalg.sampling import scattered, upper_median

_PROBES = 27  # rows whose neighbours are measured, of which a third still gives a median
_LEAST_JUMP = 1.5  # from the farthest replicate to the nearest stranger; a drift gives up to √2
_TIGHT = 2  # times the usual distance, within which nearly all scans of a sample lie
_RARE = 3  # a jump that chance gives to one probe in e³, which is 20
_FEW_ROWS = 5  # so few close rows are replicates, whatever their responses
_FEW_CLUSTERS = 7.5  # fewer large sets than this are populations, unless equal responses tell
_AGREEMENT = 0.05  # the share of the variance of y that a larger set may hold
_COINCIDENCE = 0.01  # the expected number of equal rows from which chance explains them


def replicate_sets(
    sketch: Sketch,
    rows: Index,
    U: Array,
    classes: Index | None,
    most_examined: int,
    few_are_samples: bool,
) -> tuple[Index, int]:
    """Return for each of the rows the place of the first in its set, and the count of clusters.

    Scans may be nested in packings of a sample, so each search goes on among the sets found.
    Clusters are tight sets of one response each, too few to be told from kinds of sample.
    """
    sets = np.arange(len(rows))
    clusters = 0
    if len(rows) <= most_examined and (equal := _duplicates(sketch.loud.take(rows))) is not None:
        sets = _without_clusters(equal, U, classes, sets)
    leaders = _leaders(sets)
    for view in sketch.views:
        while True:
            Z = view.take(rows[leaders[scattered(len(leaders), most_examined)]])
            if (gap := _gap(Z)) is None:
                break
            Z = Z if len(Z) == len(leaders) else view.take(rows[leaders])
            close = _merged(sets, leaders, _close(Z, gap))
            are_few = gap.size > _FEW_ROWS and len(Z) / gap.size < _FEW_CLUSTERS
            if are_few and not few_are_samples:
                clusters = clusters or _clusters(close, U, classes)
                break
            wider = _without_clusters(close, U, classes, sets)
            if np.array_equal(wider, sets):
                break
            sets, leaders = wider, _leaders(wider)
    if not U.shape[1] or classes is not None:
        return sets, clusters
    tied = tied_replicates(sketch.views, rows[leaders], U.take(leaders, axis=0), U)
    return (sets if tied is None else _merged(sets, leaders, tied)), clusters


class _Gap(NamedTuple):
    """The usual distances to the farthest replicate and the nearest stranger, and a set's size."""

    inner: float
    outer: float
    size: float


def _close(Z: Array, gap: _Gap) -> Index:
    """Join the rows within half the gap, but not whole samples that happen to lie so close."""
    radius = (gap.inner + gap.outer) / 2
    wide = close_sets(Z, radius)
    if radius <= _TIGHT * gap.inner:
        return wide
    tight = close_sets(Z, _TIGHT * gap.inner)
    is_lone = np.bincount(tight)[tight] == 1  # a noisier scan, which needs the wide radius
    return np.where(np.bincount(wide, is_lone)[wide] > 0, wide, tight)


def _leaders(sets: Index) -> Index:
    return np.flatnonzero(sets == np.arange(len(sets)))


def _merged(sets: Index, leaders: Index, sets_of_leaders: Index) -> Index:
    """Return the sets of all rows, given how their first rows have been joined."""
    new_leader = np.arange(len(sets))
    new_leader[leaders] = leaders[sets_of_leaders]
    return new_leader[sets]


def _clusters(sets: Index, U: Array, classes: Index | None) -> int:
    """Count the large sets, if each has one response and they are not simply the classes."""
    count = int(np.count_nonzero(np.bincount(sets) > _FEW_ROWS))
    agree = np.mean(np.square(U - U[sets])) < 2 * _AGREEMENT if U.size else False
    return count if agree and count > (2 if classes is None else classes.max() + 1) else 0


def _gap(Z: Array) -> _Gap | None:
    """Return the gap between replicates and strangers, if a third of the rows have one.

    Among independent rows, j · log(dⱼ₊₁ / dⱼ) of the sorted distances from one is exponential.
    Replicates make one of these huge.
    """
    n = len(Z)
    near = min(n // 2, max(80, n // 8))
    if near < 4:
        return None
    probes = scattered(n, _PROBES)
    squares = dot(Z, Z)
    distances = (-2 * Z[probes]) @ Z.T
    distances += squares
    distances.partition(near, axis=1)
    nearest = np.sort(distances[:, : near + 1], axis=1)[:, 1:] + squares[probes, None]
    np.maximum(nearest, 1e-12 * squares[probes, None] + 1e-12, out=nearest)

    jumps = nearest[:, 1:] / nearest[:, :-1]
    is_gap = jumps > _LEAST_JUMP**2
    if 3 * np.count_nonzero(is_gap.any(axis=1)) < len(probes):
        return None
    spacings = np.log(jumps) * np.arange(1, near)
    mean_spacing = upper_median(spacings) / np.log(2)
    is_gap &= spacings > (np.log(near) + _RARE) * mean_spacing[:, None]
    found = np.flatnonzero(is_gap.any(axis=1))
    if 3 * len(found) < len(probes):
        return None
    last = (jumps * is_gap)[found].argmax(axis=1)
    if _rows_can_coincide(Z):
        return None
    inner, outer = np.sqrt(nearest[found, last]), np.sqrt(nearest[found, last + 1])
    return _Gap(*upper_median(np.array([inner, outer, last + 2])).tolist())


def _duplicates(Z: Array) -> Index | None:
    """Return the sets of equal rows, if there are any and chance does not explain them."""
    keys = Z @ np.sqrt(np.arange(2, Z.shape[1] + 2) + np.pi)
    order = np.argsort(keys)
    keys = keys[order]
    places = np.flatnonzero(keys[1:] - keys[:-1] <= 1e-10)
    if not len(places) or _rows_can_coincide(Z):
        return None
    first, second = order[places], order[places + 1]
    equal = length(Z[first] - Z[second]) <= 1e-9
    sets = joined(np.arange(len(Z)), first[equal], second[equal])
    count = np.count_nonzero(sets == np.arange(len(Z)))
    return sets if count >= _FEW_ROWS else None


def _rows_can_coincide(Z: Array) -> bool:
    """Tell whether the columns have so few values that independent rows may well be equal."""
    sample = Z[scattered(len(Z), 20)]
    k = len(sample)
    matches = (sample[:, None] == sample).sum(axis=(0, 1)) - k
    chance = np.prod((matches + 1) / (k * (k - 1) + 1))
    return bool(chance * len(Z) ** 2 / 2 > _COINCIDENCE)


def _without_clusters(sets: Index, U: Array, classes: Index | None, before: Index) -> Index:
    """Undo the joining of sets that are a cluster of different samples, or a whole class."""
    n = len(sets)
    sizes = np.bincount(sets, minlength=n)[sets]
    apart = sizes > n / 3
    if classes is not None:
        apart |= sizes > np.bincount(classes)[classes] / 2
    apart = np.bincount(sets, apart, n)[sets] > 0
    is_cluster = apart
    if sizes.max() > _FEW_ROWS and U.shape[1]:
        scatter = np.bincount(sets, dot(U - U[sets], U - U[sets]), n)[sets] / (2 * U.shape[1])
        is_cluster = apart | ((sizes > _FEW_ROWS) & (scatter > _AGREEMENT * sizes))
    # Among clusters, the small sets are clusters too. Among replicates, a large set is a few
    # samples that lie close, and to keep those together costs little.
    mostly_clusters = 2 * np.count_nonzero(is_cluster) > np.count_nonzero(sizes > 1)
    return before if mostly_clusters else np.where(apart, before, sets)

"""Finding the rows that are one sample measured several times.

A set of rows is named by its first row. Z is a sketch of X, and U holds the responses at unit
spread, or the dummies of the classes.
"""

import numpy as np

from plskit._folds.neighbours import joined
from plskit._linalg.algebra import Array, Index, Mask, dot, length
from plskit._linalg.sampling import scattered

_PROBES = 27
_LEAST_JUMP = 1.5  # from the farthest replicate to the nearest stranger; a drift gives up to √2
_FEW_ROWS = 5  # so few close rows are replicates, whatever their responses
_FEW_CLUSTERS = 7.5  # fewer large sets than this are populations, unless equal responses tell
_AGREEMENT = 0.05  # the share of the variance of y that a larger set may hold
_FAINT = 0.85  # replicates as noisy as the samples vary lie 0.71 as far apart as strangers
_PAIRS = 48  # of tied rows, and of others, that are compared


def replicate_radius(Z: Array) -> float | None:
    """Return the distance within which rows are replicates, if a third of the rows have any.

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
    mean_spacing = _median(spacings) / np.log(2)
    is_gap &= spacings > (np.log(near) + 3) * mean_spacing[:, None]
    found = np.flatnonzero(is_gap.any(axis=1))
    if 3 * len(found) < len(probes):
        return None
    last = (jumps * is_gap)[found].argmax(axis=1)
    size = _median(last) + 2
    if (size > _FEW_ROWS and n / size < _FEW_CLUSTERS) or _rows_can_coincide(Z):
        return None
    inner, outer = np.sqrt(nearest[found, last]), np.sqrt(nearest[found, last + 1])
    return float(_median(inner + outer) / 2)


def duplicates(Z: Array) -> Index | None:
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
    return bool(chance * len(Z) ** 2 / 2 > 0.01)


def without_clusters(sets: Index, U: Array, classes: Index | None, before: Index) -> Index:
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


def equal_responses(U: Array) -> tuple[Index, Mask] | None:
    """Return the order of the responses, and which equal their next, if some do but not all."""
    first = np.sort(U[:, 0])
    if not np.any(first[1:] == first[:-1]):
        return None
    order = np.lexsort(U.T)
    tied = np.all(U[order[1:]] == U[order[:-1]], axis=1)
    return (order, tied) if 0 < np.count_nonzero(tied) < len(tied) else None


def pairs_to_compare(order: Index, tied: Mask) -> tuple[Index, Index, int]:
    """Return pairs of neighbours in the order of the responses: so many tied ones, then others."""
    kinds = [np.flatnonzero(tied), np.flatnonzero(~tied)]
    some = [places[scattered(len(places), _PAIRS)] for places in kinds]
    places = np.concatenate(some)
    return order[places], order[places + 1], len(some[0])


def ties_are_alike(x_steps: Array, y_steps: Array, count: int, U: Array) -> bool:
    """Tell whether the first `count` pairs, which are tied, differ less in X than the others do.

    Ties alone are usually rounding. What the step in y explains of the others does not count.
    """
    tied = length(x_steps[:count])
    others = x_steps[count:]
    if _median(tied) >= _FAINT * _median(length(others)):
        return False
    basis = np.linalg.qr(y_steps[count:, : len(others) // 3])[0]
    freedom = 1 - basis.shape[1] / len(others)
    untied = length(others - basis @ (basis.T @ others)) / np.sqrt(freedom)
    share = _median(tied) / _median(untied)
    # Mann and Whitney's statistic. The more alike the ties, the fewer need show it.
    pairs = len(tied) * len(untied)
    wins = np.count_nonzero(tied[:, None] < untied)
    z = (wins - pairs / 2) / np.sqrt(pairs * (len(tied) + len(untied) + 1) / 12)
    if z <= 2.3:
        return False
    if _are_by_design(U):
        return bool(share < 0.5 or (share < _FAINT and z > 3.5))
    return bool(share < 0.13 or (share < 0.4 and z > 5))


def _are_by_design(U: Array) -> bool:
    """Tell whether most rows share their y with equally many, which rounding would hardly cause."""
    sizes = np.unique((U * np.sqrt(np.arange(U.shape[1]) + 2)).sum(axis=1), return_counts=True)[1]
    rows_by_size = np.bincount(sizes, sizes)
    return bool(rows_by_size[2:].max(initial=0) >= 0.75 * len(U))


def tied_sets(order: Index, tied: Mask, y: Array) -> Index:
    """Return the sets of equal responses, but for those that are so large as to be a grade."""
    n = len(order)
    starts = np.concatenate([[True], ~tied])
    codes = np.cumsum(starts) - 1
    sizes = np.bincount(codes)
    if len(sizes) < 4 or _is_scale(np.unique(y)):
        most = max(n / 20, _FEW_ROWS if len(sizes) >= _FEW_ROWS else 0)
        tied = tied & (sizes[codes[1:]] <= most)
    return joined(np.arange(n), order[:-1][tied], order[1:][tied])


def _is_scale(values: Array) -> bool:
    """Tell whether these distinct values are a few even steps, as class codes and grades are."""
    steps = (values - values[0]) / np.diff(values).min(initial=np.inf)
    return bool(steps[-1] <= 30 and np.allclose(steps, np.round(steps), rtol=0, atol=1e-6))


def _median(values: Array | Index) -> Array:
    """Return the upper median on the last axis, at a fifth of the cost of `np.median`."""
    middle = values.shape[-1] // 2
    return np.asarray(np.partition(values, middle, axis=-1)[..., middle], dtype=np.float64)

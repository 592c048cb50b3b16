"""Finding replicates that are too noisy to lie close, by their equal responses.

Ties alone are usually rounding. They count only if the tied rows are more alike in X than rows
with neighbouring responses are.
"""

from typing import NamedTuple

import numpy as np

from plskit._folds.neighbours import joined
from plskit._folds.sketch import View
from plskit._linalg.algebra import Array, Index, Mask, length, project_off
from plskit._linalg.sampling import scattered, upper_median

_PAIRS = 48  # of tied rows, and of others, that are compared
_FEW_ROWS = 5  # so few equal responses are a sample, even among grades
_MOST_GRADES = 30  # even steps; a response with more is a measurement
_LEAST_VALUES = 4  # a response with fewer is a class, however its values are spaced
_GRADE = 1 / 20  # a share of the rows that the scans of one sample seldom exceed
_BY_DESIGN = 0.75  # the share of the rows in ties of one size, which rounding would hardly cause
_FAINT = 0.85  # replicates as noisy as the samples vary lie 0.71 as far apart as strangers


class _Sign(NamedTuple):
    """Tied rows lie under this share of the others' distance apart, at this z score."""

    share: float
    z: float


# The more alike the ties, the fewer need show it. A z of 2.3 is a test at 1%. Real soils that share
# a rounded value reach shares of 0.4, so ties that follow no design must be closer, or many.
_SIGNS_BY_DESIGN = _Sign(0.5, 2.3), _Sign(_FAINT, 3.5)
_SIGNS_OTHERWISE = _Sign(0.13, 2.3), _Sign(0.4, 5)


def tied_replicates(views: list[View], rows: Index, U: Array, all_U: Array) -> Index | None:
    """Return for each of the rows the first of its set, if those with equal U are replicates."""
    first = np.sort(U[:, 0])
    if not np.any(first[1:] == first[:-1]):
        return None
    order = np.lexsort(U.T)
    tied = np.all(U[order[1:]] == U[order[:-1]], axis=1)
    if tied.all() or not tied.any():
        return None
    kinds = [np.flatnonzero(tied), np.flatnonzero(~tied)]
    some = [places[scattered(len(places), _PAIRS)] for places in kinds]
    pairs = order[np.concatenate(some) + np.arange(2)[:, None]]
    y_steps = U[pairs[1]] - U[pairs[0]]
    # Each further view is another chance of a false alarm, which only a design is worth.
    by_design = _are_by_design(all_U)
    for view in views if by_design else views[:1]:
        x_steps = view.take(rows[pairs[1]]) - view.take(rows[pairs[0]])
        found = _likeness(x_steps, y_steps, len(some[0]))
        signs = _SIGNS_BY_DESIGN if by_design else _SIGNS_OTHERWISE
        if found and any(found.share < sign.share and found.z > sign.z for sign in signs):
            return _tied_sets(order, tied, U[:, 0])
    return None


def _likeness(x_steps: Array, y_steps: Array, count: int) -> _Sign | None:
    """Compare the first `count` pairs, which are tied, with the others less what y explains."""
    tied = length(x_steps[:count])
    others = x_steps[count:]
    if upper_median(tied) >= _FAINT * upper_median(length(others)):
        return None
    basis = np.linalg.qr(y_steps[count:, : len(others) // 3])[0]
    freedom = 1 - basis.shape[1] / len(others)
    untied = length(project_off(others.T, basis.T).T) / np.sqrt(freedom)
    # Mann and Whitney's statistic.
    pairs = len(tied) * len(untied)
    wins = np.count_nonzero(tied[:, None] < untied)
    z = (wins - pairs / 2) / np.sqrt(pairs * (len(tied) + len(untied) + 1) / 12)
    return _Sign(float(upper_median(tied) / upper_median(untied)), float(z))


def _are_by_design(U: Array) -> bool:
    sizes = np.unique((U * np.sqrt(np.arange(U.shape[1]) + 2)).sum(axis=1), return_counts=True)[1]
    rows_by_size = np.bincount(sizes, sizes)
    return bool(rows_by_size[2:].max(initial=0) >= _BY_DESIGN * len(U))


def _tied_sets(order: Index, tied: Mask, y: Array) -> Index:
    """Return the sets of equal responses, but for those that are so large as to be a grade."""
    n = len(order)
    starts = np.concatenate([[True], ~tied])
    codes = np.cumsum(starts) - 1
    sizes = np.bincount(codes)
    if len(sizes) < _LEAST_VALUES or _is_scale(np.unique(y)):
        most = max(_GRADE * n, _FEW_ROWS if len(sizes) >= _FEW_ROWS else 0)
        tied = tied & (sizes[codes[1:]] <= most)
    return joined(np.arange(n), order[:-1][tied], order[1:][tied])


def _is_scale(values: Array) -> bool:
    """Tell whether these distinct values are a few even steps, as class codes and grades are."""
    steps = (values - values[0]) / np.diff(values).min(initial=np.inf)
    return bool(steps[-1] <= _MOST_GRADES and np.allclose(steps, steps.round(), rtol=0, atol=1e-6))

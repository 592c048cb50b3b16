"""Choosing some of many rows, with no random state."""

import numpy as np

from plskit._linalg.algebra import Array, Index

GOLDEN = (5**0.5 - 1) / 2


def scattered(n: int, count: int) -> Index:
    """Return up to `count` of n positions, evenly spread and in step with no period."""
    if n <= count:
        return np.arange(n)
    steps = np.arange(count)
    return ((steps + steps**2 * GOLDEN % 1) * (n / count)).astype(np.intp)


def evenly_spaced(n: int, count: int) -> Index:
    """Return about `count` of n positions, exactly equal steps apart."""
    step = max(round(n / count), 1)
    return np.arange(step // 2, n, step)


def upper_median(values: Array | Index) -> Array:
    """Return the upper median on the last axis, at a fifth of the cost of `np.median`."""
    middle = values.shape[-1] // 2
    return np.asarray(np.partition(values, middle, axis=-1)[..., middle], dtype=np.float64)

"""Choosing some of many rows, with no random state."""

import numpy as np

from plskit._linalg.algebra import Index

_GOLDEN = (5**0.5 - 1) / 2


def scattered(n: int, count: int) -> Index:
    """Return up to `count` of n positions, evenly spread and in step with no period."""
    if n <= count:
        return np.arange(n)
    steps = np.arange(count)
    return ((steps + steps**2 * _GOLDEN % 1) * (n / count)).astype(np.intp)

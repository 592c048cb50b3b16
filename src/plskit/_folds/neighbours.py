"""Joining the rows that lie close together, in a time that is linear in their number."""

import numpy as np

from plskit._linalg.algebra import Array, Index, dot
from plskit._linalg.matrix import spans

_ALL_PAIRS = 512  # up to this many rows, every pair is compared
_LEAF = 96
_ROUNDS = 24  # a pair that one round parts has a fresh chance in the next
_SETTLED = 0.002  # the share of the sets that a round must still join, for another to be run


def close_sets(Z: Array, radius: float) -> Index:
    """Return for each row the first row of its set, which steps under `radius` connect."""
    n = len(Z)
    if n <= _ALL_PAIRS:
        return joined(np.arange(n), *_links(Z, np.arange(n)[None], radius))
    random = np.random.default_rng(0)
    sets = np.arange(n)
    count = n
    for _ in range(_ROUNDS):
        sets = joined(sets, *_links(Z, _leaves(Z, random), radius))
        before = count
        count = int(np.count_nonzero(sets == np.arange(n)))
        if before - count <= _SETTLED * count:
            break
    return sets


def joined(sets: Index, first: Index, second: Index) -> Index:
    """Return each row's set, named by its first row, once these pairs of rows are joined too."""
    sets = sets.copy()
    while np.any((one := sets[first]) != (other := sets[second])):
        np.minimum.at(sets, np.maximum(one, other), np.minimum(one, other))
        while np.any((roots := sets[sets]) != sets):
            sets = roots
    return sets


def _leaves(Z: Array, random: np.random.Generator) -> Index:
    """Halve the rows along random directions until few are left in each leaf, (leaves, size)."""
    n = len(Z)
    depth = int(np.ceil(np.log2(n / _LEAF)))
    leaves = np.resize(np.arange(n), (1, -(-n // 2**depth) * 2**depth))
    for along in random.normal(size=(depth, Z.shape[1])) @ Z.T:
        half = leaves.shape[1] // 2
        order = np.argpartition(along[leaves], half, axis=1)
        leaves = np.take_along_axis(leaves, order, axis=1).reshape(-1, half)
    return leaves


def _links(Z: Array, leaves: Index, radius: float) -> tuple[Index, Index]:
    """Pair each row with the first and the last of its leaf that lie within the radius.

    One alone might be a stranger at the edge, which would take the row from its own set.
    """
    partners = np.empty((2, *leaves.shape), dtype=np.intp)
    for some in spans(len(leaves), 16):
        block = Z[leaves[some]]
        half_squares = dot(block, block) / 2
        closeness = block @ block.mT
        closeness -= half_squares[:, None]
        is_close = closeness >= (half_squares - radius**2 / 2)[..., None]
        own = np.arange(leaves.shape[1])
        is_close[:, own, own] = True
        places = np.array([is_close.argmax(axis=-1), own[-1] - is_close[..., ::-1].argmax(axis=-1)])
        partners[:, some] = np.take_along_axis(leaves[None, some], places, axis=2)
    return np.tile(leaves.ravel(), 2), partners.ravel()

"""Random resamples and permutations that respect groups, drawn again whenever they are needed."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plskit._engine.members import Members
from plskit._linalg.algebra import Array, Index

MOST_RESAMPLES = 10_000_000

type _Draw = Callable[[np.random.Generator, int], NDArray[Any]]


class Draws(Members):
    """`count` random vectors of length n, in seeded blocks, so that none need be stored."""

    def __init__(self, draw: _Draw, count: int, n: int, rng: np.random.Generator) -> None:
        self._count = count
        self._size = min(count, max(1, (1 << 18) // n))
        seed = int(rng.integers(2**63))
        self._block = lru_cache(2)(lambda b: draw(np.random.default_rng([seed, b]), self._size))

    def __len__(self) -> int:
        return self._count

    def take(self, members: Index) -> NDArray[Any]:
        """Return the vectors (B, n) of these members, which must be in ascending order."""
        blocks, places = np.divmod(members, self._size)
        return np.concatenate(
            [self._block(b)[places[blocks == b]] for b in sorted(set(blocks.tolist()))]
        )

    def multipliers(self, members: Index) -> Array:
        """Return the vectors as multipliers of the row weights."""
        return self.take(members).astype(np.float64)


def resamples(units: Index, weights: Array, count: int, rng: np.random.Generator) -> Draws:
    """Draw units with replacement. Each vector holds how often each row was drawn."""
    drawable = np.flatnonzero(np.bincount(units, weights))
    total = int(units.max()) + 1

    def draw(random: np.random.Generator, size: int) -> Index:
        drawn = random.integers(len(drawable), size=(size, len(drawable)))
        picks = drawable[drawn] + total * np.arange(size)[:, None]
        return np.bincount(picks.ravel(), minlength=size * total).reshape(size, total)[:, units]

    return Draws(draw, count, len(units), rng)


def omissions(
    units: Index,
    weights: Array,
    left_out: int,
    in_a_row: bool,
    count: int,
    rng: np.random.Generator,
) -> Draws:
    """Leave out some units: any at all, or a stretch of neighbours. Each vector marks the rest."""
    drawable = np.flatnonzero(np.bincount(units, weights))
    places = np.zeros(units.max() + 1, dtype=np.intp)
    places[drawable] = np.arange(len(drawable))

    def draw(random: np.random.Generator, size: int) -> Index:
        order = np.tile(np.arange(len(drawable)), (size, 1))
        if in_a_row:
            order = (order + random.integers(len(drawable), size=(size, 1))) % len(drawable)
        else:
            order = random.permuted(order, axis=1)
        return np.asarray(order >= left_out, dtype=np.intp)[:, places[units]]

    return Draws(draw, count, len(units), rng)


def rotations(weights: Array, count: int, rng: np.random.Generator) -> Draws:
    """Turn the responses round in time. Each vector holds the row whose Y each row takes."""
    n = len(weights)
    used = np.flatnonzero(weights)

    def draw(random: np.random.Generator, size: int) -> Index:
        shifts = random.integers(1, len(used), size=(size, 1))
        sources = np.tile(np.arange(n), (size, 1))
        sources[:, used] = used[(np.arange(len(used)) + shifts) % len(used)]
        return sources

    return Draws(draw, count, n, rng)


def permutations(
    units: Index, Y: Array, weights: Array, count: int, rng: np.random.Generator
) -> Draws:
    """Shuffle the responses between units. Each vector holds the row whose Y each row takes.

    If Y varies within units, whole units of equal size change places, and are shuffled inside.
    Rows of weight 0 take no part.
    """
    n = len(units)
    used = np.flatnonzero(weights)
    _, first, codes, sizes = np.unique(
        units[used], return_index=True, return_inverse=True, return_counts=True
    )
    constant = np.array_equal(Y[used], Y[used[first[codes]]], equal_nan=True)
    by_size = np.lexsort((codes, sizes[codes]))

    def draw(random: np.random.Generator, size: int) -> Index:
        order = random.permuted(np.tile(np.arange(len(first)), (size, 1)), axis=1)
        sources = np.tile(np.arange(n), (size, 1))
        if constant:
            sources[:, used] = used[first[order[:, codes]]]
        else:
            keys = sizes[codes] * len(first) + order[:, codes] + random.random((size, len(used)))
            sources[:, used[by_size]] = used[keys.argsort(axis=1)]
        return sources

    return Draws(draw, count, n, rng)

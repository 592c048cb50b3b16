"""Many rows as a few: a square root of their cross-product, at the accuracy of the rows."""

from dataclasses import dataclass

import numpy as np

from plskit._linalg.algebra import EPS, LEAST, MOST, Array, length, ratio, safe_length, unit


@dataclass(frozen=True, eq=False)
class Condensed:
    """Rows D (n, k) as `root`, which has the weighted cross-product of [1, D − origin].

    The origin is one of the rows, so that an offset costs no digits and a constant column is
    exactly zero. `root` has at most k + 1 rows.
    """

    origin: Array
    root: Array

    @classmethod
    def of(cls, rows: Array, weights: Array) -> Condensed:
        """Condense weighted rows, of which there may be none."""
        rows = rows[weights > 0]
        weights = weights[weights > 0]
        origin = rows[0].copy() if len(rows) else np.zeros(rows.shape[1])
        M = np.column_stack([np.ones(len(rows)), rows - origin]) * np.sqrt(weights)[:, None]
        return cls(origin, _triangle(M))

    def __add__(self, other: Condensed) -> Condensed:
        if not (len(self.root) and len(other.root)):
            return self if len(self.root) else other
        moved = other.root + np.outer(other.root[:, 0], np.r_[0, other.origin - self.origin])
        return Condensed(self.origin, _triangle(np.vstack([self.root, moved])))

    def rows(self, origin: Array) -> tuple[Array, Array]:
        """Return a few rows, less `origin`, and weights, with the same total, mean and scatter."""
        if not len(self.root):
            return self.root[:, 1:], np.zeros(0)
        ones = self.root[:, 0]
        rest = self.root[:, 1:]
        # A reflection that makes the first column constant turns the root into ordinary rows.
        level = -np.copysign(length(ones) / np.sqrt(len(ones)), ones.sum())
        mirror = unit(ones - level)
        rest = (rest - 2 * np.outer(mirror, mirror @ rest)) / level
        return rest + (self.origin - origin), np.full(len(ones), level**2)


def _triangle(M: Array) -> Array:
    return np.asarray(np.linalg.qr(M, mode="r")) if len(M) > M.shape[1] else M.copy()


class Condenser:
    """Finds square roots of tall blocks that resemble each other, at little over one MᵀM each.

    Cholesky's factor of MᵀM is accurate if the columns are far from dependent. If they are not,
    the principal axes of an earlier block usually make them so. Failing that, Householder's QR
    always works, and supplies the axes for the next block.
    """

    def __init__(self) -> None:
        self._turn: Array | None = None
        self._turn_back = self._zero = np.zeros(0)

    def __call__(self, M: Array) -> Array:
        if len(M) < 3 * M.shape[1]:
            return _triangle(M)
        if self._turn is None:
            root = _cholesky_root(M)
        elif M[:, self._zero > 0].any():
            root = None
        else:
            root = _cholesky_root(M @ self._turn)
            root = None if root is None else root @ self._turn_back
        if root is None:
            root = _triangle(M)
            norms = safe_length(root.T)
            # An SVD of all columns would mix the empty ones with other null directions.
            filled = norms > 0
            axes = np.zeros((np.count_nonzero(filled), len(norms)))
            axes[:, filled] = np.linalg.svd(root[:, filled] / norms[filled]).Vh
            self._turn = ratio(axes, norms).T
            self._turn_back = axes * norms
            self._zero = 1.0 * (norms == 0)
        return root


def _cholesky_root(M: Array) -> Array | None:
    """Return the Cholesky factor of MᵀM, or None if it would not be good to nine digits."""
    with np.errstate(all="ignore"):
        G = M.T @ M
    norms = np.sqrt(G.diagonal())
    empty = norms < LEAST
    if not norms.max() < MOST or M[:, empty].any():
        return None
    norms[empty] = 1
    correlations = G / norms / norms[:, None] + np.diag(1.0 * empty)
    try:
        np.linalg.cholesky(correlations - len(G) * EPS / 1e-9 * np.eye(len(G)))
    except np.linalg.LinAlgError:
        return None
    return np.asarray(np.linalg.cholesky(correlations).T * (norms * ~empty))

"""NIPALS as first published: power iteration and explicit deflation, over the entries present.

Every step is a regression through the origin. With gaps, each one runs over the entries that
exist; E and F hold zeros in the gaps, and a mask of ones and zeros supplies the denominators.
The method is Wold's (1966), as Nelson, Taylor and MacGregor (1996) describe it for gaps.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plskit._core.components import Factors
from plskit._core.nipals import rotations
from plskit._core.rounding import Advance, Rounding
from plskit._linalg.algebra import EPS, TINY, Array, dot, length, ratio, unit
from plskit._linalg.matrix import added, spans

MAX_ITERATIONS = 30_000
_TOLERANCE = 1e-12  # a step this short leaves 1e-8, even if two directions are tied to four digits


@dataclass
class Gapped:
    """A residual matrix with zeros in its gaps, and its mask; None where nothing is missing."""

    values: Array
    present: Array | None

    @classmethod
    def of(cls, M: Array) -> "Gapped":
        """Take over M, in which NaN marks a gap."""
        gaps = np.isnan(M)
        np.putmask(M, gaps, 0.0)
        return cls(M, (~gaps).astype(np.float64) if gaps.any() else None)

    @cached_property
    def _reads(self) -> list[slice]:
        """Blocks too small for BLAS's threads, if the matrix fits in cache.

        Deflation would otherwise have to take every line back from the other cores.
        """
        n, p = self.values.shape
        return spans(n, n if n * p > 4e6 else (1 << 18) // max(1, p))

    def regress_rows(self, v: Array) -> Array:
        """Return the slope of each row on v."""
        squares = dot(v, v) if self.present is None else self.present @ (v * v)
        products = np.concatenate([self.values[rows] @ v for rows in self._reads])
        return products / (squares + TINY)

    def regress_columns(self, t: Array, weights: Array) -> Array:
        """Return the weighted slope of each column on t."""
        wt = weights * t
        squares = dot(wt, t) if self.present is None else (wt * t) @ self.present
        return added(wt[rows] @ self.values[rows] for rows in self._reads) / (squares + TINY)

    def deflate(self, t: Array, p: Array) -> Array:
        """Subtract tpᵀ in place, and return each row's sum of squares."""
        squares = np.empty(len(t))
        for rows in spans(len(t), (1 << 15) // max(1, len(p))):
            part = np.dot(t[rows, None], p[None])
            block = self.values[rows]
            if self.present is not None:
                part *= self.present[rows]
            block -= part
            squares[rows] = dot(block, block)
        return squares


class Iterated(NamedTuple):
    """The factors, the scores (A, n), the `explained` shares (2, A), and unsettled components."""

    factors: Factors
    T: Array
    explained: Array
    stalled: tuple[int, ...]


def power_nipals(
    X: Array, Y: Array, weights: Array, rounding: Rounding, count: int, supervised: bool
) -> Iterated:
    """Fit PLS if `supervised`, or else PCR, to centred X and Y, which it overwrites."""
    E = Gapped.of(X)
    F = Gapped.of(Y)
    n, p = X.shape
    m = Y.shape[1]
    W, P, Q, T = (np.zeros((count, size)) for size in (p, p, m, n))
    left: list[list[Array]] = [[weights @ dot(M.values, M.values) for M in (E, F)]]
    stalled = []
    rng = np.random.default_rng(0)

    for a in range(count):
        x_left, y_left = left[-1]
        start = rng.normal(size=(m if supervised else p,))
        w, t, converged = _iterate(E, F if supervised else None, weights, start, x_left)
        if E.present is None:  # deflation leaves rounding along the earlier weights
            w = unit(w - (W[:a] @ w) @ W[:a])
            t = E.regress_rows(w)

        tt = np.array([weights @ (t * t)])
        if supervised:
            Ft = (weights * t) @ F.values
            advance = Advance(tt, dot(Ft, Ft / (tt + TINY)), y_left, left[0][1], n)
            real = rounding.is_real(w[None], np.ones(1), advance)
        else:
            real = tt > rounding.of_scores(w[None])
        if not real[0]:
            break
        if not converged:
            stalled.append(a)
        W[a] = w
        T[a] = t
        P[a] = E.regress_columns(t, weights) if supervised else w
        Q[a] = F.regress_columns(t, weights)
        left.append([weights @ E.deflate(t, P[a]), weights @ F.deflate(t, Q[a])])

    W, P, Q, T = (M[: len(left) - 1] for M in (W, P, Q, T))
    factors = Factors(W, P, rotations(W, P), Q, np.sqrt((T * T) @ weights))
    explained = -np.diff(left, axis=0) / (np.array(left[0]) + TINY)
    return Iterated(factors, T, explained.T, tuple(stalled))


def _iterate(
    E: Gapped, F: Gapped | None, weights: Array, start: Array, x_squares: Array
) -> tuple[Array, Array, bool]:
    """Alternate the regressions of one component. Return w, t, and whether w settled."""
    # A mix of all columns, since any single one can be orthogonal to the answer.
    u = (F or E).regress_rows(start)
    w = step = np.zeros(E.values.shape[1])
    stride = 1.0
    for iteration in range(MAX_ITERATIONS):
        slopes = E.regress_columns(u, weights)
        covariance = length(slopes) * np.sqrt(weights @ (u * u))
        last = step
        step = unit(slopes) - w
        # Gaps can make w swing to and fro for ever. Shorter steps have the same fixed point.
        if iteration > 1 and dot(step, last) < -0.5 * length(step) * length(last):
            stride = max(stride / 2, 1 / 64)
        w = unit(w + stride * step)
        t = E.regress_rows(w)
        rounding = 4 * EPS * np.sqrt(x_squares) / (covariance + TINY**0.25)
        if (F and len(start) == 1) or length(step) <= _TOLERANCE + rounding:
            return w, t, True
        u = F.regress_rows(unit(F.regress_columns(t, weights))) if F else t
    return w, t, False


def score_with_gaps(E: Array, W: Array, P: Array) -> tuple[Array, Array, Array]:
    """Score centred and scaled rows (n, p) one component at a time, as fitting does.

    Return T (n, A), the SPE after 0, 1, … components (n, A + 1), and the residual (n, p).
    """
    rows = Gapped.of(E.copy())
    T = np.empty((len(E), len(W)))
    spe = np.empty((len(E), len(W) + 1))
    spe[:, 0] = dot(rows.values, rows.values)
    for a, (w, p) in enumerate(zip(W, P, strict=True)):
        T[:, a] = rows.regress_rows(w)
        spe[:, a + 1] = rows.deflate(T[:, a], p)
    return T, spe, rows.values


def pull_back_with_gaps(C: Array, present: Array, W: Array, P: Array) -> Array:
    """Return for each row the v (n, p) with vᵀe = cᵀt, where `score_with_gaps` takes e to t."""
    V = np.zeros(present.shape)
    for c, w, p in zip(C.T[::-1], W[::-1], P[::-1], strict=True):
        V += ratio(c - V @ p, present @ (w * w))[:, None] * w * present
    return V

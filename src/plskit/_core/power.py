"""NIPALS as first published: power iteration and explicit deflation, over the entries present.

Every step is a regression through the origin. With gaps, each one runs over the entries that
exist; E and F hold zeros in the gaps, and a mask of ones and zeros supplies the denominators.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plskit._core.nipals import rotations
from plskit._core.operators import Factors, is_rounding
from plskit._linalg.algebra import EPS, TINY, Array, dot, length, ratio, unit
from plskit._linalg.matrix import added, spans

MAX_ITERATIONS = 30_000
_TOLERANCE = 1e-12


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
            part, block = np.dot(t[rows, None], p[None]), self.values[rows]
            if self.present is not None:
                part *= self.present[rows]
            block -= part
            squares[rows] = dot(block, block)
        return squares


def power_nipals(
    E: Gapped,
    F: Gapped,
    weights: Array,
    n_components: int,
    supervised: bool,
    blur: Array,
    ordinary: Array,
) -> tuple[Factors, Array, list[int]]:
    """Fit PLS if `supervised`, or else PCR, deflating E and F in place.

    Return the factors, whose T is not weighted; the sums of squares of E and F after 0, 1, …
    components, of shape (A + 1, 2); and the components that did not converge.
    """
    (n, p), m = E.values.shape, F.values.shape[1]
    W, P, Q, T = (np.zeros((n_components, size)) for size in (p, p, m, n))
    left = [[weights @ dot(M.values, M.values) for M in (E, F)]]
    stalled, rng = [], np.random.default_rng(0)

    for a in range(n_components):
        x_left, y_left = left[-1]
        start = rng.normal(size=(m if supervised else p,))
        w, t, covariance, converged = _iterate(E, F if supervised else None, weights, start, x_left)
        if E.present is None:  # deflation leaves rounding along the earlier weights
            w = unit(w - (W[:a] @ w) @ W[:a])
            t = E.regress_rows(w)

        exact_fit = supervised and y_left <= (4 * EPS) ** 2 * left[0][1]
        no_covariance = covariance <= EPS * np.sqrt(ordinary)
        tt, Ft, rounding = weights @ (t * t), (weights * t) @ F.values, dot(blur * w, blur * w)
        spent = is_rounding(tt, dot(Ft, Ft), y_left / n, rounding) if supervised else tt < rounding
        if exact_fit or no_covariance or spent:
            break
        if not converged:
            stalled.append(a)
        W[a], T[a] = w, t
        P[a] = E.regress_columns(t, weights) if supervised else w
        Q[a] = F.regress_columns(t, weights)
        left.append([weights @ E.deflate(t, P[a]), weights @ F.deflate(t, Q[a])])

    W, P, Q, T = (M[: len(left) - 1] for M in (W, P, Q, T))
    return Factors(W, P, rotations(W, P), Q, (T * T) @ weights, T), np.array(left), stalled


def _iterate(
    E: Gapped, F: Gapped | None, weights: Array, start: Array, x_squares: Array
) -> tuple[Array, Array, Array, bool]:
    """Alternate the regressions of one component. Return w, t, ‖Eᵀu‖ / ‖u‖, and if w settled."""
    # A mix of all columns, since any single one can be orthogonal to the answer.
    u = (F or E).regress_rows(start)
    w = step = np.zeros(E.values.shape[1])
    stride = 1.0
    for iteration in range(MAX_ITERATIONS):
        slopes = E.regress_columns(u, weights)
        covariance = length(slopes) * np.sqrt(weights @ (u * u))
        last, step = step, unit(slopes) - w
        # Gaps can make w swing to and fro for ever. Shorter steps have the same fixed point.
        if iteration > 1 and dot(step, last) < -0.5 * length(step) * length(last):
            stride = max(stride / 2, 1 / 64)
        w = unit(w + stride * step)
        t = E.regress_rows(w)
        rounding = 4 * EPS * np.sqrt(x_squares) / (covariance + TINY**0.25)
        if (F and len(start) == 1) or length(step) <= _TOLERANCE + rounding:
            return w, t, covariance, True
        u = F.regress_rows(unit(F.regress_columns(t, weights))) if F else t
    return w, t, covariance, False


def score_with_gaps(E: Array, W: Array, P: Array) -> tuple[Array, Array, Array]:
    """Score centred and scaled rows (n, p) one component at a time, as fitting does.

    Return T (n, A), the SPE after 0, 1, … components (n, A + 1), and the residual (n, p).
    """
    rows = Gapped.of(E.copy())
    T, spe = np.empty((len(E), len(W))), np.empty((len(E), len(W) + 1))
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

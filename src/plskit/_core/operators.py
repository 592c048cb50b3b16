"""What NIPALS and the SVD ask of the data: the products of the score t = E₀r, given r.

`Rows` answers from the rows themselves, at full accuracy. `CrossProducts` answers from E₀ᵀE₀,
which is faster but squares the condition number, so it estimates its own error.
Every array may carry leading batch axes: folds, resamples or permutations.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from plskit._core.algebra import (
    EPS,
    TINY,
    Array,
    dot,
    length,
    matvec,
    project_off,
    sum_squares,
    vecmat,
)
from plskit._core.matrix import Matrix, product
from plskit._core.scaling import Standard


@dataclass
class Factors:
    """Components as rows: W, P, R (..., A, p); Q (..., A, m); tᵀt (..., A); T (..., A, n).

    A component that a member could not fit is all zeros. T is times the root of the row weights.
    """

    W: Array
    P: Array
    R: Array
    Q: Array
    tt: Array
    T: Array | None = None


def rank_blur(formed: Array | float, total: Array | float, offset: Array) -> Array:
    """Return b (..., p) such that a score t = E₀r with ‖t‖ ≤ ‖b ∘ r‖ is rounding and no more.

    One part is the rounding in the product. The other is that in the input, whose columns lay
    `offset` from zero: a column that equals another plus 10,000 adds no rank.
    """
    in_product = 16 * np.sqrt(offset.shape[-1] * np.asarray(formed))
    return EPS * (in_product[..., None] + np.sqrt(total)[..., None] * np.abs(offset))


class Rows:
    """The rows of E₀ = root ∘ (Z − mean) ∘ gain, and the deflated responses F (..., m, n).

    `mean`, `gain` and `root`, the square root of the row weights, may be None. `formed` is the
    sum of squares of the numbers that enter the products.
    """

    def __init__(
        self,
        Z: Matrix,
        F: Array,
        formed: Array,
        blur: Array,
        root: Array | None = None,
        mean: Array | None = None,
        gain: Array | None = None,
    ) -> None:
        self.Z, self.root, self.mean, self.gain = Z, root, mean, gain
        self.F, self.formed, self.blur = np.array(F, order="C"), formed, blur
        self.batch, self.m, self.p = F.shape[:-2], F.shape[-2], Z.shape[1]
        self._blocks = list(Z.blocks()) if Z.direct else None
        self._u: Array | None = None

    def apply(self, r: Array, less: Array | None = None) -> tuple[Array, Array]:
        """Return t = E₀r − less and E₀ᵀt, for one trip to memory."""
        r = r if self.gain is None else r * self.gain
        shift = None if self.mean is None else dot(r, self.mean)[..., None]
        parts = []
        g: Any = None
        for rows, block in self._blocks or self.Z.blocks():
            t = product(r, block.T)
            if shift is not None:
                t -= shift
            if self.root is not None:
                t *= self.root[..., rows]
            if less is not None:
                t -= less[..., rows]
            part = product(t if self.root is None else t * self.root[..., rows], block)
            g = part if g is None else np.add(g, part, out=g)
            parts.append(t)
        t = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)
        if self.mean is not None:
            g -= self.mean * (t.sum(axis=-1) if self.root is None else dot(t, self.root))[..., None]
        if self.gain is not None:
            g *= self.gain
        return t, g

    def times(self, V: Array) -> Array:
        """Return E₀v for each row of V (..., k, p)."""
        V = V if self.gain is None else V * self.gain[..., None, :]
        T = self.Z.times(V)
        if self.mean is not None:
            T -= matvec(V, self.mean)[..., None]
        return T if self.root is None else T * self.root[..., None, :]

    def combine(self, U: Array) -> Array:
        """Return E₀ᵀu for each row of U (..., k, n)."""
        U = U if self.root is None else U * self.root[..., None, :]
        G = self.Z.combine(U)
        if self.mean is not None:
            G -= U.sum(axis=-1, keepdims=True) * self.mean[..., None, :]
        return G if self.gain is None else G * self.gain[..., None, :]

    def start(self, factors: Factors) -> Array:
        """Make room for the scores, and return S = FᵀE₀."""
        factors.T = self._T = np.zeros((*factors.tt.shape, self.Z.shape[0]))
        self._exact_fit = (4 * EPS) ** 2 * sum_squares(self.F)
        return self._covariance(factors.W[..., :0, :])

    def _covariance(self, W: Array) -> Array:
        S = self.combine(self.F)
        if W.size:  # twice, since what is removed may dwarf what is left
            S = project_off(project_off(S, W), W)
        size, left = sum_squares(S), sum_squares(self.F)
        noise = EPS**2 * self.formed * left
        alive = (size > noise) & (left > self._exact_fit)
        self._stale = np.where(alive, np.maximum(1e-6 * size, noise), -1.0)[()]
        return np.multiply(S, alive[..., None, None], out=S)

    def refresh(self, S: Array, W: Array) -> Array:
        """Return S, recomputed once deflation has cancelled three digits; 0 if none is left."""
        return self._covariance(W) if np.count_nonzero(sum_squares(S) < self._stale) else S

    def score(self, r: Array, S: Array, done: Factors, a: int) -> tuple[Array, Array, Array, Array]:
        """Form score a, deflate F by it, and return r, tᵀt, E₀ᵀt and Fᵀt; zeros at the rank."""
        t, Et = self.apply(r)
        if a:  # rounding leaves a trace of the earlier scores in t
            T = self._T[..., :a, :]
            overlap = matvec(T, t)
            Et -= vecmat(overlap, done.P[..., :a, :])
            overlap /= done.tt[..., :a] + TINY
            t -= vecmat(overlap, T)
            r -= vecmat(overlap, done.R[..., :a, :])
        tt, rounding = dot(t, t), self.blur * r
        spent = tt < dot(rounding, rounding)
        if np.count_nonzero(spent):
            keep = ~spent[..., None]
            r, t, Et, tt = r * keep, t * keep, Et * keep, tt * ~spent
            self.F *= keep[..., None]
            self._stale = np.where(spent, np.inf, self._stale)
        self._T[..., a, :] = t
        Ft = matvec(self.F, t)
        self.F -= (Ft / (tt + TINY)[..., None])[..., None] * t[..., None, :]
        return r, tt, Et, Ft

    def advance(self, v: Array, beta: Array) -> tuple[Array, Array]:
        """Take one Golub–Kahan step, αu = E₀v − βu, and return α and E₀ᵀu."""
        t, g = self.apply(v, None if self._u is None else beta[..., None] * self._u)
        alpha = length(t)
        shrink = (1 / (alpha + TINY))[..., None]
        self._u = t * shrink
        return alpha, g * shrink


class CrossProducts:
    """The data as S = F₀ᵀE₀ (..., m, p), ‖F₀‖², and a way to multiply by ZᵀZ.

    `x`, if given, is the centring and scaling that takes Z to E₀. `formed` is the sum of squares
    of the numbers that entered the product.
    """

    def __init__(
        self,
        multiply: Callable[[Array], Array],
        S: Array,
        formed: Array,
        y_spread: Array,
        x: Standard | None = None,
    ) -> None:
        self.multiply, self.x, self.S, self.formed = multiply, x, S, formed
        self.batch, (self.m, self.p) = S.shape[:-2], S.shape[-2:]
        self._noise = EPS * formed
        # Without the rows, the residual of F is known to half its digits.
        self._no_covariance = EPS**3 * formed * y_spread
        # The relative error of each member. It lies 3 to 100 times above the true one.
        self.error = self._noise / ((formed if x is None else x.spread) + TINY)
        # Keeps the Cholesky steps of `advance` away from a negative pivot.
        self.ridge = 16 * self._noise + TINY

    def apply(self, r: Array) -> Array:
        """Return E₀ᵀE₀r."""
        if self.x is None:
            return self.multiply(r)
        total, mean, gain = self.x[:3]
        r = r if gain is None else r * gain
        g = self.multiply(r)
        g -= (total * dot(r, mean))[..., None] * mean
        return g if gain is None else np.multiply(g, gain, out=g)

    def start(self, factors: Factors) -> Array:
        """Return S = FᵀE₀."""
        return self.refresh(self.S.copy(), factors.W)

    def refresh(self, S: Array, W: Array) -> Array:
        """Return S, or 0 for the members that have no covariance left."""
        spent = sum_squares(S) <= self._no_covariance
        return S * ~spent[..., None, None] if np.count_nonzero(spent) else S

    def score(self, r: Array, S: Array, done: Factors, a: int) -> tuple[Array, Array, Array, Array]:
        """Return r, tᵀt, E₀ᵀt and Fᵀt; zeros where no digit of tᵀt is right."""
        Et = self.apply(r)
        tt, rounding = dot(r, Et), self._noise * dot(r, r)
        error = rounding / (np.maximum(tt, rounding) + TINY)
        self.error = np.maximum(self.error, error)
        lost = self.error > 0.1
        if np.count_nonzero(lost):
            r, Et, tt = r * ~lost[..., None], Et * ~lost[..., None], tt * ~lost
        return r, tt, Et, matvec(S, r)

    def advance(self, v: Array, beta: Array) -> tuple[Array, Array]:
        """Take the Golub–Kahan step of `Rows.advance` for E₀ᵀE₀ + ridge, without forming u."""
        g = self.apply(v) + self.ridge[..., None] * v
        alpha = np.sqrt(np.maximum(dot(v, g) - beta**2, self.ridge / 2))
        return alpha, g / alpha[..., None]

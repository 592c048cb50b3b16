"""What NIPALS and the SVD ask of the data: the products of the score t = E₀r, given r.

`Rows` answers from the rows themselves, at full accuracy. `CrossProducts` answers from E₀ᵀE₀,
which is faster but squares the condition number, so it estimates its own error.
Every array may carry leading batch axes: folds, resamples or permutations.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from plskit._core.scaling import dwarfing
from plskit._core.sums import Standard
from plskit._linalg.algebra import (
    EPS,
    TINY,
    Array,
    Mask,
    dot,
    length,
    matvec,
    project_off,
    sum_squares,
    vecmat,
)
from plskit._linalg.matrix import Matrix, product

_SUSPECT = 1e14  # a score within seven digits of its rounding


@dataclass
class Factors:
    """Components as rows: W, P, R (..., A, p); Q (..., A, m); tᵀt (..., A); T (..., A, n).

    A component that a member could not fit has zeros in P, Q and tᵀt.
    T carries the root of the row weights.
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
    return np.asarray(EPS * (in_product[..., None] + np.sqrt(total)[..., None] * np.abs(offset)))


def column_blur(norms: Array, total: Array | float, offset: Array) -> tuple[Array, Array]:
    """Return `rank_blur`, and the squares that it rests on, for columns with these norms.

    A column that dwarfs the others blurs a score only as far as the score draws on it.
    """
    large = norms * dwarfing(norms)
    ordinary = dot(norms - large, norms - large)
    return rank_blur(ordinary, total, offset) + 16 * EPS * np.sqrt(len(norms)) * large, ordinary


def is_rounding(tt: Array, covariance: Array, y_variance: Array, rounding: Array) -> Mask:
    """Tell whether a PLS score, with ‖b ∘ r‖² = `rounding`, is no real component.

    Either it is rounding itself, or it is small and rounding explains its squared covariance
    ‖Fᵀt‖²: then it is a trace of a real direction, and would fit the noise in the input.
    """
    return (tt < rounding) | ((tt < _SUSPECT * rounding) & (covariance < y_variance * rounding))


class Rows:
    """The rows of E₀ = root ∘ (Z − mean) ∘ gain, and the deflated responses F (..., m, n).

    `mean`, `gain` and `root`, the square root of the row weights, may be None. `formed` is the
    sum of squares of the numbers that enter the products. `S` is F₀ᵀE₀, if it is known already.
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
        S: Array | None = None,
        ordinary: Array | None = None,
    ) -> None:
        self.ordinary = formed if ordinary is None else ordinary
        self.Z, self.root, self.mean, self.gain = Z, root, mean, gain
        self.F, self.formed, self.blur = np.array(F, order="C"), formed, blur
        self.batch, self.m, self.p = F.shape[:-2], F.shape[-2], Z.shape[1]
        self._blocks = list(Z.blocks(100)) if Z.direct else []
        self._u: Array | None = None
        self._S, self.floor = S, 16 * EPS * np.sqrt(self.ordinary)

    def apply(self, r: Array, less: Array | None = None) -> tuple[Array, Array]:
        """Return t = E₀r − less and E₀ᵀt, for one trip to memory."""
        r = r if self.gain is None else r * self.gain
        shift = None if self.mean is None else dot(r, self.mean)[..., None]
        parts: dict[int, Array] = {}
        g: Any = None
        for rows, block in self._blocks or self.Z.blocks():
            t = parts[rows.start] = product(r, block.T)
            if shift is not None:
                t -= shift
            if self.root is not None:
                t *= self.root[..., rows]
            if less is not None:
                t -= less[..., rows]
            part = product(t if self.root is None else t * self.root[..., rows], block)
            g = part if g is None else np.add(g, part, out=g)
        if len(parts) > 1:
            t = np.concatenate([parts[start] for start in sorted(parts)], axis=-1)
            self._blocks.reverse()  # the next trip starts with what is still in cache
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
        self._weak = np.maximum(1e-7 * self.formed, _SUSPECT * self.blur.max(axis=-1) ** 2)
        self._exact_fit = (4 * EPS) ** 2 * sum_squares(self.F)
        return self._judged(self.combine(self.F) if self._S is None else self._S)

    def _judged(self, S: Array) -> Array:
        """Take note of a fresh S, and return it with zeros where no covariance is left."""
        self._size, left = sum_squares(S), sum_squares(self.F)
        noise = EPS**2 * self.ordinary * left
        alive = (self._size > noise) & (left > self._exact_fit)
        self._stale = np.maximum(1e-6 * self._size, noise) * alive
        return np.multiply(S, alive[..., None, None], out=S)

    def refresh(self, S: Array, W: Array) -> Array:
        """Return S, recomputed from the rows where that would win back lost digits."""
        size = sum_squares(S)
        if not np.count_nonzero(stale := size < self._stale):
            return S
        # S carries the rounding of its last fresh value. A new one would carry that of ‖E₀‖‖F‖.
        anew = self.ordinary * sum_squares(self.F)
        if not np.count_nonzero(stale & ((self._size > 1e3 * anew) | (size < 1e-16 * anew))):
            return S
        # A new S no longer follows from the last loading, so later scores overlap earlier ones.
        self._weak = np.full(self.batch, np.inf)
        # Twice, since what is removed may dwarf what is left.
        return self._judged(project_off(project_off(self.combine(self.F), W), W))

    def score(self, r: Array, S: Array, done: Factors, a: int) -> tuple[Array, Array, Array]:
        """Form score a, deflate F by it, and return tᵀt, E₀ᵀt and Fᵀt; zeros at the rank."""
        t, Et = self.apply(r)
        tt = dot(t, t)
        if np.count_nonzero(tt / (dot(r, r) + TINY) < self._weak):
            tt = self._purify(r, t, Et, done, a)
        self._T[..., a, :] = t
        Ft = matvec(self.F, t)
        self.F -= (Ft / (tt + TINY)[..., None])[..., None] * t[..., None, :]
        return tt, Et, Ft

    def _purify(self, r: Array, t: Array, Et: Array, done: Factors, a: int) -> Array:
        """Rid a weak score of the rounding along the earlier ones, in place. Return tᵀt."""
        if a:
            T = self._T[..., :a, :]
            overlap = matvec(T, t)
            Et -= vecmat(overlap, done.P[..., :a, :])
            overlap /= done.tt[..., :a] + TINY
            t -= vecmat(overlap, T)
            r -= vecmat(overlap, done.R[..., :a, :])
        tt, blurred = dot(t, t), self.blur * r
        rounding = dot(blurred, blurred)
        if np.count_nonzero(tt < _SUSPECT * rounding):
            Ft = matvec(self.F, t)
            real = ~is_rounding(tt, dot(Ft, Ft), sum_squares(self.F) / t.shape[-1], rounding)
            for M in (t, Et, self.F.swapaxes(0, -2)):
                M *= real[..., None]
            tt, self._stale = tt * real, np.where(real, self._stale, np.inf)
        return tt

    def advance(self, v: Array, beta: Array) -> tuple[Array, Array]:
        """Take one Golub–Kahan step, αu = E₀v − βu, and return α and E₀ᵀu."""
        t, g = self.apply(v, None if self._u is None else beta[..., None] * self._u)
        alpha = length(t)
        shrink = (1 / (alpha + TINY))[..., None]
        self._u = t * shrink
        return alpha, g * shrink


class CrossProducts:
    """The data as S = F₀ᵀE₀ (..., m, p), ‖F₀‖², and a way to multiply by ZᵀZ.

    `x`, if given, is the centring and scaling that takes Z to E₀, and `without` holds rows of Z
    (..., h, p), with their weights, that the member leaves out. `formed` is the sum of squares of
    the numbers that entered the product.
    """

    def __init__(
        self,
        multiply: Callable[[Array], Array],
        S: Array,
        formed: Array,
        y_spread: Array,
        x: Standard | None = None,
        without: tuple[Array, Array] | None = None,
    ) -> None:
        self.multiply, self.S, self.formed = multiply, S, formed
        self.batch, (self.m, self.p) = S.shape[:-2], S.shape[-2:]
        self._gain, self._less = None if x is None else x.gain, without
        if x is not None:  # centring takes out one more row: the mean, with the total weight
            mean, total = x.mean[..., None, :], x.total[..., None]
            self._less = (
                (mean, total)
                if without is None
                else (
                    np.concatenate([without[0], mean], axis=-2),
                    np.concatenate([without[1], total], axis=-1),
                )
            )
        self._noise = EPS * formed
        # Without the rows, the residual of F is known to half its digits.
        self._no_covariance = EPS**3 * formed * y_spread
        # The relative error of each member. It lies 3 to 100 times above the true one.
        self.error = self._noise / ((formed if x is None else x.spread) + TINY)
        # Keeps the Cholesky steps of `advance` away from a negative pivot.
        self.ridge = 1e4 * self._noise + TINY
        self.floor = np.sqrt(2 * self.ridge)

    def apply(self, r: Array) -> Array:
        """Return E₀ᵀE₀r."""
        r = r if self._gain is None else r * self._gain
        g = self.multiply(r)
        if self._less is not None:
            rows, weights = self._less
            g -= vecmat(matvec(rows, r) * weights, rows)
        return g if self._gain is None else np.multiply(g, self._gain, out=g)

    def start(self, factors: Factors) -> Array:
        """Return S = FᵀE₀."""
        return self.refresh(self.S.copy(), factors.W)

    def refresh(self, S: Array, W: Array) -> Array:
        """Return S, or 0 for the members that have no covariance left."""
        spent = sum_squares(S) <= self._no_covariance
        return S * ~spent[..., None, None] if np.count_nonzero(spent) else S

    def score(self, r: Array, S: Array, done: Factors, a: int) -> tuple[Array, Array, Array]:
        """Return tᵀt, E₀ᵀt and Fᵀt; zeros for a member whose error has passed all bounds."""
        Et = self.apply(r)
        tt, Ft, rounding = dot(r, Et), matvec(S, r), self._noise * dot(r, r)
        self.error = np.maximum(self.error, rounding / (np.maximum(tt, rounding) + TINY))
        if np.count_nonzero(lost := self.error > 0.1):
            return tt * ~lost, Et * ~lost[..., None], Ft * ~lost[..., None]
        return tt, Et, Ft

    def advance(self, v: Array, beta: Array) -> tuple[Array, Array]:
        """Take the Golub–Kahan step of `Rows.advance` for E₀ᵀE₀ + ridge, without forming u."""
        g = self.apply(v) + self.ridge[..., None] * v
        pivot = dot(v, g) - beta**2
        if np.count_nonzero(lost := ~(pivot > self.ridge / 4)):  # rounding has outgrown the ridge
            self.error = np.where(lost, 1.0, self.error)
            pivot, g = np.where(lost, self.ridge, pivot), g * ~lost[..., None]
        alpha = np.sqrt(pivot)
        return alpha, g / alpha[..., None]

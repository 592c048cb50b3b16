"""Centring and scaling: learned exactly from the rows, or quickly from their sums."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from plskit._core.algebra import EPS, TINY, Array, Mask, dot, ratio, safe_length
from plskit._core.matrix import SMALL, Matrix, Raw, dense, is_sparse

Scale: TypeAlias = bool | Literal["pareto"]

# Between these magnitudes, the fourth powers that PLS2 forms stay within float64.
LEAST, MOST = 1e-60, 1e60
# A column this many spreads from zero is centred entry by entry, not after the product.
FAR = 100.0


class Scaling(NamedTuple):
    """The map from X to E₀ = (X − mean) ∘ gain, with ‖E₀‖ and the columns that are not zero."""

    mean: Array
    gain: Array
    norm: float
    varies: Mask


def _gain(norms: Array, total: Array | float, scale: Scale) -> Array:
    """Return what multiplies columns with these centred norms; 0 for a constant one."""
    gain = ratio(np.sqrt(np.maximum(total - 1, total / 2)), norms)
    return np.sqrt(gain) if scale == "pareto" else gain


def learn(
    X: Raw, weights: Array | None, center: bool, scale: Scale, gaps: Mask | None = None
) -> Scaling:
    """Learn the scaling of a dense X in two passes, exactly at any offset and magnitude."""
    n, p = X.shape
    w = np.ones(n) if weights is None else weights
    # Measured from an entry of its own, a constant column is exactly zero.
    total, first = w.sum(), np.array(X[w.argmax()], dtype=np.float64)
    if gaps is None or not gaps.any():
        mean = first + Matrix(X, first).combine(w) / total
    else:
        lacking = np.flatnonzero(np.isnan(first))
        first[lacking] = np.nan_to_num(X[(~gaps[:, lacking].T * w).argmax(axis=1), lacking])
        total, X = Matrix(~gaps).combine(w), np.where(gaps, first, X)
        mean = first + Matrix(X, first).combine(w) / (total + TINY)
        np.copyto(X, mean, where=gaps)
    norms = _column_norms(Matrix(X, mean), weights)
    gain = _gain(norms, total, scale) if scale else np.ones(p)
    if not center:
        norms, mean = np.hypot(norms, np.sqrt(total) * mean), np.zeros(p)
    norms *= gain
    return Scaling(mean, gain, float(safe_length(norms)), norms > 0)


def _column_norms(E: Matrix, weights: Array | None) -> Array:
    norms = np.sqrt(E.column_squares(weights))
    if not LEAST < norms.min(initial=1) <= norms.max(initial=1) < MOST:
        # Their squares may have left the range of float64.
        doubtful = np.flatnonzero(~((norms > LEAST) & (norms < MOST)))
        norms[doubtful] = 0
        for rows, block in E.blocks():
            part = block[:, doubtful].T * (1.0 if weights is None else np.sqrt(weights[rows]))
            norms[doubtful] = np.hypot(norms[doubtful], safe_length(part))
    return norms


class Shifted(NamedTuple):
    """X as Z + origin, with Z near enough to zero to be centred after each product.

    `varies` marks the columns that are not constant, where Z does not hold the others as zeros.
    """

    Z: Matrix
    origin: Array
    varies: Array | None


def shift(
    X: Raw, weights: Array | None, center: bool, scale: Scale, copy_up_to: int = SMALL
) -> Shifted | None:
    """Choose an origin from a few rows. Return None if the magnitudes need `learn`'s care."""
    n, p = X.shape
    used = range(n) if weights is None else np.flatnonzero(weights)
    sample = dense(X[[used[(2 * i + 1) * len(used) // 14] for i in range(7)]])
    a, b, c = sample[::3]
    # The median of three: one wild row cannot move it, and a constant column has its own value.
    origin = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    spread = np.maximum(sample.max(axis=0) - origin, origin - sample.min(axis=0))
    size = np.maximum(spread, np.abs(origin) * EPS)
    smallest = size.min(initial=1.0, where=size > 0) if scale else size.max() or 1.0
    if smallest < LEAST or size.max() > MOST:
        return None
    if not center:
        return Shifted(Matrix(X), np.zeros(p), None)
    if not is_sparse(X) and n * p <= copy_up_to:
        return Shifted(Matrix(np.subtract(X, origin, order="C")), origin, None)
    far = np.abs(origin) > FAR * np.maximum(
        spread, 0 if scale else np.sqrt(dot(spread, spread) / p)
    )
    far |= (spread == 0) & (origin != 0)
    if is_sparse(X):
        origin = origin * far
        return Shifted(Matrix(X, origin if far.any() else None), origin, None)
    constant = _constant(X, weights, origin, far & (spread == 0))
    if np.any(far & ~constant):
        return Shifted(Matrix(X, origin), origin, None)
    return Shifted(Matrix(X), np.zeros(p), np.where(constant, 0.0, 1.0) if constant.any() else None)


def _constant(X: Raw, weights: Array | None, values: Array, suspects: Mask) -> Mask:
    """Clear the suspected columns that differ from `values` in any row that counts."""
    step = max(1, SMALL // X.shape[1])
    for start in range(0, len(X), step):
        columns = np.flatnonzero(suspects)
        if not columns.size:
            break
        differs = X[start : start + step, columns] != values[columns]
        if weights is not None:
            differs &= weights[start : start + step, None] > 0
        suspects[columns] = ~differs.any(axis=0)
    return suspects


class Standard(NamedTuple):
    """The scaling of each member of a batch, from sums about the origin.

    `spread` is ‖E₀‖², and `formed` the larger sum of squares from which it was obtained by
    subtraction. Rounding errors are proportional to `formed`. A gain of None means 1.
    """

    total: Array
    mean: Array
    gain: Array | None
    spread: Array
    formed: Array

    def scaled(self, V: Array) -> Array:
        """Multiply rows V (..., k, p) by the gain."""
        return V if self.gain is None else V * self.gain[..., None, :]


def standard(
    total: Array,
    sums: Array,
    squares: Array,
    center: bool,
    scale: Scale,
    varies: Array | None = None,
    formed: Array | None = None,
) -> Standard:
    """Derive the scaling from the total weight (...,), and the sums and squares (..., p).

    Unless `scale` or `varies` is given, the squares may come summed over the columns. If they are
    themselves a difference, `formed` holds the squares before the subtraction.
    """
    formed = squares if formed is None else formed
    mean = sums / total[..., None]
    if scale or varies is not None:
        centred = np.maximum(squares - sums * mean, EPS * formed) if center or scale else squares
        gain = _gain(np.sqrt(centred), total[..., None], scale) if scale else np.ones_like(mean)
        gain *= 1.0 if varies is None else varies
        factors = gain * gain
        spread = dot(centred if center else squares, factors)
        return Standard(total, mean * center, gain, spread, dot(formed, factors))
    formed = formed.sum(axis=-1) + np.zeros(total.shape)
    spread = np.maximum(squares.sum(axis=-1) - center * dot(sums, mean), EPS * formed)
    return Standard(total, mean if center else np.zeros_like(mean), None, spread, formed)

"""Centring and scaling from sums about an origin, which needs no centred copy of X."""

from typing import NamedTuple

import numpy as np

from plskit._core.algebra import EPS, TINY, Array, Mask, dot
from plskit._core.matrix import SMALL, Matrix, Raw, dense, is_sparse
from plskit._core.scaling import FAR, LEAST, MOST, Scale, gain_for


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
    subtraction. Rounding errors are proportional to `formed`. `loss` is the largest factor by which
    that subtraction magnified the rounding in a column's scale. A gain of None means 1.
    """

    total: Array
    mean: Array
    gain: Array | None
    spread: Array
    formed: Array
    loss: Array | float = 1.0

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
        gain = gain_for(np.sqrt(centred), total[..., None], scale) if scale else np.ones_like(mean)
        gain *= 1.0 if varies is None else varies
        factors = gain * gain
        spread = dot(centred if center else squares, factors)
        counted = formed if varies is None else formed * varies
        loss = np.max(counted / (centred + TINY), axis=-1, initial=1) if scale else 1.0
        return Standard(total, mean * center, gain, spread, dot(formed, factors), loss)
    formed = formed.sum(axis=-1) + np.zeros(total.shape)
    spread = np.maximum(squares.sum(axis=-1) - center * dot(sums, mean), EPS * formed)
    return Standard(total, mean if center else np.zeros_like(mean), None, spread, formed)

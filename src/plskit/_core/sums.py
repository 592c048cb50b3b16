"""Centring and scaling from sums about an origin, which needs no centred copy of X."""

from typing import NamedTuple

import numpy as np

from plskit._core.scaling import CONSTANT_SPREAD, FAR, Scale, gain_for, is_constant
from plskit._linalg.algebra import EPS, LEAST, MOST, TINY, Array, Mask, dot
from plskit._linalg.matrix import SMALL, Matrix, Raw, dense, is_sparse, spans


class Shifted(NamedTuple):
    """X as Z + origin, with Z near enough to zero to be centred after each product.

    `varies` marks the columns that are not constant, where Z does not hold the others as zeros.
    `noisy` marks those that are constant only up to rounding.
    """

    Z: Matrix
    origin: Array
    varies: Array | None
    noisy: Mask = np.zeros(1, dtype=bool)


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
    rounding = CONSTANT_SPREAD * np.abs(origin)
    suspects = (spread <= rounding) & (origin != 0)
    departure = _largest_departure(X, weights, origin, suspects)
    constant = departure <= rounding
    noisy = constant & (departure > 0)
    varies = 1.0 - constant if constant.any() else None
    if not is_sparse(X) and n * p <= copy_up_to:
        return Shifted(Matrix(np.subtract(X, origin, order="C")), origin, varies, noisy)
    far = np.abs(origin) > FAR * np.maximum(
        spread, 0 if scale else np.sqrt(dot(spread, spread) / p)
    )
    far |= suspects
    if is_sparse(X):
        origin = origin * far
        return Shifted(Matrix(X, origin if far.any() else None), origin, varies, noisy)
    if np.any(far & ~constant):
        return Shifted(Matrix(X, origin), origin, varies, noisy)
    return Shifted(Matrix(X), np.zeros(p), varies, noisy)


def _largest_departure(X: Raw, weights: Array | None, values: Array, suspects: Mask) -> Array:
    """Return how far the suspected columns stray from `values` in the rows that count."""
    departure, columns = np.full(len(values), np.inf), np.flatnonzero(suspects)
    if columns.size:
        departure[columns] = 0
        for rows in spans(X.shape[0], SMALL // (len(columns) if is_sparse(X) else X.shape[1])):
            block = np.abs(dense(X[rows, columns]) - values[columns])
            block = block if weights is None else block[weights[rows] > 0]
            departure[columns] = np.maximum(departure[columns], block.max(axis=0, initial=0))
    return departure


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
    offset: Array | float = 0.0,
) -> Standard:
    """Derive the scaling from the total weight (...,), and the sums and squares (..., p).

    Unless `scale` or `varies` is given, the squares may come summed over the columns. If they are
    themselves a difference, `formed` holds the squares before the subtraction. The origin lies
    `offset` from zero.
    """
    formed = squares if formed is None else formed
    mean = sums / total[..., None]
    if scale or varies is not None:
        centred = np.maximum(squares - sums * mean, EPS * formed) if center or scale else squares
        gain = gain_for(np.sqrt(centred), total[..., None], scale) if scale else np.ones_like(mean)
        gain *= 1.0 if varies is None else varies
        if scale:
            gain *= ~is_constant(np.sqrt(centred), total[..., None], np.abs(mean) + offset)
        factors = gain * gain
        spread = dot(centred if center else squares, factors)
        counted = formed if varies is None else formed * varies
        loss = np.max(counted / (centred + TINY), axis=-1, initial=1) if scale else 1.0
        return Standard(total, mean * center, gain, spread, dot(formed, factors), loss)
    formed = formed.sum(axis=-1) + np.zeros(total.shape)
    spread = np.maximum(squares.sum(axis=-1) - center * dot(sums, mean), EPS * formed)
    return Standard(total, mean if center else np.zeros_like(mean), None, spread, formed)

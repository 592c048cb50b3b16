"""Centring and scaling from sums about an origin, which needs no centred copy of X."""

from typing import NamedTuple

import numpy as np

from plskit._core.scaling import Scale, gain_for, is_constant
from plskit._linalg.algebra import EPS, LEAST, MOST, TINY, Array, Mask, dot


class Sums(NamedTuple):
    """Weighted sums over each member's rows: of the weights (...,), values and squares (..., p).

    The squares may come summed over the columns (..., 1), where no column has a gain of its own.
    If they are a difference, `raw_squares` holds them before the subtraction.
    """

    total: Array
    values: Array
    squares: Array
    raw_squares: Array | None = None


class Standard(NamedTuple):
    """The centring and scaling of each member of a batch. A gain of None means 1.

    `spread` is ‖E₀‖². It was obtained by subtraction from `raw_squares` (..., p) or (..., 1), to
    which rounding errors are proportional. `loss` is the largest factor by which that subtraction
    magnified the rounding in a column's scale.
    """

    total: Array
    mean: Array
    gain: Array | None
    spread: Array
    raw_squares: Array
    loss: Array

    def scaled(self, V: Array) -> Array:
        """Multiply rows V (..., k, p) by the gain."""
        return V if self.gain is None else V * self.gain[..., None, :]


def standard(
    sums: Sums, center: bool, scale: Scale, offset: Array, varies: Array | None
) -> Standard:
    """Derive the scaling from sums about an origin that lies `offset` from zero.

    `varies` (p,) is 0 for the columns that are known to be constant, and else 1.
    """
    total, values, squares, raw_squares = sums
    raw_squares = squares if raw_squares is None else raw_squares
    mean = values / total[..., None]
    shift = values * mean if squares.shape[-1] > 1 else dot(values, mean)[..., None]
    centred = np.maximum(squares - shift, EPS * raw_squares) if center or scale else squares
    gain = None if varies is None else np.broadcast_to(varies, mean.shape)
    losses = raw_squares / (centred + TINY)
    if scale:
        norms = np.sqrt(centred)
        varying = ~is_constant(norms, total[..., None], np.abs(mean) + offset)
        gain = gain_for(norms * varying, total[..., None], scale) * (1.0 if gain is None else gain)
    left = centred if center else squares
    if gain is not None:
        left = left * gain**2
        raw_squares = raw_squares * gain**2
        losses = losses if varies is None else losses * varies
    loss = losses.max(axis=-1, initial=1)
    return Standard(total, mean if center else 0 * mean, gain, left.sum(axis=-1), raw_squares, loss)


def in_range(raw_squares: Array) -> Mask:
    """Tell for each member whether its products can neither overflow nor vanish."""
    size = raw_squares.sum(axis=-1)
    return np.asarray(((size > LEAST**2) | (size == 0)) & (size < MOST**2))

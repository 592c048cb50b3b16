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
    left = centred if center else squares
    losses = raw_squares / (centred + TINY)
    gain = None if varies is None else np.broadcast_to(varies, mean.shape)
    if scale:
        norms = np.sqrt(centred)
        norms *= ~is_constant(norms, total[..., None], np.abs(mean) + offset)
        gain = gain_for(norms if varies is None else norms * varies, total[..., None], scale)
    if gain is not None:
        left = left * gain**2
        raw_squares = raw_squares * gain**2
    if varies is not None:
        losses *= varies
    return Standard(
        total=total,
        mean=mean if center else np.zeros(mean.shape),
        gain=gain,
        spread=np.add.reduce(left, axis=-1),
        raw_squares=raw_squares,
        loss=np.maximum.reduce(losses, axis=-1, initial=1),
    )


def in_range(squares: Array) -> Mask:
    """Tell from each member's sum of squares whether its products neither overflow nor vanish."""
    return np.asarray(((squares > LEAST**2) | (squares == 0)) & (squares < MOST**2))

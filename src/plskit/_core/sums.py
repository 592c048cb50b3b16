"""Centring and scaling from sums about an origin, which needs no centred copy of X."""

import numpy as np

from plskit._core.scaling import Scale, Scaling, gain_for, is_constant
from plskit._linalg.algebra import EPS, LEAST, MOST, TINY, Array, Mask, dot


def from_sums(
    total: Array,
    sums: Array,
    squares: Array,
    center: bool,
    scale: Scale,
    offset: Array,
    varies: Array | None,
    *,
    raw_squares: Array | None = None,
    counts: Array | None = None,
) -> Scaling:
    """Derive each member's scaling from its weight (...,), and its weighted sums (..., p).

    The squares may come summed over the columns (..., 1), where no column has a gain of its own.
    If they are a difference, `raw_squares` holds them before the subtraction. The origin lies
    `offset` from zero. `varies` (p,) is 0 for the columns that are known to be constant. With
    gaps, `counts` (..., p) holds the weight of the entries present.
    """
    raw_squares = squares if raw_squares is None else raw_squares
    counts = total[..., None] if counts is None else counts
    mean = sums / counts
    shift = sums * mean if squares.shape[-1] > 1 else dot(sums, mean)[..., None]
    centred = np.maximum(squares - shift, EPS * raw_squares) if center or scale else squares
    norms = np.sqrt(centred if center else squares)
    losses = raw_squares / (centred + TINY)
    gain = None
    if varies is not None:
        gain = np.broadcast_to(varies, mean.shape)
        losses *= varies
    if scale:
        spreads = np.sqrt(centred)
        spreads *= ~is_constant(spreads, counts, np.abs(mean) + offset)
        gain = gain_for(spreads if varies is None else spreads * varies, counts, scale)
    if gain is not None:
        norms = norms * gain
        raw_squares = raw_squares * gain**2
    return Scaling(
        total=total,
        mean=mean if center else np.zeros(mean.shape),
        gain=gain,
        norms=norms,
        raw_squares=raw_squares,
        loss=np.maximum.reduce(losses, axis=-1, initial=1),
    )


def in_range(squares: Array) -> Mask:
    """Tell from each member's sum of squares whether its products neither overflow nor vanish."""
    return np.asarray(((squares > LEAST**2) | (squares == 0)) & (squares < MOST**2))

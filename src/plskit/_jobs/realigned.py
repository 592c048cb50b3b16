"""Correcting a model's predictions by a line, and moving its domain to the new instrument."""

from dataclasses import replace

import numpy as np

from plskit._core.components import Components
from plskit._linalg.algebra import Array, ratio, safe_length


def realigned(
    c: Components, new: Array, old: Array | None, Y: Array, with_slope: bool
) -> Components:
    """Return components whose predictions are the regression of Y (k, m) on the present ones.

    `new` (k, p) holds the processed standards, and `old` the same on the first instrument. The
    line alone would leave every new row far from the model. So the origin moves with the
    standards, and a slope is taken for another unit of X. Neither changes a prediction.
    """
    middle = new.mean(axis=0)
    predicted = (new - middle) @ c.coef.T
    slope = _slopes(predicted, Y) if with_slope else np.ones(Y.shape[1])
    unit = float(np.median(np.abs(slope))) or 1.0
    if old is None:  # the least scores that explain the standards' mean response
        per_score = c.y_loadings * c.score_norms[:, None]
        scores = (Y.mean(axis=0) - c.y_mean) @ np.linalg.pinv(per_score) * c.score_norms
        departure = ratio(scores @ c.P, c.x_gain)
    else:
        departure = old.mean(axis=0) - c.x_mean
    moved = replace(
        c, x_mean=middle - departure / unit, x_gain=c.x_gain * unit, Q=c.Q * slope / unit
    )
    return replace(moved, y_mean=Y.mean(axis=0) - moved.coef @ (departure / unit))


def _slopes(centred: Array, Y: Array) -> Array:
    sizes = safe_length(centred.T)
    along = np.vecdot(ratio(centred, sizes).T, (Y - Y.mean(axis=0)).T)
    return np.where(sizes > 0, ratio(along, sizes), 1)

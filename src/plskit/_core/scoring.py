"""Scores and squared residuals of complete rows, for one model or a batch.

`rows` is a sparse (h, p) or a dense (..., h, p) block, neither centred nor scaled.
"""

from typing import NamedTuple

import numpy as np

from plskit._core.components import Components
from plskit._linalg.algebra import Array, dot, matvec
from plskit._linalg.matrix import Raw, is_sparse, row_squares


def standardised(c: Components, rows: Array) -> Array:
    """Return dense rows centred and scaled."""
    E = np.subtract(rows, c.x_mean[..., None, :], order="C")
    if c.needed_gain is not None:
        E *= c.needed_gain[..., None, :]
    return E


def products(c: Components, rows: Raw, V: Array) -> Array:
    """Return the inner products (..., h, k) of the centred and scaled rows with V (..., k, p)."""
    if not is_sparse(rows) and rows.shape[-2] <= 2 * V.shape[-2]:  # scale whichever is smaller
        return np.asarray(standardised(c, rows) @ V.mT)
    V = V if c.needed_gain is None else V * c.needed_gain[..., None, :]
    result: Array = rows @ V.mT
    result -= matvec(V, c.x_mean)[..., None, :]
    return result


class Expanded(NamedTuple):
    """The scores, and the squared residuals, and the squares that those were taken from."""

    T: Array
    spe: Array
    raw_squares: Array


def expanded(c: Components, rows: Raw) -> Expanded:
    """Score a two-dimensional block without forming its residuals."""
    count = len(c.R)
    centre = c.x_mean * c.x_gain
    found = products(c, rows, np.vstack([c.R, c.P, centre]))
    T = found[:, :count]
    along = found[:, count:-1]
    squares = row_squares(rows, None if c.needed_gain is None else c.needed_gain**2)
    left = along - T @ (c.P @ c.P.T)
    spe = squares - 2 * found[:, -1] - dot(centre, centre) - dot(T, along + left)
    return Expanded(T, np.maximum(spe, 0), squares + dot(centre, centre))

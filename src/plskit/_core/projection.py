"""Scores and squared residuals of rows that a model has not seen.

`rows` is a sparse (h, p) or a dense (..., h, p) block, neither centred nor scaled.
"""

import numpy as np

from plskit._linalg.algebra import Array, dot, matvec
from plskit._linalg.matrix import Raw, is_sparse, row_squares


def inner(rows: Raw, mean: Array, gain: Array | None, V: Array) -> Array:
    """Return the inner products (..., h, k) of the centred and scaled rows with V (..., k, p)."""
    if not is_sparse(rows) and rows.shape[-2] <= 2 * V.shape[-2]:  # scale whichever is smaller
        return standardised(rows, mean, gain) @ V.mT
    V = V if gain is None else V * gain[..., None, :]
    products: Array = rows @ V.mT
    products -= matvec(V, mean)[..., None, :]
    return products


def standardised(rows: Array, mean: Array, gain: Array | None) -> Array:
    """Return dense rows centred and scaled."""
    E = np.subtract(rows, mean[..., None, :], order="C")
    return E if gain is None else np.multiply(E, gain[..., None, :], out=E)


def expanded_spe(
    rows: Raw, mean: Array, gain: Array | None, R: Array, P: Array
) -> tuple[Array, Array, Array, Array]:
    """Score a two-dimensional block without forming its residuals e.

    Return T, ‖e‖², Pe, and the sums of squares from which ‖e‖² was obtained by subtraction.
    """
    count = len(R)
    centre = mean if gain is None else mean * gain
    products = inner(rows, mean, gain, np.vstack([R, P, centre]))
    T, along = products[:, :count], products[:, count:-1]
    formed = row_squares(rows, None if gain is None else gain * gain)
    left = along - T @ (P @ P.T)
    spe = formed - 2 * products[:, -1] - dot(centre, centre) - dot(T, along + left)
    return T, np.maximum(spe, 0), left, formed + dot(centre, centre)


def spe_by_count(rows: Raw, mean: Array, gain: Array | None, R: Array, P: Array, T: Array) -> Array:
    """Return the squared residual after 0, 1, … A components, of shape (..., h, A + 1)."""
    if is_sparse(rows):
        _, last, left, _ = expanded_spe(rows, mean, gain, R, P)
    else:
        E = standardised(rows, mean, gain)
        E -= T @ P
        last, left = dot(E, E), E @ P.mT
    # Adding components back to the last residual cancels no digits, as taking them away would.
    overlaps = P @ P.mT
    later = T @ np.tril(overlaps, -1)
    steps = T * (2 * (left + later) + T * np.linalg.diagonal(overlaps)[..., None, :])
    backwards = np.concatenate([last[..., None], steps[..., ::-1]], axis=-1)
    return np.asarray(np.maximum(backwards.cumsum(axis=-1)[..., ::-1], 0))

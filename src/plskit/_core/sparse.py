"""Sparse PLS weights, by soft thresholding (Lê Cao, Rossouw, Robert-Granié and Besse 2008)."""

import numpy as np

from plskit._linalg.algebra import Array, Index, dot, unit

_TOLERANCE = 1e-12
_MOST_ITERATIONS = 2000  # it usually takes under 200, and any sparse weight gives a valid component


def sparse_direction(S: Array, start: Array, keep: int) -> Array:
    """Return the weight (..., 1, p) with `keep` nonzeros for S (..., m, p), given the dense one."""
    w = _shrunk(start, keep)
    if S.shape[-2] == 1:
        return w
    w = w.reshape(-1, w.shape[-1])
    unsettled: Index = np.arange(len(w))
    covariances = S.reshape(len(w), *S.shape[-2:])
    mix: Array = np.zeros(covariances.shape[:2])
    for _ in range(_MOST_ITERATIONS):
        last = mix
        mix = unit(np.matvec(covariances, w[unsettled]))
        w[unsettled] = _shrunk(np.vecmat(mix, covariances), keep)
        goes_on = dot(mix - last, mix - last) > _TOLERANCE**2
        if not goes_on.any():
            break
        if not goes_on.all():
            unsettled = unsettled[goes_on]
            covariances = covariances[goes_on]
            mix = mix[goes_on]
    return w.reshape(start.shape)


def _shrunk(z: Array, keep: int) -> Array:
    """Shrink each entry towards 0 by the size of the (keep + 1)-th largest."""
    first_out = z.shape[-1] - keep - 1
    if first_out < 0:
        return z
    bound = np.partition(np.abs(z), first_out)[..., first_out, None]
    shrunk = z - np.minimum(np.maximum(z, -bound), bound)
    if not (has_any := shrunk.any(axis=-1, keepdims=True)).all():  # equal columns tie for first
        is_first = np.arange(z.shape[-1]) == np.abs(z).argmax(axis=-1, keepdims=True)
        shrunk = np.where(has_any, shrunk, z * is_first)
    return np.asarray(shrunk)

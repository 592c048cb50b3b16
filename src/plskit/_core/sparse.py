"""Sparse PLS weights, by soft thresholding (Lê Cao, Rossouw, Robert-Granié and Besse 2008)."""

import numpy as np

from plskit._linalg.algebra import Array, Index, dot, unit

_TOLERANCE = 1e-12
_TIED = 1e-9  # covariances that agree to this share differ by rounding alone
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
    """Shrink each entry towards 0 by the size of the (keep + 1)-th largest.

    Entries that tie for the last place, as those of equal or binary columns do, all stay.
    """
    first_out = z.shape[-1] - keep - 1
    if first_out < 0:
        return z
    sizes = np.partition(np.abs(z), first_out)
    bound = sizes[..., first_out, None]
    least_tied = sizes[..., first_out + 1 :].min(axis=-1, keepdims=True) * (1 - _TIED)
    if np.count_nonzero(bound >= least_tied):
        bound = np.max(sizes, axis=-1, keepdims=True, initial=0, where=sizes < least_tied)
    return np.asarray(z - np.minimum(np.maximum(z, -bound), bound))

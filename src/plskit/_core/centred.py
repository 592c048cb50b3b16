"""E₀ as an operator, given a centring and scaling that are already known."""

import numpy as np

from plskit._core.operators import Rows
from plskit._core.scaling import FAR
from plskit._linalg.algebra import Array
from plskit._linalg.matrix import SMALL, Matrix, Raw, is_sparse


def centred(
    X: Raw, mean: Array, gain: Array | None, weights: Array | None
) -> tuple[Matrix, Array | None, Array | None]:
    """Return (X − mean) ∘ gain as a matrix, and the mean and gain that are still to be applied.

    A dense X is centred entry by entry. Of a sparse X only the nearly full columns are, since
    no others can lie far from zero.
    """
    if not is_sparse(X):
        Z = Matrix(X, mean, gain)
        return Z.loaded() if X.size <= SMALL else Z, None, None
    w = np.ones(X.shape[0]) if weights is None else weights
    origin = mean * (w @ (X != 0) > (1 - 1 / FAR) * w.sum())
    return Matrix(X, origin if origin.any() else None), mean - origin, gain


def centred_rows(X: Raw, mean: Array, gain: Array, weights: Array | None) -> tuple[Rows, Array]:
    """Return √weights ∘ (X − mean) ∘ gain as an operator, and its columns' sums of squares (p,)."""
    Z, rest, later = centred(X, mean, None if np.all(gain == 1) else gain, weights)
    w, nothing = np.ones(X.shape[0]) if weights is None else weights, np.zeros(())
    squares = Z.column_squares(weights)
    if rest is not None:
        squares = np.maximum(squares + rest * (w.sum() * rest - 2 * Z.combine(w)), 0) * gain**2
    root = None if weights is None else np.sqrt(weights)
    return Rows(Z, np.zeros((0, len(w))), nothing, nothing, root, rest, later), squares

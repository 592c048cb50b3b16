"""E₀ as an operator, given a centring and scaling that are already known."""

import numpy as np

from plskit._core.algebra import Array
from plskit._core.matrix import SMALL, Matrix, Raw, is_sparse
from plskit._core.operators import Rows
from plskit._core.scaling import FAR


def centred_rows(X: Raw, mean: Array, gain: Array, weights: Array | None) -> tuple[Rows, Array]:
    """Return √weights ∘ (X − mean) ∘ gain as an operator, and its columns' sums of squares (p,).

    A dense X is centred entry by entry. Of a sparse X only the nearly full columns are, since
    no others can lie far from zero.
    """
    n, p = X.shape
    root = None if weights is None else np.sqrt(weights)
    none, nothing = np.zeros((0, n)), np.zeros(())
    if not is_sparse(X):
        Z = Matrix(X, mean, None if np.all(gain == 1) else gain)
        Z = Z.loaded() if X.size <= SMALL else Z
        return Rows(Z, none, nothing, nothing, root), Z.column_squares(weights)
    origin = mean * (np.bincount(X.indices, minlength=p) > (1 - 1 / FAR) * n)
    Z, mean = Matrix(X, origin if origin.any() else None), mean - origin
    w = np.ones(n) if weights is None else weights
    squares = Z.column_squares(weights) + mean * (w.sum() * mean - 2 * Z.combine(w))
    return Rows(Z, none, nothing, nothing, root, mean, gain), np.maximum(squares, 0) * gain**2

"""The data as the loops see it: something to multiply by. Leading axes are members of a batch."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plskit._core.scaling import FAR
from plskit._linalg.algebra import Array, dot, matvec
from plskit._linalg.matrix import SMALL, Matrix, Raw, is_sparse, product, stacked_product


@dataclass(eq=False)
class Rows:
    """The matrix E = (row_gains ∘ Z − mean) ∘ gain, which is never formed, and its row weights.

    Members share Z (n, p). Each has its own `weights` and `row_gains` (..., n), and its own `mean`
    and `gain` (..., p). Any of the four may be None.
    """

    Z: Matrix
    weights: Array | None = None
    mean: Array | None = None
    gain: Array | None = None
    row_gains: Array | None = None

    @classmethod
    def centred(cls, X: Raw, mean: Array, gain: Array | None, weights: Array | None) -> Rows:
        """Return (X − mean) ∘ gain, with no digit lost to the mean.

        A dense X is centred entry by entry. Of a sparse X only the nearly full columns are, since
        no others can lie far from zero.
        """
        if not is_sparse(X):
            Z = Matrix(X, mean, gain)
            return cls(Z.loaded() if X.size <= SMALL else Z, weights)
        w = np.ones(X.shape[0]) if weights is None else weights
        origin = mean * (w @ (X != 0) > (1 - 1 / FAR) * w.sum())
        return cls(Matrix(X, origin if origin.any() else None), weights, mean - origin, gain)

    @property
    def is_plain(self) -> bool:
        """Whether E is simply Z."""
        return self.mean is None and self.gain is None and self.row_gains is None

    @property
    def squared_weights(self) -> Array | None:
        """The weights that the squares of the rows of Z have in those of E."""
        if self.weights is None or self.row_gains is None:
            return self.weights
        return self.weights * self.row_gains**2

    def times(self, V: Array) -> Array:
        """Return Ev (..., k, n) for each row of V (..., k, p)."""
        if self.gain is not None:
            V = V * self.gain[..., None, :]
        T = self.Z.times(V)
        if self.row_gains is not None:
            T *= self.row_gains[..., None, :]
        if self.mean is not None:
            T -= matvec(V, self.mean)[..., None]
        return T

    def combine(self, U: Array) -> Array:
        """Return Eᵀu (..., k, p) for each row of U (..., k, n). It applies no weights."""
        S = self.Z.combine(U if self.row_gains is None else U * self.row_gains[..., None, :])
        if self.mean is not None:
            S -= U.sum(axis=-1, keepdims=True) * self.mean[..., None, :]
        if self.gain is not None:
            S *= self.gain[..., None, :]
        return S

    def weighted(self, U: Array) -> Array:
        """Return the rows of U (..., k, n) times the weights."""
        return U if self.weights is None else U * self.weights[..., None, :]

    def column_squares(self) -> Array:
        """Return the weighted sums of squares (p,) of the columns of a single member."""
        squares = self.Z.column_squares(self.weights)
        if self.mean is not None:
            w = np.ones(self.Z.shape[0]) if self.weights is None else self.weights
            squares += self.mean * (w.sum() * self.mean - 2 * self.Z.combine(w))
        return np.maximum(squares if self.gain is None else squares * self.gain**2, 0)

    def there_and_back(self, v: Array, less: Array | None = None) -> tuple[Array, Array]:
        """Return t = Ev − less (..., n) and the weighted Eᵀt (..., p), for one trip to memory."""
        v = v if self.gain is None else v * self.gain
        at_mean = None if self.mean is None else dot(v, self.mean)[..., None]
        t = np.empty((*v.shape[:-1], self.Z.shape[0]))
        back = np.zeros(v.shape)
        for rows, block in self._kept_blocks or self.Z.blocks(v.size // v.shape[-1]):
            part = product(v, block.T)
            if self.row_gains is not None:
                part *= self.row_gains[..., rows]
            if at_mean is not None:
                part -= at_mean
            if less is not None:
                part -= less[..., rows]
            t[..., rows] = part
            if self.weights is not None:
                part *= self.weights[..., rows]
            if self.row_gains is not None:
                part *= self.row_gains[..., rows]
            back += product(part, block)
        self._kept_blocks.reverse()  # the next trip starts with what is still in cache
        if self.mean is not None:
            sums = t.sum(axis=-1) if self.weights is None else dot(t, self.weights)
            back -= sums[..., None] * self.mean
        if self.gain is not None:
            back *= self.gain
        return t, back

    @cached_property
    def _kept_blocks(self) -> list[tuple[slice, Raw]]:
        """The blocks of Z, if they are views that cost nothing to keep."""
        in_batch = self.weights is not None and self.weights.ndim > 1
        return list(self.Z.blocks(256 if in_batch else 100)) if self.Z.direct else []


@dataclass(eq=False)
class Kernel:
    """The matrix EEᵀ, from the inner products K (n, n) of the rows of Z. See `Rows`.

    K may also be (C, n, n), those of a `Stack`.
    """

    K: Array
    row_gains: Array | None = None

    def times(self, U: Array) -> Array:
        """Return EEᵀu for each row of U (..., k, n)."""
        if self.K.ndim == 3:
            return stacked_product(U, self.K)
        if self.row_gains is None:
            return product(U, self.K)
        gains = self.row_gains[..., None, :]
        return product(U * gains, self.K) * gains

    def squares(self, weights: Array) -> Array:
        """Return the sum of squares (...,) of E under row weights (..., n)."""
        by_row = np.linalg.diagonal(self.K)
        if self.K.ndim == 3:
            return stacked_product(weights, by_row[..., None])[..., 0]
        return np.asarray(
            (weights if self.row_gains is None else weights * self.row_gains**2) @ by_row
        )

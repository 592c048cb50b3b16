"""Coordinates in which to run the folds, and the sums that all folds share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plskit._core.algebra import Array, Index, ratio
from plskit._core.matrix import Matrix, Raw, dense
from plskit._core.scaling import Shifted


@dataclass(eq=False)
class Space:
    """The rows of X about an origin, in their own columns, with responses Y (n, m) likewise."""

    shifted: Shifted
    Y: Array
    weights: Array | None

    # Rounding in a rotation is proportional to the squares of all rows, held out or not.
    formed: Array | None = None

    @property
    def Z(self) -> Matrix:
        """The rows."""
        return self.shifted.Z

    @cached_property
    def row_weights(self) -> Array:
        """The weights, with ones where none were given."""
        return np.ones(len(self.Y)) if self.weights is None else self.weights

    @cached_property
    def G(self) -> Array:
        """The weighted cross-product of the columns (p, p), or its diagonal if that is all."""
        return self.Z.cross_product(self.weights)

    @cached_property
    def sums(self) -> Array:
        """The weighted products of [1, Y] with the columns, of shape (1 + m, p)."""
        return self.Z.combine(np.vstack([self.row_weights, self.row_weights * self.Y.T]))

    def rows(self, index: slice | Index) -> Raw:
        """Return some rows."""
        return self.Z.take(index)

    def to_columns(self, coef: Array) -> Array:
        """Express coefficients (..., m, p) in the columns of X."""
        return coef


class Rotated(Space):
    """The rows of a wide X in n dimensions, with the same inner products.

    It is wrong if each fold scales its own columns.
    """

    def __init__(self, space: Space) -> None:
        values, U = np.linalg.eigh(space.Z.kernel())
        lengths = np.sqrt(values * (values > np.finfo(float).eps * values[-1]))
        rows = Shifted(Matrix(U * lengths), np.zeros(len(U)), None)
        super().__init__(rows, space.Y, space.weights, np.array([np.abs(values).sum()]))
        self._source, self._dual = space, ratio(U, lengths).T
        if space.weights is None:
            self.G = lengths**2

    def to_columns(self, coef: Array) -> Array:
        """Express coefficients (..., m, n) in the columns of X."""
        dual, varies = coef @ self._dual, self._source.shifted.varies
        return self._source.Z.combine(dual) * (1.0 if varies is None else varies)


class Principal(Space):
    """The rows along the eigenvectors of their cross-product, which is then diagonal.

    Rows are turned only as they are asked for. It is wrong if each fold scales its own columns.
    """

    def __init__(self, space: Space) -> None:
        super().__init__(space.shifted._replace(varies=None), space.Y, space.weights, space.formed)
        values, self._axes = np.linalg.eigh(space.G)
        self._source, self.G, self.sums = space, np.maximum(values, 0), space.sums @ self._axes

    def rows(self, index: slice | Index) -> Raw:
        """Return some rows, turned."""
        block = dense(self.Z.take(index))
        return (block.reshape(-1, block.shape[-1]) @ self._axes).reshape(block.shape)

    def to_columns(self, coef: Array) -> Array:
        """Express coefficients (..., m, p) in the columns of X."""
        source = self._source
        varies = 1.0 if source.shifted.varies is None else source.shifted.varies
        return source.to_columns(coef @ self._axes.T) * varies

"""Coordinates in which to run the folds, and the sums that all folds share."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

import numpy as np

from plskit._core.sums import Shifted
from plskit._linalg.algebra import EPS, Array, Index
from plskit._linalg.matrix import Matrix, Raw, dense, product
from plskit._validation.folds import Folds


@dataclass(eq=False)
class Space:
    """The rows of X about an origin, in their own columns, with responses Y (n, m) likewise."""

    shifted: Shifted
    Y: Array
    weights: Array | None

    # Rounding in a rotation is proportional to the squares of all rows, held out or not.
    formed: Array | None = None
    # How far from zero the input lay, which tells how it was rounded.
    offset: Array | float = 0.0
    y_offset: Array | float = 0.0

    @property
    def Z(self) -> Matrix:
        """The rows."""
        return self.shifted.Z

    @cached_property
    def row_weights(self) -> Array:
        """The weights, with ones where none were given."""
        return np.ones(len(self.Y)) if self.weights is None else self.weights

    @cached_property
    def lead(self) -> Array:
        """A row of ones above the responses, of shape (1 + m, n)."""
        lead = np.ones((1 + self.Y.shape[1], len(self.Y)))
        lead[1:] = self.Y.T
        return lead

    @cached_property
    def G(self) -> Array:
        """The weighted cross-product of the columns (p, p), or its diagonal if that is all."""
        return self.Z.cross_product(self.weights)

    @cached_property
    def sums(self) -> Array:
        """The weighted products of [1, Y] with the columns, of shape (1 + m, p)."""
        return self.Z.combine(self.lead if self.weights is None else self.lead * self.weights)

    @cached_property
    def y_sums(self) -> tuple[float, Array, Array]:
        """The total weight, and the weighted sums (m,) of Y and of its squares."""
        w = self.row_weights
        return w.sum(), w @ self.Y, w @ self.Y**2

    def without_constants(self) -> Matrix:
        """Return the rows with zeros in the constant columns."""
        Z, varies = self.Z, self.shifted.varies
        return Z if varies is None else Matrix(Z.X, Z.origin, varies)

    def rows(self, index: slice | Index) -> Raw:
        """Return some rows."""
        return self.Z.take(index)

    def by_fold(
        self, folds: Folds, members: Index, most: int
    ) -> Iterator[tuple[int, slice | Index, Raw]]:
        """Yield the rows of these folds in pieces: the fold's place in `members`, rows, values."""
        by_column = not self.Z.sparse and self.Z.X.strides[0] < self.Z.X.strides[1]
        together = max(1, min(16, (1 << 25) // (most * self.Z.shape[1]))) if by_column else 1
        for start in range(0, len(members), together):
            runs = (folds.runs(member, most) for member in members[start : start + together])
            for pieces in zip_longest(*runs):
                scattered = {b: r for b, r in enumerate(pieces, start) if isinstance(r, np.ndarray)}
                if len(scattered) > 1:  # one gather reads each stretch of a column once for all
                    block, end = self.rows(np.concatenate(list(scattered.values()))), 0
                for b, rows in enumerate(pieces, start):
                    if b in scattered and len(scattered) > 1:
                        begin, end = end, end + len(scattered[b])
                        yield b, rows, block[begin:end]
                    elif rows is not None:
                        yield b, rows, self.rows(rows)

    def to_columns(self, coef: Array) -> Array:
        """Express coefficients (..., m, p) in the columns of X."""
        return coef


class Rotated(Space):
    """The rows of a wide X in n dimensions, with the same inner products.

    It is wrong if each fold scales its own columns. It raises LinAlgError if it cannot be made.
    """

    def __init__(self, space: Space) -> None:
        K = space.without_constants().kernel()
        n, squares = len(K), K.diagonal().copy()
        # Duplicate rows make K singular. A ridge as small as its rounding lets Cholesky through.
        K[np.diag_indices(n)] += 2 * np.sqrt(n) * EPS * (squares + squares.mean())
        rows = Shifted(Matrix(np.linalg.cholesky(K)), np.zeros(n), None)
        # The ridge errs in one direction, and held-out rows are rounded too: allow for both.
        super().__init__(rows, space.Y, space.weights, 32 * squares.sum(keepdims=True))
        self._source, self.y_offset = space, space.y_offset

    @cached_property
    def _inverse(self) -> Array:
        return np.asarray(np.linalg.inv(self.Z.X))

    def to_columns(self, coef: Array) -> Array:
        """Express coefficients (..., m, n) in the columns of X."""
        dual, varies = product(coef, self._inverse), self._source.shifted.varies
        columns = self._source.Z.combine(dual)
        return columns if varies is None else columns * varies


class Principal(Space):
    """The rows along the eigenvectors of their cross-product, which is then diagonal.

    Rows are turned only as they are asked for. It is wrong if each fold scales its own columns.
    """

    def __init__(self, space: Space) -> None:
        super().__init__(space.shifted._replace(varies=None), space.Y, space.weights, space.formed)
        self.y_offset = space.y_offset
        varies = np.ones(1) if space.shifted.varies is None else space.shifted.varies
        values, self._axes = np.linalg.eigh(space.G * varies * varies[:, None])
        self._axes *= varies[:, None]
        self._source, self.G, self.sums = space, np.maximum(values, 0), space.sums @ self._axes

    def rows(self, index: slice | Index) -> Raw:
        """Return some rows, turned."""
        return product(dense(self.Z.take(index)), self._axes)

    def to_columns(self, coef: Array) -> Array:
        """Express coefficients (..., m, p) in the columns of X."""
        return self._source.to_columns(product(coef, self._axes.T))

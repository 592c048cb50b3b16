"""Products with a data matrix of any size, type or layout, one block of rows at a time."""

import sys
from collections.abc import Iterator
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from plskit._linalg.algebra import Array, Index, dot

# A two-dimensional array of any real type, or a SciPy CSR array of float64.
type Raw = Any

SMALL = 1 << 19  # entries; up to here a copy costs less than the care needed to avoid it
_VIEW_BLOCK = 3 << 18  # entries; stays in the shared cache, yet is worth BLAS's threads
_COPY_BLOCK = 3 << 14  # entries; stays in one core's cache

# glibc hands freed memory back to the system unless it has once seen a block of half that size go,
# and each fit then pays for its pages anew: a quarter of a validation. This block is never touched.
np.empty(16 << 20, dtype=np.uint8)


def is_sparse(X: object) -> bool:
    """Tell whether X is a SciPy sparse matrix, without importing SciPy."""
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and not isinstance(X, np.ndarray) and sparse.issparse(X)


def is_mapped(X: Raw) -> bool:
    """Tell whether X is a view of a file, which may be larger than memory."""
    while isinstance(X, np.ndarray) and not isinstance(X, np.memmap):
        X = X.base
    return isinstance(X, np.memmap)


def dense(X: Raw) -> Array:
    """Return a block of rows as a float64 array."""
    return np.asarray(X.toarray() if is_sparse(X) else X, dtype=np.float64)


def spans(count: int, size: int) -> list[slice]:
    """Cut range(count) into nearly equal slices of at most `size`."""
    pieces = max(1, -(-count // max(1, size)))
    return [slice(count * i // pieces, count * (i + 1) // pieces) for i in range(pieces)]


def added(parts: Iterator[Array]) -> Array:
    """Return the sum of new arrays, accumulated in the first."""
    total = next(parts)
    for part in parts:
        total += part
        del part  # before the next one is made
    return total


def product(V: Array, M: Raw) -> Array:
    """Return V @ M in the way that BLAS does fastest, however many batch axes V has."""
    if V.size == V.shape[-1] and V.ndim < 3:
        result: Array = V @ M
        return result
    flat = V.reshape(prod(V.shape[:-1]), V.shape[-1])
    if 0 < len(flat) <= 3 and min(M.shape) > 150 and M.size > 4 * _COPY_BLOCK:
        # A matrix product first repacks M, which costs more than three reads of it.
        result = np.array([v @ M for v in flat])
    elif len(flat) <= 128 and M.shape[1] <= 4096 and M.size > _COPY_BLOCK:
        # BLAS shares a thin product between threads better this way round, and in fours.
        fours = np.concatenate([flat, flat[:1]]) if len(flat) % 4 == 3 else flat
        result = np.ascontiguousarray((M.T @ fours.T).T[: len(flat)])
    else:
        result = flat @ M
    return result.reshape((*V.shape[:-1], M.shape[1]))


class Matrix:
    """The matrix (X − origin) ∘ gain in float64, which is never held whole unless it is X itself.

    A sparse X is shifted at once, so its origin must be zero in all but a few columns.
    """

    def __init__(self, X: Raw, origin: Array | None = None, gain: Array | None = None) -> None:
        self.sparse = not isinstance(X, np.ndarray)
        if self.sparse and origin is not None:
            X = X - type(X)(np.ones((X.shape[0], 1))) @ type(X)(origin[None])
            origin = None
        self.X = X
        self.origin = origin
        self.gain = gain
        self.shape: tuple[int, int] = X.shape
        self.direct = self.sparse or (
            origin is None
            and gain is None
            and X.dtype == np.float64
            and 8 in X.strides
            and min(X.strides) > 0
        )
        # With one vector, such an array needs nothing but the quickest call into BLAS.
        self._is_bare = self.direct and not self.sparse and X.size <= SMALL and X.flags.forc

    def take(self, rows: slice | Index, columns: slice = slice(None)) -> Raw:
        """Return a part of the matrix, which the caller must not write to."""
        if self.sparse:
            return self.X if isinstance(rows, slice) and rows == slice(None) else self.X[rows]
        if isinstance(rows, slice) or not self.X.flags.forc:
            block = self.X[rows, columns]
        elif self.X.flags.c_contiguous:  # take gathers faster than indexing, along the layout
            block = self.X.take(rows, axis=0)[..., columns]
        else:
            block = np.moveaxis(self.X.T.take(rows, axis=1), 0, -1)[..., columns]
        if self.direct:
            return block
        block = block.astype(np.float64) if self.origin is None else block - self.origin[columns]
        if self.gain is not None:
            block *= self.gain[columns]
        return block

    def take_each(self, selections: list[slice | Index]) -> Iterator[Raw]:
        """Yield several selections of rows in turn."""
        scattered = [rows for rows in selections if isinstance(rows, np.ndarray)]
        if len(scattered) == len(selections) > 1 and self._by_column:
            # One gather reads each stretch of a column once for all.
            block = self.take(np.concatenate(scattered))
            yield from np.split(block, np.cumsum([len(rows) for rows in scattered[:-1]]))
        else:
            yield from map(self.take, selections)

    @property
    def _by_column(self) -> bool:
        return not self.sparse and self.X.strides[0] < self.X.strides[1]

    def loaded(self) -> Matrix:
        """Return the same matrix, held whole."""
        return self if self.direct else Matrix(self.take(slice(None)))

    def blocks(self, least_rows: int = 1) -> Iterator[tuple[slice, Raw]]:
        """Yield (rows, block) in order, in blocks that stay in cache from one use to the next."""
        n, p = self.shape
        entries = _VIEW_BLOCK if self.direct else _COPY_BLOCK
        if self.sparse or n * p <= 2 * entries:
            yield slice(None), self.take(slice(None))
            return
        least_rows = max(least_rows, min(16, n // 80))  # so that a long row is worth a product
        if self._by_column:  # a thin slice of each column wastes the cache
            least_rows = max(least_rows, 2048 if self.direct else min(256, n // 16))
        for rows in spans(n, max(entries // p, least_rows)):
            yield rows, self.take(rows)

    def times(self, V: Array) -> Array:
        """Return the inner products of V (..., p) with the rows, of shape (..., n)."""
        if self._is_bare and V.ndim < 3 and V.size == V.shape[-1]:
            return V.dot(self.X.T)  # type: ignore[no-any-return]
        if self.direct:
            return product(V, self.X.T)
        rows = min(V.size // V.shape[-1] * 4, self.shape[0] // 16)
        return np.concatenate([product(V, block.T) for _, block in self.blocks(rows)], axis=-1)

    def combine(self, U: Array) -> Array:
        """Return the sums of the rows with the coefficients U (..., n), of shape (..., p)."""
        n, p = self.shape
        if self._is_bare and U.ndim < 3 and U.size == n:
            return U.dot(self.X)  # type: ignore[no-any-return]
        if self.direct and n * p <= 2 * _VIEW_BLOCK:
            return product(U, self.X)
        blocks = self.blocks(256 if self.direct else min(U.size // max(n, 1) * 4, n // 32))
        return added(product(U[..., rows], block) for rows, block in blocks)

    def column_squares(self, weights: Array | None) -> Array:
        """Return each column's sum of squares under row weights (..., n), of shape (..., p)."""
        total: Any = 0.0
        for rows, block in self.blocks():
            if weights is not None:
                total += product(weights[..., rows], block * block)
            elif self.sparse:
                total += np.bincount(block.indices, block.data**2, self.shape[1])
            else:
                total += np.einsum("ij,ij->j", block, block)
        return np.asarray(total)

    def total_squares(self, weights: Array | None) -> Array:
        """Return the sum of all squares under row weights (..., n), of shape (..., 1)."""
        # BLAS would share a small matrix between threads, which would fight over its cache lines.
        worth_threads = self.sparse or (self.X.size > SMALL and self.X.flags.forc)
        if weights is None and self.direct and worth_threads:
            flat = self.X.data if self.sparse else self.X.ravel("K")
            return np.array([flat @ flat])
        by_row = self._row_squares
        return np.asarray(by_row.sum() if weights is None else weights @ by_row)[..., None]

    @cached_property
    def _row_squares(self) -> Array:
        if self.direct:
            return row_squares(self.X)
        return np.concatenate([row_squares(block) for _, block in self.blocks()])

    def cross_product(self, weights: Array | None) -> Array:
        """Return the weighted inner products of the columns, of shape (p, p)."""
        if self.direct and weights is None:
            return dense(self.X.T @ self.X)
        n, p = self.shape
        G = np.zeros((p, p))
        for rows, block in self.blocks(least_rows=min(4096, n // 16)):
            if weights is not None:
                block = block * np.sqrt(weights[rows, None])
            G += dense(block.T @ block)
        return G

    def kernel(self) -> Array:
        """Return the inner products of the rows, of shape (n, n)."""
        n, p = self.shape
        if self.direct:
            return dense(self.X @ self.X.T)
        K = np.zeros((n, n))
        for columns in spans(p, max(2 * _COPY_BLOCK // n, min(4096, p // 16))):
            block = self.take(slice(None), columns)
            K += block @ block.T
        return K


def row_squares(block: Raw, factors: Array | None = None) -> Array:
    """Return each row's sum of squares, with column j counted factors[j] times."""
    if factors is None and not is_sparse(block):
        if block.strides[-1] == 8:
            return dot(block, block)
        return np.asarray(np.einsum("...j,...j->...", block, block))
    factors = np.ones(block.shape[-1]) if factors is None else factors
    if is_sparse(block):
        return np.asarray((block * block) @ factors)
    # In pieces, so that the squares are still in one core's cache when they are summed.
    pieces = spans(len(block), _COPY_BLOCK // block.shape[1])
    return np.concatenate([np.square(block[rows]) @ factors for rows in pieces])


class Stack(Matrix):
    """C tables (C, n, p). What they multiply falls into C equal parts, one for each in turn."""

    def __init__(self, tables: Array) -> None:
        super().__init__(tables[0])
        self._tables = tables

    def times(self, V: Array) -> Array:
        return stacked_product(V, self._tables.mT)

    def combine(self, U: Array) -> Array:
        return stacked_product(U, self._tables)

    def total_squares(self, weights: Array | None) -> Array:
        assert weights is not None
        return stacked_product(weights, dot(self._tables, self._tables)[..., None])

    def kernel(self) -> Array:
        return np.array([table @ table.T for table in self._tables])


def stacked_product(V: Array, tables: Array) -> Array:
    """Multiply each of C equal parts of the vectors V (..., k) by its own table (C, k, l)."""
    return np.asarray(V.reshape(len(tables), -1, V.shape[-1]) @ tables).reshape(*V.shape[:-1], -1)

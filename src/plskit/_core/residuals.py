"""A residual with gaps, as classical NIPALS needs it. Leading axes are members of a batch.

Every regression is through the origin, and runs over the entries present.
"""

from functools import cached_property
from math import prod

import numpy as np

from plskit._core.rows import Rows
from plskit._linalg.algebra import TINY, Array, Index, dot, products_for
from plskit._linalg.matrix import Raw, added, spans


class Residual:
    """A matrix E (..., n, p) that is regressed on vectors, and deflated."""

    width: int
    missing: float  # the share of the entries

    def regress_rows(self, v: Array) -> Array:
        """Return the slope (..., n) of each row on v (..., p)."""
        return self._times(v) / (self._over_rows(v * v) + TINY)

    def regress_columns(self, t: Array, weights: Array) -> Array:
        """Return the weighted slope (..., p) of each column on t (..., n)."""
        wt = weights * t
        return self._combine(wt) / (self._over_columns(wt * t) + TINY)

    def deflate(self, t: Array, p: Array, weights: Array) -> Array:
        """Subtract tpᵀ outside the gaps, and return the weighted squares (...,) that go with it."""
        raise NotImplementedError

    def squares(self, weights: Array) -> Array:
        """Return the weighted sum of squares (...,) of the numbers that enter a product."""
        raise NotImplementedError

    def times_each(self, V: Array) -> Array:
        """Return Ev (..., k, n) for each row of V (..., k, p), with zeros in the gaps of E."""
        raise NotImplementedError

    def combine_each(self, U: Array) -> Array:
        """Return Eᵀu (..., k, p) for each row of U (..., k, n), likewise."""
        raise NotImplementedError

    def _times(self, v: Array) -> Array:
        raise NotImplementedError

    def _combine(self, u: Array) -> Array:
        raise NotImplementedError

    def _over_rows(self, terms: Array) -> Array:
        """Return each row's sum of terms (..., p) over its entries present."""
        raise NotImplementedError

    def _over_columns(self, terms: Array) -> Array:
        """Return each column's sum of terms (..., n) over its entries present."""
        raise NotImplementedError


class Explicit(Residual):
    """Takes over an array in which NaN marks a gap. Its `values` then hold zeros there."""

    def __init__(self, M: Array) -> None:
        gaps = np.isnan(M)
        np.putmask(M, gaps, 0.0)
        self.values = M
        self.width = M.shape[-1]
        self.missing = np.count_nonzero(gaps) / max(gaps.size, 1)
        self._present = (~gaps).astype(np.float64) if self.missing else None
        self._row_squares = dot(M, M)
        _, self._matvec, self._vecmat = products_for(M.shape[:-2])

    def deflate(self, t: Array, p: Array, weights: Array) -> Array:
        before = self.squares(weights)
        for rows in spans(t.shape[-1], (1 << 15) // max(1, p.shape[-1])):
            part = t[..., rows, None] * p[..., None, :]
            if self._present is not None:
                part *= self._present[..., rows, :]
            block = self.values[..., rows, :]
            block -= part
            self._row_squares[..., rows] = dot(block, block)
        return before - self.squares(weights)

    def squares(self, weights: Array) -> Array:
        return np.asarray(dot(weights, self._row_squares))

    def times_each(self, V: Array) -> Array:
        return np.concatenate([V @ self.values[..., rows, :].mT for rows in self._reads], axis=-1)

    def combine_each(self, U: Array) -> Array:
        return added(U[..., rows] @ self.values[..., rows, :] for rows in self._reads)

    @cached_property
    def _reads(self) -> list[slice]:
        """Blocks too small for BLAS's threads, if the matrix fits in cache.

        Deflation would otherwise have to take every line back from the other cores.
        """
        n, p = self.values.shape[-2:]
        return spans(n, n if n * p > 4e6 else (1 << 18) // max(1, p))

    def _times(self, v: Array) -> Array:
        if len(self._reads) == 1:
            return self._matvec(self.values, v)
        parts = [self._matvec(self.values[..., rows, :], v) for rows in self._reads]
        return np.concatenate(parts, axis=-1)

    def _combine(self, u: Array) -> Array:
        return added(self._vecmat(u[..., rows], self.values[..., rows, :]) for rows in self._reads)

    def _over_rows(self, terms: Array) -> Array:
        if self._present is None:
            return np.asarray(terms.sum(axis=-1, keepdims=True))
        return self._matvec(self._present, terms)

    def _over_columns(self, terms: Array) -> Array:
        if self._present is None:
            return np.asarray(terms.sum(axis=-1, keepdims=True))
        return self._vecmat(terms, self._present)


class GapPattern:
    """Where the gaps of an (n, p) table are: their `rows`, in order, and their `columns`."""

    def __init__(self, places: Index, shape: tuple[int, int]) -> None:
        rows, columns = np.divmod(places, shape[1])
        self.rows = rows
        self.columns = columns
        self.shape = shape
        self.by_row = _Lines(rows, columns, shape)
        self.by_column = _Lines(columns, rows, shape[::-1])


class _Lines:
    """The gaps of each row, or of each column."""

    def __init__(self, lines: Index, places: Index, shape: tuple[int, int]) -> None:
        from scipy.sparse import csr_array

        has_gaps = np.bincount(lines, minlength=shape[0]) > 0
        self._count = shape[0]
        self._with_gaps = np.flatnonzero(has_gaps)
        numbered = (has_gaps.cumsum() - 1)[lines]
        size = len(self._with_gaps), shape[1]
        self._ones = csr_array((np.ones(len(lines)), (numbered, places)), size)

    def over_present(self, terms: Array) -> tuple[Array, Array]:
        """Return each line's sum of terms (B, k) outside its gaps, and the least share that is."""
        whole = terms.sum(axis=1, keepdims=True)
        left = whole - (self._ones @ terms.T).T
        sums = whole.repeat(self._count, axis=1)
        sums[:, self._with_gaps] = left
        return sums, (left / whole).min(axis=1, initial=1)


class Implicit(Residual):
    """Members that share their rows, which are never deflated: E is E₀ − TPᵀ outside the gaps.

    What that formula has in the gaps is kept apart, and taken out of each product. Likewise a sum
    over the entries present is the whole less that over the gaps, which costs digits if it leaves
    a small share. `least_share` (...,) is the smallest so far.
    """

    def __init__(self, rows: Rows, gaps: GapPattern, squares: Array, count: int) -> None:
        """Z, in `rows`, holds zeros in the gaps. `squares` is that of the numbers in products."""
        from scipy.sparse import csr_array

        assert rows.mean is not None
        n, p = gaps.shape
        self.width = p
        self.missing = len(gaps.rows) / (n * p)
        self.least_share = np.ones(squares.shape)
        self._rows = rows
        self._gaps = gaps
        self._squares = squares
        self._T = np.empty((*squares.shape, count, n))
        self._P = np.empty((*squares.shape, count, p))
        self._done = 0

        # One block on the diagonal for each member.
        members = np.arange(prod(squares.shape))[:, None]
        at_zero = -rows.mean if rows.gain is None else -rows.mean * rows.gain
        places = (
            (gaps.columns + p * members).ravel(),
            _starts((gaps.rows + n * members).ravel(), n * len(members)),
        )
        values = at_zero.take(gaps.columns, axis=-1).ravel()
        self._in_gaps: Raw = csr_array((values, *places), (n * len(members), p * len(members)))
        self._in_gaps_by_column = self._in_gaps.T  # a view of the same values

    def deflate(self, t: Array, p: Array, weights: Array) -> Array:
        self._T[..., self._done, :] = t
        self._P[..., self._done, :] = p
        self._done += 1
        part = t.take(self._gaps.rows, axis=-1) * p.take(self._gaps.columns, axis=-1)
        self._in_gaps.data -= part.ravel()
        in_gaps = dot(part * weights.take(self._gaps.rows, axis=-1), part)
        return np.asarray(dot(weights * t, t) * dot(p, p) - in_gaps)

    def squares(self, weights: Array) -> Array:
        return self._squares

    def times_each(self, V: Array) -> Array:
        T = self._rows.times(V)
        T -= V @ self._P[..., : self._done, :].mT @ self._T[..., : self._done, :]
        T -= _by_member(self._in_gaps, V)
        return T

    def combine_each(self, U: Array) -> Array:
        S = self._rows.combine(U)
        S -= U @ self._T[..., : self._done, :].mT @ self._P[..., : self._done, :]
        S -= _by_member(self._in_gaps_by_column, U)
        return S

    def _times(self, v: Array) -> Array:
        return self.times_each(v[..., None, :])[..., 0, :]

    def _combine(self, u: Array) -> Array:
        return self.combine_each(u[..., None, :])[..., 0, :]

    def _over_rows(self, terms: Array) -> Array:
        return self._over_present(self._gaps.by_row, terms)

    def _over_columns(self, terms: Array) -> Array:
        return self._over_present(self._gaps.by_column, terms)

    def _over_present(self, lines: _Lines, terms: Array) -> Array:
        sums, share = lines.over_present(terms)
        self.least_share = np.minimum(self.least_share, share)
        return sums


def _by_member(blocks: Raw, V: Array) -> Array:
    """Multiply each member's vectors V (B, k, l) by its block of a sparse block diagonal."""
    B, k, _ = V.shape
    flat = V.ravel() if k == 1 else V.mT.reshape(-1, k)
    return np.asarray(blocks @ flat).reshape(B, -1, k).mT


def _starts(rows: Index, n: int) -> Index:
    """Return where each of n rows begins among entries that are in order, and where they end."""
    return np.append(0, np.bincount(rows, minlength=n).cumsum())

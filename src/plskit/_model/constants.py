"""The columns that never varied in training, which a model can say nothing about."""

from dataclasses import dataclass

import numpy as np

from plskit._core.components import Components
from plskit._core.scaling import CONSTANT_SPREAD
from plskit._data.arrays import Data
from plskit._data.labels import Names, listing
from plskit._linalg.algebra import Array, Index, Mask
from plskit._linalg.matrix import Raw, dense, is_sparse

# Constancy is judged by the root mean square, and single entries stray a few times as far.
_ROUNDING = 8 * CONSTANT_SPREAD


@dataclass(frozen=True, eq=False)
class Constants:
    """The constant columns and their values (c,).

    In a table of rare events, most rows are the only one to move some column, and so will new
    rows be. `lone[k]` is the share of training rows that move k columns alone.
    """

    positions: Index
    values: Array
    lone: Array

    def moved(self, data: Data) -> Index:
        """Return how many of the columns each row has moved, of shape (n,)."""
        parts = (piece.values[:, self.positions] for piece in data.pieces())
        return np.concatenate([_departures(part, self.values).sum(axis=1) for part in parts])

    def still_in(self, data: Data) -> Constants | None:
        """Return those of the columns that these rows leave alone, if any."""
        still = ~np.asarray(_departures(dense(data.values[:, self.positions]), self.values)).any(
            axis=0
        )
        return (
            Constants(self.positions[still], self.values[still], self.lone) if still.any() else None
        )

    def describe(self, names: Names | None) -> str:
        """Name the columns, given the labels of all."""
        labels = self.positions.tolist() if names is None else [names[j] for j in self.positions]
        return f"Constant in training, so not used: {listing(labels)}"

    def most_moved(self, level: float) -> int:
        """Return how many columns a good new row may move."""
        return int(np.searchsorted(self.lone.cumsum(), 1 - (1 - level) / 2))


def find_constants(data: Data, weights: Array, c: Components) -> Constants | None:
    """Find the constant columns among those that the components do not use."""
    unused = ~c.P.any(axis=0)
    if not unused.any():
        return None
    used = weights > 0
    usual = _usual_values(data.values, np.flatnonzero(used))
    counts = _count_departures(data, usual, used)
    positions = np.flatnonzero((unused & (counts == 0)) | (c.x_gain == 0))
    if not len(positions):
        return None
    rare = np.flatnonzero(counts == 1)
    moved_alone = Constants(rare, usual[rare], np.ones(1)).moved(data)
    lone = np.bincount(moved_alone[used]) / np.count_nonzero(used)
    return Constants(positions, usual[positions], lone)


def _usual_values(X: Raw, rows: Index) -> Array:
    """Return each column's median over three rows that have it, which one stray cannot move."""
    sample = dense(X[rows[:3]])
    if np.isnan(sample).any():
        sample = np.take_along_axis(X[rows], np.isnan(X[rows]).argsort(axis=0)[:3], axis=0)
    sample = np.nan_to_num(np.where(np.isnan(sample), sample[0], sample))
    return np.asarray(np.sort(sample, axis=0)[1])


def _count_departures(data: Data, values: Array, used: Mask) -> Index:
    counts = np.zeros(len(values), dtype=np.intp)
    start = 0
    for piece in data.pieces():
        stop = start + piece.values.shape[0]
        counts += _departures(piece.values, values)[used[start:stop]].sum(axis=0)
        start = stop
    return counts


def _departures(X: Raw, values: Array) -> Raw:
    """Mark the entries of X (n, k) that differ from `values` (k,) by more than rounding."""
    if not is_sparse(X):
        return np.abs(X - values) > _ROUNDING * np.abs(values)
    from scipy import sparse

    zero = values == 0
    marks = [X[:, zero] != 0, sparse.csr_array(_departures(dense(X[:, ~zero]), values[~zero]))]
    return sparse.hstack(marks, format="csr")[:, np.argsort(np.argsort(~zero, kind="stable"))]

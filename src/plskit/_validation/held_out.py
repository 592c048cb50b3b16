"""Each row as seen by the models that did not train on it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from plskit._data.options import Progress, check_result_size
from plskit._engine.engine import Engine
from plskit._engine.fits import Fits, HeldOut
from plskit._engine.splits import RowLists, Splits
from plskit._linalg.algebra import Array, Index

_SAMPLE = 3000  # about this many rows are enough for limits

Watcher: TypeAlias = Callable[[Fits, HeldOut], None]


class Distances(NamedTuple):
    """T², SPE and leverage (k, A + 1) of a sample of `records` (k,), for each count."""

    records: Index
    t2: Array
    spe: Array
    leverage: Array


@dataclass(frozen=True, eq=False)
class Records:
    """One record for each turn of a held-out row. The first n are the rows' first turns.

    `predictions` (k, m, A + 1) stops at the largest count that a fold could hold, and is NaN for a
    row that is never held out. `fitted` has the components of each fold, and `routes` counts the
    folds that each route fitted.
    """

    splits: Splits
    all_Y: Array
    row_weights: Array
    predictions: Array
    fitted: Index
    routes: Counter[str]
    distances: Distances | None

    @cached_property
    def Y(self) -> Array:
        """The measured responses, of shape (k, m)."""
        rows = self.splits.record_rows
        return self.all_Y if len(rows) == len(self.all_Y) else self.all_Y[rows]

    @cached_property
    def weights(self) -> Array:
        """The weights (k,), which add up to that of the rows held out: repeats add no evidence."""
        splits = self.splits
        if len(splits.partitions) == 1:
            return self.row_weights
        pooled = self.row_weights[splits.record_rows] * (splits.record_folds >= 0)
        return np.asarray(pooled * (self.row_weights[splits.turns > 0].sum() / pooled.sum()))

    def errors(self, count: int) -> Array:
        """Return the predicted less the measured responses (k, m) with this many components."""
        return at_count(self.predictions, count) - self.Y


def at_count(by_count: Array, count: int) -> Array:
    """Return the entries for this count on the last axis, or for the last that is there."""
    return by_count[..., min(count, by_count.shape[-1] - 1)]


def padded(by_count: Array, size: int, axis: int = -1) -> Array:
    """Repeat the last count up to this size: a fold out of components keeps its last model."""
    if by_count.shape[axis] == size:
        return by_count
    return by_count.take(np.arange(size), axis=axis, mode="clip")


def hold_out(
    engine: Engine, splits: Splits, progress: Progress, with_distances: bool, watch: Watcher | None
) -> Records:
    """Fit every fold, and record what it makes of its test rows."""
    training = engine.training
    size = engine.count + 1
    count = len(splits.record_rows)
    m = training.Y.shape[1]
    check_result_size(
        count * m * size,
        f"The predictions of {m:,} responses for {count:,} held-out rows",
        "Lower max_components, validate fewer responses at a time, or use summarize.",
    )
    predictions = np.empty((count, m, size))
    if not splits.partitions:
        predictions[splits.record_folds < 0] = np.nan
    fitted = np.zeros(len(splits), dtype=np.intp)
    sample = _sample(splits.test, training.row_weights) if with_distances else None
    measured = []

    for fits in engine.fits(progress):
        with np.errstate(all="ignore"):
            counts = np.count_nonzero(np.atleast_2d(fits.regression.score_norms), axis=-1)
            fitted[fits.members[fits.accurate]] = counts[fits.accurate]
            for held, values in fits.predicted(splits.test):
                predictions[held.records] = padded(values, size)
                if watch is not None:
                    watch(fits, held)
            for held, spe in fits.residuals(sample) if sample else ():
                measured.append(_distances(held, spe, engine.recipe.center, size))

    distances = _in_order(measured) if measured else None
    return Records(
        splits,
        all_Y=training.Y,
        row_weights=training.row_weights,
        predictions=predictions,
        fitted=fitted,
        routes=engine.routes,
        distances=distances,
    )


def _sample(test: RowLists, weights: Array) -> RowLists:
    """Choose the records from which limits come. Every k-th would alias with periodic data."""
    chosen = weights[test.rows] > 0
    count = np.count_nonzero(chosen)
    if count > 2 * _SAMPLE:
        chosen[chosen] = np.random.default_rng(0).permutation(count) < _SAMPLE
    return test.keeping(chosen)


def _distances(held: HeldOut, spe: Array, centred: bool, size: int) -> Distances:
    reach = np.zeros(spe.shape)
    np.cumsum(held.regression.whitened(held.T) ** 2, axis=-1, out=reach[..., 1:])
    n = held.regression.n_rows[..., None, None]
    by_count = (n - 1) * reach, spe, centred / n + reach
    return Distances(held.records.ravel(), *(padded(M, size).reshape(-1, size) for M in by_count))


def _in_order(parts: list[Distances]) -> Distances:
    records, *by_count = map(np.concatenate, zip(*parts, strict=True))
    records, once = np.unique(records, return_index=True)  # padding repeats some
    return Distances(records, *(M[once] for M in by_count))

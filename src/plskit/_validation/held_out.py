"""Each row as seen by the models that did not train on it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plskit._data.options import Progress, check_result_size
from plskit._engine.batch import Batch, HeldOut
from plskit._engine.engine import fit_members
from plskit._engine.splits import Splits
from plskit._engine.workload import Workload
from plskit._linalg.algebra import Array, Index

type Watcher = Callable[[HeldOut], None]

_MOST_KEPT = 1 << 23  # numbers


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
    work: Workload, progress: Progress, kept: list[Batch] | None, watch: Watcher | None
) -> Records:
    """Fit every fold, and record what it makes of its test rows. Small batches go to `kept`."""
    training, splits = work.training, work.splits
    size = work.count + 1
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
    routes: Counter[str] = Counter()
    room = _MOST_KEPT + count * len(training.Y) * work.recipe.steps.makes_features
    for batch in fit_members(work, progress):
        routes[batch.route] += int(np.count_nonzero(batch.accurate))
        with np.errstate(all="ignore"):
            counts = np.count_nonzero(np.atleast_2d(batch.regression.score_norms), axis=-1)
            fitted[batch.members[batch.accurate]] = counts[batch.accurate]
            for held, values in batch.predicted(splits.test):
                predictions[held.records] = padded(values, size)
                if watch is not None:
                    watch(held)
        if kept is not None:
            room -= batch.size
            kept[:] = [*kept, batch] if room > 0 else []
    return Records(splits, training.Y, training.row_weights, predictions, fitted, routes)

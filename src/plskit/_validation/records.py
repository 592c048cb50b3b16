"""Each row as seen by the models that did not train on it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plskit._data.options import Progress, check_result_size
from plskit._engine.batch import Batch, HeldOut
from plskit._engine.engine import fit_members
from plskit._engine.splits import Splits
from plskit._engine.workload import Workload
from plskit._folds.dependence import Dependence
from plskit._linalg.algebra import Array, Index
from plskit._model.errors import Errors

# Takes held-out rows and their predictions (..., h, m, A + 1) to what is recorded of them.
type Recorder = Callable[[HeldOut, Array], Array]

_MOST_KEPT = 1 << 23  # numbers


@dataclass(frozen=True, eq=False)
class Records:
    """One record for each turn of a held-out row. The first n are the rows' first turns.

    `values` (k, ≥ m, C × size) begins with the predictions, and is NaN for a row that is never held
    out. The counts of C candidates stand end to end: a *place* on that axis is one model. `keeps`
    has each candidate's `keep`. `fitted` has the components of each fold, or −1 if it could not be
    fitted, and `routes` counts the folds that each route fitted.
    """

    splits: Splits
    all_Y: Array
    row_weights: Array
    values: Array
    keeps: list[tuple[int, ...]]
    fitted: Index
    routes: Counter[str]

    @property
    def size(self) -> int:
        """The number of counts that each candidate has, from 0."""
        return int(self.values.shape[-1]) // len(self.keeps)

    @property
    def predictions(self) -> Array:
        """The predicted responses, of shape (k, m, C × size)."""
        return self.values[:, : self.all_Y.shape[1]]

    def by_candidate(self, by_place: Array) -> Array:
        """Part the last axis into (C, size)."""
        return by_place.reshape(*by_place.shape[:-1], len(self.keeps), self.size)

    def parted(self, first: Splits, second: Splits) -> tuple[Records, Records]:
        """Return the records of each of two sets of folds that were fitted together."""
        k, folds = len(first.record_rows), len(first)
        return (
            replace(self, splits=first, values=self.values[:k], fitted=self.fitted[:folds]),
            replace(self, splits=second, values=self.values[k:], fitted=self.fitted[folds:]),
        )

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

    def judged(self, count: int, dependence: Dependence) -> Errors:
        """Return those errors, with all that their figures of merit need."""
        of_records = dependence.of_rows(self.splits.record_rows)
        return Errors(self.Y, self.errors(count), self.weights, of_records)


def at_count(by_count: Array, count: int) -> Array:
    """Return the entries for this count on the last axis, or for the last that is there."""
    return by_count[..., min(count, by_count.shape[-1] - 1)]


def padded(by_count: Array, size: int, axis: int = -1) -> Array:
    """Repeat the last count up to this size: a fold out of components keeps its last model."""
    if by_count.shape[axis] == size:
        return by_count
    return by_count.take(np.arange(size), axis=axis, mode="clip")


def hold_out(
    work: Workload,
    recorder: Recorder,
    width: int,
    progress: Progress = None,
    kept: list[Batch] | None = None,
) -> Records:
    """Fit every member, and record `width` numbers for each of its test rows and each count.

    Variants of the folds count as candidates. The batches go to `kept`, unless they are too large.
    """
    assert work.members is not None
    training, splits = work.training, work.splits
    k = len(splits.record_rows)
    variants = len(work.members) // len(splits)
    size = work.count + 1
    check_result_size(
        k * width * variants * size,
        f"The predictions of {training.Y.shape[1]:,} responses for {k:,} held-out rows",
        "Lower max_components, validate fewer responses at a time, or use summarize.",
    )
    values = np.empty((k, width, variants, size))
    if not splits.partitions:
        values[splits.record_folds < 0] = np.nan
    fitted = np.full(len(work.members), -1)
    routes: Counter[str] = Counter()
    room = _MOST_KEPT
    if work.recipe.steps.makes_features:  # it has held those of all rows at once already
        room += k * len(training.Y)
    for batch in fit_members(work, progress):
        routes[batch.route] += int(np.count_nonzero(batch.accurate))
        with np.errstate(all="ignore"):
            counts = np.count_nonzero(np.atleast_2d(batch.regression.score_norms), axis=-1)
            fitted[batch.members[batch.accurate]] = counts[batch.accurate]
            for held, predictions in batch.predicted(splits.test):
                variant = held.members[..., None] // len(splits) if variants > 1 else 0
                values[held.records, :, variant] = padded(recorder(held, predictions), size)
        if kept is not None:
            room -= batch.size
            kept[:] = [*kept, batch] if room > 0 else []
    keeps = [work.recipe.keep_for(work.count)] * variants
    by_place = values.reshape(k, width, variants * size)
    return Records(splits, training.Y, training.row_weights, by_place, keeps, fitted, routes)

"""Fitted steps on those columns alone that a model needs."""

import numpy as np

from plskit._data.arrays import Data
from plskit._data.labels import Label
from plskit._linalg.algebra import Mask
from plskit._linalg.matrix import dense
from plskit.preprocess._columns import Keeping
from plskit.preprocess._log import Log
from plskit.preprocess._resample import Resample
from plskit.preprocess._step import Step


def narrowed(step: Step, used: Mask | None, needed: Mask | None) -> Step:
    """Return a step that takes the `used` columns to the `needed` ones. None means all."""
    if isinstance(step, Log) or (used is None and needed is None):
        return step
    if own := step.on_fewer_columns(needed):
        return own
    if isinstance(step, Resample) and used is None and needed is not None:
        return step.only(np.flatnonzero(needed))
    if not isinstance(step, Keeping):
        return _Part(step, used, needed)
    assert step.positions_ is not None
    assert used is not None
    part = Keeping()
    kept = step.positions_ if needed is None else step.positions_[needed]
    part.positions_ = (used.cumsum() - 1)[kept]
    part.width_ = int(np.count_nonzero(used))
    return part


class _Part(Step):
    """A step that mixes neighbouring columns. Zeros stand where it does not reach."""

    def __init__(self, step: Step, used: Mask | None, needed: Mask | None) -> None:
        self._step = step
        self.in_blocks = step.in_blocks
        self.fills_gaps = step.fills_gaps
        self._used = None if used is None or used.all() else used
        self._needed = None if needed is None else np.flatnonzero(needed)

    def apply(self, X: Data) -> Data:
        if self._used is not None:
            values = np.zeros((X.values.shape[0], len(self._used)))
            values[:, self._used] = dense(X.values)
            labels: list[Label] = list(range(len(self._used)))
            for place, label in zip(np.flatnonzero(self._used), X.columns or (), strict=False):
                labels[place] = label
            named = X.columns and not self._step.any_axis
            X = Data(values, X.name, tuple(labels) if named else None, X.rows)
        X = self._step.apply(X)
        return X if self._needed is None else X.only(self._needed)

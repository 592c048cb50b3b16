"""Folds that the user has laid out: labels, lists of rows, or a splitter."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike

from plskit._data.codes import encode
from plskit._data.options import LabelsLike
from plskit._engine.splits import Splits
from plskit._engine.training import TrainingSet
from plskit._linalg.algebra import Index


class Splitter(Protocol):
    """One of scikit-learn's splitters, or anything like them."""

    def split(self, X: Any, y: Any, groups: Any, /) -> Iterable[tuple[ArrayLike, ArrayLike]]:
        """Yield the training and the test rows of each fold."""


type FoldsLike = (
    int | Literal["loo"] | Splitter | LabelsLike | Iterable[ArrayLike | Sequence[ArrayLike]]
)
type OptionalFolds = FoldsLike | None


def as_given(training: TrainingSet, folds: Any, group_labels: LabelsLike | None) -> Splits:
    """Read the folds. A splitter gets the groups as the user gave them."""
    n = len(training.Y)
    if isinstance(folds, type):
        raise TypeError(
            f"folds is the class {folds.__name__}. Pass an instance: {folds.__name__}()."
        )
    if hasattr(folds, "split"):
        groups = None if group_labels is None else np.asarray(group_labels)
        listed = folds.split(training.X.values, training.target, groups)
    elif (listed := _as_listed(folds, n)) is None:
        return Splits.of_labels(encode(folds, "folds", training.X)[1])
    return Splits.of_folds(n, _read_folds(listed, n))


def _as_listed(folds: Any, n: int) -> Iterable[Any] | None:
    """Return a (train, test) pair or the test rows of each fold, or None for a label per row."""
    if isinstance(folds, Iterator):
        return folds
    is_sequence = isinstance(folds, list | tuple | range | np.ndarray)
    if not is_sequence or not len(folds):
        return None
    if not hasattr(folds[0], "__len__") or isinstance(folds[0], str | bytes):
        rows = np.asarray(folds)
        is_hold_out = rows.dtype.kind in "iu" and len(set(rows.tolist())) == len(rows) < n - 1
        return [rows] if is_hold_out else None
    if _is_pair(folds) and isinstance(folds, tuple):
        return [folds] if not _is_pair(folds[0]) else folds
    one_per_row = len(folds) == n and not _is_pair(folds[0])
    if one_per_row and (isinstance(folds[0], tuple) or all(len(row) == 1 for row in folds)):
        return None
    return list(folds)


def _is_pair(fold: Any) -> bool:
    """Tell whether this holds two collections, and not two row numbers or texts."""
    if not hasattr(fold, "__len__") or len(fold) != 2:
        return False
    return all(hasattr(part, "__len__") and not isinstance(part, str | bytes) for part in fold)


def _read_folds(listed: Iterable[Any], n: int) -> Iterator[tuple[Index, Index]]:
    """Yield how often each fold trains on every row, and its test rows."""
    number = -1
    for number, fold in enumerate(listed):
        if _is_pair(fold):
            train, test = (_read_rows(part, n, number) for part in fold)
            counts = np.bincount(train, minlength=n)
        else:
            test = _read_rows(fold, n, number)
            counts = np.ones(n, dtype=np.intp)
            counts[test] = 0
        if counts[test].any():
            raise ValueError(
                f"Fold {number} has row {test[counts[test] > 0][0]} in both its training and its "
                "test rows, which would flatter the model. Take it out of one."
            )
        if not (len(test) and counts.any()):
            part = "training" if len(test) else "test"
            raise ValueError(f"Fold {number} has no {part} rows. Drop that fold.")
        yield counts, test
    if number < 0:
        raise ValueError("folds yields no fold. An iterator is empty once used: pass a list.")


def _read_rows(given: Any, n: int, number: int) -> Index:
    rows = np.asarray(given)
    try:
        return np.ravel(np.arange(n)[rows if rows.size else rows.astype(np.intp)])
    except IndexError as error:
        raise ValueError(
            f"Fold {number} does not fit {n} rows: {error}. Pass positions from 0, or masks."
        ) from error

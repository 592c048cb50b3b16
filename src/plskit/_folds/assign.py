"""From the user's `folds`, `groups` and `repeats` to splits."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from plskit._data.options import LabelsLike, Seed, choice, encode, generator, whole
from plskit._data.render import plural
from plskit._engine.splits import Splits
from plskit._engine.training import TrainingSet
from plskit._folds.replicates import tied_replicates
from plskit._linalg.algebra import Index, Mask


class Splitter(Protocol):
    """One of scikit-learn's splitters, or anything like them."""

    def split(self, X: Any, y: Any, groups: Any, /) -> Iterable[tuple[ArrayLike, ArrayLike]]:
        """Yield the training and the test rows of each fold."""


FoldsLike: TypeAlias = (
    int | Literal["loo"] | Splitter | LabelsLike | Iterable[ArrayLike | Sequence[ArrayLike]]
)


class _Default(int):
    """The default count, which shrinks to fit where a count that the user gave is an error."""


DEFAULT_FOLDS = _Default(10)
_MOST_REPEATS = 1000


@dataclass(frozen=True, eq=False)
class Folds:
    """Splits, with each row's group if given, and its set of replicates if any were found.

    `dealt` is the count from which the folds were dealt out, if they were.
    """

    splits: Splits
    groups: Index | None = None
    replicates: Index | None = None
    dealt: int | None = None

    @property
    def units(self) -> Index:
        """Each row's independent unit: its group, its set of replicates, or itself."""
        together = self.replicates if self.groups is None else self.groups
        return np.arange(self.splits.n) if together is None else together

    @property
    def repeats(self) -> int:
        """How many times the folds were dealt."""
        return max(len(self.splits.partitions), 1)

    def describe(self, used: Mask) -> str:
        """Describe the folds, counting those that hold out any of the used rows."""
        test = self.splits.test
        count = np.count_nonzero(np.bincount(test.owners, used[test.rows]))
        text = plural(count // self.repeats, "fold")
        if self.groups is not None:
            text += f" that keep {plural(self.groups.max() + 1, 'group')} together"
        if self.repeats > 1:
            text += f", dealt {self.repeats} times"
        held = np.count_nonzero(self.splits.turns[used])
        if held < used.sum():
            text += f", holding out {held:,} of {used.sum():,} rows"
        if self.replicates is not None:
            tied = np.count_nonzero(np.bincount(self.replicates)[self.replicates] > 1)
            text += f"; {tied:,} rows with equal responses were kept together as likely replicates"
        return text


def with_groups(training: TrainingSet, groups: LabelsLike | None) -> TrainingSet:
    """Return the training set with each row's group, numbered from 0."""
    if groups is None:
        return training
    codes = encode(groups, "groups", training.X)[1]
    if codes.max() == 0:
        raise ValueError(
            "groups puts every row in a single group, so none can be held out. "
            "Give the replicates of each sample a label of their own."
        )
    return replace(training, groups=codes)


def assign(
    training: TrainingSet,
    folds: Any,
    rng: Seed,
    repeats: int = 1,
    classes: Index | None = None,
    group_labels: LabelsLike | None = None,
) -> Folds:
    """Turn the user's `folds` into splits. With `classes`, a count is stratified.

    A splitter gets the groups as the user gave them, in `group_labels`.
    """
    repeats = whole(repeats, "repeats", 1, _MOST_REPEATS)
    is_count = folds is None or (np.isscalar(folds) and not isinstance(folds, str))
    if is_count:
        assigned = _dealt(training, folds, repeats, classes, generator(rng))
    elif repeats > 1:
        raise ValueError(
            f"repeats={repeats} deals a count of folds again, but these folds are fixed. "
            "Pass a count, such as folds=10, or a splitter that repeats by itself."
        )
    else:
        assigned = Folds(_as_given(training, folds, group_labels), training.groups)
    _check(assigned, training)
    return assigned


def _dealt(
    training: TrainingSet, folds: int, repeats: int, classes: Index | None, rng: np.random.Generator
) -> Folds:
    count = whole(folds, "folds", 2)
    may_shrink = isinstance(folds, _Default)
    groups = training.groups
    replicates = None
    if groups is None and classes is None:
        replicates = tied_replicates(training, count, may_shrink)
    units = replicates if groups is None else groups
    available = len(training.Y) if units is None else int(units.max()) + 1
    if count > available and not may_shrink:
        kind = "rows" if units is None else "groups" if replicates is None else "samples"
        raise ValueError(
            f'folds={count} is more than the {available} {kind}. Use fewer, or folds="loo".'
        )
    count = min(count, available)
    deals = [_deal(training.row_weights > 0, count, units, classes, rng) for _ in range(repeats)]
    return Folds(Splits.of_labels(*deals), groups, replicates, dealt=count)


def _deal(
    used: Mask, count: int, units: Index | None, classes: Index | None, rng: np.random.Generator
) -> Index:
    """Shuffle the units and deal them out in turn, by class and from the largest down."""
    weighty = used if units is None else np.bincount(units, used) > 0
    order = rng.permutation(np.flatnonzero(weighty))
    if units is not None:
        order = order[np.argsort(-np.bincount(units)[order], kind="stable")]
    if classes is not None:
        strata = np.argsort(np.argsort(np.bincount(classes)))[classes]  # 0 is the rarest class
        if units is not None:
            rarest = np.full(len(weighty), len(used))
            np.minimum.at(rarest, units, strata)
            strata = rarest
        order = order[np.argsort(strata[order], kind="stable")]
    order = np.append(order, np.flatnonzero(~weighty))
    labels = np.empty(len(order), dtype=np.intp)
    labels[order] = np.arange(len(order)) % count
    return labels if units is None else labels[units]


def _as_given(training: TrainingSet, folds: Any, group_labels: LabelsLike | None) -> Splits:
    n = len(training.Y)
    if isinstance(folds, str):
        choice(folds, "folds", ("loo",))
        return Splits.of_labels(np.arange(n) if training.groups is None else training.groups)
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


def _check(folds: Folds, training: TrainingSet) -> None:
    splits = folds.splits
    used = training.row_weights > 0
    if splits.training_sums(used).min() < 1:
        raise ValueError(
            "folds puts every row that has any weight in a single fold, which leaves nothing to "
            "train on. Use at least 2 folds."
        )
    if not used[splits.test.rows].any():
        raise ValueError("folds holds out no row that has any weight. Choose other test rows.")
    if folds.groups is not None and (row := splits.parted(folds.groups)) is not None:
        raise ValueError(
            f"folds parts {training.X.row(row)} from the rest of its group. "
            "Pass a count as folds, or folds that keep groups together, such as GroupKFold."
        )

"""From the user's `folds`, `groups` and `repeats` to splits."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from plskit._data.codes import encode
from plskit._data.options import Groups, LabelsLike, Seed, choice, generator, whole
from plskit._data.render import plural
from plskit._engine.recipe import Recipe
from plskit._engine.splits import Splits
from plskit._engine.training import TrainingSet
from plskit._folds.dependence import Dependence, find_dependence, sketch_of
from plskit._folds.given import FoldsLike, Splitter, as_given
from plskit._folds.sketch import Sketch
from plskit._folds.time_order import blocks
from plskit._linalg.algebra import Index, Mask


class _Default(int):
    """The default count, which adapts to the data where a count that the user gave does not."""


DEFAULT_FOLDS = _Default(10)
TIME_BLOCKS = 5  # ten would let too many held-out rows lie next to training rows
_MOST_REPEATS = 1000


class CountOr(NamedTuple):
    """A count of folds for dependent rows, and the splitter to use for independent ones."""

    folds: int
    splitter: Splitter


@dataclass(frozen=True, eq=False)
class Folds:
    """Splits, with the dependence between rows that they respect, and notes on any other.

    `dealt` is the count from which the folds were dealt out, if they were.
    """

    splits: Splits
    dependence: Dependence
    dealt: int | None = None
    notes: tuple[str, ...] = ()

    @property
    def units(self) -> Index:
        """Each row's independent unit: its group, its set of replicates, or itself."""
        return self.dependence.units

    @property
    def repeats(self) -> int:
        """How many times the folds were dealt."""
        return max(len(self.splits.partitions), 1)

    def describe(self, used: Mask) -> str:
        """Describe the folds, counting those that hold out any of the used rows."""
        test = self.splits.test
        count = np.count_nonzero(np.bincount(test.owners, used[test.rows]))
        kind = "contiguous block" if self.dependence.in_time_order else "fold"
        text = plural(count // self.repeats, kind)
        if self.dependence.kind == "groups":
            text += f" that keep {plural(self.dependence.count, 'group')} together"
        if self.repeats > 1:
            text += f", dealt {self.repeats} times"
        held = np.count_nonzero(self.splits.turns[used])
        if held < used.sum():
            text += f", holding out {held:,} of {used.sum():,} rows"
        return "\n".join([text, *self.dependence.lines()])


def with_groups(training: TrainingSet, groups: Groups) -> TrainingSet:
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
    recipe: Recipe,
    folds: FoldsLike | CountOr | Splits,
    rng: Seed,
    repeats: int = 1,
    group_labels: LabelsLike | None = None,
) -> Folds:
    """Turn the user's `folds` into splits. A splitter gets the groups as the user gave them."""
    repeats = whole(repeats, "repeats", 1, _MOST_REPEATS)
    is_count = folds is None or (np.isscalar(folds) and not isinstance(folds, str))
    if repeats > 1 and not is_count:
        raise ValueError(
            f"repeats={repeats} deals a count of folds again, but these folds are fixed. "
            "Pass a count, such as folds=10, or a splitter that repeats by itself."
        )
    adapts = is_count or isinstance(folds, str | CountOr)
    found = find_dependence(training, recipe, with_time=adapts)
    if isinstance(folds, CountOr):
        is_count = found.kind != "rows" or found.in_time_order
        folds = folds.folds if is_count else folds.splitter

    if is_count:
        assigned = dealt(training, recipe, found, folds, repeats, generator(rng))
    elif isinstance(folds, str):
        choice(folds, "folds", ("loo",))
        assigned = _each_unit(found)
    elif isinstance(folds, Splits):
        assigned = _unaltered(folds, found)
    else:
        assigned = _unaltered(as_given(training, folds, group_labels), found)
    _check(assigned, training)
    return assigned


def dealt(
    training: TrainingSet,
    recipe: Recipe,
    found: Dependence,
    folds: object,
    repeats: int,
    rng: np.random.Generator,
) -> Folds:
    """Deal the units out to a count of folds: shuffled, or in blocks if they are in time order."""
    count = whole(folds, "folds", 2)
    is_default = isinstance(folds, _Default)
    if count > found.count and not is_default and found.kind != "replicates":
        raise ValueError(
            f'folds={count} is more than the {found.count} {found.kind}. Use fewer, or folds="loo".'
        )
    count = min(TIME_BLOCKS if is_default and found.in_time_order else count, found.count)
    if found.in_time_order:
        sketch = sketch_of(training, recipe)
        shifts = [0.0, *rng.random(repeats - 1)]
        deals = [_in_blocks(training, sketch, found.units, count, shift) for shift in shifts]
    else:
        used = training.row_weights > 0
        units = None if found.kind == "rows" else found.units
        deals = [_deal(used, count, units, training.classes, rng) for _ in range(repeats)]
    return Folds(Splits.of_labels(*deals), found, count)


def _each_unit(found: Dependence) -> Folds:
    folds = Folds(Splits.of_labels(found.units), replace(found, in_time_order=False))
    note = (
        "The rows look to be in time order, so leave-one-out flatters the model: each row's "
        "neighbours stay in training. Leave folds at its default, or use split.forward."
    )
    return replace(folds, notes=(note,)) if found.in_time_order else folds


def _unaltered(splits: Splits, found: Dependence) -> Folds:
    if found.kind != "replicates":
        return Folds(splits, found)
    note = (
        f"{found.describe()}, and these folds part some of them, which flatters the model. "
        "Pass a count as folds, or groups=np.arange(n) if the rows are independent."
    )
    folds = Folds(splits, Dependence(np.arange(splits.n)))
    return folds if splits.parted(found.units) is None else replace(folds, notes=(note,))


def _in_blocks(
    training: TrainingSet, sketch: Sketch, units: Index, count: int, shift: float
) -> Index:
    """Cut the units into contiguous blocks, within each class."""
    first_rows = np.unique(units, return_index=True)[1]
    strata = np.zeros_like(first_rows) if training.classes is None else training.classes[first_rows]
    strata = np.where(training.row_weights[first_rows] > 0, strata, -1)
    labels = np.zeros(len(first_rows), dtype=np.intp)
    for stratum in np.unique(strata[strata >= 0]):
        own = strata == stratum
        labels[own] = blocks(sketch, first_rows[own], count, shift)
    return np.unique(labels, return_inverse=True)[1][units]


def _deal(
    used: Mask, count: int, units: Index | None, classes: Index | None, rng: np.random.Generator
) -> Index:
    """Shuffle the units and deal them out in turn, by class and from the largest down."""
    weighty = used if units is None else np.bincount(units, used) > 0
    order = rng.permutation(np.flatnonzero(weighty))
    if units is not None:
        order = order[np.argsort(np.bincount(units)[order], stable=True, descending=True)]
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
    if training.groups is not None and (row := splits.parted(training.groups)) is not None:
        raise ValueError(
            f"folds parts {training.X.row(row)} from the rest of its group. "
            "Pass a count as folds, or folds that keep groups together, such as GroupKFold."
        )

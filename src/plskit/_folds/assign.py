"""From the user's `folds`, `groups` and `repeats` to splits."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plskit._data.codes import encode
from plskit._data.options import Groups, LabelsLike, Seed, choice, generator, whole
from plskit._engine.splits import Splits
from plskit._engine.training import TrainingSet
from plskit._folds.dependence import Dependence, Look, first_rows
from plskit._folds.folds import Folds
from plskit._folds.given import FoldsLike, Splitter, as_given
from plskit._folds.order import BLOCKS, Order, blocks
from plskit._linalg.algebra import Index, Mask


class _Default(int):
    """The default count, which adapts to the data where a count that the user gave does not."""


DEFAULT_FOLDS = _Default(10)
_MOST_REPEATS = 1000
LEAST_NEW_SAMPLES = 3
FEW_NEW_SAMPLES = (
    f"An update needs at least {LEAST_NEW_SAMPLES} new samples with a value of each response, to "
    "validate it on. Measure more; 10 to 20 are usual."
)


class CountOr(NamedTuple):
    """A count of folds for dependent rows, and the splitter to use for independent ones."""

    folds: int
    splitter: Splitter


def with_groups(training: TrainingSet, groups: Groups) -> TrainingSet:
    """Return the training set with each row's group, numbered from 0."""
    if groups is None:
        return training
    labels, codes = encode(groups, "groups", training.X)
    if codes.max() == 0:
        raise ValueError(
            "groups puts every row in a single group, so none can be held out. "
            "Give the replicates of each sample a label of their own."
        )
    return replace(training, groups=codes, group_labels=labels)


def assign(
    training: TrainingSet,
    folds: FoldsLike | CountOr | Splits,
    rng: Seed,
    repeats: int = 1,
    group_labels: LabelsLike | None = None,
    known: Dependence | None = None,
) -> Folds:
    """Turn the user's `folds` into splits. A splitter gets the groups as the user gave them.

    `known` holds units that more rows have shown, and that these alone may no longer show.
    """
    repeats = whole(repeats, "repeats", 1, _MOST_REPEATS)
    is_count = folds is None or (np.isscalar(folds) and not isinstance(folds, str))
    if repeats > 1 and not is_count:
        raise ValueError(
            f"repeats={repeats} deals a count of folds again, but these folds are fixed. "
            "Pass a count, such as folds=10, or a splitter that repeats by itself."
        )
    asked = folds if is_count or isinstance(folds, str | CountOr) else None
    look = Look(training)
    if known and not look.dependence.units_were_found:
        look.dependence = replace(look.dependence, units=known.units, kind=known.kind, clusters=0)
    if isinstance(folds, CountOr):
        is_count = look.dependence.kind != "rows" or bool(look.dependence.order)
        folds = folds.folds if is_count else folds.splitter
    if is_count:
        assigned = dealt(training, look.dependence, folds, repeats, generator(rng))
    elif isinstance(folds, str):
        choice(folds, "folds", ("loo",))
        assigned = Folds(Splits.of_labels(look.dependence.units), look)
    elif isinstance(folds, Splits):
        assigned = Folds(folds, look)
    else:
        assigned = Folds(as_given(training, folds, group_labels), look)
    _check(assigned, training)
    return replace(assigned, asked=asked, rng=rng)


def assigned_again(folds: Folds, rest: TrainingSet, kept: Index) -> Folds:
    """Return folds for the `kept` rows alone, made as these were."""
    if folds.new_rows:
        return _of_an_update(folds, kept)
    known = folds.found.among(kept)
    if folds.asked is None:
        return assign(rest, folds.splits.among(kept), folds.rng, known=known)
    return assign(rest, folds.asked, folds.rng, folds.repeats, known=known)


def _of_an_update(folds: Folds, kept: Index) -> Folds:
    assert folds.shuffled is not None
    is_new = kept >= folds.splits.n - folds.new_rows
    units = np.unique(folds.units[kept], return_inverse=True)[1]
    labels = folds.shuffled.splits.partitions[0][kept]
    return for_an_update(Dependence(units, folds.dependence.kind), labels, is_new)


def for_an_update(dependence: Dependence, labels: Index, is_new: Mask) -> Folds:
    """Return folds that test the new rows, which come last, beside some that test all.

    `labels` (n,) gives each row's fold. An old scan of a new sample is left out with it.
    """
    units = dependence.units
    if len(np.unique(units[is_new])) < LEAST_NEW_SAMPLES:
        raise ValueError(FEW_NEW_SAMPLES)
    among_all = Splits.of_labels(np.unique(labels, return_inverse=True)[1])
    goes_with_new = np.isin(units, units[is_new])
    folds = [
        (1 * ~(goes_with_new & own), np.flatnonzero(is_new & own))
        for own in labels == np.unique(labels[is_new])[:, None]
    ]
    listed = Splits.of_folds(len(units), folds)
    among_new = replace(listed, excepted=listed.omitted, windows=None)
    shuffled = Folds(among_all, dependence)
    return Folds(among_new, dependence, shuffled=shuffled, new_rows=int(np.count_nonzero(is_new)))


def dealt(
    training: TrainingSet, found: Dependence, folds: object, repeats: int, rng: np.random.Generator
) -> Folds:
    """Deal the units out to a count of folds: shuffled, or in blocks if their order matters."""
    count = whole(folds, "folds", 2)
    is_default = isinstance(folds, _Default)
    if count > found.count and not is_default and not found.units_were_found:
        raise ValueError(
            f'folds={count} is more than the {found.count} {found.kind}. Use fewer, or folds="loo".'
        )
    count = min(count, found.count)
    if not found.order:
        used = training.row_weights > 0
        units = None if found.kind == "rows" else found.units
        deals = [_deal(used, count, units, training.classes, rng) for _ in range(repeats)]
        return Folds(Splits.of_labels(*deals), found, count)
    shuffled = None
    if found.order is Order.STRETCHES:  # a drift would let shuffled folds fit unrelated series
        shuffled = dealt(training, replace(found, order=Order.NONE), count, repeats, rng)
    count = BLOCKS if is_default else count
    shifts = [0.0, *rng.random(repeats - 1)]
    deals = [_in_blocks(training, found, count, shift) for shift in shifts]
    return Folds(Splits.of_labels(*deals), found, count, shuffled)


def _in_blocks(training: TrainingSet, found: Dependence, count: int, shift: float) -> Index:
    """Cut the units into contiguous blocks, within each class."""
    units = found.units
    firsts = first_rows(units)
    strata = np.zeros_like(firsts) if training.classes is None else training.classes[firsts]
    has_a_say = np.bincount(units, training.say)[units[firsts]] > 0
    labels = np.empty(len(firsts), dtype=np.intp)
    jumps = None if found.jumps is None else found.jumps[firsts]
    labels[units[firsts]] = blocks(count, np.where(has_a_say, strata, -1), jumps, shift)
    return labels[units]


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

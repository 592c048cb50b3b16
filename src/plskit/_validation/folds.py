"""Which rows each fold holds out."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from plskit._data.options import Seed, choice, encode, generator, whole
from plskit._engine.training import Problem
from plskit._linalg.algebra import Array, Index, Mask, safe_length
from plskit._linalg.matrix import dense

# A count, "loo", a label per row, a scikit-learn splitter, or (train, test) pairs.
FoldsLike: TypeAlias = Any


class _Default(int):
    """The default count, which shrinks to fit where a count that the user gave is an error."""


DEFAULT_FOLDS = _Default(10)
_REPLICATES = 5  # so few equal responses are replicates, not a class, however small the folds


@dataclass(frozen=True, eq=False)
class Folds:
    """Each row's fold, from 0; its group, if given; and its set of equal responses, if used.

    `dealt` records that the folds were dealt out from a count.
    """

    labels: Index
    count: int
    groups: Index | None = None
    ties: Index | None = None
    dealt: bool = False

    def __len__(self) -> int:
        return self.count

    @property
    def units(self) -> Index:
        """Each row's independent unit: its group, its set of replicates, or itself."""
        together = self.ties if self.groups is None else self.groups
        return np.arange(len(self.labels)) if together is None else together

    @cached_property
    def sizes(self) -> Index:
        """The number of rows in each fold."""
        return np.bincount(self.labels, minlength=self.count)

    @cached_property
    def _listing(self) -> tuple[Index, Index]:
        small = self.labels.astype(np.min_scalar_type(self.count))  # sorts in linear time
        return np.argsort(small, kind="stable"), np.cumsum(self.sizes) - self.sizes

    def held(self, members: Index) -> tuple[Index, Mask]:
        """Return the rows (B, h) of these folds, and which are real: the last row pads a fold."""
        (order, starts), sizes = self._listing, self.sizes[members, None]
        steps = np.arange(sizes.max())
        return order[starts[members, None] + np.minimum(steps, sizes - 1)], steps < sizes

    def runs(self, member: int, most: int) -> Iterator[slice | Index]:
        """Yield one fold's rows in pieces, as slices where that spares a copy."""
        order, starts = self._listing
        rows = order[starts[member] : starts[member] + self.sizes[member]]
        steps = np.diff(rows)
        even = len(rows) > 1 and steps.min() == steps.max()
        for part in np.array_split(rows, -(-len(rows) // most)):
            yield slice(part[0], part[-1] + 1, steps[0]) if even else part

    def multipliers(self, members: Index) -> Array:
        """Return 1 for the training rows of these folds and 0 for the others, of shape (B, n)."""
        return np.asarray(self.labels != members[:, None], dtype=np.float64)


def assign(
    problem: Problem, folds: FoldsLike, groups: Any, rng: Seed, classes: Index | None = None
) -> Folds:
    """Turn the user's `folds` and `groups` into folds. With `classes`, a count is stratified."""
    n, ties, count = len(problem.Y), None, 0
    codes = read_groups(problem, groups)
    if isinstance(folds, str):
        choice(folds, "folds", ("loo",))
        labels = np.arange(n) if codes is None else codes
    elif hasattr(folds, "split"):
        given = None if groups is None else np.asarray(groups)
        labels = _from_pairs(folds.split(problem.X.values, problem.target, given), n)
    elif isinstance(folds, Iterator) or _are_pairs(folds):
        labels = _from_pairs(folds, n)
    elif np.isscalar(folds) or folds is None:
        count = whole(folds, "folds", 2)
        if codes is None and classes is None:
            ties = tied_replicates(problem, count, isinstance(folds, _Default))
        units = codes if codes is not None else ties
        available = n if units is None else int(units.max()) + 1
        if count > available and not isinstance(folds, _Default):
            kind = "rows" if units is None else "groups" if ties is None else "samples"
            raise ValueError(
                f'folds={count} is more than the {available} {kind}. Use fewer, or folds="loo".'
            )
        used = problem.row_weights > 0
        labels = _deal(used, min(count, available), units, classes, generator(rng))
    else:
        labels = encode(folds, "folds", problem.X)[1]

    result = Folds(labels, int(labels.max()) + 1, codes, ties, dealt=count > 0)
    _check(result, problem)
    return result


def read_groups(problem: Problem, groups: Any) -> Index | None:
    """Return each row's group, from 0."""
    if groups is None:
        return None
    codes = encode(groups, "groups", problem.X)[1]
    if codes.max() == 0:
        raise ValueError(
            "groups puts every row in a single group, so none can be held out. "
            "Give the replicates of each sample a label of their own."
        )
    return codes


def tied_replicates(problem: Problem, count: int, may_shrink: bool = True) -> Index | None:
    """Return a code per row that joins replicates with equal responses, or None."""
    Y = problem.Y
    n, first = len(Y), np.sort(Y[:, 0])
    if not np.any(first[1:] == first[:-1]):
        return None
    order = np.lexsort(Y.T) if Y.shape[1] > 1 else np.argsort(Y[:, 0])
    starts = np.concatenate([[True], np.any(Y[order[1:]] != Y[order[:-1]], axis=1)])
    if not _ties_are_alike(problem, order, starts[1:]):
        return None
    sets = np.cumsum(starts) - 1
    sizes = np.bincount(sets)
    # Replicates in a small data set fill over half a fold too, but unlike classes they are many.
    many = len(sizes) >= (_REPLICATES if may_shrink else max(count, _REPLICATES))
    starts |= (sizes > max(n / (2 * count), _REPLICATES if many else 0))[sets]
    if starts.all():
        return None
    codes = np.empty(n, dtype=np.intp)
    codes[order] = np.cumsum(starts) - 1
    return codes


def _ties_are_alike(problem: Problem, order: Index, differs: Mask) -> bool:
    """Tell whether neighbours in `order` are far more alike in X if their responses are equal."""

    def typical_distance(places: Index) -> float:
        places = np.random.default_rng(0).permutation(places)[:48]
        first, second = (dense(problem.X.values[order[places + step]]) for step in (0, 1))
        return float(np.median(safe_length(np.nan_to_num(first - second))))

    if differs.all() or not differs.any():
        return False
    return (
        typical_distance(np.flatnonzero(~differs)) < typical_distance(np.flatnonzero(differs)) / 2
    )


def _deal(
    used: Mask, count: int, units: Index | None, classes: Index | None, rng: np.random.Generator
) -> Index:
    """Shuffle the units and deal them out in turn, by class and from the largest down."""
    n, weighty = len(used), used if units is None else np.bincount(units, used) > 0
    order = rng.permutation(np.flatnonzero(weighty))
    if units is not None:
        order = order[np.argsort(-np.bincount(units)[order], kind="stable")]
    if classes is not None:
        strata = np.argsort(np.argsort(np.bincount(classes)))[classes]  # 0 is the rarest class
        if units is not None:
            rarest = np.full(len(weighty), n)
            np.minimum.at(rarest, units, strata)
            strata = rarest
        order = order[np.argsort(strata[order], kind="stable")]
    order = np.append(order, np.flatnonzero(~weighty))
    labels = np.empty(len(order), dtype=np.intp)
    labels[order] = np.arange(len(order)) % count
    return labels if units is None else labels[units]


def _are_pairs(folds: object) -> bool:
    first = folds[0] if isinstance(folds, list | tuple) and folds else None
    return isinstance(first, list | tuple) and len(first) == 2 and not np.isscalar(first[0])


def _from_pairs(pairs: Any, n: int) -> Index:
    labels, everything = np.full(n, -1), np.arange(n)
    remedy = "Use folds that hold out each row once and train on the rest, such as KFold."
    for fold, pair in enumerate(pairs):
        try:
            train, test = (everything[np.asarray(part)] for part in pair)
        except IndexError as error:
            raise ValueError(f"Fold {fold} does not fit {n} rows: {error}. {remedy}") from error
        if np.any(taken := labels[test] >= 0):
            row = test[taken][0]
            raise ValueError(f"Test sets {labels[row]} and {fold} overlap at row {row}. {remedy}")
        labels[test] = fold
        if np.any(np.bincount(np.concatenate([train, test]), minlength=n) != 1):
            raise ValueError(f"Fold {fold} does not train on exactly the other rows. {remedy}")
    if labels.min() < 0:
        raise ValueError(f"Row {labels.argmin()} is in no test set. {remedy}")
    return np.unique(labels, return_inverse=True)[1]


def _check(folds: Folds, problem: Problem) -> None:
    if np.count_nonzero(np.bincount(folds.labels, problem.weights)) < 2:
        raise ValueError(
            "folds puts every row that has any weight in a single fold, which leaves nothing to "
            "train on. Use at least 2 folds."
        )
    if folds.groups is not None:
        home = np.empty(folds.groups.max() + 1, dtype=np.intp)
        home[folds.groups] = folds.labels
        if np.any(strays := home[folds.groups] != folds.labels):
            raise ValueError(
                f"folds parts {problem.X.row(int(strays.argmax()))} from the rest of its group. "
                "Pass a count as folds, or folds that keep groups together, such as GroupKFold."
            )

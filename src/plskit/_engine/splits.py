"""Which rows each fold trains on, and which it predicts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plskit._engine.members import Members
from plskit._engine.row_lists import RowLists
from plskit._linalg.algebra import Array, Index, Mask

_MOST_LISTED = 1 << 20  # rows outside the windows of all folds together


class Round(NamedTuple):
    """Some folds, and k blocks of rows that each of them trains on wholly or not at all."""

    members: Index
    blocks: RowLists
    multipliers: Array  # (B, k); for k-fold validation, 1 − I


@dataclass(frozen=True, eq=False)
class Splits(Members):
    """Folds over n rows. Each predicts its `test` rows, and trains on all but its `omitted` ones.

    A test entry's tag is its record: the row's own number in its first turn, and one past n in a
    later turn. `partitions` holds each row's fold, once per repeat, if the folds were made so.

    Other folds may train within `windows` (folds, 2), from a first row up to a last, as those in
    time do. The rows outside are not listed in `excepted`, which would take n numbers per fold.
    """

    n: int
    test: RowLists
    excepted: RowLists
    partitions: tuple[Index, ...] = ()
    windows: Index | None = None

    @classmethod
    def of_labels(cls, *partitions: Index) -> Splits:
        """Build from each row's fold, numbered from 0 without a break, in one or more repeats."""
        n = len(partitions[0])
        lists = [RowLists.by_label(labels) for labels in partitions]
        rows = np.concatenate([one.rows for one in lists])
        sizes = np.concatenate([one.sizes for one in lists])
        records = np.concatenate([one.rows + n * turn for turn, one in enumerate(lists)])
        omitted = RowLists(rows, sizes, np.ones(len(rows)))
        return cls(n, RowLists(rows, sizes, records), omitted, partitions)

    @classmethod
    def of_folds(cls, n: int, folds: Iterable[tuple[Index, Index]]) -> Splits:
        """Build from each fold's count of every row in training (n,), and its test rows."""
        tests = []
        exceptions = []
        shares = []
        windows = []
        for counts, test in folds:
            start, stop = (counts > 0).argmax(), n - (counts[::-1] > 0).argmax()
            tests.append(np.sort(test))
            exceptions.append(start + np.flatnonzero(counts[start:stop] != 1))
            shares.append(1.0 - counts[exceptions[-1]])
            windows.append((start, stop))
        rows, sizes = _joined(tests)
        held = with_records(n, rows, sizes)
        excepted = RowLists(*_joined(exceptions), np.concatenate(shares))
        splits = cls(n, held, excepted, windows=np.array(windows))
        if len(rows) == n and held.tags.max() < n and np.array_equal(splits.omitted_sizes, sizes):
            labels = np.empty(n, dtype=np.intp)
            labels[rows] = held.owners
            return cls.of_labels(labels)
        return splits

    def __add__(self, other: Splits) -> Splits:
        """Return these folds and then the others, whose records follow. Neither has windows."""
        if self.partitions and other.partitions:
            return Splits.of_labels(*self.partitions, *other.partitions)
        later = replace(other.test, tags=other.test.tags + len(self.record_rows))
        return Splits(self.n, self.test + later, self.excepted + other.excepted)

    @cached_property
    def omitted_sizes(self) -> Index:
        """How many rows each fold does not train on exactly once."""
        if self.windows is None:
            return self.excepted.sizes
        return self.excepted.sizes + self.n - (self.windows[:, 1] - self.windows[:, 0])

    @property
    def can_list_omitted(self) -> bool:
        """Whether `omitted` takes little more memory than the folds do already."""
        return bool(self.omitted_sizes.sum() <= _MOST_LISTED + 2 * len(self.excepted.rows))

    @cached_property
    def omitted(self) -> RowLists:
        """Those rows. A tag is the share of its weight that the row loses: negative if repeated."""
        if self.windows is None:
            return self.excepted
        losses = (1 - self.multipliers(member)[0] for member in np.arange(len(self))[:, None])
        rows, tags = zip(*((np.flatnonzero(lost), lost[lost != 0]) for lost in losses), strict=True)
        return RowLists(*_joined(rows), np.concatenate(tags))

    def among(self, rows: Index) -> Splits:
        """Return the same folds on some of the rows, without those that then test none."""
        if self.partitions:
            kept = (np.unique(labels[rows], return_inverse=True)[1] for labels in self.partitions)
            return Splits.of_labels(*kept)
        folds = []
        for member in range(len(self)):
            counts = self.multipliers(np.array([member]))[0, rows].astype(np.intp)
            test = np.flatnonzero(np.isin(rows, self.test.rows[self.test.entries(member)]))
            if len(test):
                folds.append((counts, test))
        if not folds:
            raise ValueError("No fold has any test row left. Leave out fewer rows.")
        return Splits.of_folds(len(rows), folds)

    def __len__(self) -> int:
        return len(self.test.sizes)

    def batches(self, members: Index, most: int) -> list[Index]:
        """Put neighbours in size together, which need little padding."""
        by_size = members[np.argsort(self.omitted_sizes[members], kind="stable")]
        return super().batches(by_size, most)

    @cached_property
    def record_rows(self) -> Index:
        """The row of each record. A row that is never held out has an empty one."""
        rows = np.arange(max(self.n, self.test.tags.max() + 1))
        if len(rows) > self.n:
            rows[self.test.tags] = self.test.rows
        return rows

    @cached_property
    def record_folds(self) -> Index:
        """The fold of each record, and −1 for an empty one."""
        folds = np.full(len(self.record_rows), -1)
        folds[self.test.tags] = self.test.owners
        return folds

    @cached_property
    def turns(self) -> Index:
        """How often each row is held out."""
        return np.bincount(self.test.rows, minlength=self.n)

    def multipliers(self, members: Index, among: Index | None = None) -> Array:
        """Return how often these folds train on each row (B, n), or on each of some sorted rows.

        Those must include all that the folds omit.
        """
        if self.windows is None:
            multipliers = np.ones((len(members), self.n if among is None else len(among)))
        else:
            all_rows = np.arange(self.n) if among is None else among
            start, stop = self.windows[members].T[..., None]
            multipliers = 1.0 * ((start <= all_rows) & (all_rows < stop))
        listing = np.flatnonzero(self.excepted.sizes[members])
        if len(listing):
            entries, _ = self.excepted.padded(members[listing])
            rows = self.excepted.rows[entries]
            places = rows if among is None else np.searchsorted(among, rows)
            multipliers[listing[:, None], places] = 1 - self.excepted.tags[entries]
        return multipliers

    def training_sums(self, values: NDArray[Any]) -> Array:
        """Return the sum of values (n,) over each fold's training rows."""
        excepted = self.excepted
        lost = np.bincount(excepted.owners, values[excepted.rows] * excepted.tags, len(self))
        if self.windows is None:
            return np.asarray(values.sum() - lost)
        before = np.append(0, np.cumsum(values))
        return np.asarray(before[self.windows[:, 1]] - before[self.windows[:, 0]] - lost)

    def trains_on(self, members: Index, rows: Index) -> Mask:
        """Tell for each pair of a fold and a row whether the fold trains on the row."""
        if len(self.partitions) == 1:
            return np.asarray(self.partitions[0][rows] != members)
        absent = self.excepted.keeping(self.excepted.tags == 1)
        trains = ~np.isin(members * self.n + rows, absent.owners * self.n + absent.rows)
        if self.windows is not None:
            trains &= (self.windows[members, 0] <= rows) & (rows < self.windows[members, 1])
        return trains

    def parted(self, units: Index) -> int | None:
        """Return a row that some fold holds out while it trains on others of its unit, if any."""
        by_unit = RowLists.by_label(units)
        count = len(by_unit.sizes)
        pairs, firsts = np.unique(
            self.test.owners * count + units[self.test.rows], return_index=True
        )
        members, held = np.divmod(pairs, count)
        sizes = by_unit.sizes[held]
        pair = np.repeat(np.arange(len(pairs)), sizes)
        entries = np.arange(len(pair)) + (by_unit.starts[held] - (sizes.cumsum() - sizes))[pair]
        strays = self.test.rows[firsts[pair[self.trains_on(members[pair], by_unit.rows[entries])]]]
        return int(strays.min()) if len(strays) else None

    @cached_property
    def rounds(self) -> list[Round]:
        """The folds in groups that need few blocks, so that they can share sums over these."""
        rounds = []
        first = 0
        for labels in self.partitions:
            blocks = self.test if len(self.partitions) == 1 else RowLists.by_label(labels)
            count = len(blocks.sizes)
            rounds.append(Round(first + np.arange(count), blocks, 1 - np.eye(count)))
            first += count
        if rounds:
            return rounds
        labels = np.zeros(self.n, dtype=np.intp)
        for member in range(len(self)):
            finer = self._refined(labels, member)
            if member > first and finer.max() > 2 * (member - first) + 4:
                rounds.append(self._round(np.arange(first, member), labels))
                first = member
                finer = self._refined(0 * labels, member)
            labels = finer
        return [*rounds, self._round(np.arange(first, len(self)), labels)]

    def _refined(self, labels: Index, member: int) -> Index:
        """Part the blocks wherever this fold treats their rows differently."""
        counts = self.multipliers(np.array([member]))[0].astype(np.intp)
        codes = labels * (counts.max() + 1) + counts
        return np.asarray(np.cumsum(np.bincount(codes) > 0)[codes] - 1)

    def _round(self, members: Index, labels: Index) -> Round:
        blocks = RowLists.by_label(labels)
        firsts = blocks.rows[blocks.starts]
        multipliers = [self.multipliers(member)[0, firsts] for member in members[:, None]]
        return Round(members, blocks, np.array(multipliers))


def with_records(n: int, rows: Index, sizes: Index) -> RowLists:
    """Return lists of test rows among n, each tagged with its record."""
    later = np.ones(len(rows), dtype=bool)
    later[np.unique(rows, return_index=True)[1]] = False
    return RowLists(rows, sizes, np.where(later, n - 1 + np.cumsum(later), rows))


def _joined(lists: Sequence[Index]) -> tuple[Index, Index]:
    return np.concatenate(lists), np.array([len(rows) for rows in lists])

"""`Folds`: splits, and the dependence between rows that they respect."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from plskit._data.options import Seed
from plskit._data.render import plural
from plskit._engine.splits import Splits
from plskit._folds.dependence import Dependence, Look
from plskit._folds.order import Order
from plskit._linalg.algebra import Index, Mask

_MOST_BESIDE = 0.3  # the share of held-out rows whose next one may be in training: blocks of four


@dataclass(frozen=True, eq=False)
class Folds:
    """Splits, with what was found in the rows.

    `dealt` is the count from which the folds were dealt out, if they were. Blocks of batches or
    sites tell how a new one will be predicted, but the `shuffled` folds choose the model. `judges`
    are inner folds, on which that choice can be made again without the rows that it is judged by.
    `asked` is what to ask for on other rows, unless the folds were laid out row by row.
    Those of an update hold out its `new_rows` alone, which are the last.
    """

    splits: Splits
    look: Look | Dependence
    dealt: int | None = None
    shuffled: Folds | None = None
    judges: Folds | None = None
    remarks: tuple[str, ...] = ()
    asked: Any = None
    rng: Seed = 0
    new_rows: int = 0

    @property
    def companions(self) -> Folds | None:
        """The folds that are fitted in one batch with these: the shuffled ones, or the judges."""
        return self.shuffled or self.judges

    @cached_property
    def all_splits(self) -> Splits:
        """These folds, and then their companions."""
        companions = self.companions
        return self.splits + companions.all_splits if companions else self.splits

    @property
    def for_choosing(self) -> Folds:
        """The folds that choose the model."""
        return self.shuffled or self

    def with_judges(self, judges: Folds | None) -> Folds:
        """Return the folds with these judges for those that choose."""
        if self.shuffled:
            return replace(self, shuffled=self.shuffled.with_judges(judges))
        return replace(self, judges=judges)

    @property
    def found(self) -> Dependence:
        """What the rows hold, whether the folds respect it or not."""
        return self.look.dependence if isinstance(self.look, Look) else self.look

    @cached_property
    def dependence(self) -> Dependence:
        """The part of it that the folds respect."""
        found = self.found
        if self.dealt:
            return found
        if found.order and not self._keeps_neighbours_out():
            found = replace(found, order=Order.NONE)
        if found.units_were_found and self.splits.parted(found.units) is not None:
            found = replace(found, units=np.arange(self.splits.n), kind="rows")
        return found

    @property
    def notes(self) -> tuple[str, ...]:
        """What the folds do not respect, and what only the user can tell."""
        found, respected = self.found, self.dependence
        notes = [*self.remarks, *found.doubts()]
        if found.kind != respected.kind:
            notes.append(
                f"{replace(found, order=Order.NONE).describe()}, and these folds part some of "
                "them, which flatters the model. Pass a count as folds, or groups=np.arange(n) if "
                "the rows are independent."
            )
        if found.order != respected.order:
            notes.append(
                f"{found.order.value.capitalize()}, and these folds train on each row's "
                "neighbours, which flatters the model. Leave folds at its default, or use "
                "split.forward."
            )
        return tuple(notes)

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
        kind = "contiguous block" if self.dealt and self.dependence.order else "fold"
        text = plural(count // self.repeats, kind)
        if self.dependence.kind == "groups":
            text += f" that keep {plural(self.dependence.count, 'group')} together"
        if self.repeats > 1:
            text += f", dealt {self.repeats} times"
        held = np.count_nonzero(self.splits.turns[used])
        if held < used.sum():
            text += f", holding out {held:,} of {used.sum():,} rows"
        return "\n".join([text, *self.dependence.lines()])

    def _keeps_neighbours_out(self) -> bool:
        """Tell whether the folds seldom train on the unit after one that they hold out."""
        test, units = self.splits.test, self.found.units
        is_last = np.append(units[1:] != units[:-1], False)[test.rows]
        beside = self.splits.trains_on(test.owners[is_last], test.rows[is_last] + 1)
        return bool(np.count_nonzero(beside) <= _MOST_BESIDE * len(beside))

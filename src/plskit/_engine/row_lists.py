"""A list of rows for each member."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plskit._linalg.algebra import Index, Mask
from plskit._linalg.matrix import spans


@dataclass(frozen=True, eq=False)
class RowLists:
    """A list of rows for each member, laid end to end. Each entry has a number, its `tag`."""

    rows: Index
    sizes: Index
    tags: NDArray[Any]

    @classmethod
    def by_label(cls, labels: Index) -> RowLists:
        """List the rows that have each label, tagged with their own numbers."""
        sizes = np.bincount(labels)
        small = labels.astype(np.min_scalar_type(len(sizes)))  # sorts in linear time
        rows = np.argsort(small, kind="stable")
        return cls(rows, sizes, rows)

    @cached_property
    def starts(self) -> Index:
        """Where each member's entries begin."""
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def owners(self) -> Index:
        """The member that each entry belongs to."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def entries(self, member: int) -> slice:
        """Return the entries of one member."""
        return slice(self.starts[member], self.starts[member] + self.sizes[member])

    def padded(self, members: Index) -> tuple[Index, Mask]:
        """Return the members' entries (B, h), and which are real: a list's last entry pads it."""
        sizes = self.sizes[members, None]
        steps = np.arange(sizes.max())
        return self.starts[members, None] + np.minimum(steps, sizes - 1), steps < sizes

    def pieces(self, member: int, most: int) -> Iterator[tuple[slice, slice | Index]]:
        """Yield one member's entries and rows in pieces, as slices where that spares a copy."""
        start = self.starts[member]
        rows = self.rows[self.entries(member)]
        steps = np.diff(rows)
        evenly_spaced = len(rows) > 1 and 0 < steps.min() == steps.max()
        for part in spans(len(rows), most):
            some = rows[part]
            selection = slice(some[0], some[-1] + 1, steps[0]) if evenly_spaced else some
            yield slice(start + part.start, start + part.stop), selection

    def keeping(self, kept: Mask) -> RowLists:
        """Return the lists with the marked entries alone."""
        if kept.all():
            return self
        sizes = np.bincount(self.owners[kept], minlength=len(self.sizes))
        return RowLists(self.rows[kept], sizes, self.tags[kept])

    def __add__(self, other: RowLists) -> RowLists:
        return RowLists(
            np.append(self.rows, other.rows),
            np.append(self.sizes, other.sizes),
            np.append(self.tags, other.tags),
        )

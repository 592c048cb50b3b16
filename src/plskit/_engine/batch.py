"""The fits of a batch of members, and what they make of held-out rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plskit._core.components import Components, Regression
from plskit._core.scoring import expanded, products, standardised
from plskit._engine.row_lists import RowLists
from plskit._engine.workload import Workload
from plskit._linalg.algebra import Array, Index, Mask, dot
from plskit._linalg.matrix import Raw, dense, is_sparse, spans

PIECE = 1 << 19  # entries that are scored at a time

type _Places = int | slice | Index  # of members within their batch
type _Entries = slice | Index  # of row lists: (h,) for one member, or (B, h)


class HeldOut(NamedTuple):
    """The records (..., h) of held-out rows, with their members' models and scores (..., h, A).

    If they were asked for, `spe` (..., h) has the squared residuals, and `E` some of the residuals.
    """

    members: Index
    records: Index
    regression: Regression
    T: Array
    spe: Array | None = None
    E: Array | None = None

    def with_residuals(self, E: Array, step: int) -> HeldOut:
        """Add the residuals (..., h, p), of which every `step`-th column is kept, or else none."""
        return self._replace(spe=dot(E, E), E=E[..., ::step] if step else None)


@dataclass(eq=False)
class Batch:
    """The components of some members, for the rows of their space. A single fit has no batch axis.

    Only the members that are marked `accurate` answer for any rows. `T` (..., A, n) holds the
    scores of all rows, if they came free. `gathered` keeps the lists of rows that a route has read
    anyway, and their values (B, h, p).
    """

    work: Workload
    members: Index
    accurate: Mask
    regression: Regression
    T: Array | None = None
    row_gains: Array | None = None
    gathered: tuple[RowLists, Array] | None = None
    route: str = ""

    def __post_init__(self) -> None:
        self.accurate = self.accurate.reshape(len(self.members))

    @cached_property
    def components(self) -> Components:
        """The regression with all its factors."""
        assert isinstance(self.regression, Components)
        return self.regression

    @cached_property
    def folds(self) -> Index:
        """The numbers under which row lists know the members."""
        assert self.work.members is not None
        return self.work.members.folds(self.members)

    @property
    def size(self) -> int:
        """About how many numbers the batch holds."""
        size = 3 * self.components.R.size + (0 if self.T is None else self.T.size)
        return size + (self.gathered[1].size if self.gathered else 0)

    def coef(self) -> Array:
        """Return the coefficients (B, m, p) with all components, in original units."""
        return self.work.space.to_columns(self.components.coef)

    def loadings(self, members: Index) -> Array:
        """Return P (..., A, p) for some of the members."""
        return self.work.space.to_columns(self.components.P[self.places_of(members)])

    def places_of(self, members: Index) -> Index:
        """Return where some of the members stand in the batch."""
        return np.asarray(np.argmax(members[..., None] == self.members, axis=-1))

    def scored(self, lists: RowLists) -> Iterator[HeldOut]:
        """Yield the members' listed rows with their scores, in pieces."""
        if self.T is not None:
            for places, padded in self.side_by_side(lists, 1):
                T = at_rows(self.T, places, lists.rows[padded])
                yield HeldOut(self.members[places], lists.tags[padded], self.regression[places], T)
            return
        for some, entries, block in self._blocks(lists):
            c = self.components[some]
            yield HeldOut(self.members[some], lists.tags[entries], c, products(c, block, c.R))

    def predicted(self, lists: RowLists) -> Iterator[tuple[HeldOut, Array]]:
        """Yield them with the predictions (..., h, m, A + 1) after 0, 1, … components."""
        for held in self.scored(lists):
            yield held, held.regression.predictions(held.T)

    def measured(self, lists: RowLists, count: int, step: int) -> Iterator[HeldOut]:
        """Yield them with what the first `count` components leave of X.

        That of every `step`-th column comes by itself too. A `step` of 0 asks for none.
        """
        space = self.work.space
        first = self.components.first(count)
        for places, entries, block in self._blocks(lists):
            c = first[places]
            held = HeldOut(self.members[places], lists.tags[entries], c, np.empty(0))
            if self.work.recipe.keep and count:
                T, E = _on_selected(c, block)
                yield held._replace(T=T).with_residuals(E, step=0)
            elif is_sparse(block) and not step:
                T, spe, _ = expanded(c, block)
                yield held._replace(T=T, spe=spe)
            else:
                T, E = self._deflated(c, places, lists.rows[entries], dense(block))
                yield held._replace(T=T).with_residuals(space.to_columns(E), step)

    def _deflated(
        self, c: Components, places: _Places, rows: Index, block: Array
    ) -> tuple[Array, Array]:
        """Return the scores of a block, and its residuals, which are 0 in any gap."""
        E = standardised(c, block)
        count = c.R.shape[-2]
        T = E @ c.R.mT if self.T is None else at_rows(self.T[:, :count], places, rows)
        E -= T @ c.P
        if self.work.space.gaps:
            E[np.isnan(self.work.training.X.values[rows])] = 0
        return T, E

    def side_by_side(self, lists: RowLists, width: int) -> Iterator[tuple[slice | Index, Index]]:
        """Yield places in the batch, with their entries (B, h), each of which takes `width`."""
        listed = self._listed(lists)
        if not len(listed):
            return
        entries, _ = lists.padded(self.folds[listed])
        width = max(width, self.regression.Q[0].size, 1)
        for part in spans(len(listed), PIECE // (width * entries.shape[1])):
            places = part if len(listed) == len(self.members) else listed[part]
            for some in spans(entries.shape[1], max(32, PIECE // width)):
                yield places, entries[part, some]

    def _listed(self, lists: RowLists) -> Index:
        """Return the places in the batch of the accurate members that have any rows listed."""
        return np.flatnonzero(lists.sizes[self.folds] * self.accurate)

    def _blocks(self, lists: RowLists) -> Iterator[tuple[_Places, _Entries, Raw]]:
        """Yield members with their entries and rows: of short lists together, of long in turn."""
        space, gains = self.work.space, self.row_gains
        p = self.components.R.shape[-1]
        gathered = None
        if self.gathered and self.gathered[0].rows is lists.rows:
            gathered = self.gathered[1]
        elif space.Z.sparse or lists.sizes[self.folds].max() * p > PIECE / 4:
            listed = self._listed(lists)
            most = max(32, PIECE // max(self.regression.Q[0].size, 1 if space.Z.sparse else p))
            for b, entries, rows, block in space.pieces(lists, self.folds[listed], most):
                block = block if gains is None else block * gains[listed[b], rows, None]
                yield listed[b], entries, block
            return
        for places, padded in self.side_by_side(lists, p):
            index = lists.rows[padded]
            if gathered is not None and padded.shape[1] == gathered.shape[1]:
                block = gathered[places]
            else:
                block = space.turned(space.Z.take(index))
            if gains is not None:
                block = block * np.take_along_axis(gains[places], index, axis=1)[..., None]
            yield places, padded, block


def at_rows(M: Array, places: _Places, rows: Index) -> Array:
    """Return the entries (..., h, k) of M (members, k, n) for each member's own rows (..., h)."""
    return M[np.arange(len(M))[places, None], :, rows]


def _on_selected(c: Components, block: Raw) -> tuple[Array, Array]:
    """Return the scores of sparse models, and their residuals in the columns that each selected."""
    is_selected = c.W.any(axis=-2)
    kept = np.flatnonzero(np.atleast_2d(is_selected).any(axis=0))
    rows = dense(block[:, kept] if is_sparse(block) else block[..., kept])
    E = (rows - c.x_mean[..., None, kept]) * c.x_gain[..., None, kept]
    T = E @ c.R[..., kept].mT
    E -= T @ c.P[..., kept]
    return T, E * is_selected[..., None, kept]

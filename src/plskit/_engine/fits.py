"""The models of a batch of members, and what they make of held-out rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plskit._core.components import Components, Factors, Regression
from plskit._core.nipals import rotations
from plskit._core.projection import Projection
from plskit._core.rows import Kernel, Rows
from plskit._core.scaling import Scaling
from plskit._core.scoring import expanded, products, standardised
from plskit._engine.space import Space
from plskit._engine.splits import RowLists
from plskit._linalg.algebra import Array, Index, Mask, dot
from plskit._linalg.matrix import Raw, dense, is_sparse, product, spans

PIECE = 1 << 19  # entries that are scored at a time


class HeldOut(NamedTuple):
    """The records (..., h) of some held-out rows, their scores (..., h, A), and their models."""

    records: Index
    T: Array
    regression: Regression


class Residuals(NamedTuple):
    """Held-out rows with their squared residuals (..., h), and perhaps some residuals."""

    held: HeldOut
    spe: Array
    E: Array | None

    @classmethod
    def of(cls, held: HeldOut, E: Array, step: int) -> Residuals:
        """Build from the residuals (..., h, p)."""
        return cls(held, dot(E, E), E[..., ::step] if step else None)


class Fits:
    """The models of some `members`. In a single fit, their arrays have no batch axis.

    Only the members that are marked `accurate` answer for any rows.
    """

    members: Index
    regression: Regression
    accurate: Mask = np.ones(1, dtype=bool)
    are_sparse = False  # then a residual is that of the columns that its model has selected

    def scored(self, lists: RowLists) -> Iterator[HeldOut]:
        """Yield the scores of the members' listed rows, in pieces."""
        raise NotImplementedError

    def predicted(self, lists: RowLists) -> Iterator[tuple[HeldOut, Array]]:
        """Yield them with the predictions (..., h, m, A + 1) after 0, 1, … components."""
        for held in self.scored(lists):
            yield held, held.regression.predictions(held.T)

    def residuals(self, lists: RowLists, count: int, step: int) -> Iterator[Residuals]:
        """Yield them with what the first `count` components leave of X.

        That of every `step`-th column comes by itself too. A `step` of 0 asks for none.
        """
        raise NotImplementedError

    @property
    def size(self) -> int:
        """About how many numbers the batch holds."""
        raise NotImplementedError

    def coef(self) -> Array:
        """Return the coefficients (B, m, p) with all components, in original units."""
        raise NotImplementedError

    def alone(self) -> tuple[Components, Array | None]:
        """Return the components of a single fit, and its scores (A, n) if they came free."""
        raise NotImplementedError

    def _listed(self, lists: RowLists) -> Index:
        """Return the places in the batch of the accurate members that have any rows listed."""
        return np.flatnonzero(lists.sizes[self.members] * self.accurate)

    def _side_by_side(self, lists: RowLists, width: int) -> Iterator[tuple[slice | Index, Index]]:
        """Yield places in the batch, with their entries (B, h), each of which takes `width`."""
        listed = self._listed(lists)
        if not len(listed):
            return
        entries, _ = lists.padded(self.members[listed])
        width = max(width, self.regression.Q[0].size, 1)
        for part in spans(len(listed), PIECE // (width * entries.shape[1])):
            places = part if len(listed) == len(self.members) else listed[part]
            for some in spans(entries.shape[1], max(32, PIECE // width)):
                yield places, entries[part, some]


def regression_of(Q: Array, norms: Array, y: Scaling, space: Space) -> Regression:
    """Return the regression, with the responses at their own origin."""
    return Regression(
        n_rows=y.total,
        y_mean=y.mean + space.y_origin,
        y_gain=np.ones(y.mean.shape) if y.gain is None else y.gain,
        Q=Q,
        score_norms=norms,
    )


def components_of(factors: Factors, x: Scaling, y: Scaling, space: Space) -> Components:
    """Return the components for rows in the coordinates of the space."""
    W, P, R, Q, norms = factors
    explained = None
    if norms.ndim == 1:
        explained = norms**2 * np.array([dot(P, P) / x.spread, dot(Q, Q) / (y.spread or 1)])
    return Components(
        **vars(regression_of(Q, norms, y, space)),
        x_mean=x.mean,
        x_gain=np.ones(x.mean.shape) if x.gain is None else x.gain,
        W=W,
        P=P,
        R=R,
        explained=explained,
    )


@dataclass(eq=False)
class ComponentFits(Fits):
    """Members whose components are known, and are applied to the rows of a space.

    `gathered` keeps the lists of rows that a route has read anyway, and their values (B, h, p).
    """

    members: Index
    regression: Components
    space: Space
    row_gains: Array | None = None
    gathered: tuple[RowLists, Array] | None = None
    T: Array | None = None

    def scored(self, lists: RowLists) -> Iterator[HeldOut]:
        for records, c, block in self._blocks(lists):
            yield HeldOut(records, products(c, block, c.R), c)

    def residuals(self, lists: RowLists, count: int, step: int) -> Iterator[Residuals]:
        for records, whole, block in self._blocks(lists):
            c = whole.first(count)
            if self.are_sparse and count:
                yield _on_selected(c, records, block)
                continue
            if is_sparse(block) and not step:
                T, spe, _ = expanded(c, block)
                yield Residuals(HeldOut(records, T, c), spe, None)
                continue
            E = standardised(c, dense(block))
            T = E @ c.R.mT
            E -= T @ c.P
            yield Residuals.of(HeldOut(records, T, c), self.space.to_columns(E), step)

    @property
    def size(self) -> int:
        return 3 * self.regression.R.size + (self.gathered[1].size if self.gathered else 0)

    def coef(self) -> Array:
        return self.space.to_columns(self.regression.coef)

    def alone(self) -> tuple[Components, Array | None]:
        return self.regression, self.T

    def _blocks(self, lists: RowLists) -> Iterator[tuple[Index, Components, Raw]]:
        """Yield records, their models and their rows: of short lists together, of long in turn."""
        space, c, gains = self.space, self.regression, self.row_gains
        p = c.R.shape[-1]
        gathered = (
            self.gathered[1] if self.gathered and self.gathered[0].rows is lists.rows else None
        )
        if gathered is None and (space.Z.sparse or lists.sizes[self.members].max() * p > PIECE / 4):
            listed = self._listed(lists)
            most = max(32, PIECE // max(c.Q[0].size, 1 if space.Z.sparse else p))
            for b, entries, rows, block in space.pieces(lists, self.members[listed], most):
                block = block if gains is None else block * gains[listed[b], rows, None]
                yield lists.tags[entries], c[listed[b]], block
            return
        for places, padded in self._side_by_side(lists, p):
            index = lists.rows[padded]
            if gathered is not None and padded.shape[1] == gathered.shape[1]:
                block = gathered[places]
            else:
                block = space.turned(space.Z.take(index))
            if gains is not None:
                block = block * np.take_along_axis(gains[places], index, axis=1)[..., None]
            yield lists.tags[padded], c[places], block


def _on_selected(c: Components, records: Index, block: Raw) -> Residuals:
    is_selected = c.W.any(axis=-2)
    kept = np.flatnonzero(np.atleast_2d(is_selected).any(axis=0))
    rows = dense(block[:, kept] if is_sparse(block) else block[..., kept])
    E = (rows - c.x_mean[..., None, kept]) * c.x_gain[..., None, kept]
    T = E @ c.R[..., kept].mT
    E -= T @ c.P[..., kept]
    return Residuals.of(HeldOut(records, T, c), E * is_selected[..., None, kept], step=0)


@dataclass(eq=False)
class _ScoredFits(Fits):
    """Members that know the scores of all rows already."""

    members: Index
    projection: Projection
    rows: Rows
    y: Scaling
    space: Space

    @cached_property
    def regression(self) -> Regression:  # type: ignore[override]
        return regression_of(self.projection.Q, self.projection.norms, self.y, self.space)

    @property
    def size(self) -> int:
        return 2 * self.projection.T.size + 3 * self.projection.weights.size

    def scored(self, lists: RowLists) -> Iterator[HeldOut]:
        for places, entries in self._side_by_side(lists, 1):
            T = self._at(self.projection.T, places, lists.rows[entries])
            yield HeldOut(lists.tags[entries], T, self.regression[places])

    def _at(self, M: Array, places: slice | Index, rows: Index) -> Array:
        """Return the entries (B, h, k) of M (members, k, n) for each member's own rows (B, h)."""
        return M[np.arange(len(M))[places, None], :, rows]


@dataclass(eq=False)
class RowFits(_ScoredFits):
    """Members fitted on the rows. `x` gives the means of X, which predictions do not need."""

    x: Callable[[], Scaling]
    slack: float = 1.0

    @cached_property
    def factors(self) -> Factors:
        """All the factors, which may cost one more product with the rows."""
        return self.projection.factors(self.rows, self.slack)

    @cached_property
    def with_components(self) -> ComponentFits:
        """The same members, with all their factors."""
        components = components_of(self.factors, self.x(), self.y, self.space)
        fits = ComponentFits(self.members, components, self.space, self.rows.row_gains)
        fits.accurate = self.accurate
        fits.are_sparse = self.are_sparse
        return fits

    def residuals(self, lists: RowLists, count: int, step: int) -> Iterator[Residuals]:
        return self.with_components.residuals(lists, count, step)

    def coef(self) -> Array:
        return self.with_components.coef()

    def alone(self) -> tuple[Components, Array | None]:
        # Far from zero, the mean as stored is rounded, and the scores must be those of that mean.
        T = None if self.space.origin.any() else self.projection.T
        return self.with_components.regression, T


@dataclass(eq=False)
class KernelFits(_ScoredFits):
    """Members fitted on the kernel, who answer from it too: the columns may be many."""

    kernel: Kernel

    def residuals(self, lists: RowLists, count: int, step: int) -> Iterator[Residuals]:
        # A residual is a mix of the rows. The constant is a score too, whose loading is the mean.
        T = self.projection.scores.T[:, : 1 + count]
        regressors = self.projection.scores.regressors[:, : 1 + count]
        gains = self.rows.row_gains
        Z = self.rows.Z
        some = Z.take(slice(None), slice(None, None, step or Z.shape[1]))
        some = np.ascontiguousarray(some)
        for places, entries in self._side_by_side(lists, max(some.shape)):
            rows = lists.rows[entries]
            t = self._at(T, places, rows)
            mix = (rows[..., None] == np.arange(T.shape[-1])) - t @ regressors[places]
            mix = mix if gains is None else mix * gains[places, None]
            spe = np.maximum(dot(product(mix, self.kernel.K), mix), 0)
            held = HeldOut(lists.tags[entries], t[..., 1:], self.regression[places].first(count))
            yield Residuals(held, spe, product(mix, some) if step else None)

    def coef(self) -> Array:
        duals = self.projection.weights
        if self.projection.supervised:
            duals = rotations(duals, self.kernel.times(self.projection.scores.regressors[:, 1:]))
        return self.rows.combine(self.regression.y_loadings.mT @ duals)

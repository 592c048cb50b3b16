"""`Workload`: the fits that are wanted, and what they can share."""

from dataclasses import dataclass, replace

import numpy as np

from plskit._core.rows import Rows
from plskit._core.scaling import Scaling
from plskit._core.sums import from_sums, in_range
from plskit._engine.members import Members
from plskit._engine.recipe import Recipe
from plskit._engine.space import Space
from plskit._engine.splits import Splits
from plskit._engine.training import TrainingSet, with_balance_as_scale
from plskit._engine.variants import Variants
from plskit._linalg.algebra import EPS, Array, Index, Mask, matvec

# Held-out predictions must equal a refit's to six digits, and an estimate can be a little low.
ACCURACY = 2e-7


@dataclass(eq=False)
class Workload:
    """Up to `count` components for each of the members, or else once for all rows.

    Without a `shared` space, each member needs a fit of its own. With one, a route's result is
    kept where its estimated relative error is below `accuracy`.
    """

    training: TrainingSet
    recipe: Recipe
    count: int
    members: Members | None
    shared: Space | None
    accuracy: float = ACCURACY

    @classmethod
    def of(
        cls,
        training: TrainingSet,
        recipe: Recipe,
        count: int,
        members: Members,
        accuracy: float = ACCURACY,
    ) -> Workload:
        """Find what these members can share."""
        if recipe.steps:
            training, recipe = with_balance_as_scale(training, recipe)
        shared = Space.for_members(training, recipe) if count else None
        n, p = shared.Z.shape if shared else training.shape
        count = min(count, n) if recipe.steps and not shared else min(count, n, p)
        return cls(training, recipe, count, members, shared, accuracy)

    def up_to(self, count: int) -> Workload:
        """Return the same work with fewer components."""
        return replace(self, count=min(count, self.count), shared=self.shared if count else None)

    @property
    def space(self) -> Space:
        """The shared space, which there must be."""
        assert self.shared is not None
        return self.shared

    @property
    def splits(self) -> Splits:
        """The folds, which the members must be, or be variants of."""
        folds = self.members.splits if isinstance(self.members, Variants) else self.members
        assert isinstance(folds, Splits)
        return folds

    @property
    def has_own_tables(self) -> bool:
        """Whether the members bring their own X. They are then fitted together, or not at all."""
        return isinstance(self.members, Variants) and self.members.tables is not None

    def on_tables_of(self, batch: Index) -> Workload:
        """Return the work in the space that these members multiply by."""
        members = self.members
        if not (isinstance(members, Variants) and members.tables):
            return self
        folds = len(members.splits)
        space = members.tables(self.space, members.variants(batch[::folds]))
        space.offset = space.offset.repeat(folds, axis=0)
        return replace(self, shared=space)

    def weights(self, batch: Index) -> Array | None:
        """Return the row weights (B, n) of these members, or those (n,) of a single fit."""
        if self.members is None:
            return self.space.weights
        multipliers = self.members.multipliers(batch)
        if self.training.x_gaps or self.training.y_gaps:  # each column counts its own rows
            return self.training.weights_under(multipliers)
        return multipliers if self.space.weights is None else multipliers * self.space.weights

    def Y_of(self, batch: Index) -> Array:
        """Return the responses (..., m, n) of these members, about their origin."""
        sources = None if self.members is None else self.members.sources(batch)
        Y = self.space.Y.T
        return Y if sources is None else Y[:, sources].swapaxes(0, 1)

    def responses(self, batch: Index, weights: Array | None) -> tuple[Array, Scaling]:
        """Return their F₀ (..., m, n) under row weights (..., n), and its scaling."""
        Y = self.Y_of(batch)
        y = self.y_scaling_of(Y, weights)
        F = Y - y.mean[..., None]
        if y.gain is not None:
            F *= y.gain[..., None]
        return F, y

    def x_scaling(self, total: Array, sums: Array, squares: Array, **more: Array) -> Scaling:
        """Return the centring and scaling of X, given sums as for `from_sums`."""
        recipe, space = self.recipe, self.space
        return from_sums(
            total, sums, squares, recipe.center, recipe.scale, space.offset, space.varies, **more
        )

    def x_scaling_of(self, rows: Rows, by_column: bool) -> Scaling:
        """Return that for the weights and row gains of these rows, from two passes over them."""
        w = self.space.row_weights if rows.weights is None else rows.weights
        sums = rows.Z.combine(w if rows.row_gains is None else w * rows.row_gains)
        squares_of = rows.Z.column_squares if by_column else rows.Z.total_squares
        return self.x_scaling(np.add.reduce(w, axis=-1), sums, squares_of(rows.squared_weights))

    def y_scaling(self, total: Array, sums: Array, squares: Array, **more: Array) -> Scaling:
        """Return that of Y."""
        recipe, origin = self.recipe, self.space.y_origin
        y = from_sums(
            total, sums, squares, recipe.center, recipe.scale_y, np.abs(origin), None, **more
        )
        y.origin = origin
        return y

    def y_scaling_of(self, Y: Array, weights: Array | None) -> Scaling:
        """Return that of responses (..., m, n) under row weights (..., n)."""
        w = self.space.row_weights if weights is None else weights
        more = {}
        if self.training.y_gaps:
            more["counts"] = matvec(1.0 - np.isnan(Y), w)
            Y = np.where(np.isnan(Y), 0, Y)
        return self.y_scaling(w.sum(axis=-1), matvec(Y, w), matvec(Y * Y, w), **more)

    @property
    def needs_columns(self) -> bool:
        """Whether the squares of X are needed column by column."""
        space = self.space
        return bool(self.recipe.scale) or space.varies is not None or space.has_dwarfing_column

    def passes(self, error: Array, squares: Array, y: Scaling, x: Scaling | None = None) -> Mask:
        """Tell which members are accurate, given their error and the squares of X. NaN fails."""
        if self.accuracy == np.inf:  # no proof is asked for
            return np.ones(error.shape, dtype=bool)
        loss = np.maximum(x.loss, y.loss) if x and self.recipe.scale else y.loss
        return (error + EPS * loss <= self.accuracy) & in_range(squares)

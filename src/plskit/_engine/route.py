"""What a route is: one way to fit a batch of members, with its cost and its test of accuracy."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from plskit._core.scaling import Scaling
from plskit._core.sums import from_sums, in_range
from plskit._engine.fits import Fits
from plskit._engine.recipe import Recipe
from plskit._engine.space import Space
from plskit._engine.splits import Members, Splits
from plskit._linalg.algebra import EPS, Array, Index, Mask
from plskit._linalg.matrix import spans

BUDGET = 256 << 20  # bytes of working memory, beyond the input, the results and a few p × p arrays


class Precision(IntEnum):
    """How a route's error grows with the condition number. What fails goes to a higher one."""

    SQUARED = 0
    LINEAR = 1
    EXACT = 2  # linear too, and it can tell the rank


class Size(NamedTuple):
    """All that the choice of a route depends on."""

    n: int
    p: int
    m: int
    components: int
    members: int
    single: bool  # one fit to all rows, and no folds or resamples
    omitted: int  # the most rows that a fold leaves out, or 0 unless they can be listed
    rounds: int  # how many rounds the folds make, or 0 if they are too many to count
    supervised: bool
    scaled: bool
    weighted: bool
    nonzeros: int | None
    converted: bool  # each pass over X must convert or move it, block by block
    has_sparse_weights: bool
    has_row_gains: bool
    has_dwarfing_column: bool
    has_cross_product: bool

    @property
    def steps(self) -> int:
        """About how many steps a loop takes."""
        return self.components if self.supervised else 3 * self.components + 10

    @property
    def entries(self) -> int:
        """The numbers stored in X."""
        return self.nonzeros or self.n * self.p


class Cost(NamedTuple):
    """What a route takes. Times are nanoseconds on two cores, and only their ratios matter."""

    setup: float  # once
    shared: float  # entries of matrices that all members multiply by in each step
    own: float  # time for each member in each step, beyond those products
    room: float  # numbers that each member holds
    calls: float  # time of the calls into NumPy, in each step of a batch
    most: int | None = None  # members in a batch, if something else than memory limits them


@dataclass(eq=False)
class Workload:
    """Up to `count` components for each of the members, or else once for all rows.

    A shortcut is kept only where its estimated relative error is below `accuracy`. `row_gains`
    takes a member's weights to the factors that a learning step gives its rows.
    """

    space: Space
    recipe: Recipe
    count: int
    accuracy: float
    members: Members | None = None
    row_gains: Callable[[Array], Array] | None = None

    @property
    def splits(self) -> Splits:
        """The members, which must be folds."""
        assert isinstance(self.members, Splits)
        return self.members

    def weights(self, batch: Index) -> Array | None:
        """Return the row weights (B, n) of these members, or those (n,) of a single fit."""
        if self.members is None:
            return self.space.weights
        multipliers = self.members.multipliers(batch)
        return multipliers if self.space.weights is None else multipliers * self.space.weights

    def gains_of_rows(self, weights: Array | None) -> Array | None:
        """Return the factors (B, n) that a learning step gives the rows under these weights."""
        return None if self.row_gains is None or weights is None else self.row_gains(weights)

    def x_scaling(
        self, total: Array, sums: Array, squares: Array, raw_squares: Array | None = None
    ) -> Scaling:
        """Return the centring and scaling of X, given sums as for `from_sums`."""
        return from_sums(
            total,
            sums,
            squares,
            center=self.recipe.center,
            scale=self.recipe.scale,
            offset=self.space.offset,
            varies=self.space.varies,
            raw_squares=raw_squares,
        )

    def y_scaling(
        self, total: Array, sums: Array, squares: Array, raw_squares: Array | None = None
    ) -> Scaling:
        """Return that of Y."""
        y = from_sums(
            total,
            sums,
            squares,
            center=self.recipe.center,
            scale=self.recipe.scale_y,
            offset=np.abs(self.space.y_origin),
            raw_squares=raw_squares,
        )
        y.origin = self.space.y_origin
        return y

    def y_scaling_under(self, weights: Array | None) -> Scaling:
        """Return that for row weights (..., n)."""
        Y = self.space.Y
        w = self.space.row_weights if weights is None else weights
        return self.y_scaling(w.sum(axis=-1), w @ Y, w @ (Y * Y))

    @property
    def needs_columns(self) -> bool:
        """Whether the squares of X are needed column by column."""
        space = self.space
        return bool(self.recipe.scale) or space.varies is not None or space.has_dwarfing_column

    def passes(self, error: Array, squares: Array, y: Scaling, x: Scaling | None = None) -> Mask:
        """Tell which members are accurate, given their error and the squares of X. NaN fails."""
        loss = np.maximum(x.loss, y.loss) if x and self.recipe.scale else y.loss
        return (error + EPS * loss <= self.accuracy) & in_range(squares)


class Attempt(NamedTuple):
    """The fits of a batch, and which of them are as good as a refit."""

    fits: Fits
    accurate: Mask


class Route:
    """One way to fit. Tests can ask for it by its `name`."""

    name: str
    precision: Precision
    takes_sparse_weights = False

    def cost(self, size: Size) -> Cost | None:
        """Return what a job of this size would take, or None if the route cannot do it."""
        raise NotImplementedError

    def batches(self, work: Workload, members: Index, most: int) -> list[Index]:
        """Cut the members into batches."""
        if isinstance(work.members, Splits):  # neighbours in size need little padding
            members = members[np.argsort(work.members.omitted_sizes[members], kind="stable")]
        return [members[part] for part in spans(len(members), most)]

    def attempts(self, work: Workload, batches: list[Index]) -> Iterator[Attempt]:
        """Fit the batches in turn."""
        return (self.attempt(work, batch) for batch in batches)

    def attempt(self, work: Workload, batch: Index) -> Attempt:
        """Fit one batch."""
        raise NotImplementedError

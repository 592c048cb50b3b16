"""The rows about an origin, and the sums over them that all members share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest

import numpy as np

from plskit._core.components import Components
from plskit._core.residuals import GapPattern
from plskit._core.rounding import dwarfing
from plskit._core.scaling import CONSTANT_SPREAD, FAR, Scaling
from plskit._engine.recipe import Recipe
from plskit._engine.row_lists import RowLists
from plskit._engine.training import TrainingSet
from plskit._linalg.algebra import EPS, LEAST, MOST, Array, Index, Mask, dot
from plskit._linalg.matrix import SMALL, Matrix, Raw, dense, is_sparse, product, spans

_SAMPLE = 7  # rows that show roughly where the columns lie, and how far they spread
_MOST_GAPS = 0.15  # as a share of X; past that, deflating a copy is as fast


@dataclass(eq=False)
class Space:
    """X as Z + origin, near enough to zero to be centred after each product, and Y likewise.

    The input lay `offset` from zero, which tells how it was rounded. `varies` is 0 for constant
    columns where Z does not hold them as zeros, and `noisy` marks those that hold rounding.
    Z has zeros in its `gaps`, and Y has NaN. `row_gains` takes a member's weights to the factors
    that a learning step gives its rows.
    """

    Z: Matrix
    Y: Array
    weights: Array | None
    origin: Array
    y_origin: Array
    offset: Array
    varies: Array | None = None
    noisy: Mask | None = None
    has_dwarfing_column: bool = False
    gaps: GapPattern | None = None
    row_gains: Callable[[Array], Array] | None = None
    turnings: dict[bool, Space] = field(default_factory=dict, init=False)  # kept for a second run

    @classmethod
    def for_members(cls, training: TrainingSet, recipe: Recipe) -> Space | None:
        """Return the space that folds or resamples share, or None if each must be refitted."""
        if not recipe.steps:
            return cls.of(training, training.X.values, recipe, copy=True)
        if training.x_gaps or not recipe.center:
            return None
        factored = recipe.steps.factored(training.examples(recipe))
        if factored is None:
            return None
        space = cls.of(training, factored.X.values, recipe, copy=True, move=False)
        return space and replace(space, row_gains=factored.row_gains)

    @classmethod
    def of(
        cls, training: TrainingSet, X: Raw, recipe: Recipe, copy: bool, move: bool = True
    ) -> Space | None:
        """Choose the origins from a few rows, or return None if the magnitudes need more care.

        With `copy`, a small X is moved to its origin even if it does not lie far from zero.
        Without `move`, X stays where it is.
        """
        if recipe.classical:
            return None
        n, p = X.shape
        weights = training.weights
        used = range(n) if weights is None else np.flatnonzero(weights)
        rows = np.array([used[(2 * i + 1) * len(used) // (2 * _SAMPLE)] for i in range(_SAMPLE)])
        responses = _near_zero(training.Y_to_fit, rows, recipe.center)
        if responses is None:
            return None
        Y, y_origin = responses
        if training.x_gaps:
            return _with_gaps(X, rows, Y, y_origin, weights) if recipe.center else None
        # A median: one wild row cannot move it, and a constant column has its own value.
        low, middle, high = _extremes_and_median(dense(X[rows]))
        spread = np.maximum(high - middle, middle - low)
        size = np.abs(middle)
        if not _in_range(np.maximum(spread, EPS * size), bool(recipe.scale)):
            return None

        origin = np.zeros(p)
        varies = None
        noisy = None
        if recipe.center and move:
            suspects = (spread <= CONSTANT_SPREAD * size) & (size > 0)
            far = size > FAR * (spread if recipe.scale else (dot(spread, spread) / p) ** 0.5)
            if np.count_nonzero(suspects):
                departure = _largest_departure(X, weights, middle, suspects)
                constant = departure <= CONSTANT_SPREAD * size
                varies = np.where(constant, 0.0, 1.0) if constant.any() else None
                noisy = constant & (departure > 0)
                far = (far | suspects) & (is_sparse(X) | ~constant)
            if is_sparse(X):
                origin = middle * far
            elif (copy and n * p <= SMALL) or np.count_nonzero(far):
                origin = middle
        Z = Matrix(X, origin if np.count_nonzero(origin) else None)
        return cls(
            Z=Z.loaded() if n * p <= SMALL else Z,
            Y=Y,
            weights=weights,
            origin=origin,
            y_origin=y_origin,
            offset=np.abs(origin) + training.offset,
            varies=varies,
            noisy=noisy,
            has_dwarfing_column=not recipe.scale and bool(np.count_nonzero(dwarfing(spread))),
        )

    @cached_property
    def row_weights(self) -> Array:
        """The weights, with ones where none were given."""
        return np.ones(len(self.Y)) if self.weights is None else self.weights

    @property
    def is_graded(self) -> bool:
        """Whether the columns differ so in size that each must be judged by its own rounding."""
        return self.has_dwarfing_column

    def gains_of_rows(self, weights: Array | None) -> Array | None:
        """Return the factors (B, n) that a learning step gives the rows under these weights."""
        return None if self.row_gains is None or weights is None else self.row_gains(weights)

    @cached_property
    def total(self) -> float:
        """The sum of the weights."""
        return float(self.row_weights.sum())

    @cached_property
    def y_sums(self) -> tuple[Array, Array]:
        """The weighted sums (m,) of Y and of its squares."""
        return self.row_weights @ self.Y, self.row_weights @ self.Y**2

    @cached_property
    def ones_and_y(self) -> Array:
        """A row of ones above the responses, of shape (1 + m, n)."""
        stacked = np.ones((1 + self.Y.shape[1], len(self.Y)))
        stacked[1:] = self.Y.T
        return stacked

    @cached_property
    def sums(self) -> Array:
        """The weighted products of [1, Y] with the columns, of shape (1 + m, p)."""
        stacked = self.ones_and_y
        return self.Z.combine(stacked if self.weights is None else stacked * self.weights)

    @cached_property
    def cross_product(self) -> Array:
        """The weighted cross-product of the columns (p, p), or its diagonal if that is all."""
        return self.Z.cross_product(self.weights)

    @property
    def has_cross_product(self) -> bool:
        """Whether `cross_product` comes free, since it has been formed."""
        return "cross_product" in vars(self)

    @cached_property
    def varying(self) -> Matrix:
        """The rows, with zeros in the constant columns."""
        Z = self.Z
        return Z if self.varies is None else Matrix(Z.X, Z.origin, self.varies)

    @cached_property
    def kernel(self) -> Array:
        """The inner products of the rows, of shape (n, n)."""
        return self.varying.kernel()

    def block_kernels(self, sizes: tuple[int, ...]) -> Array:
        """Return the same (blocks, n, n) for each block of columns, given their sizes."""
        if "_block_kernels" not in vars(self):
            Z = self.varying.take(slice(None))
            blocks = np.split(Z, np.cumsum(sizes[:-1], dtype=np.intp), axis=1)
            vars(self)["_block_kernels"] = np.array([block @ block.T for block in blocks])
        return np.asarray(vars(self)["_block_kernels"])

    def block_sums(self, blocks: RowLists) -> tuple[Array, Array, Array]:
        """Return for each of the blocks ZᵀZ, [1, Y]ᵀZ, and the sums and squares of [1, Y]."""
        k = len(blocks.sizes)
        p = self.Z.shape[1]
        m = self.Y.shape[1]
        G = np.zeros((k, p, p))
        with_y = np.zeros((k, 1 + m, p))
        of_y = np.zeros((k, 2, 1 + m))
        stacked = self.ones_and_y * np.sqrt(self.row_weights)
        for b, _, rows, block in self.pieces(blocks, np.arange(k), max(5120, SMALL // p)):
            U = np.ascontiguousarray(stacked[:, rows])
            if self.weights is not None:
                block = block * U[:1].T
            G[b] += dense(block.T @ block)
            with_y[b] += product(U, block)
            of_y[b] += U @ U[0], dot(U, U)
        self.cross_product = G.sum(axis=0)
        return G, with_y, of_y

    def pieces(
        self, lists: RowLists, members: Index, most: int
    ) -> Iterator[tuple[int, slice, slice | Index, Raw]]:
        """Yield the members' rows in pieces: the member's place, its entries, rows and values."""
        together = min(16, (1 << 25) // (most * self.Z.shape[1]))
        for group in spans(len(members), together):
            for layer in zip_longest(*(lists.pieces(member, most) for member in members[group])):
                pieces = {b: piece for b, piece in enumerate(layer, group.start) if piece}
                blocks = self.Z.take_each([rows for _, rows in pieces.values()])
                for (b, (entries, rows)), block in zip(pieces.items(), blocks, strict=True):
                    yield b, entries, rows, self.turned(block)

    def turned(self, block: Raw) -> Raw:
        """Return rows of Z in the coordinates that the loops work in."""
        return block

    def to_columns(self, coef: Array) -> Array:
        """Express coefficients or residuals (..., k, p) in the columns of X."""
        return coef

    def error(self, c: Components, x: Scaling, y: Scaling) -> Array | float:
        """Estimate the relative error that these coordinates bring into each member's fit."""
        return 0.0


def _with_gaps(
    X: Raw, rows: Index, Y: Array, y_origin: Array, weights: Array | None
) -> Space | None:
    """Measure each column from a middling entry of these rows, so a constant one becomes zeros."""
    places = np.flatnonzero(np.isnan(X))
    if len(places) > _MOST_GAPS * X.size:
        return None
    gaps = GapPattern(places, X.shape)
    sample = np.sort(dense(X[rows]), axis=0)
    present = np.count_nonzero(~np.isnan(sample), axis=0)
    origin = np.nan_to_num(np.take_along_axis(sample, present[None] // 2, axis=0)[0])
    Z = np.subtract(X, origin, order="C")
    Z[gaps.rows, gaps.columns] = 0
    return Space(Matrix(Z), Y, weights, origin, y_origin, np.abs(origin), gaps=gaps)


def _extremes_and_median(sample: Array) -> tuple[Array, Array, Array]:
    """Return each column's least value, its median over three of the rows, and its largest."""
    a, b, c = sample[:: _SAMPLE // 2]
    median = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    return np.minimum.reduce(sample), median, np.maximum.reduce(sample)


def _in_range(sizes: Array, each: bool) -> bool:
    """Tell whether the largest size, or each, can be squared twice."""
    largest = float(np.maximum.reduce(sizes, initial=0))
    smallest = sizes.min(initial=1, where=sizes > 0) if each and len(sizes) > 1 else largest or 1
    return bool(smallest > LEAST and largest < MOST)


def _near_zero(Y: Array, rows: Index, center: bool) -> tuple[Array, Array] | None:
    """Return the responses about an origin, with those that are constant as zeros."""
    sample = Y.take(rows, axis=0)
    sample.sort(axis=0)
    origin = sample[_SAMPLE // 2] if center else np.zeros(Y.shape[1])
    if np.count_nonzero(np.isnan(origin)):
        origin = np.where(np.isnan(origin), np.nan_to_num(np.fmin.reduce(Y)), origin)
    moved = np.subtract(Y.T, origin[:, None], order="C")
    sizes = np.fmax.reduce(np.abs(moved), axis=1)
    constant = sizes <= CONSTANT_SPREAD * np.abs(origin)
    if np.count_nonzero(constant):
        moved[constant] *= 0
    return (moved.T, origin) if _in_range(sizes, each=True) else None


def _largest_departure(X: Raw, weights: Array | None, values: Array, suspects: Mask) -> Array:
    """Return how far the suspected columns stray from `values` in the rows that count."""
    columns = np.flatnonzero(suspects)
    departure = np.where(suspects, 0.0, np.inf)
    for rows in spans(X.shape[0], SMALL // (len(columns) if is_sparse(X) else X.shape[1])):
        block = np.abs(dense(X[rows, columns]) - values[columns])
        block = block if weights is None else block[weights[rows] > 0]
        departure[columns] = np.maximum(departure[columns], block.max(axis=0, initial=0))
    return departure

"""The routes that run the projection form of NIPALS, or the SVD, on the rows or their kernel."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from plskit._core.components import Components
from plskit._core.rounding import OVERWHELMING, Rounding
from plskit._core.rows import Kernel, Rows
from plskit._core.scaling import NEAR, Balance
from plskit._core.scores import Scores
from plskit._core.sums import in_range
from plskit._core.svd import DENSE
from plskit._engine.batch import Batch
from plskit._engine.projection import (
    components_of,
    fit_exactly,
    fit_on_kernel,
    fit_quickly,
    normalise,
)
from plskit._engine.route import BUDGET, Cost, Need, Precision, Route, Size
from plskit._engine.scored_batch import ScoredBatch
from plskit._engine.space import Space
from plskit._engine.workload import Workload
from plskit._linalg.algebra import Array, Index, Mask
from plskit._linalg.condense import Condensed
from plskit._linalg.matrix import Matrix, dense

# Centring after the product may cost this factor in the squares, which is under three digits,
# before a refit that centres first would be clearly better.
_MOST_LOSS = 1e5
_ANY_MEMBERS = Need.ROW_GAINS | Need.GAPS_IN_Y | Need.OWN_RESPONSES


class OnRows(Route):
    """Two products with the rows per component. It fails where only rounding is left."""

    name = "rows"
    takes = _ANY_MEMBERS | Need.SPARSE_WEIGHTS | Need.OWN_TABLES
    precision = Precision.LINEAR

    def cost(self, size: Size) -> Cost | None:
        return None if size.has_dwarfing_column else _cost_on_rows(size, size.n, clean=False)

    def attempt(self, work: Workload, batch: Index) -> Batch:
        space, recipe = work.space, work.recipe
        weights = work.weights(batch)
        row_gains = space.gains_of_rows(weights)
        F, y = work.responses(batch, weights)
        # NIPALS centres by its constant score, so plain folds need no means of X to predict.
        x = None
        rows = Rows(space.Z, weights, row_gains=row_gains)
        if work.members is None or work.needs_columns or not recipe.method.supervised:
            x = work.x_scaling_of(rows, work.needs_columns)
            rows.mean = None if recipe.method.supervised else x.mean
            rows.gain = x.gain
        squares = x.raw_squares if x else space.Z.total_squares(rows.squared_weights)
        offset = x.scaled(space.offset) if x else space.offset
        rounding = Rounding.at_most(np.add.reduce(squares, axis=-1), y.total, offset)
        scores, error = fit_quickly(rows, F, y.spread, rounding, recipe, work.count, recipe.center)
        if work.members is not None or x is None:
            accurate = work.passes(error, rounding.squares, y, x)
            return ScoredBatch.of(work, batch, accurate, scores, rows, x, y)

        c = components_of(scores, rows, recipe, x, y, spare=0.1 * work.accuracy / float(error))
        if recipe.method.supervised:
            error += normalise(c, scores.T, bool(recipe.keep))
        elif c.score_norms.all() and rounding.squares <= NEAR * x.spread:
            error = np.zeros(())  # any other route would run the same SVD on the same numbers
        return _alone(work, batch, work.passes(error, rounding.squares, y, x), c, scores)


class Exact(Route):
    """The same with clean weights, and with each column's rounding: it stops at the rank."""

    name = "exact"
    takes = _ANY_MEMBERS | Need.SPARSE_WEIGHTS
    precision = Precision.EXACT

    def cost(self, size: Size) -> Cost | None:
        return None if size.single else _cost_on_rows(size, size.n, clean=True)

    def attempt(self, work: Workload, batch: Index) -> Batch:
        return _exactly(work, batch, work.weights(batch))


class OnCondensedRows(Route):
    """For each batch of folds, shrinks all other rows to about p that stand for them exactly.

    That makes an exact leave-one-out linear in the number of rows.
    """

    name = "condensed"
    takes = Need.SPARSE_WEIGHTS
    precision = Precision.EXACT

    def cost(self, size: Size) -> Cost | None:
        if not size.omitted or size.nonzeros:
            return None
        p = size.p
        kept = max(2 * p + 64, size.omitted)
        batches = size.members * size.omitted / kept
        merges = 0.4 * p * p * (2 * size.n + 8 * p * batches) + 5e5 * batches
        cost = _cost_on_rows(size, p + size.m + kept, clean=True)
        return cost._replace(setup=merges, most=kept // size.omitted)

    def attempts(self, work: Workload, batches: list[Index]) -> Iterator[Batch]:
        space, omitted = work.space, work.splits.omitted
        p = space.Z.shape[1]
        own_rows = [np.unique(omitted.rows[omitted.padded(batch)[0]]) for batch in batches]
        others = _condensed_without(space, own_rows, np.arange(len(space.Y)))
        for batch, rows, rest in zip(batches, own_rows, others, strict=True):
            stand_ins, shared_weights = rest.rows(np.zeros(p + space.Y.shape[1]))
            table = np.vstack([stand_ins, _table(space, rows)])
            small = replace(space, Z=Matrix(table[:, :p].copy()), Y=table[:, p:], weights=None)
            weights = np.hstack(
                [
                    np.tile(shared_weights, (len(batch), 1)),
                    work.splits.multipliers(batch, rows) * space.row_weights[rows],
                ]
            )
            fitted = _exactly(replace(work, shared=small), batch, weights)
            yield Batch(work, batch, fitted.accurate, fitted.components)


class OnKernel(Route):
    """One product with the n × n inner products of the rows per component."""

    name = "kernel"
    takes = _ANY_MEMBERS | Need.OWN_TABLES
    precision = Precision.SQUARED

    def cost(self, size: Size) -> Cost | None:
        n, p = size.n, size.p
        if size.nonzeros or size.has_dwarfing_column or 8 * n * n > max(BUDGET, n * p):
            return None
        if size.supervised if size.single else size.scaled and not size.only_balanced:
            return None
        setup = 0.019 * n * (n + 60) * p + 2 * n * p * size.scaled
        cost = _cost_on_rows(size._replace(p=0), n, clean=False)
        if size.single and n <= DENSE:
            return Cost(setup + 150 * n * n, shared=0, own=0, room=cost.room, calls=0)
        shared = n * n * size.m**size.supervised
        if size.only_balanced:  # each member has its own sum of the blocks' kernels
            own, room = cost.own + 0.3 * shared, cost.room + n * n + 10 * p
            return Cost(setup, 0, own, room, 0.85 * cost.calls)
        return cost._replace(setup=setup, shared=shared, calls=0.85 * cost.calls)

    def attempt(self, work: Workload, batch: Index) -> Batch:
        if work.members is None:
            return self._once(work, batch)
        space = work.space
        weights = work.weights(batch)
        assert weights is not None
        F, y = work.responses(batch, weights)
        row_gains = space.gains_of_rows(weights)
        rows = Rows(space.varying, weights, row_gains=row_gains)
        x = None
        if isinstance(balance := work.recipe.scale, Balance):
            x = work.x_scaling_of(Rows(space.Z, weights), by_column=True)
            rows.gain = x.gains
            kernel = Kernel(_balanced_kernels(space, balance, x.gains))
            offset = x.scaled(space.offset).max(axis=-1)
        else:
            kernel = Kernel(space.kernel, row_gains)
            offset = space.offset.max(axis=-1)
        scores, error = fit_on_kernel(kernel, F, weights, offset, work.recipe, work.count)
        accurate = work.passes(error, kernel.squares(weights), y, x)
        return ScoredBatch.of(work, batch, accurate, scores, rows, x, y, kernel)

    def _once(self, work: Workload, batch: Index) -> Batch:
        """With one member, the kernel may be that of its scaled columns."""
        space, recipe = work.space, work.recipe
        F, y = work.responses(batch, space.weights)
        x = work.x_scaling_of(Rows(space.Z, space.weights), work.needs_columns)
        kernel = Kernel(Matrix(space.Z.X, space.Z.origin, x.gain).kernel())
        offset = x.scaled(space.offset).max(axis=-1)
        scores, error = fit_on_kernel(kernel, F, space.row_weights, offset, recipe, work.count)
        rows = Rows(space.Z, space.weights, gain=x.gain)
        scores.W = rows.combine(scores.W)
        c = components_of(scores, rows, recipe, x, y)
        accurate = work.passes(error, x.raw_squares.sum(axis=-1), y, x)
        return _alone(work, batch, accurate, c, scores)


def _balanced_kernels(space: Space, balance: Balance, gains: Array) -> Array:
    """Return the kernels (B, n, n) of members whose gains (B, p) differ by block alone."""
    starts = np.cumsum(balance.sizes) - balance.sizes
    by_block = np.maximum.reduceat(gains, starts, axis=-1)
    return np.tensordot(by_block**2, space.block_kernels(balance.sizes), axes=1)


def _alone(work: Workload, batch: Index, accurate: Mask, c: Components, scores: Scores) -> Batch:
    # Far from zero, the mean as stored is rounded, and the scores must be those of that mean.
    T = None if work.space.origin.any() else scores.T
    return Batch(work, batch, accurate, c, T)


def _cost_on_rows(size: Size, n: int, clean: bool) -> Cost:
    """Return the cost of the loop on n rows."""
    p, m, A = size.p, size.m, size.components
    entries = size.nonzeros or n * p
    setup = 0.6 * entries * size.scaled + 0.06 * (entries * (m > 1) + 8 * p * A) * A * size.single
    if size.supervised:
        own = 600 + n * (2 + 2 * m + 0.5 * m * A) + p * (1 + m + 0.5 * A * clean)
        room = (2 * A + 7 * m + 4) * n + (4 * A + 3 * m) * p + 3 * min(m, p) ** 2
        return Cost(
            setup, (1 + m + 2 * size.converted) * entries, own, room, calls=3.5e4 + 4e4 * (m > 1)
        )
    order = min(n, p) or n
    own = 3000 + 4 * (n + p) + 0.5 * size.steps * order
    room = size.steps * 2 * order + (5 * A + 2 * m) * n + 3 * A * p
    trips = 1.2 if size.single else 2  # alone, the way back finds its block in cache
    return Cost(setup, trips * entries, own, room, calls=8e4)


def _exactly(work: Workload, batch: Index, weights: Array | None) -> Batch:
    space, recipe = work.space, work.recipe
    rows = Rows(space.Z, weights, row_gains=space.gains_of_rows(weights))
    x = work.x_scaling_of(rows, by_column=True)
    F, y = work.responses(batch, weights)
    rounding = Rounding.of(x.raw_squares, x.total, x.scaled(space.offset))
    rows.mean = None if recipe.method.supervised else x.mean
    rows.gain = x.gain
    scores = fit_exactly(rows, F, rounding, recipe, work.count, recipe.center)
    loss = np.maximum(x.loss, y.loss) if recipe.scale else y.loss
    centred_well = (rounding.squares <= _MOST_LOSS * x.spread) & (loss <= _MOST_LOSS)
    # Only a refit can refuse an overwhelming column by its name.
    overwhelmed = rounding.squares > rounding.ordinary * OVERWHELMING**2 / x.mean.shape[-1] / 4
    accurate = centred_well & ~overwhelmed & in_range(rounding.squares)
    return ScoredBatch.of(work, batch, accurate, scores, rows, x, y)


def _table(space: Space, rows: Index) -> Array:
    return np.column_stack([dense(space.Z.take(rows)), space.Y[rows]])


def _condensed(space: Space, rows: Index) -> Condensed:
    pieces = np.array_split(rows, 1 + len(rows) // (8 * space.Z.shape[1] + 512))
    parts = (Condensed.of(_table(space, piece), space.row_weights[piece]) for piece in pieces)
    return sum(parts, start=next(parts))


def _condensed_without(
    space: Space, lists: list[Index], rows: Index, outside: Condensed | None = None
) -> Iterator[Condensed]:
    """Yield for each list all of `rows` that are not in it, condensed, plus what is `outside`.

    Halving the lists condenses each row a few times, and not once per list.
    """
    listed = np.unique(np.concatenate(lists))
    unlisted = _condensed(space, np.setdiff1d(rows, listed, assume_unique=True))
    outside = unlisted if outside is None else outside + unlisted
    if len(lists) == 1:
        yield outside
        return
    half = len(lists) // 2
    yield from _condensed_without(space, lists[:half], listed, outside)
    yield from _condensed_without(space, lists[half:], listed, outside)

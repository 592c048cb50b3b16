"""The routes that run the projection form of NIPALS, or the SVD, on the rows or their kernel."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from plskit._core.projection import Request, fit_on_kernel, fit_on_rows, normalise
from plskit._core.rounding import OVERWHELMING, Rounding
from plskit._core.rows import Kernel, Rows
from plskit._core.scaling import NEAR, Scaling
from plskit._core.sums import in_range
from plskit._core.svd import DENSE
from plskit._engine.fits import KernelFits, RowFits
from plskit._engine.route import BUDGET, Attempt, Cost, Precision, Route, Size, Workload
from plskit._engine.space import Space
from plskit._linalg.algebra import EPS, Array, Index, Mask, dot
from plskit._linalg.condense import Condensed
from plskit._linalg.matrix import Matrix, dense

# Centring after the product may cost this factor in the squares, which is under three digits,
# before a refit that centres first would be clearly better.
_MOST_LOSS = 1e5
_MOST_SLACK = 100.0  # loadings may lose two digits to a shortcut, if there are digits to spare


class OnRows(Route):
    """Two products with the rows per component. It fails where only rounding is left."""

    name = "rows"
    takes_sparse_weights = True
    precision = Precision.LINEAR

    def cost(self, size: Size) -> Cost | None:
        return None if size.has_dwarfing_column else _cost_on_rows(size, size.n, clean=False)

    def attempt(self, work: Workload, batch: Index) -> Attempt:
        space = work.space
        weights = work.weights(batch)
        row_gains = work.gains_of_rows(weights)
        y = work.y_scaling_under(weights)
        x = cache(partial(_x_scaling, work, weights, row_gains, work.needs_columns))
        # NIPALS centres by its constant score, so it needs the means of X only in order to scale.
        mean = None if work.recipe.method.supervised else x().mean
        gain = x().gain if work.needs_columns else None
        if mean is None and gain is None:
            squares = space.Z.total_squares(_with_gains(weights, row_gains))
        else:
            squares = x().raw_squares
        offset = space.offset if gain is None else space.offset * gain
        rounding = Rounding.at_most(squares.sum(axis=-1), y.total, offset)

        rows = Rows(space.Z, weights, mean, gain, row_gains)
        projection = fit_on_rows(rows, rounding, request_of(work, y), clean=False)
        error = rounding.error(projection.weakest)
        slack = min(_MOST_SLACK, 0.1 * work.accuracy / float(error.max()))
        fits = RowFits(
            members=batch, projection=projection, rows=rows, y=y, space=space, x=x, slack=slack
        )
        if work.members is None and projection.supervised:
            error += normalise(fits.factors, projection.T, bool(work.recipe.keep))
        elif (
            work.members is None
            and projection.weakest > 0
            and rounding.squares <= NEAR * x().spread
        ):
            error = np.zeros(())  # any other route would run the same SVD on the same numbers
        scaling = x() if work.recipe.scale else None
        return Attempt(fits, work.passes(error, rounding.squares, y, scaling))


class Exact(Route):
    """The same with clean weights, and with each column's rounding: it stops at the rank."""

    name = "exact"
    takes_sparse_weights = True
    precision = Precision.EXACT

    def cost(self, size: Size) -> Cost | None:
        return None if size.single else _cost_on_rows(size, size.n, clean=True)

    def attempt(self, work: Workload, batch: Index) -> Attempt:
        return Attempt(*_exactly(work, batch, work.weights(batch)))


class OnCondensedRows(Route):
    """For each batch of folds, shrinks all other rows to about p that stand for them exactly.

    That makes an exact leave-one-out linear in the number of rows.
    """

    name = "condensed"
    takes_sparse_weights = True
    precision = Precision.EXACT

    def cost(self, size: Size) -> Cost | None:
        if not size.omitted or size.nonzeros or size.has_row_gains:
            return None
        p = size.p
        kept = max(2 * p + 64, size.omitted)
        batches = size.members * size.omitted / kept
        merges = 0.4 * p * p * (2 * size.n + 8 * p * batches) + 5e5 * batches
        cost = _cost_on_rows(size, p + size.m + kept, clean=True)
        return cost._replace(setup=merges, most=kept // size.omitted)

    def attempts(self, work: Workload, batches: list[Index]) -> Iterator[Attempt]:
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
            fits, accurate = _exactly(replace(work, space=small), batch, weights)
            yield Attempt(replace(fits.with_components, space=space), accurate)


class OnKernel(Route):
    """One product with the n × n inner products of the rows per component."""

    name = "kernel"
    precision = Precision.SQUARED

    def cost(self, size: Size) -> Cost | None:
        n, p = size.n, size.p
        if size.nonzeros or size.has_dwarfing_column or 8 * n * n > max(BUDGET, n * p):
            return None
        if size.supervised if size.single else size.scaled:
            return None
        setup = 0.019 * n * (n + 60) * p + 2 * n * p * size.scaled
        cost = _cost_on_rows(size._replace(p=0), n, clean=False)
        if size.single and n <= DENSE:
            return Cost(setup + 150 * n * n, shared=0, own=0, room=cost.room, calls=0)
        shared = n * n * size.m**size.supervised
        return cost._replace(setup=setup, shared=shared, calls=0.85 * cost.calls)

    def attempt(self, work: Workload, batch: Index) -> Attempt:
        space = work.space
        weights = work.weights(batch)
        y = work.y_scaling_under(weights)
        if work.members is None:
            return self._alone(work, batch, y)
        assert weights is not None
        row_gains = work.gains_of_rows(weights)
        kernel = Kernel(space.kernel, row_gains)
        projection, error = fit_on_kernel(kernel, weights, request_of(work, y))
        error += (EPS * space.offset.max()) ** 2 * y.total / projection.weakest
        rows = Rows(space.varying, weights, row_gains=row_gains)
        fits = KernelFits(
            members=batch, projection=projection, rows=rows, y=y, space=space, kernel=kernel
        )
        return Attempt(fits, work.passes(error, dot(weights, kernel.diagonal()), y))

    def _alone(self, work: Workload, batch: Index, y: Scaling) -> Attempt:
        """Fit once. With one member, the kernel may be that of its scaled columns."""
        space = work.space
        x = _x_scaling(work, space.weights, None, work.needs_columns)
        kernel = Kernel(Matrix(space.Z.X, space.Z.origin, x.gain).kernel())
        projection, error = fit_on_kernel(kernel, space.row_weights, request_of(work, y))
        offset = space.offset if x.gain is None else space.offset * x.gain
        error += (EPS * offset.max()) ** 2 * y.total / projection.weakest
        rows = Rows(space.Z, space.weights, gain=x.gain)
        fits = RowFits(
            members=batch, projection=projection, rows=rows, y=y, space=space, x=lambda: x
        )
        return Attempt(fits, work.passes(error, x.raw_squares.sum(axis=-1), y, x))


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


def _x_scaling(
    work: Workload, weights: Array | None, row_gains: Array | None, by_column: bool
) -> Scaling:
    Z = work.space.Z
    w = work.space.row_weights if weights is None else weights
    squares_of = Z.column_squares if by_column else Z.total_squares
    gained = w if row_gains is None else w * row_gains
    return work.x_scaling(
        w.sum(axis=-1), Z.combine(gained), squares_of(_with_gains(weights, row_gains))
    )


def _with_gains(weights: Array | None, row_gains: Array | None) -> Array | None:
    """Return the weights for the squares of rows that have these gains."""
    return weights if weights is None or row_gains is None else weights * row_gains**2


def request_of(work: Workload, y: Scaling) -> Request:
    """Return what the loop is to fit, with the responses centred and scaled for each member."""
    F = work.space.Y.T - y.mean[..., None]
    if y.gain is not None:
        F *= y.gain[..., None]
    recipe = work.recipe
    return Request(F, recipe.method, work.count, recipe.center, recipe.keep_for(work.count))


def _exactly(work: Workload, batch: Index, weights: Array | None) -> tuple[RowFits, Mask]:
    space, recipe = work.space, work.recipe
    row_gains = work.gains_of_rows(weights)
    x = _x_scaling(work, weights, row_gains, by_column=True)
    y = work.y_scaling_under(weights)
    offset = space.offset if x.gain is None else space.offset * x.gain
    rounding = Rounding.of(x.raw_squares, x.total, offset)
    rows = Rows(space.Z, weights, None if recipe.method.supervised else x.mean, x.gain, row_gains)
    projection = fit_on_rows(rows, rounding, request_of(work, y), clean=True)

    loss = np.maximum(x.loss, y.loss) if recipe.scale else y.loss
    centred_well = (rounding.squares <= _MOST_LOSS * x.spread) & (loss <= _MOST_LOSS)
    # Only a refit can refuse an overwhelming column by its name.
    overwhelmed = rounding.squares > rounding.ordinary * OVERWHELMING**2 / x.mean.shape[-1] / 4
    accurate = centred_well & ~overwhelmed & in_range(rounding.squares)
    return RowFits(
        members=batch, projection=projection, rows=rows, y=y, space=space, x=lambda: x
    ), accurate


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

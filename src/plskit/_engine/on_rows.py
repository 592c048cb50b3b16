"""The routes that run the projection form of NIPALS, or the SVD, on the rows or their kernel."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from plskit._core.projection import Request, fit_on_kernel, fit_on_rows
from plskit._core.rounding import OVERWHELMING, Rounding
from plskit._core.rows import Kernel, Rows
from plskit._core.sums import Standard, Sums, in_range
from plskit._engine.fits import KernelFits, RowFits
from plskit._engine.route import BUDGET, Attempt, Cost, Precision, Route, Size, Workload
from plskit._engine.space import Space
from plskit._linalg.algebra import EPS, Array, Index
from plskit._linalg.condense import Condensed
from plskit._linalg.matrix import Matrix, dense

# Centring after the product may cost this factor in the squares, which is under three digits,
# before a refit that centres first would be clearly better.
_MOST_LOSS = 1e5


class OnRows(Route):
    """Two products with the rows per component. It fails where only rounding is left."""

    name = "rows"
    precision = Precision.LINEAR

    def cost(self, size: Size) -> Cost | None:
        return None if size.has_dwarfing_column else _cost_on_rows(size, size.n, int(size.single))

    def attempt(self, work: Workload, batch: Index) -> Attempt:
        weights = work.weights(batch)
        fits, rounding = _fit(work, batch, weights, work.needs_columns, int(work.members is None))
        weakest = fits.projection.norms.min(axis=-1)
        in_products = EPS * np.sqrt(rounding.squares) / weakest
        in_input = rounding.resolution.max(axis=-1) / weakest
        return Attempt(fits, work.passes(in_products + in_input**2, fits.x, fits.y))


class Exact(Route):
    """The same with clean weights, and with each column's rounding: it stops at the rank."""

    name = "exact"
    precision = Precision.EXACT

    def cost(self, size: Size) -> Cost | None:
        return None if size.single else _cost_on_rows(size, size.n, cleanings=2)

    def attempt(self, work: Workload, batch: Index) -> Attempt:
        return _exactly(work, batch, work.weights(batch))


class OnCondensedRows(Route):
    """For each batch of folds, shrinks all other rows to about p that stand for them exactly.

    That makes an exact leave-one-out linear in the number of rows.
    """

    name = "condensed"
    precision = Precision.EXACT

    def cost(self, size: Size) -> Cost | None:
        if not size.omitted or size.nonzeros or size.has_row_gains:
            return None
        p = size.p
        kept = max(2 * p + 64, size.omitted)
        batches = size.members * size.omitted / kept
        merges = 0.4 * p * p * (2 * size.n + 8 * p * batches) + 5e5 * batches
        cost = _cost_on_rows(size, p + size.m + kept, cleanings=2)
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
            assert isinstance(fits, RowFits)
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
        setup = 0.019 * n * (n + 60) * p + 3 * n * p * size.scaled
        cost = _cost_on_rows(size._replace(p=0), n, cleanings=0)
        return cost._replace(setup=setup, shared=n * n * size.m**size.supervised)

    def attempt(self, work: Workload, batch: Index) -> Attempt:
        space = work.space
        weights = work.weights(batch)
        y = work.y_standard_under(weights)
        if work.members is None:
            return self._alone(work, batch, y)
        assert weights is not None
        gains = work.row_gains and work.row_gains(weights)
        kernel = Kernel(space.kernel, gains)
        projection, error = fit_on_kernel(kernel, weights, _request(work, y))
        in_input = EPS**2 * y.total * space.offset.max() ** 2 / projection.spreads.min(axis=-1)
        fits = KernelFits(
            batch, projection, Rows(space.varying, weights, row_gains=gains), y, space, kernel
        )
        accurate = error + in_input + EPS * y.loss <= work.accuracy
        return Attempt(fits, accurate & in_range(weights * kernel.diagonal()))

    def _alone(self, work: Workload, batch: Index, y: Standard) -> Attempt:
        """Fit once. With one member, the kernel may be that of its scaled columns."""
        space = work.space
        x = _x_standard(work, space.weights, None, work.needs_columns)
        kernel = Kernel(Matrix(space.Z.X, space.Z.origin, x.gain).kernel())
        projection, error = fit_on_kernel(kernel, space.row_weights, _request(work, y))
        offset = space.offset if x.gain is None else space.offset * x.gain
        in_input = EPS**2 * y.total * offset.max() ** 2 / projection.spreads.min(axis=-1)
        fits = RowFits(batch, projection, Rows(space.Z, space.weights, gain=x.gain), y, space, x)
        return Attempt(fits, work.passes(error + in_input, x, y))


def _cost_on_rows(size: Size, n: int, cleanings: int) -> Cost:
    """Return the cost of the loop on n rows."""
    p, m, A = size.p, size.m, size.components
    entries = size.nonzeros or n * p
    setup = 0.6 * entries * size.scaled + 0.04 * entries * A * size.single
    if size.supervised:
        own = 600 + n * (4 + 2 * m + (0.5 + 0.25 * m) * A) + p * (2 + m + 0.25 * A * cleanings)
        room = (2 * A + 7 * m + 4) * n + (4 * A + 3 * m) * p + 3 * min(m, p) ** 2
        return Cost(setup, (1 + m) * entries, own, room)
    order = min(n, p) or n
    own = 3000 + 4 * (n + p) + 0.5 * size.steps * order
    return Cost(setup, 2 * entries, own, size.steps * 2 * order + (5 * A + 2 * m) * n + 3 * A * p)


def _x_standard(
    work: Workload, weights: Array | None, row_gains: Array | None, by_column: bool
) -> Standard:
    Z = work.space.Z
    w = work.space.row_weights if weights is None else weights
    squares_of = Z.column_squares if by_column else Z.total_squares
    if row_gains is None:
        return work.x_standard(Sums(w.sum(axis=-1), Z.combine(w), squares_of(weights)))
    gained = w * row_gains
    return work.x_standard(Sums(w.sum(axis=-1), Z.combine(gained), squares_of(gained * row_gains)))


def _request(work: Workload, y: Standard) -> Request:
    F = work.space.Y.T - y.mean[..., None]
    if y.gain is not None:
        F *= y.gain[..., None]
    return Request(F, work.recipe.method, work.count, work.recipe.center)


def _fit(
    work: Workload, batch: Index, weights: Array | None, by_column: bool, cleanings: int
) -> tuple[RowFits, Rounding]:
    space = work.space
    row_gains = None if work.row_gains is None or weights is None else work.row_gains(weights)
    x = _x_standard(work, weights, row_gains, by_column)
    y = work.y_standard_under(weights)
    offset = space.offset if x.gain is None else space.offset * x.gain
    rounding = Rounding.of(x.raw_squares, x.total, offset)
    # NIPALS centres by its constant score.
    mean = None if work.recipe.method.supervised else x.mean
    rows = Rows(space.Z, weights, mean, x.gain, row_gains)
    projection = fit_on_rows(rows, rounding, _request(work, y), cleanings)
    return RowFits(batch, projection, rows, y, space, x), rounding


def _exactly(work: Workload, batch: Index, weights: Array | None) -> Attempt:
    fits, rounding = _fit(work, batch, weights, by_column=True, cleanings=2)
    x, y = fits.x, fits.y
    loss = np.maximum(x.loss, y.loss) if work.recipe.scale else y.loss
    centred_well = (rounding.squares <= _MOST_LOSS * x.spread) & (loss <= _MOST_LOSS)
    # Only a refit can refuse an overwhelming column by its name.
    overwhelmed = rounding.squares > rounding.ordinary * OVERWHELMING**2 / x.mean.shape[-1] / 4
    return Attempt(fits, centred_well & ~overwhelmed & in_range(x.raw_squares))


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

"""The routes that run NIPALS, or the SVD, on cross-products. Each must prove its accuracy."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from plskit._core.cross_products import (
    CrossProduct,
    deflate_loadings,
)
from plskit._core.rows import Rows
from plskit._core.scaling import Scaling
from plskit._engine.axes import principal_axes
from plskit._engine.batch import Batch
from plskit._engine.cross_product_fit import solve
from plskit._engine.route import BUDGET, Cost, Precision, Route, Size
from plskit._engine.splits import Splits
from plskit._engine.workload import Workload
from plskit._linalg.algebra import Array, Index, dot, matvec, vecmat
from plskit._linalg.matrix import dense, product, row_squares


class ThroughRows(Route):
    """Multiplies by the rows and back in one trip to memory, and never forms a cross-product."""

    name = "one trip"
    precision = Precision.LINEAR

    def cost(self, size: Size) -> Cost | None:
        if not size.supervised and (size.single or not size.nonzeros):
            return None
        return _cost_through_rows(size, size.p)

    def attempt(self, work: Workload, batch: Index) -> Batch:
        space = work.space
        weights = work.weights(batch)
        w = space.row_weights if weights is None else weights
        firsts = (
            space.sums if work.members is None else space.Z.combine(w[:, None] * space.ones_and_y)
        )
        squares_of = space.Z.column_squares if work.needs_columns else space.Z.total_squares
        x = work.x_scaling(w.sum(axis=-1), firsts[..., 0, :], squares_of(weights))
        # The scores must be those of the mean as it will be stored, after rounding.
        rows = Rows(space.Z, weights, x.mean + space.origin - space.origin, x.gain)
        scores = []

        def multiply(r: Array) -> Array:
            t, back = rows.there_and_back(r)
            if work.members is None:
                scores.append(t)
            return back

        y = work.y_scaling_of(space.Y.T, weights)
        fitted = solve(work, batch, multiply, firsts[..., 1:, :], x, y, self.precision)
        if scores:
            deflate_loadings(fitted.components.P, fitted.components.R)
            fitted.T = np.array(scores)
        return fitted


class Summed(Route):
    """Forms one cross-product per block of rows, and adds those that each fold trains on."""

    name = "summed"
    precision = Precision.SQUARED

    def cost(self, size: Size) -> Cost | None:
        p, k = size.p, size.members
        if not size.rounds:
            return None
        if 24 * k / size.rounds * p * p > max(BUDGET, 4 * size.entries):
            return None
        setup = size.rounds * (_cross_product_time(size) + 0.7 * size.entries)
        setup += k * (6e4 + p * p * (4 + 0.05 * k / size.rounds + 20 * bool(size.nonzeros)))
        cost = _loop_cost(size, p)
        return cost._replace(setup=setup, own=cost.own + 0.3 * p * p)

    def batches(self, work: Workload, members: Index, most: int) -> list[Index]:
        return [members for members, _, _ in work.splits.rounds]

    def attempts(self, work: Workload, batches: list[Index]) -> Iterator[Batch]:
        for members, blocks, multipliers in work.splits.rounds:
            # Adding the other blocks cancels nothing, as subtracting one from the total would.
            G, firsts, of_y = (
                np.tensordot(multipliers, by_block, 1) for by_block in work.space.block_sums(blocks)
            )
            total = of_y[:, 0, 0]
            y_sums = of_y[:, 0, 1:]
            y_squares = of_y[:, 1, 1:]
            x = work.x_scaling(total, firsts[:, 0], np.linalg.diagonal(G))
            y = work.y_scaling(total, y_sums, y_squares)
            yield solve(work, members, _centred(partial(matvec, G), x), firsts[:, 1:], x, y)


class Downdated(Route):
    """Forms one cross-product, and takes each fold's own rows out of every product with it.

    Engstrøm and Jensen (2025) subtract them from a copy for each fold. A single fit has none.
    """

    name = "downdated"
    precision = Precision.SQUARED

    def cost(self, size: Size) -> Cost | None:
        if 8 * size.p**2 > max(BUDGET, size.entries):
            return None
        if size.nonzeros or not (size.omitted or size.single):
            return None
        if size.single and size.p > size.n and not size.has_cross_product:
            return None
        return _downdating_cost(size, size.p)._replace(
            setup=_cross_product_time(size), shared=size.p**2
        )

    def attempt(self, work: Workload, batch: Index) -> Batch:
        space = work.space
        G = space.cross_product
        diagonal = G if G.ndim == 1 else G.diagonal()

        def times_G(r: Array) -> Array:
            return r * G if G.ndim == 1 else product(r, G)

        if work.members is not None:
            return self._folds(work, batch, times_G, diagonal)
        x = work.x_scaling(space.row_weights.sum(axis=-1), space.sums[0], diagonal)
        y = work.y_scaling_of(space.Y.T, None)
        return solve(work, batch, _centred(times_G, x), space.sums[1:], x, y)

    def _folds(self, work: Workload, batch: Index, times_G: CrossProduct, diagonal: Array) -> Batch:
        space = work.space
        omitted = work.splits.omitted
        entries, real = omitted.padded(batch)
        rows = omitted.rows[entries]
        lost = space.row_weights[rows] * omitted.tags[entries] * real
        H = space.turned(dense(space.Z.take(rows)))
        Y_out = space.Y[rows]
        total = space.total - lost.sum(axis=1)
        if work.needs_columns:
            all_squares = diagonal
            squares_out = vecmat(lost, H * H)
        else:
            all_squares = diagonal.sum(keepdims=True)
            squares_out = dot(lost, row_squares(H))[:, None]
        x = work.x_scaling(
            total,
            space.sums[0] - vecmat(lost, H),
            all_squares - squares_out,
            raw_squares=all_squares,
        )
        all_y_sums, all_y_squares = space.y_sums
        y_sums = all_y_sums - vecmat(lost, Y_out)
        y = work.y_scaling(
            total, y_sums, all_y_squares - vecmat(lost, Y_out**2), raw_squares=all_y_squares
        )
        x.raw_squares = diagonal if x.gain is None else diagonal * x.gain**2
        with_y = space.sums[1:] - (Y_out.mT * lost[:, None]) @ H
        fitted = solve(work, batch, _centred(times_G, x, H, lost), with_y, x, y)
        fitted.gathered = omitted, H
        return fitted


class OnAxes(Route):
    """Turns the rows to their principal axes, and then runs another route.

    Folds are downdated there, at no product with a matrix. Resamples of a wide X go through its
    rows, which now have n columns.
    """

    def __init__(self, name: str, sharp: bool) -> None:
        self.name = name
        self.precision = Precision.LINEAR if sharp else Precision.SQUARED
        self._sharp = sharp

    def cost(self, size: Size) -> Cost | None:
        n, p = size.n, size.p
        short = min(n, p)
        long = max(n, p)
        if size.single or size.scaled or size.nonzeros:
            return None
        if size.has_dwarfing_column or 32 * short * (long if self._sharp else short) > BUDGET:
            return None
        if self._sharp and not size.supervised:  # the SVD on cross-products would square it again
            return None
        if self._sharp:
            setup = short**2 * (0.1 * long + 0.25 * short + 250) + 20 * n * p
            setup += 4 * size.members * size.components * short  # each column's own rounding
        else:
            setup = short**2 * (0.019 * long + 0.1 * short + 70) + 1.2 * n * p
        if not size.omitted:
            return _cost_through_rows(size, n)._replace(setup=setup) if n < p else None
        turning = 0.04 * size.members * size.omitted * p * p * (n >= p)
        shared = n * n * (n < p and size.weighted)
        return _downdating_cost(size, short)._replace(setup=setup + turning, shared=shared)

    def attempts(self, work: Workload, batches: list[Index]) -> Iterator[Batch]:
        work = replace(work, shared=principal_axes(work.space, self._sharp))
        are_listed = isinstance(work.members, Splits) and work.members.can_list_omitted
        route = Downdated() if are_listed else ThroughRows()
        yield from route.attempts(work, batches)


def _loop_cost(size: Size, p: int) -> Cost:
    """Return the cost of the loop alone, on vectors of length p."""
    m, A = size.m, size.components
    if size.supervised:
        own = (
            500
            + p * (5 + 3 * m + 0.25 * A * m + 0.25 * A * (m > 1))
            + 1500 * (m > 1)
            + 10 * min(m, p) ** 2
        )
        room = (4 * A + 8 * m + 6) * p + 3 * A * m + 3 * min(m, p) ** 2
    else:
        own = 3000 + p * (10 + 0.5 * size.steps)
        room = (2 * size.steps + 4 * m) * p + 3 * A * m
    return Cost(setup=0, shared=0, own=own, room=room, calls=5e4)


def _cost_through_rows(size: Size, p: int) -> Cost:
    entries = size.nonzeros or size.n * p
    cost = _loop_cost(size, p)
    # The way back finds its block in cache.
    trips = 1.4 if size.single and entries > 8e5 else 2
    return cost._replace(
        setup=(0.6 * size.scaled + 0.8 * (not size.single)) * entries,
        shared=(trips + size.converted) * entries,
        own=cost.own + 4 * size.n,
        room=cost.room + (size.m + 4) * size.n,
    )


def _downdating_cost(size: Size, p: int) -> Cost:
    cost = _loop_cost(size, p)
    own = cost.own + size.omitted * p * (0.4 if size.n * p < 3e6 else 0.8)
    return cost._replace(own=own, room=cost.room + 3 * size.omitted * (p + size.m))


def _cross_product_time(size: Size) -> float:
    if size.has_cross_product and size.single:
        return 0.0
    if size.nonzeros:
        return 12 * size.nonzeros**2 / size.n
    return 0.014 * size.n * size.p * (size.p + 100)


def _centred(
    times_G: CrossProduct, x: Scaling, omitted: Array | None = None, lost: Array | None = None
) -> CrossProduct:
    """Return the product with E₀ᵀE₀, given that with ZᵀZ and any rows (B, h, p) to take out."""
    # Centring takes out one more row: the mean, with the total weight.
    rows = x.mean[..., None, :]
    weights = x.total[..., None]
    if omitted is not None and lost is not None:
        rows = np.concatenate([omitted, rows], axis=-2)
        weights = np.concatenate([lost, weights], axis=-1)

    def multiply(r: Array) -> Array:
        r = r if x.gain is None else r * x.gain
        back = times_G(r)
        back -= vecmat(matvec(rows, r) * weights, rows)
        return back if x.gain is None else np.multiply(back, x.gain, out=back)

    return multiply

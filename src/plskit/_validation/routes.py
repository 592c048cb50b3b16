"""Ways to set up a batch of folds or resamples for the one loop.

The shortcuts `masked`, `downdated` and `summed` hand it cross-products, and `exact` hands it rows.
"""

from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from plskit._core.operators import CrossProducts, Rows, rank_blur
from plskit._core.settings import Settings
from plskit._core.sums import Shifted, Standard, standard
from plskit._linalg.algebra import EPS, TINY, Array, Index, dot, matvec, vecmat
from plskit._linalg.condense import Condensed
from plskit._linalg.matrix import Matrix, added, dense, product, row_squares
from plskit._validation.folds import Folds
from plskit._validation.spaces import Space


class Setup(NamedTuple):
    """A batch ready for the loop.

    `y_loss` is the factor by which subtraction has magnified the rounding in the responses.
    `held` keeps the held-out rows (B, h, p) if the route has gathered them anyway.
    """

    data: Rows | CrossProducts
    x: Standard
    y: Standard
    y_loss: Array
    held: Array | None = None


class _Sums(NamedTuple):
    """Weighted sums over each member's training rows. `formed` is as in `standard`."""

    total: Array
    x: Array
    xx: Array
    y: Array
    yy: Array
    xx_formed: Array | None = None
    yy_formed: Array | None = None


def _standards(space: Space, s: _Sums, settings: Settings) -> tuple[Standard, Standard, Array]:
    center, scale_y = settings.center, settings.scale_y
    varies, offset = space.shifted.varies, space.offset
    x = standard(s.total, s.x, s.xx, center, settings.scale, varies, s.xx_formed, offset)
    if space.formed is not None:
        x = x._replace(formed=np.maximum(x.formed, space.formed * s.total / len(space.Y)))
    y = standard(s.total, s.y, s.yy, center, scale_y, formed=s.yy_formed, offset=space.y_offset)
    formed = s.yy if s.yy_formed is None else s.yy_formed
    left = s.yy - s.y**2 / s.total[:, None] if center or scale_y else s.yy
    return x, y, np.max(formed / (np.maximum(left, EPS * formed) + TINY), axis=-1, initial=1)


def _shortcut(
    space: Space,
    s: _Sums,
    YZ: Array,
    multiply: Callable[[Array], Array],
    settings: Settings,
    without: tuple[Array, Array] | None = None,
) -> Setup:
    x, y, y_loss = _standards(space, s, settings)
    YZ -= s.y[..., None] * x.mean[:, None]
    S = x.scaled(YZ if y.gain is None else YZ * y.gain[..., None])
    data = CrossProducts(multiply, S, x.formed, y.spread, x, without)
    return Setup(data, x, y, y_loss, None if without is None else without[0])


def _weighted_sums(space: Space, weights: Array, settings: Settings) -> tuple[_Sums, Array]:
    """Return each member's sums, and its products (B, m, p) of Y with Z."""
    Z, Y = space.Z, space.Y
    by_column = settings.scale or space.shifted.varies is not None
    squares = (Z.column_squares if by_column else Z.total_squares)(weights)
    first = Z.combine(weights[:, None] * space.lead)
    return _Sums(weights.sum(axis=1), first[:, 0], squares, weights @ Y, weights @ Y**2), first[
        :, 1:
    ]


def masked(space: Space, weights: Array, settings: Settings) -> Setup:
    """Treat each member as row weights (B, n): two products with X per component."""
    Z, least = space.Z, max(len(weights), 256 * space.Z.direct)

    def multiply(r: Array) -> Array:
        return added(product(product(r, b.T) * weights[:, rows], b) for rows, b in Z.blocks(least))

    return _shortcut(space, *_weighted_sums(space, weights, settings), multiply, settings)


def exact(space: Space, weights: Array, settings: Settings, offset: Array) -> Setup:
    """Treat each member as row weights (B, n), and keep its scores: as accurate as a refit."""
    x, y, y_loss = _standards(space, _weighted_sums(space, weights, settings)[0], settings)
    root = np.sqrt(weights)
    F = (space.Y.T - y.mean[..., None]) * root[:, None]
    F *= 1.0 if y.gain is None else y.gain[..., None]
    blur = rank_blur(
        x.formed, x.total, (np.abs(x.mean) + offset) * (1.0 if x.gain is None else x.gain)
    )
    return Setup(Rows(space.Z, F, x.formed, blur, root, x.mean, x.gain), x, y, y_loss)


def downdated(space: Space, folds: Folds, members: Index, settings: Settings) -> Setup:
    """Share one cross-product, and take each fold's own rows out of every product with it."""
    index, real = folds.held(members)
    G, all_weights = space.G, space.row_weights
    H, Y, w = dense(space.rows(index)), space.Y[index], all_weights[index] * real

    def multiply(r: Array) -> Array:
        return r * G if G.ndim == 1 else product(r, G)

    xx, (total, y, yy) = G if G.ndim == 1 else G.diagonal(), space.y_sums
    if settings.scale or space.shifted.varies is not None:
        held_xx = vecmat(w, H * H)
    else:
        xx, held_xx = xx.sum(keepdims=True), vecmat(w, row_squares(H)[..., None])
    sums = _Sums(
        total=total - w.sum(axis=1),
        x=space.sums[0] - vecmat(w, H),
        xx=xx - held_xx,
        y=y - vecmat(w, Y),
        yy=yy - vecmat(w, Y * Y),
        xx_formed=xx,
        yy_formed=yy,
    )
    YZ = space.sums[1:] - (Y.mT * w[:, None]) @ H
    return _shortcut(space, sums, YZ, multiply, settings, (H, w))


def summed(space: Space, folds: Folds, settings: Settings) -> Setup:
    """Form one cross-product per fold, and sum the others': one trip through X for all folds."""
    k, (_, p), m = len(folds), space.Z.shape, space.Y.shape[1]
    G, first, second = np.zeros((k, p, p)), np.zeros((k, 1 + m, p)), np.zeros((k, 2, 1 + m))
    lead = space.lead if space.weights is None else space.lead * np.sqrt(space.weights)
    most = max(5120, (1 << 19) // p)
    for fold, rows, block in space.by_fold(folds, np.arange(k), most):
        U = np.ascontiguousarray(lead[:, rows])
        if space.weights is not None:
            block = block * U[:1].T
        G[fold] += dense(block.T @ block)
        first[fold] += product(U, block)
        second[fold] += U @ U[0], dot(U, U)
    space.G = G.sum(axis=0)
    # Adding the other folds cancels nothing, as subtracting a fold from the total would.
    others = 1 - np.eye(k)
    G, first, second = ((others @ M.reshape(k, -1)).reshape(M.shape) for M in (G, first, second))
    xx, (ones_and_y, squares) = np.linalg.diagonal(G), second.swapaxes(0, 1)
    sums = _Sums(ones_and_y[:, 0], first[:, 0], xx, ones_and_y[:, 1:], squares[:, 1:])
    return _shortcut(space, sums, first[:, 1:], lambda r: matvec(G, r), settings)


def condensed(space: Space, folds: Folds, batches: list[Index]) -> Iterator[tuple[Space, Array]]:
    """For each batch of folds, shrink all other rows to about p that stand for them exactly.

    Yield its small data set, and the row weights (B, n) that `exact` needs. This makes
    an accurate leave-one-out linear in the number of rows.
    """
    w, p = space.row_weights, space.Z.shape[1]

    def table(rows: Index) -> Array:
        return np.column_stack([dense(space.rows(rows)), space.Y[rows]])

    def condense(rows: Index) -> Condensed:
        pieces = np.array_split(rows, 1 + len(rows) // (8 * p + 512))
        parts = (Condensed.of(table(piece), w[piece]) for piece in pieces)
        return sum(parts, start=next(parts))

    def descend(
        rest: Condensed, todo: list[tuple[Index, Index]]
    ) -> Iterator[tuple[Index, Index, Condensed]]:
        if len(todo) == 1:
            yield *todo[0], rest
            return
        # A few dozen parts at a time: each gets the sum of those before it and those after it.
        size = -(-len(todo) // 32)
        parts = [todo[start : start + size] for start in range(0, len(todo), size)]
        own = [condense(np.concatenate([rows for _, rows in part])) for part in parts]
        after = [*accumulate(own[:0:-1], initial=condense(np.arange(0)))][::-1]
        for part, before, later in zip(
            parts, accumulate(own[:-1], initial=rest), after, strict=True
        ):
            yield from descend(before + later, part)

    held = [index[real] for index, real in map(folds.held, batches)]
    always = np.flatnonzero(~np.isin(folds.labels, np.concatenate(batches)))
    for batch, rows, rest in descend(condense(always), list(zip(batches, held, strict=True))):
        stand_ins, weights = rest.rows(np.zeros(p + space.Y.shape[1]))
        D = np.vstack([stand_ins, table(rows)])
        shifted = Shifted(Matrix(D[:, :p].copy()), space.shifted.origin, space.shifted.varies)
        kept = w[rows] * (folds.labels[rows] != batch[:, None])
        small = Space(shifted, D[:, p:], None, None, space.offset, space.y_offset)
        yield small, np.hstack([np.tile(weights, (len(batch), 1)), kept])

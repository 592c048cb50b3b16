"""The route for shuffles of Y. A fold's X never changes, so its SVD makes it diagonal."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from plskit._core.components import Components
from plskit._core.cross_products import (
    has_covariance,
    nipals_on_cross_products,
    obliqueness,
    squared_condition,
)
from plskit._core.rounding import Rounding
from plskit._core.scaling import Scaling, learn
from plskit._engine.batch import Batch
from plskit._engine.route import BUDGET, Cost, Need, Precision, Route, Size
from plskit._engine.workload import Workload
from plskit._linalg.algebra import EPS, Array, Index, Mask, sum_squares
from plskit._linalg.matrix import Matrix, dense, product

_TALL = 20  # rows per column, from which a cross-product is far quicker than an SVD
_WELL_CONDITIONED = 1e-7  # the least eigenvalue over the largest, which then has nine digits
_IN_CACHE = 1 << 20  # numbers


class OnSingularVectors(Route):
    """Takes one SVD of each fold, after which a shuffle costs no product with X."""

    name = "singular vectors"
    precision = Precision.SQUARED
    takes = Need.OWN_RESPONSES

    def cost(self, size: Size) -> Cost | None:
        n, p, m, A = size.n, size.p, size.m, size.components
        if not size.needs or size.nonzeros or size.has_dwarfing_column or 8 * n * p > BUDGET:
            return None
        turning, p = (0.2 * n * n * p, n) if p > n and not size.scaled else (0.0, p)
        k = min(n, p)
        room = 3 * A * k + 2 * n * m
        return Cost(
            setup=turning + size.folds * n * p * (k + 60) * (0.04 if n > _TALL * p else 0.6),
            shared=0,
            own=k * (10 + 0.05 * n * m / A),
            room=room,
            calls=5e4,
            most=max(1, 16 // m, _IN_CACHE // room),
        )

    def attempts(self, work: Workload, batches: list[Index]) -> Iterator[Batch]:
        space, splits = work.space, work.splits
        X = dense(space.varying.take(slice(None)))
        offset = space.offset
        if X.shape[1] > len(X) and not work.recipe.scale:  # the same inner products in n columns
            mean = X.mean(axis=0) * work.recipe.center
            X = np.transpose(np.linalg.qr((X - mean).T, mode="r"))
            offset = np.full(len(X), np.max(offset + np.abs(mean)))
        for fold, own in groupby(batches, lambda batch: batch[0] % len(splits)):
            weights = splits.multipliers(np.array([fold]))[0] * space.row_weights
            test = splits.test.rows[splits.test.entries(fold)]
            tested, sigma, onto_axes = _diagonalised(work, X, weights, offset, test)
            for batch in own:
                F, y = work.responses(batch, np.broadcast_to(weights, (len(batch), len(X))))
                along = (F.reshape(-1, len(X)) @ onto_axes).reshape(*F.shape[:2], len(sigma))
                c, accurate = _on_diagonal(work, sigma, along, y)
                T = np.empty((len(X), len(batch), c.R.shape[1]))  # no other rows will be asked for
                T[test] = product(c.R.swapaxes(0, 1), tested).T
                yield Batch(work, batch, accurate, c, T.transpose(1, 2, 0))


def _diagonalised(
    work: Workload, X: Array, weights: Array, offset: Array, test: Index
) -> tuple[Array, Array, Array]:
    """Return the test rows (k, h) along a fold's axes, its singular values and left vectors."""
    recipe = work.recipe
    x = learn(X, weights, recipe.center, recipe.scale, offset=offset)
    E = x.scaled(X - x.mean)
    left, sigma, V = _decomposed(E, weights)
    rounding = Rounding.of(x.norms**2, x.total, x.scaled(np.abs(x.mean) + offset))
    rank = int(np.count_nonzero(sigma**2 > rounding.of_scores(V)))
    if not rank:
        raise np.linalg.LinAlgError("nothing varies")
    kept = slice(rank if recipe.method.supervised else min(rank, work.count))
    return V[kept] @ E[test].T, sigma[kept], left[:, kept]


def _decomposed(E: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Return the weighted left vectors (n, k), the singular values and the right vectors (k, p)."""
    n, p = E.shape
    if n > _TALL * p:
        squares, V = np.linalg.eigh(Matrix(E).cross_product(weights))
        if squares[0] > _WELL_CONDITIONED * squares[-1]:
            sigma, V = np.sqrt(squares[::-1]), V[:, ::-1]
            left = E @ (V / sigma)
            left *= weights[:, None]
            return left, sigma, V.T
    used = weights > 0
    root = np.sqrt(weights[used, None])
    if len(root) >= p:
        U, sigma, V = np.linalg.svd(E[used] * root, full_matrices=False)
    else:  # LAPACK is faster on the tall form
        V, sigma, U = (M.T for M in np.linalg.svd((E[used] * root).T, full_matrices=False))
    left = np.zeros((n, len(sigma)))
    left[used] = U * root
    return left, sigma, V


def _on_diagonal(work: Workload, sigma: Array, along: Array, y: Scaling) -> tuple[Components, Mask]:
    """Fit X = diag(sigma) and Y = `along` (B, m, k), and tell which members are accurate."""
    B, _, k = along.shape
    squares = sigma**2
    x = Scaling(y.total, np.zeros((B, k)), None, sigma, squares)
    if work.recipe.method.supervised:
        c = nipals_on_cross_products(lambda r: r * squares, along * sigma, min(work.count, k), x, y)
        c = c.only(has_covariance(c, EPS**3 * squares[-1] * sum_squares(along)))
        error = EPS * squared_condition(c, squares) + obliqueness(c, every_score=False)
    else:
        axes = np.broadcast_to(np.eye(k), (B, k, k))
        c = Components.of(axes, axes, axes, (along / sigma).mT, sigma + x.mean, x, y)
        error = np.zeros(B)
    return c, work.passes(error, squares.sum(keepdims=True), y)

"""The rows along their principal axes, where the cross-product is diagonal.

PLS and PCR do not care how the columns are turned, unless each member scales them in its own way.
The axes come from a cross-product, which is quick, or if `sharp` from the rows themselves.
"""

import numpy as np

from plskit._core.components import Components
from plskit._core.cross_products import squared_condition
from plskit._core.scaling import Scaling
from plskit._engine.space import Space
from plskit._linalg.algebra import EPS, Array, Mask, dot, ratio
from plskit._linalg.matrix import Matrix, Raw, dense, product


def principal_axes(space: Space, sharp: bool) -> Space:
    """Return the space along its principal axes, of which there are min(n, p)."""
    n, p = space.Z.shape
    if sharp not in space.turnings:
        space.turnings[sharp] = _Tall(space, sharp) if n >= p else _Wide(space, sharp)
    return space.turnings[sharp]


class _Turned(Space):
    def __init__(self, space: Space, Z: Matrix, values: Array, sharp: bool) -> None:
        super().__init__(
            Z=Z,
            Y=space.Y,
            weights=space.weights,
            origin=np.zeros(len(values)),
            y_origin=space.y_origin,
            offset=np.full(len(values), np.max(space.offset, where=_varies(space), initial=0)),
        )
        self._source = space
        self._sharp = sharp
        self._values = values
        self._all_squares = values.sum(keepdims=True)

    @property
    def is_graded(self) -> bool:
        return self._sharp

    def error(self, c: Components, x: Scaling, y: Scaling) -> Array:
        # Rounding in the turn is in proportion to all the rows, held out or not.
        condition = squared_condition(c, self._squares(x))
        if not self._sharp:
            return EPS * condition
        # Each score is what centring and the held-out rows leave of a longer one on the axes.
        lengths = np.matvec(c.R**2, self._values)
        cancelled = ratio(lengths, c.score_norms**2).max(axis=-1, initial=1)
        return np.asarray(EPS * np.sqrt(condition * cancelled))

    def _squares(self, x: Scaling) -> Array:
        return np.asarray(np.maximum(x.raw_squares.sum(axis=-1, keepdims=True), self._all_squares))


class _Tall(_Turned):
    """Rows are turned only as they are asked for."""

    def __init__(self, space: Space, sharp: bool) -> None:
        varies = _varies(space)
        if sharp:
            rows = dense(space.varying.take(slice(None))) * np.sqrt(space.row_weights)[:, None]
            values, axes = _from_rows(rows)
        else:
            values, axes = _from_cross_product(space.cross_product * varies * varies[:, None])
        super().__init__(space, space.Z, values, sharp)
        self._axes = axes * varies[:, None]
        self.cross_product = values
        self.sums = space.sums @ self._axes

    def turned(self, block: Raw) -> Raw:
        return product(dense(block), self._axes)

    def to_columns(self, coef: Array) -> Array:
        return product(coef, self._axes.T)


class _Wide(_Turned):
    """The n rows in n dimensions, with the same inner products."""

    def __init__(self, space: Space, sharp: bool) -> None:
        if sharp:
            values, U = _from_rows(dense(space.varying.take(slice(None))).T)
        else:
            values, U = _from_cross_product(space.kernel)
        super().__init__(space, Matrix(U * np.sqrt(values)), values, sharp)
        self._to_rows = ratio(U, np.sqrt(values)).T
        if space.weights is None:
            self.cross_product = values
        else:
            self._all_squares *= space.weights.mean()

    def to_columns(self, coef: Array) -> Array:
        return self._source.varying.combine(product(coef, self._to_rows))

    def error(self, c: Components, x: Scaling, y: Scaling) -> Array:
        error = super().error(c, x, y)
        if self._sharp or c.P is c.W:
            return error
        # The kernel's rounding acts as faint extra columns. They covary with whatever is left of Y,
        # which matters to a PLS component that has almost no covariance of its own.
        squares = c.score_norms**2
        gains = dot(c.Q, c.Q) * squares
        whole = y.spread[..., None]
        left = np.maximum(whole - gains.cumsum(axis=-1) + gains, 0)
        stray = ratio(left, np.sqrt(gains * whole) * squares) * self._squares(x)
        return np.asarray(error + EPS * stray.max(axis=-1))


def _varies(space: Space) -> Mask:
    return np.ones(space.Z.shape[1], dtype=bool) if space.varies is None else space.varies > 0


def _from_cross_product(G: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(G)
    return np.maximum(values, 0), vectors


def _from_rows(M: Array) -> tuple[Array, Array]:
    """Return the eigenpairs of MᵀM without forming it."""
    _, sigma, axes = np.linalg.svd(np.linalg.qr(M, mode="r"))
    return sigma**2, axes.T

"""Golub–Kahan bidiagonalisation with thick restarts: a few singular vectors, to full precision.

The steps are those of Golub and Kahan (1965), and the restarts those of Baglama and Reichel (2005).
"""

from typing import Any, Protocol

import numpy as np

from plskit._core.cross_products import CrossProduct
from plskit._core.rounding import Rounding
from plskit._core.rows import Rows
from plskit._linalg.algebra import EPS, TINY, Array, dot, length, project_off, unit, vecmat
from plskit._linalg.matrix import spans

# A vector has converged when its residual is this share of its singular value.
_CONVERGED = 1e-12
# Converged values that move by more than this share have met a new copy of a repeated one.
_STEADY = 1e-10
# Values that agree to half their digits are a sign of copies, as is a step that small.
_TIED = 1e-8


class Steppable(Protocol):
    """A batch of matrices with `order` columns, whose entries have the sums of `squares` (...,).

    Their singular values below `floor` are rounding, and need not converge.
    """

    order: int
    squares: Array
    floor: Array

    def advance(self, v: Array, beta: Array) -> tuple[Array, Array]:
        """Take one step, αu = E₀v − βu, and return α and E₀ᵀu."""


class RowSteps:
    """E₀, with inner products over the rows weighted."""

    def __init__(self, rows: Rows, rounding: Rounding) -> None:
        self.order = rows.Z.shape[1]
        self.squares = rounding.squares
        self.floor = rounding.floor
        self._rows = rows
        self._u: Array | None = None

    def advance(self, v: Array, beta: Array) -> tuple[Array, Array]:
        """Take a step, for one trip to memory."""
        weights = self._rows.weights
        t, back = self._rows.there_and_back(
            v, None if self._u is None else beta[..., None] * self._u
        )
        alpha = np.sqrt(dot(t, t if weights is None else t * weights))
        shrink = (1 / (alpha + TINY**0.5))[..., None]
        self._u = t * shrink
        return alpha, back * shrink


class Transposed:
    """E₀ᵀ, so that the basis has n entries in place of p. They carry the root of the weights."""

    def __init__(self, rows: Rows, rounding: Rounding) -> None:
        self.order = rows.Z.shape[0]
        self.squares = rounding.squares
        self.floor = rounding.floor
        self.root = np.ones(1) if rows.weights is None else np.sqrt(rows.weights)[..., None, :]
        self._rows = rows
        self._u = np.zeros(1)

    def advance(self, v: Array, beta: Array) -> tuple[Array, Array]:
        """Take a step with E₀ᵀ for E₀."""
        t = self._rows.combine(v[..., None, :] * self.root)
        t -= beta[..., None, None] * self._u
        alpha = length(t)
        self._u = np.multiply(t, (1 / (alpha + TINY))[..., None], out=t)
        return alpha[..., 0], (self._rows.times(self._u) * self.root)[..., 0, :]


class Deflated(RowSteps):
    """E₀ without the orthonormal directions `found` (..., k, p)."""

    def __init__(self, rows: Rows, rounding: Rounding, found: Array) -> None:
        super().__init__(rows, rounding._replace(squares=rounding.ordinary))
        self._found = found

    def advance(self, v: Array, beta: Array) -> tuple[Array, Array]:
        """Take a step that stays outside the directions found."""
        alpha, back = super().advance(self._outside(v), beta)
        return alpha, self._outside(back)

    def _outside(self, v: Array) -> Array:
        return project_off(project_off(v[..., None, :], self._found), self._found)[..., 0, :]


class CrossProductSteps:
    """The root of E₀ᵀE₀ + ridge. `lost` marks the members whose rounding outgrew the ridge."""

    def __init__(self, multiply: CrossProduct, order: int, squares: Array) -> None:
        self.order = order
        self.squares = squares
        # Far above the rounding in the product, so that no pivot turns negative.
        self.ridge = 1e4 * EPS * squares + TINY
        self.floor = np.sqrt(2 * self.ridge)
        self.lost = np.zeros(squares.shape, dtype=bool)
        self._multiply = multiply

    def advance(self, v: Array, beta: Array) -> tuple[Array, Array]:
        """Take a step without forming u: α is a pivot of Cholesky's method."""
        back = self._multiply(v) + self.ridge[..., None] * v
        pivot = dot(v, back) - beta**2
        lost = ~(pivot > self.ridge / 4)
        if np.count_nonzero(lost):
            self.lost = self.lost | lost
            pivot = np.where(lost, self.ridge, pivot)
            back = np.where(lost[..., None], 0, back)
        alpha = np.sqrt(pivot)
        return alpha, back / alpha[..., None]


def singular_vectors(data: Steppable, count: int) -> tuple[Array, Array]:
    """Run Golub–Kahan steps, E₀Vᵀ = UB, until `count` right singular vectors have converged.

    Return the singular values found, at least `count`, and the vectors (..., count, p).
    """
    basis = _Basis(data, min(data.order, 3 * count + 20))
    # One member stands for the batch until it has converged; then all are checked.
    scout = np.unravel_index(0, data.squares.shape) if data.squares.shape else ()
    settled = None
    steps = count + 8 + count // 4 * bool(data.squares.shape)
    patience = 0
    while True:
        basis.extend(steps, keep=count + (basis.room - count) // 3)
        if basis.size == data.order:
            sigma, right, _ = basis.ritz((), count)
            return sigma, basis.vectors(right[..., :count, :])
        sigma, right, converged = basis.ritz(scout, count)
        leading = np.maximum(sigma[:count], data.floor[scout])
        drift = _STEADY * leading + 16 * EPS * np.sqrt(data.squares[scout])
        steady = settled is not None and np.all(np.abs(leading - settled) <= drift)
        settled = leading if converged else None
        steps = max(2, basis.steps // 10)
        if converged and (steady or basis.steps > patience > 0):
            if data.squares.shape:
                sigma, right, converged = basis.ritz((), count)
            if converged.all():
                return sigma, basis.vectors(right[..., :count, :])
            scout = np.unravel_index(converged.argmin(), data.squares.shape)
            settled = None
        elif converged:
            # A second copy of a repeated singular value grows out of rounding only after the first
            # has converged. So go on a while, and as long again where there are signs of copies.
            ties = np.any(-np.diff(sigma[: count + 1]) < _TIED * sigma[:count])
            steps = basis.steps if ties or basis.broke_down[scout] else max(4, basis.steps // 5)
            patience = patience or 2 * count * basis.steps  # time enough for every copy


class _Basis:
    """An orthonormal basis V of at most `room` rows, and the triangle B with E₀Vᵀ = UB."""

    def __init__(self, data: Steppable, room: int) -> None:
        self._data = data
        self._rng = np.random.default_rng(0)
        self.room = room
        self.V = np.empty((*data.squares.shape, room + 1, data.order))
        self.V[..., 0, :] = unit(self._rng.random(data.order) - 0.5)
        # The last column couples the next row.
        self.B = np.zeros((*data.squares.shape, room, room + 1))
        self.size = 0
        self.steps = 0
        self.broke_down = np.zeros(data.squares.shape, dtype=bool)

    def extend(self, steps: int, keep: int) -> None:
        """Take more steps, until the space is spanned. A full basis shrinks to its best `keep`."""
        data, V, B = self._data, self.V, self.B
        for _ in range(steps):
            k = self.size
            if k == data.order:
                return
            if k == self.room:
                k = keep
                v = self._restart(keep)
                beta = np.zeros(data.squares.shape)
            else:
                v = V[..., k, :]
                beta = B[..., k - 1, k]
            alpha, g = data.advance(v, beta)
            # Noise at the level of rounding opens a new direction when the old ones run out.
            rounding = EPS * (length(g) + EPS * np.sqrt(data.squares) + TINY**0.25)
            noise = rounding[..., None] / data.order**0.5 * (self._rng.random(data.order) - 0.5)
            g, beta = _orthogonalised(g, V[..., : k + 1, :], noise)
            np.multiply(g, (1 / (beta + TINY))[..., None], out=V[..., k + 1, :])
            B[..., k, k] = alpha
            B[..., k, k + 1] = beta
            self.broke_down |= beta < _TIED * alpha
            self.size = k + 1
            self.steps = self.steps + 1

    def _restart(self, keep: int) -> Array:
        """Keep the leading singular vectors. Return the v whose score is orthogonal to theirs."""
        V = self.V
        B = self.B
        kept = np.arange(keep)
        left, sigma, right = np.linalg.svd(B[..., :-1])
        coupling = B[..., -1, -1:] * left[..., -1, :keep]
        for columns in spans(V.shape[-1], 2048):  # in place, since V may be large
            V[..., :keep, columns] = right[..., :keep, :] @ V[..., :-1, columns]
        V[..., keep, :] = V[..., -1, :]
        B[...] = 0
        B[..., kept, kept] = sigma[..., :keep]
        B[..., :keep, keep] = coupling
        shares = coupling / np.maximum(sigma[..., :keep], EPS * sigma[..., :1] + TINY)
        return V[..., keep, :] - vecmat(shares, V[..., :keep, :])

    def ritz(self, member: tuple[Any, ...], count: int) -> tuple[Array, Array, Any]:
        """Return B's singular values and right vectors, and whether `count` have converged."""
        B = self.B[member][..., : self.size, : self.size + 1]
        left, sigma, right = np.linalg.svd(B[..., :-1])
        residual = np.abs(B[..., -1, -1:] * left[..., -1, :count])
        leading = sigma[..., :count]
        floor = self._data.floor[member][..., None]
        allowed = _CONVERGED * leading + 4 * EPS * sigma[..., :1] + TINY**0.25
        if self.steps > 8 * self.room:  # the rounding in the products may allow no better
            allowed += EPS * np.sqrt(self._data.squares[member])[..., None]
        return sigma, right, np.all((residual <= allowed) | (leading <= floor), axis=-1)

    def vectors(self, coordinates: Array) -> Array:
        """Return combinations of the basis."""
        return np.asarray(coordinates @ self.V[..., : self.size, :])


def _orthogonalised(g: Array, basis: Array, noise: Array) -> tuple[Array, Array]:
    """Return what is left of g + noise outside the basis, and its length."""
    left = project_off(g[..., None, :], basis) + noise[..., None, :]
    size = length(left)
    for _ in range(3):  # a pass is exact only if it removes little
        left = project_off(left, basis)
        before = size
        size = length(left)
        if not np.count_nonzero(size < 0.9 * before):
            break
    return left[..., 0, :], size[..., 0]

"""Golub–Kahan bidiagonalisation with thick restarts: a few singular vectors, to full precision."""

from typing import Any, Protocol

import numpy as np

from plskit._core.operators import Rows
from plskit._linalg.algebra import EPS, TINY, Array, length, project_off, unit, vecmat
from plskit._linalg.matrix import spans


class Steppable(Protocol):
    """A batch of matrices with `p` columns and the sums of squares `formed`.

    Their singular values below `floor` are rounding, and need not converge.
    """

    batch: tuple[int, ...]
    p: int
    formed: Array
    floor: Array

    def advance(self, v: Array, beta: Array) -> tuple[Array, Array]:
        """Take one step, αu = E₀v − βu, and return α and E₀ᵀu."""


class Transposed:
    """E₀ᵀ, so that the basis has n entries in place of p."""

    def __init__(self, rows: Rows) -> None:
        self.batch, self.p = rows.batch, rows.Z.shape[0]
        self.formed, self.floor = rows.formed, rows.floor
        self._rows, self._u = rows, np.zeros(1)

    def advance(self, v: Array, beta: Array) -> tuple[Array, Array]:
        """Take a step with E₀ᵀ for E₀."""
        t = self._rows.combine(v[..., None, :])
        t -= beta[..., None, None] * self._u
        alpha = length(t)
        self._u = np.multiply(t, (1 / (alpha + TINY))[..., None], out=t)
        return alpha[..., 0], self._rows.times(self._u)[..., 0, :]


class Deflated:
    """E₀ without the orthonormal directions `known` (..., k, p)."""

    def __init__(self, rows: Rows, known: Array) -> None:
        self.batch, self.p = rows.batch, rows.p
        self.formed, self.floor = rows.ordinary, rows.floor
        self._rows, self._known = rows, known

    def _without(self, v: Array) -> Array:
        return project_off(project_off(v[..., None, :], self._known), self._known)[..., 0, :]

    def advance(self, v: Array, beta: Array) -> tuple[Array, Array]:
        """Take a step that stays outside the known directions."""
        alpha, g = self._rows.advance(self._without(v), beta)
        return alpha, self._without(g)


def singular_vectors(data: Steppable, count: int) -> tuple[Array, Array]:
    """Run Golub–Kahan steps, E₀Vᵀ = UB, until `count` right singular vectors have converged.

    Return the singular values found, at least `count`, and the vectors (..., count, p).
    """
    basis = _Basis(data, min(data.p, 3 * count + 20))
    # One member stands for the batch until it has converged; then all are checked.
    scout = np.unravel_index(0, data.batch) if data.batch else ()
    settled, steps, patience = None, count + 8 + count // 4 * bool(data.batch), 0
    while True:
        basis.extend(steps, keep=count + (basis.room - count) // 3)
        if basis.size == data.p:
            sigma, right, _ = basis.ritz((), count)
            return sigma, basis.vectors(right[..., :count, :])
        sigma, right, converged = basis.ritz(scout, count)
        leading = np.maximum(sigma[:count], data.floor[scout])
        drift = 1e-10 * leading + 16 * EPS * np.sqrt(data.formed[scout])
        steady = settled is not None and np.all(np.abs(leading - settled) <= drift)
        settled, steps = leading if converged else None, max(2, basis.steps // 10)
        if converged and (steady or basis.steps > patience > 0):
            if data.batch:
                sigma, right, converged = basis.ritz((), count)
            if converged.all():
                return sigma, basis.vectors(right[..., :count, :])
            scout, settled = np.unravel_index(converged.argmin(), data.batch), None
        elif converged:
            # A second copy of a repeated singular value grows out of rounding only after the first
            # has converged. So go on a while, and as long again where there are signs of copies.
            ties = np.any(-np.diff(sigma[: count + 1]) < 1e-8 * sigma[:count])
            steps = basis.steps if ties or basis.broke_down[scout] else max(4, basis.steps // 5)
            patience = patience or 2 * count * basis.steps  # time enough for every copy


class _Basis:
    """An orthonormal basis V of at most `room` rows, and the triangle B with E₀Vᵀ = UB."""

    def __init__(self, data: Steppable, room: int) -> None:
        self._data, self._rng, self.room = data, np.random.default_rng(0), room
        self.V = np.empty((*data.batch, room + 1, data.p))
        self.V[..., 0, :] = unit(self._rng.random(data.p) - 0.5)
        self.B = np.zeros((*data.batch, room, room + 1))  # the last column couples the next row
        self.size, self.steps, self.broke_down = 0, 0, np.zeros(data.batch, dtype=bool)

    def extend(self, steps: int, keep: int) -> None:
        """Take more steps, until the space is spanned. A full basis shrinks to its best `keep`."""
        data, V, B = self._data, self.V, self.B
        for _ in range(steps):
            k = self.size
            if k == data.p:
                return
            if k == self.room:
                k, v, beta = keep, self._restart(keep), np.zeros(data.batch)
            else:
                v, beta = V[..., k, :], B[..., k - 1, k]
            alpha, g = data.advance(v, beta)
            # Noise at the level of rounding opens a new direction when the old ones run out.
            noise = (EPS * (length(g) + EPS * np.sqrt(data.formed) + TINY**0.25) / np.sqrt(data.p))[
                ..., None
            ]
            g, beta = _orthogonalised(
                g, V[..., : k + 1, :], noise * (self._rng.random(data.p) - 0.5)
            )
            np.multiply(g, (1 / (beta + TINY))[..., None], out=V[..., k + 1, :])
            B[..., k, k], B[..., k, k + 1] = alpha, beta
            self.broke_down |= beta < 1e-8 * alpha
            self.size, self.steps = k + 1, self.steps + 1

    def _restart(self, keep: int) -> Array:
        """Keep the leading singular vectors. Return the v whose score is orthogonal to theirs."""
        V, B, kept = self.V, self.B, np.arange(keep)
        left, sigma, right = np.linalg.svd(B[..., :-1])
        coupling = B[..., -1, -1:] * left[..., -1, :keep]
        for columns in spans(V.shape[-1], 2048):  # in place, since V may be large
            V[..., :keep, columns] = right[..., :keep, :] @ V[..., :-1, columns]
        V[..., keep, :], B[...] = V[..., -1, :], 0
        B[..., kept, kept], B[..., :keep, keep] = sigma[..., :keep], coupling
        shares = coupling / np.maximum(sigma[..., :keep], EPS * sigma[..., :1] + TINY)
        return V[..., keep, :] - vecmat(shares, V[..., :keep, :])

    def ritz(self, member: tuple[Any, ...], count: int) -> tuple[Array, Array, Any]:
        """Return B's singular values and right vectors, and whether `count` have converged."""
        B = self.B[member][..., : self.size, : self.size + 1]
        left, sigma, right = np.linalg.svd(B[..., :-1])
        residual = np.abs(B[..., -1, -1:] * left[..., -1, :count])
        leading, floor = sigma[..., :count], self._data.floor[member][..., None]
        allowed = 1e-12 * leading + 4 * EPS * sigma[..., :1] + TINY**0.25
        if self.steps > 8 * self.room:  # the rounding in the products may allow no better
            allowed += EPS * np.sqrt(self._data.formed[member])[..., None]
        return sigma, right, np.all((residual <= allowed) | (leading <= floor), axis=-1)

    def vectors(self, coordinates: Array) -> Array:
        """Return combinations of the basis."""
        return coordinates @ self.V[..., : self.size, :]


def _orthogonalised(g: Array, basis: Array, noise: Array) -> tuple[Array, Array]:
    """Return what is left of g + noise outside the basis, and its length."""
    left = project_off(g[..., None, :], basis) + noise[..., None, :]
    size = length(left)
    for _ in range(3):  # a pass is exact only if it removes little
        left, before = project_off(left, basis), size
        size = length(left)
        if not np.count_nonzero(size < 0.9 * before):
            break
    return left[..., 0, :], size[..., 0]

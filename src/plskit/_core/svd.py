"""The leading singular vectors of E₀, to full precision, and the regression on them: PCR."""

import numpy as np

from plskit._core.algebra import (
    EPS,
    TINY,
    Array,
    length,
    project_off,
    ratio,
    unit,
)
from plskit._core.operators import CrossProducts, Factors, Rows

_DENSE = 128  # up to this order, LAPACK's eigensolver beats the iteration


def pcr(data: Rows | CrossProducts, n_components: int) -> Factors:
    """Fit up to `n_components` principal components to each member of the batch."""
    sigma, W = _bidiagonalise(data, n_components)
    if isinstance(data, Rows):
        return from_directions(data, W)
    values = sigma**2 - data.ridge[..., None]
    data.error = np.maximum(data.error, _axis_error(values, n_components, data.formed, data.p))
    return from_eigenpairs(values[..., :n_components], W, data.S)


def from_directions(data: Rows, W: Array) -> Factors:
    """Complete the factors from the principal directions W (..., A, p) and the rows."""
    # A small score holds rounding from the large ones, which would swamp its regression.
    U, triangle = np.linalg.qr(data.times(W).mT)
    sigma = np.linalg.diagonal(triangle)
    within_rank = np.logical_and.accumulate(np.abs(sigma) > length(data.blur[..., None, :] * W), -1)
    sigma, W = sigma * within_rank, W * within_rank[..., None]
    Q = ratio(U.mT @ data.F.mT, sigma[..., None])
    return Factors(W, W, W, Q, sigma**2, U.mT * sigma[..., None])


def from_eigenpairs(values: Array, W: Array, S: Array) -> Factors:
    """Complete the factors from eigenpairs of E₀ᵀE₀ and from S = F₀ᵀE₀."""
    tt = np.maximum(values, 0)
    return Factors(W, W, W, ratio(W @ S.mT, tt[..., None]), tt)


def leading_eigenpairs(G: Array, count: int, formed: Array) -> tuple[Array, Array, Array]:
    """Return the largest eigenvalues of a cross-product, its eigenvectors as rows, and their error."""
    order = len(G)
    if order <= max(_DENSE, 4 * count):
        values, vectors = np.linalg.eigh(G)
        values, V = values[::-1], np.ascontiguousarray(vectors.T[::-1][:count])
    else:
        data = CrossProducts(lambda v: G @ v, np.zeros((0, order)), formed, np.zeros(()))
        sigma, V = _bidiagonalise(data, count)
        values = sigma**2 - data.ridge
    return values[:count], V, _axis_error(values, count, formed, order)


def _axis_error(values: Array, count: int, formed: Array, order: int) -> Array:
    """Estimate the error of the leading eigenpairs of a rounded cross-product."""
    # Rounding is spread over all directions, so only a share of it couples two neighbours.
    gaps = -np.diff(values[..., : count + 1]) * np.sqrt(order)
    room = np.minimum(values[..., count - 1], gaps.min(axis=-1, initial=np.inf))
    error: Array = EPS * formed / np.maximum(room, EPS * formed + TINY)
    return error


def _bidiagonalise(data: Rows | CrossProducts, count: int) -> tuple[Array, Array]:
    """Run Golub–Kahan steps until `count` right singular vectors have converged.

    Return the singular values found, at least `count`, and the vectors (..., count, p).
    """
    rng = np.random.default_rng(0)
    batch, p = data.batch, data.p
    V = np.empty((*batch, 0, p))
    alphas, betas = [], [np.zeros(batch)]
    v = np.broadcast_to(unit(rng.random(p) - 0.5), (*batch, p))
    floor = EPS * np.sqrt(data.formed) + TINY**0.25
    # One member stands for the batch until it has converged; then all are checked.
    scout = np.unravel_index(0, batch) if batch else ()
    settled, goal = None, count + 8 + count // 4 * bool(batch)

    while True:
        done, goal = len(alphas), min(goal, p)
        if goal > V.shape[-2]:
            V = np.concatenate([V, np.empty((*batch, goal + goal // 2 - V.shape[-2], p))], axis=-2)
        for k in range(done, goal):
            V[..., k, :] = v
            alpha, g = data.advance(v, betas[-1])
            # Noise at the level of rounding opens a new direction when the old ones run out.
            noise = (EPS * (length(g) + floor) / np.sqrt(p))[..., None] * (rng.random(p) - 0.5)
            g, beta = _orthogonalised(g, V[..., : k + 1, :], noise)
            alphas.append(alpha)
            betas.append(beta)
            v = g / (beta + TINY)[..., None]

        diagonal, above = np.stack(alphas, axis=-1), np.stack(betas[1:], axis=-1)
        if goal < p:
            sigma, _, converged = _ritz(diagonal[scout], above[scout], count)
            drift = 1e-10 * sigma[:count] + 16 * EPS * sigma[0]
            steady = settled is not None and np.all(np.abs(sigma[:count] - settled) <= drift)
            settled = sigma[:count] if converged else None
        if goal == p or (converged and steady):
            sigma, right, converged = _ritz(diagonal, above, count)
            if goal == p or converged.all():
                return sigma, right[..., :count, :] @ V[..., :goal, :]
            scout, settled = np.unravel_index(converged.argmin(), batch), None
            goal += max(4, goal // 5)
            continue
        # A second copy of a repeated singular value grows out of the noise only after the first
        # has converged. So go on a while, and as long again where there are signs of copies.
        repeats = np.any(above[scout] < 1e-8 * diagonal[scout]) or np.any(
            -np.diff(sigma[: count + 1]) < 1e-8 * sigma[:count]
        )
        goal += (goal if repeats else max(4, goal // 5)) if converged else max(2, goal // 10)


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


def _ritz(diagonal: Array, above: Array, count: int) -> tuple[Array, Array, Array]:
    """Return the bidiagonal matrix's singular values and right vectors, and if they converged."""
    k = np.arange(diagonal.shape[-1])
    B = np.zeros((*diagonal.shape, len(k)))
    B[..., k, k], B[..., k[:-1], k[1:]] = diagonal, above[..., :-1]
    left, sigma, right = np.linalg.svd(B)
    residual = np.abs(above[..., -1:] * left[..., -1, :count])
    allowed = 1e-12 * sigma[..., :count] + 4 * EPS * sigma[..., :1] + TINY**0.25
    return sigma, right, np.all(residual <= allowed, axis=-1)

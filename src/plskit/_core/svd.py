"""The leading singular vectors of E₀, to full precision, and the regression on them: PCR."""

import numpy as np

from plskit._core.components import Components
from plskit._core.cross_products import CrossProduct
from plskit._core.krylov import CrossProductSteps, Deflated, RowSteps, Transposed, singular_vectors
from plskit._core.rounding import Rounding
from plskit._core.rows import Rows
from plskit._core.scaling import Scaling
from plskit._core.scores import Scores
from plskit._linalg.algebra import EPS, TINY, Array, length, project_off, ratio, unit

DENSE = 128  # up to this order, LAPACK's eigensolver beats the iteration
# After a drop by this factor, the rounding of the larger directions costs five digits.
_CLIFF = 1e-5


def principal_directions(rows: Rows, rounding: Rounding, count: int) -> Array:
    """Return the principal directions (..., count, p), iterating on the shorter side of E₀."""
    n, p = rows.Z.shape
    if n >= p or not rows.Z.direct:
        sigma, W = singular_vectors(RowSteps(rows, rounding), count)
    else:
        transposed = Transposed(rows, rounding)
        sigma, U = singular_vectors(transposed, count)
        W = _orthonormalised(rows.combine(U * transposed.root))

    # The rounding of a dominant direction, such as a timestamp's, blurs those after it. Sharpen
    # it by power steps, which get even its tiny entries right, and find the others without it.
    done = 0
    while above := _above_a_cliff(sigma[..., : count - done], rounding):
        done += above
        sharp = W[..., :done, :]
        for _ in range(2):
            sharp = _orthonormalised(rows.combine(rows.weighted(rows.times(sharp))))
        sigma, rest = singular_vectors(Deflated(rows, rounding, sharp), count - done)
        W = _orthonormalised(np.concatenate([sharp, rest], axis=-2))
    return W


def _above_a_cliff(sigma: Array, rounding: Rounding) -> int:
    """Return how many singular values come before the first steep drop to a real one, or 0."""
    later = sigma[..., 1:]
    cliffs = (later < _CLIFF * sigma[..., :-1]) & (later > rounding.floor[..., None])
    return 1 + int(np.nonzero(cliffs)[-1].min()) if cliffs.any() else 0


def _orthonormalised(V: Array) -> Array:
    """Run Gram–Schmidt: a weak direction holds rounding along the strong ones."""
    W = np.empty(V.shape)
    for a in range(V.shape[-2]):
        v = V[..., a : a + 1, :]
        earlier = W[..., :a, :]
        left = project_off(v, earlier)
        if np.any(length(left) < 0.9 * length(v)):  # a pass is exact only if it removes little
            left = project_off(unit(left), earlier)
        unit(left, out=W[..., a : a + 1, :])
    return W


def regress_on_scores(
    W: Array, raw: Array, F: Array, weights: Array | None, center: bool
) -> Scores:
    """Return what `nipals` would, for weights whose scores (..., A, n) are known.

    A small score holds rounding from the large ones, which would swamp its regression.
    """
    *batch, count, n = raw.shape
    first = 0 if center else 1
    T = np.concatenate([np.full((*batch, 1, n), float(center)), raw], axis=-2)
    weighted = T if weights is None else T * np.sqrt(weights)[..., None, :]
    triangle = np.zeros((*batch, 1 + count, 1 + count))
    triangle[..., first:, first:] = np.linalg.qr(weighted[..., first:, :].mT, mode="r")
    diagonal = np.linalg.diagonal(triangle)
    # With ones on its diagonal, the triangle takes the orthogonal scores to the raw ones.
    overlaps = np.triu(ratio(triangle, diagonal[..., None]), 1) + np.eye(1 + count)
    T = np.linalg.inv(overlaps).mT @ T
    weighted = T if weights is None else T * weights[..., None, :]
    regressors = ratio(weighted, diagonal[..., None] ** 2)
    Ft = weighted[..., 1:, :] @ np.where(np.isnan(F), 0, F).mT
    return Scores(W, T, regressors, diagonal[..., 1:] ** 2, Ft)


def pcr_on_cross_products(
    multiply: CrossProduct, S: Array, count: int, x: Scaling, y: Scaling
) -> tuple[Components, Array]:
    """Fit PCR, given S = F₀ᵀE₀ (..., m, p). Return also the estimate of its error."""
    squares = np.broadcast_to(x.raw_squares.sum(axis=-1), x.total.shape)
    values, W, error = leading_eigenpairs(multiply, S.shape[-1], squares, count)
    values = np.maximum(values, 0)
    Q = ratio(W @ S.mT, values[..., None])
    return Components.of(W, W, W, Q, np.sqrt(values), x, y), error


def leading_eigenpairs(
    multiply: CrossProduct, order: int, squares: Array, count: int
) -> tuple[Array, Array, Array]:
    """Return a cross-product's largest eigenvalues, their vectors as rows, and their error.

    `squares` (...,) is the sum of squares of the numbers that entered it.
    """
    if not squares.shape and order <= max(DENSE, 4 * count):
        values, vectors = np.linalg.eigh(multiply(np.eye(order)))
        values = values[::-1]
        V = np.ascontiguousarray(vectors.T[::-1][:count])
        return values[:count], V, _eigenvector_error(values, count, squares, order)
    steps = CrossProductSteps(multiply, order, squares)
    sigma, V = singular_vectors(steps, count)
    values = sigma**2 - steps.ridge[..., None]
    return values[..., :count], V, steps.lost + _eigenvector_error(values, count, squares, order)


def _eigenvector_error(values: Array, count: int, squares: Array, order: int) -> Array:
    # Rounding is spread over all directions, so only a share of it couples two neighbours.
    gaps = -np.diff(values[..., : count + 1]) * np.sqrt(order)
    room = np.minimum(values[..., count - 1], gaps.min(axis=-1, initial=np.inf))
    error: Array = EPS * squares / np.maximum(room, EPS * squares + TINY)
    return error

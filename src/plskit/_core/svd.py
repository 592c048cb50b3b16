"""The leading singular vectors of E₀, to full precision, and the regression on them: PCR."""

import numpy as np

from plskit._core.krylov import Deflated, Transposed, singular_vectors
from plskit._core.operators import CrossProducts, Factors, Rows
from plskit._linalg.algebra import (
    EPS,
    TINY,
    Array,
    length,
    project_off,
    ratio,
    unit,
)

_DENSE = 128  # up to this order, LAPACK's eigensolver beats the iteration


def pcr(data: Rows | CrossProducts, n_components: int) -> Factors:
    """Fit up to `n_components` principal components to each member of the batch."""
    if isinstance(data, Rows):
        return from_directions(data, _directions(data, n_components))
    sigma, W = singular_vectors(data, n_components)
    values = sigma**2 - data.ridge[..., None]
    data.error = np.maximum(data.error, _axis_error(values, n_components, data.formed, data.p))
    return from_eigenpairs(values[..., :n_components], W, data.S)


def _directions(data: Rows, count: int) -> Array:
    """Return the principal directions (..., count, p), iterating on the shorter side of E₀."""
    n, p = data.Z.shape
    if n >= p or not data.Z.direct:
        sigma, W = singular_vectors(data, count)
    else:
        sigma, U = singular_vectors(Transposed(data), count)
        W = _orthonormalise(data.combine(U))
    # The rounding of a dominant direction, such as a timestamp's, blurs those after it. Sharpen
    # it by power steps, which get even its tiny entries right, and find the others without it.
    sigma, noise, done = sigma[..., :count], data.floor[..., None], 0
    while np.any(cliffs := (sigma[..., 1:] < 1e-5 * sigma[..., :-1]) & (sigma[..., 1:] > noise)):
        done += 1 + int(np.nonzero(cliffs)[-1].min())
        for _ in range(2):
            W[..., :done, :] = _orthonormalise(data.combine(data.times(W[..., :done, :])))
        sigma, W[..., done:, :] = singular_vectors(Deflated(data, W[..., :done, :]), count - done)
        sigma, W = sigma[..., : count - done], _orthonormalise(W)
    return W


def _orthonormalise(W: Array) -> Array:
    """Run Gram–Schmidt in place: a weak direction holds rounding along the strong ones."""
    for a in range(W.shape[-2]):
        w, earlier = W[..., a : a + 1, :], W[..., :a, :]
        left = project_off(w, earlier)
        if np.any(length(left) < 0.9 * length(w)):
            left = project_off(unit(left), earlier)
        unit(left, out=w)
    return W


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
    """Return a cross-product's largest eigenvalues, their vectors as rows, and their error."""
    order, error = len(G), np.zeros(())
    if order <= max(_DENSE, 4 * count):
        values, vectors = np.linalg.eigh(G)
        values, V = values[::-1], np.ascontiguousarray(vectors.T[::-1][:count])
    else:
        data = CrossProducts(lambda v: G @ v, np.zeros((0, order)), formed, np.zeros(()))
        sigma, V = singular_vectors(data, count)
        values, error = sigma**2 - data.ridge, data.error
    return values[:count], V, np.maximum(error, _axis_error(values, count, formed, order))


def _axis_error(values: Array, count: int, formed: Array, order: int) -> Array:
    """Estimate the error of the leading eigenpairs of a rounded cross-product."""
    # Rounding is spread over all directions, so only a share of it couples two neighbours.
    gaps = -np.diff(values[..., : count + 1]) * np.sqrt(order)
    room = np.minimum(values[..., count - 1], gaps.min(axis=-1, initial=np.inf))
    error: Array = EPS * formed / np.maximum(room, EPS * formed + TINY)
    return error

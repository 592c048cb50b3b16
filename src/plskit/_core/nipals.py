"""The NIPALS recurrence for PLS1 and PLS2.

For each component, with E and F the residuals so far:

    w = the direction of greatest covariance, from S = FᵀE
    t = Ew,    p = Eᵀt / tᵀt,    q = Fᵀt / tᵀt
    E −= tpᵀ,  F −= tqᵀ

E is never formed. The rotation r gives the same score from the data, t = E₀r, and the
deflation is applied to the small matrix S. One loop serves a single fit and a batch of folds.
"""

import numpy as np

from plskit._core.operators import CrossProducts, Factors, Rows
from plskit._linalg.algebra import TINY, Array, dot, matvec, project_off, unit, vecmat


def nipals(data: Rows | CrossProducts, n_components: int) -> Factors:
    """Fit up to `n_components` PLS components to each member of the batch."""
    shape = (*data.batch, n_components)
    W, P, R = np.empty((3, *shape, data.p))
    factors = Factors(W, P, R, Q=np.zeros((*shape, data.m)), tt=np.zeros(shape))
    S = data.start(factors)

    for a in range(n_components):
        w = unit(leading_direction(S), out=W[..., a, :])
        # With one response PᵀW is bidiagonal, so only the last component overlaps w.
        earlier = slice(max(a - 1, 0) if data.m == 1 else 0, a)
        overlaps = matvec(P[..., earlier, :], w)
        r = np.subtract(w, vecmat(overlaps, R[..., earlier, :]), out=R[..., a, :])  # E₀r = Ew

        tt, Et, Ft = data.score(r, S, factors, a)  # t = E₀r
        if not np.count_nonzero(tt):  # the rank is reached, or no covariance is left
            W[..., a:, :] = P[..., a:, :] = R[..., a:, :] = 0
            break
        inverse = (1 / (tt + TINY))[..., None]
        np.multiply(Et, inverse, out=P[..., a, :])  # p = Eᵀt / tᵀt
        q = factors.Q[..., a, :] = Ft * inverse  # q = Fᵀt / tᵀt
        factors.tt[..., a] = tt

        if a + 1 < n_components:
            S -= q[..., None] * Et[..., None, :]  # deflation
            # In exact arithmetic S is now orthogonal to every weight. Keep it so.
            weights = W[..., : a + 1, :]
            S = data.refresh(project_off(S, weights), weights)

    return factors


def leading_direction(S: Array) -> Array:
    """Return the leading right singular vector of S (..., m, p), at any length."""
    m, p = S.shape[-2:]
    if m == 1:
        return S[..., 0, :]
    # An eigenproblem on the small side does not stall when two singular values are close.
    if m <= p:
        return vecmat(np.linalg.eigh(_gram(S)).eigenvectors[..., -1], S)
    return vecmat(unit(matvec(S, np.linalg.eigh(S.mT @ S).eigenvectors[..., -1])), S)


def _gram(S: Array) -> Array:
    # For a batch of tiny matrices, BLAS takes longer to start than to finish.
    return dot(S[..., None, :], S[..., None, :, :]) if S.shape[-2] <= 4 else S @ S.mT


def rotations(W: Array, P: Array) -> Array:
    """Return the rows R that give the scores of successive deflation in one product, T = E₀Rᵀ."""
    R = W.copy()
    for a in range(1, len(W)):
        R[a] -= (P[:a] @ W[a]) @ R[:a]
    return R

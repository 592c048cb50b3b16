"""NIPALS for PLS1 and PLS2, in its projection form.

Wold, Ruhe, Wold and Dunn (1984) repeat, with E and F the residuals so far:

    w = the leading direction of FᵀE
    t = Ew,    p = Eᵀt / tᵀt,    q = Fᵀt / tᵀt
    E −= tpᵀ,  F −= tqᵀ

Deflation projects the rows off t (Höskuldsson 1988), so E need not be formed. Once F is deflated,
FᵀE is FᵀE₀, and Ew is E₀w less its parts along the earlier scores. Projecting twice keeps the
scores orthogonal to the last digit (Björck and Indahl 2017).

Vectors are rows, and leading axes are members of a batch: folds or resamples, each a set of row
weights. A row of weight 0 shapes nothing, and gets its scores as a new row would.
"""

from collections.abc import Sequence

import numpy as np

from plskit._core.rows import Kernel, Rows
from plskit._core.scores import Scores
from plskit._core.sparse import sparse_direction
from plskit._linalg.algebra import (
    TINY,
    Array,
    below_diagonal,
    inner_products,
    ones,
    products_for,
    project_off,
    ratio,
    unit,
)

_COLUMNS = 8192  # worked on at a time, so that a temporary copy stays small
_NO_SQUARES = TINY**0.9  # added to tᵀt, it keeps a score of zeros from giving NaN


class ScoreMaker:
    """Finds each weight from the residual F, keeps it in `W` (..., A, p), and gives E₀w.

    Its scores `are_chained` if each overlaps the last one alone, but for rounding. That holds for
    one response and dense weights, where NIPALS is a bidiagonalisation (Eldén 2004).
    """

    W: Array
    are_chained: bool

    def __call__(self, F: Array, a: int) -> Array:
        """Return E₀w (..., n) for component a, given the weighted F (..., m, n)."""
        raise NotImplementedError


def nipals(make_score: ScoreMaker, F: Array, weights: Array | None, center: bool) -> Scores:
    """Fit components to the responses F (..., m, n), with row weights (..., n).

    Components past the rank are made of rounding. They do not disturb the earlier ones. Several
    responses may have NaN in their gaps: the scores are then right, but not yet their slopes.
    """
    *batch, count, _ = make_score.W.shape
    m, n = F.shape[-2:]
    present = None
    if m > 1 and np.isnan(F).any():
        F, present = _without_gaps(F, np.ones(n) if weights is None else weights)
    F = F if weights is None else F * weights[..., None, :]
    dot, matvec, vecmat = products_for(batch)
    T = by_component(batch, 1 + count, n)
    regressors = by_component(batch, 1 + count, n)
    squares = np.empty((*batch, 1 + count))
    Ft = np.empty((*batch, 1 + count, m))
    T[..., 0, :] = regressors[..., 0, :] = 0
    for a in range(0 if center else 1, 1 + count):
        t = make_score(F, a - 1) if a else ones((*batch, n))
        if a:
            near = slice(0, a)
            if make_score.are_chained and a > 1:  # the last score, and any constant
                near = slice(0, a, a - 1) if center else slice(a - 1, a)
            t -= vecmat(matvec(regressors[..., near, :], t), T[..., near, :])
            t -= vecmat(matvec(regressors[..., :a, :], t), T[..., :a, :])
        T[..., a, :] = t
        weighted = t if weights is None else t * weights
        squares[..., a] = dot(t, weighted) + _NO_SQUARES
        np.divide(weighted, squares[..., a, None], out=regressors[..., a, :])
        Ft[..., a, :] = matvec(F, t)
        if present is None:
            F = F - Ft[..., a, :, None] * regressors[..., a : a + 1, :]
        else:
            F = _deflated_on_own_rows(F, t, weighted, present)
        if m > 1:  # the rounding of a response that is fitted well would mislead the others
            F -= (F @ T[..., : a + 1, :].mT) @ regressors[..., : a + 1, :]
    return Scores(make_score.W, T, regressors, squares[..., 1:], Ft[..., 1:, :], F)


def _without_gaps(F: Array, weights: Array) -> tuple[Array, Array]:
    """Return F with zeros in its gaps, and 1 for each entry that is present.

    Each response is divided by the share that is present, so that its covariances keep their size.
    """
    present = 1.0 - np.isnan(F)
    shares = np.matvec(present, weights) / weights.sum(axis=-1, keepdims=True)
    return ratio(np.where(present, F, 0), shares[..., None]), present


def _deflated_on_own_rows(F: Array, t: Array, weighted_t: Array, present: Array) -> Array:
    """Take from each response its regression on t over the entries present, and clear the gaps."""
    F = F * present
    own_t = present * weighted_t[..., None, :]
    slopes = np.matvec(F, t) / (np.matvec(own_t, t) + _NO_SQUARES)
    F -= slopes[..., None] * own_t
    return F


def by_component(batch: Sequence[int], count: int, length: int) -> Array:
    """Return an empty array (..., count, length) in which each component is contiguous."""
    if not batch:
        return np.empty((count, length))
    last = len(batch) + 1
    return np.empty((count, *batch, length)).transpose(*range(1, last), 0, last)


class FromRows(ScoreMaker):
    """Makes t = E₀w by two products with the rows.

    FᵀE₀ is orthogonal to the earlier weights but for its rounding. To `clean` it of that is needed
    only near the rank, or where a column dwarfs the others. Otherwise w keeps its own length too.
    With `keep`, each w has only so many nonzeros. Nothing else in the loop needs to know.
    """

    def __init__(
        self, rows: Rows, F: Array, count: int, clean: bool, keep: Sequence[int] = ()
    ) -> None:
        self.W = by_component(F.shape[:-2], count, rows.Z.shape[1])
        self.are_chained = F.shape[-2] == 1 and not (clean or keep)
        self._rows = rows.Z if rows.is_plain else rows
        self._clean = clean
        self._keep = keep

    def __call__(self, F: Array, a: int) -> Array:
        w = S = self._rows.combine(F)
        if self._keep:
            w = sparse_direction(S, leading_direction(S), self._keep[a])
            w = unit(w) if self._clean else w
        elif self._clean:
            earlier = self.W[..., :a, :]
            w = unit(leading_direction(project_off(project_off(S, earlier), earlier)))
        elif not self.are_chained:
            w = leading_direction(S)
        self.W[..., a : a + 1, :] = w
        return self._rows.times(w)[..., 0, :]


class FromKernel(ScoreMaker):
    """Makes t = E₀E₀ᵀu by one product with the kernel (Rännar, Lindgren, Geladi and Wold 1994).

    It keeps each u (n,) in place of the weight, which is E₀ᵀu.
    """

    def __init__(self, kernel: Kernel, F: Array, count: int) -> None:
        self.W = by_component(F.shape[:-2], count, F.shape[-1])
        self.are_chained = F.shape[-2] == 1
        self._kernel = kernel

    def __call__(self, F: Array, a: int) -> Array:
        KF = self._kernel.times(F)
        if not self.are_chained:
            mix = _leading_eigenvector(KF @ F.mT)
            F = mix @ F
            KF = mix @ KF
        self.W[..., a : a + 1, :] = F
        return KF[..., 0, :]


def leading_direction(S: Array) -> Array:
    """Return the leading right singular vector (..., 1, p) of S (..., m, p), at any length."""
    m, p = S.shape[-2:]
    if m == 1:
        return S
    # An eigenproblem on the small side does not stall when two singular values are close.
    if m <= p:
        return np.asarray(_leading_eigenvector(inner_products(S)) @ S)
    return np.asarray(unit(_leading_eigenvector(S.mT @ S) @ S.mT) @ S)


def _leading_eigenvector(M: Array) -> Array:
    finite = np.where(np.isfinite(M), M, 0)  # a member past its rank may have overflowed
    return np.asarray(np.linalg.eigh(finite).eigenvectors.mT[..., -1:, :])


def take_out_earlier(M: Array, duals: Array) -> Array:
    """Take from each row of M (A, p) the earlier rows, as much of each as its dual measures.

    Work in place, and return the amounts (A, A).
    """
    overlaps: Array = M.dot(duals.T) * below_diagonal(len(M))
    for start in range(0, M.shape[1], _COLUMNS):
        part = M[:, start : start + _COLUMNS]
        part -= overlaps.dot(part)
    return overlaps


def rotations(W: Array, P: Array) -> Array:
    """Return the rows R that give the scores of successive deflation in one product, T = E₀Rᵀ."""
    count = W.shape[-2]
    overlaps = (P @ W.mT) * below_diagonal(count).T + np.eye(count)
    return np.asarray(np.linalg.inv(overlaps).mT @ W)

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

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from plskit._core.rows import Kernel, Rows
from plskit._core.sparse import sparse_direction
from plskit._linalg.algebra import (
    TINY,
    Array,
    below_diagonal,
    inner_products,
    products_for,
    project_off,
    unit,
)
from plskit._linalg.matrix import spans

_COLUMNS = 8192  # worked on at a time, so that a temporary copy stays small

# Takes the weighted F (..., m, n) and the component's number to E₀w (..., n).
type ScoreMaker = Callable[[Array, int], Array]

_NO_SQUARES = TINY**0.9  # added to tᵀt, it keeps a score of zeros from giving NaN


class Scores(NamedTuple):
    """The scores T (..., 1 + A, n) with each tᵀt, and their products Fᵀt (..., 1 + A, m).

    Score 0 is the constant, by which each member centres itself, or else zero. `regressors` holds
    each t / tᵀt times the row weights, so that its product with a column is that column's loading.
    `F` (..., m, n) is the last residual, times the row weights.
    """

    T: Array
    squares: Array
    regressors: Array
    Ft: Array
    F: Array


def nipals(
    make_score: ScoreMaker, F: Array, weights: Array | None, count: int, center: bool
) -> Scores:
    """Fit `count` components to the responses F (..., m, n), with row weights (..., n).

    Components past the rank are made of rounding. They do not disturb the earlier ones.
    """
    F = F if weights is None else F * weights[..., None, :]
    *batch, m, n = F.shape
    dot, matvec, vecmat = products_for(batch)
    T = by_component(batch, 1 + count, n)
    regressors = by_component(batch, 1 + count, n)
    squares = np.empty((*batch, 1 + count))
    Ft = np.empty((*batch, 1 + count, m))

    t = np.full((*batch, n), float(center))
    for a in range(1 + count):
        earlier = T[..., :a, :]
        onto_earlier = regressors[..., :a, :]
        if a:
            t = make_score(F, a - 1)
            t -= vecmat(matvec(onto_earlier, t), earlier)
            t -= vecmat(matvec(onto_earlier, t), earlier)
        T[..., a, :] = t
        weighted = t if weights is None else t * weights
        tt = squares[..., a] = dot(t, weighted)
        onto_t = np.multiply(
            weighted, (1 / (tt + _NO_SQUARES))[..., None], out=regressors[..., a, :]
        )

        along = Ft[..., a, :] = matvec(F, t)
        F = F - along[..., None] * onto_t[..., None, :]
        if m > 1:  # the rounding of a response that is fitted well would mislead the others
            F -= (F @ earlier.mT) @ onto_earlier
    return Scores(T, squares, regressors, Ft, F)


def by_component(batch: Sequence[int], count: int, length: int) -> Array:
    """Return an empty array (..., count, length) in which each component is contiguous."""
    last = len(batch) + 1
    return np.empty((count, *batch, length)).transpose(*range(1, last), 0, last)


class FromRows:
    """Makes t = E₀w by two products with the rows, and keeps the weights W (..., A, p).

    FᵀE₀ is orthogonal to the earlier weights but for its rounding. To `clean` it of that is needed
    only near the rank, or where a column dwarfs the others. Otherwise w keeps its own length too.
    With `keep`, each w has only so many nonzeros. Nothing else in the loop needs to know.
    """

    def __init__(
        self, rows: Rows, batch: Sequence[int], count: int, clean: bool, keep: Sequence[int] = ()
    ) -> None:
        self.W = by_component(batch, count, rows.Z.shape[1])
        self._rows = rows
        self._clean = clean
        self._keep = keep

    def __call__(self, F: Array, a: int) -> Array:
        S = self._rows.combine(F)
        if self._keep:
            w = sparse_direction(S, leading_direction(S), self._keep[a])
            w = unit(w) if self._clean else w
        elif self._clean:
            earlier = self.W[..., :a, :]
            w = unit(leading_direction(project_off(project_off(S, earlier), earlier)))
        else:
            w = leading_direction(S)
        self.W[..., a : a + 1, :] = w
        return self._rows.times(w)[..., 0, :]


class FromKernel:
    """Makes t = E₀E₀ᵀu by one product with the kernel (Rännar, Lindgren, Geladi and Wold 1994).

    It keeps each u in `duals` (..., A, n). The weight is E₀ᵀu.
    """

    def __init__(self, kernel: Kernel, batch: Sequence[int], count: int) -> None:
        self.duals = by_component(batch, count, kernel.K.shape[-1])
        self._kernel = kernel

    def __call__(self, F: Array, a: int) -> Array:
        KF = self._kernel.times(F)
        if F.shape[-2] > 1:
            mix = _leading_eigenvector(KF @ F.mT)
            F = mix @ F
            KF = mix @ KF
        self.duals[..., a : a + 1, :] = F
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
    for columns in spans(M.shape[1], _COLUMNS):
        M[:, columns] -= overlaps.dot(M[:, columns])
    return overlaps


def rotations(W: Array, P: Array) -> Array:
    """Return the rows R that give the scores of successive deflation in one product, T = E₀Rᵀ."""
    count = W.shape[-2]
    overlaps = (P @ W.mT) * below_diagonal(count).T + np.eye(count)
    return np.asarray(np.linalg.inv(overlaps).mT @ W)

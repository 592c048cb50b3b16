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

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from plskit._core.rows import Kernel, Rows
from plskit._linalg.algebra import TINY, Array, dot, project_off, unit

# Takes the weighted F (..., m, n) and the component's number to E₀w (..., 1, n).
ScoreMaker: TypeAlias = Callable[[Array, int], Array]

_NO_LENGTH = TINY**0.5  # dividing by it keeps 0 at 0, and any entry finite


class Scores(NamedTuple):
    """Scores T (..., 1 + A, n) of unit length, their products Q (..., 1 + A, m) with F₀, and ‖t‖.

    Score 0 is the constant, by which each member centres itself, or else zero. `F` (..., m, n) is
    the residual after the last component, times the weights.
    """

    T: Array
    Q: Array
    norms: Array
    F: Array


def nipals(
    make_score: ScoreMaker, F: Array, weights: Array | None, count: int, center: bool
) -> Scores:
    """Fit `count` components to the responses F (..., m, n), with row weights (..., n).

    Components past the rank are made of rounding. They do not disturb the earlier ones.
    """
    weights = None if weights is None else weights[..., None, :]
    F = F if weights is None else F * weights
    *batch, m, n = F.shape
    T = np.empty((*batch, 1 + count, n))
    weighted_T = T if weights is None else np.empty(T.shape)
    Q = np.empty((*batch, 1 + count, m))
    norms = np.empty((*batch, 1 + count))

    t = np.full((*batch, 1, n), float(center))
    for a in range(1 + count):
        if a:
            t = make_score(F, a - 1)
            earlier, weighted_earlier = T[..., :a, :], weighted_T[..., :a, :]
            t = project_off(t, earlier, weighted_earlier)
            t = project_off(t, earlier, weighted_earlier)
        norm = np.sqrt(dot(t, t if weights is None else t * weights), out=norms[..., a : a + 1])
        t = np.divide(t, (norm + _NO_LENGTH)[..., None], out=T[..., a : a + 1, :])
        if weights is not None:
            np.multiply(t, weights, out=weighted_T[..., a : a + 1, :])

        # Deflating by all the scores again, not just by t, is what keeps PLS2 accurate.
        along = F @ T[..., : a + 1, :].mT
        F = F - (along @ weighted_T[..., : a + 1, :] if a else along * weighted_T[..., :1, :])
        Q[..., a, :] = along[..., a]
    return Scores(T, Q, norms, F)


class FromRows:
    """Makes t = E₀w by two products with the rows, and keeps the weights W (..., A, p).

    FᵀE₀ is orthogonal to the earlier weights but for its rounding, which each of the `cleanings`
    takes out further. Predictions need none, unless some column dwarfs the others.
    """

    def __init__(self, rows: Rows, shape: tuple[int, ...], cleanings: int) -> None:
        self.W = np.empty((*shape, rows.Z.shape[1]))
        self._rows = rows
        self._cleanings = cleanings

    def __call__(self, F: Array, a: int) -> Array:
        S = self._rows.combine(F)
        for _ in range(self._cleanings if a else 0):
            S = project_off(S, self.W[..., :a, :])
        w = unit(leading_direction(S), out=self.W[..., a : a + 1, :])
        return self._rows.times(w)


class FromKernel:
    """Makes t = E₀E₀ᵀu by one product with the kernel (Rännar, Lindgren, Geladi and Wold 1994).

    It keeps each u in `duals` (..., A, n). The weight is E₀ᵀu, which is not of unit length.
    """

    def __init__(self, kernel: Kernel, shape: tuple[int, ...]) -> None:
        self.duals = np.empty((*shape, len(kernel.K)))
        self._kernel = kernel

    def __call__(self, F: Array, a: int) -> Array:
        KF = self._kernel.times(F)
        if F.shape[-2] > 1:
            mix = _leading_eigenvector(KF @ F.mT)
            F, KF = mix @ F, mix @ KF
        self.duals[..., a : a + 1, :] = F
        return KF


def leading_direction(S: Array) -> Array:
    """Return the leading right singular vector (..., 1, p) of S (..., m, p), at any length."""
    m, p = S.shape[-2:]
    if m == 1:
        return S
    # An eigenproblem on the small side does not stall when two singular values are close.
    if m <= p:
        return _leading_eigenvector(S @ S.mT) @ S
    return unit(_leading_eigenvector(S.mT @ S) @ S.mT) @ S


def _leading_eigenvector(M: Array) -> Array:
    finite = np.where(np.isfinite(M), M, 0)  # a member past its rank may have overflowed
    return np.asarray(np.linalg.eigh(finite).eigenvectors.mT[..., -1:, :])


def rotations(W: Array, P: Array) -> Array:
    """Return the rows R that give the scores of successive deflation in one product, T = E₀Rᵀ."""
    identity = np.eye(W.shape[-2])
    overlaps = np.where(np.tri(len(identity), dtype=bool), identity, P @ W.mT)
    return np.asarray(np.linalg.inv(overlaps).mT @ W)

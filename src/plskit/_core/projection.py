"""PLS or PCR on the rows or their kernel: the loop, the stop at the rank, and the factors."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from plskit._core.components import Factors
from plskit._core.method import Method
from plskit._core.nipals import FromKernel, FromRows, Scores, nipals, rotations
from plskit._core.rounding import Rounding, up_to_first_failure
from plskit._core.rows import Kernel, Rows
from plskit._core.svd import leading_eigenpairs, principal_directions, regress_on_scores
from plskit._linalg.algebra import EPS, TINY, Array, Mask, dot, ratio, sum_squares, unit


class Request(NamedTuple):
    """What to fit: the responses F (..., m, n), how many components, and whether to centre."""

    F: Array
    method: Method
    components: int
    center: bool


@dataclass(frozen=True, eq=False)
class Projection:
    """A fit as the scores of all rows. The other factors cost a product, and wait until asked for.

    `weights` holds W (..., A, p) or, if `dual`, the coefficients (..., A, n) of W on the rows.
    """

    scores: Scores
    weights: Array
    supervised: bool
    dual: bool = False

    @property
    def norms(self) -> Array:
        """Each ‖t‖, of shape (..., A)."""
        return self.scores.norms[..., 1:]

    @property
    def spreads(self) -> Array:
        """Each tᵀt / wᵀw, of shape (..., A)."""
        if not (self.dual and self.supervised):
            return self.norms**2
        # wᵀw = uᵀKu, and Ku is t but for earlier scores, to which u is orthogonal.
        return self.norms / np.abs(dot(self.weights, self.scores.T[..., 1:, :]))

    @property
    def Q(self) -> Array:
        """The Y loadings, of shape (..., A, m)."""
        return self.scores.Q[..., 1:, :] / (self.norms[..., None] + TINY)

    @property
    def T(self) -> Array:
        """The scores, of shape (..., A, n)."""
        return self.scores.T[..., 1:, :] * self.norms[..., None]

    @property
    def regressors(self) -> Array:
        """Each t / tᵀt (..., A, n), whose weighted product with a column is its loading."""
        return self.scores.T[..., 1:, :] / (self.norms[..., None] + TINY)

    def only(self, real: Mask) -> "Projection":
        """Return the fit with zeros for the components (..., A) that are not real."""
        if real.all():
            return self
        kept = np.insert(real, 0, True, axis=-1)
        T, Q = (np.where(kept[..., None], M, 0) for M in self.scores[:2])
        scores = Scores(T, Q, np.where(kept, self.scores.norms, 0), self.scores.F)
        return replace(self, scores=scores, weights=np.where(real[..., None], self.weights, 0))

    def factors(self, rows: Rows) -> Factors:
        """Return all the factors."""
        W = rows.combine(self.weights) if self.dual else self.weights
        if not self.supervised:
            return Factors(W, W, W, self.Q, self.norms)
        P = rows.combine(rows.weighted(self.regressors))
        return Factors(W, P, rotations(W, P), self.Q, self.norms)


def fit_on_rows(rows: Rows, rounding: Rounding, request: Request, cleanings: int) -> Projection:
    """Fit from the rows, and stop where only rounding is left. PCR needs `rows` centred."""
    F, method, count, center = request
    if count and not method.supervised:
        W = principal_directions(rows, rounding, count)
        scores = regress_on_scores(rows.times(W), F, rows.weights, center)
        real = scores.norms[..., 1:] > rounding.of_scores(W)
    else:
        make_score = FromRows(rows, (*rounding.squares.shape, count), cleanings)
        scores = nipals(make_score, F, rows.weights, count, center)
        W = make_score.W
        gains, left = _progress(scores, rows.weights)
        real = rounding.is_real(W, scores.norms[..., 1:], gains, left, left[..., :1], F.shape[-1])
    return Projection(scores, W, method.supervised).only(up_to_first_failure(real))


def fit_on_kernel(kernel: Kernel, weights: Array, request: Request) -> tuple[Projection, Array]:
    """Fit from the kernel, which squares the condition number. Return also the error (...,)."""
    F, method, count, center = request
    squares = np.asarray(dot(weights, kernel.diagonal()))
    if not method.supervised:
        duals, error = _principal_duals(kernel, weights, squares, request)
        scores = regress_on_scores(kernel.times(duals), F, weights, center)
        return Projection(scores, duals, supervised=False, dual=True), error

    make_score = FromKernel(kernel, (*squares.shape, count))
    scores = nipals(make_score, F, weights, count, center)
    gains, left = _progress(scores, weights)
    # The rounding of K, times f, is spread over all n directions of t. Where t is off by a share,
    # predictions are off by that share of its own part, and by the covariance that it picks up.
    root_n = F.shape[-1] ** 0.5
    off = EPS * squares[..., None] / root_n * np.sqrt(left) / scores.norms[..., 1:]
    errors = off * (np.sqrt(gains) + np.sqrt(left) / root_n) / np.sqrt(left[..., :1])
    return Projection(scores, make_score.duals, supervised=True, dual=True), errors.max(axis=-1)


def _progress(scores: Scores, weights: Array | None) -> tuple[Array, Array]:
    """Return the squares of F that each component explains, and those left before it."""
    F, Q = scores.F, scores.Q[..., 1:, :]
    residual = F if weights is None else F / np.sqrt(weights + TINY)[..., None, :]
    gains = dot(Q, Q)
    # Adding up from the end cancels no digits.
    left = gains[..., ::-1].cumsum(axis=-1)[..., ::-1] + sum_squares(residual)[..., None]
    return gains, left


def _principal_duals(
    kernel: Kernel, weights: Array, squares: Array, request: Request
) -> tuple[Array, Array]:
    """Return the principal directions as coefficients (..., A, n) on the rows, and their error."""
    root = np.sqrt(weights)[..., None, :]
    constant = unit(root) * request.center

    def centred(U: Array) -> Array:
        return U - (U @ constant.mT) * constant

    def multiply(u: Array) -> Array:
        return centred(root * kernel.times(root * centred(u[..., None, :])))[..., 0, :]

    values, U, error = leading_eigenpairs(multiply, len(kernel.K), squares, request.components)
    return ratio(root * centred(U), np.sqrt(np.abs(values))[..., None]), error

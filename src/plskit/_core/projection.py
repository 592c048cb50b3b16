"""PLS or PCR on the rows or their kernel: the loop, the stop at the rank, and the factors."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plskit._core.components import Factors
from plskit._core.method import Method
from plskit._core.nipals import FromKernel, FromRows, Scores, nipals, rotations, take_out_earlier
from plskit._core.rounding import Advance, Rounding, up_to_first_failure
from plskit._core.rows import Kernel, Rows
from plskit._core.svd import leading_eigenpairs, principal_directions, regress_on_scores
from plskit._linalg.algebra import EPS, TINY, Array, Mask, dot, length, ratio, sum_squares, unit


class Request(NamedTuple):
    """What to fit: the responses F (..., m, n), how many components, and whether to centre."""

    F: Array
    method: Method
    components: int
    center: bool
    keep: tuple[int, ...] = ()  # the nonzeros of each weight, if they are sparse


@dataclass(eq=False)
class Projection:
    """A fit as the scores of all rows. The other factors cost a product, and wait until asked for.

    `weights` holds W (..., A, p) or, if `dual`, the coefficients (..., A, n) of W on the rows. Each
    w has the squared length `weight_squares` (..., A), which predictions do not depend on. If w
    is simply Eᵀf, `least_share` is the smallest share of its f that any component explained.
    """

    scores: Scores
    weights: Array
    weight_squares: Array
    supervised: bool
    dual: bool = False
    least_share: float = 0.0

    @property
    def T(self) -> Array:
        """The scores, of shape (..., A, n)."""
        return self.scores.T[..., 1:, :]

    @cached_property
    def norms(self) -> Array:
        """Each ‖t‖, of shape (..., A)."""
        return np.sqrt(self.scores.squares[..., 1:])

    @cached_property
    def Q(self) -> Array:
        """The Y loadings, of shape (..., A, m)."""
        return self.scores.Ft[..., 1:, :] / (self.scores.squares[..., 1:, None] + TINY)

    @property
    def weakest(self) -> Array:
        """The least tᵀt / wᵀw of each member, and 0 or NaN if it has stopped."""
        return np.asarray((self.scores.squares[..., 1:] / self.weight_squares).min(axis=-1))

    def only(self, real: Mask) -> Projection:
        """Return the fit with zeros for the components (..., A) that are not real."""
        if real.all():
            return self
        T, squares, regressors, Ft, F = self.scores
        kept = np.insert(real, 0, True, axis=-1)
        T, regressors, Ft = (np.where(kept[..., None], M, 0) for M in (T, regressors, Ft))
        scores = Scores(T, np.where(kept, squares, 0), regressors, Ft, F)
        return replace(self, scores=scores, weights=np.where(real[..., None], self.weights, 0))

    def factors(self, rows: Rows, slack: float = 1.0) -> Factors:
        """Return all the factors. The loadings may have `slack` times the rounding of a product."""
        W = rows.combine(self.weights) if self.dual else self.weights
        if not self.supervised:
            return Factors(W, W, W, self.Q, self.norms)
        if self.least_share * slack**2 > 1:
            P = self._loadings_from_weights(rows)
        else:
            P = rows.combine(self.scores.regressors[..., 1:, :])
        return Factors(W, P, rotations(W, P), self.Q, self.norms)

    def _loadings_from_weights(self, rows: Rows) -> Array:
        """Spare a product: with w = Eᵀf, deflating f takes (fᵀt) p off w, and leaves the next w."""
        W = self.weights
        P = np.concatenate([W[..., 1:, :], rows.combine(self.scores.F)], axis=-2)
        np.subtract(W, P, out=P)
        P /= self.scores.Ft[..., 1:, :]
        return P


def normalise(factors: Factors, T: Array, are_sparse: bool) -> float:
    """Give a single PLS fit unit weights, orthogonal unless sparse. Return the error left."""
    W, P, R, Q, norms = factors
    lengths = length(W)[:, None]
    for shrinking in W, R, T, norms[:, None]:
        shrinking /= lengths
    P *= lengths
    Q *= lengths
    if are_sparse:
        return 0.0
    # Taking earlier weights out of a weight leaves its score as it is.
    overlaps = take_out_earlier(W, W)
    return float(np.vdot(overlaps, overlaps))


def fit_on_rows(rows: Rows, rounding: Rounding, request: Request, clean: bool) -> Projection:
    """Fit from the rows, and stop where only rounding is left. PCR needs `rows` centred."""
    F, method, count, center, keep = request
    if count and not method.supervised:
        W = principal_directions(rows, rounding, count)
        scores = regress_on_scores(rows.times(W), F, rows.weights, center)
        real = scores.squares[..., 1:] > rounding.of_scores(W)
        return Projection(scores, W, np.ones(real.shape), False).only(up_to_first_failure(real))

    make_score = FromRows(rows, rounding.squares.shape, count, clean, keep)
    scores = nipals(make_score, F, rows.weights, count, center)
    W = make_score.W
    weight_squares = dot(W, W)
    advance = _advance(scores, rows.weights)
    real = rounding.is_real(W, weight_squares, advance)
    projection = Projection(scores, W, weight_squares, supervised=True)
    if not real.all():
        return projection.only(up_to_first_failure(real))
    if F.shape[-2] == 1 and not (clean or keep):
        projection.least_share = float((advance.gains / advance.left).min())
    return projection


def fit_on_kernel(kernel: Kernel, weights: Array, request: Request) -> tuple[Projection, Array]:
    """Fit from the kernel, which squares the condition number. Return also the error (...,)."""
    F, method, count, center, _ = request
    raw_squares = np.asarray(dot(weights, kernel.diagonal()))
    if not method.supervised:
        duals, error = _principal_duals(kernel, weights, raw_squares, request)
        scores = regress_on_scores(kernel.times(duals), F, weights, center)
        return Projection(scores, duals, np.ones(1), supervised=False, dual=True), error

    make_score = FromKernel(kernel, raw_squares.shape, count)
    scores = nipals(make_score, F, weights, count, center)
    squares, gains, left, whole, n = _advance(scores, weights)
    # The rounding of K, times f, is spread over all n directions of t. Where t is off by a share,
    # predictions are off by that share of its own part, and by the covariance that it picks up.
    off = EPS * raw_squares[..., None] * np.sqrt(left / (n * squares))
    errors = off * (np.sqrt(gains) + np.sqrt(left / n)) / np.sqrt(whole)
    # Held-out rows that lie far along a score magnify its error.
    T = scores.T[..., 1:, :]
    errors *= 2 * np.sqrt(np.maximum(dot(T, T) / squares, 1))
    # wᵀw = uᵀKu, and Ku is t but for earlier scores, to which u is orthogonal.
    weight_squares = np.sqrt(gains * squares)
    projection = Projection(scores, make_score.duals, weight_squares, supervised=True, dual=True)
    return projection, errors.max(axis=-1)


def _advance(scores: Scores, weights: Array | None) -> Advance:
    F = scores.F
    Ft = scores.Ft[..., 1:, :]
    squares = scores.squares[..., 1:]
    residual = F if weights is None else F / np.sqrt(weights + TINY)[..., None, :]
    gains = dot(Ft, Ft / (squares[..., None] + TINY))
    # Adding up from the end cancels no digits.
    left = gains[..., ::-1].cumsum(axis=-1)[..., ::-1] + sum_squares(residual)[..., None]
    return Advance(squares, gains, left, left[..., :1], F.shape[-1])


def _principal_duals(
    kernel: Kernel, weights: Array, squares: Array, request: Request
) -> tuple[Array, Array]:
    """Return the principal directions as coefficients (..., A, n) on the rows, and their error."""
    root = np.sqrt(weights)[..., None, :]
    constant = unit(root) * request.center

    def centred(U: Array) -> Array:
        return np.asarray(U - (U @ constant.mT) * constant)

    def multiply(u: Array) -> Array:
        return centred(root * kernel.times(root * centred(u[..., None, :])))[..., 0, :]

    values, U, error = leading_eigenpairs(multiply, len(kernel.K), squares, request.components)
    return ratio(root * centred(U), np.sqrt(np.abs(values))[..., None]), error

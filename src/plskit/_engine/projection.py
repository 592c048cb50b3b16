"""PLS or PCR on the rows or their kernel: the loop, its error or its stop, and the factors."""

import numpy as np

from plskit._core.components import Components
from plskit._core.nipals import FromKernel, FromRows, nipals, rotations, take_out_earlier
from plskit._core.rounding import Rounding, up_to_first_failure
from plskit._core.rows import Kernel, Rows
from plskit._core.scaling import Scaling
from plskit._core.scores import Scores
from plskit._core.svd import leading_eigenpairs, principal_directions, regress_on_scores
from plskit._engine.recipe import Recipe
from plskit._linalg.algebra import EPS, Array, dot, length, ratio, unit

_WORTH_SPARING = 50_000  # entries of X
_MOST_SLACK = 100.0  # loadings may lose two digits to a shortcut, if there are digits to spare


def fit_exactly(
    rows: Rows, F: Array, rounding: Rounding, recipe: Recipe, count: int, center: bool
) -> Scores:
    """Fit the responses F (..., m, n) with unit weights, and stop where only rounding is left."""
    if count and not recipe.method.supervised:
        W = principal_directions(rows, rounding, count)
        scores = regress_on_scores(W, rows.times(W), F, rows.weights, center)
        return scores.only(up_to_first_failure(scores.squares > rounding.of_scores(W)))
    make_score = FromRows(rows, F, count, clean=True, keep=recipe.keep_for(count))
    scores = nipals(make_score, F, rows.weights, center)
    left = scores.left(rows.weights)
    n = F.shape[-1]
    real = rounding.is_real(scores.W, scores.squares, scores.gains, left, left[..., :1], n)
    return scores.only(up_to_first_failure(real))


def fit_quickly(
    rows: Rows,
    F: Array,
    y_spread: Array,
    rounding: Rounding,
    recipe: Recipe,
    count: int,
    center: bool,
) -> tuple[Scores, Array]:
    """Fit without cleaning the weights. Return also the error (...,), infinite near the rank."""
    if not recipe.method.supervised:
        scores = fit_exactly(rows, F, rounding, recipe, count, center)
        return scores, rounding.error(scores.squares.min(axis=-1))
    make_score = FromRows(rows, F, count, clean=False, keep=recipe.keep_for(count))
    scores = nipals(make_score, F, rows.weights, center)
    weight_squares = dot(scores.W, scores.W)
    weakest = np.minimum.reduce(scores.squares / weight_squares, axis=-1)
    least_covariance = np.minimum.reduce(dot(scores.Ft, scores.Ft) / weight_squares, axis=-1)
    has_covariance = least_covariance > rounding.chance_covariance(F.shape[-1]) * y_spread
    return scores, np.where(has_covariance, rounding.error(weakest), np.inf)


def fit_on_kernel(
    kernel: Kernel, F: Array, weights: Array, offset: Array, recipe: Recipe, count: int
) -> tuple[Scores, Array]:
    """Fit from the kernel, which squares the condition number. Return also the error (...,).

    The input lay up to `offset` from zero. The weights come as coefficients on the rows.
    """
    raw_squares = kernel.squares(weights)
    if recipe.method.supervised:
        scores = nipals(FromKernel(kernel, F, count), F, weights, recipe.center)
        error = _kernel_error(scores, weights, raw_squares)
        # wᵀw = uᵀKu, and Ku is t but for earlier scores, to which u is orthogonal.
        strengths = np.sqrt(scores.squares / scores.gains)
    else:
        duals, error = _principal_duals(kernel, weights, raw_squares, recipe.center, count)
        scores = regress_on_scores(duals, kernel.times(duals), F, weights, recipe.center)
        strengths = scores.squares
    in_input = (EPS * offset) ** 2 * weights.sum(axis=-1)
    return scores, error + in_input / strengths.min(axis=-1)


def _kernel_error(scores: Scores, weights: Array, raw_squares: Array) -> Array:
    n = weights.shape[-1]
    left = scores.left(weights)
    # The rounding of K, times f, is spread over all n directions of t. Where t is off by a share,
    # predictions are off by that share of its own part, and by the covariance that it picks up.
    off = EPS * raw_squares[..., None] * np.sqrt(left / (n * scores.squares))
    errors = off * (np.sqrt(scores.gains) + np.sqrt(left / n)) / np.sqrt(left[..., :1])
    # Held-out rows that lie far along a score magnify its error.
    errors *= 2 * np.sqrt(np.maximum(dot(scores.T, scores.T) / scores.squares, 1))
    return np.asarray(errors.max(axis=-1))


def _principal_duals(
    kernel: Kernel, weights: Array, squares: Array, center: bool, count: int
) -> tuple[Array, Array]:
    """Return the principal directions as coefficients (..., A, n) on the rows, and their error."""
    root = np.sqrt(weights)[..., None, :]
    constant = unit(root) * center

    def centred(U: Array) -> Array:
        return np.asarray(U - (U @ constant.mT) * constant)

    def multiply(u: Array) -> Array:
        return centred(root * kernel.times(root * centred(u[..., None, :])))[..., 0, :]

    values, U, error = leading_eigenpairs(multiply, weights.shape[-1], squares, count)
    return ratio(root * centred(U), np.sqrt(np.abs(values))[..., None]), error


def components_of(
    scores: Scores, rows: Rows, recipe: Recipe, x: Scaling, y: Scaling, spare: float = 0.0
) -> Components:
    """Find the other factors. A quick fit may say that it has a factor of accuracy to `spare`."""
    W = P = R = scores.W
    if recipe.method.supervised:
        is_chained = scores.Ft.shape[-1] == 1 and not recipe.keep
        is_worth_it = spare and is_chained and rows.Z.X.size > _WORTH_SPARING
        if is_worth_it and _rounding_from_weights(scores, rows) < min(spare, _MOST_SLACK):
            P = _loadings_from_weights(scores, rows)
        else:
            P = rows.combine(scores.regressors[..., 1:, :])
        R = rotations(W, P)
    return Components.of(W, P, R, scores.Q, np.sqrt(scores.squares), x, y)


def _rounding_from_weights(scores: Scores, rows: Rows) -> float:
    """Return by what factor the difference of two weights magnifies their rounding."""
    return float((scores.left(rows.weights) / scores.gains).max() ** 0.5)


def _loadings_from_weights(scores: Scores, rows: Rows) -> Array:
    """Spare a product: with w = Eᵀf, deflating f takes (fᵀt) p off w, and leaves the next w."""
    assert scores.F is not None
    P = np.concatenate([scores.W[..., 1:, :], rows.combine(scores.F)], axis=-2)
    np.subtract(scores.W, P, out=P)
    P /= scores.Ft
    return P


def normalise(c: Components, T: Array, are_sparse: bool) -> float:
    """Give a quick single fit unit weights, orthogonal unless sparse. Return the error left."""
    lengths = length(c.W)[:, None]
    inverses = 1 / lengths
    for shrinking in c.W, c.R, T, c.score_norms[:, None]:
        shrinking *= inverses
    for growing in c.P, c.Q:
        growing *= lengths
    if are_sparse:
        return 0.0
    # Taking earlier weights out of a weight leaves its score as it is.
    overlaps = take_out_earlier(c.W, c.W)
    return float(np.vdot(overlaps, overlaps))

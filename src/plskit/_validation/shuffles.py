"""Validating shuffles of Y together. A fold's X never changes, so its SVD makes it diagonal."""

import numpy as np

from plskit._core.cross_products import (
    has_covariance,
    nipals_on_cross_products,
    obliqueness,
    squared_condition,
)
from plskit._core.rounding import Rounding
from plskit._core.scaling import Scaling, learn
from plskit._core.sums import from_sums
from plskit._data.options import Progress, watched
from plskit._engine.draws import Draws
from plskit._engine.planner import cheapest
from plskit._engine.route import BUDGET
from plskit._engine.shortcuts import size_of
from plskit._engine.workload import ACCURACY, Workload
from plskit._linalg.algebra import EPS, Array, Index, ratio, sum_squares
from plskit._linalg.matrix import dense, spans
from plskit._validation.cross_validation import Study
from plskit._validation.curve import deviations


def sharing_pays(study: Study, count: int, resamples: int) -> bool:
    """Tell whether an SVD of each fold is possible, and beats a validation per shuffle."""
    training, recipe, folds = study
    n, p = training.shape
    if recipe.steps or recipe.keep or 8 * n * p > BUDGET or (recipe.scale_y and not recipe.center):
        return False
    work = Workload.of(training, recipe, count, folds.splits)
    if (
        not work.shared
        or training.y_gaps
        or work.space.gaps
        or work.space.Z.sparse
        or work.space.has_dwarfing_column
    ):
        return False
    plan = cheapest(size_of(work, len(folds.splits)))
    assert plan is not None
    turning, p = (0.2 * n * n * p, n) if _is_wide(study) else (0.0, p)
    svds = len(folds.splits) * 0.6 * n * p * (min(n, p) + 60)
    return turning + svds < resamples * (plan.time + 5e5)


def q2_together(study: Study, count: int, draws: Draws, progress: Progress = None) -> Array | None:
    """Return the mean Q² of the responses for each shuffle, or None if it would not be accurate."""
    training, recipe, folds = study
    splits, weights = folds.splits, training.row_weights
    X = dense(training.X.values)
    offset = 0.0
    if _is_wide(study):  # the same inner products in n columns
        mean = X.mean(axis=0) * recipe.center
        X = np.transpose(np.linalg.qr((X - mean).T, mode="r"))
        offset = np.abs(mean).max()
    y = learn(training.Y_to_fit, weights, recipe.center, False)
    Y = ratio(y.scaled(training.Y_to_fit - y.mean), y.norm).T
    m, n = Y.shape
    squared_errors, variances = np.zeros((2, len(draws), m))

    for fold in watched(range(len(splits)), progress):
        w = weights * splits.multipliers(np.array([fold]))[0]
        test = splits.test.rows[splits.test.entries(fold)]
        U, sigma, test_scores = _diagonalised(study, X, w, test, offset, count)
        is_pls = recipe.method.supervised and len(sigma)
        room = 3 * count * len(sigma) + 2 * n * m
        for part in spans(len(draws), max(1, 16 // m, (1 << 18) // room)):
            shuffled = Y[:, draws.take(np.arange(part.start, part.stop))].swapaxes(0, 1)
            sums = np.full(len(shuffled), w.sum()), shuffled @ w, shuffled**2 @ w
            s = from_sums(*sums, recipe.center, recipe.scale_y, np.zeros(1), None)
            F = shuffled - s.mean[..., None]
            gain = np.ones(1) if s.gain is None else s.gain[..., None]
            along = (F.reshape(-1, n) @ U).reshape(len(F), m, len(sigma)) * gain
            coef = _diagonal_pls(sigma, along, count, s) if is_pls else along / sigma
            if coef is None:
                return None
            errors = ratio(coef, gain) @ test_scores.T - F[..., test]
            squared_errors[part] += errors**2 @ weights[test]
            if fold == 0:
                centred = shuffled - (shuffled @ weights)[..., None] / weights.sum()
                variances[part] = centred**2 @ weights / weights.sum()

    q2 = 1 - ratio(squared_errors / weights[splits.test.rows].sum(), variances)
    return np.asarray(q2[:, deviations(training.Y, weights) > 0].mean(axis=1))


def _is_wide(study: Study) -> bool:
    n, p = study.training.shape
    return p > n and not study.recipe.scale


def _diagonalised(
    study: Study, X: Array, w: Array, test: Index, offset: float, count: int
) -> tuple[Array, Array, Array]:
    """Return a fold's weighted left vectors (n, k), singular values, and test scores (h, k)."""
    recipe = study.recipe
    with np.errstate(all="ignore"):
        x = learn(X, w, recipe.center, recipe.scale)
    gain = ratio(x.gains, x.norm)
    E = (X - x.mean) * gain
    root = np.sqrt(w)[:, None]
    if len(E) >= E.shape[1]:
        U, sigma, V = np.linalg.svd(E * root, full_matrices=False)
    else:  # LAPACK is faster on the tall form
        V, sigma, U = (M.T for M in np.linalg.svd((E * root).T, full_matrices=False))
    rounding = Rounding.of(
        ratio(x.norms, x.norm) ** 2, w.sum(axis=-1), (np.abs(x.mean) + offset) * gain
    )
    rank = int(np.count_nonzero(sigma**2 > rounding.of_scores(V)))
    kept = slice(rank if recipe.method.supervised else min(rank, count))
    return U[:, kept] * root, sigma[kept], E[test] @ V[kept].T


def _diagonal_pls(sigma: Array, along: Array, count: int, y: Scaling) -> Array | None:
    """Return the coefficients (B, m, k) for X = diag(sigma) and Y = `along`, if accurate."""
    squares = sigma**2
    with np.errstate(all="ignore"):
        factors = nipals_on_cross_products(
            lambda r: r * squares, along * sigma, min(count, len(sigma)), y, y
        )
        factors = factors.only(has_covariance(factors, EPS**3 * squares[-1] * sum_squares(along)))
        errors = EPS * squared_condition(factors, squares) + obliqueness(factors, every_score=False)
    return factors.Q.mT @ factors.R if errors.max() <= ACCURACY else None

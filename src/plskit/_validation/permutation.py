"""`permutation_test`: whether a model predicts better than one fitted to shuffled responses."""

from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np

from plskit._core.direct import has_dwarfing_column
from plskit._core.nipals import nipals
from plskit._core.operators import CrossProducts, Rows, rank_blur
from plskit._core.scaling import learn
from plskit._core.settings import Method
from plskit._core.sums import standard
from plskit._data.arrays import TableLike
from plskit._data.options import Progress, Seed, check_result_size, generator, watched, whole
from plskit._data.render import Printable
from plskit._engine.training import FitOptions, Problem, prepare
from plskit._linalg.algebra import Array, Index, dot, length, ratio, sum_squares
from plskit._linalg.matrix import Matrix, dense, is_sparse, spans
from plskit._validation.cross_validation import component_count, validate
from plskit._validation.curve import deviations
from plskit._validation.draws import MOST_RESAMPLES, Draws, permutations
from plskit._validation.engine import ACCURACY, Engine
from plskit._validation.folds import DEFAULT_FOLDS, Folds, FoldsLike, assign
from plskit._validation.planner import BUDGET


@dataclass(frozen=True, eq=False, repr=False)
class PermutationTest(Printable):
    """What `permutation_test` returns.

    Attributes
    ----------
    statistic : float
        The value on the real responses. Larger is better.
    null_distribution : ndarray of shape (n_resamples,)
        The values on shuffled responses.
    name : str
        What the statistic is.
    """

    statistic: float
    null_distribution: Array
    name: str

    @property
    def pvalue(self) -> float:
        """(1 + the number at least as large) / (1 + n_resamples)."""
        as_extreme = np.count_nonzero(self.null_distribution >= self.statistic - 1e-9)
        return float((1 + as_extreme) / (1 + len(self.null_distribution)))

    def __str__(self) -> str:
        null = self.null_distribution
        return (
            f"Permutation test: {self.name} = {self.statistic:.4g}, p = {self.pvalue:.3g}\n"
            f"{len(null):,} shuffles gave a median of {np.median(null):.4g} "
            f"and at most {null.max():.4g}"
        )


def permutation_test(
    X: TableLike,
    Y: TableLike,
    n_components: int,
    *,
    n_resamples: int = 999,
    method: Method = "pls",
    folds: FoldsLike = DEFAULT_FOLDS,
    groups: TableLike = None,
    rng: Seed = 0,
    progress: Progress = None,
    **options: Unpack[FitOptions],
) -> PermutationTest:
    """Compare the cross-validated Q² with those of the same model on shuffled responses.

    With several responses, the statistic is their mean Q². The test takes `n_components` as fixed
    beforehand: one picked as the best on these data makes the p-value somewhat too small.

    Parameters
    ----------
    X : array, dataframe or sparse matrix of shape (n, p)
    Y : array or dataframe of shape (n, m) or (n,)
    n_components : int
    n_resamples : int, default 999
    groups : array of shape (n,), optional
        Responses are shuffled between whole groups. If they vary within groups, groups of equal
        size change places, and each is shuffled inside.
    method, folds, rng, progress, **options
        As for `cross_validate`. The folds are the same for every shuffle.

    Returns
    -------
    PermutationTest
    """
    problem, random = prepare(X, Y, method, options), generator(rng)
    assigned = assign(problem, folds, groups, random)
    count = component_count(problem, assigned, whole(n_components, "n_components", 0))
    resamples = whole(n_resamples, "n_resamples", 1, MOST_RESAMPLES)
    check_result_size(2 * resamples * problem.Y.shape[1], "The errors", "Use fewer resamples.")
    weights = problem.row_weights
    if not deviations(problem.Y, weights).any():
        raise ValueError("Y is constant, so no shuffle changes it. Check the responses.")
    draws = permutations(assigned.units, problem.Y, weights, resamples, random)

    def q2(rows: Index) -> float:
        target = None if problem.target is None else problem.target[rows]
        shuffled = replace(problem, Y=problem.Y[rows], target=target)
        return float(np.nanmean(validate(shuffled, assigned, count).cv.q2[-1]))

    if _svd_per_fold_pays(problem, assigned, count, resamples):
        null = _shuffled_q2(problem, assigned, count, draws, progress)
    else:
        null = np.array(
            [q2(draws.take(np.array([i]))[0]) for i in watched(range(resamples), progress)]
        )
    return PermutationTest(q2(np.arange(len(weights))), null, "Q²")


def _svd_per_fold_pays(problem: Problem, folds: Folds, count: int, resamples: int) -> bool:
    n, p = problem.shape
    if problem.needs_refits or is_sparse(problem.X.values) or 8 * n * p > BUDGET or not count:
        return False
    with np.errstate(all="ignore"):
        if has_dwarfing_column(problem.X.values, problem.settings):
            return False
    if problem.settings.scale_y and not problem.settings.center:  # scales need exact sums
        return False
    one_validation = Engine(problem, count, folds).plans(len(folds))[0].cost + 3e5
    rotation, p = (0.1 * n * n * p, n) if _is_wide(problem) else (0.0, p)
    return rotation + len(folds) * 0.3 * n * p * (min(n, p) + 60) < resamples * one_validation


def _is_wide(problem: Problem) -> bool:
    return problem.shape[1] > problem.shape[0] and not problem.settings.scale


def _shuffled_q2(
    problem: Problem, folds: Folds, count: int, draws: Draws, progress: Progress
) -> Array:
    """Validate all shuffles together. A fold's X never changes, so its SVD makes it diagonal."""
    X, weights, settings = dense(problem.X.values), problem.row_weights, problem.settings
    y, offset = learn(problem.Y_to_fit, weights, settings.center, False), 0.0
    if _is_wide(problem):  # the same inner products in n columns
        mean = X.mean(axis=0) * settings.center
        X, offset = np.transpose(np.linalg.qr((X - mean).T, mode="r")), np.abs(mean).max()
    Y, (n, m) = ratio(problem.Y_to_fit - y.mean, y.norm).T, problem.Y.shape
    press, tss = np.zeros((2, len(draws), m))
    for fold in watched(range(len(folds)), progress):
        held = folds.labels == fold
        w = weights * ~held
        with np.errstate(all="ignore"):
            x = learn(X, w, settings.center, settings.scale)
        gain = ratio(x.gain, x.norm)
        E, root = (X - x.mean) * gain, np.sqrt(w)
        U, sigma, V = _svd(E * root[:, None])
        rank = np.count_nonzero(
            sigma > length(rank_blur(1.0, w.sum(), (np.abs(x.mean) + offset) * gain) * V)
        )
        if settings.method == "pcr":
            rank = np.minimum(rank, count)
        U, sigma, scores = U[:, :rank] * root[:, None], sigma[:rank], E[held] @ V[:rank].T

        for part in spans(len(draws), max(1, 16 // m, (1 << 18) // (3 * count * rank + 2 * n * m))):
            shuffled = Y[:, draws.take(np.arange(part.start, part.stop))].swapaxes(0, 1)
            total = np.full(len(shuffled), w.sum())
            s = standard(total, shuffled @ w, shuffled**2 @ w, settings.center, settings.scale_y)
            F = shuffled - s.mean[..., None]
            y_gain = np.ones_like(s.mean) if s.gain is None else s.gain
            C = (F.reshape(-1, n) @ U).reshape(len(F), m, rank) * y_gain[..., None]
            coef = (
                C / sigma
                if settings.method == "pcr" or not rank
                else _diagonal_pls(sigma, C, count)
            )
            errors = ratio(coef, y_gain[..., None]) @ scores.T - F[..., held]
            press[part] += errors**2 @ weights[held]
            if fold == 0:
                tss[part] = (
                    shuffled - (shuffled @ weights)[..., None] / weights.sum()
                ) ** 2 @ weights
    return np.asarray(1 - ratio(press, tss)[:, deviations(problem.Y, weights) > 0].mean(axis=1))


def _svd(E: Array) -> tuple[Array, Array, Array]:
    if len(E) >= E.shape[1]:
        return np.linalg.svd(E, full_matrices=False)
    V, sigma, U = np.linalg.svd(E.T, full_matrices=False)  # LAPACK is faster on the tall form
    return U.T, sigma, V.T


def _diagonal_pls(sigma: Array, C: Array, count: int) -> Array:
    """Return the PLS coefficients (B, m, k) for X = diag(sigma) and responses C (B, m, k)."""
    formed, count, squares = np.full(len(C), dot(sigma, sigma)), min(count, len(sigma)), sigma**2
    data = CrossProducts(lambda r: r * squares, C * sigma, formed, sum_squares(C))
    factors = nipals(data, count)
    if data.error.max() > ACCURACY:
        blur = rank_blur(formed, 0.0, sigma)
        factors = nipals(Rows(Matrix(np.diag(sigma)), C, formed, blur), count)
    return factors.Q.mT @ factors.R

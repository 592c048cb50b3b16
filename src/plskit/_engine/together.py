"""Several small tables with the same rows, responses and folds, through the loop as one batch."""

import numpy as np

from plskit._core.components import Regression
from plskit._core.rounding import Rounding
from plskit._core.rows import Kernel, Rows
from plskit._core.scaling import Scaling
from plskit._core.scores import Scores
from plskit._engine.projection import fit_on_kernel, fit_quickly
from plskit._engine.recipe import Recipe
from plskit._engine.splits import Splits
from plskit._engine.training import TrainingSet
from plskit._engine.workload import Workload
from plskit._linalg.algebra import Array, Mask, dot
from plskit._linalg.matrix import Stack, is_sparse

_IN_CACHE = 1 << 18  # numbers in the histories of one batch
_MOST_PER_PRODUCT = 70_000  # entries of a table or a kernel; a larger one keeps BLAS busy alone


def batch_size(training: TrainingSet, recipe: Recipe, splits: Splits, count: int) -> int:
    """Return how many such tables may go together, which is 0 if this one needs its own route."""
    n, p = training.shape
    if not (count and recipe.method.supervised and recipe.center):
        return 0
    if recipe.scale or recipe.steps or recipe.keep or recipe.classical:
        return 0
    if training.x_gaps or training.y_gaps or is_sparse(training.X.values):
        return 0
    if n * min(n, 2 * p) > _MOST_PER_PRODUCT or count > p:
        return 0
    return int(_IN_CACHE // (2 * count * len(splits) * n * training.Y.shape[1]))


def is_wide(training: TrainingSet) -> bool:
    """Tell whether the table goes by its kernel. Tables of the other kind go by their rows."""
    n, p = training.shape
    return p > 0.6 * n


def predictions_together(tables: list[TrainingSet], work: Workload) -> tuple[Array, Mask]:
    """Return the held-out predictions (C, folds, h, m, A + 1), and which tables are accurate.

    `work` is that of any one table. The rows of each fold are padded as `RowLists.padded` does.
    """
    folds = np.arange(len(work.splits))
    weights = work.weights(folds)
    assert weights is not None
    F, y = work.responses(weights)
    F = np.broadcast_to(F, (len(tables), *F.shape))
    shared = np.broadcast_to(weights, (len(tables), *weights.shape))
    means = [weights[0] @ table.X.values / weights[0].sum() for table in tables]
    centred = (table.X.values - mean for table, mean in zip(tables, means, strict=True))
    offsets = np.array([np.abs(mean).max() for mean in means])[:, None]

    with np.errstate(all="ignore"):
        if is_wide(tables[0]):
            kernel = Kernel(np.array([Z @ Z.T for Z in centred]))
            squares = dot(weights, kernel.diagonal)
            projection, error = fit_on_kernel(kernel, F, shared, offsets, work.recipe, work.count)
        else:
            stacked = np.zeros((len(tables), weights.shape[1], max(map(len, means))))
            for layer, Z in zip(stacked, centred, strict=True):
                layer[:, : Z.shape[1]] = Z
            squares = dot(stacked, stacked) @ weights.T
            rounding = Rounding.at_most(
                squares, y.total, offsets[..., None] * np.ones(stacked.shape[2])
            )
            rows = Rows(Stack(stacked), shared)
            projection, error = fit_quickly(rows, F, y.spread, rounding, work.recipe, work.count)
        accurate = np.asarray(work.passes(error, squares, y).all(axis=1))
        return _held_out(projection, work, y), accurate


def _held_out(projection: Scores, work: Workload, y: Scaling) -> Array:
    test = work.splits.test
    folds = np.arange(len(test.sizes))
    rows = test.rows[test.padded(folds)[0]]
    T = np.moveaxis(projection.T[:, folds[:, None], :, rows], 2, 0)
    return Regression.of_scores(projection.Q, np.sqrt(projection.squares), y).predictions(T)

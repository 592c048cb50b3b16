"""`cross_validate`, and the run that calibration and classification share with it."""

from typing import NamedTuple, Unpack

import numpy as np

from plskit._core.settings import Method
from plskit._core.sums import Shifted
from plskit._data.arrays import TableLike
from plskit._data.options import Progress, Seed, check_result_size, whole
from plskit._engine.training import FitOptions, Problem, prepare
from plskit._linalg.algebra import Array
from plskit._validation.curve import CrossValidation
from plskit._validation.engine import Engine
from plskit._validation.folds import DEFAULT_FOLDS, Folds, FoldsLike, assign
from plskit._validation.held_out import Distances, Watcher, predict_held_out

DEFAULT_COMPONENTS = 20


def cross_validate(
    X: TableLike,
    Y: TableLike,
    max_components: int | None = None,
    *,
    method: Method = "pls",
    folds: FoldsLike = DEFAULT_FOLDS,
    groups: TableLike = None,
    rng: Seed = 0,
    progress: Progress = None,
    **options: Unpack[FitOptions],
) -> CrossValidation:
    """Predict each row from the others, for every number of components at once.

    The result equals a refit of each fold. Centring, scaling and every step that learns are
    learned inside the fold.

    Parameters
    ----------
    X : array, dataframe or sparse matrix of shape (n, p)
    Y : array or dataframe of shape (n, m) or (n,)
    max_components : int, optional
        By default 20, or what the folds allow. A fold that runs out of rank keeps its last model
        for the higher counts, and the result's `notes` say so.
    method : {"pls", "pcr", "opls"}, default "pls"
        OPLS counts its predictive component too.
    folds : int, "loo", array of shape (n,), splitter, or (train, test) pairs, default 10
        A count shuffles the rows, and the default shrinks to the number of rows or groups.
        Without `groups`, a count keeps rows with equal responses together, if X shows them
        to be replicates. An array gives each row's fold.
        The test sets of a splitter must cover each row once.
    groups : array of shape (n,), optional
        Rows of one group, such as the replicates of a sample, stay in one fold.
    rng : int, Generator or None, default 0
        Seeds the shuffle.
    progress : callable, optional
        Wraps the list of batches, as ``tqdm`` does.
    **options
        As for `pls`: `center`, `scale`, `scale_y`, `weights`, `missing`, `solver`, `preprocess`.

    Returns
    -------
    CrossValidation
    """
    problem = prepare(X, Y, method, options)
    assigned = assign(problem, folds, groups, rng)
    return validate(
        problem, assigned, component_count(problem, assigned, max_components), progress
    ).cv


def most_components(problem: Problem, folds: Folds) -> int:
    """Return the number of components that the smallest training set could hold."""
    held = np.bincount(folds.labels, None if problem.weights is None else problem.weights > 0)
    return max(0, min(problem.shape[1], int(held.sum() - held.max()) - problem.settings.center))


def component_count(problem: Problem, folds: Folds, max_components: int | None) -> int:
    """Check `max_components`, or choose its default."""
    if max_components is None:
        return min(DEFAULT_COMPONENTS, most_components(problem, folds))
    return whole(max_components, "max_components", 0, max(1000, min(problem.shape)))


class Run(NamedTuple):
    """A validation, its held-out distances if asked for, and work that a final fit can reuse."""

    cv: CrossValidation
    distances: Distances | None
    known: tuple[Shifted, Array] | None


def validate(
    problem: Problem,
    folds: Folds,
    count: int,
    progress: Progress = None,
    with_distances: bool = False,
    watch: Watcher | None = None,
) -> Run:
    """Cross-validate a checked problem."""
    engine = Engine(problem, count, folds, progress)
    check_result_size(
        problem.Y.size * (engine.count + 1),
        f"The predictions of {problem.Y.shape[1]:,} responses for {len(problem.Y):,} rows",
        "Lower max_components, validate fewer responses at a time, or use summarize.",
    )
    predictions, fitted, distances = predict_held_out(engine, folds, with_distances, watch)
    layout, method = problem.layout, problem.settings.method
    cv = CrossValidation(
        method,
        layout.y_names,
        predictions,
        problem.Y,
        problem.row_weights,
        layout.flat,
        folds,
        fitted,
        count,
    )
    return Run(cv, distances, engine.known)

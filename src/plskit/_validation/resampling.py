"""`jackknife` and `bootstrap`: how certain the coefficients are."""

from typing import NamedTuple, Unpack

import numpy as np

from plskit._core.method import MethodName
from plskit._data.arrays import TableLike
from plskit._data.labels import Names
from plskit._data.options import (
    Groups,
    Progress,
    Seed,
    check_result_size,
    generator,
    whole,
)
from plskit._data.render import (
    as_notes,
)
from plskit._engine.draws import MOST_RESAMPLES, omissions, resamples
from plskit._engine.engine import fit_members
from plskit._engine.members import Members
from plskit._engine.prepare import prepare
from plskit._engine.recipe import Options, Recipe, method_named
from plskit._engine.training import TrainingSet
from plskit._engine.workload import ACCURACY, Workload
from plskit._folds.assign import DEFAULT_FOLDS, dealt, with_groups
from plskit._folds.dependence import Look
from plskit._folds.folds import Folds
from plskit._folds.given import OptionalFolds
from plskit._folds.order import BLOCKS
from plskit._linalg.algebra import Array, read_only
from plskit._model.decomposition import decompose
from plskit._validation.resampled import Bootstrap, Jackknife
from plskit._validation.study import Study
from plskit.preprocess._chain import step_name

_MANY_UNITS = 20


def jackknife(
    X: TableLike,
    Y: TableLike,
    n_components: int,
    *,
    method: MethodName = "pls",
    folds: OptionalFolds = None,
    groups: Groups = None,
    rng: Seed = 0,
    progress: Progress = None,
    **options: Unpack[Options],
) -> Jackknife:
    """Estimate the uncertainty of the coefficients from the fits that leave out each fold.

    Parameters
    ----------
    X : array, dataframe or sparse matrix of shape (n, p)
    Y : array or dataframe of shape (n, m) or (n,)
    n_components : int
    method, folds, groups, rng, progress
        As for `cross_validate`. The default leaves out one row, group or set of replicates at a
        time, or one of five blocks if the rows look to be in time order.
    **options
        As for `pls`: `center`, `scale`, `scale_y`, `weights`, `missing`, `solver`, `preprocess`,
        `keep`.

    Returns
    -------
    Jackknife

    References
    ----------
    .. [1] Martens and Martens (2000), Food Qual. Prefer. 11, 5.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> X, fat = meat.X, meat.Y[:, 1]
    >>> plskit.jackknife(X, fat, 5, folds=10).standard_error.shape
    (100,)
    """
    training, recipe = prepare(X, Y, method_named(method), options, kept=False)
    training, _, assigned = Study.of(
        training, recipe, "loo" if folds is None else folds, groups, rng
    )
    if folds is None and assigned.found.order:
        assigned = dealt(training, assigned.found, DEFAULT_FOLDS, 1, generator(rng))
    if not assigned.splits.partitions:
        raise ValueError(
            "The jackknife needs folds that hold out each row once and train on the rest. "
            'Pass a count, "loo", or a label per row.'
        )
    return jackknife_of(training, recipe, n_components, assigned, progress)


def jackknife_of(
    training: TrainingSet, recipe: Recipe, count: int, folds: Folds, progress: Progress = None
) -> Jackknife:
    """Run the jackknife on folds that are one partition."""
    # The variance is of small differences between folds, which need more digits than a prediction.
    found = _refitted(training, recipe, count, folds.splits, ACCURACY / 200, progress)
    # A fold of weight 0 leaves nothing out.
    weighty = np.bincount(folds.splits.partitions[0], training.weights) > 0
    if not weighty.all():
        found = found._replace(replicates=found.replicates[weighty])
    return Jackknife(*found, remarks=(*folds.dependence.lines(), *as_notes(folds.notes)))


def bootstrap(
    X: TableLike,
    Y: TableLike,
    n_components: int,
    *,
    n_resamples: int = 999,
    method: MethodName = "pls",
    groups: Groups = None,
    rng: Seed = 0,
    progress: Progress = None,
    **options: Unpack[Options],
) -> Bootstrap:
    """Estimate the uncertainty of the coefficients from fits to resampled rows.

    Rows are drawn with replacement if there are at least 20 samples, and two for each column.
    Otherwise a model all but interpolates, and drawing a row twice tells it nothing new. Then each
    resample leaves out a twentieth of the samples, and its departure from `coef` is scaled up to
    match. Rows in time order lose a contiguous fifth.

    Parameters
    ----------
    X : array, dataframe or sparse matrix of shape (n, p)
    Y : array or dataframe of shape (n, m) or (n,)
    n_components : int
    n_resamples : int, default 999
    groups : array of shape (n,), optional
        Whole groups are drawn. Without it, so are the replicates that `cross_validate` would find.
    method, rng, progress
        As for `cross_validate`.
    **options
        As for `pls`: `center`, `scale`, `scale_y`, `weights`, `missing`, `solver`, `preprocess`,
        `keep`.

    Returns
    -------
    Bootstrap

    References
    ----------
    .. [1] Efron (1979), Ann. Stat. 7, 1.
    .. [2] Shao and Wu (1989), Ann. Stat. 17, 1176, on leaving samples out.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> X, fat = meat.X, meat.Y[:, 1]
    >>> lower, upper = plskit.bootstrap(X, fat, 5, n_resamples=99).interval(0.9)
    >>> print(lower[40] > 0)  # fat absorbs at 930 nm
    True
    """
    training, recipe = prepare(X, Y, method_named(method), options, kept=False)
    count = whole(n_resamples, "n_resamples", 2, MOST_RESAMPLES)
    training = with_groups(training, groups)
    dependence = Look(training).dependence
    units, weights, random = dependence.units, training.row_weights, generator(rng)
    k = int(np.count_nonzero(np.bincount(units, weights)))
    if k >= max(_MANY_UNITS, 2 * training.shape[1]) and not dependence.order:
        draws = resamples(units, weights, count, random)
        found = _refitted(training, recipe, n_components, draws, ACCURACY, progress)
        return Bootstrap(*found, remarks=tuple(dependence.lines()))

    left_out = -(-k // (BLOCKS if dependence.order else _MANY_UNITS))
    draws = omissions(units, weights, left_out, bool(dependence.order), count, random)
    found = _refitted(training, recipe, n_components, draws, ACCURACY / 50, progress)
    # Shao and Wu (1989): so stretched, the fits vary as those to new data sets would.
    replicates = found.replicates
    replicates -= replicates.mean(axis=0)
    replicates *= np.sqrt((k - left_out) / left_out)
    replicates += found.coef
    how = f"Each fit leaves out {left_out:,} of {k:,} samples, and its departure is scaled up."
    dof = BLOCKS - 1 if dependence.order else k - 1
    return Bootstrap(*found, remarks=(how, *dependence.lines()), dof=dof)


class _Refitted(NamedTuple):
    coef: Array
    replicates: Array
    x_names: Names | None
    y_names: Names | None


def _refitted(
    training: TrainingSet,
    recipe: Recipe,
    count: int,
    members: Members,
    accuracy: float,
    progress: Progress,
) -> _Refitted:
    check_result_size(
        len(members) * max(training.shape[1], training.layout.width) * training.Y.shape[1],
        f"The coefficients of {len(members):,} fits",
        "Use fewer resamples or folds, or fewer responses at a time.",
    )
    d = decompose(training, recipe, count)
    layout, chain = d.predictor.layout, d.predictor.chain
    if unstable := [step for step in chain.steps if not step.stable_columns]:
        raise ValueError(
            f"{step_name(unstable[0])} may give each resample other columns, so their "
            "coefficients cannot be compared. Apply the step beforehand."
        )
    coef, names = d.predictor.components.coef.T, layout.variable_names
    replicates = np.empty((len(members), *coef.T.shape)).mT
    work = Workload.of(training, recipe, d.n_components, members, accuracy)
    for batch in fit_members(work, progress):
        with np.errstate(all="ignore"):
            replicates[batch.members[batch.accurate]] = batch.coef().mT[batch.accurate]
    if chain and chain.affine:
        side_by_side = chain.pull_back(replicates.swapaxes(0, 1).reshape(len(coef), -1))
        replicates = side_by_side.reshape(layout.width, len(members), -1).swapaxes(0, 1)
        coef = chain.pull_back(coef)
        names = layout.x_names
    coef = read_only(layout.shaped(coef))
    return _Refitted(coef, layout.shaped(replicates), names, layout.y_names)

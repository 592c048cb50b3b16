"""`cross_validate`: the error of every count, on rows that were held out."""

from typing import Unpack

from plskit._core.method import MethodName
from plskit._data.arrays import TableLike
from plskit._data.options import Groups, Progress, Seed
from plskit._engine.prepare import prepare
from plskit._engine.recipe import Options, method_named
from plskit._folds.assign import DEFAULT_FOLDS
from plskit._folds.given import FoldsLike
from plskit._validation.curve import CrossValidation
from plskit._validation.study import Study


def cross_validate(
    X: TableLike,
    Y: TableLike,
    max_components: int | None = None,
    *,
    method: MethodName = "pls",
    folds: FoldsLike = DEFAULT_FOLDS,
    repeats: int = 1,
    groups: Groups = None,
    rng: Seed = 0,
    progress: Progress = None,
    **options: Unpack[Options],
) -> CrossValidation:
    """Predict each row from the others, for every number of components at once.

    The result equals a refit of each fold. Centring, scaling and every step that learns are
    learned inside the fold.

    Parameters
    ----------
    X : array, dataframe or sparse matrix of shape (n, p), or dict of blocks
    Y : array or dataframe of shape (n, m) or (n,)
    max_components : int, optional
        By default 20, or what the folds allow. A fold that runs out of rank keeps its last model
        for the higher counts, and the result's `notes` say so.
    method : {"pls", "pcr", "opls"}, default "pls"
        OPLS counts its predictive component too.
    folds : int, "loo", array of shape (n,), splitter or list, default 10
        A count shuffles the rows, and the default shrinks to the number of rows or groups.
        Without `groups`, a count and "loo" keep together the rows that look like replicates. If
        their order matters, as in batches or time, a count cuts contiguous blocks, by default five.
        An array gives each row's fold. A list gives each fold's test rows, or
        its (train, test) pair; one such pair, or one list of rows, is a single hold-out.
    repeats : int, default 1
        Deals a count of folds this many times, and pools all the predictions.
    groups : array of shape (n,), optional
        Rows of one group, such as the replicates of a sample, stay in one fold.
        ``np.arange(n)`` declares that the rows are independent.
    rng : int, Generator or None, default 0
        Seeds the shuffle.
    progress : callable, optional
        Wraps the list of batches, as ``tqdm`` does.
    **options
        As for `pls`: `center`, `scale`, `scale_y`, `weights`, `missing`, `solver`, `preprocess`,
        `keep`.

    Returns
    -------
    CrossValidation

    References
    ----------
    .. [1] Stone (1974), J. R. Stat. Soc. B 36, 111.
    .. [2] Van der Voet (1994), Chemom. Intell. Lab. Syst. 25, 313, on the randomization rule.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> X, fat = meat.X, meat.Y[:, 1]
    >>> cv = plskit.cross_validate(X, fat, 20)
    >>> cv.select()
    13
    >>> cv.rmse[:3].round(1)
    array([12.8, 11.5,  7.2])
    """
    training, recipe = prepare(X, Y, method_named(method), options, kept=False)
    study = Study.of(training, recipe, folds, groups, rng, repeats)
    return study.validate(study.counts_to_try(max_components), progress=progress).cv

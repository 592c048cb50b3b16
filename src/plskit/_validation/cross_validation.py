"""`cross_validate`, and the run that calibration and classification share with it."""

from dataclasses import replace
from typing import NamedTuple, Unpack

from plskit._core.method import MethodName
from plskit._data.arrays import TableLike
from plskit._data.options import Groups, Progress, Seed, whole
from plskit._engine.batch import Batch
from plskit._engine.recipe import Options, Recipe, method_named
from plskit._engine.training import TrainingSet, prepare
from plskit._engine.workload import Workload
from plskit._folds.assign import DEFAULT_FOLDS, assign, with_groups
from plskit._folds.folds import Folds
from plskit._folds.given import FoldsLike
from plskit._validation.curve import CrossValidation
from plskit._validation.held_out import Watcher, hold_out

DEFAULT_COMPONENTS = 20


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
    X : array, dataframe or sparse matrix of shape (n, p)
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
    training = with_groups(training, groups)
    assigned = assign(training, folds, rng, repeats, groups)
    study = Study(training, recipe, assigned)
    return study.validate_and_choose(study.counts_to_try(max_components), progress).cv


class Validation(NamedTuple):
    """A curve, and the work that made it, from which the final fit and limits can start."""

    cv: CrossValidation
    work: Workload
    batches: list[Batch]


class Study(NamedTuple):
    """A recipe, and the training set and the folds on which to try it."""

    training: TrainingSet
    recipe: Recipe
    folds: Folds

    @property
    def width(self) -> int:
        """The number of components that the columns, or the entries of `keep`, allow."""
        n, p = self.training.shape
        if self.recipe.steps.makes_features:
            return n
        return len(self.recipe.keep) if isinstance(self.recipe.keep, tuple) else p

    @property
    def most_components(self) -> int:
        """The number of components that the smallest fold's training rows could hold."""
        rows = self.folds.splits.training_sums(self.training.row_weights > 0).min()
        return max(0, min(self.width, int(rows) - self.recipe.center))

    @property
    def for_choosing(self) -> Study:
        """The study on the folds that choose the model."""
        return self._replace(folds=self.folds.shuffled or self.folds)

    def counts_to_try(self, max_components: int | None) -> int:
        """Check `max_components`, or choose its default."""
        if max_components is None:
            return min(DEFAULT_COMPONENTS, self.most_components)
        return whole(max_components, "max_components", 0, max(1000, min(self.training.shape)))

    def validate(
        self,
        count: int,
        progress: Progress = None,
        keep: bool = False,
        watch: Watcher | None = None,
    ) -> Validation:
        """Cross-validate up to `count` components."""
        training, recipe, folds = self
        work = Workload.of(training, recipe, count, folds.splits)
        batches: list[Batch] = []
        records = hold_out(work, progress, batches if keep else None, watch)
        cv = CrossValidation(recipe.method.name, count, training.layout, folds, records)
        return Validation(cv, work, batches)

    def validate_and_choose(
        self, count: int, progress: Progress = None, keep: bool = False
    ) -> Validation:
        """Cross-validate, and once more on the shuffled folds if those are to choose."""
        cv, work, batches = self.validate(count, progress, keep)
        if self.folds.shuffled:
            cv = replace(cv, shuffled=self.for_choosing.validate(count, progress).cv)
        return Validation(cv, work, batches)

"""`permutation_test`: whether a model predicts better than one fitted to shuffled responses."""

from dataclasses import dataclass
from typing import Unpack

import numpy as np

from plskit._core.method import MethodName
from plskit._data.arrays import TableLike
from plskit._data.options import (
    Groups,
    Progress,
    Seed,
    check_result_size,
    generator,
    watched,
    whole,
)
from plskit._data.render import Columns, Printable, Shown
from plskit._engine.draws import MOST_RESAMPLES, Draws, permutations, rotations
from plskit._engine.recipe import Options, method_named
from plskit._engine.training import TrainingSet, prepare
from plskit._folds.assign import DEFAULT_FOLDS, assign, with_groups
from plskit._folds.dependence import Dependence
from plskit._folds.given import FoldsLike
from plskit._linalg.algebra import Array
from plskit._validation.cross_validation import Study
from plskit._validation.curve import deviations
from plskit._validation.shuffles import q2_together, sharing_pays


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
    dependence: Dependence

    @property
    def pvalue(self) -> float:
        """(1 + the number at least as large) / (1 + n_resamples)."""
        as_extreme = np.count_nonzero(self.null_distribution >= self.statistic - 1e-9)
        return float((1 + as_extreme) / (1 + len(self.null_distribution)))

    def to_dict(self) -> Columns:
        """Return the statistic of each shuffle, as columns for a dataframe."""
        null = self.null_distribution
        return {"shuffle": np.arange(len(null)), self.name: null}

    def shown(self) -> Shown:
        """Return the lines and tables to print."""
        null = self.null_distribution
        kind = "rotations" if self.dependence.order else "shuffles"
        return [
            f"Permutation test: {self.name} = {self.statistic:.4g}, p = {self.pvalue:.3g}",
            f"{len(null):,} {kind} gave a median of {np.median(null):.4g} "
            f"and at most {null.max():.4g}",
            *self.dependence.lines(),
        ]


def permutation_test(
    X: TableLike,
    Y: TableLike,
    n_components: int,
    *,
    n_resamples: int = 999,
    method: MethodName = "pls",
    folds: FoldsLike = DEFAULT_FOLDS,
    groups: Groups = None,
    rng: Seed = 0,
    progress: Progress = None,
    **options: Unpack[Options],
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
        size change places, and each is shuffled inside. Without groups, the same goes for
        replicates that are found, and responses in time order are rotated.
    method, folds, rng, progress
        As for `cross_validate`. The folds are the same for every shuffle.
    **options
        As for `pls`: `center`, `scale`, `scale_y`, `weights`, `missing`, `solver`, `preprocess`,
        `keep`.

    Returns
    -------
    PermutationTest

    References
    ----------
    .. [1] Phipson and Smyth (2010), Stat. Appl. Genet. Mol. Biol. 9, 39.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> X, fat = meat.X, meat.Y[:, 1]
    >>> plskit.permutation_test(X, fat, 5, n_resamples=99).pvalue
    0.01
    """
    training, recipe = prepare(X, Y, method_named(method), options, kept=False)
    training = with_groups(training, groups)
    random = generator(rng)
    study = Study(training, recipe, assign(training, folds, random, group_labels=groups))
    count = study.counts_to_try(whole(n_components, "n_components", 0))
    resamples = whole(n_resamples, "n_resamples", 1, MOST_RESAMPLES)
    check_result_size(2 * resamples * training.Y.shape[1], "The errors", "Use fewer resamples.")
    if not deviations(training.Y, training.row_weights).any():
        raise ValueError("Y is constant, so no shuffle changes it. Check the responses.")
    dependence = study.folds.found
    draws = shuffles_of(training, dependence, resamples, random)

    null = (
        q2_together(study, count, draws, progress)
        if sharing_pays(study, count, resamples)
        else None
    )
    if null is None:
        null = q2_one_by_one(study, count, draws, progress)
    return PermutationTest(_q2(study, count), null, "Q²", dependence)


def shuffles_of(
    training: TrainingSet, dependence: Dependence, count: int, rng: np.random.Generator
) -> Draws:
    """Draw reorderings of the responses that keep their dependence on each other."""
    if dependence.order:
        return rotations(training.row_weights, count, rng)
    return permutations(dependence.units, training.Y, training.row_weights, count, rng)


def q2_one_by_one(study: Study, count: int, draws: Draws, progress: Progress = None) -> Array:
    """Return the Q² for each shuffle, from a validation of its own."""
    shuffles = (draws.take(np.array([i]))[0] for i in watched(range(len(draws)), progress))
    trainings = map(study.training.with_responses_of, shuffles)
    return np.array([_q2(study._replace(training=training), count) for training in trainings])


def _q2(study: Study, count: int) -> float:
    return float(np.nanmean(study.validate(count).cv.q2[-1]))

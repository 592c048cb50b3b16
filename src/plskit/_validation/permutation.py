"""`permutation_test`: whether a model predicts better than one fitted to shuffled responses."""

from dataclasses import dataclass, replace
from math import prod
from typing import Unpack

import numpy as np

from plskit._core.method import MethodName
from plskit._core.scaling import deviations
from plskit._data.arrays import TableLike
from plskit._data.options import (
    Groups,
    Progress,
    Seed,
    check_result_size,
    generator,
    whole,
)
from plskit._data.render import Columns, Printable, Shown
from plskit._engine.draws import MOST_RESAMPLES, Draws, permutations, rotations
from plskit._engine.engine import fit_members
from plskit._engine.prepare import prepare
from plskit._engine.recipe import Options, method_named
from plskit._engine.variants import Variants
from plskit._engine.workload import Workload
from plskit._folds.assign import DEFAULT_FOLDS
from plskit._folds.dependence import Dependence
from plskit._folds.given import FoldsLike
from plskit._linalg.algebra import Array, ratio
from plskit._linalg.matrix import spans
from plskit._validation.records import padded
from plskit._validation.study import Study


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
    random = generator(rng)
    study = Study.of(training, recipe, folds, groups, random)
    study = study._replace(folds=replace(study.folds, shuffled=None))
    count = study.counts_to_try(whole(n_components, "n_components", 0))
    shuffles = shuffles_of(study, n_resamples, random)
    null = shuffled_q2(study, count, shuffles, progress)[:, -1]
    statistic = float(study.validate(count).cv.merits()[-1])
    return PermutationTest(statistic, null, "Q²", study.folds.found)


def shuffles_of(study: Study, n_resamples: int, rng: np.random.Generator) -> Draws:
    """Draw reorderings of the responses that keep their dependence on each other."""
    training, dependence = study.training, study.folds.found
    count = whole(n_resamples, "n_resamples", 1, MOST_RESAMPLES)
    if not deviations(training.Y, training.row_weights).any():
        raise ValueError("Y is constant, so no shuffle changes it. Check the responses.")
    if dependence.order:
        return rotations(training.row_weights, count, rng)
    return permutations(dependence.units, training.Y, training.row_weights, count, rng)


def shuffled_q2(study: Study, count: int, shuffles: Draws, progress: Progress = None) -> Array:
    """Return the mean Q² (shuffles, A + 1) of the responses, for each shuffle and each count."""
    training, recipe, folds = study
    Y, weights, splits = training.Y, training.row_weights, folds.splits
    members = Variants(splits, len(shuffles), shuffles)
    work = Workload.of(training, recipe, count, members)
    shape = len(shuffles), Y.shape[1], work.count + 1
    check_result_size(prod(shape), "The errors", "Use fewer resamples.")
    spread = deviations(Y, weights)
    per_unit = ratio(np.ones(1), spread)
    squares = np.zeros(shape)
    totals = np.zeros(shape[:2])
    for batch in fit_members(work, progress):
        with np.errstate(all="ignore"):
            for held, predictions in batch.predicted(splits.test):
                variants = np.atleast_1d(members.variants(held.members))
                rows = np.atleast_2d(splits.record_rows[held.records])[0]  # a batch has one fold
                measured = Y[shuffles.take(variants)[:, rows]]
                gaps = np.isnan(measured)
                present = ~gaps * weights[rows, None]
                errors = padded(predictions, shape[2]) - np.where(gaps, 0, measured)[..., None]
                errors *= per_unit[:, None]
                squares[variants] += np.vecmat(
                    present.mT, np.square(errors, out=errors).swapaxes(1, 2)
                )
                totals[variants] += present.sum(axis=1)
    q2 = 1 - ratio(squares, (totals * _variances(Y * per_unit, weights, shuffles))[..., None])
    return np.asarray(q2[:, spread > 0].mean(axis=1))


def _variances(Y: Array, weights: Array, shuffles: Draws) -> Array:
    """Return those (shuffles, m) of the responses, which unequal weights or groups let differ."""
    present = 1.0 - np.isnan(Y)
    centred = np.nan_to_num(Y - np.nanmean(Y[weights > 0], axis=0))
    table = np.hstack([present, centred, centred**2])
    parts = spans(len(shuffles), (1 << 18) // table.size)
    sums = [weights @ table[shuffles.take(np.arange(part.start, part.stop))] for part in parts]
    total, first, second = np.split(np.concatenate(sums), 3, axis=1)
    return np.asarray(second / total - (first / total) ** 2)

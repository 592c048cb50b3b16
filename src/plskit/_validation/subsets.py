"""Validating many subsets of the columns, in order to choose one. Each is a variant of the folds.

These errors only rank subsets and are never reported. So X is scaled once, and no route needs to
prove its accuracy.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from plskit._core.method import PLS
from plskit._core.scaling import learn
from plskit._data.arrays import Data
from plskit._data.layout import Layout
from plskit._engine.engine import fit_members
from plskit._engine.members import Listed, Members
from plskit._engine.recipe import Recipe
from plskit._engine.space import Space
from plskit._engine.splits import Splits
from plskit._engine.training import TrainingSet
from plskit._engine.variants import Variants, with_columns, with_kernels
from plskit._engine.workload import Workload
from plskit._folds.assign import DEFAULT_FOLDS, assign
from plskit._folds.folds import Folds
from plskit._linalg.algebra import Array, Index, ratio
from plskit._linalg.matrix import Matrix, dense, spans
from plskit._linalg.sampling import scattered
from plskit._validation.curve import CrossValidation
from plskit._validation.records import hold_out
from plskit.preprocess._step import Examples

_COMPONENTS = 10
_MOST_ROWS = 800  # for kernels, each of which takes n² numbers
_IN_CACHE = 1 << 20  # numbers in the histories of a batch
_RESAMPLES = 8  # within each of five folds
_SIZES = 12


def trial_of(examples: Examples, name: str) -> tuple[TrainingSet, Folds]:
    """Return the rows that have a weight and all responses, scaled, with their default folds."""
    Y = _responses(examples, name)
    n, p = examples.X.values.shape
    weights = np.ones(n) if examples.weights is None else examples.weights
    rows = np.flatnonzero(weights * ~np.isnan(Y).any(axis=1))
    if len(rows) < 6:
        raise ValueError(f"{name} needs at least 6 complete rows, in every fold too.")
    X, Y, weights = examples.X.take(rows), Y[rows], weights[rows]
    groups = examples.groups
    codes = None if groups is None else np.unique(groups[rows], return_inverse=True)[1]
    training = TrainingSet(X, Y, None, Layout(p, None, None, None, False), groups=codes)
    folds = assign(training, DEFAULT_FOLDS, rng=0)
    x = learn(X.values, weights, True, examples.scale)
    y = learn(Y, weights, True, True)
    Z = dense(X.values) - x.mean
    Z *= ratio(x.gains, x.norm)
    return replace(training, X=Data(Z, "X"), Y=y.scaled(Y - y.mean), weights=weights), folds


def _responses(examples: Examples, name: str) -> Array:
    if examples.Y is not None and examples.Y.shape[1]:
        return examples.Y
    if examples.y is None:
        raise ValueError(f"{name} chooses the columns that predict y, so it needs one. Pass y.")
    y = examples.y
    is_numeric = y.dtype.kind in "biuf"
    return np.asarray(
        y.reshape(len(y), -1) if is_numeric else y[:, None] == np.unique(y), dtype=float
    )


def best_intervals(training: TrainingSet, folds: Folds, intervals: list[Index]) -> Index:
    """Drop the least useful interval until one is left, and return the best columns on the way."""
    some = scattered(len(training.Y), _MOST_ROWS)
    training = training.among(some, training.row_weights[some])
    splits = _at_most(10, folds.splits.partitions[0][some])
    work = _work(training, splits, "kernel")
    # The kernels of intervals add.
    blocks = (training.X.values[:, columns] for columns in intervals)
    parts = np.array([block @ block.T for block in blocks])

    def losses(kernels: Array) -> Array:
        members = Variants(splits, len(kernels), tables=partial(with_kernels, kernels))
        return np.asarray(_losses(replace(work, members=members)).min(axis=1))

    left = np.arange(len(intervals))
    best, least = left, losses(parts.sum(axis=0)[None])[0]
    while len(left) > 1:
        whole = parts[left].sum(axis=0)
        batches = spans(len(left), _IN_CACHE // (3 * work.count * len(splits) * splits.n))
        without = np.concatenate([losses(whole - parts[left[batch]]) for batch in batches])
        left = np.delete(left, without.argmin())
        if without.min() < least:
            best, least = left, without.min()
    return np.concatenate([intervals[i] for i in best])


def most_reliable(training: TrainingSet, folds: Folds) -> Index:
    """Return the columns with the steadiest coefficients, as many as validate best."""
    p = training.shape[1]
    splits = _at_most(5, folds.splits.partitions[0])
    work = _work(training, splits, "rows")
    count = 1 + int(_losses(work).argmin())
    means, variances = _coefficient_moments(work.up_to(count), folds.units)
    ranks = np.argsort(np.argsort(ratio(means, np.sqrt(variances)), descending=True))

    def loss(size: int) -> float:
        members = Variants(splits, 1, tables=partial(with_columns, ranks < size))
        return float(_losses(replace(work.up_to(size), members=members)).min())

    sizes = np.unique(np.geomspace(min(2, p), p, _SIZES).round().astype(np.intp))[::-1]
    steadiness = ratio(means.mean(axis=0), np.sqrt(variances.mean(axis=0) + means.var(axis=0)))
    return np.top_k(steadiness, min(sizes.tolist(), key=loss))[1]


def _coefficient_moments(work: Workload, units: Index) -> tuple[Array, Array]:
    """Return the size of each column's coefficients and their variance (folds, p) in resamples."""
    splits = work.splits
    random = np.random.default_rng(0)
    shuffled = random.permuted(
        np.tile(np.arange(units.max() + 1), (len(splits), _RESAMPLES, 1)), axis=-1
    )
    drawn = splits.multipliers(np.arange(len(splits)))[:, None] * (shuffled % 4 > 0)[..., units]
    members = Listed(drawn.reshape(-1, splits.n))
    work = replace(work.up_to(_count_for(members)), members=members)
    coef = np.zeros((len(members), work.training.Y.shape[1], work.training.shape[1]))
    for batch in fit_members(work):
        with np.errstate(all="ignore"):
            coef[batch.members] = np.nan_to_num(batch.coef())
    by_fold = coef.reshape(len(splits), _RESAMPLES, *coef.shape[1:])
    return np.linalg.norm(by_fold.mean(axis=1), axis=1), by_fold.var(axis=1).sum(axis=1)


def _at_most(count: int, labels: Index) -> Splits:
    return Splits.of_labels(np.unique(labels % count, return_inverse=True)[1])


def _work(training: TrainingSet, splits: Splits, route: str) -> Workload:
    """Return the work on rows that are centred and scaled already."""
    m, p = training.Y.shape[1], training.shape[1]
    origin = np.zeros(p)
    space = Space(
        Matrix(training.X.values), training.Y, training.weights, origin, np.zeros(m), origin
    )
    recipe = Recipe(PLS, route=route)
    return Workload(training, recipe, _count_for(splits), splits, space, accuracy=np.inf)


def _count_for(members: Members) -> int:
    """Return how many components all these members can hold."""
    rows = np.count_nonzero(members.multipliers(np.arange(len(members))), axis=1).min()
    return max(1, min(_COMPONENTS, int(rows) - 2))


def _losses(work: Workload) -> Array:
    """Return each variant's sum of squared errors (variants, A), from one component on."""
    records = hold_out(work, CrossValidation.recorded, work.training.Y.shape[1])
    with np.errstate(all="ignore"):
        errors = records.predictions - records.Y[..., None]
        sums = records.weights @ np.square(errors, out=errors).sum(axis=1)
    return records.by_candidate(np.where(np.isnan(sums), np.inf, sums))[:, 1:]

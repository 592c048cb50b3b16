"""Validating many subsets of the columns at once, in order to choose one.

These errors only rank subsets and are never reported. So X is scaled once, and a kernel's squared
condition number needs no proof.
"""

from typing import NamedTuple, Self

import numpy as np

from plskit._core.nipals import FromKernel, FromRows, nipals, rotations
from plskit._core.rows import Kernel, Rows
from plskit._core.scaling import learn
from plskit._core.scores import Scores
from plskit._data.layout import Layout
from plskit._engine.training import TrainingSet
from plskit._folds.assign import DEFAULT_FOLDS, assign
from plskit._linalg.algebra import Array, Index, ratio
from plskit._linalg.matrix import Matrix, dense, spans
from plskit._linalg.sampling import scattered
from plskit.preprocess._step import Examples

_COMPONENTS = 10
_MOST_ROWS = 800  # for kernels, each of which takes n² numbers
_IN_CACHE = 1 << 19  # numbers in the histories of a batch
_RESAMPLES = 8  # within each of five folds
_SIZES = 12


class Trial(NamedTuple):
    """Scaled rows (n, p) and responses (m, n), with each row's weight, unit and fold."""

    Z: Array
    F: Array
    weights: Array
    units: Index
    folds: Index

    @classmethod
    def of(cls, examples: Examples, name: str) -> Self:
        """Take the rows that have a weight and all responses."""
        Y = _responses(examples, name)
        n, p = examples.X.values.shape
        weights = np.ones(n) if examples.weights is None else examples.weights
        rows = np.flatnonzero(weights * ~np.isnan(Y).any(axis=1))
        if len(rows) < 6:
            raise ValueError(f"{name} needs at least 6 complete rows, in every fold too.")
        X = examples.X.take(rows)
        groups = (
            None
            if examples.groups is None
            else np.unique(examples.groups[rows], return_inverse=True)[1]
        )
        training = TrainingSet(X, Y[rows], None, Layout(p, None, None, None, False), groups=groups)
        folds = assign(training, DEFAULT_FOLDS, rng=0)
        x = learn(X.values, weights[rows], True, examples.scale)
        y = learn(Y[rows], weights[rows], True, True)
        Z = dense(X.values) - x.mean
        Z *= ratio(x.gains, x.norm)
        F = y.scaled(Y[rows] - y.mean).T.copy()
        return cls(Z, F, weights[rows], folds.units, folds.splits.partitions[0])

    def held_out(self, most: int) -> Array:
        """Mark the test rows (folds, n) of up to `most` folds."""
        folds = self.folds % most
        return np.asarray(folds == np.unique(folds)[:, None], dtype=np.float64)

    def components_for(self, training: Array) -> int:
        """Return how many components members with these row weights can all hold."""
        return max(1, min(_COMPONENTS, int(np.count_nonzero(training, axis=-1).min()) - 2))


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


def _errors(scores: Scores, F: Array, test: Array) -> Array:
    """Return each member's sum of squared errors (..., A + 1) under the test weights (..., n)."""
    # The rows that count come first, and few others are carried along.
    rows = np.top_k(test, int(np.count_nonzero(test, axis=-1).max()))[1]
    rows = np.broadcast_to(rows, (*scores.T.shape[:-2], rows.shape[-1]))
    T = np.take_along_axis(scores.basis, rows[..., None, :], axis=-1)
    Q = np.concatenate([scores.regressors[..., :1, :] @ F.T, scores.Q], axis=-2)
    errors = (
        np.cumsum(Q[..., None] * T[..., None, :], axis=-3)
        - np.moveaxis(F[:, rows], 0, -2)[..., None, :, :]
    )
    weights = np.take_along_axis(np.broadcast_to(test, scores.T[..., 0, :].shape), rows, axis=-1)
    sums: Array = np.matvec(np.square(errors).sum(axis=-2), weights)
    return np.nan_to_num(sums, nan=np.inf)


def best_intervals(trial: Trial, intervals: list[Index]) -> Index:
    """Drop the least useful interval until one is left, and return the best columns on the way."""
    some = scattered(len(trial.Z), _MOST_ROWS)
    Z, F = trial.Z[some], trial.F[:, some]
    held = trial.held_out(10)[:, some]
    test = held * trial.weights[some]
    training = trial.weights[some] - test
    count = trial.components_for(training)
    # The kernels of intervals add.
    parts = np.array([block @ block.T for block in (Z[:, columns] for columns in intervals)])

    def losses(kernels: Array) -> Array:
        batch = (len(kernels), len(test))
        make_score = FromKernel(Kernel(kernels), np.broadcast_to(F, (*batch, *F.shape)), count)
        with np.errstate(all="ignore"):
            scores = nipals(make_score, F, np.broadcast_to(training, (*batch, len(some))), True)
            return np.asarray(_errors(scores, F, test).sum(axis=1)[:, 1:].min(axis=1))

    left = np.arange(len(intervals))
    best, least = left, losses(parts.sum(axis=0)[None])[0]
    while len(left) > 1:
        whole = parts[left].sum(axis=0)
        batches = spans(len(left), _IN_CACHE // (3 * count * training.size))
        without = np.concatenate([losses(whole - parts[left[batch]]) for batch in batches])
        left = np.delete(left, without.argmin())
        if without.min() < least:
            best, least = left, without.min()
    return np.concatenate([intervals[i] for i in best])


def most_reliable(trial: Trial) -> Index:
    """Return the columns with the steadiest coefficients, as many as validate best."""
    Z, F, weights, units, _ = trial
    p = Z.shape[1]
    test = trial.held_out(5) * weights
    training = weights - test
    drawn = np.random.default_rng(0).permuted(
        np.tile(np.arange(units.max() + 1), (len(test), _RESAMPLES, 1)), axis=-1
    )
    resampled = training[:, None] * (drawn % 4 > 0)[..., units]

    def fitted(members: Array, count: int, gain: Array | None = None) -> tuple[Scores, Array]:
        make_score = FromRows(Rows(Matrix(Z), gain=gain), F * members[..., None, :], count, False)
        return nipals(make_score, F, members, True), make_score.W

    def reliability(members: Array, count: int) -> Array:
        scores, W = fitted(members, count)
        R = rotations(W, Matrix(Z).combine(scores.regressors[:, 1:]))
        coef = np.nan_to_num(scores.Q.mT @ R)
        return np.array([np.linalg.norm(coef.mean(axis=0), axis=0), coef.var(axis=0).sum(axis=0)])

    sizes = np.unique(np.geomspace(min(2, p), p, _SIZES).round().astype(np.intp))[::-1]
    most = trial.components_for(training)
    with np.errstate(all="ignore"):
        count = 1 + int(_errors(fitted(training, most)[0], F, test).sum(axis=0)[1:].argmin())
        count = min(count, trial.components_for(resampled))
        means, variances = np.stack([reliability(members, count) for members in resampled], axis=1)
        ranks = np.argsort(np.argsort(ratio(means, np.sqrt(variances)), descending=True))
        losses = [
            _errors(fitted(training, min(most, size), 1.0 * (ranks < size))[0], F, test)
            .sum(axis=0)[1:]
            .min()
            for size in sizes.tolist()
        ]
    steadiness = ratio(means.mean(axis=0), np.sqrt(variances.mean(axis=0) + means.var(axis=0)))
    return np.top_k(steadiness, int(sizes[np.argmin(losses)]))[1]

"""The number of components of a PCA, by validation.

More components always leave a held-out row less residual, since its scores are made of its own
entries. So each entry is predicted from the others of its row, which leaves its residual over
1 − its column's leverage (Bro and others 2008).
"""

import numpy as np

from plskit._engine.batch import HeldOut
from plskit._engine.engine import fit_members
from plskit._engine.splits import Splits
from plskit._engine.workload import Workload
from plskit._linalg.algebra import EPS, Array, up_to_diagonal
from plskit._linalg.matrix import is_sparse
from plskit._linalg.sampling import scattered
from plskit._validation.records import padded
from plskit._validation.selection import within
from plskit._validation.study import Study

_FOLDS = 5
_ACCURACY = 1e-4  # it need only tell the counts apart
# So many entries, in so many columns and at least so many rows, tell the error well enough.
_MOST_ENTRIES = 1 << 22
_MOST_COLUMNS = 4000
_LEAST_ROWS = 100
_MANY_COLUMNS = 200  # enough of which vary


def most_to_try(study: Study) -> int:
    """Return the largest count: well under the rank, at which one total would tell every entry."""
    X = study.training.X.values
    most = study.counts_to_try(None)
    varying = study.width
    if varying < _MANY_COLUMNS and not is_sparse(X):
        varying = int(np.count_nonzero(np.fmax.reduce(X) > np.fmin.reduce(X)))
    return max(min(most, 2 * varying // 3), 1)


def pca_count(study: Study, most: int) -> int:
    """Return the count, from 1 to `most`, that predicts the entries of held-out rows best."""
    training, recipe, folds = study
    splits = Splits.of_labels(folds.for_choosing.splits.partitions[0] % _FOLDS)
    used = np.flatnonzero(training.say)
    sample = used[scattered(len(used), max(_LEAST_ROWS, _MOST_ENTRIES // training.shape[1]))]
    lists = splits.test.keeping(np.isin(splits.test.rows, sample))
    work = Workload.of(training, recipe, most, splits, _ACCURACY)
    step = -(-training.shape[1] // _MOST_COLUMNS)
    losses = np.zeros(most + 1)
    unit = 0.0
    for batch in fit_members(work):
        with np.errstate(all="ignore"):
            for held in batch.measured(lists, work.count, step):
                P = batch.loadings(held.members)[..., ::step]
                unit = unit or float(np.abs(held.T).max(initial=0))
                losses += padded(_squared_errors(held, P, unit or 1.0), most + 1)
    return max(int(within(np.sqrt(losses), 0)), 1)


def _squared_errors(held: HeldOut, P: Array, unit: float = 1.0) -> Array:
    """Return the sum of the squared errors (A + 1,) for each count, given loadings (..., A, p)."""
    assert held.E is not None
    count = P.shape[-2]
    is_new = np.diff(held.records, prepend=-1)[..., None] != 0  # a short list repeats its last row
    T, E = held.T * is_new / unit, held.E * is_new / unit
    # With a components, the residual is E and the later components, tpᵀ each. Their squares and
    # cross terms are added up from the last, so that nothing large is ever subtracted.
    among_scores = T.mT @ T * (2 * up_to_diagonal(count) - np.eye(count))
    of_residual = np.einsum("...ij,...ij->...j", E, E)[..., None, :]
    parts = np.concatenate([P * (among_scores @ P + 2 * T.mT @ E), of_residual], axis=-2)
    squares = np.maximum(up_to_diagonal(count + 1) @ parts, 0)
    leverages = np.tri(count + 1, count, -1) @ (P * P)
    errors = squares / np.maximum(1 - leverages, EPS**0.5) ** 2
    return np.asarray(errors.sum(axis=-1).reshape(-1, count + 1).sum(axis=0))

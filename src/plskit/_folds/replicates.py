"""Finding the rows that are one sample measured several times."""

import numpy as np

from plskit._engine.training import TrainingSet
from plskit._linalg.algebra import Index, Mask, safe_length
from plskit._linalg.matrix import dense

_REPLICATES = 5  # so few equal responses are replicates, not a class, however small the folds


def tied_replicates(training: TrainingSet, count: int, may_shrink: bool = True) -> Index | None:
    """Return a code per row that joins replicates with equal responses, or None."""
    Y = training.Y
    n = len(Y)
    first = np.sort(Y[:, 0])
    if not np.any(first[1:] == first[:-1]):
        return None
    order = np.lexsort(Y.T) if Y.shape[1] > 1 else np.argsort(Y[:, 0])
    starts = np.concatenate([[True], np.any(Y[order[1:]] != Y[order[:-1]], axis=1)])
    if not _ties_are_alike(training, order, starts[1:]):
        return None
    sets = np.cumsum(starts) - 1
    sizes = np.bincount(sets)
    # Replicates in a small data set fill over half a fold too, but unlike classes they are many.
    many = len(sizes) >= (_REPLICATES if may_shrink else max(count, _REPLICATES))
    starts |= (sizes > max(n / (2 * count), _REPLICATES if many else 0))[sets]
    if starts.all():
        return None
    codes = np.empty(n, dtype=np.intp)
    codes[order] = np.cumsum(starts) - 1
    return codes


def _ties_are_alike(training: TrainingSet, order: Index, differs: Mask) -> bool:
    """Tell whether neighbours in `order` are far more alike in X if their responses are equal."""

    def typical_distance(places: Index) -> float:
        places = np.random.default_rng(0).permutation(places)[:48]
        first, second = (dense(training.X.values[order[places + step]]) for step in (0, 1))
        return float(np.median(safe_length(np.nan_to_num(first - second))))

    if differs.all() or not differs.any():
        return False
    tied = np.flatnonzero(~differs)
    untied = np.flatnonzero(differs)
    return typical_distance(tied) < typical_distance(untied) / 2

"""Each row as seen by the model that did not train on it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from plskit._linalg.algebra import Array, Index, Mask
from plskit._linalg.matrix import Raw, is_sparse, spans
from plskit._validation.engine import Engine
from plskit._validation.fits import Fits, Shared
from plskit._validation.folds import Folds

_SAMPLE = 3000  # about this many rows are enough for limits
_PIECE = 1 << 19  # entries of X scored at a time

# Receives models, the numbers (..., h) of their held-out rows, and the scores (..., h, A).
Watcher = Callable[[Fits, Index, Array], None]


class Distances(NamedTuple):
    """T², SPE and leverage (k, A + 1) of the held-out `rows` (k,), after 0, 1, … components."""

    rows: Index
    t2: Array
    spe: Array
    leverage: Array


def predict_held_out(
    engine: Engine, folds: Folds, with_distances: bool, watch: Watcher | None
) -> tuple[Array, Index, Distances | None]:
    """Return the predictions (n, m, A + 1), each fold's components, and perhaps distances."""
    (n, m), size = engine.problem.Y.shape, engine.count + 1
    predictions, sampled = np.empty((n, m, size)), []
    fitted = np.zeros(len(folds), dtype=np.intp)
    wanted = _sample(engine.problem.row_weights)
    for fits, index, rows in _pieces(engine, folds):
        T = fits.scores(rows)
        fitted[fits.members] = np.count_nonzero(fits.norms, axis=-1)
        predictions[index] = fits.predictions(rows, T)
        if watch is not None:
            watch(fits, index, T)
        if with_distances:
            sampled.append(_distances(fits, index, rows, T, wanted, engine.problem.settings.center))
    if not with_distances:
        return predictions, fitted, None
    index, *values = (np.concatenate(parts) for parts in zip(*sampled, strict=True))
    index, once = np.unique(index, return_index=True)  # padding repeats rows
    index, once = index[wanted[index]], once[wanted[index]]
    return predictions, fitted, Distances(index, *(M[once] for M in values))


def _sample(weights: Array) -> Mask:
    """Mark the rows from which limits come. Every k-th row would alias with periodic data."""
    used = weights > 0
    count = np.count_nonzero(used)
    if count > 2 * _SAMPLE:
        used[used] = np.random.default_rng(0).permutation(count) < _SAMPLE
    return used


def _pieces(engine: Engine, folds: Folds) -> Iterator[tuple[Fits, Index, Raw]]:
    """Yield models with their rows' numbers and values: small folds together, large in parts."""
    everything, sparse = np.arange(len(folds.labels)), is_sparse(engine.problem.X.values)
    per_row = engine.problem.Y.shape[1] * (engine.count + 1)
    for fits in engine:
        p = max(fits.R.shape[-1], per_row)
        entries = int(folds.sizes[fits.members].max()) * p
        most = max(32, _PIECE // (per_row if sparse else p))
        if not isinstance(fits, Shared):
            for run in folds.runs(fits.members[0], most):
                yield fits[0], everything[run], fits[0].rows(run)
        elif fits.held is None and (sparse or entries > _PIECE / 4):
            for b, run, rows in fits.space.by_fold(folds, fits.members, most):
                yield fits[b], everything[run], rows
        else:
            index = folds.held(fits.members)[0]
            for part in spans(len(index), _PIECE // entries):
                some = fits[part] if len(index) * entries > _PIECE else fits
                rows = (
                    some.rows(index[part]) if some.held is None else some.held[:, : index.shape[1]]
                )
                yield some, index[part], rows


def _distances(
    fits: Fits, index: Index, rows: Raw, T: Array, wanted: Mask, centred: bool
) -> tuple[Index, Array, Array, Array]:
    chosen = wanted[index]
    if index.ndim == 1:
        some = np.flatnonzero(chosen)
        index, rows, T = index[some], rows[some], T[some]
    elif not chosen.all():  # the chosen rows of each fold, padded to one length
        folds = np.flatnonzero(chosen.any(axis=1))
        places = np.argsort(~chosen[folds], axis=1, kind="stable")[:, : chosen.sum(axis=1).max()]
        fits, some_rows = fits[folds], (folds[:, None], places)
        index, rows, T = index[some_rows], rows[some_rows], T[some_rows]
    if not index.size:
        return index.ravel(), *[np.zeros((0, T.shape[-1] + 1))] * 3  # type: ignore[return-value]
    reach = np.zeros((*index.shape, T.shape[-1] + 1))
    np.cumsum(fits.whitened(T) ** 2, axis=-1, out=reach[..., 1:])
    total = fits.total[..., None, None]
    with np.errstate(over="ignore"):
        parts = (total - 1) * reach, fits.spe(rows, T), centred / total + reach
    t2, spe, leverage = (M.reshape(index.size, -1) for M in parts)
    return index.ravel(), t2, spe, leverage

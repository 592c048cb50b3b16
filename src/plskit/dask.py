"""Summaries of Dask arrays, and lazy prediction. Any scheduler works."""

from functools import partial
from typing import Any

import numpy as np

from plskit._data.arrays import TableLike
from plskit._data.extras import needs
from plskit._data.frames import is_frame, is_series
from plskit._data.options import Groups, whole
from plskit._jobs.stream import Chunk, Stream, check_width
from plskit._jobs.summary import Summary
from plskit._model.class_model import ClassModel
from plskit._model.decomposition import Decomposition
from plskit._model.file import Saveable, model_to_keep
from plskit._model.intake import intake
from plskit._model.model import Model
from plskit.preprocess._chain import StepsLike

with needs("dask", "dask[array]"):
    import dask.array as da
    from dask.delayed import delayed

__all__ = ["predict", "summarize"]


def summarize(
    X: TableLike,
    Y: TableLike,
    folds: int | None = None,
    *,
    weights: TableLike | None = None,
    groups: Groups = None,
    preprocess: StepsLike = (),
) -> Summary:
    """Summarise Dask arrays block by block, and merge the summaries in a tree.

    The work runs at once, on the scheduler in effect.

    Parameters
    ----------
    X : dask array of shape (n, p)
        With any chunking. Chunks of unknown size must hold the same rows in every array.
    Y : dask or NumPy array of shape (n, m) or (n,)
    folds, preprocess
        As for `plskit.summarize`. Adjacent replicates stay together within a block.
    weights, groups : dask or NumPy arrays of shape (n,), optional
        As in the chunks of `plskit.summarize`.

    Returns
    -------
    Summary

    Examples
    --------
    >>> import dask.array, plskit
    >>> meat = plskit.datasets.tecator()
    >>> X = dask.array.from_array(meat.X, chunks=50)
    >>> plskit.dask.summarize(X, dask.array.from_array(meat.Y)).n_rows
    215
    """
    folds = None if folds is None else whole(folds, "folds", 2)
    rows = _by_rows(X, "X", (2,))
    if not Stream(folds, preprocess).steps:
        check_width(rows.shape[1], 1, folds)
    sizes = rows.chunks[0]
    others = [
        _blocks(M, name, sizes) for name, M in [("Y", Y), ("weights", weights), ("groups", groups)]
    ]
    block = delayed(partial(_summarize_block, folds, preprocess))
    level = [
        block(chunk, number)
        for number, chunk in enumerate(zip(rows.to_delayed().ravel(), *others, strict=True))
    ]
    while len(level) > 1:
        level = [delayed(sum)(level[i : i + 4]) for i in range(0, len(level), 4)]
    summary: Summary = level[0].compute()
    return summary


def _summarize_block(folds: int | None, steps: StepsLike, chunk: Chunk, number: int) -> Summary:
    stream = Stream(folds, steps)
    stream.add(chunk, number)
    return Summary.of(stream)


def _by_rows(M: Any, name: str, dimensions: tuple[int, ...]) -> Any:
    """Return a Dask array whose blocks hold whole rows."""
    if name == "X" and (hasattr(M, "columns") or len(getattr(M, "coords", ()))):
        raise TypeError(
            "X has labels, which a Dask array would lose. Put its columns in the right order and "
            "pass its values, or use the model or summarize directly."
        )
    if hasattr(M, "to_dask_array"):
        M = M.to_dask_array()
    M = da.asarray(M.to_numpy() if is_frame(M) or is_series(M) else M)
    if M.ndim not in dimensions:
        raise ValueError(f"{name} has shape {M.shape}. Reshape it to one row per sample.")
    return M.rechunk({1: -1}) if M.ndim == 2 and M.numblocks[1] > 1 else M


def _blocks(M: Any, name: str, sizes: tuple[float, ...]) -> list[Any]:
    """Return the delayed blocks of M that match row blocks of these sizes."""
    if M is None:
        return [None] * len(sizes)
    M = _by_rows(M, name, (1, 2))
    n = sum(sizes)
    if np.isnan(n + M.shape[0]):
        if M.numblocks[0] != len(sizes):
            raise ValueError(
                f"X and {name} have different chunks, some of unknown size. "
                "Call compute_chunk_sizes() on both first."
            )
    elif M.shape[0] != n:
        raise ValueError(f"X has {n} rows but {name} has {M.shape[0]}. Pass one for each row of X.")
    else:
        M = M.rechunk({0: sizes})
    return list(M.to_delayed().ravel())


def predict(fitted: Saveable, X: TableLike) -> da.Array:
    """Predict a Dask array lazily, block by block.

    Parameters
    ----------
    fitted : Model, Decomposition, Calibration or Classifier
    X : dask array of shape (n, p)

    Returns
    -------
    dask array of shape (n, m), or (n,) for a 1-D y or a classifier

    Examples
    --------
    >>> import dask.array, plskit
    >>> meat = plskit.datasets.tecator()
    >>> d = plskit.pls(meat.X, meat.Y, 5)
    >>> plskit.dask.predict(d, dask.array.from_array(meat.X, chunks=50)).compute().shape
    (215, 3)
    """
    # A decomposition would compute its limits, which prediction does not need.
    model = Model(fitted.predictor) if isinstance(fitted, Decomposition) else model_to_keep(fitted)
    rows = _by_rows(X, "X", (2,))
    intake(model.predictor, np.zeros((0, rows.shape[1])))  # refuse a wrong width now, and not later
    if isinstance(model, ClassModel):
        shape = {"drop_axis": 1, "meta": model.classes[:0]}
    elif model.predictor.layout.flat:
        shape = {"drop_axis": 1, "meta": np.zeros(0)}
    else:
        shape = {"chunks": (rows.chunks[0], (len(model.Q),)), "meta": np.zeros((0, 0))}
    predictions: da.Array = rows.map_blocks(model.predict, **shape)
    return predictions

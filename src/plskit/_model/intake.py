"""From raw rows to the processed ones that a predictor takes."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from plskit._data.arrays import Data, TableLike, UnusableRows, read
from plskit._data.blocks import check_can_be_paired, has_blocks, read_blocks
from plskit._data.frames import labelled
from plskit._data.render import plural
from plskit._engine.predictor import Predictor
from plskit._linalg.algebra import Array
from plskit._linalg.matrix import SMALL


def intake(
    predictor: Predictor, X: TableLike, only_selected: bool | None = None, forgiving: bool = False
) -> tuple[Predictor, Data]:
    """Read raw rows. Return them in the order of training, with the predictor that takes them.

    A dataframe needs only the columns that the steps use. With `only_selected`, the default of
    a sparse model, it needs only those that count towards the scores.
    """
    width, is_sparse = predictor.layout.width, predictor.is_sparse
    if type(X) is np.ndarray and not is_sparse:
        return predictor, _whole(predictor, read(X, "X", as_row=width > 1, forgiving=forgiving))
    only_selected = is_sparse if only_selected is None else only_selected
    part = predictor.for_selected_columns if only_selected else predictor.for_modelled_columns
    axis = predictor.layout.axis
    if axis and axis.blocks and has_blocks(X):
        return part, read_blocks(X, part.layout.axis, forgiving, alone=True)
    has_twin_labels = part is not predictor and axis and axis.has_twins
    wanted = axis if has_twin_labels else part.layout.axis
    if takes_any_axis := bool(predictor.chain and predictor.chain.steps[0].any_axis):
        X = labelled(X, alone=True).value
        wanted = predictor.chain.steps[0].wanted_from(X)
    data = read(X, "X", wanted, as_row=width > 1, forgiving=forgiving, alone=True)
    is_panel = is_sparse and only_selected and data.columns is None
    if takes_any_axis and data.columns:
        return part, data
    if data.values.shape[1] == part.layout.width and (is_panel or (wanted and data.columns)):
        return part, data._replace(columns=part.layout.x_names)
    data = _whole(predictor, data)
    if is_sparse and only_selected and part.layout.kept is not None:
        return part, data.only(part.layout.kept)
    return predictor, data


def test_rows(predictor: Predictor, X: TableLike) -> Data:
    """Read the raw rows of a test set, which are to be paired with their responses."""
    check_can_be_paired(X)
    return intake(predictor, X)[1]


def _whole(predictor: Predictor, data: Data) -> Data:
    n, p = data.values.shape
    width, names = predictor.layout.width, predictor.layout.x_names
    if p != width:
        remedy = "Its samples seem to be in columns: transpose it." if n == width else ""
        raise ValueError(
            f"X has {plural(p, 'column')} but the model was fitted on {width:,}. "
            + (remedy or "Pass the same raw columns, with one row per sample.")
        )
    return data if names is None else data._replace(columns=names)


def each_usable(
    predictor: Predictor, data: Data, measure: Callable[[Data], tuple[Array, ...]]
) -> tuple[list[Array], NDArray[np.object_]]:
    """Measure the rows after preprocessing. Those that cannot be get NaN, and a reason (n,)."""
    n = data.values.shape[0]
    reasons = np.full(n, "", dtype=object)
    numbered = data._replace(rows=None)
    parts = []
    for block in _blocks(predictor, numbered):
        rows = np.arange(n) if block.rows is None else np.asarray(block.rows)
        while True:
            try:
                parts.append(measure(_after_steps(predictor, block)))
                break
            except UnusableRows as error:
                unusable = np.isin(rows, error.rows)
                reason = error.reason
            except ValueError:  # a foreign step cannot say which rows it refuses
                unusable = ~np.isfinite(block.values.sum(axis=1))
                reason = "missing or infinite values"
                if not unusable.any():
                    raise
            reasons[rows[unusable]] = f"cannot be scored: {reason}"
            block = block._replace(rows=rows).take(np.flatnonzero(~unusable))
            rows = rows[~unusable]
    measured = [joined(list(part)) for part in zip(*parts, strict=True)]
    if len(measured[0]) < n:
        places = np.where(reasons == "", np.cumsum(reasons == "") - 1, -1)
        blank = (np.full((1, *M.shape[1:]), np.nan) for M in measured)
        measured = [np.concatenate(pair)[places] for pair in zip(measured, blank, strict=True)]
    return measured, reasons


def _after_steps(predictor: Predictor, data: Data) -> Data:
    if predictor.chain and not data.values.shape[0]:  # foreign steps tend to refuse an empty table
        return Data(np.zeros((0, len(predictor.components.x_mean))), data.name)
    return predictor.chain.apply(data)


def processed(predictor: Predictor, data: Data) -> Iterator[Data]:
    """Yield the rows after preprocessing, in blocks if that would otherwise copy them all."""
    yield from (_after_steps(predictor, block) for block in _blocks(predictor, data))


def _blocks(predictor: Predictor, data: Data) -> Iterable[Data]:
    if not (predictor.chain and predictor.chain.in_blocks):
        return [data]
    p = data.values.shape[1]
    # Steps may widen the rows, as a kernel does.
    return data.pieces(SMALL * p // max(p, len(predictor.components.x_mean)))


def joined(parts: list[Array]) -> Array:
    """Put blocks of rows together, without copying a single one."""
    return parts[0] if len(parts) == 1 else np.concatenate(parts)

"""Checks of a table that has been read: its entries, and its labels against another's."""

from datetime import datetime
from typing import Any

import numpy as np

from plskit._data.arrays import Data
from plskit._data.labels import Names, as_names
from plskit._data.matching import positions
from plskit._data.sheets import cause_of_gaps, in_columns, stacked_axes
from plskit._linalg.algebra import Array
from plskit._linalg.matrix import is_sparse

SKIP_HINT = 'Pass missing="skip" when fitting to work around them.'


def check_finite(data: Data, allow_gaps: bool = False, remedy: str = SKIP_HINT) -> bool:
    """Refuse infinities, and missing values unless allowed. Return whether there are gaps."""
    sparse = is_sparse(data.values)
    for piece in data.pieces():
        if not np.isfinite(piece.values.data if sparse else piece.values).all():
            break
    else:
        return False
    _refuse(data, np.isinf, "infinite", "Correct them, or mark them as missing with NaN.")
    if sparse:
        _refuse(
            data,
            np.isnan,
            "missing",
            'A sparse X cannot have gaps: use missing="skip" on a dense one.',
        )
    if not allow_gaps:
        cause = cause_of_gaps(data.values, data.axis, data.name)
        _refuse(data, np.isnan, "missing", cause or remedy)
    return True


def _refuse(data: Data, test: Any, kind: str, remedy: str) -> None:
    count = 0
    first = ""
    unusable = []
    for piece in data.pieces():
        if is_sparse(piece.values):
            entries = piece.values.tocoo()
            found = test(entries.data)
            rows, columns = entries.row[found], entries.col[found]
        else:
            rows, columns = np.divmod(np.flatnonzero(test(piece.values)), piece.values.shape[1])
        if len(rows) and not count:
            first = piece.place(int(rows[0]), int(columns[0]))
        count += len(rows)
        unusable.append(np.bincount(rows, minlength=piece.values.shape[0]) > 0)
    if count:
        what = f"1 {kind} value, at" if count == 1 else f"{count} {kind} values, the first at"
        reason = "missing values" if kind == "missing" else "infinite values or text"
        raise data.refusal(
            np.concatenate(unusable), reason, f"{data.name} has {what} {first}. {remedy}"
        )


def gap_shares(data: Data, possible: bool) -> Array:
    """Return the share of each row that is missing, without looking unless gaps are possible."""
    if not possible or is_sparse(data.values):
        return np.zeros(data.values.shape[0])
    counts = [np.add.reduce(np.isnan(piece.values), 1, np.int32) for piece in data.pieces()]
    return np.asarray(np.concatenate(counts) / data.values.shape[1])


def check_not_empty(data: Data, rows: bool = True, columns: bool = True) -> None:
    """Refuse a row or a column in which every entry is missing."""
    gaps = np.isnan(data.values)
    if rows and columns and (stacked := stacked_axes(gaps, data.axis, data.name)):
        raise ValueError(stacked)
    for wanted, axis, describe in [(rows, 1, data.row), (columns, 0, data.column)]:
        empty = np.flatnonzero(gaps.all(axis=axis)) if wanted else np.arange(0)
        if len(empty):
            others = f", nor in {len(empty) - 1} more" if len(empty) > 1 else ""
            raise data.refusal(
                gaps.all(axis=1),
                "no values",
                f"{data.name} has no values in {describe(int(empty[0]))}{others}. "
                "Drop what is empty: nothing can be estimated from it.",
            )


def along_columns(values: Array, labels: Names | None, X: Data, name: str) -> Array:
    """Return one value for each column of X: by label if both have labels, and else as given."""
    axis = X.axis
    if labels is None or axis is None or labels == axis.labels:
        return values
    return values[positions(labels, axis, name)]


def check_same_order(ours: Any, theirs: Any, name: str) -> None:
    """Refuse, where things go by position, labels that are those of X in another order."""
    if ours is None or theirs is None or (hasattr(ours, "equals") and ours.equals(theirs)):
        return
    ours = as_names(ours)
    theirs = as_names(theirs)
    if ours != theirs and set(ours) == set(theirs):
        raise ValueError(
            f"{name} has the labels of X in another order. Align them with {name}.loc[...], or "
            "pass arrays to go by position."
        )


def check_aligned(X: Data, name: str, length: int, index: Any) -> None:
    """Refuse something given per row whose length or row labels differ from those of X."""
    n = X.values.shape[0]
    if length != n:
        raise ValueError(
            f"{X.name} has {n} rows but {name} has {length}. Pass one entry or row of {name} for "
            f"each row of {X.name}; if the samples are in columns, transpose."
        )
    if not hasattr(X.rows, "equals") or index is None or X.rows.equals(index):
        return
    if in_columns(index, X.columns) and not in_columns(X.rows, X.columns):
        raise ValueError(f"X seems to have its samples in columns, as {name} names them. Pass X.T.")
    # pandas also tells equal labels apart by the type that stores them.
    for i, (ours, theirs) in enumerate(zip(as_names(X.rows), as_names(index), strict=True)):
        if ours != theirs and not _are_one_instant(X.rows[i], index[i]):
            raise ValueError(
                f"{X.name} and {name} have different row indexes: at position {i}, {ours!r} and "
                f"{theirs!r}. Align them with {name}.loc[{X.name}.index], or pass arrays to go by "
                "position."
            )


def _are_one_instant(ours: object, theirs: object) -> bool:
    return isinstance(ours, datetime) and ours == theirs

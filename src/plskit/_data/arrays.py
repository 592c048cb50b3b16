"""Anything that users pass as a table of numbers, read into one form."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from plskit._data.frames import Names, as_names, is_frame, is_series, labelled, positions, unpack
from plskit._linalg.algebra import Array, Index
from plskit._linalg.matrix import SMALL, Raw, is_sparse, spans


class _Array(Protocol):
    def __array__(self) -> NDArray[Any]: ...


class _Sparse(Protocol):
    def toarray(self) -> object: ...


class _Lazy(Protocol):
    def collect(self) -> object: ...


class _Convertible(Protocol):
    def to_pandas(self) -> object: ...


# Nested lists, an array or a dataframe, a SciPy sparse matrix, a lazy frame, or an Arrow table.
TableLike: TypeAlias = Sequence[Any] | _Array | _Sparse | _Lazy | _Convertible

SKIP_HINT = 'Pass missing="skip" when fitting to work around them.'


class Data(NamedTuple):
    """A two-dimensional table. `flat` records that it came as a vector."""

    values: Raw
    name: str
    columns: Names | None = None
    rows: Any = None
    flat: bool = False

    def take(self, rows: slice | Index) -> "Data":
        """Return some rows, which keep their labels or numbers."""
        if self.rows is not None:
            labels = self.rows[rows] if isinstance(rows, slice) else np.asarray(self.rows)[rows]
        else:
            labels = range(self.values.shape[0])[rows] if isinstance(rows, slice) else rows
        return self._replace(values=self.values[rows], rows=labels)

    def pieces(self, entries: int = SMALL) -> Iterator["Data"]:
        """Yield the table in blocks of rows."""
        n, p = self.values.shape
        if is_sparse(self.values) or n * p <= entries:
            yield self
        else:
            yield from map(self.take, spans(n, max(entries // p, min(256, n // 16))))

    def row(self, i: int) -> str:
        """Name row i for a message."""
        return f"row {int(i) if self.rows is None else as_names([self.rows[i]])[0]!r}"

    def column(self, j: int) -> str:
        """Name column j for a message."""
        return f"column {int(j) if self.columns is None else self.columns[j]!r}"

    def place(self, i: int, j: int) -> str:
        """Name an entry for a message."""
        return self.row(i) if self.flat else f"{self.row(i)}, {self.column(j)}"


def read(
    table: TableLike | None, name: str, wanted: Names | None = None, as_row: bool = False
) -> Data:
    """Read a table of real numbers, without copying where that can be avoided.

    A dataframe gives its `wanted` columns. A vector is a column, or with `as_row` a row.
    """
    if type(table) is np.ndarray and table.ndim == 2 and table.dtype.char == "d":
        return Data(table, name)
    if isinstance(table, Data):
        return table
    value, rows, has_columns = labelled(table)
    columns = None
    flat = False
    if is_series(value) and as_row and rows is not None:
        value = value.to_frame().T.infer_objects()
        rows = value.index
    if is_series(value):
        values, labels = unpack(value.to_frame(), name, None)
        columns = None if value.name in (None, "") else labels
        value = values[:, 0]
        flat = True
    elif is_frame(value):
        value, columns = unpack(value, name, wanted if has_columns else None)
        columns = columns if has_columns else None
    values = _as_csr(value, name) if is_sparse(value) else _as_array(value, name)
    if values.ndim == 1:
        values, flat = (values[None], False) if as_row else (values[:, None], True)
        columns, rows = (None, None) if as_row else (columns, rows)
    if values.ndim != 2:
        raise ValueError(
            f"{name} has shape {values.shape}, but must have one row per sample and one column "
            f"per variable. Reshape it, for example with {name}.reshape(-1, {name}.shape[-1])."
        )
    data = Data(values, name, columns, rows, flat)
    return data if values.dtype.kind in "biuf" else data._replace(values=_from_objects(data))


def _as_csr(value: Any, name: str) -> Raw:
    from scipy.sparse import csr_array

    if value.dtype.kind == "c":
        raise ValueError(f"{name} holds complex numbers. Pass their real part or their magnitude.")
    if value.ndim == 1:
        return value.toarray()
    matrix = csr_array(value, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    return matrix


def _as_array(value: Any, name: str) -> Any:
    if value is None or isinstance(value, str | bytes | dict | set | Iterator):
        raise TypeError(
            f"{name} must be an array or a dataframe of numbers, not {type(value).__name__}."
        )
    masked = hasattr(value, "filled") or (
        isinstance(value, list | tuple) and any(hasattr(row, "filled") for row in value)
    )
    try:
        values: Any = np.ma.asarray(value) if masked else np.asarray(value)
    except ValueError as error:
        raise ValueError(f"The rows of {name} differ in length. Make them equal.") from error
    if masked:
        values = np.asarray(
            values.astype(float if values.dtype.kind in "biuf" else object).filled(np.nan)
        )
    if values.dtype.kind == "U" and isinstance(value, list | tuple):
        return np.array(value, dtype=object)  # so that the message points at the text itself
    return values.astype(np.float64) if values.dtype == np.longdouble else values


def _from_objects(data: Data) -> Array:
    values = data.values
    numbers = (Real, Decimal, np.bool_, type(None))
    if values.dtype.kind == "O":
        if all(issubclass(kind, numbers) for kind in set(map(type, values.flat))):
            return np.asarray(values.astype(np.float64))
        i, j = next(at for at, entry in np.ndenumerate(values) if not isinstance(entry, numbers))
    elif not values.size:
        return np.zeros(values.shape)
    else:
        first = np.argmax(values.imag != 0) if values.dtype.kind == "c" else 0
        i, j = divmod(int(first), values.shape[1])
    entry = values[i, j]
    if isinstance(entry, complex | np.complexfloating):
        kind = "complex numbers"
        remedy = "Pass their real part or their magnitude."
    elif isinstance(entry, str | bytes):
        kind = "text"
        remedy = "Drop it or convert it to numbers; for class labels, use classify."
    else:
        kind = f"{type(entry).__name__} values"
        remedy = "Drop them or convert them to numbers."
    raise ValueError(f"{data.name} holds {kind}: {entry!s} at {data.place(i, j)}. {remedy}")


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
        _refuse(data, np.isnan, "missing", remedy)
    return True


def _refuse(data: Data, test: Any, kind: str, remedy: str) -> None:
    count = 0
    first = ""
    for piece in data.pieces():
        if is_sparse(piece.values):
            entries = piece.values.tocoo()
            found = test(entries.data)
            rows = entries.row[found]
            columns = entries.col[found]
        else:
            rows, columns = np.divmod(np.flatnonzero(test(piece.values)), piece.values.shape[1])
        if len(rows) and not count:
            first = piece.place(int(rows[0]), int(columns[0]))
        count += len(rows)
    if count:
        what = f"1 {kind} value, at" if count == 1 else f"{count} {kind} values, the first at"
        raise ValueError(f"{data.name} has {what} {first}. {remedy}")


def gap_shares(data: Data, possible: bool) -> Array:
    """Return the share of each row that is missing, without looking unless gaps are possible."""
    if not possible or is_sparse(data.values):
        return np.zeros(data.values.shape[0])
    return np.concatenate([np.isnan(piece.values).mean(axis=1) for piece in data.pieces()])


def check_not_empty(data: Data, rows: bool = True, columns: bool = True) -> None:
    """Refuse a row or a column in which every entry is missing."""
    gaps = np.isnan(data.values)
    for wanted, axis, describe in [(rows, 1, data.row), (columns, 0, data.column)]:
        empty = np.flatnonzero(gaps.all(axis=axis)) if wanted else np.arange(0)
        if len(empty):
            others = f", nor in {len(empty) - 1} more" if len(empty) > 1 else ""
            raise ValueError(
                f"{data.name} has no values in {describe(int(empty[0]))}{others}. "
                "Drop what is empty: nothing can be estimated from it."
            )


def along_columns(values: Array, labels: Names | None, X: Data, name: str) -> Array:
    """Return one value for each column of X: by label if both have labels, and else as given."""
    if labels is None or X.columns is None or labels == X.columns:
        return values
    return values[positions(labels, X.columns, name)]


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
            f"X has {n} rows but {name} has {length}. Pass one entry or row of {name} for each "
            "row of X; if the samples are in columns, transpose."
        )
    if not hasattr(X.rows, "equals") or index is None or X.rows.equals(index):
        return
    # pandas also tells equal labels apart by the type that stores them.
    for i, (ours, theirs) in enumerate(zip(as_names(X.rows), as_names(index), strict=True)):
        if ours != theirs:
            raise ValueError(
                f"X and {name} have different row indexes: at position {i}, {ours!r} and "
                f"{theirs!r}. Align them with {name}.loc[X.index], or pass arrays to go by "
                "position."
            )

"""Anything that users pass as a table of numbers, read into one form."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from plskit._data.axis import Axis
from plskit._data.frames import is_frame, is_series, labelled, unpack
from plskit._data.labels import Names, as_names, listing
from plskit._data.sheets import explained, has_decimal_comma, remedy_for_text
from plskit._linalg.algebra import Array, Index, Mask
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
# X may also be a dictionary of those, its blocks.
type TableLike = Sequence[Any] | Mapping[Any, Any] | _Array | _Sparse | _Lazy | _Convertible
type OptionalTable = TableLike | None

_NUMBERS = (Real, Decimal, np.bool_, type(None))


class UnusableRows(ValueError):
    """An error that some `rows` of a table have caused, for this `reason`. The others are fine."""

    rows: Any
    reason: str


class Data(NamedTuple):
    """A two-dimensional table. `flat` records that it came as a vector.

    `kept` holds the positions that its columns had, once a step has chosen among them. `reading`
    is what was decided about the labels of the whole training table.
    """

    values: Raw
    name: str
    columns: Names | None = None
    rows: Any = None
    flat: bool = False
    kept: Index | None = None
    reading: Axis | None = None

    @property
    def axis(self) -> Axis | None:
        """What the labels of the columns are, if there are any."""
        if self.columns is None:
            return None
        if self.reading and self.reading.labels == self.columns:
            return self.reading
        return Axis.of(self.columns, self.values)

    def decided(self) -> Data:
        """Return the table with the reading of its labels fixed, for all its parts to follow."""
        return self if self.columns is None else self._replace(reading=self.axis)

    def only(self, kept: Index) -> Data:
        """Return some columns, which keep their labels and their reading."""
        reading = self.axis.take(kept) if self.reading and self.axis else None
        return self._replace(
            values=self.values[:, kept] if is_sparse(self.values) else self.values.take(kept, 1),
            columns=self.columns and tuple(map(self.columns.__getitem__, kept.tolist())),
            kept=kept if self.kept is None else self.kept[kept],
            reading=reading,
        )

    def take(self, rows: slice | Index) -> Data:
        """Return some rows, which keep their labels or numbers."""
        if self.rows is not None:
            labels = self.rows[rows] if isinstance(rows, slice) else np.asarray(self.rows)[rows]
        else:
            labels = range(self.values.shape[0])[rows] if isinstance(rows, slice) else rows
        return self._replace(values=self.values[rows], rows=labels)

    def pieces(self, entries: int = SMALL) -> Iterator[Data]:
        """Yield the table in blocks of rows."""
        n, p = self.values.shape
        if is_sparse(self.values) or n * p <= entries:
            yield self
        else:
            yield from map(self.take, spans(n, max(entries // p, min(256, n // 16))))

    def refusal(self, unusable: Mask, reason: str, message: str) -> UnusableRows:
        """Return the error for the marked rows."""
        error = UnusableRows(message)
        error.rows = (
            np.flatnonzero(unusable) if self.rows is None else np.asarray(self.rows)[unusable]
        )
        error.reason = reason
        return error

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
    table: TableLike | None,
    name: str,
    wanted: Axis | None = None,
    as_row: bool = False,
    forgiving: bool = False,
    alone: bool = False,
) -> Data:
    """Read a table of real numbers, without copying where that can be avoided.

    A dataframe gives its `wanted` columns. A vector is a column, or with `as_row` a row. If
    `forgiving`, a stray cell of text becomes an infinity, which spoils only its row. Unless the
    table stands `alone`, its rows must come in a fixed order.
    """
    if type(table) is np.ndarray and table.dtype.char == "d":
        if table.ndim == 2:
            return Data(table, name)
        if table.ndim == 1:
            return Data(table[None], name) if as_row else Data(table[:, None], name, flat=True)
    if isinstance(table, Data):
        return table
    value, rows, has_columns = labelled(table, alone)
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
    if values.dtype.kind in "biuf":
        return data
    with explained(columns, name):
        return data._replace(values=_from_objects(data, forgiving))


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
    if isinstance(value, Mapping) and name == "X":
        raise TypeError(
            f"X must be an array or a dataframe here, not {type(value).__name__}. "
            "Pass one of its blocks, or join them."
        )
    if value is None or isinstance(value, str | bytes | Mapping | set | Iterator):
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


def _from_objects(data: Data, forgiving: bool) -> Array:
    values = data.values
    if values.dtype.kind == "O":
        kinds = set(map(type, values.flat))
        if any(kind.__name__ == "NAType" for kind in kinds):
            is_gap = np.vectorize(lambda entry: type(entry).__name__ == "NAType")
            return _from_objects(
                data._replace(values=np.where(is_gap(values), None, values)), forgiving
            )
        if all(issubclass(kind, _NUMBERS) for kind in kinds):
            return np.asarray(values.astype(np.float64))
        if all(issubclass(kind, (*_NUMBERS, str)) for kind in kinds):
            return _from_text(data, forgiving)
        i, j = next(at for at, entry in np.ndenumerate(values) if not isinstance(entry, _NUMBERS))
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


def _from_text(data: Data, forgiving: bool) -> Array:
    """Name the cell that made a reader take numbers for text, or the columns that are text."""
    values = data.values
    is_text = np.vectorize(lambda entry: isinstance(entry, str))(values)
    numbers = np.zeros(values.shape)
    numbers[~is_text] = values[~is_text]
    numbers[is_text] = list(map(_number_or_infinity, values[is_text]))
    stray = is_text & np.isinf(numbers)
    if forgiving and 0 < 2 * np.count_nonzero(stray.any(axis=1)) <= len(values):
        return numbers
    i, j = np.argwhere(stray if stray.any() else is_text)[0].tolist()
    cell, wordy = (
        values[i, j],
        np.flatnonzero((stray | np.isnan(numbers)).all(axis=0) & stray.any(axis=0)),
    )
    if not stray.any():
        remedy = "Its numbers are stored as text: convert them, for example with astype(float)."
    elif j not in wordy or has_decimal_comma(cell):
        remedy = remedy_for_text(cell)
    elif data.columns is None or data.flat:
        remedy = "Drop it or convert it to numbers; for class labels, use classify."
    else:
        raise ValueError(
            f"{data.name} has columns that are not real numbers: "
            f"{listing([data.columns[j] for j in wordy])} (the first holds the text {cell!r}). "
            "Drop them, make them the index, or encode them as numbers."
        )
    if stray[i].mean() > 0.5 and stray.any(axis=1).sum() < 3 < min(values.shape):
        remedy = "That row seems to be a header, units or a footer. Drop it, or pass skiprows=."
    raise ValueError(f"{data.name} holds text: {cell} at {data.place(i, j)}. {remedy}")


def _number_or_infinity(text: str) -> float:
    try:
        return np.inf if "_" in text else float(text)
    except ValueError:
        return np.inf

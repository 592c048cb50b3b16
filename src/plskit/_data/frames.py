"""Labels and numbers from the tables of other libraries, with none of them imported."""

import re
from typing import Any, NamedTuple

import numpy as np

from plskit._data.axis import Axis, written
from plskit._data.labels import Names, as_names, listing
from plskit._data.matching import positions
from plskit._data.numerals import Affixes
from plskit._data.sheets import check_read_well, explained, in_columns
from plskit._linalg.algebra import Index

_QUOTED = re.compile(r'"[^"]*"')
# The operations after which polars promises no order of the rows.
_REORDERS = re.compile(
    r"^(?!.*ASOF).*JOIN|SORT BY(?!.*maintain_order: true)|maintain_order: false"
    r"|\.(shuffle|sample|unique)\w*\(",
    re.MULTILINE,
)


class Labelled(NamedTuple):
    """A table in memory, and which of its axes came with labels."""

    value: Any
    rows: Any
    has_columns: bool = True


def labelled(value: Any, alone: bool = False) -> Labelled:
    """Bring a lazy or foreign table into memory, as pandas or polars holds one.

    Dask collections have `compute`, and lazy frames `collect`. Arrow, xarray and most other
    libraries with labels have `to_pandas`. A table that stands `alone` is paired with no other.
    """
    if not alone:
        check_order_is_fixed(value)
    if hasattr(type(value), "__dask_graph__"):
        value = value.compute()
    elif hasattr(type(value), "collect"):
        value = value.collect()
    if not hasattr(type(value), "to_pandas") or is_frame(value) or is_series(value):
        return Labelled(value, row_index(value))
    if hasattr(type(value), "data_vars"):  # the coordinates of an xarray Dataset are no variables
        value = value.reset_coords(drop=True)
    value = value.to_pandas()
    rows = row_index(value)
    has_columns = not is_numbering(getattr(value, "columns", None))
    return Labelled(value, None if is_numbering(rows) else rows, has_columns)


def check_order_is_fixed(table: Any) -> None:
    """Refuse a lazy table that may give its rows in another order each time that it is run."""
    if hasattr(type(table), "collect"):
        is_polars = type(table).__module__.startswith("polars")
        plan = _QUOTED.sub("", table.explain(optimized=False)) if is_polars else "JOIN"
        may_change, remedy = bool(_REORDERS.search(plan)), "collect"
    elif hasattr(type(table), "__dask_graph__"):
        tasks = table.__dask_graph__() or ()
        may_change, remedy = any("shuffle" in str(task) for task in tasks), "compute"
    else:
        return
    if may_change:
        raise ValueError(
            "This lazy table may give its rows in another order each time, as after a join, so "
            f"they cannot be paired with others. Call {remedy}() on the whole table first, and "
            "take X, Y and any groups from the result."
        )


def is_numbering(axis: Any) -> bool:
    """Tell whether pandas may have made these labels up, for an axis that had none."""
    return type(axis).__name__ == "RangeIndex" and (axis.start, axis.step) == (0, 1)


def is_frame(value: object) -> bool:
    """Tell whether `value` is a dataframe."""
    return all(hasattr(type(value), name) for name in ("columns", "dtypes", "to_numpy"))


def is_series(value: object) -> bool:
    """Tell whether `value` is one labelled column."""
    return hasattr(type(value), "to_frame") and hasattr(value, "name") and not is_frame(value)


def row_index(value: object) -> Any:
    """Return the row labels of a pandas object, or None."""
    index = getattr(value, "index", None)
    return index if hasattr(index, "equals") else None


def channels_of(table: Any, affixes: Affixes) -> Axis | None:
    """Return those columns of a dataframe that are numbers, with these affixes or else plain."""
    if not is_frame(table):
        return None
    columns = as_names(table.columns)
    for axis in written(columns, affixes), written(columns):
        if len(numbered := np.flatnonzero(~np.isnan(axis.values))) > 1:
            return axis if len(numbered) == len(columns) else axis.take(numbered)
    return None


def declared_order(labels: Any) -> Names | None:
    """Return the categories of a pandas categorical or a polars enum, if that is what it is."""
    kind = getattr(labels, "dtype", None)
    categories: Any = getattr(kind, "categories", None)
    return as_names(categories.to_list()) if hasattr(categories, "to_list") else None


def unpack(frame: Any, name: str, wanted: Axis | None) -> tuple[Any, Names]:
    """Return the values and column labels of a dataframe, with the wanted columns in order.

    Columns of text come as objects, to be judged entry by entry.
    """
    columns = as_names(frame.columns)
    pandas = hasattr(frame, "iloc")
    if wanted is None or columns != wanted.labels:
        check_read_well(columns, row_index(frame), name)
    if wanted is not None and columns != wanted.labels:
        with explained(columns, name):
            order = _places(columns, wanted, frame, name)
        if not np.array_equal(order, np.arange(len(columns))):
            frame = frame.take(order, axis=1) if pandas else frame[:, order.tolist()]
        columns = wanted.labels
    # polars takes longer to list the types of a wide frame than to copy it. One row shows them too.
    if not pandas and len(frame) and set(map(type, frame.row(0))) == {float}:
        return frame.to_numpy(), columns
    dtypes = frame.dtypes.tolist() if pandas else frame.dtypes
    kinds = set(dtypes)
    if pandas and all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in kinds):
        return frame.to_numpy(dtype=None if len(kinds) == 1 else np.float64), columns
    if unusable := {dtype for dtype in kinds if not (_is_numeric(dtype) or _is_text(dtype))}:
        bad = [j for j, dtype in enumerate(dtypes) if dtype in unusable]
        raise ValueError(
            f"{name} has columns that are not real numbers: {listing([columns[j] for j in bad])} "
            f"(the first is of type {dtypes[bad[0]]}). Drop them, or encode them as numbers."
        )
    has_text = any(map(_is_text, kinds))
    if not pandas:
        if has_text:
            return np.array(frame.rows(), dtype=object).reshape(frame.shape), columns
        floats = all(dtype.is_float() for dtype in kinds)
        frame = frame if floats else frame.cast(float)
        return frame.to_numpy(), columns
    if has_text:
        return frame.astype(object).to_numpy(na_value=np.nan), columns
    return frame.astype(np.float64).to_numpy(dtype=np.float64), columns


def _places(columns: Names, wanted: Axis, frame: Any, name: str) -> Index:
    try:
        return positions(columns, wanted, name)
    except ValueError as error:
        first_column = frame[frame.columns[0]] if columns else None
        rows = row_index(frame)
        labels = wanted.labels
        if len(labels) > 1 and (in_columns(rows, labels) or in_columns(first_column, labels)):
            raise ValueError(
                f"{name} seems to have its samples in columns: the labels that are needed run down "
                "its rows. Make them the index, and transpose it."
            ) from error
        raise


def _is_numeric(dtype: Any) -> bool:
    if hasattr(dtype, "is_numeric"):
        return bool(dtype.is_numeric()) or str(dtype) in ("Boolean", "Null")
    return dtype.kind in "biuf" or str(dtype).startswith("decimal")


def _is_text(dtype: Any) -> bool:
    return str(dtype).lower().startswith(("str", "object", "large_string"))

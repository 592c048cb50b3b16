"""Labels and numbers from the tables of other libraries, with none of them imported."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Label: TypeAlias = str | int | float
Names: TypeAlias = tuple[Label, ...]


class Labelled(NamedTuple):
    """A table in memory, and which of its axes came with labels."""

    value: Any
    rows: Any
    has_columns: bool = True


def labelled(value: Any) -> Labelled:
    """Bring a lazy or foreign table into memory, as pandas or polars holds one.

    Dask collections have `compute`, and lazy frames `collect`. Arrow, xarray and most other
    libraries with labels have `to_pandas`.
    """
    if hasattr(type(value), "__dask_graph__"):
        value = value.compute()
    elif hasattr(type(value), "collect"):
        value = value.collect()
    if not hasattr(type(value), "to_pandas") or is_frame(value) or is_series(value):
        return Labelled(value, row_index(value))
    value = value.to_pandas()
    rows = row_index(value)
    has_columns = not _is_numbering(getattr(value, "columns", None))
    return Labelled(value, None if _is_numbering(rows) else rows, has_columns)


def _is_numbering(axis: object) -> bool:
    """Tell whether pandas has made these labels up, for an axis that had none."""
    return type(axis).__name__ == "RangeIndex"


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


def declared_order(labels: Any) -> Names | None:
    """Return the categories of a pandas categorical or a polars enum, if that is what it is."""
    kind = getattr(labels, "dtype", None)
    categories: Any = getattr(kind, "categories", None)
    return as_names(categories.to_list()) if hasattr(categories, "to_list") else None


def as_names(labels: Any) -> Names:
    """Return labels as text and numbers, which any file or plot can hold."""
    labels = labels.tolist() if hasattr(labels, "tolist") else labels
    if set(map(type, labels)) <= {str, int}:
        return tuple(labels)
    plain = (label.item() if isinstance(label, np.number) else label for label in labels)
    return tuple(
        label if isinstance(label, int | float) and label - label == 0 else str(label)
        for label in plain
    )


def listing(labels: Sequence[object], most: int = 5) -> str:
    """Return the first few labels, for a message."""
    more = f" and {len(labels) - most} more" if len(labels) > most else ""
    return ", ".join(map(repr, labels[:most])) + more


def positions(found: Names, wanted: Sequence[Label], name: str) -> list[int]:
    """Return where each wanted label stands among those found."""
    places = {label: j for j, label in enumerate(found)}
    if missing := [label for label in wanted if label not in places]:
        raise ValueError(
            f"{name} lacks {len(missing)} of the columns needed: {listing(missing)}. "
            f"It has {listing(found, 3)}. Add or rename them, or pass an array to go by position."
        )
    counts = Counter(found)
    needed = Counter(wanted)
    if repeated := [label for label in needed if counts[label] > 1 or needed[label] > 1]:
        raise ValueError(
            f"The columns of {name} cannot be matched by name, since {listing(repeated)} "
            "names more than one. Give each column its own name, or keep the original order."
        )
    return [places[label] for label in wanted]


def unpack(frame: Any, name: str, wanted: Names | None) -> tuple[Any, Names]:
    """Return the values and column labels of a dataframe, with the wanted columns in order."""
    columns = as_names(frame.columns)
    pandas = hasattr(frame, "iloc")
    if wanted is not None and columns != wanted:
        order = positions(columns, wanted, name)
        frame = frame.iloc[:, order] if pandas else frame[:, order]
        columns = wanted
    dtypes = frame.dtypes.tolist() if pandas else frame.dtypes
    kinds = set(dtypes)
    if unusable := {dtype for dtype in kinds if not _is_numeric(dtype)}:
        bad = [j for j, dtype in enumerate(dtypes) if dtype in unusable]
        raise ValueError(
            f"{name} has columns that are not real numbers: {listing([columns[j] for j in bad])} "
            f"(the first is of type {dtypes[bad[0]]}). Drop them, or encode them as numbers."
        )
    if not pandas:
        floats = all(dtype.is_float() for dtype in kinds)
        return (
            frame if floats else frame.cast(dict.fromkeys(frame.columns, float))
        ).to_numpy(), columns
    if any(dtype == np.dtype(object) for dtype in kinds):
        return frame.to_numpy(dtype=object, na_value=np.nan), columns
    if all(isinstance(dtype, np.dtype) for dtype in kinds):
        return frame.to_numpy(dtype=None if len(kinds) == 1 else np.float64), columns
    return frame.to_numpy(dtype=np.float64, na_value=np.nan), columns


def _is_numeric(dtype: Any) -> bool:
    if hasattr(dtype, "is_numeric"):
        return bool(dtype.is_numeric()) or str(dtype) in ("Boolean", "Null")
    # A column of plain objects is judged entry by entry.
    return dtype.kind in "biuf" or (isinstance(dtype, np.dtype) and dtype.kind == "O")


def numeric_axis(labels: Names) -> NDArray[np.float64] | None:
    """Return labels such as 1450.0, "1450" or "1450 nm" as numbers, or None if any is not one."""
    try:
        axis = np.array([float(str(label).removesuffix("nm")) for label in labels])
    except ValueError:
        return None
    return axis if np.isfinite(axis).all() else None

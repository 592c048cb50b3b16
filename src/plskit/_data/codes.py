"""Labels that are given per row, such as classes and groups, as codes."""

from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plskit._data.arrays import Data
from plskit._data.checks import check_aligned
from plskit._data.frames import is_frame, is_series, labelled
from plskit._linalg.algebra import Index


def encode(labels: Any, name: str, X: Data) -> tuple[NDArray[Any], Index]:
    """Return the distinct labels, sorted if they can be, and each row's position among them."""
    labels, index, _ = labelled(labels)
    if is_series(labels) or is_frame(labels):
        values = labels.to_numpy()
    elif isinstance(labels, list | tuple) and (
        len(kinds := set(map(type, labels))) > 1 or kinds == {tuple}
    ):
        values = np.fromiter(labels, dtype=object, count=len(labels))
    elif hasattr(labels, "filled") and labels.mask.any():
        values = np.where(labels.mask, None, labels.astype(object))
    else:
        values = np.asarray(labels)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise ValueError(f"{name} has shape {values.shape}. Pass one label for each row of X.")
    check_aligned(X, name, len(values), index)
    objects = values.dtype == object
    one_by_one = objects or values.dtype.kind == "T"  # NumPy's strings hold any marker for a gap
    missing = [_is_missing(label) for label in values] if one_by_one else values != values
    if np.any(missing):
        where = X.row(int(np.argmax(missing)))
        raise ValueError(f"{name} is missing at {where}. Give every row a label, or drop the row.")
    if objects or values.dtype.kind in "UT":
        return _merged(*_distinct(values), name, X)
    if values.dtype.kind == "i" and len(values) and 0 <= values.min() <= values.max() < len(values):
        used = np.bincount(values) > 0  # small whole numbers need no sorting
        return np.flatnonzero(used).astype(values.dtype), (used.cumsum() - 1)[values]
    return np.unique(values, return_inverse=True)


def _distinct(values: NDArray[Any]) -> tuple[NDArray[Any], Index]:
    if values.dtype != object:
        return np.unique(values, return_inverse=True)
    distinct = list(dict.fromkeys(values))
    with suppress(TypeError):  # labels without an order keep that of their first appearance
        distinct = sorted(distinct)
    codes = {label: code for code, label in enumerate(distinct)}
    return np.fromiter(distinct, dtype=object), np.fromiter(map(codes.get, values), dtype=np.intp)


def _merged(distinct: NDArray[Any], codes: Index, name: str, X: Data) -> tuple[NDArray[Any], Index]:
    """Refuse blank labels, and give those that differ by spaces or type their commonest form."""
    keys = list(map(spelling, distinct.tolist()))
    if "" in keys:
        where = X.row(int(np.argmax(codes == keys.index(""))))
        raise ValueError(
            f"{name} is missing at {where}: it is blank. Give every row a label, or drop the row."
        )
    if len(set(keys)) == len(keys):
        return distinct, codes
    commonest = {keys[code]: code for code in np.argsort(np.bincount(codes), kind="stable")}
    kept, merged = np.unique([commonest[key] for key in keys], return_inverse=True)
    return distinct[kept], merged[codes]


def spelling(label: object) -> object:
    """Return what two labels share if they differ only by outer spaces or by type."""
    if isinstance(label, Real) and not isinstance(label, bool) and float(label).is_integer():
        return str(int(label))  # type: ignore[call-overload]
    return str(label).strip() if isinstance(label, str | Real) else label


def _is_missing(label: Any) -> bool:
    # pandas' NA cannot say whether it equals itself.
    return label is None or type(label).__name__ == "NAType" or bool(label != label)

"""The rows that a user names: by a mask, by their labels, or by their positions."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plskit._data.arrays import Data, TableLike
from plskit._data.checks import check_aligned
from plskit._data.frames import labelled
from plskit._data.labels import as_names, listing
from plskit._data.render import label_text, row_labels
from plskit._linalg.algebra import Mask

type Rows = TableLike | Hashable


def row_mask(X: Data, rows: Rows | None, labels: Rows | None, positions: Rows | None) -> Mask:
    """Return the mask (n,) of the rows of X that exactly one of the arguments names."""
    if sum(given is not None for given in (rows, labels, positions)) != 1:
        raise TypeError("Pass exactly one of rows, labels= and positions=.")
    if labels is not None:
        return _by_label(X, _listed(labels, X))
    if positions is not None:
        return _by_position(X, _listed(positions, X))
    chosen = _listed(rows, X)
    if chosen.dtype == bool or _are_flags(chosen, X):
        check_aligned(X, "rows", len(chosen), labelled(rows).rows)
        return chosen.astype(bool)
    if chosen.dtype.kind not in "iu":
        return _by_label(X, chosen)
    own = _own_labels(X)
    if own.dtype.kind not in "iufO" or not np.isin(chosen, own).any():
        return _by_position(X, chosen)
    if chosen.max() >= len(own):
        return _by_label(X, chosen)
    mask = _by_position(X, chosen)
    counts_from_the_end = not np.isin(chosen[chosen < 0], own).all()
    if not (counts_from_the_end or np.array_equal(mask, np.isin(own, chosen))):
        numbers = listing(chosen.tolist())
        raise ValueError(
            f"The numbers {numbers} name some rows as labels, and others as positions. Say which "
            f"you mean: without(labels=[{numbers}]) or without(positions=[{numbers}]). Results "
            "print labels."
        )
    return mask


def _are_flags(entries: NDArray[Any], X: Data) -> bool:
    """Tell whether the entries are a 0 or a 1 for each row."""
    is_one_each = entries.dtype.kind in "iu" and len(entries) == X.values.shape[0]
    return bool(is_one_each and np.isin(entries, [0, 1]).all())


def _own_labels(X: Data) -> NDArray[Any]:
    return row_labels(X.rows, X.values.shape[0])


def _listed(given: Any, X: Data) -> NDArray[Any]:
    """Return the entries. A tuple is one label where the rows have tuples as theirs."""
    if isinstance(given, tuple) and isinstance(_own_labels(X)[0], tuple):
        given = given if given and isinstance(given[0], tuple) else [given]
    if isinstance(given, tuple) and len(given) == 1 and isinstance(given[0], np.ndarray):
        return given[0]  # as np.where gives it
    if isinstance(given, list | tuple | set | frozenset):
        is_plain = set(map(type, given)) <= {bool} or all(map(_is_whole, given))
        return np.array(list(given)) if is_plain and given else np.fromiter(given, dtype=object)
    values = np.ravel(labelled(given).value)
    is_whole = values.dtype == object and len(values) and all(map(_is_whole, values))
    return values.astype(np.intp) if is_whole else values


def _is_whole(entry: object) -> bool:
    return isinstance(entry, int | np.integer | np.bool_)


def _by_position(X: Data, positions: NDArray[Any]) -> Mask:
    n = X.values.shape[0]
    mask = np.zeros(n, dtype=bool)
    if not positions.size:
        return mask
    if positions.dtype.kind not in "iu" or not -n <= positions.min() <= positions.max() < n:
        raise ValueError(
            f"{listing(positions.tolist())} are no positions among {n} rows. Count from 0, or pass "
            "labels=."
        )
    mask[positions] = True
    return mask


def _by_label(X: Data, labels: NDArray[Any]) -> Mask:
    own = _own_labels(X)
    if labels.dtype == bool and own.dtype != bool:
        raise ValueError("labels= holds a mask. Pass it as without(mask).")
    if own.dtype.kind == "M":
        for text in (label for label in labels if isinstance(label, str)):
            period = np.datetime64(text)
            if len(np.unique(own[own.astype(period.dtype) == period])) > 1:
                raise ValueError(f"'{text}' is a period with several times in it. Pass a mask.")
    if own.dtype.kind in "mM":
        labels = labels.astype(own.dtype)
    places: dict[object, list[int]] = {}
    for place, label in enumerate(own):
        for key in {label, label_text(label)}:  # a label also goes by how it prints
            places.setdefault(key, []).append(place)
    if unknown := [label for label in labels if label not in places]:
        raise ValueError(
            f"No row has the label {listing(as_names(unknown))}. The labels are "
            f"{listing(as_names(own[:3]))} and so on."
        )
    mask = np.zeros(len(own), dtype=bool)
    mask[[place for label in labels for place in places[label]]] = True
    return mask

"""Tables in blocks: a dictionary of tables, or a dataframe whose columns have two levels."""

from ast import literal_eval
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain
from typing import Any, TypeGuard

import numpy as np

from plskit._data.arrays import Data, TableLike, read
from plskit._data.axis import Axis
from plskit._data.checks import check_aligned, gap_shares
from plskit._data.frames import check_order_is_fixed, is_frame, is_series
from plskit._data.labels import Label, Names, Pair, are_pairs, as_names, as_pairs, by_block, listing
from plskit._data.options import check_result_size
from plskit._linalg.algebra import Array, Index
from plskit._linalg.matrix import dense, is_sparse

_NO_BLOCKS = (
    "X is not in blocks. Pass a dictionary of tables, or a dataframe whose columns have two levels."
)


def is_dictionary(table: object) -> TypeGuard[Mapping[Any, Any]]:
    """Tell whether this maps names to tables. An xarray Dataset maps them to its columns."""
    return isinstance(table, Mapping) and not hasattr(table, "to_pandas")


def has_blocks(table: object) -> bool:
    """Tell whether a table is in blocks, or could be taken so."""
    return is_dictionary(table) or getattr(_column_labels(table), "nlevels", 1) == 2


def _column_labels(table: object) -> Any:
    """Return those of a dataframe, or of a series that is one row of it."""
    if is_series(table):
        return getattr(table, "index", ())
    return getattr(table, "columns", ()) if is_frame(table) else ()


def check_can_be_paired(X: object) -> None:
    """Refuse a lazy table or block that may give its rows in any order."""
    for table in X.values() if is_dictionary(X) else [X]:
        check_order_is_fixed(table)


def read_blocks(
    table: Any, wanted: Axis | None = None, forgiving: bool = False, alone: bool = False
) -> Data:
    """Read blocks into one table, whose labels are pairs. Those `wanted` are found by name."""
    if not is_dictionary(table):
        if not has_blocks(table):
            return with_pairs(read(table, "X", alone=alone))
        table = table.to_frame().T if is_series(table) else table
        if wanted is None:
            pairs = tuple(Pair(*as_names(levels)) for levels in table.columns)
            return read(table, "X", alone=alone)._replace(columns=pairs)
        table = {name: table[name] for name in table.columns.unique(0)}
    given = dict(zip(as_names(list(table)), table.values(), strict=True))
    if not given:
        raise ValueError("X is an empty dictionary. Pass one table for each block.")
    alone = alone and len(given) == 1
    if wanted is None:
        parts = {name: read(own, f"X[{name!r}]", alone=alone) for name, own in given.items()}
        return joined(parts)
    blocks = by_block(wanted.labels)
    if missing := [name for name in blocks if name not in given]:
        raise ValueError(
            f"X lacks the block {listing(missing)}. It has {listing(list(given))}. "
            "Add or rename it."
        )
    assert wanted.blocks is not None
    parts = {
        name: _wanted_block(given[name], name, wanted.blocks[name], own, forgiving, alone)
        for name, (_, own) in blocks.items()
    }
    data = joined(parts)
    places = np.concatenate([places for places, _ in blocks.values()])
    if np.any(np.diff(places) < 0):
        data = data.only(np.argsort(places))
    return Data(data.values, "X", wanted.labels, data.rows)


def _wanted_block(
    table: TableLike, name: Label, whole: Axis, own: Names, forgiving: bool, alone: bool
) -> Data:
    """Read the `own` columns of a block. An array may hold those alone, or the `whole` block."""
    kept = None
    if own != whole.labels:
        places = {label: place for place, label in enumerate(whole.labels)}
        kept = np.array([places[label] for label in own])
    wanted: Axis | None = whole if kept is None else whole.take(kept)
    labels = as_names(_column_labels(table))
    if _are_numbered(whole.labels) and not set(own) <= set(labels):  # it was an array in training
        wanted = None
    width = len(whole.labels)
    as_row = width > 1 or (is_series(table) and labels == own)
    data = read(table, f"X[{name!r}]", wanted, as_row, forgiving, alone)
    if kept is not None and data.values.shape[1] == width and not (wanted and data.columns):
        data = data.only(kept)
    if data.values.shape[1] != len(own):
        raise ValueError(
            f"{data.name} has {data.values.shape[1]:,} columns but the model was fitted on "
            f"{width:,}. Pass the same raw columns, with one row per sample."
        )
    return data._replace(columns=own)


def _are_numbered(labels: Names) -> bool:
    return labels == tuple(range(len(labels)))


def joined(parts: Mapping[Label, Data]) -> Data:
    """Put blocks side by side, having made sure that they have the same rows."""
    first = next((part for part in parts.values() if part.rows is not None), None)
    first = first or next(iter(parts.values()))
    labels = []
    for name, part in parts.items():
        n, p = part.values.shape
        if part is not first:
            check_aligned(first, part.name, n, part.rows)
        if not p:
            raise ValueError(f"{part.name} has no columns. Leave that block out.")
        if is_sparse(part.values):
            check_result_size(n * p, f"{part.name}, made dense,", "Fit that block alone.")
        labels.append(as_pairs(name, part.columns or tuple(range(p))))
    values = np.hstack([dense(part.values) for part in parts.values()])
    return Data(values, "X", tuple(chain.from_iterable(labels)), first.rows)


def with_pairs(X: Data) -> Data:
    """Return a table that came with two levels of columns, with pairs as its labels."""
    if X.columns is None:
        raise ValueError(_NO_BLOCKS)
    return X if are_pairs(X.columns) else X._replace(columns=paired(X.columns), reading=None)


@lru_cache(maxsize=16)
def paired(labels: Names) -> Names:
    """Undo the writing of two levels as text."""
    try:
        return tuple(Pair(*_two(literal_eval(str(label)))) for label in labels)
    except ValueError, SyntaxError, TypeError:
        raise ValueError(_NO_BLOCKS) from None


def _two(levels: object) -> Names:
    if not isinstance(levels, tuple):
        raise TypeError
    return as_names(levels)


def parted(X: Data) -> dict[Label, Data]:
    """Return the blocks of a table whose labels are pairs, each with its own axis."""
    assert X.columns is not None
    axes = (X.reading and X.reading.blocks) or {}
    parts = {}
    for name, (places, own) in by_block(X.columns).items():
        values = X.values[:, _as_slice(places)]
        is_whole = name not in axes or len(own) == len(axes[name].labels)
        labels = None if is_whole and _are_numbered(own) else own
        parts[name] = Data(values, "X", labels, X.rows, reading=axes.get(name))
    return parts


def _as_slice(places: Index) -> slice | Index:
    return slice(places[0], places[-1] + 1) if places[-1] - places[0] == len(places) - 1 else places


def shares_missing(X: Data) -> Array:
    """Return the share (n,) of each row that is missing. Every block counts alike."""
    parts = parted(X).values() if are_pairs(X.columns) else [X]
    return np.asarray(np.mean([gap_shares(part, True) for part in parts], axis=0))


@contextmanager
def in_block(name: Label) -> Iterator[None]:
    """Say in which block an error arose."""
    try:
        yield
    except ValueError as error:
        error.args = (f"In the block {name!r}: {error}",)
        raise

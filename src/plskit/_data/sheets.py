"""The usual mistakes in a table that came from a spreadsheet, told by their causes."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from plskit._data.axis import Axis, go_together, written
from plskit._data.labels import Names, as_names, listing
from plskit._linalg.algebra import Array, Mask

_SEPARATORS = {";": ";", "\t": "\\t", ",": ",", "|": "|"}
_DECIMAL_COMMA = re.compile(r"\s*[-+]?[0-9]*,[0-9]+([eE][-+]?[0-9]+)?\s*")
_UNNAMED = re.compile(r"Unnamed: [0-9]+|_duplicated_[0-9]+|__UNNAMED__[0-9]+|")
_LEAST_END = 3  # channels in a row, which scattered gaps seldom take
_MOST_KEYS = 3  # so many levels of an index may well be measurements, such as x, y and depth


def is_unnamed(label: object) -> bool:
    """Tell whether a reader has made this label up, for a blank cell in the header."""
    return isinstance(label, str) and _UNNAMED.fullmatch(label) is not None


def check_read_well(columns: Names, rows: Any, name: str) -> None:
    """Refuse a table of numbers whose labels leave no doubt that it was cut up wrongly."""
    if _lacks_its_header(columns) or _has_data_in_its_index(rows):
        raise ValueError(_wrong_separator(columns, name) or _title_above(columns, name))


@contextmanager
def explained(columns: Names | None, name: str) -> Iterator[None]:
    """Blame an error on the separator, if the labels suggest that it was the wrong one."""
    try:
        yield
    except ValueError as error:
        if cause := _wrong_separator(columns or (), name):
            raise ValueError(cause) from error
        raise


def _lacks_its_header(columns: Names) -> bool:
    """Tell whether the reader has made up all labels but those of a title's few cells."""
    if len(columns) < 3 or not is_unnamed(columns[-1]):
        return False
    return sum(map(is_unnamed, columns)) > max(1, 0.9 * len(columns) - 2)


def _has_data_in_its_index(rows: Any) -> bool:
    """Tell whether pandas has made an index of the cells for which the header had no label."""
    if getattr(rows, "nlevels", 1) <= _MOST_KEYS or any(rows.names) or not len(rows):
        return False
    is_data = (
        isinstance(cell, float) or ";" in str(cell) or "\t" in str(cell) for cell in rows[-1]
    )
    return sum(is_data) > _MOST_KEYS


def _title_above(columns: Names, name: str) -> str:
    return (
        f"{name} seems to have been read with a title or notes above its header: its labels are "
        f"({listing(columns, 3)}). Read the file again with skiprows= set to the number of lines "
        "above the header."
    )


def _wrong_separator(columns: Names, name: str) -> str:
    texts = [label for label in columns[:3] if isinstance(label, str)]
    for mark, spelled in _SEPARATORS.items():
        pieces = tuple(piece for text in texts for piece in text.split(mark))
        if len(pieces) < len(texts) + 2:
            continue
        # Decimal commas in the header cut it into several labels, which are all numbers.
        are_numbers = mark != "," and np.isnan(written(pieces).values).mean() < 0.5
        if len(columns) == 1 or are_numbers:
            decimal = "" if mark == "," else ', and decimal="," if its numbers have commas'
            return (
                f"{name} seems to have been read with the wrong separator: it has the label "
                f'{max(texts, key=len)[:40]!r}. Read the file again with sep="{spelled}"{decimal}.'
            )
    return ""


def in_columns(rows: Any, wanted: Names | None) -> bool:
    """Tell whether the labels that are wanted for the columns stand along the rows."""
    if rows is None or not wanted or len(rows) < len(wanted):
        return False
    labels = as_names(rows)
    numbers = np.isin(written(wanted).values.round(), written(labels).values.round())
    return set(wanted) <= set(labels) or bool(numbers.all())


def has_decimal_comma(cell: str) -> bool:
    """Tell whether a text is a number with a comma."""
    return _DECIMAL_COMMA.fullmatch(cell) is not None


def remedy_for_text(cell: str) -> str:
    """Say what to do about a cell of text among numbers."""
    if has_decimal_comma(cell):
        return 'Read the file again with decimal=",", or with thousands="," if that is meant.'
    return f"Correct the cell, or read the file again with na_values=[{cell!r}] to make it a gap."


def cause_of_gaps(X: Array, axis: Axis | None, name: str) -> str:
    """Return the cause and the remedy, if the gaps of X have a telling pattern, or nothing."""
    gaps = np.isnan(X)
    empty_rows = gaps.all(axis=1)
    empty_columns = gaps.all(axis=0)
    if stacked := stacked_axes(gaps, axis, name):
        return stacked
    if empty_rows.any() and gaps.shape[1] > 1:
        return (
            f"{empty_rows.sum():,} of its rows are empty, as spreadsheets often leave them. Drop "
            'them from the table with dropna(how="all"), before you take X and Y from it.'
        )
    if empty_columns.any() and len(gaps) > 1:
        labels = [axis.labels[j] if axis else j for j in np.flatnonzero(empty_columns).tolist()]
        return (
            f"Some columns are empty: {listing(labels)}. "
            f'Drop them with {name}.dropna(axis=1, how="all").'
        )
    return short_spectra(X, axis)


def short_spectra(X: Array, axis: Axis | None) -> str:
    """Return the message if some spectra lack an end that the others have, or nothing."""
    places = axis.values if axis and axis.has_order else np.arange(X.shape[1])
    order = np.argsort(places)
    if len(order) < _LEAST_END * 2:
        return ""
    ends = (order[:_LEAST_END], order[-_LEAST_END:])
    is_short = np.any([np.isnan(X[:, end]).all(axis=1) for end in ends], axis=0)
    if not is_short.any():
        return ""
    present = ~np.isnan(X[is_short][:, order])
    first, last = present.argmax(axis=1).max(), -1 - present[:, ::-1].argmax(axis=1).max()
    is_unbroken = present[:, first:last].size and present[:, first:last].all()
    if not is_unbroken or not ((axis and axis.is_spectral) or go_together(X[~is_short], order)):
        return ""
    low, high = places[order[[first, last]]]
    shared = (
        f"between=({low:g}, {high:g})" if axis and axis.has_order else f"slice({low}, {high + 1})"
    )
    return (
        f"{is_short.sum():,} spectra cover a shorter range than the others. Keep the range that "
        f"all share, with Columns({shared}) as the first step, or drop those rows."
    )


def stacked_axes(gaps: Mask, axis: Axis | None, name: str) -> str:
    """Return the message if rows from two files have each kept their own columns, or nothing."""
    if axis is None or np.count_nonzero(axis.is_channel) < 8:
        return ""
    if not (used := gaps.any(axis=1)).any():
        return ""
    first = gaps[(used & ~gaps.all(axis=1)).argmax()]
    has, lacks = (np.sort(axis.values[own & axis.is_channel]) for own in (~first, first))
    others = gaps[~gaps[:, first].any(axis=1)]
    if min(len(has), len(lacks)) < 4 or not len(others):
        return ""
    # The other rows have what this one lacks, and lack as much, in the same range.
    theirs = others.all(axis=0)
    between = np.count_nonzero((lacks > has[0]) & (lacks < has[-1]))
    if 2 * np.count_nonzero(theirs) < len(lacks) / 2 or 2 * between < len(lacks):
        return ""
    ours = int(np.flatnonzero(theirs)[0])
    twin = int(np.nanargmin(np.where(first, np.abs(axis.values - axis.values[ours]), np.nan)))
    return (
        f"{name} seems to be two files stacked on different axes: some rows have "
        f"{axis.labels[ours]!r} and others {axis.labels[twin]!r}. Give the files the same headers "
        "before you stack them, with set_axis if they differ by rounding alone, and else with "
        "preprocess.Resample."
    )

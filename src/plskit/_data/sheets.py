"""The usual mistakes in a table that came from a spreadsheet, told by their causes."""

import re
from typing import Any

import numpy as np

from plskit._data.axis import read_axis
from plskit._data.labels import Names, as_names, listing
from plskit._linalg.algebra import Mask

_SEPARATORS = {";": ";", "\t": "\\t", ",": ",", "|": "|"}
_DECIMAL_COMMA = re.compile(r"\s*[-+]?[0-9]*,[0-9]+([eE][-+]?[0-9]+)?\s*")
_UNNAMED = re.compile(r"Unnamed: [0-9]+|_duplicated_[0-9]+|__UNNAMED__[0-9]+|")
_TITLE = (
    "seems to have been read with a title or notes above its header: its labels are ({}). Read the "
    "file again with skiprows= set to the number of lines above the header."
)


def is_unnamed(label: object) -> bool:
    """Tell whether a reader has made this label up, for a blank cell in the header."""
    return isinstance(label, str) and _UNNAMED.fullmatch(label) is not None


def misread(columns: Names, rows: Any, name: str) -> str:
    """Return the message for a table that was cut up wrongly when it was read, or nothing."""
    texts = [label for label in (*columns[:3], *columns[-3:]) if isinstance(label, str)]
    ends_unnamed = len(columns) > 2 and is_unnamed(columns[-1])
    if ends_unnamed and sum(map(is_unnamed, columns)) > max(1, 0.9 * len(columns) - 2):
        return f"{name} {_TITLE.format(listing(columns, 3))}"
    is_all_in_the_index = getattr(rows, "nlevels", 1) > max(3, len(columns))
    for mark, spelled in _SEPARATORS.items():
        pieces = tuple(piece for text in texts for piece in text.split(mark))
        is_joined = len(pieces) > len(texts) + 2 and (
            len(columns) == 1 or (mark != "," and np.isnan(read_axis(pieces).values).mean() < 0.5)
        )
        if is_joined and (len(columns) > 1 or len(pieces) > 4 * len(texts) or is_all_in_the_index):
            return (
                f"{name} seems to have been read with the wrong separator: it has the label "
                f'{max(texts, key=len)[:40]!r}. Read the file again with sep="{spelled}"'
                + (', and decimal="," if its numbers have commas.' if mark != "," else ".")
            )
    return f"{name} {_TITLE.format(listing(columns, 3))}" if is_all_in_the_index else ""


def in_columns(rows: Any, wanted: Names | None) -> bool:
    """Tell whether the labels that are wanted for the columns stand along the rows."""
    if rows is None or not wanted or len(rows) < len(wanted):
        return False
    labels = as_names(rows)
    numbers = np.isin(read_axis(wanted).values.round(), read_axis(labels).values.round())
    return set(wanted) <= set(labels) or bool(numbers.all())


def has_decimal_comma(cell: str) -> bool:
    """Tell whether a text is a number with a comma."""
    return _DECIMAL_COMMA.fullmatch(cell) is not None


def remedy_for_text(cell: str) -> str:
    """Say what to do about a cell of text among numbers."""
    if has_decimal_comma(cell):
        return 'Read the file again with decimal=",", or with thousands="," if that is meant.'
    return f"Correct the cell, or read the file again with na_values=[{cell!r}] to make it a gap."


def cause_of_gaps(gaps: Mask, columns: Names | None, name: str) -> str:
    """Return the cause and the remedy, if the gaps (n, p) have a telling pattern, or nothing."""
    empty_rows = gaps.all(axis=1)
    empty_columns = gaps.all(axis=0)
    rest = gaps[~empty_rows][:, ~empty_columns]
    if stacked := stacked_axes(gaps, columns, name):
        return stacked
    if empty_rows.any() and gaps.shape[1] > 1:
        return (
            f"{empty_rows.sum():,} of its rows are empty, as spreadsheets often leave them. Drop "
            'them from the table with dropna(how="all"), before you take X and Y from it.'
        )
    if empty_columns.any() and len(gaps) > 1:
        labels = [columns[j] if columns else j for j in np.flatnonzero(empty_columns).tolist()]
        return (
            f"Some columns are empty: {listing(labels)}. "
            f'Drop them with {name}.dropna(axis=1, how="all").'
        )
    short, lacking = rest.any(axis=1), np.asarray(gaps[~empty_rows].any(axis=0))
    axis = read_axis(columns or ())
    if axis.is_whole and len(axis.values) > 8 and lacking.sum() > 2 and not lacking.all():
        low, high = axis.values[~lacking].min(), axis.values[~lacking].max()
        inside = (axis.values >= low) & (axis.values <= high)
        if not lacking[inside].any() and rest[short].sum(axis=1).min() > 2:
            return (
                f"{short.sum():,} spectra cover a shorter range than the others. Keep the range "
                f"that all share, with Columns(between=({low:g}, {high:g})) as the first step, or "
                "drop those rows."
            )
    return ""


def stacked_axes(gaps: Mask, columns: Names | None, name: str) -> str:
    """Return the message if rows from two files have each kept their own columns, or nothing."""
    axis = read_axis(columns or ())
    if np.count_nonzero(~np.isnan(axis.values)) < 8 or not (used := gaps.any(axis=1)).any():
        return ""
    first = gaps[(used & ~gaps.all(axis=1)).argmax()]
    has, lacks = (np.sort(axis.values[own & ~np.isnan(axis.values)]) for own in (~first, first))
    others = gaps[~gaps[:, first].any(axis=1)]
    if min(len(has), len(lacks)) < 4 or not len(others):
        return ""
    # The other rows have what this one lacks, and lack as much, in the same range.
    theirs = others.all(axis=0)
    between = np.count_nonzero((lacks > has[0]) & (lacks < has[-1]))
    if 2 * np.count_nonzero(theirs) < len(lacks) / 2 or 2 * between < len(lacks):
        return ""
    assert columns is not None
    ours = int(np.flatnonzero(theirs)[0])
    twin = int(np.nanargmin(np.where(first, np.abs(axis.values - axis.values[ours]), np.nan)))
    return (
        f"{name} seems to be two files stacked on different axes: some rows have {columns[ours]!r} "
        f"and others {columns[twin]!r}. Give the files the same headers before you stack them, "
        "with set_axis if they differ by rounding alone, and else with preprocess.Resample."
    )

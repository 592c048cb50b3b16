"""Columns that do not belong in X: row numbers, and the response itself."""

import numpy as np

from plskit._data.arrays import Data
from plskit._data.axis import read_axis
from plskit._data.options import warn
from plskit._data.sheets import is_unnamed
from plskit._linalg.algebra import Array

_NAMES_OF_NUMBERS = {"index", "level_0", "id", "no", "no.", "nr", "nr.", "#", "row", "sample"}
_ROWS = 64  # enough to tell a column from chance


def check_strays(X: Data, Y: Data) -> None:
    """Refuse a column that surely is a stray, and warn of one that may be."""
    if X.columns is None or len(X.values) < 5 or X.columns == tuple(range(len(X.columns))):
        return
    head = X.values[:_ROWS]
    unnumbered = np.flatnonzero(np.isnan(read_axis(X.columns).values))
    among_spectra = len(X.columns) > 8 and len(unnumbered) <= len(X.columns) / 8

    for k, y in enumerate(Y.values.T):
        is_same = ((head == y[:_ROWS, None]) | np.isnan(y[:_ROWS, None])).all(axis=0)
        for j in np.flatnonzero(is_same):
            if np.array_equal(X.values[:, j], y, equal_nan=True) and len(np.unique(y)) > 1:
                is_namesake = Y.columns is not None and Y.columns[k] == X.columns[j]
                is_sure = j in unnumbered and (is_namesake or among_spectra)
                _object(X, j, "is the response itself, so the model would only copy it", is_sure)

    for j in unnumbered if among_spectra else unnumbered[unnumbered < 2]:
        label, values = X.columns[j], head[:, j]
        is_suspect = among_spectra or str(label).strip().lower() in _NAMES_OF_NUMBERS
        if (is_suspect or is_unnamed(label)) and _could_number_rows(values):
            is_sure = is_unnamed(label) or (among_spectra and bool(np.all(np.diff(values) == 1)))
            _object(X, j, "seems to hold the numbers of the rows, and no measurement", is_sure)


def _could_number_rows(values: Array) -> bool:
    return bool(np.all(values == np.round(values))) and len(np.unique(values)) == len(values)


def _object(X: Data, j: int | np.intp, fault: str, is_sure: bool) -> None:
    assert X.columns is not None
    message = (
        f"In X, {X.column(int(j))} {fault}. Drop it with X.drop(columns=[{X.columns[j]!r}]). "
        "If it is meant to be there, pass X as an array."
    )
    if is_sure:
        raise ValueError(message)
    warn(message)

"""What does not belong in X: row numbers, the response, a header that is data, other columns."""

import re

import numpy as np

from plskit._data.arrays import Data
from plskit._data.axis import Axis, go_together, written
from plskit._data.labels import Label, are_pairs, as_names, by_block, listing
from plskit._data.options import warn
from plskit._data.sheets import is_unnamed
from plskit._linalg.algebra import Array, Index, length, unit
from plskit._linalg.matrix import dense, is_sparse

_NAMED_AS_A_COUNTER = re.compile(
    r"(?i:index|level_0|idx?|n[or]\.?|#|row|sample|.*[ _.]id)|.*[a-z]I[Dd]"
)
_ROWS = 64  # enough to tell a column from chance
_LEAST_ROWS = 5
_LEAST_TO_COUNT = 10  # among thousands of columns of counts, one has a shorter run by chance
_LIKE_A_ROW = 4  # rows of one table seldom differ by more, in size or in distance from the mean
_ONE_SHAPE = 0.7  # the correlation with their mean that spectra exceed, and a plant's tags do not
_NEARLY_ALL = 0.9  # of the labels are numbers in a header that is data; an identifier may be text
_IS_A_COPY = "is the response itself, so the model would only copy it"
_AS_A_BLOCK = 'To model both, pass X as {"spectra": ..., "others": ...}, and use Blocks.'
_AS_AN_ARRAY = "If it is meant to be there, pass X as an array."


class OtherColumns(ValueError):
    """An error that columns among spectra have caused, which are none of their channels."""


def refuse_other_columns(X: Data, who: str) -> None:
    """Refuse a table that holds more than spectra."""
    refuse_several_blocks(X, who)
    if (axis := X.axis) and axis.others.any():
        raise OtherColumns(f"{who} needs spectra alone. {_other_columns(axis)} {_AS_A_BLOCK}")


def refuse_several_blocks(X: Data, who: str) -> None:
    """Refuse what would work across the seam between blocks."""
    if X.columns and are_pairs(X.columns) and len(names := list(by_block(X.columns))) > 1:
        raise ValueError(
            f"{who} would run across the blocks {listing(names)}. Give each block its own steps, "
            f"as in preprocess=Blocks({{{names[0]!r}: [SNV()]}})."
        )


def refuse_strays(X: Data, Y: Data) -> list[str]:
    """Refuse a labelled column that surely is a stray. Return a warning for each other doubt."""
    axis = X.axis
    if axis is None or len(X.values) < _LEAST_ROWS or not _has_names(X):
        return []
    faults: dict[int, tuple[str, bool]] = {}
    for j in _counters(X, axis).tolist():
        counts_by_one = bool(np.all(np.diff(X.values[:_ROWS, j]) == 1))
        is_sure = is_unnamed(axis.labels[j]) or (axis.others[j] and counts_by_one)
        faults[j] = "seems to hold the numbers of the rows, and no measurement", is_sure
    for j, k in _copies(X, Y.values):
        is_namesake = Y.columns is not None and Y.columns[k] == axis.labels[j]
        is_sure = axis.others[j] or (is_namesake and not axis.is_channel[j])
        faults[j] = _IS_A_COPY, is_sure
    doubts = []
    for j, (fault, is_sure) in faults.items():
        message = f"In X, {X.column(j)} {fault}. {_dropping([axis.labels[j]])} {_AS_AN_ARRAY}"
        if is_sure:
            raise ValueError(message)
        doubts.append(message)
    if axis.others.any() and set(np.flatnonzero(axis.others)) - faults.keys():
        doubts.append(f"{_other_columns(axis)} {_AS_AN_ARRAY}")
    if _header_is_a_row(X, axis):
        doubts.append(
            f"The labels of X, {listing(axis.labels, 3)}, look like one more row of its values. "
            "If the file has no header, read it again with header=None."
        )
    return doubts


def _other_columns(axis: Axis) -> str:
    """Name the columns that stand among spectra, and say how to drop them."""
    labels = [axis.labels[j] for j in np.flatnonzero(axis.others)]
    found = f"X holds spectra, and columns that are not on their axis: {listing(labels)}."
    return f"{found} {_dropping(labels)}"


def warn_of_copies(X: Data, Y: Array) -> None:
    """Warn of a response among the columns of an array, which is never refused for it."""
    for j, _ in [] if _has_names(X) else _copies(X, Y):
        place = j if X.kept is None else X.kept[j]
        warn(f"In X, column {place} {_IS_A_COPY}. Drop it, unless that is meant.")


def _copies(X: Data, Y: Array) -> list[tuple[int, int]]:
    """Return each column of X that equals a response, with that response's position."""
    if is_sparse(X.values) or len(Y) < _LEAST_ROWS:
        return []
    found = []
    for k, y in enumerate(Y.T):
        row = int(np.isnan(y).argmin())
        for j in np.flatnonzero(X.values[row] == y[row]).tolist():
            head_is_same = np.array_equal(X.values[:_ROWS, j], y[:_ROWS], equal_nan=True)
            if head_is_same and np.array_equal(X.values[:, j], y, equal_nan=True):
                found += [(j, k)] if np.nanmin(y) < np.nanmax(y) else []
    return found


def warn_if_transposed(X: Data) -> None:
    """Warn if wavelengths run down the rows. Without a response, nothing else would show it."""
    if getattr(X.rows, "dtype", np.dtype("M")).kind not in "iufO" or X.values.shape[1] < 3:
        return
    if not written(as_names(X.rows[:_ROWS])).is_spectral or (X.axis and X.axis.is_spectral):
        return
    spectra = dense(X.values[:, :_ROWS]).T
    shapes = unit(spectra - spectra.mean(axis=1, keepdims=True))
    is_one_shape = length(shapes.mean(axis=0)) > _ONE_SHAPE
    if is_one_shape and go_together(spectra, np.arange(len(X.values))):
        warn(
            "X seems to have its samples in columns: its row labels look like an axis, and its "
            "columns like spectra. If so, transpose it. If not, pass X as an array."
        )


def _has_names(X: Data) -> bool:
    """Tell whether the columns have labels other than those that pandas makes up."""
    labels = X.columns or ()
    return any(label != place for place, label in enumerate(labels))


def _dropping(labels: list[Label]) -> str:
    if len(labels) > 5:
        return "Drop them, or keep the spectra alone with a first step Columns(names=...)."
    return f"Drop {'them' if len(labels) > 1 else 'it'} with X.drop(columns={labels!r})."


def _counters(X: Data, axis: Axis) -> Index:
    """Return the named columns of distinct whole numbers whose label, place or order is telling."""
    if axis.is_whole:
        return np.arange(0)
    first = X.values[0]
    suspects = np.flatnonzero((first == np.round(first)) & np.isnan(axis.values))
    if not len(suspects):
        return suspects
    head = dense(X.values[:_ROWS, suspects])
    could_count = np.all(head == np.round(head), axis=0)
    could_count &= np.all(np.diff(np.sort(head, axis=0), axis=0) > 0, axis=0)
    suspects, steps = suspects[could_count], np.diff(head[:, could_count], axis=0)
    runs = (np.mean(np.abs(steps) == 1, axis=0) > 0.5) & (np.ptp(np.sign(steps), axis=0) == 0)
    labels = [axis.labels[j] for j in suspects]
    is_named = [
        is_unnamed(s) or bool(_NAMED_AS_A_COUNTER.fullmatch(str(s).strip())) for s in labels
    ]
    is_telling = np.array(is_named, dtype=bool) | axis.others[suspects]
    return np.asarray(suspects[is_telling | (runs & (len(head) >= _LEAST_TO_COUNT))])


def _header_is_a_row(X: Data, axis: Axis) -> bool:
    """Tell whether the labels are numbers in no order, which lie among the rows."""
    are_decimals = axis.rounding < 0.5 and axis.is_channel.mean() >= _NEARLY_ALL
    if axis.is_grid or axis.has_order or not are_decimals:
        return False
    header = axis.values[axis.is_channel]
    rows = dense(X.values[:_ROWS, axis.is_channel])
    mean = rows.mean(axis=0)
    with np.errstate(all="ignore"):
        shares = length(np.array([header, header - mean])) / np.median(
            [length(rows), length(rows - mean)], axis=1
        )
    return bool(np.all((shares > 1 / _LIKE_A_ROW) & (shares < _LIKE_A_ROW)))

"""A choice of columns."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from plskit._data.arrays import Data
from plskit._data.axis import Axis
from plskit._data.checks import along_columns
from plskit._data.frames import labelled
from plskit._data.labels import Label, Names, as_names, listing
from plskit._data.matching import FLOAT32, located
from plskit._data.options import LabelsLike
from plskit._linalg.algebra import Array, Index, Mask
from plskit.preprocess._step import Examples, State, Step


class Keeping(Step):
    """A step that keeps some of the columns as they are."""

    learns = False
    positions_: Index | None = None
    width_ = 0

    @property
    def is_fitted(self) -> bool:
        return self.positions_ is not None

    def learn(self, examples: Examples) -> None:
        self.positions_ = self.find(examples)
        self.width_ = examples.X.values.shape[1]

    def find(self, examples: Examples) -> Index:
        """Return the positions of the columns to keep."""
        raise NotImplementedError

    def apply(self, data: Data) -> Data:
        kept = self.positions_
        assert kept is not None
        self.check_width(data, self.width_)
        return data.only(kept)

    def names_after(self, names: Names) -> Names:
        assert self.positions_ is not None
        return tuple(map(names.__getitem__, self.positions_.tolist()))

    def used(self, needed: Mask | None) -> Mask:
        assert self.positions_ is not None
        kept = self.positions_ if needed is None else self.positions_[needed]
        return np.bincount(kept, minlength=self.width_) > 0

    def pull_back(self, B: Array) -> Array:
        assert self.positions_ is not None
        raw = np.zeros((self.width_, B.shape[1]))
        np.add.at(raw, self.positions_, B)
        return raw

    def state(self) -> State:
        assert self.positions_ is not None
        return {"positions": self.positions_.tolist(), "width": self.width_}


@dataclass(eq=False, repr=False)
class Columns(Keeping, saved_as="Columns"):
    """Keep a choice of columns. Give exactly one of the arguments.

    Parameters
    ----------
    which : slice, mask of shape (p,), or sequence
        Whole numbers are positions. Text and floats are a dataframe's labels. A mask with labels
        is matched to the columns by them.
    names : sequence, optional
        A dataframe's labels, of any type.
    between : (low, high) or a list of those, optional
        Ranges of numeric labels, such as wavelengths, with both ends included.

    Attributes
    ----------
    positions_ : ndarray of shape (k,)
        The positions of the columns kept.

    Examples
    --------
    >>> import plskit
    >>> plskit.preprocess.Columns(slice(1, 3)).transform([5.0, 6.0, 7.0, 8.0])
    array([6., 7.])
    """

    which: slice | int | Label | LabelsLike | None = None
    names: Label | LabelsLike | None = field(default=None, kw_only=True)
    between: Sequence[float] | Sequence[Sequence[float]] | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if sum(given is not None for given in (self.which, self.names, self.between)) != 1:
            raise ValueError("Columns takes exactly one of a selection, names= and between=.")
        if self.between is not None:
            _ranges(self.between)

    def find(self, examples: Examples) -> Index:
        data = examples.X
        p = data.values.shape[1]
        which: Any = self.which
        if not (which is None or isinstance(which, slice)):
            given, labels, _ = labelled(which)
            which = np.atleast_1d(given)
            if which.dtype == bool and labels is not None:
                which = along_columns(which, as_names(labels), data, "The mask of Columns")
        if isinstance(which, slice) or (which is not None and which.dtype.kind in "biu"):
            try:
                found = np.arange(p)[which]
            except (IndexError, TypeError) as error:
                raise ValueError(
                    f"Columns does not fit the {p} columns of X: {error}. Whole numbers are "
                    "positions from 0; for labels, use Columns(names=...) or Columns(between=...)."
                ) from error
        elif (axis := data.axis) is None:
            raise ValueError(
                "Columns asks for labels, but X has none. Pass a dataframe or positions."
            )
        elif self.between is None:
            wanted = self.names if which is None else self.which
            wanted = as_names([wanted] if np.isscalar(wanted) else wanted)
            found = located(wanted, axis, "X")
        else:
            found = _within(axis, _ranges(self.between))
        if found.ndim != 1 or not found.size:
            raise ValueError(f"Columns keeps none of the {p} columns of X. Check the selection.")
        return found

    @classmethod
    def restored(cls, state: State) -> Self:
        positions = list(map(int, state["positions"]))
        return cls(positions).fit(np.zeros((0, int(state["width"]))))


def _ranges(between: Any) -> Array:
    """Return the low and the high end of each range, of shape (k, 2)."""
    with suppress(ValueError, TypeError):
        ranges = np.atleast_2d(np.array(between, dtype=np.float64))
        if ranges.shape[1:] == (2,) and not np.isnan(ranges).any():
            return np.sort(ranges)
    raise ValueError(f"between={between!r} is no range. Pass (low, high), or a list of those.")


def _within(axis: Axis, ranges: Array) -> Index:
    values = axis.values
    if np.isnan(values).all():
        raise ValueError("Columns(between=...) needs numbers as labels. Use names=.")
    slack = FLOAT32 * np.abs(values)
    inside = (values + slack >= ranges[:, :1]) & (values - slack <= ranges[:, 1:])
    if not inside.any(axis=1).all():
        low, high = ranges[inside.any(axis=1).argmin()]
        raise ValueError(
            f"Columns keeps none of the columns of X between {low:g} and {high:g}. Its labels, "
            f"{listing(axis.labels, 2)}, were read as {np.nanmin(values):g} to "
            f"{np.nanmax(values):g}. Check the ranges."
        )
    kept = np.flatnonzero(inside.any(axis=0))
    if len(units := axis.take(kept).all_units) > 1:
        raise ValueError(
            f"Columns(between=...) finds columns in both {' and '.join(sorted(units))}. Use names=."
        )
    return kept

"""The order of the columns along the axis, and the stretches that a removed band parts."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from plskit._data.arrays import Data
from plskit._data.axis import numeric_axis, read_axis
from plskit._linalg.algebra import Array, Index

_CUT = 1.5  # a step this many times those on both sides of it is a removed band
_EVEN = 0.05  # of a step: so far a channel may stray from an even grid, rounding aside


@dataclass(frozen=True, eq=False)
class Channels:
    """Columns taken in this `order`, in stretches that begin at `starts`, and end with the last.

    Where a stretch is not evenly spaced, `places` holds each channel's place in units of its mean
    step. `order` and `places` are None where they would change nothing.
    """

    width: int
    order: Index | None = None
    starts: tuple[int, ...] = (0,)
    places: Array | None = None

    @classmethod
    def of(cls, X: Data) -> Self:
        """Read the axis from the labels, or else from the positions that were kept."""
        width = X.values.shape[1]
        axis = numeric_axis(X.columns)
        rounding = 0.0 if axis is None or X.columns is None else read_axis(X.columns).rounding
        if axis is None and X.kept is not None and len(np.unique(X.kept)) == width:
            axis = X.kept.astype(np.float64)
        if axis is None or width < 2:
            return cls(width)
        order = np.argsort(axis)
        steps = np.diff(axis[order])
        beside = np.maximum(np.append(steps[1:], 0), np.append(0, steps[:-1]))
        is_cut = (steps > _CUT * beside * (1 + 1e-9)) & (beside > 0)
        starts = (0, *(np.flatnonzero(is_cut) + 1).tolist())
        places = np.concatenate(
            [_places(part, rounding) for part in np.split(axis[order], starts[1:])]
        )
        is_even = np.array_equal(places, np.round(places))
        is_in_order = np.array_equal(order, np.arange(width))
        return cls(width, None if is_in_order else order, starts, None if is_even else places)

    @property
    def stretches(self) -> list[slice]:
        """The stretches, among the columns in their order."""
        return [slice(start, stop) for start, stop in pairwise((*self.starts, self.width))]

    def places_in(self, stretch: slice) -> Array:
        """Return the places of a stretch's channels, from 0."""
        count = stretch.stop - stretch.start
        return np.arange(float(count)) if self.places is None else self.places[stretch]

    def describe(self, stretch: slice, X: Data) -> str:
        """Name a stretch for a message."""
        count = stretch.stop - stretch.start
        if len(self.starts) == 1:
            return f"the spectrum, which has {count} channels"
        ends = np.arange(self.width) if self.order is None else self.order
        first, last = (X.column(int(ends[j])) for j in (stretch.start, stretch.stop - 1))
        return f"the stretch from {first} to {last}, which has {count} channels"

    def in_order(self, X: Array) -> Array:
        """Return the columns of X in their order along the axis."""
        return X if self.order is None else X.take(self.order, axis=-1)

    def as_given(self, X: Array) -> Array:
        """Undo `in_order`."""
        return X if self.order is None else X.take(np.argsort(self.order), axis=-1)

    def state(self) -> dict[str, Any]:
        """Return the channels as plain data."""
        return {
            "width": self.width,
            "order": None if self.order is None else self.order.tolist(),
            "starts": list(self.starts),
            "places": None if self.places is None else self.places.tolist(),
        }

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        """Undo `state`."""
        order, places = state["order"], state["places"]
        return cls(
            width=int(state["width"]),
            order=None if order is None else np.array(order, dtype=np.intp),
            starts=tuple(map(int, state["starts"])),
            places=None if places is None else np.array(places, dtype=np.float64),
        )


def _places(axis: Array, rounding: float) -> Array:
    even = np.arange(float(len(axis)))
    if len(axis) < 3:
        return even
    step = (axis[-1] - axis[0]) / even[-1]
    places = (axis - axis[0]) / step
    is_even = np.abs(places - even).max() <= _EVEN + min(2 * rounding / step, 0.5)
    return even if is_even else np.asarray(places)

"""The order of the columns along the axis, and the stretches that a removed band parts."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from plskit._data.arrays import Data
from plskit._data.axis import cuts
from plskit._linalg.algebra import Array, Index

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
        """Follow the labels, or else the positions that were kept."""
        width = X.values.shape[1]
        axis, wobble = positions_along(X)
        if axis is None or width < 2:
            return cls(width)
        order = np.argsort(axis)
        starts = (0, *cuts(axis[order], wobble).tolist())
        places = np.concatenate(
            [_places(part, wobble) for part in np.split(axis[order], starts[1:])]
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


def positions_along(X: Data) -> tuple[Array | None, float]:
    """Return where the columns lie, if that is known, and by how much rounding moves them."""
    if (axis := X.axis) and axis.has_order:
        return axis.values, axis.wobble
    if X.kept is not None and len(np.unique(X.kept)) == X.values.shape[1]:
        return X.kept.astype(np.float64), 0.0
    return None, 0.0


def _places(axis: Array, wobble: float) -> Array:
    even = np.arange(float(len(axis)))
    if len(axis) < 3:
        return even
    step = (axis[-1] - axis[0]) / even[-1]
    places = (axis - axis[0]) / step
    is_even = np.abs(places - even).max() <= _EVEN + wobble / step
    return even if is_even else np.asarray(places)

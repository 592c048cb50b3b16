"""The shape and labels of what goes into a model and what comes out."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from plskit._data.arrays import Data
from plskit._data.axis import Axis
from plskit._data.labels import Names
from plskit._linalg.algebra import Array, Index, Mask


@dataclass(frozen=True)
class Layout:
    """A table of raw rows, the columns that the steps make of it, and the responses.

    `variable_names` are those of the columns after preprocessing. `flat` records a 1-D y.
    `axis` is the reading of `x_names`.
    """

    width: int
    x_names: Names | None
    variable_names: Names | None
    y_names: Names | None
    flat: bool
    axis: Axis | None = None
    kept: Index | None = None  # the raw columns of the training table, if these are only some

    NAMES: ClassVar = ("x_names", "axis", "variable_names", "y_names")

    @classmethod
    def of(cls, raw: Data, processed: Data, Y: Data) -> Layout:
        """Describe tables whose labels have been decided on."""
        return cls(
            raw.values.shape[1], raw.columns, processed.columns, Y.columns, Y.flat, raw.reading
        )

    def only(self, used: Mask | None) -> Layout:
        """Return the layout of rows that hold only the used raw columns. None means all."""
        kept = np.arange(self.width) if used is None else np.flatnonzero(used)
        axis = self.axis.take(kept) if self.axis else None
        names = axis.labels if axis else None
        return replace(self, width=len(kept), x_names=names, axis=axis, kept=kept)

    def shaped(self, values: Array) -> Array:
        """Drop the last axis, that of the responses, if y was 1-D."""
        return values[..., 0] if self.flat else values

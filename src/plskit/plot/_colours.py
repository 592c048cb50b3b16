"""Colouring rows by their class, or by a quantity."""

from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from numpy.typing import NDArray

from plskit._data.arrays import Data
from plskit._data.checks import check_aligned
from plskit._data.codes import encode
from plskit._data.frames import labelled
from plskit._data.options import LabelsLike
from plskit._linalg.algebra import Array, Index
from plskit.plot._canvas import PLAIN, entry, short

_MOST_GRADES = 10  # numbers with more distinct values are a quantity
_MOST_IN_LEGEND = 20


class Colours(NamedTuple):
    """Each row's colour (n, 4). Classes have `names` and `codes`, and a quantity has none."""

    of_rows: Array
    names: list[str]
    codes: Index

    @classmethod
    def of_classes(cls, classes: NDArray[Any], codes: Index) -> Colours:
        """Give each class a colour, and an entry in the legend unless they are too many."""
        palette = colormaps["tab10" if len(classes) <= 10 else "tab20"]
        names = list(map(entry, classes)) if len(classes) <= _MOST_IN_LEGEND else []
        return cls(palette(codes % palette.N), names, codes)

    @classmethod
    def of(cls, labels: LabelsLike | None, X: Data, ax: Axes) -> Colours:
        """Read the labels of the rows of X. A quantity or a time gets a colour bar beside `ax`."""
        alike = np.zeros(X.values.shape[0], dtype=np.intp)
        if labels is None:
            return cls(colormaps["tab10"](alike), [], alike)
        given, index, _ = labelled(labels)
        values = np.ravel(given)
        if len(values) and all(isinstance(value, datetime) for value in values):
            values = np.array([value.replace(tzinfo=None) for value in values], "datetime64[s]")
        if values.dtype.kind not in "iufM" or len(np.unique(values)) <= _MOST_GRADES:
            return cls.of_classes(*encode(labels, "labels", X))

        check_aligned(X, "labels", len(values), index)
        is_time = values.dtype.kind == "M"
        scale = ScalarMappable(cmap=colormaps["viridis"].with_extremes(bad="0.7"))
        colours = scale.to_rgba(np.ma.masked_invalid(date2num(values) if is_time else values))
        bar = ax.figure.colorbar(scale, ax=ax)
        bar.set_label(short(getattr(given, "name", None) or ""), **PLAIN)
        if is_time:
            bar.locator = AutoDateLocator()
            bar.formatter = ConciseDateFormatter(bar.locator)
        return cls(colours, [], alike)

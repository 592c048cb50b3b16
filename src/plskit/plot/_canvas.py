"""What all plots share: axes, plain text, and the naming of components and responses."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.ticker import ScalarFormatter
from numpy.typing import NDArray

from plskit._data.labels import Label, Names, Pair, listing
from plskit._data.options import whole
from plskit._data.render import label_text, titles
from plskit._jobs.blending.result import Blend
from plskit._linalg.algebra import Array
from plskit._model.fitted import WithFactors

# Users' labels are text, never mathematics.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
GUIDE: dict[str, Any] = {"color": "0.45", "linewidth": 0.9, "linestyle": "--"}
FAINT: dict[str, Any] = {"color": "0.7", "linewidth": 0.6, "zorder": 0}
ALERT = "C3"


def required[Result](result: object, kind: type[Result], lacks: str, source: str) -> Result:
    """Return the result, if it is of the kind that a plot needs."""
    if isinstance(result, Blend) and not isinstance(result, kind):
        raise TypeError(f"A Blend has no {lacks}. Pass its .linear, or the result of {source}.")
    if not isinstance(result, kind):
        raise TypeError(f"A {type(result).__name__} has no {lacks}. Pass the result of {source}.")
    return result


def canvas(ax: Axes | None) -> Axes:
    """Return the axes to draw on."""
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def finish(ax: Axes, title: str, x: str, y: str, *, legend_above: bool = False) -> Axes:
    """Add the title, the axis labels, and a legend for whatever has a label."""
    ax.set_title(title, pad=20 if legend_above else None, **_as_text(title))
    ax.set_xlabel(x, **_as_text(x))
    ax.set_ylabel(y, **_as_text(y))
    ax.spines[["top", "right"]].set_visible(False)
    if not ax.get_legend_handles_labels()[0]:
        return ax
    is_crowded = sum(len(np.asarray(c.get_offsets())) for c in ax.collections) > 5000
    place: dict[str, Any] = {"loc": "upper right" if is_crowded else "best"}
    if legend_above:
        place = {"loc": "lower center", "bbox_to_anchor": (0.5, 0.98), "frameon": False}
        place |= {"ncols": 5, "columnspacing": 1, "handlelength": 1.2}
    for text in ax.legend(fontsize="small", framealpha=0.7, **place).get_texts():
        if text.get_text().startswith(" "):  # an `entry`
            text.set(text=text.get_text()[1:], **PLAIN)
    return ax


def scientific(axis: Axis, limits: tuple[int, int]) -> None:
    """Write very large and small ticks with an exponent, unless the axis has its own format."""
    if isinstance(formatter := axis.get_major_formatter(), ScalarFormatter):
        formatter.set_powerlimits(limits)


def _as_text(label: str) -> dict[str, Any]:
    """Return a style that keeps this label text, if it needs one: later labels inherit it."""
    return PLAIN if "$" in label or plt.rcParams["text.usetex"] else {}


def short(label: object, most: int = 28) -> str:
    """Return a label as text that fits a plot. Both its ends may tell it from others."""
    if isinstance(label, Pair):
        return f"{short(label.block, 11)}: {short(label.column, most - 8)}"
    text = label_text(label)
    end = min(8, most // 3)
    return text if len(text) <= most else f"{text[: most - 1 - end]}…{text[-end:]}"


def name_points(ax: Axes, x: Array, y: Array, labels: NDArray[Any], colour: str = ALERT) -> None:
    """Write labels beside points, on the side of the middle, and leave out those that collide."""
    ax.autoscale_view()
    places = (ax.transScale + ax.transLimits).transform(np.column_stack([x, y]))
    for i, (across, up) in enumerate(places):
        if np.all(np.abs(places[:i] - (across, up)) < (0.3, 0.05), axis=1).any():
            continue
        side, nudge = ("right", -4) if across > 0.5 else ("left", 4)
        style: dict[str, Any] = {"ha": side, "va": "center", "color": colour, "fontsize": "small"}
        style |= {"xytext": (nudge, 0), "textcoords": "offset points"}
        ax.annotate(short(labels[i]), (x[i], y[i]), **style, **PLAIN)


def along_rows(ax: Axes, rows: NDArray[Any]) -> Array:
    """Set the x axis up for rows in their order, and return their places (n,) on it."""
    if len(rows) and all(isinstance(row, datetime) for row in rows):  # as the local clock showed it
        rows = np.array([row.replace(tzinfo=None) for row in rows], dtype="datetime64[s]")
    if rows.dtype.kind == "M":
        ax.set_xlabel("time")
    if rows.dtype.kind == "m":
        rows = rows / np.timedelta64(1, "h")
        ax.set_xlabel("hours")
    is_rising = rows.dtype.kind in "iufM" and np.all(rows[1:] > rows[:-1])
    if is_rising and rows.dtype.kind == "M":
        locator = AutoDateLocator(minticks=3, maxticks=7)
        ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
        return np.asarray(date2num(rows))
    if is_rising:
        return rows.astype(np.float64)
    ticks = np.unique(np.linspace(0, len(rows) - 1, min(5, len(rows)), dtype=np.intp))
    ax.set_xticks(ticks, list(map(short, rows[ticks])), rotation=20, ha="right", **PLAIN)
    return np.arange(float(len(rows)))


def entry(label: object) -> str:
    """Return a user's label as a legend entry, which matplotlib would drop for a leading "_"."""
    return f" {short(label)}"


def nothing(ax: Axes, title: str) -> Axes:
    """Say that a model without components has nothing to show."""
    ax.text(0.5, 0.5, "The model has no components", ha="center", transform=ax.transAxes)
    ax.set(xticks=[], yticks=[])
    return finish(ax, title, "", "")


def dots(count: int) -> dict[str, Any]:
    """Return a marker style that suits this many points."""
    many = count > 2000
    return {
        "s": 4 if many else 18,
        "alpha": 0.4 if many else 0.8,
        "linewidths": 0,
        "rasterized": many,
    }


def component_name(fitted: WithFactors, number: int) -> str:
    """Name a component, counting from 1, with its share of the variance of X."""
    name = f"component {number}"
    if fitted.predictor.method.splits_orthogonal:
        name = "predictive" if number == 1 else f"orthogonal {number - 1}"
    return f"{name} ({fitted.x_explained[number - 1]:.1%} of X)"


def chosen(components: int | Sequence[int] | None, count: int, default: int) -> list[int]:
    """Check component numbers, or take the first few."""
    if components is None:
        return list(range(1, min(count, default) + 1))
    return [whole(number, "components", 1, count) for number in np.atleast_1d(components)]


def pick_response(response: Label, names: Names | None, count: int) -> tuple[int, str]:
    """Return the position and the name of a response."""
    if not count:
        raise ValueError("PCA has no response to draw. Use plot.loadings, or fit pls or pcr.")
    if not isinstance(response, int | np.integer):
        if response not in (names or ()):
            known = f"one of {listing(names)}" if names else "a position, since Y had no names"
            raise ValueError(f"There is no response {response!r}. Use {known}.")
        response = (names or ()).index(response)
    position = whole(response, "response", 0, count - 1)
    return position, short(titles(names, count, "y")[position], 22)

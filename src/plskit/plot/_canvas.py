"""What all plots share: axes, plain text, and the naming of components and responses."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from plskit._data.labels import Label, Names, listing
from plskit._data.options import whole
from plskit._data.render import titles
from plskit._model.predictor import WithFactors

# Users' labels are text, never mathematics.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
GUIDE: dict[str, Any] = {"color": "0.45", "linewidth": 0.9, "linestyle": "--"}
ALERT = "C3"


def canvas(ax: Axes | None) -> Axes:
    """Return the axes to draw on."""
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def finish(ax: Axes, title: str, x: str, y: str) -> Axes:
    """Add the title, the axis labels, and a legend for whatever has a label."""
    ax.set_title(title, **PLAIN)
    ax.set_xlabel(x, **PLAIN)
    ax.set_ylabel(y, **PLAIN)
    ax.spines[["top", "right"]].set_visible(False)
    if ax.get_legend_handles_labels()[0]:
        crowded = sum(len(np.asarray(c.get_offsets())) for c in ax.collections) > 5000
        legend = ax.legend(
            fontsize="small", framealpha=0.7, loc="upper right" if crowded else "best"
        )
        for text in legend.get_texts():
            text.set(text=text.get_text().removeprefix(" "), **PLAIN)
    return ax


def entry(label: object) -> str:
    """Return a user's label as a legend entry, which matplotlib would drop for a leading "_"."""
    return f" {label}"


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
    if not isinstance(response, int | np.integer):
        if response not in (names or ()):
            known = f"one of {listing(names)}" if names else "a position, since Y had no names"
            raise ValueError(f"There is no response {response!r}. Use {known}.")
        response = (names or ()).index(response)
    position = whole(response, "response", 0, count - 1)
    return position, titles(names, count, "y")[position]

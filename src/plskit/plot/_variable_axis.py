"""Values for each variable: along the wavelengths, or as ranked and named bars."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from plskit._data.arrays import TableLike, read
from plskit._data.axis import Axis, cuts, written
from plskit._data.labels import Names, are_pairs, as_names, by_block
from plskit._data.options import whole
from plskit._data.render import plural, row_labels
from plskit._linalg.algebra import Array
from plskit._model.fitted import WithFactors
from plskit.plot._canvas import FAINT, GUIDE, PLAIN, finish, scientific, short
from plskit.preprocess._columns import Keeping

_TOP = 20
_FALLING = ("cm⁻¹", "ppm")
_MOST_UNNAMED_BARS = 30


class Curves(NamedTuple):
    """Values (k, p) for variables with these names. `band` (2, p) bounds the first curve."""

    values: Array
    names: Names | None
    labels: Sequence[str | None] = (None,)
    band: Array | None = None
    band_label: str = ""


class Places(NamedTuple):
    """Where each variable lies on an axis (p,), and what that axis is."""

    x: Array
    label: str
    wobble: float = 0.0

    def traced(self, values: Array) -> Array:
        """Return values (..., p) in the order of the axis, with NaN where a band was left out."""
        order = np.argsort(self.x)
        return np.insert(values[..., order], cuts(self.x[order], self.wobble), np.nan, axis=-1)

    def orient(self, ax: Axes) -> None:
        """Let the axis fall from left to right, if that is how it is read."""
        if self.label in _FALLING:
            ax.xaxis.set_inverted(True)


def spectral_axis(names: Names | None, model: WithFactors | None) -> Axis | None:
    """Return the axis of some variables if they are channels, as the model's whole table was."""
    whole = model.predictor.layout.axis if model else None
    if not names:
        return None
    axis = written(names, whole.affixes) if whole else written(names)
    if whole and set(names) <= set(whole.labels):
        channels = whole.take(np.flatnonzero(whole.is_channel))
        return (
            replace(axis, wobble=whole.wobble) if axis.is_whole and channels.is_spectral else None
        )
    return next((own for own in (axis, written(names)) if own.is_spectral), None)


def places_on(axis: Axis) -> Places:
    """Return the places of channels."""
    label = f"wavelength, {axis.unit}" if axis.unit == "nm" else axis.unit or "wavelength"
    return Places(axis.values, label, axis.wobble)


def places_of(
    names: Names | None, count: int, model: WithFactors | None, wavelengths: TableLike | None
) -> Places:
    """Return the wavelengths of the variables, or else their positions among the raw columns."""
    kept = np.arange(count if model is None else model.predictor.layout.width)
    for step in model.predictor.chain.steps if model and count != len(kept) else ():
        if isinstance(step, Keeping) and step.width_ == len(kept):
            kept = kept[step.positions_]
    if wavelengths is not None:
        given = read(wavelengths, "wavelengths").values.ravel().astype(np.float64)
        if model and len(given) == model.predictor.layout.width and len(kept) == count:
            given = given[kept]
        if len(given) != count:
            raise ValueError(
                f"wavelengths has {len(given)} entries. Pass one for each of {count} variables."
            )
        return Places(given, "wavelength", written(as_names(given)).wobble)
    if axis := spectral_axis(names, model):
        return places_on(axis)
    positions = kept if len(kept) == count else np.arange(count)
    return Places(positions.astype(np.float64), "variable")


class Drawn(NamedTuple):
    """A plot of variables that still lacks its title. Bars lie on their side."""

    ax: Axes
    are_bars: bool
    label: str

    def guide(self, value: float) -> None:
        """Mark a value."""
        (self.ax.axvline if self.are_bars else self.ax.axhline)(value, **GUIDE)

    def finish(self, title: str, quantity: str) -> Axes:
        """Add the title and the labels."""
        x, y = (quantity, self.label) if self.are_bars else (self.label, quantity)
        scientific(self.ax.xaxis if self.are_bars else self.ax.yaxis, (-2, 4))
        return finish(self.ax, title, x, y)


def draw(
    ax: Axes,
    curves: Curves,
    model: WithFactors | None,
    top: int | None,
    wavelengths: TableLike | None,
) -> Drawn:
    """Draw the curves in the way that suits their variables."""
    count = curves.values.shape[1]
    if model and model.predictor.chain.makes_features:
        _lines(ax, curves, Places(np.arange(float(count)), ""))
        return Drawn(ax, are_bars=False, label="kernel feature, one for each training row")
    if curves.names and are_pairs(curves.names) and top is None and count > _TOP:
        _side_by_side(ax, curves, model)
        return Drawn(ax, are_bars=False, label="")
    places = places_of(curves.names, count, model, wavelengths)
    # Labels that count the columns, as pandas makes them up, are no names.
    is_named = curves.names is not None and curves.names != tuple(places.x.tolist())
    wants_bars = places.label == "variable" and (is_named or count <= _MOST_UNNAMED_BARS)
    if top is None and not wants_bars:
        _lines(ax, curves, places)
        return Drawn(ax, are_bars=False, label=places.label)
    shown = min(count, _TOP if top is None else whole(top, "top", 1))
    names = curves.names
    if names is None or isinstance(names[0], float):
        names = tuple(f"{place:g}" for place in places.x)
    _bars(ax, curves._replace(names=names), shown)
    label = f"the largest {shown} of {count:,}" if shown < count else ""
    return Drawn(ax, are_bars=True, label=label)


def _lines(ax: Axes, curves: Curves, places: Places) -> None:
    x = places.traced(places.x)
    marker = "." if np.isnan(x).sum() > 4 else ""  # a lone channel makes no line
    for values, label in zip(places.traced(curves.values), curves.labels, strict=True):
        ax.plot(x, values, linewidth=1.1, marker=marker, markersize=3, label=label)
    if curves.band is not None:
        lower, upper = places.traced(curves.band)
        ax.fill_between(x, lower, upper, alpha=0.3, linewidth=0, label=curves.band_label)
    ax.axhline(0, **FAINT)
    places.orient(ax)


def _side_by_side(ax: Axes, curves: Curves, model: WithFactors | None) -> None:
    """Give each block the same width: spectra as lines along their axis, and others as stems."""
    assert curves.names is not None
    whole = model.predictor.layout.axis if model else None
    blocks = by_block(curves.names)
    ticks = []
    for place, (name, (columns, own)) in enumerate(blocks.items()):
        block = whole.blocks.get(name) if whole and whole.blocks else None
        axis = written(own, block.affixes) if block else written(own)
        is_spectral = (block or axis).is_spectral and axis.is_whole
        along = places_on(axis) if is_spectral else Places(np.arange(float(len(own))), "")
        x = along.x - along.x.min()
        direction = -1 if along.label in _FALLING else 1
        x = place + direction * ((x + 0.5) / (x.max() + 1) * 0.9 - 0.45)
        for k, (values, label) in enumerate(zip(curves.values, curves.labels, strict=True)):
            style: dict[str, Any] = {"color": f"C{k}", "label": None if place else label}
            if is_spectral or (block and block.are_spectra):
                ax.plot(along.traced(x), along.traced(values[columns]), linewidth=1.1, **style)
            else:
                used = values[columns] != 0
                width = min(3, 0.5 + 30 / (used.sum() + 1))
                ax.vlines(x[used], 0, values[columns][used], linewidth=width, **style)
        if curves.band is not None:
            label = "" if place else curves.band_label
            ax.vlines(x, *curves.band[:, columns], color="#c6dbef", zorder=0, label=label)
        ends = (along.x.min(), along.x.max())[::direction]
        span = "{:g}–{:g}".format(*ends) if is_spectral else plural(len(own), "column")
        ticks.append(f"{short(name, max(6, 50 // len(blocks)))}\n{span}")
        ax.axvline(place + 0.5, **FAINT)
    ax.set_xticks(
        range(len(ticks)), ticks, fontsize="small" if len(ticks) < 4 else "x-small", **PLAIN
    )
    ax.set_xlim(-0.5, len(ticks) - 0.5)
    ax.tick_params(axis="x", length=0)
    ax.axhline(0, **FAINT)


def _bars(ax: Axes, curves: Curves, shown: int) -> None:
    order = np.argsort(np.abs(curves.values).max(axis=0), stable=True, descending=True)[:shown]
    own = list(map(short, row_labels(curves.names, 0)[order]))
    # Bars that are there already keep their names, and lend their places to the same variables.
    names = [tick.get_text() for tick in ax.get_yticklabels()] if ax.containers else []
    width = 0.4 if names else 0.8
    free = {name: place for place, name in enumerate(names)}
    y = np.empty(shown)
    for i, name in enumerate(own):
        if name not in free:
            free[name] = len(names)
            names.append(name)
        y[i] = free.pop(name)
    height = width / len(curves.values)
    for k, (values, label) in enumerate(zip(curves.values, curves.labels, strict=True)):
        ax.barh(y - width / 2 + (k + 0.5) * height, values[order], height, label=label)
    if curves.band is not None:
        lower, upper = curves.band[:, order]
        ax.hlines(y, lower, upper, color="black", linewidth=1, label=curves.band_label)
    count = len(names)
    ax.set_yticks(range(count), names, fontsize="small" if count < 16 else "x-small", **PLAIN)
    room_for_legend = len(ax.get_legend_handles_labels()[0]) * 0.085 * count
    ax.set_ylim(count - 0.4 + room_for_legend, -0.6)
    ax.axvline(0, **FAINT)

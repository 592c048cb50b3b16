"""How far rows lie from the model, and why."""

from typing import Literal

import numpy as np
from matplotlib.axes import Axes

from plskit._data.arrays import TableLike
from plskit._data.options import choice
from plskit._data.render import plural
from plskit._diagnostics import distances
from plskit._diagnostics.outliers import outliers
from plskit._diagnostics.subject import WithRows, decomposition_of, factors_of
from plskit._jobs.blending.result import Blend
from plskit._linalg.algebra import ratio
from plskit._model.model import Model
from plskit.plot._canvas import (
    ALERT,
    GUIDE,
    along_rows,
    canvas,
    dots,
    finish,
    name_points,
    scientific,
    short,
)
from plskit.plot._variable_axis import Curves, draw

_FAR = 30  # limits; past that, a linear axis would squeeze all other rows into a corner


def influence(
    result: WithRows | Blend,
    X: TableLike | None = None,
    *,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Draw SPE against T², with their limits, and name the rows farthest outside.

    The axes are logarithmic if some row lies very far out.

    Parameters
    ----------
    result : Decomposition, Calibration, Classifier or Blend
    X : array of shape (k, p), optional
        New rows, drawn over the training rows with the limits of `assess`. Without them, the
        limits are those of `outliers`.
    level : float, default 0.95
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> monitor = plskit.pca(meat.X[meat.train], 5)
    >>> ax = plskit.plot.influence(monitor, meat.X[~meat.train])
    """
    d = result.domain if isinstance(result, Blend) else decomposition_of(result, "plot.influence")
    training = outliers(d, level)
    shown = training if X is None else d.assess(X, level)
    ax = canvas(ax)
    label = None if X is None else "training"
    ax.scatter(training.t2, training.spe, label=label, zorder=1.1, **dots(len(training.t2)))
    if X is not None:
        ax.scatter(shown.t2, shown.spe, color="C1", label="new", **dots(len(shown.t2)))
    passing = "clean data sets" if X is None else "new rows"
    ax.axvline(shown.t2_limit, label=f"limits for {100 * level:g}% of {passing}", **GUIDE)
    ax.axhline(shown.spe_limit, **GUIDE)

    excess = np.maximum(ratio(shown.t2, shown.t2_limit), ratio(shown.spe, shown.spe_limit))
    excess = np.nan_to_num(excess)
    if excess.max(initial=0) > _FAR:
        ax.set(xscale="log", yscale="log" if np.any(shown.spe > 0) else "linear")
    if ax.get_xscale() == "linear":
        ax.set_xlim(left=0)
    if ax.get_yscale() == "linear":
        ax.set_ylim(bottom=0)
        scientific(ax.yaxis, (-3, 4))
    _, worst = np.top_k(excess, min(3, int(np.count_nonzero(excess > 1))))
    name_points(ax, shown.t2[worst], shown.spe[worst], shown.rows[worst])
    return finish(ax, "Influence", "Hotelling's T²", "SPE (squared X residual)")


def control_chart(
    result: WithRows | Blend | Model, X: TableLike, *, level: float = 0.95, ax: Axes | None = None
) -> Axes:
    """Draw each distance of new rows over its limit, in their order, and mark the alarms.

    Parameters
    ----------
    result : Decomposition, Calibration, Classifier, Blend or Model
    X : array or dataframe of shape (k, p)
        Its index, such as the time, is the x axis.
    level : float, default 0.95
        The share of good rows that raise no alarm.
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> monitor = plskit.pca(meat.X[meat.train], 5)
    >>> ax = plskit.plot.control_chart(monitor, meat.X[~meat.train], level=0.99)
    """
    if not isinstance(result, Model | Blend):
        result = decomposition_of(result, "A control chart")
    new = result.assess(X, level)
    ax = canvas(ax)
    x = along_rows(ax, new.rows)
    for name, values, limit in [
        ("T²", new.t2, new.t2_limit),
        ("SPE", new.spe, new.spe_limit),
        ("SPE in quiet columns", new.scaled_spe, new.scaled_spe_limit),
    ]:
        if np.any(values > 0) and 0 < limit < np.inf:
            ax.plot(x, values / limit, linewidth=0.8, marker="." if len(x) < 60 else "", label=name)
    ax.axhline(1, color="black", linewidth=0.9, linestyle="--")
    ax.set_yscale("log")
    alarms = x[~new.in_domain]
    at_top = ax.get_xaxis_transform()
    ax.plot(alarms, np.full(len(alarms), 0.98), "|", color=ALERT, transform=at_top, label="alarm")
    title = f"Control chart: {plural(len(alarms), 'alarm')} in {plural(len(x), 'row')}"
    x_label = ax.get_xlabel() or "row"
    return finish(ax, title, x_label, f"distance / {100 * level:g}% limit", legend_above=True)


def contributions(
    result: WithRows | Model,
    X: TableLike,
    kind: Literal["spe", "t2"] = "spe",
    *,
    top: int | None = None,
    wavelengths: TableLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw which variables put a row, or a stretch of rows, far from the model.

    Parameters
    ----------
    result : Decomposition, Calibration, Classifier or Model
    X : array or dataframe of shape (k, p) or (p,)
        Raw rows, whose contributions are averaged.
    kind : {"spe", "t2"}, default "spe"
    top, wavelengths, ax
        As for `loadings`.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> monitor = plskit.pca(meat.X[meat.train], 5)
    >>> ax = plskit.plot.contributions(monitor, meat.X[200])
    """
    name = "SPE" if choice(kind, "kind", ("spe", "t2")) == "spe" else "T²"
    found = distances.contributions(result, X)
    if not len(found.rows):
        raise ValueError("X has no rows. Pass the rows whose distance you want explained.")
    parts = found.spe if kind == "spe" else found.t2
    curves = Curves(parts.mean(axis=0)[None], found.variables)
    quantity = f"mean {name} of {len(parts):,} rows"
    if len(parts) == 1:
        quantity = f"{name} of row {short(found.rows[0])}"
    model = factors_of(result, "plot.contributions")
    axis = draw(canvas(ax), curves, model, top, wavelengths)
    return axis.finish(f"Contributions to {name}", quantity)

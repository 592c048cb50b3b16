"""Plots with one point per row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Ellipse

from plskit._data.arrays import TableLike
from plskit._data.codes import encode
from plskit._data.labels import Label
from plskit._data.options import LabelsLike
from plskit._diagnostics.outliers import outliers
from plskit._diagnostics.subject import WithRows, decomposition_of
from plskit._jobs.calibration import Calibration
from plskit._jobs.classifier import Classifier
from plskit._linalg.algebra import Array, ratio
from plskit._validation.held_out import at_count
from plskit.limits import t2_beta
from plskit.plot._canvas import (
    ALERT,
    GUIDE,
    PLAIN,
    canvas,
    chosen,
    component_name,
    dots,
    entry,
    finish,
    nothing,
    pick_response,
)


def scores(
    result: WithRows,
    components: Sequence[int] | None = None,
    *,
    labels: LabelsLike | None = None,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Draw two scores against each other, with the T² ellipse. One score is drawn against the row.

    Parameters
    ----------
    result : Decomposition, Calibration or Classifier
    components : pair of int, default (1, 2)
    labels : array of shape (n,), optional
        Colours the rows by class. A classifier's own labels are the default.
    level : float, default 0.95
    ax : matplotlib Axes, optional
    """
    d = decomposition_of(result, "plot.scores")
    numbers = chosen(components, d.n_components, 2)
    n = float(d.fit.components.n_rows)
    if len(numbers) > 2:
        raise ValueError(f"components={components!r} holds more than the two that fit on a plane.")
    classes = np.array([None])
    codes = np.zeros(len(d.T), dtype=np.intp)
    if labels is not None:
        classes, codes = encode(labels, "labels", d.fit.training.X)
    elif isinstance(result, Classifier):
        classes, codes = result.classes, result.cv.row_codes
    ax = canvas(ax)
    columns = np.array(numbers, dtype=np.intp) - 1
    if not numbers:
        return nothing(ax, "Scores")

    radii = d.fit.components.score_norms[columns] * np.sqrt(
        t2_beta(n, len(numbers), level) / (n - 1)
    )
    points = d.T[:, columns]
    names = [component_name(d, a) for a in numbers]
    limit = f"{100 * level:g}% T² limit"
    if len(numbers) == 1:
        points = np.column_stack([np.arange(len(points)), points])
        names = ["row", *names]
        ax.axhline(radii[0], label=limit, **GUIDE)
        ax.axhline(-radii[0], **GUIDE)
    else:
        ax.add_patch(Ellipse((0, 0), 2 * radii[0], 2 * radii[1], fill=False, label=limit, **GUIDE))
    for code, name in enumerate(classes):
        label = None if name is None else entry(name)
        ax.scatter(*points[codes == code].T, label=label, **dots(len(points)))
    return finish(ax, "Scores", *names)


def predicted(
    calibration: Calibration,
    X: TableLike | None = None,
    Y: TableLike | None = None,
    *,
    response: Label = 0,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Draw predicted against measured values, with the prediction intervals.

    Parameters
    ----------
    calibration : Calibration
        Its out-of-fold predictions are drawn, with the band of the interval at low leverage.
    X, Y : arrays of shape (k, p) and (k, m) or (k,), optional
        A test set, drawn on top with each row's own interval.
    response : int or str, default 0
    level : float, default 0.95
    ax : matplotlib Axes, optional
    """
    if not isinstance(calibration, Calibration):
        raise TypeError(
            f"A {type(calibration).__name__} has no validated predictions of a quantity. Pass the "
            "result of calibrate; for a classifier, use plot.confusion."
        )
    model, measured = calibration.model, calibration.cv.records.Y
    j, name = pick_response(response, model.y_names, measured.shape[1])
    reach = model.bounds(level).half_width[j]
    measured = measured[:, j]
    tested = None if X is None and Y is None else calibration.test_set(X, Y)[0][:, j]
    ax = canvas(ax)
    held_out = at_count(calibration.cv.records.predictions, model.n_components)[:, j]
    ax.scatter(measured, held_out, label="cross-validated", **dots(len(measured)))
    if tested is not None and X is not None:
        new = calibration.assess(X, level)
        value, upper = (M.reshape(len(M), -1)[:, j] for M in (new.value, new.upper))
        ax.errorbar(
            tested,
            value,
            upper - value,
            fmt="o",
            color="C1",
            markersize=3.5,
            elinewidth=0.7,
            label="test",
        )
        measured = np.append(measured, tested)
    ends = np.array([np.nanmin(measured), np.nanmax(measured)])
    ax.plot(ends, ends, **GUIDE)
    band = f"{100 * level:g}% interval"
    ax.fill_between(ends, ends - reach, ends + reach, color="0.9", zorder=0, label=band)
    return finish(ax, "Predicted against measured", f"measured {name}", f"predicted {name}")


def influence(
    result: WithRows, X: TableLike | None = None, *, level: float = 0.95, ax: Axes | None = None
) -> Axes:
    """Draw SPE against T², with their limits, and name the rows farthest outside.

    Parameters
    ----------
    result : Decomposition, Calibration or Classifier
    X : array of shape (k, p), optional
        New rows, drawn over the training rows with the limits of `assess`. Without them, the
        limits are those of `outliers`.
    level : float, default 0.95
    ax : matplotlib Axes, optional
    """
    training = outliers(decomposition_of(result, "plot.influence"), level)
    model: Any = getattr(result, "model", None) if X is not None else None
    shown = training if model is None else model.assess(X, level)
    ax = canvas(ax)
    ax.scatter(
        training.t2,
        training.spe,
        label=None if model is None else "training",
        **dots(len(training.t2)),
    )
    if model is not None:
        ax.scatter(shown.t2, shown.spe, color="C1", label="new", **dots(len(shown.t2)))
    ax.axvline(shown.t2_limit, label=f"{100 * level:g}% limits", **GUIDE)
    ax.axhline(shown.spe_limit, **GUIDE)
    excess: Array = np.maximum(ratio(shown.t2, shown.t2_limit), ratio(shown.spe, shown.spe_limit))
    for i in np.argsort(-excess)[: min(3, np.count_nonzero(excess > 1))]:
        where = (shown.t2[i], shown.spe[i])
        ax.annotate(
            str(shown.rows[i]),
            where,
            (3, 3),
            textcoords="offset points",
            color=ALERT,
            fontsize="small",
            **PLAIN,
        )
    ax.set(xlim=(0, None), ylim=(0, None))
    ax.ticklabel_format(axis="y", scilimits=(-3, 4))
    return finish(ax, "Influence", "Hotelling's T²", "SPE (squared X residual)")

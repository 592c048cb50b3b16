"""A calibration's errors, on held-out rows and on a test set."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from plskit._data.arrays import TableLike
from plskit._data.labels import Label
from plskit._data.render import row_labels
from plskit._jobs.blending.result import Blend
from plskit._jobs.calibration import Calibration
from plskit._linalg.algebra import Array
from plskit._model.errors import figures
from plskit.plot._canvas import (
    GUIDE,
    canvas,
    dots,
    finish,
    name_points,
    pick_response,
    required,
)

type Quantitative = Calibration | Blend

_MOST_ERROR_BARS = 50


class _Points(NamedTuple):
    measured: Array
    predicted: Array
    label: str


def _response(result: Quantitative, response: Label) -> tuple[int, str]:
    if not isinstance(result, Blend):
        source = "calibrate or blend; for a classifier, use plot.confusion"
        required(result, Calibration, "validated predictions of a quantity", source)
    return pick_response(response, result.model.y_names, result.held_out.Y.shape[1])


def _points(cal: Quantitative, X: TableLike | None, Y: TableLike | None, j: int) -> list[_Points]:
    """Return the held-out rows, and then the test set if there is one."""
    held, rmsecv = cal.held_out, cal.report().to_dict()["RMSECV"]
    found = [_Points(held.Y[:, j], held.predicted[:, j], f"held out, RMSECV {rmsecv[j]:.3g}")]
    if X is not None or Y is not None:
        test, *_ = cal.model.tested_on(X, Y)
        label = f"test, RMSEP {figures(test)['rmse'][j]:.3g}"
        found.append(_Points(test.Y[:, j], test.predicted[:, j], label))
    return found


def _band(cal: Quantitative, values: list[Array], j: int, level: float) -> tuple[Array, Array]:
    """Return a grid that spans the values, and the interval's half-width there at low leverage."""
    joined = np.concatenate(values)
    grid = np.linspace(np.nanmin(joined), np.nanmax(joined), 50)
    reach = np.full(len(grid), cal.model.bounds(level).half_width[j])
    widening = cal.model.evidence and cal.model.evidence.widening
    return grid, reach * widening.at(grid[:, None])[:, j] if widening else reach


def predicted(
    calibration: Quantitative,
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
    calibration : Calibration or Blend
        Its out-of-fold predictions are drawn, with the band of the interval at low leverage.
    X, Y : arrays of shape (k, p) and (k, m) or (k,), optional
        A test set, drawn on top. Up to 50 rows get their own intervals.
    response : int or str, default 0
    level : float, default 0.95
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> cal = plskit.calibrate(meat.X, meat.Y[:, 1])
    >>> ax = plskit.plot.predicted(cal)
    """
    j, name = _response(calibration, response)
    sets = _points(calibration, X, Y, j)
    values = [points.measured for points in sets] + [points.predicted for points in sets]
    grid, reach = _band(calibration, values, j, level)
    ax = canvas(ax)
    for measured, predictions, label in sets:
        ax.scatter(measured, predictions, label=label, **dots(len(measured)))
    tested = sets[-1]
    if X is not None and len(tested.measured) <= _MOST_ERROR_BARS:
        upper = np.asarray(calibration.assess(X, level).upper)
        own = upper.reshape(len(tested.measured), -1)[:, j] - tested.predicted
        ax.errorbar(tested.measured, tested.predicted, own, fmt="none", color="C1", elinewidth=0.7)
    ax.plot(grid, grid, **GUIDE)
    band = f"{100 * level:g}% interval"
    ax.fill_betweenx(grid, grid - reach, grid + reach, color="0.9", zorder=0, label=band)
    return finish(ax, "Predicted against measured", f"measured {name}", f"predicted {name}")


def residuals(
    calibration: Quantitative,
    X: TableLike | None = None,
    Y: TableLike | None = None,
    *,
    response: Label = 0,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Draw the held-out errors against the predictions, and name the rows farthest out.

    A curve calls for other preprocessing, or for `RBF`. The arguments are those of `predicted`.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> cal = plskit.calibrate(meat.X, meat.Y[:, 1])
    >>> ax = plskit.plot.residuals(cal)
    """
    j, name = _response(calibration, response)
    sets = _points(calibration, X, Y, j)
    grid, reach = _band(calibration, [points.predicted for points in sets], j, level)
    ax = canvas(ax)
    for measured, predictions, label in sets:
        ax.scatter(predictions, measured - predictions, label=label, **dots(len(measured)))
    ax.axhline(0, **GUIDE)
    ax.fill_between(grid, -reach, reach, color="0.9", zorder=0, label=f"{100 * level:g}% interval")

    training, _, folds = calibration.study
    measured, predictions, _ = sets[0]
    errors = measured - predictions
    excess = np.abs(errors) - np.interp(predictions, grid, reach)
    _, worst = np.top_k(excess, min(3, int(np.count_nonzero(excess > 0))))
    rows = row_labels(training.X.rows, len(training.Y))[folds.splits.record_rows[worst]]
    name_points(ax, predictions[worst], errors[worst], rows)
    return finish(ax, "Residuals", f"predicted {name}", "measured − predicted", legend_above=True)

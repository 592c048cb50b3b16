"""The rows and the variables, as the scores see them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Ellipse

from plskit._data.arrays import TableLike
from plskit._data.options import LabelsLike, fraction
from plskit._data.render import row_labels
from plskit._diagnostics.importance import covariation
from plskit._diagnostics.subject import WithRows, decomposition_of
from plskit._jobs.classifier import Classifier
from plskit._linalg.algebra import Array
from plskit.limits import t2_beta
from plskit.plot._canvas import (
    FAINT,
    GUIDE,
    canvas,
    chosen,
    component_name,
    dots,
    finish,
    name_points,
    nothing,
)
from plskit.plot._colours import Colours


def scores(
    result: WithRows,
    components: Sequence[int] | None = None,
    *,
    labels: LabelsLike | None = None,
    X: TableLike | None = None,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Draw two scores against each other, with the T² ellipse. One score is drawn against the row.

    Training scores part classes even in noise. Judge a classifier by `confusion` and `roc`.

    Parameters
    ----------
    result : Decomposition, Calibration or Classifier
    components : pair of int, default (1, 2)
    labels : array of shape (n,), optional
        Classes get a colour and an ellipse each. Times, and numbers with over ten distinct values,
        get a colour bar. A classifier's own labels are the default.
    X : array or dataframe of shape (k, p), optional
        New rows, drawn on top.
    level : float, default 0.95
        The share of the rows, and of each class, within its ellipse.
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> d = plskit.pls(meat.X, meat.Y, 5)
    >>> ax = plskit.plot.scores(d, labels=meat.Y[:, 1])
    """
    d = decomposition_of(result, "plot.scores")
    numbers = chosen(components, d.n_components, 2)
    if len(numbers) > 2:
        raise ValueError(f"components={components!r} holds more than the two that fit on a plane.")
    ax = canvas(ax)
    if not numbers:
        return nothing(ax, "Scores")
    if labels is None and isinstance(result, Classifier):
        colours = Colours.of_classes(result.classes, result.cv.row_codes)
    else:
        colours = Colours.of(labels, d.fit.training.X, ax)

    columns = np.array(numbers) - 1
    n = float(d.fit.components.n_rows)
    reach = np.sqrt(t2_beta(n, len(numbers), fraction(level, "level")) / (n - 1))
    radii = reach * d.fit.components.score_norms[columns]
    points = (d.T if X is None else np.vstack([d.T, d.transform(X)]))[:, columns]
    names = [component_name(d, a) for a in numbers]
    limit = f"{100 * level:g}% T² limit"
    if len(numbers) == 1:
        points = np.column_stack([np.arange(len(points)), points])
        names = ["row", *names]
        ax.axhline(radii[0], label=limit, **GUIDE)
        ax.axhline(-radii[0], **GUIDE)
    else:
        ax.add_patch(Ellipse((0, 0), 2 * radii[0], 2 * radii[1], fill=False, label=limit, **GUIDE))

    old, new = np.split(points, [len(d.T)])
    if not colours.names:
        ax.scatter(old[:, 0], old[:, 1], c=colours.of_rows, **dots(len(old)))
    for code, name in enumerate(colours.names):
        members = colours.codes == code
        colour = colours.of_rows[members.argmax()]
        ax.scatter(*old[members].T, color=colour, label=name, **dots(len(old)))
        if len(numbers) == 2 and members.sum() > 3:
            ax.add_patch(_ellipse(old[members], level, colour))
    if X is not None:
        ax.plot(*new.T, "x", color="0.2", markersize=4, mew=0.7, label="new", zorder=0.9)
    return finish(ax, "Scores", *names)


def _ellipse(points: Array, level: float, colour: Any) -> Ellipse:
    """Return the ellipse that holds this share of a normal cloud with the points' covariance."""
    variances, directions = np.linalg.eigh(np.cov(points.T))
    width, height = 2 * np.sqrt(np.abs(variances) * -2 * np.log(1 - level))
    angle = np.degrees(np.arctan2(directions[1, 0], directions[0, 0]))
    middle = tuple(points.mean(axis=0))
    return Ellipse(middle, width, height, angle=angle, color=colour, alpha=0.12, zorder=0)


def s_plot(result: WithRows, *, ax: Axes | None = None) -> Axes:
    """Draw each variable's correlation against its covariance with the first, predictive score.

    Variables in the two corners are both strong and reliable; the most extreme are named. With
    unit-variance scaling the points fall on a line, so use none, or Pareto.

    Parameters
    ----------
    result : Decomposition, Calibration or Classifier
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> ax = plskit.plot.s_plot(plskit.opls(meat.X, meat.Y[:, 1], 3))
    """
    d = decomposition_of(result, "plot.s_plot")
    ax = canvas(ax)
    if not d.n_components:
        return nothing(ax, "S-plot")
    (covariance,), (correlation,) = covariation(d, d.T[:, :1])
    ax.scatter(covariance, correlation, **dots(len(covariance)))
    names = row_labels(d.variable_names, len(covariance))
    ax.axhline(0, **FAINT)
    ax.axvline(0, **FAINT)
    ax.set_ylim(-1.15, 1.15)
    _, extreme = np.top_k(np.abs(covariance * correlation), min(8, len(covariance)))
    corners = np.array([covariance.argmax(), covariance.argmin(), *extreme])
    name_points(ax, covariance[corners], correlation[corners], names[corners], "black")
    score = "the predictive score" if d.method == "opls" else "score 1"
    return finish(ax, "S-plot", f"covariance with {score}", f"correlation with {score}")

"""One figure with the essentials."""

from collections.abc import Callable, Sequence
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from plskit._data.arrays import TableLike
from plskit._data.labels import Label
from plskit._diagnostics.subject import WithRows, decomposition_of
from plskit._jobs.blending.result import Blend
from plskit._jobs.calibration import Calibration
from plskit._jobs.classifier import Classifier
from plskit.plot._canvas import PLAIN, finish, pick_response
from plskit.plot._classes import confusion
from plskit.plot._errors import predicted, residuals
from plskit.plot._monitoring import influence
from plskit.plot._scores import s_plot, scores
from plskit.plot._validation import validation
from plskit.plot._variables import coefficients, importance, loadings

type Panels = list[Callable[..., Axes]]


def overview(
    result: WithRows | Blend,
    X: TableLike | None = None,
    Y: TableLike | None = None,
    *,
    response: Label = 0,
    wavelengths: TableLike | None = None,
    ax: Sequence[Axes] | NDArray[np.object_] | None = None,
) -> Figure:
    """Draw the essentials of a result in one figure, and return the figure.

    Parameters
    ----------
    result : Calibration, Classifier, Blend or Decomposition
    X, Y : arrays of shape (k, p) and (k, m) or (k,), optional
        A test set. Only a calibration or a blend uses Y.
    response : int or str, default 0
    wavelengths : array of shape (p,), optional
    ax : array of matplotlib Axes, optional
        Six of them; a blend or a decomposition needs four, and PCA three.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> cal = plskit.calibrate(meat.X, meat.Y[:, 1])
    >>> len(plskit.plot.overview(cal).axes)
    6
    """
    if isinstance(result, Blend):
        heading = result.model.heading("blend")
        panels = _of_a_blend(result, X, Y, response)
    else:
        heading = decomposition_of(result, "plot.overview").predictor.heading("model")
        panels = _of_one_model(result, X, Y, response, wavelengths)

    if ax is None:
        rows, columns = {3: (1, 3), 4: (2, 2), 6: (2, 3)}[len(panels)]
        figure, ax = plt.subplots(
            rows, columns, figsize=(4.4 * columns, 3.8 * rows), layout="constrained"
        )
        figure.suptitle(heading.splitlines()[0], **PLAIN)
    axes = np.asarray(ax, dtype=object).ravel()
    if len(axes) < len(panels):
        raise ValueError(
            f"This overview has {len(panels)} panels, but ax holds {len(axes)}. Pass more."
        )
    for panel, axis in zip(panels, axes, strict=False):
        panel(ax=axis)
    drawn: Figure = axes[0].figure
    return drawn


def _of_one_model(
    result: WithRows,
    X: TableLike | None,
    Y: TableLike | None,
    response: Label,
    wavelengths: TableLike | None,
) -> Panels:
    d = decomposition_of(result, "plot.overview")
    panels: Panels = [partial(scores, result), partial(influence, result, X)]
    if isinstance(result, Calibration):
        fit = partial(predicted, result, None if Y is None else X, Y, response=response)
        panels = [partial(validation, result), fit, *panels]
    elif isinstance(result, Classifier):
        panels = [partial(validation, result), partial(confusion, result), *panels]
    if d.method != "pca":
        panels.append(partial(coefficients, result, response=response, wavelengths=wavelengths))
    last = importance if len(panels) == 5 else loadings
    panels.append(
        partial(s_plot, d) if d.method == "opls" else partial(last, d, wavelengths=wavelengths)
    )
    return panels


def _of_a_blend(result: Blend, X: TableLike | None, Y: TableLike | None, response: Label) -> Panels:
    tested = None if Y is None else X
    return [
        partial(predicted, result, tested, Y, response=response),
        partial(residuals, result, tested, Y, response=response),
        partial(influence, result, X),
        partial(_members, result, response),
    ]


def _members(result: Blend, response: Label, ax: Axes) -> Axes:
    """Draw each member's weight against its error, beside the errors of the whole and of PLS."""
    j, name = pick_response(response, result.model.y_names, result.members.n_responses)
    members = [member for member in result.members.ingredients if member.response == j]
    for kind in dict.fromkeys(member.kind for member in members):
        points = np.array([(m.rmse, m.weight) for m in members if m.kind == kind])
        ax.scatter(points[:, 0], points[:, 1], s=14, label=kind)
    for label, whole, style in ("the blend", result, "-"), ("its .linear", result.linear, "--"):
        error = whole.to_dict()["RMSECV"][j]
        ax.axvline(error, color="0.3", linewidth=0.9, linestyle=style, label=label)
    ax.set_ylim(bottom=0)
    return finish(ax, "Members", f"held-out error of {name}", "weight")

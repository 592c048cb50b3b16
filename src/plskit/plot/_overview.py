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
from plskit._jobs.calibration import Calibration
from plskit._jobs.classifier import Classifier
from plskit.plot._canvas import PLAIN
from plskit.plot._classes import confusion
from plskit.plot._errors import predicted
from plskit.plot._monitoring import influence
from plskit.plot._scores import s_plot, scores
from plskit.plot._validation import validation
from plskit.plot._variables import coefficients, importance, loadings


def overview(
    result: WithRows,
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
    result : Calibration, Classifier or Decomposition
    X, Y : arrays of shape (k, p) and (k, m) or (k,), optional
        A test set. Only a calibration uses Y.
    response : int or str, default 0
    wavelengths : array of shape (p,), optional
    ax : array of matplotlib Axes, optional
        Six of them; a decomposition needs four, and PCA three.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> cal = plskit.calibrate(meat.X, meat.Y[:, 1])
    >>> len(plskit.plot.overview(cal).axes)
    6
    """
    d = decomposition_of(result, "plot.overview")
    panels: list[Callable[..., Axes]] = [partial(scores, result), partial(influence, result, X)]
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

    if ax is None:
        rows, columns = {3: (1, 3), 4: (2, 2), 6: (2, 3)}[len(panels)]
        figure, ax = plt.subplots(
            rows, columns, figsize=(4.4 * columns, 3.8 * rows), layout="constrained"
        )
        figure.suptitle(d.predictor.heading("model").splitlines()[0], **PLAIN)
    axes = np.asarray(ax, dtype=object).ravel()
    if len(axes) < len(panels):
        raise ValueError(
            f"This overview has {len(panels)} panels, but ax holds {len(axes)}. Pass more."
        )
    for panel, axis in zip(panels, axes, strict=False):
        panel(ax=axis)
    drawn: Figure = axes[0].figure
    return drawn

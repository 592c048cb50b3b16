"""Plots of what validation found."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from plskit._data.render import titles
from plskit._jobs.classifier import Classifier
from plskit._jobs.validated import Validated
from plskit._validation.classes import ClassValidation
from plskit._validation.curve import ValidationCurve
from plskit.plot._canvas import GUIDE, PLAIN, canvas, entry, finish


def validation(result: Validated | ValidationCurve, *, ax: Axes | None = None) -> Axes:
    """Draw the validation curve, with the chosen number of components marked.

    Parameters
    ----------
    result : Calibration, Classifier or CrossValidation
        For a validation alone, the mark is the choice of its default rule.
    ax : matplotlib Axes, optional
    """
    cv: Any = getattr(result, "cv", result)
    if not isinstance(cv, ValidationCurve):
        raise TypeError(
            f"A {type(result).__name__} has no validation. Pass the result of calibrate."
        )
    choice = result.n_components if isinstance(result, Validated) else cv.select()
    ax = canvas(ax)
    curves = cv.rmse.reshape(len(cv.rmse), -1)
    label = "RMSECV"
    if isinstance(cv, ClassValidation):
        curves = cv.balanced_error[:, None]
        label = "balanced error"
    elif curves.shape[1] > 1:  # responses in different units share no axis
        curves = np.sqrt(1 - cv.q2)
        label = "RMSECV / standard deviation"
    for curve, name in zip(curves.T, titles(cv.y_names, curves.shape[1], "y"), strict=False):
        ax.plot(
            curve, marker="o", markersize=3.5, label=entry(name) if curves.shape[1] > 1 else None
        )
    ax.axvline(choice, label=f"chosen: {choice}", **GUIDE)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.set_ylim(bottom=0)
    return finish(ax, "Cross-validation", "components", label)


def confusion(classifier: Classifier, *, ax: Axes | None = None) -> Axes:
    """Draw the cross-validated confusion matrix, shaded by the share of each true class.

    Parameters
    ----------
    classifier : Classifier
    ax : matplotlib Axes, optional
    """
    if not isinstance(classifier, Classifier):
        raise TypeError(
            f"A {type(classifier).__name__} has no classes. Pass the result of classify."
        )
    ax = canvas(ax)
    counts = classifier.confusion
    names = list(map(str, classifier.classes))
    shares = counts / counts.sum(axis=1, keepdims=True)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (i, j), count in np.ndenumerate(counts):
        colour = "white" if shares[i, j] > 0.6 else "black"
        ax.text(j, i, f"{count:.0f}", ha="center", va="center", color=colour)
    ax.set_xticks(range(len(names)), names, **PLAIN)
    ax.set_yticks(range(len(names)), names, **PLAIN)
    return finish(ax, "Cross-validated classes", "predicted", "true")

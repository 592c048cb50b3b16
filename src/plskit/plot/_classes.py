"""How well a classifier tells its classes."""

import numpy as np
from matplotlib.axes import Axes

from plskit._data.arrays import TableLike
from plskit._data.options import LabelsLike
from plskit._jobs.classifier import Classifier
from plskit._model.roc import roc_curve
from plskit.plot._canvas import GUIDE, PLAIN, canvas, entry, finish, required, short


def confusion(
    classifier: Classifier,
    X: TableLike | None = None,
    labels: LabelsLike | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw the confusion matrix, shaded by the share of each true class.

    Parameters
    ----------
    classifier : Classifier
    X, labels : arrays of shape (k, p) and (k,), optional
        A test set. By default, the held-out rows of the validation.
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> clf = plskit.classify(meat.X, meat.Y[:, 1] > 20)
    >>> ax = plskit.plot.confusion(clf)
    """
    counts = required(classifier, Classifier, "classes", "classify").report(X, labels).confusion
    ax = canvas(ax)
    names = list(map(short, classifier.classes))
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (i, j), count in np.ndenumerate(counts):
        colour = "white" if shares[i, j] > 0.6 else "black"
        ax.text(j, i, f"{count:.0f}", ha="center", va="center", color=colour)
    is_long = sum(map(len, names)) > 36
    ax.set_xticks(range(len(names)), names, rotation=90 * is_long, **PLAIN)
    ax.set_yticks(range(len(names)), names, **PLAIN)
    title = "Cross-validated classes" if X is None else "Classes of the test set"
    return finish(ax, title, "predicted", "true")


def roc(
    classifier: Classifier,
    X: TableLike | None = None,
    labels: LabelsLike | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw the ROC curve of each class against the rest. The arguments are those of `confusion`.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> clf = plskit.classify(meat.X, meat.Y[:, 1] > 20)
    >>> ax = plskit.plot.roc(clf)
    """
    found = required(classifier, Classifier, "classes", "classify").report(X, labels)
    ax = canvas(ax)
    count = len(found.classes)
    assert found.rows is not None
    probabilities, codes, weights = found.rows
    for code in range(count) if count > 2 else [1]:
        false, true = roc_curve(probabilities[:, code], codes == code, weights)
        label = f"{entry(found.classes[code])}, AUC {np.trapezoid(true, false):.3f}"
        ax.plot(false, true, label=label)
    ax.plot([0, 1], [0, 1], **GUIDE)
    title = "Cross-validated ROC" if X is None else "ROC of the test set"
    return finish(ax, title, "1 − specificity", "sensitivity")

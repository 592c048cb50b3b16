"""Plots of what validation found."""

import re

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from plskit._data.labels import Label
from plskit._data.options import whole
from plskit._data.render import titles
from plskit._jobs.calibration import Calibration
from plskit._jobs.classifier import Classifier
from plskit._jobs.ranking import Search, describe
from plskit._jobs.validated import Validated
from plskit._linalg.algebra import Array
from plskit._validation.classes import ClassValidation
from plskit._validation.curve import ValidationCurve
from plskit._validation.permutation import PermutationTest
from plskit.plot._canvas import (
    ALERT,
    GUIDE,
    PLAIN,
    canvas,
    entry,
    finish,
    pick_response,
    required,
    short,
)

_SPELLED_OUT = re.compile(r"\b(window|degree|derivative|between)=|, None(?=\))")


def validation(result: Validated | ValidationCurve, *, ax: Axes | None = None) -> Axes:
    """Draw the validation curve, with the chosen number of components marked.

    The scale suits the counts that are worth choosing among, so the first few may lie above it.

    Parameters
    ----------
    result : Calibration, Classifier or CrossValidation
        For a validation alone, the mark is the choice of its default rule.
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> cal = plskit.calibrate(meat.X, meat.Y[:, 1])
    >>> ax = plskit.plot.validation(cal)
    """
    cv = required(getattr(result, "cv", result), ValidationCurve, "validation", "calibrate")
    choice = result.n_components if isinstance(result, Validated) else cv.select()
    ax = canvas(ax)
    curves, label = _errors(cv)
    for curve, name in zip(curves.T, titles(cv.y_names, curves.shape[1], "y"), strict=False):
        legend = entry(name) if curves.shape[1] > 1 else None
        ax.plot(curve, marker="o", markersize=3.5, label=legend)
    if cv.shuffled:
        choosing, _ = _errors(cv.shuffled)
        ax.plot(choosing, color="0.6", linewidth=1)[0].set_label("shuffled folds, which chose")
        curves = np.hstack([curves, choosing])
    ax.axvline(choice, label=f"chosen: {choice}", **GUIDE)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))

    near_choice = curves[min((choice + 1) // 2, len(curves) - 1) :]
    least, most = np.nan_to_num([np.fmin.reduce(curves, None), np.fmax.reduce(near_choice, None)])
    if 0 < 1.5 * (most - least) < np.fmax.reduce(curves, None) - least:
        ax.set_ylim(least - 0.1 * (most - least), most + 0.3 * (most - least))
        if curves.shape[1] == 1:
            ax.plot([], [], " ", label=f"no component: {curves[0, 0]:.3g}")
    return finish(ax, "Cross-validation", "components", label)


def _errors(cv: ValidationCurve) -> tuple[Array, str]:
    """Return the curves (A + 1, k), and what they show."""
    if isinstance(cv, ClassValidation):
        return cv.balanced_error[:, None], "balanced error"
    if cv.rmse.size > len(cv.rmse):  # responses in different units share no axis
        return np.sqrt(1 - cv.q2), "RMSECV / standard deviation"
    return cv.rmse.reshape(-1, 1), "RMSECV"


def permutation(test: PermutationTest, *, ax: Axes | None = None) -> Axes:
    """Draw the statistic on the real responses against those on shuffled ones.

    Parameters
    ----------
    test : PermutationTest
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> ax = plskit.plot.permutation(plskit.permutation_test(meat.X, meat.Y, 3, n_resamples=99))
    """
    required(test, PermutationTest, "shuffles", "permutation_test")
    ax = canvas(ax)
    null = test.null_distribution
    ends = np.append(null, test.statistic)
    edges = np.histogram_bin_edges(ends[np.isfinite(ends)], 40)
    ax.hist(null, edges.tolist(), color="0.65", label=f"{len(null):,} by chance")
    ax.axvline(test.statistic, color=ALERT, label=f"found, p = {test.pvalue:.3g}")
    return finish(ax, "Permutation test", test.name, "count")


def search(
    result: Calibration | Classifier | Search,
    *,
    top: int = 15,
    response: Label = 0,
    ax: Axes | None = None,
) -> Axes:
    """Draw the plain errors of the best candidates, and the error that allows for the choice.

    Parameters
    ----------
    result : Calibration or Classifier with a search, or its Search
    top : int, default 15
    response : int or str, default 0
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> cal = plskit.calibrate(meat.X, meat.Y[:, 1], search="spectra")
    >>> ax = plskit.plot.search(cal, top=10)
    """
    table = getattr(result, "search", None) or result
    table = required(table, Search, "search", "calibrate or classify with search=")
    if table.rmse is None:
        errors, label = np.asarray(table.balanced_error), "balanced error"
        honest = 1 - result.balanced_accuracy if isinstance(result, Classifier) else None
    else:
        by_response = table.rmse.reshape(len(table.rmse), -1)
        j, name = pick_response(response, table.y_names, by_response.shape[1])
        errors, label = by_response[:, j], f"RMSECV of {name}"
        honest = result.report().to_dict()["RMSECV"][j] if isinstance(result, Calibration) else None

    ax = canvas(ax)
    shown = min(whole(top, "top", 1), table.reason.count(""))
    ranks = np.arange(1, shown + 1)
    ax.barh(ranks, errors[:shown], color="C0", alpha=0.25)
    at_left = ax.get_yaxis_transform()
    for k in range(shown):
        candidate = short(_SPELLED_OUT.sub("", describe(table.candidates[k])), 66)
        text = f"{errors[k]:#.3g}  {candidate}; A = {table.n_components[k]}"
        ax.text(0.01, k + 1, text, transform=at_left, va="center", fontsize="small", **PLAIN)
    if honest is not None:
        legend = f"the best, allowing for the choice: {honest:#.3g}"
        ax.axvline(honest, color=ALERT, linewidth=1, label=legend)
    ax.set(yticks=ranks, ylim=(shown + 0.6, 0.4), xlim=(0, None))
    title = f"The best {shown} of {len(errors):,} candidates"
    return finish(ax, title, label, "rank", legend_above=honest is not None)

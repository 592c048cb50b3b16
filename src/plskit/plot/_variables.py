"""Plots with one value per variable."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from matplotlib.axes import Axes

from plskit._data.arrays import TableLike
from plskit._data.labels import Label
from plskit._data.options import choice
from plskit._diagnostics.importance import selectivity_ratio, vip
from plskit._diagnostics.subject import WithRows, decomposition_of, factors_of
from plskit._jobs.validated import Validated
from plskit._linalg.algebra import ratio
from plskit._model.model import Model
from plskit._validation.resampled import Resampled
from plskit.plot._canvas import canvas, chosen, component_name, nothing, pick_response
from plskit.plot._variable_axis import Curves, draw, spectral_axis


def _factor(
    name: str,
    result: WithRows | Model,
    components: int | Sequence[int] | None,
    top: int | None,
    wavelengths: TableLike | None,
    ax: Axes | None,
) -> Axes:
    model = factors_of(result, f"plot.{name}s")
    numbers = chosen(components, model.n_components, 3)
    title = f"{name.title()}s"
    if not numbers:
        return nothing(canvas(ax), title)
    M = model.P if name == "loading" else model.W
    labels = [component_name(model, a) for a in numbers]
    curves = Curves(M.T[np.array(numbers) - 1], model.variable_names, labels)
    return draw(canvas(ax), curves, model, top, wavelengths).finish(title, name)


def loadings(
    result: WithRows | Model,
    components: int | Sequence[int] | None = None,
    *,
    top: int | None = None,
    wavelengths: TableLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the loadings P along the variables.

    Parameters
    ----------
    result : Decomposition, Calibration, Classifier or Model
    components : int or sequence of int, default (1, 2, 3)
    top : int, optional
        Draw bars for so many variables, the largest first. Named variables get 20 by default.
    wavelengths : array of shape (p,), optional
        By default the column labels, if they are numbers.
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> d = plskit.pls(meat.X, meat.Y, 5)
    >>> ax = plskit.plot.loadings(d, wavelengths=meat.wavelengths)
    """
    return _factor("loading", result, components, top, wavelengths, ax)


def weights(
    result: WithRows | Model,
    components: int | Sequence[int] | None = None,
    *,
    top: int | None = None,
    wavelengths: TableLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the weights W along the variables. The arguments are those of `loadings`.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> d = plskit.pls(meat.X, meat.Y, 5)
    >>> ax = plskit.plot.weights(d, 1)
    """
    return _factor("weight", result, components, top, wavelengths, ax)


def coefficients(
    result: WithRows | Model | Resampled,
    *,
    response: Label = 0,
    level: float = 0.95,
    top: int | None = None,
    wavelengths: TableLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the coefficients, with their uncertainty where it can be had.

    Named variables of a scaled model differ in their units, so they are compared per scaled unit.

    Parameters
    ----------
    result : Jackknife, Bootstrap, Calibration, Classifier, Decomposition or Model
        A calibration or a classifier is jackknifed on its folds, unless its columns vary by fold.
    response : int or str, default 0
    level : float, default 0.95
    top, wavelengths, ax
        As for `loadings`.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> cal = plskit.calibrate(meat.X, meat.Y[:, 1])
    >>> ax = plskit.plot.coefficients(cal, wavelengths=meat.wavelengths)
    """
    model = None if isinstance(result, Resampled) else factors_of(result, "plot.coefficients")
    if isinstance(result, Validated) and result.predictor.chain.stable_columns:
        result = result.jackknife()
    if isinstance(result, Resampled):
        stacked = np.stack([result.coef, *result.interval(level)]).reshape(3, len(result.coef), -1)
        j, name = pick_response(response, result.y_names, stacked.shape[2])
        kind = f"{100 * level:g}% {type(result).__name__.lower()} interval"
        curves = Curves(stacked[:1, :, j], result.x_names, band=stacked[1:, :, j], band_label=kind)
    else:
        assert model is not None
        coef = model.predictor.components.coef
        j, name = pick_response(response, model.y_names, len(coef))
        curves = Curves(coef[[j]], model.variable_names)
    quantity = f"coefficient for {name}"
    gain = model.predictor.components.needed_gain if model else None
    is_by_name = curves.names and not (
        spectral_axis(curves.names, model) or wavelengths is not None
    )
    if model and gain is not None and is_by_name and curves.names == model.variable_names:
        band = None if curves.band is None else ratio(curves.band, gain)
        curves = curves._replace(values=ratio(curves.values, gain), band=band)
        quantity += ", per scaled unit"
    return draw(canvas(ax), curves, model, top, wavelengths).finish("Coefficients", quantity)


def importance(
    result: WithRows | Model,
    kind: Literal["vip", "selectivity_ratio"] = "vip",
    *,
    response: Label | None = None,
    top: int | None = None,
    wavelengths: TableLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the importance of each variable.

    Parameters
    ----------
    result : Decomposition, Calibration or Classifier; for VIP also a Model
    kind : {"vip", "selectivity_ratio"}, default "vip"
    response : int or str, optional
        By default VIP is over all responses, and the selectivity ratio is for the first.
    top, wavelengths, ax
        As for `loadings`.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> d = plskit.pls(meat.X, meat.Y, 5)
    >>> ax = plskit.plot.importance(d, top=10)
    """
    model = factors_of(result, "plot.importance")
    if choice(kind, "kind", ("vip", "selectivity_ratio")) == "vip":
        values = vip(result, per_response=response is not None)
        label = "VIP"
    else:
        values = selectivity_ratio(decomposition_of(result, kind))
        label = "selectivity ratio"
    if values.ndim == 2:
        j, name = pick_response(response or 0, model.y_names, values.shape[1])
        values = values[:, j]
        label = f"{label} for {name}"
    drawn = draw(canvas(ax), Curves(values[None], model.variable_names), model, top, wavelengths)
    if kind == "vip":
        drawn.guide(1)
    return drawn.finish("Variable importance", label)

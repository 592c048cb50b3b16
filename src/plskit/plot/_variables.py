"""Plots with one value per variable."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from matplotlib.axes import Axes

from plskit._data.arrays import TableLike, read
from plskit._data.axis import numeric_axis
from plskit._data.labels import Label, Names
from plskit._data.options import choice
from plskit._data.render import row_labels
from plskit._diagnostics.importance import covariation, selectivity_ratio, vip
from plskit._diagnostics.subject import WithRows, decomposition_of, factors_of
from plskit._jobs.validated import Validated
from plskit._linalg.algebra import Array
from plskit._model.model import Model
from plskit._model.predictor import WithFactors
from plskit._validation.resampling import Resampled
from plskit.plot._canvas import (
    GUIDE,
    PLAIN,
    canvas,
    chosen,
    component_name,
    dots,
    finish,
    nothing,
    pick_response,
)
from plskit.preprocess import Columns


def _kept(wavelengths: TableLike | None, model: WithFactors, count: int) -> Array | None:
    """Pass raw wavelengths through the model's choices of columns, if fewer than all are drawn."""
    if wavelengths is None:
        return None
    kept: Array = read(wavelengths, "wavelengths").values.ravel()
    if len(kept) == model.predictor.layout.width != count:
        for step in model.predictor.chain.steps:
            if isinstance(step, Columns):
                kept = step.transform(kept)
    return kept


class _Axis:
    """The variables along the x axis: as wavelengths, as a few named bars, or by position."""

    def __init__(
        self, ax: Axes, names: Names | None, count: int, wavelengths: TableLike | None
    ) -> None:
        given = None if wavelengths is None else read(wavelengths, "wavelengths").values.ravel()
        if given is not None and len(given) != count:
            raise ValueError(
                f"wavelengths has {len(given)} entries. Pass one for each of {count} variables."
            )
        numbers = given if given is not None else numeric_axis(names)
        spectral = isinstance(numbers, np.ndarray) and not np.array_equal(numbers, np.arange(count))
        self.ax = ax
        self.x = np.asarray(numbers if spectral else np.arange(count), dtype=np.float64)
        self.label = "wavelength" if spectral else "variable"
        self.bars = count <= 30 and not spectral
        if self.bars:
            labels = row_labels(names, count).astype(str)
            ax.set_xticks(self.x, labels, rotation=90 if names else 0, **PLAIN)
        # A line must not bridge a region that was left out.
        steps = np.abs(np.diff(self.x))
        self._breaks = 1 + np.flatnonzero(steps > 4 * (np.median(steps) if count > 1 else 0))

    def _broken(self, values: Array) -> Array:
        return np.insert(values, self._breaks, np.nan)

    def draw(self, curves: Array, labels: Sequence[str | None]) -> None:
        for k, (curve, label) in enumerate(zip(curves, labels, strict=True)):
            width = 0.8 / len(curves)
            if self.bars:
                self.ax.bar(self.x - 0.4 + (k + 0.5) * width, curve, width, label=label)
            else:
                self.ax.plot(self._broken(self.x), self._broken(curve), linewidth=1.1, label=label)
        self.ax.axhline(0, color="0.7", linewidth=0.6, zorder=0)

    def band(self, lower: Array, upper: Array, label: str) -> None:
        if self.bars:
            self.ax.vlines(self.x, lower, upper, color="black", linewidth=1, label=label)
        else:
            x, lower, upper = map(self._broken, (self.x, lower, upper))
            self.ax.fill_between(x, lower, upper, alpha=0.3, linewidth=0, label=label)


def _factor(
    name: str,
    result: WithRows | Model,
    components: int | Sequence[int] | None,
    wavelengths: TableLike | None,
    ax: Axes | None,
) -> Axes:
    model = factors_of(result, f"plot.{name}s")
    numbers = chosen(components, model.n_components, 3)
    ax = canvas(ax)
    if not numbers:
        return nothing(ax, f"{name.title()}s")
    M = model.P if name == "loading" else model.W
    axis = _Axis(ax, model.variable_names, len(M), _kept(wavelengths, model, len(M)))
    axis.draw(M.T[np.array(numbers) - 1], [component_name(model, a) for a in numbers])
    return finish(ax, f"{name.title()}s", axis.label, name)


def loadings(
    result: WithRows | Model,
    components: int | Sequence[int] | None = None,
    *,
    wavelengths: TableLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the loadings P along the variables.

    Parameters
    ----------
    result : Decomposition, Calibration, Classifier or Model
    components : int or sequence of int, default (1, 2, 3)
    wavelengths : array of shape (p,), optional
        By default the column labels, if they are numbers.
    ax : matplotlib Axes, optional
    """
    return _factor("loading", result, components, wavelengths, ax)


def weights(
    result: WithRows | Model,
    components: int | Sequence[int] | None = None,
    *,
    wavelengths: TableLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the weights W along the variables. The arguments are those of `loadings`."""
    return _factor("weight", result, components, wavelengths, ax)


def coefficients(
    result: WithRows | Model | Resampled,
    *,
    response: Label = 0,
    level: float = 0.95,
    wavelengths: TableLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the coefficients, with their uncertainty where it can be had.

    Parameters
    ----------
    result : Jackknife, Bootstrap, Calibration, Classifier, Decomposition or Model
        A calibration or a classifier is jackknifed on its folds, unless it has a foreign step.
    response : int or str, default 0
    level : float, default 0.95
    wavelengths : array of shape (p,), optional
    ax : matplotlib Axes, optional
    """
    model = None if isinstance(result, Resampled) else factors_of(result, "plot.coefficients")
    if isinstance(result, Validated) and all(
        step.stable_columns for step in result.predictor.chain.steps
    ):
        result = result.jackknife()
    if isinstance(result, Resampled):
        curves = [result.coef, *result.interval(level)]
        names = result.x_names
        y_names = result.y_names
    else:
        assert model is not None
        curves = [model.processed_coef]
        names = model.variable_names
        y_names = model.y_names
    stacked = np.stack(curves).reshape(len(curves), len(curves[0]), -1)
    j, name = pick_response(response, y_names, stacked.shape[2])
    wavelengths = wavelengths if model is None else _kept(wavelengths, model, stacked.shape[1])
    axis = _Axis(canvas(ax), names, stacked.shape[1], wavelengths)
    axis.draw(stacked[:1, :, j], [None])
    if len(curves) > 1:
        kind = type(result).__name__.lower()
        axis.band(stacked[1, :, j], stacked[2, :, j], f"{100 * level:g}% {kind} interval")
    return finish(axis.ax, "Coefficients", axis.label, f"coefficient for {name}")


def importance(
    result: WithRows | Model,
    kind: Literal["vip", "selectivity_ratio"] = "vip",
    *,
    response: Label | None = None,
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
    wavelengths : array of shape (p,), optional
    ax : matplotlib Axes, optional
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
    axis = _Axis(
        canvas(ax), model.variable_names, len(values), _kept(wavelengths, model, len(values))
    )
    axis.draw(values[None], [None])
    if kind == "vip":
        axis.ax.axhline(1, **GUIDE)
    return finish(axis.ax, "Variable importance", axis.label, label)


def s_plot(result: WithRows, *, ax: Axes | None = None) -> Axes:
    """Draw each variable's correlation against its covariance with the first, predictive score.

    Variables in the two corners are both strong and reliable; the most extreme are named. With
    unit-variance scaling the points fall on a line, so use none, or Pareto.

    Parameters
    ----------
    result : Decomposition, Calibration or Classifier
    ax : matplotlib Axes, optional
    """
    d = decomposition_of(result, "plot.s_plot")
    ax = canvas(ax)
    if not d.n_components:
        return nothing(ax, "S-plot")
    (covariance,), (correlation,) = covariation(d, d.T[:, :1])
    ax.scatter(covariance, correlation, **dots(len(covariance)))
    names = row_labels(d.variable_names, len(covariance))
    for j, side in [(covariance.argmax(), "right"), (covariance.argmin(), "left")]:
        where = (covariance[j], correlation[j])
        nudge = (0, 6 if side == "right" else -12)
        ax.annotate(
            str(names[j])[:30],
            where,
            nudge,
            textcoords="offset points",
            ha=side,
            fontsize="small",
            **PLAIN,
        )
    ax.axhline(0, color="0.7", linewidth=0.6, zorder=0)
    ax.axvline(0, color="0.7", linewidth=0.6, zorder=0)
    ax.set_ylim(-1.15, 1.15)
    score = "the predictive score" if d.method == "opls" else "score 1"
    return finish(ax, "S-plot", f"covariance with {score}", f"correlation with {score}")

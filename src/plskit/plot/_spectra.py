"""The spectra themselves, before and after a model's steps."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any, cast

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import NDArray

from plskit._data.arrays import Data, TableLike, read
from plskit._data.frames import channels_of
from plskit._data.options import LabelsLike
from plskit._data.render import Printable
from plskit._diagnostics.subject import WithRows, decomposition_of, factors_of
from plskit._linalg.algebra import Mask
from plskit._linalg.matrix import dense
from plskit._linalg.sampling import scattered
from plskit._model.fitted import WithFactors
from plskit._model.intake import intake
from plskit._model.model import Model
from plskit.plot._canvas import canvas, finish
from plskit.plot._colours import Colours
from plskit.plot._variable_axis import Places, places_of, places_on
from plskit.preprocess._chain import Chain
from plskit.preprocess._columns import Keeping

_MOST_SPECTRA = 150


def spectra(
    result: WithRows | Model | TableLike,
    X: TableLike | None = None,
    *,
    labels: LabelsLike | None = None,
    wavelengths: TableLike | None = None,
    ax: Axes | Sequence[Axes] | NDArray[np.object_] | None = None,
) -> Axes | NDArray[np.object_]:
    """Draw raw spectra above the processed ones, and shade the ranges that the model selects.

    Parameters
    ----------
    result : Decomposition, Calibration, Classifier or Model; or a table of shape (k, p)
        A table is drawn as it is.
    X : array or dataframe of shape (k, p), optional
        Raw rows, of which up to 150 are drawn. Without them, the processed training rows are.
    labels : array of shape (k,), optional
        Colours the spectra, as in `scores`.
    wavelengths : array of shape (p,), optional
    ax : matplotlib Axes, or two of them, optional
        One alone gets the processed spectra.

    Returns
    -------
    Axes, or an array of two

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> d = plskit.pca(meat.X, 3, preprocess=plskit.preprocess.SNV())
    >>> raw, processed = plskit.plot.spectra(d, meat.X, labels=meat.Y[:, 1])
    """
    if not isinstance(result, Printable):
        return _table(cast(TableLike, result), labels, wavelengths, ax)
    model = factors_of(result, "plot.spectra")
    predictor = model.predictor
    steps = _before_features(predictor.chain)
    if X is None and steps != predictor.chain:
        raise ValueError("The training rows have become the features of RBF. Pass the spectra, X.")
    if X is None:
        stages = [decomposition_of(result, "plot.spectra without X").fit.training.unchanged_X()]
    else:
        taker, raw = intake(predictor, X, only_selected=False)
        processed = _before_features(taker.chain).apply(raw)
        stages = [_as_given(X, model), processed] if steps else [processed]
    if ax is None:
        size = 6.4, 2 + 2 * len(stages)
        _, ax = plt.subplots(len(stages), figsize=size, sharex=True, layout="constrained")
    axes = np.asarray(ax, dtype=object).ravel()[: len(stages)]

    for axis, data in zip(axes, stages[-len(axes) :], strict=True):
        is_raw = not steps or data is not stages[-1]
        places = places_of(data.columns, data.values.shape[1], model, wavelengths)
        _trace(axis, data, places, Colours.of(labels, data, axis))
        if is_raw:
            own = places_of(model.x_names, predictor.layout.width, model, wavelengths)
            _shade(axis, own, _selected(model))
        finish(axis, "Raw spectra" if is_raw else "Processed spectra", places.label, "")
    return axes[0] if len(axes) == 1 else axes


def _before_features(chain: Chain) -> Chain:
    """Return the steps up to a kernel, whose features are no spectra."""
    return Chain(tuple(takewhile(lambda step: not step.makes_features, chain.steps)))


def _table(X: TableLike, labels: LabelsLike | None, wavelengths: TableLike | None, ax: Any) -> Axes:
    data = read(X, "X", as_row=True).decided()
    if data.reading and data.reading.others.any():
        data = data.only(np.flatnonzero(~data.reading.others))
    axis = data.axis
    if wavelengths is None and axis and axis.has_order:
        places = places_on(axis) if axis.is_spectral else Places(axis.values, "variable")
    else:
        places = places_of(None, data.values.shape[1], None, wavelengths)
    drawn = canvas(None if ax is None else np.ravel(ax)[0])
    _trace(drawn, data, places, Colours.of(labels, data, drawn))
    return finish(drawn, "Spectra", places.label, "")


def _as_given(X: TableLike, model: WithFactors) -> Data:
    """Read raw rows on their own axis, with the columns that the model ignores."""
    wanted = model.predictor.layout.axis
    if wanted and wanted.is_whole:
        wanted = channels_of(X, wanted.affixes)
    data = read(X, "X", wanted, as_row=True)
    return data._replace(columns=data.columns or model.x_names)


def _selected(model: WithFactors) -> Mask:
    """Return the raw columns that were chosen, without those that a filter only reaches into."""
    steps = model.predictor.chain.steps
    choices = Chain(tuple(step for step in steps if isinstance(step, Keeping)))
    if any(step.makes_features or step.any_axis for step in steps):
        return model.selected
    return choices.used(np.asarray(model.W.any(axis=1)), len(model.selected))


def _trace(ax: Axes, data: Data, places: Places, colours: Colours) -> None:
    some = scattered(data.values.shape[0], _MOST_SPECTRA)
    y = places.traced(dense(data.values[some]))
    lines = np.stack(np.broadcast_arrays(places.traced(places.x), y), axis=-1)
    ax.add_collection(LineCollection(list(lines), colors=colours.of_rows[some], lw=0.6, alpha=0.5))
    is_beside_no_other = np.convolve(~np.isnan(lines[0, :, 0]), [1, 0, 1])[1:-1] == 0
    if len(lone := lines[:, is_beside_no_other].reshape(-1, 2)):
        own_colours = colours.of_rows[some].repeat(is_beside_no_other.sum(), axis=0)
        ax.scatter(lone[:, 0], lone[:, 1], s=2, c=own_colours)
    for code, name in enumerate(colours.names):
        ax.plot([], [], color=colours.of_rows[np.argmax(colours.codes == code)], label=name)
    ax.autoscale_view()
    places.orient(ax)


def _shade(ax: Axes, places: Places, selected: Mask) -> None:
    if selected.all() or not selected.any():
        return
    order = np.argsort(places.x)
    x = places.x[order]
    edges = np.concatenate([x[:1], (x[1:] + x[:-1]) / 2, x[-1:]])
    changes = np.flatnonzero(np.diff(selected[order], prepend=False, append=False))
    for k, (start, stop) in enumerate(edges[changes].reshape(-1, 2)):
        ax.axvspan(start, stop, color="0.88", zorder=0, label=None if k else "selected")

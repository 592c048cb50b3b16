"""Reading the standards of a transfer, and making sure that they are pairs."""

from dataclasses import replace
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from plskit._data.arrays import Data, TableLike, read
from plskit._data.axis import claimed, written
from plskit._data.checks import check_aligned, check_finite
from plskit._data.frames import channels_of, check_order_is_fixed, is_frame, labelled
from plskit._data.labels import as_names
from plskit._data.matching import positions
from plskit._engine.predictor import Predictor
from plskit._engine.training import read_responses
from plskit._linalg.algebra import Array, dot
from plskit._linalg.matrix import dense
from plskit._model.intake import intake
from plskit.preprocess import Columns, Resample
from plskit.preprocess._chain import Chain
from plskit.preprocess._step import Examples

_WHOLE = "A standard must be measured in full: drop that one."


class Standards(NamedTuple):
    """The standards on the model's own channels, from the new and perhaps the old instrument.

    `front` takes raw rows of the new instrument to those channels, and `rest` is the model from
    there on. A correction goes between the two.
    """

    new: Data
    old: Data | None
    Y: Array | None
    front: Predictor
    rest: Predictor


def read_standards(
    predictor: Predictor, X: TableLike, X_original: TableLike | None, Y: TableLike | None
) -> Standards:
    """Check the standards, and bring them to the channels that the model works on."""
    steps = predictor.chain.steps
    choosing = Chain(tuple(takewhile(lambda step: isinstance(step, Columns | Resample), steps)))
    rest = replace(predictor, chain=Chain(steps[len(choosing.steps) :]))
    own_front = replace(predictor, chain=choosing)
    front = _front_for(labelled(X).value, own_front)
    new = _on_channels(front, X, "X")
    old = responses = None
    if X_original is not None:
        old = _on_channels(own_front, X_original, "X_original")
        check_aligned(new, "X_original", len(old.values), old.rows)
    if Y is not None:
        given = read_responses(Y, new, predictor.layout.y_names)
        check_finite(given, remedy=_WHOLE)
        responses = given.values
        if responses.shape[1] != len(predictor.components.y_mean):
            raise ValueError(
                f"Y has {responses.shape[1]} columns, but the model predicts "
                f"{len(predictor.components.y_mean)}. Pass the same responses."
            )
    return Standards(new, old, responses, front, rest)


def _front_for(X: TableLike, own: Predictor) -> Predictor:
    """Return the way from the new instrument's table to the model's channels.

    From now on, an array is taken to have the columns of that table.
    """
    first = own.chain.steps[:1]
    if not (first and first[0].any_axis):
        try:
            intake(own, X, only_selected=False)
        except ValueError:
            if (interpolation := _interpolation(X, own)) is None:
                raise
            own = replace(own, chain=Chain((interpolation,)))
        else:
            return _in_their_order(X, own)
    data = read(X, "X", own.chain.steps[0].wanted_from(X), as_row=True)
    if data.columns is None:
        return own
    axis = claimed(data.columns)
    fitted, _ = Chain(own.chain.steps[:1]).fit(Examples(data._replace(reading=axis)))
    layout = replace(own.layout, width=len(axis.labels), x_names=axis.labels, axis=axis)
    return replace(own, chain=fitted + Chain(own.chain.steps[1:]), layout=layout)


def _interpolation(X: TableLike, own: Predictor) -> Resample | None:
    """Return the step that takes X to the model's channels, if both are on an axis."""
    if (ours := own.layout.axis) is None:
        return None
    names, affixes = ours.labels, ours.affixes
    for step in own.chain.steps:
        names = step.names_after(names)
    theirs = channels_of(X, affixes)
    if theirs is None or not (theirs.is_grid and written(names, affixes).is_whole):
        return None
    interpolation = Resample(np.array(names, dtype=object))
    interpolation.source = theirs
    return interpolation


def _in_their_order(X: Any, own: Predictor) -> Predictor:
    """Put a step in front that undoes the table's order, if it has all columns in another one."""
    axis = own.layout.axis
    if axis is None or not is_frame(X) or (theirs := as_names(X.columns)) == axis.labels:
        return own
    try:
        places = np.argsort(np.argsort(positions(theirs, axis, "X")))
    except ValueError:  # it has only the columns that the model uses
        return own
    if np.array_equal(places, np.arange(len(places))):
        return own
    reordering = Columns(places).fit(np.zeros((0, len(places))))
    reordered = axis.take(np.argsort(places))
    layout = replace(own.layout, x_names=reordered.labels, axis=reordered)
    return replace(own, chain=Chain((reordering,)) + own.chain, layout=layout)


def _on_channels(front: Predictor, X: TableLike, name: str) -> Data:
    check_order_is_fixed(X)
    taker, data = intake(front, X, only_selected=False)
    data = taker.chain.apply(data)
    data = data._replace(values=dense(data.values), name=name).decided()
    check_finite(data, remedy=_WHOLE)
    return data


def check_paired(ours: Array, theirs: Array, name: str, rows: Data) -> None:
    """Refuse standards whose scores or responses (k, d) show that they are not the same samples."""
    from scipy.optimize import linear_sum_assignment

    ours = ours - ours.mean(axis=0)
    theirs = theirs - theirs.mean(axis=0)
    sizes = np.linalg.norm(ours), np.linalg.norm(theirs)
    if len(ours) < 4 or not all(sizes):
        return
    ours = ours / sizes[0]
    theirs = theirs / sizes[1]
    distances = dot(ours, ours)[:, None] + dot(theirs, theirs) - 2 * ours @ theirs.T
    places, partners = linear_sum_assignment(distances)
    as_given, best = distances.trace(), distances[places, partners].sum()
    # With one number per sample, sorting alone makes a fine match.
    if as_given > 1.4 or (ours.shape[1] > 1 and as_given > max(4 * best, 0.1)):
        worst = rows.row(int(distances.diagonal().argmax()))
        raise ValueError(
            f"X and {name} do not look like the same samples in the same order: {worst} differs "
            "most. Pair them row by row, and choose standards that differ clearly from each other."
        )

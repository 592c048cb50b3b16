"""Reading the standards of a transfer, and making sure that they are pairs."""

from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from plskit._data.arrays import Data, TableLike, read
from plskit._data.axis import numeric_axis
from plskit._data.checks import check_aligned, check_finite
from plskit._data.frames import labelled, numbered_columns
from plskit._engine.training import read_responses
from plskit._linalg.algebra import Array, dot
from plskit._linalg.matrix import dense
from plskit._model.predictor import Predictor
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
    new = _whole(front.chain.apply(front.read(X)), "X")
    old = responses = None
    if X_original is not None:
        old = _whole(choosing.apply(own_front.read(X_original)), "X_original")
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
    """Return the model's own way in, or an interpolation if X is on another axis."""
    try:
        data = own.read(X)
    except ValueError:
        names = own.layout.x_names
        for step in own.chain.steps:
            names = names and step.names_after(names)
        data = read(X, "X", numbered_columns(X), as_row=True)
        if names is None or numeric_axis(names) is None or numeric_axis(data.columns) is None:
            raise
        own = replace(own, chain=Chain((Resample(np.array(names, dtype=object)),)))
    if not (own.chain and own.chain.steps[0].any_axis and data.columns):
        return own
    # From now on, an array is taken to be on the new instrument's axis.
    first, _ = Chain(own.chain.steps[:1]).fit(Examples(data))
    layout = replace(own.layout, width=len(data.columns), x_names=data.columns)
    return replace(own, chain=first + Chain(own.chain.steps[1:]), layout=layout)


def _whole(data: Data, name: str) -> Data:
    data = data._replace(values=dense(data.values), name=name)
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

"""From the user's tables and options to a training set and a recipe."""

from dataclasses import replace

import numpy as np

from plskit._core.method import Method
from plskit._data.arrays import Data, TableLike, read
from plskit._data.blocks import in_block, is_dictionary, parted, read_blocks
from plskit._data.checks import check_finite, check_not_empty
from plskit._data.labels import are_pairs
from plskit._data.layout import Layout
from plskit._data.options import normalised, raw_weights, warn
from plskit._data.sheets import short_spectra
from plskit._data.strays import OtherColumns, refuse_strays, warn_if_transposed
from plskit._engine.recipe import FitOptions, Recipe
from plskit._engine.training import (
    GLIMPSE,
    TrainingSet,
    check_suits,
    finds_gaps,
    fingerprint_of,
    most_missing,
    read_responses,
)
from plskit._linalg.algebra import Array
from plskit._linalg.matrix import SMALL, dense, is_sparse
from plskit._linalg.sampling import evenly_spaced
from plskit.preprocess._blocks import Blocks, with_default_blocks
from plskit.preprocess._chain import NO_STEPS, Chain
from plskit.preprocess._step import Examples

_MOST_GLIMPSED = 1 << 15  # rows, whose glimpse takes 16 MB


def prepare(
    X: TableLike,
    Y: TableLike | None,
    method: Method,
    options: FitOptions,
    kept: bool = True,
    searched: Chain = NO_STEPS,
) -> tuple[TrainingSet, Recipe]:
    """Check the data and the options, and apply the steps that treat each row alone.

    X is guarded against later changes only if it will be `kept` beyond the call. The
    steps that are to be `searched` may ask for blocks, or fill gaps.
    """
    recipe = Recipe.of(method, options)
    alone = not method.has_responses and options.get("weights") is None
    raw = read_table(X, recipe.steps + searched if searched else recipe.steps, alone).decided()
    if raw.columns and is_dictionary(X):
        recipe = replace(recipe, steps=with_default_blocks(recipe.steps))
    will_fill = (recipe.steps + searched).fills_gaps if recipe.steps or searched else False
    n = raw.values.shape[0]
    responses = read_responses(Y, raw) if method.has_responses else Data(np.zeros((n, 0)), "Y")
    weights, y_gaps = _weights(options.get("weights"), raw, responses, recipe.skip)

    fitted, data = NO_STEPS, raw
    if recipe.steps:
        fitted, data, recipe = _row_wise(recipe, raw, responses, weights)
    doubts = _doubts(fitted.used_columns(raw), responses) if raw.columns else []
    data, fingerprint = _guarded(data) if kept and not fitted else (data, None)
    training = TrainingSet(
        X=data,
        Y=responses.values,
        weights=weights,
        layout=Layout.of(raw, data, responses),
        steps=fitted,
        x_gaps=fingerprint is None and finds_gaps(data, recipe.skip or will_fill),
        most_filled=most_missing(raw) if fitted and fitted.fills_gaps else 0.0,
        y_gaps=y_gaps,
        target=_target(responses),
        fingerprint=fingerprint,
        glimpse=_glimpse(raw, fitted) if fitted else None,
    )
    if training.x_gaps:
        check_not_empty(data)
        doubts.append(short_spectra(data.values, data.axis))
    if not searched:  # each candidate is checked with its own steps
        check_suits(training, recipe)
    for doubt in filter(None, doubts):
        warn(doubt)
    if not method.has_responses:
        warn_if_transposed(raw)
    return training, recipe


def read_table(X: TableLike, steps: Chain, alone: bool = False) -> Data:
    """Read X. A dictionary is in blocks, as two levels of columns are if a step asks."""
    if type(X) is np.ndarray and not steps:
        return read(X, "X")
    if is_dictionary(X) or any(isinstance(step, Blocks) for step in steps.steps):
        return read_blocks(X, alone=alone)
    return read(X, "X", alone=alone)


def _doubts(X: Data, Y: Data) -> list[str]:
    if not are_pairs(X.columns):
        return refuse_strays(X, Y)
    doubts = []
    for name, part in parted(X).items():
        with in_block(name):
            doubts += [f"In the block {name!r}: {doubt}" for doubt in refuse_strays(part, Y)]
    return doubts


def _glimpse(raw: Data, steps: Chain) -> Array | None:
    if is_sparse(raw.values) or len(raw.values) > _MOST_GLIMPSED:
        return None
    used = np.flatnonzero(steps.used(None, raw.values.shape[1]))
    return dense(raw.values[:, used[evenly_spaced(len(used), GLIMPSE)]])


def _row_wise(
    recipe: Recipe, raw: Data, Y: Data, weights: Array | None
) -> tuple[Chain, Data, Recipe]:
    """Fit and apply the steps that treat each row alone. The recipe keeps the others."""
    row_wise, learning = recipe.steps.split_at_learning()
    try:
        fitted, data = row_wise.fit(Examples(raw, None, weights))
        for step in learning.steps[:1]:
            step.check_columns(data)
    except OtherColumns:
        refuse_strays(raw, Y)  # it knows more of them
        raise
    return fitted, data, replace(recipe, steps=learning)


def _check_no_empty_rows(X: Data) -> None:
    """Blame gaps in Y on the empty rows of a spreadsheet, if X has those too."""
    if not is_sparse(X.values) and np.isnan(X.values).all(axis=1).any():
        check_finite(X)


def _weights(given: TableLike | None, X: Data, Y: Data, skip: bool) -> tuple[Array | None, bool]:
    """Return the weights, with 0 for rows without any response, and whether others have gaps."""
    y_gaps = False
    if np.count_nonzero(np.isfinite(Y.values)) < Y.values.size:
        if not skip and np.isnan(Y.values).any():
            _check_no_empty_rows(X)
        y_gaps = check_finite(Y, skip)
    weights = None if given is None else raw_weights(given, X)
    if y_gaps:
        check_not_empty(Y, rows=False)
        gaps = np.isnan(Y.values)
        if (blank := gaps.all(axis=1)).any():
            weights = np.where(blank, 0.0, 1.0 if weights is None else weights)
        y_gaps = bool(gaps.any() if weights is None else gaps[weights > 0].any())

    n, p = X.values.shape
    used = n if weights is None else np.count_nonzero(weights)
    if used < 2 or p < 1:
        counted = "" if weights is None else f", and {used} of its rows have a positive weight"
        raise ValueError(
            f"X has shape {(n, p)}{counted}. A fit needs at least 2 rows and 1 column."
        )
    return None if weights is None else normalised(weights), y_gaps


def _target(Y: Data) -> Array | None:
    if not Y.values.size:
        return None
    return np.asarray(Y.values[:, 0] if Y.flat else Y.values)


def _guarded(X: Data) -> tuple[Data, Array | None]:
    """Guard X against later changes by the caller: with a copy, or with a fingerprint."""
    if is_sparse(X.values):  # reading has copied it
        return X, None
    if X.values.size > SMALL:
        fingerprint = fingerprint_of(X.values)
        if np.isfinite(fingerprint).all():
            return X, fingerprint
    return X._replace(values=np.array(X.values, dtype=np.float64, order="C")), None

"""The error of the best of many models, which its own validation understates.

The choice is made again on resamples of the held-out errors, and each time it is scored on the rows
that the resample missed (Tsamardinos, Greasidou and Borboudakis 2018). That takes no refit.
"""

from typing import NamedTuple

import numpy as np

from plskit._engine.draws import resamples
from plskit._linalg.algebra import TINY, Array, ratio
from plskit._linalg.sampling import scattered
from plskit._validation.curve import CrossValidation
from plskit._validation.selection import RuleOrCount

_RESAMPLES = 200
_MOST_RECORDS = 4000
_ALLOWANCES = {"robust": 0.5, "minimum": 0}  # standard errors; the other rules allow about one
# The choice must beat the mean in this share of the resamples. Where a few wild errors make that
# hard, it is enough that its squared errors are this share of the mean's.
_NEARLY_ALWAYS = 0.9
_BY_FAR = 0.75


class Optimism(NamedTuple):
    """By what factor (m,) the winner's RMSECV is too low, and whether the choice beats the mean."""

    factor: Array
    beats_the_mean: bool


def optimism(many: CrossValidation, size: int, rule: RuleOrCount, winner: int) -> Optimism:
    """Judge the choice among candidates whose `size` counts stand end to end in `many`.

    `winner` is the place of the model that was chosen.
    """
    records, design = many.records, many.design
    some = scattered(len(records.Y), _MOST_RECORDS)
    present = ~np.isnan(records.Y[some])
    errors = (records.predictions[some] - records.Y[some, :, None]) / many.unit[:, None]
    squares = np.square(np.nan_to_num(errors))
    losses = squares.sum(axis=1)
    weights = records.weights[some]
    units = np.unique(design.units[design.splits.record_rows[some]], return_inverse=True)[1]
    draws = resamples(units, weights, _RESAMPLES, np.random.default_rng(0))
    each = np.arange(_RESAMPLES)
    inside = draws.multipliers(each) * weights
    outside = (inside == 0) * weights
    inside /= inside.sum(axis=1, keepdims=True) + TINY

    def curves(by_record: Array) -> Array:
        means: Array = inside @ by_record
        return np.sqrt(means, out=means).reshape(_RESAMPLES, -1, size)

    plain = curves(losses)
    if isinstance(rule, str):
        read = plain
        if rule == "robust":
            read = curves(np.minimum(squares, many.clipping_bounds**2).sum(axis=1))
        slack = _ALLOWANCES.get(rule, 1) / np.sqrt(max(int(units.max()), 1))
        counts = np.argmax(read * (1 - slack) <= read.min(axis=2, keepdims=True), axis=2)
    else:
        counts = np.full(plain.shape[:2], min(rule, size - 1))
    best = np.take_along_axis(plain, counts[..., None], axis=2)[..., 0].argmin(axis=1)
    chosen = best * size + counts[each, best]

    of_choice = np.einsum("bk,kmb->bm", outside, squares[:, :, chosen])
    honest = ratio(of_choice.sum(axis=0), outside.sum(axis=0) @ present)
    flattered = ratio(weights @ squares[:, :, winner], weights @ present)
    factor = np.sqrt(np.maximum(ratio(honest, flattered), 1))
    own, of_mean = of_choice.sum(axis=1), outside @ losses[:, 0]
    beats_the_mean = np.mean(own < of_mean) > _NEARLY_ALWAYS or own.sum() < _BY_FAR * of_mean.sum()
    return Optimism(factor, bool(beats_the_mean))

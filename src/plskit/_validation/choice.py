"""Choosing a model, and making that choice again without the rows that are to judge it.

The best of many models flatters itself. So the choice is repeated under other weights for the
records, and each time it is scored on those that had none. That takes no refit. Quantities use
resamples for it (Tsamardinos, Greasidou and Borboudakis 2018). Classes use panels, since each of
their rows needs one verdict.
"""

from typing import NamedTuple

import numpy as np

from plskit._engine.draws import resamples
from plskit._linalg.algebra import Array, Index, ratio
from plskit._validation.curve import ValidationCurve
from plskit._validation.selection import RuleOrCount

_RESAMPLES = 200
_LEAST_RESAMPLES = 10  # of many records, among which each resample chooses about the same
_MOST_WEIGHTS = 800_000
# The choice must beat the mean in this share of the resamples. Where a few wild errors make that
# hard, it is enough that its squared errors are this share of the mean's.
_NEARLY_ALWAYS = 0.9
_BY_FAR = 0.75


class Choice(NamedTuple):
    """Under each of B sets of weights: the candidates (B, C), best first, and their places."""

    order: Index
    places: Index

    @property
    def best(self) -> Index:
        """The place (B,) of the chosen model."""
        return self.places[np.arange(len(self.places)), self.order[:, 0]]


def choose(curve: ValidationCurve, rule: RuleOrCount, weights: Array) -> Choice:
    """Give each candidate its count by the rule, and rank them, under weights (B, k)."""
    counts = curve.counts(rule, weights)
    places = counts + curve.records.size * np.arange(counts.shape[1])
    if counts.shape[1] == 1:
        return Choice(np.zeros_like(places), places)
    keys = [
        np.take_along_axis(key, counts[..., None], -1)[..., 0] for key in curve.ranking(weights)
    ]
    return Choice(np.lexsort(keys[::-1]), places)


def optimism(curve: ValidationCurve, rule: RuleOrCount, winner: int) -> tuple[Array, bool]:
    """Return by what factor (m,) the winner's RMSECV is too low, and if it beats the mean."""
    records, design = curve.records, curve.design
    weights = records.weights
    count = int(np.clip(_MOST_WEIGHTS // len(weights), _LEAST_RESAMPLES, _RESAMPLES))
    units = np.unique(design.units[design.splits.record_rows], return_inverse=True)[1]
    draws = resamples(units, weights, count, np.random.default_rng(0))
    inside = draws.multipliers(np.arange(count)) * weights
    outside = (inside == 0) * weights
    chosen = choose(curve, rule, inside).best

    def squares_at(places: Index | list[int]) -> Array:
        errors = (records.predictions[..., places] - records.Y[..., None]) / curve.unit[:, None]
        return np.asarray(np.square(np.where(np.isnan(errors), 0, errors)))

    present = ~np.isnan(records.Y)
    of_choice = np.einsum("bk,kmb->bm", outside, squares_at(chosen))
    of_winner, of_mean = squares_at([winner, 0]).transpose(2, 0, 1)
    honest = ratio(of_choice.sum(axis=0), outside.sum(axis=0) @ present)
    flattered = ratio(weights @ of_winner, weights @ present)
    own, plain = of_choice.sum(axis=1), outside @ of_mean.sum(axis=1)
    beats_the_mean = np.mean(own < plain) > _NEARLY_ALWAYS or own.sum() < _BY_FAR * plain.sum()
    return np.sqrt(np.maximum(ratio(honest, flattered), 1)), bool(beats_the_mean)

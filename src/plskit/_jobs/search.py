"""Validating every candidate of a calibration on the same folds, and choosing among them."""

from collections import Counter
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from plskit._data.options import Progress, check_result_size
from plskit._engine.together import batch_size, is_wide, predictions_together
from plskit._engine.workload import Workload
from plskit._jobs.grid import Grid
from plskit._jobs.ranking import Search, check_any_ran
from plskit._jobs.validated import count_to_validate, largest_count
from plskit._linalg.algebra import Array, Index
from plskit._validation import selection
from plskit._validation.cross_validation import Study
from plskit._validation.curve import CrossValidation
from plskit._validation.held_out import Records, padded
from plskit._validation.optimism import Optimism, optimism
from plskit._validation.selection import RuleOrCount


class Outcome(NamedTuple):
    """The ranking, the winner, and how much it was flattered."""

    table: Search
    winner: Study
    optimism: Optimism


def searched(
    grid: Grid, max_components: int | None, n_components: RuleOrCount, progress: Progress
) -> Outcome:
    """Validate all the candidates, and rank them by their RMSECV at the count that each chooses."""
    size = 1 + largest_count(grid.base, max_components, n_components)
    run = _Run(grid, size)
    for index, study in grid.studies(progress):
        if isinstance(study, ValueError):
            run.reasons[index] = str(study)
        else:
            run.add(index, study, count_to_validate(study, max_components, n_components))
    run.finish()
    check_any_ran(run.reasons)

    ran = np.flatnonzero([not reason for reason in run.reasons])
    predictions = run.predictions if len(ran) == len(run.reasons) else run.predictions[:, :, ran]
    many = _curve(grid.base, predictions)
    own_counts = _counts(many, grid.base, predictions, n_components)
    places = size * np.arange(len(ran)) + own_counts
    losses = np.full(len(run.reasons), np.inf)
    losses[ran] = many.loss_for("minimum")[0][places]
    counts = np.zeros(len(losses), dtype=np.intp)
    counts[ran] = np.minimum(own_counts, run.widths[ran])
    rmse = np.full((len(losses), *many.rmse.shape[1:]), np.nan)
    rmse[ran] = many.rmse[places]

    order = np.argsort(losses, kind="stable")
    flattery = optimism(many, size, n_components, int(places[losses[ran].argmin()]))
    table = Search.of(grid, order, counts, rmse, run.reasons)
    return Outcome(table, grid.study(int(order[0])), flattery)


def _curve(study: Study, predictions: Array) -> CrossValidation:
    """Return one curve in which the counts of the candidates (k, m, C, size) stand end to end."""
    training, recipe, folds = study
    joined = predictions.reshape(*predictions.shape[:2], -1)
    records = Records(
        folds.splits, training.Y, training.row_weights, joined, np.zeros(0, np.intp), Counter()
    )
    return CrossValidation(recipe.method.name, joined.shape[2] - 1, training.layout, folds, records)


def _counts(many: CrossValidation, base: Study, predictions: Array, rule: RuleOrCount) -> Index:
    _, _, count, size = predictions.shape
    if not isinstance(rule, str):
        return np.full(count, min(rule, size - 1))
    if rule == "randomization":
        return np.array([_curve(base, predictions[:, :, [c]]).select(rule) for c in range(count)])
    losses, allowances = (M.reshape(count, size) for M in np.broadcast_arrays(*many.loss_for(rule)))
    return np.array(list(map(selection.one_sigma, losses, allowances, strict=True)))


class _Kind(NamedTuple):
    """What the candidates of one batch have in common."""

    components: int
    scale_y: object
    is_wide: bool


class _Run:
    """Fills in the candidates' held-out predictions (k, m, C, size). Small ones wait for others."""

    def __init__(self, grid: Grid, size: int) -> None:
        training, _, folds = grid.base
        shape = len(folds.splits.record_rows), training.Y.shape[1], len(grid.candidates), size
        check_result_size(
            int(np.prod(shape)),
            f"The held-out predictions of {len(grid.candidates):,} candidates",
            "Try fewer candidates, or lower max_components.",
        )
        self.predictions = np.full(shape, np.nan)
        self.reasons = [""] * len(grid.candidates)
        self.widths = np.zeros(len(grid.candidates), dtype=np.intp)
        self._waiting: dict[_Kind, dict[int, Study]] = {}

    def add(self, index: int, study: Study, count: int) -> None:
        training, recipe, folds = study
        self.widths[index] = study.width
        most = batch_size(training, recipe, folds.splits, count)
        if most < 2:
            self._alone(index, study, count)
            return
        kind = _Kind(count, recipe.scale_y, is_wide(training))
        batch = self._waiting.setdefault(kind, {})
        batch[index] = study
        if len(batch) >= most:
            self._together(count, self._waiting.pop(kind))

    def finish(self) -> None:
        for kind, batch in self._waiting.items():
            self._together(kind.components, batch)

    def _alone(self, index: int, study: Study, count: int) -> None:
        try:
            found = study.validate(count).cv.records.predictions
        except ValueError as error:
            self.reasons[index] = str(error)
        else:
            self.predictions[:, :, index] = padded(found, self.predictions.shape[-1])

    def _together(self, count: int, batch: dict[int, Study]) -> None:
        training, recipe, folds = next(iter(batch.values()))
        work = Workload.of(training, recipe, count, folds.splits)
        accurate = np.zeros(len(batch), dtype=bool)
        if work.shared:
            found, accurate = predictions_together(
                [study.training for study in batch.values()], work
            )
            test = folds.splits.test
            records = test.tags[test.padded(np.arange(len(test.sizes)))[0]]
            places = np.array(list(batch))[:, None, None]
            self.predictions[records, :, places] = padded(found, self.predictions.shape[-1])
        for index, study in compress(batch.items(), ~accurate):
            on_rows = replace(study.recipe, route="rows")  # its kernel would fail again
            self._alone(index, study._replace(recipe=on_rows), count)

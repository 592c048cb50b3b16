"""Validating all the candidates of a search. Those that are alike are members of one workload."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from itertools import takewhile

import numpy as np

from plskit._data.options import Progress, check_result_size, watched
from plskit._engine.space import Space
from plskit._engine.training import TrainingSet
from plskit._engine.variants import Tables, Variants, filtered, stacked
from plskit._engine.workload import Workload
from plskit._jobs.counts import Counts
from plskit._jobs.grid import Grid, Prefixes
from plskit._linalg.algebra import Array
from plskit._linalg.matrix import is_sparse
from plskit._validation.curve import CrossValidation
from plskit._validation.records import Records, hold_out, padded
from plskit._validation.study import Study
from plskit.preprocess._chain import NO_STEPS, Chain
from plskit.preprocess._filters import LinearFilter
from plskit.preprocess._step import Examples

_IN_CACHE = 1 << 19  # numbers in the histories of a stack of small tables
_MOST_PER_PRODUCT = 70_000  # entries of a table or a kernel; a larger one keeps BLAS busy alone
_WIDE = 0.6  # columns per row, from which a table goes by its kernel and no longer by its rows
_WIDE_PRODUCT = 100  # members, with which BLAS is at its full speed
_SQUARE = 2.5  # a table that is longer one way goes faster by its kernel or its cross-product
_LEAST_TO_FILTER = 3  # chains; fewer gain less from their product than their steps cost


class Candidates:
    """Validates a grid. `reasons` says why a candidate could not run, and `curve` has the rest.

    Small tables wait for others of their kind, and go through the loop as a stack. Large ones that
    differ only by linear filters wait too, and share their products with the table before those.
    """

    def __init__(
        self, grid: Grid, kind: type[CrossValidation], counts: Counts, progress: Progress = None
    ) -> None:
        training, _, folds = grid.base
        total = len(grid.candidates)
        k = len(folds.all_splits.record_rows)
        shape = k, kind.width(training.Y.shape[1]), total, 1 + counts.largest(grid.base)
        check_result_size(
            int(np.prod(shape)),
            f"The held-out predictions of {total:,} candidates",
            "Try fewer candidates, or lower max_components.",
        )
        self.reasons = [""] * total
        self.widths = np.zeros(total, dtype=np.intp)
        self._grid = grid
        self._kind = kind
        self._counts = counts
        self._values = np.empty(shape)
        self._keeps: list[tuple[int, ...]] = [()] * total
        self._waiting: dict[Hashable, dict[int, Study]] = {}
        self._by_filters = _filtering_pays(grid.base)
        self._run(progress)
        if all(self.reasons):
            raise ValueError(f"No candidate of the search can run. The first: {self.reasons[0]}")

    @property
    def ran(self) -> list[int]:
        """The numbers of the candidates that could run."""
        return [index for index, reason in enumerate(self.reasons) if not reason]

    def curve(self) -> CrossValidation:
        """Return one curve, in which the counts of those stand end to end."""
        training, _, folds = base = self._grid.base
        values = self._values[:, :, self.ran] if any(self.reasons) else self._values
        records = Records(
            splits=folds.all_splits,
            all_Y=training.Y,
            row_weights=training.row_weights,
            values=values.reshape(*values.shape[:2], -1),
            keeps=[self._keeps[index] for index in self.ran],
            fitted=np.zeros(0, dtype=np.intp),
            routes=Counter(),
        )
        return base.curve(self._kind, records.values.shape[-1] - 1, records)

    def _run(self, progress: Progress) -> None:
        grid = self._grid
        unapplied = [0] * len(grid.candidates)
        if self._by_filters:
            unapplied = [_linear_end(grid.chain(index)) for index in range(len(unapplied))]
        done = Prefixes(grid.base.training)
        for index in watched(grid.in_order(unapplied), progress):
            try:
                self._add(index, grid.study(index, done, unapplied[index]))
            except ValueError as error:
                self.reasons[index] = str(error)
        for key in list(self._waiting):
            self._together(self._waiting.pop(key))

    def _add(self, index: int, study: Study) -> None:
        training, recipe, folds = study
        members = len(folds.all_splits)
        n, p = training.shape
        can_wait = _is_plain(study) and not recipe.steps.split_at_learning()[1]
        if can_wait and self._by_filters:
            fitted, _ = recipe.steps.fit(Examples(training.X.take(slice(1))))
            study = study._replace(recipe=replace(recipe, steps=fitted))
            self._finish_other_starts(training)  # the starts come in turn, and each holds a table
            self._wait(index, study, most=-(-_WIDE_PRODUCT // members))
        elif can_wait and _is_small(n, p):
            room = 2 * self._values.shape[-1] * members * training.Y.size
            self._wait(index, study, most=_IN_CACHE // room)
        else:
            self._alone(index, study)

    def _wait(self, index: int, study: Study, most: int) -> None:
        n, p = study.training.shape
        key = self._counts.to_validate(study), study.recipe.scale_y, p > _WIDE * n
        self.widths[index] = p
        self._waiting.setdefault(key, {})[index] = study
        if len(self._waiting[key]) >= most:
            self._together(self._waiting.pop(key))

    def _finish_other_starts(self, start: TrainingSet) -> None:
        for key, studies in list(self._waiting.items()):
            if next(iter(studies.values())).training is not start:
                self._together(self._waiting.pop(key))

    def _together(self, studies: dict[int, Study]) -> None:
        """Validate candidates as variants of the folds. Those that prove nothing go alone."""
        work = self._workload(list(studies.values()))
        is_done = np.zeros(len(studies), dtype=bool)
        if work:
            records = hold_out(work, self._kind.recorded, self._values.shape[1])
            is_done = np.all(records.fitted.reshape(len(studies), -1) >= 0, axis=1)
            self._enter(list(studies), records.by_candidate(records.values))
        for (index, study), done in zip(studies.items(), is_done, strict=True):
            try:
                if not done:
                    self._alone(index, study)
            except ValueError as error:
                self.reasons[index] = str(error)

    def _workload(self, studies: list[Study]) -> Workload | None:
        """Return the work that these candidates can share, if they can."""
        training, recipe, folds = widest = max(studies, key=lambda study: study.training.shape[1])
        count = self._counts.to_validate(widest)
        if len(studies) < (_LEAST_TO_FILTER if self._by_filters else 2):
            return None
        if not 0 < count <= min(min(study.training.shape) for study in studies):
            return None
        recipe = replace(recipe, steps=NO_STEPS)
        space = Space.for_members(training, recipe)
        if space is None:
            return None
        tables: Tables
        if not self._by_filters:
            tables = partial(stacked, [study.training.X.values for study in studies])
        elif space.varies is None and not space.has_dwarfing_column:
            tables = partial(filtered, [study.recipe.steps for study in studies])
            recipe = replace(recipe, route="rows")
        else:
            return None
        members = Variants(folds.all_splits, len(studies), tables=tables)
        return Workload(training, recipe, count, members, space)

    def _alone(self, index: int, study: Study) -> None:
        filters, learning = study.recipe.steps.split_at_learning()
        if filters:
            recipe = replace(study.recipe, steps=learning)
            study = Study(study.training.after(filters, recipe), recipe, study.folds)
        count = self._counts.to_validate(study)
        work = Workload.of(study.training, study.recipe, count, study.folds.all_splits)
        records = hold_out(work, self._kind.recorded, self._values.shape[1])
        self.widths[index] = study.width
        self._keeps[index] = records.keeps[0]
        self._enter([index], records.by_candidate(records.values))

    def _enter(self, indices: list[int], values: Array) -> None:
        self._values[:, :, indices] = padded(values, self._values.shape[-1])


def best_merit(grid: Grid, kind: type[CrossValidation], counts: Counts) -> float:
    """Return the statistic of a permutation test: the best of any model that could be chosen."""
    curve = Candidates(grid, kind, counts).curve()
    return float(np.fmax.reduce(counts.best_of(curve.records.by_candidate(curve.merits()))))


def _is_plain(study: Study) -> bool:
    """Tell whether this is centred PLS on a dense and complete table."""
    training, recipe, _ = study
    if recipe.scale or recipe.keep or recipe.classical or training.x_gaps:
        return False
    return recipe.method.supervised and recipe.center and not is_sparse(training.X.values)


def _is_small(n: int, p: int) -> bool:
    return n * min(n, 2 * p) <= _MOST_PER_PRODUCT


def _filtering_pays(base: Study) -> bool:
    n, p = base.training.shape
    return _is_plain(base) and not _is_small(n, p) and p / _SQUARE < n < p * _SQUARE


def _linear_end(chain: Chain) -> int:
    """Count the linear filters at the end of a chain, unless any of its steps learns."""
    if chain.split_at_learning()[1]:
        return 0
    return len(list(takewhile(lambda step: isinstance(step, LinearFilter), reversed(chain.steps))))

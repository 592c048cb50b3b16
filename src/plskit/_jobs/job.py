"""The one job behind `calibrate` and `classify`. A criterion holds all that tells them apart."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from plskit._data.options import Progress, normalised
from plskit._data.render import row_labels
from plskit._engine.draws import Draws
from plskit._engine.training import TrainingSet
from plskit._folds.assign import assigned_again, with_groups
from plskit._folds.folds import Folds
from plskit._jobs.counts import Counts
from plskit._jobs.grid import Grid
from plskit._jobs.search import Winner, search
from plskit._linalg.algebra import Array, Mask
from plskit._validation.curve import CrossValidation
from plskit._validation.study import Study


class Criterion[Result]:
    """How held-out rows are judged, by a kind of `curve`, and how the winner becomes a result.

    `merit` names what the curve gives a permutation test.
    """

    curve: ClassVar[type[CrossValidation]]
    merit: ClassVar[str]

    def folds_for(self, job: Job[Result]) -> Folds:
        """Check that the job's folds suit, and return them with any judges that it needs."""
        return job.grid.base.folds

    def finish(self, job: Job[Result], winner: Winner) -> Result:
        """Fit the winner to all rows, and set its figures and its limits."""
        raise NotImplementedError

    def among(self, rest: TrainingSet) -> tuple[Criterion[Result], TrainingSet]:
        """Return the criterion and the training set once some rows have been left out."""
        return self, rest

    def shuffled_merits(
        self,
        grid: Grid,
        counts: Counts,
        shuffles: Draws,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Array:
        """Return the merit of the best model for each shuffle of the responses."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Job[Result]:
    """What was asked for, so that it can be asked again of fewer rows."""

    criterion: Criterion[Result]
    grid: Grid
    counts: Counts
    left_out: tuple[Any, ...] = ()
    warns: bool = True  # or else it only takes notes, as a part of a larger job

    def run(self, progress: Progress = None) -> Result:
        """Validate, choose, and finish."""
        self.counts.check(self.grid.base)
        grid = self.grid.on(self.criterion.folds_for(self))
        winner = search(grid, self.criterion.curve, self.counts, progress)
        return self.criterion.finish(self, winner)

    def without(self, dropped: Mask) -> Job[Result]:
        """Return the same job on the other rows."""
        training, recipe, folds = self.grid.base
        kept = np.flatnonzero(~dropped)
        if np.count_nonzero(training.row_weights[kept]) < 2:
            raise ValueError("That leaves fewer than 2 rows to fit. Leave out fewer.")
        rest = training.among(kept, normalised(training.row_weights[kept]))
        criterion, rest = self.criterion.among(with_groups(rest, rest.labelled_groups))
        study = Study(rest, recipe, assigned_again(folds, rest, kept))
        gone = row_labels(training.X.rows, len(dropped))[dropped]
        labels = tuple(gone if gone.dtype.kind in "mM" else gone.tolist())
        return replace(
            self,
            criterion=criterion,
            grid=self.grid._replace(base=study),
            left_out=self.left_out + labels,
        )

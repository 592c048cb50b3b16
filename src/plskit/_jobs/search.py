"""The one search: validate every candidate on the same folds, and choose one with its count."""

from typing import NamedTuple

from plskit._data.options import Progress
from plskit._jobs.candidates import Candidates
from plskit._jobs.counts import Counts
from plskit._jobs.grid import Grid
from plskit._jobs.ranking import Search
from plskit._validation.choice import choose
from plskit._validation.curve import CrossValidation
from plskit._validation.study import Study, Validation


class Winner(NamedTuple):
    """The chosen candidate with its own validation, and how many of these `counts` it gets.

    `rivals` is the curve on which it was chosen, that of all candidates, where it has its `place`.
    """

    study: Study
    validation: Validation
    counts: Counts
    n_components: int
    rivals: CrossValidation
    place: int
    table: Search | None


def search(grid: Grid, kind: type[CrossValidation], counts: Counts, progress: Progress) -> Winner:
    """Find the best model. By default, go on to more components while its curve falls."""
    find = _best_of_many if grid.is_search else _best_of_one
    winner = find(grid, kind, counts, progress)
    while more := winner.counts.grown(winner.study, winner.validation.cv):
        winner = find(grid, kind, more, progress)
    return winner


def _best_of_one(
    grid: Grid, kind: type[CrossValidation], counts: Counts, progress: Progress
) -> Winner:
    study = grid.base
    validation = study.validate(counts.to_validate(study), kind, progress, keep=True)
    curve = validation.cv.for_choosing
    (place,) = choose(curve, counts.choice, curve.records.weights[None]).best.tolist()
    chosen = place if isinstance(counts.choice, str) else counts.choice
    return Winner(study, validation, counts, chosen, curve, place, table=None)


def _best_of_many(
    grid: Grid, kind: type[CrossValidation], counts: Counts, progress: Progress
) -> Winner:
    folds = grid.base.folds
    candidates = Candidates(grid.on(folds.for_choosing), kind, counts, progress)
    rivals = candidates.curve()
    choice = choose(rivals, counts.choice, rivals.records.weights[None])
    (place,) = choice.best.tolist()
    best, count = divmod(place, rivals.records.size)
    study = grid.on(folds.with_judges(None)).study(candidates.ran[best])
    validation = study.validate(counts.to_validate(study), kind, keep=True)
    chosen = count if isinstance(counts.choice, str) else counts.choice
    table = Search.of(grid, candidates, rivals, choice)
    return Winner(study, validation, counts, chosen, rivals, place, table)

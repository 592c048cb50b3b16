"""The one search: validate every candidate on the same folds, and choose one with its count."""

from typing import NamedTuple

from plskit._data.options import Progress
from plskit._jobs.candidates import Candidates
from plskit._jobs.counts import Counts
from plskit._jobs.grid import Grid
from plskit._jobs.ranking import Search
from plskit._validation.choice import Choice, choose
from plskit._validation.curve import CrossValidation
from plskit._validation.study import Study, Validation


class Winner(NamedTuple):
    """The chosen candidate, with its own validation and its count.

    `rivals` is the curve on which it was chosen, that of all candidates, where it has its `place`.
    """

    study: Study
    validation: Validation
    n_components: int
    rivals: CrossValidation
    place: int
    table: Search | None


def search(grid: Grid, kind: type[CrossValidation], counts: Counts, progress: Progress) -> Winner:
    """Find the best model. By default, go on to more components while its curve falls."""
    find = _best_of_many if grid.is_search else _best_of_one
    winner = find(grid, kind, counts, progress)
    while more := counts.grown(winner.study, winner.validation.cv):
        counts = more
        winner = find(grid, kind, counts, progress)
    return winner


def _best_of_one(
    grid: Grid, kind: type[CrossValidation], counts: Counts, progress: Progress
) -> Winner:
    study = grid.base
    validation = study.validate(counts.to_validate(study), kind, progress, keep_batches=True)
    curve = validation.cv.for_choosing
    _, place, count = _chosen(curve, counts)
    return Winner(study, validation, count, curve, place, table=None)


def _best_of_many(
    grid: Grid, kind: type[CrossValidation], counts: Counts, progress: Progress
) -> Winner:
    folds = grid.base.folds
    candidates = Candidates(grid.on(folds.for_choosing), kind, counts, progress)
    rivals = candidates.curve()
    choice, place, count = _chosen(rivals, counts)
    best = candidates.ran[place // rivals.records.size]
    # The winner goes through the folds again, for its limits. The judges have done their work.
    study = grid.on(folds.with_judges(None)).study(best)
    validation = study.validate(counts.to_validate(study), kind, keep_batches=True)
    table = Search.of(grid, candidates, rivals, choice)
    return Winner(study, validation, count, rivals, place, table)


def _chosen(curve: CrossValidation, counts: Counts) -> tuple[Choice, int, int]:
    """Return the ranking, and the best model's place on the curve and number of components."""
    choice = choose(curve, counts.n_components, curve.records.weights[None])
    (place,) = choice.best.tolist()
    return choice, place, place % curve.records.size if counts.rule else counts.fixed

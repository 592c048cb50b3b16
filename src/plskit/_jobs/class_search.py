"""Validating the candidates of a classifier, and judging the choice among them."""

from typing import NamedTuple

import numpy as np

from plskit._data.options import Progress
from plskit._folds.assign import dealt
from plskit._jobs.grid import Grid
from plskit._jobs.ranking import Search, check_any_ran
from plskit._jobs.validated import count_to_validate
from plskit._linalg.algebra import Array
from plskit._validation.classes import ClassValidation, validate_classes
from plskit._validation.cross_validation import Study, Validation
from plskit._validation.panels import Nested, nested, panels_of, weights_without
from plskit._validation.selection import RuleOrCount
from plskit._validation.verdicts import chosen_among, held_out_probabilities

# Up to so many samples, choices are nested. The flattery without that falls with the root of n.
_FEW_FOR_A_RULE = 40
_FEW_FOR_A_SEARCH = 1000
_LEAST_PANELS = 5  # a pair of fewer would leave too few rows to train on


class Winner(NamedTuple):
    """The chosen model, the candidates that ran, and honest held-out probabilities (k, K)."""

    study: Study
    cv: ClassValidation
    validation: Validation
    components: int
    ran: list[int]
    probabilities: Array
    table: Search | None
    is_flattered: bool  # the choice among few samples could not be nested


def best_classifier(
    grid: Grid,
    max_components: int | None,
    n_components: RuleOrCount,
    priors: Array,
    progress: Progress,
) -> Winner:
    """Validate every candidate, and choose one with its count. A plain call is a grid of one."""
    nesting = _nesting(grid.base, n_components, is_search=grid.is_search)
    curves, judges, validation, reasons = _validated(
        grid, nesting, max_components, n_components, priors, progress
    )
    ran = [index for index, reason in enumerate(reasons) if not reason]
    weights = curves[0].records.weights
    if nesting:
        rows = nesting.folds.splits.record_rows
        without = nesting.panels * grid.base.training.row_weights[rows]
    else:
        without = weights_without(panels_of(grid.base.folds), weights)
    probabilities = held_out_probabilities(curves, judges, without, n_components)

    (best,), (own_counts,), (own_errors,) = chosen_among(curves, n_components, weights[None])
    study = grid.study(ran[best])
    count = int(own_counts[best])
    table = None
    if grid.is_search:
        counts = np.zeros(len(reasons), dtype=np.intp)
        counts[ran] = np.minimum(own_counts, [len(cv.nonzeros) - 1 for cv in curves])
        errors = np.full(len(reasons), np.nan)
        errors[ran] = own_errors
        order = np.lexsort((np.arange(len(errors)) != ran[best], errors.round(12)))
        table = Search.of(grid, order, counts, errors, reasons)
        validation = study.validate(count, keep=True)
    folds = study.folds
    is_few = folds.dependence.count <= _FEW_FOR_A_SEARCH and bool(folds.splits.partitions)
    is_flattered = grid.is_search and is_few and not nesting
    return Winner(study, curves[best], validation, count, ran, probabilities, table, is_flattered)


class _Validated(NamedTuple):
    """The curves of the candidates that ran, those that choose among them, and the last run."""

    curves: list[ClassValidation]
    judges: list[ClassValidation]
    validation: Validation
    reasons: list[str]


def _validated(
    grid: Grid,
    nesting: Nested | None,
    max_components: int | None,
    n_components: RuleOrCount,
    priors: Array,
    progress: Progress,
) -> _Validated:
    is_search = grid.is_search
    by_candidate, by_batch = (progress, None) if is_search else (None, progress)
    found: dict[int, tuple[ClassValidation, ClassValidation]] = {}
    reasons = [""] * len(grid.candidates)
    for index, study in grid.studies(by_candidate):
        try:
            if isinstance(study, ValueError):
                raise study
            count = count_to_validate(study, max_components, n_components)
            cv, validation = validate_classes(study, count, priors, by_batch, keep=not is_search)
            judge = cv
            if nesting:
                judge, _ = validate_classes(study._replace(folds=nesting.folds), count, priors)
            found[index] = cv, judge
        except ValueError as error:
            if not is_search:
                raise
            reasons[index] = str(error)
    check_any_ran(reasons)
    curves, judges = zip(*(found[index] for index in sorted(found)), strict=True)
    return _Validated(list(curves), list(judges), validation, reasons)


def _nesting(study: Study, n_components: RuleOrCount, is_search: bool) -> Nested | None:
    """Return the inner folds, if there is a choice to make on few samples, and all classes last."""
    training, _, folds = study
    if not (is_search or isinstance(n_components, str)) or not folds.splits.partitions:
        return None
    if folds.dependence.count > (_FEW_FOR_A_SEARCH if is_search else _FEW_FOR_A_RULE):
        return None
    inner = None
    if len(folds.splits) // folds.repeats < _LEAST_PANELS:
        count = min(_LEAST_PANELS, folds.dependence.count)
        deal = dealt(training, folds.dependence, count, 1, np.random.default_rng(0))
        inner = deal.splits.partitions[0]
    found = nested(folds, inner)
    assert training.classes is not None
    is_class = training.classes == np.unique(training.classes)[:, None]
    members = is_class & (training.row_weights > 0)
    is_whole = found and all(found.folds.splits.training_sums(own).min() >= 2 for own in members)
    return found if is_whole else None

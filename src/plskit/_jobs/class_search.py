"""Validating the candidates of a classifier, and judging the choice among them."""

from typing import NamedTuple

import numpy as np

from plskit._data.options import Progress
from plskit._engine.engine import Engine
from plskit._jobs.grid import Grid
from plskit._jobs.ranking import Search, check_any_ran
from plskit._jobs.validated import count_to_validate
from plskit._linalg.algebra import Array
from plskit._validation.classes import ClassValidation, validate_classes
from plskit._validation.cross_validation import Study
from plskit._validation.panels import Nested, nested, panels_of, weights_without
from plskit._validation.selection import Rule
from plskit._validation.verdicts import chosen_among, held_out_probabilities

_FEW_SAMPLES = 40  # below this, or with a search below four times as many, choices are nested


class Winner(NamedTuple):
    """The chosen model, the candidates that ran, and honest held-out probabilities (k, K)."""

    study: Study
    cv: ClassValidation
    engine: Engine
    components: int
    ran: list[int]
    probabilities: Array
    table: Search | None


def best_classifier(
    grid: Grid,
    max_components: int | None,
    n_components: Rule | int,
    priors: Array,
    progress: Progress,
) -> Winner:
    """Validate every candidate, and choose one with its count. A plain call is a grid of one."""
    nesting = _nesting(grid.base, n_components, is_search=grid.is_search)
    curves, judges, engine, reasons = _validated(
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
        counts[ran] = own_counts
        errors = np.full(len(reasons), np.nan)
        errors[ran] = own_errors
        order = np.lexsort((np.arange(len(errors)) != ran[best], errors.round(12)))
        table = Search.of(grid, order, counts, errors, reasons)
        engine = Engine(study.training, study.recipe, count, study.folds.splits)
    return Winner(study, curves[best], engine, count, ran, probabilities, table)


class _Validated(NamedTuple):
    """The curves of the candidates that ran, those that choose among them, and the last engine."""

    curves: list[ClassValidation]
    judges: list[ClassValidation]
    engine: Engine
    reasons: list[str]


def _validated(
    grid: Grid,
    nesting: Nested | None,
    max_components: int | None,
    n_components: Rule | int,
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
            cv, engine = validate_classes(study, count, priors, by_batch, keep=not is_search)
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
    return _Validated(list(curves), list(judges), engine, reasons)


def _nesting(study: Study, n_components: Rule | int, is_search: bool) -> Nested | None:
    """Return the inner folds, if there is a choice to make on few samples, and all classes last."""
    training, _, folds = study
    assert training.classes is not None
    if not (is_search or isinstance(n_components, str)):
        return None
    most = 4 * _FEW_SAMPLES if is_search else _FEW_SAMPLES
    if folds.dependence.count > most or not folds.splits.partitions:
        return None
    used = training.row_weights > 0
    panels = panels_of(folds)[: folds.splits.n]
    homes = np.unique(np.column_stack([training.classes, panels])[used], axis=0)
    return nested(folds) if np.bincount(homes[:, 0]).min() >= 4 else None

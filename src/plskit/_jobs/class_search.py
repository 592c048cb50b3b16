"""Validating the candidates of a classifier, and judging the choice among them."""

from typing import NamedTuple

import numpy as np

from plskit._data.options import Progress
from plskit._engine.engine import Engine
from plskit._folds.assign import Folds
from plskit._jobs.grid import Grid
from plskit._jobs.ranking import Search, check_any_ran
from plskit._jobs.validated import count_to_validate
from plskit._linalg.algebra import Array, Mask
from plskit._validation.classes import ClassValidation, validate_classes
from plskit._validation.cross_validation import Study
from plskit._validation.panels import nested, panels_of, weights_without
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
    is_search = grid.candidates != [{}]
    nesting = _nesting(grid.base, n_components, is_search)
    curves: dict[int, ClassValidation] = {}
    judges: dict[int, ClassValidation] = {}
    reasons = [""] * len(grid.candidates)
    for index, study in grid.studies(progress if is_search else None):
        try:
            if isinstance(study, ValueError):
                raise study
            count = count_to_validate(study, max_components, n_components)
            cv, engine = validate_classes(
                study, count, priors, None if is_search else progress, not is_search
            )
            judge = nesting and validate_classes(study._replace(folds=nesting[0]), count, priors)[0]
        except ValueError as error:
            if not is_search:
                raise
            reasons[index] = str(error)
        else:
            curves[index] = cv
            judges[index] = judge or cv
    check_any_ran(reasons)

    ran = sorted(curves)
    listed = [curves[index] for index in ran]
    weights = listed[0].records.weights
    if nesting:
        without = nesting[1] * grid.base.training.row_weights[nesting[0].splits.record_rows]
    else:
        without = weights_without(panels_of(grid.base.folds), weights)
    probabilities = held_out_probabilities(
        listed, [judges[index] for index in ran], without, n_components
    )

    (best,), (own_counts,), (own_errors,) = chosen_among(listed, n_components, weights[None])
    study = grid.study(ran[best])
    table = None
    if is_search:
        counts = np.zeros(len(reasons), dtype=np.intp)
        counts[ran] = own_counts
        errors = np.full(len(reasons), np.nan)
        errors[ran] = own_errors
        order = np.lexsort((np.arange(len(errors)) != ran[best], errors.round(12)))
        table = Search.of(grid, order, counts, errors, reasons)
        engine = Engine(study.training, study.recipe, int(own_counts[best]), study.folds.splits)
    return Winner(study, listed[best], engine, int(own_counts[best]), ran, probabilities, table)


def _nesting(study: Study, n_components: Rule | int, is_search: bool) -> tuple[Folds, Mask] | None:
    """Return the inner folds, if there is a choice to make on few samples, and all classes last."""
    training, _, folds = study
    assert training.classes is not None
    most = _FEW_SAMPLES * (4 if is_search else isinstance(n_components, str))
    if folds.dependence.count > most or not folds.splits.partitions:
        return None
    used = training.row_weights > 0
    panels = panels_of(folds)[: folds.splits.n]
    homes = np.unique(np.column_stack([training.classes, panels])[used], axis=0)
    return nested(folds) if np.bincount(homes[:, 0]).min() >= 4 else None

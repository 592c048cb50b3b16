"""Updating a calibration: its old rows and a few new ones, weighted as the new ones say."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from plskit._data.arrays import Data, TableLike
from plskit._data.blocks import check_can_be_paired
from plskit._data.checks import check_finite
from plskit._data.frames import is_numbering
from plskit._data.options import Groups
from plskit._data.render import plural, row_labels
from plskit._engine.predictor import Predictor
from plskit._engine.row_lists import RowLists
from plskit._engine.splits import Splits, with_records
from plskit._engine.training import TrainingSet, check_suits, read_responses
from plskit._folds.dependence import Dependence, dependence_in, unit_means
from plskit._folds.folds import Folds
from plskit._jobs.counts import Counts
from plskit._jobs.grid import Grid
from plskit._jobs.search import Winner, search
from plskit._linalg.algebra import Array, Index
from plskit._linalg.matrix import Raw, dense, is_sparse
from plskit._model.intake import intake
from plskit._validation.curve import CrossValidation
from plskit._validation.study import Study

_SHARES = (1 / 3, 1, 3)  # of the weight of all old rows, which the new ones may get together
_LEAST_SAMPLES = 3
_FOLDS = 10


def best_weighted(studies: Iterator[Study], counts: Counts) -> Winner:
    """Keep the first study, the plain refit, unless another beats it by a standard error."""
    plain = search(Grid.of(None, next(studies), {}), CrossValidation, counts, None)
    # A count that was chosen by a few heavy rows would flatter itself on them.
    fixed = Counts(plain.validation.cv.max_components, plain.n_components)
    others = [search(Grid.of(None, study, {}), CrossValidation, fixed, None) for study in studies]
    unit = plain.validation.cv.unit
    best = min([plain, *others], key=lambda winner: _losses(winner, unit).sum())
    gains = _losses(plain, unit) - _losses(best, unit)
    return best if gains.mean() > gains.std(ddof=1) / np.sqrt(len(gains)) else plain


def _losses(winner: Winner, unit: Array) -> Array:
    """Return the squared held-out error of each new sample."""
    records = winner.validation.cv.records
    new = records.weights > 0
    squares = np.nansum((records.errors(winner.n_components)[new] / unit) ** 2, axis=1)
    return unit_means(squares[:, None], winner.study.folds.units[new])[:, 0]


def joint_studies(
    old: Study, old_folds: Index, predictor: Predictor, X: TableLike, Y: TableLike, groups: Groups
) -> Iterator[Study]:
    """Yield the old rows and the new ones together: as they are, and with more weight on the new.

    Folds over all rows choose the count. The figures come from folds over the new rows alone.
    """
    training, recipe, folds = old
    rows, responses, found = _new_rows(old, predictor, X, Y, groups)
    joint = _joined(training, rows, responses)
    check_suits(joint, recipe)
    n = len(training.Y)
    units = np.append(folds.units, folds.dependence.count + found.units)
    kind = found.kind if folds.dependence.kind == "rows" else folds.dependence.kind
    dependence = Dependence(units, kind)

    places = np.random.default_rng(0).permutation(found.count)[found.units]
    by_fold = RowLists.by_label(places % _FOLDS)
    tested = RowLists(n + by_fold.rows, by_fold.sizes, np.ones(len(places)))
    among_new = Splits(len(units), with_records(len(units), tested.rows, tested.sizes), tested)
    labels = np.unique(np.append(old_folds, places) % _FOLDS, return_inverse=True)[1]
    among_all = Folds(Splits.of_labels(labels), dependence)
    both = Folds(among_new, dependence, shuffled=among_all, new_rows=len(places))

    yield Study(joint, recipe, both)
    old_weight, new_weight = joint.row_weights[:n].sum(), joint.row_weights[n:].sum()
    for share in _SHARES:
        if share * old_weight > new_weight:
            weights = joint.row_weights.copy()
            weights[n:] *= share * old_weight / new_weight
            weights *= (old_weight + new_weight) / weights.sum()
            yield Study(replace(joint, weights=weights), recipe, both)


def _new_rows(
    old: Study, predictor: Predictor, X: TableLike, Y: TableLike, groups: Groups
) -> tuple[Data, Array, Dependence]:
    """Read the new rows, and bring them as far through the steps as the old ones are."""
    training, recipe, _ = old
    check_can_be_paired(X)
    reader, raw = intake(replace(predictor, chain=training.steps, is_sparse=False), X)
    responses = read_responses(Y, raw, training.layout.y_names)
    m = training.Y.shape[1]
    if responses.values.shape[1] != m:
        raise ValueError(
            f"Y has shape {responses.values.shape}, but the model has {plural(m, 'response')}. "
            "Pass the same responses."
        )
    check_finite(responses, recipe.skip, "Drop those rows.")
    has_some = ~np.isnan(responses.values).all(axis=1)
    found = dependence_in(raw, responses.values, groups) if has_some.sum() > 1 else None
    if found is None or len(np.unique(found.units[has_some])) < _LEAST_SAMPLES:
        raise ValueError(
            f"An update needs at least {_LEAST_SAMPLES} new samples with reference values, to "
            "validate it on. Measure more; 10 to 20 are usual."
        )
    return reader.chain.apply(raw)._replace(rows=responses.rows), responses.values, found


def _joined(old: TrainingSet, X: Data, Y: Array) -> TrainingSet:
    """Return the old rows and then the new ones, each of which weighs as a usual old one does."""
    before = old.unchanged_X()
    values: Raw
    if is_sparse(before.values):
        from scipy import sparse

        values = sparse.vstack([before.values, sparse.csr_array(X.values)], format="csr")
    else:
        values = np.vstack([before.values, dense(X.values)])
    weights = np.append(old.row_weights, ~np.isnan(Y).all(axis=1))
    all_Y = np.vstack([old.Y, Y])
    return TrainingSet(
        X=before._replace(values=values, rows=_labels(before, X)),
        Y=all_Y,
        weights=None if np.all(weights == 1) else weights,
        layout=old.layout,
        steps=old.steps,
        x_gaps=check_finite(X, allow_gaps=True) or old.x_gaps,
        y_gaps=bool(np.isnan(all_Y[weights > 0]).any()),
        most_filled=old.most_filled,
        target=all_Y[:, 0] if old.layout.flat else all_Y,
    )


def _labels(old: Data, new: Data) -> Any:
    """Return the labels of all rows. New ones that have none are numbered on from the old."""
    n, k = old.values.shape[0], new.values.shape[0]
    has_none = new.rows is None or is_numbering(new.rows)
    if old.rows is None and has_none:
        return None
    parts = row_labels(old.rows, n), np.arange(n, n + k) if has_none else np.asarray(new.rows)
    return np.concatenate(parts, dtype=None if parts[0].dtype == parts[1].dtype else object)

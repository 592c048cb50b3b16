"""Updating a calibration: its old rows and a few new ones, weighted as the new ones say."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from plskit._data.arrays import Data, TableLike
from plskit._data.blocks import check_can_be_paired
from plskit._data.checks import check_finite
from plskit._data.codes import encode, spelling
from plskit._data.frames import is_numbering
from plskit._data.labels import as_names
from plskit._data.options import Groups
from plskit._data.render import plural, row_labels
from plskit._engine.predictor import Predictor
from plskit._engine.training import TrainingSet, check_suits, read_responses
from plskit._folds.assign import FEW_NEW_SAMPLES, LEAST_NEW_SAMPLES, for_an_update
from plskit._folds.dependence import Dependence, Kind, Look, dependence_in, unit_means
from plskit._jobs.counts import Counts
from plskit._jobs.grid import Grid
from plskit._jobs.search import Winner, search
from plskit._linalg.algebra import Array, Index
from plskit._linalg.matrix import Raw, dense, is_sparse
from plskit._model.intake import intake
from plskit._validation.curve import CrossValidation
from plskit._validation.study import Study

_SHARES = (1 / 3, 1, 3)  # of the weight of all old rows, which the new ones may get together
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
    training, recipe, _ = old
    rows, responses, found = _new_rows(old, predictor, X, Y, groups)
    joint = _joined(training, rows, responses)
    check_suits(joint, recipe)
    n = len(training.Y)
    dependence = _samples(old, joint, found, groups, rows)
    is_new = np.arange(len(joint.Y)) >= n
    samples = np.random.default_rng(0).permutation(np.unique(dependence.units[n:]))
    places = np.empty(dependence.count, dtype=np.intp)
    places[dependence.units[:n]] = old_folds
    places[samples] = np.arange(len(samples))
    both = for_an_update(dependence, places[dependence.units] % _FOLDS, is_new)

    yield Study(joint, recipe, both)
    old_weight, new_weight = joint.row_weights[:n].sum(), joint.row_weights[n:].sum()
    for share in _SHARES:
        if share * old_weight > new_weight:
            weights = joint.row_weights.copy()
            weights[n:] *= share * old_weight / new_weight
            weights *= (old_weight + new_weight) / weights.sum()
            yield Study(replace(joint, weights=weights), recipe, both)


def _samples(
    old: Study, joint: TrainingSet, new: Dependence, groups: Groups, X: Data
) -> Dependence:
    """Return the samples of all rows. A new row may be one more scan of an old sample."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    known = np.append(old.folds.units, old.folds.dependence.count + new.units)
    n = len(old.training.Y)
    links = [Look(joint).dependence.units]
    if groups is not None and (before := old.training.labelled_groups) is not None:
        labels, codes = encode(groups, "groups", X)
        names = np.array(
            [*map(spelling, as_names(before)), *map(spelling, as_names(labels[codes]))]
        )
        links.append(np.unique(names.astype(str), return_inverse=True)[1])
    starts, ends = [], []
    for sets in links:
        is_shared = np.isin(sets, sets[:n]) & np.isin(sets, sets[n:])
        leaders = np.empty(len(sets), dtype=np.intp)
        leaders[sets] = known
        starts += known[is_shared].tolist()
        ends += leaders[sets[is_shared]].tolist()
    graph = coo_array((np.ones(len(starts)), (starts, ends)), shape=(known.max() + 1,) * 2)
    units = connected_components(graph, directed=False)[1][known].astype(np.intp)
    kinds: tuple[Kind, ...] = (
        old.folds.dependence.kind,
        new.kind,
        "replicates" if starts else "rows",
    )
    return Dependence(units, next((kind for kind in kinds if kind != "rows"), "rows"))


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
    present = ~np.isnan(responses.values)
    if present.sum(axis=0).min() < LEAST_NEW_SAMPLES:
        raise ValueError(FEW_NEW_SAMPLES)
    found = dependence_in(raw, responses.values, groups)
    if min(len(np.unique(found.units[own])) for own in present.T) < LEAST_NEW_SAMPLES:
        raise ValueError(FEW_NEW_SAMPLES)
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
    before = row_labels(old.rows, n)
    first = max([n - 1, *(label for label in as_names(before) if isinstance(label, int))]) + 1
    parts = before, first + np.arange(k) if has_none else np.asarray(new.rows)
    return np.concatenate(parts, dtype=None if parts[0].dtype == parts[1].dtype else object)

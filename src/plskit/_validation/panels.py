"""Panels of rows, each of which is judged by a choice that was made without it."""

from itertools import combinations, product

import numpy as np

from plskit._engine.row_lists import RowLists
from plskit._engine.splits import Splits, with_records
from plskit._engine.training import TrainingSet
from plskit._folds.assign import dealt
from plskit._folds.folds import Folds
from plskit._linalg.algebra import Array, Index, Mask
from plskit._validation.curve import ValidationCurve

_MOST = 10
_LEAST = 5  # a pair of fewer would leave too few rows to train on
FEW_SAMPLES = 40  # cannot spare two fifths of their rows for the inner folds


def panels_of(folds: Folds, count: int) -> Index:
    """Return each row's panel. The rows of one sample are in the same."""
    partitions = folds.splits.partitions
    return np.asarray((partitions[0] if partitions else folds.units) % count)


def judging(curve: ValidationCurve) -> tuple[Index, ValidationCurve, Array]:
    """Return each record's panel, the curve that chooses for them, and its weights (panels, k′)."""
    judge = curve.judges or curve
    splits, weights = judge.design.splits, judge.records.weights
    count = judge.design.dealt if curve.judges else None
    by_row = panels_of(curve.design, count or _MOST)
    is_in = by_row == np.arange(by_row.max() + 1)[:, None]
    has_a_say = ~is_in[:, splits.record_rows]
    if curve.judges:
        has_seen = is_in @ splits.multipliers(np.arange(len(splits))).T > 0
        has_a_say &= ~has_seen[:, splits.record_folds]
        weights = judge.records.row_weights[splits.record_rows]
    return by_row[curve.design.splits.record_rows], judge, weights * has_a_say


def judges_for(training: TrainingSet, folds: Folds) -> Folds | None:
    """Return inner folds that leave out each panel, and that keep every class, if there are any.

    With few rows, the errors of the other panels still know of a panel, since their models trained
    on it. Those of these folds do not.
    """
    assert training.classes is not None
    is_class = training.classes == np.unique(training.classes)[:, None]
    members = is_class & (training.row_weights > 0)
    for count in (_MOST,) if folds.dependence.count <= FEW_SAMPLES else (_LEAST, _MOST):
        omitted, tested = _inner_folds(training, folds, panels_of(folds, count))
        if len(omitted) and (1.0 * ~omitted @ members.T).min() >= 2:
            return Folds(_splits(omitted, tested), folds.dependence, dealt=count)
    return None


def _inner_folds(training: TrainingSet, folds: Folds, by_row: Index) -> tuple[Mask, Mask]:
    """Mark the rows (folds, n) that each omits, and those that it tests."""
    is_in = by_row == np.arange(by_row.max() + 1)[:, None]
    if len(is_in) >= _LEAST:  # one fit serves both panels of a pair
        omitted = np.array([one | other for one, other in combinations(is_in, 2)])
        return omitted, omitted
    count = min(_LEAST, folds.dependence.count)
    (inner,) = dealt(
        training, folds.dependence, count, 1, np.random.default_rng(0)
    ).splits.partitions
    pairs = list(product(is_in, inner == np.unique(inner)[:, None]))
    omitted = np.array([panel | fold for panel, fold in pairs])
    tested = np.array([~panel & fold for panel, fold in pairs])
    return omitted[tested.any(axis=1)], tested[tested.any(axis=1)]


def _splits(omitted: Mask, tested: Mask) -> Splits:
    n = omitted.shape[1]
    lost = RowLists(omitted.nonzero()[1], omitted.sum(axis=1), np.ones(omitted.sum()))
    return Splits(n, with_records(n, tested.nonzero()[1], tested.sum(axis=1)), lost)

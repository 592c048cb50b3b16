"""Gathering the evidence for a model's limits from rows that were held out."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plskit._core.components import Components
from plskit._engine.batch import Batch, HeldOut
from plskit._engine.engine import fit_members
from plskit._engine.predictor import Predictor
from plskit._engine.row_lists import RowLists
from plskit._engine.splits import Splits
from plskit._engine.training import TrainingSet
from plskit._engine.workload import Workload
from plskit._folds.dependence import Dependence, unit_means
from plskit._folds.order import Order, independent_share
from plskit._linalg.algebra import TINY, Array, Index, Mask, ratio, safe_length
from plskit._linalg.matrix import is_sparse, spans
from plskit._model.evidence import OutOfFold, QuietColumns, Widening

_SAMPLE = 3000  # about this many rows are enough for limits
# So many residuals are kept. Of a larger X, evenly spaced columns are watched, and at least these:
_MOST_RESIDUALS = 1 << 19
_LEAST_WATCHED = 512
_SMALL_SPARSE = 1 << 22  # entries; a larger sparse X is not judged by column
_TRACE = 1e-6
# Held-out blocks have training rows on both sides, so their errors spread less than later ones do,
# most of all in a drift. With these shares of their effective number, intervals keep their level.
_TRUST = {Order.STRETCHES: 0.4, Order.DRIFT: 0.2}
_SIGNIFICANT = 2.6  # the t statistic at which errors are taken to change with the prediction


class HeldOutRows(NamedTuple):
    """A sample of k records, as the folds that held them out saw them with one count.

    `squares` holds the squared residuals in every `step`-th of the p columns, if all folds have the
    same columns. `seen` marks those of them that no fold took for constant.
    """

    records: Index
    rows: Index
    predictions: Array
    n_rows: Array
    t2: Array
    leverage: Array
    spe: Array
    squares: Array | None
    step: int
    seen: Mask


def held_out_rows(
    work: Workload, batches: Sequence[Batch], splits: Splits, predictor: Predictor
) -> HeldOutRows:
    """Measure held-out rows, with as many components as the predictor has.

    The `splits` are the first of the folds of the work. They are fitted again
    only if their `batches` were too large to keep.
    """
    training = work.training
    count, p = predictor.components.P.shape
    by_column = not is_sparse(training.X.values) or training.shape[0] * p <= _SMALL_SPARSE
    # Each fold of a sparse model judges the columns that it has selected itself.
    by_column &= predictor.chain.stable_columns and not work.recipe.keep
    sample = _sample(splits.test, training.say)
    sample = replace(sample, sizes=np.pad(sample.sizes, (0, len(work.splits) - len(splits))))
    records = np.sort(sample.tags)
    k = len(records)
    step = -(-p // max(_LEAST_WATCHED, _MOST_RESIDUALS // k))
    watched = len(range(0, p, step))
    found = HeldOutRows(
        records=records,
        rows=splits.record_rows[records],
        predictions=np.empty((k, training.Y.shape[1])),
        n_rows=np.empty(k),
        t2=np.empty(k),
        leverage=np.empty(k),
        spe=np.empty(k),
        squares=np.empty((k, watched)) if by_column else None,
        step=step,
        seen=np.ones(watched, dtype=bool),
    )
    for batch in batches or fit_members(work.up_to(count), wanted=sample.sizes > 0):
        with np.errstate(all="ignore"):
            for held in batch.measured(sample, count, step if by_column else 0):
                _enter(found, held, work.recipe.center)
    # Among many columns new rows have a small T², which grows with the rows that the model saw.
    unreached = max(0.0, 1 - 2 * float(found.t2.mean()) / max(count, 1))
    found.t2[:] *= (predictor.components.n_rows / found.n_rows) ** unreached
    found.spe[found.spe <= predictor.spe_floor] = 0  # rounding must not shape the limits
    return found


def _sample(test: RowLists, weights: Array) -> RowLists:
    """Choose the records from which limits come. Every k-th would alias with periodic data."""
    chosen = weights[test.rows] > 0
    count = np.count_nonzero(chosen)
    if count > 2 * _SAMPLE:
        chosen[chosen] = np.random.default_rng(0).permutation(count) < _SAMPLE
    return test.keeping(chosen)


def _enter(found: HeldOutRows, held: HeldOut, centred: bool) -> None:
    _, records, regression, T, spe, E = held
    places = np.searchsorted(found.records, records)
    t2 = regression.t2(T)
    found.predictions[places] = regression.predict(T)
    found.n_rows[places] = regression.n_rows[..., None]
    found.t2[places] = t2
    found.leverage[places] = regression.leverage(t2, centred)
    found.spe[places] = spe
    if found.squares is not None and E is not None:
        found.squares[places] = np.square(E, out=E)
        if isinstance(regression, Components) and not regression.x_gain.all():
            found.seen[:] &= np.atleast_2d(regression.x_gain)[:, :: found.step].all(axis=0)


def out_of_fold(
    held: HeldOutRows, training: TrainingSet, dependence: Dependence, predictor: Predictor
) -> OutOfFold:
    """Turn held-out rows into evidence."""
    say = training.say[held.rows]
    units = dependence.units[held.rows]
    sizes = np.bincount(units)
    shares = say / sizes[units]
    independent = int(np.count_nonzero(sizes))
    errors = held.predictions - training.Y[held.rows]
    effective = float(independent)
    if dependence.order:
        effective *= _TRUST[dependence.order] * independent_share(unit_means(errors, units))

    reach = np.sqrt(1 + held.leverage)[:, None]
    sizes_of_errors = np.abs(errors, out=errors)
    widening = None
    if not training.has_classes:
        widening = _widening(sizes_of_errors / reach, held.predictions, shares, effective)
        sizes_of_errors /= widening.at(held.predictions)
    in_rmse = ratio(say, (say @ ~np.isnan(errors))[:, None])
    return OutOfFold(
        errors=sizes_of_errors / reach,
        t2=held.t2,
        spe=held.spe,
        shares=shares,
        independent=independent,
        effective=effective,
        rmse=safe_length(np.nan_to_num(sizes_of_errors.T) * np.sqrt(in_rmse)),
        widening=widening,
        quiet=_quiet_columns(held, units, shares, predictor),
        found=dependence.describe(),
    )


def _widening(sizes: Array, predictions: Array, shares: Array, effective: float) -> Widening:
    """Fit the sizes of errors (k, m) by a line that is flat in the quarter where they are least."""
    knees, slopes = np.zeros((2, sizes.shape[1]))
    for j, (size, level) in enumerate(zip(sizes.T, predictions.T, strict=True)):
        present = ~np.isnan(size)
        count = effective * present.mean()
        if count < 20:
            continue
        w = shares[present] / shares[present].sum()
        size = size[present]
        level = level[present]
        k = len(size)
        size = np.minimum(size, np.sort(size)[-2 - k // 200])  # no wild error may tilt the line
        low, high, least, most = np.sort(level)[[k // 4, -1 - k // 4, k // 50, -1 - k // 50]]
        with np.errstate(all="ignore"):
            size = size / (w @ size)
            place = (np.clip(level, least, most) - low) / (most - least)
            knee, sign = (low, 1) if w @ ((size - 1) * place) > 0 else (high, -1)
            past = np.maximum(sign * (place - (knee - low) / (most - least)), 0)
            centred = past - w @ past
            slope = w @ (centred * size) / (w @ centred**2)
            scatter = w @ (centred * (size - 1 - slope * centred)) ** 2
            base = max(1 - slope * (w @ past), (w * size) @ (past == 0) / (w @ (past == 0)))
            if slope * (w @ centred**2) > _SIGNIFICANT * np.sqrt(scatter / count):
                knees[j] = knee
                slopes[j] = sign * slope / base / (most - least)
    return Widening(knees, slopes)


def _quiet_columns(
    held: HeldOutRows, units: Index, shares: Array, predictor: Predictor
) -> QuietColumns | None:
    """Weigh each column by its held-out variance, and each row by that of the other samples."""
    squares = held.squares
    if squares is None:
        return None
    total = shares.sum()
    sums = shares @ squares
    varies = held.seen & (sums > total * predictor.spe_floor)
    if np.count_nonzero(varies) < 2 or not np.isfinite(sums).all():
        return None
    own_shares = np.bincount(units, shares)[units]
    if own_shares.max() > 0.9 * total:
        return None
    scaled = np.zeros(len(units))
    order = np.argsort(units, kind="stable")
    starts = np.flatnonzero(np.diff(units[order], prepend=-1))
    members = np.cumsum(np.bincount(units) > 0)[units] - 1
    for columns in spans(len(sums), max(64, (1 << 16) // len(units))):
        part = squares[:, columns]
        own = part * shares[:, None]
        if len(starts) < len(units):
            own = np.add.reduceat(own[order], starts)[members]
        # A column that one sample alone moves keeps a trace of variance.
        others = np.subtract(sums[columns] * (1 + _TRACE) + TINY, own, out=own)
        scaled += np.divide(part, others, out=others) @ varies[columns]
    factors = np.zeros(len(predictor.components.x_mean))
    factors[:: held.step] = ratio(total * varies, sums)
    return QuietColumns(factors, scaled * (total - own_shares))

"""The evidence for a model's limits, from held-out records."""

import numpy as np

from plskit._linalg.algebra import ratio, safe_length
from plskit._model.decomposition import Decomposition
from plskit._model.evidence import OutOfFold
from plskit._validation.curve import CrossValidation
from plskit._validation.held_out import at_count


def out_of_fold(d: Decomposition, cv: CrossValidation) -> OutOfFold:
    """Gather the held-out errors and distances with as many components as `d` has."""
    count, records = d.n_components, cv.records
    assert records.distances is not None
    sample, *by_count = records.distances
    t2, spe, leverage = (at_count(M, count).copy() for M in by_count)
    spe[spe <= d.predictor.spe_floor] = 0  # rounding must not shape the limits
    errors = np.abs(at_count(records.predictions, count)[sample] - records.Y[sample])

    rows = records.splits.record_rows[sample]
    say = d.fit.training.say[rows]
    units = cv.design.units[rows]
    sizes = np.bincount(units)
    in_rmse = ratio(say, (say @ ~np.isnan(errors))[:, None])
    return OutOfFold(
        errors=errors / np.sqrt(1 + leverage)[:, None],
        t2=t2,
        spe=spe,
        shares=say / sizes[units],
        independent=int(np.count_nonzero(sizes)),
        rmse=safe_length(np.nan_to_num(errors.T) * np.sqrt(in_rmse)),
    )

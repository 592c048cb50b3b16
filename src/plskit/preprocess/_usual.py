"""The preprocessing that is worth trying on any spectra."""

import numpy as np

from plskit._data.arrays import Data
from plskit._data.options import whole
from plskit._data.strays import refuse_other_columns
from plskit.preprocess._columns import Columns
from plskit.preprocess._filters import Detrend, SavitzkyGolay
from plskit.preprocess._scatter import SNV
from plskit.preprocess._step import Step

_RANGES = ((0, 0.5), (0.25, 0.75), (0.5, 1))  # as shares of the channels
_LEAST_TO_CUT = 40  # channels


def usual_chains(n_channels: int = 400) -> list[list[Step]]:
    """Return the chains of ``search="spectra"``, with windows that suit so many channels.

    They are the raw spectrum, SNV, SNV with a detrend, and first and second derivatives over a
    narrow and a wide window: alone, after SNV, and before it.

    Examples
    --------
    >>> import plskit
    >>> plskit.preprocess.usual_chains(100)[4]
    [SNV(), SavitzkyGolay(window=5, degree=2, derivative=1)]
    """
    p = whole(n_channels, "n_channels", 1)
    windows = sorted({2 * max(2, round(share * p**0.5)) + 1 for share in (0.25, 0.6)})
    chains: list[list[Step]] = [[], [SNV()], [SNV(), Detrend()]]
    for derivative in 1, 2:
        for window in windows:
            slope = SavitzkyGolay(window, 2, derivative)
            chains += [[slope], [SNV(), slope], [slope, SNV()]]
    return chains


def usual_candidates(X: Data, samples: int) -> list[list[Step]]:
    """Return the usual chains on the whole axis, and on parts if the samples can tell so many."""
    refuse_other_columns(X, 'search="spectra"')
    p = X.values.shape[1]
    chains = usual_chains(p)
    # With more candidates than samples, the mean gains little, and the worst case loses much.
    if p < _LEAST_TO_CUT or samples < len(chains) * (1 + len(_RANGES)):
        return chains
    parts = [_part(X, round(low * p), round(high * p)) for low, high in _RANGES]
    return chains + [[*chain, part] for chain in chains for part in parts]


def _part(X: Data, start: int, stop: int) -> Columns:
    axis = X.axis
    if axis is None or not axis.has_order:
        return Columns(slice(start, stop))
    low, high = np.sort(axis.values)[[start, stop - 1]].tolist()
    return Columns(between=(low, high))

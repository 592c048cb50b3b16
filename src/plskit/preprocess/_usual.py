"""The preprocessing that is worth trying on any spectra."""

import numpy as np

from plskit._data.arrays import Data
from plskit._data.options import whole
from plskit._data.strays import refuse_other_columns
from plskit._linalg.algebra import TINY
from plskit._linalg.matrix import dense
from plskit._linalg.sampling import scattered, upper_median
from plskit.preprocess._columns import Columns
from plskit.preprocess._filters import Detrend, SavitzkyGolay
from plskit.preprocess._scatter import SNV
from plskit.preprocess._step import Step

_RANGES = ((0, 0.5), (0.25, 0.75), (0.5, 1))  # as shares of the channels
_LEAST_TO_CUT = 40  # channels
_ROWS = 40  # enough for each channel's noise to a third
# A noisy channel has so many times the roughness of a quiet one, which this share stays under.
# True bands can be as rough, so the cut is only ever a candidate.
_NOISY = 4
_QUIET = 0.35
_VARIANCE_PER_ROUGHNESS = 1.4826**2 / 6  # of normal noise, from its median second difference
# Shares of the variance of X at which noise is worth a candidate: a model's later components hold
# about the first, and its leading ones the second.
_SOME_NOISE = 0.01
_MUCH_NOISE = 0.1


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


def can_tell_ranges(X: Data, samples: int) -> bool:
    """Tell whether so many samples can choose among the usual chains on parts of the axis too."""
    # With more candidates than samples, the mean gains little, and the worst case loses much.
    return samples >= len(usual_chains(X.values.shape[1])) * (1 + len(_RANGES))


def usual_candidates(X: Data, with_ranges: bool) -> list[list[Step]]:
    """Return the usual chains on the whole axis, without noisy ends, and perhaps on ranges."""
    refuse_other_columns(X, 'search="spectra"')
    p = X.values.shape[1]
    chains = usual_chains(p)
    if p < _LEAST_TO_CUT:
        return chains
    candidates = list(chains)
    if with_ranges:
        parts = [_part(X, round(low * p), round(high * p)) for low, high in _RANGES]
        candidates += [[*chain, part] for chain in chains for part in parts]
    start, stop, noise = _without_noisy_ends(X)
    if stop - start >= _LEAST_TO_CUT // 2 and noise > (_SOME_NOISE if with_ranges else _MUCH_NOISE):
        # It comes first, since SNV would spread the noise over all channels.
        quiet = _part(X, start, stop)
        candidates += [[quiet, *chain] for chain in usual_chains(stop - start)]
    return candidates


def _without_noisy_ends(X: Data) -> tuple[int, int, float]:
    """Return the ranks between which to keep the axis, and the share of X that is noise outside."""
    n, p = X.values.shape
    rows = dense(X.values[scattered(n, _ROWS)])
    if (axis := X.axis) and axis.has_order:
        rows = rows[:, np.argsort(axis.values)]
    bends = np.diff(rows, 2)
    # What all rows share is a band of the spectrum, and no noise.
    roughness = np.nan_to_num(upper_median(np.abs(bends - upper_median(bends.T)).T))
    is_noisy = np.pad(roughness > _NOISY * np.quantile(roughness, _QUIET), 1, mode="edge")
    # An end is cut where the most noisy channels and the fewest others go.
    start, beyond = (
        np.cumsum(np.r_[0, 2 * end - 1]).argmax() for end in (is_noisy, is_noisy[::-1])
    )
    stop = p - int(beyond)
    variances = np.pad(roughness, 1, mode="edge") ** 2 * _VARIANCE_PER_ROUGHNESS
    noise = variances[:start].sum() + variances[stop:].sum()
    return int(start), stop, float(noise / (np.nan_to_num(rows.var(axis=0)).sum() + TINY))


def _part(X: Data, start: int, stop: int) -> Columns:
    axis = X.axis
    if axis is None or not axis.has_order:
        return Columns(slice(start, stop))
    low, high = np.sort(axis.values)[[start, stop - 1]].tolist()
    return Columns(between=(low, high))

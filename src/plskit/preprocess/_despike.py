"""Removing cosmic spikes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from plskit._linalg.algebra import EPS, Array, Index
from plskit._linalg.sampling import upper_median
from plskit.preprocess._filters import Filter
from plskit.preprocess._step import State

_NOISE_PER_BEND = 1.4826 / 6**0.5  # normal noise, over its median second difference
# In deviations of the noise. The first, beyond the unrest of the neighbours, makes a spike, and the
# second makes the other channel of its pair a part of it.
_SPIKE = 7
_PART = 4
_NEARBY = 31  # channels
# The cubic through two channels on each side of a pair, at the first and the second of the pair.
_CUBIC = np.array([[-0.3, 1.0, 0.5, -0.2], [-0.2, 0.5, 1.0, -0.3]])


@dataclass(eq=False, repr=False)
class Despike(Filter, saved_as="Despike"):
    """Replace spikes that are one or two channels wide by a curve through their neighbours.

    A spike stands out from that curve by far more than the row's noise, and than the neighbours
    bend. A true peak of five channels or more at half height never does. The two channels at each
    end are left as they are.

    Examples
    --------
    >>> import plskit
    >>> plskit.preprocess.Despike().transform([0, 1, 2, 3, 4, 5, 6, 99, 8, 9, 10, 11, 12, 13])[6:9]
    array([6., 7., 8.])
    """

    def filter(self, X: Array, out: Array, places: Array) -> None:
        out[:] = X
        p = X.shape[1]
        if p < 6:
            return
        bends = np.abs(np.diff(X, 2))
        noise = upper_median(bends) * _NOISE_PER_BEND + 64 * EPS * np.abs(X).max(axis=1)
        is_bent = bends > _SPIKE * noise[:, None]
        rows, pairs = np.nonzero(is_bent[:, 1:-2] | is_bent[:, 2:-1])
        if not len(rows):
            return
        around = X[rows[:, None], pairs[:, None] + np.arange(6)]
        neighbours = around[:, [0, 1, 4, 5]]
        slopes = np.diff(neighbours) / [1, 3, 1]
        unrest = _unrest(slopes)
        curve = _curve(neighbours, slopes)
        departures = np.abs(around[:, 2:4] - curve)
        noise = np.maximum(noise[rows], _noise_nearby(bends, rows, pairs + 2))
        # A pair beside a spike has that among its neighbours, and gives way to a calmer one.
        unrest[departures.max(axis=1) <= unrest + _SPIKE * noise] = np.inf
        is_beside = np.diff(rows * p + pairs) == 1
        wins = np.isfinite(unrest)
        wins[1:] &= ~is_beside | (unrest[1:] <= unrest[:-1])
        wins[:-1] &= ~is_beside | (unrest[:-1] <= unrest[1:])
        spike, channel = np.nonzero(wins[:, None] & (departures > _PART * noise[:, None]))
        out[rows[spike], pairs[spike] + 2 + channel] = curve[spike, channel]

    @classmethod
    def restored(cls, state: State) -> Self:
        return cls().with_channels_of(state)


def _curve(neighbours: Array, slopes: Array) -> Array:
    """Return the cubic (k, 2), held near the inner neighbours lest an outer one be a spike too."""
    inner = np.sort(neighbours[:, 1:3])
    reach = np.abs(slopes[:, ::2]).min(axis=1, keepdims=True)
    return np.clip(neighbours @ _CUBIC.T, inner[:, :1] - reach, inner[:, 1:] + reach)


def _noise_nearby(bends: Array, rows: Index, channels: Index) -> Array:
    """Return the noise round some channels, which on a peak of counts far exceeds the row's."""
    width = min(_NEARBY, bends.shape[1])
    starts = np.clip(channels - width // 2, 0, bends.shape[1] - width)
    nearby = bends[rows[:, None], starts[:, None] + np.arange(width)]
    rank = 2 * (width - 1) // 3  # that share of normal noise lies within one deviation
    return np.asarray(np.partition(nearby, rank)[:, rank] / 6**0.5)


def _unrest(slopes: Array) -> Array:
    """Return how far a true shape may leave the cubic, from the slopes (k, 3) round a pair.

    They are those before, across and after it. A ledge leaves it by over twice the second.
    """
    usual = upper_median(slopes * [1, 0, 1])  # the gentler side, or 0 at a turn
    bends = np.abs(slopes - usual[:, None]) * [1, 2.5, 1]
    return np.asarray(bends.max(axis=1) + np.abs(usual) / 2)

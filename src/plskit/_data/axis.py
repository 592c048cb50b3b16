"""The one reading of a table's column labels: as a grid of channels, a peak list, or names."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from plskit._data.labels import Label, Names, are_pairs, by_block
from plskit._data.numerals import PLAIN, Affixes, numerals, shared_affixes
from plskit._linalg.algebra import Array, Index, Mask, dot, is_sorted, ratio, unit
from plskit._linalg.matrix import Raw, dense
from plskit._linalg.sampling import evenly_spaced, scattered

_LEAST_CHANNELS = 8  # fewer labels fall into step by chance, and their columns show too little
_STEADY = 1.25  # an instrument's step changes by less than this factor from one channel to the next
_MOSTLY = 0.8  # the share of steady steps in a grid. Removed bands and joins make the others
_CUT = 1.5  # a step this many times those on both sides of it has lost a channel or more
# Neighbouring channels differ by less than this share of the squares by which distant ones do.
# Genes and plant tags are near 1, and real spectra under 0.05.
_ALIKE = 1 / 3
_ENOUGH = 32  # channels. Fewer columns resemble each other by chance, and must do so more
_FAR = 50  # steps, which no removed band next to the first channel takes
_LOW = 1 / 4  # of the first wavelengths: a stray number lies under it, and a lone channel above
_SAMPLE = 12, 48  # rows and columns that show it


@dataclass(frozen=True, eq=False)
class Axis:
    """What the labels of a table's columns are. A part of the table keeps the whole one's reading.

    Attributes
    ----------
    values, units : ndarray of shape (p,)
        The number in each label and its unit. A name has NaN.
    spacing : ndarray of shape (p,)
        How far each number lay from the nearest other, and 0 for one that stood alone.
    rounding : float
        Half the last digit of the labels.
    wobble : float
        By how much that rounding may make equal steps differ.
    is_grid : bool
        Whether the numbers advance in steady steps, as a peak list and identifiers seldom do.
    are_spectra : bool
        Whether the values on that grid go together too, as an instrument's channels do.
    blocks : dict or None
        If the labels are pairs, the axis of each whole block.
    """

    labels: Names
    values: Array
    units: NDArray[np.str_]
    spacing: Array
    rounding: float
    wobble: float
    is_grid: bool
    are_spectra: bool
    affixes: Affixes
    blocks: Mapping[Label, Axis] | None = None

    @classmethod
    def of(cls, labels: Names, X: Raw) -> Axis:
        """Decide on a whole table X (n, p). Where the labels leave a doubt, its values tell."""
        if are_pairs(labels):
            head = X[evenly_spaced(X.shape[0], _SAMPLE[0])] if X.shape[0] else X
            blocks = by_block(labels).items()
            axes = {name: cls.of(own, head[:, places]) for name, (places, own) in blocks}
            return replace(written(labels), blocks=axes)
        axis = written(labels, shared_affixes(labels))
        count = int(np.count_nonzero(axis.is_channel))
        if not axis.is_grid or count < max(len(labels) / 2, _LEAST_CHANNELS):
            return written(labels)
        if axis.affixes != PLAIN and not axis.unit and _may_be_serial(axis.values[axis.is_channel]):
            return written(labels)
        if not (len(axis.all_units) > 1 or go_together(X, axis.channel_order)):
            return written(labels)
        return written(labels, axis.affixes, are_spectra=True)

    @cached_property
    def has_twins(self) -> bool:
        """Whether two columns have the same label."""
        return len(set(self.labels)) < len(self.labels)

    def take(self, kept: Index) -> Axis:
        """Return the axis of some of the columns."""
        return replace(
            self,
            labels=tuple(map(self.labels.__getitem__, kept.tolist())),
            values=self.values[kept],
            units=self.units[kept],
            spacing=self.spacing[kept],
        )

    @cached_property
    def all_units(self) -> frozenset[str]:
        """The units that the labels name."""
        return frozenset(self.units.tolist()) - {""}

    @cached_property
    def unit(self) -> str:
        """The unit that most numbers have, or ""."""
        units, counts = np.unique(self.units[~np.isnan(self.values)], return_counts=True)
        return str(units[counts.argmax()]) if len(units) else ""

    @cached_property
    def is_channel(self) -> Mask:
        """Which labels (p,) are numbers in that unit."""
        return np.asarray(~np.isnan(self.values) & (self.units == self.unit))

    @cached_property
    def channel_order(self) -> Index:
        """The positions of those, by their numbers."""
        channels = np.flatnonzero(self.is_channel)
        return channels[np.argsort(self.values[channels])]

    @cached_property
    def others(self) -> Mask:
        """Which columns (p,) stand among spectra, and are none of their channels."""
        return ~self.is_channel & (self.are_spectra and bool(self.is_channel.any()))

    @cached_property
    def is_whole(self) -> bool:
        """Whether every label is a number of its own, in one unit."""
        return bool(self.is_channel.all()) and len(np.unique(self.values)) == len(self.values) > 0

    @cached_property
    def has_order(self) -> bool:
        """Whether the numbers place the columns along a line, as jumbled identifiers do not."""
        return self.is_whole and (self.is_grid or is_sorted(self.values))

    @cached_property
    def is_spectral(self) -> bool:
        """Whether the labels are wavelengths or the like, and do not just count the columns."""
        if not (self.is_grid and self.is_whole):
            return False
        counts = self.values.min() in (0, 1) and bool(np.all(self.spacing == 1))
        return bool(self.unit) or not counts


@lru_cache(maxsize=64)
def written(labels: Names, affixes: Affixes = PLAIN, are_spectra: bool = False) -> Axis:
    """Return what the labels say, given what was decided about the whole table."""
    values, units, rounding = numerals(labels, affixes)
    axis = Axis(
        labels=labels,
        values=values,
        units=units,
        spacing=_spacing(values),
        rounding=rounding,
        wobble=0.0,
        is_grid=False,
        are_spectra=False,
        affixes=affixes,
    )
    steps = np.diff(np.unique(values[axis.is_channel]))
    if len(steps) < 2:
        return axis
    wobble = 0.0 if np.all(steps == steps[0]) else 2 * rounding
    shorter, longer = np.minimum(steps[1:], steps[:-1]), np.maximum(steps[1:], steps[:-1])
    is_steady = longer <= _longest_like(shorter, _STEADY, wobble)
    is_grid = bool(is_steady.mean() >= _MOSTLY)
    if not (is_grid and are_spectra):
        return replace(axis, wobble=wobble, is_grid=is_grid)
    # pandas labels a column without a name 0, and that is no wavelength far below the others.
    low = np.sort(values[axis.is_channel])[2]
    is_stray = (values >= 0) & (values < min(_LOW * low, low - _FAR * np.median(steps)))
    values = np.where(is_stray, np.nan, values)
    return replace(axis, values=values, wobble=wobble, is_grid=True, are_spectra=True)


def claimed(labels: Names) -> Axis:
    """Return the axis of labels that the user has called wavelengths."""
    return written(labels, shared_affixes(labels))


def cuts(rising: Array, wobble: float) -> Index:
    """Return the places among rising numbers at which a stretch begins, after a removed band."""
    steps = np.diff(rising)
    if len(steps) < 2:
        return np.arange(0)
    # The median of three steps on each side sees past a second band, beyond a lone channel.
    around = np.pad(steps, 3)
    a, b, c = around[:-2], around[1:-1], around[2:]
    medians = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    usual = np.maximum(medians[:-4], medians[4:])
    usual[usual == 0] = steps.min()
    return 1 + np.flatnonzero(steps > _longest_like(usual, _CUT, wobble))


def go_together(X: Raw, order: Index) -> bool:
    """Tell whether the columns of X, in this order, resemble their neighbours as channels do."""
    n, p = X.shape[0], len(order)
    if not n or p < _LEAST_CHANNELS:
        return False
    alike = _ALIKE * min(p / _ENOUGH, 1)
    places = _sampled(p - 1, _SAMPLE[1])
    columns = order[np.concatenate([places, places + 1, (places + p // 3) % p])]
    with np.errstate(all="ignore"):
        sample = dense(X.T[columns[:, None], evenly_spaced(n, _SAMPLE[0])]).reshape(
            3, len(places), -1
        )
        sample = sample - sample[..., :1] if n > 1 else sample
        sample[~np.isfinite(sample)] = 0

        def squares(V: Array) -> Array:
            steps = V[1:] - V[0]
            return dot(steps, steps)

        # A few strong peaks show in the sum, and a quiet part beside a noisy one column by column.
        near, far = squares(sample).sum(axis=1)
        if near < alike * far:
            return True
        near, far = squares(unit(sample))
        return n > 2 and bool(np.mean(ratio(near, far) + (far == 0) < alike) > 0.5)


def _may_be_serial(numbers: Array) -> bool:
    """Tell whether numbers may just count things that go together: lags, trays or markers."""
    are_consecutive = np.ptp(numbers) == len(numbers) - 1
    return bool(are_consecutive and (numbers.min() <= 1 or len(numbers) < _ENOUGH))


@lru_cache(maxsize=64)
def _sampled(count: int, most: int) -> Index:
    return scattered(count, most)


def _longest_like(steps: Array, factor: float, wobble: float) -> Array:
    """Return the longest steps that a factor, or the rounding of the labels, makes of these."""
    return np.asarray(np.maximum(factor * steps, steps + wobble) * (1 + 1e-9))


def _spacing(values: Array) -> Array:
    order = np.argsort(values)
    steps = np.diff(values[order], prepend=np.nan, append=np.nan)
    nearest = np.empty(len(values))
    nearest[order] = np.nan_to_num(np.fmin(steps[:-1], steps[1:]))
    return nearest

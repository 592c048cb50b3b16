"""Filters along the axis, which treat each stretch of it alone."""

from dataclasses import dataclass
from functools import cache, lru_cache
from math import perm
from typing import Self

import numpy as np

from plskit._data.arrays import Data
from plskit._data.options import whole
from plskit._linalg.algebra import Array, Mask
from plskit._linalg.matrix import spans
from plskit.preprocess._channels import Channels
from plskit.preprocess._step import Examples, SpectralStep, State

type _Tiles = list[tuple[slice, slice, Array]]


class Filter(SpectralStep):
    """A step that works on each stretch of the axis, with its channels in order."""

    learns = False  # it reads the labels alone
    channels: Channels | None = None

    _is_fitted = False

    @property
    def is_fitted(self) -> bool:
        return self._is_fitted

    def learn(self, examples: Examples) -> None:
        self.channels = Channels.of(examples.X)
        self._is_fitted = True
        for stretch in self.channels.stretches:
            self.check_stretch(
                stretch.stop - stretch.start, self.channels.describe(stretch, examples.X)
            )

    def check_stretch(self, count: int, name: str) -> None:
        """Refuse a stretch that is too short."""

    def filter(self, X: Array, out: Array, places: Array) -> None:
        """Write one stretch of some rows to `out`, given the places of its channels."""
        raise NotImplementedError

    def correct(self, X: Array, out: Array, source: Data) -> None:
        channels = self._channels_for(X.shape[1])
        X = channels.in_order(X)
        ordered = out if channels.order is None else np.empty(out.shape)
        for stretch in channels.stretches:
            self.filter(X[:, stretch], ordered[:, stretch], channels.places_in(stretch))
        if ordered is not out:
            out[:] = channels.as_given(ordered)

    def _channels_for(self, width: int) -> Channels:
        """A filter from a version 1 file has none, and takes all columns as one stretch."""
        return self.channels or Channels(width)

    def state(self) -> State:
        return {"channels": self.channels and self.channels.state()}

    def with_channels_of(self, state: State) -> Self:
        """Take the channels from a `state`, and return the filter."""
        self.channels = state["channels"] and Channels.restored(state["channels"])
        self._is_fitted = True
        return self


class LinearFilter(Filter):
    """A filter that multiplies each stretch by a matrix."""

    def pull_back(self, B: Array) -> Array:
        channels = self._channels_for(len(B))
        ordered = channels.in_order(B.T).T
        parts = [self.transposed(ordered[s], channels.places_in(s)) for s in channels.stretches]
        return channels.as_given(np.vstack(parts).T).T

    def transposed(self, B: Array, places: Array) -> Array:
        """Return the matrix of one stretch times B."""
        raise NotImplementedError


@dataclass(eq=False, repr=False)
class SavitzkyGolay(LinearFilter, saved_as="SavitzkyGolay"):
    """Smooth or differentiate each spectrum with a moving polynomial (Savitzky and Golay 1964).

    Derivatives are per channel, towards the higher end of the axis. On an uneven axis, the
    polynomial follows the true spacing, and a channel is the mean step. At the two ends of a
    stretch, the polynomial of the first or last window is used, so the spectrum keeps its width.

    Parameters
    ----------
    window : int
        The number of channels in each fit; odd.
    degree : int
        The degree of the polynomial, below `window`.
    derivative : int, default 0
        Which derivative to take, at most `degree`.

    References
    ----------
    .. [1] Savitzky and Golay (1964), Anal. Chem. 36, 1627.

    Examples
    --------
    >>> import plskit
    >>> plskit.preprocess.SavitzkyGolay(3, 2, derivative=1).transform([1, 4, 9, 16])
    array([2., 4., 6., 8.])
    """

    window: int
    degree: int
    derivative: int = 0

    def __post_init__(self) -> None:
        self.window = whole(self.window, "window", 1)
        if self.window % 2 == 0:
            raise ValueError(f"window={self.window} has no middle channel. Use an odd number.")
        self.degree = whole(self.degree, "degree", 0, self.window - 1)
        self.derivative = whole(self.derivative, "derivative", 0, self.degree)

    def block_entries(self, p: int) -> int:
        return 256 * max(p, 512)  # each tile is a product of its own, and wants many rows

    def check_stretch(self, count: int, name: str) -> None:
        if self.window > count:
            raise ValueError(
                f"SavitzkyGolay's window of {self.window} is wider than "
                f"{name}. Use a narrower window, or filter before you cut."
            )

    def _tiles(self, places: Array) -> _Tiles:
        return _tiles(self.window, self.degree, self.derivative, places.tobytes())

    def filter(self, X: Array, out: Array, places: Array) -> None:
        for inputs, outputs, tile in self._tiles(places):
            np.matmul(X[:, inputs], tile, out=out[:, outputs])

    def transposed(self, B: Array, places: Array) -> Array:
        raw = np.zeros(B.shape)
        for inputs, outputs, tile in self._tiles(places):
            raw[inputs] += tile @ B[outputs]
        return raw

    def used(self, needed: Mask | None) -> Mask | None:
        if needed is None:
            return None
        channels = self._channels_for(len(needed))
        # A window at the end of a stretch reaches its whole width inwards.
        reach = np.ones(2 * self.window - 1)
        spread = np.convolve(channels.in_order(needed.astype(np.float64)), reach)[self.window - 1 :]
        return channels.as_given(spread[: len(needed)]) > 0

    def state(self) -> State:
        settings = {"window": self.window, "degree": self.degree, "derivative": self.derivative}
        return settings | super().state()

    @classmethod
    def restored(cls, state: State) -> Self:
        settings = (int(state[name]) for name in ("window", "degree", "derivative"))
        return cls(*settings).with_channels_of(state)


@lru_cache(maxsize=64)
def _tiles(window: int, degree: int, derivative: int, packed_places: bytes) -> _Tiles:
    """Cut the filter's band matrix into small dense tiles, which BLAS applies fastest."""
    places = np.frombuffer(packed_places)
    p = len(places)
    half = window // 2
    reach = max(half, 1)

    @cache  # on an even axis, all tiles away from the ends are alike
    def tile(own_places: bytes, before: int, count: int) -> Array:
        near = np.frombuffer(own_places)
        channels = before + np.arange(count)
        taps = np.clip(channels - half, 0, len(near) - window)[:, None] + np.arange(window)
        middles = near[taps[:, half]]
        powers = ((near[taps] - middles[:, None]) / reach)[..., None] ** np.arange(degree + 1)
        orders = np.arange(derivative, degree + 1)
        factors = [perm(k, derivative) / reach**derivative for k in orders]
        slopes = ((near[channels] - middles) / reach)[:, None] ** (orders - derivative) * factors
        M = np.zeros((len(near), count))
        M[taps, np.arange(count)[:, None]] = np.vecmat(
            slopes, np.linalg.pinv(powers)[:, derivative:]
        )
        return M

    tiles = []
    for out in spans(p, max(32, window)):
        first, last = (min(max(j - half, 0), p - window) for j in (out.start, out.stop - 1))
        inputs = slice(first, last + window)
        own_places = (places[inputs] - places[first]).tobytes()
        tiles.append((inputs, out, tile(own_places, out.start - first, out.stop - out.start)))
    return tiles


@dataclass(eq=False, repr=False)
class Detrend(LinearFilter, saved_as="Detrend"):
    """Subtract from each stretch of a spectrum its least-squares polynomial along the axis.

    Parameters
    ----------
    degree : int, default 2
        0 removes an offset, 1 a sloping baseline, 2 a curved one.

    References
    ----------
    .. [1] Barnes, Dhanoa and Lister (1989), Appl. Spectrosc. 43, 772.

    Examples
    --------
    >>> import plskit
    >>> plskit.preprocess.Detrend(1).transform([0, 4, 2])
    array([-1.,  2., -1.])
    """

    degree: int = 2

    def __post_init__(self) -> None:
        self.degree = whole(self.degree, "degree", 0)

    def check_stretch(self, count: int, name: str) -> None:
        if self.degree + 1 >= count:
            raise ValueError(
                f"Detrend of degree {self.degree} leaves nothing of {name}. Use a lower degree."
            )

    def filter(self, X: Array, out: Array, places: Array) -> None:
        basis = polynomials(self.degree, places.tobytes())
        np.subtract(X, X @ basis @ basis.T, out=out)

    def transposed(self, B: Array, places: Array) -> Array:
        basis = polynomials(self.degree, places.tobytes())
        return np.asarray(B - basis @ (basis.T @ B))

    def state(self) -> State:
        return {"degree": self.degree} | super().state()

    @classmethod
    def restored(cls, state: State) -> Self:
        return cls(int(state["degree"])).with_channels_of(state)


@lru_cache(maxsize=32)
def polynomials(degree: int, packed_places: bytes) -> Array:
    """Return an orthonormal basis (p, degree + 1) of the polynomials in places that run from 0."""
    places = np.frombuffer(packed_places)
    return np.linalg.qr(np.polynomial.chebyshev.chebvander(2 * places / places.max() - 1, degree))[
        0
    ]

"""Linear filters along the spectrum."""

from dataclasses import dataclass
from functools import cache, lru_cache
from math import perm
from typing import Self

import numpy as np

from plskit._data.arrays import Data
from plskit._data.options import whole
from plskit._linalg.algebra import Array
from plskit._linalg.matrix import spans
from plskit.preprocess._step import SpectralStep, State


@dataclass(eq=False)
class SavitzkyGolay(SpectralStep, saved_as="SavitzkyGolay"):
    """Smooth or differentiate each spectrum with a moving polynomial.

    The channels are taken as evenly spaced, one unit apart. At the two ends, the polynomial of
    the first or last window is used, so the spectrum keeps its width.

    Parameters
    ----------
    window : int
        The number of channels in each fit; odd.
    degree : int
        The degree of the polynomial, below `window`.
    derivative : int, default 0
        Which derivative to take, at most `degree`.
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

    def _tiles(self, p: int) -> list[tuple[slice, slice, Array]]:
        if self.window > p:
            raise ValueError(
                f"SavitzkyGolay's window of {self.window} is wider than the spectrum, "
                f"which has {p} channels. Use a narrower window."
            )
        return _filter_tiles(self.window, self.degree, self.derivative, p)

    def correct(self, X: Array, out: Array, source: Data) -> None:
        for inputs, outputs, tile in self._tiles(X.shape[1]):
            np.matmul(X[:, inputs], tile, out=out[:, outputs])

    def pull_back(self, B: Array) -> Array:
        raw = np.zeros(B.shape)
        for inputs, outputs, tile in self._tiles(len(B)):
            raw[inputs] += tile @ B[outputs]
        return raw

    def state(self) -> State:
        return {"window": self.window, "degree": self.degree, "derivative": self.derivative}

    @classmethod
    def restored(cls, state: State) -> Self:
        return cls(state["window"], state["degree"], state["derivative"])


@lru_cache(maxsize=8)
def _filter_tiles(
    window: int, degree: int, derivative: int, p: int
) -> list[tuple[slice, slice, Array]]:
    """Cut the filter's band matrix into small dense tiles, which BLAS applies fastest."""
    half = window // 2
    reach = max(half, 1)
    powers = np.vander((np.arange(window) - half) / reach, degree + 1, increasing=True)
    slopes = powers[:, : degree + 1 - derivative] * [
        perm(k, derivative) / reach**derivative for k in range(derivative, degree + 1)
    ]
    at_position = slopes @ np.linalg.pinv(powers)[derivative:]

    @cache  # all tiles away from the ends are alike
    def tile(count: int, before: int, after: int) -> Array:
        channels = before + np.arange(count)
        width = before + count + after
        starts = np.clip(channels - half, 0, width - window)
        M = np.zeros((width, count))
        M[starts[:, None] + np.arange(window), np.arange(count)[:, None]] = at_position[
            channels - starts
        ]
        return M

    tiles = []
    for out in spans(p, max(32, window)):
        first, last = (min(max(j - half, 0), p - window) for j in (out.start, out.stop - 1))
        inputs = slice(first, last + window)
        tiles.append(
            (inputs, out, tile(out.stop - out.start, out.start - first, inputs.stop - out.stop))
        )
    return tiles


@dataclass(eq=False)
class Detrend(SpectralStep, saved_as="Detrend"):
    """Subtract from each spectrum its least-squares polynomial in the channel number.

    Parameters
    ----------
    degree : int, default 2
        0 removes an offset, 1 a sloping baseline, 2 a curved one.
    """

    degree: int = 2

    def __post_init__(self) -> None:
        self.degree = whole(self.degree, "degree", 0)

    def correct(self, X: Array, out: Array, source: Data) -> None:
        basis = _polynomials(self.degree, X.shape[1])
        np.subtract(X, X @ basis @ basis.T, out=out)

    def pull_back(self, B: Array) -> Array:
        basis = _polynomials(self.degree, len(B))
        return B - basis @ (basis.T @ B)

    def state(self) -> State:
        return {"degree": self.degree}

    @classmethod
    def restored(cls, state: State) -> Self:
        return cls(state["degree"])


@lru_cache(maxsize=8)
def _polynomials(degree: int, p: int) -> Array:
    if degree + 1 >= p:
        raise ValueError(
            f"Detrend of degree {degree} leaves nothing of a spectrum with {p} channels. "
            "Use a lower degree."
        )
    return np.linalg.qr(np.polynomial.chebyshev.chebvander(np.linspace(-1, 1, p), degree))[0]

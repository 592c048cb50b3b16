"""Preprocessing steps for spectra.

Pass a list of steps as ``preprocess=``. The model then applies them to every new row. Any object
with ``fit`` and ``transform`` is a step too.
"""

from dataclasses import dataclass, field
from functools import cache, lru_cache
from math import perm
from typing import Any, ClassVar, Self

import numpy as np

from plskit._core.algebra import EPS, Array, Index, length, safe_length
from plskit._core.matrix import Matrix, Raw, dense, is_sparse, row_squares, spans
from plskit._core.scaling import LEAST, MOST
from plskit._input.arrays import Data, TableLike, check_finite, read
from plskit._input.frames import Names, as_names, numeric_axis, positions
from plskit._input.options import raw_weights, whole

__all__ = ["MSC", "SNV", "Columns", "Detrend", "SavitzkyGolay", "Step"]


class Step:
    """The base of the built-in steps. A step of your own need not derive from it."""

    linear: ClassVar[bool] = False
    _names: Names | None = None

    def fit(self, X: TableLike, Y: TableLike = None, sample_weight: TableLike = None) -> Self:
        """Learn what the step needs from X (n, p), and return the step. Y is not used."""
        data = read(X, "X")
        self._names = data.columns
        self._learn(data, None if sample_weight is None else raw_weights(sample_weight, data))
        return self

    def transform(self, X: TableLike) -> Array:
        """Apply the step to X (n, p), or to one spectrum (p,), and return a new array."""
        data = read(X, "X", self._names, as_row=True)
        values: Array = self._run(data).values
        return values[0] if np.ndim(X) == 1 else values

    def fit_transform(self, X: TableLike, Y: TableLike = None) -> Array:
        """Fit the step to X (n, p) and apply it."""
        return self.fit(X, Y).transform(X)

    @property
    def _learns(self) -> bool:
        """Whether one row's result depends on the others, so that each fold must refit it."""
        return False

    def _learn(self, data: Data, weights: Array | None) -> None:
        pass

    def _check(self, data: Data) -> None:
        name = type(self).__name__
        if is_sparse(data.values):
            raise ValueError(
                f"{name} would make a sparse X dense. Leave it out, or pass X.toarray()."
            )
        check_finite(data, remedy=f"{name} needs whole spectra: fill the gaps, or drop those rows.")

    def _run(self, data: Data) -> Data:
        self._check(data)
        out, start = np.empty(data.values.shape), 0
        for piece in data.pieces(self._piece(data.values.shape[1])):
            stop = start + len(piece.values)
            self._apply(dense(piece.values), out[start:stop], piece)
            start = stop
        return data._replace(values=out)

    def _piece(self, p: int) -> int:
        """Return how many entries to process at a time."""
        return 1 << 16

    def _apply(self, X: Array, out: Array, source: Data) -> None:
        raise NotImplementedError

    def _pull_back(self, B: Array) -> Array:
        """For a linear step, return the coefficients on its input, given B (k, m) on its output."""
        raise NotImplementedError

    def _refuse_flat(self, flat: Any, source: Data, fault: str) -> None:
        if flat.any():
            raise ValueError(
                f"{type(self).__name__} cannot correct {source.row(int(flat.argmax()))} of X: "
                f"the spectrum is {fault}. Check that measurement, or drop the row."
            )


@dataclass(eq=False)
class SNV(Step):
    """Standard normal variate: give each spectrum mean 0 and standard deviation 1."""

    def _apply(self, X: Array, out: Array, source: Data) -> None:
        p = X.shape[1]
        mean = X @ np.full(p, 1 / p)
        np.subtract(X, mean[:, None], out=out)
        with np.errstate(over="ignore"):
            norms = length(out)
        if not LEAST < norms.min(initial=1) <= norms.max(initial=1) < MOST:
            norms = safe_length(out)
        sd = norms / np.sqrt(max(p - 1, 1))
        self._refuse_flat(sd <= p * EPS * np.abs(mean), source, "flat")
        out *= (1 / sd)[:, None]


@dataclass(eq=False)
class MSC(Step):
    """Multiplicative scatter correction: undo each spectrum's offset and slope against a reference.

    Parameters
    ----------
    reference : array of shape (p,), optional
        By default the mean of the training rows, learned anew in each fold.

    Attributes
    ----------
    reference_ : ndarray of shape (p,)
        The reference in use.
    """

    reference: TableLike = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self.reference_: Array | None = None
        if self.reference is not None:
            given = read(self.reference, "reference")
            check_finite(given, remedy="Pass a whole spectrum.")
            self.reference_ = dense(given.values).flatten()

    @property
    def _learns(self) -> bool:
        return self.reference is None

    def _learn(self, data: Data, weights: Array | None) -> None:
        if self._learns:
            self._check(data)
            weights = np.ones(len(data.values)) if weights is None else weights
            self.reference_ = Matrix(data.values).combine(weights / weights.sum())

    def _apply(self, X: Array, out: Array, source: Data) -> None:
        p = X.shape[1]
        if self.reference_ is None:
            raise ValueError("MSC has no reference yet. Call fit first, or pass reference=.")
        if len(self.reference_) != p:
            raise ValueError(
                f"X has {p} columns but MSC's reference has {len(self.reference_)}. "
                "Pass spectra on the same channels."
            )
        level = self.reference_.mean()
        shape = self.reference_ - level
        if shape @ shape <= p * (p * EPS * level) ** 2:
            raise ValueError("MSC's reference spectrum is flat. Pass another, or leave MSC out.")
        mean, along = X @ np.full(p, 1 / p), X @ shape
        along -= mean * shape.sum()
        flat = along**2 <= (p * EPS) ** 2 * (shape @ shape) * row_squares(X)
        self._refuse_flat(flat, source, "flat, or has nothing of the reference's shape")
        slope = along / (shape @ shape)
        np.subtract(X, (mean - slope * level)[:, None], out=out)
        out *= (1 / slope)[:, None]


@dataclass(eq=False)
class SavitzkyGolay(Step):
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
    linear: ClassVar[bool] = True

    def __post_init__(self) -> None:
        self.window = whole(self.window, "window", 1)
        if self.window % 2 == 0:
            raise ValueError(f"window={self.window} has no middle channel. Use an odd number.")
        self.degree = whole(self.degree, "degree", 0, self.window - 1)
        self.derivative = whole(self.derivative, "derivative", 0, self.degree)

    def _piece(self, p: int) -> int:
        return 256 * max(p, 512)  # each tile is a product of its own, and wants many rows

    def _tiles(self, p: int) -> list[tuple[slice, slice, Array]]:
        if self.window > p:
            raise ValueError(
                f"SavitzkyGolay's window of {self.window} is wider than the spectrum, "
                f"which has {p} channels. Use a narrower window."
            )
        return _filter_tiles(self.window, self.degree, self.derivative, p)

    def _apply(self, X: Array, out: Array, source: Data) -> None:
        for inputs, outputs, tile in self._tiles(X.shape[1]):
            np.matmul(X[:, inputs], tile, out=out[:, outputs])

    def _pull_back(self, B: Array) -> Array:
        raw = np.zeros(B.shape)
        for inputs, outputs, tile in self._tiles(len(B)):
            raw[inputs] += tile @ B[outputs]
        return raw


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
        channels, width = before + np.arange(count), before + count + after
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
class Detrend(Step):
    """Subtract from each spectrum its least-squares polynomial in the channel number.

    Parameters
    ----------
    degree : int, default 2
        0 removes an offset, 1 a sloping baseline, 2 a curved one.
    """

    degree: int = 2
    linear: ClassVar[bool] = True

    def __post_init__(self) -> None:
        self.degree = whole(self.degree, "degree", 0)

    def _apply(self, X: Array, out: Array, source: Data) -> None:
        basis = _polynomials(self.degree, X.shape[1])
        np.subtract(X, X @ basis @ basis.T, out=out)

    def _pull_back(self, B: Array) -> Array:
        basis = _polynomials(self.degree, len(B))
        return B - basis @ (basis.T @ B)


@lru_cache(maxsize=8)
def _polynomials(degree: int, p: int) -> Array:
    if degree + 1 >= p:
        raise ValueError(
            f"Detrend of degree {degree} leaves nothing of a spectrum with {p} channels. "
            "Use a lower degree."
        )
    return np.linalg.qr(np.polynomial.chebyshev.chebvander(np.linspace(-1, 1, p), degree))[0]


@dataclass(eq=False)
class Columns(Step):
    """Keep a choice of columns. Give exactly one of the arguments.

    Parameters
    ----------
    which : slice, mask of shape (p,), or sequence
        Whole numbers are positions. Text and floats are a dataframe's labels.
    names : sequence, optional
        A dataframe's labels, of any type.
    between : (low, high), optional
        The range of numeric labels, such as wavelengths, with both ends included.

    Attributes
    ----------
    positions_ : ndarray of shape (k,)
        The positions of the columns kept.
    """

    which: Any = None
    names: Any = field(default=None, kw_only=True)
    between: tuple[float, float] | None = field(default=None, kw_only=True)
    linear: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if sum(given is not None for given in (self.which, self.names, self.between)) != 1:
            raise ValueError("Columns takes exactly one of a selection, names= and between=.")
        if self.between is not None and np.shape(self.between) != (2,):
            raise ValueError(f"between={self.between!r} is no range. Pass (low, high).")
        self.positions_: Index | None = None
        self.width_ = 0

    def __repr__(self) -> str:
        kept = "..." if self.positions_ is None else f"{len(self.positions_)} of {self.width_}"
        return f"Columns({kept})"

    def _learn(self, data: Data, weights: Array | None) -> None:
        self.positions_, self.width_ = self._find(data), data.values.shape[1]

    def _find(self, data: Data) -> Index:
        p, which = data.values.shape[1], self.which
        which = which if which is None or isinstance(which, slice) else np.atleast_1d(which)
        if isinstance(which, slice) or (which is not None and which.dtype.kind in "biu"):
            try:
                found = np.arange(p)[which]
            except (IndexError, TypeError) as error:
                raise ValueError(
                    f"Columns does not fit the {p} columns of X: {error}. Whole numbers are "
                    "positions from 0; for labels, use Columns(names=...) or Columns(between=...)."
                ) from error
        elif data.columns is None:
            raise ValueError(
                "Columns asks for labels, but X has none. Pass a dataframe or positions."
            )
        elif self.between is None:
            wanted = self.names if which is None else self.which
            wanted = as_names([wanted] if np.isscalar(wanted) else wanted)
            found = np.array(positions(data.columns, wanted, "X"), dtype=np.intp)
        else:
            axis = numeric_axis(data.columns)
            if axis is None:
                raise ValueError("Columns(between=...) needs numbers as labels. Use names=.")
            found = np.flatnonzero((axis >= min(self.between)) & (axis <= max(self.between)))
        if found.ndim != 1 or not found.size:
            raise ValueError(f"Columns keeps none of the {p} columns of X. Check the selection.")
        return found

    def _run(self, data: Data) -> Data:
        if self.positions_ is not None and data.values.shape[1] != self.width_:
            raise ValueError(
                f"X has {data.values.shape[1]} columns but Columns was fitted on {self.width_}. "
                "Pass the same columns."
            )
        kept = self._find(data) if self.positions_ is None else self.positions_
        values: Raw = data.values[:, kept] if is_sparse(data.values) else data.values.take(kept, 1)
        names = None if data.columns is None else tuple(data.columns[j] for j in kept)
        return data._replace(values=values, columns=names)

    def _pull_back(self, B: Array) -> Array:
        assert self.positions_ is not None
        raw = np.zeros((self.width_, B.shape[1]))
        np.add.at(raw, self.positions_, B)
        return raw

"""Corrections for light scattering."""

from copy import copy
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from plskit._data.arrays import Data, TableLike, along_columns, check_finite, read
from plskit._data.frames import Names, as_names
from plskit._linalg.algebra import EPS, LEAST, MOST, Array, Mask, dot, length, safe_length
from plskit._linalg.matrix import Matrix, dense, product, row_squares
from plskit.preprocess._step import Examples, Factored, SpectralStep, State


@dataclass(eq=False)
class SNV(SpectralStep, saved_as="SNV"):
    """Standard normal variate: give each spectrum mean 0 and standard deviation 1."""

    def correct(self, X: Array, out: Array, source: Data) -> None:
        p = X.shape[1]
        mean = X @ np.full(p, 1 / p)
        np.subtract(X, mean[:, None], out=out)
        with np.errstate(over="ignore"):
            norms = length(out)
        if not LEAST < norms.min(initial=1) <= norms.max(initial=1) < MOST:
            norms = safe_length(out)
        sd = norms / np.sqrt(max(p - 1, 1))
        self.refuse_rows(sd <= p * EPS * np.abs(mean), source, "flat")
        out *= (1 / sd)[:, None]


@dataclass(eq=False)
class MSC(SpectralStep, saved_as="MSC"):
    """Multiplicative scatter correction: undo each spectrum's offset and slope against a reference.

    Parameters
    ----------
    reference : array of shape (p,), optional
        By default the mean of the training rows, learned anew in each fold. A reference with labels
        is matched to the columns by them.

    Attributes
    ----------
    reference_ : ndarray of shape (p,)
        The reference in use.
    """

    reference: TableLike | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self.reference_: Array | None = None
        self._labels: Names | None = None
        if self.reference is not None:
            given = read(self.reference, "reference", as_row=True)
            check_finite(given, remedy="Pass a whole spectrum.")
            self.reference_ = dense(given.values).flatten()
            in_a_column = given.values.shape[0] > 1
            labels = given.rows if in_a_column else given.columns
            self._labels = None if labels is None else as_names(labels)

    @property
    def learns(self) -> bool:
        return self.reference is None

    def learn(self, examples: Examples) -> None:
        X, weights = examples.X, examples.weights
        if self.learns:
            self.check(X)
            weights = np.ones(len(X.values)) if weights is None else weights
            self.reference_ = Matrix(X.values).combine(weights / weights.sum())
        elif self.reference_ is not None and self._labels and X.columns:
            self.reference_ = along_columns(self.reference_, self._labels, X, "MSC's reference")
            self._labels = X.columns

    def apply(self, X: Data) -> Data:
        if self._labels and X.columns and self._labels != X.columns:  # it was never fitted
            fitted = copy(self)
            fitted.learn(Examples(X))
            return fitted.apply(X)
        return super().apply(X)

    def factored(self, examples: Examples) -> Factored:
        # A row less its own mean is divided by its slope, which alone depends on the reference.
        self.check(examples.X)
        raw = dense(examples.X.values)
        shapes = raw - raw.mean(axis=1, keepdims=True)

        def inverse_slopes(weights: Array) -> Array:
            reference = product(weights / weights.sum(axis=-1, keepdims=True), shapes)
            along = product(reference, shapes.T)
            size = dot(reference, reference)[..., None]
            # A flat row gets NaN, and with it a refit, which names the row.
            return np.where(_has_no_slope(along, size, raw), np.nan, size / along)

        return Factored(examples.X._replace(values=shapes), inverse_slopes)

    def state(self) -> State:
        assert self.reference_ is not None
        return {"reference": (self.reference_ + 0.0).tolist()}

    @classmethod
    def restored(cls, state: State) -> Self:
        return cls(state["reference"])

    def correct(self, X: Array, out: Array, source: Data) -> None:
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
        mean = X @ np.full(p, 1 / p)
        along = X @ shape
        along -= mean * shape.sum()
        flat = _has_no_slope(along, shape @ shape, X)
        self.refuse_rows(flat, source, "flat, or has nothing of the reference's shape")
        slope = along / (shape @ shape)
        np.subtract(X, (mean - slope * level)[:, None], out=out)
        out *= (1 / slope)[:, None]


def _has_no_slope(along: Array, reference_squares: Array, X: Array) -> Mask:
    """Tell which rows of X have products `along` the reference that are only rounding."""
    rounding: Array = (X.shape[1] * EPS) ** 2 * reference_squares * row_squares(X)
    return along**2 <= rounding

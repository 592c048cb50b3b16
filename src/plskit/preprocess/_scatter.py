"""Corrections for light scattering."""

from copy import copy
from dataclasses import dataclass, field

import numpy as np

from plskit._data.arrays import Data, TableLike, along_columns, check_finite, read
from plskit._data.frames import Names, as_names
from plskit._linalg.algebra import EPS, LEAST, MOST, Array, length, safe_length
from plskit._linalg.matrix import Matrix, dense, row_squares
from plskit.preprocess._step import Step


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
        By default the mean of the training rows, learned anew in each fold. A reference with labels
        is matched to the columns by them.

    Attributes
    ----------
    reference_ : ndarray of shape (p,)
        The reference in use.
    """

    reference: TableLike = field(default=None, repr=False)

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
    def _learns(self) -> bool:
        return self.reference is None

    def _learn(self, data: Data, weights: Array | None) -> None:
        if self._learns:
            self._check(data)
            weights = np.ones(len(data.values)) if weights is None else weights
            self.reference_ = Matrix(data.values).combine(weights / weights.sum())
        elif self.reference_ is not None and self._labels and data.columns:
            self.reference_ = along_columns(self.reference_, self._labels, data, "MSC's reference")
            self._labels = data.columns

    def _run(self, data: Data) -> Data:
        if self._labels and data.columns and self._labels != data.columns:  # it was never fitted
            fitted = copy(self)
            fitted._learn(data, None)
            return fitted._run(data)
        return super()._run(data)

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

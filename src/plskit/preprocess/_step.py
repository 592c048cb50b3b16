"""What the built-in steps share."""

from typing import Any, ClassVar, Self

import numpy as np

from plskit._data.arrays import Data, TableLike, check_finite, read
from plskit._data.frames import Names
from plskit._data.options import raw_weights
from plskit._linalg.algebra import Array
from plskit._linalg.matrix import dense, is_sparse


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

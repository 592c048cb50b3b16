"""Filling a row's gaps from its other columns, by probabilistic PCA (Tipping and Bishop 1999)."""

from typing import Self

import numpy as np

from plskit._data.arrays import Data
from plskit._data.checks import check_finite, check_not_empty
from plskit._linalg.algebra import Array
from plskit._linalg.matrix import spans
from plskit._linalg.medians import medians
from plskit.preprocess._scale import gains
from plskit.preprocess._step import Examples, State, Step

_ROUNDS = 8
_MOST_COMPONENTS = 20
_LEAST_NOISE = 1e-6  # of a column's variance, which keeps the equations well conditioned


class Regressed(Step, saved_as="Regressed"):
    """The imputer of a blend. Columns that go together tell far more of a gap than a median does.

    `loadings` (k, p) are in units of the noise, for rows less `mean` and times `gain` (p,).
    """

    fills_gaps = True

    def __repr__(self) -> str:
        return "gaps filled from the other columns"

    def learn(self, examples: Examples) -> None:
        X = examples.X
        used = X.values if examples.weights is None else X.values[examples.weights > 0]
        self.gain = gains(examples, True)
        n, p = used.shape
        count = min(_MOST_COMPONENTS, 2 * min(n, p) // 3)
        filled = np.where(np.isnan(used), np.nan_to_num(medians(used.T)), used)
        for _ in range(_ROUNDS if np.isnan(used).any() else 1):
            self.mean = filled.mean(axis=0)
            E = (filled - self.mean) * self.gain / np.sqrt(n)
            squares, V = np.linalg.eigh(E @ E.T if n < p else E.T @ E)
            squares, V = squares[::-1], V[:, ::-1][:, :count]
            noise = max(squares[count:].sum() / (p - count), _LEAST_NOISE)
            leading = np.maximum(squares[:count], noise)
            P = V.T @ E / np.sqrt(leading)[:, None] if n < p else V.T
            self.loadings = np.ascontiguousarray(np.sqrt(leading / noise - 1)[:, None] * P)
            filled = self._filled(used)

    def apply(self, X: Data) -> Data:
        self.check_width(X, len(self.mean))
        if check_finite(X, allow_gaps=True):
            check_not_empty(X, columns=False)
        return X._replace(values=self._filled(X.values))

    def _filled(self, X: Array) -> Array:
        L = self.loadings
        filled = np.array(X, dtype=np.float64)
        gapped = np.flatnonzero(np.isnan(filled).any(axis=1))
        for part in spans(len(gapped), (1 << 20) // (L.size + 1) + 1) if len(gapped) else ():
            rows = filled[gapped[part]]
            gaps = np.isnan(rows)
            E = np.where(gaps, 0, (rows - self.mean) * self.gain)
            precision = (L * ~gaps[:, None]) @ L.T + np.eye(len(L))
            T = np.linalg.solve(precision, (E @ L.T)[..., None])[..., 0]
            filled[gapped[part]] = np.where(gaps, self.mean + T @ L / self.gain, rows)
        return filled

    def state(self) -> State:
        return {name: (getattr(self, name) + 0.0).tolist() for name in ("mean", "gain", "loadings")}

    @classmethod
    def restored(cls, state: State) -> Self:
        step = cls()
        step.mean = np.array(state["mean"], dtype=np.float64)
        step.gain = np.array(state["gain"], dtype=np.float64)
        step.loadings = np.array(state["loadings"], dtype=np.float64).reshape(-1, len(step.mean))
        return step

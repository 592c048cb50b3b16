"""Predictions, scores and residuals of preprocessed rows, whole or with gaps."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import isfinite
from typing import NamedTuple

import numpy as np

from plskit._core.components import Components
from plskit._core.gaps import Completion
from plskit._core.power import score_with_gaps
from plskit._core.projection import expanded_spe
from plskit._data.arrays import Data, check_finite, check_not_empty
from plskit._linalg.algebra import Array, dot, ratio, safe_length
from plskit._linalg.matrix import Matrix, dense, is_sparse


class _Affine(NamedTuple):
    """The map (X − origin)Vᵀ + constant. The origin is None unless an offset would cost digits."""

    V: Array
    origin: Array | None
    constant: Array


@dataclass(frozen=True, eq=False)
class Scorer:
    """Applies components fitted to `n` rows. With `skip`, rows may have gaps.

    They are filled if `fills_gaps`, and else passed over one component at a time.
    """

    components: Components
    n: float
    skip: bool
    fills_gaps: bool

    @cached_property
    def coef(self) -> Array:
        """The coefficients in original units, of shape (m, p)."""
        c = self.components
        return c.y_loadings.T @ c.R * c.x_gain

    @cached_property
    def _to_responses(self) -> _Affine:
        c = self.components
        return self._affine(self.coef, safe_length(c.y_loadings.T * c.score_norms), c.y_mean)

    @cached_property
    def _to_scores(self) -> _Affine:
        c = self.components
        return self._affine(c.R * c.x_gain, c.score_norms, np.zeros(len(c.R)))

    @property
    def far_origin(self) -> Array | None:
        """The means of the columns that must be centred before any product; 0 for the others."""
        return self._to_scores.origin

    def _affine(self, V: Array, norms: Array, at_mean: Array) -> _Affine:
        mean = self.components.x_mean
        far = np.any(np.abs(V * mean) > 1e5 * norms[:, None] / np.sqrt(self.n), axis=0)
        return _Affine(V, mean * far if far.any() else None, at_mean - V @ (mean * ~far))

    def predict(self, data: Data) -> Array:
        """Return the predictions (n, m)."""
        c = self.components
        return self._map(data, self._to_responses, lambda T: T @ c.y_loadings + c.y_mean)

    def scores(self, data: Data) -> Array:
        """Return the scores (n, A)."""
        return self._map(data, self._to_scores, lambda T: T)

    def _map(self, data: Data, affine: _Affine, from_scores: Callable[[Array], Array]) -> Array:
        with np.errstate(all="ignore"):
            out = Matrix(data.values, affine.origin).times(affine.V).T
            out += affine.constant
            # A NaN or an infinity in a row reaches its result, so X needs no pass of its own.
            if (out.size and isfinite(out.sum())) or not check_finite(data, self.skip):
                return out
        for rows in self._in_blocks(np.flatnonzero(~np.isfinite(out).all(axis=1))):
            out[rows] = from_scores(self.explicit(data.take(rows))[0])
        return out

    def _in_blocks(self, rows: np.ndarray) -> list[np.ndarray]:
        step = max(1, (1 << 20) // (self.components.P.size + len(self.components.x_mean)))
        return [rows[start : start + step] for start in range(0, len(rows), step)]

    def standardised(self, data: Data) -> Array:
        """Return the rows centred and scaled, as a new dense array."""
        E = np.subtract(
            data.values.toarray() if is_sparse(data.values) else data.values, self.components.x_mean
        )
        if np.any(self.components.x_gain != 1):
            E *= self.components.x_gain
        return dense(E)

    def explicit(self, data: Data) -> tuple[Array, Array]:
        """Return the scores (n, A) and the residuals (n, p), which are 0 in the gaps."""
        c, E = self.components, self.standardised(data)
        if self.skip and np.isnan(E).any():
            check_not_empty(data, columns=False)
            if not self.fills_gaps:
                T, _, E = score_with_gaps(E, c.W, c.P)
                return T, E
            T = Completion(E, c).rows @ c.R.T
            return T, np.where(np.isnan(E), 0, E - T @ c.P)
        T = E @ c.R.T
        E -= T @ c.P
        return T, E

    def distances(self, data: Data) -> tuple[Array, Array]:
        """Return the scores (n, A) and the squared residuals (n,), holding no (n, p) array."""
        c, origin = self.components, self.far_origin
        mean = c.x_mean if origin is None else c.x_mean - origin
        gain = None if np.all(c.x_gain == 1) else c.x_gain
        n = data.values.shape[0]
        T, spe, formed = np.empty((n, len(c.R))), np.empty(n), np.empty(n)
        with np.errstate(all="ignore"):
            for rows, block in Matrix(data.values, origin).blocks(min(256, n // 8)):
                T[rows], spe[rows], _, formed[rows] = expanded_spe(block, mean, gain, c.R, c.P)
            if not np.isfinite(formed).all():
                check_finite(data, self.skip)
            # Where the subtraction has cancelled seven digits, form the residual itself.
            for doubtful in self._in_blocks(np.flatnonzero(~(spe >= 1e-7 * formed))):
                T[doubtful], E = self.explicit(data.take(doubtful))
                spe[doubtful] = dot(E, E)
        return T, spe

    def gap_errors(self, data: Data, missing: Array) -> Array:
        """Return the deviation (n, m) that filling its gaps adds to each row's prediction."""
        c = self.components
        errors = np.zeros((len(missing), len(c.y_mean)))
        for rows in self._in_blocks(np.flatnonzero(missing)) if self.fills_gaps else []:
            filled = Completion(self.standardised(data.take(rows)), c)
            errors[rows] = filled.uncertainty(c.y_loadings.T @ c.R) / np.sqrt(self.n - 1)
        return errors

    def t2(self, T: Array) -> Array:
        """Return Hotelling's T² (n,) of scores (n, A)."""
        whitened = ratio(T, self.components.score_norms)
        return (self.n - 1) * dot(whitened, whitened)

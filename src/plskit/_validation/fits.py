"""The models of a batch of folds or resamples, and what can be asked of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from plskit._core.gaps import Completion
from plskit._core.power import score_with_gaps
from plskit._core.projection import inner, spe_by_count
from plskit._data.arrays import Data, check_finite
from plskit._engine.training import Problem
from plskit._linalg.algebra import Array, Index, ratio
from plskit._linalg.matrix import Matrix, Raw, dense, is_sparse
from plskit._model.decomposition import Decomposition
from plskit._validation.spaces import Space
from plskit.preprocess._chain import Chain


@dataclass(frozen=True, eq=False)
class Fits:
    """Models whose arrays have a leading batch axis, or none after indexing by a number.

    R and P (B, A, p) and `mean` and `gain` (B, p) are in the coordinates of `rows`.
    `loadings` (B, A, m) and `y_mean` (B, m) are in the units of Y. `norms` (B, A) holds each ‖t‖.
    """

    members: Index
    total: Array
    mean: Array
    gain: Array | None
    R: Array
    P: Array
    norms: Array
    loadings: Array
    y_mean: Array
    held: Array | None

    def __getitem__(self, which: int | slice | Index) -> Self:
        arrays = {k: v[which] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return type(self)(**(vars(self) | arrays))

    def rows(self, index: slice | Index) -> Raw:
        """Return rows in the coordinates of the models."""
        raise NotImplementedError

    def scores(self, rows: Raw) -> Array:
        """Return the scores (..., h, A) of such rows."""
        return inner(rows, self.mean, self.gain, self.R)

    def spe(self, rows: Raw, T: Array) -> Array:
        """Return their squared residuals after 0, 1, … A components."""
        return spe_by_count(rows, self.mean, self.gain, self.R, self.P, T)

    def predictions(self, rows: Raw, T: Array) -> Array:
        """Return the predictions (..., h, m, A + 1) of such rows, whose scores are T."""
        size = T.shape[-1] + 1
        steps = np.empty((*T.shape[:-1], self.y_mean.shape[-1], size))
        steps[..., 0] = self.y_mean[..., None, :]
        np.multiply(T[..., None, :], self.loadings.mT[..., None, :, :], out=steps[..., 1:])
        # As a product, the running sum is several times faster than cumsum on a short axis.
        return (steps.reshape(-1, size) @ np.tri(size).T).reshape(steps.shape)

    def coef(self) -> Array:
        """Return the coefficients (B, m, p) with all components, in original units."""
        coef = self.loadings.mT @ self.R
        return coef if self.gain is None else coef * self.gain[:, None]

    def whitened(self, T: Array) -> Array:
        """Return scores divided by the norms of the training scores."""
        return T * ratio(np.ones(()), self.norms)[..., None, :]


@dataclass(frozen=True, eq=False)
class Shared(Fits):
    """Members fitted together, in one space."""

    space: Space

    def rows(self, index: slice | Index) -> Raw:
        """Return rows in the coordinates of the space."""
        return self.space.rows(index)

    def coef(self) -> Array:
        """Return the coefficients (B, m, p) on the columns of X."""
        return self.space.to_columns(super().coef())


@dataclass(frozen=True, eq=False)
class Refit(Fits):
    """One member fitted from scratch, with its own learned steps."""

    source: Problem
    fitted: Decomposition

    @classmethod
    def of(cls, member: int, source: Problem, fitted: Decomposition, count: int) -> "Refit":
        """Wrap a decomposition as a batch of one, with zeros for the components that it lacks."""
        model = fitted._model
        c, origin = model.components, _origin(fitted)
        R, P, norms, loadings = (
            np.concatenate([M, np.zeros((count - len(M), *M.shape[1:]))])[None]
            for M in (c.R, c.P, c.score_norms, c.y_loadings)
        )
        return cls(
            np.array([member]),
            np.array([model.n_rows]),
            (c.x_mean - origin)[None],
            c.x_gain[None],
            R,
            P,
            norms,
            loadings,
            c.y_mean[None],
            held=None,
            source=source,
            fitted=fitted,
        )

    def rows(self, index: slice | Index) -> Raw:
        """Return rows after this member's steps, about its mean."""
        data: Data = self.source.X.take(index)
        if self.source.pending:
            data = Chain(self.fitted._model.chain.steps[len(self.source.fitted.steps) :]).apply(
                data
            )
            check_finite(data, self.source.skip)
        return Matrix(data.values, _origin(self.fitted)).take(slice(None))

    def _with_gaps(self, rows: Raw) -> tuple[Array, Array] | None:
        if is_sparse(rows) or not (self.source.skip and np.isnan(rows).any()):
            return None
        if self.fitted._model.fills_gaps:
            filled = Completion(rows * self.gain, self.fitted._model.components).rows
            T = filled @ self.R.T
            return T, spe_by_count(filled, 0 * self.mean, None, self.R, self.P, T)
        W = np.zeros_like(self.P)
        W[: self.fitted.n_components] = self.fitted.W.T
        return score_with_gaps(dense(rows * self.gain), W, self.P)[:2]

    def scores(self, rows: Raw) -> Array:
        """Return the scores (h, A) of such rows, which may have gaps."""
        scored = self._with_gaps(rows)
        return super().scores(rows) if scored is None else scored[0]

    def predictions(self, rows: Raw, T: Array) -> Array:
        """Return the predictions (h, m, A + 1). With gaps, each count may have its own terms."""
        fitted = self.fitted
        filled = fitted._model.fills_gaps and self.source.x_gaps and np.isnan(rows).any()
        if not (filled or fitted._problem.y_gaps):
            return super().predictions(rows, T)
        data = Data(rows + _origin(fitted), "X")
        counts = np.minimum(np.arange(T.shape[-1] + 1), fitted.n_components)
        return np.stack([fitted.truncate(a)._model._scorer.predict(data) for a in counts], axis=-1)

    def spe(self, rows: Raw, T: Array) -> Array:
        """Return their squared residuals after 0, 1, … A components."""
        scored = self._with_gaps(rows)
        return super().spe(rows, T) if scored is None else scored[1]


def _origin(fitted: Decomposition) -> Array:
    """Return what to subtract from rows entry by entry: the mean, as far as sparsity allows."""
    mean, far = fitted._model.components.x_mean, fitted._model._scorer.far_origin
    if not is_sparse(fitted._problem.X.values):
        return mean
    return np.zeros_like(mean) if far is None else far

"""The outcome of a fit, free of the training rows. Leading axes are members of a batch."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from plskit._core.scaling import Scaling
from plskit._linalg.algebra import Array, Index, Mask, dot, ratio, safe_length, up_to_diagonal


@dataclass(frozen=True, eq=False)
class Regression:
    """The responses as a function of the scores: F₀ = (Y − y_mean) ∘ y_gain ≈ TQ.

    `n_rows` is the total weight of the training rows, and `score_norms` (..., A) holds each ‖t‖
    on them. A component that a member could not fit has zeros. Gaps in X make the scores oblique:
    then `moments` (..., A, 1 + m + A) may hold their weighted products with 1, Y and each other.
    Gaps in Y give each count its own slopes: then `by_count` (..., m, 1 + A, 1 + A) holds the
    intercept and the slopes, in the units of Y, in one column for each count.
    """

    n_rows: Array
    y_mean: Array
    y_gain: Array
    Q: Array
    score_norms: Array
    moments: Array | None = field(default=None, kw_only=True)
    by_count: Array | None = field(default=None, kw_only=True)

    @staticmethod
    def of_scores(Q: Array, score_norms: Array, y: Scaling) -> Regression:
        """Build for responses that were scaled so."""
        return Regression(y.total, y.mean + y.origin, y.gains, Q, score_norms)

    def __getitem__(self, members: int | slice | Index) -> Self:
        arrays = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return type(self)(**{name: M[members] for name, M in arrays.items() if M is not None})

    def first(self, count: int) -> Self:
        """Return the regression on the first `count` scores."""
        moments = self.moments
        first = replace(
            self,
            Q=self.Q[..., :count, :],
            score_norms=self.score_norms[..., :count],
            moments=None
            if moments is None
            else moments[..., :count, : 1 + self.Q.shape[-1] + count],
        )

        if self.by_count is None:
            return first
        return first.with_terms(self.by_count[..., : 1 + count, : 1 + count])

    def with_terms(self, by_count: Array) -> Self:
        """Return the regression that has these terms for each count."""
        last = by_count[..., -1]
        Q = last[..., 1:].mT * self.y_gain[..., None, :]
        return replace(self, y_mean=last[..., 0], Q=Q, by_count=by_count)

    @cached_property
    def y_loadings(self) -> Array:
        """Q in the units of Y, of shape (..., A, m)."""
        return ratio(self.Q, self.y_gain[..., None, :])

    def predict(self, T: Array) -> Array:
        """Return the predictions (..., h, m) from scores (..., h, A)."""
        return np.asarray(T @ self.y_loadings + self.y_mean[..., None, :])

    def predictions(self, T: Array) -> Array:
        """Return the predictions (..., h, m, A + 1) from scores (..., h, A), for each count."""
        if self.by_count is not None:
            by_response = T[..., None, :, :] @ self.by_count[..., 1:, :] + self.by_count[..., :1, :]
            return np.asarray(by_response.swapaxes(-3, -2))
        size = T.shape[-1] + 1
        terms = np.empty((*T.shape[:-1], self.y_mean.shape[-1], size))
        terms[..., 0] = self.y_mean[..., None, :]
        np.multiply(T[..., None, :], self.y_loadings.mT[..., None, :, :], out=terms[..., 1:])
        # As a product, the running sum is several times faster than cumsum on a short axis.
        return np.reshape(terms.reshape(-1, size) @ up_to_diagonal(size), terms.shape)

    def whitened(self, T: Array) -> Array:
        """Return scores (..., h, A) divided by the norms of the training scores."""
        return ratio(T, self.score_norms[..., None, :])

    def t2(self, T: Array) -> Array:
        """Return Hotelling's T² (..., h) of scores (..., h, A)."""
        whitened = self.whitened(T)
        return (self.n_rows[..., None] - 1) * dot(whitened, whitened)

    def leverage(self, t2: Array, centred: bool) -> Array:
        """Return the leverage (..., h) of rows with this T²."""
        n = self.n_rows[..., None]
        return centred / n + ratio(t2, n - 1)


@dataclass(frozen=True, eq=False)
class Components(Regression):
    """A regression, with the scores as a function of X: T = E₀Rᵀ, E₀ = (X − x_mean) ∘ x_gain.

    W, P and R are (..., A, p). A gain of 0 marks a constant column. `explained` (..., 2, A) holds
    each component's share of the squares of X and of Y; folds and resamples do without it.
    """

    x_mean: Array
    x_gain: Array
    W: Array
    P: Array
    R: Array
    explained: Array | None = None

    @classmethod
    def of(
        cls, W: Array, P: Array, R: Array, Q: Array, score_norms: Array, x: Scaling, y: Scaling
    ) -> Components:
        """Build from the factors that a loop found for data that were scaled so."""
        explained = None
        if score_norms.ndim == 1:
            parts = dot(P, P) / (x.spread or 1), dot(Q, Q) / (y.spread or 1)
            explained = score_norms * score_norms * parts
        return cls(
            n_rows=y.total,
            y_mean=y.mean + y.origin,
            y_gain=y.gains,
            Q=Q,
            score_norms=score_norms,
            x_mean=x.mean,
            x_gain=x.gains,
            W=W,
            P=P,
            R=R,
            explained=explained,
        )

    def only(self, real: Mask) -> Components:
        """Return zeros for the components (..., A) that are not real."""
        if real.all():
            return self
        W, P, R, Q = (np.where(real[..., None], M, 0) for M in (self.W, self.P, self.R, self.Q))
        return replace(self, W=W, P=P, R=R, Q=Q, score_norms=np.where(real, self.score_norms, 0))

    @cached_property
    def coef(self) -> Array:
        """The coefficients in original units, of shape (..., m, p)."""
        return np.asarray(self.y_loadings.mT @ self.R * self.x_gain[..., None, :])

    @cached_property
    def needed_gain(self) -> Array | None:
        """`x_gain`, or None if it changes nothing."""
        return None if np.all(self.x_gain == 1) else self.x_gain

    def importances(self, per_response: bool = False) -> Array:
        """Return each column's share (1, p), or (m, p), of what the components explain of Y."""
        explained = self.Q.T * self.score_norms
        explained = explained if per_response else safe_length(explained.T)[None]
        return np.asarray(ratio(explained, safe_length(explained)[:, None]) ** 2 @ self.W**2)

    @property
    def x_explained(self) -> Array:
        """Each component's share of the squares of E₀, of shape (A,)."""
        assert self.explained is not None
        return np.asarray(self.explained[0])

    @property
    def y_explained(self) -> Array:
        """Each component's share of the squares of F₀, of shape (A,)."""
        assert self.explained is not None
        return np.asarray(self.explained[1])

    def first(self, count: int) -> Self:
        """Return the first `count` components."""
        return replace(
            super().first(count),
            W=self.W[..., :count, :],
            P=self.P[..., :count, :],
            R=self.R[..., :count, :],
            explained=None if self.explained is None else self.explained[..., :count],
        )


def shares(norms: Array, loadings: Array, whole: Array | float) -> Array:
    """Return the share (A,) that each tpᵀ has of a matrix whose norm is `whole`."""
    return ratio(norms * safe_length(loadings), whole) ** 2

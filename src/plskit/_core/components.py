"""The outcome of a fit, free of the training rows. Leading axes are members of a batch."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from plskit._linalg.algebra import Array, Index, Mask, dot, ratio, safe_length


class Factors(NamedTuple):
    """What a loop finds, with components as rows: W, P, R (..., A, p), Q (..., A, m) and ‖t‖."""

    W: Array
    P: Array
    R: Array
    Q: Array
    norms: Array

    def only(self, real: Mask) -> Factors:
        """Return the factors with zeros for the components (..., A) that are not real."""
        if real.all():
            return self
        W, P, R, Q = (np.where(real[..., None], M, 0) for M in self[:4])
        return Factors(W, P, R, Q, np.where(real, self.norms, 0))


@dataclass(frozen=True, eq=False)
class Regression:
    """The responses as a function of the scores: F₀ = (Y − y_mean) ∘ y_gain ≈ TQ.

    `n_rows` is the total weight of the training rows, and `score_norms` (..., A) holds each ‖t‖
    on them. A component that a member could not fit has zeros.
    """

    n_rows: Array
    y_mean: Array
    y_gain: Array
    Q: Array
    score_norms: Array

    def __getitem__(self, members: int | slice | Index) -> Self:
        arrays = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return type(self)(**{name: M[members] for name, M in arrays.items() if M is not None})

    def first(self, count: int) -> Self:
        """Return the regression on the first `count` scores."""
        return replace(self, Q=self.Q[..., :count, :], score_norms=self.score_norms[..., :count])

    @cached_property
    def y_loadings(self) -> Array:
        """Q in the units of Y, of shape (..., A, m)."""
        return ratio(self.Q, self.y_gain[..., None, :])

    def predict(self, T: Array) -> Array:
        """Return the predictions (..., h, m) from scores (..., h, A)."""
        return np.asarray(T @ self.y_loadings + self.y_mean[..., None, :])

    def predictions(self, T: Array) -> Array:
        """Return the predictions (..., h, m, A + 1) from scores (..., h, A), for each count."""
        size = T.shape[-1] + 1
        terms = np.empty((*T.shape[:-1], self.y_mean.shape[-1], size))
        terms[..., 0] = self.y_mean[..., None, :]
        np.multiply(T[..., None, :], self.y_loadings.mT[..., None, :, :], out=terms[..., 1:])
        # As a product, the running sum is several times faster than cumsum on a short axis.
        return (terms.reshape(-1, size) @ np.tri(size).T).reshape(terms.shape)

    def whitened(self, T: Array) -> Array:
        """Return scores (..., h, A) divided by the norms of the training scores."""
        return ratio(T, self.score_norms[..., None, :])

    def t2(self, T: Array) -> Array:
        """Return Hotelling's T² (..., h) of scores (..., h, A)."""
        whitened = self.whitened(T)
        return (self.n_rows[..., None] - 1) * dot(whitened, whitened)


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

    @cached_property
    def coef(self) -> Array:
        """The coefficients in original units, of shape (..., m, p)."""
        return np.asarray(self.y_loadings.mT @ self.R * self.x_gain[..., None, :])

    @cached_property
    def needed_gain(self) -> Array | None:
        """`x_gain`, or None if it changes nothing."""
        return None if np.all(self.x_gain == 1) else self.x_gain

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
            explained=None if self.explained is None else self.explained[:, :count],
        )


def shares(norms: Array, loadings: Array, whole: Array | float) -> Array:
    """Return the share (A,) that each tpᵀ has of a matrix whose norm is `whole`."""
    return ratio(norms * safe_length(loadings), whole) ** 2

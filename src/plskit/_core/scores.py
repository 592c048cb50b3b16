"""What the projection form finds: the scores of all rows. Leading axes are members of a batch."""

from dataclasses import dataclass, replace

import numpy as np

from plskit._linalg.algebra import TINY, Array, Mask, dot, sum_squares


@dataclass(eq=False)
class Scores:
    """The weights W (..., A, p) at any length, and their scores. Other factors cost a product.

    `basis` (..., 1 + A, n) begins with the constant, by which each member centres itself, or else
    with zeros. `regressors` holds each of its rows over its squares, times the row weights, so that
    the product with a column is that column's loading. Each score has its tᵀt in `squares`
    (..., A), and its Fᵀt in `Ft` (..., A, m). `F` (..., m, n) is the last residual of PLS, times
    the row weights.
    """

    W: Array
    basis: Array
    regressors: Array
    squares: Array
    Ft: Array
    F: Array | None = None

    @property
    def T(self) -> Array:
        """The scores, of shape (..., A, n)."""
        return self.basis[..., 1:, :]

    @property
    def Q(self) -> Array:
        """The Y loadings, of shape (..., A, m)."""
        return self.Ft / (self.squares[..., None] + TINY)

    @property
    def gains(self) -> Array:
        """The squares of F that each component explains, of shape (..., A)."""
        return dot(self.Ft, self.Q)

    def left(self, weights: Array | None) -> Array:
        """Return the squares of F (..., A) that each component of PLS had to explain."""
        assert self.F is not None
        residual = self.F if weights is None else self.F / np.sqrt(weights + TINY)[..., None, :]
        # Adding up from the end cancels no digits.
        return self.gains[..., ::-1].cumsum(axis=-1)[..., ::-1] + sum_squares(residual)[..., None]

    def only(self, real: Mask) -> Scores:
        """Return zeros for the components (..., A) that are not real."""
        if real.all():
            return self
        with_constant = np.insert(real, 0, True, axis=-1)[..., None]
        return replace(
            self,
            W=np.where(real[..., None], self.W, 0),
            basis=np.where(with_constant, self.basis, 0),
            regressors=np.where(with_constant, self.regressors, 0),
            squares=np.where(real, self.squares, 0),
            Ft=np.where(real[..., None], self.Ft, 0),
        )

"""A guide for the iteration with gaps: the problem as it would be with zeros in them.

That problem is linear, and its leading directions are cheap. The first is a good start. The next
are the ones in which the iteration creeps, each at the ratio of its eigenvalue to the first, so a
step along them is stretched to match. The iteration's fixed point stays as it is.
"""

from typing import NamedTuple

import numpy as np

from plskit._core.residuals import Explicit, Residual
from plskit._linalg.algebra import TINY, Array, matvec, vecmat

_DIRECTIONS = 12  # for PCA: a product with so many costs little more than three with one
_SLOWEST = 0.98  # the gaps leave a ratio nearer to 1 too uncertain


class Guide(NamedTuple):
    """Orthonormal `directions` (..., k, p), and by how much (..., k − 1) to stretch the later."""

    directions: Array
    stretches: Array

    @classmethod
    def of(cls, S: Array) -> Guide:
        """Build for an iteration that about multiplies by SᵀS, with S (..., k, p)."""
        _, sigma, V = np.linalg.svd(np.where(np.isfinite(S), S, 0), full_matrices=False)
        ratios = np.minimum((sigma[..., 1:] / (sigma[..., :1] + TINY)) ** 2, _SLOWEST)
        return cls(V, ratios / (1 - ratios))

    @classmethod
    def for_pls(cls, E: Residual, F: Explicit, weights: Array) -> Guide:
        """Build from the covariances with each response."""
        return cls.of(E.combine_each(F.values.mT * weights[..., None, :]))

    @classmethod
    def for_pca(
        cls, E: Residual, weights: Array, last: Guide | None, rng: np.random.Generator
    ) -> Guide:
        """Build by subspace iteration, which goes on from the guide of the last component."""
        count = min(_DIRECTIONS, E.width, weights.shape[-1])
        V = np.ones((*weights.shape[:-1], 1, 1)) * rng.normal(size=(count, E.width))
        if last:
            V[..., :-1, :] = last.directions[..., 1:, :]
        root = np.sqrt(weights)[..., None, :]
        for _ in range(1 if last else 2):
            U = np.linalg.qr((E.times_each(V) * root).mT).Q.mT
            V = E.combine_each(U * root)
        return cls.of(V)

    @property
    def start(self) -> Array:
        """The leading direction, of shape (..., p)."""
        return self.directions[..., 0, :]

    def further(self, step: Array) -> Array:
        """Return what would follow this step (..., p) along the slow directions, in all."""
        slow = self.directions[..., 1:, :]
        return vecmat(matvec(slow, step) * self.stretches, slow)

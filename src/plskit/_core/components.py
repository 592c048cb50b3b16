"""The outcome of a fit, free of the training rows."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from plskit._linalg.algebra import Array, Index, Mask, peak_sign, safe_length


@dataclass(frozen=True, eq=False)
class Components:
    """Scaling and factors. Components are rows: W, P, R (A, p); Q (A, m); the rest (A,).

    E₀ = (X − x_mean) ∘ x_gain, and likewise F₀. `score_norms` holds each ‖t‖.
    """

    x_mean: Array
    x_gain: Array
    y_mean: Array
    y_gain: Array
    W: Array
    P: Array
    R: Array
    Q: Array
    score_norms: Array
    x_explained: Array
    y_explained: Array

    def __post_init__(self) -> None:
        # One memory layout, so that a model gives the same bits however it was made.
        for name in _FIELDS:
            array = vars(self)[name] = np.ascontiguousarray(vars(self)[name])
            array.setflags(write=False)

    @cached_property
    def y_loadings(self) -> Array:
        """Q in the units of Y, of shape (A, m)."""
        return self.Q / np.where(self.y_gain == 0, np.inf, self.y_gain)

    def first(self, count: int) -> "Components":
        """Return the first `count` components."""
        return replace(self, **{name: getattr(self, name)[:count] for name in _FIELDS[4:]})

    def deflated_in(self, order: Index, leaders: Mask) -> tuple["Components", Array]:
        """Deflate by the same weights in another order, which leaves the predictions unchanged.

        The components that `leaders` marks take their sign from q, the others from w.
        Return them in their old places, with the matrix that takes the old scores to the new.
        """
        norms = self.score_norms
        # E₀Wᵀ = T(PWᵀ), so Gram–Schmidt on the scores needs only this small matrix.
        basis, triangle = np.linalg.qr((norms[:, None] * (self.P @ self.W.T))[:, order])
        back = np.argsort(order)
        basis, sizes = basis[:, back], np.diagonal(triangle)[back]
        forward = basis * sizes / norms[:, None]
        inverse = (basis / sizes * norms[:, None]).T
        signs = np.where(leaders, peak_sign(inverse @ self.Q), peak_sign(self.W))
        forward, inverse = forward * signs, inverse * signs[:, None]
        P, Q, sizes = inverse @ self.P, inverse @ self.Q, np.abs(sizes)

        def shares(loadings: Array, old: Array) -> Array:
            parts = sizes * safe_length(loadings)
            return np.asarray(old.sum() * (parts / safe_length(parts)) ** 2)

        turned = replace(
            self,
            W=self.W * signs[:, None],
            P=P,
            R=forward.T @ self.R,
            Q=Q,
            score_norms=sizes,
            x_explained=shares(P, self.x_explained),
            y_explained=shares(Q, self.y_explained),
        )
        return turned, forward


_FIELDS = tuple(field.name for field in fields(Components))

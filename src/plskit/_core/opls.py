"""OPLS (Trygg and Wold 2002) as a rearrangement of PLS1.

Deflating by w₂ … w_A first, and by w₁ last, leaves scores that are all orthogonal to y but one.
The subspace is the same, and so are the predictions. Each function returns the new components,
and the matrix (A, A) that takes the old scores to the new.
"""

from dataclasses import replace

import numpy as np

from plskit._core.components import Components, shares
from plskit._core.method import OPLS
from plskit._linalg.algebra import Array, Index, Mask, peak_sign, safe_length


def from_pls(c: Components) -> tuple[Components, Array]:
    """Split PLS1 components into a predictive one and orthogonal ones."""
    count = len(c.W)
    return _deflated_in(c, OPLS.deflation_order(count), predictive=np.arange(count) == 0)


def to_pls(c: Components) -> tuple[Components, Array]:
    """Undo `from_pls`."""
    count = len(c.W)
    return _deflated_in(c, np.arange(count), predictive=np.ones(count, dtype=bool))


def _deflated_in(c: Components, order: Index, predictive: Mask) -> tuple[Components, Array]:
    """Deflate by the same weights in another order, and keep the components in their places."""
    if len(order) < 2:
        return c, np.eye(len(order))
    norms = c.score_norms
    # E₀Wᵀ = T(PWᵀ), so Gram–Schmidt on the scores needs only this small matrix.
    basis, triangle = np.linalg.qr((norms[:, None] * (c.P @ c.W.T))[:, order])
    back = np.argsort(order)
    basis = basis[:, back]
    sizes = np.diagonal(triangle)[back]
    forward = basis * sizes / norms[:, None]
    inverse = (basis / sizes * norms[:, None]).T
    signs = np.where(predictive, peak_sign(inverse @ c.Q), peak_sign(c.W))
    forward *= signs
    inverse *= signs[:, None]

    sizes = np.abs(sizes)
    P = inverse @ c.P
    Q = inverse @ c.Q * predictive[:, None]
    explained = [
        old.sum() * shares(sizes, loadings, safe_length(sizes * safe_length(loadings)))
        for old, loadings in [(c.x_explained, P), (c.y_explained, Q)]
    ]
    turned = replace(
        c,
        W=c.W * signs[:, None],
        P=P,
        R=forward.T @ c.R,
        Q=Q,
        score_norms=sizes,
        explained=np.array(explained),
    )
    return turned, forward

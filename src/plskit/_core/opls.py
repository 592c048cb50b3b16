"""OPLS as a rearrangement of PLS1.

Deflating by w₂ … w_A first, and by w₁ last, leaves scores that are all orthogonal to y but one.
The subspace is the same, and so are the predictions.
"""

from dataclasses import replace

import numpy as np

from plskit._core.components import Components
from plskit._linalg.algebra import Array, Index


def deflation_order(method: str, count: int) -> Index:
    """Return the components in the order in which they deflate X."""
    return np.roll(np.arange(count), -1 if method == "opls" else 0)


def from_pls(components: Components, T: Array | None) -> tuple[Components, Array | None]:
    """Split PLS1 components and their scores (n, A) into a predictive one and orthogonal ones."""
    count = len(components.W)
    if count < 2:
        return components, T
    predictive = np.arange(count) == 0
    turned, forward = components.deflated_in(deflation_order("opls", count), predictive)
    turned = replace(
        turned, Q=turned.Q * predictive[:, None], y_explained=turned.y_explained * predictive
    )
    return turned, None if T is None else T @ forward


def to_pls(components: Components, T: Array | None) -> tuple[Components, Array | None]:
    """Undo `from_pls`."""
    count = len(components.W)
    if count < 2:
        return components, T
    turned, forward = components.deflated_in(np.arange(count), np.ones(count, dtype=bool))
    return turned, None if T is None else T @ forward

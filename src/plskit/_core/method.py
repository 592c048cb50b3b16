"""What tells PLS, PCR and OPLS apart."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from plskit._linalg.algebra import Array, Index, peak_sign

type MethodName = Literal["pls", "pcr", "opls"]


@dataclass(frozen=True)
class Method:
    """How a method finds its weights, and how it arranges its components.

    A `supervised` weight has the greatest covariance with Y, and any other the greatest variance.
    A method that `splits_orthogonal` fits PLS, and then gathers all of Y in the first component.
    """

    name: str
    supervised: bool
    splits_orthogonal: bool = False
    has_responses: bool = True

    def signs(self, W: Array, Q: Array) -> Array:
        """Return the sign (A,) that makes the largest entry of q, or else of w, positive."""
        return peak_sign(Q if self.supervised else W)

    def deflation_order(self, count: int) -> Index:
        """Return the components in the order in which they deflate X."""
        return np.roll(np.arange(count), -1 if self.splits_orthogonal else 0)


PLS = Method("pls", supervised=True)
PCR = Method("pcr", supervised=False)
PCA = Method("pca", supervised=False, has_responses=False)
OPLS = Method("opls", supervised=True, splits_orthogonal=True)
METHODS = {method.name: method for method in (PLS, PCR, PCA, OPLS)}

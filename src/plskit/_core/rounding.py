"""Telling a component from rounding."""

from typing import NamedTuple

import numpy as np

from plskit._linalg.algebra import EPS, Array, Mask

# A column this many times as large as most would hide them from a test on all of X together.
_DWARFING = 1e4
# Past this, its rounding alone is a fiftieth of their spread, and no fit can be trusted.
OVERWHELMING = 1e14
# Rounding in a sum of p products is at most √p eps ‖x‖‖w‖ as a rule. This allows for the rest.
_MARGIN = 16
# A score within seven digits of its rounding may be the trace of a real one, and not real itself.
_SUSPECT = 1e7
# Responses are fitted exactly once their residual is down to the rounding of a few subtractions.
_EXACT_FIT = 4 * EPS


def dwarfing(norms: Array, factor: float = _DWARFING) -> Mask:
    """Mark the columns, such as a timestamp, that are `factor` times as large as most."""
    varying = norms[norms > 0]
    if not len(varying):
        return norms > 0
    middle = (len(varying) - 1) // 2
    return np.asarray(norms > factor * np.partition(varying, middle)[middle])


class Rounding(NamedTuple):
    """The rounding in products with E₀, for each member of a batch.

    A score E₀w with ‖t‖ ≤ ‖resolution ∘ w‖ is rounding and no more. `squares` is the sum of squares
    of the numbers that enter the products, and `ordinary` that without the dwarfing columns.
    """

    resolution: Array
    squares: Array
    ordinary: Array

    @classmethod
    def of(cls, raw_squares: Array, total: Array, offset: Array) -> "Rounding":
        """Build from the squares by column (..., p) or summed (..., 1), and the total weight.

        The input lay `offset` (..., p) from zero, and was rounded there: a column that equals
        another plus 10,000 adds no rank.
        """
        p = offset.shape[-1]
        squares = ordinary = raw_squares.sum(axis=-1)
        in_product = np.sqrt(squares)[..., None]
        if raw_squares.shape[-1] > 1:
            # A dwarfing column blurs a score only as far as the score draws on it.
            large = dwarfing(np.sqrt(raw_squares.reshape(-1, p).max(axis=0)))
            ordinary = raw_squares @ ~large
            in_product = np.sqrt(ordinary)[..., None] + np.sqrt(raw_squares * large)
        in_input = np.sqrt(total)[..., None] * offset
        return cls(EPS * (_MARGIN * p**0.5 * in_product + in_input), squares, ordinary)

    @property
    def floor(self) -> Array:
        """The singular value below which none need be found."""
        return _MARGIN * EPS * np.sqrt(self.ordinary)

    def of_scores(self, W: Array) -> Array:
        """Return the length (..., A) of the rounding in the scores of the weights W (..., A, p)."""
        squares: Array = np.einsum("...ap,...ap,...p->...a", W, W, self.resolution**2)
        return np.sqrt(squares)

    def is_real(
        self, W: Array, norms: Array, gains: Array, left: Array, whole: Array, n: int
    ) -> Mask:
        """Tell which PLS components (..., A) hold more than rounding.

        `gains` is the sum of squares of F that each explains, and `left` what it had to explain,
        out of the `whole`.
        """
        blur = self.of_scores(W)
        covariance = gains * norms**2
        has_covariance = covariance > (4 * EPS) ** 2 * self.ordinary[..., None] * left
        has_responses = left > _EXACT_FIT**2 * whole
        # A suspect score, whose covariance its rounding explains, would fit the noise in the input.
        is_trace = (norms < _SUSPECT * blur) & (covariance < left / n * blur**2)
        return (norms > blur) & has_covariance & has_responses & ~is_trace


def up_to_first_failure(passed: Mask) -> Mask:
    """Keep each member's components (..., A) only as far as all have passed."""
    return np.logical_and.accumulate(passed, axis=-1)

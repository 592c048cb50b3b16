"""Telling a component from rounding."""

from typing import NamedTuple

import numpy as np

from plskit._linalg.algebra import EPS, TINY, Array, Mask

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
    if 2 * np.count_nonzero(norms * factor < norms.max()) < len(norms):  # the usual case
        return np.zeros(len(norms), dtype=bool)
    varying = norms[norms > 0]
    middle = (len(varying) - 1) // 2
    return np.asarray(norms > factor * np.partition(varying, middle)[middle])


class Rounding(NamedTuple):
    """The rounding in products with E₀, for each member of a batch.

    A score E₀w with ‖t‖ ≤ ‖resolution ∘ w‖ is rounding and no more. `squares` is the sum of squares
    of the numbers that enter the products, and `ordinary` that without the dwarfing columns.
    Each entry of the input was rounded by up to `in_input` (..., p), if that is known by column.
    """

    resolution: Array
    squares: Array
    ordinary: Array
    in_input: Array | None = None

    @classmethod
    def of(cls, raw_squares: Array, total: Array, offset: Array) -> Rounding:
        """Build from the squares (..., p) of the columns, and the total weight.

        The input lay `offset` (..., p) from zero, and was rounded there: a column that equals
        another plus 10,000 adds no rank.
        """
        p = offset.shape[-1]
        # A dwarfing column blurs a score only as far as the score draws on it.
        large = dwarfing(np.sqrt(raw_squares.reshape(-1, p).max(axis=0)))
        ordinary = raw_squares @ ~large
        in_product = np.sqrt(ordinary)[..., None] + np.sqrt(raw_squares * large)
        resolution = EPS * (_MARGIN * p**0.5 * in_product + np.sqrt(total)[..., None] * offset)
        return cls(resolution, raw_squares.sum(axis=-1), ordinary, EPS / 2 * offset)

    @classmethod
    def at_most(cls, squares: Array, total: Array, offset: Array) -> Rounding:
        """Build a bound that treats all columns alike, from the sum (...,) of their squares."""
        in_product = _MARGIN * offset.shape[-1] ** 0.5 * np.sqrt(squares)
        resolution = EPS * (in_product + np.sqrt(total) * offset.max(axis=-1))
        return cls(resolution[..., None], squares, squares)

    @property
    def floor(self) -> Array:
        """The singular value below which none need be found."""
        return np.asarray(_MARGIN * EPS * np.sqrt(self.ordinary))

    def error(self, weakest: Array) -> Array:
        """Estimate a fit's error from the least tᵀt / wᵀw, for rounding that is `at_most` this."""
        in_input = self.resolution[..., 0] ** 2 / weakest
        return np.asarray(EPS * np.sqrt(self.squares / weakest) + in_input)

    def chance_covariance(self, n: int) -> Array:
        """Return a squared covariance with a unit F, above which `is_real` never objects."""
        return np.asarray(_EXACT_FIT**2 * self.squares + self.resolution[..., 0] ** 2 / n)

    def of_scores(self, W: Array) -> Array:
        """Return the squared rounding (..., A) in the scores of the unit weights W (..., A, p)."""
        if self.resolution.shape[-1] == 1:
            return self.resolution**2
        return _weighted_squares(W, self.resolution)

    def is_real(
        self, W: Array, squares: Array, gains: Array, left: Array, whole: Array, n: int
    ) -> Mask:
        """Tell which PLS components (..., A) of n rows hold more than rounding.

        `squares` is tᵀt. `gains` is the sum of squares of F that a component explained, and `left`
        what it had to explain, out of the `whole`.
        """
        blur = self.of_scores(W) / (squares + TINY)
        share = gains / (left + TINY)
        chance_covariance = _EXACT_FIT**2 * self.ordinary[..., None]
        if self.in_input is not None:
            chance_covariance = chance_covariance + W.shape[-1] * _weighted_squares(
                W, self.in_input
            )
        least_share = chance_covariance / (squares + TINY)
        # A suspect score, whose covariance its rounding explains, would fit the noise in the input.
        is_trace = (blur > _SUSPECT**-2) & (share < blur / n)
        return (blur < 1) & (share > least_share) & (left > _EXACT_FIT**2 * whole) & ~is_trace


def _weighted_squares(W: Array, sizes: Array) -> Array:
    return np.asarray(np.einsum("...ap,...ap,...p->...a", W, W, sizes**2))


def up_to_first_failure(passed: Mask) -> Mask:
    """Keep each member's components (..., A) only as far as all have passed."""
    return np.logical_and.accumulate(passed, axis=-1)

"""The errors of predictions, and their figures of merit."""

from typing import NamedTuple

import numpy as np

from plskit._core.scaling import deviations
from plskit._folds.dependence import Dependence
from plskit._linalg.algebra import Array


class Errors(NamedTuple):
    """Measured responses (k, m), the errors ŷ − y, their weights (k,), and how they go together."""

    Y: Array
    errors: Array
    weights: Array
    dependence: Dependence

    @property
    def predicted(self) -> Array:
        """The predictions, where the responses are known."""
        return self.Y + self.errors


def figures(judged: Errors) -> dict[str, Array]:
    """Summarise the errors over the responses present. What is undefined is NaN."""
    Y, errors, weights, _ = judged
    spread = deviations(Y, weights)
    scatter = deviations(errors, weights)
    with np.errstate(all="ignore"):
        total = weights @ ~np.isnan(Y)
        bias = weights @ np.nan_to_num(errors) / total
        spread[spread == 0] = np.nan
        centred = (Y - weights @ np.nan_to_num(Y) / total) / spread
        rmse = np.hypot(bias, scatter)
        slope = 1 + weights @ np.nan_to_num(centred * (errors - bias)) / total / spread
        predicted_spread = deviations(judged.predicted, weights)
        is_flat = predicted_spread < 1e-12 * spread
        slope[is_flat] = 0
        predicted_spread[is_flat] = np.nan
        return {
            "rmse": rmse,
            "explained": explained(rmse, spread),
            "bias": bias,
            "sep": scatter * np.sqrt(total / (total - 1)),
            "slope": slope,
            "rpd": spread / scatter,
            "correction_slope": slope * (spread / predicted_spread) ** 2,
        }


def explained(rmse: Array, spread: Array) -> Array:
    """Return the share of the variance that errors of this size leave explained."""
    return 1 - (rmse / np.where(spread > 0, spread, np.nan)) ** 2

"""Rules for the number of components, given a validation curve."""

from math import erfc, sqrt
from typing import Literal

import numpy as np

from plskit._linalg.algebra import Array, Index, length

type Rule = Literal["robust", "minimum", "one_sigma", "randomization"]
type RuleOrCount = Rule | int
RULES: tuple[Rule, ...] = ("robust", "minimum", "one_sigma", "randomization")

# The standard errors by which each rule lets a smaller model be worse.
ALLOWANCES = {"robust": 0.5, "minimum": 0.0, "one_sigma": 1.0, "randomization": 1.0}

# As in R's pls.
_ALPHA = 0.01
_FLIPS = 999
_SD_PER_MEDIAN = 1.4826  # for normal errors


def within(loss: Array, allowance: Array | float) -> Index:
    """Return the smallest count whose loss (..., size) is within its allowance of the least.

    Losses that differ by rounding are equal.
    """
    least = loss.min(axis=-1, keepdims=True)
    is_good = (loss - allowance < least) | (loss <= least + 1e-9 * loss[..., :1])
    return np.asarray(is_good.argmax(axis=-1))


def clipping_bounds(errors: Array, weights: Array) -> Array:
    """Return four standard deviations of errors (k, ...), from the median of their sizes."""
    sizes = np.abs(errors[weights > 0])
    weights = weights[weights > 0]
    if weights.min() < weights.max():
        median = np.quantile(sizes, 0.5, axis=0, weights=weights, method="inverted_cdf")
    else:
        middle = (len(sizes) - 1) // 2
        median = np.partition(sizes, middle, axis=0)[middle]
    return np.asarray(4 * _SD_PER_MEDIAN * median)


def randomization(loss: Array, row_losses: Array, units: Index) -> int:
    """Return the smallest count that van der Voet's test cannot tell from the best.

    If two models are equally good, the sign of each unit's difference in loss is a coin toss.
    """
    best = int(within(loss, 0))
    differences = np.zeros((units.max() + 1, best))
    np.add.at(differences, units, row_losses[:, :best] - row_losses[:, best, None])
    observed = differences.sum(axis=0)
    if len(differences) > 2000:  # so many tosses add up to a normal distribution
        pvalues = np.array([erfc(z / sqrt(2)) / 2 for z in observed / length(differences.T)])
    else:
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (_FLIPS, len(differences)))
        as_extreme = signs @ differences >= observed - 1e-12 * np.abs(observed)
        pvalues = (1 + as_extreme.sum(axis=0)) / (1 + _FLIPS)
    return int(np.argmax(np.append(pvalues > _ALPHA, True)))

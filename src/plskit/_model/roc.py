"""The ROC curve, the area under it, and how sure that is."""

import numpy as np

from plskit._linalg.algebra import Array, Index, Mask

_Z = 1.959964  # for 95%
_AREAS = 20_001  # at which the interval is sought


def mean_auc(scores: Array, codes: Index, weights: Array) -> float:
    """Return the mean area under each class's ROC curve against the rest, from scores (n, K)."""
    areas = []
    for code in range(scores.shape[1]) if scores.shape[1] > 2 else [1]:
        false, true = roc_curve(scores[:, code], codes == code, weights)
        areas.append(float(np.trapezoid(true, false)))
    return float(np.nanmean(areas)) if not np.isnan(areas).all() else np.nan


def roc_curve(scores: Array, members: Mask, weights: Array) -> tuple[Array, Array]:
    """Return the shares of the other rows, and of a class's members, above each threshold."""
    ranks = np.unique(-scores, return_inverse=True)[1]
    false = np.append(0, np.bincount(ranks, weights * ~members).cumsum())
    true = np.append(0, np.bincount(ranks, weights * members).cumsum())
    return false / (false[-1] or np.nan), true / (true[-1] or np.nan)


def auc_interval(auc: float, samples: Array) -> tuple[float, float]:
    """Return the 95% score interval (Newcombe 2006), given the samples (K,) of each class.

    It holds every area that the one found is not too far from. The variance is that of the area
    tried, and so stays above 0 when the one found is 1. Of several classes, it is their mean.
    """
    own = samples[samples > 0]
    if len(own) < 2 or np.isnan(auc):
        return np.nan, np.nan
    areas = np.linspace(0, 1, _AREAS)
    others = own.sum() - own
    half = own.sum() / 2 - 1
    shape = 1 + half * (1 - areas) / (2 - areas) + half * areas / (1 + areas)
    variances = areas * (1 - areas) * shape * np.mean(1 / (own * others))
    likely = np.append(areas[(areas - auc) ** 2 <= _Z**2 * variances], auc)
    return float(likely.min()), float(likely.max())

"""The asymmetric least-squares baseline."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from plskit._data.options import choice, fraction, positive
from plskit._linalg.algebra import TINY, Array, Mask, dot
from plskit.preprocess._filters import Filter
from plskit.preprocess._step import State

_MOST_ROUNDS = 100  # the weights settle within about ten
_COARSER = 6  # every sixth channel gives a baseline that is right but for a few weights
_SETTLED = 0.01  # of the weights of arPLS, by which they still move
_MOST_SMOOTHNESS = 1e13  # beyond it, the weights are lost in the rounding of the penalty


@dataclass(eq=False, repr=False)
class Baseline(Filter, saved_as="Baseline"):
    """Subtract a smooth curve that follows each spectrum from below (Eilers and Boelens 2005).

    The curve z solves (diag w + smoothness · DᵀD) z = w ∘ x, where D takes second differences, and
    w is `asymmetry` where x lies above z and 1 − `asymmetry` elsewhere.

    Parameters
    ----------
    smoothness : float, default 1e5
        Larger values give a stiffer curve. It bends over about 6 · smoothness^¼ channels.
    asymmetry : float or "auto", default 0.01
        "auto" takes the weights from each spectrum's own noise (arPLS), so that the curve runs
        through that noise and not under it.

    References
    ----------
    .. [1] Eilers (2004), Anal. Chem. 76, 404.
    .. [2] Baek, Park, Ahn and Choo (2015), Analyst 140, 250, on arPLS.

    Examples
    --------
    >>> import plskit
    >>> plskit.preprocess.Baseline().transform([1, 2, 13, 4, 5]).round(1)[2:3]
    array([10.])
    """

    smoothness: float = 1e5
    asymmetry: float | Literal["auto"] = 0.01

    def __post_init__(self) -> None:
        positive(self.smoothness, "smoothness", _MOST_SMOOTHNESS)
        if isinstance(self.asymmetry, str):
            choice(self.asymmetry, "asymmetry", ("auto",))
        else:
            fraction(self.asymmetry, "asymmetry")

    def check_stretch(self, count: int, name: str) -> None:
        if count < 3:
            raise ValueError(f"Baseline leaves nothing of {name}. Keep more, or cut afterwards.")

    def filter(self, X: Array, out: Array, places: Array) -> None:
        level = X[:, :1]  # the penalty does not see it, so it need not cost digits
        moved = X - level
        if isinstance(self.asymmetry, str):
            curves = _through_the_noise(moved, self.smoothness * _penalty(places))
        else:
            curves = _baselines(moved, places, self.smoothness, self.asymmetry)
        np.subtract(moved, curves, out=out)

    def state(self) -> State:
        asymmetry = self.asymmetry if isinstance(self.asymmetry, str) else float(self.asymmetry)
        return {"smoothness": float(self.smoothness), "asymmetry": asymmetry} | super().state()

    @classmethod
    def restored(cls, state: State) -> Self:
        return cls(state["smoothness"], state["asymmetry"]).with_channels_of(state)


def _baselines(X: Array, places: Array, smoothness: float, asymmetry: float) -> Array:
    """Return the curves. The problem is convex, so any start will do."""
    penalty = smoothness * _penalty(places)
    above = _first_guess(X, places, smoothness, asymmetry)
    Z = np.empty(X.shape)
    unsettled = np.arange(len(X))
    for _ in range(_MOST_ROUNDS):
        if not len(unsettled):
            break
        rows = X[unsettled]
        weights = above * (2 * asymmetry - 1) + (1 - asymmetry)
        Z[unsettled] = z = _smoothed(rows, weights, penalty)
        now_above = rows > z
        changed = (now_above != above).any(axis=1)
        unsettled = unsettled[changed]
        above = now_above[changed]
    return Z


def _through_the_noise(X: Array, penalty: Array) -> Array:
    """Return the curves of arPLS: what lies below one is noise, and tells how far that reaches."""
    Z = np.empty(X.shape)
    unsettled = np.arange(len(X))
    weights = np.ones(X.shape)
    for _ in range(_MOST_ROUNDS):
        if not len(unsettled):
            break
        Z[unsettled] = z = _smoothed(X, weights, penalty)
        above = X - z
        below = np.minimum(above, 0)
        count = np.count_nonzero(below, axis=1) + TINY
        mean = below.sum(axis=1) / count
        spread = np.sqrt(np.maximum(dot(below, below) / count - mean**2, 0))
        with np.errstate(all="ignore"):
            above -= (2 * spread - mean)[:, None]
            above *= (2 / spread)[:, None]
            new = np.reciprocal(np.exp(np.minimum(above, 700, out=above), out=above) + 1)
        change = new - weights
        goes_on = (dot(change, change) >= _SETTLED**2 * dot(weights, weights)) & (spread > 0)
        unsettled, X, weights = unsettled[goes_on], X[goes_on], new[goes_on]
    return Z


def _smoothed(X: Array, weights: Array, penalty: Array) -> Array:
    """Solve (diag w + penalty) z = w ∘ x for all rows, as one banded system."""
    from scipy.linalg.lapack import dpbsv

    bands = np.tile(penalty, (len(X), 1))
    bands[:, 0] += weights.ravel()
    targets = (weights * X).reshape(-1, 1)
    _, z, failed = dpbsv(bands.T, targets, lower=1, overwrite_ab=1, overwrite_b=1)
    if failed:
        raise ValueError("Baseline cannot be solved in float64. Use a smaller smoothness.")
    return np.asarray(z.reshape(X.shape))


def _first_guess(X: Array, places: Array, smoothness: float, asymmetry: float) -> Mask:
    """Guess which entries lie above the baseline, from that of fewer channels."""
    p = len(places)
    if p < 12 * _COARSER or smoothness < _COARSER**4 or len(X) * p < 2000:
        return np.ones(X.shape, dtype=bool)
    some = np.arange(_COARSER // 2, p, _COARSER)
    coarse = _baselines(X[:, some], places[some] / _COARSER, smoothness / _COARSER**4, asymmetry)
    left = np.clip((np.arange(p) - some[0]) // _COARSER, 0, len(some) - 2)
    share = (np.arange(p) - some[left]) / _COARSER
    return np.asarray(coarse[:, left] + np.diff(coarse)[:, left] * share < X)


def _penalty(places: Array) -> Array:
    """Return DᵀD as its diagonal and the two below it, of shape (p, 3)."""
    steps = np.diff(places)
    before, after = steps[:-1], steps[1:]
    D = 2 / np.array([before * (before + after), -before * after, after * (before + after)])
    bands = np.zeros((len(places), 3))
    for i in range(3):
        for j in range(i, 3):
            bands[i : len(places) - 2 + i, j - i] += D[i] * D[j]
    return bands

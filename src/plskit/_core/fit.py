"""One fit: from arrays to components, with their signs and units."""

from typing import NamedTuple

import numpy as np

from plskit._core.components import Components
from plskit._core.direct import Task, fastest
from plskit._core.operators import Factors, column_blur
from plskit._core.power import Gapped, power_nipals
from plskit._core.projection import standardised
from plskit._core.scaling import Scaling, dwarfing, learn, learn_responses, safe_unit
from plskit._core.settings import Method, Settings
from plskit._core.sums import Shifted
from plskit._linalg.algebra import TINY, Array, Index, dot, peak_sign, ratio
from plskit._linalg.matrix import Raw, dense, is_mapped

_CONVERT = 1 << 25  # entries; a larger X of another type is converted anew on each pass


class Solution(NamedTuple):
    """The components, the scores (n, A) if they came free, and the components that stalled.

    `overwhelming` lists the columns whose rounding is as large as the spread of most others.
    Rows of weight 0 may have zeros for scores.
    """

    components: Components
    T: Array | None
    stalled: list[int]
    overwhelming: Index


def fit(
    X: Raw,
    Y: Array,
    weights: Array | None,
    n_components: int,
    settings: Settings,
    offset: Array | float = 0.0,
    known: tuple[Shifted, Array] | None = None,
) -> Solution:
    """Fit up to `n_components` to X (n, p) and Y (n, m).

    `offset` is the size of what was subtracted from X beforehand, which tells how the input was
    rounded. `known` is the cross-product of X, if validation has formed it already.
    """
    n, p = X.shape
    used = n if weights is None else int(np.count_nonzero(weights))
    count = min(n_components, p, used - settings.center)
    total = np.array(n if weights is None else weights.sum(), dtype=np.float64)
    with np.errstate(all="ignore"):  # an overflow ends a shortcut, and is no concern of the user's
        if settings.classical:
            return _classical(dense(X), Y, weights, count, settings)
        y = learn_responses(Y, weights, settings.center, settings.scale_y)
        root = None if weights is None else np.sqrt(weights)
        F = np.subtract(Y.T, y.mean[:, None], order="C")
        F *= (y.gain * safe_unit(y.norm))[:, None]
        if root is not None:
            F *= root
        if not (X.dtype == np.float64 or is_mapped(X)) and X.size <= _CONVERT:
            X = X.astype(np.float64)
        x, factors = fastest(Task(X, F, weights, root, total, count, settings, offset), known)
        if factors.T is not None and root is not None:
            factors.T = ratio(factors.T, root)
        return _solution(x, y, factors, settings.method)


def _classical(
    X: Array, Y: Array, weights: Array | None, count: int, settings: Settings
) -> Solution:
    """Fit by power iteration, over the entries present."""
    x = learn(X, weights, settings.center, settings.scale, np.isnan(X))
    y = learn_responses(Y, weights, settings.center, settings.scale_y, np.isnan(Y))
    E, F = Gapped.of(_standardised(X, x)), Gapped.of(_standardised(Y, y))
    w, shrink = np.ones(len(X)) if weights is None else weights, safe_unit(x.norm)
    assert x.norms is not None
    blur, ordinary = column_blur(x.norms * shrink, w.sum(), x.mean * x.gain * shrink)
    factors, left, stalled = power_nipals(E, F, w, count, settings.method != "pcr", blur, ordinary)
    explained = -np.diff(left, axis=0) / (left[0] + TINY)
    return _solution(x, y, factors, settings.method, explained.T)._replace(stalled=stalled)


def _standardised(M: Array, scaling: Scaling) -> Array:
    return standardised(M, scaling.mean, scaling.gain * safe_unit(scaling.norm))


def _solution(
    x: Scaling, y: Scaling, factors: Factors, method: Method, explained: Array | None = None
) -> Solution:
    """Drop the empty components, fix the signs, and return to the units of E₀ and F₀."""
    count = np.count_nonzero(factors.tt)
    W, P, R, Q, tt = (M[:count] for M in (factors.W, factors.P, factors.R, factors.Q, factors.tt))
    x_unit, y_unit = safe_unit(x.norm), safe_unit(y.norm)
    if explained is None:
        explained = tt * np.array([dot(P, P), dot(Q, Q)])
        explained /= np.array([[x.norm * x_unit], [y.norm * y_unit]]) ** 2 + TINY
    signs = peak_sign(W if method == "pcr" else Q)[:, None]
    flip, constants = np.count_nonzero(signs < 0), not x.varies.all()
    for M in [W] if factors.P is factors.W else [W, P, R]:
        if flip:
            M *= signs
        if constants:
            M[:, ~x.varies] = 0
    T = None if factors.T is None else factors.T[:count]
    if T is not None and (flip or x_unit != 1):
        T *= signs / x_unit
    Q, norms = Q * (signs * (x_unit / y_unit)), np.sqrt(tt) / x_unit
    overwhelming = np.arange(0) if x.norms is None else np.flatnonzero(dwarfing(x.norms, 1e14))
    components = Components(x.mean, x.gain, y.mean, y.gain, W, P, R, Q, norms, *explained)
    return Solution(components, None if T is None else T.T, [], overwhelming)

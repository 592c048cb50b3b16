"""One fit, by the fastest route that proves accurate."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from plskit._core import svd
from plskit._core.algebra import EPS, TINY, Array, dot, length, peak_sign, sum_squares, unit
from plskit._core.centred import centred
from plskit._core.components import Components
from plskit._core.matrix import Raw, dense, is_mapped, is_sparse
from plskit._core.nipals import nipals
from plskit._core.operators import CrossProducts, Factors, Rows, rank_blur
from plskit._core.power import Gapped, power_nipals
from plskit._core.projection import standardised
from plskit._core.scaling import LEAST, MOST, Scale, Scaling, learn, learn_responses
from plskit._core.sums import Shifted, shift, standard

Method: TypeAlias = Literal["pls", "pcr", "opls"]

# A shortcut is kept only if its estimated relative error is below this.
ACCURACY = 4e-9
_CONVERT = 1 << 25  # entries; a larger X of another type is converted anew on each pass
_TINY_FIT = 1 << 16  # entries; below this a shortcut takes longer to set up than it saves


@dataclass(frozen=True)
class Settings:
    """How to fit. `classical` asks for power iteration, which gaps need."""

    method: Method
    center: bool
    scale: Scale
    scale_y: Scale
    classical: bool = False


class Solution(NamedTuple):
    """The components, the scores (n, A) if they came free, and the components that stalled."""

    components: Components
    T: Array | None
    stalled: list[int]


class _Task(NamedTuple):
    X: Raw
    F: Array  # (m, n): centred, scaled, and times the root of the weights
    weights: Array | None
    root: Array | None
    total: Array
    components: int
    settings: Settings
    offset: Array | float


def solve(data: Rows | CrossProducts, method: Method, n_components: int) -> Factors:
    """Run the method's core. OPLS is PLS until its components are rearranged."""
    return (svd.pcr if method == "pcr" else nipals)(data, n_components)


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

    `offset` is the size of what was subtracted from X beforehand, which tells how the input was rounded.
    `known` is the cross-product of X, if validation has formed it already.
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
        F *= (y.gain * _unit(y.norm))[:, None]
        if root is not None:
            F *= root
        if not (X.dtype == np.float64 or is_mapped(X)) and X.size <= _CONVERT:
            X = X.astype(np.float64)
        task = _Task(X, F, weights, root, total, count, settings, offset)
        large = is_sparse(X) or X.size > _TINY_FIT
        x, factors = next(_shortcuts(task, known) if large else iter(()), None) or _exact(task)
        if factors.T is not None and root is not None:
            factors.T = factors.T / root if root.all() else None
        return _solution(x, y, factors, settings.method)


def _unit(norm: float) -> float:
    """Return the factor that brings extreme data to a size at which products are safe."""
    return 1.0 if LEAST < norm < MOST or norm == 0 else 1 / norm


def _small_side_pays(task: _Task) -> bool:
    """Tell whether one cross-product of the small side costs less than the passes it saves."""
    (n, p), count = task.X.shape, task.components
    side = min(n, p)
    pcr = task.settings.method == "pcr"
    if is_sparse(task.X) or not count or (n < p and not pcr):
        return False
    if n < p and n <= 30 * count:  # the iteration's basis would be a large share of X
        return True
    passes = 2 * count + 6 if pcr else count + 1
    # Nanoseconds per entry of X.
    per_pass = (0.1 if n * p < 3e6 else 0.26) + (5 + 2e4 / n) / p
    product = 0.012 * (side + 50) + 0.1 * passes * side / max(n, p) + 2.5 * (n < p)
    return bool(product < passes * per_pass)


def _shortcuts(
    task: _Task, known: tuple[Shifted, Array] | None
) -> Iterator[tuple[Scaling, Factors]]:
    """Yield the fits that make no centred copy of X and prove accurate, fastest first."""
    X, F, weights, root, total, count, settings, offset = task
    center, scale, method = settings.center, settings.scale, settings.method
    (n, p), small_side = X.shape, _small_side_pays(task)
    shifted, G = known or (shift(X, weights, center, scale, 0), None)
    if shifted is None or (n < p and small_side):
        return
    Z, origin, varies = shifted
    if G is None and small_side:
        G = Z.cross_product(weights)
    lead = np.vstack([np.broadcast_to(1.0, n), F]) if root is None else np.vstack([root, F]) * root
    first = Z.combine(lead)
    by_column = scale or varies is not None
    squares = (
        (Z.column_squares if by_column else Z.total_squares)(weights) if G is None else G.diagonal()
    )
    sums, S, f_sums = first[0], first[1:], lead[1:].sum(axis=1, keepdims=True)
    x = standard(total, sums, squares, center, scale, varies)
    if not LEAST**2 < x.formed < MOST**2 or EPS * x.loss > ACCURACY / 40:
        return
    ones = np.broadcast_to(1.0, p)
    gain = ones if x.gain is None else x.gain
    mean = origin + x.mean
    scaling = Scaling(mean, gain if scale else ones, float(np.sqrt(x.spread)), gain > 0)
    blur = rank_blur(x.formed, total, (np.abs(mean) + offset) * gain)
    S -= f_sums * x.mean
    S *= gain

    if G is not None:
        if method == "pcr" and count:
            scatter = (G - np.outer(sums, x.mean)) * gain * gain[:, None]
            values, W, error = svd.leading_eigenpairs(scatter, count, x.formed)
            factors = svd.from_eigenpairs(values, W, S)
        else:
            data = CrossProducts(lambda r: G @ r, S, x.formed, sum_squares(F), x)
            factors, error = nipals(data, count), data.error
            # Only the rows can tell whether covariance at the level of rounding is real.
            last = np.abs(factors.Q * factors.tt[:, None]).max(initial=0, axis=1)[-1:]
            error = error + np.any(last < 8 * EPS * np.sqrt(x.formed * sum_squares(F)))
        if error <= ACCURACY and np.all(factors.tt > dot(blur * factors.R, blur * factors.R)):
            yield scaling, factors

    # The scores must be those of the mean as it is stored, after rounding.
    factors = solve(Rows(Z, F, x.formed, blur, root, mean - origin, x.gain, S), method, count)
    # Centring after the product costs digits in proportion to the offset.
    # If the fit stopped early, the offset may be why.
    inflation, offsets = (
        x.formed / (x.spread + TINY),
        np.array([length(r * x.mean * gain) for r in factors.R]) ** 2,
    )
    error = EPS * np.sqrt(total * np.max(offsets / (factors.tt + TINY), initial=0))
    if inflation < 4 or (error <= ACCURACY / 40 and factors.tt.all()):
        yield scaling, factors


def _exact(task: _Task) -> tuple[Scaling, Factors]:
    """Fit on explicitly centred and scaled rows: held whole if few, else remade on each pass."""
    X, F, weights, root, total, count, settings, offset = task
    x = learn(X, weights, settings.center, settings.scale)
    (n, p), shrink = X.shape, _unit(x.norm)
    gain, formed = x.gain * shrink, np.array((x.norm * shrink) ** 2)
    E, *later = centred(X, x.mean, gain if settings.scale or shrink != 1 else None, weights)
    blur = rank_blur(formed, total, (np.abs(x.mean) + offset) * gain)
    rows = Rows(E, F, formed, blur, root, later[0], later[1])

    if settings.method == "pcr" and _small_side_pays(task) and (n < p or E.direct):
        if n < p:
            K = E.kernel() if root is None else E.kernel() * root * root[:, None]
            values, U, error = svd.leading_eigenpairs(K, count, formed)
            W = unit(rows.combine(U))
        else:
            values, W, error = svd.leading_eigenpairs(E.cross_product(weights), count, formed)
        if error <= ACCURACY and np.all(values > dot(rows.blur * W, rows.blur * W)):
            return x, svd.from_eigenpairs(values, W, rows.combine(F))
    return x, solve(rows, settings.method if count else "pls", count)


def _classical(
    X: Array, Y: Array, weights: Array | None, count: int, settings: Settings
) -> Solution:
    """Fit by power iteration, over the entries present."""
    x = learn(X, weights, settings.center, settings.scale, np.isnan(X))
    y = learn_responses(Y, weights, settings.center, settings.scale_y, np.isnan(Y))
    E, F = Gapped.of(_standardised(X, x)), Gapped.of(_standardised(Y, y))
    w, shrink = np.ones(len(X)) if weights is None else weights, _unit(x.norm)
    blur = rank_blur((x.norm * shrink) ** 2, w.sum(), x.mean * x.gain * shrink)
    factors, left, stalled = power_nipals(E, F, w, count, settings.method != "pcr", blur)
    explained = -np.diff(left, axis=0) / (left[0] + TINY)
    return _solution(x, y, factors, settings.method, explained.T)._replace(stalled=stalled)


def _standardised(M: Array, scaling: Scaling) -> Array:
    return standardised(M, scaling.mean, scaling.gain * _unit(scaling.norm))


def _solution(
    x: Scaling, y: Scaling, factors: Factors, method: Method, explained: Array | None = None
) -> Solution:
    """Drop the empty components, fix the signs, and return to the units of E₀ and F₀."""
    count = np.count_nonzero(factors.tt)
    W, P, R, Q, tt = (M[:count] for M in (factors.W, factors.P, factors.R, factors.Q, factors.tt))
    x_unit, y_unit = _unit(x.norm), _unit(y.norm)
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
    components = Components(x.mean, x.gain, y.mean, y.gain, W, P, R, Q, norms, *explained)
    return Solution(components, None if T is None else T.T, [])

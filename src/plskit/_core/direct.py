"""The routes of a single fit on complete data, fastest first. Each shortcut proves itself."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plskit._core import svd
from plskit._core.centred import centred
from plskit._core.nipals import nipals
from plskit._core.operators import CrossProducts, Factors, Rows, column_blur, rank_blur
from plskit._core.scaling import Scaling, dwarfing, learn, safe_unit
from plskit._core.settings import Method, Settings
from plskit._core.sums import Shifted, Standard, shift, standard
from plskit._linalg.algebra import EPS, LEAST, MOST, TINY, Array, dot, length, sum_squares, unit
from plskit._linalg.matrix import SMALL, Raw, dense, is_sparse

# A shortcut is kept only if its estimated relative error is below this.
ACCURACY = 2e-9
_TINY_FIT = 1 << 16  # entries; below this a shortcut takes longer to set up than it saves


class Task(NamedTuple):
    """A fit to do. F (m, n) is centred and scaled, and carries `root`, that of the weights."""

    X: Raw
    F: Array
    weights: Array | None
    root: Array | None
    total: Array
    components: int
    settings: Settings
    offset: Array | float


def solve(data: Rows | CrossProducts, method: Method, n_components: int) -> Factors:
    """Run the method's core. OPLS is PLS until its components are rearranged."""
    return (svd.pcr if method == "pcr" and n_components else nipals)(data, n_components)


def fastest(task: Task, known: tuple[Shifted, Array] | None) -> tuple[Scaling, Factors]:
    """Fit by the first route that proves accurate. `known` is a cross-product formed earlier."""
    (n, p), small_side = task.X.shape, _small_side_pays(task)
    if (is_sparse(task.X) or n * p > _TINY_FIT) and (known or n >= p or not small_side):
        sums = _Sums.of(task, small_side, known)
        factors = sums and (_from_cross_product(task, sums) or _from_uncentred_rows(task, sums))
        if sums and factors:
            stopped_early = not factors.tt.all()
            if not (stopped_early and has_dwarfing_column(task.X, task.settings)):
                return sums.scaling, factors
    return _from_centred_rows(task, small_side)


def _small_side_pays(task: Task) -> bool:
    """Tell whether one cross-product of the small side costs less than the passes it saves."""
    (n, p), count = task.X.shape, task.components
    side, pcr = min(n, p), task.settings.method == "pcr"
    if is_sparse(task.X) or not count or (n < p and not pcr):
        return False
    if n * p > SMALL and not task.settings.scale and _one_column_dominates(task.X):
        return False
    if n < p and n <= 20 * count:  # the iteration's vectors would be a large share of X
        return True
    passes = 2 * count + 6 if pcr else count + 1
    # Nanoseconds per entry of X.
    per_pass = (0.1 if n * p < 3e6 else 0.26) + (5 + 2e4 / n) / p
    product = 0.012 * (side + 50) + 0.1 * passes * side / max(n, p) + 2.5 * (n < p)
    return bool(product < passes * per_pass)


def has_dwarfing_column(X: Raw, settings: Settings) -> bool:
    """Tell whether a column is so large that a shortcut would take the others for rounding."""
    norms = learn(X, None, settings.center, settings.scale).norms
    return norms is not None and bool(dwarfing(norms).any())


def _one_column_dominates(X: Raw) -> bool:
    """Tell from a few rows whether a column, such as a timestamp, would defeat a cross-product."""
    squares = np.sort(np.ptp(dense(X[:: max(1, len(X) // 7)]), axis=0)) ** 2
    return bool(len(squares) > 1 and EPS * squares[-1] > ACCURACY * squares[:-1].mean())


@dataclass
class _Sums:
    """What a pass over X tells without a centred copy: the scaling, S = F₀ᵀE₀, and perhaps ZᵀZ."""

    shifted: Shifted
    G: Array | None
    x: Standard
    gain: Array
    S: Array
    blur: Array
    scaling: Scaling

    @classmethod
    def of(cls, task: Task, square: bool, known: tuple[Shifted, Array] | None) -> "_Sums | None":
        """Return the sums, or None if the magnitudes or the offsets are beyond them."""
        X, F, weights, root, total, _, settings, offset = task
        (n, p), center, scale = X.shape, settings.center, settings.scale
        shifted, G = known or (shift(X, weights, center, scale, copy_up_to=0), None)
        if shifted is None:
            return None
        Z, origin, varies, noisy = shifted
        if G is None and square:
            G = Z.cross_product(weights)
        squares_of = Z.column_squares if scale or varies is not None else Z.total_squares
        squares = squares_of(weights) if G is None else G.diagonal()
        ones = np.broadcast_to(1.0, n)
        lead = np.vstack([ones, F]) if root is None else np.vstack([root, F]) * root
        first = Z.combine(lead)
        x = standard(total, first[0], squares, center, scale, varies, offset=abs(origin) + offset)
        if not LEAST**2 < x.formed < MOST**2 or EPS * x.loss > ACCURACY / 20:
            return None
        ones = np.broadcast_to(1.0, p)
        mean, gain, S = origin + x.mean, ones if x.gain is None else x.gain, first[1:]
        S -= lead[1:].sum(axis=1, keepdims=True) * x.mean
        S *= gain
        blur = rank_blur(x.formed, total, (np.abs(mean) + offset) * gain)
        scaling = Scaling(
            mean, gain if scale else ones * ~noisy, float(np.sqrt(x.spread)), gain > 0
        )
        return cls(shifted, G, x, gain, S, blur, scaling)

    def scatter(self, G: Array) -> Array:
        """Return E₀ᵀE₀, given ZᵀZ."""
        return (
            (G - np.outer(self.x.total * self.x.mean, self.x.mean)) * self.gain * self.gain[:, None]
        )


def _from_cross_product(task: Task, sums: _Sums) -> Factors | None:
    G, x, count = sums.G, sums.x, task.components
    if G is None or not count:
        return None
    if task.settings.method == "pcr":
        values, W, error = svd.leading_eigenpairs(sums.scatter(G), count, x.formed)
        factors = svd.from_eigenpairs(values, W, sums.S)
    else:
        data = CrossProducts(lambda r: G @ r, sums.S, x.formed, sum_squares(task.F), x)
        factors, error = nipals(data, count), data.error
        covariances = length(factors.Q) * factors.tt
        real = np.logical_and.accumulate(
            covariances > EPS * np.sqrt(x.formed * sum_squares(task.F))
        )
        if not real.all():
            # Covariance at the level of rounding could still be that of a very weak direction.
            least = EPS * x.formed / ACCURACY
            if (
                np.linalg.eigvalsh(sums.scatter(G) + np.diag(2 * least * (sums.gain == 0)))[0]
                < least
            ):
                return None
            factors.tt *= real
    blurred = sums.blur * factors.R
    within_rank = (factors.tt == 0) | (factors.tt > dot(blurred, blurred))
    return factors if error <= ACCURACY and within_rank.all() else None


def _from_uncentred_rows(task: Task, sums: _Sums) -> Factors | None:
    x, (Z, origin, *_) = sums.x, sums.shifted
    # The scores must be those of the mean as it is stored, after rounding.
    mean = sums.scaling.mean - origin
    rows = Rows(Z, task.F, x.formed, sums.blur, task.root, mean, x.gain, sums.S)
    factors = solve(rows, task.settings.method, task.components)
    # Centring after the product costs digits in proportion to the offset.
    offsets = np.array([length(r * mean * sums.gain) for r in factors.R]) ** 2
    loss = np.sqrt(
        task.total * np.max(offsets / (factors.tt + TINY), initial=0, where=factors.tt > 0)
    )
    # It also raises the level at which the fit stops, which matters unless it had converged.
    gains = dot(factors.Q, factors.Q) * factors.tt
    complete = factors.tt.all() or np.any((gains > 0) & (gains < EPS * sum_squares(task.F)))
    return (
        factors if x.formed < 4 * x.spread or (EPS * loss <= ACCURACY / 20 and complete) else None
    )


def _from_centred_rows(task: Task, small_side: bool) -> tuple[Scaling, Factors]:
    """Fit on explicitly centred and scaled rows: held whole if few, else remade on each pass."""
    X, F, weights, root, total, count, settings, offset = task
    x = learn(X, weights, settings.center, settings.scale, offset=offset)
    (n, p), shrink = X.shape, safe_unit(x.norm)
    gain, formed = x.gain * shrink, np.array((x.norm * shrink) ** 2)
    E, *later = centred(X, x.mean, None if np.all(gain == 1) else gain, weights)
    assert x.norms is not None
    blur, ordinary = column_blur(x.norms * shrink, total, (np.abs(x.mean) + offset) * gain)
    rows = Rows(E, F, formed, blur, root, later[0], later[1], ordinary=ordinary)

    if settings.method == "pcr" and small_side and (n < p or E.direct):
        if n < p:
            K = E.kernel() if root is None else E.kernel() * root * root[:, None]
            values, U, error = svd.leading_eigenpairs(K, count, formed)
            W = unit(rows.combine(U))
        else:
            values, W, error = svd.leading_eigenpairs(E.cross_product(weights), count, formed)
        if error <= ACCURACY and np.all(values > dot(blur * W, blur * W)):
            return x, svd.from_eigenpairs(values, W, rows.combine(F))
    return x, solve(rows, settings.method, count)

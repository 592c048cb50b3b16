"""Centring and scaling, learned exactly from the rows."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from plskit._linalg.algebra import (
    EPS,
    LEAST,
    MOST,
    TINY,
    Array,
    Mask,
    dot,
    ones,
    ratio,
    safe_length,
)
from plskit._linalg.matrix import Matrix, Raw, dense, is_sparse

type ColumnScale = bool | Literal["pareto"]
type Scale = ColumnScale | Balance


@dataclass(frozen=True)
class Balance:
    """Blocks of these `sizes` get their own scaling `first`, and then a total variance of 1."""

    first: tuple[ColumnScale, ...]
    sizes: tuple[int, ...]


# A column this many spreads from zero is centred entry by entry, not after the product.
FAR = 100.0
# Where the squares of the mean are within this factor of those about it, centring after a
# product is as good as centring before it.
NEAR = 16.0
# A column whose spread is under this share of its size holds rounding alone, and is constant. A
# total of a thousand terms errs by about 3 eps, and 15 printed digits by up to 22 eps.
CONSTANT_SPREAD = 32 * EPS

# Over this share, the few eps by which a plain sum misses the mean are lost in the spread.
_USUAL_SPREAD = 1e-4


@dataclass(eq=False)
class Scaling:
    """The map from rows of this `total` weight (...,) to E₀ = (X − mean) ∘ gain.

    A gain of None means 1. `norms` (..., p) are those of the columns of E₀, or (..., 1) that of
    all together. They were taken from `raw_squares`, to which rounding errors are proportional,
    and that magnified the rounding in a column's scale by at most `loss`. The mean is measured
    from `origin`.
    """

    total: Array
    mean: Array
    gain: Array | None
    norms: Array
    raw_squares: Array
    loss: Array | float = 1.0
    origin: Array | float = 0.0

    @property
    def gains(self) -> Array:
        """The gain, with ones if there is none."""
        return ones(self.mean.shape) if self.gain is None else self.gain

    @property
    def spread(self) -> Array:
        """‖E₀‖², of shape (...,)."""
        return dot(self.norms, self.norms)

    @property
    def norm(self) -> float:
        """‖E₀‖ of a single fit, at any magnitude."""
        return float(safe_length(self.norms))

    def scaled(self, V: Array) -> Array:
        """Multiply V (..., p) by the gain."""
        return V if self.gain is None else V * self.gain

    def in_safe_unit(self) -> tuple[Scaling, float]:
        """Return it with a further factor that makes products with extreme data safe, and that."""
        norm = self.norm
        if LEAST < norm < MOST or norm == 0:
            return self, 1.0
        norms = self.norms / norm
        return replace(self, gain=self.gains / norm, norms=norms, raw_squares=norms**2), 1 / norm


def gain_for(norms: Array, total: Array | float, scale: Scale) -> Array:
    """Return what multiplies columns with these centred norms; 0 for a constant one."""
    gain = ratio(np.sqrt(np.maximum(total - 1, total / 2)), norms)
    if not isinstance(scale, Balance):
        return np.sqrt(gain) if scale == "pareto" else gain
    gains = []
    blocks = np.split(gain, np.cumsum(scale.sizes[:-1], dtype=np.intp), axis=-1)
    for first, to_unit in zip(scale.first, blocks, strict=True):
        own = np.sqrt(to_unit) if first == "pareto" else to_unit if first else 1.0 * (to_unit > 0)
        gains.append(ratio(own, safe_length(ratio(own, to_unit))[..., None]))
    return np.concatenate(gains, axis=-1)


def is_constant(norms: Array, total: Array | float, size: Array) -> Mask:
    """Tell which columns, with these centred norms and entries of this size, hold only rounding."""
    return norms <= CONSTANT_SPREAD * np.sqrt(total) * size


def deviations(Y: Array, weights: Array) -> Array:
    """Return the weighted root mean square of each column about its mean, gaps aside."""
    Z = Y.T.copy()
    total = weights.sum()
    gaps = np.isnan(Z)
    if gaps.any():
        first = Z[np.arange(len(Z)), (~gaps * weights).argmax(axis=1)]
        total = ~gaps @ weights + TINY
    else:
        first = Y[weights.argmax()]
    Z -= first[:, None]  # a constant becomes exactly zero
    Z[gaps] = 0
    Z -= (Z @ weights / total)[:, None]
    Z[gaps] = 0
    norms = safe_length(Z * np.sqrt(weights))
    return np.asarray(norms * ~is_constant(norms, total, np.abs(first)) / np.sqrt(total))


def learn(
    X: Raw,
    weights: Array | None,
    center: bool,
    scale: Scale,
    gaps: Mask | None = None,
    offset: Array | float = 0.0,
) -> Scaling:
    """Learn the scaling in two passes, exactly at any offset. X lay `offset` farther from zero."""
    n, p = X.shape
    w = np.ones(n) if weights is None else weights
    total, mean, norms = _sparse_moments(X, w) if is_sparse(X) else _moments(X, w, weights, gaps)
    noisy = is_constant(norms, total, np.abs(mean) + offset) & (norms > 0)
    gain = None
    if noisy.any():
        norms[noisy] = 0
        gain = np.where(noisy & center, 0.0, 1.0)
    if scale:
        gain = gain_for(norms, total, scale)
    if not center:
        norms = np.hypot(norms, np.sqrt(total) * mean)
        mean = np.zeros(p)
    if gain is not None:
        norms *= gain
    with np.errstate(all="ignore"):
        return Scaling(w.sum(axis=-1), mean, gain, norms, raw_squares=norms**2)


def centred_copy(
    X: Array, weights: Array | None, scale: Scale, offset: Array | float = 0.0
) -> tuple[Array, Scaling] | None:
    """Return E₀ and its scaling, unless a column is nearly constant, huge or tiny."""
    w = ones(len(X)) if weights is None else weights
    total = float(len(X) if weights is None else weights.sum())
    mean = w.dot(X) / total
    E = np.subtract(X, mean, order="C")
    squares = np.einsum("ij,ij->j", E, E) if weights is None else w.dot(E * E)
    norms = np.sqrt(squares)
    least = (np.abs(mean) + offset) * (_USUAL_SPREAD * total**0.5) + LEAST
    if np.count_nonzero((norms > least) & (norms < MOST)) < len(norms):
        return None
    if not scale:
        return E, Scaling(np.array(total), mean, None, norms, squares)
    gain = gain_for(norms, total, scale)
    E *= gain
    return E, Scaling(np.array(total), mean, gain, norms * gain, squares * gain**2)


def learn_responses(
    Y: Array, weights: Array | None, center: bool, scale: Scale, gaps: Mask | None = None
) -> Scaling:
    """Learn the scaling of Y. Without centring, a constant response must still be predicted."""
    y = learn(Y, weights, center, scale, gaps)
    if center or y.gain is None or y.gain.all():
        return y
    gain = np.where(y.gain == 0, ratio(np.ones(1), np.nanmax(np.abs(Y), axis=0)), y.gain)
    return replace(learn(Y * gain, weights, False, False, gaps), gain=gain)


def _moments(
    X: Raw, w: Array, weights: Array | None, gaps: Mask | None
) -> tuple[Array, Array, Array]:
    """Return each column's weight, mean, and norm about the mean, at any magnitude."""
    # Measured from an entry of its own, a constant column is exactly zero.
    total = np.asarray(w.sum())
    first = np.array(X[w.argmax()], dtype=np.float64)
    if gaps is None or not gaps.any():
        mean = first + Matrix(X, first).combine(w) / total
    else:
        lacking = np.flatnonzero(np.isnan(first))
        first[lacking] = np.nan_to_num(X[(~gaps[:, lacking].T * w).argmax(axis=1), lacking])
        total = Matrix(~gaps).combine(w)
        X = np.where(gaps, first, X)
        mean = first + Matrix(X, first).combine(w) / (total + TINY)
        np.copyto(X, mean, where=gaps)
    return total, mean, _column_norms(Matrix(X, mean), weights)


def _sparse_moments(X: Raw, w: Array) -> tuple[Array, Array, Array]:
    """Return the same from the stored entries, and the weight of the zeros."""
    stored = np.repeat(w, np.diff(X.indptr))
    total = np.asarray(w.sum())
    if X.nnz and not LEAST < (np.abs(X.data).max() or 1) < MOST:
        raise ValueError(
            f"The entries of this sparse X lie beyond {LEAST:g} to {MOST:g} in size. "
            "Multiply X by a constant to bring them nearer to 1."
        )

    def summed(values: Array | Mask) -> Array:
        return np.bincount(X.indices, values, X.shape[1]).astype(np.float64)

    full = summed(stored > 0) == np.count_nonzero(w)
    first = dense(X[[w.argmax()]])[0] * full
    mean = first + summed(stored * (X.data - first[X.indices])) / total
    zeros = np.maximum(total - summed(stored), 0) * ~full
    return total, mean, np.sqrt(summed(stored * (X.data - mean[X.indices]) ** 2) + zeros * mean**2)


def _column_norms(E: Matrix, weights: Array | None) -> Array:
    norms = np.sqrt(E.column_squares(weights))
    if not LEAST < norms.min(initial=1) <= norms.max(initial=1) < MOST:
        # Their squares may have left the range of float64.
        doubtful = np.flatnonzero(~((norms > LEAST) & (norms < MOST)))
        norms[doubtful] = 0
        for rows, block in E.blocks():
            part = block[:, doubtful].T * (1.0 if weights is None else np.sqrt(weights[rows]))
            norms[doubtful] = np.hypot(norms[doubtful], safe_length(part))
    return norms

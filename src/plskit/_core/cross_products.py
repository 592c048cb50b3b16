"""NIPALS on cross-products: the improved kernel algorithm of Dayal and MacGregor (1997).

It deflates the small matrix S = FᵀE alone, and finds the rotation r for which E₀r = Ew. So it asks
the data for one product per component, E₀ᵀE₀r, and keeps nothing as long as the rows. That costs
digits, which the functions below estimate. Leading axes are members of a batch.
"""

from collections.abc import Callable

import numpy as np

from plskit._core.components import Components
from plskit._core.nipals import by_component, leading_direction, take_out_earlier
from plskit._core.rounding import up_to_first_failure
from plskit._core.scaling import Scaling
from plskit._linalg.algebra import (
    EPS,
    TINY,
    Array,
    Mask,
    dot,
    length,
    matvec,
    products_for,
    project_off,
    ratio,
    unit,
    vecmat,
)

# Takes r (..., p) to E₀ᵀE₀r.
type CrossProduct = Callable[[Array], Array]

# Projecting S off the weights leaves this share of the largest columns' rounding in all the others.
TRACE = 1e3 * EPS


def nipals_on_cross_products(
    multiply: CrossProduct, S: Array, count: int, x: Scaling, y: Scaling
) -> Components:
    """Fit `count` components, given S = F₀ᵀE₀ (..., m, p). Those past the rank are rounding."""
    *batch, m, p = S.shape
    dot, matvec, vecmat = products_for(batch)
    W, P, R = (by_component(batch, count, p) for _ in range(3))
    Q = np.empty((*batch, count, m))
    squares = np.empty((*batch, count))

    for a in range(count):
        w = unit(leading_direction(S)[..., 0, :], out=W[..., a, :])
        # With one response PᵀW is bidiagonal, so only the last component overlaps w.
        earlier = slice(max(a - 1, 0) if m == 1 else 0, a)
        overlaps = matvec(P[..., earlier, :], w)
        r = np.subtract(w, vecmat(overlaps, R[..., earlier, :]), out=R[..., a, :])

        Et = multiply(r)
        tt = squares[..., a] = dot(r, Et)
        inverse = (1 / (tt + TINY))[..., None]
        np.multiply(Et, inverse, out=P[..., a, :])
        q = Q[..., a, :] = matvec(S, r) * inverse

        if a + 1 < count:
            # In exact arithmetic the deflated S is orthogonal to every weight. Keep it so.
            S = project_off(S - q[..., None] * Et[..., None, :], W[..., : a + 1, :])
    return Components.of(W, P, R, Q, np.sqrt(squares), x, y)


def deflate_loadings(P: Array, R: Array) -> None:
    """Take the earlier loadings out of each row of P (A, p), in place.

    The trace that a weak score holds of a strong one would otherwise dominate the error in E₀ᵀt.
    """
    take_out_earlier(P, R)


def has_covariance(c: Components, least: Array) -> Mask:
    """Mark the components (..., A) before the first whose ‖Fᵀt‖² is `least` (...,) or less.

    Those that are NaN stay, and fail the test of accuracy.
    """
    covariances = dot(c.Q, c.Q) * np.square(c.score_norms**2)
    return up_to_first_failure(~(covariances <= least[..., None]))


def squared_condition(c: Components, raw_squares: Array, trace: float = TRACE) -> Array:
    """Return the largest (‖E₀‖‖r‖ / ‖t‖)² of each member, with columns at their own size.

    `raw_squares` (..., p) are the sums of squares of the numbers that entered the products. They
    may come summed over the columns (..., 1), and then all columns count as large. Otherwise each
    counts as at least the share `trace` of them all.
    """
    R = c.R
    total = raw_squares.sum(axis=-1, keepdims=True)
    if raw_squares.shape[-1] == 1:
        sizes = total * dot(R, R)
    else:
        by_column = np.minimum(R.shape[-1] * raw_squares, total) + trace * total
        sizes = np.einsum("...ap,...ap,...p->...a", R, R, by_column)
    conditions = sizes / c.score_norms**2
    return np.asarray(np.max(conditions, axis=-1, initial=0, where=c.score_norms != 0))


def obliqueness(c: Components, every_score: bool) -> Array:
    """Measure how far the scores are from orthogonal: all alike, or as far as Y draws on each.

    Where columns differ hugely in size, one projection may not keep the weights apart.
    """
    norms = c.score_norms
    sizes = ratio(np.ones(1), norms) if every_score else length(c.Q)
    # Regressing a mix of the scores on each should give back its share in the mix.
    found = matvec(c.P, vecmat(sizes, c.R))
    return ratio(length((found - sizes) * norms), length(sizes * norms))


def coefficient_condition(c: Components, y_spread: Array) -> Array:
    """Return how much more an error in F₀ counts in the coefficients than in the predictions."""
    lengths = dot(c.R, c.R)
    amplification = np.max(lengths / (c.score_norms**2 + TINY), axis=-1)
    coefficients = dot(lengths, dot(c.Q, c.Q))
    squared: Array = y_spread * amplification / (coefficients + TINY)
    return np.sqrt(np.maximum(squared, 1))

"""NIPALS as first published: power iteration and deflation, over the entries present.

The method is Wold's (1966), as Nelson, Taylor and MacGregor (1996) describe it for gaps. Leading
axes are members of a batch.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plskit._core.components import Components
from plskit._core.guide import Guide
from plskit._core.nipals import rotations
from plskit._core.residuals import Explicit, Residual
from plskit._core.rounding import Rounding
from plskit._core.scaling import Scaling
from plskit._linalg.algebra import EPS, TINY, Array, Mask, dot, length, project_off, ratio, unit

MAX_ITERATIONS = 30_000
_TOLERANCE = 1e-12  # a step this short leaves 1e-8, even if two directions are tied to four digits
# With gaps, w may have no stable place. Long steps that do not halve within this many iterations
# would not settle within all. Short ones may be creeping away from a near tie.
_PATIENCE = 750
_CREEPING = 1e-3
# With more gaps a guide saves little, and may lead to another of several fixed points.
_MOST_FOR_A_GUIDE = 0.08
# A guide is dropped after three swings, or after so many long steps that do not halve.
_LEAST_TRUST = 0.1
_TRIAL = 10


class Iterated(NamedTuple):
    """The components and their scores (..., A, n), which are zeros where they are not real.

    `stalled` (..., A) marks those that did not settle, and `weakest` (...,) is the least tᵀt that
    was tried.
    """

    components: Components
    T: Array
    stalled: Mask
    weakest: Array


def power_nipals(
    E: Residual,
    F: Explicit,
    weights: Array,
    rounding: Rounding,
    count: int,
    supervised: bool,
    x: Scaling,
    y: Scaling,
) -> Iterated:
    """Fit PLS if `supervised`, or else PCR, to X and Y as scaled by x and y. It deflates both."""
    *batch, n, m = F.values.shape
    p = E.width
    W, P, Q, T = (np.zeros((*batch, count, size)) for size in (p, p, m, n))
    explained = np.zeros((*batch, 2, count))
    stalled = np.zeros((*batch, count), dtype=bool)
    weakest = np.full(batch, np.inf)
    goes_on = np.ones((*batch, 1), dtype=bool)
    whole = F.squares(weights)[..., None]
    rng = np.random.default_rng(0)
    is_guided = 0 < E.missing <= _MOST_FOR_A_GUIDE
    guide = None
    for a in range(count):
        if is_guided and not supervised:
            guide = Guide.for_pca(E, weights, guide, rng)
        elif is_guided and m > 1:
            guide = Guide.for_pls(E, F, weights)
        # A mix of all columns, since any single one can be orthogonal to the answer.
        mix = np.ones((*batch, 1)) * rng.normal(size=m if supervised else p)
        w, t, settled = _iterate(
            E, F if supervised else None, weights, mix, guide, ~goes_on[..., 0]
        )
        if supervised and F.missing and not settled.all():
            # A row whose one response hardly counts gets a wild u, unless its gaps are zeros.
            w, t, settled = _iterate(E, Explicit(F.values.copy()), weights, mix, guide, settled)
        if not E.missing:  # deflation leaves rounding along the earlier weights
            w = unit(project_off(w[..., None, :], W[..., :a, :]))[..., 0, :]
            t = E.regress_rows(w)
        tt = dot(weights * t, t)[..., None]
        weakest = np.where(goes_on[..., 0], np.minimum(weakest, tt[..., 0]), weakest)
        if supervised:
            Ft = (weights * t)[..., None, :] @ F.values
            gains = dot(Ft, Ft / (tt[..., None] + TINY))
            left = F.squares(weights)[..., None]
            goes_on &= rounding.is_real(w[..., None, :], tt, gains, left, whole, n)
        else:
            goes_on &= tt > rounding.of_scores(w[..., None, :])
        if not goes_on.any():
            break
        stalled[..., a] = goes_on[..., 0] & ~settled
        W[..., a, :] = w * goes_on
        T[..., a, :] = t * goes_on
        P[..., a, :] = (E.regress_columns(t, weights) if supervised else w) * goes_on
        Q[..., a, :] = F.regress_columns(t, weights) * goes_on
        explained[..., 0, a] = E.deflate(t, P[..., a, :], weights) / (x.spread + TINY)
        explained[..., 1, a] = F.deflate(t, Q[..., a, :], weights) / (whole[..., 0] + TINY)
    norms = np.sqrt(dot(T * T, weights[..., None, :]))
    components = Components.of(W, P, rotations(W, P), Q, norms, x, y)
    return Iterated(replace(components, explained=explained), T, stalled, weakest)


def _iterate(
    E: Residual, F: Explicit | None, weights: Array, mix: Array, guide: Guide | None, settled: Mask
) -> tuple[Array, Array, Mask]:
    """Alternate the regressions of one component. Return w, t, and whose w has settled."""
    if F and F.width == 1:
        w = unit(E.regress_columns(F.values[..., 0], weights))
        return w, E.regress_rows(w), np.ones(settled.shape, dtype=bool)

    def next_u(t: Array) -> Array:
        return F.regress_rows(unit(F.regress_columns(t, weights))) if F else t

    w = guide.start if guide else np.zeros((*settled.shape, E.width))
    u = next_u(E.regress_rows(w)) if guide else (F or E).regress_rows(mix)
    step = np.zeros(w.shape)
    size = np.zeros(settled.shape)
    stride = np.ones(settled.shape)
    trust = np.full(settled.shape, float(guide is not None))
    shortest = np.full(settled.shape, np.inf)
    wandered = np.zeros(settled.shape, dtype=np.intp)
    in_product = 4 * EPS * np.sqrt(E.squares(weights))
    for iteration in range(MAX_ITERATIONS):
        slopes = E.regress_columns(u, weights)
        norm = length(slopes)
        last, last_size = step, size
        step = slopes / (norm + TINY)[..., None] - w
        size = length(step)
        swings = dot(step, last) < -0.5 * last_size * np.maximum(size, last_size * (trust > 0))
        if iteration > 1 and np.count_nonzero(swings):
            # Gaps can make w swing to and fro for ever. Shorter steps have the same fixed point.
            stride = np.where(swings & (trust == 0), np.maximum(stride / 2, 1 / 64), stride)
            trust = np.where(swings, (trust > _LEAST_TRUST) * trust / 4, trust)
        move = stride[..., None] * step
        w = unit(w + move + trust[..., None] * guide.further(step) if guide else w + move)
        t = E.regress_rows(w)
        covariance = norm * np.sqrt(dot(weights * u, u))
        settled = settled | ~(size > _TOLERANCE + in_product / (covariance + TINY**0.25))
        if settled.all():
            break
        has_halved = size < np.maximum(shortest / 2, _CREEPING)
        shortest = np.where(has_halved, size, shortest)
        wandered = np.where(has_halved, 0, wandered + 1)
        if iteration >= _TRIAL:
            trust = trust * (wandered < _TRIAL)
            if np.all(settled | (wandered > _PATIENCE)):
                break
        u = next_u(t)
    return w, t, settled


def score_with_gaps(E: Array, W: Array, P: Array) -> tuple[Array, Array]:
    """Score centred and scaled rows (n, p) one component at a time, as fitting does.

    Return T (n, A) and the residual (n, p).
    """
    rows = Explicit(E.copy())
    T = np.empty((len(E), len(W)))
    for a, (w, p) in enumerate(zip(W, P, strict=True)):
        T[:, a] = rows.regress_rows(w)
        rows.deflate(T[:, a], p, np.ones(len(E)))
    return T, rows.values


def pull_back_with_gaps(C: Array, present: Array, W: Array, P: Array) -> Array:
    """Return for each row the v (n, p) with vᵀe = cᵀt, where `score_with_gaps` takes e to t."""
    V = np.zeros(present.shape)
    for c, w, p in zip(C.T[::-1], W[::-1], P[::-1], strict=True):
        V += ratio(c - V @ p, present @ (w * w))[:, None] * w * present
    return V

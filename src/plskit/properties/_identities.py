"""The error of each identity: (A,) by component, or (A, A) by pair i, j.

Each is relative to the size of what it compares, in such a way that rounding makes it about
eps times the condition of the components involved.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from plskit._linalg.algebra import Array, dot, length, ratio
from plskit.properties._products import Products


class Identity(NamedTuple):
    """An identity, the methods for which it is claimed, and the function that measures it."""

    statement: str
    measure: Callable[[Products], Array]
    methods: tuple[str, ...]
    needs_y: bool
    needs_dense: bool


IDENTITIES: dict[str, Identity] = {}
type _Measure = Callable[[Products], Array]
_PCR = ("pcr", "pca")


def _identity(
    statement: str,
    methods: tuple[str, ...] = ("pls", "opls", *_PCR),
    needs_y: bool = False,
    needs_dense: bool = False,
) -> Callable[[_Measure], _Measure]:
    def register(measure: _Measure) -> _Measure:
        IDENTITIES[measure.__name__] = Identity(statement, measure, methods, needs_y, needs_dense)
        return measure

    return register


def _running_norms(starts: Array, steps: Array, vectors: Array) -> Array:
    """Return ‖startsᵢ − Σₖ≤ⱼ stepsᵢₖ vectorsₖ‖ for j ≥ i, from inner products alone."""
    overlaps = vectors @ vectors.T
    inner = steps @ np.triu(overlaps, 1) - starts @ vectors.T
    changes = steps * (2 * inner + steps * overlaps.diagonal())
    return np.asarray(
        np.triu(np.sqrt(np.abs(dot(starts, starts)[:, None] + changes.cumsum(axis=1))))
    )


@_identity("pᵢᵀwᵢ = 1")
def unit_projection(x: Products) -> Array:
    return np.abs(x.WP.diagonal() - 1)


@_identity("Eⱼwᵢ = 0 for j ≥ i")
def residual_annihilation(x: Products) -> Array:
    steps = np.triu(x.WP) - np.eye(len(x.W))
    return _running_norms(x.score_defects, steps, x.T) / x.norms[:, None]


@_identity("tᵢᵀtⱼ = 0 for i ≠ j")
def score_orthogonality(x: Products) -> Array:
    return np.triu(np.abs(x.TT) / np.outer(x.norms, x.norms), 1)


@_identity("wᵢᵀpⱼ = 0 for j > i")
def weight_loading_orthogonality(x: Products) -> Array:
    return np.triu(np.abs(x.WP) / np.outer(x.w_norms, x.p_norms), 1)


@_identity("WᵀW = I", needs_dense=True)
def weight_orthonormality(x: Products) -> Array:
    return np.triu(np.abs(x.W @ x.W.T - np.eye(len(x.W))))


@_identity("tᵢ = Eᵢ₋₁wᵢ")
def score_definition(x: Products) -> Array:
    return length(x.score_defects) / x.norms


@_identity("pᵢ = Eᵢ₋₁ᵀtᵢ / tᵢᵀtᵢ")
def loading_definition(x: Products) -> Array:
    return length(x.loading_defects) / (x.norms**2 * x.p_norms)


@_identity("tᵢᵀEⱼ = 0 for j ≥ i")
def score_residual_orthogonality(x: Products) -> Array:
    sizes = x.norms**2 * x.p_norms
    return _running_norms(x.loading_defects, np.triu(x.TT, 1), x.P) / sizes[:, None]


@_identity("Eⱼ = ∏ᵢ≤ⱼ (I − tᵢtᵢᵀ / tᵢᵀtᵢ) E₀")
def deflation_is_projection(x: Products) -> Array:
    # The projections subtract the same scores, with loadings that differ from P by D.
    D = np.zeros_like(x.P)
    for i in range(len(D)):
        D[i] = (x.loading_defects[i] - x.TT[i, :i] @ D[:i]) / x.TT[i, i]
    squares = (x.TT * (D @ D.T)).cumsum(axis=0).cumsum(axis=1).diagonal()
    return np.asarray(np.sqrt(np.abs(squares)))


@_identity("pᵢ = wᵢ + a part orthogonal to wᵢ")
def loading_split(x: Products) -> Array:
    return np.abs(dot(x.P - x.W, x.W)) / (x.p_norms * x.w_norms)


@_identity("pᵢᵀ(E₀ᵀE₀)⁺pⱼ = 0 for i ≠ j")
def loading_conjugacy(x: Products) -> Array:
    # If E₀rⱼ = tⱼ and E₀ᵀtⱼ = (tⱼᵀtⱼ)pⱼ, the form is pᵢᵀrⱼ / tⱼᵀtⱼ.
    form = np.abs(x.P @ x.R.T - np.eye(len(x.W))) * x.norms[:, None] / x.norms
    image = length(x.EtT / x.norms[:, None] ** 2 - x.P) / x.p_norms
    # E₀ᵀtⱼ holds rounding from the larger loadings, in proportion to their scores.
    image *= np.minimum.accumulate(x.norms) / np.maximum.accumulate(x.norms)
    return np.asarray(form + np.diag(image + scores_in_column_space(x)))


@_identity("T = E₀R, so E₀E₀⁺tᵢ = tᵢ")
def scores_in_column_space(x: Products) -> Array:
    return length(x.ER - x.T) / x.norms


@_identity("E₀ = TPᵀ + E; at the rank E = 0")
def reconstruction(x: Products) -> Array:
    # E is defined by this equation. What can fail is that the parts add up: TPᵀ ⟂ E.
    errors = np.abs(dot(x.EtT - x.TT @ x.P, x.P)) / (x.norms * x.p_norms)
    errors[-1:] += x.residual_at_rank(x.P, x.T)
    if x.method in _PCR:
        errors[-1:] += x.residual_at_rank(x.W, x.EW)
    return errors


@_identity("qᵢ = F₀ᵀtᵢ / tᵢᵀtᵢ", needs_y=True)
def response_regression(x: Products) -> Array:
    return length(x.T @ x.F.T / x.norms[:, None] - x.Q * x.norms[:, None])


@_identity("wᵢ is a leading eigenvector of Eᵢ₋₁ᵀYYᵀEᵢ₋₁", ("pls",), needs_y=True, needs_dense=True)
def weight_direction(x: Products) -> Array:
    errors = np.full(len(x.W), np.nan)
    S = x.EtF.copy()
    for i, (w, p, t) in enumerate(zip(x.W, x.P, x.T, strict=True)):
        if not np.isfinite(S).all():
            break
        largest = np.linalg.eigvalsh(S @ S.T if len(S) <= len(w) else S.T @ S)[-1]
        errors[i] = ratio(length(S @ w @ S - largest * w), np.sqrt(abs(largest)))
        S -= np.outer(x.F @ t, p)
    return errors


@_identity("P = W = R", _PCR)
def weights_equal_loadings(x: Products) -> Array:
    return np.maximum(length(x.P - x.W), length(x.R - x.W)) / x.w_norms


@_identity("E₀ᵀE₀wᵢ = λᵢwᵢ with λᵢ = tᵢᵀtᵢ, decreasing", _PCR)
def weights_are_eigenvectors(x: Products) -> Array:
    errors = length(x.EtEW() - x.norms[:, None] ** 2 * x.W) / (x.norms * x.norms.max(initial=0))
    errors[1:] += np.maximum(x.norms[1:] / x.norms[:-1] - 1, 0)
    return np.asarray(errors)


@_identity("yᵀtᵢ = 0 for every orthogonal component", ("opls",), needs_y=True)
def response_orthogonality(x: Products) -> Array:
    return length(x.T @ x.F.T) / x.norms * (x.order > 0)


@_identity("the predictive weight is along E₀ᵀy", ("opls",), needs_y=True)
def predictive_direction(x: Products) -> Array:
    return np.asarray(length(x.EtF[:1] - (x.W @ x.EtF[:1].T) * x.W) * (x.order == 0))

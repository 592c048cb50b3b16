"""The identities that PLS and PCR factors satisfy, as checks.

Each check works from the data and the factors, never from what the solver cached, and forms no
p × p matrix. With row weights, products over rows are weighted. For OPLS, "earlier" means in the
order of deflation, where the predictive component comes last.
"""

import numpy as np

from plskit._engine.single import ACCURACY
from plskit._model.decomposition import Decomposition
from plskit.properties._identities import IDENTITIES, Identity
from plskit.properties._products import Products
from plskit.properties._report import Report, Result

__all__ = [
    "Report",
    "Result",
    "assert_holds",
    "check",
    "deflation_is_projection",
    "loading_conjugacy",
    "loading_definition",
    "loading_split",
    "predictive_direction",
    "reconstruction",
    "residual_annihilation",
    "response_orthogonality",
    "response_regression",
    "score_definition",
    "score_orthogonality",
    "score_residual_orthogonality",
    "scores_in_column_space",
    "unit_projection",
    "weight_direction",
    "weight_loading_orthogonality",
    "weight_orthonormality",
    "weights_are_eigenvectors",
    "weights_equal_loadings",
]

_TOLERANCE = (
    "4e-9, twice the error allowed to a fast route, plus 8 (8 + √n + √p) eps ‖E₀‖‖r‖ / ‖t‖, "
    "the rounding in the weakest score so far"
)


def check(d: Decomposition) -> Report:
    """Judge every identity.

    Parameters
    ----------
    d : Decomposition
        Use `Decomposition.from_factors` for another library's model.

    Returns
    -------
    Report
    """
    return Report(_judge(d, *IDENTITIES))


def assert_holds(d: Decomposition) -> None:
    """Raise an AssertionError that names each identity that fails, with its worst i, j."""
    if failed := [str(result) for result in check(d) if result.applies and not result.holds]:
        raise AssertionError("\n".join(failed))


def _judge(d: Decomposition, *names: str) -> tuple[Result, ...]:
    if not isinstance(d, Decomposition):
        raise TypeError(
            f"The identities are checked on a Decomposition, not on {type(d).__name__}. "
            "For a calibration or a classifier, pass its .decomposition."
        )
    with np.errstate(all="ignore"):  # damaged factors give NaN, which fails
        products = Products(d)
        return tuple(_result(name, products) for name in names)


def _excuse(identity: Identity, x: Products) -> str | None:
    if x.method not in identity.methods:
        return f"the method is {x.method.upper()}"
    if identity.needs_y and not x.has_y:
        return "there is no Y"
    if identity.needs_dense and x.has_sparse_weights:
        return "the weights are sparse"
    if x.x_gaps:
        return "X has gaps, so deflation is no projection"
    if identity.needs_y and x.y_gaps:
        return "Y has gaps, so each of its regressions runs over other rows"
    return None


def _result(name: str, x: Products) -> Result:
    identity = IDENTITIES[name]
    if reason := _excuse(identity, x):
        return Result(
            name,
            statement=identity.statement,
            applies=False,
            error=np.nan,
            tolerance=np.nan,
            worst=None,
            reason=reason,
        )
    if not len(x.W):
        return Result(
            name,
            statement=identity.statement,
            applies=True,
            error=0.0,
            tolerance=2 * ACCURACY,
            worst=None,
            reason=_TOLERANCE,
        )
    errors = identity.measure(x)
    errors = np.diag(errors) if errors.ndim == 1 else errors
    allowed = np.maximum.outer(x.tolerance, x.tolerance)
    i, j = np.unravel_index(np.argmax(errors / allowed), errors.shape)
    worst = (int(x.order[i]) + 1, int(x.order[j]) + 1)
    error = float(errors[i, j])
    tolerance = float(allowed[i, j])
    return Result(
        name,
        statement=identity.statement,
        applies=True,
        error=error,
        tolerance=tolerance,
        worst=worst,
        reason=_TOLERANCE,
    )


def unit_projection(d: Decomposition) -> Result:
    """Check that pᵢᵀwᵢ = 1."""
    return _judge(d, "unit_projection")[0]


def residual_annihilation(d: Decomposition) -> Result:
    """Check that Eⱼwᵢ = 0 for j ≥ i."""
    return _judge(d, "residual_annihilation")[0]


def score_orthogonality(d: Decomposition) -> Result:
    """Check that tᵢᵀtⱼ = 0 for i ≠ j, by the cosine."""
    return _judge(d, "score_orthogonality")[0]


def weight_loading_orthogonality(d: Decomposition) -> Result:
    """Check that wᵢᵀpⱼ = 0 for j > i, by the cosine."""
    return _judge(d, "weight_loading_orthogonality")[0]


def weight_orthonormality(d: Decomposition) -> Result:
    """Check that WᵀW = I."""
    return _judge(d, "weight_orthonormality")[0]


def score_definition(d: Decomposition) -> Result:
    """Check that tᵢ = Eᵢ₋₁wᵢ."""
    return _judge(d, "score_definition")[0]


def loading_definition(d: Decomposition) -> Result:
    """Check that pᵢ = Eᵢ₋₁ᵀtᵢ / tᵢᵀtᵢ."""
    return _judge(d, "loading_definition")[0]


def score_residual_orthogonality(d: Decomposition) -> Result:
    """Check that tᵢᵀEⱼ = 0 for j ≥ i."""
    return _judge(d, "score_residual_orthogonality")[0]


def deflation_is_projection(d: Decomposition) -> Result:
    """Check that Eⱼ = ∏ᵢ≤ⱼ (I − tᵢtᵢᵀ / tᵢᵀtᵢ) E₀."""
    return _judge(d, "deflation_is_projection")[0]


def loading_split(d: Decomposition) -> Result:
    """Check that pᵢ is wᵢ plus a part orthogonal to wᵢ."""
    return _judge(d, "loading_split")[0]


def loading_conjugacy(d: Decomposition) -> Result:
    """Check that pᵢᵀ(E₀ᵀE₀)⁺pⱼ = 0 for i ≠ j, without a pseudo-inverse."""
    return _judge(d, "loading_conjugacy")[0]


def scores_in_column_space(d: Decomposition) -> Result:
    """Check that T = E₀R."""
    return _judge(d, "scores_in_column_space")[0]


def reconstruction(d: Decomposition) -> Result:
    """Check that TPᵀ and E are orthogonal parts of E₀, and that E = 0 at the rank."""
    return _judge(d, "reconstruction")[0]


def response_regression(d: Decomposition) -> Result:
    """Check that qᵢ = F₀ᵀtᵢ / tᵢᵀtᵢ."""
    return _judge(d, "response_regression")[0]


def weight_direction(d: Decomposition) -> Result:
    """Check that a PLS weight is a leading eigenvector of Eᵢ₋₁ᵀYYᵀEᵢ₋₁."""
    return _judge(d, "weight_direction")[0]


def weights_equal_loadings(d: Decomposition) -> Result:
    """Check that P = W = R in PCR."""
    return _judge(d, "weights_equal_loadings")[0]


def weights_are_eigenvectors(d: Decomposition) -> Result:
    """Check that E₀ᵀE₀wᵢ = λᵢwᵢ in PCR, with λᵢ = tᵢᵀtᵢ decreasing."""
    return _judge(d, "weights_are_eigenvectors")[0]


def response_orthogonality(d: Decomposition) -> Result:
    """Check that the orthogonal scores of OPLS are orthogonal to y."""
    return _judge(d, "response_orthogonality")[0]


def predictive_direction(d: Decomposition) -> Result:
    """Check that the predictive weight of OPLS is along E₀ᵀy."""
    return _judge(d, "predictive_direction")[0]

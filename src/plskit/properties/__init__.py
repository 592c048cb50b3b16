"""The identities that PLS and PCR factors satisfy, as checks.

Each check works from the data and the factors, never from what the solver cached, and forms no
p × p matrix. With row weights, products over rows are weighted. For OPLS, "earlier" means in the
order of deflation, where the predictive component comes last.
"""

from plskit._model.decomposition import Decomposition
from plskit.properties._identities import IDENTITIES
from plskit.properties._judge import judge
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


def check(d: Decomposition) -> Report:
    """Judge every identity.

    Parameters
    ----------
    d : Decomposition
        Use `Decomposition.from_factors` for another library's model.

    Returns
    -------
    Report

    References
    ----------
    .. [1] Höskuldsson (1988), J. Chemom. 2, 211.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> d = plskit.pls(meat.X, meat.Y, 5)
    >>> plskit.properties.check(d).ok
    True
    """
    return Report(judge(d, *IDENTITIES))


def assert_holds(d: Decomposition) -> None:
    """Raise an AssertionError that names each identity that fails, with its worst i, j.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> d = plskit.pls(meat.X, meat.Y, 5)
    >>> plskit.properties.assert_holds(d)
    """
    if failed := [str(result) for result in check(d) if result.applies and not result.holds]:
        raise AssertionError("\n".join(failed))


def unit_projection(d: Decomposition) -> Result:
    """Check that pᵢᵀwᵢ = 1.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> plskit.properties.unit_projection(plskit.pls(meat.X, meat.Y, 5)).holds
    True
    """
    return judge(d, "unit_projection")[0]


def residual_annihilation(d: Decomposition) -> Result:
    """Check that Eⱼwᵢ = 0 for j ≥ i.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> plskit.properties.residual_annihilation(plskit.pls(meat.X, meat.Y, 5)).holds
    True
    """
    return judge(d, "residual_annihilation")[0]


def score_orthogonality(d: Decomposition) -> Result:
    """Check that tᵢᵀtⱼ = 0 for i ≠ j, by the cosine.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> plskit.properties.score_orthogonality(plskit.pls(meat.X, meat.Y, 5)).holds
    True
    """
    return judge(d, "score_orthogonality")[0]


def weight_loading_orthogonality(d: Decomposition) -> Result:
    """Check that wᵢᵀpⱼ = 0 for j > i, by the cosine.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> plskit.properties.weight_loading_orthogonality(plskit.pls(meat.X, meat.Y, 5)).holds
    True
    """
    return judge(d, "weight_loading_orthogonality")[0]


def weight_orthonormality(d: Decomposition) -> Result:
    """Check that WᵀW = I.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> plskit.properties.weight_orthonormality(plskit.pls(meat.X, meat.Y, 5)).holds
    True
    """
    return judge(d, "weight_orthonormality")[0]


def score_definition(d: Decomposition) -> Result:
    """Check that tᵢ = Eᵢ₋₁wᵢ.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> plskit.properties.score_definition(plskit.pls(meat.X, meat.Y, 5)).holds
    True
    """
    return judge(d, "score_definition")[0]


def loading_definition(d: Decomposition) -> Result:
    """Check that pᵢ = Eᵢ₋₁ᵀtᵢ / tᵢᵀtᵢ.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> plskit.properties.loading_definition(plskit.pls(meat.X, meat.Y, 5)).holds
    True
    """
    return judge(d, "loading_definition")[0]


def score_residual_orthogonality(d: Decomposition) -> Result:
    """Check that tᵢᵀEⱼ = 0 for j ≥ i.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> plskit.properties.score_residual_orthogonality(plskit.pls(meat.X, meat.Y, 5)).holds
    True
    """
    return judge(d, "score_residual_orthogonality")[0]


def deflation_is_projection(d: Decomposition) -> Result:
    """Check that Eⱼ = ∏ᵢ≤ⱼ (I − tᵢtᵢᵀ / tᵢᵀtᵢ) E₀.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> plskit.properties.deflation_is_projection(plskit.pls(meat.X, meat.Y, 5)).holds
    True
    """
    return judge(d, "deflation_is_projection")[0]


def loading_split(d: Decomposition) -> Result:
    """Check that pᵢ is wᵢ plus a part orthogonal to wᵢ.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> plskit.properties.loading_split(plskit.pls(meat.X, meat.Y, 5)).holds
    True
    """
    return judge(d, "loading_split")[0]


def loading_conjugacy(d: Decomposition) -> Result:
    """Check that pᵢᵀ(E₀ᵀE₀)⁺pⱼ = 0 for i ≠ j, without a pseudo-inverse.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> plskit.properties.loading_conjugacy(plskit.pls(meat.X, meat.Y, 5)).holds
    True
    """
    return judge(d, "loading_conjugacy")[0]


def scores_in_column_space(d: Decomposition) -> Result:
    """Check that T = E₀R.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> plskit.properties.scores_in_column_space(plskit.pls(meat.X, meat.Y, 5)).holds
    True
    """
    return judge(d, "scores_in_column_space")[0]


def reconstruction(d: Decomposition) -> Result:
    """Check that TPᵀ and E are orthogonal parts of E₀, and that E = 0 at the rank.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> plskit.properties.reconstruction(plskit.pls(meat.X, meat.Y, 5)).holds
    True
    """
    return judge(d, "reconstruction")[0]


def response_regression(d: Decomposition) -> Result:
    """Check that qᵢ = F₀ᵀtᵢ / tᵢᵀtᵢ.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> plskit.properties.response_regression(plskit.pls(meat.X, meat.Y, 5)).holds
    True
    """
    return judge(d, "response_regression")[0]


def weight_direction(d: Decomposition) -> Result:
    """Check that a PLS weight is a leading eigenvector of Eᵢ₋₁ᵀYYᵀEᵢ₋₁.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> plskit.properties.weight_direction(plskit.pls(meat.X, meat.Y, 5)).holds
    True
    """
    return judge(d, "weight_direction")[0]


def weights_equal_loadings(d: Decomposition) -> Result:
    """Check that P = W = R in PCR.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> plskit.properties.weights_equal_loadings(plskit.pcr(meat.X, meat.Y, 5)).holds
    True
    """
    return judge(d, "weights_equal_loadings")[0]


def weights_are_eigenvectors(d: Decomposition) -> Result:
    """Check that E₀ᵀE₀wᵢ = λᵢwᵢ in PCR, with λᵢ = tᵢᵀtᵢ decreasing.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> plskit.properties.weights_are_eigenvectors(plskit.pcr(meat.X, meat.Y, 5)).holds
    True
    """
    return judge(d, "weights_are_eigenvectors")[0]


def response_orthogonality(d: Decomposition) -> Result:
    """Check that the orthogonal scores of OPLS are orthogonal to y.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> plskit.properties.response_orthogonality(plskit.opls(meat.X, meat.Y[:, 1], 3)).holds
    True
    """
    return judge(d, "response_orthogonality")[0]


def predictive_direction(d: Decomposition) -> Result:
    """Check that the predictive weight of OPLS is along E₀ᵀy.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> plskit.properties.predictive_direction(plskit.opls(meat.X, meat.Y[:, 1], 3)).holds
    True
    """
    return judge(d, "predictive_direction")[0]

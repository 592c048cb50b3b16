"""Which variables matter."""

import numpy as np

from plskit._core.rows import Rows
from plskit._diagnostics.subject import Fitted, WithRows, decomposition_of, factors_of
from plskit._linalg.algebra import EPS, Array, ratio, safe_length
from plskit._model.decomposition import Decomposition
from plskit._model.fitted import WithFactors


def _require_responses(model: WithFactors, name: str) -> None:
    if not model.predictor.method.has_responses:
        raise ValueError(f"{name} measures importance for Y, and PCA has none. Fit pls or pcr.")


def vip(d: Fitted, *, per_response: bool = False) -> Array:
    """Return the variable importance in projection. The mean of its squares is 1.

    VIPⱼ = √(p Σₐ SSₐ wⱼₐ² / Σₐ SSₐ), where component a explains SSₐ of the squares of Y.
    In OPLS only the predictive component explains any. A model that explains nothing gives zeros.

    Parameters
    ----------
    d : Decomposition, Calibration, Classifier or Model
    per_response : bool, default False

    Returns
    -------
    ndarray of shape (p,), or (p, m) with `per_response`

    References
    ----------
    .. [1] Chong and Jun (2005), Chemom. Intell. Lab. Syst. 78, 103.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> d = plskit.pls(meat.X, meat.Y, 5)
    >>> print(meat.wavelengths[plskit.vip(d).argmax()].round())
    931.0
    """
    model = factors_of(d, "vip")
    _require_responses(model, "vip")
    c = model.predictor.components
    importance = np.sqrt(c.W.shape[1] * c.importances(per_response)).T
    return np.asarray(importance if per_response else importance[:, 0])


def selectivity_ratio(d: WithRows) -> Array:
    """Return each variable's explained over its residual sum of squares, on the target projection.

    For each response the target score is t = E₀b / ‖b‖, with b in scaled units.

    Parameters
    ----------
    d : Decomposition, Calibration or Classifier

    Returns
    -------
    ndarray of shape (p, m), or (p,) for a 1-D y

    References
    ----------
    .. [1] Rajalahti and others (2009), Chemom. Intell. Lab. Syst. 95, 35.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> d = plskit.pls(meat.X, meat.Y, 5)
    >>> plskit.selectivity_ratio(d).shape
    (100, 3)
    """
    fitted = decomposition_of(d, "selectivity_ratio")
    _require_responses(fitted, "selectivity_ratio")
    _, correlations = covariation(fitted, fitted.T @ fitted.Q.T)
    explained = correlations**2
    return fitted.predictor.layout.shaped((explained / np.maximum(1 - explained, EPS)).T)


def covariation(fitted: Decomposition, scores: Array) -> tuple[Array, Array]:
    """Return the covariance and the correlation (k, p) of scores (n, k) with each column of E₀."""
    c, training = fitted.fit.components, fitted.fit.training
    X, weights = training.unchanged_X().values, training.row_weights
    norms = safe_length(scores.T * np.sqrt(weights))[:, None]
    U = ratio(scores.T, norms)
    seen = np.ones(())
    if training.x_gaps:  # each column meets only part of the score
        present = ~np.isnan(X)
        X = np.where(present, X, c.x_mean)
        seen = (U**2 * weights) @ present
    rows = Rows.centred(X, c.x_mean, c.x_gain, training.weights)
    products = rows.combine(rows.weighted(U))
    covariances = ratio(products, seen) * norms / (c.n_rows - 1)
    return covariances, ratio(products, np.sqrt(rows.column_squares() * seen))

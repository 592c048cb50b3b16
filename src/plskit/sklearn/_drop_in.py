"""scikit-learn's `PLSRegression`, with its conventions and plskit's core."""

import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    MultiOutputMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval
from sklearn.utils.metadata_routing import AutoRequestMixin
from sklearn.utils.validation import check_array, check_is_fitted

from plskit._core.method import PLS
from plskit._data.arrays import TableLike
from plskit._engine.prepare import prepare
from plskit._engine.single import fit
from plskit._linalg.algebra import EPS, Array, peak_sign, ratio
from plskit._model.decomposition import Decomposition
from plskit._model.model import Model
from plskit.sklearn._checks import finite_or_refused, new_rows, predict_with, training_rows


class PLSRegression(
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    RegressorMixin,
    MultiOutputMixin,
    AutoRequestMixin,
    BaseEstimator,
):
    """A drop-in for `sklearn.cross_decomposition.PLSRegression`: change the import and no more.

    Parameters
    ----------
    n_components : int, default 2
    scale : bool, default True
        Scale both X and y to unit variance.
    max_iter, tol
        Accepted and not used: each weight is solved for exactly.
    copy : bool, default True
        Accepted and not used: the caller's arrays are never changed.

    Attributes
    ----------
    x_weights_, x_loadings_, x_rotations_ : ndarray of shape (p, A)
    y_weights_, y_loadings_, y_rotations_ : ndarray of shape (m, A)
    x_scores_, y_scores_ : ndarray of shape (n, A)
    coef_ : ndarray of shape (m, p)
    intercept_ : ndarray of shape (m,)
        The mean of y, as in scikit-learn: predictions are ``(X - x̄) @ coef_.T + intercept_``.
    n_iter_ : list of int
        1 for each component fitted. Components past the rank are zeros.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> plskit.sklearn.PLSRegression(5).fit(meat.X, meat.Y).coef_.shape
    (3, 100)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "scale": ["boolean"],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left")],
        "copy": ["boolean"],
    }

    def __init__(
        self,
        n_components: int = 2,
        *,
        scale: bool = True,
        max_iter: int = 500,
        tol: float = 1e-6,
        copy: bool = True,
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.copy = copy

    def fit(self, X: TableLike, y: TableLike) -> Self:
        """Fit to X (n, p) and y (n, m) or (n,)."""
        self._validate_params()
        data, (y,) = training_rows(self, X, y=y)
        X = data.values
        y = check_array(y, input_name="y", dtype=np.float64, ensure_2d=False)
        if self.n_components > min(X.shape):
            raise ValueError(
                f"`n_components` upper bound is {min(X.shape)}. Got {self.n_components} instead. "
                "Reduce `n_components`."
            )
        with finite_or_refused(X):
            training, recipe = prepare(
                data, y, PLS, {"scale": self.scale, "scale_y": self.scale}, kept=False
            )
        d = Decomposition(fit(training, recipe, self.n_components))
        if d.n_components < self.n_components:
            warnings.warn(f"y residual is constant at iteration {d.n_components}", stacklevel=2)

        # Takes plskit's components to scikit-learn's signs, with zeros for those not fitted.
        self._convert = peak_sign(d.W.T)[:, None] * np.eye(d.n_components, self.n_components)
        self.model_ = Model(d.predictor)
        c = d.predictor.components
        self.x_weights_, self.x_loadings_, self.x_rotations_, self.y_loadings_, self.x_scores_ = (
            M @ self._convert for M in (d.W, d.P, d.R, d.Q, d.T)
        )
        Q = self.y_weights_ = self.y_loadings_
        overlaps = Q.T @ Q
        # Each y score is that of the residual before its component.
        U = d.y_residual(0) @ Q - self.x_scores_ @ np.triu(overlaps, 1)
        self.y_scores_ = ratio(U, overlaps.diagonal())
        # Through QᵀQ, as in scikit-learn: that drops a direction in which y holds only rounding.
        self.y_rotations_ = Q @ np.linalg.pinv(overlaps, len(overlaps) * EPS)
        self.coef_ = c.coef.copy()
        self.intercept_ = c.y_mean.copy()
        self._x_mean = c.x_mean
        self._y_mean = c.y_mean
        self._x_std, self._y_std = (1 / np.where(g == 0, 1, g) for g in (c.x_gain, c.y_gain))
        self._x_scores = self.x_scores_
        self._y_scores = self.y_scores_
        self.n_iter_ = [1] * d.n_components
        self._n_features_out = self.n_components
        return self

    def predict(self, X: TableLike, copy: bool = True) -> Array:
        """Predict X (n, p). The result is (n, m), or (n,) if y was 1-D."""
        X = new_rows(self, X)
        return predict_with(
            self.model_, X, self.coef_, self.intercept_ - self._y_mean, self._x_mean
        )

    def transform(
        self, X: TableLike, y: TableLike | None = None, copy: bool = True
    ) -> Array | tuple[Array, Array]:
        """Return the scores (n, A) of X, or a pair with those of y if it is given."""
        X = new_rows(self, X)
        with finite_or_refused(X):
            T: Array = self.model_.transform(X) @ self._convert
        if y is None:
            return T
        Y = check_array(y, input_name="y", ensure_2d=False)
        return T, (Y.reshape(len(Y), -1) - self._y_mean) / self._y_std @ self.y_rotations_

    def fit_transform(self, X: TableLike, y: TableLike) -> Array | tuple[Array, Array]:
        """Fit, and return the scores of X and of y."""
        return self.fit(X, y).transform(X, y)

    def inverse_transform(
        self, X: TableLike, y: TableLike | None = None
    ) -> Array | tuple[Array, Array]:
        """Return the rows (n, p) that scores X (n, A) stand for, or a pair if y's are given too."""
        check_is_fitted(self)
        T = check_array(X, input_name="X")
        rows: Array = T @ self.x_loadings_.T * self._x_std + self._x_mean
        if y is None:
            return rows
        U = check_array(y, input_name="y")
        return rows, U @ self.y_loadings_.T * self._y_std + self._y_mean

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True
        tags.target_tags.required = False
        return tags

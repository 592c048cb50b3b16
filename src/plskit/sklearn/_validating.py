"""Estimators that choose their own components."""

from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import (
    ClassifierMixin,
    MultiOutputMixin,
    RegressorMixin,
    is_classifier,
)
from sklearn.model_selection import check_cv

from plskit._core.method import MethodName
from plskit._core.scaling import Scale
from plskit._data.arrays import TableLike
from plskit._data.options import Groups, Seed
from plskit._engine.recipe import FitOptions
from plskit._folds.assign import DEFAULT_FOLDS, CountOr
from plskit._folds.given import FoldsLike
from plskit._jobs.calibrate import calibrate
from plskit._jobs.class_input import Priors
from plskit._jobs.classify import classify
from plskit._jobs.grid import SearchLike
from plskit._jobs.validated import Validated
from plskit._linalg.algebra import Array
from plskit._model.class_model import ClassModel
from plskit._validation.selection import RuleOrCount
from plskit.sklearn._adapter import Adapter, Missing
from plskit.sklearn._checks import finite_or_refused


class _Validating(Adapter):
    def __init__(
        self,
        max_components: int | None = None,
        *,
        n_components: RuleOrCount = "robust",
        method: MethodName = "pls",
        cv: FoldsLike | None = None,
        scale: Scale = False,
        scale_y: Scale = False,
        missing: Missing = "raise",
        random_state: Seed = 0,
        search: SearchLike = None,
    ) -> None:
        self.max_components = max_components
        self.n_components = n_components
        self.method = method
        self.cv = cv
        self.scale = scale
        self.scale_y = scale_y
        self.missing = missing
        self.random_state = random_state
        self.search = search

    def _job(self) -> Callable[..., Validated]:
        return calibrate

    def fit(
        self,
        X: TableLike,
        y: TableLike,
        sample_weight: TableLike | None = None,
        groups: Groups = None,
    ) -> Self:
        """Validate, choose and fit, on X (n, p) and y, with optional weights and groups (n,)."""
        data, per_row = self._checked(X, y, sample_weight=sample_weight, groups=groups)
        y, sample_weight, groups = per_row
        classifier = is_classifier(self)
        folds: FoldsLike = DEFAULT_FOLDS if self.cv is None else self.cv
        if isinstance(self.cv, Integral):
            folds = CountOr(int(self.cv), check_cv(self.cv, y, classifier=classifier))
        with finite_or_refused(data.values, self.missing == "skip"):
            result = self._job()(
                data,
                y,
                self.max_components,
                n_components=self.n_components,
                method=self.method,
                folds=folds,
                groups=groups,
                rng=self.random_state,
                search=self.search,
                **(self._options(sample_weight) | FitOptions(scale_y=self.scale_y)),
            )
        self.cv_ = result.cv
        self.search_ = result.search
        return self._keep(result.model)


class PLSCV(RegressorMixin, MultiOutputMixin, _Validating):
    """`plskit.calibrate` as a regressor and a transformer: it chooses its own components.

    Parameters
    ----------
    max_components, n_components, method, scale, scale_y, missing, search
        As for `plskit.calibrate`.
    cv : int, splitter or iterable of (train, test), optional
        As in scikit-learn, so a count does not shuffle, unless groups or replicates must be kept
        together. By default, the folds of `plskit.calibrate`.
    random_state : int, default 0
        Seeds the default folds.

    Attributes
    ----------
    coef_, intercept_, n_components_
        As for `PLS`. There are no coefficients if a search has chosen a nonlinear step.
    model_ : plskit.Model
        With out-of-fold limits, for `assess` and `plskit.save`.
    cv_ : plskit.CrossValidation
    search_ : plskit.Search or None

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> X, fat = meat.X, meat.Y[:, 1]
    >>> plskit.sklearn.PLSCV().fit(X, fat).n_components_
    13
    """


class PLSDA(ClassifierMixin, _Validating):
    """`plskit.classify` as a classifier and a transformer, with the parameters of `PLSCV`.

    The default rule is "one_sigma", and `priors` is that of `plskit.classify`.

    Attributes
    ----------
    classes_ : ndarray of shape (K,)
    n_components_ : int
    model_ : plskit.ClassModel
    cv_ : plskit.ClassValidation

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> X, fat = meat.X, meat.Y[:, 1]
    >>> plskit.sklearn.PLSDA().fit(X, fat > 20).predict(X[:3])
    array([False,  True, False])
    """

    model_: ClassModel

    def __init__(
        self,
        max_components: int | None = None,
        *,
        n_components: RuleOrCount = "one_sigma",
        method: MethodName = "pls",
        cv: FoldsLike | None = None,
        scale: Scale = False,
        scale_y: Scale = False,
        missing: Missing = "raise",
        random_state: Seed = 0,
        search: SearchLike = None,
        priors: Priors = "shares",
    ) -> None:
        super().__init__(
            max_components,
            n_components=n_components,
            method=method,
            cv=cv,
            scale=scale,
            scale_y=scale_y,
            missing=missing,
            random_state=random_state,
            search=search,
        )
        self.priors = priors

    def _job(self) -> Callable[..., Validated]:
        return partial(classify, priors=self.priors)

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, of shape (K,)."""
        return self.model_.classes

    @property
    def coef_(self) -> Array:  # type: ignore[override]
        """Those of the dummies, of shape (K, p) or (p,). They do not decide, so they are fixed."""
        return self._linear_model.coef.T

    @property
    def intercept_(self) -> Array:  # type: ignore[override]
        """That of the dummies, of shape (K,), or a float for two classes."""
        return self._linear_model.intercept

    @property
    def _linear_model(self) -> ClassModel:
        if not self.model_.predictor.chain.affine:
            raise AttributeError("The search has chosen a step that is not linear.")
        return self.model_

    def predict_proba(self, X: TableLike) -> Array:
        """Return the calibrated probabilities (n, K) of X (n, p)."""
        return np.asarray(self._apply(X, "predict_proba"))

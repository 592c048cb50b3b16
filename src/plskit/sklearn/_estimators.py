"""Estimators that follow plskit's conventions."""

from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    MultiOutputMixin,
    RegressorMixin,
    TransformerMixin,
    is_classifier,
)
from sklearn.model_selection import check_cv
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    column_or_1d,
)

from plskit._core.method import MethodName
from plskit._core.scaling import Scale
from plskit._data.arrays import Data, TableLike
from plskit._data.options import LabelsLike, Seed
from plskit._engine.recipe import FitOptions, method_named
from plskit._engine.training import prepare
from plskit._folds.assign import DEFAULT_FOLDS, CountOr
from plskit._folds.given import FoldsLike
from plskit._jobs.calibration import calibrate
from plskit._jobs.class_input import Priors
from plskit._jobs.classifier import classify
from plskit._jobs.grid import SearchLike
from plskit._jobs.validated import Validated
from plskit._linalg.algebra import Array
from plskit._model.class_model import ClassModel
from plskit._model.decomposition import decompose
from plskit._model.model import Model
from plskit._validation.selection import Rule
from plskit.sklearn._checks import finite_or_refused, new_rows, predict_with, training_rows

Missing = Literal["raise", "skip"]


class _Adapter(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    model_: Model
    scale: Scale
    missing: Missing

    def _checked(
        self, X: TableLike, y: TableLike, **others: TableLike | None
    ) -> tuple[Data, list[Any]]:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        data, (y, *rest) = training_rows(self, X, y=y, **others)
        if is_classifier(self):
            y = column_or_1d(y, warn=True)
            check_classification_targets(y)
        else:
            finite = "allow-nan" if self.missing == "skip" else True
            y = check_array(
                y, input_name="y", dtype=np.float64, ensure_2d=False, ensure_all_finite=finite
            )
        check_consistent_length(data.values, y)
        return data, [y, *rest]

    def _options(self, sample_weight: TableLike | None) -> FitOptions:
        if sample_weight is not None:
            sample_weight = np.asarray(sample_weight)
            if not sample_weight.any():
                raise ValueError("Every sample weight is zero. Give some rows a positive weight.")
        return FitOptions(scale=self.scale, missing=self.missing, weights=sample_weight)

    def _apply(self, X: TableLike, name: str) -> Any:
        X = new_rows(self, X)
        with finite_or_refused(X, self.model_.predictor.scorer.skip):
            return getattr(self.model_, name)(X)

    def _keep(self, model: Model) -> Self:
        self.model_ = model
        self.n_components_ = model.n_components
        self.__dict__.pop("coef_", None)
        self.__dict__.pop("intercept_", None)
        if model.predictor.chain.affine:
            self.coef_ = model.coef.T.copy()
            self.intercept_ = model.intercept.copy()
        self._n_features_out = model.n_components
        return self

    def predict(self, X: TableLike) -> NDArray[Any]:
        """Predict X (n, p). The result is shaped as y was."""
        if is_classifier(self) or not hasattr(self, "coef_"):
            return np.asarray(self._apply(X, "predict"))
        X = new_rows(self, X)
        return predict_with(
            self.model_, X, self.coef_, self.intercept_ - self.model_.intercept, None
        )

    def transform(self, X: TableLike) -> Array:
        """Return the scores (n, A) of X (n, p)."""
        return np.asarray(self._apply(X, "transform"))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing == "skip"
        return tags


class _Regressor(RegressorMixin, MultiOutputMixin, _Adapter):
    _method: ClassVar[str]

    def __init__(
        self,
        n_components: int = 2,
        *,
        center: bool = True,
        scale: Scale = False,
        scale_y: Scale = False,
        missing: Missing = "raise",
    ) -> None:
        self.n_components = n_components
        self.center = center
        self.scale = scale
        self.scale_y = scale_y
        self.missing = missing

    def fit(self, X: TableLike, y: TableLike, sample_weight: TableLike | None = None) -> Self:
        """Fit to X (n, p) and y (n, m) or (n,), with optional row weights (n,)."""
        data, (y, sample_weight) = self._checked(X, y, sample_weight=sample_weight)
        options = self._options(sample_weight) | FitOptions(
            center=self.center, scale_y=self.scale_y
        )
        with finite_or_refused(data.values, self.missing == "skip"):
            training, recipe = prepare(data, y, method_named(self._method), options, kept=False)
        return self._keep(Model(decompose(training, recipe, self.n_components).predictor))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # two components need not hold the signal
        return tags


class PLS(_Regressor):
    """`plskit.pls` as a regressor and a transformer.

    Parameters
    ----------
    n_components : int, default 2
    center, scale, scale_y, missing
        As for `plskit.pls`. Nothing is scaled by default.

    Attributes
    ----------
    coef_ : ndarray of shape (m, p), or (p,) for a 1-D y
    intercept_ : ndarray of shape (m,), or float
        Predictions are ``X @ coef_.T + intercept_``.
    n_components_ : int
        The number really fitted.
    model_ : plskit.Model
        Without limits; `PLSCV` has them.
    """

    _method = "pls"


class PCR(_Regressor):
    """`plskit.pcr` as a regressor and a transformer, in all else like `PLS`."""

    _method = "pcr"


class _Validating(_Adapter):
    def __init__(
        self,
        max_components: int | None = None,
        *,
        n_components: Rule | int = "robust",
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
        groups: LabelsLike | None = None,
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
    """

    model_: ClassModel

    def __init__(
        self,
        max_components: int | None = None,
        *,
        n_components: Rule | int = "one_sigma",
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

    def predict_proba(self, X: TableLike) -> Array:
        """Return the calibrated probabilities (n, K) of X (n, p)."""
        return np.asarray(self._apply(X, "predict_proba"))

"""What the estimators that follow plskit's conventions share."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    is_classifier,
)
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import AutoRequestMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    column_or_1d,
)

from plskit._core.scaling import Scale
from plskit._data.arrays import Data, TableLike
from plskit._engine.recipe import FitOptions
from plskit._linalg.algebra import Array
from plskit._model.model import Model
from plskit.sklearn._checks import finite_or_refused, new_rows, predict_with, training_rows

type Missing = Literal["raise", "skip"]


class Checking(AutoRequestMixin, BaseEstimator):
    """An estimator that checks its input as scikit-learn does, and holds a model."""

    model_: Model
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

    def _apply(self, X: TableLike, name: str) -> Any:
        X = new_rows(self, X)
        with finite_or_refused(X, self.model_.predictor.skip):
            return getattr(self.model_, name)(X)


class Adapter(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Checking):
    """One whose model has factors, and so transforms too."""

    scale: Scale

    def _options(self, sample_weight: TableLike | None) -> FitOptions:
        if sample_weight is not None:
            sample_weight = np.asarray(sample_weight)
            if not sample_weight.any():
                raise ValueError("Every sample weight is zero. Give some rows a positive weight.")
        return FitOptions(scale=self.scale, missing=self.missing, weights=sample_weight)

    def _keep(self, model: Model) -> Self:
        self.model_ = model
        self.n_components_ = model.n_components
        self.__dict__.pop("coef_", None)
        self.__dict__.pop("intercept_", None)
        if model.predictor.chain.affine and not is_classifier(self):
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

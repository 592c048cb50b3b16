"""scikit-learn's input checks, without their extra pass over X, and without losing a label."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from plskit._data.arrays import Data, read
from plskit._data.blocks import paired
from plskit._data.checks import check_same_order
from plskit._data.frames import is_frame, labelled
from plskit._data.labels import Names, as_names
from plskit._data.matching import positions
from plskit._linalg.algebra import Array
from plskit._linalg.matrix import Matrix
from plskit._model.model import Model


def training_rows(estimator: Any, X: Any, **others: Any) -> tuple[Data, list[Any]]:
    """Check X, and return it with the other things given per row, as scikit-learn can read them."""
    X, rows, names = _unwrapped(X)
    unwrapped = []
    for name, other in others.items():
        other, other_rows, _ = _unwrapped(other)
        check_same_order(rows, other_rows, name)
        unwrapped.append(other)
    X = validate_data(estimator, X, ensure_min_samples=2, **_options(estimator))
    return read(X, "X")._replace(columns=names), unwrapped


def new_rows(estimator: Any, X: Any) -> Any:
    """Check rows against what the estimator was fitted on."""
    check_is_fitted(estimator)
    X, _, names = _unwrapped(X, alone=True)
    wanted = estimator.model_.predictor.layout.axis
    X = validate_data(estimator, X, reset=False, **_options(estimator))
    # scikit-learn has compared labels that are text, and passed over the others.
    if names and wanted and wanted.blocks:
        names = paired(names)
    if names and wanted and names != wanted.labels:
        return X[:, positions(names, wanted, "X")]
    return X


def _unwrapped(value: Any, alone: bool = False) -> tuple[Any, Any, Names | None]:
    """Return a table whose masked entries are NaN or None, with its row and column labels."""
    value, rows, has_columns = labelled(value, alone)
    if is_frame(value) and hasattr(value, "sparse"):  # np.ma would look into its attributes
        value = value.sparse.to_dense()
    if np.ma.is_masked(value):
        value = np.where(value.mask, np.nan if value.dtype.kind in "biuf" else None, value.data)
    elif isinstance(value, list | tuple) and any(map(np.ma.is_masked, value)):
        value = np.ma.asarray(value, dtype=np.float64).filled(np.nan)
    return value, rows, as_names(value.columns) if is_frame(value) and has_columns else None


def _options(estimator: Any) -> dict[str, Any]:
    sparse = get_tags(estimator).input_tags.sparse
    return {"accept_sparse": "csr" if sparse else False, "ensure_all_finite": False}


@contextmanager
def finite_or_refused(X: Any, allow_nan: bool = False) -> Iterator[None]:
    """Let plskit find NaN and infinity at no cost, and refuse them in scikit-learn's words."""
    try:
        yield
    except ValueError:
        assert_all_finite(X, allow_nan=allow_nan, input_name="X")
        raise


def predict_with(model: Model, X: Any, coef: Array, shift: Array, origin: Array | None) -> Array:
    """Predict X with the `coef_` and `intercept_` that a user may have changed since the fit.

    `shift` is the change of the intercept, and `origin` the point that it refers to.
    """
    with finite_or_refused(X, model.predictor.skip):
        predictions = model.predict(X)
    change = np.reshape(coef, (-1, X.shape[1])) - model.coef.T
    if change.any():
        predictions += Matrix(X, origin).times(change).T.reshape(predictions.shape)
    predictions += shift
    return predictions

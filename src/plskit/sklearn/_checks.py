"""scikit-learn's input checks, without their extra pass over X."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sklearn.utils import assert_all_finite, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data


def new_rows(estimator: Any, X: Any) -> Any:
    """Check rows against what the estimator was fitted on."""
    check_is_fitted(estimator)
    sparse = get_tags(estimator).input_tags.sparse and "csr"
    return validate_data(estimator, X, reset=False, accept_sparse=sparse, ensure_all_finite=False)


@contextmanager
def finite_or_refused(X: Any, allow_nan: bool = False) -> Iterator[None]:
    """Let plskit find NaN and infinity at no cost, and refuse them in scikit-learn's words."""
    try:
        yield
    except ValueError:
        assert_all_finite(X, allow_nan=allow_nan, input_name="X")
        raise

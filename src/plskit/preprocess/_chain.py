"""Fitting and running a chain of preprocessing steps, built-in or foreign."""

import inspect
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any

import numpy as np

from plskit._data.arrays import Data, read
from plskit._data.frames import Names
from plskit._data.options import are_counts
from plskit._linalg.algebra import Array
from plskit._linalg.matrix import dense, is_sparse
from plskit.preprocess._columns import Columns
from plskit.preprocess._filters import Detrend, SavitzkyGolay
from plskit.preprocess._scatter import MSC, SNV
from plskit.preprocess._step import Step

Steps = tuple[Any, ...]
_BUILT_IN: dict[str, type[Step]] = {
    kind.__name__: kind for kind in (SNV, MSC, SavitzkyGolay, Detrend, Columns)
}


def check_steps(preprocess: Any) -> Steps:
    """Return the steps as a tuple; one step alone is a chain of one."""
    steps = tuple(preprocess) if isinstance(preprocess, list | tuple) else (preprocess,)
    for step in () if preprocess is None else steps:
        if isinstance(step, type):
            raise TypeError(f"preprocess holds the class {step.__name__}. Pass {step.__name__}().")
        if not (hasattr(step, "fit") and hasattr(step, "transform")):
            raise TypeError(
                f"preprocess holds {step!r}, which is no step. Pass objects with fit and "
                "transform, such as plskit.preprocess.SNV()."
            )
    return () if preprocess is None else steps


def is_built_in(step: object) -> bool:
    """Tell whether the step is one of ours. A subclass may do anything, so it is foreign."""
    return type(step) in _BUILT_IN.values()


def count_row_wise(steps: Steps) -> int:
    """Return how many steps at the head of the chain treat each row alone."""
    learning = (i for i, step in enumerate(steps) if not is_built_in(step) or step._learns)
    return next(learning, len(steps))


def fit_steps(steps: Sequence[Any], X: Data, y: Any, weights: Array | None) -> tuple[Steps, Data]:
    """Fit copies of the steps in turn. Return them, and X after the last."""
    fitted = []
    for step in map(deepcopy, steps):
        if is_built_in(step):
            step._learn(X, weights)
        else:
            step = _fit_foreign(step, X, y, weights)
        fitted.append(step)
        X = run_steps([step], X)
    return tuple(fitted), X


def _fit_foreign(step: Any, X: Data, y: Any, weights: Array | None) -> Any:
    parameters = inspect.signature(step.fit).parameters
    rows, options = np.arange(X.values.shape[0]), {}
    if weights is not None:
        rows = np.flatnonzero(weights)
        if "sample_weight" in parameters:
            options["sample_weight"] = weights[rows]
        elif are_counts(weights):
            rows = np.repeat(rows, weights[rows].astype(np.intp))
        else:
            raise ValueError(
                f"{type(step).__name__}.fit takes no sample_weight, so it would ignore these "
                "weights. Use whole numbers as weights, or apply the step beforehand."
            )
    # Indexing copies, so a step that works in place cannot reach the caller's arrays.
    values = X.values[rows] if is_sparse(X.values) else dense(X.values[rows])
    responses = None if y is None else y[rows]
    if _takes_y_second(parameters):
        fitted = step.fit(values, responses, **options)
    else:
        fitted = step.fit(
            values, **options, **{k: responses for k in ("y", "Y") if k in parameters}
        )
    return fitted if hasattr(fitted, "transform") else step


def _takes_y_second(parameters: Mapping[str, inspect.Parameter]) -> bool:
    """Tell whether the second argument of a step's `fit` can be meant for the responses."""
    if any(
        parameter.kind == parameter.VAR_POSITIONAL for parameter in list(parameters.values())[:2]
    ):
        return True
    if len(parameters) < 2:
        return False
    second = list(parameters.values())[1]
    return (
        second.kind in (second.POSITIONAL_ONLY, second.POSITIONAL_OR_KEYWORD)
        and second.name not in ("sample_weight", "weights", "groups", "axis")
        and (second.default is None or second.default is second.empty)
    )


def run_steps(steps: Sequence[Any], X: Data) -> Data:
    """Apply fitted steps to X."""
    for step in steps:
        X = step._run(X) if is_built_in(step) else _run_foreign(step, X)
    return X


def _run_foreign(step: Any, X: Data) -> Data:
    name = f"X after {type(step).__name__}"
    values = read(step.transform(X.values.astype(np.float64)), name).values
    if values.shape[0] != X.values.shape[0]:
        raise ValueError(
            f"{name} has {values.shape[0]} rows, not {X.values.shape[0]}. Keep every row."
        )
    if not values.shape[1]:
        raise ValueError(f"{name} has no columns. Make the step keep at least one.")
    return Data(values, name, None if X.columns is None else _names_after(step, X.columns), X.rows)


def _names_after(step: Any, names: Names) -> Names | None:
    """Return the labels of the columns that a selector keeps, or that a scaler leaves in place."""
    if hasattr(step, "get_support"):
        return tuple(names[j] for j in np.flatnonzero(step.get_support()))
    # scikit-learn calls the columns of an array x0, x1, …
    before = {f"x{j}": label for j, label in enumerate(names)}
    with suppress(AttributeError, KeyError):
        return tuple(before[name] for name in step.get_feature_names_out())
    return None


def pull_back(steps: Steps, B: Array) -> Array:
    """Return the coefficients on raw rows, given B (k, m) on processed ones."""
    for step in reversed(steps):
        if not (is_built_in(step) and step.linear):
            raise ValueError(
                f"There are no coefficients for raw rows, because {type(step).__name__} is not "
                "known to be linear. Use processed_coef and processed_intercept, which apply "
                "after the steps, or call predict."
            )
        B = step._pull_back(B)
    return B


def describe(step: Step) -> dict[str, Any]:
    """Return a fitted built-in step as plain data."""
    settings = {name: value for name, value in vars(step).items() if not name.startswith("_")}
    if isinstance(step, MSC) and step.reference_ is not None:
        settings = {"reference": (step.reference_ + 0.0).tolist()}
    elif isinstance(step, Columns) and step.positions_ is not None:
        settings = {"positions": step.positions_.tolist(), "width": step.width_}
    return {"step": type(step).__name__} | settings


def restore(plain: dict[str, Any]) -> Step:
    """Undo `describe`."""
    settings = {key: value for key, value in plain.items() if key != "step"}
    if plain["step"] == "Columns":
        return Columns(plain["positions"]).fit(np.zeros((0, plain["width"])))
    return _BUILT_IN[plain["step"]](**settings)

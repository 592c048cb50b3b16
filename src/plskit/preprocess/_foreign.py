"""Any object with `fit` and `transform`, as a step."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from typing import Any

import numpy as np

from plskit._data.arrays import Data, read
from plskit._data.labels import Names
from plskit._data.options import are_counts
from plskit._linalg.algebra import Array, Index, Mask
from plskit._linalg.matrix import dense, is_sparse
from plskit.preprocess._step import Examples, State, Step


class Foreign(Step):
    """A step of which nothing is known, so that it is assumed to learn and to do anything."""

    stable_columns = False
    in_blocks = False

    def __init__(self, step: Any) -> None:
        self._step = step

    def __repr__(self) -> str:
        return repr(self._step)

    @property
    def original(self) -> object:
        return self._step

    def learn(self, examples: Examples) -> None:
        step = deepcopy(self._step)
        parameters = inspect.signature(step.fit).parameters
        rows = self._rows(examples, "sample_weight" in parameters)
        # Indexing copies, so a step that works in place cannot reach the caller's arrays.
        X = examples.X.values[rows]
        y = None if examples.y is None else examples.y[rows]
        offered = {"y": y, "Y": y}
        for name, per_row in ("sample_weight", examples.weights), ("groups", examples.groups):
            if per_row is not None:
                offered[name] = per_row[rows]
        if "axis" in parameters and parameters["axis"].default is None:
            offered["axis"] = examples.axis

        arguments = [X if is_sparse(X) else dense(X)]
        if _takes_y_second(parameters):
            arguments.append(y)
        by_name = list(parameters)[len(arguments) :]
        fitted = step.fit(
            *arguments, **{name: offered[name] for name in by_name if name in offered}
        )
        self._step = fitted if hasattr(fitted, "transform") else step

    def _rows(self, examples: Examples, takes_weights: bool) -> Index:
        """Return the rows to fit on. Counts that the step cannot take become repeats."""
        weights: Array | None = examples.weights
        if weights is None:
            return np.arange(examples.X.values.shape[0])
        rows = np.flatnonzero(weights)
        if takes_weights:
            return rows
        if not are_counts(weights):
            raise ValueError(
                f"{type(self._step).__name__}.fit takes no sample_weight, so it would ignore these "
                "weights. Use whole numbers as weights, or apply the step beforehand."
            )
        return np.repeat(rows, weights[rows].astype(np.intp))

    def apply(self, X: Data) -> Data:
        name = f"X after {type(self._step).__name__}"
        values = read(self._step.transform(X.values.astype(np.float64)), name).values
        if values.shape[0] != X.values.shape[0]:
            raise ValueError(
                f"{name} has {values.shape[0]} rows, not {X.values.shape[0]}. Keep every row."
            )
        if not values.shape[1]:
            raise ValueError(f"{name} has no columns. Make the step keep at least one.")
        kept, reading = None, X.reading
        if hasattr(self._step, "get_support"):
            chosen = X.take(slice(0)).only(np.flatnonzero(self._step.get_support()))
            kept, reading = chosen.kept, chosen.reading
        names = X.columns and self._names_after(X.columns)
        return Data(values, name, names, X.rows, kept=kept, reading=reading)

    def used(self, needed: Mask | None) -> Mask | None:
        if not hasattr(self._step, "get_support"):
            return None
        used = np.array(self._step.get_support(), dtype=bool)
        used[used] = True if needed is None else needed
        return used

    def _names_after(self, names: Names) -> Names | None:
        """Return the labels of the columns that a selector keeps, or a scaler leaves in place."""
        if hasattr(self._step, "get_support"):
            return tuple(names[j] for j in np.flatnonzero(self._step.get_support()))
        # scikit-learn calls the columns of an array x0, x1, …
        before = {f"x{j}": label for j, label in enumerate(names)}
        with suppress(AttributeError, KeyError):
            return tuple(before[name] for name in self._step.get_feature_names_out())
        return None

    def state(self) -> State:
        raise ValueError(
            f"Cannot save the step {type(self._step).__name__}: a model file holds only the steps "
            "of plskit.preprocess, and no code. Apply it outside the model, or pickle the model."
        )


def _takes_y_second(parameters: Mapping[str, inspect.Parameter]) -> bool:
    """Tell whether the second argument of a step's `fit` can be meant for the responses."""
    leading = list(parameters.values())[:2]
    if any(parameter.kind == parameter.VAR_POSITIONAL for parameter in leading):
        return True
    if len(leading) < 2:
        return False
    second = leading[1]
    return (
        second.kind in (second.POSITIONAL_ONLY, second.POSITIONAL_OR_KEYWORD)
        and second.name not in ("sample_weight", "weights", "groups", "axis")
        and (second.default is None or second.default is second.empty)
    )

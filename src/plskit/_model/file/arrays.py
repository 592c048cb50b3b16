"""Numbers to and from the lists of a model file."""

from collections.abc import Container
from typing import Any

import numpy as np

from plskit._linalg.algebra import Array


def listed(values: Array | float) -> Any:
    """Return numbers as lists. JSON has no NaN or infinity, so those are written as text."""
    numbers = np.asarray(values, dtype=np.float64) + 0.0  # JSON tools drop the sign of a zero
    finite = np.isfinite(numbers)
    if finite.all():
        return numbers.tolist()
    return np.where(finite, np.array(numbers, dtype=object), np.array(numbers, dtype=str)).tolist()


def with_floats(value: Any, except_under: Container[str] = ()) -> Any:
    """Return plain data with floats for its whole numbers, other than those under these keys."""
    if isinstance(value, dict):
        return {
            key: item if key in except_under else with_floats(item, except_under)
            for key, item in value.items()
        }
    if isinstance(value, list) and set(map(type, value)) != {float}:
        return [with_floats(item, except_under) for item in value]
    return float(value) if type(value) is int else value


class Shapes:
    """Reads arrays, and makes sure that an axis has one length wherever it appears."""

    def __init__(self) -> None:
        self.lengths: dict[str, int] = {}

    def array(self, plain: dict[str, Any], key: str, axes: str) -> Array:
        """Return the array under `key`, which has one axis for each letter of `axes`."""
        array = np.array(plain[key], dtype=np.float64)
        shape = tuple(self.lengths.setdefault(axis, len(array)) for axis in axes)
        if array.shape != shape and (array.size or 0 not in shape):
            raise ValueError(f"{key} has shape {array.shape}, not {shape}")
        return array.reshape(shape)

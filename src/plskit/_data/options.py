"""Checks of options, row weights and per-row labels."""

import operator
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from plskit._data.arrays import Data, TableLike, read
from plskit._data.checks import check_aligned, check_finite
from plskit._linalg.algebra import Array
from plskit._linalg.matrix import dense

type LabelsLike = TableLike  # with one label of any type per row
type Groups = LabelsLike | None
type Seed = int | np.random.Generator | None
type Progress = Callable[[Any], Iterable[Any]] | None

RESULT_LIMIT = 500_000_000
_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"


_WORDS = (str, bool, np.bool_)  # 1 and 0.0 equal True and False, but are no such choice


def warn(message: str) -> None:
    """Warn at the line that called the library."""
    warnings.warn(message, skip_file_prefixes=(_PACKAGE,))


def choice[Choice](value: object, name: str, allowed: Sequence[Choice]) -> Choice:
    """Return the allowed value that `value` equals."""
    if isinstance(value, _WORDS):
        for option in allowed:
            if option == value:
                return option
    raise ValueError(f"{name}={value!r} is not known. Use one of {', '.join(map(repr, allowed))}.")


def whole(value: Any, name: str, least: int, most: int | None = None) -> int:
    """Return a whole number within its bounds."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    number = operator.index(value)
    if number < least or (most is not None and number > most):
        bounds = f"at least {least}" if most is None else f"from {least} to {most}"
        raise ValueError(f"{name}={number} is out of range. Use a number {bounds}.")
    return number


def fraction(value: object, name: str) -> float:
    """Return a number strictly between 0 and 1."""
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a number such as 0.95, not {value!r}.")
    if not 0 < float(value) < 1:
        raise ValueError(f"{name}={value!r} must lie between 0 and 1: for 95%, pass 0.95.")
    return float(value)


def positive(value: object, name: str, most: float = np.inf) -> float:
    """Return a finite number above 0, and up to `most`."""
    if not isinstance(value, Real) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not (0 < float(value) <= most and np.isfinite(float(value))):
        limit = f" and at most {most:g}" if most < np.inf else ""
        raise ValueError(f"{name}={value!r} is out of range. Use a number above 0{limit}.")
    return float(value)


def check_result_size(numbers: int, what: str, remedy: str) -> None:
    """Refuse a result that few machines could hold, before any work is done."""
    if numbers > RESULT_LIMIT:
        raise ValueError(
            f"{what} would be {numbers:,} numbers, past the limit of {RESULT_LIMIT:,} (4 GB) for "
            f"one result. {remedy}"
        )


def generator(seed: Seed) -> np.random.Generator:
    """Return the random generator for a seed."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        message = f"rng={seed!r} is no seed. Pass a whole number from 0, or a NumPy Generator."
        raise type(error)(message) from error


def watched[Item](items: Iterable[Item], progress: Progress) -> Iterable[Item]:
    """Wrap the items in the user's progress display."""
    if progress is not None and not callable(progress):
        raise TypeError(f"progress must wrap an iterable, as tqdm does; {progress!r} cannot.")
    return items if progress is None else progress(items)


def raw_weights(weights: TableLike, X: Data) -> Array:
    """Return one finite weight, not below zero, for each row."""
    data = read(weights, "weights")
    check_aligned(X, "weights", data.values.shape[0], data.rows)
    if data.values.shape[1] != 1:
        raise ValueError(f"weights has shape {data.values.shape}. Pass one number for each row.")
    check_finite(data, remedy="Give such rows the weight 0.")
    values = dense(data.values)[:, 0].copy()
    if values.min(initial=0) < 0:
        i = int(np.argmax(values < 0))
        raise ValueError(
            f"weights is negative at {data.row(i)}: {values[i]:g}. Use 0 to leave a row out."
        )
    return values


def are_counts(weights: Array) -> bool:
    """Tell whether the weights are all whole numbers."""
    return bool(np.all(weights == np.round(weights)) and weights.max(initial=0) < 2.0**53)


def normalised(weights: Array) -> Array:
    """Keep whole numbers as counts; rescale other weights to sum to the number of positive ones."""
    if are_counts(weights):
        return weights
    weights = weights / weights.max()
    return np.asarray(weights * (np.count_nonzero(weights) / weights.sum()))

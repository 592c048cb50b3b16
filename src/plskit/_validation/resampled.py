"""Coefficients with their copies from resampled rows: what `jackknife` and `bootstrap` return."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plskit._data.labels import Names
from plskit._data.options import (
    fraction,
)
from plskit._data.render import (
    Columns,
    Printable,
    Shown,
    Table,
    per_response,
    plural,
    row_labels,
)
from plskit._linalg.algebra import Array, ratio, safe_length
from plskit._linalg.matrix import spans
from plskit._model.evidence import student

_SHRUNKEN = (
    "The bounds are for this model's coefficients, which few components shrink, "
    "and not for each variable's true effect."
)


@dataclass(frozen=True, eq=False, repr=False)
class Resampled(Printable):
    """Coefficients with their copies from resampled rows.

    They apply to raw rows if every preprocessing step is linear, and else to processed rows.
    Errors and intervals describe the shrunken coefficients of a model with this many components,
    which are biased as estimates of each variable's true effect.

    Attributes
    ----------
    coef : ndarray of shape (p, m), or (p,) for a 1-D y
        From the fit to all rows.
    replicates : ndarray of shape (k, p, m) or (k, p)
        From each fold or resample.
    x_names, y_names : tuple or None
    """

    coef: Array
    replicates: Array
    x_names: Names | None
    y_names: Names | None
    remarks: tuple[str, ...] = ()

    @cached_property
    def _deviation(self) -> Array:
        """The root sum of squares of the replicates about their mean."""
        parts = (np.moveaxis(part - part.mean(axis=0), 0, -1) for part in self._by_columns())
        return np.concatenate([safe_length(part) for part in parts])

    def _by_columns(self) -> list[Array]:
        """Cut the replicates into parts that are small enough to copy."""
        size = (1 << 20) // self.replicates[:, 0].size
        return [self.replicates[:, columns] for columns in spans(len(self.coef), size)]

    @property
    def standard_error(self) -> Array:
        """The standard error of each coefficient, shaped as `coef`."""
        raise NotImplementedError

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """Return the lower and upper confidence bounds, each shaped as `coef`."""
        raise NotImplementedError

    def to_dict(self) -> Columns:
        """Return the columns, for a dataframe."""
        columns: Columns = {"variable": row_labels(self.x_names, len(self.coef))}
        values = self.coef, self.standard_error, *self.interval()
        for title, column in zip(("coef", "standard error", "lower", "upper"), values, strict=True):
            columns |= per_response(title, column, self.y_names)
        return columns

    def shown(self) -> Shown:
        """Return the lines and tables to print."""
        title = f"{type(self).__name__} of {plural(len(self.replicates), 'fit')}, with 95% bounds"
        return [title, *self.remarks, Table(self.to_dict()), _SHRUNKEN]


class Jackknife(Resampled):
    """What `jackknife` returns. It has `coef`, `replicates`, `x_names` and `y_names`."""

    @property
    def standard_error(self) -> Array:
        """The jackknife standard error about the mean of the folds, shaped as `coef`."""
        return np.asarray(self._deviation * np.sqrt(1 - 1 / len(self.replicates)))

    @property
    def pvalue(self) -> Array:
        """Approximate two-sided p-values for coef = 0, from t with k − 1 degrees of freedom."""
        from scipy.special import stdtr

        size = np.abs(self.coef)
        error = self.standard_error
        t = np.where((error == 0) & (size > 0), np.inf, ratio(size, error))
        return np.asarray(2 * stdtr(len(self.replicates) - 1, -t))

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """Return the lower and upper t bounds, each shaped as `coef`."""
        reach = student(len(self.replicates) - 1, fraction(level, "level")) * self.standard_error
        return self.coef - reach, self.coef + reach

    def to_dict(self) -> Columns:
        """Return the columns, for a dataframe."""
        return super().to_dict() | per_response("p", self.pvalue, self.y_names)


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Resampled):
    """What `bootstrap` returns. It has `coef`, `replicates`, `x_names` and `y_names`."""

    dof: int | None = None  # of the standard error, if the resamples left rows out

    @property
    def standard_error(self) -> Array:
        """The standard deviation over the resamples, shaped as `coef`."""
        return np.asarray(self._deviation / np.sqrt(len(self.replicates) - 1))

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """Return the lower and upper bounds, each shaped as `coef`.

        They are percentiles of the resamples, or t bounds if those left rows out.
        """
        if self.dof is not None:
            reach = student(self.dof, fraction(level, "level")) * self.standard_error
            return self.coef - reach, self.coef + reach
        tail = (1 - fraction(level, "level")) / 2
        parts = [np.quantile(part, [tail, 1 - tail], axis=0) for part in self._by_columns()]
        lower, upper = np.concatenate(parts, axis=1)
        return lower, upper

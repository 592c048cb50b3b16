"""The results of cross-validation."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from plskit._core.algebra import TINY, Array, Index, dot, ratio, read_only
from plskit._input.frames import Names
from plskit._input.options import choice
from plskit._table import Columns, Printable, per_response, plural, render
from plskit.validation import selection
from plskit.validation.folds import Folds
from plskit.validation.selection import RULES, Rule


def deviations(Y: Array, weights: Array) -> Array:
    """Return the weighted root mean square of each column about its mean, gaps aside."""
    present = ~np.isnan(Y)
    total = weights @ present + TINY
    Z = np.where(present, Y - Y[(present.T * weights).argmax(axis=1), np.arange(Y.shape[1])], 0)
    Z = (Z - weights @ Z / total) * present
    peak = np.abs(Z).max(axis=0) + TINY
    return np.asarray(peak * np.sqrt(weights @ (Z / peak) ** 2 / total))


@dataclass(frozen=True, eq=False, repr=False)
class ValidationCurve(Printable):
    """The cross-validated error for each number of components, from 0.

    Attributes
    ----------
    method : str
    y_names : tuple or None
    """

    method: str
    y_names: Names | None
    _predictions: Array  # (n, A + 1, m)
    _Y: Array
    _weights: Array
    _flat: bool
    _folds: Folds
    _rules: ClassVar[tuple[Rule, ...]] = ("minimum", "one_sigma")

    @cached_property
    def _spread(self) -> Array:
        return deviations(self._Y, self._weights)

    def _relative_errors(self, rows: slice = slice(None)) -> Array:
        """Return the errors (k, A + 1, m) over each response's spread, with 0 in the gaps."""
        errors = self._predictions[rows] - self._Y[rows, None]
        errors *= 1 / np.where(self._spread == 0, 1, self._spread)
        return np.nan_to_num(errors, copy=False) if np.isnan(self._Y[rows]).any() else errors

    @cached_property
    def _moments(self) -> Array:
        """The means of the relative errors and of their squares, of shape (2, A + 1, m)."""
        n, *shape = self._predictions.shape
        sums, step = np.zeros((2, shape[0] * shape[1])), max(1, (1 << 16) // (shape[0] * shape[1]))
        for rows in (slice(start, start + step) for start in range(0, n, step)):
            errors = self._relative_errors(rows).reshape(-1, sums.shape[1])
            sums[0] += self._weights[rows] @ errors
            sums[1] += self._weights[rows] @ np.square(errors, out=errors)
        return ratio(sums.reshape(2, *shape), self._weights @ ~np.isnan(self._Y))

    def _shaped(self, values: Array) -> Array:
        return read_only(values[..., 0] if self._flat else values)

    @cached_property
    def rmse(self) -> Array:
        """RMSECV, √(PRESS / n), of shape (A + 1, m), or (A + 1,) for a 1-D y."""
        return self._shaped(
            np.sqrt(self._moments[1]) * np.where(self._spread == 0, 1, self._spread)
        )

    @cached_property
    def q2(self) -> Array:
        """Q², 1 − PRESS / TSS, shaped as `rmse`. It is NaN for a constant response."""
        return self._shaped(np.where(self._spread == 0, np.nan, 1 - self._moments[1]))

    @property
    def max_components(self) -> int:
        """The largest number of components validated, A."""
        return int(self._predictions.shape[1]) - 1

    @cached_property
    def _loss(self) -> tuple[Array, Array | float]:
        """The curve that the rules read, pooled over the responses, and its standard error."""
        mean, square = self._moments * (self._spread > 0)
        variance = np.maximum(square - mean**2, 0).sum(axis=1)
        return np.sqrt(square.sum(axis=1)), np.sqrt(variance / (self._weights.sum() - 1))

    def _row_losses(self) -> Array:
        errors = self._relative_errors()
        return dot(errors, errors) * self._weights[:, None]

    def select(self, rule: Rule = "one_sigma") -> int:
        """Return the number of components that a rule chooses. Ties go to the smaller model.

        Parameters
        ----------
        rule : {"one_sigma", "minimum", "randomization"}, default "one_sigma"
            The smallest model within one standard error of the least error; the least error
            itself; or the smallest model that van der Voet's test at 1% cannot tell from the best.
            Several responses are pooled, each relative to its spread.
        """
        rule, (loss, standard_error) = choice(rule, "rule", self._rules), self._loss
        if rule == "randomization":
            return selection.randomization(loss, self._row_losses(), self._folds.units)
        return (
            selection.minimum(loss)
            if rule == "minimum"
            else selection.one_sigma(loss, standard_error)
        )

    def to_dict(self) -> Columns:
        """Return the curve as columns, as ``pandas.DataFrame`` and ``polars.DataFrame`` accept them."""
        return (
            {"components": np.arange(self.max_components + 1)}
            | per_response("RMSECV", self.rmse, self.y_names)
            | per_response("Q²", self.q2, self.y_names)
        )

    def _describe(self) -> str:
        folds = self._folds
        text = plural(len(folds), "fold")
        if folds.groups is not None:
            text += f" that keep {plural(folds.groups.max() + 1, 'group')} together"
        if folds.ties is not None:
            tied = np.count_nonzero(np.bincount(folds.ties)[folds.ties] > 1)
            text += f"; {tied:,} rows with equal responses were kept together as likely replicates"
        return text

    def __str__(self) -> str:
        columns, choices = self.to_dict(), {rule: self.select(rule) for rule in self._rules}
        columns["chosen by"] = [
            ", ".join(rule for rule, count in choices.items() if count == a)
            for a in columns["components"]
        ]
        title = f"{self.method.upper()} cross-validation in {self._describe()}"
        return f"{title}\n{render(columns, most=201)}"


class CrossValidation(ValidationCurve):
    """What `cross_validate` returns: a `ValidationCurve` with each row's prediction and fold."""

    _rules = RULES

    @property
    def predictions(self) -> Array:
        """The out-of-fold predictions, of shape (A + 1, n, m), or (A + 1, n) for a 1-D y."""
        return self._shaped(self._predictions.swapaxes(0, 1))

    @property
    def folds(self) -> Index:
        """Each row's fold, from 0, of shape (n,)."""
        return self._folds.labels.copy()

"""The results of cross-validation."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from plskit._core.scaling import is_constant
from plskit._data.frames import Names
from plskit._data.options import check_result_size, choice
from plskit._data.render import Columns, Printable, per_response, plural, render
from plskit._linalg.algebra import TINY, Array, Index, read_only, safe_length
from plskit._linalg.matrix import spans
from plskit._validation import selection
from plskit._validation.folds import Folds
from plskit._validation.selection import RULES, Rule


def deviations(Y: Array, weights: Array) -> Array:
    """Return the weighted root mean square of each column about its mean, gaps aside."""
    Z, total = Y.T.copy(), weights.sum()
    gaps = np.isnan(Z)
    if gaps.any():
        first, total = (
            Z[np.arange(len(Z)), (~gaps * weights).argmax(axis=1)],
            ~gaps @ weights + TINY,
        )
    else:
        first = Y[weights.argmax()]
    Z -= first[:, None]  # a constant becomes exactly zero
    Z[gaps] = 0
    Z -= (Z @ weights / total)[:, None]
    Z[gaps] = 0
    norms = safe_length(Z * np.sqrt(weights))
    return np.asarray(norms * ~is_constant(norms, total, np.abs(first)) / np.sqrt(total))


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
    _predictions: Array  # (n, m, A + 1), without the counts that no fold could hold
    _Y: Array
    _weights: Array
    _flat: bool
    _folds: Folds
    _fitted: Index  # the components that each fold holds
    _asked: int
    _rules: ClassVar[tuple[Rule, ...]] = ("minimum", "one_sigma")

    @cached_property
    def _spread(self) -> Array:
        return deviations(self._Y, self._weights)

    @cached_property
    def _unit(self) -> Array:
        return np.where(self._spread == 0, 1, self._spread)

    def _relative_errors(self, rows: slice = slice(None)) -> Array:
        """Return the errors (k, m, A + 1) over each response's spread, with 0 in the gaps."""
        Y = self._Y[rows]
        errors = self._predictions[rows] - Y[..., None]
        errors *= (1 / self._unit).repeat(errors.shape[-1]).reshape(errors.shape[1:])
        if (gaps := np.isnan(Y)).any():
            errors[gaps] = 0
        return errors

    @cached_property
    def _moments(self) -> Array:
        """The means of the relative errors and of their squares, of shape (2, A + 1, m)."""
        n, m, size = self._predictions.shape
        sums = np.zeros((2, m * size))
        for rows in spans(n, (1 << 16) // (m * size)):
            errors = self._relative_errors(rows).reshape(-1, m * size)
            sums[0] += self._weights[rows] @ errors
            sums[1] += self._weights[rows] @ np.square(errors, out=errors)
        return sums.reshape(2, m, size).mT / (self._weights @ ~np.isnan(self._Y) + TINY)

    def _shaped(self, values: Array) -> Array:
        values = self._padded(values)
        return read_only(values[..., 0] if self._flat else values)

    def _padded(self, by_count: Array) -> Array:
        """Repeat the last entry for the counts that no fold could hold."""
        if len(by_count) > self._asked:
            return by_count
        check_result_size(
            by_count[0].size * (self._asked + 1), "The predictions", "Lower max_components."
        )
        return by_count[np.minimum(np.arange(self._asked + 1), len(by_count) - 1)]

    def _predictions_with(self, count: int) -> Array:
        return self._predictions[..., min(count, self._predictions.shape[2] - 1)]

    @cached_property
    def rmse(self) -> Array:
        """RMSECV, √(PRESS / n), of shape (A + 1, m), or (A + 1,) for a 1-D y."""
        return self._shaped(np.sqrt(self._moments[1]) * self._unit)

    @cached_property
    def q2(self) -> Array:
        """Q², 1 − PRESS / TSS, shaped as `rmse`. It is NaN for a constant response."""
        return self._shaped(np.where(self._spread == 0, np.nan, 1 - self._moments[1]))

    @property
    def max_components(self) -> int:
        """The largest number of components validated, A."""
        return self._asked

    @cached_property
    def _loss(self) -> tuple[Array, Array | float]:
        """The curve that the rules read, pooled over the responses, and its standard error."""
        mean, square = self._moments * (self._spread > 0)
        variance = np.maximum(square - mean**2, 0).sum(axis=1)
        return np.sqrt(square.sum(axis=1)), np.sqrt(variance / (self._weights.sum() - 1))

    def _row_losses(self) -> Array:
        pieces = spans(len(self._Y), (1 << 16) // self._predictions[0].size)
        losses = [np.square(self._relative_errors(rows)).sum(axis=1) for rows in pieces]
        return np.asarray(np.concatenate(losses) * self._weights[:, None])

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
        """Return the columns, as ``pandas.DataFrame`` and ``polars.DataFrame`` accept them."""
        return (
            {"components": np.arange(self.max_components + 1)}
            | per_response("RMSECV", self.rmse, self.y_names)
            | per_response("Q²", self.q2, self.y_names)
        )

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of the curve should know, if anything."""
        short = np.count_nonzero(self._fitted < self.max_components)
        if not short:
            return ()
        return (
            f"{short:,} of {len(self._fitted):,} folds hold fewer than {self.max_components} "
            f"components, the least {self._fitted.min()}: the rank of X is reached, or no "
            "covariance is left. Their later counts are copies of their last model.",
        )

    def _describe(self) -> str:
        folds = self._folds
        text = plural(np.count_nonzero(np.bincount(folds.labels, self._weights)), "fold")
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
        notes = [f"Note: {note}" for note in self.notes]
        return "\n".join([title, render(columns, most=201), *notes])


class CrossValidation(ValidationCurve):
    """What `cross_validate` returns: a `ValidationCurve` with each row's prediction and fold."""

    _rules = RULES

    @property
    def predictions(self) -> Array:
        """The out-of-fold predictions, of shape (A + 1, n, m), or (A + 1, n) for a 1-D y."""
        return self._shaped(self._predictions.transpose(2, 0, 1))

    @property
    def folds(self) -> Index:
        """Each row's fold, from 0, of shape (n,)."""
        return self._folds.labels.copy()

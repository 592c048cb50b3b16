"""The results of cross-validation."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from plskit._core.scaling import deviations
from plskit._data.labels import Names
from plskit._data.layout import Layout
from plskit._data.options import check_result_size, choice
from plskit._data.render import Columns, Printable, Shown, Table, as_notes, per_response
from plskit._engine.batch import HeldOut
from plskit._engine.training import TrainingSet
from plskit._folds.folds import Folds
from plskit._linalg.algebra import Array, Index, ratio, read_only
from plskit._linalg.matrix import spans
from plskit._linalg.sampling import scattered
from plskit._validation import selection
from plskit._validation.records import Records, padded
from plskit._validation.selection import RULES, Rule, RuleOrCount

_FOR_A_MEDIAN = 4000  # records


@dataclass(frozen=True, eq=False, repr=False)
class ValidationCurve(Printable):
    """The cross-validated error for each number of components, from 0.

    Attributes
    ----------
    method : str
    max_components : int
        The largest number of components validated, A.
    """

    method: str
    max_components: int
    layout: Layout
    design: Folds
    records: Records
    shuffled: Self | None = field(default=None, kw_only=True)  # if that one chooses
    judges: Self | None = field(default=None, kw_only=True)
    rules: ClassVar[tuple[Rule, ...]] = ("one_sigma", "minimum")  # the first is the default

    @classmethod
    def of(
        cls, method: str, count: int, training: TrainingSet, folds: Folds, records: Records
    ) -> Self:
        """Build from the records of one set of folds."""
        return cls(method, count, training.layout, folds, records)

    @staticmethod
    def width(m: int) -> int:
        """Return how many numbers `recorded` gives for a row and a count, with m responses."""
        return m

    @staticmethod
    def recorded(held: HeldOut, predictions: Array) -> Array:
        """Return what this kind of curve needs to know of held-out rows."""
        return predictions

    @property
    def for_choosing(self) -> Self:
        """The curve that the rules read."""
        return self.shuffled or self

    @property
    def y_names(self) -> Names | None:
        """The labels of the responses, if Y had any."""
        return self.layout.y_names

    @cached_property
    def rmse(self) -> Array:
        """RMSECV over all held-out predictions, of shape (A + 1, m), or (A + 1,) for a 1-D y."""
        return self._shaped(np.sqrt(self._mean_squares) * self.unit)

    @cached_property
    def q2(self) -> Array:
        """Q², 1 − RMSECV² / the variance of all rows, shaped as `rmse`; NaN for a constant."""
        return self._shaped(np.where(self._spread == 0, np.nan, 1 - self._mean_squares))

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of the curve should know, if anything."""
        fitted = self.records.fitted
        short = np.count_nonzero(fitted < self.max_components)
        if not short:
            return self.design.notes
        return (
            *self.design.notes,
            f"{short:,} of {len(fitted):,} folds hold fewer than {self.max_components} "
            f"components, the least {fitted.min()}: the rank of X is reached, or no "
            "covariance is left. Their later counts are copies of their last model.",
        )

    def select(self, rule: Rule | None = None) -> int:
        """Return the number of components that a rule chooses. Ties go to the smaller model.

        Several responses are pooled, each relative to its spread. Where the curve is that of blocks
        of batches or sites, the rule reads that of shuffled folds.

        Parameters
        ----------
        rule : {"robust", "one_sigma", "minimum", "randomization"}, optional
            The smallest model within half a standard error of the best, once wild errors are
            clipped; the smallest within one standard error; the least error itself; or the smallest
            model that van der Voet's test at 1% cannot tell from the best. By default "robust", and
            for classes and streams "one_sigma". A wrong class is never wild.
        """
        rule = self.rules[0] if rule is None else choice(rule, "rule", self.rules)
        curve = self.for_choosing
        return int(curve.counts(rule, curve.records.weights[None])[0, 0])

    def counts(self, rule: RuleOrCount, weights: Array) -> Index:
        """Return each candidate's count (B, C), under each row of weights (B, k) for the records.

        Under several, one sigma stands in for the randomization test.
        """
        records = self.records
        if not isinstance(rule, str):
            return np.full((len(weights), len(records.keeps)), min(rule, records.size - 1))
        loss, standard_error = self.losses(weights, robust=rule == "robust")
        if rule != "randomization" or len(weights) > 1:
            return selection.within(loss, standard_error * selection.ALLOWANCES[rule])
        units = self.design.units[self.design.splits.record_rows]
        by_record = records.by_candidate(self._record_losses()).swapaxes(0, 1)
        pairs = zip(loss[0], by_record, strict=True)
        return np.array([[selection.randomization(*pair, units) for pair in pairs]])

    def losses(self, weights: Array, robust: bool = False) -> tuple[Array, Array]:
        """Return the curves (B, C, size) that the rules read, and their standard errors."""
        mean, square = self._means(weights, robust, with_plain=True)
        samples = weights.sum(axis=1, keepdims=True)
        if robust:
            samples = samples * self.design.dependence.count / self.design.splits.n
        pooled = self._pooled(square)
        variance = np.maximum(pooled - self._pooled(np.square(mean, out=mean)), 0)
        variance /= np.maximum(samples - 1, 1)[..., None]
        return np.sqrt(pooled), np.sqrt(variance)

    def ranking(self, weights: Array) -> list[Array]:
        """Return what ranks the models (B, C, size): their loss, and then what breaks its ties."""
        return [self._pooled(self._means(weights)[-1])]

    def merits(self) -> Array:
        """Return for each place the statistic of a permutation test. Larger is better."""
        return np.asarray(np.mean(1 - self._mean_squares[:, self._spread > 0], axis=1))

    def to_dict(self) -> Columns:
        """Return the columns, for a dataframe."""
        return (
            {"components": np.arange(self.max_components + 1)}
            | per_response("RMSECV", self.rmse, self.y_names)
            | per_response("Q²", self.q2, self.y_names)
        )

    def errors_as(self, title: str) -> Columns:
        """Return the errors that the rules read, as columns with this title."""
        return per_response(title, self.rmse, self.y_names)

    def describe_folds(self) -> str:
        """Describe the folds in a few words."""
        return self.design.describe(self.records.row_weights > 0)

    def shown(self) -> Shown:
        """Return the lines and tables to print."""
        columns = self.to_dict()
        if self.shuffled:
            columns |= self.shuffled.errors_as("shuffled")
        choices = {rule: self.select(rule) for rule in self.rules}
        columns["chosen by"] = [
            ", ".join(rule for rule, count in choices.items() if count == a)
            for a in columns["components"]
        ]
        title = f"{self.method.upper()} cross-validation in {self.describe_folds()}"
        return [title, Table(columns, most=201), *as_notes(self.notes)]

    @cached_property
    def _spread(self) -> Array:
        return deviations(self.records.all_Y, self.records.row_weights)

    @cached_property
    def unit(self) -> Array:
        """What the errors of each response are measured against: its deviation, or else 1."""
        return np.where(self._spread == 0, 1, self._spread)

    def relative_errors(self, least_rows: int = 1) -> Iterator[tuple[slice, Array]]:
        """Yield the errors (k, m, A + 1) over each response's spread, and 0 in any gap."""
        predictions, Y = self.records.predictions, self.records.Y
        per_unit = (1 / self.unit).repeat(predictions.shape[-1]).reshape(predictions.shape[1:])
        for some in spans(len(Y), max((1 << 16) // per_unit.size, least_rows)):
            errors = predictions[some] - Y[some, :, None]
            errors *= per_unit
            if (absent := np.isnan(errors[..., 0])).any():
                errors[absent] = 0
            yield some, errors

    @cached_property
    def _mean_squares(self) -> Array:
        """Those of the relative errors, of shape (A + 1, m)."""
        squares = self._means(self.records.weights[None])[-1, 0].T
        is_tested = self.records.weights @ ~np.isnan(self.records.Y) > 0
        return np.asarray(np.where(is_tested, squares, np.nan))

    def _means(self, weights: Array, robust: bool = False, with_plain: bool = False) -> Array:
        """Return those (1 or 2, B, m, A + 1) of the squared relative errors, after any plain."""
        _, m, size = self.records.predictions.shape
        sums = np.zeros((1 + with_plain, len(weights), m * size))
        for some, errors in self.relative_errors(least_rows=4 * len(weights)):
            if robust:
                np.clip(errors, -self._clipping_bounds, self._clipping_bounds, out=errors)
            errors = errors.reshape(-1, m * size)
            if with_plain:
                sums[0] += weights[:, some] @ errors
            sums[-1] += weights[:, some] @ np.square(errors, out=errors)
        means = sums.reshape(*sums.shape[:2], m, size)
        means *= ratio(np.ones(1), weights @ ~np.isnan(self.records.Y))[..., None]
        return means

    def _pooled(self, by_response: Array) -> Array:
        """Add up (B, m, A + 1) over the responses that vary, and part it by candidate."""
        if by_response.shape[1] == 1 and self._spread[0]:
            return self.records.by_candidate(by_response[:, 0])
        return self.records.by_candidate(by_response[:, self._spread > 0].sum(axis=1))

    @cached_property
    def _clipping_bounds(self) -> Array:
        """The sizes (m, A + 1) beyond which relative errors are wild."""
        records = self.records
        some = scattered(len(records.Y), _FOR_A_MEDIAN)
        bounds = np.zeros(records.predictions.shape[1:])
        for j, y in enumerate(records.Y[some].T):
            weights = records.weights[some] * ~np.isnan(y)
            errors = (records.predictions[some, j] - y[:, None]) / self.unit[j]
            bounds[j] = selection.clipping_bounds(errors, weights) if weights.any() else np.inf
        return bounds

    def _record_losses(self) -> Array:
        losses = [np.square(errors).sum(axis=1) for _, errors in self.relative_errors()]
        return np.asarray(np.concatenate(losses) * self.records.weights[:, None])

    def _shaped(self, by_count: Array) -> Array:
        return read_only(self.layout.shaped(padded(by_count, self.max_components + 1, axis=0)))


class CrossValidation(ValidationCurve):
    """What `cross_validate` returns: a `ValidationCurve` with each row's prediction and fold."""

    rules = RULES

    @property
    def predictions(self) -> Array:
        """Each row's first held-out prediction, or NaN, of shape (A + 1, n, m) or (A + 1, n)."""
        Y = self.records.all_Y
        size = Y.size * (self.max_components + 1)
        check_result_size(size, "The predictions", "Lower max_components.")
        return self._shaped(self.records.predictions[: len(Y)].transpose(2, 0, 1))

    @property
    def folds(self) -> Index:
        """The fold, from 0, that first holds out each row, or −1 if none does, of shape (n,)."""
        splits = self.design.splits
        return splits.record_folds[: splits.n].copy()

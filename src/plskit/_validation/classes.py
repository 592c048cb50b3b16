"""Cross-validation judged by the balanced error."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from plskit._data.options import are_counts
from plskit._data.render import Columns
from plskit._engine.batch import HeldOut
from plskit._engine.training import TrainingSet
from plskit._folds.folds import Folds
from plskit._linalg.algebra import Array, Index, ratio, read_only
from plskit._model.discriminant import Geometry
from plskit._model.roc import mean_auc
from plskit._validation.curve import CrossValidation
from plskit._validation.records import Records, at_count, padded
from plskit._validation.selection import ALLOWANCES, RuleOrCount, within

_UNEVEN = 1.5  # priors that differ by less hardly move a decision


@dataclass(frozen=True, eq=False, repr=False)
class ClassValidation(CrossValidation):
    """The `cv` of a `Classifier`. Its rules read `balanced_error`; `q2` is the dummies'."""

    rules = ("one_sigma", "robust", "minimum", "randomization")

    row_codes: Index  # (n,), each row's class
    priors: Array  # (K,)

    @classmethod
    def of(
        cls, method: str, count: int, training: TrainingSet, folds: Folds, records: Records
    ) -> Self:
        """Build from the records of one set of folds."""
        assert training.classes is not None
        assert training.priors is not None
        return cls(
            method, count, training.layout, folds, records, training.classes, training.priors
        )

    @staticmethod
    def width(m: int) -> int:
        """Return how many numbers `recorded` gives for a row and a count, with m dummies."""
        return m + max(m, 2) + 1

    @staticmethod
    def recorded(held: HeldOut, predictions: Array) -> Array:
        """Return the dummies, each class's log-likelihood, and how far the model parts them."""
        *rows, m, size = predictions.shape
        values = np.zeros((*rows, ClassValidation.width(m), size))
        values[..., :m, :] = predictions
        if size > 1:
            geometry = Geometry.from_regression(held.regression)
            values[..., m:-1, 1:] = geometry.log_likelihoods(held.regression.whitened(held.T)).mT
            values[..., -1, 1:] = geometry.separations()[..., None, :]
        return values

    @property
    def log_likelihoods(self) -> Array:
        """Those of each record, of shape (k, K, A + 1)."""
        return self.records.values[:, -1 - len(self.priors) : -1]

    @property
    def separations(self) -> Array:
        """That of the classes in the model that made each record, of shape (k, A + 1)."""
        return self.records.values[:, -1]

    @cached_property
    def codes(self) -> Index:
        """Each record's class, of shape (k,)."""
        return self.row_codes[self.design.splits.record_rows]

    @property
    def balanced_error(self) -> Array:
        """The mean share of each class that LDA on the scores misses, of shape (A + 1,)."""
        return read_only(
            padded(self.losses(self.records.weights[None])[0].ravel(), self.max_components + 1)
        )

    def to_dict(self) -> Columns:
        """Return the columns, for a dataframe."""
        columns = {k: v for k, v in super().to_dict().items() if not k.startswith("RMSECV")}
        return {"components": None, "balanced error": self.balanced_error} | columns

    def errors_as(self, title: str) -> Columns:
        """Return the errors that the rules read, as a column with this title."""
        return {title: self.balanced_error}

    @cached_property
    def shares(self) -> Array:
        """Each class's share of the rows, of shape (K,)."""
        weights = self.records.row_weights
        return np.asarray(np.bincount(self.row_codes, weights) / weights.sum())

    @cached_property
    def prior_share(self) -> float:
        """What always stays with the priors: few rows cannot show that a mistake is very rare."""
        samples = np.count_nonzero(np.bincount(self.design.units, self.records.row_weights))
        are_rows = self.design.dependence.kind == "rows"
        return float(1 / (2 + (self.records.weights.sum() if are_rows else samples)))

    def evidence(self, place: int) -> Array:
        """Return the log-likelihoods (k, K) at a place, over each model's separation.

        A model of fewer rows overfits more and is surer of itself, so folds differ in scale.
        """
        separations = at_count(self.separations, place)[:, None]
        return np.nan_to_num(ratio(at_count(self.log_likelihoods, place), separations))

    def counts(self, rule: RuleOrCount, weights: Array) -> Index:
        """Return each candidate's count (B, C), under each row of weights (B, k) for the records.

        The evidence for a rare class may change no decision. It still counts if it would at equal
        priors, since it changes the probabilities.
        """
        counts = super().counts(rule, weights)
        is_even = self.priors.max() <= _UNEVEN * self.priors.min()
        if is_even or counts.all() or not isinstance(rule, str):
            return counts
        loss, standard_error = self._balanced(self._wrong_at_equal_priors, weights)
        return np.where(counts, counts, within(loss, standard_error * ALLOWANCES[rule]))

    def losses(self, weights: Array, robust: bool = False) -> tuple[Array, Array]:
        """Return the balanced errors (B, C, size) and their standard errors. No mistake is wild."""
        return self._balanced(self._wrong, weights)

    def ranking(self, weights: Array) -> list[Array]:
        """Of models with equal errors, the sparser wins, and then that whose dummies fit better."""
        records = self.records
        loss = self.losses(weights)[0].round(12)
        dense = (np.inf,) * (records.size - 1)
        nonzeros = [
            padded(np.cumsum([0.0, *(keep or dense)]), records.size) for keep in records.keeps
        ]
        squares = sum(
            weights[:, some] @ np.square(e).sum(axis=1) for some, e in self.relative_errors()
        )
        return [
            loss,
            np.broadcast_to(nonzeros, loss.shape),
            records.by_candidate(np.asarray(squares)),
        ]

    def merits(self) -> Array:
        """Return the AUC at each place."""
        evidence = map(self.evidence, range(self.separations.shape[1]))
        return np.array([mean_auc(margins(e), self.codes, self.records.weights) for e in evidence])

    def _balanced(self, wrong: Array, weights: Array) -> tuple[Array, Array]:
        members = [np.flatnonzero(self.codes == code) for code in range(len(self.priors))]
        sizes = np.array([weights[:, own].sum(axis=-1) for own in members])[..., None, None]
        missed = np.array([weights[:, own] @ wrong[own] for own in members])
        errors = ratio(self.records.by_candidate(missed), sizes)
        present = np.maximum(np.count_nonzero(sizes, axis=0), 1)
        loss = errors.sum(axis=0) / present
        # The error of the best model, since a model that names one class always has none.
        at_best = np.take_along_axis(errors, loss.argmin(axis=-1)[None, ..., None], -1)
        samples = sizes * self._samples_per_weight[:, None, None, None]
        variance = ratio(np.abs(at_best * (1 - at_best)), samples).sum(axis=0)
        return loss, np.sqrt(variance) / present

    @cached_property
    def _samples_per_weight(self) -> Array:
        """Weights that balance the classes add no evidence."""
        weights = self.records.row_weights
        return np.ones(1) if are_counts(weights) else 1 / class_weights(self.row_codes, weights)

    def _missed(self, priors: Array) -> Array:
        """Tell whether plain discriminant analysis misses each record, of shape (k, A + 1)."""
        scores = self.log_likelihoods
        best = scores[:, 0] + np.log(priors[0])
        winner = np.zeros(best.shape, dtype=np.int32)
        for k in range(1, len(priors)):
            score = scores[:, k] + np.log(priors[k])
            np.copyto(winner, k, where=score > best)
            np.maximum(best, score, out=best)
        return np.asarray(winner != self.codes[:, None], dtype=np.float64)

    @cached_property
    def _wrong(self) -> Array:
        return self._missed(self.priors)

    @cached_property
    def _wrong_at_equal_priors(self) -> Array:
        return self._missed(np.ones(len(self.priors)))

    def _record_losses(self) -> Array:
        weights = self.records.weights
        sizes = np.bincount(self.codes, weights).astype(np.float64)
        return np.asarray(self._wrong * ratio(weights, sizes[self.codes])[:, None])


def class_weights(codes: Index, weights: Array) -> Array:
    """Return the mean of the positive weights in each class."""
    return np.bincount(codes, weights) / np.maximum(np.bincount(codes, weights > 0), 1)


def margins(evidence: Array) -> Array:
    """Return by how much each class's evidence (n, K) exceeds the best of the others'."""
    second, best = np.partition(evidence, -2, axis=1)[:, -2:].T[..., None]
    return np.asarray(evidence - np.where(evidence == best, second, best))

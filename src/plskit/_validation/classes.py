"""Cross-validation judged by the balanced error."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plskit._data.options import Progress, are_counts
from plskit._data.render import Columns
from plskit._engine.batch import HeldOut
from plskit._linalg.algebra import Array, Index, Mask, ratio, read_only
from plskit._model.discriminant import Geometry
from plskit._validation.cross_validation import Study, Validation
from plskit._validation.curve import CrossValidation
from plskit._validation.held_out import padded


@dataclass(frozen=True, eq=False, repr=False)
class ClassValidation(CrossValidation):
    """The `cv` of a `Classifier`. Its rules read `balanced_error`; `q2` is the dummies'."""

    rules = ("one_sigma", "minimum", "randomization")

    row_codes: Index  # (n,), each row's class
    priors: Array  # (K,)
    log_likelihoods: Array  # (k, A + 1, K), for each record
    separations: Array  # (k, A + 1), of the classes in the model that made each record
    nonzeros: Array  # (A + 1,), of the weights so far if they are sparse, and else infinite

    @cached_property
    def codes(self) -> Index:
        """Each record's class, of shape (k,)."""
        return self.row_codes[self.design.splits.record_rows]

    @property
    def balanced_error(self) -> Array:
        """The mean share of each class that LDA on the scores misses, of shape (A + 1,)."""
        return read_only(padded(self._loss[0], self.max_components + 1))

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

    @cached_property
    def squared_errors(self) -> Array:
        """Those of each record's dummies, of shape (k, A + 1)."""
        errors = np.nan_to_num(self.records.predictions - self.records.Y[..., None])
        return np.asarray(np.square(errors).sum(axis=1))

    def evidence(self, count: int) -> Array:
        """Return the log-likelihoods (k, K) with this count, over each model's separation.

        A model of fewer rows overfits more and is surer of itself, so folds differ in scale.
        """
        count = min(count, self.separations.shape[1] - 1)
        return ratio(self.log_likelihoods[:, count], self.separations[:, count, None])

    def loss_of(self, weights: Array, equal_priors: bool = False) -> tuple[Array, Array]:
        """Return the balanced error (..., A + 1) under weights (..., k), and its standard error."""
        wrong = self._wrong_at_equal_priors if equal_priors else self._wrong
        members = [np.flatnonzero(self.codes == code) for code in range(len(self.priors))]
        sizes = np.stack([weights[..., own].sum(axis=-1) for own in members], axis=-1)
        missed = np.stack([weights[..., own] @ wrong[own] for own in members], axis=-2)
        errors = ratio(missed, sizes[..., None])
        present = np.maximum(np.count_nonzero(sizes, axis=-1, keepdims=True), 1)
        loss = errors.sum(axis=-2) / present
        # The error of the best model, since a model that names one class always has none.
        at_best = np.take_along_axis(errors, loss.argmin(axis=-1)[..., None, None], -1)[..., 0]
        samples = sizes * self._samples_per_weight
        variance = ratio(np.abs(at_best * (1 - at_best)), samples).sum(axis=-1, keepdims=True)
        return loss, np.sqrt(variance) / present

    @cached_property
    def _samples_per_weight(self) -> Array:
        """Weights that balance the classes add no evidence."""
        weights = self.records.row_weights
        return np.ones(1) if are_counts(weights) else 1 / class_weights(self.row_codes, weights)

    def _missed(self, priors: Array) -> Array:
        """Tell whether plain discriminant analysis misses each record, of shape (k, A + 1)."""
        scores = self.log_likelihoods
        best = scores[..., 0] + np.log(priors[0])
        winner = np.zeros(best.shape, dtype=np.int32)
        for k in range(1, len(priors)):
            score = scores[..., k] + np.log(priors[k])
            np.copyto(winner, k, where=score > best)
            np.maximum(best, score, out=best)
        return np.asarray(winner != self.codes[:, None], dtype=np.float64)

    @cached_property
    def _wrong(self) -> Array:
        return self._missed(self.priors)

    @cached_property
    def _wrong_at_equal_priors(self) -> Array:
        return self._missed(np.ones(len(self.priors)))

    @cached_property
    def _loss(self) -> tuple[Array, Array | float]:
        return self.loss_of(self.records.weights)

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


def mean_auc(scores: Array, codes: Index, weights: Array) -> float:
    """Return the mean area under each class's ROC curve against the rest, from scores (n, K)."""
    areas = []
    for code in range(scores.shape[1]) if scores.shape[1] > 2 else [1]:
        false, true = roc_curve(scores[:, code], codes == code, weights)
        areas.append(float(np.trapezoid(true, false)))
    return float(np.nanmean(areas)) if not np.isnan(areas).all() else np.nan


def roc_curve(scores: Array, members: Mask, weights: Array) -> tuple[Array, Array]:
    """Return the shares of the other rows, and of a class's members, above each threshold."""
    ranks = np.unique(-scores, return_inverse=True)[1]
    false = np.append(0, np.bincount(ranks, weights * ~members).cumsum())
    true = np.append(0, np.bincount(ranks, weights * members).cumsum())
    return false / (false[-1] or np.nan), true / (true[-1] or np.nan)


def validate_classes(
    study: Study, count: int, priors: Array, progress: Progress = None, keep: bool = False
) -> tuple[ClassValidation, Validation]:
    """Cross-validate the dummies, and with each fold's model its discriminant analysis."""
    training = study.training
    assert training.target is not None
    n, p = training.shape
    size = min(count, n, n if study.recipe.steps else p)
    classes = max(2, training.Y.shape[1])
    log_likelihoods = np.zeros((len(study.folds.splits.record_rows), size + 1, classes))
    separations = np.zeros(log_likelihoods.shape[:2])

    def watch(held: HeldOut) -> None:
        if not held.T.shape[-1]:
            return
        geometry = Geometry.from_regression(held.regression)
        found = geometry.log_likelihoods(held.regression.whitened(held.T))
        log_likelihoods[held.records, 1:] = padded(found, size, axis=-2)
        separations[held.records, 1:] = padded(geometry.separations(), size)[..., None, :]

    validation = study.validate(count, progress, keep, watch)
    cv = ClassValidation(
        **vars(validation.cv),
        row_codes=training.target,
        priors=priors,
        log_likelihoods=log_likelihoods,
        separations=separations,
        nonzeros=np.cumsum([0, *(study.recipe.keep_for(size) or [np.inf] * size)], dtype=float),
    )
    return cv, validation

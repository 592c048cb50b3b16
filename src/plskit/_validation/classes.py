"""Cross-validation judged by the balanced error."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plskit._data.options import Progress
from plskit._data.render import Columns
from plskit._engine.engine import Refit
from plskit._engine.fits import Fits, HeldOut
from plskit._engine.space import Space
from plskit._linalg.algebra import Array, Index, read_only
from plskit._model.discriminant import Geometry, with_first_class
from plskit._validation.cross_validation import Study
from plskit._validation.curve import CrossValidation
from plskit._validation.held_out import padded


@dataclass(frozen=True, eq=False, repr=False)
class ClassValidation(CrossValidation):
    """The `cv` of a `Classifier`. Its rules read `balanced_error`; `q2` is the dummies'."""

    row_codes: Index  # (n,), each row's class
    log_likelihoods: Array  # (k, A + 1, K), for each record
    separations: Array  # (k, A + 1), of the classes in the model that made each record

    @cached_property
    def codes(self) -> Index:
        """Each record's class, of shape (k,)."""
        return self.row_codes[self.design.splits.record_rows]

    @cached_property
    def priors(self) -> Array:
        """Each class's share of the rows, of shape (K,)."""
        sizes = np.bincount(self.row_codes, self.records.row_weights)
        return np.asarray(sizes / sizes.sum())

    @property
    def balanced_error(self) -> Array:
        """The mean share of each class that LDA on the scores misses, of shape (A + 1,)."""
        return read_only(padded(self._loss[0], self.max_components + 1))

    def to_dict(self) -> Columns:
        """Return the columns, as ``pandas.DataFrame`` and ``polars.DataFrame`` accept them."""
        columns = {k: v for k, v in super().to_dict().items() if not k.startswith("RMSECV")}
        return {"components": None, "balanced error": self.balanced_error} | columns

    @cached_property
    def _held_sizes(self) -> Array:
        return np.bincount(self.codes, self.records.weights).astype(np.float64)

    @cached_property
    def _wrong(self) -> Array:
        """Whether plain discriminant analysis misses each record, of shape (k, A + 1)."""
        scores = self.log_likelihoods
        priors = np.log(self.priors)
        best = scores[..., 0] + priors[0]
        winner = np.zeros(best.shape, dtype=np.int32)
        for k in range(1, len(priors)):
            score = scores[..., k] + priors[k]
            np.copyto(winner, k, where=score > best)
            np.maximum(best, score, out=best)
        return np.asarray(winner != self.codes[:, None], dtype=np.float64)

    @cached_property
    def _loss(self) -> tuple[Array, Array | float]:
        sizes = self._held_sizes
        members = with_first_class(self.records.Y, 1).T * self.records.weights
        errors = members @ self._wrong / sizes[:, None]
        loss = errors.mean(axis=0)
        # The error of the best model, since a model that names one class always has none.
        at_best = errors[:, loss.argmin()]
        return loss, float(np.sqrt(np.abs(at_best * (1 - at_best)) @ (1 / sizes)) / len(sizes))

    def _record_losses(self) -> Array:
        return self._wrong * (self.records.weights / self._held_sizes[self.codes])[:, None]


def validate_classes(
    study: Study, count: int, progress: Progress, with_distances: bool
) -> tuple[ClassValidation, Space | None]:
    """Cross-validate the dummies, and with each fold's model its discriminant analysis."""
    training = study.training
    assert training.target is not None
    n, p = training.shape
    size = min(count, n, n if study.recipe.steps else p)
    classes = max(2, training.Y.shape[1])
    log_likelihoods = np.zeros((len(study.folds.splits.record_rows), size + 1, classes))
    separations = np.zeros(log_likelihoods.shape[:2])

    def watch(fits: Fits, held: HeldOut) -> None:
        if not held.T.shape[-1]:
            return
        if isinstance(fits, Refit):
            geometry = Geometry.from_fit(fits.fit)
        else:
            geometry = Geometry.from_regression(held.regression)
        found = geometry.log_likelihoods(held.regression.whitened(held.T))
        log_likelihoods[held.records, 1:] = padded(found, size, axis=-2)
        separations[held.records, 1:] = padded(geometry.separations(), size)[..., None, :]

    validation = study.validate(count, progress, with_distances, watch)
    cv = ClassValidation(
        **vars(validation.cv),
        row_codes=training.target,
        log_likelihoods=log_likelihoods,
        separations=separations,
    )
    return cv, validation.space

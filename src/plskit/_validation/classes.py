"""Cross-validation judged by the balanced error."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plskit._data.options import Progress
from plskit._data.render import Columns
from plskit._engine.training import Problem
from plskit._linalg.algebra import Array, Index, read_only
from plskit._model.discriminant import Geometry, with_first_class
from plskit._validation.cross_validation import Run, validate
from plskit._validation.curve import CrossValidation
from plskit._validation.fits import Fits, Refit
from plskit._validation.folds import Folds


@dataclass(frozen=True, eq=False, repr=False)
class ClassValidation(CrossValidation):
    """The `cv` of a `Classifier`. Its rules read `balanced_error`; `q2` is the dummies'."""

    _log_likelihoods: Array  # (n, A + 1, K)
    _separations: Array  # (n, A + 1), of the model that held out each row
    _codes: Index

    @cached_property
    def _class_weights(self) -> Array:
        return np.bincount(self._codes, self._weights).astype(np.float64)

    @cached_property
    def _wrong(self) -> Array:
        """Whether plain discriminant analysis misses each row, of shape (n, A + 1)."""
        scores, priors = self._log_likelihoods, np.log(self._class_weights)
        best, winner = scores[..., 0] + priors[0], np.zeros(scores.shape[:2], dtype=np.int32)
        for k in range(1, len(priors)):
            score = scores[..., k] + priors[k]
            np.copyto(winner, k, where=score > best)
            np.maximum(best, score, out=best)
        return np.asarray(winner != self._codes[:, None], dtype=np.float64)

    @cached_property
    def _loss(self) -> tuple[Array, Array | float]:
        sizes = self._class_weights
        errors = (with_first_class(self._Y, 1).T * self._weights) @ self._wrong / sizes[:, None]
        loss = errors.mean(axis=0)
        # The error of the best model, since a model that names one class always has none.
        at_best = errors[:, loss.argmin()]
        return loss, float(np.sqrt(np.abs(at_best * (1 - at_best)) @ (1 / sizes)) / len(sizes))

    def _row_losses(self) -> Array:
        return self._wrong * (self._weights / self._class_weights[self._codes])[:, None]

    @property
    def balanced_error(self) -> Array:
        """The mean share of each class that LDA on the scores misses, of shape (A + 1,)."""
        return read_only(self._padded(self._loss[0]))

    def to_dict(self) -> Columns:
        """Return the columns, as ``pandas.DataFrame`` and ``polars.DataFrame`` accept them."""
        columns = {k: v for k, v in super().to_dict().items() if not k.startswith("RMSECV")}
        return {"components": None, "balanced error": self.balanced_error} | columns


def validate_classes(
    problem: Problem, folds: Folds, count: int, progress: Progress, with_distances: bool
) -> tuple[ClassValidation, Run]:
    """Cross-validate the dummies, and with each fold's model its discriminant analysis."""
    codes = problem.target
    held = min(count, len(codes)) if problem.pending else min(count, *problem.shape)
    scores = np.zeros((len(codes), held + 1, max(2, problem.Y.shape[1])))
    separations = np.zeros(scores.shape[:2])

    def watch(fits: Fits, rows: Index, T: Array) -> None:
        fitted = T.shape[-1]
        if isinstance(fits, Refit):
            geometry = Geometry.from_fit(fits.fitted, fitted)
        else:
            geometry = Geometry.from_loadings(fits.norms, fits.loadings, fits.y_mean, fits.total)
        scores[rows, 1 : fitted + 1] = geometry.log_likelihoods(fits.whitened(T))
        separations[rows, 1 : fitted + 1] = geometry.separations()[..., None, :]
        for M in (scores, separations) if fitted < held else ():
            M[rows, fitted + 1 :] = M[rows, fitted : fitted + 1]

    run = validate(problem, folds, count, progress, with_distances, watch)
    cv = ClassValidation(
        **vars(run.cv), _log_likelihoods=scores, _separations=separations, _codes=codes
    )
    return cv, run._replace(cv=cv)

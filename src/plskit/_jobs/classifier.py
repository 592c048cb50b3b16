"""`Classifier`: a validated PLS-DA model, with its figures of merit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plskit._data.arrays import TableLike
from plskit._data.options import Groups, LabelsLike
from plskit._data.render import Columns, Shown, as_notes
from plskit._jobs.validated import Validated
from plskit._linalg.algebra import Array
from plskit._model.class_model import ClassModel
from plskit._model.class_performance import ClassPerformance
from plskit._validation.classes import (
    ClassValidation,
)


@dataclass(frozen=True, eq=False, repr=False)
class Classifier(Validated):
    """What `classify` returns. Every figure of merit comes from the out-of-fold rows.

    Each of those is judged with the components that the other folds would have chosen.

    Attributes
    ----------
    cv : ClassValidation
    decomposition : Decomposition
        The fit to the dummy responses.
    model : ClassModel
    rule : str or None
    notes : tuple of str
    search : Search or None
    """

    cv: ClassValidation
    performance: ClassPerformance

    @property
    def model(self) -> ClassModel:
        """All that prediction needs, with limits from the out-of-fold rows."""
        assert isinstance(self.decomposition.model, ClassModel)
        return self.decomposition.model

    @cached_property
    def cv_proba(self) -> Array:
        """Each training row's first out-of-fold probabilities (n, K), or NaN if it has none."""
        assert self.performance.rows is not None
        folds = self.cv.folds
        return np.where(folds[:, None] < 0, np.nan, self.performance.rows[0][: len(folds)])

    @property
    def classes(self) -> NDArray[Any]:
        """The labels (K,): in a categorical's own order, or else sorted if they can be."""
        return self.model.classes

    def predict(self, X: TableLike) -> NDArray[Any]:
        """Return the most probable label (n,) of raw rows X (n, p)."""
        return self.model.predict(X)

    def predict_proba(self, X: TableLike) -> Array:
        """Return the calibrated probabilities (n, K) of `classes`, for raw rows X (n, p)."""
        return self.model.predict_proba(X)

    def transform(self, X: TableLike) -> Array:
        """Return the scores (n, A) of raw rows X (n, p)."""
        return self.model.transform(X)

    @property
    def confusion(self) -> NDArray[Any]:
        """The cross-validated confusion matrix (K, K): true classes by row, predicted by column."""
        return self.performance.confusion

    @property
    def sensitivity(self) -> Array:
        """The share of each class that is found, of shape (K,)."""
        return self.performance.sensitivity

    @property
    def specificity(self) -> Array:
        """The share of the other classes' rows that is kept out of each class, of shape (K,)."""
        return self.performance.specificity

    @property
    def accuracy(self) -> float:
        """The share of rows that get their own label."""
        return self.performance.accuracy

    @property
    def balanced_accuracy(self) -> float:
        """The mean sensitivity, which is 1 / K by chance."""
        return self.performance.balanced_accuracy

    @property
    def auc(self) -> float:
        """The area under the ROC curve, or the mean of those of each class against the rest."""
        return self.performance.auc

    def report(
        self, X: TableLike | None = None, labels: LabelsLike | None = None, *, groups: Groups = None
    ) -> ClassPerformance:
        """Return the figures of merit on a test set, or else those of the validation.

        Parameters
        ----------
        X : array or dataframe of shape (k, p), optional
        labels : array of shape (k,), optional
        groups : array of shape (k,), optional
            The test rows of one sample, which then count as one together. Without it, each row
            counts, and the result says if some look like replicates.

        Returns
        -------
        ClassPerformance
        """
        if X is None and labels is None and groups is None:
            return self.performance
        return self.model.report(X, labels, groups)

    def to_dict(self) -> Columns:
        """Return one line per class, as columns for a dataframe."""
        return self.performance.to_dict()

    def shown(self) -> Shown:
        """Return the lines and tables to print."""
        figures = self.performance.shown()
        return [
            *self._heading("classifier"),
            *figures,
            *self._left_out_line(),
            *as_notes(self.notes),
        ]

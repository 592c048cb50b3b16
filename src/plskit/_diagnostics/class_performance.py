"""The figures of merit of a classifier."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plskit._data.labels import as_names
from plskit._data.render import Columns, Printable, Shown, Table, titles
from plskit._linalg.algebra import Array, Index
from plskit._validation.classes import mean_auc


@dataclass(frozen=True, eq=False, repr=False)
class ClassPerformance(Printable):
    """What `Classifier.report` returns. A figure is NaN for a class that has no row.

    Attributes
    ----------
    classes : ndarray of shape (K,)
    codes : ndarray of shape (n,)
        The position of each row's true class.
    probabilities : ndarray of shape (n, K)
    weights : ndarray of shape (n,)
    source : str
        Which rows these are.
    """

    classes: NDArray[Any]
    codes: Index
    probabilities: Array
    weights: Array
    source: str

    @cached_property
    def confusion(self) -> NDArray[Any]:
        """The confusion matrix (K, K): true classes by row, predicted by column."""
        k = len(self.classes)
        cells = self.codes * k + self.probabilities.argmax(axis=1)
        counts = np.bincount(cells, self.weights, k * k).reshape(k, k)
        return counts.astype(np.intp) if np.isin(self.weights, (0, 1)).all() else counts

    @property
    def sensitivity(self) -> Array:
        """The share of each class that is found, of shape (K,)."""
        return _share(self.confusion.diagonal(), self.confusion.sum(axis=1))

    @property
    def specificity(self) -> Array:
        """The share of the other classes' rows that is kept out of each class, of shape (K,)."""
        confusion = self.confusion
        intruders = confusion.sum(axis=0) - confusion.diagonal()
        return 1 - _share(intruders, confusion.sum() - confusion.sum(axis=1))

    @property
    def accuracy(self) -> float:
        """The share of rows that get their own label."""
        return float(self.confusion.trace() / self.confusion.sum())

    @property
    def balanced_accuracy(self) -> float:
        """The mean sensitivity, which is 1 / K by chance."""
        return float(np.nanmean(self.sensitivity))

    @property
    def beats_chance(self) -> bool:
        """Whether the AUC is clearly above ½. A validated one varies more than a test set's."""
        sizes = self.confusion.sum(axis=1)
        standard_error = np.sqrt(np.mean(1 / sizes + 1 / (sizes.sum() - sizes)) / 12)
        return bool(self.auc - 0.5 > 2.5 * standard_error)

    @cached_property
    def auc(self) -> float:
        """The area under the ROC curve, or the mean of those of each class against the rest."""
        return mean_auc(self.probabilities, self.codes, self.weights)

    def to_dict(self) -> Columns:
        """Return one line per class, as columns for a dataframe."""
        names = titles(as_names(self.classes), len(self.classes), "class")
        counts = {
            f"as {name}": column for name, column in zip(names, self.confusion.T, strict=True)
        }
        rates = {"sensitivity": self.sensitivity, "specificity": self.specificity}
        return {"class": names} | counts | rates

    def shown(self) -> Shown:
        """Return the lines and tables to print."""
        figures = f"{self.accuracy:.3f}, balanced {self.balanced_accuracy:.3f}, AUC {self.auc:.3f}"
        return [f"{self.source} accuracy {figures}", Table(self.to_dict(), most=40)]


def _share(part: Array, whole: Array) -> Array:
    return np.asarray(part / np.where(whole > 0, whole, np.nan))

"""The figures of merit of a classifier."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plskit._data.labels import as_names
from plskit._data.options import are_counts
from plskit._data.render import Columns, Printable, Shown, Table, titles
from plskit._linalg.algebra import Array, Index
from plskit._model.roc import auc_interval, mean_auc

VALIDATED = "Cross-validated"


@dataclass(frozen=True, eq=False, repr=False)
class ClassPerformance(Printable):
    """What `report` returns for classes. A figure is NaN for a class that has no row.

    Attributes
    ----------
    classes : ndarray of shape (K,)
    confusion : ndarray of shape (K, K)
        True classes by row, predicted by column.
    auc : float
        The area under the ROC curve, or the mean of those of each class against the rest.
    samples : ndarray of shape (K,)
        How many samples each class has. The scans of one count once.
    source : str
        Which rows these are.
    """

    classes: NDArray[Any]
    confusion: NDArray[Any]
    auc: float
    samples: Array
    source: str
    rows: tuple[Array, Index, Array] | None = None  # probabilities, true codes and weights

    @classmethod
    def of(
        cls,
        classes: NDArray[Any],
        rows: tuple[Array, Index, Array],
        units: Index,
        source: str = VALIDATED,
    ) -> ClassPerformance:
        """Summarise rows, given the sample (n,) that each belongs to."""
        probabilities, codes, weights = rows
        k = len(classes)
        cells = codes * k + probabilities.argmax(axis=1)
        confusion = as_counts(np.bincount(cells, weights, k * k).reshape(k, k))
        distinct = np.unique((units * k + codes)[weights > 0])
        samples = np.bincount(distinct % k, minlength=k).astype(np.float64)
        return cls(classes, confusion, mean_auc(*rows), samples, source, rows)

    @property
    def auc_interval(self) -> tuple[float, float]:
        """The ends of a 95% interval for the AUC, which counts samples and not scans."""
        return auc_interval(self.auc, self.samples)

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
        figures += " (95%: {:.3f} to {:.3f})".format(*self.auc_interval)
        return [f"{self.source} accuracy {figures}", Table(self.to_dict(), most=40)]


def as_counts(sums: NDArray[Any]) -> NDArray[Any]:
    """Return sums of weights as whole numbers, if they are."""
    return sums.astype(np.intp) if are_counts(sums) else sums


def _share(part: Array, whole: Array) -> Array:
    return np.asarray(part / np.where(whole > 0, whole, np.nan))

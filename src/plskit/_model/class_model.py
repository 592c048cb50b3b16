"""`ClassModel`: a `Model` that answers with labels."""

from dataclasses import dataclass, fields
from typing import Any

from numpy.typing import NDArray

from plskit._data.arrays import TableLike
from plskit._data.labels import listing
from plskit._data.render import Shown
from plskit._linalg.algebra import Array
from plskit._model.discriminant import Discriminant
from plskit._model.model import Model


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClassModel(Model):
    """The `Model` of a `Classifier`, and what `load` returns for one.

    `coef` and the values of `assess` refer to the dummy responses: one per class, or for two
    classes a single one that is 1 for the second.

    Attributes
    ----------
    classes : ndarray of shape (K,)
    """

    classes: NDArray[Any]
    discriminant: Discriminant

    @classmethod
    def of(cls, model: Model, classes: NDArray[Any], discriminant: Discriminant) -> ClassModel:
        """Add the classes and their rule to a model of the dummies."""
        shared = {field.name: getattr(model, field.name) for field in fields(model)}
        return cls(**shared, classes=classes, discriminant=discriminant)

    def predict_proba(self, X: TableLike) -> Array:
        """Return the calibrated probabilities (n, K) of `classes`, for raw rows X (n, p)."""
        return self.discriminant.probabilities(self.transform(X))

    def predict(self, X: TableLike) -> NDArray[Any]:
        """Return the most probable label (n,) of raw rows X (n, p)."""
        labels: NDArray[Any] = self.classes[self.predict_proba(X).argmax(axis=1)]
        return labels

    def shown(self) -> Shown:
        """Return the lines and tables to print."""
        return [*super().shown(), f"Classes: {listing(self.classes.tolist(), 10)}"]

"""`ClassModel`: a `Model` that answers with labels."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plskit._data.arrays import Data, TableLike
from plskit._data.labels import as_names, listing
from plskit._data.render import Shown
from plskit._linalg.algebra import Array
from plskit._model.assessment import Reasons
from plskit._model.class_domain import TESTS, ClassDomain
from plskit._model.discriminant import Discriminant
from plskit._model.evidence import Bounds
from plskit._model.model import Model


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClassModel(Model):
    """The `Model` of a `Classifier`, and what `load` returns for one.

    `coef` and the values of `assess` refer to the dummy responses: one per class, or for two
    classes a single one that is 1 for the second. `in_domain` says whether a row is like the
    training rows of the class that it is given.

    Attributes
    ----------
    classes : ndarray of shape (K,)
    """

    classes: NDArray[Any]
    discriminant: Discriminant
    domain: ClassDomain | None = None

    @classmethod
    def of(
        cls,
        model: Model,
        classes: NDArray[Any],
        discriminant: Discriminant,
        domain: ClassDomain | None,
    ) -> ClassModel:
        """Add the classes and their rule to a model of the dummies."""
        shared = {field.name: getattr(model, field.name) for field in fields(model)}
        return cls(**shared, classes=classes, discriminant=discriminant, domain=domain)

    def predict_proba(self, X: TableLike) -> Array:
        """Return the calibrated probabilities (n, K) of `classes`, for raw rows X (n, p)."""
        return self.discriminant.probabilities(self.transform(X))

    def predict(self, X: TableLike) -> NDArray[Any]:
        """Return the most probable label (n,) of raw rows X (n, p)."""
        labels: NDArray[Any] = self.classes[self.predict_proba(X).argmax(axis=1)]
        return labels

    def own_measures(self, block: Data, T: Array, spe: Array) -> Array:
        """Return the code of the class that each row is given, and its two distances from it."""
        if self.domain is None:
            return super().own_measures(block, T, spe)
        codes = self.discriminant.probabilities(T).argmax(axis=1)
        if self.domain.wider:
            T, spe = self.domain.wider.distances(block)
        predictions = (self.domain.wider or self.predictor).components.predict(T)
        spe = np.where(spe > self.predictor.spe_floor, spe, 0)
        return np.column_stack([codes, *self.domain.distances(predictions, spe, codes)])

    def leeway(self, measures: Array) -> Array:
        """Return that of the class that each row is given."""
        if self.domain is None:
            return super().leeway(measures)
        return self.domain.leeway[:, np.nan_to_num(measures[:, 0]).astype(np.intp)]

    def with_own_reasons(self, reason: Reasons, measures: Array, bounds: Bounds) -> Reasons:
        """Add that a row is unlike the class that it is given."""
        names = np.array([repr(name) for name in as_names(self.classes)], dtype=object)
        for test, distance, limit in zip(TESTS, measures.T[1:], bounds.from_class, strict=False):
            far = distance > limit
            before = np.where(reason[far] == "", "", reason[far] + ", ")
            given = names[measures[far, 0].astype(np.intp)]
            reason[far] = before + "unlike class " + given + f" {test}"
        return reason

    def shown(self) -> Shown:
        """Return the lines and tables to print."""
        return [*super().shown(), f"Classes: {listing(self.classes.tolist(), 10)}"]

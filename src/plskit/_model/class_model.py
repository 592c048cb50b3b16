"""`ClassModel`: a `Model` that answers with labels."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plskit._data.arrays import Data, OptionalTable, TableLike
from plskit._data.codes import encode, spelling
from plskit._data.labels import as_names, listing
from plskit._data.options import Groups, LabelsLike
from plskit._data.render import Shown, plural
from plskit._folds.dependence import dependence_in
from plskit._linalg.algebra import Array
from plskit._model.assessment import Assessment, Reasons
from plskit._model.class_domain import TESTS, ClassDomain
from plskit._model.class_performance import ClassPerformance
from plskit._model.discriminant import Discriminant
from plskit._model.evidence import Bounds
from plskit._model.intake import test_rows
from plskit._model.model import Model


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClassModel(Model):
    """The `Model` of a `Classifier`, and what `load` returns for one.

    `coef` refers to the dummy responses: one per class, or for two
    classes a single one that is 1 for the second. `in_domain` says whether a row is like the
    training rows of the class that it is given.

    Attributes
    ----------
    classes : ndarray of shape (K,)
    """

    classes: NDArray[Any]
    discriminant: Discriminant
    domain: ClassDomain | None
    class_performance: ClassPerformance | None

    @classmethod
    def of(
        cls,
        model: Model,
        classes: NDArray[Any],
        discriminant: Discriminant,
        domain: ClassDomain | None,
        figures: ClassPerformance | None,
    ) -> ClassModel:
        """Add the classes and their rule to a model of the dummies."""
        shared = {field.name: getattr(model, field.name) for field in fields(model)}
        return cls(
            **shared,
            classes=classes,
            discriminant=discriminant,
            domain=domain,
            class_performance=figures,
        )

    def predict_proba(self, X: TableLike) -> Array:
        """Return the calibrated probabilities (n, K) of `classes`, for raw rows X (n, p)."""
        return self.discriminant.probabilities(self.transform(X))

    def predict(self, X: TableLike) -> NDArray[Any]:
        """Return the most probable label (n,) of raw rows X (n, p)."""
        labels: NDArray[Any] = self.classes[self.predict_proba(X).argmax(axis=1)]
        return labels

    def assess(self, X: TableLike, level: float = 0.95) -> Assessment:
        """Give raw rows X (n, p) their class, and tell whether each is like that class.

        `value` is the class, or None for a row that cannot be scored, and `probability` its
        probability. See `Model.assess` for the rest.
        """
        of_dummies, measures = self.assess_with_measures(X, level)
        if self.domain is None:  # its file predates this
            return of_dummies
        codes, probability = measures[:, :2].T
        is_scored = ~np.isnan(codes)
        classes = self.classes[np.nan_to_num(codes).astype(np.intp)]
        if not is_scored.all():
            classes = classes.astype(object)
            classes[~is_scored] = None
        return replace(
            of_dummies,
            value=classes,
            probability=probability,
            lower=None,
            upper=None,
            in_range=is_scored,
        )

    def report(  # type: ignore[override]
        self, X: OptionalTable = None, labels: LabelsLike | None = None, groups: Groups = None
    ) -> ClassPerformance:
        """Return the figures of merit on a test set, or else those of the validation.

        See `Classifier.report`.
        """
        if X is None and labels is None and groups is None:
            if self.class_performance is None:
                raise ValueError("This model's file holds no figures. Pass a test set.")
            return self.class_performance
        if X is None or labels is None:
            raise ValueError("A test set needs both X and labels. Pass both, or neither.")
        data = test_rows(self.predictor, X)
        found, codes = encode(labels, "labels", data)
        known = {spelling(label): code for code, label in enumerate(as_names(self.classes))}
        if unknown := [label for label in as_names(found) if spelling(label) not in known]:
            raise ValueError(
                f"labels holds {listing(unknown)}, but the classes are "
                f"{listing(self.classes.tolist())}. Drop those rows, or correct their labels."
            )
        if not len(codes):
            raise ValueError("The test set has no rows. Pass at least one.")
        dummies = 1.0 * (codes[:, None] == np.arange(len(found)))
        dependence = dependence_in(data, dummies, groups, codes)
        source = f"On {plural(len(codes), 'test row')}"
        if dependence.count < len(codes):
            source += f" of {plural(dependence.count, 'sample')}"
        sizes = np.bincount(dependence.units)[dependence.units]
        weights = np.ones(len(codes)) if groups is None else 1 / sizes
        own_codes = np.array([known[spelling(label)] for label in as_names(found)])[codes]
        rows = self.predict_proba(X), own_codes, weights
        return ClassPerformance.of(self.classes, rows, dependence.units, f"{source},")

    def own_measures(self, block: Data, T: Array, spe: Array) -> Array:
        """Return the code of each row's class, its probability, and the two distances from it."""
        if self.domain is None:
            return super().own_measures(block, T, spe)
        probabilities = self.discriminant.probabilities(T)
        codes = probabilities.argmax(axis=1)
        if self.domain.wider:
            T, spe = self.domain.wider.distances(block)
        predictions = (self.domain.wider or self.predictor).components.predict(T)
        spe = np.where(spe > self.predictor.spe_floor, spe, 0)
        return np.column_stack(
            [codes, probabilities.max(axis=1), *self.domain.distances(predictions, spe, codes)]
        )

    def leeway(self, measures: Array) -> Array:
        """Return that of the class that each row is given."""
        if self.domain is None:
            return super().leeway(measures)
        return self.domain.leeway[:, np.nan_to_num(measures[:, 0]).astype(np.intp)]

    def with_own_reasons(self, reason: Reasons, measures: Array, bounds: Bounds) -> Reasons:
        """Add that a row is unlike the class that it is given."""
        names = np.array([repr(name) for name in as_names(self.classes)], dtype=object)
        for test, distance, limit in zip(TESTS, measures.T[2:], bounds.from_class, strict=False):
            far = distance > limit
            before = np.where(reason[far] == "", "", reason[far] + ", ")
            given = names[measures[far, 0].astype(np.intp)]
            reason[far] = before + "unlike class " + given + f" {test}"
        return reason

    def shown(self) -> Shown:
        """Return the lines and tables to print."""
        figures = self.class_performance.shown()[:1] if self.class_performance else []
        return [*super().shown(), f"Classes: {listing(self.classes.tolist(), 10)}", *figures]

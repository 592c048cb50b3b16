"""`classify`: PLS-DA with validated decisions and calibrated probabilities."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from plskit._core.method import MethodName
from plskit._data.arrays import TableLike
from plskit._data.codes import spelling
from plskit._data.labels import as_names, listing
from plskit._data.options import LabelsLike, Progress, Seed, choice, generator, watched, whole
from plskit._data.render import Columns, Shown, as_notes, plural
from plskit._diagnostics.class_performance import ClassPerformance
from plskit._diagnostics.gross import describe_gross, far_in_x
from plskit._engine.draws import MOST_RESAMPLES
from plskit._engine.recipe import FitOptions, method_named
from plskit._folds.assign import DEFAULT_FOLDS, assign, dealt, with_groups
from plskit._folds.given import FoldsLike
from plskit._jobs.class_input import (
    Priors,
    are_balancing,
    check_folds,
    prepare_classes,
    read_classes,
    read_priors,
)
from plskit._jobs.class_search import best_classifier
from plskit._jobs.grid import Grid, SearchLike
from plskit._jobs.validated import Validated, noted
from plskit._linalg.algebra import Array
from plskit._model.class_model import ClassModel
from plskit._model.decomposition import decompose
from plskit._model.out_of_fold import held_out_rows, out_of_fold
from plskit._validation.classes import (
    ClassValidation,
    class_weights,
    margins,
    mean_auc,
    validate_classes,
)
from plskit._validation.cross_validation import Study
from plskit._validation.permutation import PermutationTest, dependence_of, shuffles_of
from plskit._validation.selection import Rule
from plskit._validation.verdicts import final_rule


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
    grid: Grid

    @property
    def model(self) -> ClassModel:
        """All that prediction needs, with limits from the out-of-fold rows."""
        assert isinstance(self.decomposition.model, ClassModel)
        return self.decomposition.model

    @cached_property
    def cv_proba(self) -> Array:
        """Each training row's first out-of-fold probabilities (n, K), or NaN if it has none."""
        folds = self.cv.folds
        return np.where(folds[:, None] < 0, np.nan, self.performance.probabilities[: len(folds)])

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
        self, X: TableLike | None = None, labels: LabelsLike | None = None
    ) -> ClassPerformance:
        """Return the figures of merit on a test set, or else those of the validation.

        Parameters
        ----------
        X : array or dataframe of shape (k, p), optional
        labels : array of shape (k,), optional

        Returns
        -------
        ClassPerformance
        """
        if X is None and labels is None:
            return self.performance
        if X is None or labels is None:
            raise ValueError("A test set needs both X and labels. Pass both, or neither.")
        data = self.predictor.read(X)
        found, codes = read_classes(labels, data)
        known = {spelling(label): code for code, label in enumerate(as_names(self.classes))}
        if unknown := [label for label in as_names(found) if spelling(label) not in known]:
            raise ValueError(
                f"labels holds {listing(unknown)}, but the classes are "
                f"{listing(self.classes.tolist())}. Drop those rows, or correct their labels."
            )
        if not len(codes):
            raise ValueError("The test set has no rows. Pass at least one.")
        return ClassPerformance(
            classes=self.classes,
            codes=np.array([known[spelling(label)] for label in as_names(found)])[codes],
            probabilities=self.predict_proba(data),
            weights=np.ones(len(codes)),
            source=f"On {plural(len(codes), 'test row')},",
        )

    def permutation_test(
        self, n_resamples: int = 999, *, rng: Seed = 0, progress: Progress = None
    ) -> PermutationTest:
        """Compare the validated AUC with those for shuffled labels.

        If a rule or a search chose the model, the statistic is the best AUC of any that was tried,
        for each shuffle too, so that the choice cannot flatter the result. Labels are shuffled
        between whole groups or sets of replicates, and rotated if the rows are in time order.

        Parameters
        ----------
        n_resamples : int, default 999
        rng : int, Generator or None, default 0
        progress : callable, optional

        Returns
        -------
        PermutationTest
        """
        base = self.grid.base
        base.training.unchanged_X()
        random = generator(rng)
        count = whole(n_resamples, "n_resamples", 1, MOST_RESAMPLES)
        dependence = dependence_of(base)
        draws = shuffles_of(base.training, dependence, count, random)

        def best_auc(study: Study) -> float:
            areas = [0.0]
            for _, candidate in self.grid._replace(base=study).studies():
                if isinstance(candidate, ValueError):
                    raise candidate
                most = min(self.cv.max_components, candidate.most_components)
                cv = validate_classes(candidate, most, self.cv.priors)[0]
                for count in range(cv.separations.shape[1]) if self.rule else [self.n_components]:
                    areas.append(
                        mean_auc(margins(cv.evidence(count)), cv.codes, cv.records.weights)
                    )
            return max(areas)

        def shuffled(i: int) -> Study:
            training, recipe, folds = base
            (rows,) = draws.take(np.array([i]))
            other = training.with_responses_of(rows)
            if are_balancing(training):
                other = replace(other, weights=training.row_weights[rows])
            if folds.dealt:
                folds = dealt(other, recipe, dependence, folds.dealt, folds.repeats, random)
            return Study(other, recipe, folds)

        null = np.array([best_auc(shuffled(i)) for i in watched(range(count), progress)])
        name = "best AUC of any model tried" if self.rule or self.search else "AUC"
        return PermutationTest(best_auc(base), null, name, dependence)

    def to_dict(self) -> Columns:
        """Return one line per class, as columns for a dataframe."""
        return self.performance.to_dict()

    def shown(self) -> Shown:
        """Return the lines and tables to print."""
        return [*self._heading("classifier"), *self.performance.shown(), *as_notes(self.notes)]


def classify(
    X: TableLike,
    labels: LabelsLike,
    max_components: int | None = None,
    *,
    n_components: Rule | int = "one_sigma",
    priors: Priors = "shares",
    search: SearchLike = None,
    method: MethodName = "pls",
    folds: FoldsLike = DEFAULT_FOLDS,
    repeats: int = 1,
    groups: LabelsLike | None = None,
    rng: Seed = 0,
    progress: Progress = None,
    **options: Unpack[FitOptions],
) -> Classifier:
    """Fit PLS-DA: regress class dummies on X, and decide by discriminant analysis on the scores.

    Parameters
    ----------
    X : array, dataframe or sparse matrix of shape (n, p)
    labels : array of shape (n,)
        Of any type. Each class needs two rows, or two groups.
    max_components : int, optional
        By default 20, or what the folds allow.
    n_components : {"one_sigma", "minimum", "randomization"} or int, default "one_sigma"
        A rule, applied to the balanced error, or the number itself.
    priors : {"shares", "equal"} or array of shape (K,), default "shares"
        How common each class will be among new rows: as in training, all alike, or as given in the
        order of the classes. A dictionary or a series is matched by label.
    search : "spectra", dict of lists, or list of those, optional
        As for `calibrate`.
    method : {"pls", "pcr", "opls"}, default "pls"
        OPLS takes two classes.
    folds, repeats, groups, rng, progress, **options
        As for `cross_validate`. A count of folds is stratified by class.

    Returns
    -------
    Classifier
    """
    classes, training, recipe = prepare_classes(
        X, labels, max_components, method_named(method), options
    )
    training = with_groups(training, groups)
    study = Study(training, recipe, assign(training, recipe, folds, rng, repeats, groups))
    check_folds(classes, study)
    if isinstance(n_components, str):
        choice(n_components, "n_components", ClassValidation.rules)

    grid = Grid.of(search, study, options) or Grid(study, [{}], ())
    odds = read_priors(priors, classes, training)
    found = best_classifier(grid, max_components, n_components, odds, progress)
    study, cv, engine, chosen = found[:4]
    training, recipe, _ = study
    d = decompose(training, recipe, chosen, engine.space)
    held = held_out_rows(engine, study.folds.splits, d.predictor)
    evidence = out_of_fold(held, training, study.folds.dependence, d.predictor)
    model = ClassModel.of(d.with_evidence(evidence), classes, final_rule(cv, d.fit))

    weights = cv.records.weights
    if are_balancing(training):
        weights = np.round(
            weights / class_weights(cv.row_codes, training.row_weights)[cv.codes], 12
        )
    performance = ClassPerformance(
        classes=classes,
        codes=cv.codes,
        probabilities=found.probabilities,
        weights=weights,
        source="Cross-validated",
    )
    gross = describe_gross(training, far_in_x(held), np.arange(0))
    notes = noted(
        study, cv, n_components, chosen, gross, not found.table or performance.beats_chance
    )
    never = performance.confusion.sum(axis=0) == 0
    if never.any() and chosen:
        notes += (
            f"No held-out row was given to {listing(classes[never].tolist())}: the evidence never "
            'outweighs its rarity. Use predict_proba, or pass priors="equal".',
        )
    return Classifier(
        study=study,
        cv=cv,
        decomposition=replace(d, validated=model),
        rule=n_components if isinstance(n_components, str) else None,
        notes=notes,
        search=found.table,
        performance=performance,
        grid=grid._replace(candidates=[grid.candidates[index] for index in found.ran]),
    )

"""`classify`: PLS-DA with validated decisions and calibrated probabilities."""

from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from plskit._core.method import MethodName
from plskit._data.arrays import TableLike
from plskit._data.labels import listing
from plskit._data.options import Groups, LabelsLike, Progress, Seed, watched
from plskit._diagnostics.gross import describe_gross, far_in_x
from plskit._engine.draws import Draws
from plskit._engine.recipe import Options, method_named
from plskit._engine.single import fit
from plskit._engine.training import TrainingSet
from plskit._folds.assign import DEFAULT_FOLDS, dealt
from plskit._folds.folds import Folds
from plskit._folds.given import FoldsLike
from plskit._jobs.candidates import best_merit
from plskit._jobs.class_input import (
    Priors,
    are_balancing,
    check_folds,
    prepare_classes,
    with_classes,
)
from plskit._jobs.classifier import Classifier
from plskit._jobs.counts import Counts
from plskit._jobs.grid import Grid, SearchLike, searched_steps
from plskit._jobs.job import Criterion, Job
from plskit._jobs.search import Winner
from plskit._jobs.validated import noted
from plskit._linalg.algebra import Array
from plskit._model.class_domain import ClassDomain
from plskit._model.class_model import ClassModel
from plskit._model.class_performance import ClassPerformance
from plskit._model.decomposition import Decomposition, decompose
from plskit._model.out_of_fold import HeldOutRows, held_out_rows, out_of_fold
from plskit._validation.classes import (
    ClassValidation,
    class_weights,
)
from plskit._validation.curve import CrossValidation
from plskit._validation.panels import FEW_SAMPLES, judges_for
from plskit._validation.selection import RuleOrCount
from plskit._validation.study import Study
from plskit._validation.verdicts import final_rule, held_out_probabilities

# Samples. Without judges, the flattery falls with the root of their number.
_FEW_FOR_A_SEARCH = 1000


def classify(
    X: TableLike,
    labels: LabelsLike,
    max_components: int | None = None,
    *,
    n_components: RuleOrCount = "one_sigma",
    priors: Priors = "shares",
    search: SearchLike = None,
    method: MethodName = "pls",
    folds: FoldsLike = DEFAULT_FOLDS,
    repeats: int = 1,
    groups: Groups = None,
    rng: Seed = 0,
    progress: Progress = None,
    **options: Unpack[Options],
) -> Classifier:
    """Fit PLS-DA: regress class dummies on X, and decide by discriminant analysis on the scores.

    Parameters
    ----------
    X : array, dataframe or sparse matrix of shape (n, p), or dict of blocks
    labels : array of shape (n,)
        Of any type. Each class needs two rows, or two groups.
    max_components : int, optional
        By default 20 or what the folds allow, and more while the curve is still falling.
    n_components : {"one_sigma", "robust", "minimum", "randomization"} or int, default "one_sigma"
        A rule, applied to the balanced error, or the number itself.
    priors : {"shares", "equal"} or array of shape (K,), default "shares"
        How common each class will be among new rows: as in training, all alike, or as given in the
        order of the classes. A dictionary or a series is matched by label.
    search : "spectra", dict of lists, or list of those, optional
        As for `calibrate`.
    method : {"pls", "pcr", "opls"}, default "pls"
        OPLS takes two classes.
    folds, repeats, groups, rng, progress
        As for `cross_validate`. A count of folds is stratified by class.
    **options
        As for `pls`: `center`, `scale`, `scale_y`, `weights`, `missing`, `solver`, `preprocess`,
        `keep`.

    Returns
    -------
    Classifier

    References
    ----------
    .. [1] Barker and Rayens (2003), J. Chemom. 17, 166.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> clf = plskit.classify(meat.X, meat.Y[:, 1] > 20)
    >>> clf.predict(meat.X[:3])
    array([False,  True, False])
    >>> round(clf.auc, 2)
    0.98
    """
    classes, training, recipe = prepare_classes(
        X, labels, max_components, method_named(method), options, searched_steps(search)
    )
    training = with_classes(training, classes, priors)
    study = Study.of(training, recipe, folds, groups, rng, repeats)
    criterion = Classes(classes, priors if isinstance(priors, str) else None)
    job = Job(criterion, Grid.of(search, study, options), Counts(max_components, n_components))
    return job.run(progress)


@dataclass(frozen=True, eq=False)
class Classes(Criterion[Classifier]):
    """Judges held-out rows by their class. `priors` names their rule, unless they were numbers."""

    classes: NDArray[Any]
    priors: str | None

    curve = ClassValidation
    merit = "AUC"

    def folds_for(self, job: Job[Classifier]) -> Folds:
        training, _, folds = study = job.grid.base
        check_folds(self.classes, study)
        if not _needs_judges(job):
            return folds
        return folds.with_judges(judges_for(training, folds.for_choosing))

    def among(self, rest: TrainingSet) -> tuple[Classes, TrainingSet]:
        assert rest.classes is not None
        assert rest.priors is not None
        left, codes = np.unique(rest.classes, return_inverse=True)
        priors: Any = self.priors or rest.priors[left]
        rest = with_classes(replace(rest, target=codes), self.classes[left], priors)
        return replace(self, classes=self.classes[left]), rest

    def finish(self, job: Job[Classifier], winner: Winner) -> Classifier:
        training, recipe, folds = winner.study
        cv, work, batches = winner.validation
        assert isinstance(cv, ClassValidation)
        d = decompose(training, recipe, winner.n_components, work.shared)
        performance = self._performance(winner.rivals, job.counts.n_components, training)
        if folds.shuffled:
            # Blocks allow for the order of the rows, and the shuffled figures for the choice.
            in_blocks = self._performance(cv, winner.n_components, training)
            performance = min(in_blocks, performance, key=attrgetter("auc"))
        held = held_out_rows(work, batches, folds.splits, d.predictor)
        domain, from_class = _class_domain(d, held, winner, cv)
        evidence = out_of_fold(held, training, folds.dependence, d.predictor)
        domain = domain.with_leeway(evidence, cv.row_codes[held.rows])
        of_dummies = d.with_evidence(replace(evidence, from_class=from_class))
        rule = final_rule(cv.for_choosing, d.fit)
        model = ClassModel.of(
            of_dummies, self.classes, rule, domain, replace(performance, rows=None)
        )
        far = far_in_x(held)
        is_like_its_class = domain.leeway[:, cv.row_codes[far]].max(axis=0) > 1
        gross = describe_gross(training, far[~is_like_its_class], np.arange(0))
        beats_chance = not job.grid.is_search or performance.beats_chance
        notes = noted(job, winner, gross, beats_chance)
        return Classifier(
            job=job,
            study=winner.study,
            cv=cv,
            decomposition=replace(d, validated=model),
            notes=notes + self._own_notes(job, winner, performance),
            search=winner.table,
            performance=performance,
        )

    def shuffled_merits(
        self,
        grid: Grid,
        counts: Counts,
        shuffles: Draws,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Array:
        """Each shuffle has its own folds, since those spread the classes."""
        training, recipe, folds = grid.base
        merits = np.empty(len(shuffles))
        for shuffle in watched(range(len(shuffles)), progress):
            (rows,) = shuffles.take(np.array([shuffle]))
            other = training.with_responses_of(rows)
            if are_balancing(training):
                other = replace(other, weights=training.row_weights[rows])
            own = folds
            if folds.dealt:
                own = replace(
                    dealt(other, folds.found, folds.dealt, folds.repeats, rng), shuffled=None
                )
            merits[shuffle] = best_merit(
                grid._replace(base=Study(other, recipe, own)), self.curve, counts
            )
        return merits

    def _performance(
        self, cv: CrossValidation, choice: RuleOrCount, training: TrainingSet
    ) -> ClassPerformance:
        """Return the held-out figures, without any weights that only balance the classes."""
        assert isinstance(cv, ClassValidation)
        weights = cv.records.weights
        if are_balancing(training):
            by_class = class_weights(cv.row_codes, training.row_weights)
            weights = np.round(weights / by_class[cv.codes], 12)
        probabilities = held_out_probabilities(cv, choice)
        units = cv.design.units[cv.design.splits.record_rows]
        return ClassPerformance.of(self.classes, (probabilities, cv.codes, weights), units)

    def _own_notes(
        self, job: Job[Classifier], winner: Winner, performance: ClassPerformance
    ) -> tuple[str, ...]:
        notes = []
        if job.grid.is_search and _needs_judges(job) and not winner.rivals.judges:
            notes.append(
                "A class has too few samples, or there are too few groups, to repeat the search "
                "within each fold. The figures allow for the choice only in part: check them on a "
                "test set."
            )
        never = self.classes[performance.confusion.sum(axis=0) == 0]
        if len(never) and winner.n_components:
            notes.append(
                f"No held-out row was given to {listing(never.tolist())}: the evidence never "
                'outweighs its rarity. Use predict_proba, or pass priors="equal".'
            )
        return tuple(notes)


def _needs_judges(job: Job[Classifier]) -> bool:
    """Tell whether there is a choice to make on few samples."""
    folds = job.grid.base.folds.for_choosing
    if not (folds.splits.partitions and (job.grid.is_search or job.counts.rule)):
        return False
    return folds.dependence.count <= (_FEW_FOR_A_SEARCH if job.grid.is_search else FEW_SAMPLES)


def _class_domain(
    d: Decomposition, held: HeldOutRows, winner: Winner, cv: ClassValidation
) -> tuple[ClassDomain, Array]:
    """Find where each class lies, with enough components to span them all."""
    count = min(len(cv.priors) - 1, cv.max_components)
    wider = None
    if d.n_components < count and not d.fit.recipe.keep:  # more would need more columns
        wider = fit(d.fit.training, d.fit.recipe, count).predictor
        _, work, batches = winner.validation
        held = held_out_rows(work, batches, cv.design.splits, wider)
    return ClassDomain.of(held, cv.row_codes[held.rows], wider)

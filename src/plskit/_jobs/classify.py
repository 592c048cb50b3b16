"""`classify`: PLS-DA with validated decisions and calibrated probabilities."""

from dataclasses import replace
from operator import attrgetter
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from plskit._core.method import MethodName
from plskit._data.arrays import TableLike
from plskit._data.labels import listing
from plskit._data.options import Groups, LabelsLike, Progress, Seed, choice
from plskit._diagnostics.class_performance import ClassPerformance
from plskit._diagnostics.gross import describe_gross, far_in_x
from plskit._engine.recipe import Options, method_named
from plskit._engine.single import fit
from plskit._engine.training import TrainingSet
from plskit._folds.assign import DEFAULT_FOLDS, assign, with_groups
from plskit._folds.given import FoldsLike
from plskit._jobs.class_input import (
    Priors,
    are_balancing,
    check_folds,
    prepare_classes,
    read_priors,
)
from plskit._jobs.class_search import Winner, best_classifier
from plskit._jobs.classifier import Classifier
from plskit._jobs.grid import Grid, SearchLike
from plskit._jobs.validated import more_components, noted
from plskit._linalg.algebra import Array
from plskit._model.class_domain import ClassDomain
from plskit._model.class_model import ClassModel
from plskit._model.decomposition import Decomposition, decompose
from plskit._model.out_of_fold import HeldOutRows, held_out_rows, out_of_fold
from plskit._validation.classes import (
    ClassValidation,
    class_weights,
)
from plskit._validation.cross_validation import Study, Validation
from plskit._validation.selection import RuleOrCount
from plskit._validation.verdicts import final_rule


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
    X : array, dataframe or sparse matrix of shape (n, p)
    labels : array of shape (n,)
        Of any type. Each class needs two rows, or two groups.
    max_components : int, optional
        By default 20 or what the folds allow, and more while the curve is still falling.
    n_components : {"one_sigma", "minimum", "randomization"} or int, default "one_sigma"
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
        X, labels, max_components, method_named(method), options
    )
    training = with_groups(training, groups)
    study = Study(training, recipe, assign(training, folds, rng, repeats, groups))
    check_folds(classes, study)
    if isinstance(n_components, str):
        choice(n_components, "n_components", ClassValidation.rules)

    grid = Grid.of(search, study, options) or Grid(study, [{}], ())
    odds = read_priors(priors, classes, training)
    found = _best(grid, max_components, n_components, odds, progress)
    chosen = found.components
    study = found.study._replace(folds=study.folds)
    training, recipe, assigned = study
    d = decompose(training, recipe, chosen, found.validation.work.shared)
    rule = final_rule(found.cv, d.fit)
    cv, validation = found.cv, found.validation
    performance = _performance(classes, found, training)
    if assigned.shuffled:
        later = best_classifier(Grid(study, [{}], ()), cv.max_components, chosen, odds, progress)
        cv, validation = replace(later.cv, shuffled=cv), later.validation
        # Blocks allow for the order of the rows, and the shuffled figures for the choice.
        performance = min(
            _performance(classes, later, training), performance, key=attrgetter("auc")
        )
    held = held_out_rows(validation.work, validation.batches, d.predictor)
    domain, from_class = _class_domain(d, held, validation, cv)
    evidence = out_of_fold(held, training, assigned.dependence, d.predictor)
    domain = domain.with_leeway(evidence, cv.row_codes[held.rows])
    of_dummies = d.with_evidence(replace(evidence, from_class=from_class))
    model = ClassModel.of(of_dummies, classes, rule, domain)
    far = far_in_x(held)
    is_like_its_class = domain.leeway[:, cv.row_codes[far]].max(axis=0) > 1
    gross = describe_gross(training, far[~is_like_its_class], np.arange(0))
    beats_the_mean = found.table is None or performance.beats_chance
    notes = noted(study, cv, n_components, chosen, gross, beats_the_mean)
    if found.is_flattered:
        notes += (
            "A class has too few samples, or there are too few groups, to repeat the search within "
            "each fold. The figures allow for the choice only in part: check them on a test set.",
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


def _best(
    grid: Grid, max_components: int | None, rule: RuleOrCount, priors: Array, progress: Progress
) -> Winner:
    """Choose the model. By default, go on to more components while its curve falls."""
    grid = grid._replace(base=grid.base.for_choosing)
    most = max_components
    while True:
        found = best_classifier(grid, most, rule, priors, progress)
        most = more_components(found.study, found.cv, max_components, rule)
        if most is None:
            return found


def _class_domain(
    d: Decomposition, held: HeldOutRows, validation: Validation, cv: ClassValidation
) -> tuple[ClassDomain, Array]:
    """Find where each class lies, with enough components to span them all."""
    count = min(len(cv.priors) - 1, cv.max_components)
    wider = None
    if d.n_components < count and not d.fit.recipe.keep:  # more would need more columns
        wider = fit(d.fit.training, d.fit.recipe, count).predictor
        held = held_out_rows(validation.work, validation.batches, wider)
    return ClassDomain.of(held, cv.row_codes[held.rows], wider)


def _performance(classes: NDArray[Any], found: Winner, training: TrainingSet) -> ClassPerformance:
    """Return the held-out figures, without any weights that only balance the classes."""
    cv = found.cv
    weights = cv.records.weights
    if are_balancing(training):
        by_class = class_weights(cv.row_codes, training.row_weights)
        weights = np.round(weights / by_class[cv.codes], 12)
    return ClassPerformance(classes, cv.codes, found.probabilities, weights, "Cross-validated")

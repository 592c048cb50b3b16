"""`classify`: PLS-DA with validated decisions and calibrated probabilities."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import NDArray

from plskit._core.method import MethodName
from plskit._data.arrays import TableLike, read
from plskit._data.frames import as_names, listing
from plskit._data.options import (
    LabelsLike,
    Progress,
    Seed,
    check_result_size,
    encode,
    generator,
    watched,
    whole,
)
from plskit._data.render import Columns, render, titles
from plskit._engine.draws import MOST_RESAMPLES
from plskit._engine.recipe import FitOptions, method_named
from plskit._engine.single import Fit, fit
from plskit._engine.training import prepare
from plskit._folds.assign import DEFAULT_FOLDS, assign, dealt, with_groups
from plskit._folds.given import FoldsLike
from plskit._jobs.validated import Validated, choose, count_to_validate
from plskit._linalg.algebra import Array, Index, ratio
from plskit._model.class_model import ClassModel
from plskit._model.decomposition import decompose
from plskit._model.discriminant import Discriminant, Geometry, best_trust, mixed
from plskit._validation.classes import ClassValidation, validate_classes
from plskit._validation.cross_validation import DEFAULT_COMPONENTS, Study
from plskit._validation.evidence import out_of_fold
from plskit._validation.permutation import PermutationTest, dependence_of, shuffles_of
from plskit._validation.selection import Rule


@dataclass(frozen=True, eq=False, repr=False)
class Classifier(Validated):
    """What `classify` returns. Every figure of merit comes from the out-of-fold rows.

    Attributes
    ----------
    cv : ClassValidation
    decomposition : Decomposition
        The fit to the dummy responses.
    model : ClassModel
    rule : str or None
    notes : tuple of str
    """

    cv: ClassValidation
    verdicts: "_Verdicts"

    @property
    def model(self) -> ClassModel:
        """All that prediction needs, with limits from the out-of-fold rows."""
        assert isinstance(self.decomposition.model, ClassModel)
        return self.decomposition.model

    @cached_property
    def cv_proba(self) -> Array:
        """Each training row's first out-of-fold probabilities (n, K), or NaN if it has none."""
        folds = self.cv.folds
        return np.where(folds[:, None] < 0, np.nan, self.verdicts.probabilities[: len(folds)])

    @property
    def classes(self) -> NDArray[Any]:
        """The labels, sorted if they can be, of shape (K,)."""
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

    @cached_property
    def confusion(self) -> NDArray[Any]:
        """The cross-validated confusion matrix (K, K): true classes by row, predicted by column."""
        counts = _confusion(self.cv, self.verdicts.probabilities)
        each_once = self.study.training.weights is None and self.study.folds.splits.turns.max() == 1
        return counts.astype(np.intp) if each_once else counts

    @property
    def sensitivity(self) -> Array:
        """The share of each class that is found, of shape (K,)."""
        return np.asarray(self.confusion.diagonal() / self.confusion.sum(axis=1))

    @property
    def specificity(self) -> Array:
        """The share of the other classes' rows that is kept out of each class, of shape (K,)."""
        confusion = self.confusion
        intruders = confusion.sum(axis=0) - confusion.diagonal()
        return np.asarray(1 - intruders / (confusion.sum() - confusion.sum(axis=1)))

    @property
    def accuracy(self) -> float:
        """The share of rows that get their own label."""
        return float(self.confusion.trace() / self.confusion.sum())

    @property
    def balanced_accuracy(self) -> float:
        """The mean sensitivity, which is 1 / K by chance."""
        return float(self.sensitivity.mean())

    @cached_property
    def auc(self) -> float | None:
        """The area under the ROC curve for two classes, and None for more."""
        if len(self.classes) > 2:
            return None
        margins = np.diff(self.verdicts.log_likelihoods)[:, 0]
        ranks = np.unique(margins, return_inverse=True)[1]
        w = self.cv.records.weights
        first, second = (np.bincount(ranks, w * (self.cv.codes == k)) for k in (0, 1))
        return float(second @ (first.cumsum() - first / 2) / (first.sum() * second.sum()))

    def permutation_test(
        self, n_resamples: int = 999, *, rng: Seed = 0, progress: Progress = None
    ) -> PermutationTest:
        """Compare the validated balanced accuracy with those for shuffled labels.

        If a rule chose the components, it chooses again for each shuffle, so that the choice
        cannot flatter the result. Labels are shuffled between whole groups.

        Parameters
        ----------
        n_resamples : int, default 999
        rng : int, Generator or None, default 0
        progress : callable, optional

        Returns
        -------
        PermutationTest
        """
        training, recipe, folds = self.study
        training.unchanged_X()
        random = generator(rng)
        count = whole(n_resamples, "n_resamples", 1, MOST_RESAMPLES)
        dependence = dependence_of(self.study)
        draws = shuffles_of(training, dependence, count, random)

        def shuffled(i: int) -> float:
            other = training.with_responses_of(draws.take(np.array([i]))[0])
            again = folds.dealt and dealt(
                other, recipe, dependence, folds.dealt, folds.repeats, random
            )
            study = Study(other, recipe, again or folds)
            cv, space = validate_classes(study, self.cv.max_components, None, False)
            chosen = cv.select(self.rule) if self.rule else self.n_components
            verdicts = _calibrated(cv, fit(other, recipe, chosen, space))
            confusion = _confusion(cv, verdicts.probabilities)
            return float(np.mean(ratio(confusion.diagonal(), confusion.sum(axis=1))))

        null = np.array([shuffled(i) for i in watched(range(count), progress)])
        return PermutationTest(self.balanced_accuracy, null, "balanced accuracy", dependence)

    def to_dict(self) -> Columns:
        """Return one line per class, as ``pandas.DataFrame`` and ``polars.DataFrame`` accept."""
        names = titles(as_names(self.classes), len(self.classes), "class")
        counts = {
            f"as {name}": column for name, column in zip(names, self.confusion.T, strict=True)
        }
        rates = {"sensitivity": self.sensitivity, "specificity": self.specificity}
        return {"class": names} | counts | rates

    def __str__(self) -> str:
        summary = (
            f"Cross-validated accuracy {self.accuracy:.3f}, balanced {self.balanced_accuracy:.3f}"
        )
        summary += "" if self.auc is None else f", AUC {self.auc:.3f}"
        notes = [f"Note: {note}" for note in self.notes]
        return "\n".join([*self._heading("classifier"), summary, render(self.to_dict()), *notes])


def classify(
    X: TableLike,
    labels: LabelsLike,
    max_components: int | None = None,
    *,
    n_components: Rule | int = "one_sigma",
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
    method : {"pls", "pcr", "opls"}, default "pls"
        OPLS takes two classes.
    folds, repeats, groups, rng, progress, **options
        As for `cross_validate`. A count of folds is stratified by class.

    Returns
    -------
    Classifier
    """
    data = read(X, "X")
    classes, codes = encode(labels, "labels", data)
    _check_classes(classes, codes, np.arange(len(codes)), None, "rows")
    # Each row gets a dummy, and for each count a prediction and a likelihood, of every class.
    counts = (
        min(whole(max_components or DEFAULT_COMPONENTS, "max_components", 0), *data.values.shape)
        + 1
    )
    check_result_size(
        len(codes) * len(classes) * (2 * counts + 1) + len(classes) ** 2,
        f"The validation of {len(classes):,} classes on {len(codes):,} rows",
        "For a quantity, use calibrate. Otherwise merge classes, or lower max_components.",
    )
    dummies = np.array([1] if len(classes) == 2 else range(len(classes)))  # two classes share one
    training, recipe = prepare(data, codes[:, None] == dummies, method_named(method), options)
    if not recipe.center:
        raise ValueError("Discriminant analysis needs centred scores. Leave out center=False.")
    layout = replace(training.layout, y_names=as_names(classes[dummies]), flat=len(classes) == 2)
    training = with_groups(replace(training, layout=layout, target=codes, has_classes=True), groups)
    study = Study(training, recipe, assign(training, recipe, folds, rng, repeats, groups))
    _check_folds(classes, codes, study)

    count = count_to_validate(study, max_components, n_components)
    cv, space = validate_classes(study, count, progress, with_distances=True)
    chosen, notes = choose(study, cv, n_components)
    d = decompose(training, recipe, chosen, space)
    verdicts = _calibrated(cv, d.fit)
    model = ClassModel.of(d.with_evidence(out_of_fold(d, cv)), classes, verdicts.rule)
    never = _confusion(cv, verdicts.probabilities).sum(axis=0) == 0
    if never.any() and notes == cv.notes:
        notes += (
            f"No held-out row was given to {listing(classes[never].tolist())}: the evidence never "
            "outweighs its rarity. Use predict_proba, or pass weights that balance the classes.",
        )
    rule = n_components if isinstance(n_components, str) else None
    return Classifier(
        study,
        cv,
        decomposition=replace(d, validated=model),
        rule=rule,
        notes=notes,
        verdicts=verdicts,
    )


class _Verdicts(NamedTuple):
    """The final rule, and each record's log-likelihoods and probabilities (k, K) under it."""

    rule: Discriminant
    log_likelihoods: Array
    probabilities: Array


def _calibrated(cv: ClassValidation, fitted: Fit) -> _Verdicts:
    norms, weights, groups = fitted.components.score_norms, cv.records.weights, cv.design.units
    geometry = Geometry.from_fit(fitted)
    # A model of fewer rows overfits more and is surer of itself. Bring each to the final scale.
    to_final = ratio(geometry.separations().max(initial=0), cv.separations[:, len(norms), None])
    held_out = cv.log_likelihoods[:, len(norms)] * to_final
    # A few rows cannot show that a mistake is rarer than one in so many.
    if cv.design.dependence.kind == "rows":
        evidence = weights.sum()
    else:
        evidence = np.count_nonzero(np.bincount(groups[cv.design.splits.record_rows], weights))
    prior_share = float(1 / (evidence + 2))
    trust = best_trust(held_out, cv.codes, weights, cv.priors, prior_share)
    probabilities = mixed((trust * held_out + np.log(cv.priors)).T.copy(), cv.priors, prior_share).T
    rule = Discriminant.of(geometry, norms, cv.priors, trust, prior_share)
    return _Verdicts(rule, held_out, probabilities)


def _confusion(cv: ClassValidation, probabilities: Array) -> NDArray[Any]:
    k = probabilities.shape[1]
    cells = cv.codes * k + probabilities.argmax(axis=1)
    return np.bincount(cells, cv.records.weights, k * k).reshape(k, k)


def _check_folds(classes: NDArray[Any], codes: Index, study: Study) -> None:
    weights, splits = study.training.weights, study.folds.splits
    if weights is not None:
        _check_classes(classes, codes, np.arange(len(codes)), weights, "rows of positive weight")
    if study.training.groups is not None:
        _check_classes(classes, codes, study.training.groups, weights, "groups")
    for labels in splits.partitions:
        _check_classes(classes, codes, labels, weights, "folds")
    for code, name in enumerate([] if splits.partitions else classes.tolist()):
        members = (codes == code) & (study.training.row_weights > 0)
        if splits.training_sums(members).min() < 1 or not splits.turns[members].any():
            raise ValueError(
                f"Every fold must train on the class {name!r}, and some fold must hold it out. "
                "Use folds that spread each class, or drop or merge the class."
            )


def _check_classes(
    classes: NDArray[Any], codes: Index, units: Index, weights: Array | None, kind: str
) -> None:
    """Refuse a class that lies within one unit, since holding that out would lose the class."""
    if len(classes) < 2:
        raise ValueError(
            f"labels holds {len(classes)} class: {listing(classes.tolist())}. Pass two or more."
        )
    if weights is not None:
        codes = codes[weights > 0]
        units = units[weights > 0]
    home = np.zeros(len(classes), dtype=np.intp)
    home[codes] = units
    lone = np.bincount(codes, units != home[codes], len(classes)) == 0
    if lone.any():
        remedy = "Use folds that spread each class" if kind == "folds" else "Drop or merge them"
        raise ValueError(
            f"Each class needs at least two {kind}, or it cannot be validated, and these have "
            f"fewer: {listing(classes[lone].tolist())}. {remedy}; for a quantity, use calibrate."
        )

"""`classify`: PLS-DA with validated decisions and calibrated probabilities."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from plskit._core.settings import Method
from plskit._data.arrays import TableLike, read
from plskit._data.frames import as_names, listing
from plskit._data.options import (
    Progress,
    Seed,
    check_result_size,
    encode,
    generator,
    watched,
    whole,
)
from plskit._data.render import Columns, render, titles
from plskit._engine.training import FitOptions, Problem, prepare
from plskit._jobs.calibration import Validated, count_to_validate, finish
from plskit._linalg.algebra import Array, Index, ratio
from plskit._model.class_model import ClassModel
from plskit._model.decomposition import Decomposition
from plskit._model.discriminant import Discriminant, Geometry, best_trust, mixed
from plskit._model.fitting import decompose
from plskit._validation.classes import ClassValidation, validate_classes
from plskit._validation.cross_validation import DEFAULT_COMPONENTS
from plskit._validation.draws import MOST_RESAMPLES, permutations
from plskit._validation.folds import DEFAULT_FOLDS, Folds, FoldsLike, assign
from plskit._validation.permutation import PermutationTest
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
    cv_proba : ndarray of shape (n, K)
        The out-of-fold probabilities of the training rows.
    """

    cv: ClassValidation
    model: ClassModel
    _held_out: Array
    cv_proba: Array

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
        counts = _confusion(self.cv, self.cv_proba)
        return counts.astype(np.intp) if self._problem.weights is None else counts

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
        margins = np.diff(self._held_out)[:, 0]
        ranks, w = np.unique(margins, return_inverse=True)[1], self.cv._weights
        first, second = (np.bincount(ranks, w * (self.cv._codes == k)) for k in (0, 1))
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
        problem, folds, random = self._problem, self.cv._folds, generator(rng)
        problem.unchanged_X()
        count = whole(n_resamples, "n_resamples", 1, MOST_RESAMPLES)
        draws = permutations(folds.units, problem.Y, problem.row_weights, count, random)
        rule: Any = self.rule

        def shuffled(i: int) -> float:
            rows = draws.take(np.array([i]))[0]
            other = replace(problem, Y=problem.Y[rows], target=problem.target[rows])
            dealt = (
                assign(other, len(folds), folds.groups, random, other.target)
                if folds.dealt
                else folds
            )
            cv, run = validate_classes(other, dealt, self.cv.max_components, None, False)
            fitted = decompose(other, cv.select(rule) if rule else self.n_components, run.known)[0]
            confusion = _confusion(cv, _calibrated(cv, fitted)[2])
            return float(np.mean(ratio(confusion.diagonal(), confusion.sum(axis=1))))

        null = np.array([shuffled(i) for i in watched(range(count), progress)])
        return PermutationTest(self.balanced_accuracy, null, "balanced accuracy")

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
    labels: TableLike,
    max_components: int | None = None,
    *,
    n_components: Rule | int = "one_sigma",
    method: Method = "pls",
    folds: FoldsLike = DEFAULT_FOLDS,
    groups: TableLike = None,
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
    folds, groups, rng, progress, **options
        As for `cross_validate`. A count of folds is stratified by class. Labels cannot reveal
        replicates as equal responses do, so pass `groups` if samples were measured repeatedly.

    Returns
    -------
    Classifier
    """
    data = read(X, "X")
    classes, codes = encode(labels, "labels", data)
    _check_classes(classes, codes, np.arange(len(codes)), None, "rows")
    dummies = np.arange(len(classes) == 2, len(classes))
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
    problem = prepare(data, codes[:, None] == dummies, method, options)
    if not problem.settings.center:
        raise ValueError("Discriminant analysis needs centred scores. Leave out center=False.")
    layout = replace(problem.layout, y_names=as_names(classes[dummies]), flat=len(classes) == 2)
    problem = replace(problem, layout=layout, target=codes)
    assigned = assign(problem, folds, groups, rng, codes)
    _check_folds(classes, problem, assigned)

    count = count_to_validate(problem, assigned, max_components, n_components)
    cv, run = validate_classes(problem, assigned, count, progress, with_distances=True)
    fitted, model, rule, notes = finish(problem, run, n_components)
    discriminant, held_out, proba = _calibrated(cv, fitted)
    model = ClassModel.of(model, classes, discriminant)
    never = np.bincount(proba.argmax(axis=1), minlength=len(classes)) == 0
    if never.any() and notes == cv.notes:
        notes += (
            f"No held-out row was given to {listing(classes[never].tolist())}: the evidence never "
            "outweighs its rarity. Use predict_proba, or pass weights that balance the classes.",
        )
    return Classifier(cv, fitted, model, rule, notes, problem, held_out, proba)


def _calibrated(cv: ClassValidation, fitted: Decomposition) -> tuple[Discriminant, Array, Array]:
    """Return the final rule, and the out-of-fold log-likelihoods and probabilities (n, K)."""
    count, weights, groups = fitted.n_components, cv._weights, cv._folds.groups
    geometry = Geometry.from_fit(fitted, count)
    # A model of fewer rows overfits more and is surer of itself. Bring each to the final scale.
    to_final = ratio(geometry.separations().max(initial=0), cv._separations[:, count, None])
    held_out = cv._log_likelihoods[:, count] * to_final
    # A few rows cannot show that a mistake is rarer than one in so many.
    evidence = weights.sum() if groups is None else np.count_nonzero(np.bincount(groups, weights))
    priors, doubt = cv._class_weights / weights.sum(), float(1 / (evidence + 2))
    trust = best_trust(held_out, cv._codes, weights, priors, doubt)
    norms = fitted._model.components.score_norms
    proba = mixed((trust * held_out + np.log(priors)).T.copy(), priors, doubt).T
    return Discriminant.of(geometry, norms, priors, trust, doubt), held_out, proba


def _confusion(cv: ClassValidation, proba: Array) -> NDArray[Any]:
    k = proba.shape[1]
    return np.bincount(cv._codes * k + proba.argmax(axis=1), cv._weights, k * k).reshape(k, k)


def _check_folds(classes: NDArray[Any], problem: Problem, folds: Folds) -> None:
    if problem.weights is not None:
        rows = np.arange(len(problem.Y))
        _check_classes(classes, problem.target, rows, problem.weights, "rows of positive weight")
    if folds.groups is not None:
        _check_classes(classes, problem.target, folds.groups, problem.weights, "groups")
    _check_classes(classes, problem.target, folds.labels, problem.weights, "folds")


def _check_classes(
    classes: NDArray[Any], codes: Index, units: Index, weights: Array | None, kind: str
) -> None:
    """Refuse a class that lies within one unit, since holding that out would lose the class."""
    if len(classes) < 2:
        raise ValueError(
            f"labels holds {len(classes)} class: {listing(classes.tolist())}. Pass two or more."
        )
    if weights is not None:
        codes, units = codes[weights > 0], units[weights > 0]
    home = np.zeros(len(classes), dtype=np.intp)
    home[codes] = units
    lone = np.bincount(codes, units != home[codes], len(classes)) == 0
    if lone.any():
        remedy = "Use folds that spread each class" if kind == "folds" else "Drop or merge them"
        raise ValueError(
            f"Each class needs at least two {kind}, or it cannot be validated, and these have "
            f"fewer: {listing(classes[lone].tolist())}. {remedy}; for a quantity, use calibrate."
        )

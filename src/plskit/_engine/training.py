"""The checked rows from which every fit and every validation starts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plskit._data.arrays import Data, TableLike, read
from plskit._data.axis import written
from plskit._data.blocks import shares_missing
from plskit._data.checks import check_aligned, check_finite
from plskit._data.labels import Names
from plskit._data.layout import Layout
from plskit._data.options import are_counts
from plskit._engine.recipe import Recipe
from plskit._linalg.algebra import Array, Index, dot, is_sorted
from plskit._linalg.matrix import Matrix, Raw, dense, is_sparse
from plskit.preprocess._blocks import Blocks, balanced
from plskit.preprocess._chain import NO_STEPS, Chain
from plskit.preprocess._step import Examples

# Another layout or thread count rounds a column's fingerprint by up to this share of its norm.
_FINGERPRINT_ROUNDING = 1e-13
_WORTH_SQUARING = 1 << 16  # entries
GLIMPSE = 64  # columns: a distance on so many is within about 10% of the whole one
# Shares of the largest weight. Weights that fall with age have forgotten a row after ten
# half-lives. Inverse variances span more than that, but no noise differs a thousandfold.
_FORGOTTEN_WITH_AGE = 1e-3
_FORGOTTEN = 1e-6
_LEAST_AGES = 8  # fewer distinct weights are those of laboratories or instruments


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """X after the `steps` applied so far, with the responses, weights and groups of its rows.

    `target` is what steps see of the responses. A large X is still the caller's array, and
    `fingerprint` tells if it has changed since. The rows of a stream are `condensed`: each stands
    for as many as its weight says, and lay `offset` farther from zero.
    """

    X: Data
    Y: Array
    weights: Array | None
    layout: Layout
    steps: Chain = NO_STEPS
    x_gaps: bool = False
    y_gaps: bool = False
    target: NDArray[Any] | None = None
    priors: Array | None = None  # one for each class, if Y holds their dummies
    groups: Index | None = None
    group_labels: NDArray[Any] | None = None  # what the user called each of those
    fingerprint: Array | None = None
    glimpse: Array | None = None  # a few raw columns, which may show what steps have hidden
    most_filled: float = 0.0  # the largest share of a row that the steps have filled
    condensed: bool = False
    offset: Array | float = 0.0

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return self.X.values.shape[0], self.X.values.shape[1]

    @property
    def has_classes(self) -> bool:
        """Whether Y holds the dummies of classes."""
        return self.priors is not None

    @property
    def classes(self) -> Index | None:
        """Each row's class, numbered from 0, if Y holds the dummies of classes."""
        return self.target if self.has_classes else None

    @property
    def labelled_groups(self) -> NDArray[Any] | None:
        """Each row's group, as the user named it."""
        return self.groups if self.group_labels is None else self.group_labels[self.groups]

    @cached_property
    def row_weights(self) -> Array:
        """The weights, with ones where none were given."""
        return np.ones(len(self.Y)) if self.weights is None else self.weights

    @cached_property
    def say(self) -> Array:
        """How much each row counts towards limits, which are for new rows of any weight."""
        weights = self.row_weights
        if self.weights is None or self.condensed or are_counts(weights):
            return weights
        used = weights > 0
        are_graded = is_sorted(weights[used]) and len(np.unique(weights)) > _LEAST_AGES
        go_by_age = are_graded and not any(map(is_sorted, self.Y[used].T))
        least = weights.max() * (_FORGOTTEN_WITH_AGE if go_by_age else _FORGOTTEN)
        remembered = weights > least
        return 1.0 * (remembered if np.count_nonzero(remembered) > 2 else used)

    @property
    def Y_to_fit(self) -> Array:
        """Y, with a harmless value in the gaps of rows that have the weight 0."""
        if self.weights is None or self.y_gaps:
            return self.Y
        return np.where(np.isnan(self.Y), self.Y[self.weights.argmax()], self.Y)

    def examples(self, recipe: Recipe) -> Examples:
        """Return what a step may learn from."""
        return Examples(self.X, self.target, self.weights, self.groups, self.Y, recipe.scale)

    def weights_under(self, multipliers: Array) -> Array:
        """Return the weights (..., n) if each row appears as often as `multipliers` says."""
        weights = multipliers * self.row_weights
        if not (self.condensed or are_counts(self.row_weights)):
            weights *= (dot(multipliers, 1.0 * (weights > 0)) / weights.sum(axis=-1))[..., None]
        return weights

    def resampled(self, multipliers: Array) -> TrainingSet:
        """Return a copy of the rows that then have any weight."""
        weights = self.weights_under(multipliers)
        rows: Index = np.flatnonzero(weights)
        return self.among(rows, weights[rows])

    def among(self, rows: Index, weights: Array) -> TrainingSet:
        """Return a copy of some rows, with these weights."""
        X = self.X.take(rows)
        Y = self.Y[rows]
        return replace(
            self,
            X=X,
            Y=Y,
            weights=None if np.all(weights == 1) else weights,
            x_gaps=self.x_gaps and check_finite(X, allow_gaps=True),
            y_gaps=self.y_gaps and bool(np.isnan(Y[weights > 0]).any()),
            target=None if self.target is None else self.target[rows],
            groups=None if self.groups is None else self.groups[rows],
            fingerprint=None,
            glimpse=None if self.glimpse is None else self.glimpse[rows],
        )

    def with_responses_of(self, rows: Index) -> TrainingSet:
        """Return the set in which each row has the responses of another."""
        target = None if self.target is None else self.target[rows]
        return replace(self, Y=self.Y[rows], target=target)

    def after(self, steps: Chain, recipe: Recipe) -> TrainingSet:
        """Fit and apply more steps, for a model of this recipe."""
        fitted, X = steps.fit(self.examples(recipe))
        return replace(
            self,
            X=X,
            layout=replace(self.layout, variable_names=X.columns),
            steps=self.steps + fitted,
            x_gaps=finds_gaps(X, recipe.skip or self.x_gaps),
            most_filled=most_missing(self.X) if steps.fills_gaps else self.most_filled,
            fingerprint=None,
        )

    def steps_since(self, earlier: TrainingSet) -> Chain:
        """Return the fitted steps that have made this set of an earlier one."""
        return Chain(self.steps.steps[len(earlier.steps.steps) :])

    def unchanged_X(self) -> Data:
        """Return X, having made sure that the caller has not written to it."""
        if self.fingerprint is None:
            return self.X
        change = np.abs(fingerprint_of(self.X.values) - self.fingerprint)
        if change.any():
            with np.errstate(all="ignore"):
                norms = np.sqrt(Matrix(self.X.values).column_squares(None))
            if not np.all(change <= _FINGERPRINT_ROUNDING * np.nan_to_num(norms, posinf=0)):
                raise ValueError(
                    "X has changed since the fit. A large X is not copied, and the scores "
                    "and residuals need it. Fit again, passing X.copy() if X must change."
                )
        return self.X


def most_missing(X: Data) -> float:
    """Return the largest share of gaps in a row."""
    return float(shares_missing(X).max(initial=0))


def read_responses(Y: TableLike | None, X: Data, wanted: Names | None = None) -> Data:
    """Return a float64 copy of the responses that belong to the rows of X."""
    data = read(Y, "Y", None if wanted is None else written(wanted))
    check_aligned(X, "Y", data.values.shape[0], data.rows)
    if not data.values.shape[1]:
        raise ValueError("Y has no columns. Pass at least one response, or use pca.")
    values = np.array(dense(data.values), order="C")
    return Data(values, "Y", data.columns, X.rows if data.rows is None else data.rows, data.flat)


def with_balance_as_scale(training: TrainingSet, recipe: Recipe) -> tuple[TrainingSet, Recipe]:
    """Apply a last `Blocks` that learns only how to scale, and leave that to the recipe.

    Folds can then share the rows, as they do under any `scale=`.
    """
    step, *others = recipe.steps.steps
    parts = step.before_scaling(recipe.scale) if isinstance(step, Blocks) and not others else None
    if parts is None:
        return training, recipe
    row_wise, own = parts
    training = training.after(Chain((row_wise,)), recipe)
    assert training.X.columns is not None
    scale = balanced(recipe.scale, training.X.columns, own) if row_wise.balance else recipe.scale
    return training, replace(recipe, steps=NO_STEPS, scale=scale)


def check_suits(training: TrainingSet, recipe: Recipe) -> None:
    """Refuse data that the recipe cannot fit."""
    for step in recipe.steps.steps:
        step.check_rows(len(training.Y))
    if training.x_gaps and not (recipe.skip or recipe.steps.fills_gaps):
        check_finite(training.X)
    has_gaps = training.y_gaps or (training.x_gaps and not recipe.steps)
    if recipe.keep and (has_gaps or recipe.classical):
        raise ValueError(
            "keep needs complete rows and the default solver. Fill the gaps, or put Impute() "
            "among the steps."
        )
    if recipe.method.splits_orthogonal and training.Y.shape[1] != 1:
        raise ValueError(
            f"OPLS takes one response or two classes, but Y has {training.Y.shape[1]} "
            'columns. Use method="pls", or fit each response alone.'
        )
    if recipe.method.splits_orthogonal and training.x_gaps and not recipe.steps:
        raise ValueError(
            "OPLS rearranges a PLS fit, which gaps do not allow. "
            "Use PLS, or put Impute() among the steps."
        )
    if recipe.classical and is_sparse(training.X.values):
        raise ValueError(
            'solver="power" needs explicit deflation, which would make a sparse X dense. '
            "Use the default solver, or pass X.toarray()."
        )


def finds_gaps(X: Data, skip: bool) -> bool:
    """Check the entries. In a large X, their sum of squares shows soonest that all is well."""
    if X.values.size > _WORTH_SQUARING and (matrix := Matrix(X.values)).direct:
        with np.errstate(all="ignore"):
            if np.isfinite(matrix.total_squares(None)[0]):
                return False
    return check_finite(X, skip)


def fingerprint_of(X: Raw) -> Array:
    """Return a fixed random mix of the rows: finite if X is, and changed when X is."""
    with np.errstate(all="ignore"):
        return Matrix(X).combine(np.random.default_rng(0).random(X.shape[0]) - 0.5)

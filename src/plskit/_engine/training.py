"""A checked data set with its options: what every fit and every validation starts from."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, TypedDict

import numpy as np

from plskit._core.scaling import Scale
from plskit._core.settings import Method, Settings
from plskit._data.arrays import (
    Data,
    TableLike,
    check_aligned,
    check_finite,
    check_not_empty,
    fingerprint,
    read,
)
from plskit._data.frames import Names
from plskit._data.options import are_counts, choice, normalised, raw_weights
from plskit._linalg.algebra import Array, Index
from plskit._linalg.matrix import SMALL, Matrix, dense, is_sparse
from plskit.preprocess._chain import NO_STEPS, Chain, StepsLike
from plskit.preprocess._step import Examples

NO_RESPONSES = object()  # stands for Y in PCA, where None would hide a caller's mistake


class FitOptions(TypedDict, total=False):
    """The options of `pls`, which every function that fits accepts."""

    center: bool
    scale: Scale
    scale_y: Scale
    weights: TableLike
    missing: Literal["raise", "skip"]
    solver: Literal["auto", "power"]
    preprocess: StepsLike


@dataclass(frozen=True)
class Layout:
    """The shape and labels of what goes into a model and what comes out.

    `variable_names` are those of the columns after preprocessing. `flat` records a 1-D y.
    """

    width: int
    x_names: Names | None
    variable_names: Names | None
    y_names: Names | None
    flat: bool

    NAMES: ClassVar = ("x_names", "variable_names", "y_names")


@dataclass(frozen=True, eq=False)
class Problem:
    """X after the `fitted` steps and before the `pending` ones, which learn from the rows.

    A large X is still the caller's array, and `fingerprint` tells if it has changed since.
    `target` is what supervised steps see of the responses.
    """

    X: Data
    Y: Array
    weights: Array | None
    settings: Settings
    layout: Layout
    skip: bool = False
    x_gaps: bool = False
    y_gaps: bool = False
    fitted: Chain = NO_STEPS
    pending: Chain = NO_STEPS
    target: Any = None
    fingerprint: Array | None = None
    offset: Array | float = 0.0
    condensed: bool = False  # whether each row stands for as many as its weight says

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return self.X.values.shape[0], self.X.values.shape[1]

    @property
    def row_weights(self) -> Array:
        """The weights, with ones where none were given."""
        return np.ones(len(self.Y)) if self.weights is None else self.weights

    @property
    def say(self) -> Array:
        """How much each row counts towards limits, which are for new rows of any weight."""
        weights = self.row_weights
        return weights if self.condensed or are_counts(weights) else np.where(weights > 0, 1.0, 0.0)

    @property
    def Y_to_fit(self) -> Array:
        """Y, with a harmless value in the gaps of rows that have the weight 0."""
        if self.weights is None or self.y_gaps:
            return self.Y
        return np.where(np.isnan(self.Y), self.Y[self.weights.argmax()], self.Y)

    @property
    def needs_refits(self) -> bool:
        """Whether folds can share no work."""
        return bool(self.pending) or self.settings.classical or self.x_gaps or self.y_gaps

    def reweighted(self, multipliers: Array) -> "Problem":
        """Return the problem in which each row appears as often as `multipliers` says."""
        weights = multipliers * self.row_weights
        rows: Index = np.flatnonzero(weights)
        if not are_counts(self.row_weights):
            weights *= multipliers[rows].sum() / weights.sum()
        X, Y = self.X.take(rows), self.Y[rows]
        return replace(
            self,
            X=X,
            Y=Y,
            x_gaps=self.x_gaps and check_finite(X, allow_gaps=True),
            y_gaps=self.y_gaps and bool(np.isnan(Y).any()),
            weights=None if np.all(weights[rows] == 1) else weights[rows],
            target=None if self.target is None else self.target[rows],
            fingerprint=None,
        )

    def processed(self) -> "Problem":
        """Fit and apply the pending steps."""
        if not self.pending:
            return self
        steps, X = self.pending.fit(Examples(self.X, self.target, self.weights))
        return replace(
            self,
            X=X,
            x_gaps=check_finite(X, self.skip),
            layout=replace(self.layout, variable_names=X.columns),
            fitted=self.fitted + steps,
            pending=Chain(),
            fingerprint=None,
        )

    def unchanged_X(self) -> Data:
        """Return X, having made sure that the caller has not written to it."""
        if self.fingerprint is not None:
            change = np.abs(fingerprint(self.X.values) - self.fingerprint)
            # Another layout or thread count rounds the sums otherwise.
            if change.any():
                with np.errstate(all="ignore"):
                    rounding = 1e-13 * np.sqrt(Matrix(self.X.values).column_squares(None))
                if not np.all(change <= np.nan_to_num(rounding, posinf=0)):
                    raise ValueError(
                        "X has changed since the fit. A large X is not copied, and the scores "
                        "and residuals need it. Fit again, passing X.copy() if X must change."
                    )
        return self.X


def prepare(X: TableLike, Y: TableLike, method: object, options: FitOptions) -> Problem:
    """Check the data and the options, and apply the steps that treat each row alone."""
    settings = check_settings(method, options)
    skip = choice(options.get("missing", "raise"), "missing", ("raise", "skip")) == "skip"
    steps, raw = Chain.of(options.get("preprocess")), read(X, "X")
    n, p = raw.values.shape
    responses = Data(np.zeros((n, 0)), "Y") if Y is NO_RESPONSES else read_responses(Y, raw)
    if settings.method == "opls" and responses.values.shape[1] != 1:
        raise ValueError(
            f"OPLS takes one response or two classes, but Y has {responses.values.shape[1]} "
            'columns. Use method="pls", or fit each response alone.'
        )
    weights = options.get("weights")
    weights = None if weights is None else raw_weights(weights, raw)
    y_gaps = check_finite(responses, skip)
    if y_gaps:
        check_not_empty(responses, rows=False)
        weights, y_gaps = _without_blank_rows(responses.values, weights)
    weights = None if weights is None else normalised(weights)
    used = n if weights is None else np.count_nonzero(weights)
    if used < 2 or p < 1:
        counted = "" if weights is None else f", and {used} of its rows have a positive weight"
        raise ValueError(
            f"X has shape {(n, p)}{counted}. A fit needs at least 2 rows and 1 column."
        )

    head, pending = steps.split_at_learning()
    fitted, data = head.fit(Examples(raw, None, weights))
    mark = None
    if not (fitted or is_sparse(data.values)):
        if n * p <= SMALL:
            data = data._replace(values=np.array(data.values, dtype=np.float64, order="C"))
        else:
            mark = fingerprint(data.values)
    x_gaps = (mark is None or not np.isfinite(mark).all()) and check_finite(data, skip)
    if x_gaps:
        check_not_empty(data)
    if mark is not None and not np.isfinite(mark).all():
        data, mark = data._replace(values=np.array(data.values, dtype=np.float64)), None
    if is_sparse(data.values) and (settings.classical or y_gaps):
        raise ValueError(
            'solver="power" and gaps in Y need explicit deflation, which would make a sparse X '
            "dense. Use the default solver on complete rows, or pass X.toarray()."
        )

    Y = responses.values
    layout = Layout(p, raw.columns, data.columns, responses.columns, responses.flat)
    target = None if not Y.size else Y[:, 0] if responses.flat else Y
    problem = Problem(
        data, Y, weights, settings, layout, skip, x_gaps, y_gaps, fitted, pending, target, mark
    )
    if not problem.pending:
        refuse_gaps_in_opls(problem)
    return problem


def _without_blank_rows(Y: Array, weights: Array | None) -> tuple[Array | None, bool]:
    """Give the weight 0 to rows without any response. Tell whether the others have gaps."""
    gaps = np.isnan(Y)
    measured = ~gaps.all(axis=1)
    if not measured.all():
        weights = np.where(measured, 1.0 if weights is None else weights, 0.0)
    return weights, bool(gaps.any() if weights is None else gaps[weights > 0].any())


def refuse_gaps_in_opls(problem: Problem) -> None:
    """Refuse gaps that reach an OPLS fit."""
    if problem.settings.method == "opls" and (problem.x_gaps or problem.y_gaps):
        raise ValueError(
            "OPLS rearranges a PLS fit, which gaps do not allow. "
            "Use PLS, or put an imputer among the steps."
        )


def read_responses(Y: TableLike, X: Data, wanted: Names | None = None) -> Data:
    """Return a float64 copy of the responses that belong to the rows of X."""
    data = read(Y, "Y", wanted)
    check_aligned(X, "Y", data.values.shape[0], data.rows)
    if not data.values.shape[1]:
        raise ValueError("Y has no columns. Pass at least one response, or use pca.")
    values = np.array(dense(data.values), order="C")
    return data._replace(values=values, rows=X.rows if data.rows is None else data.rows)


def check_settings(method: object, options: FitOptions) -> Settings:
    """Check the method and the options that shape a fit."""
    if unknown := options.keys() - FitOptions.__optional_keys__:
        raise TypeError(
            f"There is no option {min(unknown)!r}. The fit options are "
            f"{', '.join(sorted(FitOptions.__optional_keys__))}."
        )
    scales: tuple[Scale, ...] = (False, True, "pareto")
    methods: tuple[Method, ...] = ("pls", "pcr", "opls")
    return Settings(
        choice(method, "method", methods),
        choice(options.get("center", True), "center", (True, False)),
        choice(options.get("scale", False), "scale", scales),
        choice(options.get("scale_y", False), "scale_y", scales),
        choice(options.get("solver", "auto"), "solver", ("auto", "power")) == "power",
    )

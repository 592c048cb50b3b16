"""`Decomposition`: the factors of a fit, with scores and residuals computed when they are read."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plskit._core.components import Components, shares
from plskit._core.method import METHODS, PCA, PLS, Method
from plskit._core.nipals import rotations
from plskit._data.arrays import Data, TableLike, read
from plskit._data.checks import check_same_order
from plskit._data.options import choice, warn, whole
from plskit._data.render import Shown, Table
from plskit._engine.engine import warn_stalled
from plskit._engine.fit import Fit
from plskit._engine.predictor import Predictor
from plskit._engine.prepare import prepare
from plskit._engine.recipe import Recipe
from plskit._engine.single import fit
from plskit._engine.space import Space
from plskit._engine.training import TrainingSet
from plskit._engine.workload import Workload
from plskit._folds.assign import DEFAULT_FOLDS, assign
from plskit._linalg.algebra import Array, read_only, safe_length
from plskit._linalg.matrix import dense, is_sparse
from plskit._model.assessment import Assessment
from plskit._model.constants import Constants, find_constants
from plskit._model.errors import Errors
from plskit._model.evidence import OutOfFold, Textbook
from plskit._model.fitted import WithFactors
from plskit._model.model import Model
from plskit._model.out_of_fold import held_out_rows, out_of_fold
from plskit._model.performance import Performance

DENSE_LIMIT = 100_000_000  # entries of a dense result from a sparse X: 800 MB


def check_dense_size(data: Data, p: int, what: str) -> None:
    """Refuse to turn the rows of a large sparse X into a dense array of p columns."""
    n = data.values.shape[0]
    if is_sparse(data.values) and n * p > DENSE_LIMIT:
        raise ValueError(
            f"The {what} of this sparse X would be a dense {n:,} × {p:,} array, past the limit of "
            f"{DENSE_LIMIT:,} entries. Use distances for each row's squared residual, or "
            "contributions on a few rows."
        )


@dataclass(frozen=True, eq=False, repr=False)
class Decomposition(WithFactors):
    """E₀ = TPᵀ + E and F₀ = TQᵀ + F, where E₀ and F₀ are X and Y centred and scaled.

    `pls`, `pcr`, `pca` and `opls` all return this type. It is frozen, and its arrays are
    read-only. An X of over 524,288 entries is not copied: if it changes after the fit, whatever
    still needs it raises a ValueError.
    """

    fit: Fit
    source: tuple[TrainingSet, Recipe] | None = None  # before any step had learned
    validated: Model | None = None  # the model of the calibration that this is part of
    held_out: Errors | None = None  # the errors of that calibration
    chosen_from: int = 0  # the most components that were tried, if a validation chose them

    @cached_property
    def predictor(self) -> Predictor:
        """All that prediction needs."""
        return self.validated.predictor if self.validated else self.fit.predictor

    @property
    def T(self) -> Array:
        """The scores, of shape (n, A)."""
        return self.fit.T

    @cached_property
    def E(self) -> Array:
        """The X residual after the last component, of shape (n, p)."""
        return read_only(self.x_residual(self.n_components))

    @cached_property
    def F(self) -> Array:
        """The Y residual after the last component, of shape (n, m)."""
        return read_only(self.y_residual(self.n_components))

    def x_residual(self, j: int) -> Array:
        """Return Eⱼ (n, p), the X residual after j components. E₀ is the centred and scaled X.

        A gap in X is NaN here. A sparse X may have up to 100,000,000 entries, zeros included.
        """
        j = whole(j, "j", 0, self.n_components)
        check_dense_size(self.fit.training.X, len(self.W), "residual")
        E = self.fit.predictor.standardised(self.fit.training.unchanged_X())
        step = max(16, (1 << 18) // E.shape[1])
        for start in range(0, len(E) if j else 0, step):
            E[start : start + step] -= self.T[start : start + step, :j] @ self.P.T[:j]
        return E

    def y_residual(self, j: int) -> Array:
        """Return Fⱼ (n, m), the Y residual after j components. F₀ is the centred and scaled Y."""
        j = whole(j, "j", 0, self.n_components)
        c = self.fit.components
        F = (self.fit.training.Y - c.y_mean) * c.y_gain
        return F - self.T[:, :j] @ c.Q[:j] if j else F

    def truncate(self, a: int) -> Decomposition:
        """Return the first `a` components, 0 included, without a refit.

        OPLS keeps the predictive and a − 1 orthogonal ones, and predicts as PLS does with `a`.
        """
        return Decomposition(self.fit.first(whole(a, "a", 0, self.n_components)), self.source)

    @cached_property
    def textbook(self) -> Textbook:
        """The statistics of the training rows."""
        return Textbook.of(self.fit)

    @cached_property
    def constants(self) -> Constants | None:
        """The columns that never varied."""
        training = self.fit.training
        if training.steps.makes_features or self.fit.predictor.is_sparse:
            return None
        return find_constants(training.X, training.row_weights, self.fit.components)

    @property
    def model(self) -> Model:
        """The `Model`: all that prediction needs, with its limits, and no training row.

        The limits come from the default folds, which are fitted when this is first read.
        """
        return self._model

    @cached_property
    def _model(self) -> Model:
        if self.validated:
            return self._with_figures(self.validated, self.held_out)
        with suppress(ValueError):  # a step may need more rows than a fold has
            if self.source and np.count_nonzero(self.fit.training.row_weights) > 2:
                return self._validate(*self.source)
        try:
            return self.with_evidence(self.textbook)
        except ValueError:  # X has changed. The model still predicts, and `assess` says why not.
            return Model(self.predictor, has_lost_its_limits=True)

    def _validate(self, training: TrainingSet, recipe: Recipe) -> Model:
        training.unchanged_X()
        folds = assign(training, DEFAULT_FOLDS, rng=0)
        work = Workload.of(training, recipe, self.n_components, folds.splits)
        held = held_out_rows(work, (), folds.splits, self.predictor)
        evidence = out_of_fold(held, training, folds.dependence, self.predictor)
        Y, weights = training.Y[held.rows], training.row_weights[held.rows]
        errors = Errors(Y, held.predictions - Y, weights, folds.dependence.of_rows(held.rows))
        return self._with_figures(self.with_evidence(evidence), errors)

    def _with_figures(self, model: Model, held: Errors | None) -> Model:
        if held is None or not held.Y.size:
            return model
        training, fitted = self.fit.training, None
        with suppress(ValueError):  # X has changed
            fitted = held._replace(
                Y=training.Y, errors=self.fit.errors, weights=training.row_weights
            )
        figures = Performance.validated(held, fitted, training.layout, self.n_components)
        return replace(model, performance=figures)

    def with_evidence(self, evidence: OutOfFold | Textbook) -> Model:
        """Return the model with limits that rest on this evidence."""
        training = self.fit.training
        Y = training.Y[training.row_weights > 0].T.copy()
        y_range = np.array([np.fmin.reduce(Y, axis=1), np.fmax.reduce(Y, axis=1)])
        most_missing = max(self.fit.most_missing, training.most_filled)
        return Model(self.predictor, evidence, self.constants, most_missing, y_range)

    def assess(self, X: TableLike, level: float = 0.95) -> Assessment:
        """Assess raw rows X (n, p) against held-out training rows. See `Model.assess`."""
        return self.model.assess(X, level)

    @classmethod
    def from_factors(
        cls,
        X: TableLike,
        *,
        W: TableLike,
        P: TableLike,
        T: TableLike,
        Y: TableLike | None = None,
        Q: TableLike | None = None,
        method: str = "pls",
    ) -> Decomposition:
        """Wrap factors from elsewhere, unchecked, so that `plskit.properties` can judge them.

        Parameters
        ----------
        X : array of shape (n, p)
            E₀: the data as the other library saw it, already centred and scaled.
        W, P : arrays of shape (p, A)
        T : array of shape (n, A)
        Y : array of shape (n, m) or (n,), optional
            F₀, likewise centred and scaled.
        Q : array of shape (m, A), optional
            By default, the regression of Y on each score.
        method : {"pls", "pcr", "pca", "opls"}, default "pls"
            For OPLS, the predictive component comes first.

        Returns
        -------
        Decomposition
        """
        claimed = METHODS[choice(method, "method", list(METHODS))]
        training, recipe = prepare(X, Y, PCA if Y is None else PLS, {"center": False})
        components, scores = _components_of(training, claimed, W=W, P=P, T=T, Q=Q)
        return cls(Fit(training, replace(recipe, method=claimed), components, scores.T, "given"))

    def shown(self) -> Shown:
        """Return the lines and tables to print."""
        model = Model(self.predictor, constants=self.constants)
        parts: Shown = [model.heading("decomposition")]
        if self.chosen_from:
            parts.append(f"Components: chosen by validation, from up to {self.chosen_from}")
        return [*parts, Table(self.to_dict(), most=40)]


def decompose(
    training: TrainingSet, recipe: Recipe, n_components: int, space: Space | None = None
) -> Decomposition:
    """Fit, and warn if the data hold fewer components than were asked for."""
    asked = whole(n_components, "n_components", 0)
    fitted = fit(training, recipe, asked, space)
    if fitted.stalled:
        warn_stalled(f"component {', '.join(str(a + 1) for a in fitted.stalled)}")
    found = len(fitted.components.W)
    if found < asked:
        or_else = ", or no covariance with Y is left" if recipe.method.supervised else ""
        warn(
            f"Fitted {found} of the {asked} components asked for: the rank of X is "
            f"reached{or_else}."
        )
    return Decomposition(fitted, (training, recipe))


def _components_of(
    training: TrainingSet, method: Method, **given: TableLike | None
) -> tuple[Components, Array]:
    """Return the components that another library's W, P, T and Q amount to, and T as rows."""
    X, F = training.X, training.Y
    n, p = training.shape
    m = F.shape[1]
    count = read(given["W"], "W").values.shape[1]

    def factor(name: str, length: int, labels: object = None) -> Array:
        data = read(given[name], name)
        if data.values.shape != (length, count):
            raise ValueError(
                f"{name} has shape {data.values.shape}, but X, Y and W call for "
                f"{(length, count)}. Pass one column per component."
            )
        check_same_order(labels, data.rows, name)
        return dense(data.values).T.copy()

    W = factor("W", p, X.columns)
    P = factor("P", p, X.columns)
    T = factor("T", n, X.rows)
    order = method.deflation_order(count)
    with np.errstate(all="ignore"):
        norms = safe_length(T)
        Q = T / norms[:, None] @ F / norms[:, None] if given["Q"] is None else factor("Q", m)
        x_norm = safe_length(X.values.data if is_sparse(X.values) else X.values.ravel())
        components = Components(
            n_rows=np.array(float(n)),
            y_mean=np.zeros(m),
            y_gain=np.ones(m),
            Q=Q,
            score_norms=norms,
            x_mean=np.zeros(p),
            x_gain=np.ones(p),
            W=W,
            P=P,
            R=rotations(W[order], P[order])[np.argsort(order)],
            explained=np.array(
                [shares(norms, P, x_norm), shares(norms, Q, safe_length(F.ravel()))]
            ),
        )
    return components, T

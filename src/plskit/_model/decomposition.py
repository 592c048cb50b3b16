"""`Decomposition`: the factors of a fit, with scores and residuals computed when they are read."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plskit._core import opls as _opls
from plskit._core.components import Components
from plskit._core.gaps import regress_on_own_rows
from plskit._core.nipals import rotations
from plskit._data.arrays import Data, TableLike, check_same_order, read
from plskit._data.options import choice, whole
from plskit._data.render import Columns, render
from plskit._engine.training import NO_RESPONSES, Problem, prepare
from plskit._linalg.algebra import Array, ratio, read_only, safe_length
from plskit._linalg.matrix import dense, is_sparse
from plskit._model.constants import Constants, find_constants
from plskit._model.evidence import Textbook, moments
from plskit._model.model import Fitted, Model

DENSE_LIMIT = 100_000_000  # entries of a dense result from a sparse X: 800 MB


def check_dense_size(data: Data, what: str) -> None:
    """Refuse to turn a large sparse X into a dense array."""
    n, p = data.values.shape
    if is_sparse(data.values) and n * p > DENSE_LIMIT:
        raise ValueError(
            f"The {what} of this sparse X would be a dense {n:,} × {p:,} array, past the limit of "
            f"{DENSE_LIMIT:,} entries. Use distances for each row's squared residual, or "
            "contributions on a few rows."
        )


@dataclass(frozen=True, eq=False, repr=False)
class Decomposition(Fitted):
    """E₀ = TPᵀ + E and F₀ = TQᵀ + F, where E₀ and F₀ are X and Y centred and scaled.

    `pls`, `pcr`, `pca` and `opls` all return this type. It is frozen, and its arrays are
    read-only. An X of over 524,288 entries is not copied: if it changes after the fit, whatever
    still needs it raises a ValueError.
    """

    _model: Model
    _problem: Problem
    _scores: Array | None

    @property
    def _plain(self) -> Model:
        return self._model

    @property
    def method(self) -> str:
        """One of "pls", "pcr", "pca" and "opls"."""
        return self._model.method

    @cached_property
    def T(self) -> Array:
        """The scores, of shape (n, A)."""
        if self._scores is not None:
            return read_only(self._scores)
        return read_only(self._model._scorer.scores(self._problem.unchanged_X()))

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
        check_dense_size(self._problem.X, "residual")
        E = self._model._scorer.standardised(self._problem.unchanged_X())
        step = max(16, (1 << 18) // E.shape[1])
        for start in range(0, len(E) if j else 0, step):
            E[start : start + step] -= self.T[start : start + step, :j] @ self.P.T[:j]
        return E

    def y_residual(self, j: int) -> Array:
        """Return Fⱼ (n, m), the Y residual after j components. F₀ is the centred and scaled Y."""
        j, c = whole(j, "j", 0, self.n_components), self._model.components
        F = (self._problem.Y - c.y_mean) * c.y_gain
        return F - self.T[:, :j] @ c.Q[:j] if j else F

    def truncate(self, a: int) -> "Decomposition":
        """Return the first `a` components, 0 included, without a refit.

        OPLS keeps the predictive and a − 1 orthogonal ones, and predicts as PLS does with `a`.
        """
        a = whole(a, "a", 0, self.n_components)
        components, T = self._model.components, self._scores
        if self.method == "opls":
            components, T = _opls.to_pls(components, T)
        components, T = components.first(a), None if T is None else T[:, :a]
        if self.method == "opls":
            components, T = _opls.from_pls(components, T)
        if self._problem.y_gaps:
            Y, weights = self._problem.Y, self._problem.row_weights
            components = regress_on_own_rows(components, self.T[:, :a], Y, weights)
        return Decomposition(replace(self._model, components=components), self._problem, T)

    @cached_property
    def _fitted_errors(self) -> Array:
        """Fitted less measured responses in original units, of shape (n, m)."""
        c = self._model.components
        return self.T @ c.y_loadings - (self._problem.Y - c.y_mean)

    @cached_property
    def _spe(self) -> Array:
        T, spe = self._model._scorer.distances(self._problem.unchanged_X())
        self.__dict__.setdefault("T", read_only(T if self._scores is None else self._scores))
        return read_only(spe)

    @cached_property
    def _textbook(self) -> Textbook:
        weights, model = self._problem.say, self._model
        with np.errstate(all="ignore"):
            mean, spread = moments(self._spe, weights)
        errors, spent = self._fitted_errors, self.n_components + model.centered
        dof = np.maximum(weights @ ~np.isnan(errors) - spent, 0)
        residual_sd = ratio(safe_length(np.nan_to_num(errors.T) * np.sqrt(weights)), np.sqrt(dof))
        return Textbook(residual_sd, float(dof.min(initial=model.n_rows)), mean, spread)

    @cached_property
    def _constants(self) -> Constants | None:
        return find_constants(self._problem.X, self._problem.row_weights, self._model.components)

    @cached_property
    def model(self) -> Model:
        """The `Model`: all that prediction needs, with textbook limits, and no training row."""
        try:
            return replace(self._model, evidence=self._textbook, constants=self._constants)
        except ValueError:  # X has changed. The model still predicts, and `assess` says why not.
            return self._model

    @classmethod
    def from_factors(
        cls,
        X: TableLike,
        *,
        W: TableLike,
        P: TableLike,
        T: TableLike,
        Y: TableLike = None,
        Q: TableLike = None,
        method: str = "pls",
    ) -> "Decomposition":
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
        method = choice(method, "method", ("pls", "pcr", "pca", "opls"))
        problem = prepare(X, NO_RESPONSES if Y is None else Y, "pls", {"center": False})
        (n, p), F = problem.shape, problem.Y
        count = read(W, "W").values.shape[1]
        for factor, name, labels in (
            (W, "W", problem.X.columns),
            (P, "P", problem.X.columns),
            (T, "T", problem.X.rows),
        ):
            check_same_order(labels, read(factor, name).rows, name)
        W, P, T = (_factor(*given, count) for given in [(W, "W", p), (P, "P", p), (T, "T", n)])
        order = _opls.deflation_order(method, count)
        with np.errstate(all="ignore"):
            R, norms = rotations(W[order], P[order])[np.argsort(order)], safe_length(T)
            Q = (
                T / norms[:, None] @ F / norms[:, None]
                if Q is None
                else _factor(Q, "Q", F.shape[1], count)
            )
            X = problem.X.values
            sizes = [safe_length(X.data if is_sparse(X) else X.ravel()), safe_length(F.ravel())]
            shares = [
                ratio(norms * safe_length(M), s) ** 2 for M, s in zip((P, Q), sizes, strict=True)
            ]
        m = F.shape[1]
        scaling = np.zeros(p), np.ones(p), np.zeros(m), np.ones(m)
        components = Components(*scaling, W, P, R, Q, norms, *shares)
        return cls(Model(method, components, n, False, False, problem.layout), problem, T.T)

    def to_dict(self) -> Columns:
        """Return the explained fractions per component, as columns for a dataframe."""
        columns: Columns = {"component": np.arange(1, self.n_components + 1)}
        if self.method == "opls":
            columns["part"] = [
                "orthogonal" if a else "predictive" for a in range(self.n_components)
            ]
        columns |= {"X explained": self.x_explained, "X cumulative": self.x_explained.cumsum()}
        if len(self.Q):
            columns |= {"Y explained": self.y_explained, "Y cumulative": self.y_explained.cumsum()}
        return columns

    def __str__(self) -> str:
        model = replace(self._model, constants=self._constants)
        return f"{model._heading('decomposition')}\n{render(self.to_dict())}"


def _factor(M: TableLike, name: str, rows: int, count: int) -> Array:
    values = dense(read(M, name).values)
    if values.shape != (rows, count):
        raise ValueError(
            f"{name} has shape {values.shape}, but X, Y and W call for {(rows, count)}. "
            "Pass one column per component."
        )
    return values.T.copy()

"""The members that every fitted result takes from its predictor."""

from typing import TYPE_CHECKING, ClassVar

import numpy as np

from plskit._data.arrays import Data, TableLike
from plskit._data.labels import Label, Names, are_pairs, by_block
from plskit._data.render import Columns, Printable
from plskit._engine.predictor import Predictor
from plskit._linalg.algebra import Array, Mask, read_only
from plskit._model.intake import each_usable, intake, joined, processed


class Coefficients(Printable):
    """What a result with a `predictor` of quantities offers."""

    needs_all_columns: ClassVar = False  # even those that its components leave out

    if TYPE_CHECKING:

        @property
        def predictor(self) -> Predictor:
            """All that prediction needs."""

    @property
    def factors(self) -> Predictor:
        """The predictor, for those who read its components."""
        return self.predictor

    @property
    def selected(self) -> Mask:
        """Which raw columns count towards a prediction, of shape (p,)."""
        return self.factors.selected.copy()

    @property
    def block_importance(self) -> dict[Label, float]:
        """Each block's share of the sum of the squared VIPs."""
        names = self.factors.layout.variable_names
        if not (names and are_pairs(names) and self.factors.method.has_responses):
            raise ValueError(
                "block_importance needs responses, and variables in blocks. Fit pls on a "
                "dictionary of tables, without a kernel."
            )
        (shares,) = self.factors.components.importances()
        return {name: float(shares[places].sum()) for name, (places, _) in by_block(names).items()}

    @property
    def processed_coef(self) -> Array:
        """The coefficients for rows after preprocessing, of shape (p, m), or (p,) for a 1-D y."""
        return read_only(self.predictor.layout.shaped(self.factors.components.coef.T))

    @property
    def processed_intercept(self) -> Array:
        """The intercept for rows after preprocessing, of shape (m,), or a float for a 1-D y."""
        c = self.factors.components
        return self.predictor.layout.shaped(c.y_mean - c.coef @ c.x_mean)[()]

    @property
    def coef(self) -> Array:
        """The coefficients for raw rows in original units, of shape (p, m), or (p,) for a 1-D y.

        ``X @ coef + intercept`` equals ``predict(X)``. A nonlinear step makes this an error.
        """
        predictor = self.factors
        on_raw_rows = predictor.chain.pull_back(predictor.components.coef.T)
        return read_only(predictor.layout.shaped(on_raw_rows))

    @property
    def intercept(self) -> Array:
        """The intercept for raw rows, ȳ − x̄ᵀB, of shape (m,), or a float for a 1-D y."""
        offset = self.predictor.chain.offset(len(self.coef))
        return np.asarray(self.processed_intercept + offset @ self.processed_coef)

    def predict(self, X: TableLike) -> Array:
        """Predict raw rows.

        Parameters
        ----------
        X : array or dataframe of shape (n, p)
            A dataframe's columns are matched by name, and a sparse model needs only the `selected`
            ones. A vector of length p is one row. A row that cannot be scored is an error, or NaN
            if the model has ``missing="skip"``.

        Returns
        -------
        ndarray of shape (n, m), or (n,) for a 1-D y
        """
        # Gaps are filled from all the columns that the model knows.
        only_selected = None if self.predictor.skip or self.needs_all_columns else True
        predictor, data = intake(self.predictor, X, only_selected)
        predict = self.predict_processed
        if predictor.skip:
            (values,), _ = each_usable(predictor, data, lambda rows: (predict(predictor, rows),))
        elif predictor.chain.steps:
            values = joined([predict(predictor, rows) for rows in processed(predictor, data)])
        else:
            values = predict(predictor, data)
        return predictor.layout.shaped(values)

    def predict_processed(self, predictor: Predictor, rows: Data) -> Array:
        """Return the predictions (n, m) for rows that have been through this predictor's steps."""
        return predictor.predict(rows)

    def transform(self, X: TableLike) -> Array:
        """Return the scores (n, A) of raw rows X (n, p)."""
        predictor, data = intake(self.factors, X)
        return joined([predictor.scores(block) for block in processed(predictor, data)])


class WithFactors(Coefficients):
    """What a `Model` and a `Decomposition` have in common."""

    @property
    def method(self) -> str:
        """One of "pls", "pcr", "pca" and "opls"."""
        return self.predictor.method.name

    @property
    def n_components(self) -> int:
        """The number of components fitted, A."""
        return len(self.factors.components.W)

    @property
    def W(self) -> Array:
        """The weights, of unit length, of shape (p, A)."""
        return read_only(self.factors.components.W.T)

    @property
    def P(self) -> Array:
        """The X loadings, of shape (p, A)."""
        return read_only(self.factors.components.P.T)

    @property
    def R(self) -> Array:
        """The rotations, with T = E₀R, of shape (p, A)."""
        return read_only(self.factors.components.R.T)

    @property
    def Q(self) -> Array:
        """The Y loadings, of shape (m, A)."""
        return read_only(self.factors.components.Q.T)

    @property
    def x_explained(self) -> Array:
        """The fraction of the variance of X that each component explains, of shape (A,)."""
        return read_only(self.factors.components.x_explained)

    @property
    def y_explained(self) -> Array:
        """The fraction of the variance of Y that each component explains, of shape (A,)."""
        return read_only(self.factors.components.y_explained)

    @property
    def x_names(self) -> Names | None:
        """The labels of the p raw columns, if X had any."""
        return self.predictor.layout.x_names

    @property
    def variable_names(self) -> Names | None:
        """The labels of the columns after preprocessing: those of the rows of W and P."""
        return self.predictor.layout.variable_names

    @property
    def y_names(self) -> Names | None:
        """The labels of the m responses, if Y had any."""
        return self.predictor.layout.y_names

    def to_dict(self) -> Columns:
        """Return the explained fractions per component, as columns for a dataframe."""
        columns: Columns = {"component": np.arange(1, self.n_components + 1)}
        if self.predictor.method.splits_orthogonal:
            columns["part"] = [
                "orthogonal" if a else "predictive" for a in range(self.n_components)
            ]
        columns |= {"X explained": self.x_explained, "X cumulative": self.x_explained.cumsum()}
        if len(self.Q):
            columns |= {"Y explained": self.y_explained, "Y cumulative": self.y_explained.cumsum()}
        return columns

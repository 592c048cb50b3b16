"""From raw rows to scores and predictions: what every fitted result can do."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from plskit._core.components import Components
from plskit._core.method import Method
from plskit._core.scorer import Scorer
from plskit._data.arrays import Data, TableLike, read
from plskit._data.frames import Names
from plskit._data.render import Printable, plural
from plskit._engine.single import Fit
from plskit._engine.training import Layout
from plskit._linalg.algebra import EPS, Array, read_only, safe_length
from plskit.preprocess._chain import Chain


@dataclass(frozen=True, eq=False)
class Predictor:
    """The fitted steps and components, with the labels of what goes in and comes out."""

    method: Method
    scorer: Scorer
    centered: bool
    layout: Layout
    chain: Chain

    @classmethod
    def of(cls, fit: Fit) -> "Predictor":
        """Take from a fit all but its training rows."""
        training = fit.training
        return cls(
            fit.recipe.method, fit.scorer, fit.recipe.center, training.layout, training.steps
        )

    @property
    def components(self) -> Components:
        """The components."""
        return self.scorer.components

    def read(self, X: TableLike) -> Data:
        """Read raw rows, with their columns in the order of training."""
        width, names = self.layout.width, self.layout.x_names
        data = read(X, "X", names, as_row=width > 1)
        if data.values.shape[1] != width:
            raise ValueError(
                f"X has {plural(data.values.shape[1], 'column')} but the model was fitted on "
                f"{width:,}. Pass the same raw columns, with one row per sample."
            )
        return data if names is None else data._replace(columns=names)

    def processed(self, data: Data) -> Iterator[Data]:
        """Yield the rows after preprocessing, in blocks if that would otherwise copy them all."""
        if not self.chain:
            yield data
        elif not data.values.shape[0]:  # foreign steps tend to refuse an empty table
            yield Data(np.zeros((0, len(self.components.x_mean))), data.name)
        elif all(step.in_blocks for step in self.chain.steps):
            yield from map(self.chain.apply, data.pieces())
        else:
            yield self.chain.apply(data)

    def leverage(self, t2: Array) -> Array:
        """Return the leverage of rows with this T²."""
        n = self.components.n_rows
        return self.centered / n + t2 / (n - 1)

    @cached_property
    def spe_floor(self) -> float:
        """The SPE that rounding alone can leave when the components span all of X."""
        c = self.components
        deviations = c.score_norms / np.sqrt(c.n_rows)
        modelled = safe_length(deviations * safe_length(c.P))
        size = np.hypot(modelled, safe_length(c.x_mean * c.x_gain))
        weakest = deviations.min() if len(deviations) else 0.0
        # A millionth of the weakest score is no news, and a fast route may leave that much.
        return float((1e-6 * weakest + 64 * EPS * size) ** 2)

    def heading(self, what: str) -> str:
        """Describe the model in a line or two, calling it `what`."""
        c = self.components
        count, m = c.Q.shape
        size = plural(count, "component")
        if self.method.splits_orthogonal and count:
            size = f"1 predictive and {plural(count - 1, 'orthogonal component')}"
        shape = [f"{c.n_rows:,.0f} rows", plural(self.layout.width, "column")]
        if m:
            shape.append(plural(m, "response"))
        text = f"{self.method.name.upper()} {what}: {size}; {', '.join(shape)}"
        return f"{text}\nPreprocessing: {self.chain}" if self.chain else text


def joined(parts: list[Array]) -> Array:
    """Put blocks of rows together, without copying a single one."""
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


class Coefficients(Printable):
    """What a result with a `predictor` of quantities offers."""

    if TYPE_CHECKING:

        @property
        def predictor(self) -> Predictor:
            """All that prediction needs."""

    @property
    def processed_coef(self) -> Array:
        """The coefficients for rows after preprocessing, of shape (p, m), or (p,) for a 1-D y."""
        return read_only(self.predictor.layout.shaped(self.predictor.components.coef.T))

    @property
    def processed_intercept(self) -> Array:
        """The intercept for rows after preprocessing, of shape (m,), or a float for a 1-D y."""
        c = self.predictor.components
        return self.predictor.layout.shaped(c.y_mean - c.coef @ c.x_mean)[()]

    @property
    def coef(self) -> Array:
        """The coefficients for raw rows in original units, of shape (p, m), or (p,) for a 1-D y.

        ``X @ coef + intercept`` equals ``predict(X)``. A nonlinear step makes this an error.
        """
        predictor = self.predictor
        on_raw_rows = predictor.chain.pull_back(predictor.components.coef.T)
        return read_only(predictor.layout.shaped(on_raw_rows))

    @property
    def intercept(self) -> Array:
        """The intercept for raw rows, ȳ − x̄ᵀB, of shape (m,), or a float for a 1-D y."""
        offset = self.predictor.chain.offset(len(self.coef))
        return self.processed_intercept + offset @ self.processed_coef

    def predict(self, X: TableLike) -> Array:
        """Predict raw rows.

        Parameters
        ----------
        X : array or dataframe of shape (n, p)
            A dataframe's columns are matched by name. A vector of length p is one row.

        Returns
        -------
        ndarray of shape (n, m), or (n,) for a 1-D y
        """
        predictor = self.predictor
        blocks = predictor.processed(predictor.read(X))
        return predictor.layout.shaped(joined([predictor.scorer.predict(b) for b in blocks]))

    def transform(self, X: TableLike) -> Array:
        """Return the scores (n, A) of raw rows X (n, p)."""
        predictor = self.predictor
        return joined([predictor.scorer.scores(b) for b in predictor.processed(predictor.read(X))])


class WithFactors(Coefficients):
    """What a `Model` and a `Decomposition` have in common."""

    @property
    def method(self) -> str:
        """One of "pls", "pcr", "pca" and "opls"."""
        return self.predictor.method.name

    @property
    def n_components(self) -> int:
        """The number of components fitted, A."""
        return len(self.predictor.components.W)

    @property
    def W(self) -> Array:
        """The weights, of unit length, of shape (p, A)."""
        return read_only(self.predictor.components.W.T)

    @property
    def P(self) -> Array:
        """The X loadings, of shape (p, A)."""
        return read_only(self.predictor.components.P.T)

    @property
    def R(self) -> Array:
        """The rotations, with T = E₀R, of shape (p, A)."""
        return read_only(self.predictor.components.R.T)

    @property
    def Q(self) -> Array:
        """The Y loadings, of shape (m, A)."""
        return read_only(self.predictor.components.Q.T)

    @property
    def x_explained(self) -> Array:
        """The fraction of the variance of X that each component explains, of shape (A,)."""
        return read_only(self.predictor.components.x_explained)

    @property
    def y_explained(self) -> Array:
        """The fraction of the variance of Y that each component explains, of shape (A,)."""
        return read_only(self.predictor.components.y_explained)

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

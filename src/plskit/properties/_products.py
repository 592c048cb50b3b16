"""The products of data and factors from which every identity is judged."""

from functools import cached_property

import numpy as np

from plskit._core.rows import Rows
from plskit._engine.single import ACCURACY
from plskit._linalg.algebra import EPS, LEAST, MOST, Array, length, ratio, safe_length
from plskit._model.decomposition import Decomposition


class Products:
    """A decomposition with its components as rows, in the order in which they deflate X.

    Rows carry the root of their weights, and E₀ and F₀ are brought to unit norm, so that every
    error is free of scale. Nothing here is larger than the factors.
    """

    def __init__(self, d: Decomposition) -> None:
        training, c = d.fit.training, d.fit.components
        self.method = d.method
        self.order = d.predictor.method.deflation_order(d.n_components)
        self.has_sparse_weights = bool(d.fit.recipe.keep)
        self.x_gaps = training.x_gaps
        self.y_gaps = training.y_gaps
        self.has_y = training.Y.shape[1] > 0
        self._d = d
        self._weights = training.weights
        self.root = np.sqrt(training.row_weights)
        self.W, self.P, self.R = (M[self.order] for M in (c.W, c.P, c.R))
        F = np.nan_to_num(d.y_residual(0).T) * self.root
        y_norm = safe_length(F.ravel())
        self.F = ratio(F, y_norm)
        self._rows, x_norm = self._operator()
        self.T = ratio(d.T.T[self.order] * self.root, x_norm)
        self.Q = c.Q[self.order] * ratio(x_norm, y_norm)
        self.norms = length(self.T)
        self.p_norms = length(self.P)
        self.w_norms = length(self.W)
        # A score is the small remainder of a large product, and loses digits in that ratio.
        condition = np.nan_to_num(length(self.R) / self.norms, nan=0, posinf=0)
        growth = 8 * (8 + np.sqrt(self._rows.Z.shape).sum())  # of rounding in long sums
        self.tolerance = np.minimum(
            2 * ACCURACY + growth * EPS * np.maximum.accumulate(condition), 0.05
        )

    def _operator(self) -> tuple[Rows, Array]:
        """Return E₀ / ‖E₀‖ and ‖E₀‖, from the data and the model's centring and scaling."""
        c, X = self._d.fit.components, self._d.fit.training.unchanged_X().values
        if self.x_gaps:
            X = np.where(np.isnan(X), c.x_mean, X)
        # A first guess at the size keeps the squares within range.
        size = c.score_norms.max(initial=0)
        guess = size if 0 < size < LEAST or MOST < size < np.inf else 1.0
        rows = Rows.centred(X, c.x_mean, c.x_gain / guess, self._weights)
        squares = rows.column_squares()
        norm = np.sqrt(squares.sum(axis=-1))
        rows.gain = ratio(np.ones(len(squares)) if rows.gain is None else rows.gain, norm)
        return rows, norm * guess

    @cached_property
    def _forward(self) -> Array:
        return self._rows.times(np.vstack([self.W, self.R])) * self.root

    @cached_property
    def _backward(self) -> Array:
        return self._rows.combine(np.vstack([self.T, self.F]) * self.root)

    @property
    def EW(self) -> Array:
        """E₀wᵢ, of shape (A, n)."""
        return self._forward[: len(self.W)]

    @property
    def ER(self) -> Array:
        """E₀rᵢ, of shape (A, n)."""
        return self._forward[len(self.W) :]

    @property
    def EtT(self) -> Array:
        """E₀ᵀtᵢ, of shape (A, p)."""
        return self._backward[: len(self.W)]

    @property
    def EtF(self) -> Array:
        """F₀ᵀE₀, of shape (m, p)."""
        return self._backward[len(self.W) :]

    def EtEW(self) -> Array:
        """Return E₀ᵀE₀wᵢ, of shape (A, p)."""
        return self._rows.combine(self.EW * self.root)

    @cached_property
    def TT(self) -> Array:
        """tᵢᵀtⱼ, of shape (A, A)."""
        return np.asarray(self.T @ self.T.T)

    @cached_property
    def WP(self) -> Array:
        """wᵢᵀpⱼ, of shape (A, A)."""
        return np.asarray(self.W @ self.P.T)

    @cached_property
    def score_defects(self) -> Array:
        """Eᵢ₋₁wᵢ − tᵢ, of shape (A, n)."""
        return np.asarray(self.EW - (np.tril(self.WP, -1) + np.eye(len(self.W))) @ self.T)

    @cached_property
    def loading_defects(self) -> Array:
        """Eᵢ₋₁ᵀtᵢ − (tᵢᵀtᵢ)pᵢ, of shape (A, p)."""
        return np.asarray(self.EtT - np.tril(self.TT) @ self.P)

    def residual_at_rank(self, loadings: Array, scores: Array) -> float:
        """Return ‖E₀ − scoresᵀ loadings‖ if there are as many components as the rank can be."""
        n, p = self._rows.Z.shape
        centred = np.all(np.abs(self.T @ self.root) <= 1e-10 * self.norms * length(self.root))
        if not len(self.W) or len(self.W) < min(p, int(np.count_nonzero(self.root) - centred)):
            return 0.0
        E = self._rows.times(np.eye(p)).T if p <= n else self._rows.combine(np.eye(n))
        E *= self.root[:, None]
        return float(np.linalg.norm(E - scores.T @ loadings))

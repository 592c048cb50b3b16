"""`Model`: all that prediction needs, and no training row."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from plskit._core.components import Components
from plskit._core.scorer import Scorer
from plskit._data.arrays import Data, TableLike, gap_shares, read
from plskit._data.frames import Names, listing
from plskit._data.options import fraction
from plskit._data.render import Printable, plural, row_labels
from plskit._engine.training import Layout
from plskit._linalg.algebra import EPS, Array, read_only, safe_length
from plskit._model.assessment import Assessment
from plskit._model.constants import Constants
from plskit._model.evidence import Bounds, OutOfFold, Textbook, student
from plskit.preprocess._chain import NO_STEPS, Chain


class Fitted(Printable):
    """What a `Model` and a `Decomposition` have in common."""

    @property
    def _plain(self) -> "Model":
        raise NotImplementedError

    @property
    def n_components(self) -> int:
        """The number of components fitted, A."""
        return len(self._plain.components.W)

    @property
    def W(self) -> Array:
        """The weights, of unit length, of shape (p, A)."""
        return self._plain.components.W.T

    @property
    def P(self) -> Array:
        """The X loadings, of shape (p, A)."""
        return self._plain.components.P.T

    @property
    def R(self) -> Array:
        """The rotations, with T = E₀R, of shape (p, A)."""
        return self._plain.components.R.T

    @property
    def Q(self) -> Array:
        """The Y loadings, of shape (m, A)."""
        return self._plain.components.Q.T

    @property
    def x_explained(self) -> Array:
        """The fraction of the variance of X that each component explains, of shape (A,)."""
        return self._plain.components.x_explained

    @property
    def y_explained(self) -> Array:
        """The fraction of the variance of Y that each component explains, of shape (A,)."""
        return self._plain.components.y_explained

    @property
    def x_names(self) -> Names | None:
        """The labels of the p raw columns, if X had any."""
        return self._plain.layout.x_names

    @property
    def variable_names(self) -> Names | None:
        """The labels of the columns after preprocessing: those of the rows of W and P."""
        return self._plain.layout.variable_names

    @property
    def y_names(self) -> Names | None:
        """The labels of the m responses, if Y had any."""
        return self._plain.layout.y_names

    @property
    def processed_coef(self) -> Array:
        """The coefficients for rows after preprocessing, of shape (p, m), or (p,) for a 1-D y."""
        return read_only(self._plain._shaped(self._plain._scorer.coef.T))

    @property
    def processed_intercept(self) -> Any:
        """The intercept for rows after preprocessing, of shape (m,), or a float for a 1-D y."""
        model = self._plain
        c = model.components
        return model._shaped(c.y_mean - model._scorer.coef @ c.x_mean)[()]

    @property
    def coef(self) -> Array:
        """The coefficients for raw rows in original units, of shape (p, m), or (p,) for a 1-D y.

        ``X @ coef + intercept`` equals ``predict(X)``. A nonlinear step makes this an error.
        """
        model = self._plain
        return read_only(model._shaped(model.chain.pull_back(model._scorer.coef.T)))

    @property
    def intercept(self) -> Any:
        """The intercept for raw rows, ȳ − x̄ᵀB, of shape (m,), or a float for a 1-D y."""
        _ = self.coef  # the same refusal
        model = self._plain
        return (
            self.processed_intercept + model.chain.offset(model.layout.width) @ self.processed_coef
        )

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
        model = self._plain
        return model._shaped(
            _joined([model._scorer.predict(b) for b in model._blocks(model._read(X))])
        )

    def transform(self, X: TableLike) -> Array:
        """Return the scores (n, A) of raw rows X (n, p)."""
        model = self._plain
        return _joined([model._scorer.scores(b) for b in model._blocks(model._read(X))])


def _joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


@dataclass(frozen=True, eq=False, repr=False)
class Model(Fitted):
    """A fitted model without its training rows: what `save` writes and `load` returns.

    Get one from the `model` of a result. It has the factors, coefficients and labels of a
    `Decomposition`, but no scores or residuals.

    Attributes
    ----------
    method : {"pls", "pcr", "pca", "opls"}
    n_rows : float
        The number of training rows, or the sum of their weights.
    steps : tuple
        The fitted preprocessing steps.
    """

    method: str
    components: Components
    n_rows: float
    centered: bool
    skip: bool
    layout: Layout
    chain: Chain = NO_STEPS
    evidence: OutOfFold | Textbook | None = None
    most_missing: float = 0.0  # the largest share of gaps in a training row
    fills_gaps: bool = True
    constants: Constants | None = None

    @property
    def _plain(self) -> "Model":
        return self

    @property
    def steps(self) -> tuple[object, ...]:
        """The fitted preprocessing steps."""
        return tuple(step.original for step in self.chain.steps)

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.components, self.n_rows, self.skip, self.fills_gaps)

    def _shaped(self, values: Array) -> Array:
        return values[..., 0] if self.layout.flat else values

    def _read(self, X: TableLike) -> Data:
        width, names = self.layout.width, self.layout.x_names
        data = read(X, "X", names, as_row=width > 1)
        if data.values.shape[1] != width:
            raise ValueError(
                f"X has {plural(data.values.shape[1], 'column')} but the model was fitted on "
                f"{width:,}. Pass the same raw columns, with one row per sample."
            )
        return data if names is None else data._replace(columns=names)

    def _blocks(self, data: Data) -> Iterator[Data]:
        """Yield the rows after preprocessing, in blocks if that would otherwise copy them all."""
        if not self.chain:
            yield data
        elif not data.values.shape[0]:  # foreign steps tend to refuse an empty table
            yield Data(np.zeros((0, len(self.W))), data.name)
        else:
            pieces = data.pieces() if all(step.in_blocks for step in self.chain.steps) else [data]
            yield from (self.chain.apply(piece) for piece in pieces)

    def _distances(self, data: Data) -> list[Array]:
        """Return the scores, the squared residuals, gaps, their cost, and the constants moved."""
        parts = []
        for block in self._blocks(data):
            T, spe = self._scorer.distances(block)
            missing = gap_shares(block, self.skip)
            moved = self.constants.moved(block) if self.constants else np.zeros(len(T))
            parts.append((T, spe, missing, self._scorer.gap_errors(block, missing), moved))
        return [_joined(list(part)) for part in zip(*parts, strict=True)]

    def _leverage(self, t2: Array) -> Array:
        return self.centered / self.n_rows + t2 / (self.n_rows - 1)

    @cached_property
    def _spe_floor(self) -> float:
        """The SPE that rounding alone can leave when the components span all of X."""
        c = self.components
        deviations = c.score_norms / np.sqrt(self.n_rows)
        size = np.hypot(
            safe_length(deviations * safe_length(c.P)), safe_length(c.x_mean * c.x_gain)
        )
        weakest = deviations.min() if len(deviations) else 0.0
        return float((1e-6 * weakest + 64 * EPS * size) ** 2)

    def _bounds(self, level: float) -> Bounds:
        if self.evidence is None:
            raise ValueError(
                "This model has no limits: it was fitted without them, or X changed before they "
                "were computed. Fit it with calibrate."
            )
        bounds = self.evidence.bounds(fraction(level, "level"), self.n_rows, self.n_components)
        return bounds._replace(spe=max(bounds.spe, self._spe_floor))

    def assess(self, X: TableLike, level: float = 0.95) -> Assessment:
        """Predict raw rows with intervals, and tell whether each is a sample that the model knows.

        A calibration's model takes its bounds from the out-of-fold rows. Any other uses the
        textbook forms. `Assessment.basis` says which.

        Parameters
        ----------
        X : array or dataframe of shape (n, p)
        level : float, default 0.95
            The share of good new samples that the intervals cover and that are in domain.

        Returns
        -------
        Assessment
        """
        bounds = self._bounds(level)
        data, c = self._read(X), self.components
        T, spe, missing, gap_errors, moved = self._distances(data)
        t2 = self._scorer.t2(T)
        leverage = self._leverage(t2)
        value = T @ c.y_loadings + c.y_mean
        # With little left to see, a row has small distances and a wrong value.
        missing_limit = max(self.most_missing, 0.1, 1 / len(self.W))
        reach = np.sqrt(1 + leverage)[:, None] * bounds.half_width
        if gap_errors.any():
            reach = np.hypot(reach, student(np.inf, level) * gap_errors)
        in_domain = (t2 <= bounds.t2) & (spe <= bounds.spe) & (missing <= missing_limit)
        if self.constants:
            in_domain &= moved <= self.constants.most_moved(level)
        return Assessment(
            value=self._shaped(value),
            lower=self._shaped(value - reach),
            upper=self._shaped(value + reach),
            t2=t2,
            spe=spe,
            leverage=leverage,
            t2_limit=bounds.t2,
            spe_limit=bounds.spe,
            in_domain=in_domain,
            missing=missing,
            missing_limit=missing_limit,
            level=level,
            basis=bounds.basis,
            rows=row_labels(data.rows, len(t2)),
            y_names=self.y_names,
        )

    def _heading(self, what: str) -> str:
        count, m = self.n_components, len(self.components.y_mean)
        size = plural(count, "component")
        if self.method == "opls" and count:
            size = f"1 predictive and {plural(count - 1, 'orthogonal component')}"
        text = f"{self.method.upper()} {what}: {size}; {self.n_rows:,.0f} rows, "
        text += plural(self.layout.width, "column") + (f", {plural(m, 'response')}" if m else "")
        if self.constants:
            names = self.variable_names or range(len(self.W))
            constant = listing([names[j] for j in self.constants.positions])
            text += f"\nConstant in training, so not used: {constant}"
        return text + (f"\nPreprocessing: {self.chain}" if self.chain else "")

    def __str__(self) -> str:
        limits = {OutOfFold: "out-of-fold", Textbook: "textbook"}.get(type(self.evidence), "none")
        return f"{self._heading('model')}\nLimits: {limits}"

"""`Predictor`: a fit applied to rows, which may be of any size, far from zero, or with gaps."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import isfinite
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from plskit._core.components import Components
from plskit._core.gaps import Completion, with_columns
from plskit._core.method import Method
from plskit._core.power import pull_back_with_gaps, score_with_gaps
from plskit._core.scoring import expanded, standardised
from plskit._data.arrays import Data
from plskit._data.checks import check_finite, check_not_empty
from plskit._data.layout import Layout
from plskit._data.render import plural
from plskit._linalg.algebra import EPS, Array, Index, Mask, dot, safe_length
from plskit._linalg.matrix import Matrix, is_sparse, spans
from plskit.preprocess._chain import NO_STEPS, Chain

# A column whose mean adds this many times the spread of a result is centred before the product,
# so that no more than five digits are lost.
_FAR = 1e5
# Where ‖e‖² is under this share of the squares that it was taken from, e itself is formed.
_CANCELLED = 1e-7
_IN_CACHE = 1 << 15  # entries


class _Affine(NamedTuple):
    """The map (X − origin)Vᵀ + constant. The origin is None unless an offset would cost digits."""

    V: Array
    origin: Array | None
    constant: Array


@dataclass(frozen=True, eq=False)
class Predictor:
    """The fitted steps and components, with the labels of what goes in and comes out.

    Its methods take rows after the `chain`, which may have gaps if `skip`. Those are filled if
    `fills_gaps`, and else passed over one component at a time. A model that `is_sparse` knows its
    selected columns alone: a row has no residual in the others.
    """

    method: Method
    components: Components
    centered: bool
    layout: Layout
    chain: Chain
    skip: bool
    fills_gaps: bool
    is_sparse: bool = False

    def first(self, count: int) -> Predictor:
        """Return the predictor with the first `count` of its nested components."""
        is_sparse = self.is_sparse and count > 0
        return replace(self, components=self.components.first(count), is_sparse=is_sparse)

    @cached_property
    def scoring_columns(self) -> Index:
        """The processed columns that count towards the scores."""
        return np.flatnonzero(self.components.W.any(axis=0))

    @cached_property
    def on_selected(self) -> Predictor:
        """The same model for processed rows that hold those columns alone."""
        components = with_columns(self.components, self.scoring_columns)
        return replace(self, components=components, chain=NO_STEPS, is_sparse=False)

    @cached_property
    def selected(self) -> Mask:
        """The raw columns (p,) that count towards the scores."""
        return self.chain.used(np.asarray(self.components.W.any(axis=0)), self.layout.width)

    @cached_property
    def for_modelled_columns(self) -> Predictor:
        """The same model for raw rows that hold only the columns that the steps use."""
        return self._narrowed(None)

    @cached_property
    def for_selected_columns(self) -> Predictor:
        """The same for those that count towards the scores."""
        needed = np.asarray(self.components.W.any(axis=0))
        if needed.all() or not needed.any():
            return self.for_modelled_columns
        return self._narrowed(needed)

    def _narrowed(self, needed: Mask | None) -> Predictor:
        chain, used = self.chain.narrowed(needed)
        if used is None and needed is None:
            return self
        narrow = self if needed is None else self.on_selected
        return replace(narrow, layout=self.layout.only(used), chain=chain)

    @cached_property
    def _to_responses(self) -> _Affine:
        c = self.components
        return self._affine(c.coef, safe_length(c.y_loadings.T * c.score_norms), c.y_mean)

    @cached_property
    def _to_scores(self) -> _Affine:
        c = self.components
        return self._affine(c.R * c.x_gain, c.score_norms, np.zeros(len(c.R)))

    @cached_property
    def _near(self) -> Components:
        """The components for rows from which the origin of the scores has been subtracted."""
        c, origin = self.components, self._to_scores.origin
        return c if origin is None else replace(c, x_mean=c.x_mean - origin)

    def _affine(self, V: Array, norms: Array, at_mean: Array) -> _Affine:
        mean = self.components.x_mean
        spreads = norms / np.sqrt(self.components.n_rows)
        far = np.any(np.abs(V * mean) > _FAR * spreads[:, None], axis=0)
        return _Affine(V, mean * far if far.any() else None, at_mean - V @ (mean * ~far))

    def predict(self, data: Data) -> Array:
        """Return the predictions (n, m)."""
        return self._map(data, self._to_responses, self.components.predict)

    def scores(self, data: Data) -> Array:
        """Return the scores (n, A)."""
        return self._map(data, self._to_scores, lambda T: T)

    def _map(self, data: Data, affine: _Affine, from_scores: Callable[[Array], Array]) -> Array:
        X = data.values
        V, origin, constant = affine
        is_one_row = origin is None and X.shape[0] == 1  # it needs no blocks
        with np.errstate(all="ignore"):
            out: Array = X @ V.T if is_one_row else Matrix(X, origin).times(V).T
            out += constant
            # A NaN or an infinity in a row reaches its result, so X needs no pass of its own.
            if (out.size and isfinite(np.add.reduce(out, None))) or not check_finite(
                data, self.skip
            ):
                return out
        for rows in self._in_blocks(~np.isfinite(out).all(axis=1)):
            out[rows] = from_scores(self.explicit(data.take(rows))[0])
        return out

    def _in_blocks(self, chosen: ArrayLike) -> list[Index]:
        rows = np.flatnonzero(chosen)
        size = (1 << 20) // (self.components.P.size + len(self.components.x_mean))
        return [rows[part] for part in spans(len(rows), size)] if len(rows) else []

    def standardised(self, data: Data) -> Array:
        """Return the rows centred and scaled, as a new dense array."""
        values = data.values.toarray() if is_sparse(data.values) else data.values
        return standardised(self.components, values)

    def explicit(self, data: Data) -> tuple[Array, Array]:
        """Return the scores (n, A) and the residuals (n, p), which are 0 in the gaps."""
        c = self.components
        if self.is_sparse:
            E = np.zeros(data.values.shape)
            T, E[:, self.scoring_columns] = self.on_selected.explicit(
                data.only(self.scoring_columns)
            )
            return T, E
        E = self.standardised(data)
        if not (self.skip and np.isnan(E).any()):
            T = E @ c.R.T
            E -= T @ c.P
            return T, E
        check_not_empty(data, columns=False)
        if not self.fills_gaps:
            return score_with_gaps(E, c.W, c.P)
        T = Completion(E, c).rows @ c.R.T
        return T, np.where(np.isnan(E), 0, E - T @ c.P)

    def distances(self, data: Data) -> tuple[Array, Array]:
        """Return the scores (n, A) and the squared residuals (n,), holding no (n, p) array."""
        if self.is_sparse:
            return self.on_selected.distances(data.only(self.scoring_columns))
        n = data.values.shape[0]
        T = np.empty((n, len(self.components.R)))
        spe, raw_squares = np.empty((2, n))
        with np.errstate(all="ignore"):
            for rows, block in Matrix(data.values, self._to_scores.origin).blocks(min(256, n // 8)):
                T[rows], spe[rows], raw_squares[rows] = expanded(self._near, block)
            if not np.isfinite(raw_squares).all():
                check_finite(data, self.skip)
            for doubtful in self._in_blocks(~(spe >= _CANCELLED * raw_squares)):
                T[doubtful], E = self.explicit(data.take(doubtful))
                spe[doubtful] = dot(E, E)
        return T, spe

    def scaled_distances(self, data: Data, factors: Array) -> tuple[Array, Array, Array]:
        """Return what `distances` does, and the SPE with column j counted factors[j] times."""
        n, p = data.values.shape
        T = np.empty((n, len(self.components.R)))
        sums = np.empty((n, 2))
        both = np.column_stack([np.ones(p), factors])
        with np.errstate(all="ignore"):
            for rows in spans(n, max(_IN_CACHE // p, min(32, n // 8))):
                T[rows], E = self.explicit(data.take(rows))
                np.matmul(np.square(E, out=E), both, out=sums[rows])
        if not np.isfinite(sums).all():
            check_finite(data, self.skip)
        return T, sums[:, 0], sums[:, 1]

    def t2_contributions(self, data: Data, T: Array) -> Array:
        """Return parts (n, p) that add up to the T² of rows with the scores T."""
        c = self.components
        E = self.standardised(data)
        # T² = tᵀc, and t is linear in the row, so T² is the row's inner product with one vector.
        C = (c.n_rows - 1) * c.whitened(c.whitened(T))
        if not (self.skip and np.isnan(E).any()):
            return np.asarray(np.multiply(E, C @ c.R, out=E))
        if self.fills_gaps:
            V = Completion(E, c).pull_back(C @ c.R)
        else:
            V = pull_back_with_gaps(C, 1.0 - np.isnan(E), c.W, c.P)
        return V * np.nan_to_num(E)

    def gap_errors(self, data: Data, missing: Array) -> Array:
        """Return the deviation (n, m) that filling its gaps adds to each row's prediction."""
        c = self.components
        errors = np.zeros((len(missing), len(c.y_mean)))
        for rows in self._in_blocks(missing) if self.fills_gaps else []:
            filled = Completion(self.standardised(data.take(rows)), c)
            errors[rows] = filled.uncertainty(c.y_loadings.T @ c.R) / np.sqrt(c.n_rows - 1)
        return errors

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
        count = len(self.components.Q)
        size = plural(count, "component")
        if self.method.splits_orthogonal and count:
            size = f"1 predictive and {plural(count - 1, 'orthogonal component')}"
        return self.described(f"{self.method.name.upper()} {what}: {size}")

    def described(self, title: str) -> str:
        """Follow a title with the shape of the training data, and with the steps."""
        c = self.components
        shape = [f"{c.n_rows:,.0f} rows", plural(self.layout.width, "column")]
        if m := len(c.y_mean):
            shape.append(plural(m, "response"))
        text = f"{title}; {', '.join(shape)}"
        lines = [text, f"Preprocessing: {self.chain}"] if self.chain else [text]
        remarks = [step.remark for step in self.chain.steps if step.remark]
        return "\n".join(lines + remarks)

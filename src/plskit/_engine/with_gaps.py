"""Classical NIPALS for a table with few gaps, on rows that all members share."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from plskit._core.components import Components
from plskit._core.power import power_nipals
from plskit._core.residuals import Explicit, GapPattern, Implicit
from plskit._core.rounding import Rounding
from plskit._core.rows import Rows
from plskit._core.scaling import gain_for, is_constant, learn_responses
from plskit._core.sums import in_range
from plskit._engine.recipe import Recipe
from plskit._engine.route import BUDGET
from plskit._engine.training import TrainingSet
from plskit._linalg.algebra import EPS, TINY, Array, Mask, dot
from plskit._linalg.matrix import Matrix, dense

_MOST_GAPS = 0.15  # as a share of X; past that, deflating a copy is as fast
_MOST_MEMBERS = 32  # all of a batch iterate until the last has settled


class Found(NamedTuple):
    """A member's components, its scores (A, n), and its constant columns."""

    components: Components
    T: Array
    constant: Mask


class WithGaps:
    """X about an origin near its rows, with zeros in the gaps. It proves each fit's accuracy."""

    def __init__(self, training: TrainingSet, recipe: Recipe, gaps: GapPattern) -> None:
        X = training.X.values
        used = np.flatnonzero(training.row_weights)
        self._origin = _an_entry_near_the_middle(X[used[:: len(used) // 7 + 1]])
        Z = np.subtract(X, self._origin, order="C")
        Z[gaps.rows, gaps.columns] = 0
        self._Z = Matrix(Z)
        self._gaps = gaps
        self._Y = training.Y_to_fit
        self._recipe = recipe

    @classmethod
    def of(cls, training: TrainingSet, recipe: Recipe) -> WithGaps | None:
        """Return the shortcut, if it suits the job."""
        if recipe.classical or recipe.steps or not recipe.center:
            return None
        n, p = training.shape
        places = np.flatnonzero(np.isnan(training.X.values))
        if len(places) > _MOST_GAPS * n * p:
            return None
        return cls(training, recipe, GapPattern(*np.divmod(places, p), (n, p)))

    def batch_size(self, count: int) -> int:
        """Return how many members fit in the budget."""
        n, p = self._Z.shape
        room = (3 * count + 4 * self._Y.shape[1]) * n + 5 * count * p + 6 * len(self._gaps.rows)
        return max(1, min(_MOST_MEMBERS, BUDGET // (8 * room)))

    def fit(self, weights: Array, count: int, accuracy: float) -> Iterator[Found | None]:
        """Yield the fit under each row of weights (B, n), or None where it is not accurate."""
        recipe, Z = self._recipe, self._Z
        total = weights.sum(axis=1)
        totals = self._gaps.by_column.over_present(weights)[0]
        mean = Z.combine(weights) / totals
        is_plain = np.all(weights == 1)
        raw_squares = Z.column_squares(None if is_plain else weights) * np.ones(mean.shape)
        centred = np.maximum(raw_squares - totals * mean**2, 0)
        constant = raw_squares == 0
        gain = gain_for(np.sqrt(centred), totals, recipe.scale) if recipe.scale else None
        scaled = np.ones(mean.shape) if gain is None else gain
        squares = dot(raw_squares, scaled**2)
        rounding = Rounding.at_most(squares, total, np.abs(self._origin) * scaled)

        Y = self._Y
        ys = [learn_responses(Y, w, True, recipe.scale_y, np.isnan(Y)) for w in weights]
        F = Explicit(np.array([y.scaled(Y - y.mean) for y in ys]))
        y_squares = F.squares(weights)
        E = Implicit(Rows(Z, None, mean, gain), self._gaps, squares, count)
        found = power_nipals(E, F, weights, rounding, count, recipe.method.supervised)

        error = rounding.error(found.weakest) / E.least_share
        if recipe.scale:
            error += EPS * np.max(raw_squares / (centred + TINY), axis=1)
        is_noise = is_constant(np.sqrt(centred), totals, np.abs(self._origin)) & ~constant
        accurate = (error >= 0) & (error <= accuracy) & in_range(squares) & in_range(y_squares)
        accurate &= ~found.stalled.any(axis=1) & ~is_noise.any(axis=1)

        W, P, R, Q, norms = found.factors
        wholes = np.column_stack([dot(centred, scaled**2), y_squares])
        for b, y in enumerate(ys):
            components = Components(
                n_rows=total[b],
                y_mean=y.mean,
                y_gain=y.gains,
                Q=Q[b],
                score_norms=norms[b],
                x_mean=mean[b] + self._origin,
                x_gain=scaled[b],
                W=W[b],
                P=P[b],
                R=R[b],
                explained=found.parts[b] / (wholes[b, :, None] + TINY),
            )
            yield Found(components, found.T[b], constant[b]) if accurate[b] else None


def _an_entry_near_the_middle(sample: Array) -> Array:
    """Return one from each column, so that a constant column becomes zeros. It is 0 if none is."""
    present = np.count_nonzero(~np.isnan(sample), axis=0)
    middle = np.take_along_axis(np.sort(sample, axis=0), present[None] // 2, axis=0)[0]
    return np.nan_to_num(dense(middle))

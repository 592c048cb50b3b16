"""`Fit`: components, with the training set that they came from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plskit._core import opls
from plskit._core.components import Components
from plskit._core.gaps import regress_on_own_rows, with_shares_of_own_rows
from plskit._engine.predictor import Predictor
from plskit._engine.recipe import Recipe
from plskit._engine.training import TrainingSet
from plskit._linalg.algebra import Array, read_only


@dataclass(frozen=True, eq=False)
class Fit:
    """Components with the training set that they came from, after all its steps.

    `scores` (n, A) are there if they came free. `stalled` lists the components on which power
    iteration did not settle, and `route` names the route that ran. `most_missing` is the largest
    share of gaps in a training row.
    """

    training: TrainingSet
    recipe: Recipe
    components: Components
    scores: Array | None = None
    route: str = "centred"
    stalled: tuple[int, ...] = ()
    most_missing: float = 0.0

    @cached_property
    def predictor(self) -> Predictor:
        """All but the training rows."""
        recipe, c = self.recipe, self.components
        is_sparse = recipe.keep and 0 < np.count_nonzero(c.W.any(axis=0)) < len(c.x_mean)
        return Predictor(
            method=recipe.method,
            components=c,
            centered=recipe.center,
            layout=self.training.layout,
            chain=self.training.steps,
            skip=recipe.skip and not recipe.method.splits_orthogonal,
            fills_gaps=not self.most_missing,
            is_sparse=bool(is_sparse),
        )

    @cached_property
    def T(self) -> Array:
        """The scores, of shape (n, A)."""
        if self.scores is not None:
            return read_only(self.scores)
        return read_only(self.predictor.scores(self.training.unchanged_X()))

    @cached_property
    def spe(self) -> Array:
        """The squared X residual of each row, of shape (n,)."""
        T, spe = self.predictor.distances(self.training.unchanged_X())
        if self.scores is None:
            vars(self).setdefault("T", read_only(T))
        return read_only(spe)

    @cached_property
    def errors(self) -> Array:
        """Fitted less measured responses in original units, of shape (n, m)."""
        c = self.components
        return np.asarray(self.T @ c.y_loadings - (self.training.Y - c.y_mean))

    def first(self, count: int) -> Fit:
        """Return the fit with the first `count` components."""
        nested = self._turned(*opls.to_pls(self.components)) if self._is_split else self
        scores = None if nested.scores is None else nested.scores[:, :count]
        return replace(nested, components=nested.components.first(count), scores=scores).arranged()

    def arranged(self) -> Fit:
        """Turn nested components into those that the method and the gaps in Y call for."""
        if self._is_split:
            return self._turned(*opls.from_pls(self.components))
        if self.training.y_gaps:
            own_rows = self.T.T, self.training.Y, self.training.row_weights
            c = regress_on_own_rows(self.components, *own_rows)
            return replace(self, components=with_shares_of_own_rows(c, *own_rows))
        return self

    @property
    def _is_split(self) -> bool:
        return self.recipe.method.splits_orthogonal

    def _turned(self, components: Components, turn: Array) -> Fit:
        scores = None if self.scores is None else self.scores @ turn
        return replace(self, components=components, scores=scores)

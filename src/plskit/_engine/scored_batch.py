"""A batch from the projection form, which has the scores of all rows and little else."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plskit._core.components import Components, Regression
from plskit._core.gaps import regress_on_own_rows
from plskit._core.nipals import rotations
from plskit._core.rows import Kernel, Rows
from plskit._core.scaling import Scaling
from plskit._core.scores import Scores
from plskit._engine.batch import PIECE, Batch, HeldOut, at_rows
from plskit._engine.projection import components_of
from plskit._engine.row_lists import RowLists
from plskit._engine.workload import Workload
from plskit._linalg.algebra import Array, Index, Mask, dot
from plskit._linalg.matrix import product


@dataclass(eq=False, kw_only=True)
class ScoredBatch(Batch):
    """Members that have the scores of all rows. Their other factors wait until they are needed.

    So does their scaling `x`. Those that were fitted on a `kernel` answer from it too, since
    the columns may be many.
    """

    scores: Scores
    rows: Rows
    x: Scaling | None
    y: Scaling
    kernel: Kernel | None = None

    @classmethod
    def of(
        cls,
        work: Workload,
        members: Index,
        accurate: Mask,
        scores: Scores,
        rows: Rows,
        x: Scaling | None,
        y: Scaling,
        kernel: Kernel | None = None,
    ) -> ScoredBatch:
        """Regress the responses on the scores."""
        regression = Regression.of_scores(scores.Q, np.sqrt(scores.squares), y)
        if work.training.y_gaps:
            assert rows.weights is not None
            T = np.where(accurate[:, None, None], scores.T, 0)
            Y = work.Y_of(members).mT + y.origin
            regression = regress_on_own_rows(regression, T, Y, rows.weights)
        return cls(
            work,
            members,
            accurate,
            regression,
            scores.T,
            rows.row_gains,
            scores=scores,
            rows=rows,
            x=x,
            y=y,
            kernel=kernel,
        )

    @cached_property
    def components(self) -> Components:
        x = self.x or self.work.x_scaling_of(self.rows, by_column=False)
        c = components_of(self.scores, self.rows, self.work.recipe, x, self.y)
        by_count = self.regression.by_count
        return c if by_count is None else c.with_terms(by_count)

    @property
    def size(self) -> int:
        return 2 * self.scores.T.size + 3 * self.scores.W.size

    def coef(self) -> Array:
        if self.kernel is None:
            return super().coef()
        duals = self.scores.W
        if self.work.recipe.method.supervised:
            duals = rotations(duals, self.kernel.times(self.scores.regressors[:, 1:]))
        coef = self.rows.combine(self.regression.y_loadings.mT @ duals)
        return coef if self.rows.gain is None else coef * self.rows.gain[:, None]

    def loadings(self, members: Index) -> Array:
        if self.kernel is None:
            return super().loadings(members)
        return self.rows.combine(self.scores.regressors[:, 1:])[self.places_of(members)]

    def measured(self, lists: RowLists, count: int, step: int) -> Iterator[HeldOut]:
        Z = self.rows.Z
        is_short = lists.sizes.max() * Z.shape[1] <= PIECE
        if self.kernel:
            return self._measured_on_kernel(self.kernel, lists, count, step)
        if self.rows.is_plain and is_short and not (Z.sparse or self.work.recipe.keep):
            return self._measured_by_loadings(lists, count, step)
        return super().measured(lists, count, step)

    def _measured_by_loadings(self, lists: RowLists, count: int, step: int) -> Iterator[HeldOut]:
        Z = self.rows.Z
        for held, rows, t, regressors in self._on_basis(lists, count, Z.shape[1]):
            E = t @ Z.combine(regressors)
            yield held.with_residuals(np.subtract(Z.take(rows), E, out=E), step)

    def _measured_on_kernel(
        self, kernel: Kernel, lists: RowLists, count: int, step: int
    ) -> Iterator[HeldOut]:
        """A residual is a mix of the rows."""
        Z = self.rows.Z
        some = np.ascontiguousarray(Z.take(slice(None), slice(None, None, step or Z.shape[1])))
        for held, rows, t, regressors in self._on_basis(lists, count, max(some.shape)):
            mix = (rows[..., None] == np.arange(len(some))) - t @ regressors
            if self.row_gains is not None:
                mix *= self.row_gains[np.isin(self.members, held.members), None]
            E = product(mix, some) if step else None
            if self.rows.gain is None:
                along = product(mix, kernel.K)
            else:  # each member has its own kernel too
                places = self.places_of(held.members)
                along = mix @ kernel.K[places]
                E = None if E is None else E * self.rows.gain[places, None, ::step]
            yield held._replace(spe=np.maximum(dot(along, mix), 0), E=E)

    def _on_basis(
        self, lists: RowLists, count: int, width: int
    ) -> Iterator[tuple[HeldOut, Index, Array, Array]]:
        """Yield listed rows with their numbers, scores and regressors.

        Those begin with the constant, whose loading is the mean.
        """
        first = self.regression.first(count)
        for places, entries in self.side_by_side(lists, width):
            rows = lists.rows[entries]
            t = at_rows(self.scores.basis[:, : 1 + count], places, rows)
            held = HeldOut(self.members[places], lists.tags[entries], first[places], t[..., 1:])
            yield held, rows, t, self.scores.regressors[places, : 1 + count]

"""Fit every member: together where a route can vouch for them, and else one by one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from plskit._core.gaps import Completion
from plskit._core.method import PLS
from plskit._data.arrays import Data
from plskit._data.checks import check_finite, gap_shares
from plskit._data.options import Progress, warn, watched
from plskit._engine.batch import PIECE, Batch, HeldOut
from plskit._engine.fit import Fit
from plskit._engine.predictor import Predictor
from plskit._engine.row_lists import RowLists
from plskit._engine.shortcuts import by_routes
from plskit._engine.single import fit
from plskit._engine.splits import Splits
from plskit._engine.training import check_suits
from plskit._engine.variants import Variants
from plskit._engine.workload import Workload
from plskit._linalg.algebra import Array, Index, Mask
from plskit._linalg.matrix import is_sparse, spans
from plskit.preprocess._chain import NO_STEPS


def fit_members(
    work: Workload, progress: Progress = None, wanted: Mask | None = None
) -> Iterator[Batch]:
    """Yield batches, until each member, or each that is wanted, has been accurate in one.

    Members with their own tables have no refit, and may be in none.
    """
    assert work.members is not None
    waiting = np.ones(len(work.members), dtype=bool) if wanted is None else wanted.copy()
    yield from by_routes(work, progress, waiting)
    if waiting.any() and not work.has_own_tables:  # the routes have struck off all that they did
        yield from _refits(work, np.flatnonzero(waiting), progress)


def _refits(work: Workload, members: Index, progress: Progress) -> Iterator[Batch]:
    assert work.members is not None
    method = work.recipe.method
    # OPLS predicts as PLS does, whose components are nested.
    nested = replace(work.recipe, method=PLS if method.splits_orthogonal else method, route=None)
    stalls = 0
    for member in watched(members[:, None], progress):
        sources = work.members.sources(member)
        training = work.training if sources is None else work.training.with_responses_of(sources[0])
        own_rows = training.resampled(work.members.multipliers(member)[0])
        refit = fit(own_rows, nested, work.count)
        check_suits(refit.training, replace(refit.recipe, method=method))
        stalls += bool(refit.stalled)
        yield Refit.of(work, member, refit)
    if stalls:
        warn_stalled(f"{stalls} of the {len(work.members)} folds or resamples")


def warn_stalled(where: str) -> None:
    """Warn that power iteration ran out of steps."""
    warn(
        f"The power iteration did not converge for {where}: two directions are nearly tied, or the "
        'gaps leave none that is best. Use fewer components, or solver="auto" on complete data.'
    )


@dataclass(eq=False, kw_only=True)
class Refit(Batch):
    """One member with a fit of its own.

    `held` has the rows that it holds out, whose numbers are `rows`, after the steps that it has
    learned. If there are none, it tells their columns.
    """

    predictor: Predictor
    rows: Index
    held: Data

    @classmethod
    def of(cls, work: Workload, member: Index, fitted: Fit) -> Refit:
        """Keep of a fit what its held-out rows need."""
        rows = np.arange(0)
        held = fitted.training.X.take(rows)
        if isinstance(work.members, Splits | Variants):
            test = work.splits.test
            rows = test.rows[test.entries(work.members.folds(member)[0])]
            learned = fitted.training.steps_since(work.training)
            held = learned.apply(work.training.X.take(rows))
        return cls(
            work=work,
            members=member,
            accurate=np.ones(1, dtype=bool),
            regression=fitted.components,
            route="refit",
            predictor=replace(fitted.predictor, chain=NO_STEPS),
            rows=rows,
            held=held,
        )

    @property
    def size(self) -> int:
        return int(4 * self.components.W.size + self.held.values.size)

    def coef(self) -> Array:
        return self.components.coef[None]

    def loadings(self, members: Index) -> Array:
        return self.components.P

    def scored(self, lists: RowLists) -> Iterator[HeldOut]:
        return (held for held, _ in self.predicted(lists))

    def predicted(self, lists: RowLists) -> Iterator[tuple[HeldOut, Array]]:
        predictor, c = self.predictor, self.components
        for records, rows in self._pieces(lists):
            T = predictor.scores(rows)
            predictions = c.predictions(T)
            # Each smaller model fills the gaps in its own way.
            filled = np.flatnonzero(gap_shares(rows, predictor.skip and predictor.fills_gaps))
            if len(filled) and len(c.W):
                E = predictor.standardised(rows.take(filled))
                by_filling = c.predictions(Completion(E, c, by_count=True).rows @ c.R.T)
                predictions[filled, :, 1:] = np.diagonal(by_filling[..., 1:], axis1=0, axis2=3)
            yield HeldOut(self.members[0], records, c, T), predictions

    def measured(self, lists: RowLists, count: int, step: int) -> Iterator[HeldOut]:
        predictor = self.predictor.first(count)
        for records, rows in self._pieces(lists):
            if is_sparse(rows.values) and not step:
                T, spe = predictor.distances(rows)
                yield HeldOut(self.members[0], records, predictor.components, T, spe)
            else:
                check_finite(rows, predictor.skip)
                T, E = predictor.explicit(rows)
                held = HeldOut(self.members[0], records, predictor.components, T)
                yield held.with_residuals(E, step)

    def _pieces(self, lists: RowLists) -> Iterator[tuple[Index, Data]]:
        """Yield the records and the rows that are listed."""
        entries = lists.entries(self.folds[0])
        records = lists.tags[entries]
        places = np.searchsorted(self.rows, lists.rows[entries])
        values = self.held.values
        width = max(self.components.Q.size, 1 if is_sparse(values) else values.shape[1])
        for part in spans(len(records), max(32, PIECE // width)) if len(records) else ():
            yield records[part], self.held.take(places[part])

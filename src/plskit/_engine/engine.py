"""Fit every fold or resample: together where a route can vouch for them, and else one by one."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plskit._core.method import PLS
from plskit._data.arrays import Data
from plskit._data.checks import check_finite, gap_shares
from plskit._data.options import Progress, warn, watched
from plskit._engine.fits import PIECE, Fits, HeldOut, Residuals
from plskit._engine.recipe import Recipe
from plskit._engine.route import Workload
from plskit._engine.shortcuts import accurate_fits
from plskit._engine.single import Fit, fit, fit_with_gaps
from plskit._engine.space import Space
from plskit._engine.splits import Members, RowLists
from plskit._engine.training import TrainingSet, check_suits
from plskit._engine.with_gaps import WithGaps
from plskit._linalg.algebra import Array, Index, Mask
from plskit._linalg.matrix import is_sparse, spans
from plskit.preprocess._chain import Chain

# Held-out predictions must equal a refit's to six digits, and an estimate can be a little low.
ACCURACY = 2e-7
_MOST_KEPT = 1 << 23  # numbers


class Engine:
    """Fits up to `count` components to each member. `routes` counts how they were fitted."""

    def __init__(
        self,
        training: TrainingSet,
        recipe: Recipe,
        count: int,
        members: Members,
        accuracy: float = ACCURACY,
    ) -> None:
        n, p = training.shape
        self.training = training
        # OPLS predicts as PLS does, whose components are nested.
        self.recipe = replace(recipe, method=PLS) if recipe.method.splits_orthogonal else recipe
        self._method = recipe.method
        self.count = min(count, n) if recipe.steps else min(count, n, p)
        self.members = members
        self.accuracy = accuracy
        self.routes: Counter[str] = Counter()
        self._kept: list[Fits] = []

    @cached_property
    def workload(self) -> Workload | None:
        """What the members can share, or None if each needs a fit of its own."""
        training, recipe = self.training, self.recipe
        if recipe.classical or training.x_gaps or training.y_gaps or not self.count:
            return None
        X = training.X.values
        row_gains = None
        if recipe.steps:
            factored = recipe.steps.factored(training.examples(recipe)) if recipe.center else None
            if factored is None:
                return None
            X, row_gains = factored.X.values, factored.row_gains
        space = Space.of(training, X, recipe, copy=True, move=row_gains is None)
        if space is None:
            return None
        count = min(self.count, X.shape[1])
        return Workload(
            space, recipe, count, accuracy=self.accuracy, members=self.members, row_gains=row_gains
        )

    @property
    def space(self) -> Space | None:
        """The space that the members shared, whose cross-product a fit to all rows can reuse."""
        return self.workload.space if self.workload else None

    def fits(self, progress: Progress = None, wanted: Mask | None = None) -> Iterator[Fits]:
        """Yield batches, until each member, or each that is wanted, has been accurate in one."""
        waiting = np.ones(len(self.members), dtype=bool) if wanted is None else wanted.copy()
        work = self.workload
        for route, fits in accurate_fits(work, progress, waiting) if work else ():
            self.routes[route] += int(fits.accurate.sum())
            yield fits
        if self.training.x_gaps and not self.training.y_gaps and self.count:
            yield from self._with_gaps(waiting, progress)
        if waiting.any():
            yield from self._refits(np.flatnonzero(waiting), progress)

    def fits_to_keep(self, progress: Progress = None) -> Iterator[Fits]:
        """Yield the batches of `fits`, and keep them for `fits_again` if they are small."""
        kept: list[Fits] = []
        size = 0
        for fits in self.fits(progress):
            size += fits.size
            kept = [*kept, fits] if size <= _MOST_KEPT else []
            yield fits
        self._kept = kept

    def fits_again(self, count: int, wanted: Mask) -> Iterable[Fits]:
        """Return batches with the wanted members, and at least `count` components if they can."""
        if self._kept:
            return self._kept
        smaller = Engine(self.training, self.recipe, count, self.members, self.accuracy)
        if self.workload and count:
            smaller.workload = replace(self.workload, count=min(count, self.workload.count))
        return smaller.fits(wanted=wanted)

    def _with_gaps(self, waiting: Mask, progress: Progress) -> Iterator[Fits]:
        """Fit members together despite gaps. Those that are not accurate stay `waiting`."""
        training, recipe = self.training, self.recipe
        shared = WithGaps.of(training, recipe)
        if shared is None:
            return
        missing = gap_shares(training.X, True)
        members = np.flatnonzero(waiting)
        for part in watched(spans(len(members), shared.batch_size(self.count)), progress):
            batch = members[part]
            weights = np.array(list(map(training.weights_under, self.members.multipliers(batch))))
            ranks = np.count_nonzero(weights, axis=1) - 1
            count = min(self.count, int(ranks.max()))
            with np.errstate(all="ignore"):
                fitted = list(shared.fit(weights, count, self.accuracy)) if count else []
            for member, w, rank, found in zip(batch, weights, ranks, fitted, strict=False):
                if found:
                    own = fit_with_gaps(replace(training, weights=w), recipe, found).first(rank)
                    own = replace(own, most_missing=float(missing[w > 0].max()))
                    waiting[member] = False
                    self.routes[own.route] += 1
                    yield Refit(np.array([member]), own, training)

    def _refits(self, members: Index, progress: Progress) -> Iterator[Fits]:
        stalls = 0
        for member in watched(members[:, None], progress):
            own_rows = self.training.resampled(self.members.multipliers(member)[0])
            refit = fit(own_rows, replace(self.recipe, route=None), self.count)
            check_suits(refit.training, replace(refit.recipe, method=self._method))
            stalls += bool(refit.stalled)
            self.routes["refit"] += 1
            yield Refit(member, refit, self.training)
        if stalls:
            warn_stalled(f"{stalls} of the {len(self.members)} folds or resamples")


def warn_stalled(where: str) -> None:
    """Warn that power iteration ran out of steps."""
    warn(
        f"The power iteration did not converge for {where}: two directions are nearly tied, or the "
        'gaps leave none that is best. Use fewer components, or solver="auto" on complete data.'
    )


@dataclass(eq=False)
class Refit(Fits):
    """One member with a fit of its own to its part of `source`, and its own learned steps."""

    members: Index
    fit: Fit
    source: TrainingSet

    def __post_init__(self) -> None:
        self.regression = self.fit.components

    def scored(self, lists: RowLists) -> Iterator[HeldOut]:
        return (held for held, _ in self._with_rows(lists))

    def predicted(self, lists: RowLists) -> Iterator[tuple[HeldOut, Array]]:
        fit = self.fit
        for held, rows in self._with_rows(lists):
            predictions = fit.components.predictions(held.T)
            # With gaps, the smaller models are not parts of the largest.
            redone = np.full(len(held.T), fit.training.y_gaps)
            if fit.predictor.fills_gaps:
                redone |= gap_shares(rows, fit.predictor.skip) > 0
            if redone.any():
                some = rows.take(np.flatnonzero(redone))
                for a in range(held.T.shape[1] + 1):
                    smaller = fit.first(a).predictor
                    scores = smaller.explicit(some)[0]
                    predictions[redone, :, a] = smaller.components.predict(scores)
            yield held, predictions

    def residuals(self, lists: RowLists, count: int, step: int) -> Iterator[Residuals]:
        predictor = self.fit.first(min(count, len(self.fit.components.W))).predictor
        for records, rows in self._rows(lists):
            if is_sparse(rows.values) and not step:
                T, spe = predictor.distances(rows)
                yield Residuals(HeldOut(records, T, predictor.components), spe, None)
            else:
                check_finite(rows, predictor.skip)
                T, E = predictor.explicit(rows)
                yield Residuals.of(HeldOut(records, T, predictor.components), E, step)

    @property
    def size(self) -> int:
        rows = self.fit.training.X
        return 4 * self.fit.components.W.size + (0 if rows is self.source.X else rows.values.size)

    def coef(self) -> Array:
        return self.fit.components.coef[None]

    def _with_rows(self, lists: RowLists) -> Iterator[tuple[HeldOut, Data]]:
        for records, rows in self._rows(lists):
            yield HeldOut(records, self.fit.predictor.scores(rows), self.fit.components), rows

    def _rows(self, lists: RowLists) -> Iterator[tuple[Index, Data]]:
        """Yield the records and the rows that are listed, after the steps that were learned."""
        (member,) = self.members
        X, c = self.source.X, self.fit.components
        learned = Chain(self.fit.training.steps.steps[len(self.source.steps.steps) :])
        width = max(c.Q.size, 1 if is_sparse(X.values) else X.values.shape[1])
        for entries, index in (
            lists.pieces(member, max(32, PIECE // width)) if lists.sizes[member] else ()
        ):
            yield lists.tags[entries], learned.apply(X.take(index))

"""Fit every fold or resample: a shortcut first, then an exact route, then refits.

Each stage passes on only the members whose accuracy it could not vouch for.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from plskit._core.direct import has_dwarfing_column, solve
from plskit._core.operators import CrossProducts, Factors
from plskit._core.sums import Shifted, shift
from plskit._data.options import Progress, watched
from plskit._engine.training import Problem
from plskit._linalg.algebra import EPS, LEAST, MOST, TINY, Array, Index, Mask, dot, ratio
from plskit._linalg.matrix import dense, is_sparse, spans
from plskit._model.fitting import decompose, warn_stalled
from plskit._validation import routes
from plskit._validation.fits import Fits, Refit, Shared
from plskit._validation.folds import Folds
from plskit._validation.planner import Job, Plan, plans
from plskit._validation.spaces import Principal, Rotated, Space

# A shortcut is kept for a fold only if its estimated relative error is below this.
ACCURACY = 2e-7
_EXACT = ("exact", "condensed")
_Maker = Callable[[], routes.Setup]


class Members(Protocol):
    """Folds or resamples: each multiplies the row weights in its own way."""

    def __len__(self) -> int: ...

    def multipliers(self, members: Index) -> Array:
        """Return the multipliers (B, n) of these members."""


class Engine:
    """Fits up to `count` components to each of the members."""

    def __init__(
        self,
        problem: Problem,
        count: int,
        members: Members,
        progress: Progress = None,
        accuracy: float = ACCURACY,
    ) -> None:
        self.problem, self.members, self.progress = problem, members, progress
        self.folds = members if isinstance(members, Folds) else None
        n, p = problem.shape
        self.count = min(count, n) if problem.pending else min(count, n, p)
        self.accuracy = accuracy

    @cached_property
    def _shifted(self) -> tuple[Space, Array] | None:
        """The data about an origin, with that of Y; None where every member needs a refit."""
        problem, s = self.problem, self.problem.settings
        if problem.needs_refits or not self.count:
            return None
        X, weights = problem.X.values, problem.weights
        x = shift(X, weights, s.center, s.scale)
        y = shift(problem.Y_to_fit, weights, s.center, s.scale_y, problem.Y.size)
        if x is None or y is None:
            return None
        Y, offset = dense(y.Z.take(slice(None))) * ~y.noisy, np.abs(x.origin) + problem.offset
        return Space(x, Y, weights, None, offset, np.abs(y.origin)), y.origin

    @cached_property
    def _offset(self) -> Array:
        """How far from zero the columns of the input lay, which tells how they were rounded."""
        assert self._shifted is not None
        return np.asarray(self._shifted[0].offset)

    @property
    def known(self) -> tuple[Shifted, Array] | None:
        """The cross-product of a large X, if a route has formed it: the final fit can reuse it."""
        space = self._shifted[0] if self._shifted else None
        return (space.shifted, space.G) if space and "G" in vars(space) else None

    def plans(self, members: int) -> list[Plan]:
        """Return the routes for this many members, fastest first."""
        problem, X = self.problem, self.problem.X.values
        return plans(
            Job(
                *problem.shape,
                m=problem.Y.shape[1],
                components=self.count,
                members=members,
                held=int(self.folds.sizes.max()) if self.folds else 0,
                pcr=problem.settings.method == "pcr",
                scaled=bool(problem.settings.scale),
                nonzeros=max(X.nnz, 1) if is_sparse(X) else None,
            )
        )

    def __iter__(self) -> Iterator[Fits]:
        todo = np.ones(len(self.members), dtype=bool)
        if self._shifted is not None:
            plan = self.plans(len(todo))[0]
            yield from self._run(plan, todo)
            if todo.any() and plan.route not in _EXACT:
                exact = (p for p in self.plans(int(todo.sum())) if p.route in _EXACT)
                yield from self._run(next(exact), todo)
        if todo.any():
            yield from self._refits(np.flatnonzero(todo))

    def _run(self, plan: Plan, todo: Mask) -> Iterator[Fits]:
        """Yield the accurate fits of one route, and strike them from `todo`."""
        assert self._shifted is not None
        space, tried, kept = self._shifted[0], 0, 0
        try:
            with np.errstate(all="ignore"):
                space = Rotated(space) if plan.rotated else space
                space = Principal(space) if plan.principal else space
        except np.linalg.LinAlgError:
            return
        setups = self._setups(plan, space, np.flatnonzero(todo))
        for batch, make in watched(setups, self.progress):
            with np.errstate(all="ignore"):
                fits, safe = self._solve(batch, make(), space)
            todo[batch[safe]] = False
            if fits is not None and safe.any():
                yield fits if safe.all() else fits[np.flatnonzero(safe)]
            tried, kept = tried + len(batch), kept + int(safe.sum())
            if tried >= 32 and kept < tried / 4:  # the data, not a few folds, defeat this route
                return

    def _setups(self, plan: Plan, space: Space, members: Index) -> list[tuple[Index, _Maker]]:
        """Cut the members into batches, each with the call that sets it up."""
        settings, folds = self.problem.settings, self.folds
        if folds is not None:  # neighbours in size need little padding
            members = members[np.argsort(folds.sizes[members], kind="stable")]
        batches = [members[part] for part in spans(len(members), plan.batch)]

        def weights(batch: Index) -> Array:
            multipliers = self.members.multipliers(batch)
            return multipliers if space.weights is None else multipliers * space.weights

        def make(batch: Index) -> routes.Setup:
            if plan.route == "masked":
                return routes.masked(space, weights(batch), settings)
            if plan.route == "exact":
                return routes.exact(space, weights(batch), settings, self._offset)
            assert folds is not None
            if plan.route == "summed":
                return routes.summed(space, folds, settings)
            if plan.route == "downdated":
                return routes.downdated(space, folds, batch, settings)
            return routes.exact(*next(shrunk), settings, self._offset)

        if plan.route == "summed":
            batches = [np.arange(len(members))]
        if plan.route == "condensed" and folds is not None:
            shrunk = routes.condensed(space, folds, batches)
        return [(batch, partial(make, batch)) for batch in batches]

    def _solve(self, batch: Index, setup: routes.Setup, space: Space) -> tuple[Fits | None, Mask]:
        """Run the loop on a batch, and tell which members are as accurate as a refit."""
        assert self._shifted is not None
        data, x, y, y_loss, held = setup
        sizes = np.concatenate([x.formed, y.formed])
        if not np.all((sizes < MOST**2) & ((sizes > LEAST**2) | (sizes == 0))):
            return None, np.zeros(len(batch), dtype=bool)
        factors = solve(data, self.problem.settings.method, self.count)
        if isinstance(data, CrossProducts):
            safe = data.error * np.sqrt(y_loss) + EPS * np.maximum(x.loss, y_loss) <= self.accuracy
            if space.formed is not None and self.problem.settings.method != "pcr":
                safe &= _stray_covariance(factors, x.formed, y.spread) <= self.accuracy
            # Only the rows can tell a component from the rounding of a large offset.
            far = np.max(self._offset * (1 if x.gain is None else x.gain), axis=-1)
            safe &= data.error * EPS * x.total * far**2 <= x.formed / 16
        else:
            safe = np.maximum(x.formed / (x.spread + TINY), np.maximum(x.loss, y_loss)) <= 1e5
        if not factors.tt.all() and has_dwarfing_column(
            self.problem.X.values, self.problem.settings
        ):
            safe &= factors.tt.all(axis=1)
        loadings = factors.Q if y.gain is None else ratio(factors.Q, y.gain[:, None])
        y_mean, norms = y.mean + self._shifted[1], np.sqrt(factors.tt)
        fits = Shared(
            batch,
            x.total,
            x.mean,
            x.gain,
            factors.R,
            factors.P,
            norms,
            loadings,
            y_mean,
            held,
            space,
        )
        return fits, safe

    def _refits(self, members: Index) -> Iterable[Fits]:
        problem, stalls = self.problem, 0
        if problem.settings.method == "opls":  # the same predictions, with nested components
            problem = replace(problem, settings=replace(problem.settings, method="pls"))
        for member in watched(members.tolist(), self.progress):
            multipliers = self.members.multipliers(np.array([member]))[0]
            fitted, stalled = decompose(problem.reweighted(multipliers), self.count)
            stalls += bool(stalled)
            yield Refit.of(member, problem, fitted, self.count)
        if stalls:
            warn_stalled(f"{stalls} of the {len(self.members)} folds or resamples")


def _stray_covariance(factors: Factors, formed: Array, y_spread: Array) -> Array:
    """Estimate the relative error that a rotation brings into PLS.

    Its rounding acts as faint extra columns. They covary with whatever is left of Y, which
    matters to a component that has almost no covariance of its own.
    """
    gains = dot(factors.Q, factors.Q) * factors.tt
    left = np.maximum(y_spread[:, None] - gains.cumsum(axis=1) + gains, 0)
    shifts = ratio(left, np.sqrt(gains * y_spread[:, None]) * factors.tt)
    return np.asarray(EPS * formed / 8 * shifts.max(axis=1))

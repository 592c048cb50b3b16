"""The route for a table with few gaps: classical NIPALS on rows that all members share."""

import numpy as np

from plskit._core.gaps import regress_on_own_rows, with_moments
from plskit._core.power import power_nipals
from plskit._core.residuals import Explicit, GapPattern, Implicit
from plskit._core.rounding import Rounding
from plskit._core.rows import Rows
from plskit._core.scaling import Scaling, is_constant
from plskit._core.sums import in_range
from plskit._engine.batch import Batch
from plskit._engine.route import Cost, Need, Precision, Route, Size
from plskit._engine.workload import Workload
from plskit._linalg.algebra import Array, Index, Mask

_MOST_MEMBERS = 32  # all of a batch iterate until the last has settled
_FEW_ENTRIES = 100_000  # so small an X is deflated sooner than this route is set up for one fit


class WithGaps(Route):
    """Never deflates X, but takes what the components have in the gaps out of each product."""

    name = "gaps"
    precision = Precision.LINEAR
    takes = Need.GAPS_IN_X | Need.GAPS_IN_Y | Need.OWN_RESPONSES

    def cost(self, size: Size) -> Cost | None:
        if not size.gaps or (size.single and size.entries <= _FEW_ENTRIES):
            return None
        A = size.components
        room = (3 * A + 4 * size.m) * size.n + 5 * A * size.p + 6 * size.gaps
        return Cost(
            0, 2 * size.entries, own=20 * size.gaps, room=room, calls=2e5, most=_MOST_MEMBERS
        )

    def attempt(self, work: Workload, batch: Index) -> Batch:
        space, training, gaps = work.space, work.training, work.space.gaps
        assert gaps is not None
        weights = work.weights(batch)
        weights = np.atleast_2d(space.row_weights if weights is None else weights)
        ranks = np.count_nonzero(weights, axis=1) - 1
        count = max(min(work.count, int(ranks.max())), 1)
        x, is_sound = _x_scaling(work, gaps, weights)
        F, y = work.responses(batch, weights)
        squares = x.raw_squares.sum(axis=-1)
        rounding = Rounding.at_most(squares, x.total, x.scaled(space.offset))
        E = Implicit(Rows(space.Z, None, x.mean, x.gain), gaps, squares, count)
        supervised = work.recipe.method.supervised
        c, T, stalled, weakest = power_nipals(
            E, Explicit(F.mT.copy()), weights, rounding, count, supervised, x, y
        )
        error = rounding.error(weakest) / E.least_share
        accurate = work.passes(error, squares, y, x) & (error >= 0) & is_sound
        accurate &= in_range(y.spread) & ~stalled.any(axis=1)
        if work.members is None:
            return Batch(work, batch, accurate, c[0], T[0])
        # A member that trains on complete rows fills the gaps of others, as its refit will.
        accurate &= weights[:, gaps.rows].any(axis=1)
        real = np.arange(count) < ranks[:, None]
        c, T = c.only(real), T * real[..., None]
        if training.y_gaps:
            c = regress_on_own_rows(c, T, work.Y_of(batch).mT + y.origin, weights)
        if training.has_classes:
            c = with_moments(c, T, training.Y, weights)
        return Batch(work, batch, accurate, c, T)


def _x_scaling(work: Workload, gaps: GapPattern, weights: Array) -> tuple[Scaling, Mask]:
    """Return the scaling over the entries present, and whose columns hold more than rounding."""
    space = work.space
    counts = gaps.by_column.over_present(weights)[0]
    sums = space.Z.combine(weights)
    squares = space.Z.column_squares(None if np.all(weights == 1) else weights)
    x = work.x_scaling(weights.sum(axis=1), sums, squares * np.ones(sums.shape), counts=counts)
    is_noise = is_constant(x.norms, counts, x.scaled(space.offset)) & (x.raw_squares > 0)
    return x, ~is_noise.any(axis=1)

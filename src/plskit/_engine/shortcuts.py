"""Fit members together: by the cheapest route, and those that it fails by a more precise one."""

from collections.abc import Iterator

import numpy as np

from plskit._data.options import Progress, watched
from plskit._engine.fits import Fits
from plskit._engine.planner import ROUTES, Plan, cheapest, plan
from plskit._engine.route import Precision, Size, Workload
from plskit._engine.splits import Splits
from plskit._linalg.algebra import Index, Mask

_FEW_FOLDS = 200  # more could never each keep a cross-product of their own


def size_of(work: Workload, members: int) -> Size:
    """Describe the work for this many members to the planner."""
    space, recipe = work.space, work.recipe
    splits = work.members if isinstance(work.members, Splits) else None
    return Size(
        n=space.Z.shape[0],
        p=space.Z.shape[1],
        m=space.Y.shape[1],
        components=work.count,
        members=members,
        single=work.members is None,
        omitted=int(splits.omitted_sizes.max()) if splits and splits.can_list_omitted else 0,
        rounds=len(splits.rounds) if splits and members == len(splits) <= _FEW_FOLDS else 0,
        supervised=recipe.method.supervised,
        scaled=bool(recipe.scale),
        weighted=space.weights is not None,
        nonzeros=max(space.Z.X.nnz, 1) if space.Z.sparse else None,
        converted=not space.Z.direct,
        has_sparse_weights=bool(recipe.keep),
        has_row_gains=work.row_gains is not None,
        has_dwarfing_column=space.has_dwarfing_column,
        has_cross_product=space.has_cross_product,
    )


def accurate_fits(
    work: Workload, progress: Progress = None, waiting: Mask | None = None
) -> Iterator[tuple[str, Fits]]:
    """Yield batches with their route's name. Members that no route can vouch for stay `waiting`."""
    waiting = np.ones(1, dtype=bool) if waiting is None else waiting
    size = size_of(work, int(np.count_nonzero(waiting)))
    asked = work.recipe.route and plan(ROUTES[work.recipe.route], size)
    chosen = asked or cheapest(size)
    while chosen:
        for fits in _by_one_route(work, chosen, waiting.nonzero()[0], progress):
            waiting[fits.members[fits.accurate]] = False
            yield chosen.route.name, fits
        if chosen.route.precision is Precision.EXACT or not waiting.any():
            return
        chosen = cheapest(size_of(work, int(waiting.sum())), Precision(chosen.route.precision + 1))


def _by_one_route(
    work: Workload, chosen: Plan, members: Index, progress: Progress
) -> Iterator[Fits]:
    batches = chosen.route.batches(work, members, chosen.batch)
    attempts = chosen.route.attempts(work, batches)
    tried = kept = 0
    for batch in watched(batches, progress):
        # An overflow fails a member, and is no concern of the user's.
        with np.errstate(all="ignore"):
            try:
                fits, accurate = next(attempts)
            except np.linalg.LinAlgError:
                return
        tried += len(batch)
        kept += int(accurate.sum())
        if accurate.any():
            fits.accurate = accurate.reshape(len(batch))
            fits.are_sparse = bool(work.recipe.keep)
            yield fits
        if tried >= 32 and kept < tried / 4:  # the data, not a few members, defeat this route
            return

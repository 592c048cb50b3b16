"""Fit members together: by the cheapest route, and those that it fails by a more precise one."""

from collections.abc import Iterator

import numpy as np

from plskit._core.scaling import Balance
from plskit._data.options import Progress, watched
from plskit._engine.batch import Batch
from plskit._engine.planner import ROUTES, Plan, cheapest, plan
from plskit._engine.route import Need, Precision, Size
from plskit._engine.splits import Splits
from plskit._engine.variants import Variants
from plskit._engine.workload import Workload
from plskit._linalg.algebra import Index, Mask

_FEW_FOLDS = 200  # more could never each keep a cross-product of their own


def size_of(work: Workload, members: int) -> Size:
    """Describe the work for this many members to the planner."""
    space, recipe = work.space, work.recipe
    splits = work.members if isinstance(work.members, Splits) else None
    folds = len(work.splits) if isinstance(work.members, Variants) else members
    return Size(
        n=space.Z.shape[0],
        p=space.Z.shape[1],
        m=space.Y.shape[1],
        components=work.count,
        members=folds if work.has_own_tables else members,  # what suits one table suits each
        folds=folds,
        single=work.members is None,
        omitted=int(splits.omitted_sizes.max()) if splits and splits.can_list_omitted else 0,
        rounds=len(splits.rounds) if splits and members == len(splits) <= _FEW_FOLDS else 0,
        supervised=recipe.method.supervised,
        scaled=bool(recipe.scale),
        only_balanced=isinstance(recipe.scale, Balance) and not any(recipe.scale.first),
        weighted=space.weights is not None,
        nonzeros=max(space.Z.X.nnz, 1) if space.Z.sparse else None,
        converted=not space.Z.direct,
        needs=_needs(work),
        gaps=len(space.gaps.rows) if space.gaps else 0,
        has_dwarfing_column=space.has_dwarfing_column,
        has_cross_product=space.has_cross_product,
    )


def _needs(work: Workload) -> Need:
    needs = Need.NOTHING
    if work.recipe.keep:
        needs |= Need.SPARSE_WEIGHTS
    if work.space.row_gains:
        needs |= Need.ROW_GAINS
    if work.space.gaps:
        needs |= Need.GAPS_IN_X
    if work.training.y_gaps:
        needs |= Need.GAPS_IN_Y
    if isinstance(work.members, Variants):
        needs |= Need.OWN_TABLES if work.has_own_tables else Need.OWN_RESPONSES
    return needs


def by_routes(
    work: Workload, progress: Progress = None, waiting: Mask | None = None
) -> Iterator[Batch]:
    """Yield batches, and strike from `waiting` the members that they vouch for."""
    if work.shared is None:
        return
    waiting = np.ones(1, dtype=bool) if waiting is None else waiting
    size = size_of(work, int(np.count_nonzero(waiting)))
    asked = plan(ROUTES[work.recipe.route], size) if work.recipe.route else None
    chosen = asked or cheapest(size)
    while chosen:
        for batch in _by_one_route(work, chosen, waiting.nonzero()[0], progress):
            waiting[batch.members[batch.accurate]] = False
            yield batch
        if chosen.route.precision is Precision.EXACT or not waiting.any():
            return
        chosen = cheapest(size_of(work, int(waiting.sum())), Precision(chosen.route.precision + 1))


def _by_one_route(
    work: Workload, chosen: Plan, members: Index, progress: Progress
) -> Iterator[Batch]:
    batches = chosen.route.batches(work, members, chosen.batch)
    attempts = chosen.route.attempts(work, batches)
    tried = kept = 0
    for some in watched(batches, progress):
        # An overflow fails a member, and is no concern of the user's.
        with np.errstate(all="ignore"):
            try:
                batch = next(attempts)
            except np.linalg.LinAlgError:
                return
        if work.has_own_tables:  # the folds of a table stay together
            by_table = batch.accurate.reshape(-1, len(work.splits))
            batch.accurate = by_table.all(axis=1).repeat(len(work.splits))
        tried += len(some)
        kept += (accurate := int(np.count_nonzero(batch.accurate)))
        if accurate:
            batch.route = chosen.route.name
            yield batch
        if tried >= 32 and kept < tried / 4:  # the data, not a few members, defeat this route
            return

"""The one place that decides which route a fit takes."""

from functools import lru_cache
from typing import NamedTuple

from plskit._engine.on_cross_products import Downdated, OnAxes, Summed, ThroughRows
from plskit._engine.on_rows import Exact, OnCondensedRows, OnKernel, OnRows
from plskit._engine.on_singular_vectors import OnSingularVectors
from plskit._engine.route import BUDGET, Cost, Precision, Route, Size
from plskit._engine.with_gaps import WithGaps

ROUTES = {
    route.name: route
    for route in (
        OnKernel(),
        Summed(),
        Downdated(),
        OnAxes("axes", sharp=False),
        OnRows(),
        ThroughRows(),
        OnAxes("sharp axes", sharp=True),
        Exact(),
        OnCondensedRows(),
        WithGaps(),
        OnSingularVectors(),
    )
}

_CACHE = 12 << 20  # bytes; a batch whose histories fit here runs fastest


class Plan(NamedTuple):
    """A route with its time, and its members per batch."""

    time: float
    route: Route
    batch: int


@lru_cache(maxsize=256)
def cheapest(size: Size, least: Precision = Precision.SQUARED) -> Plan | None:
    """Return the fastest plan within the budget whose route has at least this precision."""
    plans = [plan(route, size) for route in ROUTES.values() if route.precision >= least]
    return min(filter(None, plans), key=lambda found: found.time, default=None)


def plan(route: Route, size: Size) -> Plan | None:
    """Return what this route would take, or None if it cannot do the job within the budget."""
    if size.needs not in route.takes or (cost := route.cost(size)) is None:
        return None
    room = int(8 * cost.room)
    if room > BUDGET and not (size.single or route.precision is Precision.EXACT):
        return None
    # Products with a shared matrix want a wide batch, and the histories a narrow one.
    wanted = max(_CACHE // room, 128 if cost.shared > 1e5 else 8)
    batch = max(1, min(size.members, wanted, BUDGET // room, cost.most or size.members))
    step = cost.calls + _product_time(cost, size, batch) + batch * cost.own
    per_batch = (size.steps + 1) * step
    time = cost.setup + per_batch * size.members / batch
    if route.precision is Precision.SQUARED:
        time += _risk(size) * (cost.setup + per_batch)
    return Plan(time, route, batch)


def _risk(size: Size) -> float:
    """Return the chance that squaring the condition number fails, which one batch shows.

    Real spectra are smooth, so the components that reach deep into their columns are very weak.
    """
    return 0.05 + min(0.25, size.components / size.p)


def _product_time(cost: Cost, size: Size, batch: int) -> float:
    if size.nonzeros:
        return cost.shared * (0.8 + 0.7 * batch)
    read = 0.11 if cost.shared < 4e6 else 0.33
    return cost.shared * min(batch * read, read + 0.05 + 0.038 * batch)

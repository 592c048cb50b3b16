"""The one place that decides which route a validation takes."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

BUDGET = 256 << 20  # bytes of working memory, beyond the input, the results and a few p × p arrays
_CACHE = 12 << 20  # bytes; a batch whose histories fit here runs fastest

Route = Literal["masked", "downdated", "summed", "exact", "condensed"]


class Plan(NamedTuple):
    """A route, its time in ns, its members per batch, and the coordinates that it runs in."""

    cost: float
    route: Route
    batch: int
    rotated: bool = False
    principal: bool = False


class Job(NamedTuple):
    """The size of a validation. `held` is the rows per fold, or 0 for resamples."""

    n: int
    p: int
    m: int
    components: int
    members: int
    held: int
    pcr: bool
    scaled: bool
    nonzeros: int | None

    @property
    def steps(self) -> int:
        """About how many steps the loop takes."""
        return 3 * self.components + 10 if self.pcr else self.components


class _Work(NamedTuple):
    """What a route does, in nanoseconds measured on two cores. Only their ratios matter."""

    setup: float
    shared: float  # entries of shared matrices that each step multiplies by
    own: float  # ns that each member spends on a step, beyond the loop's own
    p: int  # the length of the loop's vectors
    room: int  # entries that each member holds, beyond the loop's own
    most: int = 1 << 62  # members per batch


def plans(job: Job) -> list[Plan]:
    """Return every route that is valid for the job and fits the budget, fastest first."""
    found = []
    rotations = (False, True) if job.p > job.n and not (job.scaled or job.nonzeros) else (False,)
    offers = [(*offer, rotated) for rotated in rotations for offer in _shortcuts(job, rotated)]
    for route, principal, work, rotated in offers + [(*offer, False) for offer in _exact(job)]:
        k, room = (
            job.members,
            8
            * (
                work.room
                + (3 * job.steps + 4 * job.m + 8) * work.p
                + 4 * job.m * job.steps
                + 3 * min(job.m, work.p) ** 2
            ),
        )
        # Products with a shared matrix want a wide batch, and the histories a narrow one.
        wanted = max(_CACHE // room, 128 if work.shared > 1e5 else 8)
        batch = k if route == "summed" else max(1, min(k, wanted, BUDGET // room, work.most))
        products = work.shared * (k if job.nonzeros else 0.024 * (k + 4 * k / batch))
        history = 0.15 * job.steps * (1 + job.pcr)
        loop = k * (work.own + 400 + work.p * (4 * job.m + history)) + 3e4 * k / batch
        if room <= BUDGET or route == "exact":
            cost = work.setup + (job.steps + 2) * (products + loop)
            found.append(Plan(cost, route, batch, rotated, principal))
    return sorted(found)


def _shortcuts(job: Job, rotated: bool) -> Iterator[tuple[Route, bool, _Work]]:
    """Yield the routes on cross-products, each with whether it runs on the principal axes."""
    n, k, p = job.n, job.members, job.n if rotated else job.p
    start = 0.012 * n * job.p * (n + 60) + 0.005 * n**3 if rotated else 0.0
    entries = job.nonzeros or n * p
    yield "masked", False, _Work(start, 2 * entries, n, p, (job.m + 3) * n)
    if not job.held or 8 * p * p > BUDGET:
        return
    gram = 8 * entries**2 / n + 20 * k * p * p if job.nonzeros else 0.012 * n * p * (p + 60)
    if 16 * k * p * p <= max(BUDGET, 4 * entries):
        sums = start + gram + k * (3e4 + p * p * (3 + 0.03 * k))
        yield "summed", False, _Work(sums, 0, 0.2 * p * p, p, 0)
    if not job.nonzeros:
        own, room = job.held * p * (0.2 if n * p < 3e6 else 0.5), 3 * job.held * (p + job.m)
        yield "downdated", False, _Work(start + gram, p * p, own, p, room)
        if not job.scaled:
            turn = start + 3 * gram + 0.03 * p**3 + 45 * p**2
            yield "downdated", True, _Work(turn, 0, own, p, room)


def _exact(job: Job) -> Iterator[tuple[Route, bool, _Work]]:
    """Yield the routes on the rows themselves."""
    n, p, per_row = job.n, job.p, job.components + 2 * job.m + 4
    length = min(n, p) if job.pcr else p  # the SVD iterates on the shorter side
    own, room = 4 * (n + p) + 0.2 * job.steps * n, per_row * (n + 3 * (p - length))
    yield "exact", False, _Work(0, 2 * (job.nonzeros or n * p), own, length, room)
    if job.held and not job.nonzeros:
        span = max(2 * p + 64, job.held)  # held-out rows per batch
        rows, batches = p + job.m + span, job.members * job.held / span
        merges = 0.25 * p * p * (2 * n + 8 * p * batches) + 3e5 * batches
        own = 4 * (rows + p) + 0.2 * job.steps * rows
        yield (
            "condensed",
            False,
            _Work(merges, 2 * rows * p, own, p, per_row * rows, span // job.held),
        )

"""The one place that decides which route a validation takes."""

from typing import Literal, NamedTuple

BUDGET = 256 << 20  # bytes of working memory, beyond the input, the results and a few p × p arrays
_CACHE = 12 << 20  # bytes; a batch whose histories fit here runs fastest

Route = Literal["masked", "downdated", "summed", "exact", "condensed"]


class Plan(NamedTuple):
    """A route, the coordinates that it runs in, its members per batch, and its time in ns."""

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
    count: int
    members: int
    held: int
    pcr: bool
    scaled: bool
    nonzeros: int | None


def plans(job: Job) -> list[Plan]:
    """Return every route that is valid for the job and fits the budget, fastest first.

    The constants are nanoseconds, measured on two cores. Only their ratios matter.
    """
    n, k, m = job.n, job.members, job.m
    depth = 3 * job.count + 10 if job.pcr else job.count
    steps, sparse = depth + 2, job.nonzeros is not None
    found = []

    def offer(
        route: Route, p: int, setup: float, shared: float, own: float, room: int, **space: bool
    ) -> None:
        """Add a route whose step reads `shared` entries per batch and costs `own` per member."""
        room = 8 * (room + (3 * depth + 4 * m + 8) * p)
        # Products with a shared matrix want a wide batch, and the histories a narrow one.
        batch = min(k, max(_CACHE // room, 128 if shared > 1e5 else 8), max(1, BUDGET // room))
        batch = (
            k
            if route == "summed"
            else min(batch, max(1, span // job.held))
            if route == "condensed"
            else batch
        )
        product = shared * (1.0 * k if sparse else 0.024 * (k + 4 * k / batch))
        loop = k * (own + 400 + p * (4 * m + 0.15 * depth)) + 3e4 * k / batch
        if room <= BUDGET or route == "exact":
            found.append(Plan(setup + steps * (product + loop), route, batch, **space))

    def eigh(order: int) -> float:
        return 0.03 * order**3 + 45 * order**2

    span = 2 * job.p + 64  # held-out rows per condensed batch
    for rotated in (False, True) if job.p > n and not (job.scaled or sparse) else (False,):
        p = n if rotated else job.p
        start = 0.012 * n * job.p * (n + 60) + 0.005 * n**3 if rotated else 0.0
        entries = job.nonzeros or n * p
        gram = 0.012 * n * p * (p + 60)
        offer("masked", p, start, 2 * entries, n, (m + 3) * n, rotated=rotated)
        if not job.held or 8 * p * p > BUDGET or (sparse and p > 4 * n):
            continue
        held = job.held * p
        own = held * (0.2 if n * p < 3e6 else 0.5)
        if sparse:
            gram = 8 * entries**2 / n + 20 * k * p * p
        else:
            offer("downdated", p, start + gram, p * p, own, 2 * held, rotated=rotated)
            if not job.scaled:
                turn = start + 3 * gram + eigh(p)
                offer("downdated", p, turn, 0, own, 2 * held, rotated=rotated, principal=True)
        if 16 * k * p * p <= max(BUDGET, 4 * entries):
            sums = start + gram + k * (3e4 + p * p * (3 + 0.03 * k))
            offer("summed", p, sums, 0, 0.2 * p * p, 0, rotated=rotated)

    p = job.p
    offer(
        "exact",
        p,
        0,
        2 * (job.nonzeros or n * p),
        (n + p) * (3 + 0.2 * depth),
        (depth + 2 * m + 4) * n,
    )
    if job.held and not sparse:
        rows = p + m + max(span, job.held)
        merges = 0.25 * p * p * (2 * n + 8 * p * k * job.held / span) + 3e5 * k * job.held / span
        offer(
            "condensed",
            p,
            merges,
            2 * rows * p,
            (rows + p) * (3 + 0.2 * depth),
            (depth + 2 * m + 4) * rows,
        )
    return sorted(found)

"""What a route is: one way to fit a batch of members, with its cost and its test of accuracy."""

from collections.abc import Iterator
from enum import Flag, IntEnum, auto
from typing import NamedTuple

from plskit._engine.batch import Batch
from plskit._engine.workload import Workload
from plskit._linalg.algebra import Index

BUDGET = 256 << 20  # bytes of working memory, beyond the input, the results and a few p × p arrays


class Precision(IntEnum):
    """How a route's error grows with the condition number. What fails goes to a higher one."""

    SQUARED = 0
    LINEAR = 1
    EXACT = 2  # linear too, and it can tell the rank


class Need(Flag):
    """What a job asks of a route, beyond members that each have their row weights."""

    NOTHING = 0
    SPARSE_WEIGHTS = auto()
    ROW_GAINS = auto()
    GAPS_IN_X = auto()
    GAPS_IN_Y = auto()
    OWN_RESPONSES = auto()
    OWN_TABLES = auto()


class Size(NamedTuple):
    """All that the choice of a route depends on."""

    n: int
    p: int
    m: int
    components: int
    members: int
    folds: int  # the distinct ones among the members
    single: bool  # one fit to all rows, and no folds or resamples
    omitted: int  # the most rows that a fold leaves out, or 0 unless they can be listed
    rounds: int  # how many rounds the folds make, or 0 if they are too many to count
    supervised: bool
    scaled: bool
    only_balanced: bool  # whole blocks of columns are scaled, and no column alone
    weighted: bool
    nonzeros: int | None
    converted: bool  # each pass over X must convert or move it, block by block
    needs: Need
    gaps: int  # in X
    has_dwarfing_column: bool
    has_cross_product: bool

    @property
    def steps(self) -> int:
        """About how many steps a loop takes."""
        return self.components if self.supervised else 3 * self.components + 10

    @property
    def entries(self) -> int:
        """The numbers stored in X."""
        return self.nonzeros or self.n * self.p


class Cost(NamedTuple):
    """What a route takes. Times are nanoseconds on two cores, and only their ratios matter."""

    setup: float  # once
    shared: float  # entries of matrices that all members multiply by in each step
    own: float  # time for each member in each step, beyond those products
    room: float  # numbers that each member holds
    calls: float  # time of the calls into NumPy, in each step of a batch
    most: int | None = None  # members in a batch, if something else than memory limits them


class Route:
    """One way to fit. Tests can ask for it by its `name`."""

    name: str
    precision: Precision
    takes = Need.NOTHING

    def cost(self, size: Size) -> Cost | None:
        """Return what a job of this size would take, or None if the route cannot do it."""
        raise NotImplementedError

    def batches(self, work: Workload, members: Index, most: int) -> list[Index]:
        """Cut the members into batches."""
        return [members] if work.members is None else work.members.batches(members, most)

    def attempts(self, work: Workload, batches: list[Index]) -> Iterator[Batch]:
        """Fit the batches in turn."""
        return (self.attempt(work.on_tables_of(batch), batch) for batch in batches)

    def attempt(self, work: Workload, batch: Index) -> Batch:
        """Fit one batch, and mark the members that are as good as a refit."""
        raise NotImplementedError

"""The one place that decides which rows are not independent of each other."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from plskit._data.arrays import Data
from plskit._data.codes import encode
from plskit._data.layout import Layout
from plskit._data.options import Groups
from plskit._engine.training import TrainingSet
from plskit._folds import centred
from plskit._folds.order import Order, jumps, order_of
from plskit._folds.replicates import replicate_sets
from plskit._folds.sketch import Sketch
from plskit._linalg.algebra import Array, Index, ratio, safe_length

type Kind = Literal["rows", "groups", "replicates", "subjects"]

# Among more samples than this per column, a model can learn next to nothing of any one by heart.
_ROWS_PER_COLUMN = 100
_LEAST_EXAMINED = 4000
_MOST_FOR_JUMPS = 20_000  # units, whose sketch takes 10 MB


@dataclass(frozen=True, eq=False)
class Dependence:
    """Each row's unit (n,), numbered from 0, and what the order of the units holds.

    A unit is a group that the user gave, a set of replicates or a subject that was found, or a
    single row. `clusters` counts a few tight sets of rows, which may or may not be replicates.
    `jumps` (n,) says how strongly each row seems to begin a new stretch.
    """

    units: Index
    kind: Kind = "rows"
    order: Order = Order.NONE
    clusters: int = 0
    jumps: Array | None = None

    @property
    def count(self) -> int:
        """The number of units."""
        return int(self.units.max()) + 1

    @property
    def units_were_found(self) -> bool:
        """Whether the units come from the data, and not from the user."""
        return self.kind in ("replicates", "subjects")

    def among(self, rows: Index) -> Dependence | None:
        """Return the units that were found, on some of the rows, if any still has several."""
        units = np.unique(self.units[rows], return_inverse=True)[1]
        are_left = self.units_were_found and units.max() + 1 < len(units)
        return Dependence(units, self.kind) if are_left else None

    def of_rows(self, rows: Index) -> Dependence:
        """Return the same for a list of rows, such as those of records."""
        return Dependence(self.units[rows], self.kind, self.order)

    def describe(self) -> str:
        """Say what was found in the data, or nothing."""
        found = []
        if self.units_were_found:
            sizes = np.bincount(self.units)
            sizes = sizes[sizes > 1]
            how = "like replicates of" if self.kind == "replicates" else "centred within"
            noun = "samples" if self.kind == "replicates" else "subjects"
            found.append(f"{sizes.sum():,} rows look {how} {len(sizes):,} {noun}")
        if self.order:
            found.append(self.order.value)
        return ", and ".join(found)

    def lines(self) -> list[str]:
        """Return a line for a printed result, if anything was found and allowed for."""
        return allowed_for(self.describe())

    def doubts(self) -> list[str]:
        """Return a note on what only the user can tell, if there is any."""
        if not self.clusters:
            return []
        return [
            f"The rows form {self.clusters} tight sets, each with one response. If those are "
            f"replicates of {self.clusters} samples, these figures flatter the model: pass groups. "
            "If they are kinds of sample, groups=np.arange(n) says so."
        ]


def allowed_for(found: str) -> list[str]:
    """Return the line that says what was found, if anything was."""
    overrule = "To overrule that, pass groups; groups=np.arange(n) declares independent rows."
    return [f"Allowed for: {found}. {overrule}"] if found else []


class Look:
    """A look at the rows. On a small table, the work waits until its `dependence` is asked for."""

    def __init__(self, training: TrainingSet, few_are_samples: bool = False) -> None:
        self._few_are_samples = few_are_samples
        n, p = training.shape
        self._groups = training.groups
        if self._groups is not None and self._groups.max() == n - 1:
            self.dependence = Dependence(self._groups, "groups")
            return
        self._n = n
        self._most_examined = max(_LEAST_EXAMINED, _ROWS_PER_COLUMN * p)
        self._rows = rows = np.flatnonzero(training.say)
        self._Y = training.Y.take(rows, axis=0)
        self._classes = None if training.classes is None else training.classes[rows]
        self._subjects = None
        with np.errstate(all="ignore"):
            self._sketch: Sketch | None = (sketch := Sketch(training, rows))
            if self._groups is None and centred.look_centred(sketch.even, rows):
                self._subjects = centred.subjects(sketch.even, rows, training.X.values)
        if not sketch.is_copy:
            _ = self.dependence

    @cached_property
    def dependence(self) -> Dependence:
        """The units, and their order. Groups stand in for the search for replicates."""
        sketch, self._sketch = self._sketch, None
        assert sketch is not None
        rows, classes = self._rows, self._classes
        with np.errstate(all="ignore"):
            U = _at_unit_spread(self._Y)
            units, kind, clusters = self._units(sketch, U)
            firsts = np.arange(len(rows)) if kind == "rows" else first_rows(units[rows])
            own_classes = None if classes is None else classes[firsts]
            order = order_of(sketch.even, rows[firsts], U.take(firsts, axis=0), own_classes)
            if order is not Order.STRETCHES or len(firsts) > _MOST_FOR_JUMPS:
                return Dependence(units, kind, order, clusters)
            of_rows = np.zeros(self._n)
            of_rows[rows[firsts]] = jumps(sketch.even, rows[firsts])
        return Dependence(units, kind, order, clusters, of_rows)

    def _units(self, sketch: Sketch, U: Array) -> tuple[Index, Kind, int]:
        if self._groups is not None:
            return self._groups, "groups", 0
        rows, each = self._rows, np.arange(self._n)
        sets, clusters = self._subjects, 0
        if sets is None:
            sets = centred.pairs(sketch.even, rows)
        kind: Kind = "replicates" if sets is None else "subjects"
        if sets is None:
            sets, clusters = replicate_sets(
                sketch, rows, U, self._classes, self._most_examined, self._few_are_samples
            )
        if np.array_equal(sets, np.arange(len(rows))):
            return each, "rows", clusters
        leaders = each.copy()
        leaders[rows] = rows[sets]
        units = np.cumsum(leaders == each)[leaders] - 1
        return units, kind, 0


def dependence_in(
    X: Data, Y: Array, groups: Groups, classes: Index | None = None, few_are_samples: bool = False
) -> Dependence:
    """Look at rows that no model is fitted to, such as a test set or standards."""
    layout = Layout(X.values.shape[1], None, None, None, False)
    codes = None if groups is None else encode(groups, "groups", X)[1]
    priors = None if classes is None else np.bincount(classes) / len(classes)
    rows = TrainingSet(X, Y, None, layout, target=classes, priors=priors, groups=codes)
    return Look(rows, few_are_samples).dependence


def first_rows(units: Index) -> Index:
    """Return where each unit first appears, in rising order."""
    return np.sort(np.unique(units, return_index=True)[1])


def unit_means(values: Array, units: Index) -> Array:
    """Return the mean (u, m) of the values (k, m) of each unit, in the order of the rows."""
    _, firsts, codes = np.unique(units, return_index=True, return_inverse=True)
    present = ~np.isnan(values)
    sums, counts = np.zeros((2, len(firsts), values.shape[1]))
    np.add.at(sums, codes, np.where(present, values, 0))
    np.add.at(counts, codes, present)
    return np.asarray((sums / np.where(counts, counts, np.nan))[np.argsort(firsts)])


def _at_unit_spread(Y: Array) -> Array:
    """Return the responses centred and scaled, with zeros in their gaps."""
    U = Y.T.copy()
    gaps = np.isnan(U)
    U[gaps] = 0
    U -= U.sum(axis=1, keepdims=True) / (len(Y) - gaps.sum(axis=1, keepdims=True))
    U[gaps] = 0
    U *= ratio(np.sqrt([len(Y)]), safe_length(U)[:, None])
    return U.T

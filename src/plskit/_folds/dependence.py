"""The one place that decides which rows are not independent of each other."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from plskit._engine.recipe import Recipe
from plskit._engine.training import TrainingSet
from plskit._folds import replicates
from plskit._folds.neighbours import close_sets
from plskit._folds.sketch import Sketch
from plskit._folds.time_order import is_in_time_order
from plskit._linalg.algebra import Array, Index, ratio, safe_length
from plskit._linalg.sampling import scattered

# Among more samples than this per column, a model can learn next to nothing of any one by heart.
_ROWS_PER_COLUMN = 100
_LEAST_EXAMINED = 4000


@dataclass(frozen=True, eq=False)
class Dependence:
    """Each row's unit (n,), numbered from 0, and whether the units are in time order.

    A unit is a group that the user gave, a set of replicates that was found, or a single row.
    """

    units: Index
    kind: Literal["rows", "groups", "replicates"] = "rows"
    in_time_order: bool = False

    @property
    def count(self) -> int:
        """The number of units."""
        return int(self.units.max()) + 1

    def describe(self) -> str:
        """Say what was found in the data, or nothing."""
        found = []
        if self.kind == "replicates":
            sizes = np.bincount(self.units)
            sizes = sizes[sizes > 1]
            found.append(f"{sizes.sum():,} rows look like replicates of {len(sizes):,} samples")
        if self.in_time_order:
            found.append("the rows look to be in time order")
        return ", and ".join(found)

    def lines(self) -> list[str]:
        """Return a line for a printed result, if anything was found and allowed for."""
        overrule = "To overrule that, pass groups; groups=np.arange(n) declares independent rows."
        return [f"Allowed for: {self.describe()}. {overrule}"] if self.describe() else []


def sketch_of(training: TrainingSet, recipe: Recipe) -> Sketch:
    """Return the sketch of X as the recipe will scale it."""
    used = np.flatnonzero(training.row_weights)
    return Sketch(training.X.values, used, recipe.scale is True, training.x_gaps)


def find_dependence(training: TrainingSet, recipe: Recipe, with_time: bool = True) -> Dependence:
    """Look for replicates and time order, unless the user has given groups."""
    if training.groups is not None:
        return Dependence(training.groups, "groups")
    n, p = training.shape
    used = np.flatnonzero(training.row_weights)
    classes = None if training.classes is None else training.classes[used]
    with np.errstate(all="ignore"):
        sketch = sketch_of(training, recipe)
        U = _at_unit_spread(training.Y[used], training.y_gaps)
        sets = _replicate_sets(sketch, used, U, classes, max(_LEAST_EXAMINED, _ROWS_PER_COLUMN * p))
        leading = sets == np.arange(len(used))
        are_classes = classes is not None
        in_time = with_time and is_in_time_order(sketch, used[leading], U[leading], are_classes)
    if leading.all():
        return Dependence(np.arange(n), "rows", in_time)
    first_rows = np.arange(n)
    first_rows[used] = used[sets]
    return Dependence(np.cumsum(first_rows == np.arange(n))[first_rows] - 1, "replicates", in_time)


def _at_unit_spread(Y: Array, has_gaps: bool) -> Array:
    """Return the responses centred and scaled, with zeros in their gaps."""
    U = Y.T.copy()
    U -= (np.nanmean if has_gaps else np.mean)(U, axis=1, keepdims=True)
    U = np.nan_to_num(U) if has_gaps else U
    U *= ratio(np.sqrt([len(Y)]), safe_length(U)[:, None])
    return U.T


def _replicate_sets(
    sketch: Sketch, rows: Index, U: Array, classes: Index | None, most_examined: int
) -> Index:
    """Return for each of the rows the place of the first in its set.

    Scans may be nested in packings of a sample, so each search goes on among the sets found.
    """
    sets = leaders = np.arange(len(rows))
    Z = sketch.take(rows[scattered(len(rows), most_examined)])
    if len(Z) == len(rows) and (equal := replicates.duplicates(Z)) is not None:
        sets = replicates.without_clusters(equal, U, classes, sets)
        leaders = np.flatnonzero(sets == np.arange(len(sets)))
        Z = Z[leaders]

    while radius := replicates.replicate_radius(Z):
        Z = Z if len(Z) == len(leaders) else sketch.take(rows[leaders])
        wider = _merged(sets, leaders, close_sets(Z, radius))
        wider = replicates.without_clusters(wider, U, classes, sets)
        if np.array_equal(wider, sets):
            break
        sets = wider
        leaders = np.flatnonzero(sets == np.arange(len(sets)))
        Z = sketch.take(rows[leaders[scattered(len(leaders), most_examined)]])

    ties = replicates.equal_responses(U[leaders]) if U.shape[1] and classes is None else None
    if ties is not None:
        first, second, count = replicates.pairs_to_compare(*ties)
        first, second = leaders[first], leaders[second]
        x_steps = sketch.take(rows[second]) - sketch.take(rows[first])
        if replicates.ties_are_alike(x_steps, U[second] - U[first], count, U):
            sets = _merged(sets, leaders, replicates.tied_sets(*ties, U[leaders, 0]))
    return sets


def _merged(sets: Index, leaders: Index, sets_of_leaders: Index) -> Index:
    """Return the sets of all rows, given how their first rows have been joined."""
    new_leader = np.arange(len(sets))
    new_leader[leaders] = leaders[sets_of_leaders]
    return new_leader[sets]

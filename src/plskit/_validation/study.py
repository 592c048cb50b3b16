"""`Study`: a recipe, with the training set and the folds on which to try it."""

from dataclasses import replace
from typing import NamedTuple

from plskit._data.options import Groups, Progress, Seed, whole
from plskit._engine.batch import Batch
from plskit._engine.recipe import Recipe
from plskit._engine.training import TrainingSet
from plskit._engine.workload import Workload
from plskit._folds.assign import CountOr, assign, with_groups
from plskit._folds.folds import Folds
from plskit._folds.given import FoldsLike
from plskit._validation.curve import CrossValidation
from plskit._validation.records import Records, hold_out

DEFAULT_COMPONENTS = 20


class Validation(NamedTuple):
    """A curve, and the work that made it, from which the final fit and its limits can start."""

    cv: CrossValidation
    work: Workload
    batches: list[Batch]


class Study(NamedTuple):
    """A recipe, and the training set and the folds on which to try it."""

    training: TrainingSet
    recipe: Recipe
    folds: Folds

    @classmethod
    def of(
        cls,
        training: TrainingSet,
        recipe: Recipe,
        folds: FoldsLike | CountOr,
        groups: Groups,
        rng: Seed,
        repeats: int = 1,
    ) -> Study:
        """Check the user's folds and groups, and look for rows that depend on each other."""
        training = with_groups(training, groups)
        return cls(training, recipe, assign(training, folds, rng, repeats, groups))

    @property
    def width(self) -> int:
        """The number of components that the columns, or the entries of `keep`, allow."""
        n, p = self.training.shape
        if self.recipe.steps.makes_features:
            return n
        return len(self.recipe.keep) if isinstance(self.recipe.keep, tuple) else p

    @property
    def most_components(self) -> int:
        """The number of components that the smallest fold's training rows could hold."""
        rows = self.folds.splits.training_sums(self.training.row_weights > 0).min()
        return max(0, min(self.width, int(rows) - self.recipe.center))

    def counts_to_try(self, max_components: int | None, usual: int = DEFAULT_COMPONENTS) -> int:
        """Check `max_components`, or choose its default."""
        if max_components is None:
            return min(usual, self.most_components)
        return whole(max_components, "max_components", 0, max(1000, min(self.training.shape)))

    def validate(
        self,
        count: int,
        kind: type[CrossValidation] = CrossValidation,
        progress: Progress = None,
        keep_batches: bool = False,
    ) -> Validation:
        """Cross-validate up to `count` components. Limits will want the batches."""
        training, recipe, folds = self
        work = Workload.of(training, recipe, count, folds.all_splits)
        batches: list[Batch] = []
        per_record = kind.width(training.Y.shape[1])
        kept = batches if keep_batches else None
        records = hold_out(work, kind.recorded, per_record, progress, kept)
        return Validation(self.curve(kind, count, records), work, batches)

    def curve(self, kind: type[CrossValidation], count: int, records: Records) -> CrossValidation:
        """Return the curve of the folds, with that of their companions, from all the records."""
        training, recipe, folds = self
        companions = folds.companions
        if not companions:
            return kind.of(recipe.method.name, count, training, folds, records)
        own, others = records.parted(folds.splits, companions.all_splits)
        cv = kind.of(recipe.method.name, count, training, folds, own)
        other = Study(training, recipe, companions).curve(kind, count, others)
        return replace(cv, shuffled=other) if folds.shuffled else replace(cv, judges=other)

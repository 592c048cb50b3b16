"""What a `Calibration` and a `Classifier` both are, and can do."""

from dataclasses import dataclass, replace
from typing import Any, Self

from plskit._data.arrays import TableLike
from plskit._data.labels import Label, as_names, listing
from plskit._data.options import Progress, Seed, generator, warn
from plskit._data.render import Printable, plural
from plskit._data.rows import Rows, row_mask
from plskit._diagnostics.outliers import Outliers, outliers
from plskit._diagnostics.ranked import Importance, importance_of
from plskit._engine.predictor import Predictor
from plskit._engine.splits import Splits
from plskit._jobs.candidates import best_merit
from plskit._jobs.job import Job
from plskit._jobs.ranking import Search, describe
from plskit._jobs.search import Winner
from plskit._linalg.algebra import Index, Mask
from plskit._model.assessment import Assessment
from plskit._model.decomposition import Decomposition
from plskit._model.model import Model
from plskit._validation.curve import CrossValidation
from plskit._validation.permutation import PermutationTest, shuffles_of
from plskit._validation.records import at_count
from plskit._validation.resampled import Jackknife
from plskit._validation.resampling import jackknife_of
from plskit._validation.selection import Rule
from plskit._validation.study import Study


@dataclass(frozen=True, eq=False, repr=False)
class Validated(Printable):
    """What a `Calibration` and a `Classifier` have in common."""

    job: Job[Self]
    study: Study  # the winner's
    cv: CrossValidation
    decomposition: Decomposition
    notes: tuple[str, ...]
    search: Search | None

    @property
    def rule(self) -> Rule | None:
        """The rule that chose the components; None if a number was given."""
        return self.job.counts.rule

    @property
    def left_out(self) -> tuple[Any, ...]:
        """The labels or numbers of the rows that `without` has left out."""
        return self.job.left_out

    @property
    def model(self) -> Model:
        """All that prediction needs, with limits from the out-of-fold rows."""
        return self.decomposition.model

    @property
    def predictor(self) -> Predictor:
        """The steps and the components."""
        return self.decomposition.predictor

    @property
    def n_components(self) -> int:
        """The number of components in the model."""
        return self.decomposition.n_components

    def assess(self, X: TableLike, level: float = 0.95) -> Assessment:
        """Assess raw rows X (n, p) against the out-of-fold rows. See `Model.assess`."""
        return self.model.assess(X, level)

    def outliers(self, level: float = 0.95) -> Outliers:
        """Flag the training rows that stand out. See `plskit.outliers`."""
        return outliers(self.decomposition, level)

    @property
    def selected(self) -> Mask:
        """Which raw columns count towards a prediction, of shape (p,)."""
        return self.decomposition.selected

    @property
    def block_importance(self) -> dict[Label, float]:
        """Each block's share of the sum of the squared VIPs."""
        return self.decomposition.block_importance

    def jackknife(self) -> Jackknife:
        """Estimate the uncertainty of the coefficients, on the folds of the validation.

        Repeated folds give their first deal. Folds that are no partition give way to ten blocks.
        """
        training, recipe, folds = self.study
        training.unchanged_X()
        first = replace(folds, splits=Splits.of_labels(self._partitions[0]))
        return jackknife_of(training, recipe, self.n_components, first)

    def importance(self) -> Importance:
        """Rank the model's variables by VIP, with their coefficients and how steady those are."""
        self.study.training.unchanged_X()
        return importance_of(self.decomposition, Splits.of_labels(*self._partitions))

    def without(
        self,
        rows: Rows | None = None,
        *,
        labels: Rows | None = None,
        positions: Rows | None = None,
    ) -> Self:
        """Return the same result on the other rows, which records those left out.

        A search tries the same candidates again.

        Parameters
        ----------
        rows : mask of shape (n,), labels or positions
            For example ``result.outliers().flagged``. Whole numbers that name some rows as labels
            and others as positions are refused. A class that loses all its rows is dropped.
        labels, positions : optional
            In place of `rows`, they say which is meant.
        """
        X = self.job.grid.base.training.unchanged_X()
        return self.job.without(row_mask(X, rows, labels, positions)).run()

    def permutation_test(
        self, n_resamples: int = 999, *, rng: Seed = 0, progress: Progress = None
    ) -> PermutationTest:
        """Compare the validated Q², or a classifier's AUC, with those for shuffled responses.

        If a rule or a search chose the model, the statistic is the best of any that was tried, for
        each shuffle too, so that the choice cannot flatter the result. Responses are shuffled
        between whole groups or sets of replicates, and rotated if the rows are in time order.

        Parameters
        ----------
        n_resamples : int, default 999
        rng : int, Generator or None, default 0
        progress : callable, optional

        Returns
        -------
        PermutationTest
        """
        criterion, grid, counts = self.job.criterion, self.job.grid, self.job.counts
        grid.base.training.unchanged_X()
        grid = grid.on(replace(grid.base.folds, shuffled=None))
        counts = counts._replace(usual=max(counts.usual, self.cv.max_components))
        random = generator(rng)
        shuffles = shuffles_of(grid.base, n_resamples, random)
        was_chosen = self.rule or self.search
        return PermutationTest(
            statistic=best_merit(grid, criterion.curve, counts),
            null_distribution=criterion.shuffled_merits(grid, counts, shuffles, random, progress),
            name=f"best {criterion.merit} of any model tried" if was_chosen else criterion.merit,
            dependence=grid.base.folds.found,
        )

    @property
    def _partitions(self) -> tuple[Index, ...]:
        folds = self.study.folds
        count = folds.dependence.count
        dealt = folds.splits.partitions or folds.for_choosing.splits.partitions
        return dealt or (folds.units * min(count, 10) // count,)

    def _left_out_line(self) -> list[str]:
        rows = as_names(self.left_out)
        return [f"Left out: {plural(len(rows), 'row')}, {listing(rows, 20)}"] if rows else []

    def _heading(self, what: str) -> list[str]:
        how = "as asked" if self.rule is None else f"chosen by {self.rule}"
        tried = f"from up to {self.cv.max_components} in {self.cv.describe_folds()}"
        lines = [self.model.heading(what), f"Components: {how}, {tried}"]
        if new := self.study.folds.new_rows:
            weights = self.study.training.row_weights
            share = weights[-new:].sum() / weights.sum()
            lines.append(
                f"Updated with {plural(new, 'new row')}, which have {share:.0%} of the weight. The "
                "figures are for rows like those, and from so few they are rough."
            )
        elif shuffled := self.cv.shuffled:
            errors = shuffled.errors_as("error").values()
            among_known = ", ".join(f"{column[self.n_components]:.4g}" for column in errors)
            lines.append(
                "The figures are for a new stretch of the table. Shuffled folds chose the model; "
                f"their error, for more rows of the same stretches, is {among_known}."
            )
        if self.search:
            count, best = len(self.search.candidates), describe(self.search.best)
            lines.append(f"Search: the best of {count:,} is {best}.")
            if failed := [reason for reason in self.search.reason if reason]:
                lines.append(f"{len(failed):,} could not run; see search. The first: {failed[0]}")
            lines.append("The validated figures allow for that choice.")
        return lines


def noted(job: Job[Any], winner: Winner, gross: str, beats_the_mean: bool) -> tuple[str, ...]:
    """Return what is amiss with the data and the curve, and warn of what needs action."""
    cv, chosen = winner.validation.cv, winner.n_components
    rule = job.counts.rule
    best = cv.select("minimum")
    last = cv.max_components
    loss = cv.losses(cv.records.weights[None])[0].ravel()
    has_no_use = chosen == 0 if rule else best == 0
    curve = ""
    if not beats_the_mean:
        curve = "No candidate clearly beats the mean, allowing for the choice: X may not predict Y."
    elif has_no_use:
        clearly = "" if best == 0 else " clearly"
        curve = f"No component{clearly} beats the mean in validation: X may not predict Y."
    elif best == last < winner.study.most_components and loss[-1] > 0:
        curve = f"The curve is still falling at max_components={last}. Try a larger one."
    elif cv.shuffled and chosen and at_count(loss, chosen) >= loss[0]:
        curve = "On a new stretch of the table, this model does not beat the mean."
    needs_action = not beats_the_mean or (rule and chosen in (0, last))
    if gross and job.warns:
        warn(gross)
    if curve and needs_action and job.warns:
        warn(curve)
    return (*filter(None, (curve, gross)), *cv.notes)

"""What calibrating and classifying share: the choice of components, and the result's outline."""

from dataclasses import dataclass, replace

from plskit._data.arrays import Data, OptionalTable, TableLike
from plskit._data.frames import check_order_is_fixed
from plskit._data.options import choice, warn, whole
from plskit._data.render import Printable
from plskit._diagnostics.outliers import Outliers, outliers
from plskit._diagnostics.ranked import Importance, importance_of
from plskit._engine.predictor import Predictor
from plskit._engine.splits import Splits
from plskit._jobs.ranking import Search, describe
from plskit._linalg.algebra import Index, Mask
from plskit._model.assessment import Assessment
from plskit._model.decomposition import Decomposition
from plskit._model.intake import intake
from plskit._model.model import Model
from plskit._validation.cross_validation import DEFAULT_COMPONENTS, Study
from plskit._validation.curve import CrossValidation, ValidationCurve
from plskit._validation.held_out import at_count
from plskit._validation.resampled import Jackknife
from plskit._validation.resampling import jackknife_of
from plskit._validation.selection import RULES, Rule, RuleOrCount

_MOST_BY_DEFAULT = 160  # components: three doublings, past which no calibration is parsimonious


@dataclass(frozen=True, eq=False, repr=False)
class Validated(Printable):
    """What a `Calibration` and a `Classifier` have in common."""

    study: Study
    cv: CrossValidation
    decomposition: Decomposition
    rule: Rule | None
    notes: tuple[str, ...]
    search: Search | None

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

    def _rows_of(self, X: OptionalTable) -> Data:
        """Read the rows of a test set, which are to be paired with their responses."""
        assert X is not None
        check_order_is_fixed(X)
        return intake(self.predictor, X)[1]

    @property
    def _partitions(self) -> tuple[Index, ...]:
        folds = self.study.folds
        count = folds.dependence.count
        return folds.splits.partitions or (folds.units * min(count, 10) // count,)

    def _heading(self, what: str) -> list[str]:
        how = "as asked" if self.rule is None else f"chosen by {self.rule}"
        tried = f"from up to {self.cv.max_components} in {self.cv.describe_folds()}"
        lines = [self.model.heading(what), f"Components: {how}, {tried}"]
        if shuffled := self.cv.shuffled:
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


def count_to_validate(study: Study, max_components: int | None, n_components: RuleOrCount) -> int:
    """Check both counts, and return the largest model to validate."""
    count = study.counts_to_try(max_components)
    if isinstance(n_components, str):
        choice(n_components, "n_components", RULES)
        return count
    fixed = whole(n_components, "n_components", 0, None if max_components is None else count)
    n, p = study.training.shape
    return max(count, min(fixed, n, n if study.recipe.steps else p))


def more_components(
    study: Study, cv: ValidationCurve, max_components: int | None, n_components: RuleOrCount
) -> int | None:
    """Return a larger count to validate, if the user has set none and the curve still falls."""
    if max_components is not None or not isinstance(n_components, str):
        return None
    count = cv.max_components
    larger = min(2 * count, study.most_components, _MOST_BY_DEFAULT)
    # A curve that falls slowly may rise by chance at its very last count.
    return larger if larger > count and cv.select("minimum") >= count - 1 else None


def largest_count(study: Study, max_components: int | None, n_components: RuleOrCount) -> int:
    """Check both counts, and return what no candidate of a search on this study will exceed."""
    count = count_to_validate(study, max_components, n_components)
    fixed = 0 if isinstance(n_components, str) else n_components
    usual = max(DEFAULT_COMPONENTS, fixed) if max_components is None else count
    return min(usual, len(study.training.Y))


def chosen_count(cv: CrossValidation, n_components: RuleOrCount) -> int:
    """Return the number of components that a rule chooses, or the number given."""
    return cv.select(n_components) if isinstance(n_components, str) else n_components


def noted(
    study: Study,
    cv: CrossValidation,
    n_components: RuleOrCount,
    chosen: int,
    gross: str,
    beats_the_mean: bool = True,
) -> tuple[str, ...]:
    """Return what is amiss with the data and the curve, and warn of what needs action."""
    by_rule = isinstance(n_components, str)
    best = cv.select("minimum")
    last = cv.max_components
    loss, _ = cv.loss_for("minimum")
    curve = ""
    if not beats_the_mean:
        curve = "No candidate clearly beats the mean, allowing for the choice: X may not predict Y."
    elif chosen == 0 if by_rule else best == 0:
        clearly = "" if best == 0 else " clearly"
        curve = f"No component{clearly} beats the mean in validation: X may not predict Y."
    elif best == last < study.most_components and loss[-1] > 0:
        curve = f"The curve is still falling at max_components={last}. Try a larger one."
    elif cv.shuffled and chosen and at_count(loss, chosen) >= loss[0]:
        curve = "On a new stretch of the table, this model does not beat the mean."
    if gross:
        warn(gross)
    if curve and (not beats_the_mean or (by_rule and chosen in (0, last))):
        warn(curve)
    return (*filter(None, (curve, gross)), *cv.notes)

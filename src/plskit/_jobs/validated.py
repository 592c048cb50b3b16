"""What calibrating and classifying share: the choice of components, and the result's outline."""

from dataclasses import dataclass, replace

from plskit._data.arrays import TableLike
from plskit._data.options import choice, warn, whole
from plskit._data.render import Printable
from plskit._diagnostics.outliers import Outliers, outliers
from plskit._engine.splits import Splits
from plskit._model.assessment import Assessment
from plskit._model.decomposition import Decomposition
from plskit._model.model import Model
from plskit._model.predictor import Predictor
from plskit._validation.cross_validation import Study
from plskit._validation.curve import CrossValidation
from plskit._validation.resampling import Jackknife, jackknife_of
from plskit._validation.selection import RULES, Rule


@dataclass(frozen=True, eq=False, repr=False)
class Validated(Printable):
    """What a `Calibration` and a `Classifier` have in common."""

    study: Study
    cv: CrossValidation
    decomposition: Decomposition
    rule: Rule | None
    notes: tuple[str, ...]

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

    def jackknife(self) -> Jackknife:
        """Estimate the uncertainty of the coefficients, on the folds of the validation.

        Repeated folds give their first deal. Folds that are no partition give way to ten blocks.
        """
        training, recipe, folds = self.study
        training.unchanged_X()
        if folds.splits.partitions:
            labels = folds.splits.partitions[0]
        else:
            count = folds.units.max() + 1
            labels = folds.units * min(count, 10) // count
        return jackknife_of(
            training, recipe, self.n_components, replace(folds, splits=Splits.of_labels(labels))
        )

    def _heading(self, what: str) -> list[str]:
        how = "as asked" if self.rule is None else f"chosen by {self.rule}"
        tried = f"from up to {self.cv.max_components} in {self.cv.describe_folds()}"
        return [self.model.heading(what), f"Components: {how}, {tried}"]


def count_to_validate(study: Study, max_components: int | None, n_components: Rule | int) -> int:
    """Check both counts, and return the largest model to validate."""
    count = study.counts_to_try(max_components)
    if isinstance(n_components, str):
        choice(n_components, "n_components", RULES)
        return count
    fixed = whole(n_components, "n_components", 0, None if max_components is None else count)
    n, p = study.training.shape
    return max(count, min(fixed, n, n if study.recipe.steps else p))


def chosen_count(cv: CrossValidation, n_components: Rule | int) -> int:
    """Return the number of components that a rule chooses, or the number given."""
    return cv.select(n_components) if isinstance(n_components, str) else n_components


def noted(
    study: Study, cv: CrossValidation, n_components: Rule | int, chosen: int, gross: str
) -> tuple[str, ...]:
    """Return what is amiss with the data and the curve, and warn of what needs action."""
    by_rule = isinstance(n_components, str)
    best = cv.select("minimum")
    last = cv.max_components
    curve = ""
    if chosen == 0 if by_rule else best == 0:
        clearly = "" if best == 0 else " clearly"
        curve = f"No component{clearly} beats the mean in validation: X may not predict Y."
    elif best == last < study.most_components:
        curve = f"The curve is still falling at max_components={last}. Try a larger one."
    if gross:
        warn(gross)
    if curve and by_rule and chosen in (0, last):
        warn(curve)
    return (*filter(None, (curve, gross)), *cv.notes)

"""`Counts`: how many components to validate, and how to choose among them."""

from typing import NamedTuple

import numpy as np

from plskit._data.options import choice, whole
from plskit._linalg.algebra import Array
from plskit._validation.curve import ValidationCurve
from plskit._validation.records import at_count
from plskit._validation.selection import RULES, Rule, RuleOrCount
from plskit._validation.study import DEFAULT_COMPONENTS, Study

_MOST_BY_DEFAULT = 160  # components: three doublings, past which no calibration is parsimonious


class Counts(NamedTuple):
    """The user's `max_components` and `n_components`. The first defaults to `usual`."""

    most: int | None
    choice: RuleOrCount
    usual: int = DEFAULT_COMPONENTS

    @property
    def rule(self) -> Rule | None:
        """The rule that chooses, unless a number was given."""
        return self.choice if isinstance(self.choice, str) else None

    def to_validate(self, study: Study) -> int:
        """Check both counts, and return the largest model to validate."""
        if self.most is None:
            count = min(self.usual, study.most_components)
        else:
            count = study.counts_to_try(self.most)
        if isinstance(self.choice, str):
            choice(self.choice, "n_components", RULES)
            return count
        fixed = whole(self.choice, "n_components", 0, None if self.most is None else count)
        n, p = study.training.shape
        return max(count, min(fixed, n, n if study.recipe.steps else p))

    def largest(self, study: Study) -> int:
        """Check both counts, and return what no candidate of a search on this study will exceed."""
        count = self.to_validate(study)
        if self.most is None:
            count = max(self.usual, 0 if isinstance(self.choice, str) else self.choice)
        return min(count, len(study.training.Y))

    def best_of(self, merits: Array) -> Array:
        """Return the best of the merits (..., counts) that the choice could have picked."""
        if isinstance(self.choice, str):
            return np.asarray(np.fmax.reduce(merits, axis=-1))
        return at_count(merits, self.choice)

    def grown(self, study: Study, cv: ValidationCurve) -> Counts | None:
        """Return larger counts, if the user has set none and the curve still falls."""
        if self.most is not None or self.rule is None:
            return None
        count = cv.max_components
        larger = min(2 * count, study.most_components, _MOST_BY_DEFAULT)
        # A curve that falls slowly may rise by chance at its very last count.
        is_falling = larger > count and cv.select("minimum") >= count - 1
        return self._replace(usual=larger) if is_falling else None

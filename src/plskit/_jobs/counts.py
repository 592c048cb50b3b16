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
    n_components: RuleOrCount
    usual: int = DEFAULT_COMPONENTS

    @property
    def rule(self) -> Rule | None:
        """The rule that chooses, unless a number was given."""
        return self.n_components if isinstance(self.n_components, str) else None

    @property
    def fixed(self) -> int:
        """The number that was given, or 0 if a rule chooses."""
        return 0 if isinstance(self.n_components, str) else self.n_components

    def check(self, study: Study) -> None:
        """Refuse counts that are out of range, and an unknown rule."""
        most = None if self.most is None else study.counts_to_try(self.most)
        if self.rule is None:
            whole(self.n_components, "n_components", 0, most)
        else:
            choice(self.rule, "n_components", RULES)

    def to_validate(self, study: Study) -> int:
        """Return the largest model to validate."""
        n, p = study.training.shape
        width = n if study.recipe.steps else p
        return max(study.counts_to_try(self.most, self.usual), min(self.fixed, n, width))

    def largest(self, study: Study) -> int:
        """Return what no candidate of a search on this study will exceed."""
        count = max(self.usual, self.fixed) if self.most is None else self.most
        return min(count, len(study.training.Y))

    def best_of(self, merits: Array) -> Array:
        """Return the best of the merits (..., counts) that the choice could have picked."""
        if self.rule:
            return np.asarray(np.fmax.reduce(merits, axis=-1))
        return at_count(merits, self.fixed)

    def grown(self, study: Study, cv: ValidationCurve) -> Counts | None:
        """Return larger counts, if the user has set none and the curve still falls."""
        if self.most is not None or self.rule is None:
            return None
        count = cv.max_components
        larger = min(2 * count, study.most_components, _MOST_BY_DEFAULT)
        # A curve that falls slowly may rise by chance at its very last count.
        is_falling = larger > count and cv.select("minimum") >= count - 1
        return self._replace(usual=larger) if is_falling else None

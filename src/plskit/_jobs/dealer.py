"""Dealing the rows of a stream out to folds, without knowing how many will come."""

import numpy as np

from plskit._linalg.algebra import Array, Index, Mask
from plskit._linalg.sampling import GOLDEN

# So many equal responses in a row are kept together. A longer run of a class must be spread.
_RUN_OF_REPLICATES = 200
_RUN_OF_A_GRADE = 10
# Each step that class codes and grades take, with how many of it they lie from zero at most.
_GRADES = (0.1, 10), (0.25, 8), (0.5, 20), (1, 30), (5, 20), (100, 10)


class Dealer:
    """Deals rows in turn, and keeps adjacent ones with equal responses together.

    `dealt` counts the rows or runs so far. Each fold takes `stretch` of them at a time.
    """

    def __init__(self, folds: int) -> None:
        self.dealt = 0
        self.stretch = 1
        self._folds = folds
        self._last: Array | None = None
        self._graded = True
        self._run_length = 0
        self._repeats = 0
        self._fold = 0

    def deal(self, Y: Array) -> Index:
        """Return the fold of each of the next rows, given their responses (k, m)."""
        fresh = np.r_[
            self._last is None or np.any(Y[0] != self._last), np.any(Y[1:] != Y[:-1], axis=1)
        ]
        index = np.arange(len(Y))
        place = index - np.maximum.accumulate(np.where(fresh, index, -self._run_length))
        graded = np.logical_and.accumulate(_are_grades(Y)) if self._graded else np.zeros(1, bool)
        self._graded = bool(graded[-1])
        starts = place % np.where(graded, _RUN_OF_A_GRADE, _RUN_OF_REPLICATES) == 0
        dealt = self.dealt + np.cumsum(starts)
        repeats = self._repeats + np.cumsum(~starts)
        # Runs of class codes alternate, so plain dealing could give a fold a single class.
        # Each repeat so far shifts the deal by an amount that follows no such pattern.
        turn = (repeats[starts] * GOLDEN % 1 * self._folds).astype(np.intp)
        own = dealt[starts] - 1
        of_starts = own + turn if self.stretch == 1 else own // self.stretch
        folds = np.r_[self._fold, of_starts % self._folds][dealt - self.dealt]
        self._last = Y[-1]
        self._run_length = place[-1] + 1
        self._fold = folds[-1]
        self.dealt = int(dealt[-1])
        self._repeats = repeats[-1]
        return np.asarray(folds)


def _are_grades(Y: Array) -> Mask:
    """Tell which rows could be class codes or grades: a few round steps from zero."""
    fits = np.zeros(Y.shape, dtype=bool)
    for step, most in _GRADES:
        steps = np.abs(Y) / step
        fits |= (steps <= most) & (np.abs(steps - np.round(steps)) < 1e-6)
    return np.asarray(fits.all(axis=1))

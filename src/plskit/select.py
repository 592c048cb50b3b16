"""Steps that choose columns by how well they predict.

Like every step that learns, they are fitted anew inside each fold, so the validation stays honest.
A model saves only the columns that they chose.
"""

from dataclasses import dataclass

import numpy as np

from plskit._data.options import whole
from plskit._engine.training import TrainingSet
from plskit._folds.folds import Folds
from plskit._linalg.algebra import Index
from plskit._validation.subsets import best_intervals, most_reliable, trial_of
from plskit.preprocess._channels import Channels
from plskit.preprocess._columns import Keeping
from plskit.preprocess._step import Examples

__all__ = ["Intervals", "Reliable"]


class _Selector(Keeping):
    learns = True
    stable_columns = False

    @property
    def remark(self) -> str:
        kept = 0 if self.positions_ is None else len(self.positions_)
        return f"{self!r} kept {kept:,} of {self.width_:,} columns."

    def find(self, examples: Examples) -> Index:
        self.check(examples.X)
        return np.sort(self._choose(*trial_of(examples, type(self).__name__), examples))

    def _choose(self, training: TrainingSet, folds: Folds, examples: Examples) -> Index:
        raise NotImplementedError


@dataclass(eq=False, repr=False)
class Intervals(_Selector, saved_as="Columns"):
    """Backward interval PLS (Leardi and Nørgaard 2004): keep the stretches that validate best.

    The axis is cut into equal intervals. The least useful is dropped, again and again, and the best
    set on the way is kept. Each is validated in ten folds with up to 10 components, on at most 800
    rows.

    Parameters
    ----------
    count : int, default 20
        The number of intervals, up to 100. The time grows with its square.

    Attributes
    ----------
    positions_ : ndarray of shape (k,)
        The positions of the columns kept.

    References
    ----------
    .. [1] Leardi and Nørgaard (2004), J. Chemom. 18, 486.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> X, fat = meat.X, meat.Y[:, 1]
    >>> plskit.select.Intervals(10).fit(X, fat).transform(X).shape
    (215, 30)
    """

    count: int = 20

    def __post_init__(self) -> None:
        whole(self.count, "count", 1, 100)

    def _choose(self, training: TrainingSet, folds: Folds, examples: Examples) -> Index:
        channels = Channels.of(examples.X)
        order = np.arange(channels.width) if channels.order is None else channels.order
        return best_intervals(training, folds, np.array_split(order, min(self.count, len(order))))


@dataclass(eq=False, repr=False)
class Reliable(_Selector, saved_as="Columns"):
    """Uninformative-variable elimination (Centner et al. 1996), with a validated cut-off.

    Columns are ranked by their coefficient over its deviation among resamples. As many are kept as
    validate best, when each fold makes its own ranking.

    Attributes
    ----------
    positions_ : ndarray of shape (k,)
        The positions of the columns kept.

    References
    ----------
    .. [1] Centner and others (1996), Anal. Chem. 68, 3851.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> X, fat = meat.X, meat.Y[:, 1]
    >>> d = plskit.pls(X, fat, 5, preprocess=plskit.select.Reliable())
    >>> print(d.selected[40])  # fat absorbs at 930 nm
    True
    """

    def _choose(self, training: TrainingSet, folds: Folds, examples: Examples) -> Index:
        return most_reliable(training, folds)

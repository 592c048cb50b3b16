"""Filling gaps."""

from dataclasses import dataclass
from typing import Literal, Self, get_args

import numpy as np

from plskit._data.arrays import Data, TableLike
from plskit._data.axis import go_together
from plskit._data.checks import check_finite, check_not_empty
from plskit._data.options import Groups, choice
from plskit._data.strays import refuse_several_blocks
from plskit._linalg.algebra import Array, Mask
from plskit._linalg.matrix import is_sparse
from plskit._linalg.medians import medians
from plskit.preprocess._channels import positions_along
from plskit.preprocess._step import Examples, State, Step

type Filling = Literal["median", "half_minimum", "interpolate"]


@dataclass(eq=False, repr=False)
class Impute(Step, saved_as="Impute"):
    """Fill the gaps in X. A model with this step takes them without ``missing="skip"``.

    A new row with more gaps than any training row is out of domain.

    Parameters
    ----------
    by : {"median", "half_minimum", "interpolate"}, default "median"
        The column's training median; half its least training value, for what lies under a limit of
        detection; or a line between the row's neighbouring channels, which is level at the ends.

    Attributes
    ----------
    values_ : ndarray of shape (p,)
        What fills each column, or for "interpolate" its place along the axis.

    Examples
    --------
    >>> import plskit
    >>> plskit.preprocess.Impute().fit_transform([[1, 2], [float("nan"), 4], [5, 9]])[1]
    array([3., 4.])
    """

    by: Filling = "median"

    fills_gaps = True

    def __post_init__(self) -> None:
        self.learns = choice(self.by, "by", get_args(Filling.__value__)) != "interpolate"
        self.values_: Array | None = None

    @property
    def is_fitted(self) -> bool:
        return self.values_ is not None

    def fit(
        self,
        X: TableLike,
        y: TableLike | None = None,
        sample_weight: TableLike | None = None,
        groups: Groups = None,
    ) -> Self:
        """Learn the values from X (n, p), with optional weights (n,)."""
        data = self.read(X, None, alone=y is None)
        if self.learns and not is_sparse(data.values):
            check_not_empty(data, rows=False)
        return super().fit(data, y, sample_weight, groups)

    def check_columns(self, X: Data) -> None:
        if is_sparse(X.values):
            raise ValueError("A sparse X has no gaps to fill. Leave Impute out.")
        if not self.learns:
            refuse_several_blocks(X, repr(self))
            p, axis = X.values.shape[1], X.axis
            if axis and not axis.has_order and not go_together(X.values, np.arange(p)):
                raise ValueError(
                    f"{self!r} fills a gap from the columns beside it, but those of X are no "
                    'spectrum. Use by="median", or missing="skip".'
                )

    def learn(self, examples: Examples) -> None:
        X, weights = examples.X, examples.weights
        if self.by == "interpolate":
            places, _ = positions_along(X)
            self.values_ = np.arange(float(X.values.shape[1])) if places is None else places
            return
        if self.by == "median":
            values = medians(X.values.T, weights)
        else:
            values = np.fmin.reduce(X.values if weights is None else X.values[weights > 0]) / 2
            if np.any(values < 0):
                raise ValueError(
                    f"{self!r} needs amounts, but {X.column(int(np.argmax(values < 0)))} of X has "
                    'a negative value. Put it before Log or any centring, or use by="median".'
                )
        # A fold may lack a column's only values. That column is then constant, and unused.
        self.values_ = np.where(np.isnan(values), 1.0, values)

    def apply(self, X: Data) -> Data:
        assert self.values_ is not None
        self.check_width(X, len(self.values_))
        filled = np.array(X.values, dtype=np.float64, order="C")
        gaps = ~np.isfinite(filled)
        places = np.flatnonzero(gaps)
        if np.isinf(filled.flat[places]).any():
            check_finite(X, allow_gaps=True)
        if filled.shape[1] > 1 and gaps.all(axis=1).any():
            check_not_empty(X, columns=False)
        if self.learns:
            filled.put(places, self.values_[places % filled.shape[1]])
        elif len(places):
            filled = _interpolated(filled, self.values_)
        return X._replace(values=filled)

    def used(self, needed: Mask | None) -> Mask | None:
        return needed if self.learns else None

    def state(self) -> State:
        assert self.values_ is not None
        return {"by": self.by, "values": (self.values_ + 0.0).tolist()}

    @classmethod
    def restored(cls, state: State) -> Self:
        step = cls(state["by"])
        step.values_ = np.array(state["values"], dtype=np.float64)
        return step


def _interpolated(X: Array, places: Array) -> Array:
    """Bridge each run of gaps along the axis, on which the columns have these places (p,)."""
    order = np.argsort(places)
    if np.any(np.diff(order) != 1):
        return _interpolated(X.take(order, axis=1), places[order]).take(np.argsort(order), axis=1)
    p = len(places)
    gaps = np.flatnonzero(np.isnan(X))
    starts_a_run = (np.diff(gaps, prepend=-2) > 1) | (gaps % p == 0)
    runs = starts_a_run.cumsum() - 1
    first, last = gaps[starts_a_run][runs], gaps[np.roll(starts_a_run, -1)][runs]
    left = np.where(first % p == 0, last + 1, first - 1)
    right = np.where(last % p == p - 1, left, last + 1)
    span = places[right % p] - places[left % p]
    share = (places[gaps % p] - places[left % p]) / np.where(span, span, np.inf)
    X.put(gaps, X.take(left) + share * (X.take(right) - X.take(left)))
    return X

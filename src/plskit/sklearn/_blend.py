"""`blend` as an estimator."""

from typing import Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from plskit._data.arrays import TableLike
from plskit._data.options import Groups, Seed
from plskit._jobs.blending import blend
from plskit._linalg.algebra import Array
from plskit.sklearn._adapter import Checking, Missing
from plskit.sklearn._checks import finite_or_refused


class BlendRegressor(RegressorMixin, MultiOutputMixin, Checking):
    """`plskit.blend` as a regressor.

    Parameters
    ----------
    bend, missing
        As for `plskit.blend`.
    random_state : int, default 0
        Seeds the folds.

    Attributes
    ----------
    model_ : plskit.BlendModel
        For `assess`, `report` and `plskit.save`.
    members_
        The table of the members.
    linear_ : plskit.Model
        That of the searched PLS calibration on the same rows.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> X, fat = meat.X, meat.Y[:, 1]
    >>> plskit.sklearn.BlendRegressor().fit(X[:172], fat[:172]).score(X[172:], fat[172:]) > 0.998
    True
    """

    def __init__(
        self, *, bend: bool = True, missing: Missing = "raise", random_state: Seed = 0
    ) -> None:
        self.bend = bend
        self.missing = missing
        self.random_state = random_state

    def fit(self, X: TableLike, y: TableLike, groups: Groups = None) -> Self:
        """Blend, on X (n, p) and y (n,) or (n, m), with optional groups (n,)."""
        data, (y, groups) = self._checked(X, y, groups=groups)
        with finite_or_refused(data.values, self.missing == "skip"):
            result = blend(
                data, y, bend=self.bend, groups=groups, missing=self.missing, rng=self.random_state
            )
        self.model_ = result.model
        self.members_ = result.members
        self.linear_ = result.linear.model
        return self

    def predict(self, X: TableLike) -> Array:
        """Predict X (n, p). The result is shaped as y was."""
        return np.asarray(self._apply(X, "predict"))

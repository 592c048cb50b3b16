"""`scale=` as a step."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from plskit._core import scaling
from plskit._data.arrays import Data
from plskit._data.checks import check_finite
from plskit._data.options import choice, normalised
from plskit._linalg.algebra import Array, Mask
from plskit._linalg.matrix import is_sparse
from plskit.preprocess._step import Examples, State, Step


@dataclass(eq=False, repr=False)
class Scale(Step, saved_as="Scale"):
    """Divide each column by its training deviation, as ``scale=`` does, but within a chain.

    It does not centre: the model does. Constant columns and gaps stay as they are.

    Parameters
    ----------
    by : {True, "pareto"}, default True
        The standard deviation, or its root.

    Attributes
    ----------
    gain_ : ndarray of shape (p,)
        What multiplies each column.

    Examples
    --------
    >>> import plskit
    >>> plskit.preprocess.Scale().fit_transform([[0, 10], [2, 20], [4, 30]])[2]
    array([2., 3.])
    """

    by: Literal[True, "pareto"] = True

    def __post_init__(self) -> None:
        choice(self.by, "by", (True, "pareto"))
        self.gain_: Array | None = None

    @property
    def is_fitted(self) -> bool:
        return self.gain_ is not None

    def learn(self, examples: Examples) -> None:
        self.gain_ = gains(examples, self.by)

    def apply(self, X: Data) -> Data:
        assert self.gain_ is not None
        self.check_width(X, len(self.gain_))
        scaled = X.values * self.gain_
        return X._replace(values=scaled.tocsr() if is_sparse(scaled) else scaled)

    def pull_back(self, B: Array) -> Array:
        assert self.gain_ is not None
        return self.gain_[:, None] * B

    def used(self, needed: Mask | None) -> Mask | None:
        return needed

    def state(self) -> State:
        assert self.gain_ is not None
        return {"by": self.by if isinstance(self.by, str) else True, "gain": self.gain_.tolist()}

    @classmethod
    def restored(cls, state: State) -> Self:
        step = cls(state["by"])
        step.gain_ = np.array(state["gain"], dtype=np.float64)
        return step


def gains(examples: Examples, scale: scaling.Scale) -> Array:
    """Return what multiplies each column (p,) under this scaling."""
    X = examples.X.values
    weights = None if examples.weights is None else normalised(examples.weights)
    with np.errstate(all="ignore"):
        found = scaling.learn(X, weights, True, scale)
        if not np.isfinite(found.mean).all() and check_finite(examples.X, allow_gaps=True):
            found = scaling.learn(X, weights, True, scale, np.isnan(X))
    return np.where(found.gains == 0, 1.0, found.gains)  # so that a constant is seen if it moves

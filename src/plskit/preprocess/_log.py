"""The logarithm."""

from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np

from plskit._data.arrays import Data
from plskit._linalg.algebra import Mask
from plskit._linalg.matrix import is_sparse
from plskit.preprocess._step import State, Step


@dataclass(eq=False, repr=False)
class Log(Step, saved_as="Log"):
    """Take log(x + offset), the natural logarithm. Gaps stay gaps.

    Parameters
    ----------
    offset : float, default 0
        Use 1 for counts, which also keeps a sparse X sparse.

    Examples
    --------
    >>> import plskit
    >>> plskit.preprocess.Log(offset=1).transform([0, 9]).round(2)
    array([0. , 2.3])
    """

    offset: float = 0

    def __post_init__(self) -> None:
        offset: object = self.offset
        if not (isinstance(offset, Real) and np.isfinite(self.offset)):
            raise ValueError(f"offset must be a finite number, not {offset!r}.")

    def apply(self, X: Data) -> Data:
        if is_sparse(X.values):
            if self.offset != 1:
                raise ValueError(f"{self!r} would make a sparse X dense. Use Log(offset=1).")
            self._refuse(X, X.values < -1 + 1e-16)
            return X._replace(values=X.values.log1p())
        values = np.add(X.values, self.offset, dtype=np.float64)
        if np.fmin.reduce(values, axis=None, initial=1) <= 0:
            self._refuse(X, values <= 0)
        return X._replace(values=np.log(values, out=values))

    def _refuse(self, X: Data, too_small: Mask) -> None:
        rows, columns = too_small.nonzero()
        if len(rows):
            i, j = int(rows[0]), int(columns[0])
            raise X.refusal(
                np.bincount(rows, minlength=X.values.shape[0]) > 0,
                "a value has no logarithm",
                f"{self!r} cannot take {X.values[i, j]:g}, at {X.place(i, j)} of X. Use a larger "
                "offset, such as 1 for counts, or mark such values as missing.",
            )

    def used(self, needed: Mask | None) -> Mask | None:
        return needed

    def state(self) -> State:
        return {"offset": float(self.offset)}

    @classmethod
    def restored(cls, state: State) -> Self:
        return cls(state["offset"])

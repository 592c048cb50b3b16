"""A choice of columns."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from plskit._data.arrays import Data, along_columns
from plskit._data.frames import Label, as_names, labelled, numeric_axis, positions
from plskit._data.options import LabelsLike
from plskit._linalg.algebra import Array, Index
from plskit._linalg.matrix import Raw, is_sparse
from plskit.preprocess._step import Examples, State, Step


@dataclass(eq=False)
class Columns(Step, saved_as="Columns"):
    """Keep a choice of columns. Give exactly one of the arguments.

    Parameters
    ----------
    which : slice, mask of shape (p,), or sequence
        Whole numbers are positions. Text and floats are a dataframe's labels. A mask with labels
        is matched to the columns by them.
    names : sequence, optional
        A dataframe's labels, of any type.
    between : (low, high), optional
        The range of numeric labels, such as wavelengths, with both ends included.

    Attributes
    ----------
    positions_ : ndarray of shape (k,)
        The positions of the columns kept.
    """

    which: slice | int | Label | LabelsLike | None = None
    names: Label | LabelsLike | None = field(default=None, kw_only=True)
    between: tuple[float, float] | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if sum(given is not None for given in (self.which, self.names, self.between)) != 1:
            raise ValueError("Columns takes exactly one of a selection, names= and between=.")
        if self.between is not None and np.shape(self.between) != (2,):
            raise ValueError(f"between={self.between!r} is no range. Pass (low, high).")
        self.positions_: Index | None = None
        self.width_ = 0

    def __repr__(self) -> str:
        kept = "..." if self.positions_ is None else f"{len(self.positions_)} of {self.width_}"
        return f"Columns({kept})"

    def learn(self, examples: Examples) -> None:
        self.positions_ = self._find(examples.X)
        self.width_ = examples.X.values.shape[1]

    def _find(self, data: Data) -> Index:
        p = data.values.shape[1]
        which: Any = self.which
        if not (which is None or isinstance(which, slice)):
            given, labels, _ = labelled(which)
            which = np.atleast_1d(given)
            if which.dtype == bool and labels is not None:
                which = along_columns(which, as_names(labels), data, "The mask of Columns")
        if isinstance(which, slice) or (which is not None and which.dtype.kind in "biu"):
            try:
                found = np.arange(p)[which]
            except (IndexError, TypeError) as error:
                raise ValueError(
                    f"Columns does not fit the {p} columns of X: {error}. Whole numbers are "
                    "positions from 0; for labels, use Columns(names=...) or Columns(between=...)."
                ) from error
        elif data.columns is None:
            raise ValueError(
                "Columns asks for labels, but X has none. Pass a dataframe or positions."
            )
        elif self.between is None:
            wanted = self.names if which is None else self.which
            wanted = as_names([wanted] if np.isscalar(wanted) else wanted)
            found = np.array(positions(data.columns, wanted, "X"), dtype=np.intp)
        else:
            axis = numeric_axis(data.columns)
            if axis is None:
                raise ValueError("Columns(between=...) needs numbers as labels. Use names=.")
            found = np.flatnonzero((axis >= min(self.between)) & (axis <= max(self.between)))
        if found.ndim != 1 or not found.size:
            raise ValueError(f"Columns keeps none of the {p} columns of X. Check the selection.")
        return found

    def apply(self, data: Data) -> Data:
        if self.positions_ is not None and data.values.shape[1] != self.width_:
            raise ValueError(
                f"X has {data.values.shape[1]} columns but Columns was fitted on {self.width_}. "
                "Pass the same columns."
            )
        kept = self._find(data) if self.positions_ is None else self.positions_
        values: Raw = data.values[:, kept] if is_sparse(data.values) else data.values.take(kept, 1)
        names = None if data.columns is None else tuple(data.columns[j] for j in kept)
        return data._replace(values=values, columns=names)

    def pull_back(self, B: Array) -> Array:
        assert self.positions_ is not None
        raw = np.zeros((self.width_, B.shape[1]))
        np.add.at(raw, self.positions_, B)
        return raw

    def state(self) -> State:
        assert self.positions_ is not None
        return {"positions": self.positions_.tolist(), "width": self.width_}

    @classmethod
    def restored(cls, state: State) -> Self:
        return cls(state["positions"]).fit(np.zeros((0, state["width"])))

"""Interpolation to another axis."""

from copy import copy
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from plskit._data.arrays import Data, TableLike
from plskit._data.axis import Axis, claimed, cuts, written
from plskit._data.frames import channels_of
from plskit._data.labels import Names, as_names, listing
from plskit._data.matching import SAME_CHANNEL
from plskit._data.numerals import PLAIN
from plskit._data.options import LabelsLike, check_result_size
from plskit._data.strays import refuse_other_columns
from plskit._linalg.algebra import Array, Index, Mask
from plskit._linalg.matrix import is_sparse, spans
from plskit.preprocess._step import Examples, State, Step

_IN_CACHE = 1 << 15  # entries
_MOST_CHANNELS = 1_000_000  # more than any instrument has, and their labels take seconds to read
_NEARLY_ON = 0.25  # of a step: the most by which rounding may miss an end


@dataclass(eq=False, repr=False)
class Resample(Step, saved_as="Resample"):
    """Interpolate each spectrum linearly to another axis.

    X needs numbers as its labels. As the first step, it lets a model take a dataframe on any axis
    that covers this one. It never extrapolates, nor bridges a removed band. A gap spreads to the
    new channels next to it.

    Parameters
    ----------
    axis : array of shape (k,)
        The new wavelengths, or labels that read as such.

    Examples
    --------
    >>> import pandas, plskit
    >>> spectra = pandas.DataFrame([[1.0, 2.0, 4.0]], columns=[900, 910, 920])
    >>> plskit.preprocess.Resample([905, 915]).fit_transform(spectra)
    array([[1.5, 3. ]])
    """

    axis: LabelsLike
    learns = False  # it reads the labels alone
    any_axis = True

    def __post_init__(self) -> None:
        labels = np.ravel(np.asarray(self.axis))
        if len(labels) > _MOST_CHANNELS:
            raise ValueError(
                f"Resample's axis has {len(labels):,} channels, past the limit of "
                f"{_MOST_CHANNELS:,}. Use a wider step: interpolation adds no detail."
            )
        self._target = claimed(as_names(labels))
        if not self._target.is_whole:
            raise ValueError(
                f"Resample needs distinct numbers as its axis, not {listing(self._target.labels)}."
            )
        self.source: Axis | None = None

    @property
    def is_fitted(self) -> bool:
        return self.source is not None

    def learn(self, examples: Examples) -> None:
        refuse_other_columns(examples.X, "Resample")
        if examples.axis is None or len(examples.axis) < 2:
            raise ValueError(
                "Resample needs to know the axis of X. Pass a dataframe whose labels are all "
                "wavelengths, such as pandas.DataFrame(X, columns=wavelengths)."
            )
        self.source = examples.X.axis

    def wanted_from(self, table: TableLike) -> Axis | None:
        return channels_of(table, self.source.affixes if self.source else PLAIN)

    def _axis_of(self, X: Data) -> Axis:
        assert self.source is not None
        if X.columns is None or X.columns == self.source.labels:
            return self.source
        axis = written(X.columns, self.source.affixes)
        return axis if axis.is_whole else written(X.columns)

    def apply(self, X: Data) -> Data:
        source = self._axis_of(X)
        n, p = X.values.shape
        if is_sparse(X.values) or len(source.labels) != p:
            raise ValueError(
                f"Resample needs a dense X with {len(source.labels)} columns, or with labels of "
                "its own."
            )
        check_result_size(n * len(self._target.labels), "X after Resample", "Use a wider step.")
        left, right, share = _neighbours(source, self._target)
        values = X.values
        by_column = values.strides[0] < values.strides[1]  # as a dataframe is stored
        out = np.empty((len(values), len(share)), order="F" if by_column else "C")
        with np.errstate(invalid="ignore"):
            if by_column:
                for some in spans(len(share), _IN_CACHE // max(len(values), 1)):
                    sides = values.T[left[some]], values.T[right[some]]
                    _between(*sides, share[some, None], out.T[some])
            else:
                for rows in spans(len(values), _IN_CACHE // len(share)):
                    sides = values[rows].take(left, axis=1), values[rows].take(right, axis=1)
                    _between(*sides, share, out[rows])
        return X._replace(values=out, columns=self._target.labels, kept=None, reading=self._target)

    def only(self, kept: Index) -> Resample:
        """Return the fitted step that makes some of the new channels alone."""
        part: Resample = copy(self)
        part._target = self._target.take(kept)
        return part

    def names_after(self, names: Names) -> Names:
        return self._target.labels

    def used(self, needed: Mask | None) -> Mask:
        needed = np.ones(len(self._target.labels), dtype=bool) if needed is None else needed
        return np.asarray(self.pull_back(needed[:, None].astype(np.float64))[:, 0] > 0)

    def pull_back(self, B: Array) -> Array:
        assert self.source is not None
        left, right, share = _neighbours(self.source, self._target)
        raw = np.zeros((len(self.source.labels), B.shape[1]))
        np.add.at(raw, left, B * (1 - share[:, None]))
        np.add.at(raw, right, B * share[:, None])
        return raw

    def state(self) -> State:
        assert self.source is not None
        return {"axis": list(self._target.labels), "source": list(self.source.labels)}

    @classmethod
    def restored(cls, state: State) -> Self:
        step = cls(np.array(state["axis"], dtype=object))
        step.source = claimed(as_names(state["source"]))
        return step


def _between(left: Array, right: Array, share: Array, out: Array) -> None:
    np.subtract(right, left, out=out, dtype=np.float64)
    out *= share
    out += left


@lru_cache(maxsize=32)
def _neighbours(old: Axis, new: Axis) -> tuple[Index, Index, Array]:
    """Return the columns on both sides of each new channel, and the share of the second."""
    if not old.is_whole or len(old.labels) < 2 or len(old.all_units | new.all_units) > 1:
        raise ValueError(
            f"Resample cannot take the labels {listing(old.labels, 3)} to "
            f"{listing(new.labels, 3)}. Both must be distinct numbers, in the same unit."
        )
    order = np.argsort(old.values)
    axis = old.values[order]
    after = np.clip(np.searchsorted(axis, new.values), 1, len(axis) - 1)
    share = (new.values - axis[after - 1]) / (axis[after] - axis[after - 1])
    nearest = after - (share < 0.5)
    steps = old.spacing[order[nearest]]
    distance = np.abs(new.values - axis[nearest])
    is_outside = (share < 0) | (share > 1) | np.isin(after, cuts(axis, old.wobble))
    # An end that is missed by rounding alone is covered.
    slack = np.clip(max(old.rounding, new.rounding), SAME_CHANNEL * steps, _NEARLY_ON * steps)
    if (uncovered := is_outside & (distance > slack)).any():
        raise ValueError(
            f"X, from {axis[0]:g} to {axis[-1]:g}, does not cover "
            f"{listing(new.values[uncovered].tolist())}, and Resample never extrapolates. "
            "Resample to a narrower axis, which X covers."
        )
    is_on_a_channel = is_outside | (distance <= 1e-9 * steps)
    left = np.where(is_on_a_channel, nearest, after - 1)
    right = np.where(is_on_a_channel, nearest, after)
    return order[left], order[right], share * ~is_on_a_channel

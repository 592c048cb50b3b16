"""Interpolation to another axis."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from plskit._data.arrays import Data
from plskit._data.axis import numeric_axis, read_axis, steps_around
from plskit._data.labels import Names, as_names, listing
from plskit._data.options import LabelsLike
from plskit._linalg.algebra import Array, Index, Mask
from plskit._linalg.matrix import is_sparse, spans
from plskit.preprocess._channels import Channels
from plskit.preprocess._step import Examples, State, Step

_IN_CACHE = 1 << 15  # entries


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
    any_axis = True

    def __post_init__(self) -> None:
        self._target = as_names(np.ravel(np.asarray(self.axis)))
        if numeric_axis(self._target) is None:
            raise ValueError(
                f"Resample needs distinct numbers as its axis, not {listing(self._target)}."
            )
        self.source: Names | None = None

    @property
    def is_fitted(self) -> bool:
        return self.source is not None

    def learn(self, examples: Examples) -> None:
        if examples.axis is None or len(examples.axis) < 2:
            raise ValueError(
                "Resample needs to know the axis of X. Pass a dataframe whose labels are all "
                "wavelengths, such as pandas.DataFrame(X, columns=wavelengths)."
            )
        self.source = examples.X.columns

    def apply(self, X: Data) -> Data:
        source = X.columns or self.source
        assert source is not None
        if is_sparse(X.values) or len(source) != X.values.shape[1]:
            raise ValueError(
                f"Resample needs a dense X with {len(source)} columns, or with labels of its own."
            )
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
        return X._replace(values=out, columns=self._target, kept=None)

    def names_after(self, names: Names) -> Names:
        return self._target

    def used(self, needed: Mask | None) -> Mask:
        needed = np.ones(len(self._target), dtype=bool) if needed is None else needed
        return np.asarray(self.pull_back(needed[:, None].astype(np.float64))[:, 0] > 0)

    def pull_back(self, B: Array) -> Array:
        assert self.source is not None
        left, right, share = _neighbours(self.source, self._target)
        raw = np.zeros((len(self.source), B.shape[1]))
        np.add.at(raw, left, B * (1 - share[:, None]))
        np.add.at(raw, right, B * share[:, None])
        return raw

    def state(self) -> State:
        assert self.source is not None
        return {"axis": list(self._target), "source": list(self.source)}

    @classmethod
    def restored(cls, state: State) -> Self:
        step = cls(np.array(state["axis"], dtype=object))
        step.source = as_names(state["source"])
        return step


def _between(left: Array, right: Array, share: Array, out: Array) -> None:
    np.subtract(right, left, out=out, dtype=np.float64)
    out *= share
    out += left


@lru_cache(maxsize=32)
def _neighbours(source: Names, target: Names) -> tuple[Index, Index, Array]:
    """Return the columns on both sides of each new channel, and the share of the second."""
    old, new = read_axis(source), read_axis(target)
    if not old.is_whole or len(source) < 2 or len(old.units | new.units) > 1:
        raise ValueError(
            f"Resample cannot take the labels {listing(source, 3)} to {listing(target, 3)}. "
            "Both must be distinct numbers, in the same unit."
        )
    order = np.argsort(old.values)
    axis = old.values[order]
    after = np.clip(np.searchsorted(axis, new.values), 1, len(axis) - 1)
    share = (new.values - axis[after - 1]) / (axis[after] - axis[after - 1])
    nearest = after - (share < 0.5)
    steps = steps_around(axis)[nearest]
    distance = np.abs(new.values - axis[nearest])
    starts = Channels.of(Data(np.zeros((0, len(source))), "X", source)).starts
    is_outside = (share < 0) | (share > 1) | np.isin(after, starts)
    # An end that is missed by rounding alone is covered.
    slack = np.clip(max(old.rounding, new.rounding), 0.01 * steps, 0.25 * steps)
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

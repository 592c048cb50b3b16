"""Dividing each row by its size, which takes out dilution."""

from dataclasses import dataclass
from typing import Literal, Self, get_args

import numpy as np

from plskit._data.arrays import Data
from plskit._data.checks import check_finite
from plskit._data.options import choice
from plskit._data.strays import refuse_several_blocks
from plskit._linalg.algebra import LEAST, MOST, Array, Mask, length, safe_length
from plskit._linalg.matrix import dense, is_sparse
from plskit._linalg.medians import medians
from plskit.preprocess._step import Examples, SpectralStep, State

type Size = Literal["area", "length", "max", "geometric", "quotient"]


@dataclass(eq=False, repr=False)
class Normalize(SpectralStep, saved_as="Normalize"):
    """Divide each row by its size. Gaps stay gaps, and do not count.

    Parameters
    ----------
    by : {"area", "length", "max", "geometric", "quotient"}, default "area"
        The sum of the absolute values; the root of the sum of their squares; the largest of them;
        the geometric mean, after which `Log` gives the centred log-ratio; or the median quotient to
        the median training row (PQN), which a few large peaks do not move.

    Attributes
    ----------
    reference_ : ndarray of shape (p,)
        For "quotient", the median training row. Columns in which it is not positive do not count.

    References
    ----------
    .. [1] Dieterle, Ross, Schlotterbeck and Senn (2006), Anal. Chem. 78, 4281, on PQN.

    Examples
    --------
    >>> import plskit
    >>> plskit.preprocess.Normalize().transform([1, 3, 4])
    array([0.125, 0.375, 0.5  ])
    """

    by: Size = "area"

    def __post_init__(self) -> None:
        self.learns = choice(self.by, "by", get_args(Size.__value__)) == "quotient"
        self.reference_: Array | None = None

    @property
    def is_fitted(self) -> bool:
        return self.reference_ is not None or not self.learns

    def check_columns(self, X: Data) -> None:
        refuse_several_blocks(X, "Normalize")

    def check(self, X: Data) -> None:
        if is_sparse(X.values):
            raise ValueError("Normalize takes a dense X. Pass X.toarray().")

    def learn(self, examples: Examples) -> None:
        if self.learns:
            self.check(examples.X)
            self.reference_ = medians(examples.X.values.T, examples.weights)
            if not np.any(self.reference_ > 0):
                raise ValueError(
                    f"{self!r} finds no column whose median is positive. Put it before Log or any "
                    'centring, or use by="area".'
                )

    def correct(self, X: Array, out: Array, source: Data) -> None:
        with np.errstate(all="ignore"):
            sizes = self._sizes(X, out, source)
            if self.learns or not np.isfinite(sizes).all():  # a median does not show an infinity
                check_finite(source, allow_gaps=True)
            self._refuse(~(sizes > 0), source, "its size is not above 0", "Drop that row")
            np.multiply(X, 1 / sizes[:, None], out=out)

    def _sizes(self, X: Array, scratch: Array, source: Data) -> Array:
        if self.by == "quotient":
            assert self.reference_ is not None
            self.check_width(source, len(self.reference_))
            return medians(X / np.where(self.reference_ > 0, self.reference_, np.nan))
        if self.by == "geometric":
            remedy = "Mark zeros as missing, or use Log(offset=1) and another size"
            self._refuse(np.any(X <= 0, axis=1), source, "a value is not above 0", remedy)
            logs = np.log(X, out=scratch)
            return np.asarray(np.exp(np.nansum(logs, axis=1) / np.sum(~np.isnan(X), axis=1)))
        sizes = self._plain_sizes(X, scratch)
        if (gapped := np.isnan(sizes)).any():
            present = np.where(np.isnan(X[gapped]), 0, dense(X[gapped]))
            sizes[gapped] = self._plain_sizes(present, present)
        return sizes

    def _plain_sizes(self, X: Array, scratch: Array) -> Array:
        if self.by == "length":
            sizes = length(X)
            return safe_length(X) if np.any((sizes < LEAST) | (sizes > MOST)) else sizes
        sizes = np.abs(X, out=scratch)
        return np.asarray(sizes.max(axis=1) if self.by == "max" else sizes @ np.ones(X.shape[1]))

    def _refuse(self, unusable: Mask, source: Data, fault: str, remedy: str) -> None:
        if unusable.any():
            row = source.row(int(unusable.argmax()))
            raise source.refusal(
                unusable, fault, f"{self!r} cannot divide {row} of X: {fault}. {remedy}."
            )

    def state(self) -> State:
        known = None if self.reference_ is None else np.nan_to_num(self.reference_) + 0.0
        return {"by": self.by, "reference": None if known is None else known.tolist()}

    @classmethod
    def restored(cls, state: State) -> Self:
        step = cls(state["by"])
        step.reference_ = state["reference"] and np.array(state["reference"], dtype=np.float64)
        return step

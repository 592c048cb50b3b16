"""Predictions with their intervals, and whether the model knows such samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plskit._data.labels import Names
from plskit._data.render import Columns, Printable, Shown, Table, as_column, per_response, plural
from plskit._linalg.algebra import Array, Mask

type Reasons = NDArray[np.object_]


def reasons(failures: dict[str, Mask]) -> Reasons:
    """Name the tests that each row fails, given the rows (n,) that fail each."""
    codes = sum(failed * (1 << bit) for bit, failed in enumerate(failures.values()))
    texts = [""]
    for name in failures:
        texts += [f"{text}, {name}" if text else name for text in texts]
    return np.asarray(np.array(texts, dtype=object)[codes])


@dataclass(frozen=True, eq=False, repr=False)
class Assessment(Printable):
    """What `assess` returns.

    Attributes
    ----------
    value, lower, upper : ndarray of shape (n, m), or (n,) for a 1-D y
        The prediction and its interval, which covers `level` of new samples, response by response.
        For a classifier, `value` is the class, and there is no interval.
    probability : ndarray of shape (n,), or None
        That of the class.
    t2, spe, leverage : ndarray of shape (n,)
        Hotelling's T², the squared X residual, and the leverage.
    scaled_spe : ndarray of shape (n,)
        The SPE with each column over its held-out variance, so that noisy columns cannot hide a
        change in quiet ones. It is 0 for a model that lacks those variances.
    t2_limit, spe_limit, scaled_spe_limit : float
        Joint limits: `level` of good new samples lie within all three.
    in_domain : ndarray of bool, shape (n,)
        Whether the row lies within all limits, and leaves alone the columns that were constant in
        training. Otherwise the interval means little.
    reason : ndarray of str, shape (n,)
        Why the row is out of domain, or "".
    in_range : ndarray of bool, shape (n,)
        Whether every prediction for the row lies within the training responses.
    missing : ndarray of shape (n,)
        The share of the row that is missing.
    missing_limit : float
        The largest share in a training row, and at least a tenth, or one column.
    level : float
    basis : str
        What the intervals and limits rest on.
    rows : ndarray of shape (n,)
        The labels or numbers of the rows.
    y_names : tuple or None
    """

    value: NDArray[Any]
    lower: Array | None
    upper: Array | None
    t2: Array
    spe: Array
    scaled_spe: Array
    leverage: Array
    t2_limit: float
    spe_limit: float
    scaled_spe_limit: float
    in_domain: Mask
    reason: NDArray[np.object_]
    in_range: Mask
    missing: Array
    missing_limit: float
    level: float
    basis: str
    rows: NDArray[Any]
    y_names: Names | None
    probability: Array | None = None

    def to_dict(self) -> Columns:
        """Return the columns, for a dataframe."""
        columns: Columns = {"row": as_column(self.rows)}
        if self.probability is not None:
            columns |= {"value": as_column(self.value), "probability": self.probability}
        else:
            for title in ("value", "lower", "upper"):
                columns |= per_response(title, getattr(self, title), self.y_names)
        columns |= {"missing": self.missing} if self.missing.any() else {}
        columns |= {"t2": self.t2, "spe": self.spe, "in_domain": self.in_domain}
        columns |= {"in_range": self.in_range} if self.lower is not None and self.lower.size else {}
        return columns | {"reason": self.reason.astype(str)}

    def shown(self) -> Shown:
        """Return the lines and tables to print."""
        return [
            f"{plural(len(self.t2), 'row')} at level {self.level:g}, {self.in_domain.sum():,} in "
            f"domain (T² ≤ {round(self.t2_limit, 12):.4g} and SPE ≤ {self.spe_limit:.4g})",
            f"Basis: {self.basis}",
            Table(self.to_dict()),
        ]

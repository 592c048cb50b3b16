"""Predictions with their intervals, and whether the model knows such samples."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from plskit._data.frames import Names
from plskit._data.render import Columns, Printable, per_response, plural, render
from plskit._linalg.algebra import Array, Mask


@dataclass(frozen=True, eq=False, repr=False)
class Assessment(Printable):
    """What `assess` returns.

    Attributes
    ----------
    value, lower, upper : ndarray of shape (n, m), or (n,) for a 1-D y
        The prediction and its interval, which covers `level` of new samples, response by response.
    t2, spe, leverage : ndarray of shape (n,)
        Hotelling's T², the squared X residual, and the leverage.
    t2_limit, spe_limit : float
        Joint limits: `level` of good new samples lie within both.
    in_domain : ndarray of bool, shape (n,)
        Whether the row lies within all limits, and leaves alone the columns that were constant in
        training. Otherwise the interval means little.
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

    value: Array
    lower: Array
    upper: Array
    t2: Array
    spe: Array
    leverage: Array
    t2_limit: float
    spe_limit: float
    in_domain: Mask
    missing: Array
    missing_limit: float
    level: float
    basis: str
    rows: NDArray[Any]
    y_names: Names | None

    def to_dict(self) -> Columns:
        """Return the columns, as ``pandas.DataFrame`` and ``polars.DataFrame`` accept them."""
        columns: Columns = {"row": self.rows}
        for title in ("value", "lower", "upper"):
            columns |= per_response(title, getattr(self, title), self.y_names)
        columns |= {"missing": self.missing} if self.missing.any() else {}
        return columns | {"t2": self.t2, "spe": self.spe, "in_domain": self.in_domain}

    def __str__(self) -> str:
        return (
            f"{plural(len(self.t2), 'row')} at level {self.level:g}, {self.in_domain.sum():,} in "
            f"domain (T² ≤ {self.t2_limit:.4g} and SPE ≤ {self.spe_limit:.4g})\n"
            f"Basis: {self.basis}\n{render(self.to_dict(), most=20)}"
        )

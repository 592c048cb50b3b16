"""The figures of merit of a calibration."""

from dataclasses import dataclass, fields

import numpy as np

from plskit._data.frames import Names
from plskit._data.render import Columns, Printable, plural, render, titles
from plskit._linalg.algebra import Array
from plskit._validation.curve import deviations

_TITLES = ("RMSEC", "RMSECV", "RMSEP", "R²", "Q²", "R² test", "bias", "SEP", "slope", "RPD")


@dataclass(frozen=True, eq=False, repr=False)
class Performance(Printable):
    """What `Calibration.report` returns. Each figure has shape (m,), or is a float for a 1-D y.

    Attributes
    ----------
    rmsec, rmsecv, rmsep
        The root mean squared error of the fit, of cross-validation, and on the test set.
        `rmsep` is None without a test set.
    r2, q2, r2_test
        1 − the error sum of squares over the total, for the same three.
    bias, sep, slope, rpd
        mean(ŷ − y), sd(ŷ − y), the slope of ŷ on y, and sd(y) / SEP: on the test set if there is
        one, and else on the out-of-fold predictions.
    n_components, n_test : int
    y_names : tuple or None
    """

    rmsec: Array
    rmsecv: Array
    rmsep: Array | None
    r2: Array
    q2: Array
    r2_test: Array | None
    bias: Array
    sep: Array
    slope: Array
    rpd: Array
    n_components: int
    n_test: int
    y_names: Names | None

    def to_dict(self) -> Columns:
        """Return one line per response, as ``pandas.DataFrame`` and ``polars.DataFrame`` accept."""
        values = (getattr(self, field.name) for field in fields(self))
        figures = {
            t: np.atleast_1d(v) for t, v in zip(_TITLES, values, strict=False) if v is not None
        }
        return {"response": titles(self.y_names, np.size(self.rmsec), "y")} | figures

    def __str__(self) -> str:
        source = plural(self.n_test, "test row") if self.n_test else "the out-of-fold predictions"
        return (
            f"{plural(self.n_components, 'component')}; bias, SEP, slope and RPD from {source}\n"
            f"{render(self.to_dict())}"
        )


def figures(Y: Array, errors: Array, weights: Array) -> dict[str, Array]:
    """Summarise the errors ŷ − y (n, m) over the responses present. What is undefined is NaN."""
    spread = deviations(Y, weights)
    scatter = deviations(errors, weights)
    with np.errstate(all="ignore"):
        total = weights @ ~np.isnan(Y)
        bias = weights @ np.nan_to_num(errors) / total
        spread[spread == 0] = np.nan
        centred = (Y - weights @ np.nan_to_num(Y) / total) / spread
        rmse = np.hypot(bias, scatter)
        return {
            "rmse": rmse,
            "r2": 1 - (rmse / spread) ** 2,
            "bias": bias,
            "sep": scatter * np.sqrt(total / (total - 1)),
            "slope": 1 + weights @ np.nan_to_num(centred * (errors - bias)) / total / spread,
            "rpd": spread / scatter,
        }

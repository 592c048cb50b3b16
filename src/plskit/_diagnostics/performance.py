"""The figures of merit of a calibration."""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from plskit._data.labels import Names
from plskit._data.render import Columns, Printable, Shown, Table, plural, titles
from plskit._folds.dependence import allowed_for, unit_means
from plskit._folds.order import independent_share
from plskit._linalg.algebra import Array, Index
from plskit._validation.curve import deviations

_LEAST_EFFECTIVE = 3  # samples: a slope needs so many
_TITLES = (
    "RMSEC",
    "RMSECV",
    "RMSEP",
    "R²",
    "Q²",
    "R² test",
    "bias",
    "SEP",
    "slope",
    "RPD",
    "correction slope",
    "p bias",
    "p slope",
)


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
    correction_slope, bias_pvalue, slope_pvalue
        For the same rows, the slope of y on ŷ, and the two-sided t tests of bias = 0 and of that
        slope = 1. A small p-value on a test set says that a correction is due: see `transfer`.
    n_components, n_test : int
    y_names : tuple or None
    found : str
        The dependence between the test rows that those tests allow for, or "".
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
    correction_slope: Array
    bias_pvalue: Array
    slope_pvalue: Array
    n_components: int
    n_test: int
    y_names: Names | None
    found: str = ""

    def to_dict(self) -> Columns:
        """Return one line per response, as columns for a dataframe."""
        values = (getattr(self, field.name) for field in fields(self))
        figures = {
            t: np.atleast_1d(v) for t, v in zip(_TITLES, values, strict=False) if v is not None
        }
        return {"response": titles(self.y_names, np.size(self.rmsec), "y")} | figures

    def shown(self) -> Shown:
        """Return the lines and tables to print."""
        source = plural(self.n_test, "test row") if self.n_test else "the out-of-fold predictions"
        columns = self.to_dict()
        tests = {title: columns.pop(title) for title in _TITLES[-3:]}
        parts: Shown = [
            f"{plural(self.n_components, 'component')}; bias, SEP, slope (predicted on measured) "
            f"and RPD from {source}",
            Table(columns, most=40),
        ]
        if self.n_test:
            parts.append("Is a correction due? Its slope is that of measured on predicted.")
            parts.append(Table({"response": columns["response"]} | tests, most=40))
        return [*parts, *allowed_for(self.found)]


class Errors(NamedTuple):
    """Measured responses (k, m), the errors of their predictions, and their weights (k,)."""

    Y: Array
    errors: Array
    weights: Array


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
        slope = 1 + weights @ np.nan_to_num(centred * (errors - bias)) / total / spread
        predicted_spread = deviations(Y + errors, weights)
        is_flat = predicted_spread < 1e-12 * spread
        slope[is_flat] = 0
        predicted_spread[is_flat] = np.nan
        correction_slope = slope * (spread / predicted_spread) ** 2
        # The residual of y on ŷ is that of the errors on ŷ.
        explained = (correction_slope - 1) * predicted_spread / scatter
        return {
            "rmse": rmse,
            "r2": 1 - (rmse / spread) ** 2,
            "bias": bias,
            "sep": scatter * np.sqrt(total / (total - 1)),
            "slope": slope,
            "rpd": spread / scatter,
            "correction_slope": correction_slope,
            "bias_effect": bias / scatter,
            "slope_effect": explained / np.sqrt(np.maximum(1 - explained**2, 0)),
            "count": total,
        }


def pvalues(judged: Errors, units: Index, is_ordered: bool) -> tuple[Array, Array]:
    """Return the two-sided t tests (m,) of bias = 0 and slope = 1, which count each unit once."""
    from scipy.special import stdtr

    used = judged.weights > 0
    Y, errors, weights = judged.Y[used], judged.errors[used], judged.weights[used]
    if len(np.unique(units[used])) < len(Y):
        Y, errors, means = (unit_means(M, units[used]) for M in (Y, errors, weights[:, None]))
        weights = means[:, 0]
    found = figures(Y, errors, weights)
    count = found["count"]
    if is_ordered:
        count = np.maximum(count * independent_share(errors - found["bias"]), _LEAST_EFFECTIVE)

    def two_sided(effect: Array, dof: Array) -> Array:
        with np.errstate(invalid="ignore"):
            return np.asarray(2 * stdtr(dof, -np.abs(effect) * np.sqrt(dof)))

    return two_sided(found["bias_effect"], count - 1), two_sided(found["slope_effect"], count - 2)

"""The figures of merit of a calibration."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from plskit._core.scaling import deviations
from plskit._data.labels import Names
from plskit._data.layout import Layout
from plskit._data.render import Columns, Printable, Shown, Table, plural, titles
from plskit._folds.dependence import Dependence, allowed_for, unit_means
from plskit._folds.order import independent_share
from plskit._linalg.algebra import Array

_LEAST_EFFECTIVE = 3  # samples: a slope needs so many
_OF_TRAINING = ("rmsec", "rmsecv", "r2", "q2")
# The name of each figure, and its title in a table.
FIGURES = {
    "rmsec": "RMSEC",
    "rmsecv": "RMSECV",
    "rmsep": "RMSEP",
    "r2": "R²",
    "q2": "Q²",
    "r2_test": "R² test",
    "bias": "bias",
    "sep": "SEP",
    "slope": "slope",
    "rpd": "RPD",
    "correction_slope": "correction slope",
    "bias_pvalue": "p bias",
    "slope_pvalue": "p slope",
}


@dataclass(frozen=True, eq=False, repr=False)
class Performance(Printable):
    """What `report` returns. Each figure has shape (m,), or is a float for a 1-D y.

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
    n_components : int or None
        None for a blend.
    n_test : int
    y_names : tuple or None
    found : str
        The dependence between the test rows that those tests allow for, or "".
    """

    rmsec: Array | None
    rmsecv: Array | None
    rmsep: Array | None
    r2: Array | None
    q2: Array | None
    r2_test: Array | None
    bias: Array
    sep: Array
    slope: Array
    rpd: Array
    correction_slope: Array
    bias_pvalue: Array
    slope_pvalue: Array
    n_components: int | None
    n_test: int
    y_names: Names | None
    found: str = ""

    @classmethod
    def validated(
        cls, held: Errors, fitted: Errors | None, layout: Layout, n_components: int | None
    ) -> Performance:
        """Summarise the errors of held-out rows, and those of the fit to all rows."""
        found = figures(held)
        all_rows = fitted or held
        spread = deviations(all_rows.Y, all_rows.weights)
        own = {"rmsecv": found["rmse"], "q2": _explained(found["rmse"], spread)}
        if fitted:
            of_fit = figures(fitted)
            own |= {"rmsec": of_fit["rmse"], "r2": of_fit["explained"]}
        return cls.of(own | found | pvalues(held), layout, n_components)

    @classmethod
    def tested(
        cls, test: Errors, stored: Performance | None, layout: Layout, n_components: int | None
    ) -> Performance:
        """Summarise the errors of a test set, beside the figures of the validation."""
        found = figures(test)
        own = {"rmsep": found["rmse"], "r2_test": found["explained"]}
        n_test = int(np.count_nonzero(~np.isnan(test.Y).all(axis=1)))
        result = cls.of(own | found | pvalues(test), layout, n_components, n_test)
        earlier: dict[str, Any] = {name: getattr(stored, name, None) for name in _OF_TRAINING}
        return replace(result, found=test.dependence.describe(), **earlier)

    @classmethod
    def of(
        cls, found: dict[str, Array], layout: Layout, n_components: int | None, n_test: int = 0
    ) -> Performance:
        """Build from figures (m,) by their names. The others are None."""
        shaped: dict[str, Any] = dict.fromkeys(FIGURES)
        shaped |= {name: layout.shaped(found[name])[()] for name in found.keys() & FIGURES.keys()}
        return cls(**shaped, n_components=n_components, n_test=n_test, y_names=layout.y_names)

    def to_dict(self) -> Columns:
        """Return one line per response, as columns for a dataframe."""
        values = {title: getattr(self, name) for name, title in FIGURES.items()}
        known = {title: np.atleast_1d(v) for title, v in values.items() if v is not None}
        return {"response": titles(self.y_names, np.size(self.bias), "y")} | known

    def shown(self) -> Shown:
        """Return the lines and tables to print."""
        source = plural(self.n_test, "test row") if self.n_test else "the out-of-fold predictions"
        columns = self.to_dict()
        tests = {title: columns.pop(title) for title in list(FIGURES.values())[-3:]}
        size = "A blend" if self.n_components is None else plural(self.n_components, "component")
        parts: Shown = [
            f"{size}; bias, SEP, slope (predicted on measured) and RPD from {source}",
            Table(columns, most=40),
        ]
        if self.n_test:
            parts.append("Is a correction due? Its slope is that of measured on predicted.")
            parts.append(Table({"response": columns["response"]} | tests, most=40))
        return [*parts, *allowed_for(self.found)]


class Errors(NamedTuple):
    """Measured responses (k, m), the errors ŷ − y, their weights (k,), and how they go together."""

    Y: Array
    errors: Array
    weights: Array
    dependence: Dependence = Dependence(np.arange(0))

    @property
    def predicted(self) -> Array:
        """The predictions, where the responses are known."""
        return self.Y + self.errors


def figures(judged: Errors) -> dict[str, Array]:
    """Summarise the errors over the responses present. What is undefined is NaN."""
    Y, errors, weights, _ = judged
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
            "explained": _explained(rmse, spread),
            "bias": bias,
            "sep": scatter * np.sqrt(total / (total - 1)),
            "slope": slope,
            "rpd": spread / scatter,
            "correction_slope": correction_slope,
            "bias_effect": bias / scatter,
            "slope_effect": explained / np.sqrt(np.maximum(1 - explained**2, 0)),
            "count": total,
        }


def _explained(rmse: Array, spread: Array) -> Array:
    return 1 - (rmse / np.where(spread > 0, spread, np.nan)) ** 2


def pvalues(judged: Errors) -> dict[str, Array]:
    """Return the two-sided t tests (m,) of bias = 0 and slope = 1, which count each unit once."""
    from scipy.special import stdtr

    used = judged.weights > 0
    units = judged.dependence.units[used]
    Y, errors, weights = judged.Y[used], judged.errors[used], judged.weights[used]
    if len(np.unique(units)) < len(Y):
        Y, errors, means = (unit_means(M, units) for M in (Y, errors, weights[:, None]))
        weights = means[:, 0]
    found = figures(Errors(Y, errors, weights))
    count = found["count"]
    if judged.dependence.order:
        count = np.maximum(count * independent_share(errors - found["bias"]), _LEAST_EFFECTIVE)

    def two_sided(effect: Array, dof: Array) -> Array:
        with np.errstate(invalid="ignore"):
            return np.asarray(2 * stdtr(dof, -np.abs(effect) * np.sqrt(dof)))

    return {
        "bias_pvalue": two_sided(found["bias_effect"], count - 1),
        "slope_pvalue": two_sided(found["slope_effect"], count - 2),
    }

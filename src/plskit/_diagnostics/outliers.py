"""The training rows that stand out."""

from dataclasses import dataclass

import numpy as np

from plskit._core.scaling import deviations
from plskit._data.labels import Names
from plskit._data.options import fraction
from plskit._data.render import Columns, Shown, Table, per_response, plural
from plskit._diagnostics.distances import Distances, distances
from plskit._diagnostics.subject import WithRows, decomposition_of
from plskit._linalg.algebra import Array, Mask, ratio
from plskit._model.assessment import reasons
from plskit._model.evidence import chi2_limit, moments, quantile, student
from plskit.limits import t2_beta


@dataclass(frozen=True, eq=False, repr=False)
class Outliers(Distances):
    """What `outliers` returns: every training row, with its flags. It prints the flagged ones.

    Attributes
    ----------
    t2, spe, leverage, rows : ndarray of shape (n,)
        As in `Distances`.
    residual : ndarray of shape (n, m), or (n,) for a 1-D y
        The externally studentised residual, measured less fitted.
    t2_limit, spe_limit, residual_limit : float
        A clean data set passes all three tests in every row with the chance `level`.
    flagged : ndarray of bool, shape (n,)
    reason : tuple of str
        The tests that each row fails, or "".
    level : float
    y_names : tuple or None
    """

    residual: Array
    t2_limit: float
    spe_limit: float
    residual_limit: float
    flagged: Mask
    reason: tuple[str, ...]
    level: float
    y_names: Names | None

    def to_dict(self) -> Columns:
        """Return the columns, for a dataframe."""
        residuals = per_response("residual", self.residual, self.y_names)
        flags = {"flagged": self.flagged, "reason": np.array(self.reason)}
        return super().to_dict() | residuals | flags

    def shown(self) -> Shown:
        """Return the lines and tables to print."""
        columns = {k: v[self.flagged] for k, v in self.to_dict().items() if k != "flagged"}
        title = (
            f"{self.flagged.sum():,} of {plural(len(self.t2), 'row')} flagged at level "
            f"{self.level:g}: T² > {self.t2_limit:.4g}, SPE > {self.spe_limit:.4g}"
        )
        if self.residual.size:
            title += f" or |residual| > {self.residual_limit:.3g}"
        return [title, Table(columns, most=40)] if self.flagged.any() else [title]


def outliers(d: WithRows, level: float = 0.95) -> Outliers:
    """Flag the training rows that are extreme in X, far from the model, or badly fitted.

    The limits are the forms for training rows: Beta for T², moment-matched χ² for SPE, and
    two-sided t for the residual, with the level shared between the responses.

    Parameters
    ----------
    d : Decomposition, Calibration or Classifier
    level : float, default 0.95
        The chance that a clean data set has no flag.

    Returns
    -------
    Outliers

    References
    ----------
    .. [1] Tracy, Young and Mason (1992), J. Qual. Technol. 24, 88.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> X, fat = meat.X, meat.Y[:, 1]
    >>> fat[7] += 50
    >>> plskit.outliers(plskit.pls(X, fat, 10)).reason[7]
    'residual'
    """
    fitted = decomposition_of(d, "outliers")
    level = fraction(level, "level")
    predictor, training = fitted.predictor, fitted.fit.training
    stats = fitted.textbook
    far = distances(fitted)
    errors, weights = fitted.fit.errors, training.say
    # A fit that is exact to rounding has no residuals to judge.
    exact = stats.residual_sd <= 1e-10 * deviations(training.Y, weights)
    # A row of weight 0 had no part in the fit, so its residual is that of a new row.
    variance = np.where(weights > 0, np.maximum(1 - far.leverage, 0), 1 + far.leverage)
    internal = ratio(-errors, stats.residual_sd * ~exact * np.sqrt(variance)[:, None])
    own = internal**2 * (weights > 0)[:, None]
    residual = internal * np.sqrt(max(stats.dof - 1, 0) / np.maximum(stats.dof - own, 1e-12))

    each = level ** (1 / (3 * np.count_nonzero(weights)))
    limits = (
        t2_beta(float(predictor.components.n_rows), fitted.n_components, each),
        max(_spe_limit(far.spe, weights, each), predictor.spe_floor),
        student(stats.dof - 1, each ** (1 / max(1, errors.shape[1]))),
    )
    reason = reasons(
        {
            "T²": far.t2 > limits[0] * (1 + 1e-9),
            "SPE": far.spe > limits[1],
            "residual": np.any(np.abs(residual) > limits[2], axis=1),
        }
    )
    return Outliers(
        **vars(far),
        residual=predictor.layout.shaped(residual),
        t2_limit=limits[0],
        spe_limit=limits[1],
        residual_limit=limits[2],
        flagged=reason != "",
        reason=tuple(reason),
        level=level,
        y_names=fitted.y_names,
    )


def _spe_limit(spe: Array, weights: Array, level: float) -> float:
    # A gross outlier would inflate the moments enough to hide itself. No χ² tail reaches this far.
    ordinary = spe <= 20 * quantile(spe, weights, 0.9)
    return chi2_limit(*moments(spe, weights * ordinary), level)

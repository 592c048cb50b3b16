"""The tests of bias, slope and SEP, in the manner of ISO 12099.

The standard's plain tests take the calibration for exact and its errors for normal, and so fail a
third of sound models on real spectra. These allow for both.
"""

from typing import NamedTuple

import numpy as np

from plskit._folds.dependence import unit_means
from plskit._folds.order import independent_share
from plskit._linalg.algebra import Array, Index, Mask, ratio, safe_length
from plskit._model.errors import Errors
from plskit._model.evidence import OutOfFold, Textbook, Transferred, Widening, quantile, student

RISK = 0.05  # that a sound model fails any of the three tests, or that a clean set has an outlier
_LEAST_EFFECTIVE = 3  # samples: a slope needs so many
_LEAST_TO_PASS = 5  # samples, with fewer of which anything would
_MISTAKES = 0.01  # the share of samples that may be outliers by accident
_CLIPPED = 1.5  # times the size that 95% of held-out errors stay under
_WORTH = 0.7  # of independent errors: held-out ones share their training rows, and chose the model
# Real errors have heavy tails, so an outlier must also be so many times the largest held-out error
# to expect among as many rows. That in turn counts up to so many times the usual one, lest a gross
# mistake in the training set hide another.
_BEYOND = 2
_MOST_HEAVY = 12
_ROUNDING = 1e-9  # of the predictions, below which an error is none


class Expected(NamedTuple):
    """The `sizes` (k,) of one response's held-out errors, their `shares`, and their worth."""

    sizes: Array
    shares: Array
    samples: float

    @classmethod
    def of(cls, evidence: OutOfFold | Textbook, transfer: Transferred | None, j: int) -> Expected:
        """Read the j-th response from a model's evidence. Its sizes are over any widening."""
        from scipy.special import ndtri

        if isinstance(evidence, Textbook):
            sizes, shares = ndtri(np.linspace(0.5, 1, 401)[1::2]), np.ones(200)
            rmse, samples = evidence.residual_sd[j], evidence.dof
        else:
            present = ~np.isnan(evidence.errors[:, j])
            sizes, shares = evidence.errors[present, j], evidence.shares[present]
            rmse, samples = evidence.rmse[j], evidence.effective * present.mean()
        if transfer:
            rmse, samples = np.hypot(rmse, transfer.error[j]), min(samples, transfer.dof + 1)
        shares = shares / shares.sum()
        sizes = ratio(sizes, safe_length(sizes * np.sqrt(shares))) * rmse
        return cls(sizes, shares, max(float(samples), _LEAST_EFFECTIVE))

    def outlier_limit(self, rows: int) -> float:
        """Return the size that no error of so many clean rows is likely to pass."""
        usual = quantile(self.sizes, self.shares, 0.5)
        tamed = np.minimum(self.sizes, _MOST_HEAVY * usual)
        if_normal = student(self.samples, 1 - RISK / rows) * safe_length(tamed * self.shares**0.5)
        return max(float(if_normal), _BEYOND * quantile(tamed, self.shares, 1 - 1 / (2 * rows)))

    def sep_pvalue(self, deviations: Array, shares: Array, samples: float) -> float:
        """Test that the deviations (n,) are no larger than these sizes, by F on clipped values."""
        from scipy.special import fdtrc

        bound = _CLIPPED * quantile(self.sizes, self.shares, 0.95)
        theirs = np.average(np.minimum(np.abs(deviations) / bound, 1) ** 2, weights=shares)
        ours = self.shares @ np.minimum(self.sizes / bound, 1) ** 2
        f = theirs / ours * samples / (samples - 1)
        return float(fdtrc(samples - 1, _WORTH * self.samples, f))


def run_tests(
    judged: Errors, expected: list[Expected] | None = None, widening: Widening | None = None
) -> tuple[dict[str, Array], Mask]:
    """Return the p-values (m,) of the tests, and which rows (k,) are outliers.

    Without anything `expected`, there are only the plain tests of bias and slope.
    """
    k, m = judged.Y.shape
    found = np.full((3, m), np.nan)
    are_outliers = np.zeros(k, dtype=bool)
    stretches = widening.at(judged.predicted) if widening else np.ones((k, m))
    for j in range(m):
        rows = np.flatnonzero((judged.weights > 0) & ~np.isnan(judged.errors[:, j]))
        if len(rows):
            with np.errstate(all="ignore"):
                own = expected[j] if expected else None
                found[:, j], far = _of_one_response(judged, j, rows, own, stretches[rows, j])
            are_outliers[rows] |= far
    pvalues = {"bias_pvalue": found[0], "slope_pvalue": found[1]}
    return pvalues | ({"sep_pvalue": found[2]} if expected else {}), are_outliers


def _of_one_response(
    judged: Errors, j: int, rows: Index, expected: Expected | None, stretch: Array
) -> tuple[list[float], Mask]:
    from scipy.special import bdtrc

    errors, predicted = judged.errors[rows, j], judged.predicted[rows, j]
    units = judged.dependence.units[rows]
    far = np.zeros(len(rows), dtype=bool)
    if np.abs(errors).max() <= _ROUNDING * np.abs(predicted).max():
        return [1.0, 1.0, 1.0], far
    if not np.ptp(judged.Y[rows, j]):  # one control sample, however often it was scanned
        return [np.nan] * 3, far
    if expected:
        centre = np.median(errors)
        limit = expected.outlier_limit(len(rows)) * stretch
        far = np.abs(errors - centre) > limit
        errors = np.clip(errors, centre - limit, centre + limit)  # lest one mistake hide a bias

    by_row = np.column_stack([errors, predicted, judged.weights[rows]])
    has_scans = np.bincount(units).max() > 1
    mean_errors, means, weights = (unit_means(by_row, units) if has_scans else by_row).T
    samples = float(weights.sum())
    if judged.dependence.order:
        share = independent_share((mean_errors - mean_errors.mean())[:, None])
        samples = min(samples, max(samples * share, _LEAST_EFFECTIVE))
    # The calibration has a bias and a slope of its own, which so many samples have left.
    doubt = 1 + samples / expected.samples if expected else 1.0
    pvalues = _bias_and_slope(mean_errors, means, weights, samples, doubt)
    if expected is None:
        return [*pvalues, np.nan], far
    shares = 1 / np.bincount(units)[units]
    deviations = (errors - np.average(errors, weights=shares)) / stretch
    if len(weights) < _LEAST_TO_PASS:
        return [*pvalues, np.nan], far
    # Clipping forgives a mistyped reference, and must not forgive many wild errors.
    as_many = bdtrc(len(np.unique(units[far])) - 1, len(weights), _MISTAKES)
    return [*pvalues, min(expected.sep_pvalue(deviations, shares, samples), as_many)], far


def _bias_and_slope(
    errors: Array, predicted: Array, weights: Array, samples: float, doubt: float
) -> list[float]:
    """Return the two-sided t tests that the errors are level with zero. `doubt` widens them."""
    from scipy.special import stdtr

    shares = weights / weights.sum()
    errors = ratio(errors, safe_length(errors))
    bias = shares @ errors
    t_bias = bias / np.sqrt(shares @ (errors - bias) ** 2 / (samples - 1))
    along = predicted - shares @ predicted
    along = along / safe_length(along * np.sqrt(shares))
    tilt = shares @ (along * errors)
    # Each residual answers for itself, as if it had been left out (MacKinnon and White 1985).
    leverages = (1 + along**2) / weights.sum()
    residuals = (errors - bias - tilt * along) / (1 - leverages)
    t_slope = tilt / np.sqrt(shares @ (along * residuals) ** 2 / samples)
    return [
        float(2 * stdtr(samples - 1, -abs(t_bias) / np.sqrt(doubt))),
        float(2 * stdtr(samples - 2, -abs(t_slope) / doubt)),  # few components also shrink it
    ]

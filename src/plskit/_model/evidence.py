"""What a model knows of its own errors and distances, and the bounds that follow at any level."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from plskit._engine.single import Fit
from plskit._linalg.algebra import TINY, Array, ratio, safe_length
from plskit.limits import spe_chi2, t2_f


class Bounds(NamedTuple):
    """The interval's half-width at zero leverage (m,), the joint limits, and what they rest on."""

    half_width: Array
    t2: float
    spe: float
    basis: str


def student(dof: float, level: float) -> float:
    """Return the two-sided quantile of Student's t."""
    from scipy.special import stdtrit

    return float(stdtrit(dof, (1 + level) / 2)) if dof > 0 else np.inf


def moments(values: Array, weights: Array) -> tuple[float, float]:
    """Return the weighted mean and the standard deviation relative to it."""
    total = weights.sum()
    mean = weights @ values / total
    return float(mean), float(np.sqrt(weights @ (ratio(values, mean) - 1) ** 2 / (total - 1)))


def chi2_limit(mean: float, spread: float, level: float) -> float:
    """Return the moment-matched limit, which a very skewed sample cannot put below the mean."""
    return mean * max(spe_chi2(1.0, spread**2, level), float(level > 0.5))


@dataclass(frozen=True, eq=False)
class Textbook:
    """Statistics of the training rows: the residual deviation (m,), and the moments of SPE."""

    residual_sd: Array
    dof: float
    spe_mean: float
    spe_spread: float
    kind: ClassVar = "textbook"

    @classmethod
    def of(cls, fit: Fit) -> "Textbook":
        """Measure the training rows of a fit."""
        say, errors = fit.training.say, fit.errors
        with np.errstate(all="ignore"):
            mean, spread = moments(fit.spe, say)
        spent = len(fit.components.W) + fit.recipe.center
        dof = np.maximum(say @ ~np.isnan(errors) - spent, 0)
        residual_sd = ratio(safe_length(np.nan_to_num(errors.T) * np.sqrt(say)), np.sqrt(dof))
        return cls(residual_sd, float(dof.min(initial=say.sum())), mean, spread)

    def bounds(self, level: float, n: float, n_components: int) -> Bounds:
        """Return the bounds under normal theory."""
        each = np.sqrt(level)  # two independent tests that pass `level` of the rows together
        return Bounds(
            np.full_like(self.residual_sd, np.inf)
            if self.dof <= 0
            else student(self.dof, level) * self.residual_sd,
            t2_f(n, n_components, each),
            chi2_limit(self.spe_mean, self.spe_spread, each),
            "textbook forms on the training rows, which tend to be too tight; "
            "calibrate gives validated ones",
        )


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """Held-out rows: |error| / √(1 + leverage) (k, m), T² and SPE (k,), and RMSECV (m,).

    The rows of a group have `shares` that add up to 1, and `independent` counts the groups.
    """

    errors: Array
    t2: Array
    spe: Array
    shares: Array
    independent: int
    rmse: Array
    kind: ClassVar = "out-of-fold"

    def bounds(self, level: float, n: float, n_components: int) -> Bounds:
        """Return the bounds that `level` of new rows like these will meet."""
        count = self.independent
        basis = f"{len(self.t2):,} out-of-fold rows"
        if count < len(self.t2):
            basis += f" in {count:,.0f} groups"
        shares = self.shares * (count / self.shares.sum())
        # A response with gaps has fewer rows to show for itself.
        counts = np.maximum(np.round(shares @ ~np.isnan(self.errors)), 1)
        # A new row is one more among these, so its rank is uniform on count + 1 places.
        share = level * (count + 1) / count
        needed = np.ceil(level / (1 - level) - 1e-9)
        half_width = [
            quantile(errors, shares, level * (k + 1) / k)
            if k >= needed
            else student(k - 1, level) * rmse
            for errors, k, rmse in zip(self.errors.T, counts, self.rmse, strict=True)
        ]
        if counts.min() < needed:
            if count >= needed:
                basis += f", but only {counts.min():.0f} with some response"
            basis += f", too few for level {level:g}, which needs {needed:.0f} independent ones"
            basis += "; using the t form on RMSECV"
        if count < needed:
            basis += " and moment-matched limits"
            t2, spe = (
                max(chi2_limit(*moments(values, shares), np.sqrt(level)), values.max())
                for values in (self.t2, self.spe)
            )
            return Bounds(np.array(half_width), t2, spe, basis)

        # Stretch a box with the shape of the bulk until it holds the share of rows needed.
        t2, spe = (quantile(v, shares, min(level, 0.9)) + TINY for v in (self.t2, self.spe))
        with np.errstate(over="ignore"):
            stretch = quantile(np.maximum(self.t2 / t2, self.spe / spe), shares, share)
        return Bounds(np.array(half_width), stretch * t2, stretch * spe, basis)


def quantile(values: Array, weights: Array, share: float) -> float:
    """Return the smallest value that has `share` of the weight at or below it, NaN aside."""
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    if not len(order):
        return np.inf
    below = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(below, (min(share, 1) - 1e-12) * below[-1])]])

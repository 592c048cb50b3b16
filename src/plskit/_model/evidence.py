"""What a model knows of its own errors and distances, and the bounds that follow at any level."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from plskit._engine.fit import Fit
from plskit._linalg.algebra import TINY, Array, ratio, safe_length
from plskit.limits import spe_chi2, t2_f

_FEW_BEYOND = 3  # with fewer errors than this beyond it, a quantile is too unsteady alone


class Bounds(NamedTuple):
    """The interval's half-width at zero leverage (m,), the joint limits, and what they rest on."""

    half_width: Array
    t2: float
    spe: float
    basis: str
    scaled_spe: float = np.inf
    from_class: tuple[float, ...] = ()


class Widening(NamedTuple):
    """How the errors of each response grow with its level: as a line, from a knee on (m,)."""

    knees: Array
    slopes: Array

    def at(self, predictions: Array) -> Array:
        """Return the factors, from 1, for predictions (n, m)."""
        return 1 + np.maximum(self.slopes * (predictions - self.knees), 0)


class QuietColumns(NamedTuple):
    """One over each column's held-out variance (p,), and the SPE (k,) that is weighted so.

    The plain SPE is all that of the noisiest columns, which hides any change in the others.
    """

    factors: Array
    spe: Array


class Transferred(NamedTuple):
    """What moving a model to another instrument has cost, as held-out standards showed.

    `error` (m,) is the deviation that it adds to a prediction, with `dof` degrees of freedom.
    `stretch` multiplies the limits of T², SPE, the scaled SPE, and any distances from a class.
    """

    how: str
    error: Array
    dof: int
    stretch: Array

    def after(self, earlier: Transferred | None) -> Transferred:
        """Add the cost of an earlier transfer."""
        if earlier is None:
            return self
        return Transferred(
            how=f"{earlier.how}; then {self.how}",
            error=np.hypot(earlier.error, self.error),
            dof=min(earlier.dof, self.dof),
            stretch=np.maximum(earlier.stretch, self.stretch),
        )

    def applied_to(self, bounds: Bounds) -> Bounds:
        """Return the bounds with their limits stretched."""
        limits = [bounds.t2, bounds.spe, bounds.scaled_spe, *bounds.from_class]
        t2, spe, scaled_spe, *from_class = self.stretch * limits
        basis = f"{bounds.basis}; and the error of the transfer"
        return Bounds(bounds.half_width, t2, spe, basis, scaled_spe, tuple(from_class))


def student(dof: float, level: float) -> float:
    """Return the two-sided quantile of Student's t."""
    from scipy.special import stdtrit

    return float(stdtrit(dof, (1 + level) / 2)) if dof > 0 else np.inf


def moments(values: Array, weights: Array) -> tuple[float, float]:
    """Return the weighted mean and the standard deviation relative to it."""
    total = weights.sum()
    mean = weights @ values / total
    squares = weights @ (ratio(values, mean) - 1) ** 2
    return float(mean), float(np.sqrt(squares / max(total - 1, total / 2)))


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
    widening: ClassVar = None
    quiet: ClassVar = None
    found: ClassVar = ""

    @classmethod
    def of(cls, fit: Fit) -> Textbook:
        """Measure the training rows of a fit."""
        say, errors = fit.training.say, fit.errors
        with np.errstate(all="ignore"):
            mean, spread = moments(fit.spe, say)
        spent = len(fit.components.W) + fit.recipe.center
        dof = np.maximum(say @ ~np.isnan(errors) - spent, 0)
        residual_sd = ratio(safe_length(np.nan_to_num(errors.T) * np.sqrt(say)), np.sqrt(dof))
        return cls(residual_sd, float(dof.min(initial=say.sum())), mean, spread)

    def usual_distances(self, n_components: int) -> Array:
        """Return the usual T², SPE and scaled SPE."""
        return np.array([n_components, self.spe_mean, 0])

    def bounds(self, level: float, n: float, n_components: int) -> Bounds:
        """Return the bounds under normal theory."""
        each = np.sqrt(level)  # two independent tests that pass `level` of the rows together
        return Bounds(
            np.full_like(self.residual_sd, np.inf)
            if self.dof <= 0
            else student(self.dof, level) * self.residual_sd,
            t2_f(n, n_components, each),
            chi2_limit(self.spe_mean, self.spe_spread, each),
            "textbook forms on the training rows, which are too tight unless those are many",
        )


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """Held-out rows: the sizes of their errors (k, m), T² and SPE (k,), and RMSECV (m,).

    `errors` and `rmse` are over the widening, and `errors` also over √(1 + leverage). The rows of a
    sample have `shares` that add up to 1, and `independent` counts the samples. In time order, they
    are worth only `effective` samples.
    """

    errors: Array
    t2: Array
    spe: Array
    shares: Array
    independent: int
    effective: float
    rmse: Array
    widening: Widening | None
    quiet: QuietColumns | None
    found: str = ""  # the dependence between the rows that was allowed for
    from_class: Array | None = None  # a classifier's distances (2, k) from each row's class
    kind: ClassVar = "out-of-fold"

    def usual_distances(self, n_components: int) -> Array:
        """Return the usual T², SPE, scaled SPE, and any distances from a class."""
        scaled = self.quiet.spe if self.quiet else np.zeros(len(self.spe))
        from_class = [] if self.from_class is None else list(self.from_class)
        return np.median([self.t2, self.spe, scaled, *from_class], axis=1)

    def bounds(self, level: float, n: float, n_components: int) -> Bounds:
        """Return the bounds that `level` of new rows like these will meet."""
        count = self.independent
        shares = self.shares * (count / self.shares.sum())
        # A response with gaps has fewer rows to show for itself.
        counts = np.maximum(np.round(shares @ ~np.isnan(self.errors)), 1)
        needed = np.ceil(level / (1 - level) - 1e-9)
        half_widths = [
            _half_width(errors, shares, rmse, level, k, self.effective * k / count, needed)
            for errors, k, rmse in zip(self.errors.T, counts, self.rmse, strict=True)
        ]
        from_class = [] if self.from_class is None else list(self.from_class)
        distances = [self.t2, self.spe, *from_class] + ([self.quiet.spe] if self.quiet else [])
        if count < needed:
            each = level ** (1 / len(distances))
            limits = [max(chi2_limit(*moments(v, shares), each), v.max()) for v in distances]
        else:
            limits = _box(distances, shares, level, count)
        basis = self._basis(level, counts.min(initial=count), needed)
        scaled_spe = limits.pop() if self.quiet else np.inf
        t2, spe, *others = limits
        return Bounds(np.array(half_widths), t2, spe, basis, scaled_spe, tuple(others))

    def _basis(self, level: float, fewest: float, needed: float) -> str:
        count = self.independent
        basis = f"{len(self.t2):,} out-of-fold rows"
        if count < len(self.t2):
            basis += f" in {count:,.0f} groups"
        if fewest < needed:
            if count >= needed:
                basis += f", but only {fewest:.0f} with some response"
            basis += f", too few for level {level:g}, which needs {needed:.0f} independent ones"
            basis += "; using the t form on RMSECV" if len(self.rmse) else ""
        if count < needed:
            basis += " and moment-matched limits" if len(self.rmse) else "; the limits are rough"
        if self.widening and self.widening.slopes.any():
            basis += "; intervals widen with the prediction, as the errors do"
        if self.found:
            basis += f"; allowing that {self.found}"
        return basis


def _half_width(
    errors: Array,
    shares: Array,
    rmse: float,
    level: float,
    count: float,
    effective: float,
    needed: float,
) -> float:
    """Return the order statistic, but no less than the t form where it rests on very few errors."""
    if count < needed:
        return student(min(count, max(effective, 4)) - 1, level) * rmse
    # A new row is one more among these, so its rank is uniform on count + 1 places.
    ranked = quantile(errors, shares, level * (count + 1) / count)
    if effective >= _FEW_BEYOND * needed:
        return ranked
    return max(ranked, student(max(effective, 4) - 1, level) * rmse)


def _box(distances: list[Array], shares: Array, level: float, count: int) -> list[float]:
    """Stretch a box with the shape of the bulk until it holds the share of rows needed."""
    sides = np.array([quantile(v, shares, min(level, 0.9)) + TINY for v in distances])
    with np.errstate(over="ignore"):
        reach = np.max(distances / sides[:, None], axis=0)
    return list(quantile(reach, shares, level * (count + 1) / count) * sides)


def quantile(values: Array, weights: Array, share: float) -> float:
    """Return the smallest value that has `share` of the weight at or below it, NaN aside."""
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    if not len(order):
        return np.inf
    below = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(below, (min(share, 1) - 1e-12) * below[-1])]])

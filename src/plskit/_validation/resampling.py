"""`jackknife` and `bootstrap`: how certain the coefficients are."""

from dataclasses import dataclass
from functools import cached_property
from typing import Unpack

import numpy as np

from plskit._core.settings import Method
from plskit._data.arrays import TableLike
from plskit._data.frames import Names
from plskit._data.options import Progress, Seed, check_result_size, fraction, generator, whole
from plskit._data.render import Columns, Printable, per_response, plural, render, row_labels
from plskit._engine.training import FitOptions, Problem, prepare
from plskit._linalg.algebra import Array, ratio, read_only, safe_length
from plskit._linalg.matrix import spans
from plskit._model.evidence import student
from plskit._model.fitting import fit_as_asked
from plskit._validation.draws import MOST_RESAMPLES, resamples
from plskit._validation.engine import ACCURACY, Engine, Members
from plskit._validation.folds import (
    DEFAULT_FOLDS,
    Folds,
    FoldsLike,
    assign,
    read_groups,
    tied_replicates,
)
from plskit.preprocess._chain import step_name


@dataclass(frozen=True, eq=False, repr=False)
class Resampled(Printable):
    """Coefficients with their copies from resampled rows.

    They apply to raw rows if every preprocessing step is linear, and else to processed rows.

    Attributes
    ----------
    coef : ndarray of shape (p, m), or (p,) for a 1-D y
        From the fit to all rows.
    replicates : ndarray of shape (k, p, m) or (k, p)
        From each fold or resample.
    x_names, y_names : tuple or None
    """

    coef: Array
    replicates: Array
    x_names: Names | None
    y_names: Names | None

    @cached_property
    def _deviation(self) -> Array:
        """The root sum of squares of the replicates about their mean."""
        parts = (np.moveaxis(part - part.mean(axis=0), 0, -1) for part in self._by_columns())
        return np.concatenate([safe_length(part) for part in parts])

    def _by_columns(self) -> list[Array]:
        """Cut the replicates into parts that are small enough to copy."""
        size = (1 << 20) // self.replicates[:, 0].size
        return [self.replicates[:, columns] for columns in spans(len(self.coef), size)]

    @property
    def standard_error(self) -> Array:
        """The standard error of each coefficient, shaped as `coef`."""
        raise NotImplementedError

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """Return the lower and upper confidence bounds, each shaped as `coef`."""
        raise NotImplementedError

    def to_dict(self) -> Columns:
        """Return the columns, as ``pandas.DataFrame`` and ``polars.DataFrame`` accept them."""
        columns: Columns = {"variable": row_labels(self.x_names, len(self.coef))}
        values = self.coef, self.standard_error, *self.interval()
        for title, column in zip(("coef", "standard error", "lower", "upper"), values, strict=True):
            columns |= per_response(title, column, self.y_names)
        return columns

    def __str__(self) -> str:
        title = f"{type(self).__name__} of {plural(len(self.replicates), 'fit')}, with 95% bounds"
        return f"{title}\n{render(self.to_dict(), most=20)}"


class Jackknife(Resampled):
    """What `jackknife` returns. It has `coef`, `replicates`, `x_names` and `y_names`."""

    @property
    def standard_error(self) -> Array:
        """The jackknife standard error about the mean of the folds, shaped as `coef`."""
        return np.asarray(self._deviation * np.sqrt(1 - 1 / len(self.replicates)))

    @property
    def pvalue(self) -> Array:
        """Approximate two-sided p-values for coef = 0, from t with k − 1 degrees of freedom."""
        from scipy.special import stdtr

        size, error = np.abs(self.coef), self.standard_error
        t = np.where((error == 0) & (size > 0), np.inf, ratio(size, error))
        return np.asarray(2 * stdtr(len(self.replicates) - 1, -t))

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """Return the lower and upper t bounds, each shaped as `coef`."""
        reach = student(len(self.replicates) - 1, fraction(level, "level")) * self.standard_error
        return self.coef - reach, self.coef + reach

    def to_dict(self) -> Columns:
        """Return the columns, as ``pandas.DataFrame`` and ``polars.DataFrame`` accept them."""
        return super().to_dict() | per_response("p", self.pvalue, self.y_names)


class Bootstrap(Resampled):
    """What `bootstrap` returns. It has `coef`, `replicates`, `x_names` and `y_names`."""

    @property
    def standard_error(self) -> Array:
        """The standard deviation over the resamples, shaped as `coef`."""
        return np.asarray(self._deviation / np.sqrt(len(self.replicates) - 1))

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """Return the lower and upper percentile bounds, each shaped as `coef`."""
        tail = (1 - fraction(level, "level")) / 2
        parts = [np.quantile(part, [tail, 1 - tail], axis=0) for part in self._by_columns()]
        lower, upper = np.concatenate(parts, axis=1)
        return lower, upper


def jackknife(
    X: TableLike,
    Y: TableLike,
    n_components: int,
    *,
    method: Method = "pls",
    folds: FoldsLike = "loo",
    groups: TableLike = None,
    rng: Seed = 0,
    progress: Progress = None,
    **options: Unpack[FitOptions],
) -> Jackknife:
    """Estimate the uncertainty of the coefficients from the fits that leave out each fold.

    Parameters
    ----------
    X : array, dataframe or sparse matrix of shape (n, p)
    Y : array or dataframe of shape (n, m) or (n,)
    n_components : int
    method, folds, groups, rng, progress, **options
        As for `cross_validate`. The default leaves out one row, or one group, at a time.

    Returns
    -------
    Jackknife
    """
    problem = prepare(X, Y, method, options)
    return jackknife_of(problem, n_components, assign(problem, folds, groups, rng), progress)


def jackknife_of(
    problem: Problem, count: int, folds: Folds, progress: Progress = None
) -> Jackknife:
    """Run the jackknife on a checked problem."""
    # The variance is of small differences between folds, which need more digits than a prediction.
    coef, replicates, *names = _replicate(problem, count, folds, progress, ACCURACY / 200)
    # A fold of weight 0 leaves nothing out.
    weighty = np.bincount(folds.labels, problem.weights) > 0
    return Jackknife(coef, replicates if weighty.all() else replicates[weighty], *names)


def bootstrap(
    X: TableLike,
    Y: TableLike,
    n_components: int,
    *,
    n_resamples: int = 999,
    method: Method = "pls",
    groups: TableLike = None,
    rng: Seed = 0,
    progress: Progress = None,
    **options: Unpack[FitOptions],
) -> Bootstrap:
    """Estimate the uncertainty of the coefficients from fits to rows drawn with replacement.

    Parameters
    ----------
    X : array, dataframe or sparse matrix of shape (n, p)
    Y : array or dataframe of shape (n, m) or (n,)
    n_components : int
    n_resamples : int, default 999
    groups : array of shape (n,), optional
        Whole groups are drawn. Without it, so are the replicates that `cross_validate` would find.
    method, rng, progress, **options
        As for `cross_validate`.

    Returns
    -------
    Bootstrap
    """
    problem, count = (
        prepare(X, Y, method, options),
        whole(n_resamples, "n_resamples", 2, MOST_RESAMPLES),
    )
    units = (
        tied_replicates(problem, DEFAULT_FOLDS) if groups is None else read_groups(problem, groups)
    )
    units = np.arange(len(problem.Y)) if units is None else units
    draws = resamples(units, problem.row_weights, count, generator(rng))
    return Bootstrap(*_replicate(problem, n_components, draws, progress, ACCURACY))


def _replicate(
    problem: Problem, count: int, members: Members, progress: Progress, accuracy: float
) -> tuple[Array, Array, Names | None, Names | None]:
    if foreign := [step for step in problem.pending.steps if not step.stable_columns]:
        raise ValueError(
            f"{step_name(foreign[0])} may give each resample other columns, so their "
            "coefficients cannot be compared. Apply the step beforehand."
        )
    check_result_size(
        len(members) * max(problem.shape[1], problem.layout.width) * problem.Y.shape[1],
        f"The coefficients of {len(members):,} fits",
        "Use fewer resamples or folds, or fewer responses at a time.",
    )
    fitted = fit_as_asked(problem, count)
    model = fitted._model
    coef = model._scorer.coef
    replicates = np.empty((len(members), *coef.shape))
    for fits in Engine(problem, fitted.n_components, members, progress, accuracy):
        replicates[fits.members] = fits.coef()
    coef, replicates, names = coef.T, replicates.mT, fitted.variable_names
    if model.chain and model.chain.affine:
        stacked = model.chain.pull_back(replicates.swapaxes(0, 1).reshape(len(coef), -1))
        replicates = stacked.reshape(len(stacked), len(members), -1).swapaxes(0, 1)
        coef, names = model.chain.pull_back(coef), fitted.x_names
    return read_only(model._shaped(coef)), model._shaped(replicates), names, fitted.y_names

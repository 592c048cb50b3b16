"""`calibrate`: cross-validate, choose the components, fit, and set the limits."""

from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from plskit._core.settings import Method
from plskit._data.arrays import TableLike, check_finite
from plskit._data.options import Progress, Seed, choice, warn, whole
from plskit._data.render import Printable, plural, render
from plskit._diagnostics.outliers import Outliers, outliers
from plskit._diagnostics.performance import Performance, figures
from plskit._engine.training import FitOptions, Problem, prepare, read_responses
from plskit._linalg.algebra import Array, ratio, safe_length
from plskit._model.assessment import Assessment
from plskit._model.decomposition import Decomposition
from plskit._model.evidence import OutOfFold
from plskit._model.fitting import fit_as_asked
from plskit._model.model import Model
from plskit._validation.cross_validation import Run, component_count, most_components, validate
from plskit._validation.curve import CrossValidation
from plskit._validation.folds import DEFAULT_FOLDS, Folds, FoldsLike, assign
from plskit._validation.resampling import Jackknife, jackknife_of
from plskit._validation.selection import RULES, Rule


@dataclass(frozen=True, eq=False, repr=False)
class Validated(Printable):
    """What a `Calibration` and a `Classifier` have in common."""

    cv: CrossValidation
    decomposition: Decomposition
    model: Model
    rule: str | None
    notes: tuple[str, ...]
    _problem: Problem

    @property
    def n_components(self) -> int:
        """The number of components in the model."""
        return self.decomposition.n_components

    def assess(self, X: TableLike, level: float = 0.95) -> Assessment:
        """Assess raw rows X (n, p) against the out-of-fold rows. See `Model.assess`."""
        return self.model.assess(X, level)

    def outliers(self, level: float = 0.95) -> Outliers:
        """Flag the training rows that stand out. See `plskit.outliers`."""
        return outliers(self.decomposition, level)

    def jackknife(self) -> Jackknife:
        """Estimate the uncertainty of the coefficients, on the folds of the validation."""
        self._problem.unchanged_X()
        return jackknife_of(self._problem, self.n_components, self.cv._folds)

    def _heading(self, what: str) -> list[str]:
        how = "as asked" if self.rule is None else f"chosen by {self.rule}"
        return [
            self.model._heading(what),
            f"Components: {how}, from up to {self.cv.max_components} in {self.cv._describe()}",
        ]


class Calibration(Validated):
    """What `calibrate` returns.

    Attributes
    ----------
    cv : CrossValidation
    decomposition : Decomposition
        The fit to all rows. Like everything here, it takes raw rows.
    model : Model
        All that prediction needs, with limits from the out-of-fold rows.
    rule : str or None
        The rule that chose the components; None if a number was given.
    notes : tuple of str
        What is amiss with the validation curve, if anything.
    """

    @property
    def coef(self) -> Array:
        """The coefficients for raw rows, (p, m) or (p,). See `Model.coef`."""
        return self.model.coef

    @property
    def intercept(self) -> Any:
        """The intercept for raw rows, (m,) or a float."""
        return self.model.intercept

    @property
    def processed_coef(self) -> Array:
        """The coefficients for rows after preprocessing, (p, m) or (p,)."""
        return self.model.processed_coef

    @property
    def processed_intercept(self) -> Any:
        """The intercept for rows after preprocessing, (m,) or a float."""
        return self.model.processed_intercept

    def predict(self, X: TableLike) -> Array:
        """Predict raw rows X (n, p). The result is (n, m), or (n,) for a 1-D y."""
        return self.model.predict(X)

    def transform(self, X: TableLike) -> Array:
        """Return the scores (n, A) of raw rows X (n, p)."""
        return self.model.transform(X)

    def report(self, X_test: TableLike = None, Y_test: TableLike = None) -> Performance:
        """Return the figures of merit for each response.

        Parameters
        ----------
        X_test : array or dataframe of shape (k, p), optional
        Y_test : array or dataframe of shape (k, m) or (k,), optional

        Returns
        -------
        Performance
        """
        Y, weights, model = self._problem.Y, self._problem.row_weights, self.model
        fit = figures(Y, self.decomposition._fitted_errors, weights)
        held = figures(Y, self.cv._predictions_with(self.n_components) - Y, weights)
        test, n_test = None, 0
        if X_test is not None or Y_test is not None:
            Y_test, predicted = self._test_set(X_test, Y_test)
            test = figures(Y_test, predicted - Y_test, np.ones(len(Y_test)))
            n_test = int(np.count_nonzero(~np.isnan(Y_test).all(axis=1)))

        def figure(source: dict[str, Array] | None, name: str) -> Any:
            return None if source is None else model._shaped(source[name])[()]

        return Performance(
            rmsec=figure(fit, "rmse"),
            rmsecv=figure(held, "rmse"),
            rmsep=figure(test, "rmse"),
            r2=figure(fit, "r2"),
            q2=figure(held, "r2"),
            r2_test=figure(test, "r2"),
            **{name: figure(test or held, name) for name in ("bias", "sep", "slope", "rpd")},
            n_components=self.n_components,
            n_test=n_test,
            y_names=model.y_names,
        )

    def _test_set(self, X: TableLike, Y: TableLike) -> tuple[Array, Array]:
        """Return the measured and the predicted responses (k, m) of a test set."""
        if X is None or Y is None:
            raise ValueError("A test set needs both X_test and Y_test. Pass both, or neither.")
        m = self._problem.Y.shape[1]
        data = read_responses(Y, self.model._read(X), self.model.y_names)
        if data.values.shape[1] != m or not len(data.values):
            raise ValueError(
                f"Y_test has shape {data.values.shape}, but the model has {plural(m, 'response')}. "
                "Pass the same responses, for at least one row."
            )
        check_finite(data, self._problem.skip, "Drop those rows from the test set.")
        return data.values, self.predict(X).reshape(-1, m)

    def __str__(self) -> str:
        columns = self.report().to_dict()
        flagged = self.outliers().flagged[self._problem.row_weights > 0]
        table = render({k: columns[k] for k in ("response", "RMSEC", "RMSECV", "R²", "Q²")})
        rows = (
            f"Outliers: {flagged.sum():,} of {len(flagged):,} rows fail one of three "
            "tests at level 0.95, as up to 14% do by chance; see outliers()"
        )
        notes = [f"Note: {note}" for note in self.notes]
        return "\n".join([*self._heading("calibration"), table, rows, *notes])


def calibrate(
    X: TableLike,
    Y: TableLike,
    max_components: int | None = None,
    *,
    n_components: Rule | int = "one_sigma",
    method: Method = "pls",
    folds: FoldsLike = DEFAULT_FOLDS,
    groups: TableLike = None,
    rng: Seed = 0,
    progress: Progress = None,
    **options: Unpack[FitOptions],
) -> Calibration:
    """Cross-validate, choose the number of components, and fit a model that knows its limits.

    It warns if a rule chooses no component, or the last of a curve that is still falling.

    Parameters
    ----------
    X : array, dataframe or sparse matrix of shape (n, p)
    Y : array or dataframe of shape (n, m) or (n,)
    max_components : int, optional
        By default 20, or what the folds allow.
    n_components : {"one_sigma", "minimum", "randomization"} or int, default "one_sigma"
        A rule of `CrossValidation.select`, or the number itself.
    method, folds, groups, rng, progress, **options
        As for `cross_validate`.

    Returns
    -------
    Calibration
    """
    problem = prepare(X, Y, method, options)
    assigned = assign(problem, folds, groups, rng)
    count = count_to_validate(problem, assigned, max_components, n_components)
    run = validate(problem, assigned, count, progress, with_distances=True)
    return Calibration(run.cv, *finish(problem, run, n_components), problem)


def count_to_validate(
    problem: Problem, folds: Folds, max_components: int | None, n_components: Rule | int
) -> int:
    """Check both counts, and return the largest model to validate."""
    count = component_count(problem, folds, max_components)
    if isinstance(n_components, str):
        choice(n_components, "n_components", RULES)
        return count
    fixed = whole(n_components, "n_components", 0, None if max_components is None else count)
    return max(count, min(fixed, *problem.shape))


def finish(
    problem: Problem, run: Run, n_components: Rule | int
) -> tuple[Decomposition, Model, str | None, tuple[str, ...]]:
    """Choose the components and fit. Return the fit, its model with limits, the rule, and notes."""
    cv, rule = run.cv, n_components if isinstance(n_components, str) else None
    chosen = cv.select(n_components) if isinstance(n_components, str) else n_components
    best, last, notes = cv.select("minimum"), cv.max_components, []
    if best == 0 or (rule and chosen == 0):
        clearly = "" if best == 0 else " clearly"
        notes.append(f"No component{clearly} beats the mean in validation: X may not predict Y.")
    elif best == last < most_components(problem, cv._folds):
        notes.append(f"The curve is still falling at max_components={last}. Try a larger one.")
    if rule and notes and chosen in (0, last):
        warn(notes[0])
    fitted = fit_as_asked(problem, chosen, run.known)
    evidence = _out_of_fold(problem, run, fitted._model)
    model = replace(fitted._model, evidence=evidence, constants=fitted._constants)
    return fitted, model, rule, (*notes, *cv.notes)


def _out_of_fold(problem: Problem, run: Run, model: Model) -> OutOfFold:
    assert run.distances is not None
    count, rows, groups = model.n_components, run.distances.rows, run.cv._folds.groups
    t2, spe, leverage = (M[:, min(count, M.shape[1] - 1)].copy() for M in run.distances[1:])
    spe[spe <= model._spe_floor] = 0  # rounding must not shape the limits
    errors = np.abs(run.cv._predictions_with(count)[rows] - problem.Y[rows])
    say = problem.say[rows]
    mass, independent = say, len(rows)
    if groups is not None:
        sizes = np.bincount(groups[rows])
        mass, independent = mass / sizes[groups[rows]], int(np.count_nonzero(sizes))
    shares = ratio(say, (say @ ~np.isnan(errors))[:, None])
    rmse = safe_length(np.nan_to_num(errors.T) * np.sqrt(shares))
    return OutOfFold(errors / np.sqrt(1 + leverage)[:, None], t2, spe, mass, independent, rmse)

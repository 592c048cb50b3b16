"""`calibrate`: cross-validate, choose the components, fit, and set the limits."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Unpack, cast

import numpy as np

from plskit._core.method import MethodName
from plskit._data.arrays import OptionalTable, TableLike
from plskit._data.checks import check_finite
from plskit._data.labels import as_names, listing
from plskit._data.options import Groups, Progress, Seed, normalised
from plskit._data.render import Columns, Shown, Table, as_notes, plural, row_labels
from plskit._data.rows import Rows, row_mask
from plskit._data.strays import warn_of_copies
from plskit._diagnostics.gross import describe_codes, describe_gross, far_in_x, far_in_y
from plskit._diagnostics.performance import Errors, Performance, figures, pvalues
from plskit._engine.recipe import Options, method_named
from plskit._engine.training import prepare, read_responses
from plskit._folds.assign import DEFAULT_FOLDS, CountOr, assign, with_groups
from plskit._folds.dependence import dependence_in
from plskit._folds.given import FoldsLike
from plskit._jobs.grid import Grid, SearchLike
from plskit._jobs.ranking import Search
from plskit._jobs.search import searched
from plskit._jobs.validated import (
    Validated,
    chosen_count,
    count_to_validate,
    more_components,
    noted,
)
from plskit._linalg.algebra import Array
from plskit._model.decomposition import decompose
from plskit._model.fitted import Coefficients
from plskit._model.out_of_fold import held_out_rows, out_of_fold
from plskit._validation.cross_validation import Study, Validation
from plskit._validation.optimism import Optimism
from plskit._validation.selection import RuleOrCount


class Request(NamedTuple):
    """What was asked for, so that it can be asked again of fewer rows."""

    max_components: int | None
    n_components: RuleOrCount
    folds: int | str | None = None  # None if they were laid out row by row
    rng: Seed = 0
    left_out: tuple[Any, ...] = ()
    grid: Grid | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Validated, Coefficients):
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
        What is amiss with the data or the validation curve, if anything.
    search : Search or None
        The candidates of a search. `cv` is then the winner's plain curve, and `report` and the
        intervals allow for the choice.
    """

    request: Request
    optimism: Array  # (m,), how many times too low the winner of a search has its RMSECV

    @property
    def left_out(self) -> tuple[Any, ...]:
        """The labels or numbers of the rows that `without` has left out."""
        return self.request.left_out

    def without(
        self,
        rows: Rows | None = None,
        *,
        labels: Rows | None = None,
        positions: Rows | None = None,
    ) -> Calibration:
        """Return the same calibration on the other rows, which records those left out.

        Parameters
        ----------
        rows : mask of shape (n,), labels or positions
            For example ``cal.outliers().flagged``. Whole numbers that name some rows as labels and
            others as positions are refused.
        labels, positions : optional
            In place of `rows`, they say which is meant.
        """
        request = self.request
        training, recipe, folds = request.grid.base if request.grid else self.study
        dropped = row_mask(training.unchanged_X(), rows, labels, positions)
        kept = np.flatnonzero(~dropped)
        if np.count_nonzero(training.row_weights[kept]) < 2:
            raise ValueError("That leaves fewer than 2 rows to fit. Leave out fewer.")
        rest = training.among(kept, normalised(training.row_weights[kept]))
        rest = with_groups(rest, rest.groups)
        known = folds.found.among(kept)
        if request.folds is None:
            again = assign(rest, folds.splits.among(kept), request.rng, known=known)
        else:
            again = assign(rest, request.folds, request.rng, folds.repeats, known=known)
        gone = row_labels(training.X.rows, len(dropped))[dropped]
        own = tuple(gone if gone.dtype.kind in "mM" else gone.tolist())
        study = Study(rest, recipe, again)
        grid = request.grid and request.grid._replace(base=study)
        return calibrate_study(study, request._replace(left_out=request.left_out + own, grid=grid))

    def report(
        self, X_test: OptionalTable = None, Y_test: OptionalTable = None, *, groups: Groups = None
    ) -> Performance:
        """Return the figures of merit for each response.

        Parameters
        ----------
        X_test : array or dataframe of shape (k, p), optional
        Y_test : array or dataframe of shape (k, m) or (k,), optional
        groups : array of shape (k,), optional
            The test rows of one sample, which are one piece of evidence in the tests of bias and
            slope. By default, replicates and an order that matters are looked for.

        Returns
        -------
        Performance
        """
        training, records, count = self.study.training, self.cv.records, self.n_components
        fit = figures(training.Y, self.decomposition.fit.errors, training.row_weights)
        test = None
        n_test = 0
        dependence = self.study.folds.dependence
        rows = self.study.folds.splits.record_rows
        judged = Errors(records.Y, records.errors(count) * self.optimism, records.weights)
        held = figures(*judged)
        if X_test is not None or Y_test is not None or groups is not None:
            measured, predicted = self.test_set(X_test, Y_test)
            judged = Errors(measured, predicted - measured, np.ones(len(measured)))
            test = figures(*judged)
            dependence = dependence_in(self._rows_of(X_test), measured, groups)
            rows = np.arange(len(measured))
            n_test = int(np.count_nonzero(~np.isnan(measured).all(axis=1)))

        bias_pvalue, slope_pvalue = pvalues(judged, dependence.units[rows], bool(dependence.order))
        shaped = training.layout.shaped
        optimism = shaped(self.optimism)[()]

        def figure(source: dict[str, Array] | None, name: str) -> Any:
            return None if source is None else shaped(source[name])[()]

        return Performance(
            rmsec=figure(fit, "rmse"),
            rmsecv=self.cv.rmse[count] * optimism,
            rmsep=figure(test, "rmse"),
            r2=figure(fit, "r2"),
            q2=self.cv.q2[count] - (1 - self.cv.q2[count]) * (optimism**2 - 1),
            r2_test=figure(test, "r2"),
            **{
                name: figure(test or held, name)
                for name in ("bias", "sep", "slope", "rpd", "correction_slope")
            },
            bias_pvalue=shaped(bias_pvalue)[()],
            slope_pvalue=shaped(slope_pvalue)[()],
            n_components=self.n_components,
            n_test=n_test,
            y_names=training.layout.y_names,
            found=dependence.describe() if test else "",
        )

    def test_set(self, X: TableLike | None, Y: TableLike | None) -> tuple[Array, Array]:
        """Return the measured and the predicted responses (k, m) of a test set."""
        if X is None or Y is None:
            raise ValueError("A test set needs both X_test and Y_test. Pass both, or neither.")
        m = self.study.training.Y.shape[1]
        data = read_responses(Y, self._rows_of(X), self.model.y_names)
        if data.values.shape[1] != m or not len(data.values):
            raise ValueError(
                f"Y_test has shape {data.values.shape}, but the model has {plural(m, 'response')}. "
                "Pass the same responses, for at least one row."
            )
        check_finite(data, self.study.recipe.skip, "Drop those rows from the test set.")
        return data.values, self.predict(X).reshape(-1, m)

    def to_dict(self) -> Columns:
        """Return the columns of `report`, for a dataframe."""
        return self.report().to_dict()

    def shown(self) -> Shown:
        """Return the lines and tables to print."""
        columns = self.to_dict()
        table = Table({k: columns[k] for k in ("response", "RMSEC", "RMSECV", "R²", "Q²")})
        parts: Shown = [*self._heading("calibration"), table]
        if left_out := self.left_out:
            parts.append(
                f"Left out: {plural(len(left_out), 'row')}, {listing(as_names(left_out), 20)}"
            )
        flagged = self.outliers().flagged[self.study.training.row_weights > 0]
        advice = "; see outliers()" if flagged.any() else ""
        parts.append(f"Outliers: {flagged.sum():,} of {len(flagged):,} rows{advice}")
        return [*parts, *as_notes(self.notes)]


def calibrate(
    X: TableLike,
    Y: TableLike,
    max_components: int | None = None,
    *,
    n_components: RuleOrCount = "robust",
    search: SearchLike = None,
    method: MethodName = "pls",
    folds: FoldsLike = DEFAULT_FOLDS,
    repeats: int = 1,
    groups: Groups = None,
    rng: Seed = 0,
    progress: Progress = None,
    **options: Unpack[Options],
) -> Calibration:
    """Cross-validate, choose the number of components, and fit a model that knows its limits.

    It warns of gross outliers, and if a rule chooses no component, or the last of a curve that is
    still falling.

    Parameters
    ----------
    X : array, dataframe or sparse matrix of shape (n, p)
    Y : array or dataframe of shape (n, m) or (n,)
    max_components : int, optional
        By default 20 or what the folds allow, and more while the curve is still falling.
    n_components : {"robust", "one_sigma", "minimum", "randomization"} or int, default "robust"
        A rule of `CrossValidation.select`, or the number itself.
    search : "spectra", dict of lists, or list of those, optional
        Candidates to compare on the same folds, as in scikit-learn's ``param_grid``. The keys are
        "preprocess", "scale", "scale_y", "keep" and "method". The other options apply to every
        candidate, and `preprocess` runs before its steps. "spectra" tries the usual chains and
        ranges. `progress` then wraps the candidates.
    method, folds, repeats, groups, rng, progress
        As for `cross_validate`.
    **options
        As for `pls`: `center`, `scale`, `scale_y`, `weights`, `missing`, `solver`, `preprocess`,
        `keep`.

    Returns
    -------
    Calibration

    References
    ----------
    .. [1] Tsamardinos, Greasidou and Borboudakis (2018), Mach. Learn. 107, 1895, on the error of a
       search.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> X, fat = meat.X, meat.Y[:, 1]
    >>> cal = plskit.calibrate(X[:172], fat[:172], search="spectra")
    >>> print(f"{cal.report(X[172:], fat[172:]).rmsep:.2f}")
    0.65
    >>> cal.assess(X[172:175]).in_domain
    array([ True, False,  True])
    """
    training, recipe = prepare(X, Y, method_named(method), options)
    warn_of_copies(training.X, training.Y)
    training = with_groups(training, groups)
    study = Study(training, recipe, assign(training, folds, rng, repeats, groups))
    to_repeat = folds if isinstance(folds, str | CountOr) else study.folds.dealt and folds
    request = Request(
        max_components,
        n_components,
        cast(Any, to_repeat),
        rng,
        grid=Grid.of(search, study, options),
    )
    return calibrate_study(study, request, progress)


def calibrate_study(study: Study, request: Request, progress: Progress = None) -> Calibration:
    """Calibrate on checked data."""
    table, study, (factor, beats_the_mean), (cv, work, batches) = _validated(
        study, request, progress
    )
    training, recipe, folds = study
    chosen = chosen_count(cv, request.n_components)
    d = decompose(training, recipe, chosen, work.shared)
    held = held_out_rows(work, batches, d.predictor)
    evidence = out_of_fold(held, training, folds.dependence, d.predictor)
    evidence = replace(evidence, errors=evidence.errors * factor, rmse=evidence.rmse * factor)

    errors = cv.records.errors(d.n_components)
    errors /= evidence.widening.at(errors + cv.records.Y) if evidence.widening else 1
    tested = cv.records.weights > 0
    in_y = far_in_y(errors[tested] / cv.unit, folds.splits.record_rows[tested])
    gross = describe_codes(training) or describe_gross(training, far_in_x(held), in_y)
    return Calibration(
        study=study,
        cv=cv,
        decomposition=replace(d, validated=d.with_evidence(evidence)),
        rule=request.n_components if isinstance(request.n_components, str) else None,
        notes=noted(study, cv, request.n_components, chosen, gross, beats_the_mean),
        search=table,
        optimism=factor,
        request=request,
    )


def _validated(
    study: Study, request: Request, progress: Progress
) -> tuple[Search | None, Study, Optimism, Validation]:
    """Search if asked to, and validate the winner. By default, go on while its curve falls."""
    most, rule, grid = request.max_components, request.n_components, request.grid
    while True:
        table, winner = None, study
        optimism = Optimism(np.ones(study.training.Y.shape[1]), beats_the_mean=True)
        if grid:
            choosing = grid._replace(base=study.for_choosing)
            table, winner, optimism = searched(choosing, most, rule, progress)
            winner = winner._replace(folds=study.folds)
        count = count_to_validate(winner, most, rule)
        validation = winner.validate_and_choose(count, None if grid else progress, keep=True)
        most = more_components(winner, validation.cv, request.max_components, rule)
        if most is None:
            return table, winner, optimism, validation

"""`Calibration`: a validated model of quantities, with its figures of merit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from plskit._data.arrays import OptionalTable, TableLike
from plskit._data.checks import check_finite
from plskit._data.options import Groups
from plskit._data.render import Columns, Shown, Table, as_notes, plural
from plskit._diagnostics.performance import Errors, Performance, figures, pvalues
from plskit._engine.training import read_responses
from plskit._folds.dependence import dependence_in
from plskit._jobs.validated import Validated
from plskit._linalg.algebra import Array
from plskit._model.fitted import Coefficients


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

    optimism: Array  # (m,), how many times too low the winner of a search has its RMSECV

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
        parts: Shown = [*self._heading("calibration"), table, *self._left_out_line()]
        flagged = self.outliers().flagged[self.study.training.row_weights > 0]
        advice = "; see outliers()" if flagged.any() else ""
        parts.append(f"Outliers: {flagged.sum():,} of {len(flagged):,} rows{advice}")
        return [*parts, *as_notes(self.notes)]

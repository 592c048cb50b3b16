"""`Calibration`: a validated model of quantities, with its figures of merit."""

from dataclasses import dataclass, replace

from plskit._data.arrays import OptionalTable, TableLike
from plskit._data.options import Groups
from plskit._data.render import Columns, Shown, Table, as_notes
from plskit._jobs.grid import Grid
from plskit._jobs.update import best_weighted, joint_studies
from plskit._jobs.validated import Validated
from plskit._model.errors import Errors
from plskit._model.fitted import Coefficients
from plskit._model.performance import Performance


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

    @property
    def held_out(self) -> Errors:
        """The plain errors of the out-of-fold rows."""
        return self.cv.records.judged(self.n_components, self.study.folds.dependence)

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
        return self.model.report(X_test, Y_test, groups)

    def update(self, X: TableLike, Y: TableLike, groups: Groups = None) -> Calibration:
        """Return a calibration on the old rows and these new ones. This one stays as it is.

        It keeps the steps, and chooses the components again. The new rows get more weight if that
        clearly predicts them better. Its figures, intervals and limits are for rows like them.

        Parameters
        ----------
        X : array or dataframe of shape (k, p)
            10 to 20 rows are usual.
        Y : array or dataframe of shape (k, m) or (k,)
        groups : array of shape (k,), optional
            The new rows of one sample. By default, replicates are looked for.

        Returns
        -------
        Calibration
        """
        studies = joint_studies(self.study, self._partitions[0], self.predictor, X, Y, groups)
        winner = best_weighted(studies, self.job.counts)
        job = replace(self.job, grid=Grid.of(None, winner.study, {}))
        return job.criterion.finish(job, winner)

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

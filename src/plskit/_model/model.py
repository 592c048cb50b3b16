"""`Model`: all that prediction needs, and no training row."""

import json
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Never

import numpy as np
from numpy.typing import NDArray

from plskit._data.arrays import Data, OptionalTable, TableLike
from plskit._data.blocks import shares_missing
from plskit._data.checks import check_finite, gap_shares
from plskit._data.options import Groups, fraction
from plskit._data.render import Shown, Table, plural, printable, row_labels
from plskit._data.version import VERSION
from plskit._engine.predictor import Predictor
from plskit._engine.training import read_responses
from plskit._folds.dependence import allowed_for, dependence_in
from plskit._linalg.algebra import Array
from plskit._model.assessment import Assessment, Reasons, reasons
from plskit._model.constants import Constants
from plskit._model.errors import Errors
from plskit._model.evidence import Bounds, OutOfFold, Textbook, Transferred, student
from plskit._model.fitted import WithFactors
from plskit._model.intake import each_usable, intake, test_rows
from plskit._model.performance import Performance
from plskit._model.verdict import Expected, run_tests

_ROUNDING = 1e-12  # so that a constant response is predicted within its range


@dataclass(frozen=True, eq=False, repr=False)
class Model(WithFactors):
    """A fitted model without its training rows: what `save` writes and `load` returns.

    Get one from the `model` of a result. It has the factors, coefficients and labels of a
    `Decomposition`, but no scores or residuals.

    Attributes
    ----------
    about
        What was passed to `save`, or None.
    y_range : ndarray of shape (2, m), or None
        The least and the largest training value of each response.
    plskit_version : str or None
        The release that made it. None if its file does not say.
    """

    predictor: Predictor
    evidence: OutOfFold | Textbook | None = None
    constants: Constants | None = None
    most_missing: float = 0.0  # the largest share of gaps in a training row
    y_range: Array | None = None  # the least and the largest training responses, (2, m)
    transferred: Transferred | None = None
    has_lost_its_limits: bool = False  # since X changed before they were computed
    performance: Performance | None = None  # in validation
    about: Any = None
    plskit_version: str | None = VERSION

    @property
    def n_rows(self) -> float:
        """The number of training rows, or the sum of their weights."""
        return float(self.predictor.components.n_rows)

    @property
    def steps(self) -> tuple[object, ...]:
        """The fitted preprocessing steps."""
        return self.predictor.chain.originals

    def bounds(self, level: float) -> Bounds:
        """Return the width of the intervals and the limits at this level."""
        if self.evidence is None:
            raise ValueError(
                "This model has no limits: it was fitted without them, or X changed before they "
                "were computed. Fit it with calibrate."
            )
        count = len(self.predictor.components.W)
        bounds = self.evidence.bounds(fraction(level, "level"), self.n_rows, count)
        bounds = bounds._replace(spe=max(bounds.spe, self.predictor.spe_floor))
        return self.transferred.applied_to(bounds) if self.transferred else bounds

    def assess(self, X: TableLike, level: float = 0.95) -> Assessment:
        """Predict raw rows with intervals, and tell whether each is a sample that the model knows.

        The bounds come from rows that were held out, or for a stream from the textbook forms.
        `Assessment.basis` says which. A row that cannot be scored gets NaN, and its reason.

        Parameters
        ----------
        X : array or dataframe of shape (n, p)
        level : float, default 0.95
            The share of good new samples that the intervals cover and that are in domain.

        Returns
        -------
        Assessment
        """
        return self.assess_with_measures(X, level)[0]

    def assess_with_measures(self, X: TableLike, level: float) -> tuple[Assessment, Array]:
        """Return the assessment of the responses, and the rows' `own_measures`."""
        bounds = self.bounds(level)
        predictor, data = intake(self.predictor, X, forgiving=True)
        c = predictor.components
        measured, faults = each_usable(predictor, data, partial(self.measure, predictor))
        T, spe, scaled_spe, missing, gap_errors, moved, own = measured
        if predictor.chain.fills_gaps:
            missing = shares_missing(data)
        t2 = c.t2(T)
        leverage = c.leverage(t2, predictor.centered)
        value, *_ = opinions = self.values(T, own)
        reach = np.sqrt(1 + leverage)[:, None] * bounds.half_width
        if self.evidence and self.evidence.widening:
            reach *= self.evidence.widening.at(value)
        if self.transferred:
            reach = np.hypot(reach, student(self.transferred.dof, level) * self.transferred.error)
        if gap_errors.any():
            reach = np.hypot(reach, student(np.inf, level) * gap_errors)

        # With little left to see, a row has small distances and a wrong value.
        missing_limit = max(self.most_missing, 0.1, 1 / len(c.x_mean))
        leeway = self.leeway(own)
        failures = {
            "T²": ~(t2 <= bounds.t2 * leeway[0]),
            "SPE": ~(spe <= bounds.spe * leeway[1]),
            "SPE in quiet columns": ~(scaled_spe <= bounds.scaled_spe * leeway[2]),
            "too many gaps": missing > missing_limit,
            "a constant column moved": moved
            > (self.constants.most_moved(level) if self.constants else 0),
        }
        reason = self.with_own_reasons(reasons(failures), own, bounds)
        reason = np.where(faults == "", reason, faults)
        least, most = (-np.inf, np.inf) if self.y_range is None else self.y_range
        least, most = least - _ROUNDING * np.abs(least), most + _ROUNDING * np.abs(most)
        shaped = predictor.layout.shaped
        assessment = Assessment(
            value=shaped(value),
            lower=shaped(value - reach),
            upper=shaped(value + reach),
            t2=t2,
            spe=spe,
            scaled_spe=scaled_spe,
            leverage=leverage,
            t2_limit=bounds.t2,
            spe_limit=bounds.spe,
            scaled_spe_limit=bounds.scaled_spe,
            in_domain=reason == "",
            reason=reason,
            in_range=np.all([(least <= v) & (v <= most) for v in opinions], axis=(0, 2)),
            missing=missing,
            missing_limit=missing_limit,
            level=level,
            basis=bounds.basis,
            rows=row_labels(data.rows, len(t2)),
            y_names=self.y_names,
        )
        return assessment, own

    def report(
        self, X: OptionalTable = None, Y: OptionalTable = None, groups: Groups = None
    ) -> Performance:
        """Return the figures of merit on a test set, or else those of the validation.

        A test set gets a verdict too, which the printed result gives in words.

        Parameters
        ----------
        X : array or dataframe of shape (k, p), optional
        Y : array or dataframe of shape (k, m) or (k,), optional
        groups : array of shape (k,), optional
            The test rows of one sample, which are one piece of evidence in the tests. By default,
            replicates and an order that matters are looked for.

        Returns
        -------
        Performance
        """
        layout = self.predictor.layout
        if not len(self.predictor.components.y_mean):
            raise TypeError("A PCA predicts nothing, so it has no report. Use assess.")
        validated = self.performance or Performance.of({}, layout, self.size)
        validated = replace(validated, was_transferred=bool(self.transferred))
        if X is None and Y is None and groups is None:
            return validated
        test, labels, assessed = self.tested_on(X, Y, groups)
        expected = widening = None
        if self.evidence:
            m = test.Y.shape[1]
            expected = [Expected.of(self.evidence, self.transferred, j) for j in range(m)]
            widening = self.evidence.widening
        pvalues, are_outliers = run_tests(test, expected, widening)
        return replace(
            Performance.tested(test, pvalues, validated, layout),
            outliers=labels[are_outliers],
            n_out_of_domain=int(np.count_nonzero(~assessed.in_domain)) if assessed else None,
            n_unscored=int(np.count_nonzero(np.isnan(assessed.t2))) if assessed else 0,
        )

    def tested_on(
        self, X: OptionalTable, Y: OptionalTable, groups: Groups = None
    ) -> tuple[Errors, NDArray[Any], Assessment | None]:
        """Predict a test set. Return its errors, its rows' labels, and their assessment."""
        if X is None or Y is None:
            raise ValueError("A test set needs both X_test and Y_test. Pass both, or neither.")
        m = len(self.predictor.components.y_mean)
        rows = test_rows(self.predictor, X)
        data = read_responses(Y, rows, self.y_names)
        if data.values.shape[1] != m or not len(data.values):
            raise ValueError(
                f"Y_test has shape {data.values.shape}, but the model has {plural(m, 'response')}. "
                "Pass the same responses, for at least one row."
            )
        # OPLS takes no gaps in X, so its predictor does not say whether it took blanks in Y.
        takes_blanks = self.predictor.skip or self.predictor.method.splits_orthogonal
        check_finite(data, takes_blanks, "Drop those rows from the test set.")
        assessed = self.assess(X) if self.evidence else None
        # Where a row cannot be scored, predict says why.
        is_whole = assessed is not None and not np.isnan(assessed.value).any()
        predicted = assessed.value if assessed and is_whole else self.predict(X)
        errors = predicted.reshape(-1, m) - data.values
        measured = np.where(np.isnan(errors), np.nan, data.values)
        test = Errors(measured, errors, np.ones(len(errors)), dependence_in(rows, measured, groups))
        return test, row_labels(data.rows, len(errors)), assessed

    def update(self, *_: object, **__: object) -> Never:
        """Say what a model can do in place of `Calibration.update`."""
        raise TypeError(
            "A model holds no training rows, so it cannot be updated. Correct it with "
            'transfer(model, X, Y=Y, method="bias"), or calibrate the old rows again and update '
            "that result."
        )

    @property
    def size(self) -> int | None:
        """The number of components that a report gives."""
        return self.n_components

    def own_measures(self, block: Data, T: Array, spe: Array) -> Array:
        """Return whatever else (n, k) this kind of model judges processed rows by."""
        return np.empty((len(T), 0))

    def values(self, T: Array, measures: Array) -> list[Array]:
        """Return the predictions (n, m), and any others that must lie within the training range."""
        return [self.predictor.components.predict(T)]

    def leeway(self, measures: Array) -> Array:
        """Return the factors (3, ...) by which `own_measures` widen the three limits."""
        return np.ones(3)

    def with_own_reasons(self, reason: Reasons, measures: Array, bounds: Bounds) -> Reasons:
        """Add to the reasons (n,) those that `own_measures` give."""
        return reason

    def measure(self, predictor: Predictor, block: Data) -> tuple[Array, ...]:
        """Return the scores of processed rows, and all that `assess` holds against a limit."""
        if self.evidence and self.evidence.quiet:
            T, spe, scaled_spe = predictor.scaled_distances(block, self.evidence.quiet.factors)
        else:
            T, spe = predictor.distances(block)
            scaled_spe = np.zeros(len(T))
        missing = gap_shares(block, predictor.skip)
        moved = self.constants.moved(block) if self.constants else np.zeros(len(T))
        gap_errors = predictor.gap_errors(block, missing)
        own = self.own_measures(block, T, spe)
        return T, spe, scaled_spe, missing, gap_errors, np.asarray(moved), own

    def heading(self, what: str) -> str:
        """Describe the model in a few lines, calling it `what`."""
        lines = [self.predictor.heading(what)]
        if self.transferred:
            errors = ", ".join(f"{error:.3g}" for error in self.transferred.error)
            cost = f"; it adds an error of {errors}" if errors else ""
            lines.append(f"Transferred by {self.transferred.how}{cost}")
        if self.constants:
            lines.append(self.constants.describe(self.variable_names))
        return "\n".join(lines)

    def shown(self) -> Shown:
        """Return the lines and tables to print."""
        parts: Shown = [self.heading("model")]
        if self.about is not None:
            parts.append(f"About: {printable(json.dumps(self.about, ensure_ascii=False))}")
        if self.performance and self.y_range is not None:
            figures = self.performance.to_dict()
            columns = {title: figures[title] for title in ("response", "RMSECV", "Q²")}
            parts.append(Table(columns | {"from": self.y_range[0], "to": self.y_range[1]}))
        if self.evidence is None:
            return [*parts, "Limits: none"]
        return [*parts, f"Limits: {self.evidence.kind}", *allowed_for(self.evidence.found)]

"""The figures of merit of a calibration."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plskit._core.scaling import deviations
from plskit._data.labels import Names, as_names, listing
from plskit._data.layout import Layout
from plskit._data.render import Columns, Printable, Shown, Table, plural, titles
from plskit._folds.dependence import allowed_for
from plskit._linalg.algebra import Array, Mask
from plskit._model.errors import Errors, explained, figures
from plskit._model.verdict import RISK, run_tests

_OF_TRAINING = ("rmsec", "rmsecv", "r2", "q2")
# The name of each figure, and its title in a table.
FIGURES = {
    "rmsec": "RMSEC",
    "rmsecv": "RMSECV",
    "rmsep": "RMSEP",
    "r2": "R²",
    "q2": "Q²",
    "r2_test": "R² test",
    "bias": "bias",
    "sep": "SEP",
    "slope": "slope",
    "rpd": "RPD",
    "correction_slope": "correction slope",
    "bias_pvalue": "p bias",
    "slope_pvalue": "p slope",
    "sep_pvalue": "p SEP",
}
_OF_THE_TESTS = ("correction slope", "p bias", "p slope", "p SEP")
# The first that applies. A wrong slope raises SEP too.
_REMEDIES = {
    "slope": "Update it with cal.update(X, Y).",
    "SEP": "No correction mends that: update it with cal.update(X, Y), or calibrate again.",
    "bias": 'Correct the bias, with transfer(model, X, Y=Y, method="bias").',
}
_FOR_STRANGERS = (
    "Most rows are unlike its own, which no bias correction mends. Update it with "
    "cal.update(X, Y), or for another instrument use transfer with X_original."
)
_UNTESTED = "none, since the test set has too few samples. About 20 are usual."
_WITHOUT_SEP = "bias and slope pass. SEP is untested, since the model has no limits."


@dataclass(frozen=True, eq=False, repr=False)
class Performance(Printable):
    """What `report` returns. Each figure has shape (m,), or is a float for a 1-D y.

    A figure is None if it needs a test set and there is none, or if the model's file predates it.

    Attributes
    ----------
    rmsec, rmsecv, rmsep
        The root mean squared error of the fit, of cross-validation, and on the test set.
    r2, q2, r2_test
        1 − the error sum of squares over the total, for the same three.
    bias, sep, slope, rpd
        mean(ŷ − y), sd(ŷ − y), the slope of ŷ on y, and sd(y) / SEP: on the test set if there is
        one, and else on the out-of-fold predictions.
    correction_slope, bias_pvalue, slope_pvalue
        For the same rows, the slope of y on ŷ, and the two-sided t tests of bias = 0 and of that
        slope = 1.
    sep_pvalue
        The test that SEP is no larger than the error in validation. On a test set, all three allow
        for heavy tails, and for the error of the calibration itself.
    passed
        Whether all three pass, at 5% together. None without a test set.
    outliers : ndarray
        The labels of the test rows whose error, less the bias, is far beyond the held-out ones.
    n_out_of_domain, n_unscored : int
        The test rows that are out of domain, and those of them that got no prediction.
    n_components : int or None
        None for a blend.
    n_test : int
    y_names : tuple or None
    found : str
        The dependence between the test rows that those tests allow for, or "".
    """

    rmsec: Array | None
    rmsecv: Array | None
    rmsep: Array | None
    r2: Array | None
    q2: Array | None
    r2_test: Array | None
    bias: Array | None
    sep: Array | None
    slope: Array | None
    rpd: Array | None
    correction_slope: Array | None
    bias_pvalue: Array | None
    slope_pvalue: Array | None
    sep_pvalue: Array | None
    n_components: int | None
    n_test: int
    y_names: Names | None
    found: str = ""
    outliers: NDArray[Any] = field(default_factory=lambda: np.arange(0))
    n_out_of_domain: int | None = None
    n_unscored: int = 0
    was_transferred: bool = False

    @classmethod
    def validated(
        cls, held: Errors, fitted: Errors | None, layout: Layout, n_components: int | None
    ) -> Performance:
        """Summarise the errors of held-out rows, and those of the fit to all rows."""
        found = figures(held)
        all_rows = fitted or held
        spread = deviations(all_rows.Y, all_rows.weights)
        own = {"rmsecv": found["rmse"], "q2": explained(found["rmse"], spread)}
        if fitted:
            of_fit = figures(fitted)
            own |= {"rmsec": of_fit["rmse"], "r2": of_fit["explained"]}
        return cls.of(own | found | run_tests(held)[0], layout, n_components)

    @classmethod
    def tested(
        cls, test: Errors, pvalues: dict[str, Array], validated: Performance, layout: Layout
    ) -> Performance:
        """Summarise the errors of a test set, beside the figures of the validation."""
        found = figures(test)
        own = {"rmsep": found["rmse"], "r2_test": found["explained"]}
        n_test = int(np.count_nonzero(~np.isnan(test.Y).all(axis=1)))
        result = cls.of(own | found | pvalues, layout, validated.n_components, n_test)
        earlier = {name: getattr(validated, name) for name in (*_OF_TRAINING, "was_transferred")}
        return replace(result, found=test.dependence.describe(), **earlier)

    @classmethod
    def of(
        cls, found: dict[str, Array], layout: Layout, n_components: int | None, n_test: int = 0
    ) -> Performance:
        """Build from figures (m,) by their names. The others are None."""
        shaped: dict[str, Any] = dict.fromkeys(FIGURES)
        shaped |= {name: layout.shaped(found[name])[()] for name in found.keys() & FIGURES.keys()}
        return cls(**shaped, n_components=n_components, n_test=n_test, y_names=layout.y_names)

    @property
    def passed(self) -> Mask | bool | None:
        """Whether bias, slope and SEP all pass, for each response."""
        if not self.n_test:
            return None
        passed = ~np.any(list(self._failures().values()), axis=0) & ~self._untested()
        return passed if isinstance(self.rmsep, np.ndarray) else bool(passed[0])

    def _failures(self) -> dict[str, Mask]:
        pvalues = {"bias": self.bias_pvalue, "slope": self.slope_pvalue, "SEP": self.sep_pvalue}
        return {name: np.atleast_1d(p) < RISK / 3 for name, p in pvalues.items() if p is not None}

    def _untested(self) -> Mask:
        columns = self.to_dict()
        return np.asarray(np.isnan(columns["p SEP" if "p SEP" in columns else "p bias"]))

    def to_dict(self) -> Columns:
        """Return one line per response, as columns for a dataframe."""
        values = {title: getattr(self, name) for name, title in FIGURES.items()}
        known = {title: np.atleast_1d(v) for title, v in values.items() if v is not None}
        if not known:
            return {}
        return {"response": titles(self.y_names, len(known["bias"]), "y")} | known

    def shown(self) -> Shown:
        """Return the lines and tables to print."""
        columns = self.to_dict()
        if not columns:
            return ["This model holds no figures of its validation. Pass a test set."]
        source = plural(self.n_test, "test row") if self.n_test else "the out-of-fold predictions"
        tested = {title: columns.pop(title) for title in _OF_THE_TESTS if title in columns}
        size = "A blend" if self.n_components is None else plural(self.n_components, "component")
        parts: Shown = [
            f"{size}; bias, SEP, slope (predicted on measured) and RPD from {source}",
            Table(columns, most=40),
        ]
        if self.n_test:
            parts.append(Table({"response": columns["response"]} | tested, most=40))
            parts += self._verdicts(columns["response"]) + self._odd_rows()
        if self.was_transferred:
            parts.append(
                "The figures of the fit and of its validation are from before the transfer."
            )
        return [*parts, *allowed_for(self.found)]

    def _verdicts(self, responses: list[str]) -> list[str]:
        failures, untested = self._failures(), self._untested()
        by_verdict: dict[str, list[str]] = {}
        for j, response in enumerate(responses):
            failed = [name for name, fails in failures.items() if fails[j]]
            verdict = _UNTESTED if untested[j] and not failed else self._verdict(failed)
            by_verdict.setdefault(verdict, []).append(response)
        if len(by_verdict) == 1:
            return [f"Verdict: {verdict}" for verdict in by_verdict]
        return [f"Verdict for {listing(names, 10)}: {text}" for text, names in by_verdict.items()]

    def _verdict(self, failed: list[str]) -> str:
        if not failed:
            but = ", but for its outliers" if len(self.outliers) else ""
            return f"the model passes{but}." if self.sep_pvalue is not None else _WITHOUT_SEP
        remedy = next(remedy for name, remedy in _REMEDIES.items() if name in failed)
        if 2 * (self.n_out_of_domain or 0) > self.n_test:
            remedy = _FOR_STRANGERS
        if self.n_components is None:
            remedy = "Blend again, with these samples among the training rows."
        return f"the model fails on {' and '.join(failed)}. {remedy}"

    def _odd_rows(self) -> list[str]:
        lines = []
        if len(self.outliers):
            rows = listing(as_names(self.outliers), 10)
            lines.append(f"Outliers: {rows}. Check their reference values and their scans.")
        if self.n_unscored:
            lines.append(f"Left out: {plural(self.n_unscored, 'row')} that cannot be scored")
        if self.n_out_of_domain is not None:
            lines.append(
                f"Out of domain: {self.n_out_of_domain:,} of {plural(self.n_test, 'test row')}"
            )
        if np.all(np.asarray(self.q2 if self.q2 is not None else 1) <= 0):
            lines.append("Even in validation, this model is no better than the mean.")
        return lines

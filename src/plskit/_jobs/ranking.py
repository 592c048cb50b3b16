"""The outcome of a search, as a table."""

from dataclasses import dataclass

import numpy as np

from plskit._data.labels import Names
from plskit._data.render import Columns, Printable, Shown, Table, per_response, plural
from plskit._jobs.candidates import Candidates
from plskit._jobs.grid import Candidate, Grid
from plskit._linalg.algebra import Array, Index
from plskit._validation.choice import Choice
from plskit._validation.classes import ClassValidation
from plskit._validation.curve import CrossValidation
from plskit.preprocess._chain import Chain


@dataclass(frozen=True, eq=False, repr=False)
class Search(Printable):
    """Every candidate of a search, best first. Those that could not run come last.

    The errors are plain, so the best of them is flattered by having been chosen. The figures of the
    calibration or the classifier allow for that.

    Attributes
    ----------
    candidates : list of dict
        The options of each.
    n_components : ndarray of shape (C,)
        What the rule chose for each.
    rmse : ndarray of shape (C, m) or (C,), or None
        RMSECV with so many components, in a calibration.
    balanced_error : ndarray of shape (C,), or None
        The same for a classifier.
    reason : tuple of str
        Why a candidate could not run, or "".
    is_shuffled : bool
        Whether the order of the rows matters, and these errors come from folds that ignore it.
    """

    candidates: list[Candidate]
    n_components: Index
    rmse: Array | None
    balanced_error: Array | None
    reason: tuple[str, ...]
    y_names: Names | None
    is_shuffled: bool = False

    @classmethod
    def of(cls, grid: Grid, tried: Candidates, curve: CrossValidation, choice: Choice) -> Search:
        """Put the candidates in their order, given the curve of those that ran."""
        (ranks,), (places,) = choice
        ran = np.array(tried.ran)[ranks]
        order = [*ran.tolist(), *(index for index, why in enumerate(tried.reasons) if why)]
        has_classes = isinstance(curve, ClassValidation)
        by_place = curve.balanced_error if isinstance(curve, ClassValidation) else curve.rmse
        errors = np.full((len(order), *by_place.shape[1:]), np.nan)
        errors[: len(ran)] = by_place[places[ranks]]
        counts = np.zeros(len(order), dtype=np.intp)
        counts[: len(ran)] = np.minimum(places[ranks] % curve.records.size, tried.widths[ran])
        return cls(
            candidates=[grid.as_options(index) for index in order],
            n_components=counts,
            rmse=None if has_classes else errors,
            balanced_error=errors if has_classes else None,
            reason=tuple(tried.reasons[index] for index in order),
            y_names=curve.y_names,
            is_shuffled=grid.base.folds.shuffled is not None,
        )

    @property
    def best(self) -> Candidate:
        """The options of the winner."""
        return self.candidates[0]

    def to_dict(self) -> Columns:
        """Return the columns, for a dataframe."""
        columns: Columns = {
            "rank": np.arange(1, len(self.candidates) + 1),
            "n_components": self.n_components,
        }
        if self.rmse is None:
            columns["balanced error"] = self.balanced_error
        else:
            columns |= per_response("RMSECV", self.rmse, self.y_names)
        columns["candidate"] = list(map(describe, self.candidates))
        return columns | ({"reason": list(self.reason)} if any(self.reason) else {})

    def shown(self) -> Shown:
        """Return the lines and tables to print."""
        title = f"Search over {plural(len(self.candidates), 'candidate')}"
        if failed := sum(map(bool, self.reason)):
            title += f", of which {failed} could not run"
        title += ". These errors are plain, and flatter the best."
        if self.is_shuffled:
            title += " They come from shuffled folds: on a new stretch of the table, expect more."
        return [title, Table(self.to_dict(), most=60)]


def describe(candidate: Candidate) -> str:
    """Describe a candidate in one line."""
    steps = []
    if "preprocess" in candidate:
        steps.append(str(Chain.of(candidate["preprocess"])) or "no steps")
    others = [f"{key}={value!r}" for key, value in candidate.items() if key != "preprocess"]
    return "; ".join(steps + others) or "as given"

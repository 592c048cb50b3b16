"""`Blend`: what `blend` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Never

from plskit._data.arrays import OptionalTable, TableLike
from plskit._data.options import Groups
from plskit._data.render import Columns, Printable, Shown, Table, as_notes
from plskit._jobs.calibration import Calibration
from plskit._linalg.algebra import Array, ratio
from plskit._model.assessment import Assessment
from plskit._model.blend_model import NO_FACTORS, BlendModel
from plskit._model.decomposition import Decomposition
from plskit._model.errors import Errors
from plskit._model.mixture import Mixture
from plskit._model.performance import Performance
from plskit._validation.study import Study

_LITTLE = 0.05  # a gain that the chance of a validation would give as well


@dataclass(frozen=True, eq=False, repr=False)
class Blend(Printable):
    """What `blend` returns. Its figures and intervals allow for every choice that it made.

    Attributes
    ----------
    model : BlendModel
        All that prediction needs.
    members : Mixture
        A table of the members: response, steps, kind, weight and held-out error.
    linear : Calibration
        The searched PLS calibration on the same rows and folds, to interpret and to compare with.
    notes : tuple of str
        What is amiss with the data, if anything.
    """

    model: BlendModel
    linear: Calibration
    notes: tuple[str, ...]
    study: Study
    held_out: Errors
    domain: Decomposition  # the fit whose T² and SPE the model watches

    @property
    def members(self) -> Mixture:
        """The table of the members."""
        return self.model.members

    def predict(self, X: TableLike) -> Array:
        """Predict raw rows X (n, p). The result has shape (n, m), or (n,) for a 1-D y."""
        return self.model.predict(X)

    def assess(self, X: TableLike, level: float = 0.95) -> Assessment:
        """Assess raw rows X (n, p) against the out-of-fold rows. See `Model.assess`."""
        return self.model.assess(X, level)

    def report(
        self, X_test: OptionalTable = None, Y_test: OptionalTable = None, *, groups: Groups = None
    ) -> Performance:
        """Return the figures of merit for each response. See `Model.report`."""
        return self.model.report(X_test, Y_test, groups)

    def to_dict(self) -> Columns:
        """Return the columns of `report`, for a dataframe."""
        return self.report().to_dict()

    def shown(self) -> Shown:
        """Return the lines and tables to print."""
        own, linear = self.to_dict(), self.linear.to_dict()["RMSECV"]
        gains = ratio(linear - own["RMSECV"], linear)
        columns = {title: own[title] for title in ("response", "RMSECV", "Q²")}
        columns |= {"RMSECV of linear": linear, "gain": [f"{gain:.0%}" for gain in gains]}
        folds = self.study.folds.describe(self.study.training.row_weights > 0)
        parts: Shown = [self.model.heading("blend"), f"Validated in {folds}", Table(columns)]
        if gains.max() < _LITTLE:
            parts.append("It gains little over .linear, which is simpler and has coefficients.")
        return [*parts, *as_notes(self.notes)]

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Never:
            if name == "update":
                raise AttributeError("A blend has no update. Blend the old and new rows together.")
            if name in _OF_A_CALIBRATION:
                raise AttributeError(f"There is no {name!r}. {NO_FACTORS}")
            raise AttributeError(f"'Blend' object has no attribute {name!r}")


_OF_A_CALIBRATION = {
    name
    for name in [*dir(Calibration), *Calibration.__dataclass_fields__, *dir(Decomposition)]
    if not name.startswith("_")
}

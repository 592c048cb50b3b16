"""`BlendModel`: a `Model` whose predictions are those of a mixture."""

from dataclasses import dataclass, fields

import numpy as np

from plskit._data.arrays import Data
from plskit._data.render import plural
from plskit._engine.predictor import Predictor
from plskit._linalg.algebra import Array
from plskit._model.evidence import OutOfFold
from plskit._model.mixture import Mixture
from plskit._model.model import Model

NO_FACTORS = (
    "A blend has no one set of factors or coefficients. Use its .linear, the PLS calibration on "
    "the same rows, which you can save beside it."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BlendModel(Model):
    """The `Model` of a `Blend`, and what `load` returns for one.

    It predicts, assesses and reports, but has no factors. T² and SPE are those of a PLS model of
    all the columns, which it keeps for its domain alone. A row is not `in_range` if that model or
    any member predicts it clearly beyond the training responses.

    Attributes
    ----------
    members : Mixture
    """

    members: Mixture
    needs_all_columns = True

    @classmethod
    def of(cls, domain: Model, members: Mixture) -> BlendModel:
        """Give the members the labels and the limits of another model."""
        shared = {field.name: getattr(domain, field.name) for field in fields(domain)}
        return cls(**shared, members=members)

    @property
    def factors(self) -> Predictor:
        """A blend has none."""
        raise AttributeError(NO_FACTORS)

    @property
    def method(self) -> str:
        """Always "blend"."""
        return "blend"

    @property
    def size(self) -> None:
        """A blend has no count of components."""

    def predict_processed(self, predictor: Predictor, rows: Data) -> Array:
        """Return the predictions (n, m) of the members."""
        return self.members.predict(rows)

    def own_measures(self, block: Data, T: Array, spe: Array) -> Array:
        """Return the predictions, and beside them the least and the largest of any member."""
        return np.hstack(list(self.members.spanned(block)))

    def values(self, T: Array, measures: Array) -> list[Array]:
        """Kernels fall back to the mean beyond their rows, where PLS and some members go on."""
        assert isinstance(self.evidence, OutOfFold)
        value, *others = np.hsplit(measures, 3) + super().values(T, measures)
        error = self.evidence.rmse  # by which any of them may differ on an ordinary row
        return [value, *(other - np.clip(other - value, -error, error) for other in others)]

    def heading(self, what: str) -> str:
        """Describe the blend in a few lines."""
        size = plural(len(self.members.ingredients), "member")
        return "\n".join([self.predictor.described(f"Blend: {size}"), *self.members.summary()])

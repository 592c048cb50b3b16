"""Find the decomposition or the model in whatever result the user passes."""

from typing import Protocol

from plskit._model.blend_model import NO_FACTORS, BlendModel
from plskit._model.decomposition import Decomposition
from plskit._model.fitted import WithFactors
from plskit._model.model import Model


class HasDecomposition(Protocol):
    """A calibration or a classifier."""

    @property
    def decomposition(self) -> Decomposition:
        """The fit to all rows."""


type WithRows = Decomposition | HasDecomposition
type Fitted = WithRows | Model


def decomposition_of(result: object, purpose: str) -> Decomposition:
    """Return the decomposition, which `purpose` needs for its training rows."""
    found = getattr(result, "decomposition", result)
    if not isinstance(found, Decomposition):
        _refuse_a_blend(getattr(result, "model", result), purpose)
        raise TypeError(
            f"{purpose} needs the training rows, which a {type(result).__name__} does not hold. "
            "Pass a Decomposition, a Calibration or a Classifier."
        )
    return found


def factors_of(result: object, purpose: str) -> WithFactors:
    """Return the factors and scaling, without computing any limits."""
    _refuse_a_blend(result, purpose)
    return result if isinstance(result, Model) else decomposition_of(result, purpose)


def _refuse_a_blend(model: object, purpose: str) -> None:
    if isinstance(model, BlendModel):
        raise TypeError(f"{purpose} cannot take a blend. {NO_FACTORS}")

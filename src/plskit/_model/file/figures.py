"""The figures of a validation, to and from the plain data of a model file."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from plskit._data.layout import Layout
from plskit._model.class_performance import VALIDATED, ClassPerformance, as_counts
from plskit._model.file.arrays import Shapes, listed
from plskit._model.performance import FIGURES, Performance


def encode_figures(figures: Performance) -> dict[str, Any]:
    """Return those of the figures that exist, each with one number for each response."""
    values = {name: getattr(figures, name) for name in FIGURES}
    return {name: listed(np.atleast_1d(v)) for name, v in values.items() if v is not None}


def decode_figures(
    plain: dict[str, Any], shapes: Shapes, layout: Layout, n_components: int | None
) -> Performance:
    """Undo `encode_figures`."""
    found = {name: shapes.array(plain, name, "m") for name in plain}
    return Performance.of(found, layout, n_components)


def encode_class_figures(figures: ClassPerformance) -> dict[str, Any]:
    """Return those from which a classifier's others follow."""
    return {name: listed(getattr(figures, name)) for name in ("confusion", "auc", "samples")}


def decode_class_figures(
    plain: dict[str, Any], shapes: Shapes, classes: NDArray[Any]
) -> ClassPerformance:
    """Undo `encode_class_figures`."""
    return ClassPerformance(
        classes=classes,
        confusion=as_counts(shapes.array(plain, "confusion", "KK")),
        auc=float(plain["auc"]),
        samples=shapes.array(plain, "samples", "K"),
        source=VALIDATED,
    )

"""A `Model` to and from the plain data of the current format."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plskit._core.components import Components
from plskit._data.frames import Names, as_names
from plskit._data.options import choice
from plskit._engine.training import Layout
from plskit._model.class_model import ClassModel
from plskit._model.constants import Constants
from plskit._model.discriminant import Discriminant
from plskit._model.evidence import OutOfFold, Textbook
from plskit._model.file.arrays import Shapes, listed
from plskit._model.model import Model
from plskit.preprocess._chain import Chain

# The shape of every field: p columns, m responses, A components, k held-out rows, K classes.
_SHAPES: dict[type, dict[str, str]] = {
    Components: {"x_mean": "p", "x_gain": "p", "y_mean": "m", "y_gain": "m", "score_norms": "A"}
    | {"x_explained": "A", "y_explained": "A", "W": "Ap", "P": "Ap", "R": "Ap", "Q": "Am"},
    Textbook: {"residual_sd": "m", "dof": "", "spe_mean": "", "spe_spread": ""},
    OutOfFold: {"independent": "", "rmse": "m", "t2": "k", "spe": "k", "mass": "k", "errors": "km"},
    Discriminant: {"priors": "K", "doubt": "", "offsets": "K", "slopes": "AK"},
}
_EVIDENCE: dict[str, type] = {"textbook": Textbook, "out_of_fold": OutOfFold}
_EXACT_INTEGERS = 2**53  # JSON tools round larger ones


def _numbers(part: object) -> dict[str, Any]:
    return {name: listed(getattr(part, name)) for name in _SHAPES[type(part)]}


def _built(kind: type, plain: dict[str, Any], shapes: Shapes) -> Any:
    arrays = {name: shapes.array(plain, name, axes) for name, axes in _SHAPES[kind].items()}
    return kind(**{name: array if array.ndim else float(array) for name, array in arrays.items()})


def encode(model: Model) -> dict[str, Any]:
    """Return the model as lists, dictionaries, numbers and text."""
    layout, evidence = model.layout, model.evidence
    plain = {
        "method": model.method,
        "n_rows": model.n_rows,
        "centered": model.centered,
        "skip_missing": model.skip,
        "most_missing": model.most_missing,
        "fills_gaps": model.fills_gaps,
        "width": layout.width,
        "flat": layout.flat,
        "x_names": _encode_labels(layout.x_names),
        "variable_names": _encode_labels(layout.variable_names),
        "y_names": _encode_labels(layout.y_names),
        "steps": model.chain.states(),
        "components": _numbers(model.components),
        "constants": model.constants and _encode_constants(model.constants),
        "limits": None,
        "classifier": None,
    }
    for kind, cls in _EVIDENCE.items():
        if isinstance(evidence, cls):
            plain["limits"] = {"kind": kind} | _numbers(evidence)
    if isinstance(model, ClassModel):
        plain["classifier"] = _encode_classes(model.classes) | _numbers(model.discriminant)
    return plain


def _encode_constants(constants: Constants) -> dict[str, Any]:
    return {
        "positions": constants.positions.tolist(),
        "values": listed(constants.values),
        "lone": listed(constants.lone),
    }


def _decode_constants(plain: dict[str, Any], shapes: Shapes) -> Constants:
    return Constants(
        positions=np.arange(shapes.lengths["p"])[plain["positions"]],
        values=shapes.array(plain, "values", "c"),
        lone=shapes.array(plain, "lone", "l"),
    )


def _encode_labels(labels: Iterable[Any] | None) -> list[Any] | None:
    if labels is None:
        return None
    return [
        {"integer": str(label)} if type(label) is int and abs(label) > _EXACT_INTEGERS else label
        for label in labels
    ]


def _decode_labels(labels: list[Any]) -> list[Any]:
    return [int(label["integer"]) if isinstance(label, dict) else label for label in labels]


def _decode_names(labels: list[Any] | None, count: int) -> Names | None:
    if labels is None:
        return None
    if len(labels) != count:
        raise ValueError(f"{len(labels)} labels stand for {count} columns")
    return as_names(_decode_labels(labels))


def _encode_classes(classes: NDArray[Any]) -> dict[str, Any]:
    if classes.dtype.kind in "mM":
        labels = classes.astype(np.int64).tolist()
    elif classes.dtype.kind == "S":
        labels = [label.decode("latin-1") for label in classes.tolist()]
    else:
        labels = [x.item() if isinstance(x, np.generic) else x for x in classes.tolist()]
    for label in labels:
        if type(label) not in (str, int, float, bool) or label in (np.inf, -np.inf):
            raise ValueError(
                f"Cannot save the class label {label!r}: a model file holds text, finite numbers "
                "and NumPy dates. Convert the labels to text, or pickle the model."
            )
    return {
        "classes": _encode_labels(labels),
        "class_type": "T" if classes.dtype.kind == "T" else classes.dtype.str,
    }


def _decode_classes(plain: dict[str, Any]) -> NDArray[Any]:
    labels = _decode_labels(plain["classes"])
    dtype = np.dtype(plain["class_type"])
    if dtype.kind == "S":
        labels = [label.encode("latin-1") for label in labels]
    return np.array(labels, dtype=dtype)


def decode(plain: dict[str, Any]) -> Model:
    """Undo `encode`, and make sure that the parts fit together."""
    shapes = Shapes()
    components = _built(Components, plain["components"], shapes)
    steps = Chain.restored(plain["steps"])
    layout = Layout(
        width=int(plain["width"]),
        x_names=_decode_names(plain["x_names"], plain["width"]),
        variable_names=_decode_names(plain["variable_names"], shapes.lengths["p"]),
        y_names=_decode_names(plain["y_names"], shapes.lengths["m"]),
        flat=bool(plain["flat"]),
    )
    if not steps and layout.width != shapes.lengths["p"]:
        raise ValueError(f"width is {layout.width}, not {shapes.lengths['p']}")
    limits = plain["limits"]
    model = Model(
        method=choice(plain["method"], "method", ("pls", "pcr", "pca", "opls")),
        components=components,
        n_rows=float(plain["n_rows"]),
        centered=bool(plain["centered"]),
        skip=bool(plain["skip_missing"]),
        layout=layout,
        chain=steps,
        most_missing=float(plain["most_missing"]),
        fills_gaps=bool(plain["fills_gaps"]),
        constants=plain["constants"] and _decode_constants(plain["constants"], shapes),
        evidence=limits and _built(_EVIDENCE[limits["kind"]], limits, shapes),
    )
    if plain["classifier"] is None:
        return model
    classes = _decode_classes(plain["classifier"])
    shapes.lengths["K"] = len(classes)
    return ClassModel.of(model, classes, _built(Discriminant, plain["classifier"], shapes))

"""A `Model` to and from the plain data of format version 1."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from plskit._core.algebra import Array
from plskit._core.components import Components
from plskit._evidence import OutOfFold, Textbook
from plskit._input.frames import Names, as_names
from plskit._input.options import choice
from plskit._problem import Layout
from plskit._steps import describe, is_built_in, restore
from plskit.classification.discriminant import Discriminant
from plskit.classification.model import ClassModel
from plskit.model import Model

# The shape of every field: p columns, m responses, A components, k held-out rows, K classes.
_SHAPES: dict[type, dict[str, str]] = {
    Components: {"x_mean": "p", "x_gain": "p", "y_mean": "m", "y_gain": "m", "score_norms": "A"}
    | {"x_explained": "A", "y_explained": "A", "W": "Ap", "P": "Ap", "R": "Ap", "Q": "Am"},
    Textbook: {"residual_sd": "m", "dof": "", "spe_mean": "", "spe_spread": ""},
    OutOfFold: {"independent": "", "rmse": "m", "t2": "k", "spe": "k", "mass": "k", "errors": "km"},
    Discriminant: {"priors": "K", "doubt": "", "offsets": "K", "slopes": "AK"},
}
_EVIDENCE: dict[str, type] = {"textbook": Textbook, "out_of_fold": OutOfFold}


def _numbers(part: object) -> dict[str, Any]:
    """Return the numeric fields. JSON has no NaN or infinity, so those are written as text."""
    plain = {}
    for name in _SHAPES[type(part)]:
        values = np.asarray(getattr(part, name))
        if not np.isfinite(values).all():
            values = np.where(np.isfinite(values), values.astype(object), values.astype(str))
        plain[name] = values.tolist()
    return plain


def _built(kind: type, plain: dict[str, Any], sizes: dict[str, int]) -> Any:
    """Build a part from its fields, whose shapes must agree with the sizes met so far."""
    values = {}
    for name, axes in _SHAPES[kind].items():
        array: Array = np.array(plain[name], dtype=np.float64)
        shape = tuple(sizes.setdefault(axis, len(array)) for axis in axes)
        if array.shape != shape and (array.size or 0 not in shape):
            raise ValueError(f"{name} has shape {array.shape}, not {shape}")
        values[name] = (
            array.reshape(shape) if axes else plain[name] if name == "independent" else float(array)
        )
    return kind(**values)


def encode(model: Model) -> dict[str, Any]:
    """Return the model as lists, dictionaries, numbers and text."""
    if foreign := [step for step in model.steps if not is_built_in(step)]:
        raise ValueError(
            f"Cannot save the step {type(foreign[0]).__name__}: a model file holds only the steps "
            "of plskit.preprocess, and no code. Apply it outside the model, or pickle the model."
        )
    layout, evidence = model.layout, model.evidence
    plain = {
        "method": model.method,
        "n_rows": model.n_rows,
        "centered": model.centered,
        "skip_missing": model.skip,
        "most_missing": model.most_missing,
        "width": layout.width,
        "flat": layout.flat,
        **{name: _listed(getattr(layout, name)) for name in Layout.NAMES},
        "steps": [describe(step) for step in model.steps],
        "components": _numbers(model.components),
        "limits": None,
        "classifier": None,
    }
    for kind, cls in _EVIDENCE.items():
        if isinstance(evidence, cls):
            plain["limits"] = {"kind": kind} | _numbers(evidence)
    if isinstance(model, ClassModel):
        plain["classifier"] = _encode_classes(model.classes) | _numbers(model.discriminant)
    return plain


def _listed(names: Names | None) -> list[Any] | None:
    return None if names is None else list(names)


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
        "classes": labels,
        "class_type": "T" if classes.dtype.kind == "T" else classes.dtype.str,
    }


def decode(plain: dict[str, Any]) -> Model:
    """Undo `encode`, and make sure that the parts fit together."""
    sizes: dict[str, int] = {}
    components, limits = _built(Components, plain["components"], sizes), plain["limits"]
    steps, width = tuple(map(restore, plain["steps"])), int(plain["width"])
    names = [None if plain[name] is None else as_names(plain[name]) for name in Layout.NAMES]
    for given, size in zip(names, (width, sizes["p"], sizes["m"]), strict=True):
        if given is not None and len(given) != size:
            raise ValueError(f"{len(given)} labels stand for {size} columns")
    if not steps and width != sizes["p"]:
        raise ValueError(f"width is {width}, not {sizes['p']}")
    model = Model(
        method=choice(plain["method"], "method", ("pls", "pcr", "pca", "opls")),
        components=components,
        n_rows=float(plain["n_rows"]),
        centered=bool(plain["centered"]),
        skip=bool(plain["skip_missing"]),
        layout=Layout(width, names[0], names[1], names[2], bool(plain["flat"])),
        steps=steps,
        most_missing=float(plain["most_missing"]),
        evidence=limits and _built(_EVIDENCE[limits["kind"]], limits, sizes),
    )
    if (classifier := plain["classifier"]) is None:
        return model
    labels, dtype = classifier["classes"], np.dtype(classifier["class_type"])
    labels = [label.encode("latin-1") for label in labels] if dtype.kind == "S" else labels
    return ClassModel.of(
        model,
        classes=np.array(labels, dtype=dtype),
        discriminant=_built(Discriminant, classifier, sizes | {"K": len(labels)}),
    )

"""Labels and classes, to and from the plain data of a model file."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plskit._data.axis import Axis, written
from plskit._data.labels import Names, Pair, are_pairs, as_names, by_block
from plskit._data.numerals import PLAIN

_EXACT_INTEGERS = 2**53  # JSON tools round larger ones


def encode_labels(labels: Iterable[Any] | None) -> list[Any] | None:
    """Return labels as JSON holds them. A pair is a list."""
    return None if labels is None else list(map(_encode_label, labels))


def _encode_label(label: Any) -> Any:
    if isinstance(label, Pair):
        return list(map(_encode_label, label))
    return {"integer": str(label)} if type(label) is int and abs(label) > _EXACT_INTEGERS else label


def _decode_label(label: Any) -> Any:
    if isinstance(label, list):
        return Pair(*map(_decode_label, label))
    return int(label["integer"]) if isinstance(label, dict) else label


def encode_axis(axis: Axis | None) -> dict[str, Any]:
    """Return what was decided about the labels, and about those of each block."""
    if axis is None:
        return {"affixes": list(PLAIN), "spectra": False}
    blocks = {"blocks": list(map(encode_axis, axis.blocks.values()))} if axis.blocks else {}
    return {"affixes": list(axis.affixes), "spectra": bool(axis.are_spectra)} | blocks


def decode_axis(plain: dict[str, Any], names: Names) -> Axis:
    """Undo `encode_axis`."""
    before, after = plain["affixes"]
    axis = written(names, (before, after), plain["spectra"])
    if not are_pairs(names):
        return axis
    blocks = zip(by_block(names).items(), plain["blocks"], strict=True)
    return replace(
        axis, blocks={name: decode_axis(own, labels) for (name, (_, labels)), own in blocks}
    )


def decode_names(labels: list[Any] | None, count: int) -> Names | None:
    """Undo `encode_labels` for so many columns."""
    if labels is None:
        return None
    if len(labels) != count:
        raise ValueError(f"{len(labels)} labels stand for {count} columns")
    return as_names(list(map(_decode_label, labels)))


def encode_classes(classes: NDArray[Any]) -> dict[str, Any]:
    """Return the classes with their type."""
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
        "classes": encode_labels(labels),
        "class_type": "T" if classes.dtype.kind == "T" else classes.dtype.str,
    }


def decode_classes(plain: dict[str, Any]) -> NDArray[Any]:
    """Undo `encode_classes`."""
    labels = list(map(_decode_label, plain["classes"]))
    dtype = np.dtype(plain["class_type"])
    if dtype.kind == "S":
        labels = [label.encode("latin-1") for label in labels]
    return np.array(labels, dtype=dtype)

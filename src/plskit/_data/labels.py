"""Labels as plain text and numbers."""

from collections.abc import Sequence
from functools import lru_cache
from math import isfinite
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Pair(NamedTuple):
    """The label of a column of a table in blocks."""

    block: Label
    column: Label

    def __repr__(self) -> str:
        return repr(tuple(self))


type Label = str | int | float | Pair
type Names = tuple[Label, ...]


def as_names(labels: Any) -> Names:
    """Return labels as text and numbers, which any file or plot can hold."""
    labels = labels.tolist() if hasattr(labels, "tolist") else labels
    kinds = set(map(type, labels))
    if kinds <= {str, int, Pair} or (kinds == {float} and isfinite(sum(labels))):
        return tuple(labels)
    plain = (label.item() if isinstance(label, np.number) else label for label in labels)
    return tuple(
        label if isinstance(label, int | float) and label - label == 0 else str(label)
        for label in plain
    )


def are_pairs(labels: Names | None) -> bool:
    """Tell whether these are the labels of a table in blocks."""
    return labels is not None and len(labels) > 0 and isinstance(labels[0], Pair)


@lru_cache(maxsize=64)
def by_block(labels: Names) -> dict[Label, tuple[NDArray[np.intp], Names]]:
    """Return each block's positions among pairs, with the labels of its own columns."""
    blocks: dict[Label, dict[int, Label]] = {}
    for position, label in enumerate(labels):
        assert isinstance(label, Pair)
        blocks.setdefault(label.block, {})[position] = label.column
    return {name: (np.array(list(own)), tuple(own.values())) for name, own in blocks.items()}


@lru_cache(maxsize=64)
def as_pairs(block: Label, columns: Names) -> Names:
    """Return the labels of one block's columns."""
    return tuple(Pair(block, column) for column in columns)


def listing(labels: Sequence[object], most: int = 5) -> str:
    """Return the first few labels, for a message."""
    more = f" and {len(labels) - most} more" if len(labels) > most else ""
    return ", ".join(map(repr, labels[:most])) + more

"""Labels as plain text and numbers."""

from collections.abc import Sequence
from math import isfinite
from typing import Any

import numpy as np

type Label = str | int | float
type Names = tuple[Label, ...]


def as_names(labels: Any) -> Names:
    """Return labels as text and numbers, which any file or plot can hold."""
    labels = labels.tolist() if hasattr(labels, "tolist") else labels
    kinds = set(map(type, labels))
    if kinds <= {str, int} or (kinds == {float} and isfinite(sum(labels))):
        return tuple(labels)
    plain = (label.item() if isinstance(label, np.number) else label for label in labels)
    return tuple(
        label if isinstance(label, int | float) and label - label == 0 else str(label)
        for label in plain
    )


def listing(labels: Sequence[object], most: int = 5) -> str:
    """Return the first few labels, for a message."""
    more = f" and {len(labels) - most} more" if len(labels) > most else ""
    return ", ".join(map(repr, labels[:most])) + more

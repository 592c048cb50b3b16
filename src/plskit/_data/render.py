"""Results that print as a table and convert to a dataframe."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plskit._data.labels import Names

Columns = dict[str, Any]


class Printable:
    """A result whose printed form is also what a prompt or a notebook shows."""

    def __repr__(self) -> str:
        return str(self)


def _cell(value: object) -> str:
    if isinstance(value, float | np.floating):
        return "-" if np.isnan(value) else f"{value:#.4g}".rstrip(".")
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    text = str(value)
    return text if text.isprintable() else repr(text)


def render(columns: Mapping[str, Any], most: int = 40) -> str:
    """Lay out columns of equal length, leaving out the middle of a long table."""
    count = len(next(iter(columns.values())))
    shown = range(count) if count <= most else [*range(most // 2), None, *range(-most // 2, 0)]
    laid_out = []
    for title, values in columns.items():
        cells = [_cell(title), *("..." if i is None else _cell(values[i]) for i in shown)]
        width = max(map(len, cells))
        text = count and isinstance(values[0], str)
        laid_out.append([cell.ljust(width) if text else cell.rjust(width) for cell in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*laid_out, strict=True))


def titles(names: Names | None, count: int, prefix: str) -> list[str]:
    """Return a distinct text for each column: its name, or else the prefix and its number."""
    if names is None:
        return [prefix] if count == 1 else [f"{prefix}{j}" for j in range(count)]
    texts = list(map(str, names))
    return texts if len(set(texts)) == count else [f"{t} ({j})" for j, t in enumerate(texts)]


def per_response(title: str, values: NDArray[Any], names: Names | None) -> Columns:
    """Return one column for each response of values (k,) or (k, m)."""
    values = values if values.ndim == 2 else values[:, None]
    if values.shape[1] == 1:
        return {title: values[:, 0]}
    labels = titles(names, values.shape[1], "y")
    return {f"{title} {label}": column for label, column in zip(labels, values.T, strict=True)}


def row_labels(rows: Any, count: int) -> NDArray[Any]:
    """Return the rows' labels, or their numbers, in a form that any dataframe accepts."""
    labels = np.arange(count) if rows is None else np.asarray(rows)
    return np.array([str(label) for label in labels]) if labels.dtype == object else labels


def plural(count: int | np.integer[Any], noun: str) -> str:
    """Return the count with its noun."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

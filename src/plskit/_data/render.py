"""The one place that lays results out, as text and as HTML."""

from collections.abc import Iterator
from html import escape
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plskit._data.labels import Names, are_pairs

type Columns = dict[str, Any]


class Table(NamedTuple):
    """Columns of equal length. Of more than `most` rows, the middle is left out."""

    columns: Columns
    most: int = 20

    def cells(self) -> Iterator[tuple[list[str], bool]]:
        """Yield each column as texts, with its title first, and whether it holds words."""
        count = len(next(iter(self.columns.values())))
        half = self.most // 2
        shown = range(count) if count <= self.most else [*range(half), None, *range(-half, 0)]
        for title, values in self.columns.items():
            cells = ["..." if i is None else _cell(values[i]) for i in shown]
            yield [_cell(title), *cells], count > 0 and isinstance(values[0], str)


type Shown = list[str | Table]


class Printable:
    """A result that says what it shows, and leaves the layout to this class."""

    def shown(self) -> Shown:
        """Return the lines of text and the tables to show, in order."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(map(as_text, self.shown()))

    def _repr_html_(self) -> str:
        # The classes keep a notebook from reading a label with dollar signs as mathematics.
        body = "".join(map(_as_html, self.shown()))
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _cell(value: object) -> str:
    if isinstance(value, float | np.floating):
        return "-" if np.isnan(value) else f"{value:#.4g}".rstrip(".")
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    return printable(label_text(value))


def printable(text: str) -> str:
    """Return a user's text so that it cannot break a line or steer a terminal."""
    return text if text.isprintable() else repr(text)


def label_text(label: object) -> str:
    """Return a label as text, and a time without the digits that are zero."""
    if isinstance(label, np.datetime64):
        return str(np.datetime_as_string(label, unit="auto"))
    return str(label)


def as_text(part: str | Table) -> str:
    """Lay out a line or a table."""
    if isinstance(part, str):
        return part
    columns = []
    for cells, are_words in part.cells():
        width = max(map(len, cells))
        columns.append([cell.ljust(width) if are_words else cell.rjust(width) for cell in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def _as_html(part: str | Table) -> str:
    if isinstance(part, str):
        return "".join(f"<div>{escape(line)}</div>" for line in part.splitlines())
    columns = []
    for (title, *cells), are_words in part.cells():
        style = f'style="text-align: {"left" if are_words else "right"}"'
        body = [f"<td {style}>{escape(cell)}</td>" for cell in cells]
        columns.append([f"<th {style}>{escape(title)}</th>", *body])
    head, *rows = (f"<tr>{''.join(line)}</tr>" for line in zip(*columns, strict=True))
    return f"<table><thead>{head}</thead><tbody>{''.join(rows)}</tbody></table>"


def as_notes(notes: tuple[str, ...]) -> list[str]:
    """Return a line for each note."""
    return [f"Note: {note}" for note in notes]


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
    """Return the rows' own labels, or their numbers."""
    if isinstance(rows, tuple) and are_pairs(rows):
        return np.fromiter(rows, dtype=object)
    return np.arange(count) if rows is None else np.asarray(rows)


def as_column(labels: NDArray[Any]) -> NDArray[Any]:
    """Return labels in a form that any dataframe accepts."""
    if labels.dtype != object:
        return labels
    if all(isinstance(label, int) for label in labels):
        return np.array(labels.tolist())
    return np.array(list(map(str, labels)))


def plural(count: int | np.integer[Any], noun: str) -> str:
    """Return the count with its noun."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

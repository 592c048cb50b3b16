"""Reading chunks into one condensed table per fold."""

from collections.abc import Iterable, Sequence
from copy import copy
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from plskit._data.arrays import Data, TableLike, read
from plskit._data.checks import check_aligned, check_finite
from plskit._data.frames import labelled
from plskit._data.layout import Layout
from plskit._data.options import are_counts, raw_weights
from plskit._engine.training import read_responses
from plskit._folds.dependence import dependence_in
from plskit._jobs.dealer import Dealer
from plskit._linalg.algebra import Array, Index
from plskit._linalg.condense import Condensed, Condenser
from plskit._linalg.matrix import dense, is_sparse, spans
from plskit.preprocess._chain import (
    Chain,
    StepsLike,
    step_name,
)
from plskit.preprocess._step import Examples

# (X, Y), perhaps followed by weights and groups.
type Chunk = Sequence[TableLike | None]
type Chunks = Iterable[Chunk]

MAX_BYTES = 1 << 29  # for the factors: 8,190 columns without folds, 2,588 with 10
_BUFFERS = 1 << 25  # entries
_HEAD = 600  # rows that wait until it is known whether they depend on each other
_NO_GAPS = "A summary cannot hold gaps: drop or fill those rows."


def check_width(p: int, m: int, folds: int | None) -> None:
    """Refuse more columns than the factors may take."""
    most = int(np.sqrt(MAX_BYTES / (8 * (folds or 1)))) - m - 1
    if p > most:
        raise ValueError(
            f"X has {p:,} columns, but a summary keeps a p × p factor per fold and takes at most "
            f"{most:,} here. Pass a memory-mapped or sparse X to pls or calibrate instead, or use "
            "fewer folds or a Columns step."
        )


class _Part:
    """One fold: a buffer of rows [1, D − origin], whose top holds the root of all earlier rows."""

    def __init__(self, width: int, folds: int, condenser: Condenser) -> None:
        self._condense = condenser
        self._filled = 0
        self._origin = np.zeros(width)
        # Condensing has a fixed cost that a longer buffer spreads, as far as memory allows.
        rows = min(max(12 * width, (1 << 19) // width), max(3 * width, _BUFFERS // (folds * width)))
        self._buffer = np.empty((width + 1 + rows, width + 1))

    @classmethod
    def starting_from(cls, earlier: Condensed) -> _Part:
        part = cls(len(earlier.origin), 1, Condenser())
        part._origin = earlier.origin
        part._filled = len(earlier.root)
        part._buffer[: part._filled] = earlier.root
        return part

    def add(self, X: Any, Y: Array, root: Array | None) -> None:
        p = X.shape[1]
        if len(Y) and not self._filled:
            self._origin = np.concatenate([X[0], Y[0]], dtype=np.float64)
        while len(Y):
            room = self._buffer[self._filled : self._filled + len(Y)]
            k = len(room)
            room[:, 0] = 1
            np.subtract(X[:k], self._origin[:p], out=room[:, 1 : p + 1])
            np.subtract(Y[:k], self._origin[p:], out=room[:, p + 1 :])
            if root is not None:
                room *= root[:k, None]
            X = X[k:]
            Y = Y[k:]
            root = None if root is None else root[k:]
            self._filled += k
            if self._filled == len(self._buffer):
                self.condensed()

    def condensed(self) -> Condensed:
        root = self._condense(self._buffer[: self._filled])
        self._filled = len(root)
        self._buffer[: len(root)] = root
        return Condensed(self._origin, root)


class _Rows(NamedTuple):
    X: Array
    Y: Array
    weights: Array | None


class Stream:
    """Takes chunks in turn, and deals their rows out to the folds."""

    def __init__(self, folds: int | None, preprocess: StepsLike) -> None:
        self.folds = folds
        self.steps = Chain.of(preprocess)
        if learning := self.steps.split_at_learning()[1]:
            raise ValueError(
                f"{step_name(learning.steps[0])} may learn from the rows, which one pass cannot "
                "do. Use steps that treat each row alone, such as SNV or MSC(reference=...), "
                "or apply the step to each chunk yourself."
            )
        self.layout: Layout | None = None
        self.m = 0
        self.n_rows = 0
        self.counted = True
        self._parts: list[_Part] = []
        self._unweighted: _Part | None = None
        self.y_range: Array | None = None
        self.dealer = Dealer(folds or 1)
        self.grouped = False
        self.found = ""  # the dependence that the first rows showed
        self.is_parted = False  # whether some of their replicates are in different folds
        self._head: list[_Rows] | None = [] if folds else None

    def parts(self) -> tuple[Condensed, ...]:
        """Return what each fold has received."""
        self._release_head()
        return tuple(part.condensed() for part in self._parts)

    def unweighted(self) -> Condensed | None:
        """Return the rows of positive weight as if each had the weight 1, if any had another."""
        return None if self._unweighted is None else self._unweighted.condensed()

    def add(self, chunk: Chunk, number: int) -> None:
        """Check a chunk and take it in. An error names the chunk."""
        if not isinstance(chunk, tuple | list) or not 2 <= len(chunk) <= 4:
            raise TypeError(
                f"Chunk {number} is no (X, Y) pair, but a {type(chunk).__name__}. "
                "Pass an iterable of pairs, such as [(X, Y)]."
            )
        try:
            self._add(*chunk)
        except (ValueError, TypeError) as error:
            raise type(error)(f"In chunk {number}, counting from 0: {error}") from error

    def _add(self, X: Any, Y: Any, weights: Any = None, groups: Any = None) -> None:
        layout = self.layout
        raw = read(X, "X", layout.axis if layout else None)
        if not raw.values.shape[0]:
            check_aligned(raw, "Y", len(Y), None)
            return
        responses = read_responses(Y, raw, layout.y_names if layout else None)
        layout = layout or self._begin(raw, responses)
        found = (raw.values.shape[1], responses.values.shape[1])
        expected = (layout.width, self.m)
        if found != expected:
            raise ValueError(
                f"X and Y have {found[0]} and {found[1]} columns, but the first chunk had "
                f"{expected[0]} and {expected[1]}. Give every chunk the same columns."
            )
        check_finite(responses, remedy=_NO_GAPS)
        Y = responses.values
        w = None if weights is None else raw_weights(weights, raw)
        labels = None if groups is None else self._labels(groups, raw)
        if w is not None and self._unweighted is None:
            self._unweighted = _Part.starting_from(reduce(add, self.parts()))
        self.y_range = widened(self.y_range, Y if w is None else Y[w > 0])
        self.counted &= w is None or are_counts(w)
        self.n_rows += len(Y) if w is None else int(np.count_nonzero(w))

        for rows in spans(len(Y), max(64, (1 << 17) // layout.width) * min(len(self._parts), 8)):
            piece = self.steps.apply(raw.take(rows))
            check_finite(piece, remedy=_NO_GAPS)
            block = dense(piece.values) if is_sparse(piece.values) else piece.values
            if self._unweighted is not None:
                used = slice(None) if w is None else w[rows] > 0
                self._unweighted.add(block[used], Y[rows][used], None)
            own = _Rows(block, Y[rows], None if w is None else w[rows])
            if self._head is not None and labels is None:
                self._head.append(own._replace(X=block.copy()))  # the caller may reuse a buffer
                if sum(len(waiting.Y) for waiting in self._head) >= _HEAD:
                    self._release_head()
            else:
                self._take(own, None if labels is None else labels[rows])

    def _release_head(self) -> None:
        """Look at the first rows, and deal in long stretches from now on if they call for that."""
        head, self._head = self._head, None
        if not head:
            return
        X = np.concatenate([rows.X[:_HEAD] for rows in head])[:_HEAD]
        Y = np.concatenate([rows.Y for rows in head])[:_HEAD]
        found = dependence_in(Data(X, "X"), Y, None)

        def parts_replicates(folds: Index) -> bool:
            return len(np.unique(found.units * len(self._parts) + folds)) > found.count

        plain = Dealer(len(self._parts))
        if parts_replicates(plain.deal(Y)) or found.order:
            self.found = found.describe()
            # A stretch holds whole samples, if their scans are adjacent and equally many.
            scans = max(round(plain.dealt / found.count), 1)
            self.dealer.stretch = max(plain.dealt // (len(self._parts) * scans), 1) * scans
            self.is_parted = parts_replicates(copy(self.dealer).deal(Y))
        for rows in head:
            self._take(rows, None)

    def _take(self, rows: _Rows, labels: Index | None) -> None:
        X, Y, weights = rows
        if labels is None:
            labels = self.dealer.deal(Y) if self.folds else np.zeros(len(Y), dtype=np.intp)
        if weights is not None:
            labels = np.where(weights > 0, labels, -1)
        for part, mine in zip(self._parts, self._choices(labels), strict=True):
            part.add(X[mine], Y[mine], None if weights is None else np.sqrt(weights[mine]))

    def _choices(self, labels: Index) -> list[Any]:
        """Return each fold's rows within a block, as slices where that spares a copy."""
        k = len(self._parts)
        if labels[0] >= 0 and np.array_equal(labels, (labels[0] + np.arange(len(labels))) % k):
            return [slice((fold - labels[0]) % k, None, k) for fold in range(k)]
        return [np.flatnonzero(labels == fold) for fold in range(k)]

    def _begin(self, raw: Data, responses: Data) -> Layout:
        raw = raw.decided()
        self.steps, first = self.steps.fit(Examples(raw.take(slice(1))))
        self.m = responses.values.shape[1]
        p = first.values.shape[1]
        k = self.folds or 1
        check_width(p, self.m, self.folds)
        condenser = Condenser()
        self._parts = [_Part(p + self.m, k, condenser) for _ in range(k)]
        self.layout = Layout.of(raw, first, responses)
        return self.layout

    def _labels(self, groups: Any, X: Data) -> Index:
        """Return the fold that each row's group gives it."""
        groups, index, _ = labelled(groups)
        codes = np.asarray(groups)
        self.grouped = True
        if codes.ndim != 1 or codes.dtype.kind not in "iu":
            raise ValueError("groups must hold one whole number for each row. Number the groups.")
        check_aligned(X, "groups", len(codes), index)
        folds = np.array(self.folds or 1, dtype=f"{codes.dtype.kind}8")
        return np.asarray(codes % folds, dtype=np.intp)


def widened(y_range: Array | None, Y: Array | None) -> Array | None:
    """Return the least and the largest responses (2, m), once these (k, m) are included."""
    if Y is None or not len(Y):
        return y_range
    by_response = (Y if y_range is None else np.vstack([y_range, Y])).T.copy()
    return np.array([by_response.min(axis=1), by_response.max(axis=1)])

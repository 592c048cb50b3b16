"""From raw rows to the processed ones that the components apply to."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plskit._core.components import Components
from plskit._core.method import Method
from plskit._core.scorer import Scorer
from plskit._data.arrays import Data, TableLike, UnusableRows, read
from plskit._data.axis import Axis
from plskit._data.frames import labelled
from plskit._data.render import plural
from plskit._engine.single import Fit
from plskit._engine.training import Layout
from plskit._linalg.algebra import EPS, Array, Index, Mask, safe_length
from plskit._linalg.matrix import SMALL
from plskit.preprocess._chain import Chain


class _Part(NamedTuple):
    """A predictor that takes some of the raw `columns`, and the labels to ask a dataframe for."""

    predictor: Predictor
    columns: Index
    axis: Axis | None


@dataclass(frozen=True, eq=False)
class Predictor:
    """The fitted steps and components, with the labels of what goes in and comes out."""

    method: Method
    scorer: Scorer
    centered: bool
    layout: Layout
    chain: Chain

    @classmethod
    def of(cls, fit: Fit) -> Predictor:
        """Take from a fit all but its training rows."""
        training = fit.training
        return cls(
            fit.recipe.method, fit.scorer, fit.recipe.center, training.layout, training.steps
        )

    @property
    def components(self) -> Components:
        """The components."""
        return self.scorer.components

    def intake(
        self, X: TableLike, only_selected: bool | None = None, forgiving: bool = False
    ) -> tuple[Predictor, Data]:
        """Read raw rows. Return them in the order of training, with the predictor that takes them.

        A dataframe needs only the columns that the steps use. With `only_selected`, the default of
        a sparse model, it needs only those that count towards the scores.
        """
        width, is_sparse = self.layout.width, self.scorer.is_sparse
        if type(X) is np.ndarray and not is_sparse:
            return self, self._whole(read(X, "X", as_row=width > 1, forgiving=forgiving))
        only_selected = is_sparse if only_selected is None else only_selected
        part = self._selecting if only_selected else self._modelling
        wanted = part.axis
        if takes_any_axis := bool(self.chain and self.chain.steps[0].any_axis):
            X = labelled(X, alone=True).value
            wanted = self.chain.steps[0].wanted_from(X)
        data = read(X, "X", wanted, as_row=width > 1, forgiving=forgiving, alone=True)
        is_panel = is_sparse and only_selected and data.columns is None
        if takes_any_axis and data.columns:
            return part.predictor, data
        if data.values.shape[1] == len(part.columns) and (is_panel or (wanted and data.columns)):
            return part.predictor, data._replace(columns=part.predictor.layout.x_names)
        data = self._whole(data)
        if is_sparse and only_selected:
            return part.predictor, data.only(part.columns)
        return self, data

    def _whole(self, data: Data) -> Data:
        n, p = data.values.shape
        width, names = self.layout.width, self.layout.x_names
        if p != width:
            remedy = "Its samples seem to be in columns: transpose it." if n == width else ""
            raise ValueError(
                f"X has {plural(p, 'column')} but the model was fitted on {width:,}. "
                + (remedy or "Pass the same raw columns, with one row per sample.")
            )
        return data if names is None else data._replace(columns=names)

    @cached_property
    def selected(self) -> Mask:
        """The raw columns (p,) that count towards the scores."""
        return self.chain.used(np.asarray(self.components.W.any(axis=0)), self.layout.width)

    @cached_property
    def _modelling(self) -> _Part:
        return self._part(None, self.scorer)

    @cached_property
    def _selecting(self) -> _Part:
        needed = np.asarray(self.components.W.any(axis=0))
        if needed.all() or not needed.any():
            return self._modelling
        return self._part(needed, self.scorer.on_selected)

    def _part(self, needed: Mask | None, scorer: Scorer) -> _Part:
        chain, used = self.chain.narrowed(needed)
        axis = self.layout.axis
        columns = np.arange(self.layout.width) if used is None else np.flatnonzero(used)
        if used is None and needed is None:
            return _Part(self, columns, axis)
        own = axis.take(columns) if axis else None
        layout = replace(
            self.layout, width=len(columns), x_names=own.labels if own else None, axis=own
        )
        can_be_told = axis and len(set(axis.labels)) == len(axis.labels)
        predictor = replace(self, scorer=scorer, layout=layout, chain=chain)
        return _Part(predictor, columns, own if can_be_told else axis)

    def each_usable(
        self, data: Data, measure: Callable[[Data], tuple[Array, ...]]
    ) -> tuple[list[Array], NDArray[np.object_]]:
        """Measure the rows after preprocessing. Those that cannot be get NaN, and a reason (n,)."""
        n = data.values.shape[0]
        reasons = np.full(n, "", dtype=object)
        numbered = data._replace(rows=None)
        parts = []
        for block in self._blocks(numbered):
            rows = np.arange(n) if block.rows is None else np.asarray(block.rows)
            while True:
                try:
                    parts.append(measure(self._after_steps(block)))
                    break
                except UnusableRows as error:
                    unusable = np.isin(rows, error.rows)
                    reason = error.reason
                except ValueError:  # a foreign step cannot say which rows it refuses
                    unusable = ~np.isfinite(block.values.sum(axis=1))
                    reason = "missing or infinite values"
                    if not unusable.any():
                        raise
                reasons[rows[unusable]] = f"cannot be scored: {reason}"
                block = block._replace(rows=rows).take(np.flatnonzero(~unusable))
                rows = rows[~unusable]
        measured = [joined(list(part)) for part in zip(*parts, strict=True)]
        if len(measured[0]) < n:
            places = np.where(reasons == "", np.cumsum(reasons == "") - 1, -1)
            blank = (np.full((1, *M.shape[1:]), np.nan) for M in measured)
            measured = [np.concatenate(pair)[places] for pair in zip(measured, blank, strict=True)]
        return measured, reasons

    def _after_steps(self, data: Data) -> Data:
        if self.chain and not data.values.shape[0]:  # foreign steps tend to refuse an empty table
            return Data(np.zeros((0, len(self.components.x_mean))), data.name)
        return self.chain.apply(data)

    def processed(self, data: Data) -> Iterator[Data]:
        """Yield the rows after preprocessing, in blocks if that would otherwise copy them all."""
        yield from map(self._after_steps, self._blocks(data))

    def _blocks(self, data: Data) -> Iterable[Data]:
        if not (self.chain and self.chain.in_blocks):
            return [data]
        p = data.values.shape[1]
        # Steps may widen the rows, as a kernel does.
        return data.pieces(SMALL * p // max(p, len(self.components.x_mean)))

    def leverage(self, t2: Array) -> Array:
        """Return the leverage of rows with this T²."""
        n = self.components.n_rows
        return self.centered / n + t2 / (n - 1)

    @cached_property
    def spe_floor(self) -> float:
        """The SPE that rounding alone can leave when the components span all of X."""
        c = self.components
        deviations = c.score_norms / np.sqrt(c.n_rows)
        modelled = safe_length(deviations * safe_length(c.P))
        size = np.hypot(modelled, safe_length(c.x_mean * c.x_gain))
        weakest = deviations.min() if len(deviations) else 0.0
        # A millionth of the weakest score is no news, and a fast route may leave that much.
        return float((1e-6 * weakest + 64 * EPS * size) ** 2)

    def heading(self, what: str) -> str:
        """Describe the model in a line or two, calling it `what`."""
        c = self.components
        count, m = c.Q.shape
        size = plural(count, "component")
        if self.method.splits_orthogonal and count:
            size = f"1 predictive and {plural(count - 1, 'orthogonal component')}"
        shape = [f"{c.n_rows:,.0f} rows", plural(self.layout.width, "column")]
        if m:
            shape.append(plural(m, "response"))
        text = f"{self.method.name.upper()} {what}: {size}; {', '.join(shape)}"
        lines = [text, f"Preprocessing: {self.chain}"] if self.chain else [text]
        remarks = [step.remark for step in self.chain.steps if step.remark]
        return "\n".join(lines + remarks)


def joined(parts: list[Array]) -> Array:
    """Put blocks of rows together, without copying a single one."""
    return parts[0] if len(parts) == 1 else np.concatenate(parts)

"""`summarize`: one pass over data of any length, from which models and their validation follow."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Literal, NamedTuple

import numpy as np

from plskit._core.method import PCR, PLS, Method
from plskit._core.scaling import Scale, is_constant
from plskit._data.arrays import Data
from plskit._data.layout import Layout
from plskit._data.options import Progress, watched, whole
from plskit._data.render import Printable, Shown, plural
from plskit._engine.fit import Fit
from plskit._engine.recipe import FitOptions, Recipe, method_named
from plskit._engine.splits import Splits
from plskit._engine.training import TrainingSet
from plskit._folds.dependence import Dependence
from plskit._folds.folds import Folds
from plskit._jobs.stream import Chunks, Stream, widened
from plskit._linalg.algebra import Array, safe_length
from plskit._linalg.condense import Condensed
from plskit._model.constants import find_constants
from plskit._model.decomposition import Decomposition, decompose
from plskit._model.evidence import Textbook
from plskit._model.model import Model
from plskit._validation.curve import ValidationCurve
from plskit._validation.study import Study
from plskit.preprocess._chain import Chain, StepsLike


@dataclass(frozen=True, eq=False, repr=False)
class Summary(Printable):
    """All that PLS and PCR need of a data set, in a size that does not depend on its rows.

    ``a + b`` summarises the rows of `a` and then those of `b`, and leaves both as they were.
    ``sum(summaries)`` works too.

    Attributes
    ----------
    n_rows : int
        The rows of positive weight.
    """

    n_rows: int
    parts: tuple[Condensed, ...]  # one per fold; none if there are no rows
    folds: int | None
    layout: Layout | None
    n_responses: int
    steps: Chain
    counted: bool  # whether the weights are all whole numbers
    dealt: int | None  # the rows or runs dealt out so far; None if groups set the folds
    unweighted: Condensed | None  # the same rows without their weights, if they had any
    y_range: Array | None
    remarks: tuple[str, ...] = ()  # on rows that depend on each other

    @classmethod
    def of(cls, stream: Stream) -> Summary:
        """Take over what a stream has received."""
        parts = stream.parts()
        remarks = []
        if stream.found:
            effect = "Some lie in different folds" if stream.is_parted else "Their ends touch"
            remarks.append(
                f"Among the first rows, {stream.found}, so the folds take long stretches in turn. "
                f"{effect}, which flatters the model. Give the chunks groups to set the folds."
            )
        return cls(
            n_rows=stream.n_rows,
            parts=parts,
            remarks=tuple(remarks),
            folds=stream.folds,
            layout=stream.layout,
            n_responses=stream.m,
            steps=stream.steps,
            counted=stream.counted,
            dealt=None if stream.grouped else stream.dealer.dealt // stream.dealer.stretch,
            unweighted=stream.unweighted(),
            y_range=stream.y_range,
        )

    def __add__(self, other: Summary) -> Summary:
        if not isinstance(other, Summary):
            return NotImplemented
        if self.layout is None or other.layout is None:
            return other if self.layout is None else self
        ours, theirs = self.layout, other.layout
        for what, same in [
            ("folds", self.folds == other.folds),
            (
                "numbers of columns",
                (ours.width, self.n_responses) == (theirs.width, other.n_responses),
            ),
            ("column names", _agree(ours.x_names, theirs.x_names)),
            ("response names", _agree(ours.y_names, theirs.y_names)),
            ("preprocessing", _settings(self.steps) == _settings(other.steps)),
        ]:
            if not same:
                raise ValueError(
                    f"These summaries differ in their {what}, so they cannot be added. "
                    "Summarise the same columns, in the same order, with the same options."
                )
        # The deal goes on where it stopped, so that small batches fill every fold.
        dealt = None if self.dealt is None or other.dealt is None else self.dealt + other.dealt
        turn = 0 if dealt is None else -(self.dealt or 0) % len(self.parts)
        weighted = self.unweighted or other.unweighted
        named = {
            name: getattr(theirs, name) for name in Layout.NAMES if getattr(ours, name) is None
        }
        return replace(
            self,
            layout=replace(ours, **named),
            dealt=dealt,
            n_rows=self.n_rows + other.n_rows,
            parts=tuple(map(add, self.parts, other.parts[turn:] + other.parts[:turn], strict=True)),
            counted=self.counted and other.counted,
            unweighted=self.each_once() + other.each_once() if weighted else None,
            y_range=widened(self.y_range, other.y_range),
            remarks=self.remarks or other.remarks,
        )

    def each_once(self) -> Condensed:
        """Return all the rows, as if each had the weight 1."""
        return self.unweighted or reduce(add, self.parts)

    def __radd__(self, other: Literal[0]) -> Summary:
        return self if other == 0 else NotImplemented

    def pls(
        self,
        n_components: int,
        *,
        center: bool = True,
        scale: Scale = False,
        scale_y: Scale = False,
    ) -> Model:
        """Return the `Model` that `plskit.pls` would fit to all the rows, with textbook limits."""
        return self._fit(PLS, n_components, FitOptions(center=center, scale=scale, scale_y=scale_y))

    def pcr(
        self,
        n_components: int,
        *,
        center: bool = True,
        scale: Scale = False,
        scale_y: Scale = False,
    ) -> Model:
        """Return the `Model` that `plskit.pcr` would fit to all the rows, with textbook limits."""
        return self._fit(PCR, n_components, FitOptions(center=center, scale=scale, scale_y=scale_y))

    def cross_validate(
        self,
        max_components: int | None = None,
        *,
        method: Literal["pls", "pcr"] = "pls",
        center: bool = True,
        scale: Scale = False,
        scale_y: Scale = False,
    ) -> ValidationCurve:
        """Return RMSECV and Q² over the summary's folds, with no second pass over the data.

        The arguments are those of `plskit.cross_validate`.
        """
        parts = [part for part in self.parts if len(part.root)]
        if len(parts) < 2:
            raise ValueError(
                "This summary has rows in fewer than 2 folds. Use summarize(..., folds=10)."
            )
        options = FitOptions(center=center, scale=scale, scale_y=scale_y)
        recipe = Recipe.of(method_named(method), options)
        training, sizes, _ = self._stand_in(parts, recipe)
        splits = Splits.of_labels(np.repeat(np.arange(len(parts)), sizes))
        study = Study(
            training, recipe, Folds(splits, Dependence(np.arange(splits.n)), remarks=self.remarks)
        )
        return ValidationCurve(**vars(study.validate(study.counts_to_try(max_components)).cv))

    def _stand_in(self, parts: list[Condensed], recipe: Recipe) -> _StandIn:
        if self.layout is None or self.n_rows < 2:
            raise ValueError(
                f"This summary has {plural(self.n_rows, 'row')}. A fit needs at least 2."
            )
        origins = np.sort([part.origin for part in parts], axis=0)
        origin = origins[len(parts) // 2] * recipe.center
        tables, weights = zip(*(part.rows(origin) for part in parts), strict=True)
        table = np.vstack(tables)
        w = np.concatenate(weights)
        w *= (round(w.sum()) if self.counted else self.n_rows) / w.sum()
        middle = w @ table / w.sum()
        norms = safe_length((table - middle).T * np.sqrt(w))
        constant = is_constant(norms, w.sum(), np.abs(origin + middle)) & (norms > 0)
        table[:, constant] = middle[constant]
        p = len(origin) - self.n_responses
        training = TrainingSet(
            X=Data(table[:, :p].copy(), "X", self.layout.variable_names),
            Y=table[:, p:].copy(),
            weights=w,
            layout=self.layout,
            steps=self.steps,
            condensed=True,
            # The rows were rounded where they lay, and again as differences from the origin.
            offset=np.abs(origin[:p]) + 16 * np.abs(middle[:p]),
        )
        return _StandIn(training, list(map(len, tables)), origin)

    def _fit(self, method: Method, n_components: int, options: FitOptions) -> Model:
        recipe = Recipe.of(method, options)
        training, _, origin = self._stand_in(
            [reduce(add, self.parts)] if self.parts else [], recipe
        )
        fitted = decompose(training, recipe, n_components).fit
        # Limits are for new rows of any weight.
        evidence = self._textbook(fitted if self.counted else self._unweighted_fit(fitted, origin))
        c = fitted.components
        p = training.shape[1]
        moved = replace(
            c, n_rows=c.n_rows.round(), x_mean=c.x_mean + origin[:p], y_mean=c.y_mean + origin[p:]
        )
        constants = find_constants(
            Data(training.X.values + origin[:p], "X"), training.row_weights, c
        )
        predictor = replace(fitted.predictor, components=moved)
        return Model(predictor, evidence, constants, y_range=self.y_range)

    def _unweighted_fit(self, fitted: Fit, origin: Array) -> Fit:
        """Return the same components, with stand-ins for the rows as if each had the weight 1."""
        plain, _, plain_origin = self._stand_in([self.each_once()], fitted.recipe)
        x_shift, y_shift = np.split(plain_origin - origin, [plain.shape[1]])
        plain = replace(plain, X=Data(plain.X.values + x_shift, "X"), Y=plain.Y + y_shift)
        return replace(fitted, training=plain, scores=None)

    @staticmethod
    def _textbook(fitted: Fit) -> Textbook:
        # The rows are gone, so the spread of SPE comes from normal theory: its variance is 2‖C‖².
        E = Decomposition(fitted).E * np.sqrt(fitted.training.row_weights)[:, None]
        E = E / (np.linalg.norm(E) or 1)
        return replace(Textbook.of(fitted), spe_spread=float(np.sqrt(2) * np.linalg.norm(E @ E.T)))

    def shown(self) -> Shown:
        """Return the lines and tables to print."""
        if self.layout is None:
            return ["Summary of no rows"]
        text = f"Summary of {plural(self.n_rows, 'row')}, {plural(self.layout.width, 'column')}"
        text += f", {plural(self.n_responses, 'response')}"
        return [f"{text}, in {self.folds} folds" if self.folds else text]


class _StandIn(NamedTuple):
    """A few weighted rows, measured from `origin`, that stand for parts. Each part has `sizes`."""

    training: TrainingSet
    sizes: list[int]
    origin: Array


def _agree(ours: object, theirs: object) -> bool:
    return ours is None or theirs is None or ours == theirs


def summarize(
    chunks: Chunks,
    folds: int | None = None,
    *,
    preprocess: StepsLike = (),
    progress: Progress = None,
) -> Summary:
    """Summarise a stream of rows in one pass.

    Parameters
    ----------
    chunks : iterable of (X, Y), (X, Y, weights) or (X, Y, weights, groups)
        X is (k, p) and Y is (k, m) or (k,), for any k. `weights` may be None. `groups` holds whole
        numbers, and a row goes to the fold that is its group modulo `folds`.
    folds : int, optional
        Keep this many folds apart, for `Summary.cross_validate`. Without groups, rows are dealt
        out in turn, and adjacent rows with equal responses stay together as replicates. If the
        first rows depend on each other, the folds take long stretches in turn.
    preprocess : sequence of steps, optional
        Built-in steps that treat each row alone.
    progress : callable, optional
        Wraps `chunks`, as ``tqdm`` does.

    Returns
    -------
    Summary

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> X, fat = meat.X, meat.Y[:, 1]
    >>> summary = plskit.summarize([(X[:100], fat[:100]), (X[100:], fat[100:])])
    >>> summary.pls(10).predict(X[:3]).round(1)
    array([18.7, 37.8, 11. ])
    """
    if not isinstance(chunks, Iterable):
        raise TypeError(f"chunks must be an iterable of (X, Y) pairs, not {type(chunks).__name__}.")
    stream = Stream(None if folds is None else whole(folds, "folds", 2), preprocess)
    for number, chunk in enumerate(watched(chunks, progress)):
        stream.add(chunk, number)
    return Summary.of(stream)


def _settings(chain: Chain) -> list[object]:
    return [(step.saved_as, step.state()) for step in chain.steps]

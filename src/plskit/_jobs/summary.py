"""`summarize`: one pass over data of any length, from which models and their validation follow."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any, Literal

import numpy as np

from plskit._core.scaling import Scale, is_constant
from plskit._data.arrays import Data
from plskit._data.options import Progress, watched, whole
from plskit._data.render import Printable, plural
from plskit._engine.training import FitOptions, Layout, Problem, check_settings
from plskit._jobs.stream import Stream
from plskit._linalg.algebra import Array, safe_length
from plskit._linalg.condense import Condensed
from plskit._model.constants import find_constants
from plskit._model.decomposition import Decomposition
from plskit._model.evidence import Textbook
from plskit._model.fitting import fit_as_asked
from plskit._model.model import Model
from plskit._validation.cross_validation import component_count, validate
from plskit._validation.curve import ValidationCurve
from plskit._validation.folds import Folds
from plskit.preprocess._chain import Chain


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
    _parts: tuple[Condensed, ...]  # one per fold; none if there are no rows
    _folds: int | None
    _layout: Layout | None
    _m: int
    _steps: Chain
    _counted: bool  # whether the weights are all whole numbers
    _dealt: int | None  # the rows or runs dealt out so far; None if groups set the folds
    _unweighted: Condensed | None  # the same rows without their weights, if they had any

    @classmethod
    def _of(cls, stream: Stream) -> "Summary":
        return cls(
            stream.n_rows,
            stream.parts(),
            stream.folds,
            stream.layout,
            stream.m,
            stream.steps,
            stream.counted,
            None if stream.grouped else int(stream.dealt),
            stream.unweighted(),
        )

    def __add__(self, other: "Summary") -> "Summary":
        if not isinstance(other, Summary):
            return NotImplemented
        if self._layout is None or other._layout is None:
            return other if self._layout is None else self
        ours, theirs = self._layout, other._layout
        for what, same in [
            ("folds", self._folds == other._folds),
            ("numbers of columns", (ours.width, self._m) == (theirs.width, other._m)),
            ("column names", _agree(ours.x_names, theirs.x_names)),
            ("response names", _agree(ours.y_names, theirs.y_names)),
            ("preprocessing", self._steps.states() == other._steps.states()),
        ]:
            if not same:
                raise ValueError(
                    f"These summaries differ in their {what}, so they cannot be added. "
                    "Summarise the same columns, in the same order, with the same options."
                )
        # The deal goes on where it stopped, so that small batches fill every fold.
        dealt = None if self._dealt is None or other._dealt is None else self._dealt + other._dealt
        turn = 0 if dealt is None else -(self._dealt or 0) % len(self._parts)
        weighted = self._unweighted or other._unweighted
        named = {
            name: getattr(theirs, name) for name in Layout.NAMES if getattr(ours, name) is None
        }
        return replace(
            self,
            _layout=replace(ours, **named),
            _dealt=dealt,
            n_rows=self.n_rows + other.n_rows,
            _parts=tuple(map(add, self._parts, other._parts[turn:] + other._parts[:turn])),
            _counted=self._counted and other._counted,
            _unweighted=self._each_once() + other._each_once() if weighted else None,
        )

    def _each_once(self) -> Condensed:
        return self._unweighted or reduce(add, self._parts)

    def __radd__(self, other: Literal[0]) -> "Summary":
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
        return self._fit(
            "pls", n_components, FitOptions(center=center, scale=scale, scale_y=scale_y)
        )

    def pcr(
        self,
        n_components: int,
        *,
        center: bool = True,
        scale: Scale = False,
        scale_y: Scale = False,
    ) -> Model:
        """Return the `Model` that `plskit.pcr` would fit to all the rows, with textbook limits."""
        return self._fit(
            "pcr", n_components, FitOptions(center=center, scale=scale, scale_y=scale_y)
        )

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
        parts = [part for part in self._parts if len(part.root)]
        if len(parts) < 2:
            raise ValueError(
                "This summary has rows in fewer than 2 folds. Use summarize(..., folds=10)."
            )
        options = FitOptions(center=center, scale=scale, scale_y=scale_y)
        problem, sizes, _ = self._stand_in(parts, method, options)
        folds = Folds(np.repeat(np.arange(len(parts)), sizes), len(parts))
        cv = validate(problem, folds, component_count(problem, folds, max_components)).cv
        return ValidationCurve(**vars(cv))

    def _stand_in(
        self, parts: list[Condensed], method: str, options: FitOptions
    ) -> tuple[Problem, list[int], Array]:
        """Return a few weighted rows equivalent to the parts, their counts, and their origin."""
        settings = check_settings(method, options)
        if self._layout is None or self.n_rows < 2:
            raise ValueError(
                f"This summary has {plural(self.n_rows, 'row')}. A fit needs at least 2."
            )
        origins = np.sort([part.origin for part in parts], axis=0)
        origin = origins[len(parts) // 2] * settings.center
        tables, weights = zip(*(part.rows(origin) for part in parts), strict=True)
        D, w, p = np.vstack(tables), np.concatenate(weights), len(origin) - self._m
        w *= (round(w.sum()) if self._counted else self.n_rows) / w.sum()
        middle = w @ D / w.sum()
        norms = safe_length((D - middle).T * np.sqrt(w))
        constant = is_constant(norms, w.sum(), np.abs(origin + middle)) & (norms > 0)
        D[:, constant] = middle[constant]
        X, Y = Data(D[:, :p].copy(), "X"), D[:, p:].copy()
        # The rows were rounded where they lay, and again as differences from the origin.
        offset = np.abs(origin[:p]) + 16 * np.abs(w @ X.values) / w.sum()
        problem = Problem(
            X, Y, w, settings, self._layout, fitted=self._steps, offset=offset, condensed=True
        )
        return problem, list(map(len, tables)), origin

    def _fit(self, method: str, n_components: int, options: FitOptions) -> Model:
        parts = [reduce(add, self._parts)] if self._parts else []
        problem, _, origin = self._stand_in(parts, method, options)
        fitted = fit_as_asked(problem, n_components)
        model, p = fitted._model, problem.shape[1]
        c = model.components
        moved = replace(c, x_mean=c.x_mean + origin[:p], y_mean=c.y_mean + origin[p:])
        whole_rows = Data(problem.X.values + origin[:p], "X")
        constants = find_constants(whole_rows, problem.row_weights, c)
        if not self._counted:  # limits are for new rows of any weight
            plain, _, plain_origin = self._stand_in([self._each_once()], method, options)
            X, Y = np.split(np.c_[plain.X.values, plain.Y] + (plain_origin - origin), [p], axis=1)
            problem = replace(plain, X=Data(X, "X"), Y=Y)
            fitted = Decomposition(model, problem, None)
        # The rows are gone, so the spread of SPE comes from normal theory: its variance is 2‖C‖².
        stats, E = fitted._textbook, fitted.E * np.sqrt(problem.row_weights)[:, None]
        E = E / (np.linalg.norm(E) or 1)
        spread = float(np.sqrt(2) * np.linalg.norm(E @ E.T))
        evidence = Textbook(stats.residual_sd, stats.dof, stats.spe_mean, spread)
        return replace(
            model,
            components=moved,
            n_rows=float(round(model.n_rows)),
            evidence=evidence,
            constants=constants,
        )

    def __str__(self) -> str:
        if self._layout is None:
            return "Summary of no rows"
        text = f"Summary of {plural(self.n_rows, 'row')}, {plural(self._layout.width, 'column')}"
        text += f", {plural(self._m, 'response')}"
        return text + (f", in {self._folds} folds" if self._folds else "")


def _agree(ours: object, theirs: object) -> bool:
    return ours is None or theirs is None or ours == theirs


def summarize(
    chunks: Iterable[tuple[Any, ...]],
    folds: int | None = None,
    *,
    preprocess: Any = (),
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
        out in turn, and up to 10 adjacent rows with equal responses stay together as replicates.
    preprocess : sequence of steps, optional
        Built-in steps that treat each row alone.
    progress : callable, optional
        Wraps `chunks`, as ``tqdm`` does.

    Returns
    -------
    Summary
    """
    if not isinstance(chunks, Iterable):
        raise TypeError(f"chunks must be an iterable of (X, Y) pairs, not {type(chunks).__name__}.")
    stream = Stream(None if folds is None else whole(folds, "folds", 2), preprocess)
    for number, chunk in enumerate(watched(chunks, progress)):
        stream.add(chunk, number)
    return Summary._of(stream)

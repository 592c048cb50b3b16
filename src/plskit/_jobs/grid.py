"""From the user's `search` to candidates, and from each of those to a study."""

from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass, replace
from itertools import product
from math import prod
from typing import Any, Literal, NamedTuple

import numpy as np

from plskit._data.options import choice
from plskit._engine.recipe import FitOptions, Recipe, method_named
from plskit._engine.training import TrainingSet, check_suits
from plskit._folds.folds import Folds
from plskit._validation.study import Study
from plskit.preprocess import Step
from plskit.preprocess._blocks import BY_DEFAULT, with_default_blocks
from plskit.preprocess._chain import Chain
from plskit.preprocess._usual import can_tell_ranges, usual_candidates

type SearchLike = Literal["spectra"] | Mapping[str, Any] | Sequence[Mapping[str, Any]] | None
type Candidate = dict[str, Any]

_KEYS = ("preprocess", "scale", "scale_y", "keep", "method")
_MOST_CANDIDATES = 10_000


class Grid(NamedTuple):
    """Candidates, and the study of the options that they share. Its steps come before theirs."""

    base: Study
    candidates: list[Candidate]
    given_steps: tuple[object, ...]

    @classmethod
    def of(cls, search: SearchLike, base: Study, options: FitOptions) -> Grid:
        """Check and list the candidates, in the order of scikit-learn's ``ParameterGrid``."""
        if search is None:
            return cls(base, [{}], ())
        if isinstance(search, str):
            choice(search, "search", ("spectra",))
            X = base.training.X
            with_ranges = can_tell_ranges(X, base.folds.dependence.count)
            search = {"preprocess": usual_candidates(X, with_ranges)}
        grids = [search] if isinstance(search, Mapping) else search
        is_listed = isinstance(grids, list | tuple) and grids
        if not (is_listed and all(isinstance(grid, Mapping) for grid in grids)):
            raise TypeError('search must be "spectra", a dictionary of lists, or a list of those.')
        lists = [{key: _values(key, grid[key]) for key in sorted(grid, key=str)} for grid in grids]
        if (count := sum(prod(map(len, grid.values())) for grid in lists)) > _MOST_CANDIDATES:
            raise ValueError(f"search has {count:,} candidates. Use at most {_MOST_CANDIDATES:,}.")
        candidates = [
            dict(zip(grid, values, strict=True))
            for grid in lists
            for values in product(*grid.values())
        ]
        given = Chain.of(options.get("preprocess")).originals
        return cls(base, candidates, given)

    @property
    def is_search(self) -> bool:
        """Whether there is anything but the shared options to try."""
        return self.candidates != [{}]

    def on(self, folds: Folds) -> Grid:
        """Return the same candidates on other folds."""
        return self._replace(base=self.base._replace(folds=folds))

    def as_options(self, index: int) -> Candidate:
        """Return a candidate as the options that, with the shared ones, repeat it."""
        candidate = dict(self.candidates[index])
        if self.given_steps and "preprocess" in candidate:
            own = Chain.of(candidate["preprocess"]).originals
            candidate["preprocess"] = [*self.given_steps, *own]
        return candidate

    def study(self, index: int, done: Prefixes | None = None, unapplied: int = 0) -> Study:
        """Return a candidate's study with its row-wise steps applied, but for so many last ones."""
        if not self.is_search:
            return self.base
        training, shared, folds = self.base
        recipe = replace(_recipe(shared, self.candidates[index]), steps=self.chain(index))
        row_wise, _ = recipe.steps.split_at_learning()
        applied = len(row_wise.steps) - unapplied
        rest = replace(recipe, steps=Chain(recipe.steps.steps[applied:]))
        training = (done or Prefixes(training)).after(Chain(row_wise.steps[:applied]), rest)
        check_suits(training, rest)
        return Study(training, rest, folds)

    def chain(self, index: int) -> Chain:
        """Return the steps that a candidate still has to apply."""
        shared = self.base.recipe.steps
        steps = shared + Chain.of(self.candidates[index].get("preprocess"))
        return with_default_blocks(steps) if BY_DEFAULT in shared.steps else steps

    def in_order(self, unapplied: list[int]) -> list[int]:
        """Return the candidates' numbers, so that chains with a common start follow each other."""

        def start(index: int) -> list[str]:
            steps = self.chain(index).steps
            return list(map(_identity, steps[: len(steps) - unapplied[index]]))

        return sorted(range(len(self.candidates)), key=start)


def searched_steps(search: SearchLike) -> Chain:
    """Return all the steps that a search names. `Grid.of` refuses one that is malformed."""
    grids = search if isinstance(search, list | tuple) else [search]
    chains = (
        Chain.of(chain)
        for grid in grids
        if isinstance(grid, Mapping) and "preprocess" in grid
        for chain in _values("preprocess", grid["preprocess"])
    )
    return Chain(tuple(step for chain in chains for step in chain.steps))


def _values(key: str, values: Any) -> list[Any]:
    if key not in _KEYS:
        raise ValueError(
            f"search cannot vary {key!r}. Its keys are {', '.join(_KEYS)}; every number of "
            "components is tried anyway."
        )
    values = values.tolist() if isinstance(values, np.ndarray) else values
    if isinstance(values, str) or not hasattr(values, "__len__") or not len(values):
        raise TypeError(f"search[{key!r}] must be a list of the values to try, not {values!r}.")
    return list(values)


def _recipe(shared: Recipe, candidate: Candidate) -> Recipe:
    method = method_named(candidate["method"]) if "method" in candidate else shared.method
    options: Any = {"scale": shared.scale, "scale_y": shared.scale_y, "keep": shared.keep}
    options |= {key: value for key, value in candidate.items() if key != "method"}
    own = Recipe.of(method, options)
    return replace(
        own,
        center=shared.center,
        classical=shared.classical,
        skip=shared.skip,
    )


def _identity(step: Step) -> str:
    """Return what is equal for two steps that do the same."""
    parameters = list(step.get_params().values())
    if is_dataclass(step) and all(value is None or np.isscalar(value) for value in parameters):
        return f"{id(type(step))}{parameters}"
    return f"object {id(step.original)}"


class Prefixes:
    """The training set after each step of the last chain, for the next one to start from."""

    def __init__(self, training: TrainingSet) -> None:
        self._keys: list[str] = []
        self._results = [training]

    def after(self, chain: Chain, recipe: Recipe) -> TrainingSet:
        for place, step in enumerate(chain.steps):
            key = _identity(step)
            if self._keys[place : place + 1] != [key]:
                del self._keys[place:], self._results[place + 1 :]
                self._results.append(self._results[place].after(Chain((step,)), recipe))
                self._keys.append(key)
        return self._results[len(chain.steps)]

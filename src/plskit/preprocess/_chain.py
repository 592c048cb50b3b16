"""Steps that run one after another."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from plskit._data.arrays import Data
from plskit._linalg.algebra import Array, Mask
from plskit._linalg.matrix import dense
from plskit.preprocess._foreign import Foreign
from plskit.preprocess._narrowed import narrowed
from plskit.preprocess._step import SAVED_STEPS, Examples, Factored, State, Step


class Transformer(Protocol):
    """Anything that can serve as a step."""

    @property
    def fit(self) -> Any:
        """Learn from X, and from y if there is an argument for it."""

    def transform(self, X: Any, /) -> Any:
        """Return the processed rows."""


type StepsLike = Transformer | Sequence[Transformer] | None


class UnknownStep(Exception):
    """A model names a step whose class has not been defined."""


@dataclass(frozen=True)
class Chain:
    """Steps in their order. It is false if there are none."""

    steps: tuple[Step, ...] = ()

    @classmethod
    def of(cls, preprocess: StepsLike) -> Chain:
        """Check the user's steps. One alone is a chain of one."""
        if preprocess is None:
            return NO_STEPS
        given = preprocess if isinstance(preprocess, (list, tuple)) else [preprocess]
        return cls(tuple(map(_as_step, given)))

    @classmethod
    def restored(cls, states: list[State]) -> Chain:
        """Undo `states`."""
        if unknown := [state["step"] for state in states if state["step"] not in SAVED_STEPS]:
            raise UnknownStep(unknown[0])
        steps = tuple(SAVED_STEPS[state["step"]].restored(state) for state in states)
        for step, state in zip(steps, states, strict=True):
            step.written = state["written"] and str(state["written"])
        return cls(steps)

    def states(self) -> list[State]:
        """Return the fitted steps as plain data."""
        return [
            {"step": step.saved_as, "written": repr(step)} | step.state() for step in self.steps
        ]

    def __bool__(self) -> bool:
        return bool(self.steps)

    def __add__(self, other: Chain) -> Chain:
        return Chain(self.steps + other.steps)

    def __str__(self) -> str:
        return ", ".join(map(repr, self.steps))

    @property
    def originals(self) -> tuple[Any, ...]:
        """The steps as the user knows them."""
        return tuple(step.original for step in self.steps)

    def split_at_learning(self) -> tuple[Chain, Chain]:
        """Return the steps before the first that learns, and the others."""
        first = next((i for i, step in enumerate(self.steps) if step.learns), len(self.steps))
        return Chain(self.steps[:first]), Chain(self.steps[first:])

    def fit(self, examples: Examples) -> tuple[Chain, Data]:
        """Fit copies of the steps in turn. Return them, and X after the last."""
        fitted = tuple(map(copy, self.steps))
        for step in fitted:
            step.check_columns(examples.X)
            X = step.learn_and_apply(examples)
            if step.learns and X.values.shape[1] != examples.X.values.shape[1]:
                step.stable_columns = False  # whatever it says, it has chosen or made its columns
            examples = examples.on(X)
            if step.applies_scale:
                examples = replace(examples, scale=False)
        return Chain(fitted), examples.X

    def apply(self, X: Data) -> Data:
        """Apply fitted steps to X."""
        for step in self.steps:
            X = step.apply(X)
        return X

    def factored(self, examples: Examples) -> Factored | None:
        """Return what folds can share of a chain whose first step learns, if they can."""
        first = self.steps[0]
        later = Chain(self.steps[1:])
        # A factor per row passes through what is linear, and through nothing else.
        if any(step.learns for step in later.steps) or not later.affine:
            return None
        first.check_columns(examples.X)
        factored = first.factored(examples)
        if factored is None:
            return None
        later, X = later.fit(examples.on(factored.X))
        if later.offset(factored.X.values.shape[1]).any():
            return None
        return factored._replace(X=X)

    def used(self, needed: Mask | None, width: int) -> Mask:
        """Return the raw columns (width,) from which fitted steps make the `needed` ones."""
        for step in reversed(self.steps):
            needed = step.used(needed)
        return np.ones(width, dtype=bool) if needed is None else needed

    def narrowed(self, needed: Mask | None) -> tuple[Chain, Mask | None]:
        """Return fitted steps that make the `needed` columns alone, and the raw ones they take."""
        steps = []
        for step in reversed(self.steps):
            finds_its_own = step.any_axis and step is self.steps[0]
            used = None if finds_its_own else step.used(needed)
            steps.append(narrowed(step, used, needed))
            needed = used
        return Chain(tuple(reversed(steps))), needed

    def used_columns(self, X: Data) -> Data:
        """Return X without the columns that the fitted steps ignore."""
        used = self.used(None, X.values.shape[1])
        return X if used.all() else X.only(np.flatnonzero(used))

    @property
    def in_blocks(self) -> bool:
        """Whether the steps may be applied to a few rows at a time."""
        return all(step.in_blocks for step in self.steps)

    @property
    def stable_columns(self) -> bool:
        """Whether the columns of the result mean the same, whatever the steps learn from."""
        return all(step.stable_columns for step in self.steps)

    @property
    def makes_features(self) -> bool:
        """Whether the columns of the result are a basis, and no variables."""
        return any(step.makes_features for step in self.steps)

    @property
    def fills_gaps(self) -> bool:
        """Whether a step fills gaps."""
        return any(step.fills_gaps for step in self.steps)

    @property
    def applies_scale(self) -> bool:
        """Whether a step does what the model's `scale=` asks."""
        return any(step.applies_scale for step in self.steps)

    @property
    def affine(self) -> bool:
        """Whether the result is ``X @ M + offset``."""
        return all(step.affine for step in self.steps)

    def offset(self, width: int) -> Array:
        """Return what fitted affine steps make of a row of zeros."""
        return np.asarray(dense(self.apply(Data(np.zeros((1, width)), "X")).values)[0])

    def pull_back(self, B: Array) -> Array:
        """Return the coefficients on raw rows, given B (k, m) on processed ones."""
        for step in reversed(self.steps):
            if not step.affine:
                raise ValueError(
                    f"There are no coefficients for raw rows, because {step_name(step)} is not "
                    "known to be linear. Use processed_coef and processed_intercept, which apply "
                    "after the steps, or call predict."
                )
            B = step.pull_back(B)
        return B


NO_STEPS = Chain()


def step_name(step: Step) -> str:
    """Return the name by which the user knows the step."""
    return type(step.original).__name__


def _as_step(step: Any) -> Step:
    if isinstance(step, type):
        raise TypeError(f"preprocess holds the class {step.__name__}. Pass {step.__name__}().")
    if not (hasattr(step, "fit") and hasattr(step, "transform")):
        raise TypeError(
            f"preprocess holds {step!r}, which is no step. Pass objects with fit and "
            "transform, such as plskit.preprocess.SNV()."
        )
    # A subclass without a name of its own in the file may have overridden anything.
    if isinstance(step, Step) and step.saved_as:
        step.check_params()
        return step
    return Foreign(step)

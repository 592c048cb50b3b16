"""The options that shape a fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

import numpy as np

from plskit._core.method import METHODS, PLS, Method
from plskit._core.scaling import Scale
from plskit._data.arrays import TableLike
from plskit._data.options import choice, whole
from plskit.preprocess._chain import NO_STEPS, Chain, StepsLike

_SCALES: tuple[Scale, ...] = (False, True, "pareto")


class FitOptions(TypedDict, total=False):
    """The options of `pls`, which every function that fits accepts."""

    center: bool
    scale: Scale
    scale_y: Scale
    weights: TableLike | None
    missing: Literal["raise", "skip"]
    solver: Literal["auto", "power"]
    preprocess: StepsLike
    keep: int | Sequence[int] | None


type Options = FitOptions  # a signature shows an alias without its module


@dataclass(frozen=True)
class Recipe:
    """How to fit: the steps that are still to be applied, the method, and its options.

    `classical` asks for power iteration, and `skip` allows gaps. `route` names the route to try
    first.
    """

    method: Method
    center: bool = True
    scale: Scale = False
    scale_y: Scale = False
    classical: bool = False
    skip: bool = False
    steps: Chain = NO_STEPS
    keep: int | tuple[int, ...] | None = None
    route: str | None = None

    def keep_for(self, count: int) -> tuple[int, ...]:
        """Return the nonzeros of each of so many weights, or nothing if they are dense."""
        if isinstance(self.keep, tuple) and len(self.keep) < count:
            raise ValueError(
                f"keep has {len(self.keep)} entries, but {count} components are asked for. "
                "Pass one number for each, or a single one for all."
            )
        return (self.keep,) * count if isinstance(self.keep, int) else (self.keep or ())[:count]

    @classmethod
    def of(cls, method: Method, options: FitOptions) -> Recipe:
        """Check the user's options."""
        if unknown := options.keys() - FitOptions.__optional_keys__:
            raise TypeError(
                f"There is no option {min(unknown)!r}. The fit options are "
                f"{', '.join(sorted(FitOptions.__optional_keys__))}."
            )
        return cls(
            method=method,
            center=choice(options.get("center", True), "center", (True, False)),
            scale=choice(options.get("scale", False), "scale", _SCALES),
            scale_y=choice(options.get("scale_y", False), "scale_y", _SCALES),
            classical=choice(options.get("solver", "auto"), "solver", ("auto", "power")) == "power",
            skip=choice(options.get("missing", "raise"), "missing", ("raise", "skip")) == "skip",
            steps=Chain.of(options.get("preprocess")),
            keep=_checked_keep(options.get("keep"), method),
        )


def _checked_keep(keep: Any, method: Method) -> int | tuple[int, ...] | None:
    if keep is None:
        return None
    if method != PLS:
        raise ValueError(f"keep makes PLS sparse, but the method is {method.name}. Leave it out.")
    if not np.ndim(keep) or not len(keep):
        return whole(keep, "keep", 1)
    return tuple(whole(count, "keep", 1) for count in keep)


def method_named(name: object) -> Method:
    """Return the method that the user's `method=` names."""
    return METHODS[choice(name, "method", ("pls", "pcr", "opls"))]

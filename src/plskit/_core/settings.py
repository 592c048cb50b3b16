"""The options that shape a fit."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from plskit._core.scaling import Scale

Method: TypeAlias = Literal["pls", "pcr", "opls"]


@dataclass(frozen=True)
class Settings:
    """How to fit. `classical` asks for power iteration, which gaps need."""

    method: Method
    center: bool
    scale: Scale
    scale_y: Scale
    classical: bool = False

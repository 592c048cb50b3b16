"""Labels that are wavelengths, however they are spelled, and finding columns by their labels."""

import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from plskit._data.labels import Label, Names, listing
from plskit._linalg.algebra import Array, Index, read_only

_UNITS = {
    "nm": "nm",
    **dict.fromkeys(["µm", "μm", "um"], "µm"),
    **dict.fromkeys(["cm-1", "cm^-1", "cm⁻¹", "cm−1", "cm.1", "1/cm", "/cm"], "cm⁻¹"),
    **{unit.lower(): unit for unit in ["ppm", "Hz", "eV", "keV", "m/z", "min"]},
}
# R puts an X before a number, and a dot for a space.
_NUMBER = re.compile(r"X?([-+]?(?:[0-9]+(?:[.,][0-9]+)*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)\.?\s*(.*)")
_THOUSANDS = re.compile(r"[0-9]{1,3}(,[0-9]{3})+(\.[0-9]+)?")
_SHARE_OF_A_STEP = 0.01


class Axis(NamedTuple):
    """The number in each label (p,), or NaN. `rounding` is half the last digit that any shows."""

    values: Array
    rounding: float
    units: frozenset[str]

    @property
    def is_whole(self) -> bool:
        """Whether every label is a number of its own."""
        return len(np.unique(self.values[~np.isnan(self.values)])) == len(self.values)


@lru_cache(maxsize=64)
def read_axis(labels: Names) -> Axis:
    """Read labels such as 1100, "1100.0", "1100 nm", "X1100" and "1100,5"."""
    texts, units = zip(*map(_number_and_unit, labels), strict=True) if labels else ((), ())
    with_commas = [text for text in texts if "," in text]
    comma = "" if all(map(_THOUSANDS.fullmatch, with_commas)) else "."
    texts = tuple(text.replace(",", comma) for text in texts)
    values = np.array([float(text) if text.count(".") < 2 else np.nan for text in texts])
    values[np.isinf(values)] = np.nan
    decimals = max(map(_decimals, texts), default=0)
    return Axis(read_only(values), 0.5 * 10.0**-decimals, frozenset(filter(None, units)))


def _number_and_unit(label: Label) -> tuple[str, str]:
    if not isinstance(label, str):
        return ("nan" if isinstance(label, bool) else repr(label)), ""
    found = _NUMBER.fullmatch(label.strip())
    unit = found[2].strip("()[] ").lower() if found else ""
    return (
        (found[1], _UNITS.get(unit, "")) if found and (not unit or unit in _UNITS) else ("nan", "")
    )


def _decimals(text: str) -> int:
    """Count the digits after the point. The 0 of 1100.0 is only how a float is written."""
    digits, _, exponent = text.lower().partition("e")
    fraction = digits.partition(".")[2]
    return min(max((fraction != "0") * len(fraction) - int(exponent or 0), 0), 20)


def numeric_axis(labels: Names | None) -> Array | None:
    """Return the labels as numbers (p,), or None unless each is a number of its own."""
    return _whole_axis(labels) if labels else None


@lru_cache(maxsize=64)
def _whole_axis(labels: Names) -> Array | None:
    axis = read_axis(labels)
    return axis.values if axis.is_whole else None


def steps_around(values: Array) -> Array:
    """Return how far each value lies from its nearest neighbour, and 0 if it has none."""
    order = np.argsort(values)
    steps = np.diff(values[order], prepend=np.nan, append=np.nan)
    nearest = np.empty(len(values))
    nearest[order] = np.nan_to_num(np.fmin(steps[:-1], steps[1:]))
    return nearest


def tolerances(axis: Axis, other: Axis) -> Array:
    """Return how far from each value of an axis the same channel may lie on another."""
    steps = steps_around(axis.values)
    rounding = max(axis.rounding, other.rounding) + 2e-7 * np.abs(axis.values)  # float32, too
    within_step = np.clip(rounding, _SHARE_OF_A_STEP * steps, np.where(steps, 0.5 * steps, np.inf))
    return np.asarray(within_step * (1 + 1e-9))


@lru_cache(maxsize=64)
def positions(found: Names, wanted: Names, name: str) -> Index:
    """Return where each wanted label stands among those found: exactly, or else as a number."""
    places = {label: j for j, label in enumerate(found)}
    where = np.array([places.get(label, -1) for label in wanted], dtype=np.intp)
    if (where < 0).any():
        where = np.where(where < 0, _as_numbers(read_axis(found), read_axis(wanted)), where)
    if (where < 0).any():
        raise ValueError(
            _lacking(found, wanted, [wanted[j] for j in np.flatnonzero(where < 0)], name)
        )
    counts = Counter(found)
    uses = np.bincount(where)
    if repeated := [found[j] for j in np.flatnonzero(uses) if uses[j] > 1 or counts[found[j]] > 1]:
        raise ValueError(
            f"The columns of {name} cannot be matched by name, since {listing(repeated)} "
            "names more than one. Give each column its own name, or keep the original order."
        )
    where.setflags(write=False)
    return where


def _as_numbers(found: Axis, wanted: Axis) -> Index:
    """Return the place of the one number found that equals each wanted one, or −1."""
    order = np.argsort(found.values)[: np.count_nonzero(~np.isnan(found.values))]
    if not len(order) or len(found.units | wanted.units) > 1:
        return np.full(len(wanted.values), -1)
    values = found.values[order]
    after = np.searchsorted((values[1:] + values[:-1]) / 2, wanted.values)
    is_near = np.abs(values[after] - wanted.values) <= tolerances(wanted, found)
    is_alone = (steps_around(values) > 0) | (len(values) == 1)
    is_only_use = np.bincount(after[is_near], minlength=len(values))[after] == 1
    return np.where(is_near & is_alone[after] & is_only_use, order[after], -1)


def _lacking(found: Names, wanted: Names, missing: list[Label], name: str) -> str:
    ours, theirs = read_axis(wanted), read_axis(found)
    remedy = "Add or rename them, or pass an array to go by position."
    numbers = theirs.values[~np.isnan(theirs.values)]
    if len(ours.units | theirs.units) > 1:
        units = " and ".join(sorted(ours.units | theirs.units))
        remedy = f"The axes are in different units, {units}. Convert the labels of {name}."
    elif ours.is_whole and len(numbers) > 2:
        remedy = (
            f"Check its headers, which run from {numbers.min():g} to {numbers.max():g}. If that is "
            "another grid, interpolate it with "
            "preprocess.Resample(model.x_names), or fit with Resample as the first step. "
            "If it does not cover the range needed, fit with Columns(between=...)."
        )
    return (
        f"{name} lacks {len(missing)} of the columns needed: {listing(missing)}. "
        f"It has {listing(found, 3)}. {remedy}"
    )

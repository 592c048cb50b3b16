"""The numbers that labels hold, however they are spelled."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plskit._data.labels import Label, Names, Pair
from plskit._linalg.algebra import Array, read_only

# What stands before and after the number in labels such as "Wave_950".
type Affixes = tuple[str, str]

PLAIN: Affixes = ("", "")

_UNITS = {
    "nm": "nm",
    **dict.fromkeys(["µm", "μm", "um"], "µm"),
    **dict.fromkeys(["cm-1", "cm^-1", "cm⁻¹", "cm−1", "cm.1", "1/cm", "/cm"], "cm⁻¹"),
    **{unit.lower(): unit for unit in ["ppm", "Hz", "eV", "keV", "m/z", "min"]},
}
# R puts an X before a number, and a dot for a space or a minus sign.
_NUMBER = re.compile(r"X?([-+]?(?:[0-9]+(?:[.,][0-9]+)*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)\.?\s*(.*)")
_NEGATIVE_IN_R = re.compile(r"^X\.(?=[0-9])")
_DIGITS = re.compile(r"[0-9]+(?:[.,][0-9]+)?(?:[eE][-+][0-9]+)?")
_THOUSANDS = re.compile(r"[0-9]{1,3}(,[0-9]{3})+(\.[0-9]+)?")
_MOST_DECIMALS = 20  # more than a float has
_NO_NUMBER = ("nan", "")


class Numerals(NamedTuple):
    """The number (p,) in each label, or NaN, and its unit (p,), or "".

    `rounding` is half the last digit that any label shows.
    """

    values: Array
    units: NDArray[np.str_]
    rounding: float


@lru_cache(maxsize=64)
def numerals(labels: Names, affixes: Affixes = PLAIN) -> Numerals:
    """Read labels such as 1100, "1100 nm", "X1100" and "1100,5", or those with these affixes."""
    found = list(map(_plain, labels)) if affixes == PLAIN else _within(affixes, labels)
    with_commas = [text for text, _ in found if "," in text]
    comma = "" if all(map(_THOUSANDS.fullmatch, with_commas)) else "."
    texts = [text.replace(",", comma) for text, _ in found]
    values = np.array([float(text) if text.count(".") < 2 else np.nan for text in texts])
    values[np.isinf(values)] = np.nan
    units = np.array([unit for _, unit in found], dtype=str)
    return Numerals(read_only(values), units, 0.5 * 10.0 ** -max(map(_decimals, texts), default=0))


@lru_cache(maxsize=64)
def shared_affixes(labels: Names) -> Affixes:
    """Return the text round the one number in which most labels differ, if there is such text."""
    samples = labels[len(labels) // 3 :: len(labels) // 3 + 1]
    for label in samples:
        if not isinstance(label, str) or _plain(label) != _NO_NUMBER:
            continue
        for number in _DIGITS.finditer(label):
            affixes = label[: number.start()], label[number.end() :]
            if 2 * np.count_nonzero(~np.isnan(numerals(labels, affixes).values)) >= len(labels):
                return affixes
    return PLAIN


def _plain(label: Label) -> tuple[str, str]:
    if not isinstance(label, str):
        return _NO_NUMBER if isinstance(label, bool | Pair) else (repr(label), "")
    found = _NUMBER.fullmatch(_NEGATIVE_IN_R.sub("-", label.strip()))
    if found is None:
        return _NO_NUMBER
    unit = found[2].strip("()[] ").lower()
    return _NO_NUMBER if unit and unit not in _UNITS else (found[1], _UNITS.get(unit, ""))


def _within(affixes: Affixes, labels: Names) -> list[tuple[str, str]]:
    before, after = affixes
    words = re.split(r"[\s_()\[\]]+", f"{before} {after}".lower())
    unit = next((_UNITS[word] for word in words if word in _UNITS), "")
    pattern = re.compile(f"{re.escape(before)}(-?{_DIGITS.pattern}){re.escape(after)}")
    matches = (pattern.fullmatch(str(label)) for label in labels)
    return [(found[1], unit) if found else _NO_NUMBER for found in matches]


def _decimals(text: str) -> int:
    """Count the digits after the point."""
    digits, _, exponent = text.lower().partition("e")
    fraction = digits.partition(".")[2]
    count = 0 if fraction == "0" else len(fraction)  # 1100.0 is only how a float is written
    return min(max(count - int(exponent or 0), 0), _MOST_DECIMALS)

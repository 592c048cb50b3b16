"""Finding the columns of one table among those of another, by their labels."""

from collections import Counter
from functools import lru_cache

import numpy as np

from plskit._data.axis import Axis, written
from plskit._data.labels import Names, listing
from plskit._linalg.algebra import Index

FLOAT32 = 2e-7  # the share by which a label moves when it is stored so
SAME_CHANNEL = 0.01  # of a step: two exports of one grid differ by less
_ANOTHER_GRID = 0.1  # of a step: a shift that a calibration notices


@lru_cache(maxsize=64)
def positions(found: Names, wanted: Axis, name: str) -> Index:
    """Return where each wanted column stands among the labels found."""
    where = _as_written(found, wanted.labels)
    if (where < 0).any():
        where = np.where(where < 0, _as_numbers(found, wanted), where)
    return _checked(where, written(found, wanted.affixes), wanted, name)


def located(wanted: Names, table: Axis, name: str) -> Index:
    """Return where each wanted label stands in a table, whose own reading says what may match."""
    where = _as_written(table.labels, wanted)
    if (where < 0).any():
        partners = _as_numbers(wanted, table)
        by_number = np.full(len(wanted), -1)
        by_number[partners[partners >= 0]] = np.flatnonzero(partners >= 0)
        where = np.where(where < 0, by_number, where)
    return _checked(where, table, written(wanted, table.affixes), name)


def _as_written(found: Names, wanted: Names) -> Index:
    places = {label: j for j, label in enumerate(found)}
    return np.array([places.get(label, -1) for label in wanted], dtype=np.intp)


def _as_numbers(labels: Names, ours: Axis) -> Index:
    """Return the place of the one label that has the number of each of our columns, or −1."""
    theirs = written(labels, ours.affixes)
    none = np.full(len(ours.values), -1)
    order = np.argsort(theirs.values)[: np.count_nonzero(~np.isnan(theirs.values))]
    if not len(order) or len(ours.all_units | theirs.all_units) > 1:
        return none
    values = theirs.values[order]
    nearest = order[np.searchsorted((values[1:] + values[:-1]) / 2, ours.values)]
    offsets = theirs.values[nearest] - ours.values
    to_the_digits = max(ours.rounding, theirs.rounding) + FLOAT32 * np.abs(ours.values)
    if not ours.are_spectra:  # a whole number may be an identifier, of which every digit counts
        to_the_digits[ours.values == ours.values.round()] = 0
    least = SAME_CHANNEL * ours.spacing if ours.are_spectra else 0
    reach = np.clip(to_the_digits, least, np.where(ours.spacing, ours.spacing / 2, np.inf))
    is_near = np.abs(offsets) <= reach * (1 + 1e-9)
    is_alone = (theirs.spacing[nearest] > 0) | (len(order) == 1)
    is_only_use = np.bincount(nearest[is_near], minlength=len(labels))[nearest] == 1
    matches = is_near & is_alone & is_only_use
    if ours.is_grid and (spaced := matches & (ours.spacing > 0)).any():
        shifts = offsets[spaced] / ours.spacing[spaced]
        by_chance = 2 * shifts.std() / np.sqrt(len(shifts))  # a few rounded labels need not balance
        if abs(shifts.mean()) > _ANOTHER_GRID + by_chance:
            return none
    return np.where(matches, nearest, -1)


def _checked(where: Index, found: Axis, wanted: Axis, name: str) -> Index:
    if (where < 0).any():
        missing = [wanted.labels[j] for j in np.flatnonzero(where < 0)]
        raise ValueError(
            f"{name} lacks {len(missing)} of the columns needed: {listing(missing)}. "
            f"It has {listing(found.labels, 3)}. {_remedy(found, wanted, name)}"
        )
    counts = Counter(found.labels)
    uses = np.bincount(where)
    labels = [(found.labels[j], uses[j]) for j in np.flatnonzero(uses)]
    if repeated := [label for label, used in labels if used > 1 or counts[label] > 1]:
        raise ValueError(
            f"The columns of {name} cannot be matched by name, since {listing(repeated)} "
            "names more than one. Give each column its own name, or keep the original order."
        )
    where.setflags(write=False)
    return where


def _remedy(found: Axis, wanted: Axis, name: str) -> str:
    units = sorted(found.all_units | wanted.all_units)
    if len(units) > 1:
        return (
            f"The axes are in different units, {' and '.join(units)}. Convert the labels of {name}."
        )
    numbers = found.values[~np.isnan(found.values)]
    if wanted.is_grid and len(numbers) > 2:
        return (
            f"Check its headers, which run from {numbers.min():g} to {numbers.max():g}. If that is "
            "another grid, interpolate it with "
            "preprocess.Resample(model.x_names), or fit with Resample as the first step. "
            "If it does not cover the range needed, fit with Columns(between=...)."
        )
    return "Add or rename them, or pass an array to go by position."

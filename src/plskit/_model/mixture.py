"""`Mixture`: the members of a blend, whose weighted predictions add up to its own."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from plskit._data.arrays import Data
from plskit._data.checks import check_finite
from plskit._data.labels import Names
from plskit._data.render import Columns, Printable, Shown, Table, plural, titles
from plskit._linalg.algebra import Array, squared_distances
from plskit._linalg.matrix import dense, spans
from plskit.preprocess._chain import Chain

type Kind = Literal["ridge", "reweighted ridge", "kernel ridge", "kernel ridge of a root"]

_IN_CACHE = 1 << 16  # entries
_WORTH_NAMING = 0.01  # of the weight


@dataclass(frozen=True, eq=False)
class View:
    """The rows as some members see them: after `steps`, less `mean`, times `gain` (p,).

    If it `bends`, the features are Matérn kernel values, and the gain includes the kernel's width.
    """

    steps: Chain
    scaled: bool
    bends: bool
    mean: Array
    gain: Array

    def of(self, rows: Data) -> Array:
        """Return the rows (n, p) in this view."""
        seen = dense(self.steps.apply(rows).values) - self.mean
        seen *= self.gain
        return seen

    def __str__(self) -> str:
        return ", ".join(filter(None, [str(self.steps), "scaled" if self.scaled else ""])) or "raw"


def matern(squares: Array) -> Array:
    """Overwrite squared distances (n, k) with the Matérn kernel of order 5/2."""
    for rows in spans(len(squares), _IN_CACHE // squares.shape[1] + 1):
        part = squares[rows]
        distances = np.sqrt(np.maximum(part, 0, out=part))
        part /= 3
        part += distances
        part += 1
        part *= np.exp(np.negative(distances, out=distances), out=distances)
    return squares


class Ingredient(NamedTuple):
    """A member: a regression u on a view's features, and its held-out error.

    It predicts its response as origin + unit × u, or with u|u| if it has fitted a root.
    """

    view: View
    kind: Kind
    response: int
    coef: Array
    intercept: float
    origin: float
    unit: float
    rmse: float = np.nan
    weight: float = 0.0

    def linked(self, u: Array) -> Array:
        """Return the predictions for values of the regression."""
        is_root = self.kind == "kernel ridge of a root"
        return self.origin + self.unit * (u * np.abs(u) if is_root else u)


@dataclass(frozen=True, eq=False, repr=False)
class Mixture(Printable):
    """The members of a blend, by response and by falling weight. It prints as a table.

    `to_dict` has the columns response, steps, kind, weight and held-out error.
    """

    ingredients: tuple[Ingredient, ...]
    landmarks: Array | None  # the training rows (k, p) to which kernels compare a new one
    y_names: Names | None

    @property
    def n_responses(self) -> int:
        """The number of responses, m."""
        return self.ingredients[-1].response + 1

    @cached_property
    def _by_view(self) -> dict[View, list[Ingredient]]:
        members: dict[View, list[Ingredient]] = {}
        for member in self.ingredients:
            members.setdefault(member.view, []).append(member)
        return members

    @cached_property
    def _seen_landmarks(self) -> dict[View, Array]:
        assert self.landmarks is not None
        return {view: view.of(Data(self.landmarks, "X")) for view in self._by_view if view.bends}

    def predict(self, rows: Data) -> Array:
        """Return the predictions (n, m) for rows that have been through the shared steps."""
        return np.asarray(self.spanned(rows)[0])

    def spanned(self, rows: Data) -> Array:
        """Return (3, n, m) the predictions, and the least and the largest that any member makes."""
        check_finite(rows, remedy="A blend needs whole rows: fill the gaps, or drop those rows.")
        n, p = rows.values.shape
        width = p if self.landmarks is None else max(p, len(self.landmarks))
        found = np.full((3, n, self.n_responses), [[[0]], [[np.inf]], [[-np.inf]]])
        for part in spans(n, max(256, 4 * _IN_CACHE // width)) if n else ():
            some = rows.take(part)
            for view, members in self._by_view.items():
                features = view.of(some)
                if view.bends:
                    features = matern(squared_distances(features, self._seen_landmarks[view]))
                for member in members:
                    own = member.linked(features @ member.coef + member.intercept)
                    total, least, largest = found[:, part, member.response]
                    total += member.weight * own
                    np.minimum(least, own, out=least)
                    np.maximum(largest, own, out=largest)
        return found

    def to_dict(self) -> Columns:
        """Return one line for each member, as columns for a dataframe."""
        names = titles(self.y_names, self.n_responses, "y")
        return {
            "response": [names[member.response] for member in self.ingredients],
            "steps": [str(member.view) for member in self.ingredients],
            "kind": [member.kind for member in self.ingredients],
            "weight": np.array([member.weight for member in self.ingredients]),
            "held-out error": np.array([member.rmse for member in self.ingredients]),
        }

    def summary(self) -> list[str]:
        """Say in a few lines what the members are."""
        shares: dict[str, float] = {}
        for member in self.ingredients:
            shares[member.kind] = shares.get(member.kind, 0) + member.weight / self.n_responses
        named = [kind for kind in shares if shares[kind] >= _WORTH_NAMING]
        named.sort(key=shares.__getitem__, reverse=True)
        kinds = ", ".join(f"{shares[kind]:.0%} {kind}" for kind in named)
        heaviest = max(self.ingredients, key=lambda member: member.weight)
        lines = [f"Made of: {kinds}", f"Heaviest member: {heaviest.kind} on {heaviest.view}"]
        if self.landmarks is not None:
            held = plural(len(self.landmarks), "training row")
            lines.append(f"This model holds {held}, also when it is saved.")
        return lines

    def shown(self) -> Shown:
        """Return the lines and tables to print."""
        return [plural(len(self.ingredients), "member"), Table(self.to_dict(), most=60)]

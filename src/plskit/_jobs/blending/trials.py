"""Fitting the would-be members of a blend, each with its held-out errors."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plskit._core.ridge import Ridge, Sets, as_sets, solver
from plskit._core.scaling import learn
from plskit._engine.training import TrainingSet
from plskit._linalg.algebra import TINY, Array, Index, safe_length, squared_distances
from plskit._linalg.matrix import dense
from plskit._linalg.sampling import scattered, upper_median
from plskit._model.mixture import Ingredient, Kind, View, matern

MOST_LANDMARKS = 1000  # past so many rows, kernels take time and memory in proportion to them
_MARGIN = 0.02  # of the range of y, by which a root's origin lies outside it
_ROUNDS = 4  # of reweighting; by then few channels are left
_SMOOTHING = 1 / 200  # of the axis: channels so near each other share their weight


@dataclass(frozen=True, eq=False)
class Material:
    """A training set, with labels (ways, n) that say which of its rows are held out together.

    The first way chooses the weights, and the last tells the error. They differ where the order of
    the rows matters. Exact formulas hold out the `sets`, and refits the coarser `folds`.
    """

    training: TrainingSet
    sets: Index
    folds: Index

    def among(self, rows: Index) -> Material:
        """Return some of the rows."""
        some = self.training.among(rows, np.ones(len(rows)))
        return Material(some, self.sets[:, rows], self.folds[:, rows])

    @cached_property
    def responses(self) -> list[Response]:
        """Each response, on the rows that have it."""
        return [Response.of(self, j) for j in range(self.training.Y.shape[1])]

    @cached_property
    def landmarks(self) -> Index:
        """The rows to which a kernel compares all others."""
        return scattered(len(self.training.Y), MOST_LANDMARKS)


class Response(NamedTuple):
    """One response y, in one `column` of Y, on the `rows` that have it."""

    column: int
    rows: Index
    y: Array
    sets: list[Sets]
    folds: Index

    @classmethod
    def of(cls, material: Material, j: int) -> Response:
        """Take the j-th response."""
        Y = material.training.Y
        rows = np.flatnonzero(~np.isnan(Y[:, j]))
        sets, folds = material.sets[:, rows], material.folds[:, rows]
        if not len(rows) or not np.ptp(folds[0]):
            raise ValueError(
                f"Response {j} has its values in too few samples, or in one stretch of the table "
                "alone, to be validated. Leave it out, or use calibrate."
            )
        if not np.ptp(folds[-1]):  # one stretch alone has it
            sets[-1], folds[-1] = sets[0], folds[0]
        return cls(j, rows, Y[rows, j], list(map(as_sets, sets)), folds)

    def target(self, view: View, kind: Kind) -> tuple[Ingredient, Array]:
        """Return a member that predicts a constant, and the centred u (n,) that it is to fit.

        A root draws in the longer tail of y, where errors tend to be larger too.
        """
        low, high = float(self.y.min()), float(self.y.max())
        origin, unit = low, (high - low) or 1.0
        u = (self.y - origin) / unit
        if kind == "kernel ridge of a root":
            if u.mean() > 1 / 2:
                origin, unit = high, -unit
            origin -= _MARGIN * unit
            u = np.sqrt((self.y - origin) / unit)
        level = float(u.mean())
        return Ingredient(view, kind, self.column, np.zeros(0), level, origin, unit), u - level


class Trial(NamedTuple):
    """A would-be member, with its held-out `errors` (ways, n) and those of its fit (n,)."""

    member: Ingredient
    errors: Array
    fitted: Array

    @classmethod
    def of(
        cls, blank: Ingredient, coef: Array, features: Array, held_out: Array, y: Array
    ) -> Trial:
        """Give a member its coefficients. `held_out` has its predictions of the centred u."""
        errors = blank.linked(held_out + blank.intercept) - y
        u = features @ coef
        member = blank._replace(
            coef=coef,
            intercept=blank.intercept - float(u.mean()),
            rmse=float(safe_length(errors[-1]) / np.sqrt(len(y))),
        )
        return cls(member, errors, member.linked(u + member.intercept) - y)

    @property
    def loss(self) -> float:
        """The sum of the absolute errors that choose."""
        return float(np.abs(self.errors[0]).sum())


def ridge_trials(
    material: Material, processed: TrainingSet, scaled: bool, width: float
) -> Iterator[Trial]:
    """Yield the trials of one view. Its kernel is `width` usual distances wide, or 0 if linear."""
    view, features = _view(processed, scaled, width, material.landmarks)
    kinds: list[Kind] = ["kernel ridge", "kernel ridge of a root"] if width else ["ridge"]
    rows = np.arange(0)
    for response in material.responses:
        if not np.array_equal(response.rows, rows):
            rows = response.rows
            own = features if len(rows) == len(features) else features[rows]
            ridge = _decomposed(view, features, own, rows, material.landmarks)
        for kind in kinds:
            blank, u = response.target(view, kind)
            penalty = ridge.penalty(u, response.sets[0])
            held_out = u + np.array([ridge.held_out(u, penalty, sets) for sets in response.sets])
            yield Trial.of(blank, ridge.coef(u, penalty), own, held_out, response.y)


def _view(
    processed: TrainingSet, scaled: bool, width: float, landmarks: Index
) -> tuple[View, Array]:
    """Learn a view. Return it with the features of the training rows."""
    X = dense(processed.X.values)
    scaling = learn(X, None, True, scaled)
    gain = scaling.gains / (scaling.norm or 1.0)
    seen = X - scaling.mean
    seen *= gain
    if not width:
        return View(processed.steps, scaled, False, scaling.mean, gain), seen
    squares = squared_distances(seen, seen[landmarks] if len(landmarks) < len(X) else seen)
    unit = width**2 * _usual(squares[landmarks])
    squares /= unit
    return View(processed.steps, scaled, True, scaling.mean, gain / np.sqrt(unit)), matern(squares)


def _usual(squares: Array) -> float:
    """Return the median squared distance, or the mean if most rows are equal."""
    mean = float(squares.mean())
    median = float(upper_median(squares.ravel()))
    return (median if median > 1e-9 * mean else mean) or 1.0


def _decomposed(view: View, features: Array, own: Array, rows: Index, landmarks: Index) -> Ridge:
    """Decompose `own`, the features of some of the training `rows`."""
    n = len(features)
    if not view.bends:
        return Ridge.of_features(own)
    if len(landmarks) < n:
        return Ridge.of_landmarks(own, features[landmarks])
    if len(rows) < n:  # the other landmarks get no coefficient
        return Ridge.of_kernel(own[:, rows]).then(np.eye(n)[:, rows])
    return Ridge.of_kernel(own)


def reweighted_trials(
    material: Material, response: Response, view: View, order: Index | None
) -> Iterator[Trial]:
    """Yield ridge regressions on a view, each of which favours the columns that the last one used.

    They look at y, so each fold repeats them. `order` is that of the channels, if X is spectra.
    """
    features = view.of(material.training.X.take(response.rows))
    blank, u = response.target(view, "reweighted ridge")
    penalties: list[float] = []

    def path(fitted: Index) -> Array:
        """Return the coefficients (rounds, p). The first call, on all rows, finds the penalties."""
        E = features[fitted] - features[fitted].mean(axis=0)
        solve = solver(E, u[fitted] - u[fitted].mean())
        gains = np.ones(E.shape[1])
        coefs = []
        for turn in range(1 + _ROUNDS):
            if turn == len(penalties):
                penalties.append(Ridge.of_features(E * gains).penalty(u, response.sets[0]))
            coef = solve(gains, penalties[turn])
            coefs.append(coef * gains)
            gains = gains * _use(coef, order)
        return np.array(coefs[1:])

    on_all_rows = path(np.arange(len(u)))
    held_out = np.empty((_ROUNDS, *response.folds.shape))
    for way, folds in enumerate(response.folds):
        for fold in np.unique(folds):
            fitted, held = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
            values = path(fitted) @ features.T
            values += u[fitted].mean() - values[:, fitted].mean(axis=1, keepdims=True)
            held_out[:, way, held] = values[:, held]
    for coef, own in zip(on_all_rows, held_out, strict=True):
        yield Trial.of(blank, coef, features, own, response.y)


def _use(coef: Array, order: Index | None) -> Array:
    """Return the root of each coefficient's size, relative to their mean."""
    from scipy.ndimage import gaussian_filter1d

    squares = coef**2
    if order is not None:
        squares[order] = gaussian_filter1d(squares[order], _SMOOTHING * len(order))
    use = squares**0.25
    return use / (use.mean() + TINY)

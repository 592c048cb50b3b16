"""Which members to try, and how much each counts."""

from collections.abc import Container
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from plskit._core.method import PLS
from plskit._data.arrays import Data
from plskit._data.axis import go_together
from plskit._data.options import Progress, watched
from plskit._engine.recipe import Recipe
from plskit._jobs.blending.trials import Material, Response, Trial, reweighted_trials, ridge_trials
from plskit._jobs.grid import Prefixes
from plskit._linalg.algebra import TINY, Array, Index
from plskit._linalg.matrix import dense
from plskit._model.mixture import Mixture
from plskit.preprocess._chain import NO_STEPS, Chain
from plskit.preprocess._usual import usual_candidates

_LEAST_CHANNELS = 30  # a filter has nothing to work on in fewer
# Kernels are so many usual distances wide. The wider is nearly a quadratic.
_WIDTH = 2.0
_GENTLE = 6.0
_POWER = 8  # a member whose errors are 9% larger counts half
_SLIGHT = 0.02  # of the largest weight. Lighter members are dropped
_MOST_MEMBERS = 100  # for one response: more add time to each prediction, and no accuracy
_REWEIGHTED = 2  # views
_HOPELESS = 1.3  # times the best error, from where reweighting does not bring a view back
# Past the first number of rows, members are ranked on a sample of the second. The best few of the
# linear ones, and of the kernels, then see all rows.
_MANY = 600
_SAMPLE = 500
_FEW_BEST = 8


class Plan(NamedTuple):
    """A member to try: its steps, whether columns are scaled, and its kernel's width, or 0."""

    steps: Chain
    scaled: bool
    width: float


class Mixed(NamedTuple):
    """A mixture, with its predictions (n, m) of the training rows: held out, and fitted.

    `refused` names the chains that could not take some row.
    """

    mixture: Mixture
    held_out: Array
    fitted: Array
    refused: set[str]


def channel_order(X: Data) -> Index | None:
    """Return the order of the channels if X is spectra, and else None."""
    p, axis = X.values.shape[1], X.axis
    if p < _LEAST_CHANNELS or (axis and (axis.blocks or axis.others.any())):
        return None
    order = axis.channel_order if axis and axis.has_order else np.arange(p)
    return order if go_together(X.values, order) else None


def mix(
    material: Material, bend: bool, progress: Progress = None, refused: Container[str] = ()
) -> Mixed:
    """Try the members, but for chains that were `refused`, and weigh them for each response."""
    material = replace(material, training=replace(material.training, steps=NO_STEPS))
    training = material.training
    order = channel_order(training.X)
    plans = [plan for plan in _plans(training.X, order is not None) if bend or not plan.width]
    plans = [plan for plan in plans if not (refused and str(plan.steps) in refused)]
    if len(training.Y) > _MANY:
        on_sample = _tried(material.among(_sample(training.Y)), plans, progress)
        plans = _best_few(plans, on_sample, training.Y.shape[1])
    by_plan = _tried(material, plans, progress)
    tried = [trial for trials in by_plan for trial in trials]
    failed = {str(plan.steps) for plan, trials in zip(plans, by_plan, strict=True) if not trials}

    members = []
    held_out, fitted = np.full((2, *training.Y.shape), np.nan)
    for response in material.responses:
        plain = [trial for trial in tried if trial.member.response == response.column]
        trials = [*plain, *_reweighted(material, response, plain, order)]
        errors = np.array([trial.errors for trial in trials])
        weights = _weights(errors[:, 0])
        for place in np.argsort(-weights, stable=True)[: np.count_nonzero(weights)]:
            members.append(trials[place].member._replace(weight=float(weights[place])))
        places = response.rows, response.column
        held_out[places] = _judged(errors, response.folds[-1])
        fitted[places] = weights @ [trial.fitted for trial in trials]

    landmarks = None
    if any(member.view.bends for member in members):
        landmarks = dense(training.X.values[material.landmarks]) + 0.0  # as a file holds them
    mixture = Mixture(tuple(members), landmarks, training.layout.y_names)
    return Mixed(mixture, training.Y + held_out, training.Y + fitted, failed)


def _plans(X: Data, are_spectra: bool) -> list[Plan]:
    if not are_spectra:
        widths = 0, _WIDTH, _GENTLE
        return [Plan(NO_STEPS, scaled, width) for scaled in (False, True) for width in widths]
    # Averaging is not misled by many candidates, as choosing is, so ranges suit few samples too.
    whole, with_ranges = (map(Chain.of, usual_candidates(X, ranges)) for ranges in (False, True))
    plans = [Plan(steps, *way) for steps in whole for way in ((False, 0.0), (True, _GENTLE))]
    plans += [Plan(steps, True, width) for steps in with_ranges for width in (0, _WIDTH)]
    return sorted(plans, key=lambda plan: str(plan.steps))  # common starts are then run once


def _tried(material: Material, plans: list[Plan], progress: Progress) -> list[list[Trial]]:
    """Return the trials of each plan, or none if its steps cannot run."""
    done = Prefixes(material.training)
    tried: list[list[Trial]] = []
    for steps, scaled, width in watched(plans, progress):
        try:
            processed = done.after(steps, Recipe(PLS))
        except ValueError:
            tried.append([])
        else:
            tried.append(list(ridge_trials(material, processed, scaled, width)))
    return tried


def _sample(Y: Array) -> Index:
    """Choose rows at random, so that each response has enough."""
    order = np.random.default_rng(0).permutation(len(Y))
    present = ~np.isnan(Y[order])
    return np.sort(order[np.any(present & (present.cumsum(axis=0) <= _SAMPLE), axis=1)])


def _best_few(plans: list[Plan], tried: list[list[Trial]], m: int) -> list[Plan]:
    """Return the best linear plans and the best kernels for each of m responses."""
    best: set[int] = set()
    for bends in False, True:
        alike = [i for i, plan in enumerate(plans) if tried[i] and bool(plan.width) == bends]
        for j in range(m):
            losses = [min(t.loss for t in tried[i] if t.member.response == j) for i in alike]
            best |= {alike[rank] for rank in np.argsort(losses)[:_FEW_BEST]}
    return [plans[i] for i in sorted(best)]


def _reweighted(
    material: Material, response: Response, plain: list[Trial], order: Index | None
) -> list[Trial]:
    """Reweight the best linear views that have all the columns."""
    ranked = sorted(plain, key=attrgetter("loss"))
    p = material.training.shape[1]
    views = [
        trial.member.view
        for trial in ranked
        if trial.member.kind == "ridge"
        and len(trial.member.coef) == p
        and trial.loss <= _HOPELESS * ranked[0].loss
    ]
    return [t for v in views[:_REWEIGHTED] for t in reweighted_trials(material, response, v, order)]


def _weights(errors: Array) -> Array:
    """Weigh members by their held-out errors (C, n). Absolute ones let no wild row decide."""
    losses = np.abs(errors).sum(axis=1) + TINY
    weights = (losses.min() / losses) ** _POWER
    weights[weights < _SLIGHT] = 0
    weights[np.argsort(-weights, stable=True)[_MOST_MEMBERS:]] = 0
    return np.asarray(weights / weights.sum())


def _judged(errors: Array, folds: Index) -> Array:
    """Blend the errors (C, ways, n) of each fold with the weights that the other folds give."""
    judged = np.empty(len(folds))
    for fold in np.unique(folds):
        own = folds == fold
        judged[own] = _weights(errors[:, 0, ~own]) @ errors[:, -1, own]
    return judged

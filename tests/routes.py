"""Asking for a route by its name."""

from dataclasses import replace

from plskit._engine.prepare import prepare
from plskit._engine.recipe import method_named
from plskit._folds.assign import assign
from plskit._jobs.calibrate import Quantities
from plskit._jobs.counts import Counts
from plskit._jobs.grid import Grid
from plskit._jobs.job import Job
from plskit._validation.study import Study

ROUTES = [
    "kernel",
    "summed",
    "downdated",
    "axes",
    "rows",
    "one trip",
    "sharp axes",
    "exact",
    "condensed",
]
UNSCALED = {"kernel", "axes", "sharp axes"}  # these cannot scale each fold in its own way


def study(route, X, Y, folds, method="pls", **options):
    """Return the checked data, with this route as the first to try."""
    training, recipe = prepare(X, Y, method_named(method), options, kept=False)
    return Study(training, replace(recipe, route=route), assign(training, folds, rng=0))


def validate(route, X, Y, count, folds, **options):
    return study(route, X, Y, folds, **options).validate(count).cv


def calibrate(case, max_components, n_components):
    return Job(Quantities(), Grid.of(None, case, {}), Counts(max_components, n_components)).run()

"""One fit to all the rows of a training set."""

from dataclasses import replace

import numpy as np

from plskit._core.components import Components
from plskit._core.gaps import with_moments
from plskit._core.power import power_nipals
from plskit._core.residuals import Explicit
from plskit._core.rounding import OVERWHELMING, Rounding, dwarfing
from plskit._core.rows import Rows
from plskit._core.scaling import NEAR, Scaling, centred_copy, learn, learn_responses
from plskit._data.checks import gap_shares
from plskit._engine.fit import Fit
from plskit._engine.projection import components_of, fit_exactly, fit_quickly, normalise
from plskit._engine.recipe import Recipe
from plskit._engine.shortcuts import by_routes
from plskit._engine.space import Space
from plskit._engine.training import TrainingSet, check_suits, with_balance_as_scale
from plskit._engine.workload import Workload
from plskit._linalg.algebra import Array, Mask
from plskit._linalg.matrix import SMALL, Matrix, Raw, dense, is_mapped, is_sparse
from plskit.preprocess._chain import NO_STEPS

# Coefficients must agree with other programs' to eight digits, and an estimate can be a little low.
ACCURACY = 2e-9
_FEW_ENTRIES = 200_000  # past this, a centred copy costs more than the planner and its routes
_FEW_ROWS = 1500  # with more, a cross-product is quicker
_CONVERT = 1 << 25  # entries; a larger X of another type is converted anew on each pass


def fit(training: TrainingSet, recipe: Recipe, count: int, space: Space | None = None) -> Fit:
    """Fit up to `count` components. `space` may bring a cross-product from a validation."""
    if recipe.steps:
        training, recipe = with_balance_as_scale(training, recipe)
        training = training.after(recipe.steps, recipe) if recipe.steps else training
        scale = False if recipe.steps.applies_scale else recipe.scale
        recipe = replace(recipe, steps=NO_STEPS, scale=scale)
        space = None
        check_suits(training, recipe)
    X, weights = training.X.values, training.weights
    if not (X.dtype == np.float64 or is_mapped(X)) and X.size <= _CONVERT:
        X = X.astype(np.float64)
    used = X.shape[0] if weights is None else int(np.count_nonzero(weights))
    count = min(count, X.shape[1], used - recipe.center)
    with np.errstate(all="ignore"):
        found = _quickly(training, X, recipe, count, space) if count else None
        found = found or _surely(training, X, recipe, count)
    if training.x_gaps:
        most_missing = gap_shares(training.X, True)[training.row_weights > 0].max()
        found = replace(found, most_missing=float(most_missing))
        if weights is not None and not weights.all():
            assert found.scores is not None
            unused = np.flatnonzero(weights == 0)
            found.scores[unused] = found.predictor.scores(training.X.take(unused))
        if training.has_classes:
            c = with_moments(found.components, found.T.T, training.Y, training.row_weights)
            found = replace(found, components=c)
    return found.arranged()


def _quickly(
    training: TrainingSet, X: Raw, recipe: Recipe, count: int, space: Space | None
) -> Fit | None:
    """Return a fit that has proved its accuracy. Small PLS is one centred copy and the loop."""
    weights = training.weights
    if not _is_small(training, recipe):
        return _by_route(training, X, recipe, count, space)
    of_x = centred_copy(X, weights, recipe.scale, training.offset)
    of_y = centred_copy(training.Y_to_fit, weights, recipe.scale_y)
    if of_x is None or of_y is None:
        return _by_route(training, X, recipe, count, space)
    (E, x), (F, y) = of_x, of_y
    rows = Rows(Matrix(E), weights)
    rounding = Rounding.at_most(x.spread, x.total, x.scaled(np.abs(x.mean) + training.offset))
    scores, error = fit_quickly(rows, F.T, y.spread, rounding, recipe, count, center=False)
    if not error <= ACCURACY:
        return None
    c = components_of(scores, rows, recipe, x, y, spare=0.1 * ACCURACY / float(error))
    if not error + normalise(c, scores.T, bool(recipe.keep)) <= ACCURACY:
        return None
    return Fit(training, recipe, *_tidied(c, scores.T, recipe), "small")


def _is_small(training: TrainingSet, recipe: Recipe) -> bool:
    """Tell whether this is plain PLS, which is done before any route could pay."""
    X = training.X.values
    if training.x_gaps or training.y_gaps or recipe.classical or recipe.route or is_sparse(X):
        return False
    is_centred_pls = recipe.method.supervised and recipe.center
    return is_centred_pls and X.size <= _FEW_ENTRIES and len(X) <= _FEW_ROWS


def _by_route(
    training: TrainingSet, X: Raw, recipe: Recipe, count: int, space: Space | None
) -> Fit | None:
    if not (space and (space.has_cross_product or space.gaps)):
        space = Space.of(training, X, recipe, copy=False)
    if space is None:
        return None
    for batch in by_routes(Workload(training, recipe, count, None, space, ACCURACY)):
        c = batch.components
        gain = c.x_gain
        constant = c.x_gain == 0
        if not recipe.scale and space.varies is not None and space.noisy is not None:
            # A column that is exactly constant keeps its gain, so that a change shows in SPE.
            gain = np.where(space.noisy, 0.0, 1.0)
        c = replace(c, x_mean=c.x_mean + space.origin, x_gain=gain)
        return Fit(training, recipe, *_tidied(c, batch.T, recipe, constant), batch.route)
    return None


def _surely(training: TrainingSet, X: Raw, recipe: Recipe, count: int) -> Fit:
    """Fit on rows that are centred and scaled entry by entry, which is right at any magnitude."""
    Y, weights = training.Y_to_fit, training.weights
    classical = recipe.classical or training.x_gaps
    X = dense(X) if classical else X
    x_gaps = np.isnan(X) if training.x_gaps else None
    y_gaps = np.isnan(Y) if training.y_gaps else None
    true_x = learn(X, weights, recipe.center, recipe.scale, x_gaps, training.offset)
    true_y = learn_responses(Y, weights, recipe.center, recipe.scale_y, y_gaps)
    x, x_unit = true_x.in_safe_unit()
    y, y_unit = true_y.in_safe_unit()
    rounding = Rounding.of(x.raw_squares, x.total, x.scaled(np.abs(x.mean) + training.offset))
    F = y.scaled(Y - y.mean)
    stalled: tuple[int, ...] = ()
    if classical:
        E = Explicit(x.scaled(np.subtract(X, x.mean, order="C")))
        c, T, unsettled, _ = power_nipals(
            E, Explicit(F), training.row_weights, rounding, count, recipe.method.supervised, x, y
        )
        stalled = tuple(np.flatnonzero(unsettled).tolist())
    else:
        rows = _centred_rows(X, x, weights, recipe)
        center = recipe.center and training.y_gaps  # X is centred, but gaps keep moving F
        scores = fit_exactly(rows, np.ascontiguousarray(F.T), rounding, recipe, count, center)
        c = components_of(scores, rows, recipe, x, y)
        T = scores.T
    _refuse_overwhelming(training, true_x, min(count, int(np.count_nonzero(c.score_norms)) + 1))
    if x_unit != 1 or y_unit != 1:
        Q, norms = c.Q * (x_unit / y_unit), c.score_norms / x_unit
        c = replace(c, Q=Q, score_norms=norms, x_gain=true_x.gains, y_gain=true_y.gains)
        T = T / x_unit
    components, T_by_row = _tidied(c, T, recipe, true_x.norms == 0)
    return Fit(training, recipe, components, T_by_row, "power" if classical else "centred", stalled)


def _centred_rows(X: Raw, x: Scaling, weights: Array | None, recipe: Recipe) -> Rows:
    if x.gain is None and X.size > SMALL and np.all(x.mean**2 * x.total <= NEAR * x.raw_squares):
        return Rows(Matrix(X), weights, x.mean)
    rows = Rows.centred(X, x.mean, x.gain, weights)
    if not (recipe.method.supervised or is_mapped(X)) and X.size <= _CONVERT:
        rows.Z = rows.Z.loaded()  # each of the SVD's many passes would centre X again
    return rows


def _refuse_overwhelming(training: TrainingSet, x: Scaling, reached: int) -> None:
    """Refuse columns that hide the others, if the fit has got past them."""
    columns = dwarfing(x.norms, OVERWHELMING).nonzero()[0]
    if 0 < len(columns) < reached:
        column = training.X.column(int(columns[0]))
        raise ValueError(
            f"X has over {OVERWHELMING:.0e} times the spread in {column} as "
            "in most others, so its rounding alone would hide them. Drop it, give it a larger unit "
            "(for a time, days), or pass scale=True."
        )


def _tidied(
    c: Components, T: Array | None, recipe: Recipe, constant: Mask | None = None
) -> tuple[Components, Array | None]:
    """Drop empty components, fix signs and clear constant columns, in place. Return T as (n, A)."""
    count = int(np.count_nonzero(c.score_norms))
    if count < len(c.score_norms):
        c = c.first(count)
    T = None if T is None else T[:count]
    signs = recipe.method.signs(c.W, c.Q)[:, None]
    if np.count_nonzero(signs < 0):
        # In PCR, W, P and R are one array.
        distinct = [c.W] if np.may_share_memory(c.W, c.P) else [c.W, c.P, c.R]
        for M in [*distinct, c.Q] if T is None else [*distinct, c.Q, T]:
            M *= signs
    if constant is not None and constant.any():
        for M in c.W, c.P, c.R:
            M[:, constant] = 0
    return c, None if T is None else T.T

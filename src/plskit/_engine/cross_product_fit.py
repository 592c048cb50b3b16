"""Running a loop on cross-products, and estimating what that has cost in accuracy."""

import numpy as np

from plskit._core.components import Components
from plskit._core.cross_products import (
    TRACE,
    CrossProduct,
    coefficient_condition,
    has_covariance,
    nipals_on_cross_products,
    obliqueness,
    squared_condition,
)
from plskit._core.scaling import Scaling
from plskit._core.svd import pcr_on_cross_products
from plskit._engine.batch import Batch
from plskit._engine.route import Precision
from plskit._engine.workload import Workload
from plskit._linalg.algebra import EPS, Array, Index


def solve(
    work: Workload,
    batch: Index,
    multiply: CrossProduct,
    with_y: Array,
    x: Scaling,
    y: Scaling,
    precision: Precision = Precision.SQUARED,
) -> Batch:
    """Run the loop, given the weighted YᵀZ (..., m, p) before centring and scaling."""
    S = with_y - (y.total[..., None] * y.mean)[..., None] * x.mean[..., None, :]
    if x.gain is not None:
        S *= x.gain[..., None, :]
    if y.gain is not None:
        S *= y.gain[..., None]
    if work.recipe.method.supervised:
        c = nipals_on_cross_products(multiply, S, work.count, x, y)
        c = c.only(has_covariance(c, _no_covariance(work, x, y)))
        error = _pls_error(work, c, x, y, precision)
    else:
        c, error = pcr_on_cross_products(multiply, S, work.count, x, y)
    error = error * np.sqrt(y.loss) + work.space.error(c, x, y) + _input_error(work, c, x)
    if work.members is None and not c.score_norms.all():
        error += _hidden_direction(work, multiply, x) if precision is Precision.SQUARED else np.inf
    squares = x.raw_squares.sum(axis=-1)
    return Batch(work, batch, work.passes(error + EPS * squares / x.spread, squares, y, x), c)


def _pls_error(
    work: Workload, c: Components, x: Scaling, y: Scaling, precision: Precision
) -> Array:
    squares = x.raw_squares
    measured = np.zeros(())
    if work.space.is_graded:
        measured = obliqueness(c, every_score=work.members is None)
    else:
        squares = squares.sum(axis=-1, keepdims=True)
    if precision is Precision.SQUARED:
        return EPS * squared_condition(c, squares) + measured
    # The trace still counts as squared, which matters where the error is about `accuracy`.
    condition = squared_condition(c, squares, TRACE * work.accuracy / EPS)
    return EPS * np.sqrt(condition) * coefficient_condition(c, y.spread) + measured


def _no_covariance(work: Workload, x: Scaling, y: Scaling) -> Array:
    """Return the squared covariance at which each member stops."""
    smallest = x.raw_squares.min(axis=-1, initial=np.inf, where=x.raw_squares > 0)
    # Going on in the rounding changes no prediction, so folds need not prove that they may stop.
    share = EPS**2 if work.members is None else EPS**3
    return np.asarray(share * smallest * y.spread)


def _hidden_direction(work: Workload, multiply: CrossProduct, x: Scaling) -> float:
    """Return infinity if a direction is so weak that its covariance could pass for rounding."""
    scatter = multiply(np.eye(work.space.Z.shape[1]))
    least = EPS * x.raw_squares.sum() / work.accuracy
    unused = 0 if x.gain is None else np.diag(2 * least * (x.gain == 0))
    return 0.0 if np.linalg.eigvalsh(scatter + unused)[0] > least else np.inf


def _input_error(work: Workload, c: Components, x: Scaling) -> Array | float:
    """Return the squared share that the rounding of a large offset has in the weakest score."""
    offset = work.space.offset
    if not offset.any():
        return 0.0
    largest = np.max(offset if x.gain is None else offset * x.gain, axis=-1)
    squares = EPS**2 * x.total * largest**2
    if work.space.has_dwarfing_column:
        return squared_condition(c, EPS**2 * x.total[..., None] * offset**2)
    return squared_condition(c, squares[..., None])

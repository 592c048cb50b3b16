"""Running a loop on cross-products, and estimating what that has cost in accuracy."""

from typing import NamedTuple

import numpy as np

from plskit._core.components import Factors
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
from plskit._engine.fits import ComponentFits, components_of
from plskit._engine.route import Precision, Workload
from plskit._linalg.algebra import EPS, Array, Index, Mask


class Products(NamedTuple):
    """A batch ready for the loop. `raw_squares` (..., p) or (..., 1) entered the products."""

    multiply: CrossProduct
    with_y: Array  # (..., m, p): the weighted YᵀZ, before centring and scaling
    y_sums: Array
    x: Scaling
    y: Scaling
    raw_squares: Array


def solve(
    work: Workload, batch: Index, products: Products, precision: Precision
) -> tuple[ComponentFits, Mask]:
    """Run the loop, and tell which members are accurate."""
    multiply, with_y, y_sums, x, y, raw_squares = products
    S = with_y - y_sums[..., None] * x.mean[..., None, :]
    if x.gain is not None:
        S *= x.gain[..., None, :]
    if y.gain is not None:
        S *= y.gain[..., None]

    if work.recipe.method.supervised:
        factors = nipals_on_cross_products(multiply, S, work.count)
        factors = factors.only(has_covariance(factors, _no_covariance(work, products)))
        error = _pls_error(work, factors, products, precision)
    else:
        squares = np.broadcast_to(raw_squares.sum(axis=-1), x.total.shape)
        factors, error = pcr_on_cross_products(multiply, S, squares, work.count)

    error = (
        error * np.sqrt(y.loss) + work.space.error(factors, x, y) + _input_error(work, factors, x)
    )
    if work.members is None and not factors.norms.all():
        error += _hidden_direction(work, products) if precision is Precision.SQUARED else np.inf
    fits = ComponentFits(batch, components_of(factors, x, y, work.space), work.space)
    squares = raw_squares.sum(axis=-1)
    return fits, work.passes(error + EPS * squares / x.spread, squares, y, x)


def _pls_error(work: Workload, factors: Factors, products: Products, precision: Precision) -> Array:
    squares = products.raw_squares
    measured = np.zeros(())
    if work.space.is_graded:
        measured = obliqueness(factors, every_score=work.members is None)
    else:
        squares = squares.sum(axis=-1, keepdims=True)
    if precision is Precision.SQUARED:
        return EPS * squared_condition(factors, squares) + measured
    # The trace still counts as squared, which matters where the error is about `accuracy`.
    condition = squared_condition(factors, squares, TRACE * work.accuracy / EPS)
    return EPS * np.sqrt(condition) * coefficient_condition(factors, products.y.spread) + measured


def _no_covariance(work: Workload, products: Products) -> Array:
    """Return the squared covariance at which each member stops."""
    squares = products.raw_squares
    smallest = squares.min(axis=-1, initial=np.inf, where=squares > 0)
    # Going on in the rounding changes no prediction, so folds need not prove that they may stop.
    share = EPS**2 if work.members is None else EPS**3
    return np.asarray(share * smallest * products.y.spread)


def _hidden_direction(work: Workload, products: Products) -> float:
    """Return infinity if a direction is so weak that its covariance could pass for rounding."""
    scatter = products.multiply(np.eye(work.space.Z.shape[1]))
    least = EPS * products.raw_squares.sum() / work.accuracy
    unused = 0 if products.x.gain is None else np.diag(2 * least * (products.x.gain == 0))
    return 0.0 if np.linalg.eigvalsh(scatter + unused)[0] > least else np.inf


def _input_error(work: Workload, factors: Factors, x: Scaling) -> Array | float:
    """Return the squared share that the rounding of a large offset has in the weakest score."""
    offset = work.space.offset
    if not offset.any():
        return 0.0
    largest = np.max(offset if x.gain is None else offset * x.gain, axis=-1)
    squares = EPS**2 * x.total * largest**2
    if work.space.has_dwarfing_column:
        return squared_condition(factors, EPS**2 * x.total[..., None] * offset**2)
    return squared_condition(factors, squares[..., None])

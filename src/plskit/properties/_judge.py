"""Measuring an identity against its tolerance, where it applies."""

import numpy as np

from plskit._engine.single import ACCURACY
from plskit._model.decomposition import Decomposition
from plskit.properties._identities import IDENTITIES, Identity
from plskit.properties._products import Products
from plskit.properties._report import Result

_TOLERANCE = (
    "4e-9, twice the error allowed to a fast route, plus 8 (8 + √n + √p) eps ‖E₀‖‖r‖ / ‖t‖, "
    "the rounding in the weakest score so far"
)


def judge(d: Decomposition, *names: str) -> tuple[Result, ...]:
    if not isinstance(d, Decomposition):
        raise TypeError(
            f"The identities are checked on a Decomposition, not on {type(d).__name__}. "
            "For a calibration or a classifier, pass its .decomposition; for a blend, that of "
            "its .linear."
        )
    with np.errstate(all="ignore"):  # damaged factors give NaN, which fails
        products = Products(d)
        return tuple(_result(name, products) for name in names)


def _excuse(identity: Identity, x: Products) -> str | None:
    if x.method not in identity.methods:
        return f"the method is {x.method.upper()}"
    if identity.needs_y and not x.has_y:
        return "there is no Y"
    if identity.needs_dense and x.has_sparse_weights:
        return "the weights are sparse"
    if x.x_gaps:
        return "X has gaps, so deflation is no projection"
    if identity.needs_y and x.y_gaps:
        return "Y has gaps, so each of its regressions runs over other rows"
    return None


def _result(name: str, x: Products) -> Result:
    identity = IDENTITIES[name]
    if reason := _excuse(identity, x):
        return Result(
            name,
            statement=identity.statement,
            applies=False,
            error=np.nan,
            tolerance=np.nan,
            worst=None,
            reason=reason,
        )
    if not len(x.W):
        return Result(
            name,
            statement=identity.statement,
            applies=True,
            error=0.0,
            tolerance=2 * ACCURACY,
            worst=None,
            reason=_TOLERANCE,
        )
    errors = identity.measure(x)
    errors = np.diag(errors) if errors.ndim == 1 else errors
    allowed = np.maximum.outer(x.tolerance, x.tolerance)
    i, j = np.unravel_index(np.argmax(errors / allowed), errors.shape)
    worst = (int(x.order[i]) + 1, int(x.order[j]) + 1)
    error = float(errors[i, j])
    tolerance = float(allowed[i, j])
    return Result(
        name,
        statement=identity.statement,
        applies=True,
        error=error,
        tolerance=tolerance,
        worst=worst,
        reason=_TOLERANCE,
    )

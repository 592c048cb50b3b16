"""Vector algebra on the last axis. Any leading axes are a batch of independent problems."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]
type Index = NDArray[np.intp]
type Mask = NDArray[np.bool_]

EPS = float(np.finfo(np.float64).eps)
# Added to a divisor, it turns 0 / 0 into 0: a finished member of a batch carries zeros.
TINY = float(np.finfo(np.float64).tiny)
# Between these magnitudes, the fourth powers that PLS2 forms stay within float64.
LEAST = 1e-40
MOST = 1e40

type Product = Callable[[Array, Array], Array]
dot: Product = np.vecdot
matvec: Product = np.matvec
_plain: Product = np.ndarray.dot


def vecmat(c: Array, M: Array) -> Array:
    """Return the combination of the rows of M (..., k, p) with the coefficients c (..., k)."""
    # NumPy's own loop is slow for a single row, which it does not hand to BLAS.
    combined: Array = c * M[..., 0, :] if M.shape[-2] == 1 else np.vecmat(c, M)
    return combined


def products_for(batch: Sequence[int]) -> tuple[Product, Product, Product]:
    """Return `dot`, `matvec` and `vecmat`. Without batch axes, one quicker call is all three."""
    return (dot, matvec, vecmat) if batch else (_plain, _plain, _plain)


def length(v: Array) -> Array:
    """Return the Euclidean norm of v, whose squares must be within the range of float64."""
    return np.sqrt(dot(v, v))


def safe_length(v: Array) -> Array:
    """Return the Euclidean norm of v at any magnitude."""
    peak = np.maximum.reduce(np.abs(v), axis=-1, initial=TINY)
    norm: Array = peak * length(v / peak[..., None])
    return norm


def sum_squares(M: Array) -> Array:
    """Return the sum of squares of each matrix in M."""
    flat = M.reshape((*M.shape[:-2], M.shape[-2] * M.shape[-1]))
    return dot(flat, flat)


def unit(v: Array, out: Array | None = None) -> Array:
    """Return v at unit length. A zero vector stays zero."""
    return np.multiply(v, (1 / (np.sqrt(dot(v, v)) + TINY))[..., None], out=out)


def inner_products(V: Array) -> Array:
    """Return those (..., k, k) of the rows of V with each other."""
    # For a batch of tiny matrices, BLAS takes longer to start than to finish.
    return dot(V[..., None, :], V[..., None, :, :]) if V.shape[-2] <= 4 else V @ V.mT


def squared_distances(rows: Array, others: Array) -> Array:
    """Return those (n, k) between rows that lie near the origin. Some may round below 0."""
    squares: Array = rows @ others.T
    squares *= -2
    squares += dot(rows, rows)[:, None]
    squares += dot(others, others)
    return squares


def project_off(V: Array, basis: Array) -> Array:
    """Return the rows of V less their parts along the orthonormal rows of `basis`."""
    overlaps = V @ basis.mT
    along = overlaps * basis if basis.shape[-2] == 1 else overlaps @ basis
    left: Array = np.subtract(V, along, out=along)
    return left


@lru_cache(maxsize=32)
def below_diagonal(order: int) -> Array:
    """Return a square matrix of ones below the diagonal, and zeros elsewhere."""
    return read_only(np.tri(order, k=-1))


@lru_cache(maxsize=32)
def up_to_diagonal(order: int) -> Array:
    """Return a square matrix whose column j has ones down to row j. It makes running sums."""
    return read_only(1 - below_diagonal(order))


def ones(shape: int | tuple[int, ...]) -> Array:
    """Return what `np.ones` does, in a third of its time."""
    filled = np.empty(shape)
    filled.fill(1.0)
    return filled


def ratio(top: Array, bottom: Array | float) -> Array:
    """Return top / bottom, and 0 where bottom is 0."""
    quotient: Array = top / np.where(bottom == 0, np.inf, bottom)
    return quotient


def peak_sign(M: Array) -> Array:
    """Return the sign of the entry largest in magnitude in each row; the first wins a near tie."""
    if M.shape[1] == 1:
        return np.copysign(1.0, M[:, 0])
    size = np.abs(M)
    peak = (size >= (1 - 1e-9) * size.max(axis=1, keepdims=True)).argmax(axis=1)
    return np.where(M[np.arange(len(M)), peak] < 0, -1.0, 1.0)


def is_sorted(values: Array) -> bool:
    """Tell whether the values never fall, or never rise."""
    steps = np.diff(values)
    return bool(np.all(steps >= 0) or np.all(steps <= 0))


def read_only(M: Array) -> Array:
    """Return a view of M that cannot be written to."""
    view = M.view()
    view.setflags(write=False)
    return view

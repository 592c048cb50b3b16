"""Hypothesis strategies for property-based tests of code that is built on PLS or PCR.

They draw a shape, a rank, a spectrum, an offset, units and a seed, and build X from those.
Matrices drawn entry by entry are nearly all degenerate, and shrink poorly.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil

import numpy as np

from plskit._data.extras import needs
from plskit._data.options import choice, whole
from plskit._jobs.methods import opls, pca, pcr, pls
from plskit._linalg.algebra import Array
from plskit._model.decomposition import Decomposition
from plskit.preprocess import RBF

with needs("strategies", "hypothesis"):
    from hypothesis import strategies as st

__all__ = ["Problem", "decompositions", "problems"]

_METHODS = ("pls", "pcr", "pca", "opls", "sparse_pls", "kernel_pls", "kernel_pcr")


@dataclass(frozen=True, eq=False)
class Problem:
    """A regression problem of known structure.

    Attributes
    ----------
    X : ndarray of shape (n, p)
    Y : ndarray of shape (n, m)
    n_components : int
        From 1 to `rank`.
    rank : int
        Of the centred X.
    condition : float
        Its largest singular value over its smallest that is not zero.
    offset : float
        How many spreads from zero the columns lie.
    """

    X: Array = field(repr=False)
    Y: Array = field(repr=False)
    n_components: int
    rank: int
    condition: float
    offset: float
    shape: tuple[int, int, int]
    seed: int


def problems(
    *,
    max_rows: int = 30,
    max_columns: int = 12,
    max_responses: int = 3,
    max_condition: float = 1e6,
    max_offset: float = 1e3,
    max_unit: float = 1e12,
    full_rank: bool = False,
) -> st.SearchStrategy[Problem]:
    """Return a strategy for regression problems.

    Parameters
    ----------
    max_rows, max_columns, max_responses : int
    max_condition : float
        The largest condition number of the centred X.
    max_offset : float
        The most spreads that a column lies from zero.
    max_unit : float
        X and Y are each multiplied by a power of ten between 1 / `max_unit` and `max_unit`.
    full_rank : bool, default False
        Give X the rank min(n − 1, p).

    Returns
    -------
    hypothesis.strategies.SearchStrategy of Problem

    Examples
    --------
    >>> import hypothesis, plskit
    >>> tall = hypothesis.find(plskit.strategies.problems(), lambda x: len(x.X) > 9)
    >>> len(tall.X)
    10
    """
    rows = st.integers(3, whole(max_rows, "max_rows", 3))
    columns = st.integers(1, whole(max_columns, "max_columns", 1))
    responses = st.integers(1, whole(max_responses, "max_responses", 1))
    conditions, offsets, units = (
        int(np.log10(max(most, 1))) for most in (max_condition, max_offset, max_unit)
    )

    @st.composite
    def build(draw: st.DrawFn) -> Problem:
        n = draw(rows)
        p = draw(columns)
        m = draw(responses)
        most = min(n - 1, p)
        rank = most if full_rank else most - draw(st.integers(0, most - 1))
        condition = 10.0 ** draw(st.integers(0, conditions if rank > 1 else 0))
        offset = draw(st.sampled_from([0.0, *(10.0**k for k in range(offsets + 1))]))
        offset = min(offset, max_offset)
        x_unit, y_unit = (10.0 ** draw(st.integers(-units, units)) for _ in "xy")
        seed = draw(st.integers(0, 2**32 - 1))

        rng = np.random.default_rng(seed)
        U = np.linalg.qr(np.column_stack([np.ones(n), rng.normal(size=(n, rank))]))[0][:, 1:]
        V = np.linalg.qr(rng.normal(size=(p, rank)))[0]
        X = U * np.geomspace(1, 1 / condition, rank) @ V.T * np.sqrt(n)
        Y = U @ rng.normal(size=(rank, m)) * np.sqrt(n) + 0.3 * rng.normal(size=(n, m))
        X += offset * X.std(axis=0) * rng.uniform(-1, 1, p)
        Y += offset * rng.uniform(-1, 1, m)
        count = draw(st.integers(1, rank))
        return Problem(
            X=X * x_unit,
            Y=Y * y_unit,
            n_components=count,
            rank=rank,
            condition=condition,
            offset=offset,
            shape=(n, p, m),
            seed=seed,
        )

    return build()


def decompositions(
    source: st.SearchStrategy[Problem] | None = None, *, methods: Sequence[str] = ("pls", "pcr")
) -> st.SearchStrategy[Decomposition]:
    """Return a strategy for fitted decompositions, scaled or not.

    Parameters
    ----------
    source : strategy of Problem, optional
        By default ``problems()``.
    methods : sequence of {"pls", "pcr", "pca", "opls", "sparse_pls", "kernel_pls", "kernel_pcr"}
        Sparse PLS draws its `keep`. The kernel methods have an `RBF` step, and no scaling.

    Returns
    -------
    hypothesis.strategies.SearchStrategy of Decomposition

    Examples
    --------
    >>> import hypothesis, plskit
    >>> @hypothesis.settings(max_examples=5, deadline=None)
    ... @hypothesis.given(plskit.strategies.decompositions(methods=["sparse_pls"]))
    ... def test_sound(d):
    ...     plskit.properties.assert_holds(d)
    >>> test_sound()
    """
    names = [choice(name, "methods", _METHODS) for name in methods]
    return st.builds(
        _fit,
        problem=problems() if source is None else source,
        method=st.sampled_from(names),
        scale=st.sampled_from([False, True, "pareto"]),
        share=st.sampled_from([1.0, 0.5, 0.2]),
    )


def _fit(problem: Problem, method: str, scale: bool, share: float) -> Decomposition:
    X, Y, count = problem.X, problem.Y, problem.n_components
    with warnings.catch_warnings():
        # With equal singular values, PLS is complete before the rank is reached.
        warnings.filterwarnings("ignore", "Fitted .* components asked for")
        if method == "pca":
            return pca(X, count, scale=scale)
        if method == "opls":
            return opls(X, Y[:, 0], count - 1, scale=scale)
        if method == "sparse_pls":
            return pls(X, Y, count, scale=scale, keep=ceil(share * X.shape[1]))
        fit = pls if method.endswith("pls") else pcr
        if method.startswith("kernel"):
            return fit(X, Y, count, preprocess=RBF(4 * share))
        return fit(X, Y, count, scale=scale)

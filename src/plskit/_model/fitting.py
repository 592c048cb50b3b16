"""The fitting functions: `pls`, `pcr`, `pca` and `opls`."""

from dataclasses import replace
from typing import Any, Literal, Unpack

import numpy as np

from plskit._core import opls as _opls
from plskit._core.fit import fit
from plskit._core.gaps import regress_on_own_rows
from plskit._core.power import MAX_ITERATIONS
from plskit._core.scaling import Scale
from plskit._core.sums import Shifted
from plskit._data.arrays import TableLike, gap_shares
from plskit._data.options import warn, whole
from plskit._engine.training import NO_RESPONSES, FitOptions, Problem, prepare, refuse_gaps_in_opls
from plskit._linalg.algebra import Array
from plskit._model.decomposition import Decomposition
from plskit._model.model import Model


def pls(
    X: TableLike,
    Y: TableLike,
    n_components: int,
    *,
    center: bool = True,
    scale: Scale = False,
    scale_y: Scale = False,
    weights: TableLike = None,
    missing: Literal["raise", "skip"] = "raise",
    solver: Literal["auto", "power"] = "auto",
    preprocess: Any = (),
) -> Decomposition:
    """Fit partial least squares regression by NIPALS, for one response or several.

    Parameters
    ----------
    X : array, dataframe or sparse matrix of shape (n, p)
    Y : array or dataframe of shape (n, m) or (n,)
    n_components : int
        The fit stops sooner, with a warning, at the rank of X or when no covariance is left.
    center : bool, default True
        Subtract the column means of X and Y.
    scale, scale_y : {False, True, "pareto"}, default False
        Divide the columns of X, or of Y, by their standard deviations or by the roots of these.
    weights : array of shape (n,), optional
        Whole numbers count the rows. Other weights are rescaled to sum to the number of
        positive ones.
    missing : {"raise", "skip"}, default "raise"
        With "skip", each regression runs over the entries present.
    solver : {"auto", "power"}, default "auto"
        "power" is the classical iteration with explicit deflation.
    preprocess : sequence of steps, optional
        See `plskit.preprocess`. The result applies them to new rows.

    Returns
    -------
    Decomposition
    """
    options = FitOptions(
        center=center,
        scale=scale,
        scale_y=scale_y,
        weights=weights,
        missing=missing,
        solver=solver,
        preprocess=preprocess,
    )
    return fit_as_asked(prepare(X, Y, "pls", options), n_components)


def pcr(
    X: TableLike, Y: TableLike, n_components: int, **options: Unpack[FitOptions]
) -> Decomposition:
    """Fit principal component regression, by a singular value decomposition at full precision.

    Parameters
    ----------
    X : array, dataframe or sparse matrix of shape (n, p)
    Y : array or dataframe of shape (n, m) or (n,)
    n_components : int
        The fit stops sooner, with a warning, at the rank of X.
    **options
        As for `pls`.

    Returns
    -------
    Decomposition
    """
    return fit_as_asked(prepare(X, Y, "pcr", options), n_components)


def pca(X: TableLike, n_components: int, **options: Unpack[FitOptions]) -> Decomposition:
    """Fit principal component analysis: `pcr` with no responses.

    Parameters
    ----------
    X : array, dataframe or sparse matrix of shape (n, p)
    n_components : int
    **options
        As for `pls`, without `scale_y`.

    Returns
    -------
    Decomposition
    """
    if options.get("scale_y"):
        raise ValueError("pca has no responses for scale_y to scale. Leave it out, or use pcr.")
    return fit_as_asked(prepare(X, NO_RESPONSES, "pcr", options), n_components)


def opls(
    X: TableLike, y: TableLike, n_orthogonal: int, **options: Unpack[FitOptions]
) -> Decomposition:
    """Fit orthogonal PLS: one predictive component, and others that are unrelated to y.

    It predicts exactly as `pls` does with 1 + `n_orthogonal` components.

    Parameters
    ----------
    X : array, dataframe or sparse matrix of shape (n, p)
    y : array of shape (n,) or (n, 1)
    n_orthogonal : int
    **options
        As for `pls`. Gaps must be filled, for example by an imputer among the steps.

    Returns
    -------
    Decomposition
        The predictive component comes first.
    """
    return fit_as_asked(prepare(X, y, "opls", options), whole(n_orthogonal, "n_orthogonal", 0) + 1)


def fit_as_asked(
    problem: Problem, n_components: int, known: tuple[Shifted, Array] | None = None
) -> Decomposition:
    """Fit, and warn if the data hold fewer components than were asked for."""
    asked = whole(n_components, "n_components", 0)
    fitted, stalled = decompose(problem, asked, known)
    if stalled:
        warn_stalled(f"component {', '.join(str(a + 1) for a in stalled)}")
    if fitted.n_components < asked:
        pls = problem.settings.method != "pcr"
        warn(
            f"Fitted {fitted.n_components} of the {asked} components asked for: the rank of X is "
            f"reached{', or no covariance with Y is left' if pls else ''}."
        )
    return fitted


def warn_stalled(where: str) -> None:
    """Warn that power iteration ran out of steps."""
    warn(
        f"The power iteration did not converge in {MAX_ITERATIONS:,} steps for {where}: two "
        'directions are nearly tied. Use fewer components, or solver="auto" on complete data.'
    )


def decompose(
    problem: Problem, n_components: int, known: tuple[Shifted, Array] | None = None
) -> tuple[Decomposition, list[int]]:
    """Fit a checked problem in silence. Return also the components that did not converge."""
    problem = problem.processed()
    X, Y, weights, settings = problem.X.values, problem.Y_to_fit, problem.weights, problem.settings
    if problem.x_gaps or problem.y_gaps:
        refuse_gaps_in_opls(problem)
        settings = replace(settings, classical=True)
    solution = fit(X, Y, weights, n_components, settings, problem.offset, known)
    components, T, stalled, overwhelming = solution
    if 0 < len(overwhelming) < min(n_components, len(components.W) + 1):
        raise ValueError(
            f"X has over 1e14 times the spread in {problem.X.column(overwhelming[0])} as in most "
            "others, so its rounding alone would hide them. Drop it, give it a larger unit "
            "(for a time, days), or pass scale=True."
        )
    if settings.method == "opls":
        components, T = _opls.from_pls(components, T)
    shares = gap_shares(problem.X, problem.x_gaps)
    most_missing = float(shares.max(initial=0, where=problem.row_weights > 0))
    model = Model(
        method=settings.method if Y.shape[1] else "pca",
        components=components,
        n_rows=float(len(Y) if weights is None else weights.sum()),
        centered=settings.center,
        skip=problem.skip and settings.method != "opls",
        layout=problem.layout,
        chain=problem.fitted,
        most_missing=most_missing,
        fills_gaps=not most_missing,
    )
    if T is not None and weights is not None and not weights.all():
        unused = np.flatnonzero(weights == 0)
        T[unused] = model._scorer.scores(problem.X.take(unused))
    if problem.y_gaps:
        assert T is not None
        model = replace(
            model, components=regress_on_own_rows(components, T, Y, problem.row_weights)
        )
    return Decomposition(model, problem, T), stalled

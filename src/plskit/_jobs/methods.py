"""The fitting functions: `pls`, `pcr`, `pca` and `opls`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, Unpack

from plskit._core.method import OPLS, PCA, PCR, PLS, Method
from plskit._core.scaling import Scale
from plskit._data.arrays import OptionalTable, TableLike
from plskit._data.options import Groups, whole
from plskit._engine.prepare import prepare
from plskit._engine.recipe import FitOptions, Options
from plskit._folds.assign import DEFAULT_FOLDS, with_groups
from plskit._model.decomposition import Decomposition, decompose
from plskit._validation.pca_count import most_to_try, pca_count
from plskit._validation.study import Study
from plskit.preprocess._chain import StepsLike


def pls(
    X: TableLike,
    Y: TableLike,
    n_components: int,
    *,
    center: bool = True,
    scale: Scale = False,
    scale_y: Scale = False,
    weights: OptionalTable = None,
    missing: Literal["raise", "skip"] = "raise",
    solver: Literal["auto", "power"] = "auto",
    preprocess: StepsLike = (),
    keep: int | Sequence[int] | None = None,
    groups: Groups = None,
) -> Decomposition:
    """Fit partial least squares regression by NIPALS, for one response or several.

    Parameters
    ----------
    X : array, dataframe or sparse matrix of shape (n, p), or dict of blocks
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
    keep : int or sequence of int, optional
        Makes PLS sparse: the number of nonzero weights in every component, or in each.
    groups : array of shape (n,), optional
        As for `cross_validate`. They do not change the fit, only the folds that set its limits.

    Returns
    -------
    Decomposition

    References
    ----------
    .. [1] Wold, Sjöström and Eriksson (2001), Chemom. Intell. Lab. Syst. 58, 109.
    .. [2] Björck and Indahl (2017), J. Chemom. 31, e2898, on the stable forms of NIPALS.
    .. [3] Lê Cao, Rossouw, Robert-Granié and Besse (2008), Stat. Appl. Genet. Mol. Biol. 7, 35, on
       `keep`.
    .. [4] Nelson, Taylor and MacGregor (1996), Chemom. Intell. Lab. Syst. 35, 45, on gaps.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> X, fat = meat.X, meat.Y[:, 1]
    >>> d = plskit.pls(X, fat, 10)
    >>> d.predict(X[:3]).round(1)
    array([18.7, 37.8, 11. ])
    >>> d.W.shape, d.T.shape
    ((100, 10), (215, 10))
    """
    options = FitOptions(
        center=center,
        scale=scale,
        scale_y=scale_y,
        weights=weights,
        missing=missing,
        solver=solver,
        preprocess=preprocess,
        keep=keep,
    )
    return _fitted(X, Y, PLS, options, groups, n_components)


def pcr(
    X: TableLike,
    Y: TableLike,
    n_components: int,
    *,
    groups: Groups = None,
    **options: Unpack[Options],
) -> Decomposition:
    """Fit principal component regression, by a singular value decomposition at full precision.

    Parameters
    ----------
    X : array, dataframe or sparse matrix of shape (n, p), or dict of blocks
    Y : array or dataframe of shape (n, m) or (n,)
    n_components : int
        The fit stops sooner, with a warning, at the rank of X.
    groups : array of shape (n,), optional
        As for `cross_validate`. They do not change the fit, only the folds that set its limits.
    **options
        As for `pls`: `center`, `scale`, `scale_y`, `weights`, `missing`, `solver`, `preprocess`.

    Returns
    -------
    Decomposition

    References
    ----------
    .. [1] Massy (1965), J. Am. Stat. Assoc. 60, 234.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> X, fat = meat.X, meat.Y[:, 1]
    >>> plskit.pcr(X, fat, 15).predict(X[:3]).round(1)
    array([18.5, 37.2, 10.8])
    """
    return _fitted(X, Y, PCR, options, groups, n_components)


def pca(
    X: TableLike,
    n_components: int | None = None,
    *,
    groups: Groups = None,
    **options: Unpack[Options],
) -> Decomposition:
    """Fit principal component analysis: `pcr` with no responses.

    ``pca(genuine).assess(new)`` tells whether new rows are of the same material, as SIMCA does.

    Parameters
    ----------
    X : array, dataframe or sparse matrix of shape (n, p), or dict of blocks
    n_components : int, optional
        By default the number, up to 20, that best predicts each entry of held-out rows from the
        others.
    groups : array of shape (n,), optional
        As for `cross_validate`. They shape the folds that choose the count and set the limits.
    **options
        As for `pls`: `center`, `scale`, `weights`, `missing`, `solver`, `preprocess`.

    Returns
    -------
    Decomposition

    References
    ----------
    .. [1] Wold, Esbensen and Geladi (1987), Chemom. Intell. Lab. Syst. 2, 37.
    .. [2] Bro, Kjeldahl, Smilde and Kiers (2008), Anal. Bioanal. Chem. 390, 1241, on the count.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> plskit.pca(meat.X, 2).x_explained.round(3)
    array([0.987, 0.009])
    """
    if options.get("scale_y"):
        raise ValueError("pca has no responses for scale_y to scale. Leave it out, or use pcr.")
    if n_components is not None:
        return _fitted(X, None, PCA, options, groups, n_components)
    study = Study.of(*prepare(X, None, PCA, options), DEFAULT_FOLDS, groups, rng=0)
    most = most_to_try(study)
    fitted = decompose(study.training, study.recipe, pca_count(study, most))
    return replace(fitted, chosen_from=most)


def opls(
    X: TableLike,
    y: TableLike,
    n_orthogonal: int,
    *,
    groups: Groups = None,
    **options: Unpack[Options],
) -> Decomposition:
    """Fit orthogonal PLS: one predictive component, and others that are unrelated to y.

    It predicts exactly as `pls` does with 1 + `n_orthogonal` components.

    Parameters
    ----------
    X : array, dataframe or sparse matrix of shape (n, p), or dict of blocks
    y : array of shape (n,) or (n, 1)
    n_orthogonal : int
    groups : array of shape (n,), optional
        As for `cross_validate`. They do not change the fit, only the folds that set its limits.
    **options
        As for `pls`: `center`, `scale`, `scale_y`, `weights`, `missing`, `solver`, `preprocess`.
        Gaps must be filled, for example by `Impute` among the steps.

    Returns
    -------
    Decomposition
        The predictive component comes first.

    References
    ----------
    .. [1] Trygg and Wold (2002), J. Chemom. 16, 119.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> X, fat = meat.X, meat.Y[:, 1]
    >>> plskit.opls(X, fat, 3).y_explained.round(2)
    array([0.9, 0. , 0. , 0. ])
    """
    return _fitted(X, y, OPLS, options, groups, whole(n_orthogonal, "n_orthogonal", 0) + 1)


def _fitted(
    X: TableLike, Y: OptionalTable, method: Method, options: FitOptions, groups: Groups, count: int
) -> Decomposition:
    training, recipe = prepare(X, Y, method, options)
    return decompose(with_groups(training, groups), recipe, count)

"""The peers, in every setting that could be the fastest."""

import contextlib
import io
from functools import partial

import numpy as np
from ikpls.fast_cross_validation.numpy import PLS as FastIkpls
from ikpls.numpy import PLS as Ikpls
from pls4all.sklearn import PLSRegression as Pls4all
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression


def pls_fits(X, Y, A, scale=False):
    """Each call fits, and returns a function that predicts the first three rows."""

    def ikpls(algorithm):
        model = Ikpls(algorithm, scale_X=scale, scale_Y=False)
        model.fit(X, Y, A)
        return partial(model.predict, X[:3], A)

    calls = {"ikpls 1": lambda: ikpls(1)}
    if X.shape[1] <= 2000:
        calls["ikpls 2"] = lambda: ikpls(2)
    if X.size <= 1e6 and Y.shape[1] == 1:
        calls["pls4all"] = lambda: partial(Pls4all(A, scale_x=scale).fit(X, Y).predict, X[:3])
    return calls


def pcr_fits(X, Y, A, scale=False, new=None):
    """scikit-learn's exact solvers. Each call fits, and returns a function that predicts `new`."""
    new = X[:3] if new is None else new

    def fit(solver):
        sd = X.std(axis=0, ddof=1) if scale else 1
        pca = PCA(A, svd_solver=solver)
        regression = LinearRegression().fit(pca.fit_transform(X / sd if scale else X), Y)
        return lambda: regression.predict(pca.transform(new / sd))

    solvers = ["arpack"] + ["covariance_eigh"] * (X.shape[1] <= 1000) + ["full"] * (X.size <= 1e5)
    return {f"scikit-learn {solver}": lambda solver=solver: fit(solver) for solver in solvers}


def pls_validations(X, Y, A, folds, scale=False):
    """Each call returns RMSECV, of shape (A, m)."""

    def validate(kind, algorithm, jobs=1):
        model = kind(algorithm, scale_X=scale, scale_Y=False)
        with contextlib.redirect_stdout(io.StringIO()):
            press = model.cross_validate(
                X, Y, A, folds, lambda y, fit: ((y - fit) ** 2).sum(axis=1), n_jobs=jobs, verbose=0
            )
        return np.sqrt(sum(press.values()) / len(X))

    (n, p), calls = X.shape, {}
    if p <= 2000:
        calls["ikpls fast 2"] = lambda: validate(FastIkpls, 2)
        if folds.max() > 2000:
            calls["ikpls fast 2, parallel"] = lambda: validate(FastIkpls, 2, -1)
    if n < 5 * p:
        calls["ikpls 1"] = lambda: validate(Ikpls, 1)
        if p <= 2000:
            calls["ikpls fast 1"] = lambda: validate(FastIkpls, 1)
    return calls

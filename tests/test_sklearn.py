"""The scikit-learn estimators."""

import inspect
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import error, regression
from sklearn import cross_decomposition
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import plskit
from plskit.sklearn import PCR, PLS, PLSCV, PLSDA, BlendRegressor, PLSRegression


@pytest.mark.parametrize("estimator", [PLSRegression, PLS, PCR, PLSCV, PLSDA, BlendRegressor])
def test_estimators_pass_check_estimator(estimator):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        results = check_estimator(estimator(), on_fail=None)
    assert not {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}


@pytest.mark.parametrize("m", [1, 3])
@pytest.mark.parametrize("scale", [False, True])
def test_the_drop_in_has_the_attributes_of_converged_scikit_learn(m, scale):
    X, Y = regression(m=m)
    ours = PLSRegression(4, scale=scale).fit(X, Y)
    theirs = cross_decomposition.PLSRegression(4, scale=scale, tol=1e-28, max_iter=10**5).fit(X, Y)
    assert (
        inspect.signature(PLSRegression).parameters.keys() == theirs.get_params(deep=False).keys()
    )
    for name, value in vars(theirs).items():
        if name.endswith("_") and name != "n_iter_":
            assert np.shape(getattr(ours, name)) == np.shape(value)
            assert error(getattr(ours, name), value) < 1e-8
    scores = theirs.transform(X, Y)
    assert ours.predict(X).shape == theirs.predict(X).shape
    assert error(ours.predict(X), theirs.predict(X)) < 1e-8
    assert error(np.hstack(ours.transform(X, Y)), np.hstack(scores)) < 1e-8
    assert (
        error(
            np.hstack(ours.inverse_transform(*scores)), np.hstack(theirs.inverse_transform(*scores))
        )
        < 1e-8
    )


def test_the_drop_in_passes_scikit_learns_own_tests(tmp_path):
    # test_copy demands that copy=False overwrite the caller's X, which plskit never does.
    # The two sanity checks pin the digits of an iteration stopped at tol=1e-6.
    script = (
        "import sys, pytest, sklearn.cross_decomposition as module, plskit.sklearn\n"
        "module.PLSRegression = plskit.sklearn.PLSRegression\n"
        "sys.exit(pytest.main(['-q', '-p', 'no:cacheprovider', '--pyargs',"
        " 'sklearn.cross_decomposition.tests.test_pls',"
        " '-k', 'not test_copy and not sanity_check_pls_reg']))"
    )
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout


@pytest.mark.parametrize("estimator", [PLS, PCR])
def test_estimators_follow_plskit_and_work_inside_a_pipeline(estimator):
    (X, y), weights = regression(), np.arange(30) % 3
    fitted, d = (
        estimator(3).fit(X, y, weights),
        getattr(plskit, estimator._method)(X, y, 3, weights=weights),
    )
    assert_allclose(X @ fitted.coef_ + fitted.intercept_, d.predict(X))
    frame, name = pd.DataFrame(X, columns=list("abcdef")), estimator.__name__.lower()
    pipeline = make_pipeline(StandardScaler(), estimator(), Ridge(1e-6)).set_output(
        transform="pandas"
    )
    search = GridSearchCV(pipeline, {f"{name}__n_components": [1, 6]}).fit(frame, y)
    assert list(search.best_estimator_[:-1].transform(frame)) == [f"{name}{a}" for a in range(6)]


def test_cv_is_taken_as_scikit_learn_takes_it():
    (X, y), groups = regression(), np.arange(30) // 6
    expected = plskit.cross_validate(X, y, folds=groups).rmse
    for cv in (5, KFold(5), list(KFold(5).split(X))):
        assert_allclose(PLSCV(cv=cv).fit(X, y).cv_.rmse, expected)
    assert_allclose(PLSCV(cv=GroupKFold(5)).fit(X, y, groups=groups).cv_.rmse, expected)
    assert_allclose(PLSCV().fit(X, y).predict(X), plskit.calibrate(X, y).predict(X))
    assert PLSDA(cv=3).fit(X, y > 0).cv_.folds.max() == 2


@pytest.mark.parametrize("estimator", [PLSRegression, PLS, PCR, PLSCV, PLSDA])
def test_masked_entries_are_missing(estimator):
    X, y = regression()
    y = 1.0 * (y > 0)
    masked = np.ma.masked_equal(np.where(np.eye(30, 6), -9999, X), -9999)
    for call in (
        lambda: estimator().fit(masked, y),
        lambda: estimator().fit(X, np.ma.masked_array(y, np.arange(30) == 3)),
        lambda: estimator().fit(X, y).predict(masked),
    ):
        with warnings.catch_warnings(action="ignore"), pytest.raises(ValueError, match="NaN"):
            call()
    assert_allclose(
        PLS(missing="skip").fit(masked, y).coef_, plskit.pls(masked, y, 2, missing="skip").coef
    )


def test_the_drop_in_turns_responses_that_sum_to_100_as_scikit_learn_does(meat):
    Y = (100 * meat.Y / meat.Y.sum(1, keepdims=True)).astype(np.float32)
    theirs = cross_decomposition.PLSRegression(5, tol=1e-28, max_iter=10**4).fit(meat.X, Y)
    assert error(PLSRegression(5).fit(meat.X, Y).y_rotations_, theirs.y_rotations_) < 1e-6


@pytest.mark.parametrize("m", [1, 2])
def test_a_changed_intercept_or_coefficient_changes_the_predictions(m):
    X, Y = regression(m=m)
    drop_in, own = PLSRegression(3).fit(X, Y), PLS(3).fit(X, Y)
    theirs = cross_decomposition.PLSRegression(3, tol=1e-28, max_iter=10**4).fit(X, Y)
    for estimator in drop_in, own, theirs:
        estimator.intercept_ += 2
        estimator.coef_ *= 1.1
    assert_allclose(drop_in.predict(X), theirs.predict(X))
    assert_allclose(own.predict(X), X @ own.coef_.T + own.intercept_)

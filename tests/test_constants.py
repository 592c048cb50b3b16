"""Columns that are constant, exactly or up to rounding, and columns that dwarf the others."""

import numpy as np
import pandas as pd
import pytest
from coverage_study import quietly
from numpy.testing import assert_allclose, assert_array_equal
from oracle import error, fading, regression, spectra, textbook
from scipy import sparse

import plskit
from plskit.split import interleaved

METHODS = pytest.mark.parametrize("method", ["pls", "pcr"])


def jittered(value, n):
    return value + np.spacing(value) * np.random.default_rng(0).integers(-2, 3, n)


@METHODS
@pytest.mark.parametrize("scale", [False, True, "pareto"])
@pytest.mark.parametrize("value", [87.3, -1.7e18])
@pytest.mark.parametrize(
    ("shape", "folds"), [((60, 9), 5), ((60, 9), "loo"), ((30, 400), "loo"), ((20_000, 30), 5)]
)
def test_a_column_that_is_constant_up_to_rounding_changes_nothing(
    method, scale, value, shape, folds
):
    X, Y = spectra(*shape)
    Z = np.c_[X, jittered(value, len(X))]
    options = {"n_components": 4, "method": method, "scale": scale, "folds": folds}
    found, expected = (plskit.calibrate(M, Y, 6, **options) for M in (Z, X))
    assert error(found.cv.predictions, expected.cv.predictions) < 1e-7
    assert error(found.coef[:-1], expected.coef) < 1e-8
    assert found.coef[-1] == 0
    assert_array_equal(found.assess(Z).in_domain, expected.assess(X).in_domain)
    plskit.properties.assert_holds(found.decomposition)


@METHODS
@pytest.mark.parametrize("center", [True, False])
def test_it_changes_nothing_with_gaps_in_a_sparse_matrix_or_in_a_stream(method, center):
    X, y = regression(200)
    shares = np.random.default_rng(0).random((200, 30))
    total = (100 * shares / shares.sum(1, keepdims=True)).sum(1)
    assert np.ptp(total) > 0
    Z, fit, options = np.c_[X, total], getattr(plskit, method), {"scale": True, "center": center}
    expected = np.r_[fit(X, y, 4, **options).coef, 0]
    assert_allclose(fit(sparse.csr_array(Z), y, 4, **options).coef, expected)
    summary = plskit.summarize([(Z, y)], 5)
    assert_allclose(getattr(summary, method)(4, **options).coef, expected)
    curve = plskit.cross_validate(X, y, 4, method=method, folds=interleaved(200, 5), **options)
    assert_allclose(summary.cross_validate(4, method=method, **options).rmse, curve.rmse)
    Z[::9, 0] = Z[::7, -1] = np.nan
    found, expected = (fit(M, y, 4, missing="skip", **options).coef for M in (Z, Z[:, :-1]))
    assert_allclose(found, np.r_[expected, 0])


@pytest.mark.parametrize("folds", [interleaved(60, 5), "loo"])
def test_a_column_can_be_constant_up_to_rounding_in_one_fold(folds):
    X, y = regression(60)
    exact, noisy = np.c_[X, np.full(60, 87.3)], np.c_[X, jittered(87.3, 60)]
    exact[7, -1] = noisy[7, -1] = 90
    found, expected = (
        plskit.cross_validate(M, y, 4, scale=True, folds=folds).predictions for M in (noisy, exact)
    )
    assert error(found, expected) < 1e-9


def test_a_response_that_is_constant_up_to_rounding_steers_nothing():
    X, y = regression(60)
    Y = np.c_[y, jittered(100.0, 60)]
    found, expected = (plskit.calibrate(X, M, scale_y=True) for M in (Y, y))
    assert_allclose(found.cv.rmse[:, 0], expected.cv.rmse)
    assert_allclose(found.coef[:, 0], expected.coef)
    assert_allclose(
        plskit.summarize([(X, Y)]).pls(2, scale_y=True).coef[:, 0], plskit.pls(X, y, 2).coef
    )


@pytest.mark.parametrize("n", [60, 20_000])
def test_a_small_spread_that_is_real_stays(n):
    X, y = regression(n)
    Z = X.copy()
    Z[:, 0] = 1e9 + 1e-4 * X[:, 0]
    X[:, 0] = Z[:, 0] - 1e9
    found, expected = (plskit.calibrate(M, y, n_components=6, scale=True) for M in (Z, X))
    assert error(found.cv.rmse, expected.cv.rmse) < 1e-4
    assert error(found.coef, expected.coef) < 1e-4


def with_time(X, unit):
    """Add the time of day, in seconds times `unit`."""
    return np.c_[X, unit * (1.7e9 + 86400 * np.random.default_rng(0).random(len(X)))]


def after_the_time(X, y, count, method):
    """Fit the limit of an ever larger time: regress it out, and fit what is left."""
    design = np.c_[np.ones(len(X)), with_time(X, 1)[:, -1] / 86400 - 1.7e9 / 86400]
    E, f = (M - design @ np.linalg.lstsq(design, M)[0] for M in (X, y))
    return y - f + textbook(E, f, count - 1, method)[-1](E)[:, 0]


@METHODS
@pytest.mark.parametrize("unit", [1e3, 1e6, 1e9])
@pytest.mark.parametrize("route", ["dense", "power", "sparse", "stream", "long", "wide"])
def test_time_in_nanoseconds_is_fitted_rightly(meat, method, unit, route):
    X, y, count = meat.X, meat.Y[:, 1], 15
    if route in ("long", "wide"):
        X, Y = spectra(*((20_000, 40) if route == "long" else (50, 12_000)))
        y, count = Y[:, 0], 8
    Z, fit = with_time(X, unit), getattr(plskit, method)
    if route == "stream":
        d = getattr(plskit.summarize([(Z, y)]), method)(count)
    else:
        given = sparse.csr_array(Z) if route == "sparse" else Z
        d = fit(given, y, count, solver="power" if route == "power" else "auto")
    assert error(d.predict(Z), after_the_time(X, y, count, method)) < 1e-6


@METHODS
@pytest.mark.parametrize("folds", [10, "loo"])
def test_time_in_nanoseconds_is_validated_rightly(meat, method, folds):
    X, y = meat.X[:80], meat.Y[:80, 1]
    options = {"method": method, "folds": folds}
    found, expected = (plskit.cross_validate(with_time(X, u), y, 15, **options) for u in (1e9, 1))
    assert error(found.predictions, expected.predictions) < 1e-5
    assert found.notes == ()
    found, expected = (
        plskit.permutation_test(with_time(X, u), y, 9, n_resamples=30, method=method)
        for u in (1e9, 1)
    )
    assert error(found.null_distribution, expected.null_distribution) < 1e-5


@pytest.mark.parametrize("options", [{}, {"method": "pcr"}, {"solver": "power"}])
@pytest.mark.parametrize("n", [100, 20_000])
def test_a_column_whose_rounding_hides_the_others_is_refused_by_name(options, n):
    X, y = regression(n)
    frame = pd.DataFrame(with_time(X, 1e13), columns=[*"abcdef", "time"])
    with pytest.raises(ValueError, match="column 'time'.*scale=True"):
        plskit.cross_validate(frame, y, **options)
    assert plskit.cross_validate(frame, y, scale=True, **options).q2[-1] > 0.9


def test_bands_without_noise_are_not_refused_for_their_tails():
    amounts = np.random.default_rng(0).random((30, 2))
    X = amounts @ np.exp(-((np.arange(200) - [[50], [56]]) ** 2) / 20)
    with pytest.warns(UserWarning, match="Fitted 2 of the 20"):
        assert_allclose(plskit.pls(X, amounts[:, 0], 20).predict(X), amounts[:, 0])


@pytest.mark.parametrize("options", [{}, {"method": "pcr"}, {"solver": "power"}])
def test_a_curve_whose_later_counts_are_copies_says_so(options):
    X, y = regression(p=3)
    for Z in X, np.c_[X, X]:
        cal = plskit.calibrate(Z, y, 5, **options)
        for result in cal, cal.cv:
            assert "10 of 10 folds hold fewer than 5 components, the least 3" in str(result)
    assert "fewer than" in str(plskit.summarize([(X, y)], 3).cross_validate(5))
    assert "fewer than" not in str(plskit.cross_validate(X, y, 3, **options))


@pytest.mark.parametrize("closed", [0.0, 87.3])
@pytest.mark.parametrize("options", [{"scale": True}, {}, {"scale": True, "center": False}])
def test_a_column_that_was_constant_is_named_and_may_not_move(closed, options, tmp_path):
    X, y = regression(100)
    frame = pd.DataFrame(X).assign(valve=jittered(closed, 100) * (closed > 0))
    cal = plskit.calibrate(frame, y, **options)
    plskit.save(cal, tmp_path / "m.json")
    d = plskit.pls(frame, y, 3, **options)
    streamed = plskit.summarize([(frame, y)]).pls(3, **options)
    for model in cal, plskit.load(tmp_path / "m.json"), d.model, streamed:
        assert model.assess(frame).in_domain.mean() > 0.9
        assert not model.assess(frame.assign(valve=100.0)).in_domain.any()
        assert "Constant in training, so not used: 'valve'" in str(model)
    assert "'valve'" in str(d)


def test_a_constant_column_with_gaps_is_guarded_too():
    X, y = regression(100)
    X[:, 0], X[:4, 0] = 5, np.nan
    cal = plskit.calibrate(X, y, scale=True, missing="skip")
    assert cal.assess(X).in_domain.mean() > 0.9
    assert not cal.assess(X + np.eye(6)[0]).in_domain[4:].any()


@pytest.mark.parametrize("form", [sparse.csr_array, np.asarray])
def test_in_a_table_of_rare_events_a_new_one_is_ordinary(form):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(600, 3)), np.ones(600), rng.random((600, 2000)) < 0.002]
    cal = plskit.calibrate(form(X[:300]), 2 * X[:300, 0], n_components=2, scale=True)
    assert cal.assess(form(X[300:])).in_domain.mean() > 0.9


def test_folds_do_not_fit_the_rounding_of_a_large_offset():
    X, y = fading(3000, 12, 5)
    X, is_held = X + 1e11, np.arange(3000) % 5 == 0
    cv = plskit.cross_validate(X, y, 12, folds=np.arange(3000) % 5)
    refit = quietly(plskit.pls, X[~is_held], y[~is_held], 12)
    errors = cv.predictions[-1, is_held] - refit.predict(X[is_held])
    assert errors.std() < 0.05 * y.std()

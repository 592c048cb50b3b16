"""Cross-validation equals a refit of each fold, by every route."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracle import conditioned, error, prediction_error, refit_each_fold, regression, spectra
from routes import ROUTES, UNSCALED, calibrate, study, validate
from sklearn.model_selection import GroupKFold, KFold

import plskit
from plskit.split import consecutive, interleaved
from plskit.strategies import problems


@pytest.mark.parametrize("route", ROUTES)
@given(
    problems(max_condition=1e4, max_offset=1e3).filter(lambda x: len(x.X) > 5 and x.condition > 1),
    st.sampled_from(["pls", "pcr"]),
    st.sampled_from([2, 5, 30]),
    st.sampled_from([False, True, "pareto"]),
    st.booleans(),
    st.booleans(),
    st.booleans(),
)
def test_every_route_equals_a_refit(route, x, method, k, scale, scale_y, center, weighted):
    n, rng = len(x.X), np.random.default_rng(x.seed)
    folds = rng.permutation(n) % k
    options = {"method": method, "scale": route not in UNSCALED and scale, "scale_y": scale_y}
    options |= {
        "center": center or x.offset > 1,
        "weights": rng.integers(1, 4, n) if weighted else None,
    }
    A = min(x.n_components, n - np.bincount(folds).max() - 1)
    cv = validate(route, x.X, x.Y, A, folds, **options)
    assert (
        prediction_error(cv.predictions, refit_each_fold(x.X, x.Y, A, folds, **options), x.Y) < 1e-6
    )


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("method", ["pls", "pcr"])
@pytest.mark.parametrize("p", [25, 90])
def test_no_route_falls_back_on_ordinary_data(route, method, p):
    if method == "pcr" and route in ("one trip", "sharp axes"):
        pytest.skip("the route is for PLS")
    X, Y = spectra(60, p, 2)
    cal = calibrate(study(route, X, Y, interleaved(60, 7), method), 5, 4)
    assert cal.cv.records.routes == {route: 7}
    assert (
        prediction_error(
            cal.cv.predictions, refit_each_fold(X, Y, 5, interleaved(60, 7), method=method), Y
        )
        < 1e-9
    )
    held = np.empty((2, 60))
    for test in interleaved(60, 7) == np.arange(7)[:, None]:
        far = plskit.distances(getattr(plskit, method)(X[~test], Y[~test], 4), X[test])
        held[:, test] = far.t2, far.spe
    assert_allclose([cal.model.evidence.t2, cal.model.evidence.spe], held, rtol=1e-8)


def spoil(X, Y, how):
    if how == "timestamp":
        X[:, 0] = 1.7e9 + 3600 * np.arange(len(X))
    elif how == "huge row":
        X[7] *= 1e7
    elif how == "huge response":
        Y[7] *= 1e9
    else:
        X[:, 2] = 0.1 if how == "constant in a fold" else X[:, 3]
        X[7, 2] = 0.7


SPOILS = pytest.mark.parametrize(
    "how", ["timestamp", "huge row", "huge response", "constant in a fold", "copy in a fold"]
)


@SPOILS
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("method", ["pls", "pcr"])
def test_every_route_survives_spoiled_data(route, how, scale, method):
    (X, Y), folds, scale = spectra(40, 8), interleaved(40, 8), scale and route not in UNSCALED
    spoil(X, Y, how)
    cv = validate(route, X, Y, 8, folds, scale=scale, method=method)
    expected = refit_each_fold(X, Y, 8, folds, scale=scale, method=method)
    assert prediction_error(cv.predictions, expected, np.delete(Y, 7, 0)) < 1e-6


@SPOILS
@pytest.mark.parametrize("shape", [(12000, 50), (800, 700), (60, 10000)])
@pytest.mark.parametrize("scale", [False, True])
def test_large_spoiled_data_equals_a_refit(how, shape, scale):
    X, Y = spectra(*shape)
    spoil(X, Y, how)
    cv = plskit.cross_validate(X, Y, 4, folds=3, scale=scale)
    expected = refit_each_fold(X, Y, 4, cv.folds, scale=scale)
    assert prediction_error(cv.predictions, expected, np.delete(Y, 7, 0)) < 1e-6


@pytest.mark.parametrize("folds", [5, interleaved(20_000, 20), np.arange(20_000) ** 2 // 7 % 5])
def test_fortran_order_gives_the_same_predictions(folds):
    X, Y = spectra(20_000, 150)
    ours, expected = (
        plskit.cross_validate(M, Y, 8, folds=folds) for M in (np.asfortranarray(X), X)
    )
    assert error(ours.predictions, expected.predictions) < 1e-10


@SPOILS
def test_long_leave_one_out_equals_refits(how):
    X, Y = spectra(6000, 12)
    spoil(X, Y, how)
    cv = plskit.cross_validate(X, Y, 6, folds="loo")
    for i in (0, 7, 8, 3001, 5999):
        d = plskit.pls(np.delete(X, i, 0), np.delete(Y, i, 0), 6)
        expected = np.array([d.truncate(a).predict(X[i])[0] for a in range(7)])
        assert prediction_error(cv.predictions[:, i], expected, np.delete(Y, 7, 0)) < 1e-6


def test_leave_one_out_keeps_to_its_memory_budget(peak_memory):
    X, Y = spectra(20000, 200)
    assert peak_memory(lambda: plskit.cross_validate(X, Y, 20, folds="loo")) < 100e6


@pytest.mark.parametrize("method", ["pls", "pcr"])
@pytest.mark.parametrize("scaling", ["raw", "scaled"])
def test_rmsecv_and_one_sigma_equal_r(r_case, method, scaling):
    X, Y, r = r_case
    key, n = f"{method}_{scaling}_", len(X)
    A, options = len(r[key + "coef"]), {"method": method, "scale": scaling == "scaled"}
    options["groups"] = np.arange(n)
    assert_array_equal(consecutive(n, 10), r["folds_cons10"])
    for name, folds in [
        ("loo", "loo"),
        ("cons10", consecutive(n, 10)),
        ("inter5", interleaved(n, 5)),
    ]:
        expected = r[f"{key}rmsep_{name}"].copy()
        expected[0] = r.get(f"null_rmsep_{name}", expected[0])
        assert_allclose(
            plskit.cross_validate(X, Y, A, folds=folds, **options).rmse, expected, rtol=1e-7
        )
    chosen = [
        plskit.cross_validate(X, y, A, folds="loo", **options).select("one_sigma") for y in Y.T
    ]
    assert_array_equal(chosen, r[key + "onesigma"])


def test_results_have_the_stated_shapes_and_meanings():
    X, Y = regression(m=2)
    cv = plskit.cross_validate(X, Y)
    assert (cv.predictions.shape, cv.rmse.shape, cv.folds.shape) == ((7, 30, 2), (7, 2), (30,))
    press = ((cv.predictions - Y) ** 2).sum(1)
    assert_allclose(cv.rmse, np.sqrt(press / 30))
    assert_allclose(cv.q2, 1 - press / (30 * Y.var(0)))
    assert plskit.cross_validate(X, Y[:, 0], 3).predictions.shape == (4, 30)
    assert_array_equal(cv.folds, plskit.cross_validate(X, Y).folds)
    assert np.any(cv.folds != plskit.cross_validate(X, Y, rng=1).folds)
    assert all(rule in str(cv) for rule in ("minimum", "one_sigma", "randomization"))


def test_a_fold_out_of_rank_keeps_its_last_model():
    X, y = regression(10, 20)
    cv = plskit.cross_validate(X, y, 12, folds=5)
    assert cv.predictions.shape == (13, 10)
    assert_allclose(cv.predictions[7:], np.tile(cv.predictions[7], (6, 1)))
    assert cv.select("minimum") <= 7


def test_extreme_units_give_the_same_curve():
    X, y = regression()
    for unit in 1e-200, 1e150:
        assert (
            error(
                plskit.cross_validate(X * unit, y * unit).rmse / unit,
                plskit.cross_validate(X, y).rmse,
            )
            < 1e-9
        )


@pytest.mark.parametrize("samples", [8, 15, 20, 60])
def test_noise_in_triplicate_does_not_leak(samples):
    q2 = []
    for rng in map(np.random.default_rng, range(10)):
        X = rng.normal(size=(samples, 200)).repeat(3, 0) + 0.01 * rng.normal(
            size=(3 * samples, 200)
        )
        order = rng.permutation(len(X))
        cv = plskit.cross_validate(X[order], rng.normal(size=samples).repeat(3)[order], 5)
        q2.append(cv.q2[-1])
    assert np.mean(q2) < 0
    assert "look like replicates" in str(cv)


def test_class_codes_are_not_taken_for_replicates():
    cv = plskit.cross_validate(regression(40)[0], np.arange(40) % 2, 2)
    assert_array_equal(np.bincount(cv.folds), [4] * 10)
    assert "replicates" not in str(cv)


def test_folds_come_in_every_form():
    (X, y), groups = regression(), np.array(list("abcdef")).repeat(5)
    runs = plskit.cross_validate(X, y, 3, folds=consecutive(30, 6)).rmse
    for options in (
        {"folds": KFold(6)},
        {"folds": list(KFold(6).split(X))},
        {"folds": KFold(6).split(X)},
        {"folds": groups},
        {"folds": "loo", "groups": groups},
        {"folds": GroupKFold(6), "groups": groups},
        {"groups": groups},
    ):
        assert_allclose(plskit.cross_validate(X, y, 3, **options).rmse, runs)
    assert plskit.cross_validate(X[:4], y[:4]).folds.max() == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 31}, "more than the 30 rows"),
        ({"folds": 4, "groups": np.arange(30) % 3}, "more than the 3 groups"),
        ({"folds": 1}, "at least 2"),
        ({"folds": "kfold"}, "'loo'"),
        ({"folds": np.zeros(30)}, "single fold"),
        ({"folds": np.arange(29)}, "30 rows but folds has 29"),
        ({"groups": np.ones(30)}, "single group"),
        ({"groups": [None, *range(29)]}, "groups is missing at row 0"),
        ({"folds": [(range(20), range(19, 30))]}, "Fold 0 has row 19 in both"),
        ({"folds": [[0, 1], [2, 30]]}, "Fold 1 does not fit 30 rows"),
        ({"folds": [(range(20), [])]}, "Fold 0 has no test rows"),
        ({"folds": iter([])}, "yields no fold"),
        ({"folds": "loo", "repeats": 2}, "these folds are fixed"),
        ({"folds": [(range(20), range(20, 30))], "groups": np.arange(30) // 3}, "parts row 20"),
        ({"folds": np.arange(30) % 2, "groups": np.arange(30) // 3}, "from the rest of its group"),
        ({"method": "svm"}, "'pls', 'pcr', 'opls'"),
        ({"max_components": 10**9}, "out of range"),
    ],
)
def test_bad_folds_get_a_clear_error(options, message):
    with pytest.raises(ValueError, match=message):
        plskit.cross_validate(*regression(), **options)


@pytest.mark.parametrize("n", [120, 3000])
@pytest.mark.parametrize("rule", ["one_sigma", "randomization"])
def test_rules_find_the_true_number_of_components_whatever_the_units(n, rule):
    rng = np.random.default_rng(0)
    T = rng.normal(size=(n, 3)) * [9, 3, 1]
    X = T @ np.linalg.qr(rng.normal(size=(20, 3)))[0].T + 0.01 * rng.normal(size=(n, 20))
    Y = np.c_[1e6 * T[:, 0], 1e-6 * T[:, 2]] * (1 + 0.1 * rng.normal(size=(n, 2)))
    cv = plskit.cross_validate(X, Y, 10, method="pcr")
    assert cv.select(rule) == 3 <= cv.select("minimum")


def test_progress_wraps_the_work():
    seen = []

    def progress(items):
        seen.append(len(items))
        return iter(items)

    X, y = regression()
    plskit.cross_validate(X, y, progress=progress)
    plskit.cross_validate(X, y, solver="power", progress=progress)
    plskit.permutation_test(X, y, 2, n_resamples=9, progress=progress)
    assert seen == [1, 10, 10]


@pytest.mark.parametrize("method", ["pls", "pcr"])
@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize("scale", [False, True, "pareto"])
@pytest.mark.parametrize("value", [0.1, 1000.0])
def test_a_column_that_is_constant_in_most_rows_equals_a_refit(method, center, scale, value):
    (X, y), folds = regression(600, 30), interleaved(600, 2)
    X[folds == 1, 0], X[:, 1] = value, 1
    options = {"method": method, "center": center, "scale": scale}
    cv = plskit.cross_validate(X, y + 5, 3, folds=folds, **options)
    assert (
        prediction_error(cv.predictions, refit_each_fold(X, y + 5, 3, folds, **options), y + 5)
        < 1e-6
    )


@pytest.mark.parametrize("offset", [0, 1e3])
@pytest.mark.parametrize("seed", range(4))
def test_pcr_ends_when_all_that_is_left_is_rounding(offset, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(20, 3)) @ rng.normal(size=(3, 200)) + offset, rng.normal(size=20)
    cv = plskit.cross_validate(X, y, 8, method="pcr", folds=4)
    assert (
        prediction_error(
            cv.predictions[-1], refit_each_fold(X, y, 3, cv.folds, method="pcr")[-1], y
        )
        < 1e-6
    )


@pytest.mark.parametrize("covariance", 10.0 ** -np.arange(3, 9))
@pytest.mark.parametrize("route", ["kernel", "axes"])
def test_the_kernel_lends_no_covariance_to_a_component_that_has_little(route, covariance):
    rng = np.random.default_rng(0)
    U = np.linalg.qr(np.c_[np.ones(12), rng.normal(size=(12, 3))])[0][:, 1:]
    T = np.r_[U[:, :2] * [1, 1e-3], [[0.3, 3e-4], [-0.2, 5e-4]]]
    X, y = T @ rng.normal(size=(2, 50)), np.r_[U @ [1, covariance, 1], 0, 0]
    folds = np.r_[np.arange(12) % 3, 3, 3]
    cv = validate(route, X, y, 2, folds)
    assert prediction_error(cv.predictions, refit_each_fold(X, y, 2, folds), y) < 1e-6


@pytest.mark.parametrize(("route", "digits"), [("kernel", 4), ("sharp axes", 6)])
def test_a_shortcut_gives_way_where_held_out_rows_lie_far_along_a_weak_score(route, digits):
    for seed in range(150):
        X, _ = conditioned(23, 10, digits, seed=seed)
        rng = np.random.default_rng(seed)
        U = np.linalg.svd(X, full_matrices=False)[0]
        y = U @ rng.normal(size=10) + rng.normal(size=23) / 16
        folds = rng.permutation(23) % 2
        found = validate(route, X, y, 10, folds).predictions
        assert prediction_error(found, refit_each_fold(X, y, 10, folds), y) < 1e-6

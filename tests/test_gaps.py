"""Missing values, and the classical solver that they rest on."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracle import error, prediction_error, regression, signless_error, spectra
from routes import validate
from scipy import sparse

import plskit
from plskit._core import power, residuals
from plskit.strategies import problems


def with_gaps(M, share=0.1, seed=0):
    return np.where(np.random.default_rng(seed).random(M.shape) < share, np.nan, M)


@given(
    problems(max_condition=1e4, max_offset=10).filter(lambda x: x.condition >= 100),
    st.sampled_from([plskit.pls, plskit.pcr]),
)
def test_power_iteration_gives_the_default_solvers_factors(x, fit):
    classical, default = (fit(x.X, x.Y, x.n_components, solver=s) for s in ("power", "auto"))
    for name in "WPTQ":
        assert error(getattr(classical, name), getattr(default, name)) < 1e-6
    plskit.properties.assert_holds(classical)


def test_power_iteration_is_not_trapped_by_an_orthogonal_design():
    design = np.array(np.meshgrid(*[[-1.0, 1.0]] * 3)).reshape(3, -1).T
    assert_allclose(plskit.pca(design * [1, 2, 3], 3, solver="power").W, np.eye(3)[::-1], atol=1e-9)
    Y = np.c_[design[:, 0], design[:, 1], design[:, 1]]  # the first column is the weaker direction
    assert_allclose(plskit.pls(design, Y, 1, solver="power").W[:, 0], [0, 1, 0], atol=1e-9)


@pytest.mark.parametrize("name", ["kamyr", "lowarp", "ldpe"])
def test_gaps_equal_ropls_and_open_nipals(reference, name):
    data, r = reference(f"data/{name}"), reference(f"expected/missing_{name}")
    X, options = np.where(r["mask"], np.nan, data["X"]), {"scale": True, "missing": "skip"}
    solver = "auto" if np.isnan(X).any() else "power"
    d = plskit.pls(X, data["Y"], 3, scale_y=True, solver=solver, **options)
    complete = ~np.isnan(data["Y"]).any(axis=0)
    assert signless_error(d.Q[complete], r["pls_C"][complete]) < 1e-6
    for factor in "TPW":
        assert signless_error(getattr(d, factor), r[f"pls_{factor}"]) < 1e-6
        assert signless_error(getattr(d, factor), r[f"open_nipals_{factor}"]) < 1e-6
    assert error(d.predict(X)[:, complete], r["pls_fitted"][:, complete]) < 1e-6
    design = np.c_[np.ones(len(X)), r["pls_T"]]
    for y, found in zip(data["Y"].T[~complete], d.predict(X).T[~complete], strict=True):
        own = ~np.isnan(y)
        assert error(found, design @ np.linalg.lstsq(design[own], y[own])[0]) < 1e-6
    for factor in "TP" if "pca_T" in r else "":
        assert (
            signless_error(getattr(plskit.pca(X, 3, **options), factor), r[f"pca_{factor}"]) < 1e-6
        )


@pytest.mark.parametrize("fit", [plskit.pls, plskit.pcr])
def test_each_step_is_a_regression_over_the_entries_present(fit):
    X, Y = regression(40, m=2)
    X = with_gaps(X)
    d = fit(X, Y, 3, scale=True, missing="skip")
    assert_allclose(d.x_residual(0), (X - np.nanmean(X, 0)) / np.nanstd(X, 0, ddof=1))
    for a in range(3):
        E, F, w, t = d.x_residual(a), d.y_residual(a), d.W[:, a], d.T[:, a]
        assert_allclose(t, np.nansum(E * w, 1) / (~np.isnan(E) @ w**2))
        assert_allclose(
            d.P[:, a],
            np.nansum(E.T * t, 1) / (t**2 @ ~np.isnan(E)),
            atol=1e-9 + 0.2 * (fit is plskit.pcr),
        )
        assert_allclose(d.Q[:, a], np.nansum(F.T * t, 1) / (t**2 @ ~np.isnan(F)))
    assert_allclose(d.transform(X), d.T, atol=1e-12)
    assert_allclose(d.transform(np.ma.masked_invalid(X)), d.T, atol=1e-12)
    assert_allclose(plskit.distances(d, X).spe, np.nansum(d.E**2, 1))
    assert_allclose(d.x_explained.sum(), 1 - np.nansum(d.E**2) / np.nansum(d.x_residual(0) ** 2))


def test_validation_with_gaps_equals_refits_and_assess_works():
    X, y = (with_gaps(M) for M in regression(60))
    cal = plskit.calibrate(X, y, n_components=3, missing="skip", folds=4)
    for test in cal.cv.folds == np.arange(4)[:, None]:
        d = plskit.pls(X[~test], y[~test], 3, missing="skip")
        assert_allclose(cal.cv.predictions[3, test], d.predict(X[test]))
    assert cal.cv.rmse[3] == pytest.approx(np.sqrt(np.nanmean((cal.cv.predictions[3] - y) ** 2)))
    new = cal.assess(X)
    assert np.isfinite([new.lower, new.t2, new.spe]).all()
    assert new.in_domain.mean() > 0.9
    assert "nan" not in f"{cal}{cal.report(X, y)}{cal.outliers()}"


def test_complete_data_takes_the_fast_path():
    X, y = regression()
    cal = plskit.calibrate(X, y, missing="skip")
    assert not {"refit", "power"} & {*cal.cv.records.routes, cal.decomposition.fit.route}
    assert_array_equal(cal.coef, plskit.calibrate(X, y).coef)
    assert np.isfinite(cal.predict(with_gaps(X))).all()


def test_an_empty_row_or_column_is_refused():
    X, y = regression()
    d = plskit.pls(X, y, 2, missing="skip")
    for index, message in [(np.s_[:, 2], "column 2"), (np.s_[4], "row 4")]:
        empty = X.copy()
        empty[index] = np.nan
        with pytest.raises(ValueError, match=f"X has no values in {message}"):
            plskit.pls(empty, y, 2, missing="skip")
    assert np.flatnonzero(np.isnan(d.predict(empty))).tolist() == [4]
    assert d.assess(empty).reason[4] == "cannot be scored: no values"
    with pytest.raises(ValueError, match="Y has no values in column 0"):
        plskit.pls(X, y * np.nan, 2, missing="skip")


def test_identities_that_gaps_break_are_never_shown_as_passed():
    X, Y = regression(m=2)
    report = plskit.properties.check(plskit.pls(with_gaps(X), Y, 3, missing="skip"))
    assert not any(result.holds or result.applies for result in report)
    assert "X has gaps" in report["score_orthogonality"].reason
    report = plskit.properties.check(plskit.pls(X, with_gaps(Y), 3, missing="skip"))
    assert report.ok
    assert report["score_orthogonality"].holds
    assert "Y has gaps" in report["response_regression"].reason


def test_a_row_with_far_more_gaps_than_any_seen_is_out_of_domain(meat):
    cal = plskit.calibrate(meat.X, meat.Y[:, 1], n_components=8, missing="skip")
    rows = meat.X[:20].copy()
    rows[:, 1:] = np.nan
    assert not cal.assess(rows).in_domain.any()
    assert_allclose(cal.assess(rows).missing, 0.99)


def test_a_response_that_is_mostly_missing_has_little_evidence():
    X, y = regression(40)
    Y = np.c_[y, np.where(np.arange(40) < 12, y, np.nan)]
    cal = plskit.calibrate(X, Y, 2, n_components=2, missing="skip")
    assert "only 12 with some response, too few" in cal.assess(X).basis


def rms(errors):
    return np.sqrt(np.mean(errors**2))


@pytest.mark.parametrize("method", ["pls", "pcr", "opls"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("weights", [np.ones(80), np.linspace(0.2, 3, 80)])
def test_rows_without_a_response_are_as_good_as_dropped(method, form, weights):
    X, Y = spectra(80, 30)
    own = np.arange(80) % 3 > 0
    y, options = np.where(own, Y[:, 0], np.nan), {"method": method, "scale": True}
    cal = plskit.calibrate(form(X), y, missing="skip", weights=weights, **options)
    dropped = plskit.calibrate(X[own], y[own], weights=weights[own], **options)
    assert_allclose(cal.cv.rmse, dropped.cv.rmse)
    assert_allclose(cal.assess(X).upper, dropped.assess(X).upper)
    assert str(cal) == str(dropped)
    assert cal.report(X, y).n_test == 53
    for call in plskit.jackknife, plskit.bootstrap:
        found, expected = call(X, y, 3, missing="skip"), call(X[own], y[own], 3)
        assert_allclose(found.standard_error, expected.standard_error)
    assert plskit.permutation_test(X, y, 3, missing="skip", n_resamples=99).pvalue == 0.01


@pytest.mark.parametrize(("measured", "count"), [(43, 12), (15, 12), (12, 15)])
def test_a_response_on_few_rows_is_predicted_about_as_well_as_alone(meat, measured, count):
    ratios = []
    for rng in map(np.random.default_rng, range(10)):
        train, test = np.split(rng.permutation(215), [172])
        X, Y = meat.X[train], meat.Y[train]
        Y[measured:, 2] = np.nan
        together = plskit.pls(X, Y, count, missing="skip").predict(meat.X[test])[:, 2]
        alone = plskit.pls(X[:measured], Y[:measured, 2], min(count, measured - 3))
        truth = meat.Y[test, 2]
        ratios.append(rms(together - truth) / rms(alone.predict(meat.X[test]) - truth))
    assert np.exp(np.log(ratios).mean()) < 1.3


@pytest.mark.parametrize("where", ["X", "Y", "one cell"])
@pytest.mark.parametrize("weights", [None, np.geomspace(0.05, 20, 40)])
def test_validation_with_gaps_equals_a_refit_at_every_count(where, weights):
    X, Y = regression(40, m=3)
    X = with_gaps(X) if where == "X" else X
    Y = with_gaps(Y, 0.3) if where == "Y" else Y
    X[3, 2] = np.nan if where == "one cell" else 0
    options = {"missing": "skip", "scale": True, "scale_y": True}
    cv = plskit.cross_validate(X, Y, 3, folds=3, weights=weights, **options)
    for test in cv.folds == np.arange(3)[:, None]:
        kept = None if weights is None else weights[~test]
        for count in range(4):
            d = plskit.pls(X[~test], Y[~test], count, weights=kept, **options)
            assert error(cv.predictions[count, test], d.predict(X[test])) < 1e-9


@pytest.mark.parametrize("method", ["pls", "pcr"])
def test_gaps_in_new_spectra_cost_a_model_of_complete_rows_little(meat, method):
    train = meat.train
    cal = plskit.calibrate(meat.X[train], meat.Y[train, 1], missing="skip", method=method)
    X, y = meat.X[~train], meat.Y[~train, 1]
    assert cal.assess(with_gaps(X, 0.03)).in_domain.mean() > 0.9
    assert rms(cal.predict(with_gaps(X, 0.2)) - y) < 1.15 * rms(cal.predict(X) - y)
    parts, far = (call(cal, with_gaps(X)) for call in (plskit.contributions, plskit.distances))
    assert_allclose([parts.t2.sum(1), parts.spe.sum(1)], [far.t2, far.spe], rtol=1e-6)


def test_a_gap_that_matters_gets_the_conditional_mean_and_a_wider_interval():
    X, y = regression(3000)
    y += 9 * X[:, 2]
    cal = plskit.calibrate(X[:1000], y[:1000], n_components=6, missing="skip")
    new = cal.assess(np.where(np.arange(6) == 2, np.nan, X[1000:]))
    design = np.c_[np.ones(3000), np.delete(X, 2, axis=1)]
    assert error(new.value, design[1000:] @ np.linalg.lstsq(design[:1000], y[:1000])[0]) < 1e-4
    left = np.sqrt(np.linalg.lstsq(design[:1000], y[:1000])[1] / 1000)
    assert_allclose(new.upper - new.value, 1.96 * left[0], rtol=0.01)


@pytest.mark.parametrize("share", [0.0002, 0.05])
@pytest.mark.parametrize(("method", "m"), [("pls", 1), ("pls", 3), ("pcr", 1)])
@pytest.mark.parametrize("scale", [False, True])
def test_folds_that_share_their_gapped_rows_equal_explicit_deflation(meat, share, method, m, scale):
    rng = np.random.default_rng(0)
    X = np.where(rng.random(meat.X.shape) < share, np.nan, meat.X + 100)
    X[:, 5] = np.where(np.isnan(X[:, 5]), np.nan, 7.0)
    options = {"missing": "skip", "scale": scale, "scale_y": scale, "method": method}
    options |= {"weights": rng.random(215) * (np.arange(215) % 9 > 0), "folds": np.arange(215) % 5}
    count = 20 if (method, m) == ("pls", 1) else 3
    shared, explicit = (
        plskit.cross_validate(X, meat.Y[:, :m], count, solver=solver, **options)
        for solver in ("auto", "power")
    )
    assert shared.records.routes == {"gaps": 5}
    assert error(shared.predictions, explicit.predictions) < 1e-7


@pytest.mark.parametrize("method", ["pls", "pcr"])
def test_a_large_fit_with_few_gaps_equals_explicit_deflation_or_falls_back_on_it(method):
    X, Y = spectra(400, 300, 2)
    X[np.arange(0, 400, 7), np.arange(58)] = Y[::5, 1] = np.nan
    for Z, route in [(X, "gaps"), (X * np.r_[1e9, np.ones(299)], "power")]:
        found, explicit = (
            getattr(plskit, method)(Z, Y, 4, missing="skip", solver=s) for s in ("auto", "power")
        )
        assert found.fit.route == route
        for name in "W", "P", "T", "Q", "x_explained", "y_explained", "coef":
            assert error(getattr(found, name), getattr(explicit, name)) < 1e-8


@given(problems(max_condition=1e3, max_responses=1, full_rank=True), st.booleans())
def test_folds_with_one_gap_equal_explicit_deflation_on_any_problem(x, scale):
    assume(len(x.X) >= 9 and x.X.shape[1] > 1)
    assume(x.condition > 1)  # or else PLS is complete at once, and later loadings are arbitrary
    X = x.X.copy()
    X[1, 0] = np.nan
    options = {"missing": "skip", "scale": scale, "folds": np.arange(len(X)) % 3}
    shared, explicit = (
        plskit.cross_validate(X, x.Y, min(x.n_components, 3), solver=solver, **options)
        for solver in ("auto", "power")
    )
    assert prediction_error(shared.predictions, explicit.predictions, x.Y) < 1e-6


def test_a_fold_of_few_rows_stops_where_its_refit_does():
    rng = np.random.default_rng(0)
    X, y = np.where(rng.random((12, 30)) < 0.05, np.nan, rng.normal(size=(12, 30))), rng.random(12)
    options = {"folds": np.array([0] * 8 + [1, 1, 2, 2]), "missing": "skip"}
    shared, explicit = (
        plskit.cross_validate(X, y, 8, solver=s, **options) for s in ("auto", "power")
    )
    assert error(shared.predictions, explicit.predictions) < 1e-8


@pytest.mark.parametrize("route", ["rows", "kernel", "exact"])
@pytest.mark.parametrize("method", ["pls", "pcr"])
def test_folds_with_gaps_in_y_share_a_route_and_equal_refits(route, method):
    X, Y = spectra(48, 70, 3)
    Y[::3, 0] = Y[14:, 1] = Y[5, 2] = np.nan  # few rows in one, and none lacking in one fold
    folds = np.arange(48) % 4
    cv = validate(route, X, Y, 8, folds, method=method, missing="skip")
    assert cv.records.routes == {route: 4}
    for test in folds == np.arange(4)[:, None]:
        for count in 0, 1, 5, 8:
            d = getattr(plskit, method)(X[~test], Y[~test], count, missing="skip")
            assert error(cv.predictions[count, test], d.predict(X[test])) < 1e-8


def test_gaps_in_y_are_regressed_on_their_own_rows_and_x_may_be_sparse():
    X, Y = spectra(90, 30, 3)
    Y[::3, 0] = Y[::7, 1] = np.nan
    d = plskit.pls(X, Y, 5, missing="skip")
    assert d.fit.route != "power"
    design = np.c_[np.ones(90), d.T]
    for y, found in zip(Y.T, d.predict(X).T, strict=True):
        own = ~np.isnan(y)
        assert error(found, design @ np.linalg.lstsq(design[own], y[own])[0]) < 1e-9
    zero_filled = np.nan_to_num(Y - np.nanmean(Y, 0)) / np.mean(~np.isnan(Y), 0)
    first = np.linalg.svd(zero_filled.T @ X).Vh[:1].T
    assert signless_error(d.W[:, :1], first) < 1e-9
    assert error(plskit.pls(sparse.csr_array(X), Y, 5, missing="skip").coef, d.coef) < 1e-8


@pytest.mark.parametrize("method", ["pls", "pcr"])
def test_the_guide_saves_iterations_and_moves_no_factor(meat, monkeypatch, method):
    X = meat.X.copy()
    X[::9, 7] = np.nan
    Y = np.random.default_rng(0).normal(size=(215, 3)) + meat.Y / 20
    steps = []
    regress = residuals.Residual.regress_columns
    monkeypatch.setattr(
        residuals.Residual, "regress_columns", lambda *args: steps.append(1) or regress(*args)
    )
    guided = getattr(plskit, method)(X, Y, 8, missing="skip")
    with_guide = len(steps)
    monkeypatch.setattr(power, "_MOST_FOR_A_GUIDE", 0)
    plain = getattr(plskit, method)(X, Y, 8, missing="skip")
    assert 2 * with_guide < len(steps) - with_guide
    for name in "WPTQ":
        assert error(getattr(guided, name), getattr(plain, name)) < 1e-8


def test_late_components_settle_despite_gaps_in_several_responses(meat):
    Y = np.where(np.random.default_rng(0).random(meat.Y.shape) < 0.1, np.nan, meat.Y)
    complete = plskit.cross_validate(meat.X, meat.Y, folds=4)
    for solver in "auto", "power":  # and it does not warn
        cv = plskit.cross_validate(meat.X, Y, folds=4, missing="skip", solver=solver)
        assert np.all(cv.rmse[15] < 1.25 * complete.rmse[15])

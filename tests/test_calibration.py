"""Calibration, its limits and intervals, and the diagnostics."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from coverage_study import coverage, data_sets
from numpy.testing import assert_allclose, assert_array_equal
from oracle import error, regression, signless_error, spectra
from scipy import stats

import plskit
from plskit import limits

METHODS = pytest.mark.parametrize("method", ["pls", "pcr"])


@pytest.mark.parametrize("name", ["tecator", "gasoline", "sacurine"])
def test_intervals_and_domain_keep_their_level_on_real_data(name, request):
    folder = None if name == "tecator" else request.getfixturevalue("reference_folder")
    covered, in_domain, textbook_covered, textbook_in_domain = coverage(*data_sets(folder)[name])
    assert 0.93 <= covered <= 0.98
    assert 0.93 <= in_domain <= 0.98
    assert textbook_covered < covered
    assert textbook_in_domain < in_domain


def test_interval_is_the_stated_order_statistic():
    X, y = regression(50)
    cal = plskit.calibrate(X, y, n_components=3, folds=5)
    ratios = np.empty(50)
    for test in cal.cv.folds == np.arange(5)[:, None]:
        d = plskit.pls(X[~test], y[~test], 3)
        ratios[test] = abs(d.predict(X[test]) - y[test]) / np.sqrt(
            1 + plskit.distances(d, X[test]).leverage
        )
    new = cal.assess(X[:4], 0.9)
    assert_allclose(new.upper - new.value, np.sort(ratios)[46 - 1] * np.sqrt(1 + new.leverage))
    assert_allclose(new.value, cal.predict(X[:4]))
    assert new.basis == "50 out-of-fold rows"


def test_too_few_rows_fall_back_on_the_t_form_and_say_so():
    X, y = regression(15)
    cal = plskit.calibrate(X, y, n_components=3)
    new = cal.assess(X)
    assert "too few for level 0.95, which needs 19" in new.basis
    assert_allclose(
        new.value - new.lower, stats.t.ppf(0.975, 14) * cal.cv.rmse[3] * np.sqrt(1 + new.leverage)
    )


def test_replicates_are_not_independent_evidence():
    X, y = (M.repeat(4, axis=0) for M in regression(12))
    basis = plskit.calibrate(X, y, groups=np.arange(48) // 4).assess(X).basis
    assert "48 out-of-fold rows in 12 groups, too few" in basis


def test_a_stream_uses_the_textbook_and_says_so():
    X, y = regression(40, 3)
    new, design = plskit.summarize([(X, y)]).pls(3).assess(X), np.c_[np.ones(40), X]
    hat = np.diag(design @ np.linalg.pinv(design))
    s = np.sqrt(((y - new.value) ** 2).sum() / 36)
    assert_allclose(new.upper - new.value, stats.t.ppf(0.975, 36) * s * np.sqrt(1 + hat))
    assert "textbook" in new.basis


def test_limits_from_a_sample_of_many_rows_keep_their_level():
    X, Y = spectra(30_000, 30)
    for folds in (10, "loo"):
        cal = plskit.calibrate(
            X[:20_000], Y[:20_000], n_components=6, max_components=6, folds=folds
        )
        new = cal.assess(X[20_000:])
        assert len(cal.model.evidence.t2) < 5000
        assert new.in_domain.mean() == pytest.approx(0.95, abs=0.015)
        assert np.mean((new.lower <= Y[20_000:]) & (Y[20_000:] <= new.upper)) == pytest.approx(
            0.95, abs=0.015
        )


@METHODS
def test_a_spike_is_out_of_domain_and_its_channel_is_named(meat, method):
    cal = plskit.calibrate(
        meat.X[meat.train], meat.Y[meat.train, 1], n_components=10, method=method
    )
    rows = meat.X[~meat.train].copy()
    assert cal.assess(rows).in_domain.mean() > 0.85
    rows[:, 40] += 0.02
    assert not cal.assess(rows).in_domain.any()
    assert_array_equal(plskit.contributions(cal, rows).spe.argmax(1), 40)


@METHODS
@pytest.mark.parametrize("p", [5, 40])
def test_assessment_is_invariant(method, p):
    X, Y = spectra(200, p)
    y, units = Y[:, 0], 10.0 ** np.linspace(-6, 6, p)

    def assess(X, y, **options):
        cal = plskit.calibrate(X[:100], y[:100], n_components=5, method=method, **options)
        return cal.assess(X[100:]), cal

    (plain, cal), scaled = assess(X, y), assess(X, y, scale=True)[0]
    pairs = [(plain, assess(*data)[0]) for data in [(X + 1e4, y), (X * 1e-7, y), (X, -y)]]
    for expected, other in [*pairs, (scaled, assess(X * units, y, scale=True)[0])]:
        assert_allclose(other.t2, expected.t2, rtol=1e-6)
        assert_array_equal(other.in_domain, expected.in_domain)
    assert plain.in_domain.mean() > 0.85  # also at p = 5, where SPE is rounding alone
    assert plain.spe_limit > plskit.distances(cal).spe.mean() < cal.outliers().spe_limit
    alone, crowded = cal.assess(X[100]), cal.assess(np.r_[X[100:101], 1e6 * X[:5]])
    for name in ("value", "upper", "t2", "in_domain"):
        assert_allclose(getattr(alone, name), getattr(crowded, name)[:1], rtol=1e-9)


def test_assess_holds_no_second_copy_of_x(peak_memory):
    X, Y = spectra(20_000, 400)
    cal = plskit.calibrate(
        X[:300], Y[:300], n_components=8, scale=True, preprocess=plskit.preprocess.SNV()
    )
    assert peak_memory(lambda: cal.assess(X)) < X.nbytes / 4


@pytest.mark.parametrize("scaling", ["raw", "scaled"])
def test_distances_and_importance_equal_mdatools_and_ropls(reference, scaling):
    data, r = reference("data/gasoline"), reference("expected/mdatools_gasoline")
    options = {"scale": scaling == "scaled"}
    fits = {
        "pca": plskit.pca(data["X"], 4, **options),
        "pls": plskit.pls(data["X"], data["Y"], 4, **options),
    }
    for name, d in fits.items():
        for found in plskit.distances(d), plskit.distances(d, data["X"]):
            assert_allclose(found.t2, r[f"{name}_{scaling}_T2"], rtol=1e-6)
            assert_allclose(found.spe, r[f"{name}_{scaling}_Q"], rtol=1e-6)
    assert error(plskit.selectivity_ratio(d), r[f"pls_{scaling}_selratio"]) < 1e-6
    assert error(plskit.vip(d), r[f"pls_{scaling}_vip"]) < 1e-6
    eigenvalues = np.linalg.svd(fits["pca"].E, compute_uv=False) ** 2 / 59
    limit = limits.spe_jackson_mudholkar(eigenvalues)
    assert limit > eigenvalues.sum()
    assert scaling == "scaled" or limit == pytest.approx(r["pca_raw_Qlim_jm"][0])


def test_ldpe_equals_simca(reference):
    data, r = reference("data/ldpe"), reference("expected/simca_ldpe")
    d = plskit.pls(data["X"], data["Y"], 6, scale=True, scale_y=True)
    for ours, theirs in zip("TPWRQ", "TPWRC", strict=True):
        assert signless_error(getattr(d, ours), r[theirs]) < 1e-4
    assert error(d.predict(data["X"]), r["fitted"]) < 1e-4
    for a in (3, 6):
        assert error(plskit.distances(d.truncate(a)).t2, r[f"T2_a{a}"]) < 1e-4
    assert_allclose(
        [limits.t2_hotelling(54, 6, level) for level in (0.95, 0.99)], r["T2lim_95_99"], rtol=1e-4
    )


def test_textbook_limits_hold_on_normal_data():
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(4000, 13, 3))
    Z -= Z[:, :12].mean(axis=1, keepdims=True)
    t2 = 11 * np.vecdot(Z @ np.linalg.inv(Z[:, :12].mT @ Z[:, :12]), Z)
    assert np.mean(t2[:, 0] < limits.t2_beta(12, 3)) == pytest.approx(0.95, abs=0.01)
    assert np.mean(t2[:, 12] < limits.t2_f(12, 3)) == pytest.approx(0.95, abs=0.01)
    for values in (np.linspace(1, 2, 10), np.r_[1, np.full(60, 0.05)]):  # the second has h₀ < 0
        spe = rng.normal(size=(20000, len(values))) ** 2 @ values
        for limit in limits.spe_jackson_mudholkar(values), limits.spe_chi2(spe.mean(), spe.var()):
            assert np.mean(spe < limit) == pytest.approx(0.95, abs=0.02)


@METHODS
def test_importance_follows_its_definition(method):
    X, Y = regression(m=2)
    d = getattr(plskit, method)(X, Y, 3, scale=True)
    E, ss = d.x_residual(0), (d.T**2).sum(0) * d.Q**2
    assert_allclose(plskit.vip(d, per_response=True), np.sqrt(6 * d.W**2 @ ss.T / ss.sum(1)))
    assert np.mean(plskit.vip(d) ** 2) == pytest.approx(1)
    t = E @ d.R @ d.Q[1]
    explained = np.outer(t, t @ E / (t @ t))
    assert_allclose(
        plskit.selectivity_ratio(d)[:, 1], (explained**2).sum(0) / ((E - explained) ** 2).sum(0)
    )


@pytest.mark.parametrize("gaps", [False, True])
def test_contributions_add_up(gaps):
    X, y = regression()
    X[::4, 1] = np.nan if gaps else 0
    d = plskit.pls(X, y, 3, scale=True, missing="skip")
    for rows in (None, X[:7] + 1):
        parts, far = plskit.contributions(d, rows), plskit.distances(d, rows)
        assert_allclose([parts.t2.sum(1), parts.spe.sum(1)], [far.t2, far.spe])


def test_outliers_are_flagged_for_the_right_reason():
    rng = np.random.default_rng(0)
    T = rng.normal(size=(200, 3))
    T[3] = 6
    X = T @ rng.normal(size=(3, 30)) + 0.05 * rng.normal(size=(200, 30))
    y = T.sum(1) + 0.1 * rng.normal(size=200)
    X[5, 10] += 1
    X[6, 11] += 5  # large enough to hide row 5 from plain moments
    y[9] -= 3
    with pytest.warns(UserWarning, match="all others in row 6, .* prediction in row 9"):
        found = plskit.calibrate(X, y, n_components=3, method="pcr").outliers()
    assert "T²" in found.reason[3]
    assert (found.reason[5], found.reason[9]) == ("SPE", "residual")
    assert found.residual[9] < 0
    assert found.flagged.sum() < 6


def test_studentised_residuals_are_those_of_least_squares():
    X, y = regression(25, 3)
    design = np.c_[np.ones(25), X]
    b, rss = np.linalg.lstsq(design[1:], y[1:])[:2]
    reach = 1 + design[0] @ np.linalg.solve(design[1:].T @ design[1:], design[0])
    expected = (y[0] - design[0] @ b) / np.sqrt(rss[0] / 20 * reach)
    assert plskit.outliers(plskit.pls(X, y, 3)).residual[0] == pytest.approx(expected)


def test_report_follows_its_definitions():
    X, y = regression(60)
    cal = plskit.calibrate(X[:40], y[:40])
    report, predicted, truth = cal.report(X[40:], y[40:]), cal.predict(X[40:]), y[40:]
    errors, fitted = predicted - truth, cal.predict(X[:40]) - y[:40]
    expected = {
        "rmsec": np.sqrt(np.mean(fitted**2)),
        "r2": 1 - np.mean(fitted**2) / y[:40].var(),
        "rmsecv": cal.cv.rmse[cal.n_components],
        "q2": cal.cv.q2[cal.n_components],
        "rmsep": np.sqrt(np.mean(errors**2)),
        "bias": errors.mean(),
        "sep": errors.std(ddof=1),
        "slope": np.polyfit(truth, predicted, 1)[0],
        "rpd": truth.std() / errors.std(),
    }
    assert {name: getattr(report, name) for name in expected} == pytest.approx(expected)
    assert cal.report().rmsep is None
    with pytest.raises(ValueError, match="both X_test and Y_test"):
        cal.report(X)


def test_a_calibration_says_when_its_curve_is_suspect(meat):
    with pytest.warns(UserWarning, match="still falling at max_components=3"):
        assert "still falling" in str(plskit.calibrate(meat.X, meat.Y[:, 1], 3))
    rng = np.random.default_rng(0)
    with pytest.warns(UserWarning, match="beats the mean"):
        cal = plskit.calibrate(rng.normal(size=(60, 20)), rng.normal(size=60))
    assert cal.n_components == 0
    assert "beats the mean" in str(cal)
    assert cal.assess(rng.normal(size=(50, 20))).in_domain.mean() > 0.8
    assert plskit.calibrate(*regression(p=2)).notes == ()


def test_the_final_fit_on_large_data_equals_a_plain_one():
    X, Y = spectra(12_000, 60)
    for options in ({"scale": True}, {"method": "pcr"}, {"folds": "loo"}):
        cal = plskit.calibrate(X, Y, n_components=7, **options)
        fit = getattr(plskit, options.get("method", "pls"))
        assert error(cal.coef, fit(X, Y, 7, scale="scale" in options).coef) < 1e-9


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("m", [1, 2])
def test_every_table_prints_and_makes_a_dataframe(library, m):
    X, Y = regression(m=m)
    X = pd.DataFrame(X, index=[f"line\n{i}" for i in range(30)], columns=[1, "b", 2.5, 4, 5, 6])
    cal, clf = plskit.calibrate(X, Y), plskit.classify(X, X[1] > 0)
    tables = [
        cal.cv,
        cal.decomposition,
        cal.assess(X),
        cal.outliers(),
        cal.report(X, Y),
        cal.jackknife(),
        clf,
        clf.cv,
    ]
    tables += [
        plskit.distances(cal),
        plskit.contributions(cal),
        plskit.properties.check(cal.decomposition),
    ]
    for table in tables:
        assert len(library.DataFrame(table.to_dict())) > 0
        assert repr(table) == str(table)
        assert "line\n" not in str(table)


def test_a_wild_row_of_weight_zero_changes_no_other_residual():
    X, y = regression()
    d = plskit.pls(X, np.r_[1e12, y[1:]], 3, weights=np.arange(30) > 0)
    assert_allclose(
        plskit.outliers(d).residual[1:], plskit.outliers(plskit.pls(X[1:], y[1:], 3)).residual
    )


def covered(new, y):
    return np.mean((new.lower <= y) & (y <= new.upper))


@pytest.mark.parametrize("folds", [plskit.split.consecutive(9000, 10), "loo"])
def test_limits_see_both_of_two_instruments_used_in_turn(folds):
    rng, noise = np.random.default_rng(0), np.where(np.arange(18_000) % 3, 0.5, 0.1)
    T = rng.normal(size=(18_000, 3))
    X = T @ rng.normal(size=(3, 10)) + noise[:, None] * rng.normal(size=(18_000, 10))
    y = T.sum(1) + noise * rng.normal(size=18_000)
    new = plskit.calibrate(X[:9000], y[:9000], n_components=3, folds=folds).assess(X[9000:])
    assert [covered(new, y[9000:]), new.in_domain.mean()] == pytest.approx([0.95] * 2, abs=0.015)


def test_limits_come_from_the_rows_of_positive_weight_however_few():
    X, y = regression(12_000)
    weights, folds = np.arange(12_000) % 100 == 1, plskit.split.consecutive(12_000, 10)
    cal = plskit.calibrate(X, y, weights=weights, folds=folds)
    assert cal.assess(X[:1]).basis == "120 out-of-fold rows"


def test_inverse_variance_weights_do_not_narrow_the_intervals():
    rng = np.random.default_rng(0)
    noise, X = np.exp(rng.normal(size=6000) / 1.5), rng.normal(size=(6000, 5))
    y, weights = X.sum(1) + noise * rng.normal(size=6000), noise[:2000] ** -2
    for model in (
        plskit.calibrate(X[:2000], y[:2000], weights=weights),
        plskit.pls(X[:2000], y[:2000], 3, weights=weights).model,
        plskit.summarize([(X[:2000], y[:2000], weights)]).pls(3),
        (
            plskit.summarize([(X[:9], y[:9])]) + plskit.summarize([(X[:2000], y[:2000], weights)])
        ).pls(3),
        plskit.summarize([(X[:9], y[:9]), (X[:2000], y[:2000], weights)], 3).pls(3),
    ):
        assert covered(model.assess(X[2000:]), y[2000:]) == pytest.approx(0.95, abs=0.02)

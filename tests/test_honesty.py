"""Outliers, few rows and uneven errors do not make the choice or the limits mislead."""

import numpy as np
import pandas as pd
import pytest
from coverage_study import coverage, data_sets, quietly, shares, under_dependence
from numpy.testing import assert_allclose, assert_array_equal
from oracle import regression, spectra
from routes import ROUTES, UNSCALED, calibrate, study

import plskit

X, FAT, _ = data_sets()["tecator"]


def test_the_robust_rule_is_its_definition():
    cv = plskit.cross_validate(X, FAT, 20)
    errors = cv.predictions - FAT
    bounds = 4 * 1.4826 * np.median(np.abs(errors), axis=1, keepdims=True)
    clipped = np.clip(errors, -bounds, bounds)
    loss = np.sqrt(np.mean(clipped**2, axis=1))
    within = loss - clipped.std(axis=1, ddof=1) / np.sqrt(len(X)) / 2 < loss.min()
    assert cv.select() == cv.select("robust") == within.argmax()


def test_one_spike_is_named_and_does_not_choose_the_count():
    spiked = pd.DataFrame(X, [f"s{i}" for i in range(len(X))])
    spiked.iloc[7, 40] += 20
    with pytest.warns(UserWarning, match="X is far from all others in row 's7'"):
        cal = plskit.calibrate(spiked, FAT)
    assert cal.n_components > max(cal.cv.select("one_sigma"), 10)
    assert cal.outliers().flagged[7]
    assert cal.model.n_rows == len(X)


@pytest.mark.parametrize("folds", [10, "loo", np.arange(193) % 4, plskit.split.forward(193, 2)])
def test_without_equals_a_calibration_of_the_other_rows(folds):
    y = pd.Series(FAT, [f"s{i}" for i in range(len(X))])
    y["s77"] *= 10
    with pytest.warns(UserWarning, match="y is far from its prediction in row 's77'"):
        cal = plskit.calibrate(pd.DataFrame(X, y.index), y, 16, n_components=12, folds=folds)
    kept = np.delete(np.arange(193), [3, 77])
    if isinstance(folds, list):
        folds = [(np.isin(kept, train), np.isin(kept, test)) for train, test in folds]
    elif isinstance(folds, np.ndarray):
        folds = folds[kept]
    expected = quietly(plskit.calibrate, X[kept], FAT[kept], 16, n_components=12, folds=folds)
    for rows in [3, 77], y.index.isin(["s3", "s77"]):
        found = quietly(cal.without, rows)
        assert_allclose(found.cv.rmse, expected.cv.rmse, rtol=1e-6)
        assert_allclose(found.assess(X).upper, expected.assess(X).upper, rtol=1e-5)
    assert "Left out: 3 rows, 's3', 's77', 's0'" in str(quietly(found.without, 0))
    assert quietly(cal.without, ["s77", "s3"]).left_out == ("s3", "s77")
    with pytest.raises(ValueError, match="No row has the label 's777'"):
        cal.without(["s777"])


def test_most_clean_data_sets_have_no_outlier():
    found = [plskit.pls(*regression(150, 10, seed=seed), 4) for seed in range(60)]
    assert np.mean([plskit.outliers(d).flagged.any() for d in found]) < 0.25


def test_twenty_rows_are_enough_to_keep_the_level():
    assert coverage(X, FAT, {}, splits=100, rows=20)[0] > 0.91


@pytest.mark.parametrize("fit", ["pls", "pca"])
def test_a_plain_fit_has_limits_from_held_out_rows(fit):
    found = []
    for rng in map(np.random.default_rng, range(30)):
        Z = rng.normal(size=(240, 300))
        y = Z[:, 0] + rng.normal(size=240)
        d = plskit.pls(Z[:40], y[:40], 8) if fit == "pls" else plskit.pca(Z[:40], 5)
        new = d.assess(Z[40:])
        found.append(shares(new, y[40:]) if fit == "pls" else [new.in_domain.mean()])
    assert np.all(np.abs(np.mean(found, axis=0) - 0.96) < 0.035)
    assert "40 out-of-fold rows" in new.basis


@pytest.mark.parametrize("count", [11, 31])
def test_pca_monitors_the_tennessee_eastman_plant(reference, count):
    plant = reference("data/tennessee")
    monitor = plskit.pca(plant["X"], count, scale=True)
    alarms = {
        k: ~monitor.assess(plant[k], 0.99).in_domain for k in ("normal", "fault_1", "fault_4")
    }
    assert alarms["normal"].mean() < 0.05
    assert alarms["fault_1"][160:].mean() > 0.95
    assert alarms["fault_4"][160:].mean() > 0.85


@pytest.mark.parametrize("sign", [1, -1])
def test_intervals_widen_with_the_level_where_the_errors_do(sign, tmp_path):
    rng = np.random.default_rng(0)
    Z = rng.uniform(0, 1, (8600, 3))
    noise = rng.normal(size=8600)
    y = sign * (10 * Z[:, 0] + (0.2 + Z[:, 0]) * noise)
    plskit.save(plskit.calibrate(Z[:600], y[:600]), tmp_path / "m.json")
    for band in Z[:, 0] > 0.8, Z[:, 0] < 0.2:
        assert 0.92 < shares(plskit.load(tmp_path / "m.json").assess(Z[band]), y[band])[0] < 0.995
    even = plskit.calibrate(Z[:600], (10 * Z[:, 0] + noise)[:600]).assess(Z)
    assert np.ptp(even.upper - even.lower) < 0.05


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("p", [30, 150])
def test_the_domain_sees_a_change_in_quiet_columns(route, p):
    rng = np.random.default_rng(0)
    Z = spectra(400, p, noise=0)[0]
    Z = Z[:, :1] * np.ones(p) + rng.normal(size=Z.shape) * np.where(np.arange(p) < 10, 1, 0.01)
    cal = quietly(calibrate, study(route, Z[:100], Z[:100, -1], 5, "pcr"), 3, 1)
    assert cal.assess(Z[100:]).in_domain.mean() > 0.85
    moved = cal.assess(
        Z[100:] + 0.4 * (-1) ** np.arange(p) * (np.arange(p) >= 10) / np.sqrt(p / 30)
    )
    assert np.mean(moved.spe <= moved.spe_limit) > 0.5
    assert all("SPE in quiet columns" in reason for reason in moved.reason)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("p", [20, 90])
def test_the_held_out_variances_equal_those_of_refits(route, p):
    Z, Y = spectra(60, p)
    folds, scale = np.arange(60) % 6, route not in UNSCALED
    cal = calibrate(study(route, Z, Y, folds, scale=scale), 6, 3)
    squares = np.empty(Z.shape)
    for test in folds == np.arange(6)[:, None]:
        squares[test] = plskit.contributions(
            plskit.pls(Z[~test], Y[~test], 3, scale=scale), Z[test]
        ).spe
    quiet = cal.model.evidence.quiet
    assert_allclose(1 / quiet.factors, squares.mean(axis=0), rtol=1e-6)
    assert_allclose(
        quiet.spe, (squares * 59 / (squares.sum(axis=0) - squares)).sum(axis=1), rtol=1e-4
    )


def test_in_range_and_reason_describe_each_row():
    Z, y = regression(80, 4)
    cal = plskit.calibrate(Z, y, n_components=2)
    rows = np.vstack([Z.mean(axis=0), 50 * cal.model.P[:, 0]])
    new = cal.assess(rows)
    assert_array_equal(new.in_range, [True, False])
    assert new.reason[0] == ""
    assert "T²" in new.reason[1]
    assert_array_equal(cal.assess(Z).reason == "", cal.assess(Z).in_domain)


@pytest.mark.parametrize(
    ("kind", "least_covered"),
    [("independent", 0.93), ("replicated", 0.93), ("in time order", 0.9), ("daily batches", 0.9)],
)
def test_intervals_and_tests_keep_their_level_on_dependent_rows(kind, least_covered):
    covered, _, alarms = under_dependence(kind, draws=60)
    assert least_covered < covered < 0.99
    assert alarms < 0.17


def test_the_printed_number_of_an_outlier_is_not_taken_for_a_position():
    Z, y = regression(60, 4)
    y[20] += 30
    cal = quietly(quietly(plskit.calibrate, Z, y).without, 3)
    with pytest.raises(ValueError, match=r"without\(labels=\[20\]\) or without\(positions"):
        cal.without(20)
    for named in {"labels": 20}, {"positions": [19]}:
        assert quietly(cal.without, **named).left_out == (3, 20)
    assert quietly(cal.without, [1, 59]).left_out == (3, 1, 59)


def test_a_model_of_no_component_prints_no_rounding():
    Z, y = regression(40, 4)
    cal = quietly(plskit.calibrate, Z[:30], y[:30], n_components=0)
    report = cal.report(Z[30:], y[30:])
    assert report.slope == 0
    assert np.isnan(report.correction_slope)
    assert "T² ≤ 0 " in str(cal.assess(Z))


@pytest.mark.parametrize("groups", [None, np.arange(12) // 4])
def test_one_held_out_sample_gives_limits_and_an_endless_interval(groups):
    Z, y = regression(12, 5)
    held = [11] if groups is None else [8, 9, 10, 11]
    new = plskit.calibrate(Z, y, n_components=1, folds=[held], groups=groups).assess(Z)
    assert np.isfinite([new.t2_limit, new.spe_limit]).all()
    assert np.isinf(new.upper).all()


@pytest.mark.parametrize("code", [999, -9999])
def test_a_code_for_no_value_is_named(code):
    Z, y = regression(80, 4)
    with pytest.warns(UserWarning, match=f"Y is {code} in 12 rows"):
        plskit.calibrate(Z, np.where(np.arange(80) % 7, y, code), n_components=2)
    blanks = np.where(np.arange(80) % 7, y - y.min() + 1, 0)
    assert "code" not in str(quietly(plskit.calibrate, Z, blanks))


def test_the_response_among_the_columns_of_an_array_gets_a_warning():
    Z, y = regression(60, 4)
    with pytest.warns(UserWarning, match="column 4 is the response itself"):
        plskit.calibrate(np.c_[Z, y], y)


@pytest.mark.parametrize("search", [None, {"scale_y": [False, True]}])
def test_the_count_goes_past_twenty_while_the_curve_falls(search):
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(300, 60)) * 0.85 ** np.arange(60)
    y = Z[:, :35] @ 0.85 ** -np.arange(35.0) + 0.05 * rng.normal(size=300)
    cal = plskit.calibrate(Z, y, search=search)
    assert cal.n_components == plskit.calibrate(Z, y, 60).n_components > 30
    assert quietly(plskit.calibrate, Z, y, 20, search=search).n_components <= 20
    assert plskit.calibrate(*spectra(100, 60)).cv.max_components == 20

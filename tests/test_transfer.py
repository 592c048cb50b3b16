"""Moving a model to a second instrument."""

import numpy as np
import pandas as pd
import pytest
from coverage_study import quietly, shares
from numpy.testing import assert_allclose, assert_array_equal
from oracle import error, textbook
from scipy import sparse, stats

import plskit
from plskit.preprocess import SNV, Columns, SavitzkyGolay

MEAT = plskit.datasets.tecator()
X, FAT, TRAIN, AXIS = MEAT.X, MEAT.Y[:, 1], MEAT.train, MEAT.wavelengths
SECOND = (0.7 * X + 0.3 * np.c_[X[:, 1:], X[:, -1]]) * np.linspace(0.95, 1.1, 100) + 0.05
SECOND += 2e-5 * np.random.default_rng(0).normal(size=X.shape)
STANDARDS = plskit.split.kennard_stone(X[TRAIN], 15)[0]
NEW, OLD = SECOND[STANDARDS], X[STANDARDS]
CAL = plskit.calibrate(X[TRAIN], FAT[TRAIN], n_components=10)


def rms(errors):
    return np.sqrt(np.mean(errors**2))


@pytest.mark.parametrize(
    ("key", "settings"),
    [
        ("pds_h5_a2", {"method": "pds", "window": 11, "n_components": 2}),
        ("pds_h2_a1", {"method": "pds", "window": 5, "n_components": 1}),
        ("sst_a3", {"method": "sst", "n_components": 3}),
    ],
)
def test_corrections_equal_another_library(reference, key, settings):
    r = reference("expected/transfer")
    second, some = r["X_second"], r["standards"]
    model = plskit.transfer(CAL, second[some], X_original=X[some], **settings)
    assert error(model.steps[0].transform(second[r["test"]]), r[key]) < 1e-8
    assert error(model.predict(second[r["test"]]), CAL.predict(r[key])) < 1e-8


def test_each_method_is_its_definition():
    def moved(method, **settings):
        model = plskit.transfer(CAL, NEW, method=method, **{"X_original": OLD} | settings)
        assert_allclose(SECOND @ model.coef + model.intercept, model.predict(SECOND))
        return model.predict(SECOND)

    raw, on_standards = CAL.predict(SECOND), CAL.predict(NEW)
    assert_allclose(moved("offset"), CAL.predict(SECOND + (OLD - NEW).mean(axis=0)))
    assert_allclose(moved("bias"), raw + np.mean(CAL.predict(OLD) - on_standards))
    line = np.polyfit(on_standards, FAT[STANDARDS], 1)
    assert_allclose(moved("slope_bias", Y=FAT[STANDARDS]), np.polyval(line, raw))
    windows = [slice(max(j - 3, 0), j + 4) for j in range(100)]
    columns = [textbook(NEW[:, w], OLD[:, j], 3)[-1](SECOND[:, w]) for j, w in enumerate(windows)]
    assert_allclose(
        moved("pds", window=7, n_components=3), CAL.predict(np.hstack(columns)), atol=1e-6
    )


def test_the_default_restores_the_error_the_intervals_and_the_domain(tmp_path):
    model = plskit.transfer(CAL, NEW, X_original=OLD)
    plskit.save(model, tmp_path / "m.json")
    new = plskit.load(tmp_path / "m.json").assess(SECOND[~TRAIN])
    own = rms(CAL.predict(X[~TRAIN]) - FAT[~TRAIN])
    assert (
        rms(new.value - FAT[~TRAIN]) < 1.15 * own < rms(CAL.predict(SECOND[~TRAIN]) - FAT[~TRAIN])
    )
    assert min(shares(new, FAT[~TRAIN])) > 0.88
    assert_array_equal(new.upper, model.assess(SECOND[~TRAIN]).upper)
    assert not model.assess(SECOND + 0.02 * (np.arange(100) == 40)).in_domain.any()
    assert "from 15 standards" in str(model)


def test_a_poor_transfer_has_wide_intervals():
    model = plskit.transfer(CAL, NEW, X_original=OLD, method="pds", window=21, n_components=1)
    new = model.assess(SECOND)
    assert rms(new.value - FAT) > 2 * CAL.report().rmsecv
    assert shares(new, FAT)[0] > 0.92


@pytest.mark.parametrize("names", [("X", "X_second"), ("X_second", "X")])
def test_tablets_go_to_the_other_instrument(reference, names):
    data = reference("data/tablets")
    first, second = (data[name] for name in names)
    assay, train = data["Y"][:, 2], data["train"]
    cal = quietly(plskit.calibrate, first[train], assay[train])
    some = plskit.split.kennard_stone(first[train], 15)[0]
    new = plskit.transfer(cal, second[train][some], X_original=first[train][some]).assess(
        second[~train]
    )
    assert rms(new.value - assay[~train]) < 1.15 * rms(cal.predict(first[~train]) - assay[~train])
    assert shares(new, assay[~train])[0] >= 0.92


def test_the_new_instrument_may_have_another_axis(tmp_path):
    first = pd.DataFrame(X, columns=AXIS)
    grid = np.arange(1030, 860, -1.5)
    second = pd.DataFrame([np.interp(grid, AXIS, row) for row in SECOND], columns=grid)
    steps = [Columns(between=(870, 1020)), SavitzkyGolay(9, 2, 1)]
    d = plskit.pls(first[TRAIN], FAT[TRAIN], 6, preprocess=steps)
    plskit.save(
        plskit.transfer(d, second.iloc[STANDARDS], X_original=first.iloc[STANDARDS]), tmp_path / "m"
    )
    model = plskit.load(tmp_path / "m")
    assert rms(model.predict(second) - d.predict(first)) < 0.5
    assert_allclose(
        second.to_numpy() @ model.coef + model.intercept, model.predict(second.to_numpy())
    )
    with pytest.raises(ValueError, match="never extrapolates"):
        plskit.transfer(d, second.iloc[STANDARDS, 20:], Y=FAT[STANDARDS])


def test_classifiers_and_monitors_move_too():
    clf = plskit.classify(X, FAT > 20, n_components=8, preprocess=SNV())
    moved = plskit.transfer(clf, NEW, X_original=OLD)
    assert np.mean(moved.predict(SECOND) == clf.predict(X)) > 0.97
    monitor = plskit.pca(X, 4)
    assert monitor.assess(SECOND).in_domain.mean() < 0.5
    assert plskit.transfer(monitor, NEW, X_original=OLD).assess(SECOND).in_domain.mean() > 0.9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": NEW}, "Pass X_original"),
        ({"X": NEW, "Y": FAT[STANDARDS], "method": "pds"}, "Pass X_original"),
        ({"X": NEW[:1], "X_original": OLD[:1]}, "too few"),
        ({"X": NEW[:4], "X_original": OLD[:4], "method": "sst", "n_components": 3}, "needs 5"),
        ({"X": NEW, "X_original": OLD[1:]}, "15 rows but X_original has 14"),
        ({"X": NEW, "X_original": OLD[::-1]}, "same samples in the same order"),
        ({"X": NEW, "X_original": OLD[np.r_[1, 0, 2:15]]}, "same samples in the same order"),
        ({"X": NEW, "Y": -FAT[STANDARDS]}, "same samples in the same order"),
        ({"X": NEW, "X_original": OLD, "method": "pds", "window": 4}, "odd"),
        ({"X": NEW, "X_original": OLD, "method": "sst", "window": 5}, "takes no window"),
    ],
)
def test_standards_that_cannot_serve_are_refused(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        plskit.transfer(CAL, **arguments)


def test_the_report_tests_whether_a_correction_is_due():
    rows, measured = X[~TRAIN], 1.1 * FAT[~TRAIN] - 1
    report, predicted = CAL.report(rows, measured, groups=range(43)), CAL.predict(rows)
    line = stats.linregress(predicted, measured)
    assert_allclose(report.correction_slope, line.slope)
    assert_allclose(report.slope, stats.linregress(measured, predicted).slope)
    doubt = 1 + 43 / CAL.model.evidence.effective
    t = stats.ttest_rel(predicted, measured).statistic / np.sqrt(doubt)
    assert_allclose(report.bias_pvalue, 2 * stats.t.sf(abs(t), 42))
    design = np.column_stack([np.ones(43), predicted])
    solve = np.linalg.pinv(design)
    left_out = (measured - design @ solve @ measured) / (1 - np.diag(design @ solve))
    t = (line.slope - 1) / np.linalg.norm(solve[1] * left_out) / doubt
    assert_allclose(report.slope_pvalue, 2 * stats.t.sf(abs(t), 41))
    assert "slope (predicted on measured)" in str(report)


def test_scans_of_a_standard_are_held_out_together():
    rng, some = np.random.default_rng(0), np.arange(6).repeat(3)
    new, old = (rows[some] + 1e-5 * rng.normal(size=(18, 100)) for rows in (NEW, OLD))
    found, told, ignored = (
        plskit.transfer(CAL, new, X_original=old, groups=groups).transferred
        for groups in (None, some, np.arange(18))
    )
    assert_allclose(found.error, told.error)
    assert (found.dof, ignored.dof) == (5, 17)
    assert "from 6 standards (18 rows look like replicates" in found.how


@pytest.mark.parametrize("steps", [(), Columns(between=(870, 1020))], ids=repr)
def test_arrays_and_coefficients_follow_the_new_instruments_order(steps):
    first, second = pd.DataFrame(X, columns=AXIS), pd.DataFrame(SECOND, columns=AXIS)
    d, old = plskit.pls(first, FAT, 6, preprocess=steps), first.iloc[STANDARDS]
    expected = plskit.transfer(d, second.iloc[STANDARDS], X_original=old).predict(SECOND)
    for order in np.arange(100)[::-1], np.random.default_rng(0).permutation(100):
        model = plskit.transfer(d, second.iloc[STANDARDS, order], X_original=old)
        assert_allclose(model.predict(SECOND[:, order]), expected)
        assert_allclose(SECOND[:, order] @ model.coef + model.intercept, expected)
        assert_allclose(model.predict(second), expected)


@pytest.mark.parametrize("method", ["offset", "sst", "pds", "bias"])
def test_a_constant_column_that_the_instrument_moves_is_no_alarm(method):
    first = np.c_[np.zeros(215), X]
    cal = plskit.calibrate(first[TRAIN], FAT[TRAIN], n_components=10)
    model = plskit.transfer(
        cal, first[STANDARDS] + 0.05, X_original=first[STANDARDS], method=method
    )
    assert model.assess(first[~TRAIN] + 0.05).in_domain.mean() > 0.8


@pytest.mark.parametrize("method", ["offset", "sst", "pds", "slope_bias"])
def test_a_model_that_takes_gaps_still_does(method, tmp_path):
    cal = plskit.calibrate(X[TRAIN], FAT[TRAIN], n_components=10, missing="skip")
    plskit.save(plskit.transfer(cal, NEW, X_original=OLD, method=method), tmp_path / "m.json")
    model, gappy = plskit.load(tmp_path / "m.json"), np.where(np.eye(215, 100, 4), np.nan, SECOND)
    assert rms(model.predict(gappy) - model.predict(SECOND)) < 0.3
    assert model.assess(gappy).missing[0] == 0.01
    with pytest.raises(ValueError, match="missing values"):
        plskit.transfer(CAL, NEW, X_original=OLD, method=method).predict(gappy)


def test_a_correction_of_the_predictions_keeps_the_domain_sharp():
    shift, foreign = (np.exp(-(((AXIS - at) / 6) ** 2)) for at in (930, 1000))
    model = plskit.transfer(CAL, OLD + 0.3 * shift, Y=FAT[STANDARDS])
    assert model.assess(X[~TRAIN] + 0.3 * shift).in_domain.mean() > 0.85
    assert not model.assess(X[~TRAIN] + 0.3 * shift + 0.02 * foreign).in_domain.any()


@pytest.mark.parametrize("unit", [0.01, 100])
def test_slope_and_bias_do_not_mind_the_new_unit(unit):
    for given in {"X_original": OLD}, {"Y": FAT[STANDARDS]}:
        same, other = (
            plskit.transfer(CAL, k * OLD, method="slope_bias", **given).assess(k * X)
            for k in (1, unit)
        )
        assert_allclose(other.upper, same.upper, rtol=1e-6)
        assert_array_equal(other.in_domain, same.in_domain)


def test_a_few_standards_with_many_scans_count_as_few():
    rng, some = np.random.default_rng(0), np.arange(5).repeat(6)
    new, old = (rows[some] + 1e-5 * rng.normal(size=(30, 100)) for rows in (NEW, OLD))
    assert "from 5 standards" in plskit.transfer(CAL, new, X_original=old).transferred.how


def test_standards_of_a_few_kinds_stay_apart_and_the_classes_keep_their_domain(tmp_path):
    rng, codes = np.random.default_rng(0), np.arange(520) % 4
    first = 1.5 * rng.normal(size=(4, 40))[codes] + 0.3 * rng.normal(size=(520, 40))
    second = first + 0.5 + 0.3 * rng.normal(size=first.shape)
    clf = plskit.classify(first[:120], codes[:120])
    model = plskit.transfer(clf, second[:16], X_original=first[:16], method="offset")
    assert "from 16 standards" in model.transferred.how
    assert model.assess(second[120:]).in_domain.mean() > 0.85
    plskit.save(model, tmp_path / "m.json")
    loaded = plskit.load(tmp_path / "m.json")
    assert_array_equal(loaded.assess(second).reason, model.assess(second).reason)


@pytest.mark.parametrize("method", ["offset", "pds"])
def test_a_sparse_table_is_transferred_as_a_dense_one(method):
    model = plskit.transfer(
        CAL, sparse.csr_array(NEW), X_original=sparse.csr_array(OLD), method=method
    )
    expected = plskit.transfer(CAL, NEW, X_original=OLD, method=method).predict(SECOND)
    assert_allclose(model.predict(sparse.csr_array(SECOND)), expected)


def test_a_sparse_model_still_needs_only_its_panel_after_an_offset():
    first, second = pd.DataFrame(X, columns=AXIS), pd.DataFrame(SECOND, columns=AXIS)
    cal = quietly(plskit.calibrate, first, FAT, n_components=3, keep=4)
    model = plskit.transfer(cal, second[:20], X_original=first[:20], method="offset")
    assert_allclose(model.predict(second.loc[:, cal.selected]), model.predict(second))

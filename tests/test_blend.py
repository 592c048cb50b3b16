"""`blend`: its solver against refits, its honesty, its file, and the tables that it takes."""

import json
import pickle
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from coverage_study import of_a_blend
from oracle import regression, spectra
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import Matern
from sklearn.linear_model import Ridge as TheirRidge

import plskit
from plskit._core.ridge import Ridge, as_sets, solver
from plskit._jobs.blending import mixing, trials
from plskit._model.mixture import matern
from plskit.preprocess import SNV, Columns
from plskit.select import Reliable


def rms(errors):
    return np.sqrt(np.nanmean(errors**2, axis=0))


def curved(n, p=40, seed=0):
    X, Y = spectra(n, p, 2, seed)
    return X, Y[:, 0] + 0.5 * Y[:, 1] ** 2 / Y[:, 1].std()


@pytest.fixture(scope="module")
def fat(meat):
    return plskit.blend(meat.X[meat.train], meat.Y[meat.train, 1])


@pytest.mark.parametrize("p", [3, 50])
@pytest.mark.parametrize("sizes", [[1] * 24, [3] * 8, [1, 1, 2, 8, 12]])
def test_the_solver_equals_refits_of_scikit_learn(p, sizes):
    X, y = regression(24, p)
    y -= y.mean()
    labels = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    ridge = Ridge.of_features(X)
    expected = np.empty(24)
    for own in labels == np.arange(len(sizes))[:, None]:
        expected[own] = TheirRidge(0.7).fit(X[~own], y[~own]).predict(X[own]) - y[own]
    np.testing.assert_allclose(ridge.held_out(y, 0.7, as_sets(labels)), expected, atol=1e-9)
    coef = TheirRidge(0.7).fit(X, y).coef_
    np.testing.assert_allclose(ridge.coef(y, 0.7), coef, atol=1e-10)
    np.testing.assert_allclose(solver(X - X.mean(0), y)(np.ones(p), 0.7), coef, atol=1e-10)


def test_the_kernel_is_materns_and_all_rows_as_landmarks_give_the_exact_fit():
    X, y = regression(30, 4)
    y -= y.mean()
    K = matern(cdist(X, X, "sqeuclidean"))
    np.testing.assert_allclose(K, Matern(5**0.5, nu=2.5)(X), atol=1e-14)
    bordered = np.block([[K + 0.1 * np.eye(30), np.ones((30, 1))], [np.ones(30), 0]])
    expected = np.linalg.solve(bordered, np.append(y, 0))[:30]
    np.testing.assert_allclose(Ridge.of_kernel(K).coef(y, 0.1), expected, atol=1e-9)
    np.testing.assert_allclose(Ridge.of_landmarks(K, K).coef(y, 0.1), expected, atol=1e-5)


def test_the_penalty_is_near_the_true_ratio_of_noise_to_signal():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 200))
    y = X @ rng.normal(size=200) + 7 * rng.normal(size=400)
    assert 49 / 2.5 < Ridge.of_features(X).penalty(y - y.mean(), as_sets(np.arange(400))) < 49 * 2.5


def test_it_beats_the_search_on_tecator_and_says_so(fat, meat):
    X, y = meat.X[~meat.train], meat.Y[~meat.train, 1]
    report = fat.report(X, y)
    assert report.rmsep == pytest.approx(rms(fat.predict(X) - y))
    assert report.rmsep < 0.43 < 0.6 < fat.linear.report(X, y).rmsep
    assert report.rmsec < report.rmsecv < fat.linear.report().rmsecv
    for part in "kernel ridge", "RMSECV of linear", "holds 172 training rows", "replicates":
        assert part in str(fat)
    table = pd.DataFrame(fat.members.to_dict())
    assert list(table) == ["response", "steps", "kind", "weight", "held-out error"]
    assert table.weight.sum() == pytest.approx(1)
    assert table.weight.is_monotonic_decreasing


@pytest.mark.parametrize("bend", [True, False])
def test_it_comes_back_from_its_file_bit_for_bit(bend, tmp_path):
    X, Y = spectra(70, 40, 2)
    frame = pd.DataFrame(X, columns=1000.0 + 2 * np.arange(40))
    best = plskit.blend(frame[:64], pd.DataFrame(Y[:64], columns=["a", "b"]), bend=bend)
    plskit.save(best, tmp_path / "m.json")
    text = (tmp_path / "m.json").read_text()
    assert (repr(float(X[5, 7])) in text) == bend
    assert (json.loads(text)["model"]["blend"]["landmarks"] is None) != bend
    for model in plskit.load(tmp_path / "m.json"), pickle.loads(pickle.dumps(best)).model:
        np.testing.assert_array_equal(model.predict(frame.iloc[:, ::-1]), best.predict(frame))
        np.testing.assert_array_equal(model.assess(X).upper, best.assess(X).upper)
        assert str(model.report(X[64:], Y[64:])) == str(best.report(X[64:], Y[64:]))
        assert str(model.report()) == str(best.report())
        assert str(model.members) == str(best.members)


@pytest.mark.parametrize(("n", "scans"), [(20, 1), (130, 1), (120, 3)])
def test_its_error_and_intervals_hold_on_new_rows(n, scans):
    stated, true, covered = [], [], []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X, y = curved(n + 300, 32, seed)
        y += 0.5 * rng.normal(size=len(y))
        rows = np.append(rng.permutation(np.repeat(np.arange(n), scans)), np.arange(n, n + 300))
        X, y = X[rows] + 0.002 * rng.normal(size=(len(rows), 32)), y[rows]
        with warnings.catch_warnings(action="ignore"):
            best = plskit.blend(X[:-300], y[:-300])
        new = best.assess(X[-300:])
        stated.append(best.report().rmsecv)
        true.append(rms(new.value - y[-300:]))
        covered.append(np.mean((new.lower <= y[-300:]) & (y[-300:] <= new.upper)))
    assert 0.8 < np.mean(stated) / np.mean(true) < 1.3
    assert np.mean(covered) > 0.9


def test_replicates_declared_independent_would_flatter_it():
    rng = np.random.default_rng(0)
    rows = rng.permutation(np.repeat(np.arange(70), 3))
    X, y = rng.normal(size=(70, 20))[rows] + 0.01 * rng.normal(size=(210, 20)), rng.normal(size=70)
    with warnings.catch_warnings(action="ignore"):
        assert plskit.blend(X, y[rows]).report().q2 < 0.1
        assert plskit.blend(X, y[rows], groups=rows).report().q2 < 0.1
        assert plskit.blend(X, y[rows], groups=np.arange(210)).report().q2 > 0.9


def test_sites_are_judged_as_new_sites():
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(5), 30)
    X = rng.normal(size=(150, 10)) + 2 * rng.normal(size=(5, 10))[site]
    y = X[:, 0] + 3 * rng.normal(size=5)[site]
    with warnings.catch_warnings(action="ignore"):
        found, declared = plskit.blend(X, y), plskit.blend(X, y, groups=np.arange(150))
    assert "contiguous block" in str(found)
    assert found.report().rmsecv > 1.5 * declared.report().rmsecv


def test_a_step_that_selects_is_learned_in_each_fold():
    rng = np.random.default_rng(0)
    with warnings.catch_warnings(action="ignore"):
        best = plskit.blend(rng.normal(size=(64, 400)), rng.normal(size=64), preprocess=Reliable())
    assert best.report().q2 < 0.1
    assert any("does not beat the mean" in note for note in best.notes)


def test_rows_beyond_the_training_range_are_covered_or_flagged(meat):
    y = meat.Y[:, 1]
    top = y > np.quantile(y, 0.8)
    new = plskit.blend(meat.X[~top], y[~top]).assess(meat.X[top])
    covered = (new.lower <= y[top]) & (y[top] <= new.upper)
    assert np.mean(covered | ~new.in_domain | ~new.in_range) >= 0.9


def test_a_spike_anywhere_is_out_of_domain_and_a_bad_row_spoils_only_itself(fat, meat):
    X = np.repeat(meat.X[:1], 5, axis=0)
    X[[0, 1], [2, 97]] += 0.05
    X[2, 5], X[3] = np.nan, 1.0
    new = fat.assess(X)
    assert new.in_domain.tolist() == [False, False, False, False, True]
    assert np.isnan(new.value).tolist() == [False, False, True, True, False]
    with pytest.raises(ValueError, match="missing value, at row 2"):
        fat.predict(X)


def test_each_response_uses_the_rows_that_have_it():
    X, Y = regression(110, 8, 2)
    blanks = Y[:90].copy()
    blanks[::3, 0] = blanks[1::4, 1] = np.nan
    best = plskit.blend(X[:90], blanks, missing="skip")
    assert np.all(rms(best.predict(X[90:]) - Y[90:]) < 0.45)
    assert np.all(best.report().rmsecv < 0.45)
    with pytest.raises(ValueError, match="missing"):
        plskit.blend(X[:90], blanks)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-120, -1e100), (1e90, 1e-130)])
def test_units_and_offsets_change_nothing(x_unit, y_unit):
    X, y = curved(90, 8)
    before = X.copy(), y.copy()
    expected = plskit.blend(X[:70], y[:70]).predict(X[70:])
    moved = (X + 100) * x_unit
    found = plskit.blend(moved[:70], (y[:70] + 1000) * y_unit).predict(moved[70:])
    np.testing.assert_allclose(found / y_unit - 1000, expected, atol=1e-5)
    np.testing.assert_equal((X, y), before)


def test_reweighting_finds_a_few_columns_among_many():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 150))
    y = X[:, :3].sum(axis=1) + 0.1 * rng.normal(size=200)
    best = plskit.blend(X[:80], y[:80])
    assert rms(best.predict(X[80:]) - y[80:]) < 0.3 * rms(best.linear.predict(X[80:]) - y[80:])


def test_many_rows_go_through_a_sample_and_landmarks(monkeypatch):
    X, y = curved(500, 32)
    exact = plskit.blend(X[:300], y[:300])
    monkeypatch.setattr(mixing, "_MANY", 200)
    monkeypatch.setattr(mixing, "_SAMPLE", 100)
    monkeypatch.setattr(trials, "MOST_LANDMARKS", 150)
    seen = []
    best = plskit.blend(X[:300], y[:300], progress=lambda items: seen.append(len(items)) or items)
    assert seen[0] > seen[1] == 16
    assert "holds 150 training rows" in str(best)
    errors = [rms(model.predict(X[300:]) - y[300:]) for model in (best, exact, best.linear)]
    assert errors[0] < 1.3 * errors[1] < errors[2]
    assert 0.7 < best.report().rmsecv / errors[0] < 1.4


def test_only_spectra_get_chains_and_shared_steps_come_first(meat):
    assert set(plskit.blend(*regression(64, 40)).members.to_dict()["steps"]) <= {"raw", "scaled"}
    frame = pd.DataFrame(meat.X, columns=meat.wavelengths).iloc[:90]
    steps = [Columns(between=(900, 1000)), SNV()]
    best = plskit.blend(frame, meat.Y[:90, 1], preprocess=steps)
    np.testing.assert_array_equal(best.predict(frame.loc[:, 900:1000]), best.predict(frame))
    assert any("SavitzkyGolay" in steps for steps in best.members.to_dict()["steps"])


def test_a_constant_response_and_constant_columns_do_no_harm():
    X, y = regression(30, 5)
    X[:, 2] = 7
    with warnings.catch_warnings(action="ignore"):
        best = plskit.blend(X, np.column_stack([y, np.full(30, 0.1)]))
    np.testing.assert_allclose(best.predict(X)[:, 1], 0.1)
    assert best.report().q2[0] > 0.9
    assert best.assess(X).in_range.mean() > 0.8


@pytest.mark.parametrize(
    ("X", "message"),
    [(np.eye(6), "has 6 values, and a blend needs 8"), (sparse.eye_array(20), "toarray")],
)
def test_what_it_cannot_take_is_refused(X, message):
    with pytest.raises(ValueError, match=message):
        plskit.blend(X, np.arange(X.shape[0]))


def test_calls_that_need_factors_say_to_use_linear(fat, meat):
    calls = [plskit.vip, plskit.outliers, plskit.plot.scores, plskit.plot.coefficients]
    calls += [plskit.plot.validation, plskit.plot.loadings, plskit.properties.check]
    calls += [lambda b: b.coef, lambda b: b.W, lambda b: b.transform(meat.X)]
    calls += [lambda b: plskit.contributions(b, meat.X)]
    calls += [lambda b: plskit.transfer(b, meat.X[:15], X_original=meat.X[:15])]
    for call in calls:
        with pytest.raises((TypeError, AttributeError), match=r"\.linear"):
            call(fat)
    for call in calls[:4] + calls[-5:]:
        with pytest.raises((TypeError, AttributeError), match=r"\.linear"):
            call(fat.model)


def test_its_plots_draw_its_own_predictions(fat, meat):
    X, y = meat.X[~meat.train], meat.Y[~meat.train, 1]
    drawn = plskit.plot.predicted(fat, X, y).collections[1].get_offsets()
    np.testing.assert_allclose(drawn[:, 1], fat.predict(X))
    assert len(plskit.plot.overview(fat, X, y).axes) == 4
    assert "alarm" in plskit.plot.control_chart(fat, X).get_title()
    plt.close("all")


def test_it_is_honest_on_real_spectra(meat):
    distinct = np.unique(meat.X, axis=0, return_index=True)[1]
    stated, covered, in_domain = of_a_blend(meat.X[distinct], meat.Y[distinct, 2], 130)
    assert 0.85 < stated < 1.2
    assert 0.92 < covered < 0.99
    assert 0.92 < in_domain < 0.99


def test_gaps_are_filled_from_the_other_columns(rng, tmp_path):
    T = rng.normal(size=(400, 4))
    X = T @ rng.normal(size=(4, 12)) + 0.05 * rng.normal(size=(400, 12))
    y = T @ [1, 2, -1, 0.5] + 0.3 * rng.normal(size=400)
    gapped = np.where(rng.random(X.shape) < 0.05, np.nan, X)
    for training in X, gapped:
        best = plskit.blend(training[:80], y[:80], missing="skip")
        assert rms(best.predict(gapped[80:]) - y[80:]) < 0.35
        assert np.isfinite(best.predict(gapped)).all()
        plskit.save(best, tmp_path / "m.json")
        loaded = plskit.load(tmp_path / "m.json")
        np.testing.assert_array_equal(loaded.predict(gapped), best.predict(gapped))


def test_a_flat_spectrum_only_rules_out_the_steps_that_refuse_it(meat):
    X = meat.X[:20].copy()
    X[7] = 0
    with warnings.catch_warnings(action="ignore"):
        assert "SNV" not in str(plskit.blend(X, meat.Y[:20, 1]).members.to_dict()["steps"])

"""A model in use: its report and verdict, its notes, updates, and identification."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import regression, spectra
from routes import ROUTES, study
from scipy import sparse, stats

import plskit
from plskit._engine.batch import HeldOut
from plskit._engine.engine import fit_members
from plskit._engine.workload import Workload
from plskit._validation.pca_count import _squared_errors
from plskit.preprocess import MSC, SNV, Columns

DATA = Path(__file__).parent / "data"


def rms(errors):
    return np.sqrt(np.mean(errors**2))


def noisy(n, seed):
    X, Y = spectra(n, 60, seed=seed)
    return X, Y[:, 0] + 0.5 * np.random.default_rng(seed).normal(size=n)


@pytest.fixture(scope="module")
def case():
    X, y = noisy(400, 0)
    return plskit.calibrate(X[:100], y[:100]), X[100:], y[100:]


def reloaded(fitted, folder, **options):
    plskit.save(fitted, folder / "m.json", **options)
    return plskit.load(folder / "m.json")


@pytest.mark.parametrize(
    "make",
    [
        plskit.calibrate,
        lambda X, Y: plskit.pls(X, Y, 8).model,
        lambda X, Y: plskit.calibrate(X, Y[:, 0], search={"scale": [True, False]}),
        lambda X, Y: plskit.transfer(plskit.calibrate(X, Y), X[:15] + 0.1, X_original=X[:15]),
    ],
)
def test_a_loaded_model_reports_as_the_fitted_one(make, tmp_path):
    X, Y = spectra(120, 40, 2)
    fitted = make(X[:90], Y[:90])
    loaded = reloaded(fitted, tmp_path)
    test = X[90:], Y[90:, 0] if np.ndim(fitted.report().bias) == 0 else Y[90:]
    for arguments in (), test:
        np.testing.assert_equal(
            loaded.report(*arguments).to_dict(), fitted.report(*arguments).to_dict()
        )
        assert str(loaded.report(*arguments)) == str(fitted.report(*arguments))
    assert loaded.report().passed is None
    assert loaded.plskit_version == plskit.__version__


def test_the_stored_figures_are_those_of_the_curve(case):
    cal = case[0]
    assert cal.model.report().rmsecv == pytest.approx(cal.cv.rmse[cal.n_components])
    assert cal.model.report().q2 == pytest.approx(cal.cv.q2[cal.n_components])
    assert_array_equal(cal.model.y_range[:, 0], np.quantile(noisy(400, 0)[1][:100], [0, 1]))


@pytest.mark.parametrize("version", [1, 2])
def test_old_files_report_on_new_rows_with_none_for_what_they_lack(version, meat):
    model = plskit.load(DATA / f"version_{version}_calibration.json")
    X = meat.X[:30, : model.predictor.layout.width]
    exact = model.predict(X)
    report = model.report(X, exact + 50, groups=range(30))
    assert_allclose(report.bias, -50)
    assert not np.any(report.passed)
    assert report.rmsecv is model.report().q2 is model.about is model.plskit_version is None
    assert "no figures" in str(model.report())


@pytest.mark.parametrize("scans", [1, 3])
def test_the_verdict_passes_sound_models_and_fails_others(scans):
    found = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        X, y = noisy(400, seed)
        cal = plskit.calibrate(X[:60], y[:60])
        sep = np.std(cal.predict(X[60:]) - y[60:])
        order = rng.permutation(np.arange(30).repeat(scans))
        rows = X[60:90][order] + 0.003 * rng.normal(size=(len(order), 60))
        changes = 0, sep, 3**0.5 * sep * rng.normal(size=30), 10 * sep * (np.arange(30) == 3)
        clean, biased, twice, mistyped = (cal.report(rows, (y[60:90] + c)[order]) for c in changes)
        is_named = mistyped.outliers.tolist() == np.flatnonzero(order == 3).tolist()
        found.append([clean.passed, is_named, biased.passed, twice.passed, len(clean.outliers) > 0])
    shares = np.mean(found, axis=0)
    assert np.all(shares[:2] >= 0.9)
    assert np.all(shares[2:] <= 0.1)


def test_the_verdict_says_what_failed_and_what_to_do(case):
    cal, X, y = case
    X, y = X[:60], y[:60]
    noise = 3 * np.random.default_rng(0).normal(size=60)
    assert "Verdict: the model passes." in str(cal.report(X, y))
    assert "fails on bias. Correct the bias" in str(cal.report(X, y + 1))
    assert "fails on slope and SEP. Update" in str(cal.report(X, 1.5 * y - 0.5 * y.mean()))
    assert "fails on SEP. No correction" in str(cal.report(X, y + noise - noise.mean()))
    assert "too few samples" in str(cal.report(X[:1], y[:1]))
    assert cal.report(X[:1], y[:1]).passed is False


def test_a_mistyped_reference_is_named_and_hides_no_bias(case):
    cal, X, y = case
    rows = pd.DataFrame(X[:30], index=[f"s{i}" for i in range(30)])
    measured = pd.Series(y[:30] + 1, index=rows.index)
    measured["s7"] = 999
    rows.iloc[2, 5] += 5
    report = cal.report(rows, measured)
    assert "s7" in report.outliers
    assert report.bias_pvalue < 0.001
    assert report.n_out_of_domain == np.count_nonzero(~cal.assess(rows).in_domain) > 0
    assert "'s7'" in str(report)


def test_each_response_gets_its_own_verdict():
    X, Y = regression(160, 6, 2)
    names = ["a", "b"]
    cal = plskit.calibrate(X[:100], pd.DataFrame(Y[:100], columns=names))
    report = cal.report(X[100:], pd.DataFrame(Y[100:] + np.array([0, 1]), columns=names))
    assert report.passed.tolist() == [True, False]
    assert "Verdict for 'b': the model fails on bias" in str(report)


def test_notes_come_back_and_stay_text(case, tmp_path):
    about = {"line": "<b>2</b>\n\x1b[31m é", "n": [1, 2.5, None, True, 2**70], "": {}}
    model = reloaded(case[0], tmp_path, about=about)
    assert model.about == about
    assert reloaded(model, tmp_path).about == about
    assert case[0].model.about is None
    assert "\x1b" not in str(model)
    assert "<b>" not in model._repr_html_()


@pytest.mark.parametrize(
    "about", [{1, 2}, float("nan"), {"x": np.arange(2)}, 10**400, object()], ids=range(5)
)
def test_notes_that_are_not_json_leave_the_file_alone(about, case, tmp_path):
    reloaded(case[0], tmp_path, about="first")
    with pytest.raises(ValueError, match="about is not JSON"):
        plskit.save(case[0], tmp_path / "m.json", about=about)
    assert json.loads((tmp_path / "m.json").read_text())["model"]["about"] == "first"


def test_an_update_learns_a_new_constituent_and_costs_little_without_one():
    found = []
    for seed in range(24):
        X, y = noisy(450, seed)
        amounts = 1 + 0.5 * np.random.default_rng(seed).normal(size=(300, 1))
        cal, new, later = plskit.calibrate(X[:150], y[:150]), y[150:170], y[170:]
        for rows in X[150:], X[150:] + 2 * amounts * np.exp(-(((np.arange(60) - 25) / 2) ** 2)):
            with warnings.catch_warnings(action="ignore"):
                updated = cal.update(rows[:20], new).assess(rows[20:])
                refit = plskit.calibrate(np.vstack([X[:150], rows[:20]]), y[:170])
            errors = [rms(p - later) for p in (updated.value, refit.predict(rows[20:]))]
            covered = np.mean((updated.lower <= later) & (later <= updated.upper))
            found.append(
                [errors[0] / errors[1], errors[0] / rms(cal.predict(rows[20:]) - later), covered]
            )
    same, changed = np.mean(np.reshape(found, (24, 2, 3)), axis=0)
    assert max(same[0], changed[0], same[1]) < 1.05
    assert changed[1] < 0.8
    assert min(same[2], changed[2]) > 0.9


@pytest.mark.parametrize("steps", [[], [Columns(between=(870, 1030)), SNV()], [MSC()]])
def test_an_update_equals_a_fit_with_its_weights_and_is_judged_on_the_new_rows(steps, meat):
    rows = np.random.default_rng(0).permutation(np.unique(meat.X, axis=0, return_index=True)[1])[
        :140
    ]
    X = pd.DataFrame(meat.X[rows], columns=meat.wavelengths).rename("s{}".format)
    y = pd.Series(meat.Y[rows, 1] + 5 * (np.arange(140) >= 120), index=X.index)
    cal = plskit.calibrate(X[:120], y[:120], preprocess=steps, n_components=6)
    before = cal.predict(X)
    updated = cal.update(X.iloc[120:, ::-1], y[120:])
    weights = updated.study.training.row_weights
    assert weights[-1] > weights[0]

    def refit(kept):
        return plskit.pls(X[kept], y[kept], 6, preprocess=steps, weights=weights[kept])

    assert_allclose(updated.predict(X), refit(weights > 0).predict(X), rtol=1e-7)
    folds = updated.cv.folds
    errors = [refit(folds != f).predict(X[folds == f]) - y[folds == f] for f in set(folds[120:])]
    assert np.all(folds[:120] == -1)
    assert updated.report().rmsecv == pytest.approx(rms(np.concatenate(errors)), rel=1e-6)
    assert_array_equal(cal.predict(X), before)
    assert "Updated with 20 new rows" in str(updated)
    assert updated.without(labels=["s130"]).left_out == ("s130",)
    assert "Updated with 10 new rows" in str(updated.update(X[:10] + 0.01, y[:10]))
    assert len(updated.importance().vip) == len(updated.jackknife().coef)


def test_an_update_takes_scans_blanks_and_sparse_rows(rng):
    X, Y = regression(100, 30, 2)
    scans = np.arange(80, 100).repeat(3)
    rows = X[scans] + 1e-3 * rng.normal(size=(60, 30))
    updated = plskit.calibrate(X[:80], Y[:80]).update(rows, Y[scans])
    assert "60 out-of-fold rows in 20 groups" in updated.assess(X).basis
    Y[85, 0] = Y[90] = np.nan
    cal = plskit.calibrate(sparse.csr_array(X[:80]), Y[:80], missing="skip")
    assert np.all(cal.update(X[80:], Y[80:]).report().q2 > 0.9)


def test_an_update_says_what_it_needs(case, tmp_path):
    cal, X, y = case
    with pytest.raises(ValueError, match="at least 3 new samples"):
        cal.update(X[:2], y[:2])
    with pytest.raises(ValueError, match="X has 59 columns"):
        cal.update(X[:20, 1:], y[:20])
    with pytest.raises(TypeError, match=r"no training rows.*transfer"):
        reloaded(cal, tmp_path).update(X, y)


def test_a_classifier_assesses_with_its_class_and_reports_from_its_file(meat, tmp_path):
    labels = np.array(["lean", "medium", "fatty"])[np.digitize(meat.Y[:, 1], [10, 25])]
    clf = plskit.classify(meat.X[:172], labels[:172], preprocess=SNV())
    X = meat.X[172:].copy()
    for model in clf, reloaded(clf, tmp_path):
        new = model.assess(X)
        assert_array_equal(new.value, clf.predict(X))
        assert_allclose(new.probability, clf.predict_proba(X).max(axis=1))
        assert list(new.to_dict())[:3] == ["row", "value", "probability"]
        assert str(model.report()) == str(clf.report())
        assert str(model.report(X, labels[172:])) == str(clf.report(X, labels[172:]))
    X[1] = np.nan
    new = clf.assess(X)
    assert (new.value[1], new.in_domain[1], np.isnan(new.probability[1])) == (None, False, True)
    assert "cannot be scored" in str(new)
    with pytest.raises(ValueError, match=r"pca\(X\).assess"):
        plskit.classify(meat.X, ["genuine"] * 215)


@pytest.mark.parametrize("auc", [0.6, 0.95])
def test_the_interval_of_an_auc_covers_and_counts_samples(auc, rng):
    labels = np.arange(40) % 2
    shift = 2**0.5 * stats.norm.ppf(auc)
    clf = plskit.classify((rng.normal(size=400) + np.arange(400) % 2)[:, None], np.arange(400) % 2)
    covered = []
    for _ in range(300):
        x = (rng.normal(size=40) + shift * labels)[:, None]
        low, high = clf.report(x, labels, groups=range(40)).auc_interval
        covered.append(low <= auc <= high)
    assert 0.92 < np.mean(covered) < 0.995
    scans = np.arange(40).repeat(3)
    assert_allclose(clf.report(x[scans], labels[scans], groups=scans).auc_interval, (low, high))


def planted(rng, n, p, rank, noise=0.3):
    return rng.normal(size=(n, rank)) @ rng.normal(size=(rank, p)) + noise * rng.normal(size=(n, p))


@pytest.mark.parametrize(("n", "p"), [(200, 20), (40, 300)])
@pytest.mark.parametrize("noise", [0, 0.3])
def test_pca_finds_a_planted_rank(n, p, noise, rng):
    found = [plskit.pca(planted(rng, n, p, rank, noise)).n_components for rank in range(1, 11)]
    assert np.abs(np.subtract(found, range(1, 11))).max() <= 1


def test_pca_finds_it_under_scans_gaps_scaling_and_sparsity(rng):
    X = planted(rng, 60, 80, 4)
    scans = rng.permutation(np.arange(60).repeat(3))
    repeated = X[scans] + 0.01 * rng.normal(size=(180, 80))
    assert plskit.pca(repeated).n_components == 4
    assert plskit.pca(repeated, groups=range(180)).n_components > 10
    gapped = np.where(rng.random(X.shape) < 0.05, np.nan, X)
    assert plskit.pca(gapped, missing="skip").n_components in (4, 5)
    assert plskit.pca(X * 10 ** rng.uniform(-3, 3, 80), scale=True).n_components == 4
    assert plskit.pca(sparse.csr_array(X)).n_components == 4
    assert plskit.pca(X + 50 + np.arange(80), preprocess=MSC()).n_components == 4
    assert "chosen by validation, from up to 20" in str(plskit.pca(X))
    assert plskit.pca(X[:3, :1]).n_components == 1


def test_the_errors_of_a_pca_are_those_of_entries_left_out(rng):
    P, X = np.linalg.qr(rng.normal(size=(7, 3))).Q.T, rng.normal(size=(5, 7))
    expected = np.zeros(4)
    for count, j in np.ndindex(4, 7):
        others = np.arange(7) != j
        T = X[:, others] @ np.linalg.pinv(P[:count, others])
        expected[count] += np.sum((X[:, j] - T @ P[:count, j]) ** 2)
    held = HeldOut(None, np.arange(5), None, X @ P.T, None, X - X @ P.T @ P)
    assert_allclose(_squared_errors(held, P), expected)


def test_a_pca_of_genuine_rows_passes_them_and_turns_strangers_away(meat, rng):
    X, passed = np.unique(meat.X, axis=0), []
    for _ in range(20):
        X = rng.permutation(X)
        genuine = plskit.pca(X[:80])
        passed.append(genuine.assess(X[80:]).in_domain.mean())
    assert 0.93 < np.mean(passed) < 0.975
    band = 0.003 * np.exp(-(((np.arange(100) - 30) / 2) ** 2))
    assert not genuine.assess(X[80:] + band).in_domain.any()


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("steps", [[], [MSC()]])
def test_every_route_gives_the_loadings_of_a_refit(route, steps):
    X, folds = spectra(40, 40)[0] + np.arange(40), np.arange(40) % 4
    training, recipe, dealt = study(route, X, X[:, 0], folds, "pcr", preprocess=steps)
    for batch in fit_members(Workload.of(training, recipe, 3, dealt.splits)):
        for held in batch.measured(dealt.splits.test, 3, step=1):
            loadings = batch.loadings(held.members).reshape(-1, 3, 40)
            for fold, P in zip(np.atleast_1d(held.members), loadings, strict=True):
                expected = plskit.pca(X[folds != fold], 3, preprocess=steps).P
                assert_allclose(np.abs(P @ expected), np.eye(3), atol=1e-6)


@pytest.mark.parametrize("noise", [0, 0.05, 1])
def test_an_update_does_not_learn_old_samples_by_heart(noise, rng):
    X, y = rng.normal(size=(40, 200)), rng.normal(size=40)
    names = np.array([f"s{i}" for i in range(40)]) if noise == 1 else None
    with warnings.catch_warnings(action="ignore"):
        cal = plskit.calibrate(X, y, groups=names, n_components=5)
        again = X[:20] + noise * rng.normal(size=(20, 200))
        updated = cal.update(again, y[:20], groups=None if names is None else names[:20])
    assert updated.report().q2 < 0.3


def test_an_update_keeps_its_folds_and_labels_when_rows_are_left_out(case):
    cal, X, y = case
    updated = cal.update(X[:20], y[:20])
    assert "Updated with 19 new rows" in str(updated.without(positions=[0, 119]))
    with pytest.raises(ValueError, match="at least 3 new samples"):
        updated.without(positions=range(101, 120))
    labelled = plskit.calibrate(pd.DataFrame(X[:80]).iloc[20:], y[20:80])
    assert labelled.update(X[80:90], y[80:90]).outliers().rows.tolist() == list(range(20, 90))
    both = plskit.calibrate(X[:80], np.c_[y, -y][:80], missing="skip")
    with pytest.raises(ValueError, match="each response"):
        both.update(X[80:90], np.c_[y, y * np.nan][80:90])


def test_what_proves_nothing_or_is_often_wild_does_not_pass(case, rng):
    cal, X, y = case
    assert not any(cal.report(X[i : i + 2], y[i : i + 2] + 5).passed for i in range(20))
    control = cal.report(X[[0] * 10] + 0.01 * rng.normal(size=(10, 60)), y[[0] * 10])
    assert "too few samples" in str(control)
    assert "passes, but for its outliers" in str(
        cal.report(X[:30], y[:30] + 20 * (np.arange(30) < 1))
    )
    assert "fails on SEP" in str(cal.report(X[:30], y[:30] + np.r_[20, -20, 20, [0] * 27]))


def test_a_report_says_what_it_left_out_and_what_predates_a_transfer(case):
    _, X, y = case
    model = plskit.calibrate(X[:100], y[:100], missing="skip")
    blank = np.where(np.arange(30)[:, None] < 4, np.nan, X[100:130])
    assert "Left out: 4 rows that cannot be scored" in str(model.report(blank, y[100:130]))
    moved = plskit.transfer(model, X[:15] + 0.1, X_original=X[:15])
    assert "before the transfer" in str(moved.report())


def test_pca_is_not_misled_by_totals_constants_or_units(rng):
    X = planted(rng, 100, 20, 3, 0.1)
    for table in np.c_[X, np.ones((100, 12))], np.c_[X, X.sum(axis=1) / 4], X * 1e-170, X * 1e170:
        assert plskit.pca(table).n_components in (3, 4)


def test_a_few_lucky_rows_do_not_narrow_the_intervals(case):
    cal, X, y = case
    updated = cal.update(X[:20], cal.predict(X[:20]) + 0.01 * np.sin(np.arange(20))).assess(X[20:])
    assert np.mean((updated.lower <= y[20:]) & (y[20:] <= updated.upper)) > 0.9


def test_the_verdict_knows_strangers_and_a_model_of_nothing(case):
    cal, X, y = case
    assert "Most rows are unlike its own" in str(cal.report(X[:30] + np.arange(60) % 2, y[:30] + 9))
    nothing = plskit.calibrate(X[:60], y[:60], n_components=0)
    assert "no better than the mean" in str(nothing.report(X[60:90], y[60:90]))

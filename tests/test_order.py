"""Batches, sites and time: honest figures for a new stretch, at no cost in accuracy."""

import numpy as np
import pytest
from coverage_study import batches, drifting, quietly, shares, sites
from numpy.testing import assert_allclose, assert_array_equal
from oracle import regression

import plskit
from plskit import split


def rms(errors):
    return np.sqrt(np.mean(errors**2))


@pytest.mark.parametrize(("days", "size"), [(15, 10), (8, 25)])
def test_intervals_hold_on_new_days(rng, days, size):
    found, n = [], days * size
    for _ in range(40):
        X, y = batches(rng, 2 * days, size)
        cal = quietly(plskit.calibrate, X[:n], y[:n])
        found.append([shares(cal.assess(X[n:]), y[n:])[0], "batches" in str(cal)])
    covered, said = np.mean(found, axis=0)
    assert 0.9 < covered < 0.99
    assert said > 0.95


def test_a_table_sorted_by_site_costs_no_accuracy(rng):
    errors = []
    for _ in range(10):
        X, y = sites(rng, 5, 40)
        fits = (
            quietly(plskit.calibrate, X[::2][o], y[::2][o]) for o in (rng.permutation(100), ...)
        )
        errors.append([rms(cal.predict(X[1::2]) - y[1::2]) for cal in fits])
    shuffled, in_order = np.mean(errors, axis=0)
    assert in_order < 1.05 * shuffled


def test_blocks_give_the_figures_and_shuffled_folds_the_model(rng):
    X, y = sites(rng, 5, 30)
    independent = {"groups": np.arange(150)}
    cv = plskit.cross_validate(X, y)
    in_blocks = plskit.cross_validate(X, y, folds=split.consecutive(150, 5), **independent)
    assert_allclose(cv.rmse, in_blocks.rmse)
    assert cv.select() > in_blocks.select()
    assert "shuffled" in str(cv)
    for search in None, {"scale": [False, True]}:
        cal = quietly(plskit.calibrate, X, y, search=search)
        assert cal.report().rmsecv > 3 * rms(cal.predict(X) - y)
        assert f"is {cal.cv.shuffled.rmse[cal.n_components]:.4g}." in str(cal)
    day = np.arange(15).repeat(10)
    X = rng.normal(size=(150, 60)) + 0.6 * rng.normal(size=(15, 60))[day]
    assert "does not beat the mean" in plskit.calibrate(X, day * 7 % 15).notes[0]


def test_classes_that_follow_the_days_are_not_credited_with_them(rng):
    found = []
    for _ in range(8):
        day = np.arange(20).repeat(8)
        X = rng.normal(size=(160, 60)) + 0.6 * rng.normal(size=(20, 60))[day]
        labels = rng.permutation(20)[day] % 2
        both = (quietly(plskit.classify, X, labels, groups=g) for g in (None, np.arange(160)))
        found.append([clf.auc for clf in both])
    honest, flattered = np.mean(found, axis=0)
    assert honest < 0.65 < 0.8 < flattered


def test_a_drift_does_not_let_shuffled_folds_fit_unrelated_series(rng):
    counts = [
        quietly(plskit.calibrate, drifting(rng, 150, 30), drifting(rng, 150, 1)).n_components
        for _ in range(10)
    ]
    assert np.mean(counts) < 5  # shuffled folds take about 15


def test_an_order_that_does_not_matter_is_left_alone(rng):
    said = 0
    for _ in range(20):
        X, y = regression(400, 6, seed=rng.integers(1000))
        days = rng.normal(size=(40, 20)).repeat(10, axis=0)
        X = np.c_[X, 0.4 * days + rng.normal(size=(400, 20))]
        said += "Allowed for" in str(plskit.cross_validate(X, y, 2))
    assert said <= 1


def test_a_curved_response_sorts_no_order_into_a_table(reference, rng):
    soil = reference("data/nirsoil")
    X, y = soil["X"], soil["Y"][:, 1]
    said = 0
    for _ in range(60):
        rows = rng.permutation(np.flatnonzero(np.isfinite(y)))[:300]
        rows = rows[np.argsort(y[rows])]
        said += "Allowed for" in str(plskit.cross_validate(X[rows], y[rows], 1))
    assert said <= 1


def test_given_folds_are_noted_or_allowed_for(rng):
    X, y = drifting(rng, 150, 30), drifting(rng, 150, 1)[:, 0]
    for folds in split.interleaved(150, 10), rng.permutation(150) % 5:
        assert "time order, and these folds" in plskit.cross_validate(X, y, 2, folds=folds).notes[0]
    for folds in split.consecutive(150, 10), split.forward(150, 140):
        assert "Allowed for" in str(plskit.cross_validate(X, y, 1, folds=folds))
    default, given, told = (
        plskit.calibrate(X, y, n_components=2, **options).assess(X).upper
        for options in (
            {},
            {"folds": split.consecutive(150, 5)},
            {"folds": split.consecutive(150, 5), "groups": np.arange(150)},
        )
    )
    assert_allclose(given, default)
    assert np.all(told < given)


def test_what_given_folds_find_does_not_change_with_the_callers_array(rng):
    X, y = drifting(rng, 150, 30), drifting(rng, 150, 1)
    cv = plskit.cross_validate(X, y, 2, folds=split.interleaved(150, 10))
    X[:] = rng.normal(size=X.shape)
    assert "time order" in cv.notes[0]


def test_small_groups_of_a_slow_process_go_in_blocks(rng):
    groups = rng.permutation(50).repeat(3)
    cv = plskit.cross_validate(drifting(rng, 150, 30), drifting(rng, 150, 1), 2, groups=groups)
    assert set(np.diff(cv.folds)) == {0, 1}
    assert_array_equal(cv.folds, cv.folds[::3].repeat(3))


@pytest.mark.parametrize("sizes", [(25, 40, 18, 37, 30), (40, 40, 40, 40), (55, 40, 55)])
def test_blocks_end_where_the_sites_do(rng, sizes):
    site = np.arange(len(sizes)).repeat(sizes)
    X = rng.normal(size=(len(site), 30)) + 2 * rng.normal(size=(len(sizes), 30))[site]
    assert_array_equal(plskit.cross_validate(X, X[:, :3].sum(axis=1), 3).folds, site)


@pytest.mark.parametrize("fit", [plskit.pls, plskit.pcr, plskit.opls, plskit.pca])
def test_a_plain_fit_says_what_it_found_and_takes_groups(rng, fit, tmp_path):
    X = drifting(rng, 200, 12)
    data = (X,) if fit is plskit.pca else (X, X.sum(axis=1) + rng.normal(size=200))
    plskit.save(fit(*data, 2), tmp_path / "m.json")
    found, told = plskit.load(tmp_path / "m.json"), fit(*data, 2, groups=np.arange(200)).model
    for model in found, told:
        assert ("time order" in str(model)) == ("time order" in model.assess(X).basis)
        assert ("time order" in str(model)) == (model is found)
    assert told.assess(X).spe_limit < found.assess(X).spe_limit


def test_forgotten_rows_set_no_limits_and_inverse_variances_do(rng):
    def plant(loadings, n):
        return rng.normal(size=(n, 3)) @ loadings + 0.2 * rng.normal(size=(n, 12))

    old, new = rng.normal(size=(2, 3, 12))
    X, weights = np.r_[plant(old, 600), plant(new, 600)], 0.5 ** (np.arange(1200)[::-1] / 40)
    for order in slice(None), slice(None, None, -1):
        monitor = plskit.pca(X[order], 3, weights=weights[order])
        assert monitor.assess(plant(new, 300), 0.99).in_domain.mean() > 0.9
        assert monitor.assess(plant(new, 300) + 2 * np.eye(12)[4], 0.99).in_domain.mean() < 0.1
    y = np.geomspace(1, 100, 200)
    X = np.outer(y, old[0]) + 0.1 * y[:, None] * rng.normal(size=(200, 12))
    for order in ..., rng.permutation(200):
        fit = plskit.pls(X[order], y[order], 1, weights=y[order] ** -2)
        assert fit.assess(X).basis.startswith("200 out-of-fold rows")


def test_a_later_stretch_is_little_evidence_of_a_bias(rng):
    X = drifting(rng, 9000, 5)
    y = X.sum(axis=1) + drifting(rng, 9000, 1)[:, 0]
    cal, blind = (plskit.calibrate(X[:3000], y[:3000], groups=g) for g in (None, range(3000)))
    found = [
        [
            model.report(X[rows], y[rows], groups=groups).bias_pvalue < 0.05
            for model, groups in [(cal, None), (blind, rows)]
        ]
        for rows in np.split(np.arange(3000, 9000), 30)
    ]
    allowed_for, ignored = np.mean(found, axis=0)
    assert allowed_for < 0.3 < 0.5 < ignored


@pytest.mark.parametrize("size", [7, 150, 2000])
def test_a_stream_in_time_order_is_dealt_in_stretches_and_says_so(rng, size):
    X, y = drifting(rng, 2000, 40), drifting(rng, 2000, 1)
    buffer = np.empty((size, 40))

    def chunks():
        for start in range(0, 2000, size):
            rows = X[start : start + size]
            buffer[: len(rows)] = rows
            yield buffer[: len(rows)], y[start : start + size]

    curve = plskit.summarize(chunks(), folds=5).cross_validate(4)
    assert_allclose(
        curve.rmse, plskit.cross_validate(X, y, 4, folds=np.arange(2000) // 120 % 5).rmse
    )
    assert "time order" in curve.notes[0]


def test_two_laboratories_one_after_the_other_are_not_forgetting(rng):
    X, y = regression(200, 8)
    fit = plskit.pls(X, y, 2, weights=np.repeat([1e-4, 1], 100))
    assert fit.assess(X).basis.startswith("200 out-of-fold rows")


def test_rows_of_next_to_no_weight_set_no_limits_in_any_order(rng):
    X, y = regression(200, 8)
    fit = plskit.pls(X, y, 2, weights=np.tile([1e-9, 0.7], 100))
    assert fit.assess(X).basis.startswith("100 out-of-fold rows")


def test_a_few_large_sites_are_found(rng):
    site, said = np.arange(3).repeat(100), 0
    for _ in range(30):
        X = rng.normal(size=(300, 60)) + 0.5 * rng.normal(size=(3, 60))[site]
        said += "sites" in str(plskit.cross_validate(X, X[:, 0] + rng.normal(size=3)[site]))
    assert said >= 12  # blocks within three sites do not always predict worse


def test_a_drift_is_told_from_batches_and_counts_even_where_y_ignores_it(rng):
    assert "time order" in str(plskit.cross_validate(drifting(rng, 150, 30), rng.normal(size=150)))
    X = rng.normal(size=(150, 16)) + rng.normal(size=(15, 16)).repeat(10, axis=0)
    assert "as in batches" in str(plskit.pca(X, 2).model)


def test_blocks_never_raise_the_figures_of_a_classifier(rng):
    for _ in range(10):
        X = rng.normal(size=(120, 50)) + rng.normal(size=(20, 50)).repeat(6, axis=0)
        labels = rng.permutation(120) % 2
        both = [quietly(plskit.classify, X, labels, groups=g) for g in (None, np.arange(120))]
        assert both[0].auc <= both[1].auc


@pytest.mark.parametrize(("p", "noise", "waves"), [(4, 0.1, 0), (40, 0.5, 1)])
def test_curves_in_a_sorted_response_are_no_order(rng, p, noise, waves):
    said = 0
    for _ in range(20):
        logs = np.sort(rng.normal(size=150))
        curves = np.c_[
            logs, (1 - waves) * np.exp(logs), waves * np.sin(4 * logs), waves * np.cos(3 * logs)
        ]
        X = curves @ rng.normal(size=(4, p)) + noise * rng.normal(size=(150, p))
        said += "Allowed for" in str(plskit.cross_validate(X, np.exp(logs), 3))
    assert said <= 2


def test_the_table_of_a_search_says_that_its_folds_were_shuffled():
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(5), 30)
    X = rng.normal(size=(150, 30)) + 2 * rng.normal(size=(5, 30))[site]
    y = X[:, 0] + 3 * rng.normal(size=5)[site]
    search = {"scale": [False, True]}
    assert "shuffled folds" in str(plskit.calibrate(X, y, search=search).search)
    mixed = rng.permutation(150)
    assert "shuffled" not in str(plskit.calibrate(X[mixed], y[mixed], search=search).search)

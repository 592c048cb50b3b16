"""The jackknife, the bootstrap and the permutation test."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import conditioned, error, fading, regression, spectra
from routes import study
from scipy import stats
from sklearn.preprocessing import StandardScaler

import plskit
from plskit._engine import draws
from plskit._validation.permutation import shuffled_q2
from plskit.preprocess import MSC, Columns, SavitzkyGolay


@pytest.mark.parametrize("method", ["pls", "pcr"])
def test_jackknife_variances_equal_r(r_case, method):
    X, Y, r = r_case
    expected = r[f"{method}_raw_jack_var"]
    for a in (1, 4, len(expected)):
        assert (
            error(
                plskit.jackknife(X, Y, a, method=method, groups=np.arange(len(X))).standard_error
                ** 2,
                expected[a - 1],
            )
            < 1e-7
        )


def test_jackknife_pvalues_are_those_of_t():
    result = plskit.jackknife(*regression(), 3, folds=6)
    assert_allclose(result.pvalue, 2 * stats.t.sf(np.abs(result.coef / result.standard_error), 5))
    assert_allclose(
        result.interval(0.9), stats.t.interval(0.9, 5, result.coef, result.standard_error)
    )
    assert "Jackknife of 6 fits" in str(result)


@pytest.mark.parametrize("shape", [(40, 9), (120, 30)])
@pytest.mark.parametrize("method", ["pls", "pcr"])
@pytest.mark.parametrize(
    "options", [{}, {"scale": True}, {"preprocess": [Columns(slice(1, None)), SavitzkyGolay(3, 1)]}]
)
def test_bootstrap_equals_fits_to_the_drawn_rows(shape, method, options):
    (X, Y), groups = spectra(*shape, 2), np.arange(shape[0]) // 2
    result = plskit.bootstrap(
        X, Y, 3, n_resamples=20, method=method, groups=groups, rng=5, **options
    )
    counts = draws.resamples(groups, np.ones(len(X)), 20, np.random.default_rng(5)).take(
        np.arange(20)
    )
    assert_array_equal(counts[:, ::2], counts[:, 1::2])
    assert_array_equal(counts.sum(1), len(X))
    expected = [
        getattr(plskit, method)(X.repeat(c, 0), Y.repeat(c, 0), 3, **options).coef for c in counts
    ]
    assert error(result.replicates, expected) < 1e-8
    assert error(result.standard_error, np.std(expected, axis=0, ddof=1)) < 1e-8
    assert error(result.interval(0.8), np.quantile(expected, [0.1, 0.9], axis=0)) < 1e-8


@pytest.mark.parametrize("method", ["pls", "pcr"])
@pytest.mark.parametrize("scale", [False, True])
def test_a_wide_bootstrap_stretches_fits_that_leave_rows_out(method, scale):
    X, Y = spectra(50, 90, 2)
    result = plskit.bootstrap(X, Y, 3, n_resamples=20, method=method, scale=scale, rng=5)
    kept = draws.omissions(np.arange(50), np.ones(50), 3, False, 20, np.random.default_rng(5))
    fits = [
        getattr(plskit, method)(X[k > 0], Y[k > 0], 3, scale=scale).coef
        for k in kept.take(np.arange(20))
    ]
    expected = (fits - np.mean(fits, axis=0)) * np.sqrt(47 / 3)
    assert error(result.replicates - result.coef, expected) < 1e-8


@pytest.mark.parametrize(("n", "p", "A"), [(30, 200, 3), (100, 500, 2), (60, 40, 3), (12, 4, 2)])
def test_resampled_coefficients_of_noise_hold_their_level(n, p, A):
    alarms = []
    for rng in map(np.random.default_rng, range(2000 // p + 5)):
        result = plskit.bootstrap(rng.normal(size=(n, p)), rng.normal(size=n), A, n_resamples=199)
        lower, upper = result.interval()
        twice = np.abs(result.coef) > 2 * result.standard_error
        alarms.append([np.mean((lower > 0) | (upper < 0)), twice.mean()])
    assert np.all(np.mean(alarms, axis=0) < 0.075)
    assert np.all(np.mean(alarms, axis=0) > 0.01)
    assert "shrink" in str(result)


def test_bootstrap_errors_approach_those_of_least_squares():
    X, y = regression(400, 3)
    E = X - X.mean(0)
    expected = 0.3 * np.sqrt(np.diag(np.linalg.inv(E.T @ E)))
    assert_allclose(plskit.bootstrap(X, y, 3).standard_error, expected, rtol=0.2)


def test_learned_steps_are_refitted_and_foreign_ones_refused():
    X, Y = spectra(20, 12)
    result = plskit.jackknife(X, Y, 2, preprocess=[MSC()])
    assert_allclose(
        result.replicates[0], plskit.pls(X[1:], Y[1:], 2, preprocess=[MSC()]).processed_coef
    )
    with pytest.raises(ValueError, match="cannot be compared"):
        plskit.jackknife(X, Y, 2, preprocess=[StandardScaler()])


@pytest.mark.parametrize("method", ["pls", "pcr"])
@pytest.mark.parametrize("data", ["tall", "wide", "tecator"])
@pytest.mark.parametrize(
    "options",
    [{}, {"scale": True, "scale_y": True}, {"center": False}, {"weights": np.arange(40) % 3}],
)
@pytest.mark.parametrize("route", ["singular vectors", "rows", "kernel"])
def test_batched_permutations_equal_separate_validations(meat, method, data, options, route):
    X, Y = (
        (meat.X[:40], meat.Y[:40])
        if data == "tecator"
        else spectra(40, 8 if data == "tall" else 90, 2)
    )
    case = study(route, X, Y, 4, method, **options)
    shuffles = draws.permutations(
        np.arange(40), Y, case.training.row_weights, 12, np.random.default_rng(0)
    )
    found, expected = shuffled_q2(case, 18, shuffles), q2_one_by_one(case, 18, shuffles)
    assert_allclose(found[:, -1], expected[:, -1], rtol=1e-6)
    assert_allclose(found, expected[:, : found.shape[1]], rtol=1e-6)
    q2 = plskit.cross_validate(X, Y, 18, folds=4, method=method, **options).q2[-1].mean()
    result = plskit.permutation_test(X, Y, 18, n_resamples=12, folds=4, method=method, **options)
    assert result.statistic == pytest.approx(q2)


@pytest.mark.parametrize("replicates", [1, 3])
def test_permutation_pvalues_are_uniform_on_noise(replicates):
    pvalues = []
    for seed in range(200):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(20, 8)).repeat(replicates, 0) + 0.01 * rng.normal(
            size=(20 * replicates, 8)
        )
        y = rng.normal(size=20).repeat(replicates)
        pvalues.append(plskit.permutation_test(X, y, 2, n_resamples=99, folds=4, rng=seed).pvalue)
    assert stats.kstest(pvalues, "uniform").pvalue > 0.01


def test_a_real_signal_gets_the_smallest_pvalue():
    result = plskit.permutation_test(*regression(), 3, n_resamples=99)
    assert result.pvalue == 0.01
    assert "p = 0.01" in str(result)


def test_groups_with_varying_responses_change_places_whole():
    units = np.array([0, 1, 0, 1, 2, 2, 2, 3, 3, 3])
    rng = np.random.default_rng(0)
    sources = draws.permutations(units, rng.normal(size=(10, 1)), np.ones(10), 50, rng).take(
        np.arange(50)
    )
    assert_array_equal(np.sort(sources), np.tile(np.arange(10), (50, 1)))
    assert all(np.ptp(units[sources][:, units == unit], axis=1).max() == 0 for unit in range(4))
    assert set(units[sources[:, 0]]) == {0, 1}


def ages(rng, n, signal):
    X = rng.normal(size=(n, 6))
    return X, np.round(50 + 7 * (signal * X[:, 0] + rng.normal(size=n)))


def test_a_response_in_whole_numbers_is_not_taken_for_replicates():
    rng = np.random.default_rng(0)
    found = plskit.bootstrap(*ages(rng, 2000, 1), 2, n_resamples=300).standard_error
    assert_allclose(found, 7 / np.sqrt(2000), rtol=0.2)
    tests = [plskit.permutation_test(*ages(rng, 600, 0), 2, n_resamples=19) for _ in range(400)]
    assert np.mean([test.pvalue <= 0.05 for test in tests]) < 0.08
    assert "replicate" not in str(plskit.calibrate(*ages(rng, 400, 1)))


def test_shuffles_leave_a_route_that_would_lose_digits():
    X, y = fading(120, 30, 11)
    case = study("singular vectors", X, y[:, None], 4, "pls")
    shuffles = draws.permutations(
        np.arange(120), y[:, None], np.ones(120), 12, np.random.default_rng(0)
    )
    assert_allclose(shuffled_q2(case, 12, shuffles), q2_one_by_one(case, 12, shuffles), atol=1e-6)


@pytest.mark.parametrize("kind", ["gaps in X", "gaps in Y", "MSC", "a foreign step", "sparse"])
def test_shuffles_equal_separate_validations_with_any_recipe(kind):
    X, Y = spectra(30, 25, 2)
    options = {"missing": "skip", "scale_y": True}
    if kind.startswith("gaps"):
        (X if kind.endswith("X") else Y)[::4, 1] = np.nan
    options |= {
        "MSC": {"preprocess": MSC()},
        "a foreign step": {"preprocess": StandardScaler()},
        "sparse": {"keep": 5},
    }.get(kind, {})
    case = study(None, X, Y, 4, **options)
    shuffles = draws.permutations(np.arange(30), Y, np.ones(30), 5, np.random.default_rng(0))
    assert_allclose(shuffled_q2(case, 3, shuffles), q2_one_by_one(case, 3, shuffles), rtol=1e-6)


def q2_one_by_one(case, count, shuffles):
    trainings = map(case.training.with_responses_of, shuffles.take(np.arange(len(shuffles))))
    curves = (case._replace(training=own).validate(count).cv.q2 for own in trainings)
    return np.array([q2.reshape(len(q2), -1).mean(axis=1) for q2 in curves])


@pytest.mark.parametrize("digits", [2, 7, 10])
def test_shuffles_of_a_tall_table_keep_their_digits(digits, monkeypatch):
    X, y = conditioned(400, 12, digits)[:2]
    found = plskit.permutation_test(X, y, 12, n_resamples=300).null_distribution
    monkeypatch.setattr("plskit._engine.on_singular_vectors._WELL_CONDITIONED", 1)
    by_svd = plskit.permutation_test(X, y, 12, n_resamples=300).null_distribution
    assert np.abs(found - by_svd).max() < 1e-9

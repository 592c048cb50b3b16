"""The steps for tables of amounts and for Raman spectra, against their definitions."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import regression, spectra
from scipy import sparse, stats
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize

import plskit
from plskit.preprocess import SNV, Baseline, Despike, Impute, Log, Normalize, Scale

LEARNING = [
    [Normalize("quotient"), Impute()],
    [Impute("half_minimum"), Log(), Scale()],
    [Normalize("geometric"), Log(), Scale("pareto"), Impute()],
    [Impute("interpolate"), Despike(), Baseline(asymmetry="auto"), Normalize("length")],
]


def amounts(rng, n=40, p=30, gaps=0.1):
    X = np.exp(rng.normal(size=(n, p)) + rng.normal(size=p) + rng.normal(size=(n, 1)))
    y = np.log(X[:, 0] / X[:, 1]) + 0.1 * rng.normal(size=n)
    return np.where(rng.random((n, p)) < gaps, np.nan, X), y


def test_normalize_equals_its_definitions(rng):
    X = rng.normal(size=(9, 12))
    for by, norm in ("area", "l1"), ("length", "l2"), ("max", "max"):
        assert_allclose(Normalize(by).fit_transform(X), normalize(X, norm))
        assert_allclose(Normalize(by).fit_transform(X * 1e200), normalize(X, norm))
    X, _ = amounts(rng)
    sizes = {
        "area": np.nansum(X, axis=1),
        "length": np.nansum(X**2, axis=1) ** 0.5,
        "max": np.nanmax(X, axis=1),
        "geometric": stats.gmean(X, axis=1, nan_policy="omit"),
        "quotient": np.nanmedian(X / np.nanmedian(X, axis=0), axis=1),
    }
    for by, size in sizes.items():
        assert_allclose(Normalize(by).fit_transform(X), X / size[:, None])


def test_impute_and_scale_equal_theirs(rng):
    X, _ = amounts(rng, gaps=0.3)
    assert_allclose(Impute().fit_transform(X), SimpleImputer(strategy="median").fit_transform(X))
    halves = np.where(np.isnan(X), np.nanmin(X, axis=0) / 2, X)
    assert_array_equal(Impute("half_minimum").fit_transform(X), halves)
    axis = 1000 + np.arange(30) ** 1.1
    lines = [np.interp(axis, axis[~np.isnan(x)], x[~np.isnan(x)]) for x in X]
    order = rng.permutation(30)
    frame = pd.DataFrame(X, columns=axis).iloc[:, order]
    assert_allclose(Impute("interpolate").fit_transform(frame), np.array(lines)[:, order])
    assert_allclose(Scale().fit_transform(X), X / np.nanstd(X, axis=0, ddof=1))
    assert_allclose(Scale("pareto").fit_transform(X), X / np.nanstd(X, axis=0, ddof=1) ** 0.5)
    counts = sparse.csr_array(rng.poisson(0.5, (40, 30)) * 1.0)
    theirs = StandardScaler(with_mean=False).fit_transform(counts) * (39 / 40) ** 0.5
    assert_allclose(Scale().fit_transform(counts).toarray(), theirs.toarray())


@pytest.mark.parametrize("step", [Normalize("quotient"), Impute(), Impute("half_minimum"), Scale()])
def test_whole_weights_are_repeats(step, rng):
    X, counts = amounts(rng)[0], rng.integers(3, size=40)
    expected = step.fit(X.repeat(counts, axis=0)).transform(X)
    assert_allclose(step.fit(X, sample_weight=counts).transform(X), expected)


@pytest.mark.parametrize("steps", LEARNING)
def test_validation_equals_refits_and_the_file_keeps_the_steps(steps, rng, tmp_path):
    X, y = amounts(rng)
    frame, folds = pd.DataFrame(X, columns=100 + np.arange(30)), np.arange(40) % 4
    weights = rng.random(40) + 0.5
    cv = plskit.cross_validate(frame, y, 3, preprocess=steps, folds=folds, weights=weights)
    for own in folds == np.arange(4)[:, None]:
        refit = plskit.pls(X[~own], y[~own], 3, preprocess=steps, weights=weights[~own])
        assert_allclose(cv.predictions[3, own], refit.predict(X[own]), rtol=1e-6)
    d = plskit.pls(frame, y, 3, preprocess=steps, keep=5)
    assert d.variable_names == tuple(frame.columns)
    plskit.save(d, tmp_path / "m.json")
    loaded = plskit.load(tmp_path / "m.json")
    assert_array_equal(loaded.assess(frame).upper, d.assess(frame).upper)
    pipeline = make_pipeline(*steps, plskit.sklearn.PLS(3)).fit(frame, y)
    assert_allclose(pipeline.predict(frame), plskit.pls(X, y, 3, preprocess=steps).predict(X))


def test_filling_and_selecting_find_nothing_in_noise(rng):
    X, _ = amounts(rng, 60, 500, 0.2)
    with warnings.catch_warnings(action="ignore"):
        cal = plskit.calibrate(X, rng.normal(size=60), preprocess=[Log(), Impute()], keep=10)
    assert cal.report().q2 < 0.1


def test_a_search_may_bring_the_imputer_and_others_say_why_they_cannot_run(rng):
    X, y = amounts(rng, 60, 8)
    chains = [[Impute(), Log()], [Impute("half_minimum"), Log()], [Log()], [SNV()]]
    cal = plskit.calibrate(X, y, search={"preprocess": chains})
    assert ["missing values" in reason for reason in cal.search.reason] == [0, 0, 1, 1]
    assert plskit.opls(X, y, 1, preprocess=Impute()).n_components == 2
    assert cal.update(X[:10] * 1.01, y[:10]).report().n_components
    with pytest.raises(ValueError, match="missing values"):
        plskit.calibrate(X, y, search={"preprocess": [[Log()]]})


@pytest.mark.parametrize("by", ["median", "interpolate"])
def test_a_row_that_is_mostly_filled_is_out_of_domain(by, rng):
    X, y = spectra(80, 40)
    X[:, 5:] = np.where(rng.random((80, 35)) < 0.2, np.nan, X[:, 5:])
    model = plskit.pls(X, y, 3, preprocess=Impute(by))
    assert "too many gaps" not in str(model.assess(X).reason)
    X[0, 4:], X[1] = np.nan, np.nan
    assert "too many gaps" in model.assess(X).reason[0]
    assert model.assess(X).reason[1] == "cannot be scored: no values"


def test_a_blend_fills_gaps_in_x(rng):
    for X, y in spectra(160, 40), regression(160, 5):
        gapped = np.where(rng.random(X.shape) < 0.02, np.nan, X)
        with warnings.catch_warnings(action="ignore"):
            best = plskit.blend(gapped[:130], y[:130], missing="skip")
        assert np.median(np.abs(best.predict(gapped[130:]) - y[130:])) < 0.3 * y.std()


@pytest.mark.parametrize(
    ("step", "cell", "value", "message"),
    [
        (Normalize(), np.s_[3], 0, "cannot divide row 's3' of X: its size is not above 0. Drop"),
        (Normalize("quotient"), np.s_[3], 0, "row 's3'"),
        (Normalize("quotient"), np.s_[3, 2], np.inf, "infinite value, at row 's3', column 'm2'"),
        (Normalize("geometric"), np.s_[3, 2], -1, "row 's3' of X: a value is not above 0"),
        (Impute(), np.s_[:, 2], np.nan, "no values in column 'm2'"),
        (Impute(), np.s_[3, 2], np.inf, "infinite value, at row 's3'"),
        (Impute("half_minimum"), np.s_[3, 2], -1, "column 'm2' of X has a negative value"),
        (Impute("interpolate"), np.s_[3, 2], np.nan, "no spectrum"),
        (Scale(), np.s_[3, 2], np.inf, "infinite value, at row 's3'"),
    ],
)
def test_bad_input_is_named(step, cell, value, message, rng):
    X, y = amounts(rng, gaps=0)
    X[cell] = value
    frame = pd.DataFrame(X).add_prefix("m").rename("s{}".format)
    for call in step.fit_transform, lambda table: plskit.pls(table, y, 2, preprocess=step):
        with pytest.raises(ValueError, match=message):
            call(frame)


def raman(rng, n=200, p=600):
    x = np.arange(p)
    centres, widths = rng.uniform(30, p - 30, (2, n, 8, 1)) * [[[[1]]], [[[0.01]]]]
    return np.sum(100 * rng.random((n, 8, 1)) * np.exp(-(((x - centres) / (widths + 6)) ** 2)), 1)


@pytest.mark.parametrize("second", [0, 0.5, 1, 5])
def test_despike_removes_spikes_and_nothing_else(second, rng):
    clean = raman(rng) + rng.normal(size=(200, 600))
    assert np.mean(Despike().fit_transform(clean) != clean) < 1e-4
    rows, places = np.arange(200), rng.integers(3, 596, 200)
    spiked = clean.copy()
    spiked[rows, places] += 20
    spiked[rows, places + 1] += 20 * second
    assert np.mean(np.abs(Despike().fit_transform(spiked) - clean).max(axis=1) < 7) > 0.95


@pytest.mark.parametrize("noise", [0, 1e-3, 0.05])
def test_despike_leaves_peaks_of_five_channels_alone(noise, rng):
    u = (np.arange(200) - rng.uniform(1, 199, (500, 1))) / 2.5
    for peaks in 2 ** -(u**2), 1 / (1 + u**2), 1.0 * (u > 0), 2 ** -(u**2) + 2 ** -((u - 3) ** 2):
        X = peaks + noise * rng.normal(size=u.shape)
        assert np.abs(Despike().fit_transform(X) - X).max() < 0.01


def test_arpls_equals_its_definition_and_runs_through_the_noise(rng):
    X = raman(rng, 20) + np.linspace(0, 7, 600) ** 2 + rng.normal(size=(20, 600))
    found = Baseline(asymmetry="auto").fit_transform(X)
    D = np.diff(np.eye(600), 2, axis=0)
    for x, corrected in zip(X[:3], found, strict=False):
        w = np.ones(600)
        while True:
            d = x - np.linalg.solve(np.diag(w) + 1e5 * D.T @ D, w * x)
            m, s = d[d < 0].mean(), d[d < 0].std()
            w, before = stats.logistic.cdf(-2 * (d - (2 * s - m)) / s), w
            if np.linalg.norm(w - before) < 0.01 * np.linalg.norm(before):
                break
        assert_allclose(corrected, d, atol=1e-6)
    peaks = raman(np.random.default_rng(0), 20)
    assert abs(np.mean(found - peaks)) < 0.4
    assert np.mean(Baseline().fit_transform(X)[peaks < 1e-6]) > 1
    assert_array_equal(Baseline(asymmetry="auto").transform(np.full(20, 3.0)), 0)


def test_despike_knows_the_noise_of_counts_and_is_not_drawn_by_a_second_spike(rng):
    counts = 1.0 * rng.poisson(
        20 + 5000 * np.exp(-(((np.arange(300) - 150) / 20) ** 2)), (200, 300)
    )
    assert np.mean(np.any(Despike().transform(counts) != counts, axis=1)) < 0.02
    X = rng.normal(size=(200, 300))
    X[:, [100, 102]] += 50
    assert Despike().transform(X).min() > -7


def test_scale_lets_a_constant_that_moves_be_seen():
    X, y = regression(60, 6)
    X[:, 2] = 1
    cal = plskit.calibrate(X, y, preprocess=Scale())
    assert_allclose(cal.predict(X), plskit.calibrate(X, y, scale=True).predict(X))
    X[:, 2] = 900
    assert not cal.assess(X).in_domain.any()


def test_a_searched_imputer_serves_a_sparse_model(rng):
    X, y = amounts(rng, 60, 8)
    search = {"preprocess": [[Impute("half_minimum"), Log()], [Impute(), Log()]]}
    assert plskit.calibrate(X, y, keep=2, search=search).report().q2 > 0.3

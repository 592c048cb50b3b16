"""Replicates and time order are found, respected and reported, and ordinary rows are left alone."""

from itertools import product

import numpy as np
import pytest
from coverage_study import drifting, replicated
from numpy.testing import assert_allclose, assert_array_equal
from oracle import regression, spectra
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.preprocessing import StandardScaler

import plskit
from plskit._folds.neighbours import close_sets
from plskit.preprocess import MSC, SNV, SavitzkyGolay
from plskit.sklearn import PLSCV, PLSDA


def are_whole(folds, sample):
    return len(set(zip(folds, sample, strict=True))) == len(set(sample))


@pytest.mark.parametrize(
    ("samples", "scans", "noise", "y_noise"),
    [
        (40, 3, 0.1, 0.02),
        (10, 20, 0.1, 0.02),
        (30, 2, 0.4, 0.02),
        (2500, 3, 0.1, 0.02),
        (60, 150, 0.1, 0),
        (30, 3, 1.0, 0),  # only the equal responses can tell these
        (5, 20, 0.1, 0),
    ],
)
@pytest.mark.parametrize("folds", [10, "loo"])
def test_replicates_share_their_folds(rng, samples, scans, noise, y_noise, folds):
    X, sample = replicated(rng, samples, scans, p=60 if scans > 100 else 200, noise=noise)
    y = rng.normal(size=samples)[sample] + y_noise * rng.normal(size=len(X))
    cv = plskit.cross_validate(X, y, 3, folds=folds)
    assert are_whole(cv.folds, sample)
    assert f"{len(X):,} rows look like replicates of {samples:,} samples" in str(cv)
    assert "groups=np.arange(n)" in str(cv)


@pytest.mark.parametrize("spoil", ["gaps", "sparse", "timestamp", "tiny", "huge", "weights"])
def test_replicates_are_found_in_awkward_tables(rng, spoil):
    X, sample = replicated(rng, 30, 3)
    options = {
        "gaps": {"missing": "skip"},
        "weights": {"weights": np.arange(90) > 0},
    }.get(spoil, {})
    X = {
        "gaps": np.where(rng.random(X.shape) < 0.05, np.nan, X),
        "sparse": sparse.csr_array(X * (np.abs(X) > 0.2)),
        "timestamp": np.c_[X, 1e9 * rng.random(90)],
        "tiny": X * 1e-200,
        "huge": X * 1e200,
    }.get(spoil, X)
    y = rng.normal(size=30)[sample] + 0.02 * rng.normal(size=90)
    assert are_whole(plskit.cross_validate(X, y, 2, **options).folds[1:], sample[1:])


def test_scans_nested_in_packings_stay_with_their_sample(rng):
    packings, sample = replicated(rng, 20, 2, noise=0.2)
    X = packings.repeat(3, axis=0) + 0.002 * rng.normal(size=(120, 200))
    y = rng.normal(size=20)[sample].repeat(3) + 0.01 * rng.normal(size=120)
    assert are_whole(plskit.cross_validate(X, y, 2).folds, sample.repeat(3))


@pytest.mark.filterwarnings("ignore:No component")
def test_every_call_that_splits_or_resamples_respects_replicates(rng):
    X, sample = replicated(rng, 40, 3)
    y = rng.normal(size=40)[sample] + 0.02 * rng.normal(size=120)
    assert plskit.classify(X, sample % 2).accuracy < 0.7
    assert len(plskit.jackknife(X, y, 2).replicates) == 40
    assert plskit.permutation_test(X, y, 2, n_resamples=39).pvalue > 0.05
    found, told = (plskit.bootstrap(X, y, 2, groups=g).standard_error for g in (None, sample))
    assert_allclose(found, told, rtol=0.15)
    for cv in None, 5:
        assert are_whole(PLSCV(n_components=2, cv=cv).fit(X, y).cv_.folds, sample)
        assert are_whole(PLSDA(n_components=2, cv=cv).fit(X, sample % 2).cv_.folds, sample)


def test_groups_and_given_folds_are_never_overridden(rng):
    X, sample = replicated(rng, 30, 3)
    y = rng.normal(size=30)[sample]
    independent = plskit.cross_validate(X, y, 5, folds="loo", groups=np.arange(90))
    assert independent.q2[5] > 0.8
    assert not independent.notes
    given = plskit.cross_validate(X, y, 5, folds=np.arange(90) % 5)
    assert_array_equal(given.folds, np.arange(90) % 5)
    assert "these folds part some of them" in given.notes[0]
    assert not plskit.cross_validate(X, y, 5, folds=sample % 5).notes


def test_the_duplicates_of_tecator_share_their_folds(meat):
    spectrum = np.unique(meat.X, axis=0, return_inverse=True)[1]
    for Y in meat.Y, *meat.Y.T:
        for steps in (), SNV():
            assert are_whole(plskit.cross_validate(meat.X, Y, 2, preprocess=steps).folds, spectrum)


def ordinary_tables(rng):
    n = rng.integers(15, 300)
    X, Y = spectra(n, 80, seed=rng.integers(1000))
    yield X, np.round(Y[:, 0], 1)
    yield X[np.argsort(Y[:, 0])], np.sort(np.round(Y[:, 0]))
    coded = rng.integers(3, size=(n, 4))
    yield coded, coded[:, 0] * coded[:, 1]
    own = rng.normal(size=(n + 100, 30))
    yield 10 * rng.normal(size=(12, 30))[rng.integers(12, size=n + 100)] + own, own[:, 0]
    levels = np.repeat([1.0, 2, 5, 10, 20], 6)
    yield np.outer(levels, rng.normal(size=20)) + 0.1 * rng.normal(size=(30, 20)), levels


def test_ordinary_rows_are_left_alone(rng):
    tables = [table for _ in range(40) for table in ordinary_tables(rng)]
    assert sum("Allowed for" in str(plskit.cross_validate(X, y, 1)) for X, y in tables) <= 1


@pytest.mark.parametrize(("name", "column"), [("gasoline", 0), ("tablets", 2), ("nirsoil", 1)])
def test_real_rows_are_left_alone_whether_shuffled_or_sorted(reference, rng, name, column):
    data = reference(f"data/{name}")
    X, y = data["X"], data["Y"][:, column]
    found = 0
    for _ in range(50):
        rows = rng.permutation(np.flatnonzero(np.isfinite(y)))[: rng.integers(20, 300)]
        for order in rows, rows[np.argsort(y[rows])]:
            found += "Allowed for" in str(plskit.cross_validate(X[order], y[order], 1))
    assert found <= 1


@pytest.mark.parametrize("classes", [2, 5, 12])
def test_tight_classes_are_not_taken_for_samples(rng, classes):
    labels = np.sort(np.arange(120) % classes)
    X = 10 * rng.normal(size=(classes, 40))[labels] + rng.normal(size=(120, 40))
    clf = plskit.classify(X, labels)
    assert clf.accuracy > 0.98
    assert "Allowed for" not in str(clf)


def test_rows_in_time_order_go_in_blocks(rng):
    X = drifting(rng, 200, 20)
    y = X[:, 0] + drifting(rng, 200, 1)[:, 0]
    for options, count in ({}, 5), ({"folds": 8}, 8):
        cv = plskit.cross_validate(X, y, 3, **options)
        assert_array_equal(np.unique(np.diff(cv.folds)), [0, 1])
        assert f"in {count} contiguous blocks" in str(cv)
    each = plskit.cross_validate(X, y, 3, folds="loo")
    assert_array_equal(each.folds, np.arange(200))
    assert "time order" in each.notes[0]
    assert len(plskit.jackknife(X, y, 2).replicates) == 5
    assert "time order" in str(plskit.bootstrap(X, y, 2, n_resamples=9))
    assert len(plskit.cross_validate(X, y, 3, repeats=3).design.splits) == 15
    folds = plskit.classify(X, y > 0).cv.folds
    for own in y > 0, y <= 0:
        assert_array_equal(np.unique(np.diff(folds[own])), [0, 1])


def test_unrelated_series_are_rarely_significant(rng):
    def pvalue(**options):
        X, y = drifting(rng, 200, 10, 0.9), drifting(rng, 200, 1, 0.9)
        return plskit.permutation_test(X, y, 2, n_resamples=39, **options).pvalue

    assert np.mean([pvalue() <= 0.05 for _ in range(50)]) < 0.15
    assert np.mean([pvalue(groups=np.arange(200)) <= 0.05 for _ in range(10)]) > 0.7
    X = drifting(rng, 200, 10)
    assert plskit.permutation_test(X, X[:, 0], 5, n_resamples=39).pvalue == 0.025


@pytest.mark.parametrize("n", [300, 3000])
def test_close_sets_equal_those_from_all_distances(rng, n):
    Z = replicated(rng, n // 3, 3, p=30)[0]
    expected = connected_components(cdist(Z, Z) < 2)[1]
    found = close_sets(Z, 2)
    assert are_whole(expected, found)
    assert len(set(found)) <= 1.003 * len(set(expected))


@pytest.mark.parametrize("size", [7, 1000])
def test_a_stream_keeps_long_runs_of_replicates_together(rng, size):
    X = rng.normal(size=(12, 50)).repeat(25, axis=0) + 0.1 * rng.normal(size=(300, 50))
    y = np.round(rng.normal(40, 3, 12), 2).repeat(25)
    chunks = [(X[i : i + size], y[i : i + size]) for i in range(0, 300, size)]
    assert plskit.summarize(chunks, folds=6).cross_validate(8).q2[8] < 0.3


@pytest.mark.parametrize("grades", [[0, 1], [1, 1.5, 2, 2.5], [100, 200, 300]])
def test_a_stream_spreads_long_runs_of_a_grade(grades):
    y = np.repeat(grades, 100)
    X = regression(len(y))[0] + 10 * np.eye(6)[np.arange(len(y)) // 100]
    assert plskit.summarize([(X, y)], folds=5).cross_validate(5).q2[5] > 0.9


def hidden(rng, how):
    """Return replicates of noise, in random order, that plain distances do not show."""
    X, sample = replicated(rng, 30, 3)
    along = np.linspace(-1, 1, 200)
    if how == "loud columns":
        return np.c_[X, 30 * rng.normal(size=(90, 20))], sample
    if how == "scatter":
        shape = 1 + np.sin(3 * along) ** 2
        return (shape + 0.004 * X) * rng.normal(1, 0.1, (90, 1)) + rng.normal(size=(90, 1)), sample
    if how == "baselines":
        return X + 50 * rng.normal(size=(90, 4)) @ np.vander(along, 4).T, sample
    quiet = np.c_[X[:, :40], 1e-3 * rng.normal(size=(90, 2000))]  # a few peaks, in much noise
    return quiet, sample


@pytest.mark.parametrize("how", ["loud columns", "scatter", "baselines", "quiet noise"])
def test_replicates_are_found_whatever_hides_them(rng, how):
    X, sample = hidden(rng, how)
    y = rng.normal(size=30)[sample] + 0.02 * rng.normal(size=90)
    for options in {}, {"scale": True}, {"preprocess": StandardScaler()}, {"preprocess": MSC()}:
        assert are_whole(plskit.cross_validate(X, y, 2, **options).folds, sample)


def test_replicates_are_found_although_a_step_drowns_them(rng):
    smooth, sample = replicated(rng, 30, 3, p=8, noise=0.01)
    X = smooth @ np.cos(np.outer(range(8), np.linspace(0, 3, 200))) + 0.02 * rng.normal(
        size=(90, 200)
    )
    cv = plskit.cross_validate(X, rng.normal(size=90), 2, preprocess=SavitzkyGolay(3, 2, 2))
    assert are_whole(cv.folds, sample)


@pytest.mark.parametrize(
    ("size", "p", "shuffled"), [(2, 300, True), (2, 8, True), (3, 8, False), (4, 300, True)]
)
def test_rows_that_are_centred_within_their_subject_stay_together(rng, size, p, shuffled):
    X = rng.normal(size=(20, size, p))
    order = rng.permutation(20 * size) if shuffled else np.arange(20 * size)
    X = (X - X.mean(axis=1, keepdims=True)).reshape(-1, p).round(6)[order]
    cv = plskit.cross_validate(X, order % size, 2)
    assert are_whole(cv.folds, order // size)
    assert "centred within 20 subjects" in str(cv)


def test_centred_columns_and_designs_are_no_subjects(rng):
    design = np.array(list(product([-1.0, 1], repeat=5)))
    for X in design, *(rng.normal(size=shape) for shape in [(40, 300), (200, 8), (60, 40)]):
        y = rng.normal(size=len(X))
        assert "Allowed for" not in str(plskit.cross_validate(X - X.mean(axis=0), y, 2))


def test_a_few_tight_sets_get_a_question(rng):
    X, sample = replicated(rng, 6, 10)
    assert "6 tight sets" in plskit.classify(X, sample % 2).notes[0]
    assert not plskit.classify(X, sample % 2, groups=np.arange(60)).notes
    assert not plskit.classify(X, sample).notes


def test_given_folds_that_keep_replicates_together_get_their_intervals(rng):
    X, sample = replicated(rng, 12, 6)
    y = X[:, :50].sum(axis=1) + rng.normal(size=12)[sample]
    found, told = (
        plskit.calibrate(X, y, n_components=3, folds=sample, groups=groups).assess(X)
        for groups in (None, sample)
    )
    assert_allclose(found.upper, told.upper)


def test_scans_in_a_test_set_are_one_piece_of_evidence(rng):
    X, y = regression(220, 40)
    cal, scans = plskit.calibrate(X[:200], y[:200]), np.arange(200, 220).repeat(3)
    expected = cal.report(X[200:], y[200:] + 0.1)
    found = cal.report(X[scans] + 1e-6 * rng.normal(size=(60, 40)), y[scans] + 0.1)
    assert_allclose(found.bias_pvalue, expected.bias_pvalue, rtol=1e-3)
    assert_allclose(found.slope_pvalue, expected.slope_pvalue, rtol=1e-3)
    assert "replicates of 20 samples" in str(found)
    clf = plskit.classify(X[:200], y[:200] > y.mean())
    assert "60 test rows of 20 samples" in str(clf.report(X[scans], y[scans] > y.mean()))
    assert clf.report(X[scans], y[scans] > y.mean(), groups=scans).confusion.sum() == pytest.approx(
        20
    )


def test_a_stream_keeps_adjacent_replicates_with_their_own_responses_together(rng):
    X = rng.normal(size=(70, 200)).repeat(3, axis=0) + 0.1 * rng.normal(size=(210, 200))
    y = rng.normal(size=70).repeat(3) + 0.02 * rng.normal(size=210)
    assert plskit.summarize([(X, y)], folds=4).cross_validate(8).q2[8] < 0.2
    order = rng.permutation(210)
    notes = plskit.summarize([(X[order], y[order])], folds=4).cross_validate(2).notes
    assert "Some lie in different folds" in notes[0]


def test_samples_that_lie_close_stay_apart_and_a_noisy_scan_stays_with_its_own(rng):
    samples = rng.normal(size=(20, 60))
    samples[1] = samples[0] + 0.3 * rng.normal(size=60)
    sample = np.arange(20).repeat(4)
    noise = np.where(np.arange(80) == 79, 0.3, 0.02)[:, None] * rng.normal(size=(80, 60))
    cv = plskit.cross_validate(samples[sample] + noise, rng.normal(size=80), 1, folds="loo")
    assert_array_equal(cv.folds, sample)

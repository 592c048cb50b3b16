"""Calibrating and classifying are one job: what either result can do, both can."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import error, spectra

import plskit
from plskit._engine import engine, variants
from plskit.preprocess import RBF, SNV, Columns, Detrend, SavitzkyGolay


def three_classes(n=90, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.resize(["a", "b", "c", "c"], n))
    X = rng.normal(size=(n, 12))
    X[:, :3] += 2.5 * (labels[:, None] == ["a", "b", "c"])
    return pd.DataFrame(X, index=[f"s{i}" for i in range(n)]), labels


def assert_same_classifier(found, expected, X):
    assert_array_equal(found.classes, expected.classes)
    assert found.n_components == expected.n_components
    assert_allclose(found.predict_proba(X), expected.predict_proba(X))
    assert_allclose(found.cv_proba, expected.cv_proba)
    assert_array_equal(found.assess(X).in_domain, expected.assess(X).in_domain)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"priors": "equal", "repeats": 2},
        {"priors": {"a": 5, "b": 1, "c": 2}},
        {"search": {"scale": [False, True]}},
    ],
)
def test_a_classifier_without_rows_is_that_of_the_others(options):
    X, labels = three_classes()
    gone = np.arange(90) % 7 == 0
    clf = plskit.classify(X, labels, **options)
    fewer = clf.without(gone)
    assert_same_classifier(fewer, plskit.classify(X[~gone], labels[~gone], **options), X)
    assert fewer.left_out == tuple(X.index[gone])
    assert "Left out: 13 rows, 's0', 's7'" in str(fewer)
    assert fewer.without(labels=["s1"]).left_out == (*fewer.left_out, "s1")
    assert not clf.left_out


def test_a_class_that_loses_all_its_rows_is_dropped_and_a_lone_row_is_refused():
    X, labels = three_classes()
    clf = plskit.classify(X, labels, priors={"a": 5, "b": 1, "c": 2})
    kept = labels != "b"
    expected = plskit.classify(X[kept], labels[kept], priors={"a": 5, "c": 2})
    assert_same_classifier(clf.without(~kept), expected, X)
    kept[np.argmin(kept)] = True
    with pytest.raises(ValueError, match="Each class needs at least two rows.*'b'"):
        clf.without(~kept)


def test_weights_that_balance_the_classes_still_do_without_some_rows():
    X, labels = three_classes()
    weights = np.where(labels == "c", 1, 2)
    kept = np.arange(90) >= 9
    expected = plskit.classify(X[kept], labels[kept], weights=weights[kept])
    assert_same_classifier(plskit.classify(X, labels, weights=weights).without(~kept), expected, X)


def test_the_robust_rule_for_classes_allows_half_a_standard_error(meat):
    counts = set()
    for limit in 10, 15, 20, 30:
        labels = meat.Y[:, 1] > limit
        clf = plskit.classify(meat.X, labels, 20, n_components="robust", groups=np.arange(215))
        loss = clf.cv.balanced_error
        # Both classes miss at most twice the mean, so that bounds the standard error.
        assert loss[clf.n_components] <= loss.min() + np.sqrt(2 * loss.min() / labels.sum()) / 2
        order = [clf.cv.select(rule) for rule in ("one_sigma", "robust", "minimum")]
        assert order == sorted(order)
        assert (clf.rule, clf.n_components) == ("robust", order[1])
        counts.add(order[0] < order[1])
    assert True in counts


def test_a_calibration_with_a_fixed_count_has_the_plain_permutation_test():
    X, Y = spectra(40, 30, 2)
    folds = np.arange(40) % 5
    found = plskit.calibrate(X, Y, n_components=3, folds=folds).permutation_test(29)
    expected = plskit.permutation_test(X, Y, 3, n_resamples=29, folds=folds)
    assert (found.name, found.statistic) == ("Q²", pytest.approx(expected.statistic))
    assert_allclose(found.null_distribution, expected.null_distribution)


@pytest.mark.filterwarnings("ignore:The curve is still falling")
def test_a_calibrations_permutation_test_repeats_the_whole_choice():
    X, Y = spectra(40, 30)
    folds, chains = np.arange(40) % 5, [[], [SNV()], [SavitzkyGolay(99, 2)]]
    cal = plskit.calibrate(X, Y, 4, folds=folds, search={"preprocess": chains})
    found = cal.permutation_test(19)
    tests = [
        plskit.permutation_test(X, Y, count, n_resamples=19, folds=folds, preprocess=chain)
        for chain in chains[:2]
        for count in range(5)
    ]
    assert found.name == "best Q² of any model tried"
    assert found.statistic == pytest.approx(max(test.statistic for test in tests))
    assert_allclose(found.null_distribution, np.max([t.null_distribution for t in tests], axis=0))
    assert found.pvalue == 0.05


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_its_pvalues_are_uniform_on_noise():
    pvalues = []
    for rng in map(np.random.default_rng, range(150)):
        cal = plskit.calibrate(rng.normal(size=(24, 10)), rng.normal(size=24), 5)
        pvalues.append(cal.permutation_test(19, rng=rng).pvalue)
    assert 0.44 < np.mean(pvalues) < 0.6
    assert np.mean(np.array(pvalues) <= 0.05) < 0.1


LINEAR_ENDS = [
    [],
    [SavitzkyGolay(7, 2, 2)],
    [SavitzkyGolay(15, 2, 1), Columns(slice(40, 200))],
    [Detrend(), SavitzkyGolay(9, 2)],
    [Columns(slice(5))],
    [SavitzkyGolay(25, 3, 2)],
    [SavitzkyGolay(999, 2)],
]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("m", [1, 2])
@pytest.mark.parametrize("data", ["plain", "far from zero", "a constant column", "of low rank"])
def test_chains_that_share_their_products_equal_their_own_validations(monkeypatch, data, m):
    X, Y = spectra(300, 280, m)
    if data == "of low rank":
        X = X[:, :6] @ np.random.default_rng(0).normal(size=(6, 280))
    X += 1e4 * (data == "far from zero")
    X[:, 3] = 7.0 if data == "a constant column" else X[:, 3]
    shared = []
    build = variants.Filtered.__init__
    monkeypatch.setattr(
        variants.Filtered, "__init__", lambda *args: shared.append(len(args[2])) or build(*args)
    )
    chains = [start + end for start in ([], [SNV()]) for end in LINEAR_ENDS]
    options = {"folds": np.arange(300) % 5, "weights": 1 + np.arange(300) % 2}
    table = plskit.calibrate(
        X, Y, 10, n_components=6, search={"preprocess": chains}, **options
    ).search
    assert 4 in shared
    assert sum(map(bool, table.reason)) == 2
    for candidate, rmse in zip(table.candidates[:-2], table.rmse[:-2], strict=True):
        own = plskit.cross_validate(X, Y, 6, **candidate, **options).rmse[6]
        assert error(rmse, own) < 1e-6


def test_blocks_and_shuffled_folds_are_one_batch_and_equal_separate_validations():
    rng = np.random.default_rng(0)
    X, Y = spectra(120, 40)
    X += rng.normal(size=(8, 40)).repeat(15, axis=0) * X.std()
    cv = plskit.cross_validate(X, Y, 8)
    assert cv.records.routes.total() == len(cv.design.splits) + 10
    for curve in cv, cv.shuffled:
        alone = plskit.cross_validate(X, Y, 8, folds=curve.folds)
        assert error(curve.predictions, alone.predictions) < 1e-8


def test_the_limits_of_a_kernel_model_need_no_second_fit_of_its_folds(monkeypatch):
    X, Y = spectra(1100, 8)
    fits = []
    monkeypatch.setattr(engine, "fit", lambda *args, fit=engine.fit: fits.append(1) or fit(*args))
    plskit.calibrate(X, Y, 5, n_components=4, preprocess=RBF())
    assert len(fits) == 10

"""PLS-DA and OPLS."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from oracle import error, regression, signless_error
from sklearn import metrics
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import plskit
from plskit.strategies import problems


def blobs(sizes, gap=1.0, p=8, seed=0):
    codes = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(seed).normal(size=(len(codes), p))
    X[:, 0] += gap * codes
    return X, codes


@pytest.mark.parametrize("scaling", ["scaled", "pareto"])
def test_opls_da_equals_ropls(reference, scaling):
    data, r = reference("data/sacurine"), reference("expected/ropls_sacurine")
    scale, key = scaling == "scaled" or scaling, f"oplsda_{scaling}_"
    d = plskit.classify(
        data["X"], data["classes"], n_components=3, method="opls", scale=scale, scale_y=True
    ).decomposition
    for name in "TPW":
        assert (
            signless_error(getattr(d, name), np.c_[r[key + name], r[f"{key}{name}_ortho"]]) < 1e-8
        )
    assert error(d.predict(data["X"]), r[key + "fitted"]) < 1e-8
    assert error(d.x_explained, r[key + "R2X_each"]) < 1e-8
    if scale is True:
        assert (round(d.x_explained.sum(), 3), round(d.y_explained.sum(), 2)) == (0.275, 0.73)


@given(problems(max_condition=1e4, max_offset=10).filter(lambda x: x.condition >= 100))
@pytest.mark.filterwarnings("ignore:Fitted")
def test_opls_predicts_as_pls_at_every_size(x):
    y = x.Y[:, 0]
    orthogonal, plain = plskit.opls(x.X, y, x.n_components - 1), plskit.pls(x.X, y, x.n_components)
    for a in range(plain.n_components + 1):
        smaller = orthogonal.truncate(a)
        assert np.abs(smaller.predict(x.X) - plain.truncate(a).predict(x.X)).max() < 1e-8 * y.std()
        plskit.properties.assert_holds(smaller)


def test_opls_tells_its_parts_apart_and_takes_one_response():
    X, y = regression()
    cal = plskit.calibrate(X, y, method="opls", n_components=3)
    assert "1 predictive and 2 orthogonal" in str(cal)
    assert_allclose(cal.cv.rmse, plskit.cross_validate(X, y).rmse)
    assert_allclose(cal.assess(X).t2, plskit.distances(plskit.pls(X, y, 3)).t2)
    with pytest.raises(ValueError, match="one response or two classes"):
        plskit.classify(*blobs([9, 9, 9]), method="opls")


@pytest.mark.parametrize("p", [1, 8, 300])
def test_three_classes_on_a_line_are_all_found(p):
    X, codes = blobs([20, 20, 20], gap=14, p=p)
    clf = plskit.classify(X, np.array(["low", "mid", "top"])[codes])
    assert_array_equal(clf.confusion, 20 * np.eye(3))
    assert_array_equal(clf.predict(blobs([1, 1, 1], 14, p, seed=1)[0]), ["low", "mid", "top"])


@pytest.mark.parametrize("sizes", [(30, 20), (20, 15, 25)])
@pytest.mark.parametrize("gaps", [False, True])
def test_decisions_are_those_of_lda_on_the_scores(sizes, gaps):
    X, codes = blobs(sizes, 1.5)
    X[::7, 3] = np.nan if gaps else 0
    clf = plskit.classify(X, codes, 3, n_components=3, folds=5, missing="skip")
    dummies, expected = np.eye(len(sizes))[codes][:, len(sizes) == 2 :], np.empty_like(codes)
    for test in clf.cv.folds == np.arange(5)[:, None]:
        d = plskit.pls(X[~test], dummies[~test], 3, missing="skip")
        expected[test] = (
            LinearDiscriminantAnalysis().fit(d.T, codes[~test]).predict(d.transform(X[test]))
        )
    assert clf.cv.balanced_error[3] == pytest.approx(
        1 - metrics.balanced_accuracy_score(codes, expected)
    )
    assert_array_equal(clf.confusion, metrics.confusion_matrix(codes, clf.cv_proba.argmax(1)))
    assert_allclose(
        clf.sensitivity, metrics.recall_score(codes, clf.cv_proba.argmax(1), average=None)
    )
    assert_array_equal(clf.predict(X), clf.predict_proba(X).argmax(1))
    assert_allclose(clf.predict_proba(X).sum(1), 1)
    if len(sizes) == 2:
        assert clf.auc == pytest.approx(metrics.roc_auc_score(codes, clf.cv_proba[:, 1]))
        assert_allclose(clf.specificity, clf.sensitivity[::-1])
    else:
        assert_allclose(clf.auc, metrics.roc_auc_score(codes, clf.cv_proba, multi_class="ovr"))


@pytest.mark.parametrize("n_components", ["one_sigma", 5])
def test_shuffled_labels_give_chance_and_the_priors(n_components):
    accuracy, distance = [], []
    for seed in range(20):
        X, codes = blobs([40, 20], gap=0, p=300, seed=seed)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            clf = plskit.classify(X, codes, n_components=n_components)
        accuracy.append(clf.balanced_accuracy)
        distance.append(np.abs(clf.predict_proba(blobs([50], 0, 300, 99)[0])[:, 1] - 1 / 3).mean())
    assert np.mean(accuracy) == pytest.approx(0.5, abs=0.04)
    assert np.mean(distance) < 0.07


def test_probabilities_are_calibrated_on_new_rows():
    sure, right = [], []
    for seed in range(10):
        clf = plskit.classify(*blobs([60, 60], 2, 150, seed), n_components=4)
        X, codes = blobs([300, 300], 2, 150, seed + 100)
        sure.append(clf.predict_proba(X).max(1).mean())
        right.append(np.mean(clf.predict(X) == codes))
    assert np.mean(sure) == pytest.approx(np.mean(right), abs=0.04)


def test_folds_are_stratified_and_respect_groups():
    X, codes = blobs([40, 20, 4], 8)
    groups = np.arange(64) // 2
    clf = plskit.classify(X, codes, groups=groups)
    assert_array_equal(clf.cv.folds[::2], clf.cv.folds[1::2])
    assert_array_equal(np.bincount(clf.cv.folds[codes == 1]), [2] * 10)
    assert clf.sensitivity[2] == 1
    assert plskit.classify(X[:-2], codes[:-2]).sensitivity[2] == 1
    with pytest.raises(ValueError, match="at least two groups.*: 2"):
        plskit.classify(X[:-2], codes[:-2], groups=groups[:-2])
    with pytest.raises(ValueError, match="at least two rows.*: 2"):
        plskit.classify(X[:-3], codes[:-3])
    with pytest.raises(ValueError, match="1 class"):
        plskit.classify(X, np.zeros(64))


@pytest.mark.parametrize("wrap", [list, lambda x: pd.Series(x, dtype="category")])
@pytest.mark.parametrize(
    "labels", [("b", "a"), (2.5, -1.0), (True, False), (1, "one"), ((1, 2), (0, 1))]
)
def test_labels_may_be_of_any_type(labels, wrap):
    X, codes = blobs([10, 10], 12)
    given_labels = [labels[code] for code in codes]
    assert plskit.classify(X, wrap(given_labels)).predict(X).tolist() == given_labels


@pytest.mark.filterwarnings("ignore:No component", "ignore:The curve")
def test_the_permutation_test_tells_signal_from_noise():
    assert plskit.classify(*blobs([20, 20], 4)).permutation_test(49).pvalue == 0.02
    pvalues = [
        plskit.classify(*blobs([15, 15], 0, seed=s), 3, folds=3).permutation_test(19).pvalue
        for s in range(30)
    ]
    assert np.mean(np.array(pvalues) <= 0.1) <= 0.2


def test_a_class_that_is_never_predicted_is_noted():
    clf = plskit.classify(*blobs([88, 12], 1.2, 30, seed=4), n_components=2)
    assert (clf.confusion[:, 1].sum() == 0) == any("No held-out row" in note for note in clf.notes)


@pytest.mark.filterwarnings("ignore:No component", "ignore:The curve")
def test_the_figures_allow_for_the_choice_of_components():
    rng = np.random.default_rng(0)
    tables = (rng.normal(size=(12, 10)) @ rng.normal(size=(10, 50)) for _ in range(300))
    assert np.mean([plskit.classify(X, np.arange(12) % 2).accuracy for X in tables]) < 0.55


@pytest.mark.filterwarnings("ignore:No component", "ignore:The curve")
def test_the_permutation_test_sees_a_signal_in_a_rare_class():
    rng, rare = np.random.default_rng(0), np.arange(120) % 12 == 0
    tables = (rng.normal(size=(120, 15)) + 0.45 * rare[:, None] for _ in range(10))
    pvalues = [plskit.classify(X, rare).permutation_test(19).pvalue for X in tables]
    assert np.median(pvalues) <= 0.1
    assert max(pvalues) < 0.9


def test_priors_shift_the_odds_by_their_ratio():
    X, codes = blobs([90, 10], 1.5)
    shares, equal = (
        plskit.classify(X, codes, n_components=2, priors=p) for p in ("shares", "equal")
    )
    change = equal.model.discriminant.offsets - shares.model.discriminant.offsets
    assert_allclose(np.diff(change), np.log(9))
    assert equal.sensitivity[1] > shares.sensitivity[1]
    for priors in [9, 1], {1: 0.1, 0: 0.9}, pd.Series([1, 9], index=[1, 0]):
        found = plskit.classify(X, codes, n_components=2, priors=priors)
        assert_allclose(found.predict_proba(X), shares.predict_proba(X))
    for wrong in [1], [1, 0], "balanced":
        with pytest.raises(ValueError, match="priors"):
            plskit.classify(X, codes, priors=wrong)


def test_balancing_weights_add_no_rows():
    X, codes = blobs([110, 10], 1.5)
    clf = plskit.classify(X, codes, n_components=2, weights=np.where(codes, 11, 1))
    assert "120 rows" in str(clf)
    assert_array_equal(clf.confusion.sum(axis=1), [110, 10])
    assert_allclose(clf.model.discriminant.priors, 0.5)


def test_a_report_on_test_rows_equals_scikit_learn():
    X, codes = blobs([40, 30, 50], 1.5)
    labels = np.array(["b", "c", "a"])[codes]
    clf = plskit.classify(X[::2], labels[::2], n_components=3)
    report = clf.report(X[1::2], labels[1::2])
    assert_array_equal(
        report.confusion, metrics.confusion_matrix(labels[1::2], clf.predict(X[1::2]))
    )
    expected = metrics.roc_auc_score(labels[1::2], clf.predict_proba(X[1::2]), multi_class="ovr")
    assert_allclose(report.auc, expected)
    assert "On 60 test rows" in str(report)
    assert np.isnan(clf.report(X[labels == "b"], labels[labels == "b"]).sensitivity[0])
    with pytest.raises(ValueError, match="holds 'd', but the classes are"):
        clf.report(X[:2], ["a", "d"])


def test_a_categorical_keeps_its_own_order():
    X, codes = blobs([20, 20, 20], 3)
    order = ["low", "medium", "high"]
    labels = np.array(order)[codes]
    for ordered in (
        pd.Categorical(labels, [*order, "unused"]),
        pd.Series(pd.Categorical(labels, order)),
        pl.Series(labels, dtype=pl.Enum(order)),
    ):
        clf = plskit.classify(X, ordered, n_components=2)
        assert clf.classes.tolist() == order
        assert np.mean(clf.predict(X) == labels) > 0.9


@pytest.mark.parametrize("count", [2, 4, 6])
def test_a_stranger_between_the_classes_is_out_of_domain(count, tmp_path):
    found = []
    for rng in map(np.random.default_rng, range(8)):
        means, names = 1.5 * rng.normal(size=(count, 40)), np.array(list("abcdef"))
        codes = np.arange(count).repeat(130)
        X = means[codes] + 0.3 * rng.normal(size=(len(codes), 40))
        train = np.arange(len(codes)) % 130 < 30
        clf = plskit.classify(X[train], names[codes[train]])
        plskit.save(clf, tmp_path / "m.json")
        strangers = X[codes == 0] + 0.3 * (means[1] - means[0])
        new = plskit.load(tmp_path / "m.json").assess(strangers)
        assert new.reason.tolist() == clf.assess(strangers).reason.tolist()
        assert f"unlike class '{clf.predict(strangers)[0]}'" in new.reason[0]
        found.append([clf.assess(X[~train]).in_domain.mean(), new.in_domain.mean()])
    own, passed = np.mean(found, axis=0)
    assert 0.92 < own < 0.98
    assert passed < 0.01


def test_a_tight_class_has_tighter_limits_than_a_loose_one():
    rng = np.random.default_rng(0)
    codes = np.arange(400) % 2
    noise = rng.normal(size=(400, 60))
    X = 10 * np.eye(60)[codes] + noise * np.where(codes, 1, 0.2)[:, None]
    clf = plskit.classify(X[:200], codes[:200])
    assert clf.assess(X[200:]).in_domain.mean() > 0.88
    assert clf.assess(10 * np.eye(60)[0] + 0.5 * noise[200:]).in_domain.mean() < 0.05


def test_a_rare_loose_class_is_not_out_of_its_own_domain():
    rng, codes = np.random.default_rng(0), np.arange(3).repeat([100, 100, 8])
    means, spreads = 1.5 * rng.normal(size=(3, 40)), np.array([[0.1], [0.1], [0.5]])
    clf = plskit.classify(means[codes] + spreads[codes] * rng.normal(size=(208, 40)), codes)
    assert clf.assess(means[2] + 0.5 * rng.normal(size=(200, 40))).in_domain.mean() > 0.8


def test_many_small_classes_keep_their_new_rows():
    found = []
    for rng in map(np.random.default_rng, range(10)):
        codes = np.arange(600) % 6
        X = 1.5 * rng.normal(size=(6, 8))[codes] + 0.3 * rng.normal(size=(600, 8))
        new = plskit.classify(X[:36], codes[:36], groups=np.arange(36)).assess(X[36:], 0.8)
        found.append(np.mean(["tells the classes apart" in reason for reason in new.reason]))
    assert np.mean(found) < 0.08

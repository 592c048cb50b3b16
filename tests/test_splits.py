"""Any splits equal a refit of each fold: repeated, forward in time, shuffled, or one hold-out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import prediction_error, spectra, textbook
from routes import ROUTES, UNSCALED, validate
from sklearn.model_selection import KFold, RepeatedKFold, ShuffleSplit, TimeSeriesSplit

import plskit
from plskit.preprocess import MSC, SavitzkyGolay
from plskit.sklearn import PLSCV, PLSDA

N, A = 72, 5
ROWS = np.arange(N)
DRAWN = np.random.default_rng(0).integers(N, size=(4, N))
SPLITS = {
    "repeated": list(RepeatedKFold(n_splits=4, n_repeats=3, random_state=0).split(ROWS)),
    "forward": plskit.split.forward(N, 4),
    "forward with a gap": plskit.split.forward(N, 3, gap=4),
    "sliding": list(TimeSeriesSplit(3, max_train_size=15).split(ROWS)),
    "shuffled": list(ShuffleSplit(6, test_size=9, train_size=40, random_state=0).split(ROWS)),
    "blocks with gaps": [
        (ROWS[np.abs(ROWS - test.mean()) > 12], test) for _, test in KFold(4).split(ROWS)
    ],
    "hold-out": [(ROWS[:50], ROWS[50:])],
    "out of bag": [(drawn, np.setdiff1d(ROWS, drawn)) for drawn in DRAWN],
}


def corrected(X, reference):
    slope, level = np.polyfit(reference, X.T, 1)
    return (X - level[:, None]) / slope[:, None]


def scattered(p, m=2):
    X, Y = spectra(N, p, m)
    return 0.2 * X + np.outer(np.random.default_rng(1).uniform(2, 4, N), np.linspace(0, 3, p)), Y


def refits(X, Y, pairs, msc=False, **options):
    """Return the held-out rows, fold after fold, and their predictions (A + 1, k, m)."""
    parts = []
    for train, test in pairs:
        Z = corrected(X, X[train].mean(axis=0)) if msc else X
        predict = textbook(Z[train], Y[train], A, **options)[-1]
        parts.append([predict(Z[test], a) for a in range(A + 1)])
    return np.concatenate([test for _, test in pairs]), np.concatenate(parts, axis=1)


def assert_equals_refits(cv, X, Y, pairs, **options):
    rows, expected = refits(X, Y, pairs, **options)
    assert_allclose(cv.rmse, np.sqrt(((expected - Y[rows]) ** 2).mean(axis=1)), rtol=1e-6)
    assert_allclose(cv.q2, 1 - cv.rmse**2 / Y.var(axis=0))
    held, first = np.unique(rows, return_index=True)
    assert prediction_error(cv.predictions[:, held], expected[:, first], Y) < 1e-6
    assert np.isnan(np.delete(cv.predictions, held, axis=1)).all()
    assert_array_equal(np.flatnonzero(cv.folds >= 0), held)


@pytest.mark.parametrize("pairs", SPLITS.values(), ids=SPLITS)
@pytest.mark.parametrize("method", ["pls", "pcr"])
@pytest.mark.parametrize("p", [14, 200])
@pytest.mark.parametrize("kind", ["plain", "scaled", "MSC", "MSC, scaled"])
def test_any_splits_equal_refits_on_a_fast_route(pairs, method, p, kind):
    X, Y = scattered(p)
    options = {"method": method, "scale": "scaled" in kind}
    steps = [MSC()] if "MSC" in kind else []
    cv = plskit.cross_validate(X, Y, A, folds=pairs, preprocess=steps, **options)
    assert_equals_refits(cv, X, Y, pairs, msc=bool(steps), **options)
    assert "refit" not in cv.records.routes


@pytest.mark.parametrize("pairs", SPLITS.values(), ids=SPLITS)
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("p", [14, 200])
def test_every_route_takes_any_splits(pairs, route, p):
    X, Y = spectra(N, p, 2)
    scale = route not in UNSCALED
    cv = validate(route, X, Y, A, pairs, scale=scale)
    assert_equals_refits(cv, X, Y, pairs, scale=scale)
    assert cv.records.routes == {route: len(pairs)}


def test_a_filter_after_msc_keeps_the_fast_routes():
    X, Y = scattered(80)
    steps, pairs = [MSC(), SavitzkyGolay(7, 2, 1)], SPLITS["shuffled"]
    cv = plskit.cross_validate(X, Y, A, folds=pairs, preprocess=steps)
    errors = [
        plskit.pls(X[train], Y[train], A, preprocess=steps).predict(X[test]) - Y[test]
        for train, test in pairs
    ]
    assert_allclose(cv.rmse[A], np.sqrt(np.mean(np.vstack(errors) ** 2, axis=0)), rtol=1e-6)
    assert "refit" not in cv.records.routes


@pytest.mark.parametrize(("n", "k", "gap"), [(20, 3, 0), (50, 5, 2), (13, 2, 4), (7, 6, 0)])
def test_forward_gives_the_pairs_of_time_series_split(n, k, gap):
    theirs = TimeSeriesSplit(k, gap=gap).split(np.arange(n))
    for found, expected in zip(plskit.split.forward(n, k, gap), theirs, strict=True):
        assert_array_equal(found[0], expected[0])
        assert_array_equal(found[1], expected[1])


@pytest.mark.filterwarnings("ignore:The curve")
def test_repeats_pool_their_predictions_and_add_no_evidence():
    X, Y = spectra(N, 30, 2)
    cv = plskit.cross_validate(X, Y, A, folds=4, repeats=3)
    partitions = cv.design.splits.partitions
    assert len({labels.tobytes() for labels in partitions}) == 3
    pairs = [(ROWS[labels != k], ROWS[labels == k]) for labels in partitions for k in range(4)]
    assert_equals_refits(cv, X, Y, pairs)
    assert "4 folds, dealt 3 times" in str(cv)
    once, often = (plskit.calibrate(X, Y, 12, folds=pairs[:4] * turns) for turns in (1, 20))
    assert once.n_components == often.n_components


@pytest.mark.parametrize("name", ["shuffled", "forward", "hold-out"])
def test_limits_come_from_the_rows_that_were_held_out(name):
    (X, Y), pairs = spectra(N, 30), SPLITS[name]
    Y[np.concatenate([test for _, test in pairs])[::4]] += 5
    cal = plskit.calibrate(X, Y[:, 0], A, n_components=A, folds=pairs)
    rows, expected = refits(X, Y, pairs)
    errors = np.abs(expected[A] - Y[rows])
    found = cal.assess(X, level=0.9)
    half_width = np.median(found.upper - found.lower) / 2
    assert np.quantile(errors, 0.7) < half_width < 1.3 * errors.max()
    assert_allclose(cal.report().rmsecv, np.sqrt(np.mean(errors**2)))


@pytest.mark.parametrize("name", ["repeated", "shuffled", "forward", "hold-out"])
def test_classes_and_estimators_take_any_splits(name):
    (X, Y), pairs = spectra(N, 30), SPLITS[name]
    labels = np.where(Y[:, 0] > np.median(Y), "high", "low")
    clf = plskit.classify(X, labels, A, folds=pairs)
    assert clf.cv.balanced_error.min() < 0.3
    assert_allclose(clf.confusion.sum(), len(np.unique(np.concatenate([t for _, t in pairs]))))
    assert_allclose(PLSDA(A, cv=pairs).fit(X, labels).predict_proba(X), clf.predict_proba(X))
    assert_equals_refits(PLSCV(A, cv=pairs).fit(X, Y).cv_, X, Y, pairs)


def test_test_rows_alone_train_on_the_rest():
    X, Y = spectra(N, 30)
    for folds in [ROWS[50:]], ROWS[50:], (ROWS[:50], ROWS[50:]), [ROWS >= 50]:
        assert_equals_refits(plskit.cross_validate(X, Y, A, folds=folds), X, Y, SPLITS["hold-out"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": [(ROWS[:51], ROWS[50:])]}, "row 50 in both"),
        ({"folds": [(ROWS[:50], ROWS[:0])]}, "no test rows"),
        ({"folds": [(ROWS[:50], ROWS[50:] + 1)]}, "does not fit 72 rows"),
        ({"folds": "loo", "repeats": 2}, "these folds are fixed"),
        ({"folds": SPLITS["hold-out"], "groups": ROWS // 4}, "from the rest of its group"),
    ],
)
def test_splits_that_would_mislead_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        plskit.cross_validate(*spectra(N, 10), **options)

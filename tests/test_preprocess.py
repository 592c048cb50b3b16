"""Preprocessing steps, alone and inside validation, and the splits."""

import functools
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import error, regression, spectra
from scipy import signal
from scipy.spatial.distance import cdist
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler

import plskit
from plskit.preprocess import MSC, SNV, Columns, Detrend, SavitzkyGolay, Step
from plskit.split import kennard_stone


def test_steps_equal_mdatools(reference):
    X, r = reference("data/gasoline")["X"], reference("expected/mdatools_gasoline")
    steps = {"snv": SNV(), "msc": MSC(), "savgol_w11_p2_d0": SavitzkyGolay(11, 2)}
    steps |= {
        "savgol_w11_p2_d1": SavitzkyGolay(11, 2, 1),
        "savgol_w15_p3_d2": SavitzkyGolay(15, 3, 2),
    }
    for name, step in steps.items():
        assert error(step.fit(X).transform(X[:5]), r[name]) < 1e-8


@pytest.mark.parametrize("shape", [(4, 21), (4, 97), (3000, 130)])
def test_steps_equal_their_definitions(shape):
    X = spectra(*shape)[0]
    for window, degree, derivative in [(1, 0, 0), (5, 2, 0), (21, 4, 3), (11, 3, 1)]:
        expected = signal.savgol_filter(X, window, degree, derivative)
        assert error(SavitzkyGolay(window, degree, derivative).transform(X), expected) < 1e-9
    assert_allclose(Detrend(1).transform(X), signal.detrend(X), atol=1e-12)
    assert_allclose(SNV().transform(X[0]), (X[0] - X[0].mean()) / X[0].std(ddof=1))
    slope, offset = np.polyfit(X.mean(0), X[-1], 1)
    assert_allclose(MSC().fit_transform(X)[-1], (X[-1] - offset) / slope)


def test_a_flat_spectrum_and_a_wide_window_get_clear_errors():
    X, Y = spectra(3000, 50)
    X[2900] = 0.1
    for step in SNV(), MSC():
        with pytest.raises(ValueError, match="row 2900 of X: the spectrum is flat"):
            plskit.calibrate(X, Y, preprocess=[step])
    with pytest.raises(ValueError, match="window of 51 is wider than the spectrum"):
        plskit.calibrate(X, Y, preprocess=[SavitzkyGolay(51, 2)])
    for arguments in [(4, 2), (5, 5), (5, 2, 3)]:
        with pytest.raises(ValueError, match="Use a"):
            SavitzkyGolay(*arguments)
    with pytest.raises(ValueError, match="Call fit first"):
        MSC().transform(X)


def test_columns_are_chosen_in_every_way():
    X, y = regression()
    X[0, 5] = np.nan  # in a column that is dropped
    frame = pd.DataFrame(X, columns=[900.0, 902.0, 904.0, 906.0, 908.0, 910.0])
    mask = np.arange(6) // 2 == 1
    for step in [Columns(w) for w in (slice(2, 4), [2, -3], mask, [904.0, 906.0])] + [
        Columns(names=[904, 906]),
        Columns(between=(903, 906)),
    ]:
        d = plskit.pls(frame, y, 2, preprocess=[step])
        assert d.variable_names == (904.0, 906.0)
        assert_allclose(d.predict(X), plskit.pls(X[:, 2:4], y, 2).predict(X[:, 2:4]))
    for step, message in [
        (Columns([904]), "positions from 0"),
        (Columns(between=(1, 2)), "keeps none"),
        (Columns(["z"]), "lacks"),
    ]:
        with pytest.raises(ValueError, match=message):
            plskit.pls(frame, y, 1, preprocess=[step])


def test_linear_steps_give_coefficients_for_the_raw_spectrum():
    X, Y = spectra(50, 80, 2)
    cal = plskit.calibrate(
        X,
        Y,
        n_components=4,
        scale=True,
        preprocess=[SavitzkyGolay(7, 2, 1), Columns(slice(5, 60)), Detrend()],
    )
    assert_allclose(X @ cal.coef + cal.intercept, cal.predict(X), atol=1e-9)
    assert_allclose(cal.decomposition.transform(X), cal.decomposition.T, atol=1e-9)
    cal = plskit.calibrate(X, Y, n_components=4, preprocess=[SNV()])
    assert_allclose(
        SNV().transform(X) @ cal.processed_coef + cal.processed_intercept, cal.predict(X)
    )
    for name in ("coef", "intercept"):
        with pytest.raises(ValueError, match="processed_coef"):
            getattr(cal, name)


def test_row_wise_steps_keep_the_fast_routes():
    X, Y = spectra(50, 80)
    cv = plskit.cross_validate(X, Y, preprocess=[SNV(), SavitzkyGolay(7, 2)])
    assert "refit" not in cv.records.routes
    assert_allclose(
        cv.rmse, plskit.cross_validate(SavitzkyGolay(7, 2).transform(SNV().transform(X)), Y).rmse
    )


def test_selection_inside_the_folds_finds_nothing_in_noise():
    inside, outside, step = [], [], SelectKBest(f_regression, k=20)
    for rng in map(np.random.default_rng, range(8)):
        X, y = rng.normal(size=(50, 500)), rng.normal(size=50)
        inside.append(plskit.cross_validate(X, y, 2, preprocess=[step]).q2[-1])
        outside.append(
            plskit.cross_validate(SelectKBest(f_regression, k=20).fit_transform(X, y), y, 2).q2[-1]
        )
    assert np.mean(inside) <= 0
    assert np.mean(outside) > 0.5
    assert not hasattr(step, "scores_")


def test_with_msc_a_row_predicts_the_same_alone_as_in_a_batch(meat):
    cal = plskit.calibrate(meat.X[:172], meat.Y[:172, 1], n_components=8, preprocess=[MSC()])
    assert_allclose(cal.predict(meat.X[200]), cal.predict(meat.X[172:])[28], rtol=1e-10)


def test_foreign_steps_work_on_copies_and_respect_weights():
    class InPlace:
        def fit(self, X, y):
            self.mean = X.mean(axis=0)
            X[:], y[:] = 0, 0

        def transform(self, X):
            X -= self.mean
            return X

    X, y = regression()
    before, counts = X.copy(), np.arange(30) % 3
    d = plskit.pls(X, y, 2, center=False, weights=counts, preprocess=[InPlace()])
    assert_allclose(d.transform(X), plskit.pls(X, y, 2, weights=counts).T)
    assert_array_equal(X, before)
    with pytest.raises(ValueError, match="would ignore these weights"):
        plskit.pls(X, y, 2, weights=counts / 7, preprocess=[InPlace()])
    d = plskit.pls(X, y, 2, weights=counts / 7, preprocess=[StandardScaler()])
    assert_allclose(d.predict(X), plskit.pls(X, y, 2, weights=counts / 7, scale=True).predict(X))
    X[0, 0] = np.nan
    assert plskit.properties.check(
        plskit.pls(X, y, 2, missing="skip", preprocess=[SimpleImputer()])
    )["unit_projection"]


@pytest.mark.parametrize("n", [40, 700])
def test_kennard_stone_equals_the_plain_rule(n):
    X = regression(n)[0] + 1e6
    D = cdist(X, X)
    expected = sorted(np.unravel_index(D.argmax(), D.shape))
    while len(expected) < 25:
        expected.append(D[expected].min(0).argmax())
    train, test = kennard_stone(X, 25)
    assert_array_equal(train, expected)
    assert_array_equal(np.sort(np.r_[train, test]), np.arange(n))


def test_kennard_stone_keeps_groups_together_in_little_memory(peak_memory):
    X, groups = regression(12_000)[0], np.arange(12_000) // 3
    assert peak_memory(lambda: kennard_stone(X, 50)) < 40e6
    train, test = kennard_stone(X, 50, groups=groups)
    assert len(train) == 51
    assert not set(groups[train]) & set(groups[test])
    assert len(set(kennard_stone(np.ones((9, 2)), 5)[0])) == 5


def test_labels_follow_steps_and_fitted_steps_follow_labels():
    X, y = regression()
    frame = pd.DataFrame(X + np.arange(6), columns=list("abcdef"))
    for step in Columns(["a"]), MSC():
        assert error(step.fit(frame).transform(frame.iloc[:, ::-1]), step.transform(frame)) < 1e-14
    d = plskit.pls(frame, y, 1, preprocess=[StandardScaler(), Columns(["a", "d"])])
    assert d.variable_names == ("a", "d")
    assert d.predict(X[:0]).shape == (0,)
    assert_allclose(SNV().transform(X * 1e200), SNV().transform(X))
    X[0, 0] = np.nan
    assert plskit.opls(X, y, 1, missing="skip", preprocess=[SimpleImputer()]).n_components == 2


@pytest.mark.parametrize(
    ("fit", "sees_y"),
    [
        (lambda X, sample_weight=None: sample_weight, False),
        (lambda X, copy=False: copy or None, False),
        (lambda X, **options: options or None, False),
        (lambda X, sample_weight=None, y=None: y, True),
        (lambda X, *, y: y, True),
        (lambda X, target: target, True),
        (lambda *arguments: arguments[1], True),
    ],
)
def test_a_foreign_step_gets_y_only_where_it_asks_for_it(fit, sees_y):
    seen, (X, y) = [], regression()

    @functools.wraps(fit)
    def record(*arguments, **options):
        seen.append(fit(*arguments, **options))

    plskit.pls(X, y, 2, preprocess=SimpleNamespace(fit=record, transform=lambda X: X))
    assert_array_equal(seen[0], y if sees_y else None)


class Contrast(Step, saved_as="Contrast, for tests"):
    """An affine step that learns from Y, written against the protocol alone."""

    learns = True

    def learn(self, examples):
        self.seen = examples
        self.level = examples.X.values[examples.y.argmin()].copy()

    def apply(self, X):
        return X._replace(values=2 * (X.values - self.level))

    def pull_back(self, B):
        return 2 * B

    def state(self):
        return {"lowest": self.level.tolist()}

    @classmethod
    def restored(cls, state):
        step = cls()
        step.level = np.array(state["lowest"])
        return step


def test_a_new_step_needs_nothing_but_its_own_class(tmp_path):
    X, Y = spectra(40, 12)
    frame = pd.DataFrame(X, columns=1100.0 + 2 * np.arange(12))
    groups, weights = np.arange(40) // 2, np.arange(40) % 3 + 1
    cal = plskit.calibrate(frame, Y[:, 0], preprocess=Contrast(), groups=groups, weights=weights)
    seen = cal.model.steps[0].seen
    assert_array_equal(seen.axis, frame.columns)
    assert_array_equal(np.c_[seen.y, seen.groups, seen.weights], np.c_[Y, groups, weights])
    assert_allclose(X @ cal.coef + cal.intercept, cal.predict(X))
    plskit.save(cal, tmp_path / "model.json")
    assert_allclose(plskit.load(tmp_path / "model.json").predict(X), cal.predict(X))

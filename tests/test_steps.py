"""EMSC, the baseline and the logarithm, and every step among scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import error, spectra
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import plskit
from plskit.preprocess import (
    EMSC,
    MSC,
    SNV,
    Baseline,
    Columns,
    Detrend,
    Log,
    Resample,
    SavitzkyGolay,
)
from plskit.sklearn import PLS

X, Y = spectra(40, 150)
X = 0.1 * X + 2 + np.sin(np.linspace(0, 9, 150))
FRAME = pd.DataFrame(X, [f"s{i}" for i in range(40)], [str(1000 + 2 * j) for j in range(150)])
WRITTEN = [
    "SNV()",
    "MSC()",
    "EMSC(degree=3)",
    "Baseline(smoothness=1000.0)",
    "Log(offset=1)",
    "Detrend(degree=1)",
    "SavitzkyGolay(window=7, degree=2, derivative=1)",
    "Columns(between=[(1000, 1040), (1100, 1200)])",
    "Columns(slice(5, 20, None))",
    "Resample([1001.0, 1004.5, 1100.0])",
]
KINDS = {
    kind.__name__: kind
    for kind in (EMSC, MSC, SNV, Baseline, Columns, Detrend, Log, Resample, SavitzkyGolay)
}


def test_emsc_and_the_baseline_equal_other_libraries(reference):
    rows, expected = reference("data/gasoline")["X"][:5], reference("expected/steps")
    for degree in 0, 2:
        found = EMSC(degree, expected["emsc_reference"]).fit_transform(rows)
        assert error(found, expected[f"emsc_order{degree}"]) < 1e-8
    assert error(rows - Baseline().fit_transform(rows), expected["asls_lam1e5_p01"]) < 1e-8


def test_emsc_is_its_definition_and_keeps_the_fast_routes():
    design = np.c_[X.mean(axis=0), np.vander(np.linspace(0, 1, 150), 3)]
    fitted = np.linalg.lstsq(design, X.T)[0]
    assert_allclose(EMSC().fit_transform(X), ((X.T - design[:, 1:] @ fitted[1:]) / fitted[0]).T)
    folds = np.arange(40) % 2
    cv = plskit.cross_validate(X, Y, 4, folds=folds, preprocess=EMSC())
    refit = plskit.pls(X[1::2], Y[1::2], 4, preprocess=EMSC())
    assert_allclose(cv.predictions[4, ::2], refit.predict(X[::2]), rtol=1e-6)
    assert "refit" not in cv.records.routes


@pytest.mark.parametrize(("smoothness", "asymmetry"), [(1e5, 0.01), (10, 0.2), (1e7, 0.9)])
def test_the_baseline_solves_its_equation(smoothness, asymmetry):
    D = np.diff(np.eye(150), 2, axis=0)
    for x, left in zip(X, Baseline(smoothness, asymmetry).fit_transform(X), strict=True):
        w = np.where(left > 0, asymmetry, 1 - asymmetry)
        assert_allclose(
            x - left, np.linalg.solve(np.diag(w) + smoothness * D.T @ D, w * x), rtol=1e-6
        )


def test_log_keeps_gaps_names_and_sparseness():
    gappy = FRAME.mask(FRAME > 3.1)
    assert_allclose(Log(2).fit_transform(gappy), np.log(gappy + 2))
    d = plskit.pls(gappy.iloc[:, 60:], Y, 2, preprocess=Log(), missing="skip")
    assert d.variable_names == d.x_names
    counts = sparse.csr_array(np.floor(X - 1).clip(0))
    assert_allclose(Log(1).fit_transform(counts).toarray(), np.log1p(counts.toarray()))
    with pytest.raises(ValueError, match=r"cannot take 2\.\d+, at row 's0', column '1000'"):
        Log(-2.9).fit_transform(FRAME)


@pytest.mark.parametrize("text", WRITTEN)
def test_a_step_prints_as_written_and_is_saved(text, tmp_path):
    d = plskit.pls(FRAME, Y, 2, preprocess=eval(text, KINDS))
    plskit.save(d, tmp_path / "m.json")
    model = plskit.load(tmp_path / "m.json")
    assert f"Preprocessing: {text}\n" in str(d)
    assert f"Preprocessing: {text}\n" in str(model)
    assert_array_equal(model.assess(FRAME).upper, d.assess(FRAME).upper)
    assert model.variable_names == d.variable_names


@pytest.mark.parametrize("text", WRITTEN)
def test_a_step_follows_scikit_learn(text):
    step = eval(text, KINDS)
    expected = step.fit_transform(FRAME, Y, sample_weight=np.ones(40))
    twin = clone(step.set_output(transform="pandas"))
    assert (repr(twin), twin.get_params()) == (text, step.get_params())
    table = twin.set_params(**step.get_params()).fit(FRAME, y=Y).transform(FRAME)
    assert_allclose(table, expected)
    assert list(table.index) == list(FRAME.index)
    assert list(map(str, table.columns)) == list(twin.get_feature_names_out())
    both = ColumnTransformer([("own", twin, list(FRAME.columns))], remainder="passthrough")
    assert_allclose(both.fit_transform(FRAME.assign(heat=1.0))[:, :-1], expected)
    assert len(both.get_feature_names_out()) == expected.shape[1] + 1
    assert twin.set_output(transform="polars").transform(FRAME).shape == expected.shape


def test_a_grid_search_sets_the_parameters_of_steps():
    grid = {"savitzkygolay__window": [5, 9], "emsc__degree": [1, 2]}
    pipeline = make_pipeline(EMSC(), SavitzkyGolay(3, 2), PLS())
    search = GridSearchCV(pipeline, grid, error_score="raise").fit(FRAME, Y)
    assert len(set(search.cv_results_["mean_test_score"])) == 4
    assert list(search.best_estimator_[:-1].get_feature_names_out()) == list(FRAME.columns)
    with pytest.raises(ValueError, match="no parameter 'width'"):
        Detrend().set_params(width=3)


@pytest.mark.parametrize("kind", [MSC, EMSC])
def test_a_raw_reference_after_a_derivative_is_refused(kind):
    slope = SavitzkyGolay(7, 2, 1)
    with pytest.raises(ValueError, match="reference is a raw spectrum"):
        plskit.pls(X, Y, 2, preprocess=[slope, kind(reference=X[0])])
    assert plskit.pls(
        X, Y, 2, preprocess=[slope, kind(reference=slope.transform(X[0]))]
    ).n_components


class Best(plskit.preprocess.Step, saved_as="Best"):
    """Keeps the columns most like y. Its author has forgotten every flag."""

    def learn(self, examples):
        self.kept = np.argsort(np.abs(examples.y @ examples.X.values))[-10:]

    def apply(self, X):
        return X._replace(values=X.values[:, self.kept])


def test_a_step_of_ones_own_is_safe_without_any_flag(tmp_path):
    rng = np.random.default_rng(0)
    noise, y = rng.normal(size=(60, 500)), rng.normal(size=60)
    assert plskit.cross_validate(noise, y, 2, preprocess=Best()).q2[2] < 0
    d = plskit.pls(noise, y, 2, preprocess=Best())
    assert d.assess(rng.normal(size=(500, 500))).in_domain.mean() > 0.85
    with pytest.raises(ValueError, match="Best may give each resample other columns"):
        plskit.jackknife(noise, y, 2, preprocess=Best())
    with pytest.raises(ValueError, match="its file would lose what it holds"):
        plskit.save(d, tmp_path / "m.json")


def test_learning_is_inherited_from_a_mixin_and_a_plain_step_is_cloned_whole():
    class Ranking:
        learn = Best.learn

    class Mixed(Ranking, plskit.preprocess.Step):
        apply = Best.apply

        def __init__(self, note):
            self.note = note

    rng = np.random.default_rng(0)
    noise, y = rng.normal(size=(60, 500)), rng.normal(size=60)
    assert plskit.cross_validate(noise, y, 2, preprocess=Mixed("a")).q2[2] < 0
    assert clone(Mixed("a")).note == "a"

"""Sparse and kernel PLS equal other programs and a plain version, and pass through everything."""

import json

import numpy as np
import pandas as pd
import pytest
from coverage_study import quietly
from numpy.testing import assert_allclose, assert_array_equal
from oracle import error, regression, signless_error, spectra
from scipy.spatial.distance import cdist, pdist

import plskit
from plskit import properties
from plskit.preprocess import RBF, SNV, Columns

X, Y = spectra(50, 40, 2)


@pytest.mark.parametrize(("name", "scale"), [("gasoline", False), ("tecator", True)])
def test_sparse_weights_and_predictions_equal_those_of_mixomics(reference, name, scale):
    data, values = reference(f"data/{name}"), reference("expected/sparse")
    keep, W, predictions = (
        values[f"{name}_{'scaled' if scale else 'raw'}_{key}"] for key in ("keep", "W", "pred")
    )
    train = data["train"]
    d = plskit.pls(
        data["X"][train], data["Y"][train], len(keep), keep=keep, scale=scale, scale_y=scale
    )
    assert signless_error(d.W, W) < 1e-8
    for a, expected in enumerate(predictions, 1):
        assert error(d.truncate(a).predict(data["X"][~train]), expected) < 1e-8


@pytest.mark.parametrize("name", ["sacurine", "srbct"])
def test_sparse_class_weights_equal_those_of_mixomics(reference, name):
    data, values = reference(f"data/{name}"), reference("expected/sparse")
    keep, W, train = values[f"{name}_keep"], values[f"{name}_W"], ~values[f"{name}_test"]
    options = {"n_components": len(keep), "keep": keep, "scale": True, "scale_y": True}
    clf = quietly(plskit.classify, data["X"][train], data["classes"][train], **options)
    assert signless_error(clf.model.W, W) < 1e-8


def test_one_sparse_weight_is_the_shrunken_covariance():
    covariances = (X - X.mean(axis=0)).T @ Y[:, 0]
    sizes = np.maximum(np.abs(covariances) - np.sort(np.abs(covariances))[-6], 0)
    d = plskit.pls(X, Y[:, 0], 1, keep=5)
    assert_allclose(d.W[:, 0], np.sign(covariances) * sizes / np.linalg.norm(sizes), atol=1e-12)
    assert_array_equal(d.selected, sizes > 0)
    assert error(plskit.pls(X, Y, 4, keep=40).coef, plskit.pls(X, Y, 4).coef) < 1e-9


@pytest.mark.parametrize("m", [1, 2])
def test_sparse_fits_keep_the_identities_that_follow_from_deflation(m):
    d = plskit.pls(X, Y[:, :m], 3, keep=[4, 7, 9])
    assert np.count_nonzero(d.W, axis=0).tolist() == [4, 7, 9]
    report = properties.check(d)
    assert report.ok
    assert all(result.holds for result in list(report)[:4])
    assert not report["weight_orthonormality"].applies
    assert not report["weight_direction"].applies


def test_a_sparse_model_predicts_from_the_selected_columns_alone():
    frame = pd.DataFrame(X).add_prefix("gene ")
    d = plskit.pls(frame, Y, 2, keep=3, preprocess=Columns(slice(10, None)))
    assert not d.selected[:10].any()
    assert_array_equal(d.selected, d.coef.any(axis=1))
    assert_allclose(d.predict(frame.loc[:, d.selected]), d.predict(frame))


def test_importance_ranks_named_variables_with_their_stability():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, 100))).add_prefix("gene ")
    y = 3 * frame["gene 7"] - 2 * frame["gene 40"] + rng.normal(size=60)
    cal = plskit.calibrate(frame, y, n_components=1, keep=6)
    table = pd.DataFrame(cal.importance().to_dict()).set_index("variable")
    assert set(table.index[:2]) == {"gene 7", "gene 40"}
    table = table.loc[frame.columns]
    refits = [plskit.pls(frame[k], y[k], 1, keep=6) for k in cal.cv.folds != np.arange(10)[:, None]]
    assert_allclose(table["stability"], np.mean([d.selected for d in refits], axis=0))
    assert_allclose(table["vip"], plskit.vip(cal))
    assert_allclose(table["coef"], cal.coef)
    assert_allclose(table["standard error"], cal.jackknife().standard_error, atol=1e-7)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": 0}, "keep"),
        ({"keep": [3], "n_components": 2}, "keep has 1 entries"),
        ({"keep": 3, "method": "pcr"}, "keep makes PLS sparse"),
        ({"keep": 3, "solver": "power"}, "default solver"),
    ],
)
def test_what_cannot_be_fitted_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        plskit.calibrate(X, Y, **options)


@pytest.mark.parametrize("name", ["fat", "three", "fat_weighted"])
def test_kernel_predictions_equal_those_of_rchemo(reference, meat, name):
    expected, train = reference("expected/kernel")[f"{name}_pred"], meat.train
    responses = meat.Y if name == "three" else meat.Y[:, 1]
    weights = 1 + np.arange(172) % 3 if "weighted" in name else None
    steps = [SNV(), RBF(gamma=0.1)]
    d = plskit.pls(meat.X[train], responses[train], 15, weights=weights, preprocess=steps)
    for a, predictions in enumerate(expected, 1):
        assert error(d.truncate(a).predict(meat.X[~train]), predictions) < 1e-7


def test_kernel_pcr_is_regression_on_the_eigenvectors_of_the_centred_kernel():
    old, new, y = X[:40], X[40:], Y[:40, 0]
    gamma = 1 / (4 * np.median(pdist(old, "sqeuclidean")))
    K, across = (np.exp(-gamma * cdist(rows, old, "sqeuclidean")) for rows in (old, new))
    centre = np.eye(40) - 1 / 40
    values, vectors = np.linalg.eigh(centre @ K @ centre)
    duals = vectors[:, -5:] / values[-5:] @ vectors[:, -5:].T @ y
    d = plskit.pcr(old, y, 5, preprocess=RBF(2))
    assert error(d.predict(new), (across - K.mean(axis=0)) @ centre @ duals + y.mean()) < 1e-8
    assert properties.check(d).ok


def test_a_kernel_model_bends_knows_far_rows_and_says_what_it_holds(tmp_path):
    Z = np.random.default_rng(0).uniform(-2, 2, (400, 2))
    y = np.sin(2 * Z[:, 0]) * Z[:, 1]
    cal = quietly(plskit.calibrate, Z[:200], y[:200], 20, preprocess=RBF(0.5))
    assert cal.report(Z[200:], y[200:]).r2_test > 0.98
    assert cal.assess(Z[200:]).in_domain.mean() > 0.85
    assert not cal.assess([[9, 9], [1e6, 0]]).in_domain.any()

    plskit.save(cal, tmp_path / "m.json")
    loaded = plskit.load(tmp_path / "m.json")
    assert "holds 200 training spectra" in str(loaded)
    assert_array_equal(loaded.assess(Z).upper, cal.assess(Z).upper)
    assert json.dumps(json.loads((tmp_path / "m.json").read_text())).count(",") < 200**2 / 2


def test_past_the_landmarks_memory_is_linear_in_the_rows(peak_memory):
    Z, y = regression(20_000, 5)
    fits = []
    step = RBF(landmarks=100)
    peak = peak_memory(lambda: fits.append(plskit.pls(Z, y, 10, preprocess=step)))
    assert peak < 5 * 8 * 20_000 * 100
    assert np.std(fits[0].predict(Z) - y) < 0.15 * y.std()


@pytest.mark.parametrize("keep", [1, 3, 10])
def test_columns_that_tie_for_the_last_place_all_stay(keep):
    X, y = np.random.default_rng(0).integers(0, 2, (40, 500)), np.arange(40) % 2
    covariances = np.abs((2 * y - 1) @ X)
    expected = covariances >= np.sort(covariances)[-keep]
    assert np.array_equal(plskit.pls(X, y, 1, keep=keep).selected, expected)


@pytest.mark.parametrize("scale", [True, "pareto"])
def test_scale_acts_before_a_kernel_and_is_learned_in_each_fold(scale, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 4)) * [1, 1, 0.01, 1000]
    y = np.sin(X[:, 0]) + X[:, 1] ** 2
    Z = X / X[:60].std(axis=0, ddof=1) ** (1 if scale is True else 0.5)
    expected = plskit.pls(Z[:60], y[:60], 4, preprocess=RBF()).predict(Z[60:])
    plskit.save(plskit.pls(X[:60], y[:60], 4, preprocess=RBF(), scale=scale), tmp_path / "m.json")
    assert_allclose(plskit.load(tmp_path / "m.json").predict(X[60:]), expected, atol=1e-6)
    cv = plskit.cross_validate(X, y, 4, folds=np.arange(90) // 30, preprocess=RBF(), scale=scale)
    assert_allclose(cv.predictions[4, 60:], expected, atol=1e-6)

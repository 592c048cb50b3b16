"""Other libraries' tables and conventions are taken as their own docs describe them."""

import inspect
import pickle
import pydoc
import subprocess
import sys
from types import MappingProxyType

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import xarray as xr
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from oracle import regression
from scipy import sparse
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline

import plskit
from plskit.preprocess import MSC, SNV, Log, SavitzkyGolay
from plskit.select import Reliable
from plskit.sklearn import PLS, PLSDA

X, y = regression(60, 8)
X = X + 20 + 3 * np.sin(np.arange(8))
FRAME, SERIES = pd.DataFrame(X).add_prefix("v"), pd.Series(y, name="y")
MODEL = plskit.pls(FRAME, y, 3)
LAZY = pl.from_pandas(FRAME.assign(y=y, JOIN=range(60))).lazy()


@pytest.mark.parametrize(
    "table",
    [LAZY.join(LAZY.select("JOIN"), on="JOIN"), LAZY.group_by("JOIN").mean(), LAZY.unique()],
)
def test_lazy_tables_without_a_fixed_order_are_never_paired(table):
    rows, responses = table.drop("JOIN", "y"), table.select("y")
    for pair in (rows, responses), (rows, y), (X, responses):
        for call in plskit.calibrate, plskit.classify, PLS().fit:
            with pytest.raises(ValueError, match=r"Call collect\(\) on the whole table first"):
                call(*pair)
    assert_allclose(np.sort(MODEL.predict(rows)), np.sort(MODEL.predict(X)))
    assert_allclose(plskit.pca(rows, 2).P, plskit.pca(X, 2).P)


def test_lazy_tables_with_a_fixed_order_are_paired():
    table = LAZY.filter(pl.col("JOIN") >= 0)
    assert_allclose(
        plskit.pls(table.drop("JOIN", "y"), table.select("y"), 3).coef[:, 0], MODEL.coef
    )
    parts = dd.from_pandas(FRAME.assign(y=y, key=range(60)), 2)
    merged = parts.merge(parts[["key"]], on="key")
    with pytest.raises(ValueError, match=r"Call compute\(\)"):
        plskit.pls(merged[list(FRAME)], merged["y"], 3)


def test_priors_go_by_class_in_any_mapping_or_series():
    priors, labels = {1: 0.9, 0: 0.1}, (y > np.median(y)).astype(int)
    expected = plskit.classify(X, labels, priors=[0.1, 0.9]).predict_proba(X)
    for given in pd.Series(priors), MappingProxyType(priors), pd.Series([0.1, 0.9]):
        assert_allclose(plskit.classify(X, labels, priors=given).predict_proba(X), expected)


def test_xarray_keeps_a_range_of_wavelengths_and_leaves_out_its_coordinates():
    table = FRAME.set_axis(pd.RangeIndex(900, 916, 2), axis=1)
    found = plskit.pls(table, y, 3).predict(xr.DataArray(table.iloc[:, ::-1]))
    assert_allclose(found, MODEL.predict(X))
    with_batch = FRAME.to_xarray().assign_coords(batch=("index", np.arange(60) % 3))
    assert plskit.pls(with_batch, y, 3).x_names == tuple(FRAME)


def test_sparse_categorical_and_oddly_named_columns_are_read():
    assert_allclose(PLS(3).fit(FRAME.astype(pd.SparseDtype(float, 0)), y).coef_, MODEL.coef)
    labels = dd.from_pandas((y.mean() < SERIES).astype(str), 2).astype("category")
    assert plskit.classify(FRAME, labels).classes.tolist() == ["False", "True"]
    odd = pl.DataFrame({"*": np.arange(60) % 5, "^.*$": X[:, 0]})
    assert plskit.pls(odd, y, 2).x_names == ("*", "^.*$")


HOURS = pd.date_range("2026-01-01", periods=60, freq="h", tz="UTC")
INDEXES = [
    HOURS,
    HOURS.tz_localize(None).as_unit("ns"),
    pd.Index(range(100, 160), dtype=object),
    pd.Index([f"s{i}" for i in range(60)]),
    pd.MultiIndex.from_product([range(30), ["a", "b"]]),
]


@pytest.mark.parametrize("index", INDEXES, ids=lambda index: str(index.dtype))
def test_results_hold_the_users_own_row_labels_and_without_takes_them(index):
    table = FRAME.set_axis(index)
    cal = plskit.calibrate(table, y, n_components=3)
    expected = plskit.pls(np.delete(X, [4, 7], axis=0), np.delete(y, [4, 7]), 3).coef
    for result in cal.outliers(), cal.assess(table), plskit.distances(cal):
        assert_array_equal(np.flatnonzero(index.isin(result.rows[[4, 7]])), [4, 7])
        assert pl.Object not in pl.DataFrame(result.to_dict()).dtypes
    for rows in cal.outliers().rows[[4, 7]], index[[4, 7]], list(index[[4, 7]]):
        fewer = cal.without(rows)
        assert_allclose(fewer.coef, expected)
        assert index.isin(fewer.left_out).sum() == 2
    assert_allclose(cal.without(index[4]).without(index[7]).coef, expected)


def test_the_same_instants_agree_across_time_zones():
    local = SERIES.set_axis(HOURS.tz_convert("Europe/Oslo"))
    assert_allclose(plskit.pls(FRAME.set_axis(HOURS), local, 3).coef, MODEL.coef)
    with pytest.raises(ValueError, match="different row indexes"):
        plskit.pls(FRAME.set_axis(HOURS), local[::-1], 3)


def test_a_selector_checks_the_rows_of_y_and_takes_groups():
    with pytest.raises(ValueError, match="different row indexes"):
        Reliable().fit(FRAME, SERIES[::-1])
    groups = np.arange(60) // 3
    pipeline = make_pipeline(Reliable(), PLS(1)).fit(X, y, reliable__groups=groups)
    inside = plskit.calibrate(X, y, n_components=1, preprocess=Reliable(), groups=groups)
    assert_array_equal(pipeline[0].positions_, inside.model.steps[0].positions_)


def test_routed_weights_reach_steps_and_estimators_unasked():
    weights = 1 + np.arange(60) % 4
    expected = plskit.cross_validate(
        X, y, 2, folds=np.arange(60) // 20, weights=weights, preprocess=MSC()
    )
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline, routed = make_pipeline(MSC(), PLS()), {"sample_weight": weights}
        assert_allclose(
            cross_val_predict(pipeline, X, y, cv=3, params=routed), expected.predictions[2]
        )
        unweighted = make_pipeline(MSC().set_fit_request(sample_weight=False), PLS())
        assert_allclose(sklearn.clone(unweighted).fit(X, y, **routed)[0].reference_, X.mean(axis=0))


def test_steps_know_their_input():
    assert list(make_pipeline(SNV(), PLS()).fit(FRAME, y).feature_names_in_) == list(FRAME)
    assert not hasattr(SNV().fit(X), "feature_names_in_")
    for step in SNV(), Log():
        with pytest.raises(ValueError, match="was fitted on 8"):
            step.fit(X).transform(X[:, :4])
    with pytest.raises(ValueError, match="sparse result"):
        Log(1).set_output(transform="pandas").fit_transform(sparse.csr_array(X))


def test_an_impossible_parameter_fails_in_fit_and_not_before():
    grid = {"savitzkygolay__window": [3, 7], "savitzkygolay__degree": [2, 3]}
    search = GridSearchCV(make_pipeline(SavitzkyGolay(5, 2), PLS()), grid, cv=2)
    with pytest.warns((FitFailedWarning, UserWarning)):
        assert np.isnan(search.fit(X, y).cv_results_["mean_test_score"]).sum() == 1
    step = SavitzkyGolay(3, 2).set_params(degree=4)
    with pytest.raises(ValueError, match="degree=4"):
        plskit.pls(X, y, 2, preprocess=step)
    assert_allclose(step.set_params(window=7).transform(X), SavitzkyGolay(7, 4).transform(X))


def test_the_coefficients_of_a_classifier_cannot_be_changed_to_no_effect():
    fitted = PLSDA().fit(X, y > y.mean())
    with pytest.raises(AttributeError):
        fitted.coef_ = -fitted.coef_
    with pytest.raises(ValueError, match="read-only"):
        fitted.coef_[0] = 0


def test_a_second_bar_plot_puts_each_variable_beside_its_own_name():
    ax = Figure().subplots()
    for effects in np.arange(1.0, 9), np.arange(8.0, 0, -1):
        plskit.plot.coefficients(plskit.pls(FRAME, X @ effects, 8), top=5, ax=ax)
        names = [tick.get_text() for tick in ax.get_yticklabels()]
        for bar in ax.containers[-1]:
            name = names[round(bar.get_center()[1])]
            assert_allclose(bar.get_width(), effects[int(name[1:])])
    assert names[0] == "v7"


def test_axes_stay_the_users_own():
    ax = Figure().subplots()
    ax.plot([0, 1], label=r"$\alpha$")
    plskit.plot.validation(plskit.calibrate(X, y), ax=ax)
    assert ax.set_xlabel("cm$^{-1}$").get_parse_math()
    assert ax.get_legend().get_texts()[0].get_parse_math()
    logarithmic = Figure().subplots(subplot_kw={"xscale": "log"})
    assert plskit.plot.importance(MODEL, ax=logarithmic).get_xscale() == "log"


@pytest.mark.parametrize(("unit", "falls"), [("cm-1", True), ("ppm", True), ("nm", False)])
def test_a_plain_table_is_drawn_and_wavenumbers_fall(meat, unit, falls):
    table = pd.DataFrame(meat.X, columns=[f"{w} {unit}" for w in range(1000, 1100)])
    for ax in plskit.plot.spectra(table), plskit.plot.loadings(plskit.pca(table, 1)):
        assert ax.xaxis_inverted() == falls


def test_help_shows_the_options_and_no_private_name():
    for function in filter(inspect.isfunction, map(plskit.__getattribute__, plskit.__all__)):
        signature = inspect.signature(function)
        assert "plskit._" not in str(signature), function
        if "options" in signature.parameters:
            text = pydoc.render_doc(function)
            assert all(f"`{name}`" in text for name in ("scale", "weights", "preprocess"))
    assert pickle.loads(pickle.dumps(MODEL)).n_components == 3


def test_a_model_loads_under_lazy_imports(tmp_path):
    second = plskit.transfer(plskit.pls(X, y, 2, preprocess=SNV()), X[:9] + 1, X_original=X[:9])
    plskit.save(second, tmp_path / "m.json")
    script = "import plskit; plskit.load('m.json')"
    subprocess.run(
        [sys.executable, "-X", "lazy_imports=all", "-c", script], cwd=tmp_path, check=True
    )


def test_the_limit_of_jackson_and_mudholkar_rises_with_the_level():
    limits = [plskit.limits.spe_jackson_mudholkar([1.0], level) for level in (0.001, 0.01, 0.5)]
    assert limits == sorted(limits)


def test_a_shuffle_anywhere_in_a_dask_graph_is_refused_and_a_stable_sort_is_not():
    parts = dd.from_pandas(FRAME.assign(y=y, key=np.arange(60) % 7), 3)
    for table in parts.sort_values("key"), parts.set_index("key"):
        with pytest.raises(ValueError, match=r"Call compute\(\)"):
            plskit.pls(table[list(FRAME)].values, table["y"].values, 3)
    table = LAZY.sort("y", maintain_order=True)
    d = plskit.pls(table.drop("JOIN", "y"), table.select("y"), 3)
    assert_allclose(d.coef[:, 0], MODEL.coef)


def test_a_step_alone_takes_a_lazy_table_in_any_order():
    rows = LAZY.unique().drop("JOIN", "y")
    assert_allclose(np.sort(SNV().fit_transform(rows), axis=0), np.sort(SNV().fit_transform(X), 0))


def test_without_takes_what_numpy_gives_and_never_guesses_at_a_period():
    hours = pd.date_range("2020", periods=60, freq="h")
    cal, is_out = plskit.calibrate(FRAME.set_axis(hours), y, n_components=2), np.arange(60) == 59
    for rows in np.where(is_out), 1 * is_out, [59], [-1]:
        assert cal.without(rows).left_out == (hours[59],)
    with pytest.raises(ValueError, match="'2020-01-02' is a period"):
        cal.without("2020-01-02")
    with pytest.raises(ValueError, match="holds a mask"):
        cal.without(labels=is_out)

"""Whatever carries labels is matched by them, or refused."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from oracle import regression

import plskit
from plskit.preprocess import MSC, Columns
from plskit.sklearn import PCR, PLS, PLSCV, PLSDA, PLSRegression

X, y = regression()
NAMED = pd.DataFrame(X, columns=list("abcdef"))
NUMBERED = pd.DataFrame(X + np.arange(6), columns=np.linspace(900, 910, 6))
TABLES = {
    "arrow table": pa.Table.from_pandas,
    "arrow batch": pa.RecordBatch.from_pandas,
    "xarray": xr.DataArray,
    "xarray on dask": lambda frame: xr.DataArray(frame).chunk(),
    "xarray dataset": lambda frame: frame.to_xarray(),
    "dask frame": lambda frame: dd.from_pandas(frame, npartitions=3),
    "lazy frame": lambda frame: pl.DataFrame(frame.to_dict("list")).lazy(),
}
ESTIMATORS = pytest.mark.parametrize("estimator", [PLSRegression, PLS, PCR, PLSCV, PLSDA])


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_columns_of_every_kind_of_table_are_matched_by_name(table):
    d, backwards = plskit.pls(table(NAMED), y, 3), table(NAMED.iloc[:, ::-1])
    assert d.x_names == tuple("abcdef")
    assert_allclose(d.predict(backwards), plskit.pls(X, y, 3).predict(X))
    with pytest.raises(ValueError, match="lacks 1 of the columns needed: 'a'"):
        d.predict(table(NAMED.iloc[:, 1:]))
    with pytest.raises(ValueError, match="same order"):
        PLS().fit(table(NAMED), y).predict(backwards)


@pytest.mark.parametrize("name", ["Y", "weights", "groups"])
@pytest.mark.parametrize("column", [xr.DataArray, lambda s: dd.from_pandas(s, 2, sort=False)])
def test_row_labels_of_other_libraries_must_agree(name, column):
    frame = NAMED.set_axis([f"s{i}" for i in range(30)])
    values = pd.Series(np.arange(30) // 3, frame.index)
    assert plskit.cross_validate(**{"X": frame, "Y": y, name: column(values)}).rmse.all()
    with pytest.raises(ValueError, match="different row indexes"):
        plskit.cross_validate(**{"X": xr.DataArray(frame), "Y": y, name: column(values[::-1])})


def test_an_axis_without_labels_goes_by_position():
    frame = NAMED.set_axis(np.arange(30)[::-1])
    expected = plskit.pls(X, y, 2).predict(X)
    for responses in pa.array(y), pa.chunked_array([y]), xr.DataArray(y):
        assert_allclose(plskit.pls(frame, responses, 2).predict(xr.DataArray(X)), expected)


def test_lazy_prediction_refuses_labels_that_it_would_lose():
    for table in TABLES["xarray on dask"], TABLES["dask frame"]:
        with pytest.raises(TypeError, match="has labels"):
            plskit.dask.predict(plskit.pls(NAMED, y, 2), table(NAMED))


@ESTIMATORS
def test_estimators_match_numeric_headers_and_refuse_shuffled_rows(estimator):
    target = pd.Series(1.0 * (y > 0))
    fitted = estimator().fit(NUMBERED, target)
    assert_allclose(fitted.predict(NUMBERED.iloc[:, ::-1]), fitted.predict(NUMBERED.to_numpy()))
    assert_allclose(fitted.transform(NUMBERED.iloc[:, ::-1]), fitted.transform(NUMBERED))
    with pytest.raises(ValueError, match="lacks"):
        fitted.predict(NUMBERED.rename(columns=lambda w: w + 1))
    with pytest.raises(ValueError, match="y has the labels of X in another order"):
        estimator().fit(NUMBERED, target[::-1])


@pytest.mark.parametrize(
    "form", [lambda s: s, pd.Series.to_frame, lambda s: s.to_frame().T, xr.DataArray]
)
def test_a_labelled_reference_is_matched_to_the_columns(form):
    expected, reference = MSC().fit_transform(NUMBERED), form(NUMBERED.mean()[::-1])
    assert_allclose(MSC(reference).transform(NUMBERED), expected)
    d = plskit.pls(NUMBERED, y, 2, preprocess=MSC(reference))
    assert_allclose(d.predict(NUMBERED.to_numpy()), plskit.pls(expected, y, 2).predict(expected))


def test_a_labelled_mask_is_matched_to_the_columns():
    mask = pd.Series([True, True, False, False, False, False], list("fedcba"))
    assert plskit.pls(NAMED, y, 2, preprocess=Columns(mask)).variable_names == ("e", "f")


def test_factors_in_another_order_are_refused():
    d = plskit.pls(NAMED, y, 2)
    W = pd.DataFrame(d.W, NAMED.columns)[::-1]
    with pytest.raises(ValueError, match="W has the labels of X in another order"):
        plskit.Decomposition.from_factors(NAMED, W=W, P=d.P, T=d.T)


@pytest.mark.parametrize(
    "labels",
    [
        *(
            np.array([gap, *"uv" * 14, "u"], np.dtypes.StringDType(na_object=gap))
            for gap in (np.nan, None, pd.NA)
        ),
        pa.array([None, *"uv" * 14, "u"]).dictionary_encode(),
        pa.chunked_array([pa.array([None, *"uv" * 14, "u"]).dictionary_encode()]),
        pl.Series([None, *"uv" * 14, "u"], dtype=pl.Categorical),
    ],
)
def test_a_missing_label_joins_no_class(labels):
    with pytest.raises(ValueError, match="labels is missing at row 0"):
        plskit.classify(X, labels)

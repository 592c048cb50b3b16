"""Bad input gets an error with the place and the remedy, and labels reach the results."""

import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import regression, spectra
from scipy import sparse

import plskit

X, y = regression()
NAMES = list("abcdef")


def damaged(value, dtype=float, M=X):
    M = M.astype(dtype)
    M[17, 2] = value
    return M


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": damaged(np.nan)}, '1 missing value, at row 17, column 2. Pass missing="skip"'),
        ({"X": damaged(np.inf), "missing": "skip"}, "infinite value, at row 17, column 2"),
        ({"X": damaged(None, object)}, "missing value, at row 17, column 2"),
        ({"X": damaged("n/a", object)}, "text: n/a at row 17, column 2"),
        ({"X": damaged("n/a", object).tolist()}, "text: n/a at row 17, column 2"),
        ({"X": damaged(1j, complex)}, "complex numbers: 1j at row 17, column 2"),
        ({"X": np.ma.masked_equal(damaged(-99), -99)}, "missing value, at row 17, column 2"),
        ({"X": list(np.ma.masked_equal(damaged(-99), -99))}, "missing value, at row 17"),
        ({"X": sparse.coo_array(damaged(np.nan))}, "row 17, column 2. A sparse X cannot have gaps"),
        ({"X": X.astype("datetime64[s]")}, "datetime64 values"),
        ({"X": [[1, 2], [3]]}, "differ in length"),
        ({"X": X[None]}, r"shape \(1, 30, 6\)"),
        ({"X": X[:1], "Y": y[:1]}, "at least 2 rows"),
        ({"X": X[:, :0]}, "1 column"),
        ({"Y": y[1:]}, "X has 30 rows but Y has 29"),
        ({"Y": damaged(np.nan)[:, 2]}, "Y has 1 missing value, at row 17\\."),
        ({"Y": ["a"] * 30}, "use classify"),
        ({"weights": -np.arange(30)}, "negative at row 1"),
        ({"weights": np.zeros(30)}, "0 of its rows have a positive weight"),
        ({"weights": np.ones(3)}, "weights has 3"),
        ({"scale": "auto"}, "False, True, 'pareto'"),
        ({"missing": "drop"}, "'raise', 'skip'"),
        ({"solver": "svd"}, "'auto', 'power'"),
        ({"n_components": -1}, "at least 0"),
    ],
)
@pytest.mark.parametrize("fit", [plskit.pls, plskit.pcr])
def test_bad_values_are_refused_with_place_and_remedy(fit, arguments, message):
    with pytest.raises(ValueError, match=message):
        fit(**{"X": X, "Y": y, "n_components": 2} | arguments)


@pytest.mark.parametrize(
    "arguments",
    [
        {"X": None},
        {"X": "file.csv"},
        {"n_components": 2.5},
        {"n_components": True},
        {"scaled": 1},
        {"preprocess": [len]},
        {"preprocess": [plskit.preprocess.SNV]},
    ],
)
def test_wrong_types_raise_type_error(arguments):
    with pytest.raises(TypeError):
        plskit.pcr(**{"X": X, "Y": y, "n_components": 2} | arguments)


def test_a_gap_in_a_large_x_is_found_and_placed():
    big, Y = spectra(6000, 100)
    big[5900, 7] = big[5950, 1] = np.nan
    for call in (
        lambda: plskit.pls(big, Y, 2),
        lambda: plskit.pls(big[:50], Y[:50], 2).predict(big),
    ):
        with pytest.raises(ValueError, match="2 missing values, the first at row 5900, column 7"):
            call()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("name", ["predict", "transform"])
def test_new_rows_are_checked_even_where_the_coefficient_is_zero(order, name):
    call = getattr(plskit.pls(np.c_[X[:, :2], np.ones(30), X[:, 3:]], y, 2).model, name)
    with pytest.raises(ValueError, match="X has 1 column but the model was fitted on 6"):
        call(X[:, :1])
    for value in (np.nan, np.inf):
        with pytest.raises(ValueError, match="row 17, column 2"):
            call(np.asarray(damaged(value), order=order))


def test_no_rows_give_no_predictions():
    model = plskit.calibrate(X, y).model
    assert model.predict(X[:0]).shape == model.assess(X[:0]).value.shape == (0,)


@pytest.mark.filterwarnings("ignore:Gross outliers")  # MSC makes some of simulated rows
@pytest.mark.parametrize("shape", [(30, 6), (3000, 200)])
def test_the_callers_arrays_are_never_written_to(shape):
    A, B = spectra(*shape, 2)
    weights, A = np.linspace(0.5, 2, len(A)), np.asfortranarray(A)
    for M in (A, B, weights):
        M.flags.writeable = False
    for options in ({}, {"solver": "power"}, {"preprocess": [plskit.preprocess.MSC()]}):
        cal = plskit.calibrate(
            A, B, n_components=2, max_components=2, folds=2, scale=True, weights=weights, **options
        )
        assert cal.assess(A).value.shape == B.shape


@pytest.mark.parametrize("library", [pd, pl])
def test_columns_are_matched_by_name(library):
    frame = library.DataFrame(dict(zip(NAMES, X.T, strict=True)))
    Y = library.DataFrame({"fat": y, "water": X[:, 0] + X[:, 1]})
    cal = plskit.calibrate(frame, Y)
    assert (cal.model.x_names, cal.model.y_names) == (tuple(NAMES), ("fat", "water"))
    assert "RMSECV water" in str(cal.cv)
    shuffled = library.DataFrame({"note": ["x"] * 30} | {name: frame[name] for name in NAMES[::-1]})
    assert_allclose(cal.predict(shuffled), cal.predict(X))
    assert_allclose(cal.report(frame, Y[["water", "fat"]]).rmsep, cal.report().rmsec)
    assert plskit.pls(frame, Y["fat"], 2).y_names == ("fat",)
    with pytest.raises(ValueError, match="lacks 2 of the columns needed: 'b', 'f'"):
        cal.predict(frame[["a", "c", "d", "e"]])


def test_float_and_row_labels_reach_results_and_errors():
    frame = pd.DataFrame(
        X.copy(), columns=np.linspace(900, 905, 6), index=[f"s{i}" for i in range(30)]
    )
    cal = plskit.calibrate(frame, pd.Series(y, frame.index))
    assert cal.model.x_names == (900.0, 901.0, 902.0, 903.0, 904.0, 905.0)
    assert_array_equal(cal.outliers().rows, frame.index)
    assert_array_equal(cal.assess(frame[3:5]).rows, ["s3", "s4"])
    assert_allclose(cal.predict(frame.iloc[3, ::-1]), cal.predict(X[3]))
    frame.iloc[17, 2] = np.nan
    with pytest.raises(ValueError, match="row 's17', column 902.0"):
        cal.predict(frame)


@pytest.mark.parametrize("name", ["Y", "weights", "groups", "folds"])
def test_row_indexes_that_differ_are_refused(name):
    values = pd.Series(np.arange(30) // 3, index=np.arange(30)[::-1])
    with pytest.raises(ValueError, match=f"X and {name} have different row indexes"):
        plskit.cross_validate(**{"X": pd.DataFrame(X), "Y": y, name: values})


def test_repeated_names_are_matched_only_in_their_original_order():
    frame = pd.DataFrame(X, columns=list("aabcde"))
    d = plskit.pls(frame, y, 2)
    assert_allclose(d.predict(frame), d.predict(X))
    with pytest.raises(ValueError, match="'a' names more than one"):
        d.predict(frame.iloc[:, ::-1])


@pytest.mark.parametrize(
    "column",
    [
        pd.date_range("2020", periods=30),
        pd.to_timedelta(range(30)),
        ["1"] * 30,
        pd.Categorical([1] * 30),
        pd.Series(["a"] * 30, dtype=object),
    ],
)
def test_date_text_and_categorical_columns_are_refused_by_name(column):
    with pytest.raises(ValueError, match="'when'"):
        plskit.pls(pd.DataFrame(X).assign(when=column), y, 2)


@pytest.mark.parametrize("dtype", [pl.Date, pl.String, pl.Datetime])
def test_such_polars_columns_are_refused_too(dtype):
    with pytest.raises(ValueError, match="'when'"):
        plskit.pls(pl.DataFrame(X).with_columns(when=pl.Series(range(30)).cast(dtype)), y, 2)


def test_nullable_types_work_and_their_gaps_are_missing():
    columns = {"n": [None, *range(29)], "flag": [True, None, False] * 10, "x": X[:, 0].tolist()}
    expected = plskit.pls(
        np.array(list(columns.values()), dtype=float).T, y, 2, missing="skip"
    ).coef
    for frame in (
        pd.DataFrame(columns).convert_dtypes(),
        pd.DataFrame(columns),
        pl.DataFrame(columns),
    ):
        assert_allclose(plskit.pls(frame, y, 2, missing="skip").coef, expected)
        with pytest.raises(ValueError, match="row 0, column 'n'"):
            plskit.pls(frame, y, 2)


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.delitem(sys.modules, "plskit.strategies", raising=False)
    monkeypatch.setitem(sys.modules, "hypothesis", None)
    with pytest.raises(ImportError, match="pip install 'hypothesis'"):
        __import__("plskit.strategies")

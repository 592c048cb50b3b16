"""Tables as people save them give the clean result, or a message that names the cause."""

import io
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import spectra
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

import plskit
from plskit.preprocess import MSC, SNV, Columns, Log

AXIS = np.arange(950.0, 1070, 4)
X, Y = spectra(40, 30)
X, y = (0.1 * X + np.linspace(1, 3, 30)).round(6), pd.Series(Y[:, 0], name="oil")
FRAME = pd.DataFrame(X, columns=AXIS)
MODEL = plskit.pls(FRAME, y, 3).model


def through_csv(frame=FRAME, above="", reader=pd.read_csv, **options):
    return reader(io.StringIO(above + frame.to_csv(**{"index": False} | options)))


def with_cell(value):
    frame = FRAME.astype(object)
    frame.iloc[7, 3] = value
    return frame


SAVED = {
    "semicolons": (through_csv(sep=";"), 'sep=";"'),
    "tabs": (through_csv(sep="\t"), r'sep="\\t"'),
    "semicolons and decimal commas": (through_csv(sep=";", decimal=","), 'sep=";"'),
    "decimal commas": (through_csv(decimal=","), 'decimal=","'),
    "a title": (through_csv(above="Oil, batch 3" + "," * 28 + "\n"), "skiprows="),
    "a bare title": (through_csv(above="Oil\n"), "skiprows="),
    "a word": (through_csv(with_cell("#DIV/0!")), r"#DIV/0! at row 7, column '?962"),
    "a word in polars": (
        through_csv(with_cell("x"), reader=pl.read_csv),
        "x at row 7, column '?962",
    ),
    "pd.NA": (with_cell(pd.NA), "missing value, at row 7"),
    "empty rows": (FRAME.reindex(range(43)), "3 of its rows are empty"),
}


@pytest.mark.parametrize(("frame", "cause"), SAVED.values(), ids=SAVED)
def test_a_misread_table_is_refused_with_its_cause(frame, cause):
    with pytest.raises(ValueError, match=cause):
        plskit.calibrate(frame, y.reindex(range(len(frame))).to_numpy())
    with pytest.raises(ValueError, match=cause):
        MODEL.predict(frame)


SHORT = FRAME.iloc[20:, 2:-5]
PREPARED = {
    "row numbers": (through_csv(index=True), "'Unnamed: 0' seems to hold the numbers of the rows"),
    "a counter": (FRAME.assign(run=range(1, 41)), "'run' seems to hold the numbers"),
    "the response": (FRAME.assign(oil=y), "'oil' is the response itself"),
    "an empty column": (FRAME.assign(notes=np.nan), "empty: 'notes'"),
    "sample names": (FRAME.assign(name="a"), "not real numbers: 'name'"),
    "two axes": (pd.concat([FRAME[:20], FRAME[20:].set_axis(AXIS + 0.01, axis=1)]), "two files"),
    "two spellings": (pd.concat([FRAME[:20], FRAME[20:].rename(columns=str)]), "two files"),
    "two ranges": (pd.concat([FRAME[:20], SHORT]), r"Columns\(between=\(958, 1046\)\)"),
    "samples in columns": (FRAME.T, "transpose"),
}


@pytest.mark.parametrize(("frame", "cause"), PREPARED.values(), ids=PREPARED)
@pytest.mark.parametrize("steps", [(), SNV()])
def test_a_badly_prepared_table_is_refused_with_its_cause(frame, cause, steps):
    with pytest.raises(ValueError, match=cause):
        plskit.calibrate(frame, y, preprocess=steps)


def test_the_remedies_work_and_skipping_gaps_hides_nothing():
    shared = [Columns(between=(958, 1046)), SNV()]
    expected = plskit.pls(FRAME, y, 3, preprocess=shared).predict(X)
    for name in "two ranges", "the response", "row numbers":
        assert_allclose(
            plskit.pls(PREPARED[name][0], y, 3, preprocess=shared).predict(FRAME), expected
        )
    with pytest.raises(ValueError, match="two files"):
        plskit.pls(PREPARED["two axes"][0], y, 3, missing="skip")


@pytest.mark.parametrize("table", [FRAME.T, X.T, FRAME.T.reset_index()])
def test_samples_in_columns_are_named_at_prediction(table):
    with pytest.raises(ValueError, match="in columns"):
        MODEL.predict(table)


def test_other_containers_give_the_clean_result():
    text = FRAME.rename(columns=str)
    decimals = pa.table({name: [Decimal(f"{v:.6f}") for v in text[name]] for name in text})
    for table in (
        through_csv(),
        FRAME.convert_dtypes(),
        decimals,
        decimals.to_pandas(types_mapper=pd.ArrowDtype),
        pl.from_arrow(decimals).lazy(),
        FRAME.set_axis(pd.Index(range(40), dtype="UInt8")),
    ):
        assert_allclose(plskit.pls(table, dd.from_pandas(y, 2), 3).coef, MODEL.coef)
        assert_allclose(MODEL.predict(table), MODEL.predict(X))
    with pytest.raises(ValueError, match="missing values, the first at row 1"):
        plskit.pls(X, [1.0, pd.NA] * 20, 2)
    with pytest.raises(TypeError, match=r"Pass an instance: KFold\(\)"):
        plskit.calibrate(X, y, folds=KFold)


@pytest.mark.parametrize(("usual", "stray"), [("ripe", "ripe "), (1, "1"), ("2", 2.0)])
def test_classes_that_differ_by_spaces_or_type_are_one(usual, stray):
    labels = np.array([usual if value > 0 else "green" for value in y], dtype=object)
    expected = plskit.classify(X, labels, n_components=2)
    labels[np.flatnonzero(y > 0)[:4]] = stray
    found = plskit.classify(X, labels, n_components=2)
    assert_array_equal(found.predict(X), expected.predict(X))
    assert_array_equal(found.report(X, labels).confusion.sum(axis=1), found.confusion.sum(axis=1))


def test_blank_classes_are_missing_and_letter_case_counts():
    with pytest.raises(ValueError, match="missing at row 2: it is blank"):
        plskit.classify(X, ["a", "b", " ", "a"] * 10)
    with pytest.warns(UserWarning, match="'AA', 'Aa' differ only by letter case"):
        assert len(plskit.classify(X, ["AA", "Aa", "b", "b"] * 10, n_components=1).classes) == 3


@pytest.mark.parametrize("steps", [[SNV()], [Log(), MSC()], [StandardScaler(), SNV()]])
@pytest.mark.parametrize("copies", [1, 600])
def test_a_row_that_cannot_be_scored_never_takes_its_batch_down(steps, copies):
    d = plskit.pls(FRAME, y, 3, preprocess=steps)
    batch = pd.DataFrame(np.tile(X, (copies, 1)), columns=AXIS)
    expected = d.assess(batch)
    batch.iloc[5, 7] = np.nan
    batch.iloc[-1, 0] = np.inf
    batch.iloc[3] = X.mean(axis=0) if len(steps) == 2 and not isinstance(steps[0], Log) else 0
    batch[AXIS[2]] = batch[AXIS[2]].astype(object)
    batch.iloc[9, 2] = "saturated"
    new = d.assess(batch)
    bad = np.isnan(new.value)
    assert {5, 9, len(batch) - 1} <= set(np.flatnonzero(bad)) <= {3, 5, 9, len(batch) - 1}
    assert not new.in_domain[bad].any()
    assert new.reason[5].startswith("cannot be scored: missing")
    assert_allclose(new.upper[~bad], expected.upper[~bad])
    assert np.isnan(d.assess(np.full(30, np.nan)).value).all()
    with pytest.raises(ValueError, match="row"):
        d.predict(batch)

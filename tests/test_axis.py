"""Headers match whatever their spelling, and filters follow the axis."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from oracle import spectra
from scipy.signal import savgol_filter

import plskit
from plskit._data import axis, numerals
from plskit.preprocess import EMSC, SNV, Baseline, Columns, Detrend, Log, Resample, SavitzkyGolay

AXIS = np.arange(950.0, 1190, 4)
X, Y = spectra(50, 60)
X = 0.1 * X + np.linspace(1, 3, 60)
FRAME = pd.DataFrame(X, columns=AXIS)
MODEL = plskit.pls(FRAME, Y, 4).model
FILTERS = [SavitzkyGolay(7, 2, 1), Detrend(2), Baseline(100)]


@pytest.mark.parametrize(
    "spelling",
    [
        "{:.1f}",
        "{:.0f}",
        " {:.2f}",
        "{:.0f} nm",
        "X{:.0f}",
        "{:,.0f}",
        "{:.0f},0",
        "{:.3e}",
        "{:g} (nm)",
    ],
)
def test_headers_match_whatever_their_spelling_and_order(spelling):
    other = FRAME.set_axis([spelling.format(w) for w in AXIS], axis=1).iloc[:, ::-1]
    assert_allclose(MODEL.predict(other.assign(note="x")), MODEL.predict(X))
    assert_allclose(plskit.pls(other, Y, 4).predict(FRAME), MODEL.predict(X))


def test_headers_match_to_the_digits_of_the_coarser(meat):
    exact = pd.DataFrame(meat.X, columns=meat.wavelengths)
    model = plskit.pls(exact, meat.Y, 3)
    for labels in *(meat.wavelengths.round(d) for d in (0, 1, 3)), meat.wavelengths.astype("f4"):
        assert_allclose(model.predict(exact.set_axis(labels, axis=1)), model.predict(exact))
    with pytest.raises(ValueError, match="Resample"):
        model.predict(exact.set_axis(meat.wavelengths + 0.1, axis=1))


def test_another_grid_or_unit_is_refused():
    for shifted in AXIS + 1, AXIS + 4, 2 * AXIS:
        with pytest.raises(ValueError, match="another grid.*Resample"):
            MODEL.predict(FRAME.set_axis(shifted, axis=1))
    in_nm = plskit.pls(FRAME.rename(columns="{:g} nm".format), Y, 2)
    with pytest.raises(ValueError, match="different units"):
        in_nm.predict(FRAME.rename(columns="{:g} cm-1".format))


@pytest.mark.parametrize("label", ["1_2", "x1", "12a", "nan", "inf", "1.2.3", "", "١٢"])
def test_a_name_is_no_number(label):
    assert not axis.written((label, "5")).is_whole


def test_headers_that_were_seen_before_are_not_parsed_again(monkeypatch):
    other = FRAME.rename(columns="{:.3f}".format)
    expected = MODEL.predict(other)
    monkeypatch.delattr(numerals, "_NUMBER")
    assert_allclose(MODEL.predict(other.copy()), expected)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
def test_a_model_needs_only_the_columns_that_it_uses(library):
    ranges = Columns(between=[(1000, 1040), (1100, 1120)])
    for steps in [ranges, SNV()], [Log(), SavitzkyGolay(3, 1), ranges]:
        d = plskit.pls(FRAME, Y, 3, preprocess=steps)
        part = library(FRAME.loc[:, 990:1130].rename(columns=str))
        assert_allclose(d.assess(part).upper, d.assess(X).upper)
        assert_allclose(d.predict(part), d.predict(X))
    with pytest.raises(ValueError, match="lacks"):
        plskit.pls(FRAME, Y, 3, preprocess=[SNV(), ranges]).predict(part)


def test_between_includes_ends_that_were_float32():
    frame = FRAME.set_axis((AXIS / 10 + 0.01).astype("f4"), axis=1)
    assert Columns(between=(95.41, 96.21)).fit_transform(frame).shape == (50, 3)


@pytest.mark.parametrize("step", [*FILTERS, EMSC()], ids=repr)
def test_the_order_of_the_columns_does_not_matter(step):
    text = FRAME.rename(columns="{:.0f}".format)
    for jumbled in text[sorted(text.columns)], text.iloc[:, ::-1]:
        found = pd.DataFrame(step.fit_transform(jumbled), columns=jumbled.columns)
        assert_allclose(found[text.columns], step.fit_transform(X), atol=1e-10)


@pytest.mark.parametrize("step", FILTERS, ids=repr)
def test_each_stretch_is_filtered_alone(step, tmp_path):
    kept = np.r_[0:25, 35:60]
    apart = np.c_[step.fit_transform(X[:, :25]), step.fit_transform(X[:, 35:])]
    expected = plskit.pls(apart, Y, 3).predict(apart)
    for given, steps in (X, [Columns(kept), step]), (FRAME.iloc[:, kept[::-1]], [step]):
        d = plskit.pls(given, Y, 3, preprocess=steps)
        plskit.save(d, tmp_path / "m.json")
        assert_allclose(plskit.load(tmp_path / "m.json").predict(given), expected)
        if step.affine:
            assert_allclose(np.asarray(given) @ d.coef + d.intercept, expected)


def test_thinned_or_rounded_axes_are_one_even_stretch():
    step = FILTERS[0]
    expected = savgol_filter(X[:, ::2], 7, 2, 1)
    rounded = FRAME.set_axis((1000 + 2.05 * np.arange(60)).round(1), axis=1)
    assert_allclose(step.fit_transform(rounded.iloc[:, ::2]), expected, atol=1e-12)
    found = plskit.pca(X, 2, preprocess=[Columns(slice(None, None, 2)), step])
    assert_allclose(found.T, plskit.pca(expected, 2).T, atol=1e-10)


def test_a_short_stretch_is_named():
    with pytest.raises(ValueError, match=r"from column 1102.0 to column 1110.0, which has 3"):
        plskit.pls(
            FRAME, Y, 2, preprocess=[Columns(between=[(950, 1050), (1100, 1110)]), FILTERS[0]]
        )


@pytest.mark.parametrize("places", [1e7 / np.linspace(4000, 9000, 60), np.r_[0:60:2, 60:180:4]])
def test_filters_are_right_on_an_uneven_axis(places):
    line = pd.DataFrame([3 + 0.5 * places], columns=places)
    assert_allclose(SavitzkyGolay(7, 2, 1).fit_transform(line), 0.5 * np.ptp(places) / 59)
    for step in Detrend(1), Baseline():
        assert_allclose(step.fit_transform(line), 0, atol=1e-4)


def test_resample_lets_a_model_take_any_axis_that_covers_it(tmp_path):
    target = np.arange(960.0, 1170, 5)
    expected = np.array([np.interp(target, AXIS, row) for row in X])
    d = plskit.pls(FRAME.iloc[:, ::-1], Y, 3, preprocess=[Resample(target), SavitzkyGolay(5, 2)])
    assert_allclose(Resample(target).fit_transform(FRAME), expected)
    assert_allclose(X[:, ::-1] @ d.coef + d.intercept, d.predict(FRAME))
    plskit.save(d, tmp_path / "m.json")
    model = plskit.load(tmp_path / "m.json")
    assert_allclose(
        model.predict(pd.DataFrame(expected, columns=target).assign(id="a")), d.predict(FRAME)
    )
    assert_allclose(model.predict(X[:, ::-1]), d.predict(FRAME))
    for part in FRAME.iloc[:, 5:], FRAME.drop(columns=AXIS[20:30]):
        with pytest.raises(ValueError, match="never extrapolates"):
            model.predict(part)
    with pytest.raises(ValueError, match="needs to know the axis"):
        Resample(target).fit(X)

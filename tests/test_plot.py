"""Plots draw the numbers of the results, on the axes given."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import spectra

import plskit
from plskit import plot

X, Y = spectra(60, 40, 2)
WAVELENGTHS = np.linspace(1100, 2500, 40)
CAL = plskit.calibrate(
    pd.DataFrame(X, columns=WAVELENGTHS), pd.DataFrame(Y, columns=["a", "b"]), n_components=4
)


@pytest.fixture(autouse=True)
def never_shown(monkeypatch):
    monkeypatch.setattr(plt, "show", pytest.fail)
    yield
    plt.close("all")


@pytest.mark.parametrize("name", sorted(set(plot.__all__) - {"overview", "confusion"}))
def test_each_plot_returns_the_axes_given(name):
    ax = plt.subplots()[1]
    assert getattr(plot, name)(CAL, ax=ax) is ax
    assert ax.has_data()
    assert len(plt.get_fignums()) == 1


def test_plots_show_the_results_numbers():
    assert_allclose(
        plot.loadings(CAL, 2).lines[0].get_xydata(), np.c_[WAVELENGTHS, CAL.model.P[:, 1]]
    )
    assert_allclose(plot.importance(CAL).lines[0].get_ydata(), plskit.vip(CAL))
    assert_allclose(plot.coefficients(CAL, response="b").lines[0].get_ydata(), CAL.coef[:, 1])
    assert_allclose(
        plot.predicted(CAL).collections[0].get_offsets(),
        np.c_[Y[:, 0], CAL.cv.predictions[4, :, 0]],
    )
    assert plot.validation(CAL).lines[-1].get_xdata()[0] == 4
    assert plot.influence(CAL, X).lines[0].get_xdata()[0] == CAL.assess(X).t2_limit
    ellipse, two = plot.scores(CAL).patches[0], CAL.decomposition.truncate(2)
    outside = np.hypot(*(2 * two.T / [ellipse.width, ellipse.height]).T) > 1
    assert outside.tolist() == list(plskit.distances(two).t2 > plskit.limits.t2_beta(len(X), 2))
    points = plot.s_plot(plskit.opls(X, Y[:, 0], 2)).collections[0].get_offsets()
    t = plskit.opls(X, Y[:, 0], 2).T[:, 0]
    assert_allclose(points.T, [np.cov(t, X.T)[0, 1:], np.corrcoef(t, X.T)[0, 1:]])


@pytest.mark.parametrize("count", [0, 1, 3])
def test_the_overview_draws_every_kind_of_result_with_labels_as_plain_text(count):
    odd = r"$5_a\x$"  # an error, if it were parsed as mathematics
    frame = pd.DataFrame(
        X[:, :3], columns=[odd, "_b", "c"], index=[odd + str(i) for i in range(60)]
    )
    y = pd.Series(Y[:, 0], frame.index, name=odd)
    clf = plskit.classify(frame, np.where(y > 0, odd, "_low"), n_components=count, method="opls")
    for result in (
        plskit.calibrate(frame, y, n_components=count),
        clf,
        plskit.pca(frame, count),
        plskit.pcr(frame, y, count),
    ):
        plot.overview(result, frame, y).canvas.draw()
    if count:
        assert [text.get_text() for text in plot.scores(clf).get_legend().get_texts()][1:] == [
            odd,
            "_low",
        ]
        assert plot.scores(clf).get_xlabel().startswith("predictive" if count > 1 else "row")


def test_wrong_requests_get_clear_errors():
    with pytest.raises(ValueError, match="from 1 to 4"):
        plot.scores(CAL, (1, 5))
    with pytest.raises(ValueError, match="one of 'a', 'b'"):
        plot.predicted(CAL, response="fat")
    with pytest.raises(TypeError, match="needs the training rows"):
        plot.scores(CAL.model)


@pytest.mark.parametrize("first", [[], [plskit.preprocess.SNV()]])
def test_raw_wavelengths_follow_a_choice_of_columns(first):
    cal = plskit.calibrate(
        X, Y, n_components=2, preprocess=[*first, plskit.preprocess.Columns(slice(5))]
    )
    importance = plot.overview(cal, wavelengths=WAVELENGTHS).axes[-1]
    assert_allclose(importance.lines[0].get_xdata(), WAVELENGTHS[:5])

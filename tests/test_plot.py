"""Plots draw the numbers of the results, on the axes given."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import spectra

import plskit
from plskit import plot
from plskit.preprocess import Columns, Resample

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


CLF = plskit.classify(X, np.digitize(Y[:, 0], [-1, 1]), n_components=3, search={"keep": [5, 40]})
TAGS = pd.DataFrame(X, pd.date_range("2026-03-01", periods=60, freq="h")).add_prefix("tag ")
ARGUMENTS = {
    "confusion": [CLF],
    "roc": [CLF],
    "search": [CLF],
    "permutation": [plskit.permutation_test(X, Y, 2, n_resamples=19)],
    "control_chart": [CAL, X],
    "contributions": [CAL, X[0]],
}


def texts(artists):
    return [artist.get_text() for artist in artists]


@pytest.mark.parametrize("name", sorted(set(plot.__all__) - {"overview"}))
def test_each_plot_returns_the_axes_given(name):
    figure, ax = plt.subplots()
    assert getattr(plot, name)(*ARGUMENTS.get(name, [CAL]), ax=ax) is ax
    assert ax.has_data()
    assert plt.get_fignums()[-1] == figure.number
    figure.canvas.draw()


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
    assert plot.validation(CAL).lines[2].get_xdata()[0] == 4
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


@pytest.mark.parametrize(
    ("names", "as_bars"),
    [
        (TAGS.columns, True),
        ([f"X{j}" for j in range(1, 41)], True),
        (np.random.default_rng(0).choice(50_000, 40, replace=False), True),
        (range(40), False),
        ([f"X{j}" for j in range(1100, 1180, 2)], False),
    ],
)
def test_named_variables_get_ranked_bars_and_wavelengths_a_line(names, as_bars):
    d = plskit.pls(pd.DataFrame(X, columns=names), Y, 3)
    assert len(plot.importance(d).patches) == 20 * as_bars
    ax, order = plot.importance(d, top=5), np.argsort(-plskit.vip(d))[:5]
    assert texts(ax.get_yticklabels()) == [str(names[j]) for j in order]
    assert_allclose([bar.get_width() for bar in ax.patches], plskit.vip(d)[order])


def test_coefficients_of_scaled_tags_do_not_depend_on_their_units():
    def widths(frame):
        cal = plskit.calibrate(frame, Y[:, 0], n_components=3, scale=True)
        return [bar.get_width() for bar in plot.coefficients(cal).patches]

    assert_allclose(widths(TAGS), widths(TAGS * np.geomspace(1e-3, 1e3, 40)), rtol=1e-6)


def test_a_quantity_gets_a_colour_bar_and_classes_get_ellipses():
    for labels in Y[:, 0], TAGS.index, TAGS.index.tz_localize("UTC"):
        ax = plot.scores(CAL, labels=labels, X=X[:5])
        assert len(ax.figure.axes) == 2
        assert texts(ax.get_legend().get_texts()) == ["95% T² limit", "new"]
    assert_allclose(ax.lines[0].get_xydata(), CAL.transform(X[:5])[:, :2])

    Z = np.random.default_rng(0).normal(size=(2000, 2)) @ [[2, 1], [0, 1]]
    d, labels = plskit.pca(Z, 2), np.arange(2000) % 2
    ellipse = plot.scores(d, labels=labels, level=0.8).patches[1]
    on_unit_circle = ellipse.get_patch_transform().inverted().transform(d.T[labels == 0])
    assert np.mean(np.hypot(*on_unit_circle.T) < 1) == pytest.approx(0.8, abs=0.03)


def test_the_errors_are_shown_and_many_rows_get_no_error_bars():
    few, many = (plot.predicted(CAL, X[:k], Y[:k]) for k in (10, 60))
    assert (len(few.containers), len(many.containers)) == (1, 0)
    assert f"RMSEP {CAL.report(X, Y).rmsep[0]:.3g}" in texts(many.get_legend().get_texts())[1]
    held_out = CAL.cv.predictions[4, :, 0]
    points = plot.residuals(CAL).collections[0].get_offsets()
    assert_allclose(points, np.c_[held_out, Y[:, 0] - held_out])


def test_the_first_point_does_not_flatten_the_validation_curve(meat):
    cv = plskit.cross_validate(meat.X, meat.Y[:, 1])
    low, high = plot.validation(cv).get_ylim()
    assert low < cv.rmse.min() < high < cv.rmse[0] / 3


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_monitoring_plots_take_times_and_log_axes(zone):
    monitor, later = plskit.pca(TAGS, 3), TAGS.tz_localize(zone)
    later.iloc[40:, 7] += 5
    new = monitor.assess(later, 0.99)
    ax = plot.control_chart(monitor, later, level=0.99)
    assert_allclose(ax.lines[1].get_ydata(), new.spe / new.spe_limit)
    assert len(ax.lines[-1].get_xdata()) == np.count_nonzero(~new.in_domain) >= 20
    ax.figure.canvas.draw()
    assert max(map(len, texts(ax.get_xticklabels()))) < 8
    assert texts(plot.contributions(monitor, later[40:]).get_yticklabels())[0] == "tag 7"

    figure, ax = plt.subplots(subplot_kw={"xscale": "log", "yscale": "log"})
    plot.influence(monitor, later, ax=ax)
    figure.canvas.draw()


def test_spectra_are_shown_raw_and_processed_with_their_range():
    steps = [plskit.preprocess.SavitzkyGolay(7, 2, 1), plskit.preprocess.Columns(slice(10, 20))]
    d = plskit.pls(X, Y, 2, preprocess=steps)
    raw, processed = plot.spectra(d, X, wavelengths=WAVELENGTHS)
    assert_allclose(raw.collections[0].get_segments()[3], np.c_[WAVELENGTHS, X[3]])
    expected = np.c_[WAVELENGTHS, steps[0].transform(X[3])][10:20]
    assert_allclose(processed.collections[0].get_segments()[3], expected)
    (span,) = raw.patches
    is_shaded = np.abs(WAVELENGTHS - span.get_center()[0]) < span.get_width() / 2
    assert np.flatnonzero(is_shaded).tolist() == list(range(10, 20))


def test_roc_search_and_permutation_show_the_results_numbers():
    areas = [np.trapezoid(*line.get_xydata().T[::-1]) for line in plot.roc(CLF).lines[:3]]
    assert np.mean(areas) == pytest.approx(CLF.auc)
    widths = [bar.get_width() for bar in plot.search(CLF).patches]
    assert_allclose(widths, CLF.search.balanced_error)
    ax = plot.permutation(*ARGUMENTS["permutation"])
    assert sum(bar.get_height() for bar in ax.patches) == 19
    with pytest.raises(TypeError, match="has no search"):
        plot.search(CAL)


@pytest.mark.parametrize("first", ["Columns", "Resample"])
def test_raw_spectra_are_drawn_as_given_and_shaded_on_the_models_axis(first):
    frame, ends = pd.DataFrame(X, columns=WAVELENGTHS), WAVELENGTHS[[10, 19]]
    steps = {"Columns": Columns(between=ends), "Resample": Resample(WAVELENGTHS[10:20])}
    raw, _ = plot.spectra(plskit.pls(frame, Y, 2, preprocess=steps[first]), frame.iloc[:, ::-1])
    assert_allclose(raw.collections[0].get_segments()[3], np.c_[WAVELENGTHS, X[3]])
    assert raw.patches[0].get_center()[0] == pytest.approx(ends.mean())


def test_the_band_of_the_predictions_follows_the_prediction():
    rng = np.random.default_rng(0)
    Z = rng.uniform(0, 1, (400, 2))
    cal = plskit.calibrate(Z, 10 * Z[:, 0] + (0.1 + 2 * Z[:, 0]) * rng.normal(size=400))
    inside = [
        ax.collections[1].get_paths()[0].contains_points(ax.collections[0].get_offsets())
        for ax in (plot.predicted(cal), plot.residuals(cal))
    ]
    assert np.count_nonzero(inside[0] != inside[1]) <= 2


def test_the_features_of_a_kernel_are_not_called_variables():
    d = plskit.pls(X, Y, 2, preprocess=plskit.preprocess.RBF())
    assert plot.importance(d).get_xlabel().startswith("kernel feature")
    assert "kernel feature" in str(plskit.contributions(d, X[0]))

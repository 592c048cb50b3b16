"""The selectors find the bands that matter, and find nothing in noise."""

import numpy as np
import pandas as pd
import pytest
from coverage_study import quietly
from numpy.testing import assert_allclose, assert_array_equal

import plskit
from plskit.preprocess import Columns
from plskit.select import Intervals, Reliable

each_selector = pytest.mark.parametrize("selector", [Intervals(10), Reliable()], ids=repr)


def bands(seed, n):
    """Two bands carry y. Every channel away from them is interference."""
    rng = np.random.default_rng(seed)
    y = rng.normal(size=n)
    signal = np.exp(-(((np.arange(120)[:, None] - [30, 90]) / 3) ** 2)).sum(axis=1)
    X = y[:, None] * signal + rng.normal(size=(n, 120)) * np.where(signal > 0.01, 0.2, 1.5)
    return X, y


@each_selector
def test_selection_lowers_the_test_error_by_a_fifth(selector):
    ratios = []
    for seed in range(3):
        X, y = bands(seed, 360)
        chosen, plain = (
            quietly(plskit.calibrate, X[:60], y[:60], preprocess=steps) for steps in (selector, ())
        )
        ratios.append(chosen.report(X[60:], y[60:]).rmsep / plain.report(X[60:], y[60:]).rmsep)
        assert chosen.selected[[30, 90]].any()
    assert np.mean(ratios) < 0.8


@each_selector
def test_selection_inside_the_folds_finds_nothing_in_noise_and_outside_it_does(selector):
    inside, outside = [], []
    for rng in map(np.random.default_rng, range(6)):
        X, y = rng.normal(size=(40, 200)), rng.normal(size=40)
        inside.append(plskit.cross_validate(X, y, 2, preprocess=selector).q2[2])
        outside.append(plskit.cross_validate(selector.fit_transform(X, y), y, 2).q2[-1])
    assert np.mean(inside) < min(0.05, np.mean(outside) - 0.1)


@each_selector
def test_a_selector_is_saved_as_its_columns_and_ranks_them(selector, tmp_path):
    X, y = bands(0, 50)
    frame = pd.DataFrame(X, columns=1100.0 + 2 * np.arange(120))
    cal = plskit.calibrate(frame, y, n_components=2, preprocess=selector)
    plskit.save(cal, tmp_path / "m.json")
    loaded = plskit.load(tmp_path / "m.json")
    (step,) = loaded.steps
    assert isinstance(step, Columns)
    assert_array_equal(step.positions_, np.flatnonzero(cal.selected))
    assert_allclose(loaded.predict(frame.loc[:, cal.selected]), cal.predict(frame))
    ranked = cal.importance()
    assert set(ranked.variable) == set(frame.columns[cal.selected])
    assert ranked.stability[0] > 0.8


@each_selector
def test_a_selector_needs_responses(selector):
    with pytest.raises(ValueError, match="so it needs one"):
        plskit.pca(bands(0, 30)[0], 2, preprocess=selector)

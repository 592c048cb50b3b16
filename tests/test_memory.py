"""Work stays within its budget, and a result past the limit is refused at once."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracle import regression, spectra

import plskit
from plskit._model import file as storage

BUDGET = 256 << 20


@pytest.mark.parametrize(
    ("shape", "folds"),
    [((6000, 40), 10), ((6000, 40), "loo"), ((1500, 1000), 10), ((300, 3000), 50)],
)
@pytest.mark.parametrize("method", ["pls", "pcr"])
def test_many_responses_keep_to_the_budget(peak_memory, shape, folds, method):
    X, Y = spectra(*shape, 200)
    count = 2 if folds == "loo" else 10

    def job():
        cal = plskit.calibrate(X, Y, count, n_components=2, folds=folds, method=method)
        return str(cal), str(cal.cv)

    assert peak_memory(job) < BUDGET + (count + 1) * Y.nbytes


def test_many_classes_keep_to_the_budget(peak_memory):
    rng, labels = np.random.default_rng(0), np.arange(3000) % 1000
    X = rng.normal(size=(1000, 10))[labels] + rng.normal(size=(3000, 10))
    results = 2 * 6 * 3000 * 1000 * 8
    assert peak_memory(lambda: plskit.classify(X, labels, 5, n_components=5)) < BUDGET + results


def test_resampling_many_responses_keeps_to_the_budget(peak_memory):
    X, Y = spectra(2000, 100, 200)
    assert peak_memory(lambda: str(plskit.bootstrap(X, Y, 2))) < BUDGET + 999 * 100 * 200 * 8
    assert peak_memory(lambda: plskit.permutation_test(X, Y, 2, n_resamples=19, folds=2)) < BUDGET


def test_counts_past_the_columns_take_no_memory_until_they_are_read(peak_memory):
    X, Y = regression(20_000, 10, 5)
    assert peak_memory(lambda: str(plskit.calibrate(X, Y, 1000))) < 50e6
    cv = plskit.cross_validate(X[:50], Y[:50], 1000)
    assert_array_equal(cv.predictions[1000], cv.predictions[10])
    assert len(plskit.classify(X[:50], Y[:50, 0] > 0, 30).cv.balanced_error) == 31


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
def test_oversized_requests_are_refused_under_a_cap_on_memory():
    script = """
import resource, numpy as np, plskit, pytest
rng = np.random.default_rng(0)
X, Y = rng.normal(size=(20_000, 1000)), rng.normal(size=(20_000, 50))
resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
for call, remedy in [
    (lambda: plskit.calibrate(X, Y, 1000), "Lower max_components"),
    (lambda: plskit.cross_validate(X[:, :2], Y, 1000).predictions, "Lower max_components"),
    (lambda: plskit.classify(X, Y[:10_000, 0].repeat(2)), "use calibrate"),
    (lambda: plskit.bootstrap(X, Y, 2, n_resamples=10**5), "fewer resamples"),
    (lambda: plskit.bootstrap(X, Y, 2, n_resamples=10**8), "from 2 to 10000000"),
    (lambda: plskit.permutation_test(X, Y, 2, n_resamples=10**8), "from 1 to 10000000"),
    (lambda: plskit.jackknife(X, Y, 2), "fewer resamples or folds"),
]:
    with pytest.raises(ValueError, match=remedy):
        call()
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_one_step_ahead_folds_take_linear_memory_and_equal_refits(peak_memory):
    rng = np.random.default_rng(0)
    X, y, found = rng.normal(size=(3000, 3)), rng.normal(size=3000), []
    folds = plskit.split.forward(3000, 2990)
    assert peak_memory(lambda: found.append(plskit.cross_validate(X, y, 2, folds=folds))) < 60e6
    for row in 10, 1500, 2999:
        expected = plskit.pls(X[:row], y[:row], 2).predict(X[row])
        assert np.allclose(found[0].predictions[2, row], expected)


def test_a_kernel_predicts_narrow_rows_in_blocks(peak_memory):
    X = np.random.default_rng(0).normal(size=(60_000, 2))
    d = plskit.pls(X[:250], X[:250, 0] ** 2, 3, preprocess=plskit.preprocess.RBF())
    for call in d.predict, d.assess:
        assert peak_memory(lambda call=call: call(X)) < 50e6


def test_oversized_requests_are_refused_before_any_work(peak_memory, monkeypatch, tmp_path):
    X = np.random.default_rng(0).normal(size=(260_000, 2))
    kernel = plskit.preprocess.RBF()

    def refused(message, call, *arguments, **options):
        with pytest.raises(ValueError, match=message):
            call(*arguments, **options)

    too_many = partial(refused, "fewer landmarks", plskit.calibrate, X, X.sum(1), preprocess=kernel)
    assert peak_memory(too_many) < 50e6
    refused("wider step", plskit.preprocess.Resample, np.linspace(900, 1000, 4_000_000))
    d = plskit.pls(X[:2000].reshape(100, 40), X[:100, 0] ** 2, 1, preprocess=kernel)
    monkeypatch.setattr(storage, "MAX_BYTES", 50_000)
    monkeypatch.delattr(storage, "model_to_keep")
    refused("the limit of a model file", plskit.save, d, tmp_path / "m.json")

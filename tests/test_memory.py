"""Work stays within its budget, and a result past the limit is refused at once."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracle import regression, spectra

import plskit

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

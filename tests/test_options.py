"""Every option, alone and in pairs, with every method: it equals a plain refit, or is refused."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import error, refit_each_fold, spectra
from scipy import sparse

import plskit
from plskit.preprocess import MSC, SNV

OPTIONS = [
    "weights",
    "scale",
    "groups",
    "row-wise step",
    "learned step",
    "gaps",
    "sparse",
    "labels",
    "saving",
]
COMBINATIONS = [(a,) for a in OPTIONS] + list(itertools.combinations(OPTIONS, 2))
REFUSED = [
    ({"sparse", "row-wise step"}, "make a sparse X dense"),
    ({"sparse", "learned step"}, "make a sparse X dense"),
    ({"sparse", "gaps"}, "sparse X cannot have gaps"),
    ({"gaps", "row-wise step"}, "needs whole spectra"),
    ({"gaps", "learned step"}, "needs whole spectra"),
    ({"gaps", "opls"}, "gaps do not allow"),
]


def run(method, chosen):
    X, Y = spectra(36, 19, seed=3)
    X += 4 * np.linspace(0, 3, 19)  # a common shape, for MSC
    y = 1.0 * (Y[:, 0] > 0) if method == "plsda" else Y[:, 0]
    X[::5, 2] = np.nan if "gaps" in chosen else X[::5, 2]
    options = {"scale": "scale" in chosen, "missing": "skip" if "gaps" in chosen else "raise"}
    options["preprocess"] = [SNV()] * ("row-wise step" in chosen) + [MSC()] * (
        "learned step" in chosen
    )
    counts = np.arange(36) % 4 if "weights" in chosen else np.ones(36, dtype=int)
    given = sparse.csr_array(X) if "sparse" in chosen else X
    if "labels" in chosen and "sparse" not in chosen:
        given = pd.DataFrame(X, columns=[f"x{j}" for j in range(19)])
    result = (plskit.classify if method == "plsda" else plskit.calibrate)(
        given,
        pd.Series(y, name="fat") if "labels" in chosen else y,
        3,
        n_components=3,
        method=method.removesuffix("da"),
        folds=4,
        groups=np.arange(36) // 3 if "groups" in chosen else None,
        weights=counts if "weights" in chosen else None,
        **options,
    )
    return result, given, X, y, counts, options


@pytest.mark.parametrize("chosen", COMBINATIONS, ids=" + ".join)
@pytest.mark.parametrize("method", ["pls", "pcr", "opls", "plsda"])
def test_options_combine_or_are_refused(method, chosen, tmp_path):
    if reasons := [reason for clash, reason in REFUSED if clash <= {method, *chosen}]:
        with pytest.raises(ValueError, match=reasons[0]):
            run(method, chosen)
        return
    result, given, X, y, counts, options = run(method, chosen)
    plain, folds = "pcr" if method == "pcr" else "pls", result.cv.folds

    def refit(rows):
        rows = np.flatnonzero(rows).repeat(counts[rows])
        return getattr(plskit, plain)(X[rows], y[rows], 3, **options)

    assert_allclose(result.decomposition.predict(given), refit(folds >= 0).predict(X), atol=1e-8)
    for test in folds == np.arange(4)[:, None]:
        assert_allclose(result.cv.predictions[3, test], refit(~test).predict(X[test]), atol=1e-8)
    if not options["preprocess"] and "gaps" not in chosen:
        expected = refit_each_fold(X, y, 3, folds, counts, method=plain, scale=options["scale"])
        assert_allclose(result.cv.predictions, expected[..., 0], atol=1e-8)

    # None is silently ignored.
    assert np.all(folds[::3] == folds[1::3]) == ("groups" in chosen)
    if set(chosen) & {"weights", "scale", "row-wise step", "learned step"}:
        assert not np.allclose(
            result.assess(given).t2, run(method, set(chosen) & {"gaps"})[0].assess(X).t2
        )
    if isinstance(given, pd.DataFrame):
        assert error(result.predict(given.iloc[:, ::-1]), result.predict(given)) < 1e-13
    if "saving" in chosen:
        plskit.save(result, tmp_path / "m.json")
        loaded = plskit.load(tmp_path / "m.json")
        assert_array_equal(loaded.predict(given), result.predict(given))
        assert_array_equal(loaded.assess(given).upper, result.assess(given).upper)

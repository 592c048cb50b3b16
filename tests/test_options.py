"""Every option, alone and in pairs, with every method: it equals a plain refit, or is refused."""

import itertools

import numpy as np
import pandas as pd
import pytest
from coverage_study import quietly
from numpy.testing import assert_allclose, assert_array_equal
from oracle import error, refit_each_fold, spectra
from scipy import sparse

import plskit
from plskit.preprocess import EMSC, MSC, RBF, SNV, Baseline, Log, Resample
from plskit.select import Intervals, Reliable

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


AXIS = 1000.0 + 2 * np.arange(19)
STEPS = [EMSC(), Baseline(10), Log(1), Resample(AXIS[1:] - 0.5), RBF(), Intervals(4), Reliable()]
NEWER = {
    "search": {"search": {"scale": [True, "pareto"], "method": ["pcr", "pls"]}},
    "keep": {"keep": 5},
    "repeats": {"repeats": 3},
    "forward": {"folds": plskit.split.forward(48, 3)},
    "transfer": {},
} | {type(step).__name__: {"preprocess": step} for step in STEPS}
OLDER = ["weights", "groups", "gaps", "sparse", "classes", "saving"]
WHOLE_SPECTRA = ["EMSC", "Baseline", "RBF", "Intervals", "Reliable"]
NEWER_REFUSED = (
    {(name, "gaps"): "whole spectra" for name in WHOLE_SPECTRA}
    | {(name, "sparse"): "sparse X dense" for name in WHOLE_SPECTRA}
    | {("keep", "gaps"): "complete rows", ("transfer", "gaps"): "missing value"}
    | {("Resample", "sparse"): "needs to know the axis"}
)


def run_newer(newer, older, tmp_path):
    X, Y = spectra(48, 19, seed=3)
    X += 9 + 4 * np.linspace(0, 3, 19) ** 3
    y = 1.0 * (Y[:, 0] > 0) if older == "classes" else Y[:, 0]
    X[::5, 2] = np.nan if older == "gaps" else X[::5, 2]
    frame = pd.DataFrame(X, columns=AXIS)
    given = sparse.csr_array(X) if older == "sparse" else frame
    weights = np.arange(48) % 4 if older == "weights" else np.ones(48, dtype=int)
    groups = np.arange(48) // (3 if older == "groups" else 1)
    missing = "skip" if older == "gaps" else "raise"
    options = {"folds": 4} | NEWER[newer]
    shared = {"n_components": 3, "missing": missing}
    job = plskit.classify if older == "classes" else plskit.calibrate
    result = quietly(job, given, y, 3, weights=weights, groups=groups, **shared, **options)

    plain = {key: options[key] for key in ("keep", "preprocess") if key in options}
    plain |= result.search.best if result.search else {}

    def refit(rows):
        if newer in ("RBF", "Intervals", "Reliable"):  # to these, a copy is no weight
            own = {"weights": weights[rows], "groups": groups[rows], "folds": 2}
            return quietly(plskit.calibrate, frame.iloc[rows], y[rows], **own, **shared, **plain)
        rows = rows.repeat(weights[rows])
        others = {key: value for key, value in plain.items() if key != "method"}
        fit = getattr(plskit, plain.get("method", "pls"))
        return fit(frame.iloc[rows], y[rows], **shared, **others)

    expected = refit(np.arange(48)).predict(frame)
    assert_allclose(result.decomposition.predict(given), expected, atol=1e-7)
    splits, records = result.cv.design.splits, result.cv.records
    assert len(splits) == {"repeats": 12, "forward": 3}.get(newer, 4)
    for fold, trains in enumerate(splits.multipliers(np.arange(len(splits)))):
        own = splits.record_folds == fold
        test = splits.record_rows[own]
        assert not set(groups[test]) & set(groups[trains > 0])
        expected = refit(np.flatnonzero(trains * weights)).predict(frame.iloc[test])
        assert_allclose(records.predictions[own, 0, 3], expected, atol=1e-7)

    model = result.model
    if newer == "transfer":  # an offset is undone exactly
        shifted = type(given)(X + 0.3) if older == "sparse" else frame + 0.3
        model = plskit.transfer(result, shifted[:12], X_original=given[:12])
        assert_allclose(model.assess(X + 0.3).value, result.assess(X).value, atol=1e-7)
    if older in ("saving", "classes"):
        plskit.save(model, tmp_path / "m.json")
        loaded = plskit.load(tmp_path / "m.json")
        assert_array_equal(loaded.predict(given), model.predict(given))
        assert_array_equal(loaded.assess(given).upper, model.assess(given).upper)


@pytest.mark.parametrize("older", OLDER)
@pytest.mark.parametrize("newer", NEWER)
def test_searches_splits_steps_and_transfer_combine_or_are_refused(newer, older, tmp_path):
    if reason := NEWER_REFUSED.get((newer, older)):
        with pytest.raises(ValueError, match=reason):
            run_newer(newer, older, tmp_path)
    else:
        run_newer(newer, older, tmp_path)

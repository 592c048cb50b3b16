"""How often intervals cover, and good rows are in domain, over random splits of real data."""

import warnings

import numpy as np

import plskit


def replicated(rng, samples, scans, p=200, noise=0.1):
    """Return noise in which each sample is scanned several times, and each row's sample."""
    sample = rng.permutation(np.arange(samples).repeat(scans))
    return rng.normal(size=(samples, p))[sample] + noise * rng.normal(size=(len(sample), p)), sample


def drifting(rng, n, p, memory=0.95):
    """Return p unrelated series of unit variance, which keep `memory` of their last values."""
    series = rng.normal(size=(n, p))
    for i in range(1, n):
        series[i] = memory * series[i - 1] + np.sqrt(1 - memory**2) * series[i]
    return series


def mixtures(rng, n, p, noise):
    X = rng.normal(size=(n, 3)) @ rng.normal(size=(3, p)) + 0.3 * rng.normal(size=(n, p))
    return X, X @ rng.normal(size=p) + noise * rng.normal(size=n)


def batches(rng, days, size):
    """Return X and y of some days in their order. Each day has offsets of its own in both."""
    day, (X, y) = np.arange(days).repeat(size), mixtures(rng, days * size, 40, 0.1)
    return X + 0.25 * rng.normal(size=(days, 40))[day], y + 1.5 * rng.normal(size=days)[day]


def sites(rng, count, size):
    """Return X and y sorted by site. The sites differ more than their samples do."""
    site, (X, y) = np.arange(count).repeat(size), mixtures(rng, count * size, 30, 0.3)
    return X + 2 * rng.normal(size=(count, 30))[site], y / y.std() + rng.normal(size=count)[site]


def data_sets(folder=None):
    """Return X, y and options by name. All but Tecator come from the reference folder."""
    meat = plskit.datasets.tecator()
    distinct = np.sort(np.unique(meat.X, axis=0, return_index=True)[1])
    sets = {"tecator": (meat.X[distinct], meat.Y[distinct, 1], {})}
    if folder is not None:
        fuel, urine = (
            np.load(folder / "data" / f"{name}.npz") for name in ("gasoline", "sacurine")
        )
        sets["gasoline"] = fuel["X"], fuel["Y"][:, 0], {}
        sets["sacurine"] = urine["X"], urine["age"], {"scale": True}
    return sets


def shares(new, y):
    """Return the shares of the rows that are covered, and in domain."""
    return np.mean((new.lower <= y) & (y <= new.upper)), new.in_domain.mean()


def quietly(call, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return call(*arguments, **options)


def coverage(X, y, options, splits=200, rows=None):
    """Return the shares covered and in domain, by the calibration and by the textbook forms."""
    found, rng = [], np.random.default_rng(0)
    for _ in range(splits):
        train, test = np.split(rng.permutation(len(X)), [rows or len(X) * 3 // 4])
        cal = quietly(plskit.calibrate, X[train], y[train], **options)
        textbook = cal.decomposition.with_evidence(cal.decomposition.textbook)
        found.append([shares(model.assess(X[test]), y[test]) for model in (cal, textbook)])
    return np.mean(found, axis=0).ravel()


def dependent_rows(kind, rng):
    """Return 150 training rows, 60 later or new ones, their y, and a y unrelated to X."""
    if kind == "daily batches":
        return *batches(rng, 21, 10), rng.normal(size=21).repeat(10) + rng.normal(size=210)
    if kind == "replicated":
        columns, sample = replicated(rng, 70, 3, p=32)
        columns = columns[np.argsort(sample >= 50, kind="stable")]
    elif kind == "random walk":
        columns = rng.normal(size=(210, 32)).cumsum(axis=0)
    else:
        columns = drifting(rng, 210, 32, memory={"independent": 0, "in time order": 0.95}[kind])
    X, (noise, unrelated) = columns[:, 2:], columns.T[:2]
    return X, X[:, :3].sum(axis=1) + noise, unrelated


def under_dependence(kind, draws=200, **options):
    """Return the shares covered and in domain, and that of false alarms at p ≤ 0.05."""
    found, rng = [], np.random.default_rng(0)
    for _ in range(draws):
        X, y, unrelated = dependent_rows(kind, rng)
        new = quietly(plskit.calibrate, X[:150], y[:150], **options).assess(X[150:])
        test = plskit.permutation_test(X[:150], unrelated[:150], 2, n_resamples=19, **options)
        found.append([*shares(new, y[150:]), test.pvalue <= 0.05])
    return np.mean(found, axis=0)


def after_a_search(X, y, draws=60, rows=50, search="spectra"):
    """Return the reported and the plain error over the true one, and the share covered."""
    found = []
    for rng in map(np.random.default_rng, range(draws)):
        train, test = np.split(rng.permutation(len(X)), [rows])
        responses = rng.normal(size=len(X)) if y is None else y
        cal = quietly(plskit.calibrate, X[train], responses[train], search=search)
        report = cal.report(X[test], responses[test])
        covered, _ = shares(cal.assess(X[test]), responses[test])
        found.append([report.rmsecv, cal.search.rmse[0], report.rmsep, covered])
    reported, plain, true, covered = np.mean(found, axis=0)
    return reported / true, plain / true, covered


def of_a_blend(X, y, rows, draws=4):
    """Return the stated error over the true one, and the shares covered and in domain."""
    found = []
    for rng in map(np.random.default_rng, range(draws)):
        train, test = np.split(rng.permutation(len(X)), [rows])
        best = quietly(plskit.blend, X[train], y[train])
        report = best.report(X[test], y[test])
        found.append([report.rmsecv**2, report.rmsep**2, *shares(best.assess(X[test]), y[test])])
    stated, true, covered, in_domain = np.mean(found, axis=0)
    return np.sqrt(stated / true), covered, in_domain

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


def coverage(X, y, options, splits=200):
    """Return the shares covered and in domain, by the calibration and by the textbook forms."""
    shares, rng = [], np.random.default_rng(0)
    for _ in range(splits):
        train, test = np.split(rng.permutation(len(X)), [len(X) * 3 // 4])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            cal = plskit.calibrate(X[train], y[train], **options)
        for new in (
            cal.assess(X[test]),
            cal.decomposition.truncate(cal.n_components).model.assess(X[test]),
        ):
            shares += np.mean((new.lower <= y[test]) & (y[test] <= new.upper)), new.in_domain.mean()
    return np.reshape(shares, (splits, 4)).mean(axis=0)

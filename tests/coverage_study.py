"""How often intervals cover, and good rows are in domain, over random splits of real data."""

import warnings

import numpy as np

import plskit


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

"""Test errors of `blend`, beside plain PLS, the search and scikit-learn's Gaussian process.

Tecator is shipped. The other data come from the folder that PLSKIT_REFERENCE names.
"""

import os
import time
from pathlib import Path

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import plskit
from benchmarks.timing import figure


def tasks():
    """Yield the name, X, y and the usual training rows of each real calibration."""
    meat = plskit.datasets.tecator()
    sets = {"Tecator": {"X": meat.X, "Y": meat.Y, "y_names": meat.y_names, "train": meat.train}}
    for name in ("gasoline", "tablets", "nirsoil") if "PLSKIT_REFERENCE" in os.environ else ():
        sets[name] = np.load(Path(os.environ["PLSKIT_REFERENCE"], "data", f"{name}.npz"))
    for name, data in sets.items():
        for label, y in zip(data["y_names"], data["Y"].T, strict=True):
            known = np.isfinite(y)
            yield f"{name} {label}", data["X"][known].astype(float), y[known], data["train"][known]


def gaussian_process(X, y):
    """Fit it after the steps that the search chose: on raw spectra it does far worse."""
    steps = plskit.calibrate(X, y, search="spectra").search.best["preprocess"]
    shape = Matern(np.sqrt(X.shape[1]), nu=2.5)
    process = GaussianProcessRegressor(1.0 * shape + WhiteKernel(0.01), normalize_y=True)
    return make_pipeline(*steps, StandardScaler(), process).fit(X, y)


CONTENDERS = {
    "Plain PLS": plskit.calibrate,
    "The search": lambda X, y: plskit.calibrate(X, y, search="spectra"),
    "Gaussian process": gaussian_process,
    "`blend`": plskit.blend,
}


def blend_errors(splits=0):
    """On the usual split, or in the geometric mean of so many random ones of its size."""
    print(f"\n### Test error\n\n| Task | {' | '.join(CONTENDERS)} |\n|{'---|' * 5}")
    table, seconds = [], np.zeros(len(CONTENDERS))
    for name, X, y, usual in tasks():
        trains = [np.random.default_rng(seed).permutation(usual) for seed in range(splits)]
        errors = np.empty((max(splits, 1), len(CONTENDERS)))
        for i, train in enumerate(trains or [usual]):
            for j, fit in enumerate(CONTENDERS.values()):
                start = time.perf_counter()
                model = fit(X[train], y[train])
                seconds[j] += time.perf_counter() - start
                errors[i, j] = np.sqrt(np.mean((model.predict(X[~train]) - y[~train]) ** 2))
        table.append(np.exp(np.log(errors).mean(axis=0)))
        print(f"| {name} | {' | '.join(map(figure, table[-1]))} |", flush=True)
    means = np.exp(np.log(table).mean(axis=0))
    print(f"| Geometric mean, over the search | {' | '.join(map(figure, means / means[1]))} |")
    print(f"| Seconds in all | {' | '.join(map(figure, seconds / max(splits, 1)))} |")


def blend_random_splits():
    blend_errors(splits=5)

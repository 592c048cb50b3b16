"""The search, the selectors, gaps and transfer, through each interface and at three sizes."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from oracle import spectra

import plskit
from benchmarks.floors import best
from benchmarks.timing import figure, size
from plskit.preprocess import EMSC, RBF, SNV, Baseline, Log, Resample
from plskit.select import Intervals, Reliable

SHAPES = [(60, 200), (500, 700), (5000, 700), (150, 7000)]


def jobs():
    print("\n### Whole jobs, in ms and times their floor; then relative to an array\n")
    print(f"| Call | Floor | {' | '.join(size(*shape) for shape in SHAPES)} | pandas | polars |")
    print("|---" * (4 + len(SHAPES)) + "|")
    rows = {}
    for n, p in SHAPES:
        X, Y = spectra(n, p)
        X += np.linspace(30, 60, p)
        y, axis = Y[:, 0], 1000.0 + 2 * np.arange(p)
        frames = pd.DataFrame(X, columns=axis), pl.DataFrame(X, list(map(str, axis)), orient="row")
        validation = best(lambda: plskit.cross_validate(X, y).rmse)
        floors = {
            "one validation": validation,
            "one validation each": 60 * validation,
            "a write": best(lambda: X - axis),
            "the kernel": best(lambda: np.exp(-1e-9 * (X @ X[:2000].T))),
            "ten folds' kernels": 10 * best(lambda: np.exp(-1e-9 * (X @ X[:2000].T))),
        }
        for name, floor, make in calls(X, y, axis):
            took = best(make(X))
            cells = rows.setdefault((name, floor), [])
            cells.append(f"{figure(took)} ({took / floors[floor]:.1f}×)")
            if (n, p) == SHAPES[-1]:
                cells += [f"{best(make(frame)) / took:.1f}" for frame in frames]
    for (name, floor), cells in rows.items():
        print(f"| {name} | {floor} | {' | '.join(cells)} |")


def calls(X, y, axis):
    """Return each call's name, its floor, and what sets it up for a table."""

    def job(function, *arguments, **options):
        return lambda table: partial(function, table, *arguments, **options)

    def ranked(table):
        return plskit.calibrate(table, y, keep=30).importance

    def assessed(table):
        return partial(plskit.calibrate(table, y, preprocess=SNV()).assess, table)

    def transferred(table):
        cal = plskit.calibrate(table, y)
        return partial(plskit.transfer, cal, X[:20] * 1.02 + 0.1, X_original=table[:20])

    def reported(table):
        return partial(plskit.calibrate(table, y).model.report, table, y)

    def updated(table):
        return partial(plskit.calibrate(table, y).update, table[:20], y[:20] + 0.1)

    def resampled(table):
        frame = pd.DataFrame(table, columns=axis, copy=False) if table is X else table
        return partial(Resample(axis[1:] - 0.5).fit_transform, frame)

    classes = np.digitize(y, np.quantile(y, [1 / 3, 2 / 3]))
    each, one = "one validation each", "one validation"
    return [
        ("`calibrate`", one, job(plskit.calibrate, y)),
        ('`search="spectra"`', each, job(plskit.calibrate, y, search="spectra")),
        ("`PLSCV` with it", each, job(plskit.sklearn.PLSCV(search="spectra").fit, y)),
        ("`classify` with it", each, job(plskit.classify, classes, search="spectra")),
        ("`classify`, `keep=30`", one, job(plskit.classify, classes, keep=30)),
        ("`calibrate`, `keep=30`", one, job(plskit.calibrate, y, keep=30)),
        ("`calibrate`, 5 repeats", one, job(plskit.calibrate, y, repeats=5)),
        (
            "`calibrate`, forward",
            one,
            job(plskit.calibrate, y, folds=plskit.split.forward(len(y), 5)),
        ),
        ("`calibrate`, `EMSC`", one, job(plskit.calibrate, y, preprocess=EMSC())),
        ("`calibrate`, `RBF`", "ten folds' kernels", job(plskit.calibrate, y, preprocess=RBF())),
        ("`pls`, `RBF`", "the kernel", job(plskit.pls, y, 10, preprocess=RBF())),
        ("`Intervals().fit`", one, job(Intervals().fit, y)),
        ("`Reliable().fit`", one, job(Reliable().fit, y)),
        ("`importance`", one, ranked),
        ("`report`", one, reported),
        ("`update`", one, updated),
        ("`pca`, its own count", one, job(plskit.pca)),
        ("`transfer`", one, transferred),
        ("`assess`, `SNV`", "a write", assessed),
        ("`Log`", "a write", job(Log().fit_transform)),
        ("`EMSC`", "a write", job(EMSC().fit_transform)),
        ("`Resample`", "a write", resampled),
        ("`Baseline`", "a write", job(Baseline().fit_transform)),
    ]


def one_gap():
    print("\n### One missing cell, relative to complete data\n")
    print("| n × p | `pls` | `calibrate` | `pls`, 3 responses | `pca` |\n|---|---|---|---|---|")
    for n, p in [(60, 401), (215, 100), (700, 650), (2000, 500), (20_000, 300), (200, 20_000)]:
        X, Y = spectra(n, p, 3)
        gapped = X.copy()
        gapped[3, 7] = np.nan
        cells = [
            f"{best(partial(call, gapped, missing='skip')) / best(partial(call, X)):.1f}"
            for call in [
                partial(plskit.pls, Y=Y[:, 0], n_components=10),
                partial(plskit.calibrate, Y=Y[:, 0]),
                partial(plskit.pls, Y=Y, n_components=10),
                partial(plskit.pca, n_components=5),
            ]
        ]
        print(f"| {size(n, p)} | {' | '.join(cells)} |")

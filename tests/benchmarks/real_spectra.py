"""Fitting and validation on real spectra, beside the fastest peer.

All but Tecator come from the folder that PLSKIT_REFERENCE names.
"""

import os
from functools import partial, reduce
from pathlib import Path

import numpy as np
from pls4all.sklearn import BiPLSSelector
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline

import plskit
from benchmarks import peers
from benchmarks.timing import Table, figure, race, size
from plskit.preprocess import MSC, SNV, Detrend, SavitzkyGolay
from plskit.select import Intervals

# Title, file, column of Y, and how many of the rows that have it.
OUTSIDE = [
    ("Gasoline octane", "gasoline", 0, None),
    ("Tablet assay", "tablets", 2, None),
    ("Soil carbon", "nirsoil", 1, None),
    ("Soil nitrogen", "nirsoil", 0, 200),
]


def calibrations():
    """Yield the cells that name each calibration, X and Y."""
    meat = plskit.datasets.tecator()
    yield ["Tecator fat", size(*meat.X.shape)], meat.X, meat.Y[:, 1:2]
    for title, name, column, count in OUTSIDE if "PLSKIT_REFERENCE" in os.environ else []:
        data = np.load(Path(os.environ["PLSKIT_REFERENCE"], "data", f"{name}.npz"))
        rows = np.flatnonzero(np.isfinite(data["Y"][:, column]))[:count]
        X = data["X"][rows].astype(float)
        yield [title, size(*X.shape)], X, data["Y"][rows, column, None]


def tall_and_narrow():
    """Yield the tablets at every sixth channel, as `calibrations` does."""
    for (title, _), X, Y in calibrations():
        if title == "Tablet assay":
            narrow = np.ascontiguousarray(X[:, ::6])
            yield [title, size(*narrow.shape)], narrow, Y


def real_fit():
    table = Table("One fit to real spectra, 12 components", "Data", "n × p")
    for cells, X, Y in calibrations():
        ours = {"plskit": lambda: partial(plskit.pls(X, Y, 12).predict, X[:3])}
        table.row(cells, ours | peers.pls_fits(X, Y, 12))
    table.close()


def real_tall_cv():
    real_cv(tall_and_narrow)


def real_cv(data=calibrations):
    table = Table("Ten given folds on real spectra, 20 components", "Data", "n × p")
    for cells, X, Y in data():
        folds = np.random.default_rng(0).permutation(len(X)) % 10
        ours = {"plskit": lambda: plskit.cross_validate(X, Y, 20, folds=folds).rmse[1:]}
        table.row(cells, ours | peers.pls_validations(X, Y, 20, folds), tolerance=1e-5)
    table.close()


def real_default_cv():
    table = Table("The default validation, with the peers on its folds", "Data", "n × p")
    for cells, X, Y in calibrations():
        folds = plskit.cross_validate(X, Y, 20).folds
        ours = {"plskit": lambda: plskit.cross_validate(X, Y, 20).rmse[1:]}
        table.row(cells, ours | peers.pls_validations(X, Y, 20, folds), tolerance=1e-5)
    table.close()


def real_loo():
    table = Table("Leave-one-out on real spectra, 20 components", "Data", "n × p")
    for cells, X, Y in calibrations():
        folds = np.arange(len(X))
        ours = {"plskit": lambda: plskit.cross_validate(X, Y, 20, folds=folds).rmse[1:]}
        table.row(cells, ours | peers.pls_validations(X, Y, 20, folds), tolerance=1e-5)
    table.close()


def real_msc():
    print("\n### Validation with `MSC()`, relative to `SNV()`\n")
    print("| Data | n × p | Ten folds | Leave-one-out |\n|---|---|---|---|")
    for cells, X, Y in calibrations():
        for folds in (10, "loo"):
            calls = {
                repr(step): partial(plskit.cross_validate, X, Y, 20, folds=folds, preprocess=step)
                for step in (MSC(), SNV())
            }
            learned, row_wise = race(calls, drop=False)[0].values()
            cells.append(figure(learned / row_wise))
        print(f"| {' | '.join(cells)} |")


def thirty_chains():
    filters = [[]] + [[SavitzkyGolay(w, 2, order)] for order in (0, 1, 2) for w in (7, 15, 25)]
    return [first + second for first in ([], [SNV()], [Detrend()]) for second in filters]


def real_search():
    table = Table("A search over 30 chains, ten folds, 20 components", "Data", "n × p")
    chains = thirty_chains()
    for cells, X, Y in calibrations():
        folds = np.random.default_rng(0).permutation(len(X)) % 10
        search = partial(plskit.calibrate, X, Y, 20, folds=folds, search={"preprocess": chains})
        best = chains.index(search().search.best["preprocess"])

        def loop(name):
            curves = []
            for chain in chains:
                processed = reduce(lambda Z, step: step.fit_transform(Z), chain, X)
                curves.append(peers.pls_validations(processed, Y, 20, folds)[name]())
            return curves[best]

        calls = {"plskit": lambda: search().cv.rmse[1:]}
        calls |= {name: partial(loop, name) for name in peers.pls_validations(X, Y, 20, folds)}
        table.row(cells, calls, tolerance=1e-5)
    table.close()


def real_grid_search():
    table = Table("The same by `GridSearchCV`, timed on three of the chains", "Data", "n × p")
    chains = thirty_chains()
    pipeline = Pipeline([("chain", None), ("pls", PLSRegression(scale=False))])
    grid = {
        "chain": [make_pipeline(*chain) for chain in chains[4::10]],
        "pls__n_components": range(1, 21),
    }
    for cells, X, Y in calibrations():
        calls = {
            "plskit": lambda: plskit.calibrate(X, Y, 20, search={"preprocess": chains}),
            "scikit-learn": lambda: GridSearchCV(pipeline, grid, cv=10).fit(X, Y),
        }
        table.row(cells, calls, None, share=0.1)
    table.close()


def real_corners():
    print("\n### Each job over its plain counterpart\n")
    titles = ["`calibrate`", "A fifth of Y missing", "One gap in X", "`pca`, one gap", "`classify`"]
    print(f"| Data | n × p | {' | '.join(titles)} |\n|{'---|' * (2 + len(titles))}")
    for cells, X, Y in calibrations():
        y = Y[:, 0]
        several = np.column_stack([y, X[:, 5], X[:, -5] - X[:, -20]])
        blanks = np.where(np.random.default_rng(0).random(several.shape) < 0.2, np.nan, several)
        gapped = X.copy()
        gapped[3, 7] = np.nan
        pairs = [
            (lambda: plskit.calibrate(X, y, 20), lambda: plskit.cross_validate(X, y, 20).rmse),
            (
                lambda: plskit.calibrate(X, blanks, 20, missing="skip"),
                lambda: plskit.calibrate(X, several, 20),
            ),
            (
                lambda: plskit.calibrate(gapped, y, 20, missing="skip"),
                lambda: plskit.calibrate(X, y, 20),
            ),
            (lambda: plskit.pca(gapped, 5, missing="skip"), lambda: plskit.pca(X, 5)),
            (
                lambda: plskit.classify(X, y > np.median(y), search="spectra"),
                lambda: plskit.calibrate(X, y, search="spectra"),
            ),
        ]
        for pair in pairs:
            job, plain = race(dict(enumerate(pair)), seconds=0.5, laps=2, drop=False)[0].values()
            cells.append(figure(job / plain))
        print(f"| {' | '.join(cells)} |", flush=True)


def real_selection():
    *_, (cells, X, Y) = calibrations()
    table = Table("Choosing columns", "Step", "Data", "n × p")
    theirs = BiPLSSelector(n_components=10, interval_width=X.shape[1] // 20, n_folds=10)
    calls = {"plskit": lambda: Intervals().fit(X, Y), "pls4all": lambda: theirs.fit(X, Y[:, 0])}
    table.row(["`Intervals`", *cells], calls, None)

    print("\n| Data | n × p | Validation with `keep=50`, relative to dense |\n|---|---|---|")
    for cells, X, Y in calibrations():
        calls = {keep: partial(plskit.cross_validate, X, Y, 20, keep=keep) for keep in (50, None)}
        sparse, dense = race(calls, drop=False)[0].values()
        print(f"| {' | '.join(cells)} | {figure(sparse / dense)} |")

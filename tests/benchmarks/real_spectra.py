"""Fitting and validation on real spectra, beside the fastest peer.

All but Tecator come from the folder that PLSKIT_REFERENCE names.
"""

import os
from functools import partial
from pathlib import Path

import numpy as np

import plskit
from benchmarks import peers
from benchmarks.timing import Table, figure, race, size
from plskit.preprocess import MSC, SNV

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


def real_fit():
    table = Table("One fit to real spectra, 12 components", "Data", "n × p")
    for cells, X, Y in calibrations():
        ours = {"plskit": lambda: partial(plskit.pls(X, Y, 12).predict, X[:3])}
        table.row(cells, ours | peers.pls_fits(X, Y, 12))
    table.close()


def real_cv():
    table = Table("Ten folds on real spectra, 20 components, by default", "Data", "n × p")
    for cells, X, Y in calibrations():
        folds = plskit.cross_validate(X, Y).folds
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

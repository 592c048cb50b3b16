"""Every public call, beside the least work that it needs.

A floor is measured, not estimated: a read is X @ v, a trip is that and its transpose, a product
is X @ V with 10 columns, and a write is X − v into a new array.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from oracle import spectra
from sklearn.cross_decomposition import PLSRegression

import plskit
from benchmarks import peers
from benchmarks.timing import figure, race, size
from plskit.preprocess import MSC, SNV, Detrend, SavitzkyGolay

SHAPES = [(50, 200), (60_000, 300), (300, 40_000), (600_000, 300)]


def best(call):
    return race({"call": call}, 0.15, laps=3)[0]["call"]


def table(title, rows):
    print(
        f"\n### {title}\n\n| | {' | '.join(size(*shape) for shape in SHAPES)} |\n|---|{'---|' * len(SHAPES)}"
    )
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |")


def calls():
    rows, path = {}, Path(tempfile.mkdtemp()) / "model.json"
    for n, p in SHAPES:
        X, Y = spectra(n, p)
        y, v, V, few = Y[:, 0], np.ones(p), np.ones((p, 10)), n < 100_000
        read, trip, product = best(lambda: X @ v), best(lambda: X @ v @ X), best(lambda: X @ V)
        write = best(lambda: X - v)
        gram = best(lambda: X.T @ X if n > p else X @ X.T)
        fit = min(10 * trip, gram) if n > p else 10 * trip
        folds = min(20 * product, gram + product * (n > p))
        cal = plskit.calibrate(X, y, 10, n_components=10)
        d, summary = cal.decomposition, plskit.summarize([(X[:, :300], y)])
        plskit.save(cal, path)
        content = json.loads(path.read_text())

        def fresh():
            return d.truncate(10)

        for name, call, floor in [
            ("pls", lambda: plskit.pls(X, y, 10), fit),
            ("opls", lambda: plskit.opls(X, y, 9), fit),
            ("pcr", lambda: plskit.pcr(X, y, 10), min(20 * trip, gram)),
            (
                "pls, power",
                few and (lambda: plskit.pls(X, y, 10, solver="power")),
                10 * (trip + write),
            ),
            ("cross_validate", lambda: plskit.cross_validate(X, y, 10).rmse, folds),
            ("calibrate", lambda: plskit.calibrate(X, y, 10), folds + fit * (n < p)),
            ("classify", lambda: plskit.classify(X, y > 0, 10), folds + fit * (n < p)),
            (
                "jackknife, 10 folds",
                lambda: plskit.jackknife(X, y, 10, folds=10).pvalue,
                folds + fit,
            ),
            (
                "bootstrap, 50",
                few and (lambda: plskit.bootstrap(X, y, 10, n_resamples=50).interval()),
                100 * product if n > p else gram + fit + 5 * product,
            ),
            (
                "permutation_test, 20",
                few and (lambda: plskit.permutation_test(X, y, 10, n_resamples=20)),
                gram + 40 * product * (n > p),
            ),
            ("summarize", p < 1000 and (lambda: plskit.summarize([(X, y)])), gram),
            ("Summary.pls", p < 1000 and (lambda: summary.pls(10)), None),
            ("predict", lambda: cal.predict(X), read),
            ("transform", lambda: cal.transform(X), product),
            ("assess", lambda: cal.assess(X), read + 2 * product),
            ("distances", lambda: plskit.distances(fresh()), 2 * read + 2 * product),
            ("outliers", lambda: plskit.outliers(fresh()), 2 * read + 2 * product),
            ("contributions", few and (lambda: plskit.contributions(d)), 3 * product + 2 * write),
            ("selectivity_ratio", lambda: plskit.selectivity_ratio(d), 3 * read),
            ("vip", lambda: plskit.vip(d), None),
            ("report", lambda: cal.report(X, y), read + 2 * product),
            ("E", lambda: d.x_residual(10), read + product + write),
            ("properties.check", lambda: plskit.properties.check(d), 2 * read + 3 * product),
            ("str(cal)", lambda: str(cal), None),
            ("str(cal.cv)", lambda: str(cal.cv), None),
            ("save", lambda: plskit.save(cal, path), best(lambda: json.dumps(content))),
            ("load", lambda: plskit.load(path), best(lambda: json.loads(path.read_bytes()))),
            ("SNV", lambda: SNV().transform(X), write),
            ("MSC", lambda: MSC().fit_transform(X), read + write),
            ("SavitzkyGolay", lambda: SavitzkyGolay(11, 2, 1).transform(X), write),
            ("Detrend", lambda: Detrend().transform(X), write),
            ("kennard_stone, 30", lambda: plskit.split.kennard_stone(X, 30), 30 * read + write),
        ]:
            took = call and best(call)
            cell = (
                ""
                if not took
                else figure(took) + (f" ({took / floor:.1f}×)" if floor and n > 50 else "")
            )
            rows.setdefault(f"`{name}`", []).append(cell)
    table("Every call, in ms and times its floor", rows)


def interfaces():
    rows = {}
    for n, p in SHAPES:
        X, Y = spectra(n, p)
        y = Y[:, 0]

        def timed(M):
            d = plskit.pls(M, y, 10)
            calls = (
                lambda: plskit.pls(M, y, 10),
                lambda: plskit.cross_validate(M, y, 10).rmse,
                lambda: d.predict(M),
            )
            return np.array([best(call) for call in calls])

        base = timed(X)
        rows.setdefault("C order, ms", []).append(" / ".join(map(figure, base)))
        for name, make in {
            "Fortran order": lambda: np.asfortranarray(X),
            "float32": lambda: X.astype(np.float32),
            "pandas": lambda: pd.DataFrame(X),
            "polars": lambda: pl.DataFrame(X, orient="row"),
            "offset 1e6": lambda: X + 1e6,
            "condition 1e8": lambda: X * np.r_[1e6, np.ones(p - 1)],
        }.items():
            rows.setdefault(name, []).append(" / ".join(f"{t:.1f}" for t in timed(make()) / base))
        for name in ("PLS", "PLSRegression"):
            estimator = getattr(plskit.sklearn, name)(10, scale=False)
            times = (
                best(lambda: estimator.fit(X, y)) / base[0],
                best(lambda: estimator.predict(X)) / base[2],
            )
            rows.setdefault(f"`sklearn.{name}`", []).append("{:.1f} / - / {:.1f}".format(*times))
        if n < 100_000:
            theirs = best(lambda: PLSRegression(10, scale=False).fit(X, y))
            rows.setdefault("scikit-learn's own fit", []).append(f"{theirs / base[0]:.1f}")
            hard = X * np.r_[1e6, np.ones(p - 1)]
            times = race(
                {"ours": lambda: plskit.pcr(hard, y, 10)} | peers.pcr_fits(hard, y, 10), 0.2
            )[0]
            rows.setdefault("PCR at condition 1e8, relative to scikit-learn's", []).append(
                f"{times['ours'] / times['scikit-learn arpack']:.1f}"
            )
    table("Fit / validation / prediction, relative to a C-ordered array", rows)

"""Adapters, preprocessing, gaps, classification, and data larger than memory."""

import time
import tracemalloc
from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
from chemotools import adaptation, baseline, derivative, scale, scatter
from distributed import Client, LocalCluster
from oracle import spectra
from scipy import sparse
from sklearn import cross_decomposition
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import Normalizer, StandardScaler

import plskit
from benchmarks.timing import Table, figure, race, size
from plskit.preprocess import (
    EMSC,
    MSC,
    RBF,
    SNV,
    Baseline,
    Blocks,
    Impute,
    Normalize,
    Resample,
    SavitzkyGolay,
    Scale,
)


def adapters():
    table = Table("The drop-in `PLSRegression.fit`", "n × p", "A")
    for n, p, A in [(1000, 1000, 2), (1000, 1000, 20), (10_000, 1000, 10), (100_000, 200, 10)]:
        X, Y = spectra(n, p)
        kinds = {"plskit": plskit.sklearn, "scikit-learn": cross_decomposition}
        calls = {k: lambda v=v: v.PLSRegression(A).fit(X, Y).coef_ for k, v in kinds.items()}
        table.row([size(n, p), A], calls)


def newer_steps(X):
    """Yield a name, a table, our step and its peer. The tests compare their answers."""
    gapped = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    yield "Normalize", X, Normalize(), Normalizer("l1")
    yield "Normalize, length", X, Normalize("length"), Normalizer("l2")
    yield "Normalize, max", X, Normalize("max"), Normalizer("max")
    yield "Impute", gapped, Impute(), SimpleImputer(strategy="median")
    yield "Scale", X, Scale(), StandardScaler(with_mean=False)
    yield "Scale, Pareto", X, Scale("pareto"), scale.ParetoScaler()
    yield "arPLS", X[:1000], Baseline(asymmetry="auto"), baseline.ArPls(1e5)


def blocks():
    print("\n### Validation of two blocks, over that of the joined table\n")
    print("| n × p | Balanced | With SNV on one | With `Scale` in one |\n|---|---|---|---|")
    for n, p in [(60, 400), (500, 700), (100, 10_000), (20_000, 200)]:
        X, Y = spectra(n, p)
        parts = {"a": X[:, : p // 3], "b": X[:, p // 3 :]}
        chains = [None, {"a": SNV()}, {"a": Scale()}]
        calls = [lambda: plskit.cross_validate(X, Y)]
        calls += [partial(plskit.cross_validate, parts, Y, preprocess=Blocks(c)) for c in chains]
        plain, *others = race(dict(enumerate(calls)), drop=False)[0].values()
        print(f"| {size(n, p)} | {' | '.join(figure(took / plain) for took in others)} |")


def steps():
    table = Table("Preprocessing, `fit_transform`", "Step", "n × p")
    for n, p in [(60, 401), (20_000, 1000)]:
        X = spectra(n, p)[0]
        for ours, theirs, tolerance in [
            (SNV(), scatter.StandardNormalVariate(), 1 / p),  # it divides by p, not p − 1
            (MSC(), scatter.MultiplicativeScatterCorrection(), 1e-6),
            (SavitzkyGolay(11, 2, 1), derivative.SavitzkyGolay(11, 2, 1, mode="interp"), 1e-6),
            (EMSC(), scatter.ExtendedMultiplicativeScatterCorrection(), 1e-6),
        ]:
            calls = {
                "plskit": lambda: ours.fit_transform(X),
                "chemotools": lambda: theirs.fit_transform(X),
            }
            table.row([type(ours).__name__, size(n, p)], calls, tolerance)
        axis = np.arange(float(p))
        frame, target = pd.DataFrame(X, columns=axis), axis[2:-2] + 0.3
        interpolator = adaptation.XAxisInterpolator(target, "linear")
        calls = {
            "plskit": lambda: Resample(target).fit_transform(frame),
            "chemotools": lambda: interpolator.fit(X).transform(X, x_axis=axis),
        }
        table.row(["Resample", size(n, p)], calls)
        calls = {
            "plskit": lambda: Baseline().fit_transform(X[:1000]),
            "chemotools": lambda: baseline.AsLs(1e5, 0.01).fit_transform(X[:1000]),
        }
        table.row(["Baseline", size(*X[:1000].shape)], calls)
        for name, rows, ours, theirs in newer_steps(X):
            calls = {
                "plskit": lambda: ours.fit_transform(rows),
                type(theirs).__module__.split(".")[0]: lambda: theirs.fit_transform(rows),
            }
            table.row([name, size(*rows.shape)], calls, None)
    old, new = spectra(60, 700)[0].reshape(2, 30, 700)
    theirs = adaptation.PiecewiseDirectStandardization(5, 2, scale=False)
    d = plskit.pls(old, old[:, 0], 2)
    new = old + 0.01 * new
    calls = {
        "plskit": lambda: plskit.transfer(
            d, new, X_original=old, method="pds", window=11, n_components=2
        ),
        "chemotools": lambda: theirs.fit(new, X_source=old),
    }
    table.row(["PDS, with its validation", size(30, 700)], calls, None)


def kernel():
    X, Y = spectra(2000, 700)
    old, new = X[:1500], X[1500:]

    def kernels():
        for rows in old, new:
            squares = np.vecdot(rows, rows)[:, None] + np.vecdot(old, old) - 2 * rows @ old.T
            np.exp(-0.001 * squares)

    calls = {
        "ours": lambda: plskit.pls(old, Y[:1500], 20, preprocess=RBF()).predict(new),
        "floor": kernels,
    }
    ours, floor = race(calls, drop=False)[0].values()
    print(
        f"\nRBF, 1,500 × 700, a fit and 500 predictions: {figure(ours)} ms; forming the kernels {figure(floor)} ms."
    )


def gaps():
    try:
        from open_nipals.nipalsPLS import NipalsPLS
    except ImportError:
        print(
            "\nGaps: skipped. Run `pip install --no-deps open-nipals`; its pins exclude the other peers."
        )
        return
    table = Table("5% gaps, 2,000 × 500, 10 components", "m")
    for m in (1, 3):
        X, Y = spectra(2000, 500, m)
        X[np.random.default_rng(0).random(X.shape) < 0.05] = np.nan
        X, Y = X - np.nanmean(X, axis=0), Y - Y.mean(axis=0)
        calls = {
            "plskit": lambda: np.abs(plskit.pls(X, Y, 10, missing="skip").T),
            "open-nipals": lambda: np.abs(NipalsPLS(10, tol_criteria=1e-12).fit(X, Y).fit_scores_x),
        }
        table.row([m], calls)


def classes():
    print("\n### Time relative to `cross_validate`\n")
    print(
        "| n × p | Folds | `cross_validate`, ms | OPLS validation | `classify`, fit and limits included |\n|---|---|---|---|---|"
    )
    for n, p, A, folds in [
        (183, 109, 15, 10),
        (183, 109, 15, "loo"),
        (1000, 700, 20, 10),
        (200, 20_000, 15, 10),
        (100_000, 500, 20, 10),
    ]:
        X, Y = spectra(n, p)
        labels = Y[:, 0] > 0
        base, *others = race(
            {
                "pls": lambda: plskit.cross_validate(X, labels, A, folds=folds).rmse,
                "opls": lambda: (
                    plskit.cross_validate(X, labels, A, folds=folds, method="opls").rmse
                ),
                "classify": lambda: plskit.classify(X, labels, A, folds=folds),
            },
            drop=False,
        )[0].values()
        print(
            f"| {size(n, p)} | {folds} | {figure(base)} | {' | '.join(figure(t / base) for t in others)} |"
        )


def peak_megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def scattered():
    rng, (n, p) = np.random.default_rng(0), (50_000, 100_000)
    X = sparse.csr_array((rng.random(10**6), rng.integers([[n], [p]], size=(2, 10**6))), (n, p))
    y, W, T = X @ rng.normal(size=p), rng.normal(size=(3, 10, p)), rng.normal(size=(10, n))

    def floor():
        for a in range(10):
            t = X @ W[0, a]
            X.T @ t
            for M, v in [(W[0], W[0, a]), (W[1], W[0, a]), (W[2], W[0, a]), (T, t)]:
                v - (M[:a] @ v) @ M[:a]

    calls = {"pls": lambda: plskit.pls(X, y, 10, scale=True), "floor": floor}
    times = race(calls, drop=False)[0]
    print(
        f"\nSparse 50,000 × 100,000, scaled, 10 components: PLS {figure(times['pls'])} ms and "
        f"{peak_megabytes(calls['pls']):.0f} MB; 20 products and the orthogonalisations {figure(times['floor'])} ms."
    )
    start = time.perf_counter()
    memory = peak_megabytes(lambda: plskit.pcr(X, y, 10))
    print(f"PCR, not scaled: {time.perf_counter() - start:.1f} s and {memory:.0f} MB.")


def stream():
    print(
        "\n### Summarising, relative to one XᵀX\n\n| n × p | Data | Folds | ms | Ratio |\n|---|---|---|---|---|"
    )
    for n, p, noise in [(500_000, 100, 0.02), (500_000, 100, 1e-6), (100_000, 500, 0.02)]:
        X, Y = spectra(n, p, noise=noise)
        chunks = [(X[i : i + 50_000], Y[i : i + 50_000]) for i in range(0, n, 50_000)]
        for folds in (None, 10):
            ours, floor = race(
                {"ours": lambda: plskit.summarize(chunks, folds), "XᵀX": lambda: X.T @ X}
            )[0].values()
            data = "ordinary" if noise > 1e-3 else "ill-conditioned"
            print(
                f"| {size(n, p)} | {data} | {folds or ''} | {figure(ours)} | {figure(ours / floor)} |"
            )


def long_stream():
    def generated():
        rng = np.random.default_rng(0)
        for _ in range(1000):
            X = rng.random((50_000, 100))
            yield X, X @ np.arange(100.0) + rng.normal(size=50_000)

    def whole_job():
        summary = plskit.summarize(generated(), 10)
        assert abs(summary.cross_validate(10).rmse[-1] - 1) < 1e-3
        assert np.allclose(summary.pls(5).coef, np.arange(100), atol=0.01)

    start = time.perf_counter()
    memory = peak_megabytes(whole_job)
    print(
        f"\n50,000,000 × 100, generated, fitted and validated: {time.perf_counter() - start:.0f} s, {memory:.0f} MB."
    )


def workers():
    X = da.random.default_rng(0).random((6_000_000, 100), chunks=(100_000, 100))
    y, times = X[:, 0] + X[:, 1], []
    for count in (1, 2):
        options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        with LocalCluster(n_workers=count, **options) as cluster, Client(cluster):
            times += race({"ours": lambda: plskit.dask.summarize(X, y, 10)})[0].values()
    print(
        f"\nDask, 6,000,000 × 100: {times[0] / 1e3:.1f} s on one worker, {times[0] / times[1]:.2f} times faster on two."
    )

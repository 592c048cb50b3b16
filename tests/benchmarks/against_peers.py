"""Fitting, validation and resampling beside the fastest peer."""

from functools import partial

import numpy as np
from oracle import spectra

import plskit
from benchmarks import peers
from benchmarks.timing import Table, race, size

# n, p, m, A
FITS = [
    (60, 401, 1, 10),
    (215, 100, 3, 15),
    (1000, 1000, 1, 20),
    (10_000, 1000, 1, 20),
    (10_000, 1000, 10, 20),
    (100_000, 500, 1, 20),
    (100_000, 500, 10, 30),
    (1_000_000, 50, 1, 10),
    (5000, 5000, 1, 20),
    (500, 50_000, 1, 20),
    (200, 20_000, 5, 15),
]
OTHER_FITS = [(700, 500, 1, 12), (3000, 1500, 2, 8), (40_000, 120, 1, 15), (120, 9000, 1, 10)]
PCR_FITS = [(60, 401), (1000, 1000), (10_000, 1000), (100_000, 500), (500, 20_000), (4000, 4000)]
# n, p, m, A, folds, scaled
VALIDATIONS = [
    (60, 401, 1, 10, 10, False),
    (60, 401, 1, 10, 60, False),
    (215, 100, 1, 15, 10, False),
    (215, 100, 3, 15, 215, False),
    (1000, 700, 1, 20, 10, False),
    (1000, 700, 1, 20, 10, True),
    (1000, 700, 1, 20, 1000, False),
    (1000, 700, 1, 20, 1000, True),
    (20_000, 200, 1, 20, 20_000, False),
    (100_000, 500, 1, 20, 10, False),
    (200, 20_000, 1, 15, 10, False),
    (200, 20_000, 1, 15, 10, True),
    (200, 20_000, 1, 15, 200, False),
]
OTHER_VALIDATIONS = [
    (90, 1500, 2, 12, 5, True),
    (400, 300, 4, 10, 7, False),
    (3000, 2000, 1, 12, 5, False),
    (5000, 300, 1, 15, 20, True),
    (300_000, 40, 2, 10, 10, False),
]


def fit():
    for title, shapes, scale in [
        ("One PLS fit", FITS, False),
        ("One PLS fit, scaled", FITS, True),
        ("One PLS fit, other shapes", OTHER_FITS, False),
    ]:
        table = Table(title, "n × p", "m", "A")
        for n, p, m, A in shapes:
            X, Y = spectra(n, p, m)
            ours = {"plskit": lambda: partial(plskit.pls(X, Y, A, scale=scale).predict, X[:3])}
            table.row([size(n, p), m, A], ours | peers.pls_fits(X, Y, A, scale))
        table.close()


def pcr():
    for scale in (False, True):
        table = Table("One PCR fit, 10 components" + ", scaled" * scale, "n × p")
        for n, p in PCR_FITS:
            X, Y = spectra(n, p)
            ours = {"plskit": lambda: partial(plskit.pcr(X, Y, 10, scale=scale).predict, X[:3])}
            table.row([size(n, p)], ours | peers.pcr_fits(X, Y, 10, scale))
        table.close()


def predict():
    table = Table("Prediction", "n × p")
    for n, p in [(1, 401), (100_000, 500), (500, 50_000)]:
        X, Y = spectra(max(n, 60), p)
        d, peer = plskit.pls(X[:500], Y[:500], 10), peers.Ikpls(1, scale_X=False, scale_Y=False)
        peer.fit(X[:500], Y[:500], 10)
        X = X[:n]
        table.row(
            [size(n, p)], {"plskit": lambda: d.predict(X), "ikpls": lambda: peer.predict(X, 10)}
        )


def _cases(shapes, order="consecutive"):
    for n, p, m, A, k, scale in shapes:
        folds = (plskit.split.consecutive if order == "consecutive" else plskit.split.interleaved)(
            n, k
        )
        folds = np.random.default_rng(0).permutation(folds) if order == "shuffled" else folds
        cells = [size(n, p), m, A, "loo" if k == n else k, "yes" if scale else ""]
        yield cells, *spectra(n, p, m), A, folds, scale


COLUMNS = ("n × p", "m", "A", "Folds", "Scaled")


def cv(orders=("consecutive",), shapes=VALIDATIONS):
    for order in orders:
        table = Table(f"PLS cross-validation, {order} folds", *COLUMNS)
        for cells, X, Y, A, folds, scale in _cases(shapes, order):
            ours = {
                "plskit": lambda: plskit.cross_validate(X, Y, A, folds=folds, scale=scale).rmse[1:]
            }
            table.row(cells, ours | peers.pls_validations(X, Y, A, folds, scale))
        table.close()


def orders():
    cv(("interleaved", "shuffled"))


def shapes():
    cv(("shuffled",), OTHER_VALIDATIONS)


def calibrate():
    table = Table("`calibrate`, against validation and a final fit", *COLUMNS)
    for cells, X, Y, A, folds, scale in _cases(VALIDATIONS, "shuffled"):
        calls = {"plskit": lambda: plskit.calibrate(X, Y, A, folds=folds, scale=scale).cv.rmse[1:]}
        chosen = plskit.calibrate(X, Y, A, folds=folds, scale=scale).n_components
        fits = peers.pls_fits(X, Y, chosen, scale)
        times = race(fits, 0.2)[0]
        final = fits[min(times, key=times.get)]
        for name, validate in peers.pls_validations(X, Y, A, folds, scale).items():
            calls[name] = lambda validate=validate: (validate(), final())[0]
        table.row(cells, calls)
    table.close()


def pcr_cv():
    table = Table("PCR cross-validation, against one PCA per fold, timed on one fold", *COLUMNS)
    for cells, X, Y, A, folds, scale in _cases(VALIDATIONS, "shuffled"):
        options, test = {"method": "pcr", "folds": folds, "scale": scale}, folds == 0
        calls = {"plskit": lambda: plskit.cross_validate(X, Y, A, **options).predictions[-1, test]}
        for name in peers.pcr_fits(X, Y, A):
            calls[name] = lambda name=name: peers.pcr_fits(X[~test], Y[~test], A, scale, X[test])[
                name
            ]()
        table.row(cells, calls, share=1 / (folds.max() + 1))
    table.close()


def resampling():
    table = Table(
        "999 resamples, 10 components, against an ikpls loop timed on 20", "Call", "n × p"
    )
    rng = np.random.default_rng(0)
    for n, p in [(60, 401), (200, 2000)]:
        (X, Y), folds = spectra(n, p), plskit.split.interleaved(n, 10)

        def loop(calls):
            return {
                name: lambda name=name: [calls()[name]() for _ in range(20)] for name in calls()
            }

        def drawn():
            rows = rng.integers(n, size=n)
            return peers.pls_fits(X[rows], Y[rows], 10)

        ours = {"plskit": lambda: plskit.bootstrap(X, Y, 10).standard_error}
        table.row(["bootstrap", size(n, p)], ours | loop(drawn), tolerance=None, share=20 / 999)
        ours = {"plskit": lambda: plskit.permutation_test(X, Y, 10, folds=folds)}
        theirs = loop(lambda: peers.pls_validations(X, rng.permutation(Y), 10, folds))
        table.row(["permutation_test", size(n, p)], ours | theirs, tolerance=None, share=20 / 999)
    table.close()

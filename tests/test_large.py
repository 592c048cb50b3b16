"""Sparse matrices, memory maps, streams and Dask."""

import itertools

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracle import conditioned, error, regression, spectra
from scipy import sparse

import plskit
import plskit.dask
from plskit.preprocess import MSC, SNV
from plskit.split import interleaved
from plskit.strategies import problems


def scattered(n, p, entries, seed=0):
    rng = np.random.default_rng(seed)
    X = sparse.csr_array((rng.random(entries), rng.integers([[n], [p]], size=(2, entries))), (n, p))
    return X, X @ rng.normal(size=p) + 0.1 * rng.normal(size=n)


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
@pytest.mark.parametrize("method", ["pls", "pcr"])
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("shape", [(400, 12), (60, 150)])
def test_sparse_equals_dense(kind, method, scale, shape):
    X, y = scattered(*shape, 1500)
    X = X.toarray()
    X[:, 0], X[:, 1], X[:, 2] = 0.1, 1e7 + np.cos(np.arange(len(X))), 0
    found, expected = (
        plskit.calibrate(M, y, 4, n_components=4, method=method, scale=scale) for M in (kind(X), X)
    )
    assert error(found.coef, expected.coef) < 1e-8
    assert error(found.cv.predictions, expected.cv.predictions) < 1e-7
    assert error(found.decomposition.E, expected.decomposition.E) < 1e-7
    assert error(plskit.selectivity_ratio(found), plskit.selectivity_ratio(expected)) < 1e-7
    for name in ("value", "upper", "t2", "spe", "spe_limit"):
        assert error(getattr(found.assess(kind(X)), name), getattr(expected.assess(X), name)) < 1e-7
    plskit.properties.assert_holds(found.decomposition)


def test_a_large_sparse_x_is_never_made_dense(peak_memory):
    X, y = scattered(50_000, 100_000, 1_000_000)
    assert peak_memory(lambda: plskit.pls(X, y, 10, scale=True)) < 100e6

    def whole_job():
        cal = plskit.calibrate(X, y, 3, n_components=3, folds=3)
        plskit.properties.assert_holds(cal.decomposition)
        return cal.assess(X), str(cal), plskit.classify(X, y > 0, 2, n_components=2, folds=3)

    assert peak_memory(whole_job) < 200e6
    with pytest.raises(ValueError, match="past the limit of 100,000,000 entries"):
        plskit.pls(X, y, 1).x_residual(0)


@pytest.mark.parametrize("dtype", [np.float32, np.int16, np.float64])
@pytest.mark.parametrize("shape", [(60_000, 120), (400, 18_000)])
def test_a_memory_map_is_never_copied_whole(tmp_path, peak_memory, dtype, shape):
    X, Y = spectra(*shape)
    np.save(tmp_path / "X.npy", (1000 * X).astype(dtype))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    for fit in (plskit.pls, plskit.pcr):
        assert (
            peak_memory(lambda fit=fit: fit(mapped, Y, 4, scale=True).predict(mapped))
            < X.nbytes / 5
        )
        assert error(fit(mapped, Y, 4).coef, fit(mapped.astype(float), Y, 4).coef) < 1e-9
    assert (
        peak_memory(lambda: plskit.calibrate(mapped, Y, 3, n_components=3, folds=3)) < X.nbytes / 2
    )


def chunked(X, Y, cuts):
    return [(X[a:b], Y[a:b]) for a, b in itertools.pairwise([0, *sorted(cuts), len(X)])]


@given(
    problems(max_condition=1e3, max_offset=100, max_rows=80).filter(lambda x: x.condition > 1),
    st.lists(st.integers(0, 80), max_size=6),
    st.sampled_from(["pls", "pcr"]),
    st.sampled_from([False, True, "pareto"]),
    st.sampled_from([None, 3]),
)
@pytest.mark.filterwarnings("ignore:Fitted")
def test_any_cut_and_order_gives_the_in_memory_model(x, cuts, method, scale, folds):
    order = np.random.default_rng(x.seed).permutation(len(x.X))
    chunks = chunked(x.X[order], x.Y[order], cuts)
    expected = getattr(plskit, method)(x.X, x.Y, x.n_components, scale=scale)
    for summary in (
        plskit.summarize(iter(chunks), folds),
        sum(plskit.summarize([chunk], folds) for chunk in chunks),
        plskit.dask.summarize(
            *(da.concatenate(parts) for parts in zip(*chunks, strict=True)), folds
        ),
    ):
        model = getattr(summary, method)(x.n_components, scale=scale)
        assert error(model.coef, expected.coef) < 1e-8
        assert np.abs((model.predict(x.X) - expected.predict(x.X)) / x.Y.std(0)).max() < 1e-8


@pytest.mark.parametrize("method", ["pls", "pcr"])
@pytest.mark.parametrize("case", ["plain", "condition", "offset", "constant", "copy", "uncentred"])
def test_long_streams_keep_their_accuracy(method, case):
    X, Y = conditioned(150_000, 12, 7 if case == "condition" else 1)
    X, count, options = X * 400 + 1e9 * (case == "offset"), 12, {"center": case != "uncentred"}
    if case in ("constant", "copy"):
        X[:, 3], count, options = 0.1 if case == "constant" else X[:, 4], 11, {"scale": True}
    model = getattr(plskit.summarize(chunked(X, Y, range(0, 150_000, 7001))), method)(
        count, **options
    )
    expected = getattr(plskit, method)(X, Y, count, **options)
    assert error(model.coef, expected.coef) < (1e-7 if case == "condition" else 1e-8)
    assert error(model.predict(X[:99]), expected.predict(X[:99])) < 1e-8
    assert case != "constant" or model.coef[3] == 0


@pytest.mark.parametrize("options", [{}, {"scale": True}, {"method": "pcr"}])
@pytest.mark.parametrize("weights", [None, np.arange(500) % 3, np.linspace(0.1, 1, 500)])
def test_a_summary_validates_as_the_rows_do(options, weights):
    X, Y = spectra(500, 20, 2)
    X[:, 0], X[7, 0] = 0.1, 0.7
    chunks = [
        (X[s], Y[s], None if weights is None else weights[s]) for s in (np.s_[:77], np.s_[77:])
    ]
    summary = plskit.summarize(chunks, 5, preprocess=[plskit.preprocess.Columns(slice(18))])
    found = summary.cross_validate(8, **options)
    expected = plskit.cross_validate(
        X[:, :18], Y, 8, folds=interleaved(500, 5), weights=weights, **options
    )
    assert_allclose([found.rmse, found.q2], [expected.rmse, expected.q2], rtol=1e-8)
    assert found.select() == expected.select("one_sigma")
    new, d = (
        summary.pls(4, scale=True).assess(X),
        plskit.pls(X[:, :18], Y, 4, scale=True, weights=weights),
    )
    same = d.with_evidence(d.textbook).assess(X[:, :18])
    assert_allclose(new.upper, same.upper)
    assert_array_equal(new.in_range, same.in_range)


def test_adjacent_replicates_and_groups_do_not_leak_and_classes_are_spread():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 100)).repeat(3, 0), rng.normal(size=40).repeat(3)
    curves = [
        plskit.summarize(chunked(X, y, cuts), 3).cross_validate(5).q2 for cuts in ([], [1, 2, 50])
    ]
    assert_allclose(*curves)
    assert curves[0][-1] < 0
    order = rng.permutation(120)
    assert (
        plskit.summarize([(X[order], y[order], None, order // 3)], 3).cross_validate(5).q2[-1] < 0
    )
    X = rng.normal(size=(2000, 3))
    assert abs(plskit.summarize([(X, X[:, 0] > 0)], 2).cross_validate().q2[0]) < 0.02


def test_a_summary_stays_small_and_takes_row_wise_steps(peak_memory):
    X, Y = spectra(2000, 30)
    assert peak_memory(lambda: plskit.summarize([(X, Y)] * 200)) < 10e6
    frame = pd.DataFrame(X).add_prefix("x")
    model = plskit.summarize(
        [(frame[:9], Y[:9]), (frame.iloc[9:, ::-1], Y[9:])], preprocess=[SNV()]
    ).pls(3)
    assert_allclose(model.predict(frame), plskit.pls(X, Y, 3, preprocess=[SNV()]).predict(X))


def test_bad_streams_get_clear_errors_and_earlier_summaries_stay_whole():
    X, y = regression()
    earlier = plskit.summarize([(X, y)])
    before = earlier.pls(2).coef
    for chunk, message in [
        ((X * np.nan, y), "missing values"),
        ((X[:, 1:], y), "5 and 1 columns"),
        ((X, y[1:]), "Y has 29"),
    ]:
        with pytest.raises(ValueError, match=f"In chunk 1.*{message}"):
            earlier += plskit.summarize([(X, y), chunk])
    for call, message in [
        (lambda: earlier + plskit.summarize([(X, y)], 3), "differ in their folds"),
        (lambda: earlier + plskit.summarize([(X, y)], preprocess=[SNV()]), "preprocessing"),
        (earlier.cross_validate, "folds=10"),
        (lambda: plskit.summarize([]).pls(1), "0 rows"),
        (lambda: plskit.summarize([(X, y)], preprocess=[MSC()]), "one pass cannot"),
        (lambda: plskit.summarize([(np.ones((2, 50_000)), y[:2])]), "memory-mapped or sparse"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(TypeError, match="no .X, Y. pair"):
        plskit.summarize((X, y))
    assert_array_equal(earlier.pls(2).coef, before)


@pytest.mark.filterwarnings("ignore")
def test_dask_on_worker_processes_equals_memory():
    X, Y = spectra(900, 20, 2)
    lazy_X, lazy_Y = da.from_array(X, (130, 7)), da.from_array(Y, (400, 1))
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, Client(cluster):
        summary = plskit.dask.summarize(lazy_X, lazy_Y, 4)
        predicted = plskit.dask.predict(summary.pls(5), lazy_X)
        assert predicted.shape == (900, 2)
        assert error(predicted.compute(), plskit.pls(X, Y, 5).predict(X)) < 1e-8
        unknown = plskit.dask.summarize(
            lazy_X[lazy_X[:, 0] > 1], lazy_Y.rechunk(130)[lazy_X[:, 0] > 1]
        )
    assert_allclose(
        summary.cross_validate(5).rmse,
        plskit.cross_validate(X, Y, 5, folds=interleaved(900, 4)).rmse,
    )
    assert error(unknown.pcr(3).coef, plskit.pcr(X[X[:, 0] > 1], Y[X[:, 0] > 1], 3).coef) < 1e-8


def test_dask_prediction_is_lazy_and_gives_labels():
    X, y = regression()
    clf = plskit.classify(X, np.where(y > 0, "high", "low"))
    assert_array_equal(plskit.dask.predict(clf, da.from_array(X, 7)).compute(), clf.predict(X))
    lazy = plskit.dask.predict(clf.decomposition, da.full((10, 6), np.nan))
    with pytest.raises(ValueError, match="missing values"):
        lazy.compute()


def test_added_summaries_equal_one_stream_and_keep_their_names():
    X, y = regression()
    total = sum(plskit.summarize([(X[i : i + 2], y[i : i + 2])], 7) for i in range(0, 30, 2))
    assert_allclose(
        total.cross_validate(3).rmse, plskit.summarize([(X, y)], 7).cross_validate(3).rmse
    )
    frame = pd.DataFrame(X, columns=list("abcdef"))
    named = plskit.summarize([(X, y)]) + plskit.summarize([(frame, y)])
    with pytest.raises(ValueError, match="column names"):
        named + plskit.summarize([(frame.iloc[:, ::-1], y)])


@pytest.mark.parametrize("center", [True, False])
def test_one_very_heavy_row_and_a_constant_column_change_nothing(center):
    (X, y), weights = regression(), np.r_[np.ones(29), 1e8]
    X = np.c_[X + 50, np.ones(30)]
    options = {"center": center, "scale": True, "weights": weights}
    assert error(*(plskit.pls(M, y, 3, **options).coef for M in (sparse.csr_array(X), X))) < 1e-8
    low_rank = (X[:, :2] - 50).round() @ [[1, 2, 3, 5], [3, -1, 0, 2]]
    with pytest.warns(UserWarning, match="Fitted 2 of the 3"):
        plskit.summarize([(low_rank, y, weights)]).pcr(3, center=center)


@pytest.mark.parametrize("seed", range(6))
def test_columns_that_are_dependent_in_the_first_block_only_keep_their_dimension(seed):
    rng, step = np.random.default_rng(seed), np.arange(60_000) // 7000
    X = np.c_[rng.normal(size=(60_000, 26)), 0 * step, step % 3, step % 2, step % 5]
    X = X[:, rng.permutation(30)]
    y = X @ rng.normal(size=30) + rng.normal(size=60_000)
    streamed = plskit.summarize(chunked(X, y, range(0, 60_000, 5000))).pls(2, scale=True)
    assert error(streamed.coef, plskit.pls(X, y, 2, scale=True).coef) < 1e-9

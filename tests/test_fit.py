"""Single fits, against R, a textbook oracle, high precision, and their own invariances."""

import json
import warnings
from dataclasses import FrozenInstanceError

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracle import conditioned, error, exact_pls, regression, signless_error, spectra, textbook

import plskit
from plskit.properties import assert_holds
from plskit.strategies import problems

METHODS = pytest.mark.parametrize("fit", [plskit.pls, plskit.pcr])
SOLVERS = pytest.mark.parametrize("solver", ["auto", "power"])
SCALES = st.sampled_from([False, True, "pareto"])
MILD = problems(max_condition=100, max_offset=100).filter(lambda x: x.condition > 1 or x.rank == 1)


def quietly(fit, *arguments, **options):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Fitted")
        return fit(*arguments, **options)


@METHODS
@SOLVERS
@pytest.mark.parametrize("scaling", ["raw", "scaled"])
def test_factors_and_coefficients_equal_r(r_case, fit, scaling, solver):
    X, Y, r = r_case
    key = f"{fit.__name__}_{scaling}_"
    d = fit(X, Y, len(r[key + "coef"]), scale=scaling == "scaled", solver=solver)
    for name in "WPTQ":
        assert signless_error(getattr(d, name), r.get(key + name, r[key + "P"])) < 1e-8
    assert_allclose(d.x_explained, r[key + "xvar"], rtol=1e-8)
    for a in range(d.n_components):
        assert error(d.truncate(a + 1).coef, r[key + "coef"][a]) < 1e-8
        assert error(d.truncate(a + 1).intercept, r[key + "intercept"][a]) < 1e-8


def test_published_gasoline_tables_are_met_to_the_last_digit(reference, reference_folder):
    table = json.loads((reference_folder / "expected/published.json").read_text())["gasoline"]
    data = reference("data/gasoline")
    X, y, train = data["X"], data["Y"][:, 0], data["train"]
    d = plskit.pls(X[train], y[train], 10)
    test = [
        np.sqrt(np.mean((d.truncate(a).predict(X[~train]) - y[~train]) ** 2)) for a in range(11)
    ]
    loo = plskit.cross_validate(X[train], y[train], 10, folds="loo").rmse
    assert [float(f"{value:.4g}") for value in loo] == table["rmsep_loo"]
    assert np.round(test, 4).tolist() == table["rmsep_test"]
    assert (100 * d.x_explained).round(4).tolist() == table["x_percent"]
    assert (100 * d.y_explained.cumsum()).round(2).tolist() == table["y_percent_cumulative"]
    assert (
        d.truncate(2).predict(X[~train]).round(2).tolist() == table["test_predictions_2_components"]
    )


def svd_pcr(X, y, A):
    U, s, V = np.linalg.svd(X - X.mean(0), full_matrices=False)
    return (y - y.mean()) @ U[:, :A] / s[:A] @ V[:A]


@pytest.mark.parametrize(("fit", "exact"), [(plskit.pls, exact_pls), (plskit.pcr, svd_pcr)])
def test_tecator_at_25_components_is_good_to_eight_digits(meat, fit, exact):
    X, y = meat.X, meat.Y[:, 1]
    expected = exact(X, y, 25)
    assert error(fit(X, y, 25).coef, expected) < 1e-8
    assert error(fit(np.tile(X, (500, 1)), np.tile(y, 500), 25).coef, expected) < 1e-8


@pytest.mark.parametrize(("fit", "exact"), [(plskit.pls, exact_pls), (plskit.pcr, svd_pcr)])
@pytest.mark.parametrize(("p", "A"), [(8, 8), (30, 25)])
@pytest.mark.parametrize("repeats", [1, 1024])
def test_condition_1e9_is_good_to_seven_digits(fit, exact, p, A, repeats):
    X, y = conditioned(80, p, 9)
    d = fit(np.tile(X, (repeats, 1)), np.tile(y, (repeats, 1)), A)
    assert error(d.coef, exact(X, y[:, 0], A)) < 1e-7
    assert_holds(d)


@given(MILD, st.sampled_from(["pls", "pcr"]), st.booleans(), SCALES, SCALES, st.booleans())
def test_fit_equals_the_textbook(x, method, center, scale, scale_y, weighted):
    weights = np.random.default_rng(x.seed).integers(1, 4, len(x.X)) if weighted else None
    options = {"center": center, "scale": scale, "scale_y": scale_y, "weights": weights}
    d = quietly(getattr(plskit, method), x.X, x.Y, x.n_components, **options)
    predict = textbook(x.X, x.Y, x.n_components, method, **options)[-1]
    assert np.abs((d.predict(x.X) - predict(x.X)) / x.Y.std(0)).max() < 1e-6


@given(MILD, st.sampled_from([plskit.pls, plskit.pcr]))
def test_row_order_shifts_and_units_do_not_matter(x, fit):
    rng = np.random.default_rng(x.seed)
    order, units = rng.permutation(len(x.X)), 10.0 ** rng.integers(-9, 9, x.X.shape[1])
    other = (x.X + 10 * x.X.std(0)) * units
    before = quietly(fit, x.X, x.Y, x.n_components, scale=True).predict(x.X)
    after = quietly(fit, other[order], -3 * x.Y[order], x.n_components, scale=True).predict(other)
    assert np.abs((after / -3 - before) / x.Y.std(0)).max() < 1e-6


@pytest.mark.parametrize("m", [1, 3])
@pytest.mark.parametrize("seed", range(4))
def test_condition_1e10_is_good_to_3e_9(m, seed):
    X, Y = conditioned(80, 12, 10, m, seed)
    assert error(plskit.pls(X, Y, 10).coef, exact_pls(X, Y, 10)) < 3e-9


def test_tecator_is_good_to_ten_digits_at_40_components():
    X, Y = plskit.datasets.tecator().X, plskit.datasets.tecator().Y
    assert error(plskit.pls(X, Y[:, 1], 40).coef, exact_pls(X, Y[:, 1], 40)) < 1e-10


@given(problems(max_condition=1e4), st.sampled_from([plskit.pls, plskit.pcr]))
def test_full_rank_fit_is_least_squares(x, fit):
    U = np.linalg.svd(x.X - x.X.mean(0))[0][:, : x.rank]
    expected = U @ (U.T @ (x.Y - x.Y.mean(0))) + x.Y.mean(0)
    d = quietly(fit, x.X, x.Y, min(x.X.shape))
    assert d.n_components <= x.rank
    assert np.abs((d.predict(x.X) - expected) / x.Y.std(0)).max() < 1e-6


@METHODS
@pytest.mark.parametrize("shape", [(6000, 100), (900, 700), (40, 15000)])
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize(
    "twist",
    ["plain", "offset", "weights", "float32", "fortran", "strided", "constant", "uncentred"],
)
def test_routes_for_large_data_equal_the_textbook(fit, shape, scale, twist):
    X, Y = spectra(*shape, m=2)
    options = {"scale": scale, "center": twist != "uncentred"}
    if twist == "weights":
        options["weights"] = np.arange(len(X)) % 3
    X[:, 3] = 0.1 if twist == "constant" else X[:, 3] + 1e6 * (twist == "offset")
    X = {"float32": np.float32, "fortran": np.asfortranarray, "strided": np.fliplr}.get(
        twist, np.asarray
    )(X)
    d = fit(X, Y, 4, **options)
    if fit is plskit.pcr:  # one SVD, where the oracle would take one per component
        X64, w = X.astype(float), options.get("weights", np.ones(len(X)))
        E = d.x_residual(0) * np.sqrt(w)[:, None]
        assert signless_error(d.W, np.linalg.svd(E, full_matrices=False)[2][:4].T) < 1e-8
        assert_allclose(d.predict(X), X64 @ d.coef + d.intercept, atol=1e-7)
    else:
        assert error(d.predict(X), textbook(X.astype(float), Y, 4, **options)[-1](X)) < 1e-8
    assert twist != "constant" or not d.coef[3].any()
    assert_holds(d)


@pytest.mark.parametrize("shape", [(3000, 200), (200, 3000), (900, 900)])
def test_pca_finds_every_copy_of_a_repeated_singular_value(shape):
    rng = np.random.default_rng(1)
    Z = rng.normal(size=(shape[0], 150))
    U, V = np.linalg.qr(Z - Z.mean(0))[0], np.linalg.qr(rng.normal(size=(shape[1], 150)))[0]
    sigma = np.r_[9, 9, 9, 5, 4, 4, np.linspace(3.5, 1, 144)]
    assert_allclose(np.linalg.norm(plskit.pca(U * sigma @ V.T, 6).T, axis=0), sigma[:6])


@METHODS
@SOLVERS
class TestHardInputs:
    def test_constant_column_gets_coefficient_zero(self, fit, solver):
        X, y = regression()
        d = fit(np.c_[X, np.full(30, 0.1)], y, 3, scale=True, solver=solver)
        assert d.coef[-1] == 0
        assert_allclose(d.coef[:-1], fit(X, y, 3, scale=True).coef)

    def test_constant_response_is_predicted_exactly(self, fit, solver):
        X, Y = regression(m=3)
        Y[:, 0] = 0.1
        predicted = fit(X, Y, 3, scale_y=True, solver=solver).predict(X)
        assert_array_equal(predicted[:, 0], 0.1)
        assert_allclose(predicted[:, 1:], fit(X, Y[:, 1:], 3, scale_y=True).predict(X))

    def test_constant_x_gives_the_mean(self, fit, solver):
        X, y = regression()
        with pytest.warns(UserWarning, match="Fitted 0 of the 2"):
            d = fit(np.full_like(X, 0.1), y, 2, scale=True, solver=solver)
        assert_allclose(d.predict(X), y.mean())

    @pytest.mark.parametrize("shift", [0, 1e4, 1e9])
    @pytest.mark.parametrize("n", [30, 120_000])
    def test_a_column_that_is_another_plus_a_constant_adds_no_rank(self, fit, solver, shift, n):
        X, y = regression(n, p=4)
        with pytest.warns(UserWarning, match="Fitted 4 of the 5") as caught:
            d = fit(np.c_[X, X[:, 0] + shift], y, 5, solver=solver)
        assert len(caught) == 1
        assert caught[0].filename == __file__
        assert_allclose(d.coef[0], d.coef[4], rtol=1e-5)

    @pytest.mark.parametrize("unit", [1e-200, 1e-150, 1e-39, 1e-12, 1e150, 1e200])
    @pytest.mark.parametrize("scale", [False, True])
    @pytest.mark.parametrize("n", [30, 90_000])
    def test_extreme_units_give_the_same_model(self, fit, solver, unit, scale, n):
        X, Y = regression(n, m=2)
        d = fit(X * unit, Y * unit, 3, scale=scale, solver=solver)
        assert error(d.predict(X * unit) / unit, fit(X, Y, 3, scale=scale).predict(X)) < 1e-9
        assert_holds(d)

    def test_a_large_offset_costs_no_more_than_its_rounding(self, fit, solver):
        X, y = regression()
        far = X + 1e9
        d, near = fit(far, y, 3, solver=solver), fit(far - 1e9, y, 3)
        assert error(d.coef, near.coef) < 1e-9
        assert error(d.transform(far), d.T) < 1e-12

    @pytest.mark.parametrize("dtype", [np.uint8, np.int16, bool, np.float16, ">f8"])
    def test_any_real_type_gives_the_float64_answer(self, fit, solver, dtype):
        Z = np.random.default_rng(0).integers(0, 2 if dtype is bool else 256, (30, 7)).astype(dtype)
        d = fit(Z[:, 1:], Z[:, 0], 3, solver=solver)
        expected = fit(Z[:, 1:].astype(float), Z[:, 0].astype(float), 3)
        assert_allclose(d.predict(Z[:, 1:]), expected.predict(Z[:, 1:].astype(float)), atol=1e-8)


@SOLVERS
def test_pls_stops_when_no_covariance_is_left(solver):
    design = np.array(np.meshgrid(*[[-1.0, 1.0]] * 4)).reshape(4, -1).T
    with pytest.warns(UserWarning, match="Fitted 0 of the 2"):
        assert plskit.pls(design, design.prod(1) + 3, 2, solver=solver).intercept == 3
    with pytest.warns(UserWarning, match="Fitted 1 of the 3"):
        assert_allclose(
            plskit.pls(design, design @ [0, 2, -1, 3], 3, solver=solver).coef,
            [0, 2, -1, 3],
            atol=1e-14,
        )


def test_close_singular_values_are_told_apart():
    rng = np.random.default_rng(0)
    U = np.linalg.qr(np.c_[np.ones(30), rng.normal(size=(30, 3))])[0][:, 1:]
    Y = U * [1, 0.99999, 0.3]
    assert_allclose(np.abs(plskit.pls(U, Y, 1).W[:, 0]), [1, 0, 0], atol=1e-9)
    with pytest.warns(UserWarning, match="did not converge"):
        plskit.pls(U, Y, 1, solver="power")


@pytest.mark.parametrize("unit", [1, 1e-39, 1e38])
def test_more_responses_than_columns(unit):
    X, Y = (unit * M for M in regression(p=3, m=8))
    assert error(plskit.pls(X, Y, 2).predict(X), textbook(X, Y, 2)[-1](X)) < 1e-12


@METHODS
def test_whole_weights_are_counts_and_others_are_relative(fit):
    X, Y = regression(m=2)
    counts = np.arange(30) % 4
    d = fit(X, Y, 3, scale=True, weights=counts)
    repeated = fit(X.repeat(counts, 0), Y.repeat(counts, 0), 3, scale=True)
    assert_allclose(d.T.repeat(counts, 0), repeated.T)
    assert_allclose(d.T, d.transform(X))
    assert_allclose(
        fit(X, Y, 3, scale=True, weights=np.full(30, 0.37)).T, fit(X, Y, 3, scale=True).T
    )


def test_signs_follow_the_convention():
    X, Y = regression(m=3)
    for M in plskit.pls(X, Y, 5).Q, plskit.pcr(X, Y, 5).W, plskit.opls(X, Y[:, 0], 4).W[:, 1:]:
        assert_array_equal(M.max(0), np.abs(M).max(0))
    assert plskit.pls(X, Y[:, 0], 1).W[:, 0] @ (X - X.mean(0)).T @ Y[:, 0] > 0


@METHODS
def test_decomposition_adds_up_and_is_frozen(fit):
    X, y = regression()
    d = fit(X, y, 3, scale=True, scale_y=True)
    assert_allclose(d.x_residual(0), (X - X.mean(0)) / X.std(0, ddof=1))
    assert_allclose(d.T @ d.P.T + d.E, d.x_residual(0))
    assert_allclose(d.T @ d.Q.T + d.F, d.y_residual(0))
    assert_allclose(1 - d.y_explained.sum(), (d.F**2).sum() / 29)
    assert_allclose(X @ d.coef + d.intercept, d.predict(X))
    assert_allclose(d.truncate(0).predict(X), y.mean())
    assert (d.coef.shape, np.ndim(d.intercept), d.predict(X[0]).shape) == ((6,), 0, (1,))
    assert "3 components; 30 rows, 6 columns" in str(d)
    with pytest.raises(FrozenInstanceError):
        d.W = None
    with pytest.raises(ValueError, match="read-only"):
        d.W[0, 0] = 1


def test_a_small_x_is_copied_and_a_changed_large_one_is_refused(tmp_path):
    X, y = regression()
    d, E = plskit.pls(X, y, 2), plskit.pls(X, y, 2).E
    X[:], y[:] = 0, 0
    assert_array_equal(d.E, E)

    X, Y = spectra(3000, 200)
    d, row = plskit.pls(X, Y, 2), X[:1].copy()
    expected = d.predict(row)
    X[[5, 6]] = X[[6, 5]]
    with pytest.raises(ValueError, match="X has changed"):
        d.x_residual(1)
    assert_array_equal(d.model.predict(row), expected)
    with pytest.warns(UserWarning, match="the file has no limits"):
        plskit.save(d, tmp_path / "m.json")


@METHODS
@pytest.mark.parametrize("shape", [(200, 20000), (20000, 200), (1500, 1500)])
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("offset", [0, 1e6])
def test_a_large_fit_allocates_under_a_quarter_of_x(fit, shape, scale, offset, peak_memory):
    X, Y = spectra(*shape)
    X += offset
    assert peak_memory(lambda: fit(X, Y, 10, scale=scale)) < X.nbytes / 4


@pytest.mark.parametrize("shape", [(300, 240), (14_000, 40), (40, 3000)])
@pytest.mark.parametrize("span", [60, 1e12])
@METHODS
def test_a_timestamp_column_costs_the_other_components_nothing(fit, shape, span):
    X, Y = spectra(*shape)
    X[:, 0] = span * (3e7 / span**0.5 + np.random.default_rng(0).random(len(X)))
    d = fit(X, Y, 4)
    assert_holds(d)
    assert error(d.predict(X), fit(X, Y, 4, solver="power").predict(X)) < 1e-7


def test_long_sums_of_equal_values_do_not_derail_pcr():
    X, y = regression(30_000, 140)
    X[:, :2] = 20.1, 30.7
    d = plskit.pcr(X, y, 3, center=False)
    assert_allclose(np.linalg.norm(d.T, axis=0), np.linalg.svd(X, compute_uv=False)[:3])


def test_a_constant_response_is_fitted_without_centring_too():
    X = regression()[0] + 5
    scaled = plskit.pls(X, np.full(30, 3.0), 2, center=False, scale_y=True)
    assert_allclose(scaled.coef, plskit.pls(X, np.full(30, 3.0), 2, center=False).coef)


@pytest.mark.parametrize("weak", [1, 1e-9])
def test_tall_pls_stops_when_converged_but_not_before_a_weak_direction(weak):
    rng = np.random.default_rng(0)
    X = (
        rng.normal(size=(40_000, 30))
        * np.r_[np.ones(29), weak]
        @ np.linalg.qr(rng.normal(size=(30, 30)))[0]
    )
    with pytest.warns(UserWarning, match="of the 30 components"):
        d = plskit.pls(X, X.sum(axis=1), 30)
    assert error(d.coef, np.ones(30)) < 1e-6
    assert_holds(d)


@pytest.mark.parametrize("seed", range(4))
def test_pls_that_is_complete_at_once_does_not_go_on_in_the_rounding_of_an_offset(seed):
    rng = np.random.default_rng(seed)
    for _ in range(100):
        U = np.linalg.qr(np.c_[np.ones(11), rng.normal(size=(11, 9))])[0][:, 1:]
        X = U @ np.linalg.qr(rng.normal(size=(12, 9)))[0].T + rng.uniform(-300, 300, 12)
        y = rng.normal(size=11)
        assert error(quietly(plskit.pls, X, y, 11).predict(X), U @ U.T @ y + y.mean()) < 1e-6

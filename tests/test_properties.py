"""The identities hold, can each fail, and are no stronger than the mathematics allows."""

import numpy as np
import pytest
from hypothesis import given
from oracle import conditioned, regression, spectra, textbook
from sklearn.cross_decomposition import PLSRegression

import plskit
from plskit import Decomposition, properties
from plskit.strategies import decompositions, problems

ALL = ("pls", "pcr", "pca", "opls")


@given(decompositions(problems(max_condition=1e9, max_offset=1e4, max_unit=1e100), methods=ALL))
def test_identities_hold_over_shape_rank_condition_offset_and_units(d):
    properties.assert_holds(d)


@given(decompositions(problems(max_unit=1e30), methods=["sparse_pls", "kernel_pls", "kernel_pcr"]))
def test_identities_hold_for_sparse_and_kernel_fits(d):
    properties.assert_holds(d)


def factors(method):
    X, y = regression(40, 8)
    d = plskit.opls(X, y, 3) if method == "opls" else getattr(plskit, method)(X, y, 4)
    parts = {name: getattr(d, name).copy() for name in "WPTQ"}
    return d.x_residual(0), parts | {"Y": d.y_residual(0), "method": method}


# Each identity, with a method that claims it and a factor on which it depends.
WITNESSES = {
    "unit_projection": ("pls", "P"),
    "residual_annihilation": ("pls", "W"),
    "score_orthogonality": ("pls", "T"),
    "weight_loading_orthogonality": ("pls", "P"),
    "weight_orthonormality": ("pls", "W"),
    "score_definition": ("pls", "T"),
    "loading_definition": ("pls", "P"),
    "score_residual_orthogonality": ("pls", "P"),
    "deflation_is_projection": ("pls", "P"),
    "loading_split": ("pls", "P"),
    "loading_conjugacy": ("pls", "P"),
    "scores_in_column_space": ("pls", "T"),
    "reconstruction": ("pls", "P"),
    "response_regression": ("pls", "Q"),
    "weight_direction": ("pls", "W"),
    "weights_equal_loadings": ("pcr", "P"),
    "weights_are_eigenvectors": ("pcr", "W"),
    "response_orthogonality": ("opls", "T"),
    "predictive_direction": ("opls", "W"),
}


def test_every_identity_has_a_witness_and_a_public_function():
    names = [result.name for result in properties.check(plskit.pca(regression()[0], 2))]
    assert names == list(WITNESSES)
    assert set(names) < set(properties.__all__)


@pytest.mark.parametrize("name", WITNESSES)
@pytest.mark.parametrize("damage", [1e-6, np.nan])
def test_each_identity_fails_on_corrupted_factors(name, damage):
    method, factor = WITNESSES[name]
    X, parts = factors(method)
    judge = getattr(properties, name)
    assert judge(Decomposition.from_factors(X, **parts)).holds
    parts[factor] *= 1 + damage * np.random.default_rng(0).normal(size=parts[factor].shape)
    result = judge(Decomposition.from_factors(X, **parts))
    assert result.applies
    assert not result.holds


def test_errors_equal_those_of_explicit_residuals():
    X, parts = factors("pls")
    parts["P"][:, 2] += 1e-3 * np.arange(8)
    d, (W, P, T) = Decomposition.from_factors(X, **parts), (parts[name] for name in "WPT")
    E, norm = [X - T[:, :j] @ P[:, :j].T for j in range(5)], np.linalg.norm
    pairs = [(i, j) for i in range(4) for j in range(i, 4)]
    annihilation = max(norm(E[j + 1] @ W[:, i]) / norm(T[:, i]) for i, j in pairs)
    orthogonality = max(
        norm(T[:, i] @ E[j + 1]) / norm(T[:, i]) ** 2 / norm(P[:, i]) for i, j in pairs
    )
    assert properties.residual_annihilation(d).error == pytest.approx(annihilation)
    assert properties.score_residual_orthogonality(d).error == pytest.approx(orthogonality)


def test_assert_holds_names_the_identity_and_the_worst_pair():
    X, parts = factors("pls")
    parts["T"][:, 3] += 1e-3 * parts["T"][:, 1]
    with pytest.raises(AssertionError, match=r"score_orthogonality .* at i=2, j=4"):
        properties.assert_holds(Decomposition.from_factors(X, **parts))


def test_a_residual_left_at_the_rank_fails_reconstruction():
    X, y = regression(20, 4)
    d = plskit.pls(X, y, 4)
    X0 = d.x_residual(0)
    stray = np.linalg.qr(np.c_[np.ones(20), X0, np.arange(20) ** 2])[0][:, -1]
    other = Decomposition.from_factors(X0 + 1e-3 * stray[:, None], W=d.W, P=d.P, T=d.T)
    assert not properties.reconstruction(other).holds


def test_other_libraries_models_are_judged():
    X, y = regression()
    X, y = X - X.mean(0), y - y.mean()
    peer, (W, P, T, *_) = PLSRegression(3, scale=False).fit(X, y), textbook(X, y, 3)
    theirs = Decomposition.from_factors(
        X, W=peer.x_weights_, P=peer.x_loadings_, T=peer.x_scores_, Y=y
    )
    assert properties.check(theirs).ok
    report = properties.check(Decomposition.from_factors(X, W=W, P=P, T=T))
    assert report.ok
    assert not report["weight_direction"].applies
    assert not report["weight_direction"].holds
    assert "there is no Y" in str(report)
    with pytest.raises(ValueError, match=r"P has shape \(3, 6\)"):
        Decomposition.from_factors(X, W=W, P=P.T, T=T)


def test_pls_loadings_are_not_orthogonal_and_weights_are_not_eigenvectors():
    X, parts = factors("pls")
    assert np.abs(np.triu(parts["P"].T @ parts["P"], 1)).max() > 0.1
    as_pcr = Decomposition.from_factors(X, **parts | {"method": "pcr"})
    assert properties.weights_are_eigenvectors(as_pcr).error > 0.01


def test_deflating_by_weights_breaks_score_orthogonality():
    X, y = regression()
    E0 = E = X - X.mean(0)
    f, W, T = y - y.mean(), [], []
    for _ in range(3):
        W.append(E.T @ f / np.linalg.norm(E.T @ f))
        T.append(E @ W[-1])
        E, f = E - np.outer(T[-1], W[-1]), f - T[-1] * (T[-1] @ f) / (T[-1] @ T[-1])
    W, T = np.array(W).T, np.array(T).T
    assert (
        properties.score_orthogonality(Decomposition.from_factors(E0, W=W, P=W, T=T)).error > 0.01
    )


def test_checks_need_no_p_by_p_matrix(peak_memory):
    d = plskit.pcr(*spectra(40, 20000), 3)
    assert peak_memory(lambda: properties.assert_holds(d)) < 20e6


@pytest.mark.parametrize(("n", "p", "m"), [(30, 12, 2), (3000, 400, 1)])
def test_the_loadings_of_weak_components_hold_no_trace_of_strong_ones(n, p, m):
    Z, _ = conditioned(n, 12, digits=5)
    rng = np.random.default_rng(0)
    X = Z @ np.linalg.qr(rng.normal(size=(p, 12)))[0].T
    Y = np.linalg.svd(Z, full_matrices=False)[0] @ rng.normal(size=(12, m))
    d = plskit.pls(X, Y, 12, scale=True)
    assert d.fit.route == ("one trip" if n > 30 else "small")
    properties.assert_holds(d)

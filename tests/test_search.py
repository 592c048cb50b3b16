"""A search equals its candidates validated alone, and its figures allow for the choice."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from coverage_study import after_a_search, data_sets, quietly, replicated
from hypothesis import given
from numpy.testing import assert_allclose
from oracle import fading, spectra
from sklearn.model_selection import ParameterGrid
from sklearn.preprocessing import StandardScaler

import plskit
from plskit.preprocess import MSC, RBF, SNV, Columns, Log, SavitzkyGolay, Step, usual_chains
from plskit.sklearn import PLSCV, PLSDA
from plskit.strategies import problems

CHAINS = [[], [SNV()], [SNV(), SavitzkyGolay(7, 2, 1)], [SNV(), Columns(slice(5, 25))], [MSC()]]
GRID = [
    {"preprocess": CHAINS, "scale": [False, True], "method": ["pls", "pcr"]},
    {"keep": [3, 10], "scale_y": [False, True]},
    {"preprocess": [RBF()]},
]
TECATOR, FAT, _ = data_sets()["tecator"]


@pytest.mark.parametrize("shape", [(40, 90, 1), (120, 30, 1), (50, 60, 2), (90, 30, 3)], ids=str)
@pytest.mark.parametrize(
    "folds",
    [{}, {"repeats": 2, "folds": 4}, {"folds": plskit.split.forward(40, 3)}],
    ids=["default", "repeated", "forward"],
)
def test_each_candidate_equals_its_own_validation(shape, folds):
    X, Y = spectra(*shape)
    X += np.linspace(0, 12, shape[1])
    options = folds | {"weights": 1 + np.arange(len(X)) % 3}
    cal = quietly(plskit.calibrate, X, Y, 8, search=GRID, **options)
    table = cal.search
    assert sorted(map(repr, table.candidates)) == sorted(map(repr, sorted_keys(GRID)))
    for candidate, count, rmse in ranking(table):
        alone = plskit.cross_validate(X, Y, 8, **candidate, **options)
        assert count == alone.select()
        assert_allclose(rmse, alone.rmse[count], rtol=1e-6)
    assert np.all(np.diff(np.square(table.rmse / cal.cv.unit).sum(axis=1)) >= -1e-12)

    winner = quietly(plskit.calibrate, X, Y, 8, **table.best, **options)
    assert_allclose(cal.cv.rmse, winner.cv.rmse, rtol=1e-6)
    assert_allclose(cal.predict(X), winner.predict(X), rtol=1e-6)
    assert np.all(cal.report().rmsecv >= winner.report().rmsecv * (1 - 1e-6))


def ranking(table):
    return zip(table.candidates, table.n_components, table.rmse, strict=True)


def sorted_keys(grid):
    return [dict(sorted(candidate.items())) for candidate in ParameterGrid(grid)]


@pytest.mark.parametrize("rule", ["minimum", "one_sigma", "randomization", 17])
def test_every_rule_chooses_as_it_would_alone_on_real_spectra(rule):
    cal = quietly(plskit.calibrate, TECATOR, FAT, n_components=rule, search={"preprocess": CHAINS})
    for candidate, count, rmse in ranking(cal.search):
        alone = plskit.cross_validate(TECATOR, FAT, **candidate)
        assert count == (rule if rule == 17 else alone.select(rule))
        assert rmse == pytest.approx(alone.rmse[count], rel=1e-6)


def test_a_common_start_runs_once_and_progress_sees_each_candidate():
    calls, seen = [], []

    @dataclass
    class Counted(Step, saved_as="Counted"):
        def apply(self, X):
            calls.append(len(X.values))
            return X

    def progress(items):
        seen.extend(items)
        return items

    chains = [[Counted(), Columns(slice(k, None))] for k in range(6)]
    search = {"preprocess": [*chains[:3], [SNV()], *chains[3:]]}
    quietly(plskit.calibrate, TECATOR, FAT, search=search, progress=progress)
    assert len(calls) <= 2  # the winner runs again
    assert len(seen) == 7


def test_two_steps_of_a_class_whose_settings_are_unknown_are_not_taken_for_one():
    class Power(Step, saved_as="Power"):
        def __init__(self, exponent):
            self.exponent = exponent

        def apply(self, X):
            return X._replace(values=X.values**self.exponent)

    table = plskit.calibrate(TECATOR, FAT, search={"preprocess": [Power(1), Power(0.5)]}).search
    assert table.rmse[0] < 0.99 * table.rmse[1]


def test_shared_steps_come_first_and_the_best_repeats_the_winner():
    search = {"preprocess": [[], [SNV()]]}
    cal = plskit.calibrate(TECATOR, FAT, preprocess=Columns(slice(20, 80)), search=search)
    assert [type(step) for step in cal.search.best["preprocess"]] == [Columns, SNV]
    assert_allclose(plskit.calibrate(TECATOR, FAT, **cal.search.best).cv.rmse, cal.cv.rmse)
    fewer = plskit.calibrate(TECATOR[1:], FAT[1:], preprocess=Columns(slice(20, 80)), search=search)
    assert_allclose(cal.without(0).search.rmse, fewer.search.rmse)


@pytest.mark.parametrize("job", [plskit.calibrate, plskit.classify])
def test_a_candidate_that_cannot_run_is_listed_last_with_its_reason(job):
    wide = [SavitzkyGolay(101, 2)]
    table = quietly(job, TECATOR, FAT > 20, search={"preprocess": [wide, [SNV()]]}).search
    assert table.candidates[-1] == {"preprocess": wide}
    assert "wider than the spectrum" in table.reason[-1]
    assert "1 could not run" in str(table)
    assert len(pd.DataFrame(table.to_dict())) == 2
    with pytest.raises(ValueError, match="No candidate .* wider than the spectrum"):
        job(TECATOR, FAT > 20, search={"preprocess": [wide]})


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ("spectrum", "search"),
        ({"n_components": [1, 2]}, "every number of components is tried anyway"),
        ({"keep": 5}, "must be a list"),
        ({"keep": []}, "must be a list"),
        ([[SNV()]], "dictionary of lists"),
        ({"keep": range(1, 200), "scale": [True] * 100}, "19,900 candidates"),
    ],
)
def test_a_wrong_search_is_refused(search, message):
    with pytest.raises((ValueError, TypeError), match=message):
        plskit.calibrate(TECATOR, FAT, search=search)


@pytest.mark.parametrize("p", [7, 30, 100])
def test_the_usual_grid_fits_any_axis(p):
    frame = pd.DataFrame(TECATOR[:, :p], columns=np.linspace(9000, 5000, p))
    table = quietly(plskit.calibrate, frame, FAT, search="spectra").search
    assert not any(table.reason)
    assert any("between" in text for text in table.to_dict()["candidate"]) == (p == 100)


@pytest.mark.parametrize("y", [FAT, None], ids=["fat", "noise"])
def test_the_reported_error_is_near_the_true_one_and_the_plain_one_is_not(y):
    ranges = [Columns(slice(start, start + 40)) for start in (0, 20, 40, 60)]
    search = {"preprocess": [[*chain, part] for chain in usual_chains(100) for part in ranges]}
    reported, plain, covered = after_a_search(TECATOR, y, draws=40, search=search)
    assert 0.88 < reported < 1.15
    assert plain < reported - 0.05
    assert covered > 0.92


def test_on_noise_it_says_that_nothing_beats_the_mean():
    with pytest.warns(UserWarning, match="No candidate clearly beats the mean") as warnings:  # noqa: PT031
        for rng in map(np.random.default_rng, range(40)):
            plskit.calibrate(rng.normal(size=(60, 80)), rng.normal(size=60), search="spectra")
    assert len(warnings) >= 38


def test_random_labels_score_as_chance_after_a_search_over_keep():
    found = []
    for rng in map(np.random.default_rng, range(20)):
        X, labels = rng.normal(size=(50, 300)), rng.permutation(50) % 2
        clf = quietly(plskit.classify, X, labels, 5, search={"keep": [3, 10, 30, 100]})
        found.append([clf.balanced_accuracy, 1 - clf.search.balanced_error[0]])
    reported, plain = np.mean(found, axis=0)
    assert reported < 0.56 < plain


def test_the_permutation_test_repeats_the_search():
    rng = np.random.default_rng(0)
    X, labels = rng.normal(size=(40, 100)), rng.permutation(40) % 2
    searched, single = (
        quietly(plskit.classify, X, labels, 2, n_components=2, search={"keep": keeps})
        for keeps in ([2, 5, 20, 100], [5])
    )
    gains = searched.permutation_test(19).null_distribution
    gains -= single.permutation_test(19).null_distribution
    assert gains.min() > -1e-9
    assert gains.mean() > 0.02


def test_the_search_finds_fat_and_a_kernel_finds_more(meat):
    X, y, train = meat.X, meat.Y[:, 1], meat.train
    chains = [chain + bend for chain in usual_chains(100) for bend in ([], [RBF()])]
    for search, most in [("spectra", 0.9), ({"preprocess": chains}, 0.65)]:
        cal = quietly(plskit.calibrate, X[train], y[train], search=search)
        assert cal.report(X[~train], y[~train]).rmsep < most


def test_the_search_gains_over_the_real_calibrations(reference):
    ratios = []
    for data in map(reference, ["data/gasoline", "data/tecator", "data/tablets", "data/nirsoil"]):
        for y in data["Y"].T:
            train, test = np.isfinite(y) & data["train"], np.isfinite(y) & ~data["train"]
            found, plain = (
                quietly(plskit.calibrate, data["X"][train], y[train], **options)
                .report(data["X"][test], y[test])
                .rmsep
                for options in ({"search": "spectra"}, {"n_components": "one_sigma"})
            )
            ratios.append(found / plain)
    assert np.exp(np.log(ratios).mean()) < 0.8
    assert max(ratios) < 1.3


def test_few_genes_tell_the_tumours(reference):
    data = reference("data/srbct")
    options = {"preprocess": Log(), "scale": True, "search": {"keep": [10, 30, 100]}}
    clf = plskit.classify(data["X"], data["classes"], **options)
    assert clf.balanced_accuracy > 0.95
    assert clf.selected.sum() <= 200


def test_the_estimators_search():
    search = {"preprocess": [[], [SNV()]]}
    regressor = PLSCV(search=search).fit(TECATOR, FAT)
    cal = plskit.calibrate(TECATOR, FAT, search=search)
    assert_allclose(regressor.predict(TECATOR), cal.predict(TECATOR))
    assert not hasattr(regressor, "coef_")
    classifier = quietly(PLSDA(search=search).fit, TECATOR, FAT > 20)
    assert len(classifier.search_.candidates) == 2
    assert classifier.score(TECATOR, FAT > 20) > 0.95


@given(problems(max_rows=20, max_condition=1e4))
def test_a_search_equals_its_candidates_on_any_problem(x):
    search = {"preprocess": [[], [Columns(slice(0, None, 2))]], "keep": [None, 2]}
    options = {"folds": np.arange(len(x.X)) % 3}
    table = quietly(plskit.calibrate, x.X, x.Y, 3, n_components=1, search=search, **options).search
    for candidate, _, rmse in ranking(table):
        alone = plskit.cross_validate(x.X, x.Y, 1, **candidate, **options)
        assert_allclose(rmse, alone.rmse[1], rtol=1e-6)


@pytest.mark.parametrize(
    ("n", "options"), [(60, {"folds": 2}), (60, {"groups": np.arange(60) % 3}), (200, {"folds": 5})]
)
def test_few_folds_or_many_samples_do_not_flatter_a_classifiers_search(n, options):
    search = {"preprocess": [Columns(slice(j, j + 5)) for j in range(0, 100, 5)]}
    areas = []
    for rng in map(np.random.default_rng, range(30)):
        X, labels = rng.normal(size=(n, 100)), rng.permutation(n) % 2
        areas.append(quietly(plskit.classify, X, labels, 2, search=search, **options).auc)
    assert np.mean(areas) < 0.525


def test_two_groups_cannot_be_nested_and_the_classifier_says_so():
    options = {"search": {"scale": [False, True]}, "groups": np.arange(len(FAT)) % 2}
    assert "only in part" in str(quietly(plskit.classify, TECATOR, FAT > 20, **options))


def test_the_table_lists_only_what_can_be_fitted():
    X = np.where(np.arange(TECATOR.size).reshape(TECATOR.shape) == 304, np.nan, TECATOR)
    options = {"missing": "skip", "preprocess": StandardScaler()}
    cal = quietly(plskit.calibrate, X, FAT, 2, search={"method": ["opls", "pcr"]}, **options)
    assert "gaps do not allow" in cal.search.reason[1]
    for job in plskit.calibrate, plskit.classify:
        search = {"preprocess": [Columns(slice(3)), []]}
        table = quietly(job, TECATOR, FAT > 20, n_components=8, search=search).search
        assert sorted(table.n_components) == [3, 8]


@pytest.mark.parametrize("job", [plskit.calibrate, plskit.classify])
def test_replicates_that_only_a_candidates_steps_reveal_stay_together(job):
    rng = np.random.default_rng(0)
    scans, sample = replicated(rng, 40, 3)
    X = 0.01 * scans + np.linspace(1, 3, 200)
    X = X * rng.uniform(0.5, 2, (120, 1)) + rng.normal(size=(120, 1))
    y = rng.normal(size=40)[sample] + 0.02 * rng.normal(size=120)
    search = {"preprocess": [[], [SNV()]]}
    result = quietly(job, X, y if job is plskit.calibrate else (sample % 2), search=search)
    assert "120 rows look like replicates of 40 samples" in str(result)
    assert "No candidate clearly beats the mean" in str(result)


@pytest.mark.parametrize("noisy", [slice(100), slice(360, None), np.r_[0:60, 250:400]])
def test_a_search_copes_with_noisy_ends_on_few_samples(noisy):
    rng, place = np.random.default_rng(0), np.linspace(0, 1, 400)
    amounts = rng.uniform(1, 5, (225, 3))
    clean = 0.1 * amounts @ np.exp(-(((place - [[0.4], [0.45], [0.5]]) / 0.06) ** 2))
    clean += 1e-3 * rng.normal(size=clean.shape)
    spoiled = clean.copy()
    spoiled[:, noisy] += 0.3 * rng.normal(size=clean.shape)[:, noisy]
    falling = pd.DataFrame(spoiled, columns=1000 + np.arange(400)).iloc[:, ::-1]
    cals = [
        quietly(plskit.calibrate, Z[:25], amounts[:25, 1], search="spectra")
        for Z in (clean, falling)
    ]
    errors = [
        cal.report(Z[25:], amounts[25:, 1]).rmsep
        for cal, Z in zip(cals, (clean, falling), strict=True)
    ]
    assert errors[1] < 1.5 * errors[0]
    assert [len(cal.search.candidates) for cal in cals] == [15, 30]


def test_the_printed_result_names_candidates_that_could_not_run(meat):
    chains = [[], [plskit.preprocess.SavitzkyGolay(101, 2)]]
    cal = plskit.calibrate(meat.X, meat.Y[:, 1], 15, n_components=5, search={"preprocess": chains})
    assert "1 could not run; see search. The first: SavitzkyGolay's window of 101" in str(cal)


@pytest.mark.parametrize(("decades", "offset"), [(7, 0), (5, 1e11)])
def test_candidates_leave_their_batch_where_it_would_lose_digits(decades, offset):
    X, y = fading(40, 90, decades)
    X, chains = X + offset, [Columns(slice(1, None)), Columns(slice(2, None))]
    table = quietly(plskit.calibrate, X, y, 14, search={"preprocess": chains}).search
    for candidate, count, rmse in ranking(table):
        assert_allclose(rmse, plskit.cross_validate(X, y, 14, **candidate).rmse[count], rtol=1e-6)

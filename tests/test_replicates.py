"""The finer points of the search for replicates: what hides them, and what only looks like them."""

import re

import numpy as np
import pytest
from coverage_study import quietly

import plskit

SAMPLE = np.arange(40).repeat(3)


def samples(X, y, **options):
    """Return how many independent samples the validation takes the rows for."""
    text = str(quietly(plskit.cross_validate, X, y, 1, **options))
    found = re.search(r"(\d+) rows look \D+(\d+)", text)
    return len(X) - int(found[1]) + int(found[2]) if found else len(X)


def test_dilution_hides_no_replicates_among_intensities(rng):
    logs = 2 * rng.normal(size=300) + rng.normal(size=(40, 300))[SAMPLE]
    X = np.exp(logs + 0.2 * rng.normal(size=(120, 300)) + 0.5 * rng.normal(size=(120, 1)))
    assert samples(X, rng.normal(size=120)) == 40


def scattered(rng, noise):
    X = 1 + np.sin(np.linspace(0, 5, 200)) ** 2 + 0.004 * rng.normal(size=(40, 200))[SAMPLE]
    X += 0.004 * noise * rng.normal(size=X.shape)
    return X * rng.normal(1, 0.1, (120, 1)) + rng.normal(0, 0.1, (120, 1))


def test_gaps_hide_no_replicates_under_scatter(rng):
    X = np.where(rng.random((120, 200)) < 0.02, np.nan, scattered(rng, 0.1))
    assert samples(X, rng.normal(size=120), missing="skip") == 40


def test_equal_responses_show_noisy_replicates_under_scatter(rng):
    assert samples(scattered(rng, 1.2), rng.normal(size=40)[SAMPLE]) == 40


@pytest.mark.parametrize(
    "spoil",
    [lambda X: X + 5, lambda X: X[1:], lambda X: X.round(3), lambda X: X[:, :5]],
    ids=["offset", "row dropped", "rounded", "few columns"],
)
def test_centred_pairs_are_found_after_what_people_do_to_them(rng, spoil):
    X = rng.normal(size=(20, 2, 300))
    X = spoil((X - X.mean(axis=1, keepdims=True)).reshape(40, 300))
    assert samples(X, rng.normal(size=len(X))) == 20


def test_centred_subjects_need_each_set_to_vanish(rng):
    X = rng.normal(size=(12, 4, 10))
    X = (X - X.mean(axis=1, keepdims=True)).reshape(48, 10)
    rest = rng.normal(size=(10, 10))
    shuffled = rng.permutation(np.r_[X, rest - rest.mean(axis=0)])
    assert samples(shuffled, rng.normal(size=58)) == 58
    wide = rng.normal(size=(4, 10, 200))
    wide[..., ::2] -= wide[..., ::2].mean(axis=1, keepdims=True)
    wide = wide.reshape(40, 200)
    assert samples(wide - wide.mean(axis=0), rng.normal(size=40)) == 40


def test_what_was_found_outlives_the_rows_that_are_left_out(rng):
    sample = np.arange(8).repeat(8)
    X = rng.normal(size=(8, 200))[sample] + 0.1 * rng.normal(size=(64, 200))
    cal = quietly(plskit.calibrate, X, rng.normal(size=8)[sample] + 0.01 * rng.normal(size=64))
    assert "56 rows look like replicates of 7" in str(quietly(cal.without, sample == 0))


def test_three_levels_of_a_response_are_no_three_samples(rng):
    level = rng.permutation(np.arange(60) % 3)
    X = rng.normal(size=(3, 50))[level] + 0.05 * rng.normal(size=(60, 50))
    assert samples(X, np.array([0.31, 1.7, 2.9])[level]) == 60


def test_ties_need_more_likeness_than_the_response_explains(rng):
    y = np.arange(50.0).repeat(3) * 0.37
    X = np.outer(y, np.ones(30)) + 0.28 * rng.normal(size=(150, 30))
    assert samples(X, y) == 150


def test_a_crowd_of_blanks_is_no_sample_among_the_replicates(rng):
    X = np.r_[rng.normal(size=(40, 100))[SAMPLE], np.zeros((70, 100))]
    X[:120] += 0.05 * rng.normal(size=(120, 100))
    assert samples(X, rng.normal(size=190)) == 40 + 70


def test_mirror_images_in_a_few_columns_are_chance(rng):
    assert all(samples(rng.normal(size=(8, 1)), rng.normal(size=8)) == 8 for _ in range(200))


def test_a_design_with_its_fold_over_has_no_subjects(rng):
    runs = rng.choice([-1.0, 1.0], size=(16, 30))
    X = np.stack([runs, -runs], axis=1).reshape(32, 30)
    assert samples(X, rng.normal(size=32)) == 32


def test_blends_in_a_centred_table_make_no_subjects_of_their_parts(rng):
    parts = rng.normal(size=(2, 10, 200))
    X = np.r_[parts[0], parts[1], parts.mean(axis=0)]
    assert "subjects" not in str(plskit.cross_validate(X - X.mean(axis=0), rng.normal(size=30), 1))

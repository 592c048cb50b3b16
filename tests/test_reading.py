"""The labels are read once, on the whole table, and everything follows that reading."""

import io

import numpy as np
import pandas as pd
import pytest
from coverage_study import drifting, quietly
from numpy.testing import assert_allclose, assert_array_equal
from oracle import spectra

import plskit
from plskit.preprocess import EMSC, MSC, SNV, Columns, Detrend, Log, Resample, SavitzkyGolay

AXIS = np.arange(950, 1190, 4)
X, Y = spectra(50, 60)
X, y = 0.1 * X + np.linspace(1, 3, 60), Y[:, 0]
FRAME = pd.DataFrame(X, columns=AXIS)
NOISE = np.random.default_rng(0).normal(size=(80, 60))
SLOPE = SavitzkyGolay(7, 2, 1)


def spelled(spelling, values=X):
    return pd.DataFrame(values, columns=[spelling.format(w) for w in AXIS])


def reloaded(fitted, folder):
    plskit.save(fitted, folder / "m.json")
    return plskit.load(folder / "m.json")


@pytest.mark.parametrize("step", [1.02, 1.1, 1.3, 1.543, 2.5])
def test_a_step_that_rounding_explains_is_no_removed_band(step):
    rounded = FRAME.set_axis(np.round(428 + step * np.arange(60)).astype(int), axis=1)
    for each in SLOPE, Detrend(), EMSC():
        assert_allclose(each.fit_transform(rounded), each.fit_transform(X), atol=1e-12)


@pytest.mark.parametrize("kept", [np.r_[0:30, 31:60], np.r_[0:30, 40:60]])
def test_a_channel_cut_from_an_exact_grid_of_whole_numbers_is_a_removed_band(kept):
    table = FRAME.set_axis(1000 + np.arange(60), axis=1)
    apart = np.c_[SLOPE.fit_transform(X[:, :30]), SLOPE.fit_transform(X[:, kept[30:]])]
    found = plskit.pca(table, 2, preprocess=[Columns(kept), SLOPE])
    assert_allclose(found.T, plskit.pca(apart, 2).T, atol=1e-10)


def test_a_lone_channel_does_not_bridge_two_removed_bands():
    with pytest.raises(ValueError, match="never extrapolates"):
        Resample(AXIS).fit_transform(FRAME.drop(columns=AXIS[np.r_[15:25, 26:36]]))


@pytest.mark.parametrize("spelling", ["Wave_{}", "scan_visnir.{}_ref", "s2_{}nm_rep1"])
def test_wavelengths_within_text_are_an_axis_and_match_only_that_text(spelling, tmp_path):
    table = spelled(spelling)
    steps = [Columns(between=(960, 1100)), SLOPE]
    expected = plskit.pls(FRAME, y, 3, preprocess=steps).predict(X)
    model = reloaded(plskit.pls(table[sorted(table)], y, 3, preprocess=steps), tmp_path)
    assert_allclose(model.predict(table), expected)
    assert_allclose(model.predict(spelled(spelling.replace("{}", "{:.1f}"))), expected)
    for other in FRAME, spelled("other_{}"):
        with pytest.raises(ValueError, match="lacks"):
            model.predict(other)
    anywhere = reloaded(plskit.pls(table, y, 3, preprocess=Resample(AXIS[2:-2:2])), tmp_path)
    assert_allclose(anywhere.predict(table.iloc[:, ::2].assign(note="x")), anywhere.predict(X))


@pytest.mark.parametrize("common", [0, 30])
@pytest.mark.parametrize("spelling", ["gene_{}", "TI{}", "ENSG{:011d}"])
def test_numbered_names_stay_names(spelling, common):
    table = spelled(spelling, NOISE + common * NOISE[:, :1]).assign(age=NOISE[::-1, 0])
    assert plskit.pca(table, 2, preprocess=SNV()).model.predictor.layout.axis.affixes == ("", "")


@pytest.mark.parametrize("name", ["srbct", "sacurine", "tennessee", "ldpe"])
def test_real_genes_metabolites_and_tags_get_no_axis(reference, name):
    values = reference(f"data/{name}")["X"]
    rng = np.random.default_rng(0)
    for _ in range(25):
        rows = np.sort(rng.permutation(len(values))[: rng.integers(8, 60)])
        table = pd.DataFrame(values[rows]).rename(columns=lambda j: f"v_{101 + j}")
        assert not has_axis(table)


@pytest.mark.parametrize("name", ["gasoline", "tecator", "tablets", "nirsoil"])
def test_real_spectra_get_one(reference, name):
    table = pd.DataFrame(reference(f"data/{name}")["X"]).rename(columns=lambda j: f"w_{900 + j}")
    assert has_axis(table)


def test_only_spectra_match_within_a_share_of_a_step():
    assert_allclose(
        plskit.pls(FRAME, y, 2).predict(FRAME.set_axis(AXIS + 0.031, axis=1)),
        plskit.pls(X, y, 2).predict(X),
    )
    masses = np.round(150.0583 + 14.0157 * np.arange(60), 4)  # a homologous series
    peaks = plskit.pls(pd.DataFrame(NOISE, columns=masses), NOISE.sum(axis=1), 2)
    assert_allclose(
        peaks.predict(pd.DataFrame(NOISE, columns=masses.round(2))), peaks.predict(NOISE)
    )
    with pytest.raises(ValueError, match="lacks 1 "):
        peaks.predict(pd.DataFrame(NOISE, columns=masses + 0.1 * (np.arange(60) == 3)))


def test_labels_that_all_lie_to_one_side_are_another_grid():
    whole = FRAME.set_axis(1000 + np.arange(60), axis=1)
    with pytest.raises(ValueError, match="another grid"):
        plskit.pls(whole, y, 2).predict(whole.rename(columns=lambda w: w + 0.4))


@pytest.mark.parametrize("first", [1000, 100_000_000])
def test_a_missing_marker_is_not_replaced_by_the_nearest_identifier(first):
    genes = pd.DataFrame(NOISE, columns=(first + 3 * np.arange(60)).astype(str))
    d = plskit.pls(genes, NOISE[:, [2, 50]].sum(axis=1), 1, keep=2)
    for call in d.predict, d.assess:
        with pytest.raises(ValueError, match="lacks 1 "):
            call(genes.drop(columns=genes.columns[50]))


def test_other_columns_among_spectra_are_named_and_spectral_steps_refuse_them():
    for table in FRAME, spelled("Wave_{}"):
        table = table.assign(moisture=NOISE[:50, 0])
        with pytest.warns(UserWarning, match="not on their axis: 'moisture'"):
            plskit.pls(table, y, 2)
        for step in SNV(), MSC(), SLOPE, Resample(AXIS):
            with pytest.raises(ValueError, match=r"X.drop\(columns=\['moisture'\]\)"):
                plskit.cross_validate(table, y, 2, preprocess=step)
            with pytest.raises(ValueError, match="moisture"):
                step.fit(table)
        with pytest.raises(ValueError, match="needs spectra alone"):
            quietly(plskit.calibrate, table, y, search="spectra")
        kept = plskit.pls(table, y, 2, preprocess=[Columns(between=(900, 1200)), SNV()])
        assert_allclose(kept.predict(table), plskit.pls(X, y, 2, preprocess=SNV()).predict(X))


def test_two_units_are_never_shuffled_together():
    both = pd.concat([spelled("{} nm"), spelled("{}.5 cm-1")], axis=1)
    with pytest.raises(ValueError, match="not on their axis"):
        SLOPE.fit(both)
    with pytest.raises(ValueError, match="in both cm⁻¹ and nm"):
        Columns(between=(950, 1000)).fit(both)
    one = plskit.pca(both, 2, preprocess=[Columns(slice(60, None)), SLOPE])
    assert_allclose(one.T, plskit.pca(X, 2, preprocess=SLOPE).T)


@pytest.mark.parametrize("kept", [np.r_[0:20, 40:60], np.r_[59:39:-1, 19:-1:-1]])
def test_emsc_removes_a_polynomial_in_the_wavelength(kept, tmp_path):
    tilted = X + 1e-5 * (AXIS - 1000.0) ** 2
    for table, steps in (FRAME.iloc[:, kept], [EMSC()]), (X, [Columns(kept), EMSC()]):
        model = reloaded(plskit.pls(table, y, 3, preprocess=steps), tmp_path)
        new = tilted if table is X else tilted[:, kept]
        assert_allclose(model.predict(new), model.predict(table))


def test_an_ambiguous_comma_is_explained():
    with pytest.raises(ValueError, match="were read as 950000 to"):
        Columns(between=(960, 1000)).fit(spelled("{},000").iloc[:, :12])


@pytest.mark.parametrize(
    ("name", "values"), [("anything", np.arange(80)), ("SampleID", np.arange(80) * 37 % 101)]
)
def test_a_counter_is_named_wherever_it_stands(name, values):
    table = pd.DataFrame(NOISE).add_prefix("metabolite ")
    with pytest.warns(UserWarning, match=f"'{name}' seems to hold the numbers of the rows"):
        plskit.pca(table.assign(**{name: values}), 2)


def test_counts_are_no_counters():
    counts = np.random.default_rng(0).poisson(20, size=(12, 5000))
    assert plskit.pca(pd.DataFrame(counts).add_prefix("gene "), 2).n_components == 2


def test_a_first_row_that_became_the_header_is_named_and_orders_nothing():
    jagged = X + NOISE[0]
    table = pd.read_csv(io.StringIO(pd.DataFrame(jagged).to_csv(header=False, index=False)))
    with pytest.warns(UserWarning, match="header=None"):
        found = plskit.pca(table, 2, preprocess=SLOPE)
    assert_allclose(found.T, plskit.pca(jagged[1:], 2, preprocess=SLOPE).T, atol=1e-9)
    masses = np.random.default_rng(0).uniform(80, 900, 60)
    plskit.pca(pd.DataFrame(1e4 * np.exp(NOISE), columns=masses), 2)


def test_samples_in_columns_are_named_without_a_response():
    with pytest.warns(UserWarning, match="samples in columns"):
        plskit.pca(FRAME.rename(index="sample {}".format).T, 2)
    tags = drifting(np.random.default_rng(0), 200, 20, 0.99)
    plskit.pca(pd.DataFrame(tags, index=600.0 + 10 * np.arange(200)), 2)


@pytest.mark.parametrize(
    ("table", "shared"), [(FRAME, r"between=\(950, 1046\)"), (X, r"slice\(0, 25\)")]
)
def test_skipping_gaps_names_the_range_that_short_spectra_share(table, shared):
    short = table * np.where((np.arange(50) > 35)[:, None] & (np.arange(60) >= 25), np.nan, 1)
    with pytest.warns(UserWarning, match=shared):
        plskit.pls(short, y, 2, missing="skip")
    plskit.pls(NOISE[:50] + 0 * np.asarray(short), y, 2, missing="skip")


@pytest.mark.parametrize("name", ["1,2,3,7,8-PeCDD", "k__Bacteria;p__Firmicutes;c__Bacilli;o__L"])
def test_a_table_that_was_read_well_is_not_refused_for_its_names_or_its_index(name):
    index = pd.MultiIndex.from_arrays([np.arange(50) // k for k in (25, 10, 5, 2, 1)])
    d = plskit.pls(FRAME.set_axis(index), pd.Series(y, index, name=name), 2)
    assert d.y_names == (name,)


GENES = pd.DataFrame(100 + 10 * np.random.default_rng(1).random((2060, 200))).add_prefix("g")
LEVEL = GENES.g3 + GENES.g8 + np.random.default_rng(2).normal(size=2060)


@pytest.mark.parametrize("steps", [(), Log(-90), [Columns(slice(2, 150)), Log(-90)]], ids=repr)
def test_a_sparse_model_needs_only_its_panel_and_is_judged_on_it(steps, tmp_path):
    cal = plskit.calibrate(GENES[:60], LEVEL[:60], n_components=2, keep=5, preprocess=steps)
    new = GENES[60:]
    whole = cal.assess(new.to_numpy())
    panel = new.loc[:, cal.selected]
    for model in cal, reloaded(cal, tmp_path):
        for table in panel.iloc[:, ::-1], panel.to_numpy(), new.where(cal.selected * new.notna()):
            assert_allclose(model.assess(table).spe, whole.spe)
            assert_allclose(model.predict(table), whole.value)
    assert 0.88 < whole.in_domain.mean() < 0.995
    assert cal.assess(panel.assign(g3=1e4)).in_domain.mean() == 0
    for rows, table in (slice(60), None), (slice(60, None), panel):
        expected = cal.assess(GENES[rows]).spe
        assert_allclose(plskit.contributions(cal, table).spe.sum(axis=1), expected)
        assert_allclose(plskit.distances(cal, table).spe, expected)


def test_a_sparse_classifier_needs_only_its_panel():
    clf = plskit.classify(GENES[:60], LEVEL[:60] > 210, n_components=2, keep=5)
    panel = GENES.loc[:, clf.selected]
    assert_allclose(clf.predict_proba(panel), clf.predict_proba(GENES.to_numpy()))
    assert_array_equal(clf.assess(panel).in_domain, clf.assess(GENES).in_domain)
    assert clf.report(panel, LEVEL > 210).auc > 0.8


@pytest.mark.parametrize("labels", [range(1, 61), range(101, 125)], ids=["lags", "trays"])
def test_a_count_of_things_that_go_together_is_no_axis(labels):
    table = pd.DataFrame(X[:, : len(labels)], columns=[f"t_{k}" for k in labels])
    assert plskit.pls(table.assign(flow=NOISE[:50, 0]), y, 2, preprocess=SNV()).n_components == 2


def has_axis(table):
    return plskit.pca(table, 1).predictor.layout.axis.are_spectra


def test_few_columns_must_be_more_alike_to_get_an_axis():
    rng = np.random.default_rng(0)
    tags = (drifting(rng, 8, 30, 0.8).T for _ in range(100))
    assert sum(has_axis(pd.DataFrame(table, columns=AXIS[:8])) for table in tags) <= 5


def test_a_loud_noisy_end_does_not_hide_that_the_rest_go_together():
    assert has_axis(spelled("w_{}", X + 10 * NOISE[:50] * (AXIS > 1170)))


@pytest.mark.parametrize("label", [0, "25"])
def test_a_number_far_below_the_spectra_is_another_column(label):
    table = FRAME.copy()
    table[label] = NOISE[:50, 0]
    with pytest.raises(ValueError, match=f"not on their axis: {label!r}"):
        SNV().fit(table)


def test_spectra_of_two_instruments_are_not_filtered_across_their_joint():
    labels = [f"nir_{w}" for w in AXIS[:30]] + [f"raman_{w}" for w in AXIS[30:]]
    with pytest.raises(ValueError, match="not on their axis"):
        SLOPE.fit(FRAME.set_axis(labels, axis=1))


def test_negative_labels_as_r_writes_them_are_an_axis():
    in_r = [f"X.{-w}" if w < 0 else f"X{w}" for w in AXIS - 1002]
    d = plskit.pls(FRAME.set_axis(AXIS - 1002, axis=1), y, 2)
    assert_allclose(d.predict(FRAME.set_axis(in_r, axis=1).iloc[:, ::-1]), d.predict(X))


def test_every_digit_of_an_identifier_counts_even_beside_a_decimal():
    labels = [str(100_287_102 + 17 * j**2) for j in range(60)]
    d = plskit.pls(pd.DataFrame(NOISE, columns=labels), NOISE.sum(axis=1), 2)
    with pytest.raises(ValueError, match="lacks 1 "):
        d.predict(pd.DataFrame(NOISE, columns=["100287103", *labels[1:]]).assign(**{"7.1": 0.0}))


def test_a_label_that_could_mean_two_columns_matches_neither():
    masses = np.array([100.2, 100.8, 133.31, 171.77, 250.1, 391.9])
    d = plskit.pls(pd.DataFrame(NOISE[:, :6], columns=masses), NOISE[:, 9], 2)
    twice = pd.DataFrame(NOISE[:, :7], columns=[*map(str, masses), "391.90"])
    with pytest.raises(ValueError, match=r"lacks 1 .* 391\.9"):
        d.predict(twice)
    halves = plskit.pls(pd.DataFrame(NOISE[:, :3], columns=[99.5, 100.5, 170.1]), NOISE[:, 9], 2)
    with pytest.raises(ValueError, match="lacks 2 "):
        halves.predict(pd.DataFrame(NOISE[:, :2], columns=[100, 170]))


def test_a_few_rounded_labels_need_not_balance():
    exact = pd.DataFrame(X[:, :5], columns=1000.62 + 1.3 * np.arange(5))
    d = plskit.pls(exact, y, 1)
    assert_allclose(d.predict(exact.rename(columns=round)), d.predict(exact))


@pytest.mark.parametrize(
    "steps", [Resample(AXIS[5:50] + 1), [Resample(AXIS[5:50]), SLOPE]], ids=str
)
def test_a_sparse_model_resamples_its_panel_alone(steps):
    cal = plskit.calibrate(FRAME, y, n_components=2, keep=3, preprocess=steps)
    assert_allclose(cal.predict(FRAME.loc[:, cal.selected]), cal.predict(X))

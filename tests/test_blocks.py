"""Tables in blocks, against the same tables joined by hand."""

import pickle
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
import routes
from numpy.testing import assert_allclose, assert_array_equal
from oracle import spectra
from routes import ROUTES
from sklearn.pipeline import make_pipeline

import plskit
from plskit import plot
from plskit.preprocess import RBF, SNV, Blocks, Columns, Impute, Log, SavitzkyGolay, Scale
from plskit.select import Reliable

ROWS = [f"s{i}" for i in range(60)]
SLOPE = SavitzkyGolay(7, 2, 1)


@pytest.fixture
def study(rng):
    nir, Y = spectra(60, 50)
    logs = rng.normal(size=(60, 25))
    X = {
        "nir": pd.DataFrame(nir, ROWS, 1100.0 + 2 * np.arange(50)),
        "genes": pd.DataFrame(1000 * np.exp(logs), ROWS).add_prefix("g"),
    }
    return X, Y[:, 0] + 2 * logs[:, 0]


def by_hand(X, scale=False, genes=np.log):
    parts = [
        SLOPE.fit_transform(SNV().fit_transform(X["nir"].to_numpy())) / 2,
        genes(X["genes"].to_numpy()),
    ]
    parts = [Z / Z.std(axis=0, ddof=1) ** {False: 0, True: 1, "pareto": 0.5}[scale] for Z in parts]
    return np.hstack([Z / np.sqrt(Z.var(axis=0, ddof=1).sum()) for Z in parts])


def steps(*more):
    return Blocks({"nir": [SNV(), SLOPE], "genes": [Log(), *more]})


@pytest.mark.parametrize("scale", [False, True, "pareto"])
@pytest.mark.parametrize("more", [(), (Impute(),)], ids=["as a scaling", "as a step"])
@pytest.mark.parametrize("method", [plskit.pls, plskit.pcr])
def test_a_model_equals_one_on_the_tables_joined_by_hand(method, more, scale, study):
    X, y = study
    Z = by_hand(X, scale)
    d, expected = method(X, y, 4, preprocess=steps(*more), scale=scale), method(Z, y, 4)
    assert_allclose(d.predict(X), expected.predict(Z), atol=1e-9)
    assert_allclose(d.T, expected.T, atol=1e-9)
    plskit.properties.assert_holds(d)
    assert d.variable_names[0] == ("nir", 1100.0)
    assert d.x_names[-1] == ("genes", "g24")
    squares = plskit.vip(expected) ** 2
    assert d.block_importance == pytest.approx(
        {"nir": sum(squares[:50]) / 75, "genes": sum(squares[50:]) / 75}
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"preprocess": steps(), "scale": "pareto"},
        {"preprocess": steps(Scale("pareto")), "scale": "pareto"},
        {"preprocess": steps(Scale()), "weights": np.linspace(1, 2, 60)},
        {"preprocess": Blocks({"genes": Log()}, balance=False), "scale": True},
        {"preprocess": [steps(), RBF()], "scale": True},
        {"preprocess": steps(Reliable())},
        {"preprocess": steps(), "keep": 6},
    ],
)
@pytest.mark.parametrize("folds", [np.arange(60) % 4, np.arange(60) % 30], ids=["4", "30"])
def test_validation_equals_refits_and_the_file_gives_it_back(options, folds, study, tmp_path):
    X, y = study
    cv = plskit.cross_validate(X, y, 3, folds=folds, **options)
    for own in folds == np.arange(2)[:, None]:
        weights = {"weights": options["weights"][~own]} if "weights" in options else {}
        d = plskit.pls({k: v[~own] for k, v in X.items()}, y[~own], 3, **options | weights)
        assert_allclose(
            cv.predictions[3, own], d.predict({k: v[own] for k, v in X.items()}), rtol=1e-6
        )
    plskit.save(d, tmp_path / "m.json")
    for model in plskit.load(tmp_path / "m.json"), pickle.loads(pickle.dumps(d.model)):
        assert_array_equal(model.predict(X), d.predict(X))
        assert_array_equal(model.assess(X).upper, d.assess(X).upper)
        assert (model.x_names, model.variable_names) == (d.x_names, d.variable_names)


def test_new_rows_are_matched_by_name_in_any_form(study):
    X, y = study
    d = plskit.pls(X, y, 4, preprocess=steps())
    frame = pd.concat(X, axis=1)
    forms = [
        {"extra": X["nir"], "genes": X["genes"].iloc[:, ::-1], "nir": X["nir"].rename(columns=str)},
        {"genes": pl.from_pandas(X["genes"]), "nir": X["nir"].to_numpy()},
        frame.sample(frac=1, axis=1, random_state=0),
        frame.to_numpy(),
    ]
    for form in forms:
        assert_allclose(d.predict(form), d.predict(X))
    assert_allclose(d.predict({name: table.iloc[3] for name, table in X.items()}), d.predict(X)[3])
    mixed = plskit.pls(forms[2], y, 4, preprocess=steps())
    assert_allclose(mixed.predict(X), d.predict(X))
    assert d.assess(X).rows.tolist() == ROWS


def test_a_missing_block_or_rows_in_another_order_are_refused(study):
    X, y = study
    cal = plskit.calibrate(X, y, preprocess=steps())
    shuffled = {"nir": X["nir"], "genes": X["genes"].iloc[::-1]}
    for call in cal.predict, cal.assess, lambda X: cal.report(X, y), lambda X: cal.update(X, y):
        with pytest.raises(ValueError, match="lacks the block 'genes'"):
            call({"nir": X["nir"]})
        with pytest.raises(ValueError, match="different row indexes"):
            call(shuffled)
        with pytest.raises(ValueError, match=r"X\['nir'\] has 25 columns"):
            call({"nir": X["genes"].to_numpy(), "genes": X["nir"].to_numpy()})
    with pytest.raises(ValueError, match="different row indexes"):
        plskit.pls(shuffled, y, 2)
    with pytest.raises(ValueError, match=r"has 60 rows but X\['b'\] has 59"):
        plskit.pls({"a": np.eye(60), "b": np.eye(59)}, y, 2)
    with pytest.raises(TypeError, match="not dict"):
        plskit.pls(pd.concat(X, axis=1).to_numpy(), y, 2).predict(X)


def test_steps_stay_within_their_block_and_errors_name_it(study):
    X, y = study
    for options in {"preprocess": SNV()}, {"search": "spectra"}:
        with pytest.raises(ValueError, match="across the blocks 'nir', 'genes'"):
            plskit.calibrate(X, y, **options)
    with pytest.raises(ValueError, match="steps for 'NIR', but the blocks"):
        plskit.pls(X, y, 2, preprocess=Blocks({"NIR": SNV()}))
    with pytest.raises(ValueError, match="X is not in blocks"):
        plskit.pls(X["nir"], y, 2, preprocess=Blocks())
    d = plskit.pls(X, y, 2, preprocess=steps())
    X["genes"].iloc[4, 2] = 0
    with pytest.raises(ValueError, match=r"In the block 'genes'.*row 's4', column 'g2'"):
        d.predict(X)
    assert np.isnan(d.assess(X).value).tolist() == [row == "s4" for row in ROWS]


def test_a_dictionary_is_balanced_by_default_and_a_dataframe_is_not(study):
    X, y = study
    frame = pd.concat(X, axis=1)
    plain = plskit.pls(frame.to_numpy(), y, 3).predict(frame.to_numpy())
    with pytest.warns(UserWarning, match="not on their axis"):
        assert_allclose(plskit.pls(frame, y, 3).predict(frame), plain)
    assert_allclose(plskit.pls(X, y, 3, preprocess=Blocks(balance=False)).predict(X), plain)
    d = plskit.pls(X, y, 3)
    assert_allclose(d.predict(X), plskit.pls(frame, y, 3, preprocess=Blocks()).predict(frame))
    assert_allclose(frame.to_numpy() @ d.coef + d.intercept, d.predict(X))
    assert np.abs(d.predict(X) - plain).max() > 0.1


@pytest.mark.parametrize("as_frame", [False, True])
def test_a_search_tries_with_and_without_balance(as_frame, study):
    X, y = study
    X = pd.concat(X, axis=1) if as_frame else X
    cal = plskit.calibrate(X, y, search={"preprocess": [Blocks(balance=False), Blocks(), steps()]})
    for candidate, count, rmse in zip(
        cal.search.candidates, cal.search.n_components, cal.search.rmse, strict=True
    ):
        assert plskit.cross_validate(X, y, **candidate).rmse[count] == pytest.approx(rmse)
    assert len(set(cal.search.rmse)) == 3
    assert "Blocks({'nir': [SNV(), SavitzkyGolay(" in str(cal.search)


def test_a_sparse_model_names_its_blocks_and_needs_only_their_columns(study):
    X, _ = study
    chains = Blocks({"nir": Columns(between=(1110, 1150)), "genes": [Log(), Scale()]}, False)
    clf = plskit.classify(X, X["genes"]["g3"] > 1000, n_components=1, preprocess=chains, keep=2)
    assert clf.importance().variable[0] == ("genes", "g3")
    assert clf.block_importance["nir"] == 0
    panel = [name[1] for name, used in zip(clf.model.x_names, clf.selected, strict=True) if used]
    assert_array_equal(clf.predict({"genes": X["genes"][panel]}), clf.predict(X))
    assert pd.DataFrame(clf.importance().to_dict())["variable"][0] == ("genes", "g3")


def test_every_job_takes_blocks(study):
    X, y = study
    X["genes"].iloc[3, 4] = np.nan
    options = {"preprocess": steps(Impute())}
    cal = plskit.calibrate(X, y, **options)
    assert cal.report(X, y).rmsep < cal.report().rmsecv
    assert cal.without(["s3"]).update({k: v[:9] for k, v in X.items()}, y[:9]).predict(X).shape == (
        60,
    )
    assert cal.permutation_test(9).pvalue == 0.1
    assert plskit.pca(X, **options).assess(X).in_domain.mean() > 0.9
    assert plskit.pls(X, y, 2, missing="skip").predict(X).shape == (60,)
    X["genes"].iloc[3, 4] = 900
    d = plskit.pls(X, y, 3)
    for resample in plskit.jackknife, plskit.bootstrap:
        found = resample(X, y, 3)
        assert_allclose(found.coef, d.coef, rtol=1e-6)
        assert np.corrcoef(found.replicates.mean(axis=0), d.coef)[0, 1] > 0.95
    with warnings.catch_warnings(action="ignore"):
        assert plskit.blend(X, y, preprocess=steps()).report(X, y).r2_test > 0.9
    with pytest.raises(TypeError, match="on blocks"):
        plskit.transfer(cal, X, Y=y)


def test_blocks_work_in_a_pipeline(study):
    X, y = study
    for table in X, pd.concat(X, axis=1):
        assert_allclose(np.abs(steps().fit(table).transform(X)), np.abs(by_hand(X)))
        pipeline = make_pipeline(steps(), plskit.sklearn.PLS(3)).fit(table, y)
        assert_allclose(pipeline.predict(table), plskit.pls(X, y, 3, preprocess=steps()).predict(X))


def test_contributions_and_plots_show_the_blocks_apart(study):
    X, y = study
    cal = plskit.calibrate(X, y, preprocess=steps())
    odd = {name: table[:1].copy() for name, table in X.items()}
    odd["genes"].iloc[0, 7] *= 1e6
    assert "('genes', 'g7')" in str(plskit.contributions(cal, odd))
    for ax in plot.contributions(cal, odd), plot.coefficients(cal), plot.loadings(cal):
        assert [t.get_text() for t in ax.get_xticklabels()] == [
            "nir\n1100–1198",
            "genes\n25 columns",
        ]
    assert plot.importance(cal, top=3).get_yticklabels()[0].get_text() == "genes: g0"
    plot.overview(cal, X, y)
    plt.close("all")


@pytest.mark.parametrize("route", sorted(set(ROUTES) - {"axes", "sharp axes"}))
@pytest.mark.parametrize("method", ["pls", "pcr"])
def test_every_route_balances_each_fold_as_a_refit_does(route, method, study):
    X, y = study
    X["genes"]["g5"] = 7.0
    found = []
    for chains in None, {"genes": Impute()}:
        case = routes.study(route, X, y, np.arange(60) % 4, method, preprocess=Blocks(chains))
        cal = routes.calibrate(case, 4, 3)
        limits = cal.model.evidence
        found.append([cal.cv.predictions, limits.spe, limits.t2, limits.quiet.spe])
    assert cal.cv.records.routes == {"refit": 4}
    for ours, refitted in zip(*found, strict=True):
        assert_allclose(ours, refitted, rtol=1e-6)


def test_wide_blocks_share_their_kernels(rng):
    X = {"a": rng.normal(size=(30, 3000)), "b": 50 * rng.normal(size=(30, 2000))}
    y, folds = X["a"][:, :50].sum(axis=1), np.arange(30) % 5
    assert plskit.cross_validate(X, y, 3, folds=folds).records.routes == {"kernel": 5}
    refit = plskit.pls({name: Z[folds > 0] for name, Z in X.items()}, y[folds > 0], 3)
    assert_allclose(plskit.jackknife(X, y, 3, folds=folds).replicates[0], refit.coef, rtol=1e-6)


def test_a_last_scale_in_a_block_scales_that_block_alone(study):
    X, y = study
    Z = by_hand(X, genes=lambda counts: Scale().fit_transform(np.log(counts)))
    found = plskit.pls(X, y, 4, preprocess=steps(Scale()))
    assert_allclose(found.predict(X), plskit.pls(Z, y, 4).predict(Z), atol=1e-9)
    assert "refit" not in plskit.cross_validate(X, y, 4, preprocess=steps(Scale())).records.routes


@pytest.mark.parametrize(
    "options", [{"preprocess": Blocks(), "keep": 1}, {"preprocess": Blocks({"a": Columns(["w"])})}]
)
def test_interleaved_columns_stay_in_place_when_only_some_are_used(options, rng):
    labels = pd.MultiIndex.from_tuples([("a", "u"), ("b", "v"), ("a", "w")])
    X = pd.DataFrame(rng.normal(size=(200, 3)), columns=labels)
    y = X["b", "v"] + 2 * X["a", "w"]
    d = plskit.pls(X, y, 2, **options)
    assert_allclose(d.predict(X), y, atol=1e-9)
    assert_allclose(d.predict(X.iloc[3]), y[3])
    assert_allclose(d.predict({"a": X["a"].iloc[3], "b": X["b"].iloc[3]}), y[3])


def test_numbers_and_dates_are_labels_too(study):
    X, y = study
    for labels in range(25), pd.date_range("2026", periods=25):
        X["genes"].columns = labels
        d = plskit.pls(pd.concat(X, axis=1), y, 3, preprocess=Blocks())
        assert_allclose(d.predict(X | {"genes": X["genes"].iloc[:, ::-1]}), d.predict(X))


def test_a_candidate_without_blocks_leaves_a_dataframe_unbalanced(study):
    X, y = study
    search = {"preprocess": [[], Blocks()]}
    assert len(set(plskit.calibrate(pd.concat(X, axis=1), y, search=search).search.rmse)) == 2
    assert len(set(plskit.calibrate(X, y, search=search).search.rmse)) == 1
    assert "Blocks()" in str(plskit.classify(X, y > 0))


def test_shared_steps_serve_a_sparse_model_and_a_small_block_counts_its_gaps(study):
    X, y = study
    X["genes"] = X["genes"].iloc[:, :8].copy()
    X["genes"].iloc[3, :2] = np.nan
    d = plskit.pls(X, y, 2, preprocess=Impute(), keep=3)
    assert_allclose(d.transform(X), d.T, atol=1e-9)
    d = plskit.pls(X, y, 2, preprocess=Impute())
    X["genes"].iloc[5, :4] = np.nan
    assert [row for row, why in enumerate(d.assess(X).reason) if "gaps" in why] == [5]
    assert Blocks().fit(X).fit({"c": X["nir"]}).transform({"c": X["nir"]}).shape == (60, 50)

"""Model files, pickles and copies."""

import copy
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from coverage_study import quietly
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracle import regression, spectra
from sklearn.preprocessing import StandardScaler

import plskit
from plskit._model import file as storage
from plskit.preprocess import MSC, SNV, Columns, Detrend, SavitzkyGolay

DATA = Path(__file__).parent / "data"
X, Y = spectra(40, 30, 2)
FRAME = pd.DataFrame(X, columns=['µ "$5_a$"\n', 7, *np.linspace(900.5, 930, 28)])
STEPS = [Columns(slice(2, None)), SNV(), MSC(), Detrend(1), SavitzkyGolay(5, 2, 1)]


def results():
    gappy, counts = np.where(np.arange(80).reshape(40, 2) % 9, Y, np.nan), np.arange(40) % 3
    return {
        "calibration": plskit.calibrate(
            FRAME, Y[:, 0], n_components=3, preprocess=STEPS, scale=True
        ),
        "groups": plskit.calibrate(X, Y, n_components=3, groups=np.arange(40) // 2, weights=counts),
        "gaps": plskit.calibrate(X, gappy, 3, n_components=3, missing="skip"),
        "empty": plskit.calibrate(X, Y, n_components=0),
        "pca": plskit.pca(X, 2),
        "opls": plskit.opls(X + 1e9, Y[:, 0], 2),
        "classifier": quietly(
            plskit.classify, FRAME, np.where(X[:, 9] > 1, "ja", "nö"), n_components=2
        ),
        "summary": plskit.summarize([(X, Y)]).pcr(3),
    }


def assert_same(first, second):
    assert_array_equal(first.predict(X), second.predict(X), strict=True)
    for level in (0.8, 0.99):
        ours, theirs = vars(first.assess(X, level)), vars(second.assess(X, level))
        for name in ours:
            assert_array_equal(ours[name], theirs[name])
    assert (first.x_names, first.y_names, str(first)) == (
        second.x_names,
        second.y_names,
        str(second),
    )


@pytest.mark.parametrize("result", results().values(), ids=results())
def test_a_model_returns_bit_for_bit(result, tmp_path):
    model = getattr(result, "model", result)
    plskit.save(result, tmp_path / "m.json")
    assert_same(model, plskit.load(tmp_path / "m.json"))
    json.loads((tmp_path / "m.json").read_text(), parse_constant=pytest.fail)
    for twin in pickle.loads(pickle.dumps(result)), copy.deepcopy(result):
        assert str(twin) == str(result)
        assert_same(model, getattr(twin, "model", twin))


def test_every_other_result_survives_pickle():
    cal = plskit.calibrate(X, Y, n_components=2)
    for result in (
        cal.cv,
        cal.assess(X),
        cal.outliers(),
        cal.report(),
        cal.jackknife(),
        plskit.bootstrap(X, Y, 2, n_resamples=9),
        plskit.permutation_test(X, Y, 2, n_resamples=9),
        plskit.properties.check(cal.decomposition),
        plskit.summarize([(X, Y)], 3),
    ):
        assert str(pickle.loads(pickle.dumps(result))) == str(copy.deepcopy(result)) == str(result)
    big = spectra(3000, 400)
    d = plskit.pls(big[0][:, ::2], big[1], 2)
    assert_allclose(pickle.loads(pickle.dumps(d)).E, d.E)


@pytest.mark.parametrize(
    "labels",
    [
        [3, 1],
        [True, False],
        [0.5, 2.0],
        [b"a", b"\xff"],
        [1, "a"],
        np.array(["a", "bc"], np.dtypes.StringDType()),
        np.array(["2020", "2021"], "datetime64[D]"),
    ],
)
def test_class_labels_keep_their_type(labels, tmp_path):
    clf = plskit.classify(
        X, np.take(np.array(labels, object if labels[1] == "a" else None), X[:, 9] > 1)
    )
    plskit.save(clf, tmp_path / "m.json")
    assert_array_equal(plskit.load(tmp_path / "m.json").predict(X), clf.predict(X), strict=True)


def test_version_1_files_still_open_whole(meat):
    expected = json.loads((DATA / "version_1_expected.json").read_text())
    rows = meat.X[200:203]
    new = plskit.load(DATA / "version_1_calibration.json").assess(rows)
    for name in ("value", "lower", "t2", "spe", "t2_limit", "spe_limit"):
        assert_allclose(getattr(new, name), expected[name], rtol=1e-7)
    classifier = plskit.load(DATA / "version_1_classifier.json")
    assert_allclose(classifier.predict_proba(rows), expected["proba"], rtol=1e-7)
    assert classifier.predict(rows).tolist() == expected["labels"]
    assert_allclose(
        plskit.load(DATA / "version_1_fit.json").assess(rows).upper, expected["textbook"], rtol=1e-7
    )


@pytest.mark.parametrize("name", ["gaps", "cut"])
def test_version_1_files_keep_their_ways_also_when_saved_again(meat, name, tmp_path):
    expected = json.loads((DATA / "version_1_ways_expected.json").read_text())[name]
    rows = meat.X[200:206, ::4].copy()
    rows[:, 3] = 2.5
    if name == "gaps":
        rows[::2, 5] = np.nan
        rows[1, 3] = 9
    model = plskit.load(DATA / f"version_1_{name}.json")
    plskit.save(model, tmp_path / "m.json")
    for new in model.assess(rows), plskit.load(tmp_path / "m.json").assess(rows):
        for key, values in expected.items():
            assert_allclose(getattr(new, key), values, rtol=1e-7)


RELEASED = {
    f"version_{version}_{name}": expected
    for version in (2, 3)
    for name, expected in json.loads(
        (DATA / f"version_{version}_expected.json").read_text()
    ).items()
}


@pytest.mark.parametrize("name", RELEASED)
def test_released_files_keep_their_ways_also_when_saved_again(meat, name, tmp_path):
    rows = pd.DataFrame(meat.X[200:206, ::4], columns=meat.wavelengths[::4])
    if name.endswith("blocks"):
        rows = {"short": rows.iloc[:, :12], "long": rows.iloc[:, 12:]}
    original = DATA / f"{name}.json"
    plskit.save(plskit.load(original), tmp_path / "again.json")
    (tmp_path / "tool.json").write_text(through_a_json_tool(original.read_text()))
    for model in map(plskit.load, [original, tmp_path / "again.json", tmp_path / "tool.json"]):
        found = vars(model.assess(rows)) | {"predicted": model.predict(rows)}
        for key, values in RELEASED[name].items():
            if np.asarray(values).dtype.kind == "f":
                assert_allclose(found[key], values, rtol=1e-6)
            else:
                assert_array_equal(found[key], values)


def through_a_json_tool(text):
    """Read every number as a float, and write whole ones without their point, as jq does."""

    def number(digits):
        value = float(digits)
        return int(value) if value.is_integer() and abs(value) < 1e21 else value

    return json.dumps(json.loads(text, parse_float=number, parse_int=number), indent=2)


@pytest.mark.parametrize("result", results().values(), ids=results())
def test_a_json_tool_does_no_harm(result, tmp_path):
    path = tmp_path / "m.json"
    plskit.save(result, path)
    path.write_text(through_a_json_tool(path.read_text()))
    assert_same(getattr(result, "model", result), plskit.load(path))


@pytest.mark.parametrize("result", results().values(), ids=results())
def test_a_tool_that_gives_every_number_a_point_does_no_harm(result, tmp_path):
    path = tmp_path / "m.json"
    plskit.save(result, path)
    path.write_text(json.dumps(json.loads(path.read_text(), parse_int=float)))
    assert_same(getattr(result, "model", result), plskit.load(path))


@pytest.mark.parametrize("name", ["calibration", "classifier", "fit", "gaps", "cut"])
def test_a_json_tool_does_no_harm_to_version_1(name, tmp_path):
    original, path = DATA / f"version_1_{name}.json", tmp_path / "m.json"
    path.write_text(through_a_json_tool(original.read_text()))
    assert repr(plskit.load(path).x_names) == repr(plskit.load(original).x_names)
    assert_array_equal(plskit.load(path).R, plskit.load(original).R)
    path.write_text(path.read_text().replace('"n_rows": ', '"n_rows": 1'))
    with pytest.raises(ValueError, match="checksum does not match"):
        plskit.load(path)


def test_a_json_tool_rounds_no_long_label(tmp_path):
    path, labels = tmp_path / "m.json", 2**60 + 1 + (X[:, 9] > 1)
    plskit.save(plskit.classify(X, labels), path)
    path.write_text(through_a_json_tool(path.read_text()))
    assert plskit.load(path).classes.tolist() == [2**60 + 1, 2**60 + 2]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "m.json"
    plskit.save(results()["calibration"], path)
    return path, path.read_bytes(), plskit.load(path)


def test_the_file_holds_no_training_spectrum(saved):
    assert not any(repr(value).encode() in saved[1] for value in X[0].tolist())


def test_reformatting_does_no_harm(saved):
    path, text, model = saved
    resorted = json.dumps(json.loads(text), indent="\t", sort_keys=True, ensure_ascii=False)
    for other in (
        resorted.encode(),
        text.replace(b"\n", b"\r\n"),
        b"\xef\xbb\xbf" + text,
        resorted.encode("utf-16"),
    ):
        path.write_bytes(other)
        assert_same(model, plskit.load(path))


@given(
    st.floats(0, 1),
    st.integers(0, 40),
    st.binary(max_size=3) | st.sampled_from([b"7", b" ", b"]", b"-", b"null"]),
)
def test_a_damaged_file_loads_the_same_model_or_is_refused(saved, where, length, junk):
    path, text, model = saved
    start = int(where * len(text))
    path.write_bytes(text[:start] + junk + text[start + length :])
    try:
        loaded, message = plskit.load(path), "Cannot load"
    except ValueError as error:
        loaded, message = model, str(error)
    assert message.startswith("Cannot load")
    assert_same(model, loaded)


def test_each_kind_of_bad_file_gets_its_message(saved, monkeypatch):
    path, text, _ = saved
    content = json.loads(text)
    content["model"]["components"]["W"].pop()
    del content["checksum"]
    for other, message in [
        (b"", "it is empty"),
        (text[:900], "cut short"),
        (pickle.dumps(X), "not JSON"),
        (b"[1]", "not a plskit model"),
        (b"[" * 100_000, "nested too deeply"),
        (text.replace(b'"version": 3', b'"version": 4'), "newer than 3. Upgrade plskit"),
        (text.replace(b'"n_rows": 40', b'"n_rows": 41'), "checksum does not match"),
        (json.dumps(content | {"checksum": storage._checksum(content)}).encode(), "W has shape"),
    ]:
        path.write_bytes(other)
        with pytest.raises(ValueError, match=message):
            plskit.load(path)
    monkeypatch.setattr(storage, "MAX_BYTES", 1000)
    for call in (lambda: plskit.load(path), lambda: plskit.save(saved[2], path)):
        with pytest.raises(ValueError, match="the limit of a model file"):
            call()


def test_a_failed_save_leaves_the_earlier_file_whole(tmp_path, monkeypatch):
    path, (X, y) = tmp_path / "m.json", regression()
    plskit.save(plskit.pls(X, y, 1), path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match="Cannot save the step StandardScaler"):
        plskit.save(plskit.pls(X, y, 2, preprocess=[StandardScaler()]), path)

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="m.json"):
        plskit.save(plskit.pls(X, y, 2), path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_a_read_only_file_is_not_replaced(tmp_path):
    path = tmp_path / "m.json"
    path.write_text("approved")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        plskit.save(plskit.pca(X, 1), path)
    assert path.read_text() == "approved"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="there are no named pipes")
def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="pipe or a device"):
        plskit.save(plskit.pca(X, 1), tmp_path / "pipe")
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.parametrize("name", ["folder", "file/m.json", "nowhere/m.json"])
def test_a_failed_save_names_the_users_path_alone(tmp_path, name):
    (tmp_path / "folder").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match=Path(name).name) as caught:
        plskit.save(plskit.pca(X, 1), tmp_path / name)
    assert ".tmp" not in str(caught.value)

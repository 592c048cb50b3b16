"""`save` and `load`: a model as one JSON file, written atomically and checked on reading."""

import errno
import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from plskit._data.options import warn
from plskit._engine.predictor import Predictor
from plskit._linalg.sampling import scattered
from plskit._model.file import version_1, version_2
from plskit._model.file.arrays import with_floats
from plskit._model.file.codec import decode, encode
from plskit._model.fitted import WithFactors
from plskit._model.model import Model
from plskit.preprocess._chain import UnknownStep

FORMAT = "plskit-model"
VERSION = 3
MAX_BYTES = 256 << 20
_BYTES_PER_NUMBER = 20  # a computed number takes about 22
_SAMPLE = 32  # entries of a list, whose lengths tell its own to a few percent
_SURELY = 0.97  # of an estimate. Nearer to the limit, the text itself decides


class HasModel(Protocol):
    """A decomposition, a calibration, a classifier or a blend."""

    @property
    def model(self) -> Model:
        """All that prediction needs."""


type Saveable = Model | HasModel


def model_to_keep(fitted: Saveable) -> Model:
    """Return the model of a result."""
    model = getattr(fitted, "model", fitted)
    if not isinstance(model, Model):
        raise TypeError(
            f"A {type(fitted).__name__} holds no model. "
            "Pass a Model, a Decomposition, a Calibration, a Classifier or a Blend first."
        )
    return model


def _checksum(content: Any) -> str:
    from hashlib import sha256

    text = json.dumps(with_floats(content), sort_keys=True, separators=(",", ":"))
    return sha256(text.encode()).hexdigest()


def _lines(value: Any, indent: str = "") -> str:
    """Write JSON with one field, or one row of a matrix, to a line."""
    inner = indent + " "
    if isinstance(value, dict) and value:
        items = (f"{inner}{json.dumps(key)}: {_lines(item, inner)}" for key, item in value.items())
        return "{\n" + ",\n".join(items) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], list | dict):
        return "[\n" + ",\n".join(inner + _lines(item, inner) for item in value) + f"\n{indent}]"
    return json.dumps(value, allow_nan=False)


def save(fitted: Saveable, path: str | os.PathLike[str], about: Any = None) -> None:
    """Write a model with its steps, labels and limits to a JSON file.

    The file holds no training row, unless the model has an `RBF` step, or is a blend with kernels.

    If the write fails, an earlier file at that path stays whole. A read-only file, a pipe or a
    device is never replaced: that raises an OSError.

    Parameters
    ----------
    fitted : Model, Decomposition, Calibration, Classifier or Blend
        Its preprocessing must consist of built-in steps.
    path : str or path-like
    about : text, numbers, lists and dictionaries, optional
        Your own notes, which come back as `model.about`. By default a loaded model keeps its own.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> d = plskit.pls(meat.X, meat.Y, 5)
    >>> plskit.save(d, "meat.json", about={"instrument": "line 2"})
    """
    if isinstance(fitted, WithFactors):  # before its limits are computed
        _check_size(_least_bytes(fitted.predictor))
    model = model_to_keep(fitted)
    if about is not None:
        model = replace(model, about=_as_json(about))
    if model.has_lost_its_limits:
        warn("X has changed since the fit, so the file has no limits. Fit again, passing X.copy().")
    content = {"format": FORMAT, "version": VERSION, "model": encode(model)}
    _check_size(_SURELY * _estimated_bytes(content))
    text = (_lines(content | {"checksum": _checksum(content)}) + "\n").encode()
    _check_size(len(text))
    try:
        _replace(Path(path).resolve(), text)
    except OSError as error:  # it may name the draft, which the user has never seen
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def _as_json(about: Any) -> Any:
    try:
        plain = json.loads(json.dumps(about, allow_nan=False))
        _lines(with_floats(plain))  # the file's own writer must take it too
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise ValueError(
            f"about is not JSON ({error}). Use text, finite numbers, lists and dictionaries; "
            "write a date with isoformat(). Nothing was saved."
        ) from error
    return plain


def _check_size(size: float) -> None:
    if size > MAX_BYTES:
        raise ValueError(
            f"This model would take over {MAX_BYTES >> 20} MB, the limit of a model file. "
            "Use fewer components, columns or landmarks, or pickle it."
        )


def _least_bytes(predictor: Predictor) -> float:
    c = predictor.components
    numbers = sum(int(np.count_nonzero(M)) for M in (c.W, c.P, c.R))
    return _BYTES_PER_NUMBER * numbers + _SURELY * _estimated_bytes(predictor.chain.states())


def _estimated_bytes(value: Any) -> float:
    """Estimate the length of a text from a sample of its lists, long before it is written."""
    if isinstance(value, dict):
        return sum(map(_estimated_bytes, value.values()))
    if isinstance(value, list) and value:
        sample = [_estimated_bytes(value[i]) for i in scattered(len(value), _SAMPLE)]
        return len(value) * sum(sample) / len(sample)
    return len(repr(value)) + 2


def _replace(target: Path, text: bytes) -> None:
    """Write a draft beside the target, and move it into place."""
    mode = _replaceable_mode(target) if target.exists() else None
    draft = target.with_name(f".plskit-{os.urandom(8).hex()}.tmp")
    stream = draft.open("xb")
    try:
        with stream:
            if mode is not None:
                draft.chmod(mode)
            stream.write(text)
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def _replaceable_mode(target: Path) -> int:
    """Return the permissions of an existing file. Moving a draft onto it would not ask them."""
    if target.is_dir():
        raise OSError(errno.EISDIR, "This is a folder. Add a file name")
    if not target.is_file():
        raise OSError(errno.EINVAL, "This is a pipe or a device. Save to an ordinary file")
    mode = target.stat().st_mode
    if not (mode & 0o222 and os.access(target, os.W_OK)):
        raise OSError(errno.EACCES, "The file is read-only. Make it writable, or use another name")
    return mode


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `save` wrote. It predicts and assesses bit for bit as the saved one.

    Nothing in the file is executed. A file that is damaged, foreign, newer than this release or
    larger than 256 MB raises a ValueError that names the cause.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    Model
        A `ClassModel` if a classifier was saved, and a `BlendModel` if a blend was.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> d = plskit.pls(meat.X, meat.Y, 5)
    >>> plskit.save(d, "meat.json")
    >>> plskit.load("meat.json").predict(meat.X[0]).round(1)
    array([[61.9, 20.3, 16.3]])
    """

    def refusal(
        cause: str, remedy: str = "Restore it from a copy, or save the model again"
    ) -> ValueError:
        return ValueError(f"Cannot load {os.fspath(path)!r}: {cause}. {remedy}.")

    foreign = "Pass a file written by plskit.save"
    if Path(path).stat().st_size > MAX_BYTES:
        raise refusal(f"it is larger than {MAX_BYTES >> 20} MB, the limit of a model file", foreign)
    text = Path(path).read_bytes()
    try:
        content = json.loads(text, parse_int=_whole_number)
    except RecursionError as error:
        raise refusal("it is nested too deeply to be a model", foreign) from error
    except ValueError as error:
        cause = f"it is cut short, damaged or not JSON ({error})" if text.strip() else "it is empty"
        raise refusal(cause) from error
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise refusal("it is not a plskit model", foreign)
    version = content.get("version")
    if isinstance(version, int) and version > VERSION:
        raise refusal(f"its format version {version} is newer than {VERSION}", "Upgrade plskit")
    try:
        return decode(_verified_model(content))
    except UnknownStep as error:
        remedy = "Import the module that defines that step first"
        raise refusal(f"it uses the step {error}, which is not plskit's own", remedy) from error
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise refusal(f"it has been changed or damaged ({error})") from error


def _whole_number(text: str) -> int | float:
    return -0.0 if text == "-0" else int(text)  # jq writes -0.0 so, and version 1 may hold one


def _verified_model(content: dict[str, Any]) -> Any:
    """Return the file's model in the current format, if its checksum holds."""
    checksum = content.pop("checksum", None)
    if content["version"] == VERSION and checksum == _checksum(content):
        return content["model"]
    if content["version"] == 2 and checksum == _checksum(content):
        return version_2.upgraded(content["model"])
    if content["version"] == 1 and (written := version_1.as_written(content, checksum)):
        return version_2.upgraded(version_1.upgraded(written["model"]))
    raise ValueError("its checksum does not match")

"""`save` and `load`: a model as one JSON file, written atomically and checked on reading."""

import errno
import json
import os
from pathlib import Path
from typing import Any, Protocol

from plskit._data.options import warn
from plskit._model.file import version_1, version_2
from plskit._model.file.arrays import with_floats
from plskit._model.file.codec import decode, encode
from plskit._model.model import Model
from plskit.preprocess._chain import UnknownStep

FORMAT = "plskit-model"
VERSION = 3
MAX_BYTES = 256 << 20


class HasModel(Protocol):
    """A decomposition, a calibration or a classifier."""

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
            "Pass a Model, a Decomposition, a Calibration or a Classifier first."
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


def save(fitted: Saveable, path: str | os.PathLike[str]) -> None:
    """Write a model with its steps, labels and limits to a JSON file.

    The file holds no training row, unless the model has an `RBF` step.

    If the write fails, an earlier file at that path stays whole. A read-only file, a pipe or a
    device is never replaced: that raises an OSError.

    Parameters
    ----------
    fitted : Model, Decomposition, Calibration or Classifier
        Its preprocessing must consist of built-in steps.
    path : str or path-like

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> d = plskit.pls(meat.X, meat.Y, 5)
    >>> plskit.save(d, "meat.json")
    """
    model = model_to_keep(fitted)
    if model.has_lost_its_limits:
        warn("X has changed since the fit, so the file has no limits. Fit again, passing X.copy().")
    too_large = ValueError(
        f"This model would take over {MAX_BYTES >> 20} MB, the limit of a model file. "
        "Use fewer components or columns, or pickle it."
    )
    if 3 * model.W.size * 16 > MAX_BYTES:
        raise too_large
    content = {"format": FORMAT, "version": VERSION, "model": encode(model)}
    text = (_lines(content | {"checksum": _checksum(content)}) + "\n").encode()
    if len(text) > MAX_BYTES:
        raise too_large
    try:
        _replace(Path(path).resolve(), text)
    except OSError as error:  # it may name the draft, which the user has never seen
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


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
        A `ClassModel` if a classifier was saved.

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

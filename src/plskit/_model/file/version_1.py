"""Format version 1, which is read and never written.

Its keys stand here in full, so that no renaming elsewhere can change what a saved file means.
Each file is rewritten as version 2, with the settings that keep its behaviour.
"""

import json
from collections.abc import Iterator
from itertools import product
from typing import Any

from plskit._model.file.arrays import with_floats

_STEP_KEYS = {
    "SNV": (),
    "MSC": ("reference",),
    "SavitzkyGolay": ("window", "degree", "derivative"),
    "Detrend": ("degree",),
    "Columns": ("positions", "width"),
}
_COMPONENT_KEYS = (
    *("x_mean", "x_gain", "y_mean", "y_gain"),
    *("W", "P", "R", "Q"),
    *("score_norms", "x_explained", "y_explained"),
)
_LIMIT_KEYS = {
    "textbook": ("residual_sd", "dof", "spe_mean", "spe_spread"),
    "out_of_fold": ("independent", "rmse", "t2", "spe", "mass", "errors"),
}
_ACROSS_CUTS = {"channels": None, "written": None}
_PLAIN_LIMITS = {"effective": "inf", "widening": None, "quiet": None}
_CLASSIFIER_KEYS = ("classes", "class_type", "priors", "doubt", "offsets", "slopes")
_WHOLE_NUMBER_KEYS = {
    *("version", "width", "independent"),
    *("window", "degree", "derivative", "positions"),
}
_MOST_ORTHOGONAL = 8  # each doubles the checksums to try
_LABEL_KEYS = (("x_names", "variable_names"), ("y_names",), ("classes",))


def upgraded(model: dict[str, Any]) -> dict[str, Any]:
    """Return the `model` of a version 1 file as version 2 has it."""
    limits = model["limits"]
    classifier = model["classifier"]
    return {
        "method": model["method"],
        "n_rows": model["n_rows"],
        "centered": model["centered"],
        "skip_missing": model["skip_missing"],
        "most_missing": model["most_missing"],
        "y_range": None,
        "fills_gaps": False,
        "width": model["width"],
        "flat": model["flat"],
        "x_names": model["x_names"],
        "variable_names": model["variable_names"],
        "y_names": model["y_names"],
        "steps": [
            _only(step, "step", *_STEP_KEYS[step["step"]]) | _ACROSS_CUTS for step in model["steps"]
        ],
        "components": _only(model["components"], *_COMPONENT_KEYS),
        "constants": None,
        "transfer": None,
        "limits": limits and _only(limits, "kind", *_LIMIT_KEYS[limits["kind"]]) | _PLAIN_LIMITS,
        "classifier": classifier and _only(classifier, *_CLASSIFIER_KEYS),
    }


def _only(plain: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: plain[key] for key in keys}


def as_written(content: dict[str, Any], checksum: object) -> dict[str, Any] | None:
    """Return the content that has this checksum, or None if the file has been changed."""
    from hashlib import sha256

    model = content["model"]
    for candidate in _spellings(content):
        text = _compact(candidate)
        loadings = candidate["model"]["components"]["Q"]
        for signed in _signs_of_zeros(loadings) if model["method"] == "opls" else [loadings]:
            written = text.replace(f'"Q":{_compact(loadings)}', f'"Q":{_compact(signed)}')
            if sha256(written.encode()).hexdigest() == checksum:
                return candidate
    return None


def _compact(value: Any) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def _signs_of_zeros(loadings: list[list[float]]) -> Iterator[list[list[float]]]:
    """Yield an OPLS model's Q, and what it may have been before JavaScript wrote −0 as 0."""
    yield loadings
    predictive = loadings[:1]
    orthogonal = loadings[1:]
    if len(orthogonal) <= _MOST_ORTHOGONAL and all(row == [0] for row in orthogonal):
        for zeros in product([[0.0], [-0.0]], repeat=len(orthogonal)):
            yield [*predictive, *zeros]


def _spellings(content: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the content, and what it may have been before a JSON tool wrote 1.0 as 1.

    The checksum tells the two apart, and only a label can have been either.
    """
    yield content
    for whole_labels in product(*[(keys, ()) for keys in _LABEL_KEYS]):
        yield with_floats(content, _WHOLE_NUMBER_KEYS.union(*whole_labels))

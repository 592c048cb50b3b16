"""Format version 2, which is read and never written.

Each file is rewritten as the current format, with the settings that keep its behaviour.
"""

from typing import Any

_NEW_IN_STEPS: dict[str, dict[str, Any]] = {
    "EMSC": {"places": None},  # a polynomial in the rank of the channels
    "RBF": {"gain": None},
    "Piecewise": {"mean": None},  # they refuse gaps
    "LowRank": {"mean": None},
}


def upgraded(model: dict[str, Any]) -> dict[str, Any]:
    """Return the `model` of a version 2 file as the current format has it."""
    return model | {
        "axis": {"affixes": ["", ""], "spectra": True},  # a grid matches within a share of a step
        "sparse": False,  # its limits are for all the columns
        "limits": model["limits"] and model["limits"] | {"found": None, "from_class": None},
        "classifier": model["classifier"] and model["classifier"] | {"domain": None},
        "steps": [step | _NEW_IN_STEPS.get(step["step"], {}) for step in model["steps"]],
    }

"""The members of a blend, to and from the plain data of a model file."""

from typing import Any, get_args

from plskit._data.labels import Names
from plskit._data.options import choice, whole
from plskit._model.file.arrays import Shapes, listed
from plskit._model.mixture import Ingredient, Kind, Mixture, View
from plskit.preprocess._chain import Chain

_NUMBERS = ("intercept", "origin", "unit", "rmse", "weight")


def encode_members(mixture: Mixture) -> dict[str, Any]:
    """Return the mixture as lists, dictionaries, numbers and text."""
    views = list(dict.fromkeys(member.view for member in mixture.ingredients))
    return {
        "landmarks": None if mixture.landmarks is None else listed(mixture.landmarks),
        "views": list(map(_encode_view, views)),
        "members": [
            {"view": views.index(member.view), "kind": member.kind, "response": member.response}
            | {name: listed(getattr(member, name)) for name in (*_NUMBERS, "coef")}
            for member in mixture.ingredients
        ],
    }


def decode_members(plain: dict[str, Any], shapes: Shapes, y_names: Names | None) -> Mixture:
    """Undo `encode_members`, and make sure that the parts fit together."""
    landmarks = plain["landmarks"] and shapes.array(plain, "landmarks", "Lp")
    views = list(map(_decode_view, plain["views"]))
    members = []
    for member in plain["members"]:
        view = views[int(member["view"])]
        own = Shapes()
        own.lengths["f"] = len(landmarks if view.bends else view.mean)
        members.append(
            Ingredient(
                view=view,
                kind=choice(member["kind"], "kind", get_args(Kind.__value__)),
                response=whole(int(member["response"]), "response", 0, shapes.lengths["m"] - 1),
                coef=own.array(member, "coef", "f"),
                **{name: float(member[name]) for name in _NUMBERS},
            )
        )
    return Mixture(tuple(members), landmarks, y_names)


def _encode_view(view: View) -> dict[str, Any]:
    return {
        "steps": view.steps.states(),
        "scaled": view.scaled,
        "bends": view.bends,
        "mean": listed(view.mean),
        "gain": listed(view.gain),
    }


def _decode_view(plain: dict[str, Any]) -> View:
    shapes = Shapes()
    return View(
        steps=Chain.restored(plain["steps"]),
        scaled=bool(plain["scaled"]),
        bends=bool(plain["bends"]),
        mean=shapes.array(plain, "mean", "p"),
        gain=shapes.array(plain, "gain", "p"),
    )

"""A `Model` to and from the plain data of the current format."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from plskit import preprocess
from plskit._core.components import Components
from plskit._core.method import METHODS
from plskit._data.layout import Layout
from plskit._data.options import choice
from plskit._engine.predictor import Predictor
from plskit._model.blend_model import BlendModel
from plskit._model.class_domain import ClassDomain
from plskit._model.class_model import ClassModel
from plskit._model.constants import Constants
from plskit._model.discriminant import Discriminant
from plskit._model.evidence import OutOfFold, QuietColumns, Textbook, Transferred, Widening
from plskit._model.file.arrays import Shapes, listed
from plskit._model.file.figures import (
    decode_class_figures,
    decode_figures,
    encode_class_figures,
    encode_figures,
)
from plskit._model.file.labels import (
    decode_axis,
    decode_classes,
    decode_names,
    encode_axis,
    encode_classes,
    encode_labels,
)
from plskit._model.file.members import decode_members, encode_members
from plskit._model.model import Model
from plskit.preprocess._chain import Chain
from plskit.preprocess._corrections import LowRank, Piecewise
from plskit.preprocess._regressed import Regressed

# A step is known by its name once its class exists. Naming these defeats lazy imports.
_OWN_STEPS = (*map(partial(getattr, preprocess), preprocess.__all__), LowRank, Piecewise, Regressed)
_OPTIONAL = ("blend", "figures", "about", "plskit_version")  # earlier files lack them

# Axes are named p for columns, m for responses, A for components, k for held-out rows, K for
# classes and e for a pair, such as the ends of a range.


def encode(model: Model) -> dict[str, Any]:
    """Return the model as lists, dictionaries, numbers and text."""
    predictor, layout = model.predictor, model.predictor.layout
    return {
        "method": predictor.method.name,
        "n_rows": model.n_rows,
        "centered": predictor.centered,
        "skip_missing": predictor.skip,
        "most_missing": model.most_missing,
        "y_range": None if model.y_range is None else listed(model.y_range),
        "fills_gaps": predictor.fills_gaps,
        "sparse": predictor.is_sparse,
        "width": layout.width,
        "axis": encode_axis(layout.axis),
        "flat": layout.flat,
        "x_names": encode_labels(layout.x_names),
        "variable_names": encode_labels(layout.variable_names),
        "y_names": encode_labels(layout.y_names),
        "steps": predictor.chain.states(),
        "components": _encode_components(predictor.components),
        "constants": model.constants and _encode_constants(model.constants),
        "limits": model.evidence and _encode_evidence(model.evidence),
        "transfer": model.transferred and _encode_transfer(model.transferred),
        "classifier": _encode_classifier(model) if isinstance(model, ClassModel) else None,
        "blend": encode_members(model.members) if isinstance(model, BlendModel) else None,
        "figures": model.performance and encode_figures(model.performance),
        "about": model.about,
        "plskit_version": model.plskit_version,
    }


def decode(plain: dict[str, Any]) -> Model:
    """Undo `encode`, and make sure that the parts fit together."""
    plain = dict.fromkeys(_OPTIONAL) | plain
    shapes = Shapes()
    components = _decode_components(plain["components"], plain["n_rows"], shapes)
    chain = Chain.restored(plain["steps"])
    names = decode_names(plain["x_names"], plain["width"])
    layout = Layout(
        width=int(plain["width"]),
        x_names=names,
        variable_names=decode_names(plain["variable_names"], shapes.lengths["p"]),
        y_names=decode_names(plain["y_names"], shapes.lengths["m"]),
        flat=bool(plain["flat"]),
        axis=None if names is None else decode_axis(plain["axis"], names),
    )
    if not chain and layout.width != shapes.lengths["p"]:
        raise ValueError(f"width is {layout.width}, not {shapes.lengths['p']}")
    predictor = Predictor(
        method=METHODS[choice(plain["method"], "method", list(METHODS))],
        components=components,
        skip=bool(plain["skip_missing"]),
        fills_gaps=bool(plain["fills_gaps"]),
        is_sparse=bool(plain["sparse"]),
        centered=bool(plain["centered"]),
        layout=layout,
        chain=chain,
    )
    model = Model(
        predictor=predictor,
        evidence=plain["limits"] and _decode_evidence(plain["limits"], shapes),
        constants=plain["constants"] and _decode_constants(plain["constants"], shapes),
        transferred=plain["transfer"] and _decode_transfer(plain["transfer"], shapes),
        most_missing=float(plain["most_missing"]),
        y_range=None if plain["y_range"] is None else shapes.array(plain, "y_range", "em"),
        about=plain["about"],
        plskit_version=plain["plskit_version"] and str(plain["plskit_version"]),
    )
    if plain["classifier"]:
        return _decode_classifier(plain["classifier"], model, shapes)
    if plain["blend"]:
        model = BlendModel.of(model, decode_members(plain["blend"], shapes, layout.y_names))
    if not plain["figures"]:
        return model
    return replace(model, performance=decode_figures(plain["figures"], shapes, layout, model.size))


def _encode_components(c: Components) -> dict[str, Any]:
    return {
        "x_mean": listed(c.x_mean),
        "x_gain": listed(c.x_gain),
        "y_mean": listed(c.y_mean),
        "y_gain": listed(c.y_gain),
        "score_norms": listed(c.score_norms),
        "x_explained": listed(c.x_explained),
        "y_explained": listed(c.y_explained),
        "W": listed(c.W),
        "P": listed(c.P),
        "R": listed(c.R),
        "Q": listed(c.Q),
    }


def _decode_components(plain: dict[str, Any], n_rows: float, shapes: Shapes) -> Components:
    array = partial(shapes.array, plain)
    return Components(
        n_rows=np.array(float(n_rows)),
        x_mean=array("x_mean", "p"),
        x_gain=array("x_gain", "p"),
        y_mean=array("y_mean", "m"),
        y_gain=array("y_gain", "m"),
        score_norms=array("score_norms", "A"),
        explained=np.array([array("x_explained", "A"), array("y_explained", "A")]),
        W=array("W", "Ap"),
        P=array("P", "Ap"),
        R=array("R", "Ap"),
        Q=array("Q", "Am"),
    )


def _encode_evidence(evidence: OutOfFold | Textbook) -> dict[str, Any]:
    if isinstance(evidence, Textbook):
        return {
            "kind": "textbook",
            "residual_sd": listed(evidence.residual_sd),
            "dof": listed(evidence.dof),
            "spe_mean": listed(evidence.spe_mean),
            "spe_spread": listed(evidence.spe_spread),
        }
    widening, quiet = evidence.widening, evidence.quiet
    return {
        "kind": "out_of_fold",
        "independent": evidence.independent,
        "rmse": listed(evidence.rmse),
        "t2": listed(evidence.t2),
        "spe": listed(evidence.spe),
        "mass": listed(evidence.shares),
        "errors": listed(evidence.errors),
        "effective": listed(evidence.effective),
        "found": evidence.found or None,
        "from_class": None if evidence.from_class is None else listed(evidence.from_class),
        "widening": widening
        and {"knees": listed(widening.knees), "slopes": listed(widening.slopes)},
        "quiet": quiet and {"factors": listed(quiet.factors), "spe": listed(quiet.spe)},
    }


def _decode_evidence(plain: dict[str, Any], shapes: Shapes) -> OutOfFold | Textbook:
    array = partial(shapes.array, plain)
    if choice(plain["kind"], "kind", ("textbook", "out_of_fold")) == "textbook":
        return Textbook(
            residual_sd=array("residual_sd", "m"),
            dof=float(plain["dof"]),
            spe_mean=float(plain["spe_mean"]),
            spe_spread=float(plain["spe_spread"]),
        )
    widening, quiet = plain["widening"], plain["quiet"]
    return OutOfFold(
        independent=int(plain["independent"]),
        rmse=array("rmse", "m"),
        t2=array("t2", "k"),
        spe=array("spe", "k"),
        shares=array("mass", "k"),
        errors=array("errors", "km"),
        effective=float(plain["effective"]),
        found=str(plain["found"] or ""),
        from_class=plain["from_class"] and array("from_class", "ek"),
        widening=widening
        and Widening(shapes.array(widening, "knees", "m"), shapes.array(widening, "slopes", "m")),
        quiet=quiet
        and QuietColumns(shapes.array(quiet, "factors", "p"), shapes.array(quiet, "spe", "k")),
    )


def _encode_classifier(model: ClassModel) -> dict[str, Any]:
    rule, domain = model.discriminant, model.domain
    return encode_classes(model.classes) | {
        "priors": listed(rule.priors),
        "doubt": rule.prior_share,
        "offsets": listed(rule.offsets),
        "slopes": listed(rule.slopes),
        "domain": domain and _encode_domain(domain),
        "figures": model.class_performance and encode_class_figures(model.class_performance),
    }


def _decode_classifier(plain: dict[str, Any], model: Model, shapes: Shapes) -> ClassModel:
    classes = decode_classes(plain)
    shapes.lengths["K"] = len(classes)
    rule = Discriminant(
        priors=shapes.array(plain, "priors", "K"),
        prior_share=float(plain["doubt"]),
        offsets=shapes.array(plain, "offsets", "K"),
        slopes=shapes.array(plain, "slopes", "AK"),
    )
    domain = plain["domain"] and _decode_domain(plain["domain"], model, shapes)
    figures = plain.get("figures") and decode_class_figures(plain["figures"], shapes, classes)
    return ClassModel.of(model, classes, rule, domain, figures)


def _encode_domain(domain: ClassDomain) -> dict[str, Any]:
    return {
        "whiten": listed(domain.whiten),
        "centres": listed(domain.centres),
        "usual": listed(domain.usual),
        "leeway": listed(domain.leeway),
        "components": domain.wider and _encode_components(domain.wider.components),
    }


def _decode_domain(plain: dict[str, Any], model: Model, shapes: Shapes) -> ClassDomain:
    wider = None
    if plain["components"]:
        own = Shapes()
        own.lengths = {axis: shapes.lengths[axis] for axis in "pm"}
        components = _decode_components(plain["components"], model.n_rows, own)
        wider = replace(model.predictor, components=components)
    return ClassDomain(
        whiten=shapes.array(plain, "whiten", "mm"),
        centres=shapes.array(plain, "centres", "Km"),
        usual=shapes.array(plain, "usual", "eK"),
        leeway=shapes.array(plain, "leeway", "tK"),
        wider=wider,
    )


def _encode_constants(constants: Constants) -> dict[str, Any]:
    return {
        "positions": constants.positions.tolist(),
        "values": listed(constants.values),
        "lone": listed(constants.lone),
    }


def _decode_constants(plain: dict[str, Any], shapes: Shapes) -> Constants:
    return Constants(
        positions=np.arange(shapes.lengths["p"])[plain["positions"]],
        values=shapes.array(plain, "values", "c"),
        lone=shapes.array(plain, "lone", "l"),
    )


def _encode_transfer(record: Transferred) -> dict[str, Any]:
    return {
        "how": record.how,
        "error": listed(record.error),
        "dof": record.dof,
        "stretch": listed(record.stretch),
    }


def _decode_transfer(plain: dict[str, Any], shapes: Shapes) -> Transferred:
    return Transferred(
        how=str(plain["how"]),
        error=shapes.array(plain, "error", "m"),
        dof=int(plain["dof"]),
        stretch=shapes.array(plain, "stretch", "d"),
    )

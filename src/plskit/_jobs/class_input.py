"""Reading class labels and priors, and making sure that the classes can be validated."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from plskit._core.method import Method
from plskit._data.arrays import Data, TableLike, read
from plskit._data.axis import written
from plskit._data.blocks import is_dictionary
from plskit._data.checks import check_finite
from plskit._data.codes import encode
from plskit._data.frames import declared_order, is_numbering, labelled
from plskit._data.labels import as_names, listing
from plskit._data.matching import positions
from plskit._data.options import LabelsLike, check_result_size, choice, warn, whole
from plskit._engine.prepare import prepare, read_table
from plskit._engine.recipe import FitOptions, Recipe
from plskit._engine.training import TrainingSet
from plskit._linalg.algebra import Array, Index, Mask
from plskit._validation.classes import class_weights
from plskit._validation.study import DEFAULT_COMPONENTS, Study
from plskit.preprocess._blocks import with_default_blocks
from plskit.preprocess._chain import Chain

type Priors = Literal["shares", "equal"] | TableLike | Mapping[Any, float]


def read_classes(labels: LabelsLike, X: Data) -> tuple[NDArray[Any], Index]:
    """Return the classes, in a categorical's own order or else sorted, and each row's code."""
    if hasattr(type(labels), "__dask_graph__"):  # its categories are unknown until it has run
        labels = labelled(labels).value
    classes, codes = encode(labels, "labels", X)
    by_case = Counter(label.strip().lower() for label in classes.tolist() if isinstance(label, str))
    if alike := [
        c for c in classes.tolist() if isinstance(c, str) and by_case[c.strip().lower()] > 1
    ]:
        warn(
            f"The classes {listing(alike, 10)} differ only by letter case, and stay apart. "
            "If they are one class, spell them alike."
        )
    if (declared := declared_order(labels)) is not None:
        order = np.argsort([declared.index(label) for label in as_names(classes)])
        return classes[order], np.argsort(order)[codes]
    return classes, codes


def prepare_classes(
    X: TableLike,
    labels: LabelsLike,
    max_components: int | None,
    method: Method,
    options: FitOptions,
    searched: Chain,
) -> tuple[NDArray[Any], TrainingSet, Recipe]:
    """Return the classes, and what `prepare` does with their dummies as the responses."""
    steps = Chain.of(options.get("preprocess"))
    data = read_table(X, steps + searched)
    if is_dictionary(X):
        options = options | {"preprocess": with_default_blocks(steps).originals}
    classes, codes = read_classes(labels, data)
    _check_classes(classes, codes, np.arange(len(codes)), None, "rows")
    # Each row gets a dummy, and for each count a prediction and a likelihood, of every class.
    most = whole(max_components or DEFAULT_COMPONENTS, "max_components", 0)
    counts = 1 + min(most, *data.values.shape)
    check_result_size(
        len(codes) * len(classes) * (2 * counts + 1) + len(classes) ** 2,
        f"The validation of {len(classes):,} classes on {len(codes):,} rows",
        "For a quantity, use calibrate. Otherwise merge classes, or lower max_components.",
    )
    training, recipe = prepare(
        data, _dummies(codes, len(classes)), method, options, searched=searched
    )
    if not recipe.center:
        raise ValueError("Discriminant analysis needs centred scores. Leave out center=False.")
    return classes, replace(training, target=codes), recipe


def with_classes(training: TrainingSet, classes: NDArray[Any], priors: Priors) -> TrainingSet:
    """Return the set whose responses are the dummies of the codes in its `target`."""
    codes = training.target
    assert codes is not None
    _check_classes(classes, codes, np.arange(len(codes)), None, "rows")
    are_two = len(classes) == 2
    layout = replace(
        training.layout, y_names=as_names(classes[1:] if are_two else classes), flat=are_two
    )
    Y = 1.0 * _dummies(codes, len(classes))
    training = replace(training, Y=Y, layout=layout, priors=np.ones(len(classes)))
    if are_balancing(training):
        weights = training.row_weights
        training = replace(training, weights=weights * (np.count_nonzero(weights) / weights.sum()))
    return replace(training, priors=_read_priors(priors, classes, training))


def _dummies(codes: Index, count: int) -> Mask:
    return np.asarray(codes[:, None] == np.arange(count == 2, count))  # two classes share one


def are_balancing(training: TrainingSet) -> bool:
    """Tell whether the weights differ by class alone. Even whole ones are then no counts."""
    weights, codes = training.weights, training.classes
    if weights is None or codes is None:
        return False
    by_class = class_weights(codes, weights)
    is_even = np.allclose(weights, by_class[codes] * (weights > 0), rtol=1e-12, atol=0)
    return bool(is_even and by_class.min() < by_class.max())


def _read_priors(priors: Priors, classes: NDArray[Any], training: TrainingSet) -> Array:
    """Return one prior for each class. They add up to 1."""
    if isinstance(priors, str):
        assert training.classes is not None
        shares = np.bincount(training.classes, training.row_weights)
        values = shares ** (choice(priors, "priors", ("shares", "equal")) == "shares")
        return np.asarray(values / values.sum())
    names = list(priors) if isinstance(priors, Mapping) else labelled(priors).rows
    given = read(list(priors.values()) if isinstance(priors, Mapping) else priors, "priors")
    check_finite(given, remedy="Pass one number for each class.")
    values = given.values.ravel().astype(np.float64)
    if len(values) != len(classes) or values.min() <= 0:
        raise ValueError(
            f"priors must hold one positive number for each of the {len(classes)} classes, in the "
            f"order {listing(classes.tolist())}."
        )
    if names is not None and (not is_numbering(names) or set(names) == set(classes.tolist())):
        values = values[positions(as_names(names), written(as_names(classes)), "priors")]
    return np.asarray(values / values.sum())


def check_folds(classes: NDArray[Any], study: Study) -> None:
    """Refuse folds that would lose a class."""
    codes = study.training.classes
    assert codes is not None
    weights, splits = study.training.weights, study.folds.splits
    if weights is not None:
        _check_classes(classes, codes, np.arange(len(codes)), weights, "rows of positive weight")
    if study.training.groups is not None:
        _check_classes(classes, codes, study.training.groups, weights, "groups")
    for labels in splits.partitions:
        _check_classes(classes, codes, labels, weights, "folds")
    for code, name in enumerate([] if splits.partitions else classes.tolist()):
        members = (codes == code) & (study.training.row_weights > 0)
        if splits.training_sums(members).min() < 1 or not splits.turns[members].any():
            raise ValueError(
                f"Every fold must train on the class {name!r}, and some fold must hold it out. "
                "Use folds that spread each class, or drop or merge the class."
            )


def _check_classes(
    classes: NDArray[Any], codes: Index, units: Index, weights: Array | None, kind: str
) -> None:
    """Refuse a class that lies within one unit, since holding that out would lose the class."""
    if len(classes) < 2:
        raise ValueError(
            f"labels holds {len(classes)} class: {listing(classes.tolist())}. Pass two or more. "
            "To tell one material from all others, use pca(X).assess(new)."
        )
    if weights is not None:
        codes = codes[weights > 0]
        units = units[weights > 0]
    home = np.zeros(len(classes), dtype=np.intp)
    home[codes] = units
    lone = np.bincount(codes, units != home[codes], len(classes)) == 0
    if lone.any():
        remedy = "Use folds that spread each class" if kind == "folds" else "Drop or merge them"
        raise ValueError(
            f"Each class needs at least two {kind}, or it cannot be validated, and these have "
            f"fewer: {listing(classes[lone].tolist())}. {remedy}; for a quantity, use calibrate."
        )

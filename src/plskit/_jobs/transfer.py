"""`transfer`: move a model to a second instrument, from a few standards."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Literal, NamedTuple

import numpy as np

from plskit._data.arrays import Data, OptionalTable, TableLike
from plskit._data.labels import are_pairs
from plskit._data.options import Groups, choice, whole
from plskit._engine.predictor import Predictor
from plskit._folds.dependence import Dependence, dependence_in, unit_means
from plskit._jobs.realigned import realigned
from plskit._jobs.standards import Standards, check_paired, read_standards
from plskit._linalg.algebra import Array, Index, ratio, safe_length, unit
from plskit._model.blend_model import BlendModel
from plskit._model.class_model import ClassModel
from plskit._model.evidence import Transferred
from plskit._model.file import Saveable, model_to_keep
from plskit._model.intake import each_usable
from plskit._model.model import Model
from plskit.preprocess._chain import Chain
from plskit.preprocess._channels import Channels
from plskit.preprocess._corrections import piecewise_standardisations, space_transformations
from plskit.preprocess._step import Step

type TransferMethod = Literal["auto", "offset", "pds", "sst", "bias", "slope_bias"]

_SETTINGS = {
    "offset": (),
    "bias": (),
    "slope_bias": (),
    "sst": ("n_components",),
    "pds": ("window", "n_components"),
}
_ON_PREDICTIONS = ("bias", "slope_bias")
_WINDOWS = (1, 3, 5, 11, 21, 41)
_SST_COUNTS = (1, 2, 3, 4, 6, 8)
_MOST_FOLDS = 15
_SEEN_BY_BOTH = 0.3  # a correlation within sets, which the noise of two instruments stays far under
_DIFFERENT_REFERENCES = 0.1  # of their spread, by which those of one standard never differ


class _Way(NamedTuple):
    """A method with its settings. A slope counts as one of its `components`."""

    method: str
    components: int = 0
    window: int = 0

    @property
    def handicap(self) -> float:
        """So few standards flatter a way that has many components, or leaves the spectra apart."""
        return 1 + 0.03 * self.components + 0.1 * (self.method in _ON_PREDICTIONS)

    def __str__(self) -> str:
        given = {"window": self.window, "n_components": self.components}
        return ", ".join(
            [self.method, *(f"{name}={given[name]}" for name in _SETTINGS[self.method])]
        )


def transfer(
    fitted: Saveable,
    X: TableLike,
    *,
    X_original: OptionalTable = None,
    Y: OptionalTable = None,
    method: TransferMethod = "auto",
    window: int | None = None,
    n_components: int | None = None,
    groups: Groups = None,
) -> Model:
    """Return a model for a second instrument, from standards that were measured on it.

    The standards are cross-validated. That chooses whatever is left open, and measures the error
    of the transfer, which widens the intervals and the limits.

    Parameters
    ----------
    fitted : Model, Decomposition, Calibration or Classifier
    X : array or dataframe of shape (k, p′)
        The standards on the new instrument. A dataframe may have another axis, if that covers the
        model's. About 15 that span the samples are usual.
    X_original : array or dataframe of shape (k, p), optional
        The same standards, in the same order, on the first instrument.
    Y : array or dataframe of shape (k, m) or (k,), optional
        Their reference values. They serve "bias" and "slope_bias", and "auto" without `X_original`.
    method : {"auto", "offset", "pds", "sst", "bias", "slope_bias"}, default "auto"
        The one that validates best; the mean difference of the spectra; piecewise direct
        standardisation; spectral space transformation; or a constant or a line on the predictions.
    window : int, optional
        For PDS, the full width; odd.
    n_components : int, optional
        For PDS and SST.
    groups : array of shape (k,), optional
        The scans of one standard, which are held out together. By default they are looked for.

    Returns
    -------
    Model
        It takes raw rows of the new instrument, in the order of their columns, and gaps if the
        model took them before. Its domain is judged on the corrected spectra. A correction of the
        predictions moves the model's origin and unit to the new instrument instead.

    References
    ----------
    .. [1] Wang, Veltkamp and Kowalski (1991), Anal. Chem. 63, 2750, on PDS.
    .. [2] Du and others (2011), Anal. Chim. Acta 690, 64, on SST.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> cal = plskit.calibrate(meat.X, meat.Y[:, 1])
    >>> there = meat.X + 0.1  # a second instrument
    >>> second = plskit.transfer(cal, there[:15], X_original=meat.X[:15])
    >>> print(abs(second.predict(there) - cal.predict(meat.X)).max() < 1e-6)
    True
    """
    model = model_to_keep(fitted)
    if isinstance(model, BlendModel):
        raise TypeError(
            "transfer cannot take a blend: its members lean on fine detail, which no correction "
            "from a few standards restores. Transfer its .linear, or blend the rows of both "
            "instruments together, with groups for the scans of one sample."
        )
    if are_pairs(model.x_names):
        raise TypeError(
            "transfer cannot take a model on blocks. Use update, with samples from the new "
            "instrument and their reference values."
        )
    choice(method, "method", ["auto", *_SETTINGS])
    standards = read_standards(model.predictor, X, X_original, Y)
    dependence = _samples(standards, groups)
    ways = _ways(model, standards, dependence.count, method, window, n_components)
    by_reference = standards.old is None or (method in _ON_PREDICTIONS and Y is not None)
    target = standards.Y if by_reference else _answers(standards.rest, standards.old)
    assert target is not None
    _check_pairs(standards, by_reference)

    answers = _held_out(standards, ways, target, dependence.units)
    errors = answers - target
    spread = safe_length((target - target.mean(axis=0)).T)
    losses = safe_length((errors / np.where(spread, spread, 1)).reshape(len(ways), -1))
    losses *= [way.handicap for way in ways]
    best = int(np.nan_to_num(losses, nan=np.inf).argmin())
    ((steps, rest),) = _fitted(standards, ways[best : best + 1], target, np.arange(len(target)))

    on_own_channels = replace(model, predictor=standards.rest, transferred=None)
    distances = _held_out_distances(
        on_own_channels, standards, ways[best], target, dependence.units
    )
    found = f" ({dependence.describe()})" if dependence.describe() else ""
    record = Transferred(
        how=f"{ways[best]}, from {dependence.count} standards{found}",
        error=_added_error(model, errors[best], dependence.count, by_reference),
        dof=dependence.count - 1,
        stretch=_stretch(on_own_channels, distances, standards.old),
    )
    front = standards.front
    corrected = (steps + rest.chain).apply(standards.new)
    return replace(
        model,
        predictor=replace(rest, chain=front.chain + steps + rest.chain, layout=front.layout),
        constants=model.constants and model.constants.still_in(corrected),
        transferred=record.after(model.transferred),
    )


def _ways(
    model: Model, standards: Standards, k: int, method: str, window: int | None, count: int | None
) -> list[_Way]:
    """List what is to be tried on k standards, from the simplest up."""
    for name, value in ("window", window), ("n_components", count):
        if value is not None and name not in _SETTINGS.get(method, ()):
            raise TypeError(
                f"method={method!r} takes no {name}. Leave it out, or name another method."
            )
    if window is not None and whole(window, "window", 1) % 2 == 0:
        raise ValueError(f"window={window} has no middle channel. Use an odd number.")
    counts = () if count is None else (whole(count, "n_components", 1, window),)
    p = standards.new.values.shape[1]
    windows = [w for w in _WINDOWS if w <= p] if window is None else [min(window, 2 * p - 1)]
    ways = [
        _Way("offset"),
        _Way("bias"),
        _Way("slope_bias", 1),
        *(_Way("sst", a) for a in counts or _SST_COUNTS),
        *(
            _Way("pds", a, w)
            for w in windows
            for a in counts or (1, 2, 3)[: 2 + (w <= 5)]
            if a <= w
        ),
    ]
    ways = [way for way in ways if method in ("auto", way.method)]
    if standards.old is None:
        ways = [way for way in ways if way.method in _ON_PREDICTIONS and standards.Y is not None]
    if isinstance(model, ClassModel) or not len(model.Q):
        ways = [way for way in ways if way.method not in _ON_PREDICTIONS]
    if not ways:
        raise ValueError(
            f"method={method!r} cannot run on what was given. Pass X_original, the same standards "
            'on the first instrument. For a model of quantities, Y is enough for "bias" and '
            '"slope_bias".'
        )
    # One standard is held out, and one goes to the mean.
    least = 2 + min(way.components for way in ways)
    if k < least:
        raise ValueError(
            f"{k} standards are too few for method={method!r}, which needs {least} here in order "
            "to measure its own error. Measure more; about 15 are usual. Scans of one standard "
            "count as one, unless groups says otherwise."
        )
    return [
        way for way in ways if way.components + 2 + (method == "auto" and way.components > 0) <= k
    ]


def _samples(standards: Standards, groups: Groups) -> Dependence:
    """Find the scans of each standard. So few rows show no order."""
    new, old, Y, _, _ = standards
    k = len(new.values)
    found = dependence_in(new, np.zeros((k, 0)) if Y is None else Y, groups, few_are_samples=True)
    units = found.units

    def within(values: Array) -> Array:
        return ratio(values - unit_means(values, units)[units], values.std(axis=0)).ravel()

    # Standards of a few kinds lie close too, but both instruments see how they differ.
    if found.kind == "groups":
        are_distinct = False
    elif old is not None:
        are_distinct = bool(unit(within(new.values)) @ unit(within(old.values)) > _SEEN_BY_BOTH)
    else:
        are_distinct = Y is not None and bool(within(Y).std() > _DIFFERENT_REFERENCES)
    return Dependence(np.arange(k)) if are_distinct else Dependence(units, found.kind)


def _check_pairs(standards: Standards, by_reference: bool) -> None:
    new, old, Y, _, rest = standards
    if old is not None:
        ours, theirs = (rest.scores(rest.chain.apply(data)) for data in (new, old))
        check_paired(ours, theirs, "X_original", new)
    if by_reference and Y is not None:
        spread = Y.std(axis=0)
        check_paired(ratio(_answers(rest, new), spread), ratio(Y, spread), "Y", new)


def _answers(rest: Predictor, rows: Data | None) -> Array:
    """Return the predictions, or for PCA the scores."""
    assert rows is not None
    processed = rest.chain.apply(rows)
    has_responses = len(rest.components.y_mean)
    return rest.predict(processed) if has_responses else rest.scores(processed)


def _folds(units: Index) -> list[tuple[Index, Index]]:
    """Return the training and the test rows of each fold."""
    folds = units % _MOST_FOLDS
    return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds)]


def _held_out(standards: Standards, ways: list[_Way], target: Array, units: Index) -> Array:
    """Return the held-out answers (ways, k, m)."""
    answers = np.empty((len(ways), *target.shape))
    for train, test in _folds(units):
        for i, (steps, rest) in enumerate(_fitted(standards, ways, target, train)):
            try:
                answers[i, test] = _answers(rest, steps.apply(standards.new.take(test)))
            except ValueError:  # a poor correction can leave a row that a step refuses
                answers[i, test] = np.nan
    return answers


def _held_out_distances(
    model: Model, standards: Standards, way: _Way, target: Array, units: Index
) -> Array:
    """Return the distances (d, k) of the standards, each corrected by the others."""
    distances = []
    for train, test in _folds(units):
        ((steps, rest),) = _fitted(standards, [way], target, train)
        rows = steps.apply(standards.new.take(test))
        distances.append(_distances(replace(model, predictor=rest), rows))
    return np.hstack(distances)


def _distances(model: Model, rows: Data) -> Array:
    predictor = model.predictor
    (T, spe, scaled_spe, *_, own), _ = each_usable(
        predictor, rows, partial(model.measure, predictor)
    )
    return np.array([predictor.components.t2(T), spe, scaled_spe, *own.T[2:]])


def _fitted(
    standards: Standards, ways: list[_Way], target: Array, rows: Index
) -> Iterator[tuple[Chain, Predictor]]:
    """Yield for each way the correction of the spectra, and the model that follows it."""
    new, old, _, _, rest = standards
    for (method, window), alike in groupby(ways, lambda way: (way.method, way.window)):
        group = list(alike)
        counts = [way.components for way in group]
        if method in _ON_PREDICTIONS:
            yield Chain(), _on_a_line(standards, target, rows, with_slope=bool(counts[0]))
            continue
        assert old is not None
        pair = new.values[rows], old.values[rows]
        steps: list[Step] = []
        if method == "pds":
            steps += piecewise_standardisations(*pair, Channels.of(new), window, counts)
        else:
            steps += space_transformations(*pair, counts)
        for step, way in zip(steps, group, strict=True):
            step.written = f"transfer({way})"
            yield Chain((step,)), rest


def _on_a_line(standards: Standards, target: Array, rows: Index, with_slope: bool) -> Predictor:
    """Return the predictor whose answers are the regression of the target on its present ones."""
    rest = standards.rest
    new = rest.chain.apply(standards.new.take(rows)).values
    old = None if standards.old is None else rest.chain.apply(standards.old.take(rows)).values
    moved = realigned(rest.components, new, old, target[rows], with_slope)
    return replace(rest, components=moved)


def _added_error(model: Model, errors: Array, samples: int, by_reference: bool) -> Array:
    """Return the deviation (m,) that the transfer adds to a prediction."""
    rmse = safe_length(errors.T)[: len(model.Q)] / np.sqrt(len(errors))
    if not by_reference or model.evidence is None:
        return np.asarray(rmse)
    # Against reference values, the model's own error is in it. The line's uncertainty remains.
    own = ratio(model.bounds(0.95).half_width / 2, rmse)
    return np.asarray(rmse * np.sqrt(np.maximum(1 - own**2, 2 / samples)))


def _stretch(model: Model, distances: Array, old: Data | None) -> Array:
    """Return by how much the distances of corrected standards exceed the usual ones."""
    if model.evidence is None:
        return np.ones(3)
    usual = model.evidence.usual_distances(model.n_components)
    if old is not None:
        usual = np.maximum(usual, np.nanmedian(_distances(model, old), axis=1))
    return np.asarray(np.maximum(ratio(np.nanmedian(distances, axis=1), usual), 1))

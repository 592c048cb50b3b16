"""`blend`: a weighted average of ridge and kernel ridge models, with an honest error."""

from dataclasses import replace
from typing import Literal

import numpy as np

from plskit._core.method import PLS
from plskit._data.arrays import TableLike
from plskit._data.options import Groups, Progress, Seed, choice, warn, watched
from plskit._data.strays import warn_of_copies
from plskit._engine.prepare import prepare
from plskit._engine.recipe import FitOptions
from plskit._folds.assign import DEFAULT_FOLDS
from plskit._folds.folds import Folds
from plskit._jobs.blending.mixing import channel_order, mix
from plskit._jobs.blending.result import Blend
from plskit._jobs.blending.trials import Material
from plskit._jobs.calibrate import Quantities, gross_rows
from plskit._jobs.counts import Counts
from plskit._jobs.grid import Grid, SearchLike
from plskit._jobs.job import Job
from plskit._jobs.search import search
from plskit._linalg.algebra import Array, Index
from plskit._linalg.matrix import is_sparse
from plskit._model.blend_model import BlendModel
from plskit._model.decomposition import Decomposition, decompose
from plskit._model.errors import Errors
from plskit._model.out_of_fold import HeldOutRows, held_out_rows, out_of_fold
from plskit._model.performance import Performance
from plskit._validation.curve import CrossValidation
from plskit._validation.study import Study
from plskit.preprocess import Impute
from plskit.preprocess._chain import Chain, StepsLike
from plskit.preprocess._regressed import Regressed

_LEAST_ROWS = 8
# With fewer samples, the penalties and the weights lean on every row, so each fold finds its own.
_FEW_SAMPLES = 120
_LEAST_TO_NEST = 5  # groups
_COUNTS = Counts(None, "robust")


def blend(
    X: TableLike,
    Y: TableLike,
    *,
    bend: bool = True,
    groups: Groups = None,
    preprocess: StepsLike = (),
    missing: Literal["raise", "skip"] = "raise",
    rng: Seed = 0,
    progress: Progress = None,
) -> Blend:
    """Make the most accurate model that plskit can: an average of many ridge regressions.

    If X is spectra, the members see it through the usual chains and ranges. Each counts by how well
    it predicts held-out rows. Past 1,000 rows, time and memory grow in proportion to them.

    Parameters
    ----------
    X : array or dataframe of shape (n, p), or dict of those
    Y : array or dataframe of shape (n, m) or (n,)
        Each response gets its own weights.
    bend : bool, default True
        Whether to try kernels, which follow a curved relation. **They hold training rows.**
    groups, rng, progress
        As for `cross_validate`.
    preprocess : sequence of steps, optional
        They run before those of every member. If one learns, each fold makes the whole blend
        again, which takes about nine times as long.
    missing : {"raise", "skip"}, default "raise"
        With "skip", each response uses the rows that have it, and gaps in X are filled.

    Returns
    -------
    Blend

    References
    ----------
    .. [1] Hoerl and Kennard (1970), Technometrics 12, 55, on ridge regression.
    .. [2] Rasmussen and Williams (2006), Gaussian Processes for Machine Learning, chapters 4 and 5.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> X, fat = meat.X, meat.Y[:, 1]
    >>> best = plskit.blend(X[:172], fat[:172])
    >>> print(f"{best.report(X[172:], fat[172:]).rmsep:.1f}")
    0.4
    """
    bend = choice(bend, "bend", (True, False))
    options = FitOptions(preprocess=preprocess, missing=missing)
    study = Study.of(*prepare(X, Y, PLS, options), DEFAULT_FOLDS, groups, rng)
    _check(study)
    as_given = study
    if study.recipe.skip and not study.recipe.steps.fills_gaps:
        study = _with_gaps_filled(study)
    training, _, folds = study
    are_spectra = channel_order(training.X) is not None

    domain, held = _domain(study, scale=not are_spectra)
    used = np.flatnonzero(training.row_weights)
    mixed = mix(_material(study._replace(training=domain.fit.training), used), bend, progress)
    predictions, fitted = np.full((2, *training.Y.shape), np.nan)
    fitted[used] = mixed.fitted
    predictions[used] = mixed.held_out
    if _needs_nesting(study):
        predictions[used] = _nested(study, used, bend, mixed.refused, progress)

    held = held._replace(predictions=predictions[held.rows])
    evidence = out_of_fold(held, training, folds.dependence, domain.predictor)
    errors = Errors(training.Y, predictions - training.Y, training.row_weights, folds.dependence)
    of_fit = errors._replace(errors=fitted - training.Y)
    figures = Performance.validated(errors, of_fit, training.layout, None)
    limits = replace(domain.with_evidence(evidence), performance=figures)

    candidates: SearchLike = "spectra" if are_spectra else {"scale": [True, False]}
    return Blend(
        model=BlendModel.of(limits, mixed.mixture),
        linear=Job(
            Quantities(),
            Grid.of(candidates, study if are_spectra else as_given, options),
            _COUNTS,
            warns=False,
        ).run(),
        notes=_notes(study, gross_rows(study, held, errors, evidence), figures),
        study=study,
        held_out=errors,
        domain=replace(domain, validated=limits),
    )


def _check(study: Study) -> None:
    training = study.training
    if is_sparse(training.X.values):
        raise ValueError("blend would make a sparse X dense. Pass X.toarray(), or use calibrate.")
    counts = np.count_nonzero(~np.isnan(training.Y), axis=0)
    if counts.min() < _LEAST_ROWS:
        names, j = training.layout.y_names, int(counts.argmin())
        raise ValueError(
            f"Response {j if names is None else names[j]!r} has {counts[j]} values, and a blend "
            f"needs {_LEAST_ROWS}. Leave it out, or use calibrate."
        )
    warn_of_copies(training.X, training.Y)


def _with_gaps_filled(study: Study) -> Study:
    """Fill spectra along their axis, and any other table from the rest of each row."""
    training, recipe, folds = study
    imputer = Chain((Regressed() if channel_order(training.X) is None else Impute("interpolate"),))
    if training.x_gaps and imputer.steps[0].learns:
        return Study(training, replace(recipe, steps=imputer + recipe.steps), folds)
    return Study(training.after(imputer, recipe), recipe, folds)


def _domain(study: Study, scale: bool) -> tuple[Decomposition, HeldOutRows]:
    """Fit PLS to all the columns, and measure how far held-out rows lie from it."""
    study = study._replace(recipe=replace(study.recipe, scale=scale, scale_y=True))
    winner = search(Grid.of(None, study, {}), CrossValidation, _COUNTS, None)
    _, work, batches = winner.validation
    domain = decompose(study.training, study.recipe, winner.n_components, work.shared)
    return domain, held_out_rows(work, batches, study.folds.splits, domain.predictor)


def _material(study: Study, rows: Index) -> Material:
    """Return these rows, with the ways in which the study's folds hold them out."""
    training, _, folds = study
    ways: list[Folds] = [folds.shuffled, folds] if folds.shuffled else [folds]
    labels = [way.splits.partitions[0] for way in ways]
    sets = [
        own if way.dependence.order else way.units for way, own in zip(ways, labels, strict=True)
    ]
    material = Material(training, np.array(sets), np.array(labels))
    return material if len(rows) == len(training.Y) else material.among(rows)


def _needs_nesting(study: Study) -> bool:
    """Tell whether each fold must make the whole blend again."""
    samples = np.unique(study.folds.units[study.training.row_weights > 0])
    return bool(study.recipe.steps) or _LEAST_TO_NEST <= len(samples) < _FEW_SAMPLES


def _nested(study: Study, used: Index, bend: bool, refused: set[str], progress: Progress) -> Array:
    """Return the predictions (k, m) of the used rows by blends that never saw them."""
    material = _material(study, used)
    folds = material.folds[-1]
    predictions = np.empty(material.training.Y.shape)
    for fold in watched(np.unique(folds), progress):
        own = material.among(np.flatnonzero(folds != fold))
        learned = own.training.after(study.recipe.steps, study.recipe)
        steps = learned.steps_since(own.training)
        held = steps.apply(material.training.X.take(np.flatnonzero(folds == fold)))
        mixed = mix(replace(own, training=learned), bend, refused=refused)
        predictions[folds == fold] = mixed.mixture.predict(held)
    return predictions


def _notes(study: Study, gross: str, figures: Performance) -> tuple[str, ...]:
    """Return what is amiss with the data, and warn of it."""
    has_no_use = not np.any(figures.to_dict()["Q²"] > 0)
    useless = "The blend does not beat the mean in validation: X may not predict Y."
    notes = list(filter(None, [gross, useless if has_no_use else ""]))
    for note in notes:
        warn(note)
    return (*notes, *study.folds.notes)

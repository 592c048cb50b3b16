"""`calibrate`: cross-validate, choose the components, fit, and set the limits."""

from dataclasses import replace
from typing import Unpack

import numpy as np

from plskit._core.method import MethodName
from plskit._core.scaling import deviations
from plskit._data.arrays import TableLike
from plskit._data.options import Groups, Progress, Seed, watched
from plskit._data.strays import warn_of_copies
from plskit._diagnostics.gross import describe_codes, describe_gross, far_in_x, far_in_y
from plskit._engine.draws import Draws
from plskit._engine.prepare import prepare
from plskit._engine.recipe import Options, method_named
from plskit._folds.assign import DEFAULT_FOLDS
from plskit._folds.given import FoldsLike
from plskit._jobs.calibration import Calibration
from plskit._jobs.counts import Counts
from plskit._jobs.grid import Grid, Prefixes, SearchLike, searched_steps
from plskit._jobs.job import Criterion, Job
from plskit._jobs.search import Winner
from plskit._jobs.validated import noted
from plskit._linalg.algebra import Array, ratio
from plskit._model.decomposition import decompose
from plskit._model.errors import Errors, figures
from plskit._model.evidence import OutOfFold
from plskit._model.out_of_fold import HeldOutRows, held_out_rows, out_of_fold
from plskit._validation.choice import optimism
from plskit._validation.curve import CrossValidation
from plskit._validation.permutation import shuffled_q2
from plskit._validation.selection import RuleOrCount
from plskit._validation.study import Study


def calibrate(
    X: TableLike,
    Y: TableLike,
    max_components: int | None = None,
    *,
    n_components: RuleOrCount = "robust",
    search: SearchLike = None,
    method: MethodName = "pls",
    folds: FoldsLike = DEFAULT_FOLDS,
    repeats: int = 1,
    groups: Groups = None,
    rng: Seed = 0,
    progress: Progress = None,
    **options: Unpack[Options],
) -> Calibration:
    """Cross-validate, choose the number of components, and fit a model that knows its limits.

    It warns of gross outliers, and if a rule chooses no component, or the last of a curve that is
    still falling.

    Parameters
    ----------
    X : array, dataframe or sparse matrix of shape (n, p), or dict of blocks
    Y : array or dataframe of shape (n, m) or (n,)
    max_components : int, optional
        By default 20 or what the folds allow, and more while the curve is still falling.
    n_components : {"robust", "one_sigma", "minimum", "randomization"} or int, default "robust"
        A rule of `CrossValidation.select`, or the number itself.
    search : "spectra", dict of lists, or list of those, optional
        Candidates to compare on the same folds, as in scikit-learn's ``param_grid``. The keys are
        "preprocess", "scale", "scale_y", "keep" and "method". The other options apply to every
        candidate, and `preprocess` runs before its steps. "spectra" tries the usual chains and
        ranges. `progress` then wraps the candidates.
    method, folds, repeats, groups, rng, progress
        As for `cross_validate`.
    **options
        As for `pls`: `center`, `scale`, `scale_y`, `weights`, `missing`, `solver`, `preprocess`,
        `keep`.

    Returns
    -------
    Calibration

    References
    ----------
    .. [1] Tsamardinos, Greasidou and Borboudakis (2018), Mach. Learn. 107, 1895, on the error of a
       search.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> X, fat = meat.X, meat.Y[:, 1]
    >>> cal = plskit.calibrate(X[:172], fat[:172], search="spectra")
    >>> print(f"{cal.report(X[172:], fat[172:]).rmsep:.2f}")
    0.65
    >>> cal.assess(X[172:175]).in_domain
    array([ True, False,  True])
    """
    training, recipe = prepare(X, Y, method_named(method), options, searched=searched_steps(search))
    warn_of_copies(training.X, training.Y)
    study = Study.of(training, recipe, folds, groups, rng, repeats)
    job = Job(Quantities(), Grid.of(search, study, options), Counts(max_components, n_components))
    return job.run(progress)


class Quantities(Criterion[Calibration]):
    """Judges held-out rows by their squared errors."""

    curve = CrossValidation
    merit = "Q²"

    def finish(self, job: Job[Calibration], winner: Winner) -> Calibration:
        training, recipe, folds = winner.study
        cv, work, batches = winner.validation
        factor, beats_the_mean = np.ones(training.Y.shape[1]), True
        if job.grid.is_search:
            factor, beats_the_mean = optimism(winner.rivals, job.counts.n_components, winner.place)
        d = decompose(training, recipe, winner.n_components, work.shared)
        held = held_out_rows(work, batches, folds.splits, d.predictor)
        evidence = out_of_fold(held, training, folds.dependence, d.predictor)
        plain = cv.records.judged(d.n_components, folds.dependence)
        stretch = _caution(cv, d.n_components, plain) if folds.new_rows else factor
        evidence = replace(evidence, errors=evidence.errors * stretch, rmse=evidence.rmse * stretch)
        errors = plain._replace(errors=plain.errors * factor)
        gross = gross_rows(winner.study, held, plain, evidence)
        return Calibration(
            job=job,
            study=winner.study,
            cv=cv,
            decomposition=replace(d, validated=d.with_evidence(evidence), held_out=errors),
            notes=noted(job, winner, gross, beats_the_mean),
            search=winner.table,
        )

    def shuffled_merits(
        self,
        grid: Grid,
        counts: Counts,
        shuffles: Draws,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Array:
        by_candidate, by_batch = (progress, None) if grid.is_search else (None, progress)
        best = np.full(len(shuffles), -np.inf)
        done = Prefixes(grid.base.training)
        for index in watched(grid.in_order([0] * len(grid.candidates)), by_candidate):
            try:
                study = grid.study(index, done)
                q2 = shuffled_q2(study, counts.to_validate(study), shuffles, by_batch)
            except ValueError:
                if grid.is_search:  # it could not run in the search either
                    continue
                raise
            best = np.fmax(best, counts.best_of(q2))
        return best


def _caution(cv: CrossValidation, count: int, new: Errors) -> Array:
    """Return the factor (m,) that keeps an update's intervals as wide as all rows call for.

    A few new rows seldom hold one of the large errors that later ones will.
    """
    of_all = cv.for_choosing.records.judged(count, new.dependence)
    of_all = of_all._replace(weights=1.0 * (of_all.weights > 0))
    return np.maximum(ratio(figures(of_all)["rmse"], figures(new)["rmse"]), 1)


def gross_rows(study: Study, held: HeldOutRows, judged: Errors, evidence: OutOfFold) -> str:
    """Name the rows that are more likely a mistake than a sample, given the records' errors."""
    training, _, folds = study
    errors = ratio(judged.errors, deviations(training.Y, training.row_weights))
    if evidence.widening:
        errors /= evidence.widening.at(judged.predicted)
    tested = judged.weights > 0
    in_y = far_in_y(errors[tested], folds.splits.record_rows[tested])
    return describe_codes(training) or describe_gross(training, far_in_x(held), in_y)

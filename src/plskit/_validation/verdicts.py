"""From held-out log-likelihoods to decisions and probabilities, with no flattering choice."""

import numpy as np

from plskit._engine.single import Fit
from plskit._linalg.algebra import Array, Index
from plskit._model.discriminant import Discriminant, Geometry, best_trust, mixed
from plskit._validation import selection
from plskit._validation.classes import ClassValidation
from plskit._validation.panels import panels_of, weights_without
from plskit._validation.selection import Rule


def chosen_for_classes(cv: ClassValidation, n_components: Rule | int) -> int:
    """Return the number of components that a rule chooses, or the number given."""
    if not isinstance(n_components, str):
        return n_components
    return cv.select(n_components) or int(_counts(cv, n_components, cv.records.weights[None])[0])


def _counts(cv: ClassValidation, rule: Rule, weights: Array) -> Index:
    """Return the count for each row of weights. One sigma stands in for the randomization test.

    The evidence for a rare class may change no decision. It still counts if it would at equal
    priors, since it changes the probabilities.
    """

    def chosen(equal_priors: bool) -> Index:
        losses, errors = cv.loss_of(weights, equal_priors)
        errors *= rule != "minimum"
        return np.array(list(map(selection.one_sigma, losses, errors)))

    counts = chosen(equal_priors=False)
    is_uneven = cv.priors.max() > 1.5 * cv.priors.min()
    return np.where(counts, counts, chosen(True)) if is_uneven and not counts.all() else counts


def decided(
    cv: ClassValidation, fitted: Fit, n_components: Rule | int
) -> tuple[Discriminant, Array]:
    """Return the final rule, and each record's probabilities (k, K) by choices made without it."""
    weights = cv.records.weights
    panels = panels_of(cv.design)
    others = weights_without(panels, weights)
    norms = fitted.components.score_norms
    counts = np.full(len(others), len(norms))
    if isinstance(n_components, str):
        counts = _counts(cv, n_components, others)

    # A few rows cannot show that a mistake is rarer than one in so many.
    samples = np.count_nonzero(np.bincount(cv.design.units, cv.records.row_weights))
    prior_share = 1 / (2 + (weights.sum() if cv.design.dependence.kind == "rows" else samples))
    shares = np.bincount(cv.row_codes, cv.records.row_weights) / cv.records.row_weights.sum()
    geometry = Geometry.from_fit(fitted)
    final_scale = geometry.separations().max(initial=0)

    logits = np.zeros((len(weights), len(shares)))
    final_trust = 0.0
    for count in {len(norms), *counts.tolist()}:
        scale = final_scale if count == len(norms) else np.median(cv.separations[:, count])
        scores = cv.evidence(count) * scale
        trusts = best_trust(scores, cv.codes, np.vstack([others, weights]), shares, prior_share)
        own = counts[panels] == count
        logits[own] = scores[own] * trusts[panels[own], None]
        final_trust = trusts[-1] if count == len(norms) else final_trust

    probabilities = mixed((logits + np.log(cv.priors)).T.copy(), cv.priors, prior_share).T
    rule = Discriminant.of(geometry, norms, cv.priors, final_trust, float(prior_share))
    return rule, probabilities

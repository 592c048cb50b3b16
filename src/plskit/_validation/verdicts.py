"""From held-out log-likelihoods to decisions and probabilities, with no flattering choice."""

import numpy as np

from plskit._engine.fit import Fit
from plskit._linalg.algebra import Array
from plskit._model.discriminant import Discriminant, Geometry, best_trust, mixed
from plskit._validation.choice import choose
from plskit._validation.classes import ClassValidation
from plskit._validation.panels import judging
from plskit._validation.selection import RuleOrCount


def final_rule(cv: ClassValidation, fitted: Fit) -> Discriminant:
    """Return the discriminant analysis of a fit, as sure of itself as its held-out rows allow."""
    norms = fitted.components.score_norms
    geometry = Geometry.from_regression(fitted.components)
    scores = cv.evidence(len(norms)) * geometry.separations().max(initial=0)
    (trust,) = best_trust(scores, cv.codes, cv.records.weights[None], cv.shares, cv.prior_share)
    return Discriminant.of(geometry, norms, cv.priors, trust, cv.prior_share)


def held_out_probabilities(cv: ClassValidation, rule: RuleOrCount) -> Array:
    """Return each record's probabilities (k, K), by choices that were made without its panel."""
    panels, judge, weights = judging(cv)
    assert isinstance(judge, ClassValidation)
    chosen = choose(judge, rule, weights).best
    logits = np.zeros((len(panels), len(cv.priors)))
    for place in set(chosen.tolist()):
        scale = np.median(cv.separations[cv.records.weights > 0, place])
        scores = judge.evidence(place) * scale
        trusts = best_trust(scores, judge.codes, weights, cv.shares, cv.prior_share)
        own = chosen[panels] == place
        logits[own] = cv.evidence(place)[own] * (scale * trusts[panels[own], None])
    return mixed((logits + np.log(cv.priors)).T.copy(), cv.priors, cv.prior_share).T

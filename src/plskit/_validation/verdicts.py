"""From held-out log-likelihoods to decisions and probabilities, with no flattering choice."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plskit._engine.single import Fit
from plskit._linalg.algebra import Array, Index
from plskit._model.discriminant import Discriminant, Geometry, best_trust, mixed
from plskit._validation import selection
from plskit._validation.classes import ClassValidation
from plskit._validation.panels import panels_of
from plskit._validation.selection import RuleOrCount


class Choice(NamedTuple):
    """For each set of weights: the candidate chosen, and for each candidate its count and error."""

    best: Index
    counts: Index
    errors: Array


def chosen_among(curves: Sequence[ClassValidation], rule: RuleOrCount, weights: Array) -> Choice:
    """Choose under each row of weights (B, k). One sigma stands in for the randomization test.

    Of candidates with equal errors, the sparser wins, and then the one whose dummies fit better.
    """
    counts = np.array([_counts(cv, rule, weights) for cv in curves]).T
    errors, nonzeros, squares = np.zeros((3, *counts.shape))
    each = np.arange(len(weights))
    for c, cv in enumerate(curves):
        at_count = np.minimum(counts[:, c], len(cv.nonzeros) - 1)
        errors[:, c] = cv.loss_of(weights)[0][each, at_count]
        if len(curves) > 1:
            nonzeros[:, c] = cv.nonzeros[at_count]
            squares[:, c] = (weights @ cv.squared_errors)[each, at_count]
    return Choice(np.lexsort((squares, nonzeros, errors.round(12)))[:, 0], counts, errors)


def _counts(cv: ClassValidation, rule: RuleOrCount, weights: Array) -> Index:
    """Return the count for each row of weights.

    The evidence for a rare class may change no decision. It still counts if it would at equal
    priors, since it changes the probabilities.
    """
    if not isinstance(rule, str):
        return np.full(len(weights), rule)

    def chosen(equal_priors: bool) -> Index:
        losses, errors = cv.loss_of(weights, equal_priors)
        return np.array(
            list(map(selection.one_sigma, losses, errors * (rule != "minimum"), strict=True))
        )

    counts = chosen(equal_priors=False)
    if rule == "randomization" and len(weights) == 1:
        counts[0] = cv.select(rule)
    is_uneven = cv.priors.max() > 1.5 * cv.priors.min()
    return np.where(counts, counts, chosen(True)) if is_uneven and not counts.all() else counts


def final_rule(cv: ClassValidation, fitted: Fit) -> Discriminant:
    """Return the discriminant analysis of a fit, as sure of itself as its held-out rows allow."""
    norms = fitted.components.score_norms
    geometry = Geometry.from_regression(fitted.components)
    scores = cv.evidence(len(norms)) * geometry.separations().max(initial=0)
    (trust,) = best_trust(scores, cv.codes, cv.records.weights[None], cv.shares, cv.prior_share)
    return Discriminant.of(geometry, norms, cv.priors, trust, cv.prior_share)


def held_out_probabilities(
    curves: Sequence[ClassValidation],
    judges: Sequence[ClassValidation],
    weights: Array,
    rule: RuleOrCount,
) -> Array:
    """Return each record's probabilities (k, K), by choices that were made without its panel.

    `judges` holds the curves that choose, one per candidate, and `weights` (panels, k′) the say of
    their records for each panel.
    """
    first = curves[0]
    panels = panels_of(first.design)
    best, counts, _ = chosen_among(judges, rule, weights)
    counts = counts[np.arange(len(best)), best]
    logits = np.zeros((len(panels), len(first.priors)))
    for candidate, count in set(zip(best.tolist(), counts.tolist(), strict=True)):
        cv, judge = curves[candidate], judges[candidate]
        held = cv.separations[cv.records.weights > 0, min(count, cv.separations.shape[1] - 1)]
        scale = np.median(held)
        trusts = best_trust(
            judge.evidence(count) * scale, judge.codes, weights, cv.shares, cv.prior_share
        )
        own = ((best == candidate) & (counts == count))[panels]
        logits[own] = cv.evidence(count)[own] * (scale * trusts[panels[own], None])
    return mixed((logits + np.log(first.priors)).T.copy(), first.priors, first.prior_share).T

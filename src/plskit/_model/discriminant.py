"""Linear discriminant analysis on PLS scores, and the calibration of its probabilities."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plskit._core.components import Regression
from plskit._linalg.algebra import TINY, Array, Index, dot, ratio
from plskit._linalg.matrix import spans
from plskit._model.evidence import quantile


def with_first_class(dummies: Array, total: Array | float) -> Array:
    """Two classes share one dummy. Put back the first class, given what all must sum to."""
    return (
        np.concatenate([total - dummies, dummies], axis=-1) if dummies.shape[-1] == 1 else dummies
    )


class Geometry(NamedTuple):
    """The classes among scores of unit norm, as L⁻¹ (..., A, A) and L⁻¹ × each mean (..., A, K).

    LLᵀ is the covariance within classes. As L is triangular, the first a rows are those of the
    model with a components.
    """

    whiten: Array
    centres: Array

    @classmethod
    def of(cls, sums: Array, counts: Array, scatter: Array) -> Geometry:
        """Build from the class sums (..., A, K), their weights (..., K), and TᵀT (..., A, A)."""
        means = sums / (counts[..., None, :] + TINY)
        dof = np.maximum(counts.sum(axis=-1) - counts.shape[-1], 1)[..., None, None]
        # Enough components leave no scatter within the classes at all.
        within = (scatter - means @ sums.mT + 1e-6 * np.eye(sums.shape[-2])) / dof
        whiten = np.linalg.inv(np.linalg.cholesky(within))
        return cls(whiten, whiten @ means)

    @classmethod
    def from_regression(cls, regression: Regression) -> Geometry:
        """Build without the scores. If they are orthogonal, a class sums to tᵀy = q tᵀt."""
        norms, moments = regression.score_norms, regression.moments
        counts = with_first_class(regression.y_mean, 1) * regression.n_rows[..., None]
        if moments is None:
            sums = with_first_class(regression.y_loadings, 0) * norms[..., None]
            return cls.of(sums, counts, np.eye(norms.shape[-1]))
        m = regression.y_mean.shape[-1]
        total, dummies, scatter = np.split(ratio(moments, norms[..., None]), [1, 1 + m], axis=-1)
        return cls.of(with_first_class(dummies, total), counts, ratio(scatter, norms[..., None, :]))

    def separations(self) -> Array:
        """Return the squared spread (..., A) of the class means, with 1, 2, … components."""
        apart = self.centres - self.centres.mean(axis=-1, keepdims=True)
        return np.cumsum(dot(apart, apart), axis=-1)

    def log_likelihoods(self, U: Array) -> Array:
        """Return each class's log-likelihood (..., h, A, K) for unit-norm scores U (..., h, A)."""
        centres = self.centres[..., None, :, :]
        terms = ((U @ self.whiten.mT)[..., None] - centres / 2) * centres
        return np.asarray(np.cumsum(terms, axis=-2, out=terms))


@dataclass(frozen=True, eq=False)
class Discriminant:
    """Class probabilities from scores: softmax(T slopes + offsets), mixed with the priors."""

    slopes: Array
    offsets: Array
    priors: Array
    prior_share: float

    @classmethod
    def of(
        cls, geometry: Geometry, norms: Array, priors: Array, trust: float, prior_share: float
    ) -> Discriminant:
        """Build the rule for scores with these norms, its log-likelihoods multiplied by `trust`."""
        whiten, centres = geometry
        slopes = ratio(whiten.T @ centres, norms[:, None])
        offsets = np.log(priors) - trust * dot(centres.T, centres.T) / 2
        return cls(np.ascontiguousarray(trust * slopes), offsets, priors, prior_share)

    def probabilities(self, T: Array) -> Array:
        """Return the probabilities (n, K) for scores (n, A)."""
        return mixed((T @ self.slopes + self.offsets).T, self.priors, self.prior_share).T


def mixed(logits: Array, priors: Array, prior_share: float) -> Array:
    """Return the softmax of logits (K, ...) with a share left to the priors."""
    odds = np.exp(logits - logits.max(axis=0))
    odds *= (1 - prior_share) / odds.sum(axis=0)
    odds += prior_share * priors.reshape(-1, *[1] * (logits.ndim - 1))
    return np.asarray(odds)


def best_trust(
    scores: Array, codes: Index, weights: Array, priors: Array, prior_share: float
) -> Array:
    """Return the multiplier, 0 to 1, of out-of-fold log-likelihoods (n, K) with the least log loss.

    There is one for each row of `weights`. The priors' share bounds what one wild row can cost,
    so it cannot flatten all probabilities.
    """
    if len(codes) > 4000:
        some = np.random.default_rng(0).choice(len(codes), 4000, replace=False)
        scores = scores[some]
        codes = codes[some]
        weights = weights[:, some]
    scores = np.ascontiguousarray(scores.T)
    typical = quantile(np.ptp(scores, axis=0), weights.sum(axis=0), 0.5)
    most = min(1.0, 100 / (typical + 1e-9))
    trusts = np.append(0, most * 0.75 ** np.arange(24, -1, -1))
    likelihoods = np.zeros((len(weights), len(trusts)))
    for rows in spans(len(codes), (1 << 18) // (len(trusts) * len(priors))):
        logits = scores[:, None, rows] * trusts[:, None] + np.log(priors)[:, None, None]
        truth = mixed(logits, priors, prior_share)[codes[rows], :, np.arange(logits.shape[2])]
        likelihoods += weights[:, rows] @ np.log(truth)
    return np.asarray(trusts[likelihoods.argmax(axis=1)])

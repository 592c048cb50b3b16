"""Gaps once the components are known: in the responses, and in new rows."""

from dataclasses import replace

import numpy as np

from plskit._core.components import Components
from plskit._linalg.algebra import EPS, TINY, Array, Index, dot, ratio, safe_length

_ROWS_PER_TERM = 2.5  # with fewer, least squares nearly doubles the variance of a prediction


def regress_on_own_rows(c: Components, T: Array, Y: Array, weights: Array) -> Components:
    """Regress each response that has gaps on the scores T (n, A), over the rows that have it.

    On those rows the scores are neither centred nor orthogonal, so the slopes that NIPALS finds
    one by one are biased.
    """
    design = np.column_stack([np.ones(len(T)), T / c.score_norms])
    y_mean = c.y_mean.copy()
    Q = c.Q.copy()
    present = ~np.isnan(Y)
    for j in np.flatnonzero(~present[weights > 0].all(axis=0) & (c.y_gain > 0)):
        own = present[:, j] & (weights > 0)
        if not own.any():
            continue
        terms = _least_squares(design[own], Y[own, j] - c.y_mean[j], weights[own])
        y_mean[j] += terms[0]
        Q[:, j] = terms[1:] / c.score_norms * c.y_gain[j]

    F = (Y - y_mean) * c.y_gain
    roots = present * np.sqrt(weights)[:, None]
    centre = ratio(np.nansum(F * roots**2, axis=0), np.sum(roots**2, axis=0))
    left = [safe_length(np.nan_to_num((F - centre) * roots).ravel())]
    for t, q in zip(T.T, Q, strict=True):
        F -= np.outer(t, q)
        left.append(safe_length(np.nan_to_num(F * roots).ravel()))
    explained = -np.diff(ratio(np.array(left), left[0]) ** 2)
    return replace(c, y_mean=y_mean, Q=Q, explained=np.array([c.x_explained, explained]))


def _least_squares(design: Array, y: Array, weights: Array) -> Array:
    """Return the weighted regression of y on the leading columns that the rows can support."""
    root = np.sqrt(weights)
    U, triangle = np.linalg.qr(design * root[:, None])
    independent = np.abs(triangle.diagonal()) > np.sqrt(EPS) * safe_length(triangle.T)[: U.shape[1]]
    U = U[:, np.logical_and.accumulate(independent)]
    along = (y * root) @ U

    # Past the columns that the rows can afford, keep those that help in leave-one-out.
    residuals = (y * root)[:, None] - np.cumsum(U * along, axis=1)
    held_out = residuals / np.maximum(1 - np.cumsum(U**2, axis=1), EPS)
    affordable = np.clip(int(len(y) / _ROWS_PER_TERM), 1, U.shape[1])
    eligible = safe_length(held_out.T)[affordable - 1 : max(len(y) - 2, affordable)]
    count = affordable + int(eligible.argmin())

    terms = np.zeros(design.shape[1])
    terms[:count] = np.linalg.solve(triangle[:count, :count], along[:count])
    return terms


class Completion:
    """Centred and scaled rows (n, p), with their gaps filled by the conditional mean.

    A row is taken as Pᵀt plus noise that is alike in all columns, with the variances that the
    fit found. Nelson, Taylor and MacGregor (1996) call this conditional mean replacement.
    """

    def __init__(self, E: Array, c: Components) -> None:
        self._P = c.P
        self._gaps = np.isnan(E)
        self._noise = _noise(c)
        prior = np.diag((self._noise / c.score_norms) ** 2)
        overlaps = (c.P * ~self._gaps[:, None]) @ c.P.T
        self._normal = overlaps + prior
        scores = np.zeros((len(E), len(c.P)))
        for _ in range(3):  # the normal equations square the condition number, and need refining
            left = np.where(self._gaps, 0, E - scores @ c.P)
            scores += self._solve(left @ c.P.T - scores @ prior)
        self.rows = np.where(self._gaps, scores @ c.P, E)

    def _solve(self, products: Array) -> Array:
        return np.asarray(np.linalg.solve(self._normal, products[..., None])[..., 0])

    def pull_back(self, V: Array) -> Array:
        """Move each row of V (n, p) off the gaps, keeping its product with the filled row."""
        through_scores = self._solve((V * self._gaps) @ self._P.T) @ self._P
        return np.asarray((V + through_scores) * ~self._gaps)

    def uncertainty(self, V: Array) -> Array:
        """Return the deviation (n, k) that the gaps leave in products with V (k, p), times √n."""
        in_gaps = V * self._gaps[:, None]
        along = in_gaps @ self._P.T
        through_scores = np.asarray(np.linalg.solve(self._normal, along.mT).mT)
        variance = dot(in_gaps, in_gaps) + dot(through_scores, along)
        return self._noise * np.sqrt(np.abs(variance))


def with_columns(c: Components, kept: Index) -> Components:
    """Return components whose weights are zero in the other columns, without those."""
    part = replace(
        c,
        x_mean=c.x_mean[kept],
        x_gain=c.x_gain[kept],
        W=c.W[:, kept],
        P=c.P[:, kept],
        R=c.R[:, kept],
    )
    # A gap is filled under the same noise in each column as before.
    modelled = c.score_norms * safe_length(part.P)
    whole = np.hypot(safe_length(modelled), _noise(c) * np.sqrt(_free_columns(part)))
    return replace(part, explained=np.array([ratio(modelled, whole) ** 2, c.y_explained]))


def _free_columns(c: Components) -> int:
    return max(int(np.count_nonzero(c.x_gain)) - len(c.P), 1)


def _noise(c: Components) -> float:
    """Return the norm of a typical column of the residual."""
    modelled = safe_length(c.score_norms * safe_length(c.P))
    explained = c.x_explained.sum()
    left = np.maximum(1 - explained, 16 * EPS) / (explained + TINY)
    # Components that span X leave no noise, but some keeps the equations well conditioned.
    least = 1e-4 * c.score_norms.min(initial=float(modelled))
    return float(np.maximum(modelled * np.sqrt(left / _free_columns(c)), least))

"""Gaps once the components are known: in the responses, and in new rows."""

from dataclasses import replace

import numpy as np

from plskit._core.components import Components, Regression
from plskit._linalg.algebra import EPS, TINY, Array, Index, dot, ratio, safe_length, up_to_diagonal

_ROWS_PER_TERM = 2.5  # with fewer, least squares nearly doubles the variance of a prediction


def regress_on_own_rows[R: Regression](regression: R, T: Array, Y: Array, weights: Array) -> R:
    """Regress each response that has gaps on the scores T (..., A, n), over the rows that have it.

    On those rows the scores are neither centred nor orthogonal, so the slopes that NIPALS finds
    one by one are biased, and each count has its own. Y is (..., n, m), with weights (..., n).
    """
    *batch, count, n = T.shape
    sizes = np.concatenate([np.sqrt(regression.n_rows)[..., None], regression.score_norms], axis=-1)
    design = ratio(np.concatenate([np.ones((*batch, 1, n)), T], axis=-2), sizes[..., None])
    nested = np.concatenate([regression.y_mean[..., None], regression.y_loadings.mT], axis=-1)
    by_count = nested[..., None] * up_to_diagonal(1 + count)
    gaps = np.isnan(Y)
    for j in np.flatnonzero(gaps.reshape(-1, Y.shape[-1]).any(axis=0)):
        y_mean = regression.y_mean[..., j, None]
        y = np.where(gaps[..., j], 0, Y[..., j] - y_mean)
        terms = ratio(_least_squares(design, y, weights * ~gaps[..., j]), sizes[..., None])
        terms[..., 0, :] += y_mean
        is_needed = np.any(weights * gaps[..., j], axis=-1) & (regression.y_gain[..., j] > 0)
        np.copyto(by_count[..., j, :, :], terms, where=is_needed[..., None, None])
    return regression.with_terms(by_count)


def _least_squares(design: Array, y: Array, weights: Array) -> Array:
    """Regress y (..., n) on the first 1, 2, … rows of the design (..., k, n) that it can support.

    Return the terms (..., k, k), with one column for each of those counts.
    """
    k, n = design.shape[-2:]
    table = np.zeros((*y.shape[:-1], k + 1, max(n, k + 1)))
    table[..., :k, :n] = design
    table[..., k, :n] = y
    table[..., :n] *= np.sqrt(weights)[..., None, :]
    factor = np.linalg.qr(table.mT, mode="r")
    triangle = factor[..., :k, :k]
    is_new = np.abs(np.linalg.diagonal(triangle)) > np.sqrt(EPS) * safe_length(triangle.mT)
    independent = np.logical_and.accumulate(is_new, axis=-1)
    inverse = np.linalg.inv(np.where(independent[..., None, :], triangle, np.eye(k)))
    along = factor[..., :k, k] * independent
    terms: Array = np.cumsum(inverse * along[..., None, :], axis=-1)
    rows = np.count_nonzero(weights, axis=-1, keepdims=True)
    affordable = np.maximum(rows // _ROWS_PER_TERM, 1)
    if np.all(affordable >= k):
        return terms

    # Past the terms that the rows can afford, keep those that help in leave-one-out.
    U = inverse.mT @ table[..., :k, :]
    residuals = table[..., k:, :] - np.cumsum(U * along[..., None], axis=-2)
    errors = safe_length(residuals / np.maximum(1 - np.cumsum(U**2, axis=-2), EPS))
    counts = np.arange(1, k + 1)
    errors[(counts < affordable) | (counts > np.maximum(rows - 2, affordable))] = np.inf
    is_best = np.isfinite(errors) & (errors == np.minimum.accumulate(errors, axis=-1))
    helps = independent & (is_best | (counts <= affordable))
    chosen = np.maximum.accumulate(helps * (counts - 1), axis=-1)
    return np.take_along_axis(terms, chosen[..., None, :], axis=-1)


def with_shares_of_own_rows(c: Components, T: Array, Y: Array, weights: Array) -> Components:
    """Return a single fit that says what its scores T (A, n) explain of the entries present."""
    F = (Y - c.y_mean) * c.y_gain
    roots = ~np.isnan(Y) * np.sqrt(weights)[:, None]
    F[np.isnan(Y)] = 0
    centre = ratio(np.sum(F * roots**2, axis=0), np.sum(roots**2, axis=0))
    left = [safe_length(((F - centre) * roots).ravel())]
    for t, q in zip(T, c.Q, strict=True):
        F -= np.outer(t, q)
        left.append(safe_length((F * roots).ravel()))
    explained = -np.diff(ratio(np.array(left), left[0]) ** 2)
    return replace(c, explained=np.array([c.x_explained, explained]))


def with_moments(c: Components, T: Array, Y: Array, weights: Array) -> Components:
    """Add the `moments` of the scores T (..., A, n), for responses (n, m) and weights (..., n)."""
    weighted = T * weights[..., None, :]
    with_y = weighted @ np.column_stack([np.ones(len(Y)), Y])
    return replace(c, moments=np.concatenate([with_y, weighted @ T.mT], axis=-1))


class Completion:
    """Centred and scaled rows (n, p), with their gaps filled by the conditional mean.

    A row is taken as Pᵀt plus noise that is alike in all columns, with the variances that the
    fit found. Nelson, Taylor and MacGregor (1996) call this conditional mean replacement.
    """

    def __init__(self, E: Array, c: Components, by_count: bool = False) -> None:
        """With `by_count`, `rows` is (A, n, p): as 1, 2, … components would fill them."""
        count = len(c.P)
        self._P = c.P
        self._gaps = np.isnan(E)
        self._noise = _noises(c) if by_count else _noises(c)[-1:].sum(axis=0)
        used = (np.tri(count) if by_count else np.ones(count))[..., None, :]
        prior = np.where(used, (self._noise[..., None, None] / c.score_norms) ** 2, 1)
        overlaps = (c.P * ~self._gaps[:, None]) @ c.P.T
        self._normal = overlaps * used[..., None] * used[..., None, :] + prior[..., None] * np.eye(
            count
        )
        scores = np.zeros(self._normal.shape[:-1])
        for _ in range(3):  # the normal equations square the condition number, and need refining
            left = np.where(self._gaps, 0, E - scores @ c.P)
            scores += self._solve(left @ c.P.T * used - scores * prior)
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
        return np.asarray(self._noise * np.sqrt(np.abs(variance)))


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
    whole = np.hypot(safe_length(modelled), _noises(c)[-1] * np.sqrt(_free_columns(part)[-1]))
    return replace(part, explained=np.array([ratio(modelled, whole) ** 2, c.y_explained]))


def _free_columns(c: Components) -> Index:
    """Return the columns that are left to the residual of 1, 2, … components."""
    return np.maximum(np.count_nonzero(c.x_gain) - np.arange(1, 1 + len(c.P)), 1)


def _noises(c: Components) -> Array:
    """Return the norm of a typical column of that residual."""
    modelled = np.hypot.accumulate(c.score_norms * safe_length(c.P))
    explained = c.x_explained.cumsum()
    left = np.maximum(1 - explained, 16 * EPS) / (explained + TINY)
    # Components that span X leave no noise, but some keeps the equations well conditioned.
    least = 1e-4 * np.minimum(np.minimum.accumulate(c.score_norms), modelled)
    return np.asarray(np.maximum(modelled * np.sqrt(left / _free_columns(c)), least))

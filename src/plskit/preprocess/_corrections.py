"""Affine maps that make a second instrument's spectra look like the first's.

`new` and `old` (k, p) hold the same standards as the second and the first instrument saw them.
"""

from math import prod
from typing import Self

import numpy as np

from plskit._core.nipals import FromRows, nipals, rotations
from plskit._core.rows import Rows
from plskit._data.arrays import Data
from plskit._data.options import check_result_size
from plskit._linalg.algebra import TINY, Array, Index, Mask, dot, sum_squares
from plskit._linalg.matrix import Stack, dense, is_sparse
from plskit.preprocess._channels import Channels
from plskit.preprocess._step import SpectralStep, State

# A component this much weaker than its window is rounding: the window has no more rank.
_ROUNDING = 1e-12


class _Correction(SpectralStep):
    """A map that takes rows with gaps too, if it knows the `mean` (p,) of the new instrument.

    A gap is bridged while the others are corrected, and stays a gap for the model to fill.
    """

    mean: Array | None

    def apply(self, X: Data) -> Data:
        if is_sparse(X.values):
            check_result_size(prod(X.values.shape), "The corrected X", "Pass fewer rows at a time.")
            X = X._replace(values=dense(X.values))
        if self.mean is None or not (gaps := np.isnan(X.values)).any():
            return super().apply(X)
        values = np.array(X.values, dtype=np.float64)
        for i in np.flatnonzero(gaps.any(axis=1) & ~gaps.all(axis=1)):
            lacking, present = np.flatnonzero(gaps[i]), np.flatnonzero(~gaps[i])
            departures = np.interp(lacking, present, (values[i] - self.mean)[present])
            values[i, lacking] = self.mean[lacking] + departures
        corrected = super().apply(X._replace(values=values))
        corrected.values[gaps] = np.nan
        return corrected

    def state(self) -> State:
        return {"mean": None if self.mean is None else _listed(self.mean)}


class Piecewise(_Correction, saved_as="Piecewise"):
    """Column j becomes offsets[j] + Σᵢ weights[j, i] · x[taps[j, i]]."""

    def __init__(self, taps: Index, weights: Array, offsets: Array, mean: Array | None) -> None:
        self.mean = mean
        self.taps = taps
        self.weights = weights
        self.offsets = offsets

    def block_entries(self, p: int) -> int:
        return 1 << 17

    def correct(self, X: Array, out: Array, source: Data) -> None:
        from scipy.sparse import csr_array

        p, width = self.taps.shape
        entries = (self.weights.ravel(), self.taps.ravel(), width * np.arange(p + 1))
        np.add((csr_array(entries, shape=(p, p)) @ X.T).T, self.offsets, out=out)

    def pull_back(self, B: Array) -> Array:
        raw = np.zeros(B.shape)
        np.add.at(raw, self.taps, self.weights[..., None] * B[:, None])
        return raw

    def used(self, needed: Mask | None) -> Mask | None:
        if needed is None:
            return None
        return np.bincount(self.taps[needed].ravel(), minlength=len(needed)) > 0

    def state(self) -> State:
        return super().state() | {
            "taps": self.taps.tolist(),
            "weights": _listed(self.weights),
            "offsets": _listed(self.offsets),
        }

    @classmethod
    def restored(cls, state: State) -> Self:
        taps = np.arange(len(state["taps"]))[np.array(state["taps"], dtype=np.intp)]
        weights, offsets = (
            np.array(state[key], dtype=np.float64) for key in ("weights", "offsets")
        )
        return cls(taps, weights, offsets, _mean_in(state))


class LowRank(_Correction, saved_as="LowRank"):
    """A row x becomes x + (x · into) · back + offsets, with `into` and `back` of shape (A, p)."""

    def __init__(self, into: Array, back: Array, offsets: Array, mean: Array | None) -> None:
        self.mean = mean
        self.into = into.reshape(-1, len(offsets))
        self.back = back.reshape(-1, len(offsets))
        self.offsets = offsets

    def correct(self, X: Array, out: Array, source: Data) -> None:
        np.add(X, self.offsets, out=out)
        if len(self.into):
            out += X @ self.into.T @ self.back

    def pull_back(self, B: Array) -> Array:
        return np.asarray(B + self.into.T @ (self.back @ B))

    def used(self, needed: Mask | None) -> Mask | None:
        return None if len(self.into) else needed

    def state(self) -> State:
        return super().state() | {
            "into": _listed(self.into),
            "back": _listed(self.back),
            "offsets": _listed(self.offsets),
        }

    @classmethod
    def restored(cls, state: State) -> Self:
        into, back, offsets = (np.array(state[key], float) for key in ("into", "back", "offsets"))
        return cls(into, back, offsets, _mean_in(state))


def _mean_in(state: State) -> Array | None:
    return None if state["mean"] is None else np.array(state["mean"], dtype=np.float64)


def _listed(values: Array) -> object:
    return (values + 0.0).tolist()  # JSON tools drop the sign of a zero


def space_transformations(new: Array, old: Array, counts: list[int]) -> list[LowRank]:
    """Return the spectral space transformation (Du et al. 2011) for each count. 0 is an offset."""
    p = new.shape[1]
    new_mean = new.mean(axis=0)
    old_mean = old.mean(axis=0)
    both = np.hstack([old - old_mean, new - new_mean])
    V, sigma, _ = np.linalg.svd(both.T, full_matrices=False)
    V = V.T[sigma > _ROUNDING * sigma[0]]
    steps = []
    for count in counts:
        into = np.linalg.pinv(V[:count, p:]).T.copy()
        back = V[:count, :p] - V[:count, p:]
        steps.append(LowRank(into, back, old_mean - new_mean - into @ new_mean @ back, new_mean))
    return steps


def piecewise_standardisations(
    new: Array, old: Array, channels: Channels, window: int, counts: list[int]
) -> list[Piecewise]:
    """Return piecewise direct standardisation (Wang, Veltkamp and Kowalski 1991) for each count.

    Each old channel is regressed on a window of new ones by PLS. All windows are one batch.
    """
    taps, inside = _windows(channels, window)
    new_mean = new.mean(axis=0)
    old_mean = old.mean(axis=0)
    centred = (new - new_mean).T
    size = np.abs(centred).max() + TINY
    windows = (centred / size)[taps] * inside[..., None]
    F = (old - old_mean).T[:, None] / size
    make_score = FromRows(Rows(Stack(windows.mT)), F, max(counts), clean=False)
    with np.errstate(all="ignore"):
        scores = nipals(make_score, F, None, center=False)
        W = scores.W
        rounding = _ROUNDING**2 * sum_squares(windows)[:, None] * dot(W, W)
        real = np.logical_and.accumulate(scores.squares > rounding, axis=1)
        P = np.where(real[..., None], scores.regressors[:, 1:] @ windows.mT, 0)
        q = np.where(real, scores.Q[..., 0], 0)
    parts = q[..., None] * rotations(np.where(real[..., None], W, 0), P)
    by_count = (parts[:, :count].sum(axis=1) for count in counts)
    return [Piecewise(taps, B, old_mean - dot(B, new_mean[taps]), new_mean) for B in by_count]


def _windows(channels: Channels, window: int) -> tuple[Index, Array]:
    """Return each column's neighbours (p, window), and 0 for those past the end of its stretch."""
    p = channels.width
    places = np.arange(p)[:, None] + np.arange(window) - window // 2
    edges = np.array([*channels.starts, p])
    stretch = np.searchsorted(edges, np.arange(p), "right")
    kept = np.clip(places, edges[stretch - 1, None], edges[stretch, None] - 1)
    order = np.arange(p) if channels.order is None else channels.order
    back = np.argsort(order)
    return order[kept][back], (kept == places)[back].astype(np.float64)

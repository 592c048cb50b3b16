"""Ridge regression: PCR that shrinks every component in place of dropping some.

One eigendecomposition serves every penalty and every response, and gives the exact errors of rows
that are held out. docs/mathematics.md derives it.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from plskit._linalg.algebra import EPS, TINY, Array, Index, dot, matvec, vecmat

_PENALTIES = 10.0 ** np.arange(-9, 3.1, 0.5)  # times the variance of the features, all together
_JITTER = 1e-10  # on a kernel's diagonal, so that twin landmarks leave it a Cholesky factor

type Sets = Sequence[Index]  # rows that are held out together: one array (sets, size) for each size


class Ridge(NamedTuple):
    """The principal scores T (n, r) of centred features, and their sums of squares (r,).

    The matrices `back`, in turn, take coefficients on the scores to those on the features.
    """

    T: Array
    squares: Array
    back: tuple[Array, ...]

    @classmethod
    def of_features(cls, Z: Array) -> Ridge:
        """Decompose features (n, p), on their shorter side."""
        E = Z - Z.mean(axis=0)
        if len(E) <= E.shape[1]:
            return cls.of_kernel(E @ E.T).then(E.T)
        squares, V = np.linalg.eigh(E.T @ E)
        return cls(E @ V, np.maximum(squares, 0), (V,))

    @classmethod
    def of_kernel(cls, K: Array) -> Ridge:
        """Decompose the inner products (n, n) of features. Coefficients are then on K itself."""
        means = K.mean(axis=0)
        centred = K - means - means[:, None] + means.mean()
        size = max(centred.trace() / len(K), 0) or 1.0
        # The constant vector gets the one negative eigenvalue, and so cannot mix with the others.
        squares, U = np.linalg.eigh(centred / size - 1 / len(K))
        roots = np.sqrt(np.maximum(squares[1:], EPS) * size)
        U = U[:, 1:] - U[:, 1:].mean(axis=0)
        return cls(U * roots, roots**2, (U / roots,))

    @classmethod
    def of_landmarks(cls, K: Array, among_landmarks: Array) -> Ridge:
        """Decompose a kernel that is known only between the rows and k landmarks (n, k)."""
        factor = np.linalg.cholesky(among_landmarks + _JITTER * np.eye(len(among_landmarks)))
        whiten = np.linalg.inv(factor).T
        return cls.of_features(K @ whiten).then(whiten)

    def then(self, M: Array) -> Ridge:
        """Return the same with one more matrix on the way back."""
        return self._replace(back=(*self.back, M))

    def penalty(self, y: Array, sets: Sets) -> float:
        """Return the likeliest penalty for a centred y (n,), or a larger one if sets call for it.

        The likelihood takes the rows for independent, and so rewards learning replicates by heart.
        """
        n = len(y)
        penalties = _PENALTIES * (self.squares.sum() / n or 1.0)
        unexplained = y @ y - (y @ self.T) ** 2 @ (1 / (self.squares[:, None] + penalties))
        unexplained = np.maximum(unexplained, EPS * (y @ y) + TINY)
        volume = np.log1p(self.squares[:, None] / penalties).sum(axis=0)
        likeliest = int(np.argmin((n - 1) * np.log(unexplained) + volume))
        if all(rows.shape[1] == 1 for rows in sets):
            return float(penalties[likeliest])
        larger = penalties[likeliest::2].tolist()
        return float(min(larger, key=lambda p: np.abs(self.held_out(y, p, sets)).sum()))

    def coef(self, y: Array, penalty: float) -> Array:
        """Return the coefficients on the features, for a centred y (n,)."""
        coef = y @ self.T / (self.squares + penalty)
        for M in self.back:
            coef = M @ coef
        return np.asarray(coef)

    def held_out(self, y: Array, penalty: float, sets: Sets) -> Array:
        """Return the errors ŷ − y (n,) of a centred y, as if each set had been left out."""
        n, r = self.T.shape
        Z = np.empty((n, r + 1))  # the hat matrix is ZZᵀ
        np.divide(self.T, np.sqrt(self.squares + penalty), out=Z[:, :r])
        Z[:, r] = n**-0.5
        errors: Array = Z @ (y @ Z) - y
        for rows in sets:
            errors[rows] = _without_own_pull(errors[rows], Z, rows)
        return errors


def _without_own_pull(errors: Array, Z: Array, rows: Index) -> Array:
    """Return (I − ZZᵀ)⁻¹ times the errors, within each set of rows (sets, size)."""
    size, r = rows.shape[1], Z.shape[1]
    if size == 1:
        return errors / (1 - dot(Z, Z)[rows])
    own = Z[rows]
    if size <= r:
        return _solved(np.eye(size) - own @ own.mT, errors)
    return errors + matvec(own, _solved(np.eye(r) - own.mT @ own, vecmat(errors, own)))


def _solved(A: Array, b: Array) -> Array:
    return np.asarray(np.linalg.solve(A, b[..., None])[..., 0])


def as_sets(labels: Index) -> Sets:
    """Gather the rows that have the same label (n,)."""
    rows = np.argsort(labels, stable=True)
    sizes = np.bincount(labels)[labels[rows]]
    return [rows[sizes == size].reshape(-1, size) for size in np.unique(sizes)]


def solver(E: Array, y: Array) -> Callable[[Array, float], Array]:
    """Return the map from column gains (p,) and a penalty to the coefficients on centred E ∘ gains.

    With a known penalty, that takes a fifth of the time of a decomposition.
    """
    n, p = E.shape
    if n > p:
        C, c = E.T @ E, y @ E
        return lambda g, penalty: _solved(C * np.outer(g, g) + penalty * np.eye(p), c * g)

    def by_rows(gains: Array, penalty: float) -> Array:
        Z = E * gains
        return vecmat(_solved(Z @ Z.T + penalty * np.eye(n), y), Z)

    return by_rows

"""Features of a Gaussian kernel, on which PLS is kernel PLS (Rosipal and Trejo 2001)."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np

from plskit._core.scaling import learn
from plskit._data.arrays import Data
from plskit._data.labels import Names
from plskit._data.options import check_result_size, positive, whole
from plskit._linalg.algebra import EPS, Array, Index, dot, squared_distances
from plskit._linalg.matrix import dense, spans
from plskit.preprocess._step import Examples, State, Step

_BLOCK = 64
_FEWER = "Use fewer landmarks, or fewer rows."
_MOST_LANDMARKS = 10_000  # their kernel then takes 800 MB


@dataclass(eq=False, repr=False)
class RBF(Step, saved_as="RBF"):
    """Features whose inner products are exp(−γ‖x − x′‖²), for a model that can bend.

    There is one feature for each landmark, and a last one for what of a row the landmarks do not
    span. The landmarks are training rows, so **the model holds training spectra**. A model's
    `scale=` acts just before this step: pass it for columns in different units.

    Parameters
    ----------
    width : float, default 4
        γ is 1 / (width² × the median squared distance). A wide kernel is nearly linear.
    gamma : float, optional
        γ itself.
    landmarks : int, default 2000
        Up to so many rows, the kernel is exact. Beyond, a random choice of rows stands for all
        (Williams and Seeger 2001), and time and memory are linear in n. At most 10,000.

    Attributes
    ----------
    gamma_ : float
    landmarks_ : ndarray of shape (k, p)

    References
    ----------
    .. [1] Rosipal and Trejo (2001), J. Mach. Learn. Res. 2, 97.
    .. [2] Williams and Seeger (2001), Adv. Neural Inf. Process. Syst. 13, 682.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> X, fat = meat.X, meat.Y[:, 1]
    >>> d = plskit.pls(X, fat, 10, preprocess=plskit.preprocess.RBF())
    >>> d.predict(X[:3]).round(1)
    array([21.1, 37.4,  8.4])
    """

    width: float = 4
    _: KW_ONLY
    gamma: float | None = None
    landmarks: int = 2000

    stable_columns = False
    makes_features = True
    applies_scale = True

    def __post_init__(self) -> None:
        positive(self.width, "width")
        if self.gamma is not None:
            positive(self.gamma, "gamma")
        whole(self.landmarks, "landmarks", 2, _MOST_LANDMARKS)
        self.landmarks_ = np.zeros((0, 0))
        self.gamma_ = 0.0
        self._gain: Array | None = None

    @property
    def is_fitted(self) -> bool:
        return bool(self.gamma_)

    @property
    def remark(self) -> str:
        return f"This model holds {len(self.landmarks_):,} training spectra, also when it is saved."

    def learn(self, examples: Examples) -> None:
        self.check(examples.X)
        X = examples.X.values
        self.check_rows(len(X))
        self.landmarks_ = dense(X[self._rows(examples)])
        self._gain = (
            learn(X, examples.weights, True, examples.scale).gain if examples.scale else None
        )
        self._form_kernel()

    def check_rows(self, n: int) -> None:
        numbers = n * (min(n, self.landmarks) + 1)
        check_result_size(numbers, f"The features of RBF for {n:,} rows", _FEWER)

    def _form_kernel(self) -> None:
        distances = self._distances(None)
        self.gamma_ = self.gamma or 1 / (self.width**2 * _typical(distances))
        self._factorise(distances)

    def learn_and_apply(self, examples: Examples) -> Data:
        self.learn(examples)
        X = examples.X
        if len(X.values) > len(self.landmarks_):
            return self.apply(X)
        # The factor's own rows are the features of the landmarks.
        return Data(np.column_stack([self._factor, np.zeros(len(X.values))]), X.name, None, X.rows)

    def apply(self, X: Data) -> Data:
        self.check(X)
        k, p = self.landmarks_.shape
        self.check_width(X, p)
        check_result_size(len(X.values) * (k + 1), "The features of RBF", _FEWER)
        features = np.empty((len(X.values), k + 1))
        for rows in spans(len(features), max(512, (1 << 21) // k)):
            kernel = self._exponential(self._distances(dense(X.values[rows])))
            spanned = _solved(self._factor, self._inverses, kernel)
            features[rows, :k] = spanned
            features[rows, k] = np.sqrt(np.maximum(1 - dot(spanned, spanned), 0))
        return Data(features, X.name, None, X.rows)

    def names_after(self, names: Names) -> Names:
        return tuple(f"rbf{j}" for j in range(len(self.landmarks_) + 1))

    def _rows(self, examples: Examples) -> Index:
        weights = examples.weights
        used = np.arange(len(examples.X.values)) if weights is None else np.flatnonzero(weights)
        if len(used) <= self.landmarks:
            return used
        return np.sort(np.random.default_rng(0).choice(used, self.landmarks, replace=False))

    def _distances(self, X: Array | None) -> Array:
        """Return the squared distances to the landmarks, from rows or else from themselves."""
        middle = self.landmarks_.mean(axis=0)
        landmarks = self.landmarks_ - middle
        rows = landmarks if X is None else X - middle
        with np.errstate(all="ignore"):
            if self._gain is not None:
                landmarks = landmarks * self._gain
                rows = landmarks if X is None else rows * self._gain
            return squared_distances(rows, landmarks)

    def _exponential(self, distances: Array) -> Array:
        distances *= -self.gamma_
        return np.exp(distances, out=distances)

    def _factorise(self, distances: Array) -> None:
        """Keep the Cholesky factor of the kernel, with the least ridge that rounding allows."""
        K = self._exponential(distances)
        for ridge in 4 * len(K) * EPS * 100.0 ** np.arange(5):
            np.fill_diagonal(K, 1 + ridge)
            try:
                self._factor: Array = np.asarray(np.linalg.cholesky(K))
            except np.linalg.LinAlgError:
                continue
            blocks = spans(len(K), _BLOCK)
            self._inverses = [dense(np.linalg.inv(self._factor[block, block])) for block in blocks]
            return
        raise ValueError("RBF cannot form its kernel: the values of X are too large. Rescale X.")

    def state(self) -> State:
        return {
            "gamma": float(self.gamma_),
            "landmarks": (self.landmarks_ + 0.0).tolist(),
            "gain": None if self._gain is None else self._gain.tolist(),
        }

    @classmethod
    def restored(cls, state: State) -> Self:
        step = cls(gamma=state["gamma"], landmarks=len(state["landmarks"]))
        step.landmarks_ = np.array(state["landmarks"], dtype=np.float64)
        step._gain = state["gain"] and np.array(state["gain"], dtype=np.float64)
        step._form_kernel()
        return step


def _solved(L: Array, inverses: list[Array], B: Array) -> Array:
    """Overwrite each row b of B with L⁻¹b, given the inverses of the triangle's diagonal blocks.

    SciPy's solver has its own BLAS, whose threads and NumPy's slow each other down many times.
    """
    if len(inverses) == 1:
        x = B @ inverses[0].T
        B[:] = x + (B - x @ L.T) @ inverses[0].T  # a product with an inverse needs refining
        return B
    half = len(inverses) // 2
    k = sum(map(len, inverses[:half]))
    B[:, k:] -= _solved(L[:k, :k], inverses[:half], B[:, :k]) @ L[k:, :k].T
    _solved(L[k:, k:], inverses[half:], B[:, k:])
    return B


def _typical(distances: Array) -> float:
    """Return the median squared distance between different rows, or the mean if most are equal."""
    pairs = distances[np.tri(len(distances), k=-1, dtype=bool)]
    mean = float(pairs.mean()) if len(pairs) else 0.0
    if not 0 < mean < np.inf:
        raise ValueError("RBF needs rows that differ, by amounts whose squares fit in float64.")
    median = float(np.median(pairs, overwrite_input=True))
    return median if median > 1e-9 * mean else mean

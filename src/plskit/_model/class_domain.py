"""Whether a row is like the training rows of one class, and not merely like those of any."""

from dataclasses import dataclass, replace

import numpy as np

from plskit._engine.predictor import Predictor
from plskit._engine.row_lists import RowLists
from plskit._linalg.algebra import Array, Index, dot, ratio
from plskit._linalg.matrix import Matrix
from plskit._model.evidence import OutOfFold
from plskit._model.out_of_fold import HeldOutRows

TESTS = ("in what tells the classes apart", "in its residual")

_BORROWED = 5  # rows of all classes that steady the usual distances of a small one
_HIGH = 0.9  # a class whose usual row lies beyond this share of all would mostly fail
_EXACT = 1e-6  # predicted dummies that agree so far differ by rounding


@dataclass(frozen=True, eq=False)
class ClassDomain:
    """Where the held-out rows of each class lay, among the m predicted dummies and in their SPE.

    `whiten` (m, m) gives their scatter within the classes unit size, and `centres` (K, m) are the
    classes after it. `usual` (2, K) holds both distances for an ordinary row of each class.
    A rare class may lie beyond the limits of all rows together. Its `leeway` (3, K) then widens
    those of T², SPE and the scaled SPE.

    Few components may tell K classes apart, and yet lay a stranger on top of one. The domain then
    has a `wider` model of its own, with K − 1.
    """

    whiten: Array
    centres: Array
    usual: Array
    leeway: Array
    wider: Predictor | None = None

    @classmethod
    def of(
        cls, held: HeldOutRows, codes: Index, wider: Predictor | None
    ) -> tuple[ClassDomain, Array]:
        """Measure held-out rows of these classes. Return also their distances (2, k)."""
        predictions, spe = held.predictions, held.spe
        k, m = predictions.shape
        count = max(m, 2)
        sizes = np.bincount(codes, minlength=count)
        means = np.array([np.bincount(codes, column, count) for column in predictions.T]).T
        means = np.where(sizes[:, None], ratio(means, 1.0 * sizes[:, None]), np.eye(count)[:, -m:])
        scatter = Matrix(predictions - means[codes]).cross_product(None) / k
        # Few rows show too little scatter in some directions.
        scatter += (scatter.trace() / k + _EXACT**2) * np.eye(m)
        whiten = np.linalg.inv(np.linalg.cholesky(scatter)).T
        plain = cls(
            np.ascontiguousarray(whiten), means @ whiten, np.ones((2, count)), np.ones((3, count))
        )
        # A new row is judged against the class that it is given, so a wrong label here must not be.
        nearest = np.argmax(
            predictions @ (whiten @ plain.centres.T) - dot(plain.centres, plain.centres) / 2, axis=1
        )
        distances = plain.distances(predictions, spe, nearest)
        # Each of these rows has drawn its centre and the scatter towards itself, as no new one has.
        own = np.maximum(sizes[nearest], 2)
        distances[0] *= (own / (own - 1)) ** 2 / np.maximum(1 - distances[0] / k, 1 / 2)
        roots = np.sqrt(distances)
        sums = np.array([np.bincount(nearest, root, count) for root in roots])
        sums += _BORROWED * roots.mean(axis=1, keepdims=True)
        totals = np.bincount(nearest, minlength=count) + _BORROWED
        of_others = (sums[:, nearest] - roots) / (totals[nearest] - 1)
        usual = (sums / totals) ** 2
        usual[0] = np.maximum(usual[0], _EXACT)
        domain = cls(plain.whiten, plain.centres, usual, plain.leeway, wider)
        return domain, ratio(distances, of_others**2)

    def with_leeway(self, evidence: OutOfFold, codes: Index) -> ClassDomain:
        """Return the domain with the leeway that the held-out rows of these classes call for."""
        leeway = self.leeway.copy()
        pooled = [evidence.t2, evidence.spe] + ([evidence.quiet.spe] if evidence.quiet else [])
        by_class = RowLists.by_label(codes)
        for distances, factors in zip(pooled, leeway, strict=False):
            usual, high = np.quantile(distances, [0.5, _HIGH])
            for code in set(codes[distances > high].tolist()):
                own = np.median(distances[by_class.rows[by_class.entries(code)]])
                if own > high and usual > 0:
                    factors[code] = own / usual
        return replace(self, leeway=leeway)

    def distances(self, predictions: Array, spe: Array, codes: Index) -> Array:
        """Return how far (2, n) rows lie from these classes, over what is usual for each."""
        away = predictions @ self.whiten - self.centres[codes]
        return ratio(np.array([dot(away, away), spe]), self.usual[:, codes])

"""Members that are the same folds over again: for shuffled responses, or for other tables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from plskit._data.arrays import Data
from plskit._engine.draws import Draws
from plskit._engine.members import Members
from plskit._engine.space import Space
from plskit._engine.splits import Splits
from plskit._linalg.algebra import Array, Index, Mask, length, ratio
from plskit._linalg.matrix import Matrix, Stack
from plskit.preprocess._chain import Chain

# Takes the shared space, and the numbers of some variants, to the space of their tables.
type Tables = Callable[[Space, Index], Space]


@dataclass(frozen=True, eq=False)
class Variants(Members):
    """The folds of `splits` for each of `count` variants in turn.

    A variant has its own order of the responses, one of the `shuffles`, or its own X among the
    `tables`.
    """

    splits: Splits
    count: int
    shuffles: Draws | None = None
    tables: Tables | None = None

    def __len__(self) -> int:
        return self.count * len(self.splits)

    def variants(self, members: Index) -> Index:
        """Return the variant of each member."""
        return members // len(self.splits)

    def folds(self, members: Index) -> Index:
        return members % len(self.splits)

    def multipliers(self, members: Index) -> Array:
        return self.splits.multipliers(self.folds(members))

    def sources(self, members: Index) -> Index | None:
        return self.shuffles.take(self.variants(members)) if self.shuffles else None

    def batches(self, members: Index, most: int) -> list[Index]:
        """Tables go as one batch, whose size the caller has chosen. Shuffles go fold by fold."""
        if self.tables:
            return [members]
        folds = self.folds(members)
        by_fold = (members[folds == fold] for fold in np.unique(folds))
        return [batch for own in by_fold for batch in Members.batches(self, own, most)]


def stacked(tables: Sequence[Array], space: Space, variants: Index) -> Space:
    """Return the space of these tables (n, ≤ p), each about its own mean."""
    n, p = space.Z.shape
    layers = np.empty((len(variants), n, p))
    offsets = np.empty(len(variants))
    shares = space.row_weights / space.total
    for place, variant in enumerate(variants):
        X = tables[variant]
        mean = shares @ X
        np.subtract(X, mean, out=layers[place, :, : len(mean)])
        layers[place, :, len(mean) :] = 0
        offsets[place] = np.abs(mean).max()
    return _space_of(Stack(layers), offsets, space)


def filtered(chains: Sequence[Chain], space: Space, variants: Index) -> Space:
    """Return the space of the tables that these fitted linear filters make of the shared one."""
    Z = Filtered(space.Z, [chains[variant] for variant in variants])
    return _space_of(Z, Z.gains * space.offset.max(), space)


def with_kernels(kernels: Array, space: Space, variants: Index) -> Space:
    """Return the space of tables that are known by their kernels (C, n, n) alone."""
    own = _space_of(space.Z, np.zeros(len(variants)), space)
    own.kernel = kernels
    return own


def with_columns(used: Mask, space: Space, variants: Index) -> Space:
    """Return the space of one variant, each of whose folds has its own columns (folds, p)."""
    return replace(_space_of(space.Z, np.zeros(1), space), varies=1.0 * used)


def _space_of(Z: Matrix, offsets: Array, space: Space) -> Space:
    offset = np.broadcast_to(offsets[:, None], (len(offsets), Z.shape[1]))
    return replace(space, Z=Z, offset=offset, varies=None, noisy=None, has_dwarfing_column=False)


class Filtered(Matrix):
    """A stack of tables that are never formed: the filters work on the vectors that multiply them.

    So all share one product with the rows, which BLAS does twice as fast as many thin ones.
    `gains` says by about how much each chain may magnify the rounding of that product.
    """

    def __init__(self, rows: Matrix, chains: Sequence[Chain]) -> None:
        super().__init__(rows.X, rows.origin)
        self._rows = rows
        self._chains = chains
        probe = np.random.default_rng(0).normal(size=(len(chains), 1, rows.shape[1]))
        there = self._forwards(probe)
        self.gains = ratio(length(self._backwards(there)), length(there))[:, 0]

    def times(self, V: Array) -> Array:
        return self._rows.times(self._backwards(V))

    def combine(self, U: Array) -> Array:
        S = self._rows.combine(U)
        if not np.isfinite(U).all():  # a member that has failed must not stop the others
            S[~np.isfinite(S)] = 0
        return self._forwards(S)

    def total_squares(self, weights: Array | None) -> Array:
        squares = self._rows.total_squares(weights)
        gains = self.gains.repeat(len(squares) // len(self.gains))
        return np.asarray(squares * gains[:, None] ** 2)

    def _forwards(self, V: Array) -> Array:
        pairs = zip(self._chains, V.reshape(len(self._chains), -1, V.shape[-1]), strict=True)
        return np.array([chain.apply(Data(own, "X")).values for chain, own in pairs]).reshape(
            V.shape
        )

    def _backwards(self, V: Array) -> Array:
        pairs = zip(self._chains, V.reshape(len(self._chains), -1, V.shape[-1]), strict=True)
        return np.array([chain.pull_back(own.T).T for chain, own in pairs]).reshape(V.shape)

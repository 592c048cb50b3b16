"""`Blocks`: a chain for each block of a table, and a balance between them."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from plskit._core.scaling import Balance, ColumnScale
from plskit._data.arrays import Data, TableLike
from plskit._data.axis import Axis
from plskit._data.blocks import has_blocks, in_block, paired, parted, read_blocks, with_pairs
from plskit._data.labels import Label, Names, as_names, as_pairs, by_block, listing
from plskit._data.options import choice
from plskit._linalg.algebra import Array, Index, Mask
from plskit._linalg.matrix import dense
from plskit.preprocess._chain import NO_STEPS, Chain, StepsLike
from plskit.preprocess._scale import Scale, gains
from plskit.preprocess._step import Examples, State, Step


@dataclass(eq=False, repr=False)
class Blocks(Step, saved_as="Blocks"):
    """Give each block of X its own steps, and then the same total variance.

    X is a dictionary of tables with the same rows, or a dataframe whose columns have two levels,
    the first being the block. A dictionary gets ``Blocks()`` unless it is given one. A model's
    `scale=` acts after each block's steps, and before the balance.

    Parameters
    ----------
    steps : dict, optional
        The steps of each block that has any, by its name.
    balance : bool, default True
        Without it, the block with the larger numbers wins. Let a search try both.

    References
    ----------
    .. [1] Westerhuis, Kourti and MacGregor (1998), J. Chemom. 12, 301.

    Examples
    --------
    >>> import plskit
    >>> from plskit.preprocess import SNV, Blocks
    >>> meat = plskit.datasets.tecator()
    >>> X = {"nir": meat.X, "water": meat.Y[:, :1]}
    >>> d = plskit.pls(X, meat.Y[:, 1], 3, preprocess=Blocks({"nir": [SNV()]}))
    >>> d.variable_names[-1], round(d.block_importance["water"], 1)
    (('water', 0), 0.7)
    """

    steps: Mapping[Any, StepsLike] | None = None
    balance: bool = True

    def __post_init__(self) -> None:
        given: object = self.steps
        if not isinstance(given, Mapping | None):
            raise TypeError('Blocks takes a dictionary of chains, such as {"nir": [SNV()]}.')
        chains = map(Chain.of, (self.steps or {}).values())
        self.given_ = dict(zip(as_names(list(self.steps or {})), chains, strict=True))
        self.chains_ = self.given_  # once fitted, one for every block
        own = sum(self.given_.values(), NO_STEPS)
        if own.makes_features or any(isinstance(step, Blocks) for step in own.steps):
            raise ValueError("RBF and Blocks cannot stand within a block. Put RBF after Blocks.")
        self.applies_scale = choice(self.balance, "balance", (True, False))
        self.learns = self.balance or any(step.learns for step in own.steps)
        self.fills_gaps = own.fills_gaps
        self.in_blocks = own.in_blocks
        self.stable_columns = own.stable_columns
        self.taken_: Names = ()
        self.made_: Names = ()
        self.gain_: Array | None = None

    @property
    def is_fitted(self) -> bool:
        return bool(self.taken_)

    @property
    def affine(self) -> bool:
        return all(chain.affine for chain in self.chains_.values())

    def read(self, X: TableLike, wanted: Axis | None, alone: bool) -> Data:
        if has_blocks(X):
            return read_blocks(X, wanted, alone=alone)
        return super().read(X, wanted, alone)

    def before_scaling(self, scale: object) -> tuple[Blocks, dict[Label, ColumnScale]] | None:
        """Return the step without its balance and any last `Scale` of a block, and those scalings.

        A model's own scaling can then do both. None if it learns more, or if `scale` intervenes.
        """
        step = copy(self)
        step.applies_scale = False
        step.given_ = dict(self.given_)
        scalings: dict[Label, ColumnScale] = {}
        for name, chain in self.given_.items():
            if self.balance and not scale and chain and isinstance(last := chain.steps[-1], Scale):
                step.given_[name], scalings[name] = Chain(chain.steps[:-1]), last.by
        learns_more = any(chain.split_at_learning()[1] for chain in step.given_.values())
        return None if learns_more else (step, scalings)

    def learn(self, examples: Examples) -> None:
        self.learn_and_apply(examples)

    def learn_and_apply(self, examples: Examples) -> Data:
        X = with_pairs(examples.X)
        assert X.columns is not None
        parts = parted(X)
        if unknown := [name for name in self.given_ if name not in parts]:
            raise ValueError(
                f"Blocks has steps for {listing(unknown)}, but the blocks of X are "
                f"{listing(list(parts))}. Use those names."
            )
        chains = {}
        for name, part in parts.items():
            with in_block(name):
                own = replace(examples, X=part, raw=None, scale=False)
                chains[name], parts[name] = self.given_.get(name, NO_STEPS).fit(own)
        self.chains_, self.taken_, self.gain_ = chains, X.columns, None
        self.made_ = sum((as_pairs(name, _labels(part)) for name, part in parts.items()), ())
        self.stable_columns = all(chain.stable_columns for chain in chains.values())
        joined = self._joined(parts, X)
        if self.applies_scale:
            self.gain_ = gains(examples.on(joined), balanced(examples.scale, self.made_, {}))
            joined.values[:] *= self.gain_
        return joined._replace(kept=_kept(parts, X.columns))

    def apply(self, X: Data) -> Data:
        self.check_width(X, len(self.taken_))
        given = parted(X._replace(columns=self.taken_))
        parts = {}
        for name, chain in self.chains_.items():
            with in_block(name):
                parts[name] = chain.apply(given[name])
        joined = self._joined(parts, X)
        if self.gain_ is not None:
            joined.values[:] *= self.gain_
        return joined

    def _joined(self, parts: dict[Label, Data], X: Data) -> Data:
        values = np.hstack([dense(part.values) for part in parts.values()])
        return Data(values, X.name, self.made_, X.rows)

    def names_after(self, names: Names) -> Names:
        return self.made_

    def used(self, needed: Mask | None) -> Mask | None:
        used = np.zeros(len(self.taken_), dtype=bool)
        for name, (made, _) in by_block(self.made_).items():
            taken, _ = by_block(self.taken_)[name]
            if needed is None or needed[made].any():
                own = None if needed is None else needed[made]
                used[taken] = self.chains_[name].used(own, len(taken))
        return None if needed is None and used.all() else used

    def on_fewer_columns(self, needed: Mask | None) -> Blocks:
        used = self.used(needed)
        made = np.arange(len(self.made_)) if needed is None else np.flatnonzero(needed)
        step = copy(self)
        step.chains_ = {
            name: self.chains_[name].narrowed(None if needed is None else needed[places])[0]
            for name, (places, _) in by_block(self.made_).items()
            if needed is None or needed[places].any()
        }
        if used is not None:
            step.taken_ = tuple(self.taken_[j] for j in np.flatnonzero(used))
        step.made_ = tuple(self.made_[j] for j in made)
        step.gain_ = None if self.gain_ is None else self.gain_[made]
        return step

    def pull_back(self, B: Array) -> Array:
        B = B if self.gain_ is None else self.gain_[:, None] * B
        raw = np.empty((len(self.taken_), B.shape[1]))
        for name, (taken, _) in by_block(self.taken_).items():
            raw[taken] = self.chains_[name].pull_back(B[by_block(self.made_)[name][0]])
        return raw

    def state(self) -> State:
        return {
            "chains": [chain.states() for chain in self.chains_.values()],
            "taken": list(map(str, self.taken_)),
            "made": list(map(str, self.made_)),
            "gain": None if self.gain_ is None else self.gain_.tolist(),
        }

    @classmethod
    def restored(cls, state: State) -> Self:
        taken = paired(tuple(state["taken"]))
        chains = (Chain.restored(states).steps for states in state["chains"])
        step = cls(dict(zip(by_block(taken), chains, strict=True)))
        step.taken_, step.made_ = taken, paired(tuple(state["made"]))
        step.gain_ = state["gain"] and np.array(state["gain"], dtype=np.float64)
        return step


def balanced(scale: object, labels: Names, own: Mapping[Label, ColumnScale]) -> Balance:
    """Return the balance between the blocks of these labels, after `scale` or their `own`."""
    shared: ColumnScale = "pareto" if scale == "pareto" else bool(scale)
    blocks = by_block(labels)
    sizes = tuple(len(places) for places, _ in blocks.values())
    return Balance(tuple(own.get(name, shared) for name in blocks), sizes)


def with_default_blocks(steps: Chain) -> Chain:
    """Give steps the default `Blocks` unless they have their own: last, or else before a kernel."""
    others = tuple(step for step in steps.steps if step is not BY_DEFAULT)
    if any(isinstance(step, Blocks) for step in others):
        return Chain(others)
    place = next((i for i, step in enumerate(others) if step.makes_features), len(others))
    return Chain((*others[:place], BY_DEFAULT, *others[place:]))


def _labels(part: Data) -> Names:
    positions = range(part.values.shape[1]) if part.kept is None else part.kept.tolist()
    return part.columns or tuple(positions)


def _kept(parts: dict[Label, Data], taken: Names) -> Index | None:
    """Return where the columns stood before the steps, if they are still those."""
    kept = []
    for (places, _), part in zip(by_block(taken).values(), parts.values(), strict=True):
        if part.kept is None and part.values.shape[1] != len(places):
            return None
        kept.append(places if part.kept is None else places[part.kept])
    return np.concatenate(kept)


BY_DEFAULT = Blocks()

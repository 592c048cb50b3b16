"""The variables of a validated model, ranked, with how steady each is over the folds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plskit._data.arrays import Data
from plskit._data.labels import Names
from plskit._data.render import Columns, Printable, Shown, Table, per_response, row_labels
from plskit._diagnostics.importance import vip
from plskit._engine.batch import Batch
from plskit._engine.engine import Refit, fit_members
from plskit._engine.splits import Splits
from plskit._engine.workload import Workload
from plskit._linalg.algebra import TINY, Array, Index
from plskit._model.decomposition import Decomposition
from plskit.preprocess._chain import step_name


@dataclass(frozen=True, eq=False, repr=False)
class Importance(Printable):
    """What `importance` returns: the columns after preprocessing, by falling VIP.

    Attributes
    ----------
    variable : ndarray of shape (p,)
        The label, or else the position among the raw columns.
    vip : ndarray of shape (p,)
    coef, standard_error : ndarray of shape (p, m), or (p,) for a 1-D y
        The coefficient for the processed column, and its jackknife error over the folds.
    stability : ndarray of shape (p,)
        The share of the folds whose model uses the column. Trust those near 1.
    """

    variable: NDArray[Any]
    vip: Array
    coef: Array
    standard_error: Array
    stability: Array
    y_names: Names | None

    def to_dict(self) -> Columns:
        """Return the columns, for a dataframe."""
        return (
            {"variable": self.variable, "vip": self.vip}
            | per_response("coef", self.coef, self.y_names)
            | per_response("standard error", self.standard_error, self.y_names)
            | {"stability": self.stability}
        )

    def shown(self) -> Shown:
        """Return the lines and tables to print."""
        used = int(np.count_nonzero(self.vip))
        top = {title: column[: min(max(used, 1), 20)] for title, column in self.to_dict().items()}
        return [f"{used:,} of {len(self.vip):,} variables are used. The first by VIP:", Table(top)]


def importance_of(d: Decomposition, splits: Splits) -> Importance:
    """Refit the folds, which are one or more partitions, and gather their coefficients."""
    assert d.source is not None
    training, recipe = d.source
    columns = d.fit.training.X
    unstable = [step for step in d.predictor.chain.steps if not step.stable_columns]
    if unstable and columns.kept is None:
        raise ValueError(
            f"{step_name(unstable[-1])} makes columns of its own, which are no variables to rank. "
            "Rank those of a model without it."
        )
    coef = d.predictor.components.coef
    unit = np.abs(coef).max(axis=1, keepdims=True, initial=0) + TINY
    weighty = splits.training_sums(training.row_weights) < training.row_weights.sum() * (1 - 1e-12)
    deal = np.repeat(
        np.arange(len(splits.partitions)), [labels.max() + 1 for labels in splits.partitions]
    )
    sums, squares = np.zeros((2, len(splits.partitions), *coef.shape))
    uses = np.zeros(coef.shape[1])
    for batch in fit_members(Workload.of(training, recipe, d.n_components, splits)):
        with np.errstate(all="ignore"):
            found = _on_columns(batch, columns) if unstable else batch.coef()
        for member, own in zip(batch.members[batch.accurate], found[batch.accurate], strict=True):
            step = (own - coef) / unit * weighty[member]
            sums[deal[member]] += step
            squares[deal[member]] += step**2
            uses += own.any(axis=0) * weighty[member]

    k = np.bincount(deal, weighty)[:, None, None]
    variance = np.mean((squares - sums**2 / k) * (k - 1) / k, axis=0)
    importance = vip(d)
    order = np.argsort(importance, stable=True, descending=True)
    shaped = d.predictor.layout.shaped
    labels = _positions(columns) if columns.columns is None else row_labels(columns.columns, 0)
    return Importance(
        variable=labels[order],
        vip=importance[order],
        coef=shaped(coef.T[order]),
        standard_error=shaped((unit * np.sqrt(np.maximum(variance, 0))).T[order]),
        stability=uses[order] / weighty.sum(),
        y_names=d.y_names,
    )


def _positions(X: Data) -> Index:
    return np.arange(X.values.shape[1]) if X.kept is None else X.kept


def _on_columns(batch: Batch, columns: Data) -> Array:
    """Return the coefficients of a fold that chose its own columns, on those of the final model."""
    assert isinstance(batch, Refit)
    own, wanted = _positions(batch.held), _positions(columns)
    coef = batch.coef()
    by_position = np.zeros((*coef.shape[:2], max(own.max(), wanted.max()) + 1))
    by_position[..., own] = coef
    return by_position[..., wanted]

"""How far rows lie from a model, and which variables put them there."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plskit._data.arrays import OptionalTable
from plskit._data.checks import check_finite
from plskit._data.labels import Names
from plskit._data.render import Columns, Printable, Shown, Table, as_column, row_labels
from plskit._diagnostics.subject import Fitted, decomposition_of, factors_of
from plskit._linalg.algebra import Array, Index
from plskit._linalg.matrix import spans
from plskit._model.decomposition import check_dense_size
from plskit._model.intake import intake, joined, processed


@dataclass(frozen=True, eq=False, repr=False)
class Distances(Printable):
    """What `distances` returns.

    Attributes
    ----------
    t2 : ndarray of shape (n,)
        Hotelling's T², (n − 1) Σₐ tₐ² / tₐᵀtₐ with denominators from the training rows.
    spe : ndarray of shape (n,)
        The squared X residual, which the literature calls Q.
    leverage : ndarray of shape (n,)
        1/n + T² / (n − 1), without the 1/n if the model is not centred.
    rows : ndarray of shape (n,)
        The labels or numbers of the rows.
    """

    t2: Array
    spe: Array
    leverage: Array
    rows: NDArray[Any]

    def to_dict(self) -> Columns:
        """Return the columns, for a dataframe."""
        return {
            "row": as_column(self.rows),
            "t2": self.t2,
            "spe": self.spe,
            "leverage": self.leverage,
        }

    def shown(self) -> Shown:
        """Return the lines and tables to print."""
        return [Table(self.to_dict())]


def distances(d: Fitted, X: OptionalTable = None) -> Distances:
    """Return each row's distance within the model's plane and from it.

    Parameters
    ----------
    d : Decomposition, Calibration, Classifier or Model
    X : array or dataframe of shape (n, p), optional
        Raw rows. By default the training rows.

    Returns
    -------
    Distances

    References
    ----------
    .. [1] Wold, Sjöström and Eriksson (2001), Chemom. Intell. Lab. Syst. 58, 109.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> d = plskit.pls(meat.X, meat.Y, 5)
    >>> plskit.distances(d, meat.X[:3]).t2.round(1)
    array([1.6, 5.5, 3.9])
    """
    predictor = factors_of(d, "distances").predictor
    if X is None:
        fit = decomposition_of(d, "distances without X").fit
        data, spe, T = fit.training.X, fit.spe, fit.T
    else:
        predictor, data = intake(predictor, X)
        by_block = zip(*map(predictor.distances, processed(predictor, data)), strict=True)
        T, spe = (joined(list(parts)) for parts in by_block)
    t2 = predictor.components.t2(T)
    leverage = predictor.components.leverage(t2, predictor.centered)
    return Distances(t2, spe, leverage, row_labels(data.rows, len(t2)))


@dataclass(frozen=True, eq=False, repr=False)
class Contributions(Printable):
    """What `contributions` returns.

    Attributes
    ----------
    t2, spe : ndarray of shape (n, p)
        Each row adds up to that row's T² or SPE. A contribution to T² can be negative.
    rows : ndarray of shape (n,)
    variables : tuple or None
        The labels of the columns after preprocessing.
    """

    t2: Array
    spe: Array
    rows: NDArray[Any]
    variables: Names | None

    def to_dict(self) -> Columns:
        """Return one line per row and variable, as columns for a dataframe."""
        n, p = self.t2.shape
        return {
            "row": np.repeat(as_column(self.rows), p),
            "variable": np.tile(row_labels(self.variables, p), n),
            "t2": self.t2.ravel(),
            "spe": self.spe.ravel(),
        }

    def shown(self) -> Shown:
        """Return the lines and tables to print."""
        names = row_labels(self.variables, self.t2.shape[1])
        columns = {"row": as_column(self.rows)}
        for title, parts in [("T²", self.t2), ("SPE", self.spe)]:
            columns[title] = parts.sum(axis=1)
            columns[f"most {title} from"] = names[parts.argmax(axis=1)]
        return [Table(columns)]


def contributions(d: Fitted, X: OptionalTable = None) -> Contributions:
    """Split each row's T² and SPE over the variables.

    Parameters
    ----------
    d : Decomposition, Calibration, Classifier or Model
    X : array or dataframe of shape (n, p), optional
        Raw rows. By default the training rows.

    Returns
    -------
    Contributions

    References
    ----------
    .. [1] Westerhuis, Gurden and Smilde (2000), Chemom. Intell. Lab. Syst. 51, 95.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> d = plskit.pls(meat.X, meat.Y, 5)
    >>> spiked = meat.X[0].copy()
    >>> spiked[40] += 0.1
    >>> print(plskit.contributions(d, spiked).spe.argmax())
    40
    """
    predictor = factors_of(d, "contributions").predictor
    if X is None:
        data = decomposition_of(d, "contributions without X").fit.training.unchanged_X()
    else:
        taker, data = intake(predictor, X)
        data = taker.chain.apply(data)
    scoring = predictor
    columns: Index | slice = slice(None)
    if predictor.is_sparse:
        data = data.only(predictor.scoring_columns) if X is None else data
        columns, scoring = predictor.scoring_columns, predictor.on_selected
    check_finite(data, predictor.skip)
    n, p = data.values.shape[0], len(predictor.components.x_mean)
    check_dense_size(data, p, "contributions")
    t2, spe = np.zeros((2, n, p))
    for rows in spans(n, max(16, (1 << 16) // p)):
        piece = data.take(rows)
        T, E = scoring.explicit(piece)
        t2[rows, columns] = scoring.t2_contributions(piece, T)
        spe[rows, columns] = np.square(E, out=E)
    names = predictor.layout.variable_names
    if predictor.chain.makes_features:
        names = tuple(f"kernel feature {j}" for j in range(p))
    return Contributions(t2, spe, row_labels(data.rows, n), names)

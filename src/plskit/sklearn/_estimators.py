"""Estimators with a given number of components."""

from typing import ClassVar, Self

from sklearn.base import (
    MultiOutputMixin,
    RegressorMixin,
)
from sklearn.utils import Tags

from plskit._core.scaling import Scale
from plskit._data.arrays import TableLike
from plskit._engine.prepare import prepare
from plskit._engine.recipe import FitOptions, method_named
from plskit._model.decomposition import decompose
from plskit._model.model import Model
from plskit.sklearn._adapter import Adapter, Missing
from plskit.sklearn._checks import finite_or_refused


class _Regressor(RegressorMixin, MultiOutputMixin, Adapter):
    _method: ClassVar[str]

    def __init__(
        self,
        n_components: int = 2,
        *,
        center: bool = True,
        scale: Scale = False,
        scale_y: Scale = False,
        missing: Missing = "raise",
    ) -> None:
        self.n_components = n_components
        self.center = center
        self.scale = scale
        self.scale_y = scale_y
        self.missing = missing

    def fit(self, X: TableLike, y: TableLike, sample_weight: TableLike | None = None) -> Self:
        """Fit to X (n, p) and y (n, m) or (n,), with optional row weights (n,)."""
        data, (y, sample_weight) = self._checked(X, y, sample_weight=sample_weight)
        options = self._options(sample_weight) | FitOptions(
            center=self.center, scale_y=self.scale_y
        )
        with finite_or_refused(data.values, self.missing == "skip"):
            training, recipe = prepare(data, y, method_named(self._method), options, kept=False)
        return self._keep(Model(decompose(training, recipe, self.n_components).predictor))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # two components need not hold the signal
        return tags


class PLS(_Regressor):
    """`plskit.pls` as a regressor and a transformer.

    Parameters
    ----------
    n_components : int, default 2
    center, scale, scale_y, missing
        As for `plskit.pls`. Nothing is scaled by default.

    Attributes
    ----------
    coef_ : ndarray of shape (m, p), or (p,) for a 1-D y
    intercept_ : ndarray of shape (m,), or float
        Predictions are ``X @ coef_.T + intercept_``.
    n_components_ : int
        The number really fitted.
    model_ : plskit.Model
        Without limits; `PLSCV` has them.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> X, fat = meat.X, meat.Y[:, 1]
    >>> round(plskit.sklearn.PLS(10).fit(X, fat).score(X, fat), 2)
    0.96
    """

    _method = "pls"


class PCR(_Regressor):
    """`plskit.pcr` as a regressor and a transformer, in all else like `PLS`.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> X, fat = meat.X, meat.Y[:, 1]
    >>> round(plskit.sklearn.PCR(10).fit(X, fat).score(X, fat), 2)
    0.95
    """

    _method = "pcr"

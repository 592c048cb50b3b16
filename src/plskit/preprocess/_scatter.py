"""Corrections for light scattering."""

from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from plskit._data.arrays import Data, TableLike, read
from plskit._data.checks import along_columns, check_finite
from plskit._data.labels import Names, as_names
from plskit._data.options import whole
from plskit._linalg.algebra import EPS, LEAST, MOST, Array, Mask, dot, length, safe_length
from plskit._linalg.matrix import Matrix, dense, product, row_squares
from plskit.preprocess._channels import Channels, positions_along
from plskit.preprocess._filters import polynomials
from plskit.preprocess._step import Examples, Factored, SpectralStep, State


@dataclass(eq=False, repr=False)
class SNV(SpectralStep, saved_as="SNV"):
    """Standard normal variate: give each spectrum mean 0 and standard deviation 1.

    References
    ----------
    .. [1] Barnes, Dhanoa and Lister (1989), Appl. Spectrosc. 43, 772.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> step = plskit.preprocess.SNV()
    >>> step.fit_transform(meat.X)[0, :3].round(3)
    array([-1.302, -1.3  , -1.299])
    """

    def correct(self, X: Array, out: Array, source: Data) -> None:
        p = X.shape[1]
        mean = X @ np.full(p, 1 / p)
        np.subtract(X, mean[:, None], out=out)
        with np.errstate(over="ignore"):
            norms = length(out)
        if not LEAST < norms.min(initial=1) <= norms.max(initial=1) < MOST:
            norms = safe_length(out)
        sd = norms / np.sqrt(max(p - 1, 1))
        self.refuse_rows(sd <= p * EPS * np.abs(mean), source, "flat")
        out *= (1 / sd)[:, None]


class _AgainstReference(SpectralStep):
    """Fits each spectrum as a multiple of a reference plus a baseline, and undoes both."""

    reference: TableLike | None

    def __post_init__(self) -> None:
        self.learns = self.reference is None
        self.reference_: Array | None = None
        self._given: Array | None = None
        self._labels: Names | None = None
        if self.reference is not None:
            given = read(self.reference, "reference", as_row=True)
            check_finite(given, remedy="Pass a whole spectrum.")
            self._given = dense(given.values).flatten()
            in_a_column = given.values.shape[0] > 1
            labels = given.rows if in_a_column else given.columns
            self._labels = None if labels is None else as_names(labels)

    @property
    def is_fitted(self) -> bool:
        return self.reference_ is not None

    def baselines(self, p: int) -> Array:
        """Return an orthonormal basis (p, k) of the baselines."""
        raise NotImplementedError

    def learn(self, examples: Examples) -> None:
        X, weights = examples.X, examples.weights
        if self._given is None:
            self.check(X)
            weights = np.ones(len(X.values)) if weights is None else weights
            self.reference_ = Matrix(X.values).combine(weights / weights.sum())
            return
        self.reference_ = along_columns(self._given, self._labels, X, "The reference")
        if examples.raw is not None:
            self._check_is_processed(self.reference_, X, examples.raw)

    def _check_is_processed(self, reference: Array, X: Data, raw: Data) -> None:
        if raw.values.shape[1] != len(reference) or X.values.shape[1] != len(reference):
            return
        with np.errstate(all="ignore"):
            means = [dense(data.values[:200]).mean(axis=0) for data in (raw, X)]
            like_raw, like_processed = np.asarray(np.corrcoef([reference, *means]))[0, 1:]
        if like_raw > 0.9 and like_processed < 0.7:
            raise ValueError(
                f"{type(self).__name__}'s reference is a raw spectrum, but earlier steps have "
                "changed the shape of X. Put this step first, or pass the reference through those."
            )

    def factored(self, examples: Examples) -> Factored:
        # A row less its own baseline is divided by its slope, which alone depends on the reference.
        self.check(examples.X)
        raw = dense(examples.X.values)
        basis = copy(self).for_channels(examples.X).baselines(raw.shape[1])
        shapes = raw - raw @ basis @ basis.T

        def inverse_slopes(weights: Array) -> Array:
            reference = product(weights / weights.sum(axis=-1, keepdims=True), shapes)
            along = product(reference, shapes.T)
            size = dot(reference, reference)[..., None]
            # A flat row gets NaN, and with it a refit, which names the row.
            return np.where(_has_no_slope(along, size, raw), np.nan, size / along)

        return Factored(examples.X._replace(values=shapes), inverse_slopes)

    def for_channels(self, X: Data) -> Self:
        """Take from X what `baselines` needs, and return the step."""
        return self

    def correct(self, X: Array, out: Array, source: Data) -> None:
        name, reference, p = type(self).__name__, self.reference_, X.shape[1]
        assert reference is not None
        if len(reference) != p:
            raise ValueError(
                f"X has {p} columns but {name}'s reference has {len(reference)}. "
                "Pass spectra on the same channels."
            )
        basis = self.baselines(p)
        own_baseline = reference @ basis
        shape = reference - basis @ own_baseline
        if shape @ shape <= (p * EPS) ** 2 * (reference @ reference):
            raise ValueError(f"{name}'s reference spectrum is flat. Pass another, or leave it out.")
        baselines = X @ basis if basis.shape[1] > 1 else (X @ basis[:, 0])[:, None]
        along = X @ shape - baselines @ (shape @ basis)
        flat = _has_no_slope(along, shape @ shape, X)
        self.refuse_rows(flat, source, "flat, or has nothing of the reference's shape")
        slope = along[:, None] / (shape @ shape)
        baselines -= slope * own_baseline
        if basis.shape[1] > 1:
            np.subtract(X, np.matmul(baselines, basis.T, out=out), out=out)
        else:
            np.subtract(X, baselines * basis[0], out=out)
        out *= 1 / slope

    def state(self) -> State:
        assert self.reference_ is not None
        return {"reference": (self.reference_ + 0.0).tolist()}


@dataclass(eq=False, repr=False)
class MSC(_AgainstReference, saved_as="MSC"):
    """Multiplicative scatter correction: undo each spectrum's offset and slope against a reference.

    Parameters
    ----------
    reference : array of shape (p,), optional
        By default the mean of the training rows, learned anew in each fold. A reference with labels
        is matched to the columns by them.

    Attributes
    ----------
    reference_ : ndarray of shape (p,)
        The reference in use.

    References
    ----------
    .. [1] Geladi, MacDougall and Martens (1985), Appl. Spectrosc. 39, 491.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> step = plskit.preprocess.MSC()
    >>> step.fit_transform(meat.X)[0, :3].round(3)
    array([2.833, 2.834, 2.834])
    """

    reference: TableLike | None = None

    def baselines(self, p: int) -> Array:
        return np.full((p, 1), p**-0.5)

    @classmethod
    def restored(cls, state: State) -> Self:
        step = cls(state["reference"])
        step.reference_ = np.array(state["reference"], dtype=np.float64)
        return step


@dataclass(eq=False, repr=False)
class EMSC(_AgainstReference, saved_as="EMSC"):
    """Extended MSC, whose baseline is a polynomial (Martens and Stark 1991).

    Each spectrum is fitted as b · reference + a polynomial in the wavelength, and becomes
    (x − polynomial) / b.

    Parameters
    ----------
    degree : int, default 2
    reference : array of shape (p,), optional
        As for `MSC`.

    References
    ----------
    .. [1] Martens and Stark (1991), J. Pharm. Biomed. Anal. 9, 625.

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> step = plskit.preprocess.EMSC(degree=2)
    >>> step.fit_transform(meat.X)[0, :3].round(3)
    array([2.807, 2.81 , 2.812])
    """

    degree: int = 2
    reference: TableLike | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.degree = whole(self.degree, "degree", 0)
        self.channels = Channels(0)
        self._places: Array | None = None  # of the channels in their order, unless they are even

    def learn(self, examples: Examples) -> None:
        super().learn(examples)
        self.for_channels(examples.X)

    def for_channels(self, X: Data) -> Self:
        self.channels = Channels.of(X)
        axis, _ = positions_along(X)
        is_even = len(self.channels.starts) == 1 and self.channels.places is None
        self._places = None if axis is None or is_even else np.sort(axis) - axis.min()
        if self.degree + 2 >= self.channels.width:
            raise ValueError(
                f"EMSC of degree {self.degree} leaves nothing of a spectrum with "
                f"{self.channels.width} channels. Use a lower degree."
            )
        return self

    def baselines(self, p: int) -> Array:
        places = np.arange(float(p)) if self._places is None else self._places
        basis = polynomials(self.degree, places.tobytes())
        return self.channels.as_given(basis.T).T

    def state(self) -> State:
        places = None if self._places is None else self._places.tolist()
        settings = {"degree": self.degree, "channels": self.channels.state(), "places": places}
        return super().state() | settings

    @classmethod
    def restored(cls, state: State) -> Self:
        step = cls(int(state["degree"]), state["reference"])
        step.reference_ = np.array(state["reference"], dtype=np.float64)
        step.channels = Channels.restored(state["channels"])
        step._places = state["places"] and np.array(state["places"], dtype=np.float64)
        return step


def _has_no_slope(along: Array, reference_squares: Array, X: Array) -> Mask:
    """Tell which rows of X have products `along` the reference that are only rounding."""
    rounding: Array = (X.shape[1] * EPS) ** 2 * reference_squares * row_squares(X)
    return along**2 <= rounding

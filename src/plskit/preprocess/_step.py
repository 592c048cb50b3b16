"""The protocol of a preprocessing step."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np
from numpy.typing import NDArray

from plskit._core.scaling import Scale
from plskit._data.arrays import Data, TableLike, read
from plskit._data.axis import Axis
from plskit._data.checks import check_aligned, check_finite
from plskit._data.codes import encode
from plskit._data.frames import labelled
from plskit._data.labels import Names, as_names
from plskit._data.options import Groups, LabelsLike, raw_weights
from plskit._data.strays import refuse_other_columns, refuse_several_blocks
from plskit._linalg.algebra import Array, Index, Mask
from plskit._linalg.matrix import dense, is_sparse
from plskit.preprocess._estimator import Estimator

type State = dict[str, Any]

# The steps that a model file can hold, by the name under which they are saved.
SAVED_STEPS: dict[str, type[Step]] = {}
_OF_LEARNING = {"learn", "learn_and_apply", "learns"}
_BOOKKEEPING = {"written", "_example", "_sklearn_output_config", "_fit_requests"}


@dataclass(frozen=True, eq=False)
class Examples:
    """What a step may learn from: rows, with their responses, weights and groups if known."""

    X: Data
    y: NDArray[Any] | None = None
    weights: Array | None = None
    groups: Index | None = None
    Y: Array | None = None  # y as the model sees it, (n, m): for classes, their dummies
    scale: Scale = False  # how the model will scale the columns
    raw: Data | None = None  # X before the earlier steps, if there were any

    @property
    def axis(self) -> Array | None:
        """The wavelengths or wavenumbers (p,), if the column labels are numbers."""
        axis = self.X.axis
        return axis.values if axis and axis.is_whole else None

    def on(self, X: Data) -> Examples:
        """Return the same rows with other columns."""
        return replace(self, X=X, raw=self.raw or self.X)


class Factored(NamedTuple):
    """The result of a step that learns, as a part that all folds share and a factor per row.

    Fitted with the row weights w (..., n), the step gives `row_gains(w)[..., None] * X`, plus one
    row that is the same throughout, which centring removes.
    """

    X: Data
    row_gains: Callable[[Array], Array]


class Step(Estimator):
    """The base of the built-in steps. A step of your own need not derive from it.

    Attributes
    ----------
    learns : bool
        Whether a row's result depends on other rows, so that each fold must learn it anew. It is
        true for a class that defines `learn`, unless that class says otherwise.
    affine : bool
        Whether the result is ``X @ M + offset``, so that coefficients exist for raw rows.
    """

    saved_as: ClassVar[str | None] = None
    learns: bool = False
    stable_columns: bool = True  # whatever it learns from, its columns mean the same
    in_blocks: bool = True  # it may be applied to a few rows at a time
    makes_features: ClassVar[bool] = False  # its columns are no variables, but a basis
    fills_gaps: bool = False  # so that a model with it takes them
    applies_scale: bool = False  # it does what the model's `scale=` asks, in its place
    any_axis: ClassVar[bool] = False  # it finds its own way among the columns of new rows
    _example: Data | None = None  # one row of the table that `fit` was given

    def __init_subclass__(cls, saved_as: str | None = None) -> None:
        cls.saved_as = saved_as
        declaring = next(vars(base) for base in cls.__mro__ if vars(base).keys() & _OF_LEARNING)
        if "learns" not in declaring:
            cls.learns = True  # to forget the flag must be the safe way
        # A step may also be saved as another, which then restores it.
        if saved_as and (saved_as not in SAVED_STEPS or "restored" in vars(cls)):
            SAVED_STEPS[saved_as] = cls

    @property
    def affine(self) -> bool:
        """Whether the step has a `pull_back`."""
        return type(self).pull_back is not Step.pull_back

    @property
    def remark(self) -> str:
        """What whoever is given the model should know of the fitted step, if anything."""
        return ""

    @property
    def original(self) -> object:
        """The object that the user knows the step as."""
        return self

    def fit(
        self,
        X: TableLike,
        y: TableLike | None = None,
        sample_weight: TableLike | None = None,
        groups: Groups = None,
    ) -> Self:
        """Learn what the step needs from X (n, p), and perhaps y, weights and groups (n,)."""
        self.check_params()
        data = self.read(X, None, alone=y is None).decided()
        self.check_columns(data)
        self.learn(_examples(data, y if self.learns else None, sample_weight, groups))
        nothing = np.zeros((0, data.values.shape[1]))
        self._example = Data(nothing, "X", data.columns, reading=data.reading)
        return self

    def transform(self, X: TableLike) -> Array:
        """Apply the step to X (n, p), or to one spectrum (p,), and return a new array."""
        self.check_params()
        step, example = self, self._example
        wanted = self.wanted_from(X) if self.any_axis else example and example.reading
        data = self.read(X, wanted, alone=True)
        if not self.is_fitted:
            if self.learns:
                raise ValueError(f"{self!r} has learned nothing yet. Call fit first.")
            step = copy(self).fit(data)
        elif example and not (self.any_axis and data.columns):
            self.check_width(data, self.n_features_in_)
            data = data._replace(columns=data.columns or example.columns)
        result = step.apply(data)
        if (
            result.values.shape[0] == 1
            and not isinstance(X, Data | Mapping)
            and np.ndim(cast(Any, X)) == 1
        ):
            return np.asarray(result.values[0])
        output: Array = self.as_output(result, step.get_feature_names_out)
        return output

    def fit_transform(
        self,
        X: TableLike,
        y: TableLike | None = None,
        sample_weight: TableLike | None = None,
        groups: Groups = None,
    ) -> Array:
        """Fit the step to X (n, p) and apply it."""
        data = self.read(X, None, alone=y is None)
        self.fit(data, y, sample_weight, groups)
        return self.transform(X if data.values.shape[0] == 1 else data)

    def read(self, X: TableLike, wanted: Axis | None, alone: bool) -> Data:
        """Read a table that the user has passed to the step itself."""
        return read(X, "X", wanted, as_row=True, alone=alone)

    @property
    def is_fitted(self) -> bool:
        """Whether the step is ready to be applied."""
        return True

    def __sklearn_is_fitted__(self) -> bool:
        return self.is_fitted or not self.learns

    @property
    def n_features_in_(self) -> int:
        """The number of columns that `fit` was given."""
        if self._example is None:
            raise AttributeError(f"{self!r} has no n_features_in_ yet. Call fit first.")
        return int(self._example.values.shape[1])

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The labels of the columns that `fit` was given, if they were text."""
        names = self._example.columns if self._example else None
        if not names or set(map(type, names)) != {str}:
            raise AttributeError(f"{self!r} was not fitted to columns whose labels are text.")
        return np.array(names, dtype=object)

    def get_feature_names_out(
        self, input_features: LabelsLike | None = None
    ) -> NDArray[np.object_]:
        """Return the labels of the columns that the step gives, as text."""
        names = self._example and self._example.columns
        if input_features is not None:
            names = as_names(input_features)
        names = names or tuple(f"x{j}" for j in range(self.n_features_in_))
        return np.array(list(map(str, self.names_after(names))), dtype=object)

    def names_after(self, names: Names) -> Names:
        """Return the labels of the columns that the step gives, given those that it takes."""
        return names

    def used(self, needed: Mask | None) -> Mask | None:
        """Return the columns from which the step makes the `needed` ones. None means all."""
        return None

    def on_fewer_columns(self, needed: Mask | None) -> Step | None:
        """Return a step that takes the `used` columns to the `needed` ones, if it knows a way."""
        return None

    def learn(self, examples: Examples) -> None:
        """Take from the examples whatever `apply` will need."""

    def apply(self, X: Data) -> Data:
        """Return the rows after the step, with their labels. X is not written to."""
        raise NotImplementedError

    def learn_and_apply(self, examples: Examples) -> Data:
        """Do both, which a step may be able to do faster at once."""
        self.learn(examples)
        return self.apply(examples.X)

    def pull_back(self, B: Array) -> Array:
        """Return M @ B: the coefficients on an affine step's input, given those on its output."""
        raise NotImplementedError

    def wanted_from(self, table: TableLike) -> Axis | None:
        """Return the columns of a new table that a step with `any_axis` takes."""
        raise NotImplementedError

    def check_width(self, X: Data, width: int) -> None:
        """Refuse rows of another width than the step was fitted on."""
        if X.values.shape[1] != width:
            raise ValueError(
                f"X has {X.values.shape[1]} columns but {type(self).__name__} was fitted on "
                f"{width}. Pass the same columns, or fit it again."
            )

    def check_rows(self, n: int) -> None:
        """Refuse more training rows than the step can take."""

    def check_columns(self, X: Data) -> None:
        """Refuse a training table whose columns do not suit the step."""

    def check(self, X: Data) -> None:
        """Refuse sparse rows, and gaps."""
        name = type(self).__name__
        if is_sparse(X.values):
            raise ValueError(
                f"{name} would make a sparse X dense. Leave it out, or pass X.toarray()."
            )
        check_finite(X, remedy=f"{name} needs whole spectra: fill the gaps, or drop those rows.")

    def factored(self, examples: Examples) -> Factored | None:
        """Return what folds can share of a step that learns, or None if each must apply it."""
        return None

    def state(self) -> State:
        """Return the fitted step as plain data. The keys are part of the file format."""
        if self.learns or not vars(self).keys() <= _BOOKKEEPING:
            raise ValueError(
                f"Cannot save the step {type(self).__name__}: its file would lose what it holds. "
                "Give it `state` and `restored`, or pickle the model."
            )
        return {}

    @classmethod
    def restored(cls, state: State) -> Self:
        """Undo `state`."""
        return cls()


class SpectralStep(Step):
    """A step that needs whole, dense spectra, and keeps their width."""

    def check_columns(self, X: Data) -> None:
        """Refuse other columns among the spectra, after any gaps that would explain them."""
        refuse_several_blocks(X, type(self).__name__)
        if X.reading and X.reading.others.any():
            self.check(X)
            refuse_other_columns(X, type(self).__name__)

    def apply(self, X: Data) -> Data:
        """Return the corrected rows."""
        self.check(X)
        out = np.empty(X.values.shape)
        start = 0
        for piece in X.pieces(self.block_entries(X.values.shape[1])):
            stop = start + len(piece.values)
            self.correct(dense(piece.values), out[start:stop], piece)
            start = stop
        return X._replace(values=out)

    def correct(self, X: Array, out: Array, source: Data) -> None:
        """Write a block of corrected rows to `out`. `source` has their labels."""
        raise NotImplementedError

    def block_entries(self, p: int) -> int:
        """Return how many entries to correct at a time."""
        return 1 << 16

    def refuse_rows(self, unusable: Mask, source: Data, fault: str) -> None:
        """Refuse the marked rows."""
        if unusable.any():
            raise source.refusal(
                unusable,
                f"the spectrum is {fault}",
                f"{type(self).__name__} cannot correct {source.row(int(unusable.argmax()))} of X: "
                f"the spectrum is {fault}. Check that measurement, or drop the row.",
            )


def _examples(X: Data, y: TableLike | None, weights: TableLike | None, groups: Groups) -> Examples:
    """Check what was given for each row of X."""
    target = None
    if y is not None:
        given, index, _ = labelled(y)
        target = np.asarray(given)
        check_aligned(X, "y", len(target), index)
    return Examples(
        X=X,
        y=target,
        weights=None if weights is None else raw_weights(weights, X),
        groups=None if groups is None else encode(groups, "groups", X)[1],
    )

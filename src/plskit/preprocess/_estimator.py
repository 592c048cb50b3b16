"""scikit-learn's conventions for a transformer, without importing it."""

import sys
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import MISSING, fields, is_dataclass
from importlib import import_module
from types import MappingProxyType
from typing import Any, Literal, Self

import numpy as np

from plskit._data.arrays import Data
from plskit._data.frames import labelled
from plskit._data.options import choice
from plskit._linalg.matrix import is_sparse


class Estimator:
    """A dataclass whose fields are its parameters. It prints as it was written."""

    written: str | None = None  # how it printed before it was saved
    _sklearn_output_config: dict[str, str] | None = None
    _fit_requests: Mapping[str, bool | str | None] = MappingProxyType({})
    _has_bad_params = False

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters by name."""
        return {f.name: getattr(self, f.name) for f in fields(self)} if is_dataclass(self) else {}

    def set_params(self, **params: object) -> Self:
        """Change some parameters, forget what was learned, and return the step."""
        if unknown := params.keys() - self.get_params().keys():
            raise ValueError(
                f"{type(self).__name__} has no parameter {min(unknown)!r}. "
                f"It has: {', '.join(self.get_params()) or 'none'}."
            )
        try:
            if params:
                self.__dict__ = vars(self._fresh(self.get_params() | params))
        except ValueError, TypeError:  # a grid search expects the error from `fit`
            vars(self).update(params, _has_bad_params=True)
        return self

    def check_params(self) -> None:
        """Refuse parameters that `set_params` has let pass."""
        if self._has_bad_params:
            self._fresh(self.get_params())

    def set_fit_request(self, **requests: bool | str | None) -> Self:
        """Say whether scikit-learn is to route `sample_weight` and `groups` to `fit`."""
        if unknown := requests.keys() - {"sample_weight", "groups"}:
            raise TypeError(f"fit takes no {min(unknown)!r}. Ask for sample_weight or groups.")
        self._fit_requests = {**self._fit_requests, **requests}
        return self

    def get_metadata_routing(self) -> object:
        """Return what scikit-learn is to route to the step. By default, that is the weights."""
        routing = import_module("sklearn.utils.metadata_routing").MetadataRequest(owner=self)
        for name, alias in {"sample_weight": True, **self._fit_requests}.items():
            routing.fit.add_request(param=name, alias=alias)
        return routing

    def __sklearn_clone__(self) -> Self:
        return self._fresh(self.get_params()) if is_dataclass(self) else deepcopy(self)

    def _fresh(self, params: dict[str, Any]) -> Self:
        output = (self._sklearn_output_config or {}).get("transform")
        fresh = type(self)(**params).set_output(transform=output)
        return fresh.set_fit_request(**self._fit_requests) if self._fit_requests else fresh

    def __sklearn_tags__(self) -> object:
        utils = import_module("sklearn.utils")  # only scikit-learn itself asks
        return utils.Tags(
            estimator_type=None,
            target_tags=utils.TargetTags(required=False),
            transformer_tags=utils.TransformerTags(),
        )

    def set_output(
        self, *, transform: Literal["default", "pandas", "polars"] | str | None = None
    ) -> Self:
        """Choose whether `transform` returns an array or a dataframe, and return the step."""
        if transform is not None:
            kind = choice(transform, "transform", ("default", "pandas", "polars"))
            self._sklearn_output_config = {"transform": kind}
        return self

    def as_output(self, data: Data, names: Any) -> Any:
        """Return a result as `set_output`, or scikit-learn's own setting, asks for it."""
        sklearn = sys.modules.get("sklearn")
        usual = sklearn.get_config()["transform_output"] if sklearn else "default"
        kind = (self._sklearn_output_config or {}).get("transform", usual)
        if kind == "default":
            return data.values
        if is_sparse(data.values):
            raise ValueError(
                f"{type(self).__name__} gives a sparse result, which {kind} output cannot hold. "
                'Use set_output(transform="default").'
            )
        if kind == "polars":
            return import_module(kind).DataFrame(data.values, list(map(str, names())), orient="row")
        return import_module(kind).DataFrame(data.values, data.rows, data.columns or names())

    def __repr__(self) -> str:
        if self.written or not is_dataclass(self):
            return self.written or f"{type(self).__name__}()"
        arguments = []
        for place, field in enumerate(fields(self)):
            value = getattr(self, field.name)
            is_default = field.default is not MISSING and _short(value) == _short(field.default)
            if is_default:
                continue
            is_in_place = (
                place == len(arguments) == 0 and not np.isscalar(value) and not field.kw_only
            )
            arguments.append(_short(value) if is_in_place else f"{field.name}={_short(value)}")
        return f"{type(self).__name__}({', '.join(arguments)})"


def _short(value: Any) -> str:
    """Write a parameter, leaving out the middle of a long one."""
    if isinstance(value, np.generic):
        return repr(value.item())
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_short(item)}" for key, item in value.items()) + "}"
    if not hasattr(value, "__len__") or isinstance(value, str | range):
        return repr(value)
    items = value if isinstance(value, list | tuple) else np.ravel(labelled(value).value).tolist()
    shown = (
        list(map(_short, items))
        if len(items) <= 8
        else [*map(_short, items[:2]), "...", _short(items[-1])]
    )
    return (
        f"({', '.join(shown)})"
        if isinstance(value, tuple) and len(value) > 1
        else f"[{', '.join(shown)}]"
    )

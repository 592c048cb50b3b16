"""Partial least squares and principal component regression, fast and checked, in pure NumPy."""

from functools import partial
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from plskit import datasets, limits, preprocess, properties, select, split
from plskit._data.version import VERSION
from plskit._diagnostics.distances import Contributions, Distances, contributions, distances
from plskit._diagnostics.importance import selectivity_ratio, vip
from plskit._diagnostics.outliers import Outliers, outliers
from plskit._diagnostics.ranked import Importance
from plskit._jobs.blending import blend
from plskit._jobs.blending.result import Blend
from plskit._jobs.calibrate import calibrate
from plskit._jobs.calibration import Calibration
from plskit._jobs.classifier import Classifier
from plskit._jobs.classify import classify
from plskit._jobs.methods import opls, pca, pcr, pls
from plskit._jobs.ranking import Search
from plskit._jobs.summary import Summary, summarize
from plskit._jobs.transfer import transfer
from plskit._model.assessment import Assessment
from plskit._model.blend_model import BlendModel
from plskit._model.class_model import ClassModel
from plskit._model.class_performance import ClassPerformance
from plskit._model.decomposition import Decomposition
from plskit._model.file import load, save
from plskit._model.model import Model
from plskit._model.performance import Performance
from plskit._validation.classes import ClassValidation
from plskit._validation.cross_validation import cross_validate
from plskit._validation.curve import CrossValidation, ValidationCurve
from plskit._validation.permutation import PermutationTest, permutation_test
from plskit._validation.resampled import Bootstrap, Jackknife
from plskit._validation.resampling import bootstrap, jackknife

__version__ = VERSION

__all__ = [
    "Assessment",
    "Blend",
    "BlendModel",
    "Bootstrap",
    "Calibration",
    "ClassModel",
    "ClassPerformance",
    "ClassValidation",
    "Classifier",
    "Contributions",
    "CrossValidation",
    "Decomposition",
    "Distances",
    "Importance",
    "Jackknife",
    "Model",
    "Outliers",
    "Performance",
    "PermutationTest",
    "Search",
    "Summary",
    "ValidationCurve",
    "blend",
    "bootstrap",
    "calibrate",
    "classify",
    "contributions",
    "cross_validate",
    "datasets",
    "distances",
    "jackknife",
    "limits",
    "load",
    "opls",
    "outliers",
    "pca",
    "pcr",
    "permutation_test",
    "pls",
    "preprocess",
    "properties",
    "save",
    "select",
    "selectivity_ratio",
    "split",
    "summarize",
    "transfer",
    "vip",
]

# help() then shows the results under the names by which they are imported.
for _public in map(partial(getattr, import_module(__name__)), __all__):
    if isinstance(_public, type):
        _public.__module__ = __name__

if TYPE_CHECKING:
    from plskit import dask as dask
    from plskit import plot as plot
    from plskit import sklearn as sklearn
    from plskit import strategies as strategies
else:

    def __getattr__(name: str) -> ModuleType:
        """Import the modules that need an extra when they are first used."""
        if name in ("dask", "plot", "sklearn", "strategies"):
            return import_module(f"plskit.{name}")
        raise AttributeError(f"module 'plskit' has no attribute {name!r}")

"""Partial least squares and principal component regression, fast and checked, in pure NumPy."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from plskit import datasets, limits, preprocess, properties, split
from plskit.assessment import Assessment
from plskit.calibration import Calibration, calibrate
from plskit.classification.classifier import Classifier, classify
from plskit.classification.curve import ClassValidation
from plskit.classification.model import ClassModel
from plskit.decomposition import Decomposition
from plskit.diagnostics.distances import Contributions, Distances, contributions, distances
from plskit.diagnostics.importance import selectivity_ratio, vip
from plskit.diagnostics.outliers import Outliers, outliers
from plskit.diagnostics.performance import Performance
from plskit.methods import opls, pca, pcr, pls
from plskit.model import Model
from plskit.storage import load, save
from plskit.summary import Summary, summarize
from plskit.validation.cross_validation import cross_validate
from plskit.validation.curve import CrossValidation, ValidationCurve
from plskit.validation.permutation import PermutationTest, permutation_test
from plskit.validation.resampling import Bootstrap, Jackknife, bootstrap, jackknife

__version__ = "0.2.0"

__all__ = [
    "Assessment",
    "Bootstrap",
    "Calibration",
    "ClassModel",
    "ClassValidation",
    "Classifier",
    "Contributions",
    "CrossValidation",
    "Decomposition",
    "Distances",
    "Jackknife",
    "Model",
    "Outliers",
    "Performance",
    "PermutationTest",
    "Summary",
    "ValidationCurve",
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
    "selectivity_ratio",
    "split",
    "summarize",
    "vip",
]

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

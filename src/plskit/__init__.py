"""Partial least squares and principal component regression, fast and checked, in pure NumPy."""

from plskit import datasets, limits, preprocess, properties
from plskit.decomposition import Decomposition
from plskit.methods import opls, pca, pcr, pls
from plskit.model import Model

__version__ = "0.1.0"

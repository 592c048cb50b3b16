"""Preprocessing steps for spectra.

Pass a list of steps as ``preprocess=``. The model then applies them to every new row. Any object
with ``fit`` and ``transform`` is a step too.
"""

from plskit.preprocess._columns import Columns
from plskit.preprocess._filters import Detrend, SavitzkyGolay
from plskit.preprocess._scatter import MSC, SNV
from plskit.preprocess._step import Step

__all__ = ["MSC", "SNV", "Columns", "Detrend", "SavitzkyGolay", "Step"]

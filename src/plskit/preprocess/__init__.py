"""Preprocessing steps for spectra.

Pass a list of steps as ``preprocess=``. The model then applies them to every new row. Any object
with ``fit`` and ``transform`` is a step too.
"""

from plskit.preprocess._baseline import Baseline
from plskit.preprocess._columns import Columns
from plskit.preprocess._filters import Detrend, SavitzkyGolay
from plskit.preprocess._kernel import RBF
from plskit.preprocess._log import Log
from plskit.preprocess._resample import Resample
from plskit.preprocess._scatter import EMSC, MSC, SNV
from plskit.preprocess._step import Step
from plskit.preprocess._usual import usual_chains

__all__ = [
    "EMSC",
    "MSC",
    "RBF",
    "SNV",
    "Baseline",
    "Columns",
    "Detrend",
    "Log",
    "Resample",
    "SavitzkyGolay",
    "Step",
    "usual_chains",
]

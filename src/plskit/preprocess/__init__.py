"""Preprocessing steps for spectra, for tables of amounts, and for data in blocks.

Pass a list of steps as ``preprocess=``. The model then applies them to every new row. Any object
with ``fit`` and ``transform`` is a step too.
"""

from plskit.preprocess._baseline import Baseline
from plskit.preprocess._blocks import Blocks
from plskit.preprocess._columns import Columns
from plskit.preprocess._despike import Despike
from plskit.preprocess._filters import Detrend, SavitzkyGolay
from plskit.preprocess._impute import Impute
from plskit.preprocess._kernel import RBF
from plskit.preprocess._log import Log
from plskit.preprocess._normalize import Normalize
from plskit.preprocess._resample import Resample
from plskit.preprocess._scale import Scale
from plskit.preprocess._scatter import EMSC, MSC, SNV
from plskit.preprocess._step import Step
from plskit.preprocess._usual import usual_chains

__all__ = [
    "EMSC",
    "MSC",
    "RBF",
    "SNV",
    "Baseline",
    "Blocks",
    "Columns",
    "Despike",
    "Detrend",
    "Impute",
    "Log",
    "Normalize",
    "Resample",
    "SavitzkyGolay",
    "Scale",
    "Step",
    "usual_chains",
]

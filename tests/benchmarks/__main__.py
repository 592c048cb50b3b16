"""Run the benchmarks: `python tests/benchmarks [name ...]`, with the `bench` extra installed."""

import sys
import warnings
from pathlib import Path

sys.path[0] = str(Path(__file__).parents[1])

if __name__ == "__main__":
    from benchmarks import accuracy, against_peers, features, floors, jobs, real_spectra

    BENCHMARKS = {
        name: getattr(module, name)
        for module, names in [
            (real_spectra, "real_fit real_cv real_tall_cv real_default_cv real_loo real_msc"),
            (real_spectra, "real_search real_grid_search real_corners real_selection"),
            (against_peers, "fit pcr predict cv orders shapes calibrate pcr_cv resampling"),
            (features, "adapters steps blocks kernel gaps classes"),
            (features, "scattered stream long_stream workers"),
            (floors, "calls interfaces"),
            (jobs, "jobs one_gap"),
            (accuracy, "blend_errors blend_random_splits"),
        ]
        for name in names.split()
    }
    if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
        sys.exit(f"No benchmark is named {min(unknown)}. Choose from: {' '.join(BENCHMARKS)}")
    warnings.showwarning = lambda *_: None
    for name in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[name]()
